"""The user message: packing one, and opening one step by step."""

import zlib
from collections.abc import Mapping
from datetime import datetime
from xml.sax.saxutils import escape

from msgspec import Struct

from makoflow.as4 import mime, names, soap
from makoflow.as4.certificates import Certificate
from makoflow.as4.encryption import decrypt, encrypt
from makoflow.as4.faults import Code, Fault, printable
from makoflow.as4.keys import PrivateKey
from makoflow.as4.signature import Digests, Signature, Signer, signed_envelope
from makoflow.formats.identifiers import is_mp_id

_PART_ID = "payload@makoflow"
_GZIP_WINDOW = 31
"""With it zlib writes a gzip header that has no time, so the same payload gives the same bytes."""
_MAX_ID_CHARACTERS, _MAX_GZIP_MEMBERS = 255, 16
_WITH_PAYLOAD = (names.MARKET, names.REDISPATCH)
_WITHOUT_PAYLOAD = (names.REQUEST_SWITCH, names.CONFIRM_SWITCH)


class UserMessage(Struct, frozen=True, kw_only=True):
    id: str
    at: datetime
    sender: str
    receiver: str
    purpose: names.Purpose
    properties: Mapping[str, str] = {}
    """BDEW's, of the payload."""


class Packed(Struct, frozen=True):
    content_type: str
    body: bytes
    envelope: bytes
    compressed: bytes
    """The payload as it is signed."""
    digests: Digests


def pack(
    message: UserMessage,
    payload: bytes | None,
    signer: Signer,
    recipient: Certificate,
    reference: names.KeyReference = "x509-ski",
) -> Packed:
    compressed, plain, encrypted, encryption = b"", None, None, ""
    if payload is not None:
        plain = mime.Part(_PART_ID, compressed := zlib.compress(payload, wbits=_GZIP_WINDOW))
        encryption, encrypted = encrypt(plain, recipient, reference)
    envelope, digests = signed_envelope(header(message, payload is not None), signer, plain, encryption)
    return Packed(*mime.join(envelope, encrypted), envelope, compressed, digests)


def header(message: UserMessage, has_payload: bool) -> str:
    properties = {"MimeType": names.OCTETS, "CompressionType": names.GZIP, **message.properties}
    listed = [
        f'<eb:Property name="{name}">{escape(printable(value))}</eb:Property>'
        for name, value in properties.items()
        if value
    ]
    payload = (
        f'<eb:PayloadInfo><eb:PartInfo href="cid:{_PART_ID}"><eb:PartProperties>{"".join(listed)}'
        "</eb:PartProperties></eb:PartInfo></eb:PayloadInfo>"
    )
    service, action = message.purpose
    return (
        f"<eb:UserMessage><eb:MessageInfo><eb:Timestamp>{soap.stamp(message.at)}</eb:Timestamp>"
        f"<eb:MessageId>{escape(message.id)}</eb:MessageId></eb:MessageInfo><eb:PartyInfo>"
        f"<eb:From>{_party(message.sender, names.INITIATOR)}</eb:From>"
        f"<eb:To>{_party(message.receiver, names.RESPONDER)}</eb:To></eb:PartyInfo>"
        f"<eb:CollaborationInfo><eb:AgreementRef>{names.AGREEMENT}</eb:AgreementRef>"
        f"<eb:Service>{service}</eb:Service><eb:Action>{action}</eb:Action><eb:ConversationId/>"
        f"</eb:CollaborationInfo>{payload * has_payload}</eb:UserMessage>"
    )


def _party(mp_id: str, role: str) -> str:
    return f'<eb:PartyId type="{names.party_type(mp_id)}">{mp_id}</eb:PartyId><eb:Role>{role}</eb:Role>'


class Incoming:
    """Its `message` is only a claim until its `signature` is verified. Every step may raise a `Fault`."""

    def __init__(self, content_type: str, body: bytes | bytearray) -> None:
        data, self._part = mime.split(content_type, body)
        self.envelope = soap.Envelope(data)
        self._element = element = soap.one(self.envelope.messaging, "eb:UserMessage")
        self.message = message = UserMessage(
            id=soap.text(element, "eb:MessageInfo/eb:MessageId"),
            at=soap.instant(element, "eb:MessageInfo/eb:Timestamp"),
            sender=soap.text(element, "eb:PartyInfo/eb:From/eb:PartyId"),
            receiver=soap.text(element, "eb:PartyInfo/eb:To/eb:PartyId"),
            purpose=(
                soap.text(element, "eb:CollaborationInfo/eb:Service"),
                soap.text(element, "eb:CollaborationInfo/eb:Action"),
            ),
        )
        if len(message.id) > _MAX_ID_CHARACTERS or not message.id.isprintable():
            raise Fault(Code.InvalidHeader, f"a MessageId has up to {_MAX_ID_CHARACTERS} characters")
        if not (is_mp_id(message.sender) and is_mp_id(message.receiver)):
            raise Fault(Code.ValueNotRecognized, "each PartyId must be an MP-ID of 13 digits")

    def signature(self) -> Signature:
        return Signature(self.envelope)

    def open(self, signature: Signature, keys: Mapping[bytes, PrivateKey]) -> bytes | None:
        """The payload as it was signed, if there is one. `signature` has been verified."""
        part, purpose, security = self._part, self.message.purpose, self.envelope.security
        if purpose not in (*_WITH_PAYLOAD, *_WITHOUT_PAYLOAD, names.TEST):
            raise Fault(Code.ProcessingModeMismatch, f"we have no service {purpose[0]} with {purpose[1]}")
        if soap.text(self._element, "eb:CollaborationInfo/eb:AgreementRef") != names.AGREEMENT:
            raise Fault(Code.ProcessingModeMismatch, f"the agreement must be {names.AGREEMENT}")
        if len(self.envelope.body):
            raise Fault(Code.FeatureNotSupported, "the Body must be empty; a payload is a MIME part")
        named = soap.every(self._element, "eb:PayloadInfo/eb:PartInfo")
        if len(named) != bool(part) or (part and not part.is_named_by(named[0].get("href"))):
            raise Fault(Code.ExternalPayloadError, "PartInfo must name the one part after the envelope")
        if purpose in (_WITHOUT_PAYLOAD if part else _WITH_PAYLOAD):
            raise Fault(Code.ExternalPayloadError, f"this service takes {'no' if part else 'one'} payload")
        if not part:
            signature.verify_payload(None)
            return None
        assert security is not None
        compressed = decrypt(security, part, keys)
        self._part = None
        signature.verify_payload(mime.Part(part.id, compressed))
        return compressed


def inflate(compressed: bytes, limit: int) -> bytes | None:
    """None if it has more than `limit` bytes, which costs no more than these."""
    members: list[bytes] = []
    try:
        for _ in range(_MAX_GZIP_MEMBERS):
            reader = zlib.decompressobj(_GZIP_WINDOW)
            members.append(reader.decompress(compressed, limit + 1))
            if (limit := limit - len(members[-1])) < 0:
                return None
            if not reader.eof:
                break
            if not (compressed := reader.unused_data):
                return b"".join(members)
    except zlib.error:
        pass
    raise Fault(Code.DecompressionFailure, "the payload is not gzip, or is cut off")
