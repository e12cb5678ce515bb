"""The signature over eb:Messaging, the Body and the payload."""

from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature, encode_dss_signature
from msgspec import Struct

from makoflow.as4 import names, soap
from makoflow.as4.certificates import Certificate, from_path
from makoflow.as4.faults import Code, Fault
from makoflow.as4.keys import ECDSA, PrivateKey
from makoflow.as4.mime import Part
from makoflow.errors import Refusal

Digests = dict[str, bytes]
"""By the URI of their reference."""

_FAILED = Code.FailedAuthentication
_MAX_REFERENCES, _MAX_PREFIXES = 8, 32
_SCALAR_BYTES = 32
_BODY = f'<S:Body xmlns:S="{names.SOAP}" xmlns:wsu="{names.WSU}" wsu:Id="body"></S:Body>'.encode()


class Signer(Struct, frozen=True):
    key: PrivateKey
    path: bytes
    """Its certificate's PkiPath."""


def signed_envelope(
    message: str, signer: Signer, part: Part | None = None, encryption: str = ""
) -> tuple[bytes, Digests]:
    """`message` is the content of eb:Messaging, and `part` is not yet encrypted.

    The ids never vary, so that a resend has the digests of the first attempt.
    """
    messaging = soap.canonical(
        soap.parse(
            f'<eb:Messaging xmlns:eb="{names.EB}" xmlns:S="{names.SOAP}" xmlns:wsu="{names.WSU}"'
            f' S:mustUnderstand="true" wsu:Id="messaging">{message}</eb:Messaging>'.encode()
        )
    )
    digests = {"#messaging": sha256(messaging).digest(), "#body": sha256(_BODY).digest()}
    if part:
        digests[f"cid:{part.id}"] = sha256(part.data).digest()
    # This is written in its canonical form.
    info = (
        f'<ds:SignedInfo xmlns:ds="{names.DS}">'
        f'<ds:CanonicalizationMethod Algorithm="{names.C14N}"></ds:CanonicalizationMethod>'
        f'<ds:SignatureMethod Algorithm="{names.ECDSA_SHA256}"></ds:SignatureMethod>'
        f"{''.join([_reference(*each) for each in digests.items()])}</ds:SignedInfo>"
    )
    r, s = decode_dss_signature(signer.key.sign(info.encode()))
    start = (
        f'<?xml version="1.0" encoding="UTF-8"?><S:Envelope xmlns:S="{names.SOAP}"><S:Header>'
        f'<wsse:Security xmlns:wsse="{names.WSSE}" xmlns:wsse11="{names.WSSE11}" xmlns:wsu="{names.WSU}"'
        f' xmlns:ds="{names.DS}" S:mustUnderstand="true">{encryption}'
        f'<wsse:BinarySecurityToken EncodingType="{names.BASE64}" ValueType="{names.PKI_PATH}"'
        f' wsu:Id="token">{b64encode(signer.path).decode()}</wsse:BinarySecurityToken>'
        f"<ds:Signature>{info}<ds:SignatureValue>"
        f"{b64encode(r.to_bytes(_SCALAR_BYTES) + s.to_bytes(_SCALAR_BYTES)).decode()}</ds:SignatureValue>"
        f'<ds:KeyInfo><wsse:SecurityTokenReference wsse11:TokenType="{names.PKI_PATH}">'
        f'<wsse:Reference URI="#token" ValueType="{names.PKI_PATH}"/>'
        "</wsse:SecurityTokenReference></ds:KeyInfo></ds:Signature></wsse:Security>"
    )
    return b"%s%s</S:Header>%s</S:Envelope>" % (start.encode(), messaging, _BODY), digests


def _reference(uri: str, digest: bytes) -> str:
    transform = names.C14N if uri.startswith("#") else names.SIGNED_CONTENT
    return (
        f'<ds:Reference URI="{uri}"><ds:Transforms><ds:Transform Algorithm="{transform}"></ds:Transform>'
        f'</ds:Transforms><ds:DigestMethod Algorithm="{names.SHA256}"></ds:DigestMethod>'
        f"<ds:DigestValue>{b64encode(digest).decode()}</ds:DigestValue></ds:Reference>"
    )


def digests_of(references: Sequence[soap.Element], code: Code) -> Digests:
    found = {each.get("URI", ""): soap.binary(soap.one(each, "ds:DigestValue"), code) for each in references}
    if len(found) < len(references):
        raise Fault(code, "two references have the same URI")
    return found


class Signature:
    """Nothing that it says counts before `verify`."""

    def __init__(self, envelope: soap.Envelope) -> None:
        security = envelope.security
        if security is None or (element := soap.optional(security, "ds:Signature")) is None:
            raise Fault(Code.PolicyNoncompliance, "the message is not signed")
        self._envelope = envelope
        self._element = element
        self._info = soap.one(element, "ds:SignedInfo")
        self._of_parts: Digests = {}
        self.references = soap.every(self._info, "ds:Reference")
        self.chain = self._chain()
        """In DER, the signer first."""

    def _chain(self) -> tuple[bytes, ...]:
        reference = soap.one(self._element, "ds:KeyInfo/wsse:SecurityTokenReference/wsse:Reference", _FAILED)
        token = self._named(reference.get("URI", ""))
        if token.get("ValueType") == names.ONE_CERTIFICATE:
            return (soap.binary(token, _FAILED),)
        try:
            return from_path(soap.binary(token, _FAILED))
        except Refusal as error:
            raise Fault(_FAILED, error.text) from None

    def _named(self, uri: str) -> soap.Element:
        if not uri.startswith("#") or (element := self._envelope.by_id.get(uri[1:])) is None:
            raise Fault(_FAILED, "the signature refers to something that the envelope lacks")
        return element

    def verify(self, signer: Certificate) -> None:
        """All but the payload, which has yet to be decrypted."""
        method = soap.require_algorithm(self._info, "ds:CanonicalizationMethod", names.C14N)
        soap.require_algorithm(self._info, "ds:SignatureMethod", names.ECDSA_SHA256)
        value = soap.binary(soap.one(self._element, "ds:SignatureValue"), _FAILED)
        if len(value) != 2 * _SCALAR_BYTES or len(self.references) > _MAX_REFERENCES:
            raise Fault(_FAILED, "the signature is not r and s of 32 bytes, or has too many references")
        der = encode_dss_signature(*map(int.from_bytes, (value[:_SCALAR_BYTES], value[_SCALAR_BYTES:])))
        try:
            signer.curve_key.verify(der, soap.canonical(self._info, _prefixes(method)), ECDSA)
        except InvalidSignature:
            raise Fault(_FAILED, "the signature is not that of its certificate over this message") from None
        covered, digests = [], digests_of(self.references, _FAILED)
        for reference, (uri, digest) in zip(self.references, digests.items(), strict=True):
            soap.require_algorithm(reference, "ds:DigestMethod", names.SHA256)
            if uri.startswith("cid:"):
                soap.require_algorithm(reference, "ds:Transforms/ds:Transform", names.SIGNED_CONTENT)
                self._of_parts[uri] = digest
                continue
            transform = soap.require_algorithm(reference, "ds:Transforms/ds:Transform", names.C14N)
            covered.append(element := self._named(uri))
            if sha256(soap.canonical(element, _prefixes(transform))).digest() != digest:
                raise Fault(_FAILED, "a signed element was altered")
        # The very elements that are read, wherever an id may point.
        if self._envelope.messaging not in covered or self._envelope.body not in covered:
            raise Fault(_FAILED, "the signature must cover eb:Messaging and the Body")

    def verify_payload(self, part: Part | None) -> None:
        """`part` is decrypted. A receipt quotes every reference, so none may go unchecked."""
        signed = [digest for uri, digest in self._of_parts.items() if part and part.is_named_by(uri)]
        if len(signed) < len(self._of_parts):
            raise Fault(Code.ExternalPayloadError, "the signature covers a part that the message lacks")
        if part and signed != [sha256(part.data).digest()]:
            raise Fault(_FAILED, "the payload was altered" if signed else "the payload is not signed")


def _prefixes(method: soap.Element) -> list[str]:
    inclusive = soap.optional(method, "ec:InclusiveNamespaces")
    return [] if inclusive is None else inclusive.get("PrefixList", "").split()[:_MAX_PREFIXES]
