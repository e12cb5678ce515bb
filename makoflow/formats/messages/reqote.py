"""REQOTE: the request for an offer."""

from datetime import datetime

from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.bestellteile import (
    EIGENSCHAFTEN,
    VOLLMACHT,
    WERTEMPFAENGER,
    Eigenschaft,
    Vollmachtslink,
    Wertempfaenger,
    agency,
    contact_at,
    malo_first,
    numbered,
)
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.values import FtxText
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht

_WITH_EMPTY_POSITION = (35001, 35002)


class Anfrageposition(Wertempfaenger, frozen=True, kw_only=True):
    nummer: int | None = None
    """Counted for you if None."""
    art: str | None = None
    """LIN's code for what `produkt` is for, such as Z67 values from the backend or Z19 a Messlokation."""
    produkt: str | None = None
    eigenschaften: list[Eigenschaft] = []


class Reqote(Nachricht, frozen=True, kw_only=True):
    meldepunkt: str | None = None
    termin: datetime | None = None
    """DTM+76: when the service is planned to begin."""
    ausfuehrung: datetime | None = None
    """DTM+203."""
    fruehestens: datetime | None = None
    spaetestens: datetime | None = None
    leistung: str | None = None
    """Z55 changes a configuration, Z64 is a new one."""
    text: FtxText | None = None
    vollmacht: Vollmachtslink | None = None
    anmeldung: str | None = None
    """The Vorgang of a WiM Anmeldung, which `netzbetreiber` received."""
    netzbetreiber: str | None = None
    konfiguration: str | None = None
    """The number of the IFTSTA that confirmed the configuration to be changed."""
    konfiguration_vorgang: int | None = None
    kontakt: Kontakt | None = None
    marktlokationen: list[str] = []
    technische_ressourcen: list[str] = []
    kontakt_kunde: Kontakt | None = None
    positionen: list[Anfrageposition] = []

    agentur = agency("netzbetreiber")

    @property
    def location(self) -> str | None:
        return malo_first(self.meldepunkt, self.marktlokationen)


def _with_positions(message: Reqote) -> Reqote:
    if message.pid in _WITH_EMPTY_POSITION and not message.positionen:
        message = replace(message, positionen=[Anfrageposition()])
    return numbered(message)


REQOTE = Lifting(
    Reqote,
    format="REQOTE",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        "DTM+76:{termin}:303",
        "DTM+203:{ausfuehrung}:303",
        "DTM+469:{fruehestens}:303",
        "DTM+472:{spaetestens}:303",
        "IMD++{leistung}",
        "FTX+ACB+++{text}",
        VOLLMACHT,
        "RFF+Z13:{pid}",
        "RFF+Z41:{anmeldung}",
        "RFF+Z42:{konfiguration}",
        "RFF+Z43:{konfiguration_vorgang}",
        Group("NAD+DDM+{netzbetreiber}::{agentur}"),
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        Group(
            "NAD+DP", "LOC+172+{meldepunkt}", "RFF+Z18:{marktlokationen}", "RFF+Z37:{technische_ressourcen}"
        ),
        contact_at("NAD+Z09", "kontakt_kunde"),
        Group("LIN+{nummer}+{art}", "PIA+5+{produkt}:Z11", *WERTEMPFAENGER, EIGENSCHAFTEN, into="positionen"),
        "UNS+S",
    ],
    before_write=_with_positions,
)
