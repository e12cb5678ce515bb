"""The errors of ebMS 3.0 (section 6.7) and AS4 (section 3.6) that we give."""

from enum import StrEnum

from makoflow.errors import Refusal


class Code(StrEnum):
    """A member's name is the error's short description on the wire."""

    ValueNotRecognized = "EBMS:0001"
    FeatureNotSupported = "EBMS:0002"
    ValueInconsistent = "EBMS:0003"
    Other = "EBMS:0004"
    MimeInconsistency = "EBMS:0007"
    InvalidHeader = "EBMS:0009"
    ProcessingModeMismatch = "EBMS:0010"
    ExternalPayloadError = "EBMS:0011"
    FailedAuthentication = "EBMS:0101"
    FailedDecryption = "EBMS:0102"
    PolicyNoncompliance = "EBMS:0103"
    DeliveryFailure = "EBMS:0202"
    MissingReceipt = "EBMS:0301"
    InvalidReceipt = "EBMS:0302"
    DecompressionFailure = "EBMS:0303"


class Fault(Refusal):
    """Its text goes to the partner. `status` is that of the HTTP response."""

    def __init__(self, code: Code, text: str, status: int = 400) -> None:
        super().__init__(code, text)
        self.ebms = code
        self.status = 503 if code is Code.DeliveryFailure else status


def printable(text: str, length: int = 300) -> str:
    """What a stranger wrote, fit for XML, a log and a terminal."""
    return "".join([each if each.isprintable() else " " for each in text[:length]])
