"""UTILTS: Berechnungsformeln, and the definitions of Zählzeiten, Schaltzeiten and Leistungskurven."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Struct

from makoflow.formats.layout import Group
from makoflow.formats.messages.vorgang import (
    CODES_BY_ZEITRAUM,
    IDE,
    PARTIES,
    START,
    ZEITRAEUME,
    Verwendungszeitraum,
    Vorgangsnachricht,
)
from makoflow.formats.values import INSTANT, AnyStromDay, Codes, Formatted, FtxText, Text, WithCode
from makoflow.formats.vocabulary import Vocabulary

_TO_THE_SECOND = Formatted(datetime, "%Y%m%d%H%M%S+00", "a time in format 304 (CCYYMMDDHHMMSS+00)")


class Zeitraumtext(Struct, frozen=True, kw_only=True):
    zeitraum: int | None = None
    text: FtxText | None = None


class Formelstatus(Struct, frozen=True, kw_only=True):
    status: str
    """Z33 the formula is enclosed, Z34 is to be asked for, Z40 has no operation, Z41 is not needed."""
    zeitraum: int | None = None


class Formelergebnis(Struct, frozen=True, kw_only=True):
    zeitraum: int | None = None
    schritt: int | None = None
    """The step that yields the location's energy."""


class Operand(Struct, frozen=True, kw_only=True):
    """One input of a step: a MeLo's energy, or the result of another step."""

    schritt: int
    zeitraum: int | None = None
    melo: str | None = None
    aus_schritt: int | None = None
    operator: str | None = None
    """Z69 add, Z70 subtract, Z80 divisor, Z81 dividend, Z82 factor, Z83 zero if negative."""
    richtung: str | None = None
    """Z71 consumption, Z72 generation."""
    verlustfaktor_trafo: Decimal | None = None
    verlustfaktor_leitung: Decimal | None = None
    aufteilungsfaktor: Decimal | None = None


class Definition(Struct, frozen=True, kw_only=True):
    code: str | None = None
    jaehrlich: Annotated[bool, Codes(Z33=False, Z34=True)] | None = None
    """Whether it is rolled out each year, or once."""
    elektronisch: Annotated[bool, Codes(Z23=True, Z24=False)] | None = None


class Zaehlzeitdefinition(Definition, frozen=True, kw_only=True):
    hochlastzeitfenster: Annotated[bool, Codes(Z25=True, Z26=False)] | None = None
    bestellbar: Annotated[bool, Codes(Z27=True, Z28=False)] | None = None
    typ: str | None = None
    """Z29 heat pump, Z30 storage heater, Z31 off-peak, Z35 peak, Z32 as `beschreibung` says."""
    beschreibung: str | None = None


class Zaehlzeitregister(Struct, frozen=True, kw_only=True):
    definition: str | None = None
    code: str | None = None
    schwachlast: Annotated[bool, Codes(Z59=False, Z60=True)] | None = None


class Umschaltung(Struct, frozen=True, kw_only=True):
    """A change within a rolled-out definition, at one `zeitpunkt` or daily at an `uhrzeit` (HHMM)."""

    zeitpunkt: Annotated[datetime, WithCode(INSTANT, "303")] | None = None
    uhrzeit: Annotated[str, WithCode(Text(4), "401")] | None = None


class Registerwechsel(Umschaltung, frozen=True, kw_only=True):
    register: str | None = None


class Schalthandlung(Umschaltung, frozen=True, kw_only=True):
    ein: Annotated[bool, Codes(ZF4=True, ZF5=False)] | None = None


class Leistungsgrenze(Umschaltung, frozen=True, kw_only=True):
    prozent: Decimal | None = None


class Utilts(Vorgangsnachricht, frozen=True, kw_only=True):
    meldepunkt: str | None = None
    code_zeitraum: int | None = None
    text_zeitraum: int | None = None
    weitere_texte: list[Zeitraumtext] = []
    zeitraeume: list[Verwendungszeitraum] = []
    formeln: list[Formelstatus] = []
    ergebnisse: list[Formelergebnis] = []
    operanden: list[Operand] = []
    version: Annotated[datetime, _TO_THE_SECOND] | None = None
    reklamation: str | None = None
    """The number of the complaint that led to this version."""
    gueltig_ab: AnyStromDay | None = None
    """Of an overview of definitions."""
    nutzt_definitionen: Annotated[bool, Codes(Z45=True, Z46=False)] | None = None
    zaehlzeiten: list[Zaehlzeitdefinition] = []
    register: list[Zaehlzeitregister] = []
    schaltzeiten: list[Definition] = []
    leistungskurven: list[Definition] = []
    definition: str | None = None
    """The code of the one that is rolled out."""
    gueltigkeitsbeginn: datetime | None = None
    gueltigkeitsende: datetime | None = None
    registerwechsel: list[Registerwechsel] = []
    schalthandlungen: list[Schalthandlung] = []
    leistungsgrenzen: list[Leistungsgrenze] = []

    @property
    def location(self) -> str | None:
        return self.meldepunkt


def _definition(klasse: str, *more: str) -> Group:
    return Group(f"CCI+{klasse}++{{code}}", "CAV+ZE0:::{jaehrlich}", "CAV+ZD5:::{elektronisch}", *more)


def _when(qualifier: str) -> tuple[str, str]:
    return f"DTM+{qualifier}:{{zeitpunkt}}", f"DTM+{qualifier}:{{uhrzeit}}"


_FORMEL = (
    Group("SEQ+Z36", "RFF+Z46:{zeitraum}", "RFF+Z23:{schritt}", into="ergebnisse"),
    Group(
        "SEQ+Z37+{schritt}",
        "RFF+Z46:{zeitraum}",
        "RFF+Z19:{melo}",
        "RFF+Z23:{aus_schritt}",
        Group("CCI+++Z86", "CAV+{operator}"),
        Group("CCI+++Z87", "CAV+{richtung}"),
        Group("CCI+++Z16", "CAV+Z28:::{verlustfaktor_trafo}"),
        Group("CCI+++ZB2", "CAV+Z28:::{verlustfaktor_leitung}"),
        Group("CCI+++ZG6", "CAV+ZH6:::{aufteilungsfaktor}"),
        into="operanden",
    ),
)
_ZAEHLZEIT = ("CAV+ZD4:::{hochlastzeitfenster}", "CAV+ZD7:::{bestellbar}", "CAV+ZD3:::{typ}:{beschreibung}")
_DEFINITIONEN = (
    Group("SEQ+Z42", _definition("Z39", *_ZAEHLZEIT), into="zaehlzeiten"),
    Group("SEQ+Z43", *_when("Z33"), "RFF+Z28:{register}", into="registerwechsel"),
    Group("SEQ+Z41", "RFF+Z27:{definition}", "CCI+Z38++{code}", "CCI+Z10++{schwachlast}", into="register"),
    Group("SEQ+Z69", _definition("Z52"), into="schaltzeiten"),
    Group("SEQ+Z73", *_when("Z44"), "CCI+Z58++{ein}", into="schalthandlungen"),
    Group("SEQ+Z70", _definition("Z53"), into="leistungskurven"),
    Group("SEQ+Z74", *_when("Z45"), "QTY+Z40:{prozent}:P1", into="leistungsgrenzen"),
)

UTILTS = Vocabulary(
    Utilts,
    format="UTILTS",
    layout=[
        *START,
        *PARTIES,
        Group(
            IDE,
            "LOC+172+{meldepunkt}",
            "LOC+Z09+{definition}",
            "DTM+157:{gueltig_ab}:303",
            "DTM+Z34:{gueltigkeitsbeginn}:303",
            "DTM+Z35:{gueltigkeitsende}:303",
            "DTM+293:{version}:304",
            *CODES_BY_ZEITRAUM,
            Group("STS+Z23+{status}+{zeitraum}", into="formeln"),
            "STS+Z36+{nutzt_definitionen}",
            Group("FTX+ACB++{text_zeitraum}+{text}"),
            Group("FTX+ACB++{zeitraum}+{text}", into="weitere_texte"),
            "RFF+Z13:{pid}",
            "RFF+AGI:{reklamation}",
            "RFF+TN:{anfrage}",
            ZEITRAEUME,
            *_FORMEL,
            *_DEFINITIONEN,
        ),
    ],
)
