"""QUOTES: an offer."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.bestellteile import EIGENSCHAFTEN, Eigenschaft, agency, numbered
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.values import FtxText
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht

_ALWAYS_PRICED = (15001, 15003)
_INDIVIDUAL_OFFER = "Z34"


class Angebotsfrist(Struct, frozen=True, kw_only=True):
    anzahl: int
    einheit: str
    """802 months, 803 weeks, 804 days."""


class Angebotspreis(Struct, frozen=True, kw_only=True):
    betrag: Decimal | None = None
    """In EUR, for `basis` of `einheit`."""
    art: str | None = None
    """Z01 for setting up, Z02 for each transaction, Z03 for operating."""
    basis: Decimal | None = None
    einheit: str | None = None
    """H87 pieces, DAY days."""
    menge: Decimal | None = None
    """How many pieces are needed, if that is binding."""
    menge_von: Decimal | None = None
    menge_bis: Decimal | None = None

    @property
    def netto(self) -> str:
        """A value, so that PRI is written even where only quantities follow."""
        return "CAL"


class Katalogverweis(Struct, frozen=True, kw_only=True):
    katalog: str | None = None
    zeile: str | None = None
    version: str | None = None


class Angebotsposition(Struct, frozen=True, kw_only=True):
    nummer: int | None = None
    """What an order quotes. Counted for you if None."""
    art: str | None = None
    """LIN's code for what `produkt` is for, as in the request."""
    artikel: str | None = None
    """An Artikelnummer or an Artikel-ID."""
    preisschluesselstamm: str | None = None
    produkt: str | None = None
    artikel_ids: list[str] = []
    """What `produkt` is billed as."""
    obis: list[str] = []
    ablehnung: str | None = None
    """Z09 if the position cannot be offered."""
    baujahr: int | None = None
    in_verkehr: int | None = None
    """The year in which the device was put on the market."""
    geeicht_bis: int | None = None
    herstellernummern: list[str] = []
    text: FtxText | None = None
    eigenschaften: list[Eigenschaft] = []
    preise: list[Angebotspreis] = []
    geraetenummern: list[str] = []
    marktlokationen: list[str] = []
    """Others that the offer covers."""
    kataloge: list[Katalogverweis] = []
    eigentuemer: str | None = None
    """The MP-ID of the device's owner."""

    agentur = agency("eigentuemer")

    @property
    def artikelart(self) -> str | None:
        """Only an Artikel-ID has hyphens."""
        return self.artikel and ("Z09" if "-" in self.artikel else "Z01")


class Quotes(Nachricht, frozen=True, kw_only=True):
    anfrage: str | None = None
    meldepunkt: str | None = None
    termin: datetime | None = None
    """DTM+76: when the service is planned to begin."""
    ausfuehrung: datetime | None = None
    """DTM+203."""
    fruehestens: datetime | None = None
    spaetestens: datetime | None = None
    vorlauf: Angebotsfrist | None = None
    """How long it takes to set up."""
    gueltigkeit: Angebotsfrist | None = None
    leistung: str | None = None
    """IMD's code, such as Z07 purchase, Z08 lease, Z33 by the Preisblatt or Z34 an individual offer."""
    text: FtxText | None = None
    bezug: str | None = None
    """The number of the PRICAT on which the offer rests."""
    kontakt: Kontakt | None = None
    positionen: list[Angebotsposition] = []

    @property
    def bindefrist(self) -> tuple[int, str] | None:
        return (self.gueltigkeit.anzahl, self.gueltigkeit.einheit) if self.gueltigkeit else None

    @property
    def waehrung(self) -> str | None:
        return "EUR" if self.pid in _ALWAYS_PRICED or self.leistung == _INDIVIDUAL_OFFER else None

    @property
    def location(self) -> str | None:
        return self.meldepunkt


def _product_apart(position: Angebotsposition) -> Angebotsposition:
    """Product and OBIS codes are all PIA+5, and may come in any order. A product's code has only digits."""
    if not position.produkt or not position.obis:
        return position
    produkt, *obis = sorted([position.produkt, *position.obis], key=lambda code: not code.isdigit())
    return replace(position, produkt=produkt, obis=obis)


QUOTES = Lifting(
    Quotes,
    format="QUOTES",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        "DTM+76:{termin}:303",
        "DTM+203:{ausfuehrung}:303",
        "DTM+469:{fruehestens}:303",
        "DTM+472:{spaetestens}:303",
        Group("DTM+279:{anzahl}:{einheit}", into="vorlauf"),
        Group("DTM+273:{anzahl}:{einheit}", into="gueltigkeit"),
        "IMD++{leistung}",
        "FTX+ACB+++{text}",
        "RFF+AAV:{anfrage}",
        "RFF+ACW:{bezug}",
        "RFF+Z13:{pid}",
        "CUX+2:{waehrung}:4",
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        Group("NAD+DP", "LOC+172+{meldepunkt}"),
        Group(
            "LIN+{nummer}+{art}+{artikel}:{artikelart}",
            "PIA+1+{preisschluesselstamm}:Z06",
            "PIA+5+{produkt}:Z11",
            "PIA+Z02+{artikel_ids}:Z09",
            "PIA+5+{obis}:SRW",
            "IMD++{ablehnung}",
            "DTM+94:{baujahr}:602",
            "DTM+Z03:{in_verkehr}:602",
            "DTM+Z04:{geeicht_bis}:602",
            "GIN+BN+{herstellernummern}",
            "FTX+ACB+++{text}",
            EIGENSCHAFTEN,
            Group(
                "PRI+{netto}:{betrag}::{art}:{basis}:{einheit}",
                "RNG+Z03+H87:{menge}",
                "RNG+Z04+H87:{menge_von}:{menge_bis}",
                into="preise",
            ),
            "RFF+Z09:{geraetenummern}",
            "RFF+Z18:{marktlokationen}",
            Group("RFF+APF:{katalog}:{zeile}:{version}", into="kataloge"),
            "NAD+VY+{eigentuemer}::{agentur}",
            into="positionen",
        ),
        "UNS+S",
    ],
    after_read=lambda offer: replace(offer, positionen=list(map(_product_apart, offer.positionen))),
    before_write=numbered,
)
