"""PRICAT: price sheets, and the prices of Ausgleichsenergie. Prices are in euros."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.billing_forms import Monat, NichtVerfuegbar, Zeitpunkt
from makoflow.formats.messages.completing import artikelart, filled
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht


class PreisAngabe(Struct, frozen=True, kw_only=True):
    preis: Decimal | None = None
    basis: Decimal | None = None
    """How many units the price is for: 1000 for Ausgleichsenergie."""
    preis_je: str | None = None
    """ANN for a price by the year."""
    zoneneinheit: str | None = None
    """KWH, DAY, or H87 for pieces. A zone runs from above `von` up to and including `bis`."""
    von: Decimal | None = None
    bis: Decimal | None = None
    beginn: Zeitpunkt | None = None
    ende: Zeitpunkt | None = None


class PreisPosition(Struct, frozen=True, kw_only=True):
    position: int | None = None
    """Counted from 1 if left out."""
    artikel: str
    artikelart: str | None = None
    """Z01 Artikelnummer, Z09 Artikel-ID. Told from `artikel` if left out."""
    preisschluesselstamm: str | None = None
    beschreibungsformat: str | None = None
    """C by `leistung`, F by `beschreibung`, X by both."""
    leistung: str | None = None
    spannungsebene: str | None = None
    """From Z08 Höchstspannung to Z11 Niederspannung."""
    beschreibung: str | None = None
    beschreibung2: str | None = None
    preise: list[PreisAngabe] = []


class Pricat(Nachricht, frozen=True, kw_only=True):
    """`kategorie` says which price sheet it is."""

    inaktiv: NichtVerfuegbar | None = None
    """The sender does not use this price sheet."""
    monat: Monat | None = None
    gueltig_ab: Zeitpunkt | None = None
    vorversion: str | None = None
    """The number of the PRICAT that this one follows."""
    preise_von: str | None = None
    """The MP-ID of the NB whose prices these are."""
    regelzone: str | None = None
    kontakt: Kontakt | None = None
    positionen: list[PreisPosition] = []
    individuelle_positionen: list[PreisPosition] = []
    """With Artikel-IDs of the NB's own, as for a municipality's Konzessionsabgabe."""

    @property
    def waehrung(self) -> str | None:
        return None if self.inaktiv else "EUR"

    @property
    def location(self) -> str | None:
        return None


def _completed(sheet: Pricat) -> Pricat:
    def numbered(positionen: list[PreisPosition]) -> list[PreisPosition]:
        return [
            filled(each, position=number, artikelart=artikelart(each.artikel))
            for number, each in enumerate(positionen, 1)
        ]

    return replace(
        sheet,
        positionen=numbered(sheet.positionen),
        individuelle_positionen=numbered(sheet.individuelle_positionen),
    )


_POSITION = (
    "LIN+{position}++{artikel}:{artikelart}",
    "PIA+1+{preisschluesselstamm}:Z06",
    "IMD+{beschreibungsformat}+{leistung}+{spannungsebene}:::{beschreibung}:{beschreibung2}",
    Group(
        "PRI+CAL:{preis}:::{basis}:{preis_je}",
        "RNG+10+{zoneneinheit}:{von}:{bis}",
        "DTM+163:{beginn}",
        "DTM+164:{ende}",
        into="preise",
    ),
)

PRICAT = Lifting(
    Pricat,
    format="PRICAT",
    before_write=_completed,
    layout=[
        "BGM+{kategorie}+{nummer}+++{inaktiv}",
        "DTM+492:{monat}",
        "DTM+137:{datum}:303",
        "DTM+157:{gueltig_ab}",
        "RFF+ACW:{vorversion}",
        "RFF+Z56:{preise_von}",
        "RFF+Z13:{pid}",
        Group(RECEIVER),
        Group(SENDER, "LOC+231+{regelzone}", KONTAKT),
        "CUX+2:{waehrung}:8",
        Group("PGI+9", Group(*_POSITION, into="positionen")),
        Group("PGI+Z01", Group(*_POSITION, into="individuelle_positionen")),
    ],
)
