"""The UTILMD messages of a Lieferbeginn for a consuming MaLo."""

from collections.abc import Iterator
from datetime import date, time
from typing import Annotated, Literal

from msgspec import Struct, field

from makoflow.formats import Declaration, Finding, Group
from makoflow.formats.identifiers import nad_agency
from makoflow.formats.values import (
    Codes,
    Day,
    Eic,
    FtxText,
    MaloId,
    MeloId,
    MpId,
    Number,
    ResourceId,
    StromDay,
    Text,
    Text35,
    Text70,
)

Grund = Literal["E01", "E03"]
"""A move, or a switch."""
AntwortCode = Annotated[str, Text(3)]
Tree = Literal["E_0622", "E_0623"]
PaketId = Annotated[int, Number(int, minimum=1)]
EnfgGrund = Annotated[str, Text(3)]

_RUHENDE_MALO_AUSPRAEGEN = "9991000002933"


class Kunde(Struct, frozen=True, kw_only=True):
    name: Text70
    vorname: Text70 | None = None
    """For a company, the rest of its name."""
    zusatz: Text70 | None = None
    zusatz_2: Text70 | None = None
    titel: Text70 | None = None
    firma: Annotated[bool, Codes(Z01=False, Z02=True)] = False


class Anschrift(Kunde, frozen=True, kw_only=True):
    strasse: Text35
    strasse_fortsetzung: Text35 | None = None
    hausnummer: Text35 | None = None
    ortsteil: Text35 | None = None
    plz: Annotated[str, Text(17)] | None = None
    ort: Text35
    land: Annotated[str, Text(3)] = "DE"


class ProduktCode(Struct, frozen=True, kw_only=True):
    paket: PaketId = 1
    code: Text35


class Produkt(ProduktCode, frozen=True, kw_only=True):
    eigenschaft: Text35 | None = None
    wert: Text35 | None = None


class Produktpaket(Struct, frozen=True, kw_only=True):
    paket: PaketId = 1
    nur_vollstaendig: Annotated[bool, Codes(Z01=True, Z02=False)] = True
    prioritaet: Literal["Z75", "Z76", "Z77", "Z78", "Z79"] | None = None


class Anmeldung(Struct, frozen=True, kw_only=True):
    malo: MaloId
    """Equals `ruhende_malo` when the NB is to form a new MaLo above it, which has no ID yet."""
    beginn: StromDay
    ende: StromDay | None = None
    grund: Grund = "E03"
    ende_grund: Grund | None = None
    ergaenzung: Literal["ZW4", "ZAP"] = "ZW4"
    ruhende_malo: MaloId | None = None
    bilanzkreis: Eic
    bilanzkreis_paket: PaketId = 1
    produkte: list[Produkt] = []
    """The products other than the first Bilanzkreis."""
    pakete: list[Produktpaket] = field(default_factory=lambda: [Produktpaket()])
    haushaltskunde: Annotated[bool, Codes(Z15=True, Z18=False)] | None = None
    enfg: Literal["ZF9", "ZG0", "ZG1"] = "ZG1"
    enfg_grund: EnfgGrund | None = None
    weitere_enfg_gruende: list[EnfgGrund] = []
    kunde: Kunde
    weitere_kunden: list[Kunde] = []
    anschrift: Anschrift
    weitere_anschriften: list[Anschrift] = []

    @property
    def kategorie(self) -> str:
        return "E01"

    @property
    def location(self) -> str:
        return self.malo

    @property
    def forms_ruhende_malo(self) -> bool:
        return any(produkt.eigenschaft == _RUHENDE_MALO_AUSPRAEGEN for produkt in self.produkte)


class Msb(Struct, frozen=True, kw_only=True):
    mp_id: MpId
    rolle: Literal["Z39", "Z40", "Z41"] = "Z39"
    """The default, a competitive or the fallback MSB."""
    grundlage: Literal["Z19", "Z20"] = "Z19"


class Messlokation(Struct, frozen=True, kw_only=True):
    melo: MeloId
    msb: Msb
    gmsb: MpId


class Netzlokation(Struct, frozen=True, kw_only=True):
    nelo: ResourceId
    msb: MpId
    rolle: Literal["Z39", "Z40", "Z41"] = "Z39"


class Bestaetigung(Struct, frozen=True, kw_only=True):
    malo: MaloId
    beginn: StromDay
    ende: StromDay | None = None
    grund: Grund
    ende_grund: Grund | None = None
    ergaenzung: Literal["ZW6", "ZW7", "ZAP"]
    """Flat-rate, metered or dormant."""
    code: AntwortCode = "A51"
    ruhende_malo: MaloId | None = None
    weitere_ruhende_malos: list[MaloId] = []
    paket: PaketId = 1
    msb: Msb | None = None
    messlokationen: list[Messlokation] = []
    netzlokationen: list[Netzlokation] = []


class Ablehnung(Struct, frozen=True, kw_only=True):
    grund: Grund
    code: AntwortCode
    tree: Tree
    text: FtxText | None = None
    pending_beginn: StromDay | None = None
    next_processing: Annotated[date, Day(time.min, exact=False)] | None = None
    """The AHB does not tie this one to midnight."""
    lfa_code: AntwortCode | None = None
    lfa: MpId | None = None
    produkte: list[ProduktCode] = []
    """Those that are not feasible."""

    @property
    def lfa_agency(self) -> str | None:
        return self.lfa and nad_agency(self.lfa)


def _period_rules(message: Anmeldung | Bestaetigung) -> Iterator[Finding]:
    if message.ende and message.ende <= message.beginn:
        yield Finding("Z34", "ende is not after beginn", "DTM+93")


def _anmeldung_rules(message: Anmeldung) -> Iterator[Finding]:
    yield from _period_rules(message)
    # The AHB lets the two IDs be equal, but here that stands for a MaLo that is yet to be formed.
    if message.malo == message.ruhende_malo and not message.forms_ruhende_malo:
        yield Finding("Z29", "malo is missing or the same as ruhende_malo", "LOC+Z16")


_PERIOD = ["DTM+92:{beginn}:303", "DTM+93:{ende}:303", "STS+7++{grund}+{ergaenzung}+{ende_grund}"]
_NAME = "{name}:{vorname}:{zusatz}:{zusatz_2}:{titel}:{firma}"
_ADDRESS = "{strasse}:{strasse_fortsetzung}:{hausnummer}:{ortsteil}+{ort}++{plz}+{land}"
_MSB = Group("CAV+Z91:{mp_id}::{rolle}:{grundlage}", into="msb")

ANMELDUNG = Declaration(
    Anmeldung,
    pid=55001,
    type="UTILMD",
    category="E01",
    rules=_anmeldung_rules,
    body=[
        *_PERIOD,
        "LOC+Z16+{malo|ruhende_malo}",
        "LOC+Z22+{ruhende_malo}",
        "RFF+Z13:55001",
        Group("SEQ+Z79+{bilanzkreis_paket}", "PIA+5+9991000002082:Z11", "CCI+Z66", "CAV+ZV4:::{bilanzkreis}"),
        Group(
            "SEQ+Z79+{paket}",
            "PIA+5+{code}:Z11",
            "CCI+Z66",
            "CAV+ZH9:::{eigenschaft}",
            "CAV+ZV4:::{wert}",
            into="produkte",
        ),
        Group("SEQ+ZH0+{paket}", "CCI+Z65+++{nur_vollstaendig}", "CAV+{prioritaet}", into="pakete"),
        Group("SEQ+Z01", "CCI+++{haushaltskunde}"),
        Group("SEQ+Z75", "CCI+Z61++{enfg}", "CAV+{enfg_grund}", "CAV+{weitere_enfg_gruende}"),
        Group(f"NAD+Z09+++{_NAME}", into="kunde"),
        Group(f"NAD+Z09+++{_NAME}", into="weitere_kunden"),
        Group(f"NAD+Z04+++{_NAME}+{_ADDRESS}", into="anschrift"),
        Group(f"NAD+Z04+++{_NAME}+{_ADDRESS}", into="weitere_anschriften"),
    ],
)

BESTAETIGUNG = Declaration(
    Bestaetigung,
    pid=55002,
    type="UTILMD",
    category="E01",
    rules=_period_rules,
    body=[
        *_PERIOD,
        "STS+E01++{code}:E_0623",
        Group("LOC+Z18+{nelo}", into="netzlokationen", echo=True),
        "LOC+Z16+{malo}",
        "LOC+Z22+{ruhende_malo}",
        "LOC+Z22+{weitere_ruhende_malos}",
        Group("LOC+Z17+{melo}", into="messlokationen", echo=True),
        "RFF+Z13:55002",
        "RFF+TN:{$request}",
        "RFF+Z60:{paket}",
        Group("SEQ+ZD7", "RFF+Z32:{nelo}", "CCI+++ZB3", "CAV+Z91:{msb}::{rolle}", into="netzlokationen"),
        Group("SEQ+Z98", "CCI+++ZB3", _MSB),
        Group("SEQ+ZF3", "RFF+Z19:{melo}", "CCI+++ZB3", _MSB, "CAV+ZF0:{gmsb}", into="messlokationen"),
    ],
)

ABLEHNUNG = Declaration(
    Ablehnung,
    pid=55003,
    type="UTILMD",
    category="E01",
    body=[
        "DTM+Z07:{pending_beginn}:303",
        "DTM+Z08:{next_processing}:303",
        "STS+7++{grund}+ZW4",
        "STS+E01++{code}:{tree}",
        "STS+Z35++{lfa_code}:E_0624",
        "FTX+ACB+++{text}",
        "RFF+Z13:55003",
        "RFF+TN:{$request}",
        Group("SEQ+Z79+{paket}", "PIA+5+{code}:Z11", into="produkte"),
        "NAD+VY+{lfa}::{lfa_agency}",
    ],
)
