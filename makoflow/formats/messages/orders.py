"""ORDERS: orders, and requests for data."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.bestellteile import (
    ANSCHRIFT,
    EIGENSCHAFTEN,
    NAME,
    VOLLMACHT,
    WERTEMPFAENGER,
    Abonnement,
    Eigenschaft,
    Kalendermonat,
    Kundenname,
    Postanschrift,
    Textteile,
    Vollmachtslink,
    Wertempfaenger,
    agency,
    malo_first,
    numbered,
)
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lift, Lifting
from makoflow.formats.values import FtxText, Qualifier, Text, WithCode
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht

_Zweck = Annotated[str, WithCode(Text(3), "Z16")]
_LEISTUNGEN = Qualifier("Z10", "Z11", "Z12", "Z13", "Z35", "Z53", "Z54", "Z58", "Z59")


class Standort(Postanschrift, frozen=True, kw_only=True):
    lage: Textteile | None = None
    """Up to five lines that help to find it."""


class Bestellkunde(Kundenname, frozen=True, kw_only=True):
    rolle: Annotated[str, Qualifier("Z09")] = "Z09"
    """A field, since NAD is due even for a customer of whom only `kontakte` are given."""
    kundennummer: str | None = None
    kontakte: list[Kontakt] = []


class Zustaendiger(Struct, frozen=True, kw_only=True):
    """A partner, and the location that it serves."""

    mp_id: str | None = None
    lokationsart: str | None = None
    """Z18 a Marktlokation, Z20 a Tranche, Z59 the Marktlokation of a Kundenanlage."""
    lokation: str | None = None

    agentur = agency("mp_id")


class Bestellposition(Wertempfaenger, frozen=True, kw_only=True):
    nummer: int | None = None
    """Counted for you if None."""
    art: str | None = None
    """LIN's code for what `produkt` is for, such as Z54 a Marktlokation or Z19 a Messlokation."""
    produkt: Annotated[str, WithCode(Text(35), "Z11")] | None = None
    zweck_nb: _Zweck | None = None
    """What the NB uses the values for. FV2604 has this and the next two among `eigenschaften`."""
    zweck_lf: _Zweck | None = None
    zweck_uenb: _Zweck | None = None
    obis: list[Annotated[str, WithCode(Text(35), "SRW")]] = []
    grund: str | None = None
    """IMD's code: why values are requested, or whether a Tranche's configuration is new."""
    anteil_prozent: Decimal | None = None
    zeitpunkt: datetime | None = None
    beginn: datetime | None = None
    ende: datetime | None = None
    text: FtxText | None = None
    reklamation: (
        Annotated[str, Qualifier("Z04", "Z05", "Z06", "Z07", "Z08", "Z09", "Z10", "Z19", "Z20", "Z21")] | None
    ) = None
    """FTX's code for what is wrong with the values, the definition or the configuration."""
    reklamationstext: FtxText | None = None
    endpunkte: Textteile | None = None
    """FTX+Z29: up to three addresses (IP:port) for a Smart-Meter-Gateway that is taken over."""
    zertifikatsangaben: Textteile | None = None
    """FTX+Z30."""
    wakeup_port: str | None = None
    apn: str | None = None
    vollmacht: Vollmachtslink | None = None
    eigenschaften: list[Eigenschaft] = []
    version: str | None = None
    """Of a Summenzeitreihe."""
    geraetenummern: list[str] = []
    angebotsposition: str | None = None
    tranche: str | None = None
    messlokation: str | None = None
    zaehlpunkt: str | None = None
    """LOC+172 of a position, which only MaBiS has."""
    bilanzkreis: str | None = None


class Orders(Nachricht, frozen=True, kw_only=True):
    meldepunkt: str | None = None
    termin: datetime | None = None
    verschoben_auf: datetime | None = None
    monat: Kalendermonat | None = None
    fruehestens: datetime | None = None
    spaetestens: datetime | None = None
    beginn: datetime | None = None
    """This, `ende` and `text` are those of the first position, which is made for them if need be."""
    ende: datetime | None = None
    text: str | None = None
    abonnement: Abonnement | None = None
    """Z01 starts one, Z02 ends it, Z03 is a single request."""
    leistung: Annotated[str, _LEISTUNGEN] | None = None
    """IMD's code for what is ordered, such as Z11 a Lastgang or Z53 work within working hours."""
    zaehlzeit: Annotated[str, Qualifier("Z55", "Z57", "Z60")] | None = None
    """Z55 changes the Zählzeitdefinition, Z57 cancels it, Z60 cancels its Messprodukt."""
    lieferrichtung: str | None = None
    """Z06 generation, Z07 consumption."""
    kundenanlage: Annotated[str, Qualifier("Z66", "Z67")] | None = None
    """Z66 ends a configuration because of a Kundenanlage, Z67 activates one."""
    code: str | None = None
    """Why profiles are complained of."""
    tree: str | None = None
    bezug: str | None = None
    angebot: str | None = None
    meldung: str | None = None
    massnahme: str | None = None
    """The ID of a Redispatch measure."""
    anmeldung: str | None = None
    """The Vorgang of a WiM Anmeldung, which `netzbetreiber` received."""
    konfiguration: str | None = None
    """The number of the IFTSTA that confirmed the configuration in question."""
    konfiguration_vorgang: int | None = None
    kontakt: Kontakt | None = None
    gebietsart: str | None = None
    """107 a Bilanzierungsgebiet, 231 a Regelzone."""
    gebiet: str | None = None
    marktlokationen: list[str] = []
    tranchen: list[str] = []
    steuerbare_ressource: str | None = None
    technische_ressourcen: list[str] = []
    malo_kundenanlage: str | None = None
    konfigurations_id: str | None = None
    adresse_malo: Standort | None = None
    adresse_melo: Standort | None = None
    treffpunkt: Standort | None = None
    kunde: Bestellkunde | None = None
    kunde_msb: Kundenname | None = None
    eigentuemer: str | None = None
    """The MP-ID of the partner whose list has the Zählzeitdefinition."""
    netzbetreiber: str | None = None
    lieferant: str | None = None
    """The MP-ID of the first of `lieferanten`, who by default serves `location`."""
    lieferanten: list[Zustaendiger] = []
    uenb: Zustaendiger | None = None
    msb: Zustaendiger | None = None
    positionen: list[Bestellposition] = []

    agentur_eigentuemer = agency("eigentuemer")
    agentur_netzbetreiber = agency("netzbetreiber")

    @property
    def location(self) -> str | None:
        return malo_first(self.meldepunkt, self.marktlokationen) or next(
            (each.zaehlpunkt for each in self.positionen), None
        )


def _completed(order: Orders) -> Orders:
    if order.lieferanten and not (first := order.lieferanten[0]).lokation:
        first = replace(first, lokationsart=first.lokationsart or "Z18", lokation=order.location)
        order = replace(order, lieferanten=[first, *order.lieferanten[1:]])
    return numbered(order)


def _zustaendiger(role: str, into: str) -> Group:
    return Group(f"NAD+{role}+{{mp_id}}::{{agentur}}", "RFF+{lokationsart}:{lokation}", into=into)


_POSITIONEN = Group(
    "LIN+{nummer}+{art}",
    "PIA+5+{obis}",
    "PIA+5+{produkt}+:{zweck_nb}+:{zweck_lf}+:{zweck_uenb}",
    "IMD++{grund}",
    "QTY+11:{anteil_prozent}:P1",
    "DTM+7:{zeitpunkt}:303",
    "DTM+163:{beginn}:303",
    "DTM+164:{ende}:303",
    "FTX+ACB+++{text}",
    *WERTEMPFAENGER,
    "FTX+{reklamation}+++{reklamationstext}",
    "FTX+Z29+++{endpunkte}",
    "FTX+Z30+++{zertifikatsangaben}",
    "FTX+Z31+++{wakeup_port}",
    "FTX+Z32+++{apn}",
    VOLLMACHT,
    EIGENSCHAFTEN,
    "RFF+AUU:{version}",
    "RFF+Z09:{geraetenummern}",
    "RFF+Z03:{angebotsposition}",
    "RFF+Z20:{tranche}",
    "RFF+Z19:{messlokation}",
    "LOC+172+{zaehlpunkt}",
    "LOC+237+{bilanzkreis}",
    into="positionen",
)

ORDERS = Lifting(
    Orders,
    format="ORDERS",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        "DTM+203:{termin}:303",
        "DTM+Z02:{verschoben_auf}:303",
        "DTM+273:{monat}:610",
        "DTM+469:{fruehestens}:303",
        "DTM+472:{spaetestens}:303",
        "IMD++{abonnement}",
        "IMD++{leistung}",
        "IMD++{zaehlzeit}",
        "IMD++Z14+{lieferrichtung}",
        "IMD++{kundenanlage}",
        "FTX+AFH++{code}:{tree}",
        "RFF+ACW:{bezug}",
        "RFF+AAG:{angebot}",
        "RFF+TN:{meldung}",
        "RFF+AGK:{massnahme}",
        "RFF+Z41:{anmeldung}",
        "RFF+Z42:{konfiguration}",
        "RFF+Z43:{konfiguration_vorgang}",
        "RFF+Z13:{pid}",
        Group(SENDER, KONTAKT),
        Group(RECEIVER, "LOC+{gebietsart}+{gebiet}"),
        Group(
            "NAD+DP",
            "LOC+172+{meldepunkt}",
            "RFF+Z18:{marktlokationen}",
            "RFF+Z20:{tranchen}",
            "RFF+Z38:{steuerbare_ressource}",
            "RFF+Z37:{technische_ressourcen}",
            "RFF+Z59:{malo_kundenanlage}",
            "RFF+AGK:{konfigurations_id}",
        ),
        Group("NAD+Z23++{lage}++" + ANSCHRIFT, into="adresse_malo"),
        Group("NAD+Z03++{lage}++" + ANSCHRIFT, into="adresse_melo"),
        Group(
            "NAD+{rolle}+++" + NAME,
            "RFF+AVC:{kundennummer}",
            Group(*KONTAKT.items, into="kontakte"),
            into="kunde",
        ),
        Group("NAD+Z07+++" + NAME, into="kunde_msb"),
        Group("NAD+Z24++{lage}++" + ANSCHRIFT, into="treffpunkt"),
        Group("NAD+VY+{eigentuemer}::{agentur_eigentuemer}"),
        Group("NAD+DDM+{netzbetreiber}::{agentur_netzbetreiber}"),
        _zustaendiger("SU", "lieferanten"),
        _zustaendiger("Z31", "uenb"),
        _zustaendiger("DEB", "msb"),
        _POSITIONEN,
        "UNS+S",
    ],
    lifts=[
        Lift("positionen", Bestellposition, "beginn", "ende", "text"),
        Lift("lieferanten", Zustaendiger, lieferant="mp_id"),
    ],
    before_write=_completed,
)
