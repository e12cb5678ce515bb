"""UTILMD's SG12 groups: people, addresses and third market partners."""

from typing import Annotated

from msgspec import Struct
from msgspec.structs import force_setattr

from makoflow.formats.identifiers import nad_agency
from makoflow.formats.layout import Group
from makoflow.formats.messages.kontakt import Kanal
from makoflow.formats.values import Codes, Parts, Qualifier, Text35, Text70


class Person(Struct, frozen=True, kw_only=True):
    """A name, an address, or both."""

    art: str
    """Such as Z09 the LF's customer, Z04 their postal address, DP the MaLo's address, Z03 the MeLo's."""
    name: Text70 | None = None
    vorname: Text70 | None = None
    """For a company, the rest of its name."""
    zusatz: Text70 | None = None
    zusatz_2: Text70 | None = None
    titel: Text70 | None = None
    firma: Annotated[bool, Codes(Z01=False, Z02=True)] | None = None
    """False if left out beside a name."""
    lage: Annotated[tuple[str, ...], Parts(35)] | None = None
    """Up to five lines that help to find a location."""
    strasse: Text35 | None = None
    strasse_fortsetzung: Text35 | None = None
    hausnummer: Text35 | None = None
    ortsteil: Text35 | None = None
    plz: str | None = None
    ort: Text35 | None = None
    land: str | None = None
    """DE if left out beside an `ort`."""
    zeitraum: int | None = None
    kundennummer: str | None = None
    kundennummer_lfa: str | None = None
    malo: str | None = None
    melos: list[str] = []
    kanaele: list[Kanal] = []

    def __post_init__(self) -> None:
        # Plain defaults would give a name a country, and an address the form of a name.
        if self.name and self.firma is None:
            force_setattr(self, "firma", False)
        if self.ort and self.land is None:
            force_setattr(self, "land", "DE")


class BetroffeneLokation(Struct, frozen=True, kw_only=True):
    art: Annotated[str, Qualifier("Z18", "Z20")] = "Z18"
    """A MaLo, or a Tranche."""
    id: str


class Beteiligter(Struct, frozen=True, kw_only=True):
    mp_id: str
    lokationen: list[BetroffeneLokation] = []

    @property
    def agency(self) -> str:
        return nad_agency(self.mp_id)


_LOKATION = "RFF+{art}:{id}"
BETEILIGTE = (
    Group("NAD+VY+{marktpartner}::{marktpartner_agency}", Group(_LOKATION, into="marktpartner_lokationen")),
    Group("NAD+VY+{mp_id}::{agency}", Group(_LOKATION, into="lokationen"), into="weitere_marktpartner"),
    Group(
        "NAD+{art}++{lage}+{name}:{vorname}:{zusatz}:{zusatz_2}:{titel}:{firma}"
        "+{strasse}:{strasse_fortsetzung}:{hausnummer}:{ortsteil}+{ort}++{plz}+{land}",
        "RFF+Z46:{zeitraum}",
        "RFF+AVC:{kundennummer}",
        "RFF+Z01:{kundennummer_lfa}",
        "RFF+Z18:{malo}",
        "RFF+Z19:{melos}",
        Group("CTA+IC", Group("COM+{adresse}:{art}", into="kanaele")),
        into="personen",
    ),
)
