"""MaBiS's lists: a UTILMD with a head (IDE+Z01) and any number of entries (IDE+24)."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache, cached_property
from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.findings import Finding
from makoflow.formats.layout import Group, Job, Layout
from makoflow.formats.messages.bestellteile import agency
from makoflow.formats.messages.billing_forms import Monat, Versionsangabe
from makoflow.formats.messages.kontakt import Kontakt
from makoflow.formats.messages.stammdaten import (
    MERKMALE,
    PRODUKTE,
    REFERENZEN,
    Datenprodukt,
    Merkmal,
    Verweis,
)
from makoflow.formats.messages.vorgang import IDE, PARTIES, START
from makoflow.formats.syntax import ELEMENT, SEGMENT
from makoflow.formats.values import AnyStromDay, FtxText, Qualifier
from makoflow.formats.vocabulary import Nachricht, Vocabulary

_ENTRY = f"{SEGMENT}IDE{ELEMENT}24{ELEMENT}"
_TRANCHE = f"{SEGMENT}LOC{ELEMENT}Z21{ELEMENT}"
_MOST_FINDINGS = 99


class Listenmenge(Struct, frozen=True, kw_only=True):
    """QTY, and the period that it is of."""

    art: str
    wert: Decimal
    einheit: str | None = None
    beginn: AnyStromDay | None = None
    ende: AnyStromDay | None = None
    bilanzierungsbeginn: AnyStromDay | None = None
    bilanzierungsende: AnyStromDay | None = None


class Listendaten(Struct, frozen=True, kw_only=True):
    """An SG8, by its structure and its codes."""

    art: str
    referenzen: list[Verweis] = []
    produkte: list[Datenprodukt] = []
    mengen: list[Listenmenge] = []
    merkmale: list[Merkmal] = []


class Posten(Struct, frozen=True, kw_only=True):
    """A MaLo or a Tranche for a part of the month or, in the lists that name none, a series or a profile."""

    nummer: str | None = None
    """Counted for you if None."""
    malo: str | None = None
    tranche: str | None = None
    beginn: AnyStromDay | None = None
    ende: AnyStromDay | None = None
    energie: Decimal | None = None
    """In kWh: what was balanced, the Ausfallarbeit (LF-AACL), or what is to be balanced (DZÜ)."""
    jahresprognose: Decimal | None = None
    regelzone: str | None = None
    bilanzkreis: str | None = None
    bilanzierungsgebiet: str | None = None
    zeitreihentyp: str | None = None
    profil: str | None = None
    profil_version: str | None = None
    profil_art: Annotated[str, Qualifier("Z02", "Z04")] | None = None
    """Z02 a load profile, Z04 a feed-in profile."""
    profil_verfahren: str | None = None
    """E01 synthetic, Z10 analytic."""
    lieferrichtung: str | None = None
    """Z06 generation, Z07 consumption."""
    lieferant: str | None = None
    uenb: str | None = None
    aggregation: str | None = None
    """Who aggregates it: ZA8 the NB, ZA9 the ÜNB."""
    betrieb: str | None = None
    """ZG3 in regular operation, ZG4 outside it."""
    prognosegrundlage: Annotated[str, Qualifier("ZC0", "ZA6")] | None = None
    """ZC0 values, ZA6 profiles."""
    prognosedetail: str | None = None
    obis: str | None = None
    grund: str | None = None
    """Why it is in a DZÜ: ZP3 master data, ZP4 values."""
    mengen: list[Listenmenge] = []
    """This and the next are whatever else the MaLo's own SG8 holds."""
    merkmale: list[Merkmal] = []
    zaehlpunkte: list[str] = []
    text: FtxText | None = None
    daten: list[Listendaten] = []
    """All further SG8."""
    code: str | None = None
    """From here on, for answers."""
    tree: str | None = None
    bezug: str | None = None
    """The number of the entry that this one corrects."""
    erwarteter_beginn: AnyStromDay | None = None
    erwartetes_ende: AnyStromDay | None = None

    agentur = agency("lieferant")

    @property
    def malo_of_profil(self) -> str | None:
        return self.malo if self.profil else None

    @property
    def described_malo(self) -> str | None:
        """None in an answer for one that the list lacks, which has no data of the ÜNB's."""
        return self.malo if self.zeitreihentyp or not self.code else None

    @property
    def described_tranche(self) -> str | None:
        return self.described_malo and self.tranche

    @property
    def id_of_obis(self) -> str | None:
        return (self.tranche or self.malo) if self.obis else None


class Liste(Nachricht, frozen=True, kw_only=True):
    monat: Monat | None = None
    anfrage: str | None = None
    """The number of the ORDERS that asked for it."""
    liste: str | None = None
    """What the parts of a long list have in common."""
    teil: int | None = None
    teil_art: str | None = None
    """C the first part, F the last."""
    zaehlpunkt: str | None = None
    version: Versionsangabe | None = None
    bilanzkreis: str | None = None
    bezug: str | None = None
    """The number of the list that this one answers."""
    code: str | None = None
    """Why the whole list is refused, or empty."""
    tree: str | None = None
    kontakt: Kontakt | None = None
    posten: list[Posten] = []

    @property
    def location(self) -> str | None:
        return self.zaehlpunkt


_HEAD: list[str | Group] = [
    "UNH+++{liste}+{teil}:{teil_art}",
    *START,
    "DTM+157:{monat}",
    "RFF+AAV:{anfrage}",
    *PARTIES,
    "IDE+Z01+{nummer}",
    "STS+E01++{code}:{tree}",
    "LOC+Z15+{zaehlpunkt}",
    "RFF+Z13:{pid}",
    "RFF+TN:{bezug}",
    Group("SEQ+Z22", "RFF+AUU:{version}", "CCI+Z19++{bilanzkreis}"),
]

_MENGEN = Group(
    "QTY+{art}:{wert}:{einheit}",
    "DTM+163:{beginn}:303",
    "DTM+164:{ende}:303",
    "DTM+158:{bilanzierungsbeginn}:303",
    "DTM+159:{bilanzierungsende}:303",
    into="mengen",
)
_DATEN = Group("SEQ+{art}", REFERENZEN, PRODUKTE, _MENGEN, MERKMALE, into="daten")
_DATES = ("DTM+158:{beginn}:303", "DTM+159:{ende}:303")
_CODE, _MALO, _ITS_TRANCHE = "STS+E01++{code}:{tree}", "LOC+Z16+{malo}", "LOC+Z21+{tranche}"
_BEZUG, _OF_MALO, _OF_TRANCHE = "RFF+TN:{bezug}", "RFF+Z18:{malo}", "RFF+Z20:{tranche}"
_ENERGIE, _PROGNOSE = Group("QTY+Z07:{energie}:KWH"), Group("QTY+31:{jahresprognose}:KWH")
_RZ, _BK = Group("CCI+Z18++{regelzone}"), Group("CCI+Z19++{bilanzkreis}")
_BG, _TYP = Group("CCI+Z20++{bilanzierungsgebiet}"), Group("CCI+15++Z21", "CAV+{zeitreihentyp}")
_LIEFERANT, _UENB = "CAV+Z89:{lieferant}", "CAV+Z90:{uenb}"
_AGGREGATION = Group("CCI+6++{aggregation}", "CAV+{betrieb}")
_PROFIL = Group("CCI+{profil_art}++{profil_verfahren}", "CAV+{profil}")
_PROFILDATEN = Group("SEQ+Z21", "RFF+Z12:{profil_version}", "RFF+Z18:{malo_of_profil}", _PROFIL)

_Items = list[str | Group]


def _of_lieferant(is_tranche: bool) -> _Items:
    energie = [] if is_tranche else [_ENERGIE]
    malo = Group("SEQ+Z01", _OF_MALO, _PROGNOSE, *energie, _MENGEN, _RZ, _BK, _BG, _TYP, MERKMALE)
    tranche = [Group("SEQ+Z15", _OF_TRANCHE, _ENERGIE)] if is_tranche else []
    return [*_DATES, _CODE, _ITS_TRANCHE if is_tranche else _MALO, _BEZUG, malo, *tranche, _PROFILDATEN]


def _of_ausfallarbeit(is_tranche: bool) -> _Items:
    energie = [] if is_tranche else [Group("QTY+Z32:{energie}:KWH")]
    malo = Group("SEQ+Z01", _OF_MALO, *energie, _MENGEN, _BK, _BG, _TYP, MERKMALE)
    tranche = [Group("SEQ+Z15", _OF_TRANCHE, _ENERGIE)] if is_tranche else []
    return [_CODE, _MALO, _ITS_TRANCHE, _BEZUG, malo, *tranche]


def _of_gebiet(is_tranche: bool) -> _Items:
    malo = Group(
        "SEQ+Z01",
        "RFF+Z18:{described_malo}",
        *(_PROGNOSE, _ENERGIE, _MENGEN),
        Group("CCI+Z30++{lieferrichtung}"),
        Group("CCI+++ZB3", *([_UENB] if is_tranche else [_LIEFERANT, _UENB])),
        *([_RZ] if is_tranche else [_RZ, _BK]),
        *(_BG, _TYP, _AGGREGATION),
        Group("CCI+++{prognosegrundlage}", "CAV+{prognosedetail}"),
        MERKMALE,
    )
    rest = [Group("SEQ+Z02", "RFF+Z18:{id_of_obis}", "PIA+5+{obis}:SRW")]
    if is_tranche:
        rest = [
            Group("SEQ+Z15", "RFF+Z20:{described_tranche}", Group("CCI+++ZB3", _LIEFERANT), _BK),
            Group("SEQ+Z17", "RFF+Z20:{id_of_obis}", "PIA+5+{obis}:SRW"),
        ]
    expected = Group("RFF+Z22", "DTM+Z15:{erwarteter_beginn}:303", "DTM+Z16:{erwartetes_ende}:303")
    return [*_DATES, _CODE, _MALO, _ITS_TRANCHE, _BEZUG, expected, malo, *rest, _PROFILDATEN]


def _of_dzue(is_tranche: bool, stand: str) -> _Items:
    energie = Group("QTY+Z45:{energie}:KWH", *_DATES)
    data = Group(f"SEQ+{stand}", _PROGNOSE, energie, _MENGEN, _BK, _BG, _TYP, _PROFIL, _AGGREGATION, MERKMALE)
    return ["STS+7++{grund}", _CODE, _ITS_TRANCHE if is_tranche else _MALO, _BEZUG, data]


@cache
def _entry(pid: int | None, is_tranche: bool) -> tuple[Layout, Mapping[str, Any]]:
    """The layout of a PID's entries, and the empty values of the fields for which it has no place."""
    items: _Items = ["FTX+Z01+++{text}", "LOC+Z15+{zaehlpunkte}"]
    last = ["NAD+VY+{lieferant}::{agentur}"] if pid == 55067 else []
    if pid in (55065, 55066):
        items = _of_lieferant(is_tranche)
    elif pid in (55195, 55196):
        items = _of_gebiet(is_tranche)
    elif pid in (55201, 55202):
        items = _of_ausfallarbeit(is_tranche)
    elif pid in (55223, 55224):
        items = _of_dzue(is_tranche, "Z47" if pid == 55223 else "Z72")
    layout, empty = Layout([IDE, *items, _DATEN, *last], Posten, "posten."), Posten()
    return layout, {
        name: getattr(empty, name) for name in Posten.__struct_fields__ if name not in layout.names
    }


def as_far_as(pid: int, posten: Posten) -> Posten:
    """Without the fields for which that PID has no place."""
    return replace(posten, **_entry(pid, bool(posten.tranche))[1])


class _Listen(Vocabulary[Liste]):
    """The head and each entry are read by themselves, so that a list's cost is linear."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(_HEAD, Liste)

    def field_at(self, place: str) -> str | None:
        layouts = (self.layout, *(_entry(pid, False)[0] for pid in (55195, 55223, 55073)))
        paths = (path for each in layouts for path in (each.field_at(place) or "").split(" or ") if path)
        return " or ".join(dict.fromkeys(paths)) or None

    def read(self, text: str, job: Job) -> Liste:
        head, *entries = text.split(_ENTRY)
        message: Liste = self.layout.read(head, 0, len(head), job)
        posten = []
        for each in entries:
            if job.findings:
                break
            job.taken.clear()
            layout, entry = _entry(message.pid, _TRANCHE in each)[0], _ENTRY + each
            posten.append(layout.read(entry, 0, len(entry), job))
        return message and replace(message, posten=posten)

    def write(self, message: Liste, job: Job) -> str:
        # What the head has for UNH continues the UNH that stands before this text.
        parts = [self.layout.write(message, job).removeprefix(f"{SEGMENT}UNH{ELEMENT}{ELEMENT}")]
        for index, posten in enumerate(message.posten):
            known = len(job.findings)
            layout, unplaced = _entry(message.pid, bool(posten.tranche))
            if stray := [name for name, empty in unplaced.items() if getattr(posten, name) != empty]:
                job.findings.append(Finding("Z31", f"posten.{stray[0]} has no place in this list", "IDE+24"))
            if posten.nummer is None:
                posten = replace(posten, nummer=f"{(message.nummer or '')[:28]}-{index + 1}")
            parts.append(layout.write(posten, job))
            job.findings[known:] = [
                replace(each, text=each.text.replace("posten.", f"posten[{index}].", 1))
                for each in job.findings[known:]
            ]
            if len(job.findings) >= _MOST_FINDINGS:
                break
        return "".join(parts)


LISTE = _Listen(Liste, format="UTILMD Strom", layout=_HEAD)
