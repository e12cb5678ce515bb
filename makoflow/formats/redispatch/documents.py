"""What a document holds. One struct serves all of them but the acknowledgement."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from makoflow.formats.declaration import InvalidMessage
from makoflow.formats.findings import Finding

ORDER, RESPONSE = "A96", "A41"
ACCEPTED, REFUSED = "A01", "A02"
SYNTAX, UNASSIGNED, NOT_UNIQUE, UNAUTHORISED = "Z12", "Z13", "Z14", "Z15"
NOT_AS_REQUIRED, WRONG_VERSION, BAD_PERIOD = "Z16", "Z17", "Z18"

ROLES = {"NB": "A18", "ÜNB": "A18", "EIV": "A27", "DP": "A39", "LF": "Z01", "BKV": "A08", "BTR": "A21"}
DELTA, SET_POINT = "A46", "A85"
PERCENT = "P1"
MAX_DEPTH = 16
GERMANY = "10YCB-GERMANY--8"
IDENTIFICATION = r"\A[!-~\xa1-\xff](?:[ -~\xa0-\xff]{0,33}[!-~\xa1-\xff])?\Z"

_RESOURCES = {
    "ResourceObject", "SR_Objekt", "CR_Objekt", "SG_Objekt", "production_RegisteredResource.mRID",
}  # fmt: skip


def invalid(code: str, text: str) -> InvalidMessage:
    """`code` is the acknowledgement's detail code."""
    return InvalidMessage(code, [Finding(code, text, "")])


def check_depth(elements: Sequence[Element]) -> None:
    """Of a root's elements."""
    for _ in range(MAX_DEPTH - 1):
        elements = [child for each in elements for child in each.children]
    if elements:
        raise invalid(SYNTAX, f"{elements[0].name[:50]} lies more than {MAX_DEPTH} elements deep")


def number_of(type: str, id: str, version: int) -> str:
    """What identifies a file among all of its sender's, and what its acknowledgement quotes."""
    return f"{type}/{id}/{version}"


class Element(Struct, frozen=True):
    """One that has no typed field, with all that it holds."""

    name: str
    attributes: dict[str, str] = {}
    text: str = ""
    children: list[Element] = []

    @property
    def value(self) -> str:
        return self.attributes.get("v", self.attributes.get("Code", self.text)).strip()


class Period(Struct, frozen=True):
    start: datetime
    end: datetime


class Reason(Struct, frozen=True):
    code: str
    text: str | None = None
    position: int | None = None
    """In a series: the quarter hour, from 1, if it concerns only that."""


class Original(Struct, frozen=True):
    """Where a forwarded series came from."""

    sender: str
    id: str
    version: int
    created: datetime | None = None
    series: str | None = None


class ActivationSeries(Struct, frozen=True, kw_only=True):
    id: str
    resource: str
    provider: str | None = None
    business_type: str
    """A46 delta, A85 set point."""
    acquiring_area: str = GERMANY
    connecting_area: str
    unit: str = "MAW"
    """Or P1, percent."""
    direction: str
    """A01 up, A02 down."""
    status: str = "A10"
    """A10 ordered, A07 activated, A06 available."""
    quantities: list[Decimal]
    """One for each quarter hour of the document's period."""
    reasons: list[Reason] = []
    original: Original | None = None
    content: list[Element] = []


class Content(Struct, frozen=True, kw_only=True):
    """All of a document but its heading."""

    process_type: str | None = None
    period: Period | None = None
    gueltig_ab: datetime | None = None
    series: list[ActivationSeries] = []
    content: list[Element] = []
    """The root's other elements, in their order."""

    @property
    def resources(self) -> list[str]:
        return list(dict.fromkeys([*(each.resource for each in self.series), *_resources(self.content)]))


class Document(Content, frozen=True, kw_only=True):
    """Its type code decides its root element."""

    type: str
    id: str
    version: int = 1
    sender: str
    sender_role: str
    receiver: str
    receiver_role: str
    created: datetime
    order_id: str | None = None
    order_version: int | None = None

    @property
    def number(self) -> str:
        return number_of(self.type, self.id, self.version)


class Acknowledgement(Struct, frozen=True, kw_only=True):
    id: str
    sender: str
    sender_role: str
    receiver: str
    receiver_role: str
    created: datetime
    document_id: str | None = None
    document_version: int | None = None
    document_type: str | None = None
    document_time: datetime | None = None
    payload_name: str | None = None
    content: list[Element] = []
    """Its TimeSeriesRejections."""
    reasons: list[Reason]

    @property
    def accepts(self) -> bool:
        return all(each.code != REFUSED for each in self.reasons)


class Heading(Struct, frozen=True, kw_only=True):
    """As much as can be told of a file, however broken it is."""

    root: str
    sender: str
    receiver: str
    sender_role: str | None = None
    receiver_role: str | None = None
    id: str | None = None
    version: int | None = None
    type: str | None = None
    created: datetime | None = None


def _resources(elements: Sequence[Element]) -> Iterator[str]:
    for each in elements:
        if each.name in _RESOURCES and each.value:
            yield each.value
        elif each.children:
            yield from _resources(each.children)
