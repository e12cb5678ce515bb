"""IFTSTA: the status of one Vorgang. The reports of MaBiS (EQD) are in `zeitreihenstatus`."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.bestellteile import (
    NAME,
    Format102,
    Format303,
    Kalendermonat,
    Kundenname,
    agency,
    contact_at,
    malo_first,
)
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.values import FtxText
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht
from makoflow.fristen.calendar import berlin_day, berlin_time

_PLANNED_BY_DAY = "Z19"
_PRIVILEGED_QUANTITY = "136"


class Statusmenge(Struct, frozen=True, kw_only=True):
    """What the sender expected on a Lieferschein, or the energy that is privileged under the EnFG."""

    art: str | None = None
    """QTY's qualifier."""
    wert: Decimal | None = None
    einheit: str | None = None
    beginn: datetime | None = None
    ende: datetime | None = None
    monat: Kalendermonat | None = None

    @property
    def ansicht(self) -> str:
        return "Z02" if self.art == _PRIVILEGED_QUANTITY else "Z01"


def _gid(status: Iftsta | WeitererStatus) -> str | None:
    """The segment that has to precede a text."""
    return "1" if status.text else None


class WeitererStatus(Struct, frozen=True, kw_only=True):
    """A further SG15 of the Vorgang. Its fields mean what those of `Iftsta` do."""

    status_art: str | None = None
    status: str | None = None
    code: str | None = None
    tree: str | None = None
    bezug: str | None = None
    gegenvorschlag: str | None = None
    termin: datetime | None = None
    mengen: list[Statusmenge] = []
    ansprechpartner: Kontakt | None = None
    text: FtxText | None = None

    gid = property(_gid)


class Iftsta(Nachricht, frozen=True, kw_only=True):
    vorgang: int | None = None
    """CNI's running number. We send each Vorgang by itself, and so always as 1."""
    meldepunkt: str | None = None
    status_art: str | None = None
    """What the status is of, such as Z10 a change of MSB, Z21 an order or Z37 a Sperrung."""
    status: str | None = None
    code: str | None = None
    tree: str | None = None
    code_2: str | None = None
    """This and the next three are further reasons for a privilege under the EnFG."""
    code_3: str | None = None
    code_4: str | None = None
    code_5: str | None = None
    text: FtxText | None = None
    marktlokation: str | None = None
    bezug: str | None = None
    bezug_vorgang: int | None = None
    meldung: str | None = None
    anfrage: str | None = None
    angebot: str | None = None
    bestellung: str | None = None
    gegenvorschlag: str | None = None
    preisschluesselstamm: str | None = None
    artikel_id: str | None = None
    termin: datetime | None = None
    """DTM+293."""
    geplant: Format303 | None = None
    geplanter_tag: Format102 | None = None
    """An Ersteinbau (Z19) is planned by the day. `geplant` is then its start; either will do."""
    ablesung: datetime | None = None
    fruehestens: datetime | None = None
    spaetestens: datetime | None = None
    ende: datetime | None = None
    """DTM+93."""
    status_ab: datetime | None = None
    """DTM+334."""
    jahr: int | None = None
    mengen: list[Statusmenge] = []
    msb: str | None = None
    kunde: Kundenname | None = None
    ansprechpartner: Kontakt | None = None
    """For this status. `kontakt` is for the whole message, and only FV2604 has it."""
    kontakt: Kontakt | None = None
    weitere: list[WeitererStatus] = []

    agentur = agency("msb")
    gid = property(_gid)

    @property
    def location(self) -> str | None:
        return malo_first(self.meldepunkt, [self.marktlokation])


def _with_instant(message: Iftsta) -> Iftsta:
    return replace(message, geplant=berlin_time(day)) if (day := message.geplanter_tag) else message


def _as_sent(message: Iftsta) -> Iftsta:
    at = message.geplant
    # Any other instant stays, so that its wire form says what is wrong with it.
    if message.status_art == _PLANNED_BY_DAY and at and at.tzinfo and 1000 < at.year < 3000:
        message = replace(message, geplant=None, geplanter_tag=berlin_day(at))
    return replace(message, vorgang=1)


_MENGEN = Group(
    "EFI+:{ansicht}",
    "DTM+163:{beginn}:303",
    "DTM+164:{ende}:303",
    "DTM+306:{monat}:610",
    "QTY+{art}:{wert}:{einheit}",
    into="mengen",
)
_END = (contact_at("NAD+PK", "ansprechpartner"), "GID+{gid}", "FTX+ACB+++{text}")

IFTSTA = Lifting(
    Iftsta,
    format="IFTSTA",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        Group(RECEIVER),
        Group(SENDER, KONTAKT),
        "CNI+{vorgang}",
        "LOC+172+{meldepunkt}",
        Group(
            "STS+{status_art}+{status}+{code}:{tree}+{code_2}+{code_3}+{code_4}+{code_5}",
            "RFF+Z13:{pid}",
            "RFF+AVE:{marktlokation}",
            "RFF+ACW:{bezug}",
            "RFF+ADY:{bezug_vorgang}",
            "RFF+TN:{meldung}",
            "RFF+AAV:{anfrage}",
            "RFF+AAG:{angebot}",
            "RFF+AGI:{bestellung}",
            "RFF+ACE:{gegenvorschlag}",
            "RFF+Z17:{preisschluesselstamm}",
            "RFF+Z45:{artikel_id}",
            "DTM+293:{termin}:303",
            "DTM+76:{geplant}",
            "DTM+76:{geplanter_tag}",
            "DTM+7:{ablesung}:303",
            "DTM+469:{fruehestens}:303",
            "DTM+472:{spaetestens}:303",
            "DTM+93:{ende}:303",
            "DTM+334:{status_ab}:303",
            "DTM+273:{jahr}:602",
            _MENGEN,
            "NAD+DEB+{msb}::{agentur}",
            Group("NAD+Z09+++" + NAME, into="kunde"),
            *_END,
        ),
        Group(
            "STS+{status_art}+{status}+{code}:{tree}",
            "RFF+Z13:{$pid}",
            "RFF+ACW:{bezug}",
            "RFF+ACE:{gegenvorschlag}",
            "DTM+293:{termin}:303",
            _MENGEN,
            *_END,
            into="weitere",
        ),
    ],
    after_read=_with_instant,
    before_write=_as_sent,
)
