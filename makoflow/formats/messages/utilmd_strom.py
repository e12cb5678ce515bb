"""UTILMD Strom: switching and master data. MaBiS's lists (IDE+Z01) are in `listen`."""

from datetime import date
from typing import Annotated

from msgspec import Struct

from makoflow.formats.layout import Group
from makoflow.formats.messages.beteiligte import BETEILIGTE
from makoflow.formats.messages.stammdaten import DATEN
from makoflow.formats.messages.utilmd import DATES, REFERENCES, TEXTS, TURNUSSE, Utilmd, rules
from makoflow.formats.messages.vorgang import (
    CODES_BY_ZEITRAUM,
    IDE,
    PARTIES,
    START,
    ZEITRAEUME,
    Verwendungszeitraum,
)
from makoflow.formats.values import STROM_DAY, AnyStromDay, Formatted, WithCode
from makoflow.formats.vocabulary import Vocabulary


class Lokationsangabe(Struct, frozen=True, kw_only=True):
    art: str
    """Z16 MaLo, Z22 ruhende MaLo, Z17 MeLo, Z21 Tranche, Z18 NeLo, Z19 SR, Z20 TR, Z15 Zählpunkt."""
    id: str
    zeitraum: int | None = None


class LfaAntwort(Struct, frozen=True, kw_only=True):
    code: str
    objekt: str | None = None
    lokation: str | None = None


class UtilmdStrom(Utilmd, frozen=True, kw_only=True):
    malo: str | None = None
    melo: str | None = None
    tranche: str | None = None
    zaehlpunkt: str | None = None
    malo_zeitraum: int | None = None
    melo_zeitraum: int | None = None
    tranche_zeitraum: int | None = None
    weitere_lokationen: list[Lokationsangabe] = []
    """Further ones of those four kinds, and all of any other kind."""
    beginn: AnyStromDay | None = None
    ende: AnyStromDay | None = None
    geplanter_beginn: AnyStromDay | None = None
    ende_fruehestens: AnyStromDay | None = None
    """Asks for the first possible end from this day on."""
    aenderung_zum: AnyStromDay | None = None
    bilanzierungsbeginn: AnyStromDay | None = None
    bilanzierungsende: AnyStromDay | None = None
    uet_anmeldung: Annotated[date, Formatted(date, "%Y%m%d", "a day (CCYYMMDD)")] | None = None
    """The day on which the new supplier's Anmeldung was sent."""
    pending_beginn: AnyStromDay | None = None
    """The start that another Anmeldung, still in progress, asks for."""
    next_processing: AnyStromDay | None = None
    bestaetigtes_ende: AnyStromDay | None = None
    kuendigungstermin: Annotated[date, WithCode(STROM_DAY, "303")] | None = None
    geraeteausbau: AnyStromDay | None = None
    ergaenzung: str | None = None
    """To `grund`. Mostly the kind of location, such as ZW4 for a consuming MaLo."""
    code_zeitraum: int | None = None
    lfa_objekt: str | None = None
    """What `lfa_code` is about: ZW3 a producing MaLo, ZW5 a Tranche."""
    lfa_lokation: str | None = None
    weitere_lfa_codes: list[LfaAntwort] = []
    nachrichtenbezug: str | None = None
    """The number of the order or enquiry, where the message's head quotes it."""
    bestellantwort: str | None = None
    """The number of the message that confirmed an order."""
    bestellantwort_vorgaenge: list[str] = []
    paket: int | None = None
    """The Produktpaket that the NB means to carry out."""
    zeitraeume: list[Verwendungszeitraum] = []

    @property
    def location(self) -> str | None:
        others = self.weitere_lokationen
        ruhende_malo = next((each.id for each in others if each.art == "Z22"), None)
        named = self.malo or ruhende_malo or self.melo or self.tranche or self.zaehlpunkt
        return named or next((each.id for each in others), None)


UTILMD_STROM = Vocabulary(
    UtilmdStrom,
    format="UTILMD Strom",
    rules=rules,
    layout=[
        *START,
        "RFF+AAV:{nachrichtenbezug}",
        *PARTIES,
        Group(
            IDE,
            *DATES,
            "DTM+154:{uet_anmeldung}:102",
            "DTM+206:{geraeteausbau}:303",
            "STS+7++{grund}+{ergaenzung}+{ende_grund}",
            *CODES_BY_ZEITRAUM,
            Group("STS+Z35++{lfa_code}:E_0624+{lfa_objekt}:::{lfa_lokation}"),
            Group("STS+Z35++{code}:E_0624+{objekt}:::{lokation}", into="weitere_lfa_codes"),
            *TEXTS,
            Group("LOC+Z16+{malo}:::{malo_zeitraum}"),
            Group("LOC+Z21+{tranche}:::{tranche_zeitraum}"),
            Group("LOC+Z17+{melo}:::{melo_zeitraum}"),
            Group("LOC+Z15+{zaehlpunkt}"),
            Group("LOC+{art}+{id}:::{zeitraum}", into="weitere_lokationen"),
            *REFERENCES,
            "RFF+Z42:{bestellantwort}",
            "RFF+Z43:{bestellantwort_vorgaenge}",
            "RFF+Z60:{paket}",
            ZEITRAEUME,
            TURNUSSE,
            DATEN,
            *BETEILIGTE,
        ),
    ],
)
