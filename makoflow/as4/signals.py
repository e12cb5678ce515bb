"""Receipts and errors, the two answers to a user message."""

from datetime import datetime
from uuid import uuid4
from xml.sax.saxutils import escape

from makoflow.as4 import mime, names, soap
from makoflow.as4.faults import Code, Fault, printable
from makoflow.as4.signature import Digests, Signature, Signer, digests_of, signed_envelope

_PROOFS = "ebbp:NonRepudiationInformation/ebbp:MessagePartNRInformation/ds:Reference"


def _signal(at: datetime, answered: str | None, content: str) -> str:
    reference = f"<eb:RefToMessageId>{escape(answered)}</eb:RefToMessageId>" if answered else ""
    return (
        f"<eb:SignalMessage><eb:MessageInfo><eb:Timestamp>{soap.stamp(at)}</eb:Timestamp>"
        f"<eb:MessageId>{uuid4()}@makoflow</eb:MessageId>{reference}</eb:MessageInfo>"
        f"{content}</eb:SignalMessage>"
    )


def write_receipt(answered: str, signature: Signature, at: datetime, signer: Signer) -> bytes:
    proofs = [
        f"<ebbp:MessagePartNRInformation>{soap.canonical(each).decode()}</ebbp:MessagePartNRInformation>"
        for each in signature.references
    ]
    receipt = (
        f'<eb:Receipt><ebbp:NonRepudiationInformation xmlns:ebbp="{names.EBBP}">{"".join(proofs)}'
        "</ebbp:NonRepudiationInformation></eb:Receipt>"
    )
    return signed_envelope(_signal(at, answered, receipt), signer)[0]


def write_error(answered: str | None, fault: Fault, at: datetime, signer: Signer | None) -> bytes:
    """We sign only for a sender that has proven who it is."""
    reference = f' refToMessageInError="{escape(answered, {'"': "&quot;"})}"' if answered else ""
    error = (
        f'<eb:Error errorCode="{fault.ebms}" severity="failure" shortDescription="{fault.ebms.name}"'
        f'{reference}><eb:Description xml:lang="en">{escape(printable(fault.text))}</eb:Description>'
        "</eb:Error>"
    )
    signal = _signal(at, answered, error)
    if signer:
        return signed_envelope(signal, signer)[0]
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><S:Envelope xmlns:S="{names.SOAP}"><S:Header>'
        f'<eb:Messaging xmlns:eb="{names.EB}" S:mustUnderstand="true">{signal}</eb:Messaging>'
        "</S:Header><S:Body/></S:Envelope>"
    ).encode()


class Signal:
    """A partner's answer. Every step may raise a `Fault`."""

    def __init__(self, content_type: str, body: bytes) -> None:
        self.envelope = soap.Envelope(mime.split(content_type, body)[0])
        self._element = soap.one(self.envelope.messaging, "eb:SignalMessage")

    def error(self) -> tuple[str, str] | None:
        """The code and the words of its first error. Beside a receipt, a warning is none."""
        path = "eb:Error[@severity != 'warning' or not(../eb:Receipt)]"
        for error in soap.every(self._element, path):
            words = " ".join([error.get("shortDescription", ""), *map(str, error.itertext())])
            return printable(error.get("errorCode", ""), 20), printable(" ".join(words.split()))
        return None

    def receipt_time(self, answered: str, digests: Digests) -> datetime:
        """If it is the receipt for exactly this message. Its signature is the caller's to verify."""
        receipt = soap.one(self._element, "eb:Receipt", Code.MissingReceipt)
        if soap.text(self._element, "eb:MessageInfo/eb:RefToMessageId") != answered:
            raise Fault(Code.InvalidReceipt, "the receipt is for another message")
        if digests_of(soap.every(receipt, _PROOFS), Code.InvalidReceipt) != digests:
            raise Fault(Code.InvalidReceipt, "the receipt does not quote the digests of what we sent")
        return soap.instant(self._element, "eb:MessageInfo/eb:Timestamp")
