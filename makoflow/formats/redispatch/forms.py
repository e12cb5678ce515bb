"""Each root element: its type codes, and the elements that its typed fields stand in, in their order."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from makoflow.formats.redispatch.documents import IDENTIFICATION, ORDER, RESPONSE, ROLES, Period

VERSION_ATTRIBUTE = "DtdBDEWNachrichtenVersion"
RESOLUTION = "PT15M"

Style = Literal["attribute", "text", "stammdaten"]


class Form(Struct, frozen=True):
    root: str
    version: str
    types: tuple[str, ...]
    namespace: str | None
    """With None, any is read."""
    style: Style
    names: Mapping[str, str]
    process_types: tuple[str, ...] = ()
    """The first is that of a call which names none."""
    attributes: Mapping[str, str] = {}
    """Those that the root must have beside the format version."""
    before: Mapping[str, tuple[str, ...]] = {}
    """The elements without a typed field that stand just before a field's."""

    @property
    def order(self) -> list[str]:
        """Of the root's elements. All others follow them."""
        return [each for field, name in self.names.items() for each in (*self.before.get(field, ()), name)]


_PARTIES = {
    "sender": "SenderIdentification",
    "sender_role": "SenderRole",
    "receiver": "ReceiverIdentification",
    "receiver_role": "ReceiverRole",
}
_START = {
    "id": "DocumentIdentification",
    "version": "DocumentVersion",
    "type": "DocumentType",
    "process_type": "ProcessType",
    **_PARTIES,
}
_SCHEDULE = {**_START, "created": "DocumentDateTime", "period": "TimePeriodCovered"}
_ACTIVATION = {
    **_START,
    "created": "CreationDateTime",
    "period": "ActivationTimeInterval",
    "order_id": "OrderIdentification",
    "order_version": "OrderIdentificationVersion",
}
_ACKNOWLEDGEMENT = {
    "id": "DocumentIdentification",
    "created": "DocumentDateTime",
    **_PARTIES,
    "document_id": "ReceivingDocumentIdentification",
    "document_version": "ReceivingDocumentVersion",
    "document_type": "ReceivingDocumentType",
    "payload_name": "ReceivingPayloadName",
    "document_time": "DateTimeReceivingDocument",
}
_STAMMDATEN = {
    "id": "DocumentIdentification",
    "type": "DocumentType",
    "created": "Erstellungszeitpunkt",
    "sender": "Sender",
    "sender_role": "Senderrolle",
    "receiver": "Empfaenger",
    "receiver_role": "Empfaengerrolle",
    "gueltig_ab": "Gueltig_ab",
}
_IEC_PARTIES = {
    "sender": "sender_MarketParticipant.mRID",
    "sender_role": "sender_MarketParticipant.marketRole.type",
    "receiver": "receiver_MarketParticipant.mRID",
    "receiver_role": "receiver_MarketParticipant.marketRole.type",
}
_KASKADE = {
    "created": "createdDateTime",
    "id": "mRID",
    "version": "revisionNumber",
    "type": "type",
    **_IEC_PARTIES,
}
_OUTAGE = {
    "id": "mRID",
    "version": "revisionNumber",
    "type": "type",
    "process_type": "process.processType",
    "created": "createdDateTime",
    **_IEC_PARTIES,
    "period": "unavailability_Time_Period.timeInterval",
}
_STATUS = {"id": "mRID", "type": "type", **_IEC_PARTIES, "created": "createdDateTime"}
_OUTAGES = "urn:iec62325.351:tc57wg16:451-6:outagedocument:3:0"
_DTD_4_1 = {"DtdVersion": "4", "DtdRelease": "1"}
_FORECAST = "A14"

ACKNOWLEDGEMENT = Form(
    "AcknowledgementDocument", "1.0g", (), None, "attribute", _ACKNOWLEDGEMENT,
    attributes={"DtdVersion": "5", "DtdRelease": "1"},
)  # fmt: skip
ACTIVATION = Form(
    "ActivationDocument", "1.1f", (ORDER, RESPONSE, "A42"),
    "urn:entsoe.eu:wgedi:errp:activationdocument:5:0", "attribute", _ACTIVATION, ("A41", "Z01"),
)  # fmt: skip
STAMMDATEN = Form(
    "Stammdaten", "1.4b", ("Z02", "Z03", "Z04", "Z14"), "urn:kwep_stammdaten:1:0", "stammdaten", _STAMMDATEN,
    before={
        "gueltig_ab": (
            "RefDokumentID", "OriginalSender", "OriginalDokumentID", "OriginalErstellungszeitpunkt",
        ),
    },
)  # fmt: skip
SCHEDULE = Form(
    "PlannedResourceScheduleDocument", "1.0f", ("A14", "Z08", "Z09", "Z11", "Z12"), None, "attribute",
    _SCHEDULE, (_FORECAST,), _DTD_4_1,
)  # fmt: skip
UNAVAILABILITY = Form(
    "Unavailability_MarketDocument", "1.1b", ("A67", "A76", "A80"), _OUTAGES, "text", _OUTAGE,
    ("A26", _FORECAST),
)  # fmt: skip
CONSTRAINT = Form(
    "NetworkConstraintDocument", "1.1b", ("B15",), None, "attribute", _SCHEDULE, (_FORECAST,), _DTD_4_1
)
KOSTENBLATT = Form("Kostenblatt", "1.0d", ("Z05",), None, "attribute", _SCHEDULE, (_FORECAST,))
STATUS_REQUEST = Form(
    "StatusRequest_MarketDocument", "1.1", ("A60", "Z15"),
    "urn:iec62325.351:tc57wg16:451-5:statusrequestdocument:4:1", "text", _STATUS,
)  # fmt: skip
KASKADE = Form("Kaskade", "1.0", ("Z16", "Z17"), _OUTAGES, "text", _KASKADE, before={"type": ("status",)})

BY_ROOT = {
    form.root: form
    for form in (
        ACKNOWLEDGEMENT, ACTIVATION, STAMMDATEN, SCHEDULE, UNAVAILABILITY, CONSTRAINT, KOSTENBLATT,
        STATUS_REQUEST, KASKADE,
    )
}  # fmt: skip
BY_TYPE = {code: form for form in BY_ROOT.values() for code in form.types}

SERIES = {
    "id": "AllocationIdentification",
    "provider": "ResourceProvider",
    "business_type": "BusinessType",
    "acquiring_area": "AcquiringArea",
    "connecting_area": "ConnectingArea",
    "unit": "MeasureUnit",
    "direction": "Direction",
    "status": "Status",
    "resource": "ResourceObject",
}
ORIGINAL = {
    "sender": "OriginalSenderIdentification",
    "id": "OriginalDocumentIdentification",
    "version": "OriginalDocumentVersion",
    "created": "OriginalDocumentDateTime",
    "series": "OriginalAllocationIdentification",
}
REASON = {"code": "ReasonCode", "text": "ReasonText"}
PARTY_FIELDS = ("sender", "receiver", "provider")


def _matching(pattern: str, convert: Callable[[str], Any] = str) -> Callable[[str], Any]:
    match = re.compile(pattern).fullmatch

    def read(text: str) -> Any:
        if not match(text):
            raise ValueError(text)
        return convert(text)

    return read


_time = _matching(
    "2[0-9]{3}-[0-9-]{5}T[0-9:.]{5,18}(?:Z|[+-][0-9:]{5})",
    lambda text: datetime.fromisoformat(text).astimezone(UTC),
)


def _period(text: str) -> Period:
    start, _, end = text.partition("/")
    return Period(_time(start), _time(end))


VALUES: Mapping[str, tuple[Callable[[str], Any], str]] = {
    field: reader
    for fields, reader in (
        (
            ("id", "order_id", "document_id", "resource"),
            (_matching(IDENTIFICATION), "1 to 35 characters of ISO 8859-1"),
        ),
        (
            ("version", "order_version", "document_version"),
            (_matching("0{0,2}[1-9][0-9]{0,2}", int), "a number from 1 to 999"),
        ),
        (PARTY_FIELDS, (_matching("[0-9]{13}"), "an MP-ID of 13 digits")),
        (
            ("sender_role", "receiver_role"),
            (_matching("|".join(ROLES.values())), f"one of {', '.join(dict.fromkeys(ROLES.values()))}"),
        ),
        (("created", "gueltig_ab", "document_time"), (_time, "a time such as 2027-01-04T09:00:00Z")),
        (("period",), (_period, "an interval such as 2027-01-04T23:00Z/2027-01-05T23:00Z")),
    )
    for field in fields
}
"""For each field that is not just text: what reads it or raises `ValueError`, and its form in words."""
