"""ORDRSP: the answer to an order or to its cancellation."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Struct

from makoflow.formats.layout import Group
from makoflow.formats.messages.bestellteile import (
    ANSCHRIFT,
    Abonnement,
    Postanschrift,
    Textteile,
    agency,
    numbered,
)
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.values import FtxText, Qualifier
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht


class Ruecksendeadresse(Postanschrift, frozen=True, kw_only=True):
    """The company to which removed devices go."""

    name: str | None = None
    name_2: str | None = None
    name_3: str | None = None
    name_4: str | None = None
    name_5: str | None = None


class Bestellhinweis(Struct, frozen=True, kw_only=True):
    """A position of an ORDRSP."""

    nummer: int | None = None
    """Counted for you if None."""
    sachverhalt: FtxText | None = None
    """Why a Sperrung cannot be billed at the flat rate."""
    ip_adresse: str | None = None
    ip_von: str | None = None
    ip_bis: str | None = None
    apn_zugang: Textteile | None = None
    """FTX+Z33: the APN's name, and up to two more parameters."""


class Ordrsp(Nachricht, frozen=True, kw_only=True):
    bestellung: str | None = None
    code: str | None = None
    tree: str | None = None
    text: FtxText | None = None
    termin: datetime | None = None
    verschoben_auf: datetime | None = None
    behebung: datetime | None = None
    """When what was complained of is to be mended."""
    fruehestens: datetime | None = None
    spaetestens: datetime | None = None
    abonnement: Abonnement | None = None
    leistung: Annotated[str, Qualifier("Z10", "Z11", "Z12", "Z13", "Z35")] | None = None
    """As in the order."""
    bezug: str | None = None
    meldung: str | None = None
    kontakt: Kontakt | None = None
    beteiligter: str | None = None
    """The MP-ID of a third party."""
    ruecksendung: Ruecksendeadresse | None = None
    positionen: list[Bestellhinweis] = []
    mindestbetrag: Decimal | None = None
    """The net cost of a Sperrung, in EUR."""
    hoechstbetrag: Decimal | None = None

    agentur = agency("beteiligter")

    @property
    def waehrung(self) -> str | None:
        return None if self.mindestbetrag is None and self.hoechstbetrag is None else "EUR"

    @property
    def location(self) -> str | None:
        """Only the order names it."""
        return None


ORDRSP = Lifting(
    Ordrsp,
    format="ORDRSP",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        "DTM+203:{termin}:303",
        "DTM+Z02:{verschoben_auf}:303",
        "DTM+292:{behebung}:303",
        "DTM+469:{fruehestens}:303",
        "DTM+472:{spaetestens}:303",
        "IMD++{abonnement}",
        "IMD++{leistung}",
        "RFF+ON:{bestellung}",
        "RFF+ACW:{bezug}",
        "RFF+TN:{meldung}",
        "RFF+Z13:{pid}",
        "AJT+{code}+{tree}",
        "FTX+AAP+++{text}",
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        Group("NAD+VY+{beteiligter}::{agentur}"),
        Group("NAD+Z22+++{name}:{name_2}:{name_3}:{name_4}:{name_5}:Z02+" + ANSCHRIFT, into="ruecksendung"),
        "CUX+2:{waehrung}:9",
        Group(
            "LIN+{nummer}",
            "FTX+ABO+++{sachverhalt}",
            "FTX+Z27+++{ip_adresse}",
            "FTX+Z28+++{ip_von}:{ip_bis}",
            "FTX+Z33+++{apn_zugang}",
            into="positionen",
        ),
        "UNS+S",
        "MOA+Z02:{mindestbetrag}",
        "MOA+Z03:{hoechstbetrag}",
    ],
    before_write=numbered,
)
