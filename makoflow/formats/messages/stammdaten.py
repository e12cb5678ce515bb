"""UTILMD's SG8 groups. There are some sixty kinds, so they are kept by their structure and their codes."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Annotated

from msgspec import Struct

from makoflow.formats.findings import Finding
from makoflow.formats.layout import Group
from makoflow.formats.values import Text, WithCode

Verwendungszweck = Annotated[str, WithCode(Text(3), "Z16")]

_BILANZKREIS_PRODUKT = "9991000002082"


class Verweis(Struct, frozen=True, kw_only=True):
    """RFF."""

    art: str
    """Such as Z18 a MaLo, Z19 a MeLo, Z20 a Tranche, Z32 a NeLo, MG a meter."""
    wert: str | None = None
    nummer: str | None = None
    """Tells apart the instances of a Lokationsbündel's structure, or of an object in it."""


class Datenprodukt(Struct, frozen=True, kw_only=True):
    """PIA."""

    art: str = "5"
    """5 a product, Z02 an article that is billed."""
    code: str | None = None
    typ: str | None = None
    """Such as SRW an OBIS code, Z11 a product, Z12 a configuration, Z09 an Artikel-ID."""
    zweck_nb: Verwendungszweck | None = None
    zweck_lf: Verwendungszweck | None = None
    zweck_uenb: Verwendungszweck | None = None


class Datenmenge(Struct, frozen=True, kw_only=True):
    """QTY."""

    art: str
    """Such as 31 the forecast for a year."""
    wert: Decimal
    einheit: str | None = None


class Merkmalswert(Struct, frozen=True, kw_only=True):
    """CAV, component by component."""

    code: str | None = None
    kennung: str | None = None
    """Mostly an MP-ID."""
    vergeben_von: str | None = None
    wert: str | None = None
    zusatz: str | None = None


class Merkmal(Struct, frozen=True, kw_only=True):
    """CCI. It is known by its `klasse`, or else by its `code`."""

    klasse: str | None = None
    code: str | None = None
    kennung: str | None = None
    vergeben_von: str | None = None
    text: str | None = None
    relevanz: str | None = None
    """Of a Produktpaket: Z01 wanted only in full, Z02 also in part."""
    werte: list[Merkmalswert] = []


class Datensatz(Struct, frozen=True, kw_only=True):
    art: str
    """SEQ's code, such as Z01 for the data of a MaLo."""
    id: int | None = None
    """Of the Zeitraum that it holds for. In Z79 and ZH0, of the Produktpaket."""
    referenzen: list[Verweis] = []
    produkte: list[Datenprodukt] = []
    mengen: list[Datenmenge] = []
    merkmale: list[Merkmal] = []

    def werte(self, code: str) -> list[Merkmalswert]:
        """The values with that code, in whichever Merkmal."""
        return [wert for merkmal in self.merkmale for wert in merkmal.werte if wert.code == code]


REFERENZEN = Group("RFF+{art}:{wert}:{nummer}", into="referenzen")
PRODUKTE = Group("PIA+{art}+{code}:{typ}+:{zweck_nb}+:{zweck_lf}+:{zweck_uenb}", into="produkte")
MERKMALE = Group(
    "CCI+{klasse}++{code}:{kennung}:{vergeben_von}:{text}+{relevanz}",
    Group("CAV+{code}:{kennung}:{vergeben_von}:{wert}:{zusatz}", into="werte"),
    into="merkmale",
)
DATEN = Group(
    "SEQ+{art}+{id}",
    REFERENZEN,
    PRODUKTE,
    Group("QTY+{art}:{wert}:{einheit}", into="mengen"),
    MERKMALE,
    into="daten",
)


def bilanzkreise(daten: Sequence[Datensatz]) -> Iterator[str | None]:
    """Strom orders a Bilanzkreis as a product. Everywhere else it is a Merkmal."""
    for satz in daten:
        if any(produkt.code == _BILANZKREIS_PRODUKT for produkt in satz.produkte):
            yield from (each.wert for each in satz.werte("ZV4"))
        yield from (merkmal.code for merkmal in satz.merkmale if merkmal.klasse == "Z19")


def nameless_merkmale(daten: Sequence[Datensatz]) -> Iterator[Finding]:
    """Such a one has no CCI, so its values would pass for those of the Merkmal before it."""
    for satz in daten:
        if not all(merkmal.klasse or merkmal.code for merkmal in satz.merkmale):
            yield Finding("Z29", f"one of daten.merkmale in {satz.art} has neither klasse nor code", "CCI")
