"""INSRPT: a fault of a Messlokation, from its report to the result."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from makoflow.formats.layout import Group
from makoflow.formats.messages.bestellteile import Format102, Format303, contact_at, numbered
from makoflow.formats.messages.kontakt import Kontakt
from makoflow.formats.messages.lifting import Lift, Lifting
from makoflow.formats.values import FtxText, Text
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht

_DOCUMENTS = {23001: "21", 23003: "22", 23004: "22", 23008: "293", 23009: "293"}
_INFORMATION = "23"
_CONFIRMED = "E15"
_REPORTED = ("Z11", "Z12")
"""The statuses of a Störungsmeldung, whose text has a qualifier of its own."""


class _Unwritten(Text):
    """For a field that is read from either of two segments, and written through a property for each."""

    def write(self, value: str) -> str:
        return ""


class Geraetestatus(Struct, frozen=True, kw_only=True):
    """Each time is either an instant or, in the field that ends in `_tag`, a day."""

    nummer: int | None = None
    """Counted for you if None."""
    meldepunkt: str | None = None
    messlokationen: list[str] = []
    """Those that are faulty, where `meldepunkt` is a Marktlokation."""
    status: str | None = None
    """Z09 working, Z10 faulty. A Störungsmeldung has Z11 or Z12."""
    code: Annotated[str, _Unwritten(3)] | None = None
    """The answer's code (STS+E01) in 23003 and 23004, else the reason for `status`."""
    text: FtxText | None = None
    festgestellt: Format303 | None = None
    festgestellt_tag: Format102 | None = None
    beginn: Format303 | None = None
    beginn_tag: Format102 | None = None
    ende: Format303 | None = None
    ende_tag: Format102 | None = None
    behebung: Format303 | None = None
    """When the fault is expected to end."""
    behebung_tag: Format102 | None = None

    @property
    def grund(self) -> str | None:
        return None if self.antwort else self.code

    @property
    def antwort(self) -> str | None:
        """A rejection has no status."""
        return self.code if self.code == _CONFIRMED or not self.status else None

    @property
    def textart(self) -> str | None:
        return self.text and ("ACD" if self.status in _REPORTED else "AAO")


class Insrpt(Nachricht, frozen=True, kw_only=True):
    """The fields from `meldepunkt` to `behebung` are those of the first position, made if need be."""

    anfrage: str | None = None
    meldung: str | None = None
    meldepunkt: str | None = None
    status: str | None = None
    code: str | None = None
    text: str | None = None
    beginn: datetime | None = None
    ende: datetime | None = None
    behebung: datetime | None = None
    kontakt: Kontakt | None = None
    kontakt_kunde: Kontakt | None = None
    positionen: list[Geraetestatus] = []

    @property
    def dokument(self) -> str:
        return _DOCUMENTS.get(self.pid or 0, _INFORMATION)

    @property
    def location(self) -> str | None:
        return self.meldepunkt or next((each.meldepunkt for each in self.positionen), None)


INSRPT = Lifting(
    Insrpt,
    format="INSRPT",
    layout=[
        "BGM+{kategorie}+{$number}",
        "DTM+137:{datum}:303",
        Group(RECEIVER),
        Group(SENDER),
        Group(
            "DOC+{dokument}+{nummer}",
            "RFF+Z13:{pid}",
            "RFF+AAV:{anfrage}",
            "RFF+TN:{meldung}",
            contact_at(SENDER, "kontakt"),
            contact_at("NAD+CC", "kontakt_kunde"),
            Group(
                "LIN+{nummer}",
                "DTM+9:{festgestellt}",
                "DTM+9:{festgestellt_tag}",
                "DTM+163:{beginn}",
                "DTM+163:{beginn_tag}",
                "DTM+164:{ende}",
                "DTM+164:{ende_tag}",
                "DTM+292:{behebung}",
                "DTM+292:{behebung_tag}",
                "STS+Z06+{status}+{grund}",
                "STS+E01++{antwort}",
                "STS+Z06++{code}",
                "STS+E01++{code}",
                "FTX+{textart}+++{text}",
                Group("NAD+DP", "LOC+172+{meldepunkt}", "RFF+Z21:{messlokationen}"),
                into="positionen",
            ),
        ),
    ],
    lifts=[
        Lift(
            "positionen", Geraetestatus, "meldepunkt", "status", "code", "text", "beginn", "ende", "behebung"
        )
    ],
    before_write=numbered,
)
