"""MSCONS: meter readings, amounts of energy and time series."""

import re
from functools import cached_property

from msgspec.structs import replace

from makoflow.formats.declaration import InvalidMessage
from makoflow.formats.findings import Finding
from makoflow.formats.identifiers import is_malo
from makoflow.formats.layout import Group, Job, Layout
from makoflow.formats.messages.billing_forms import Sekunde
from makoflow.formats.messages.completing import filled
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.mscons_parts import (
    MessLastgang,
    MessLokation,
    MessRegister,
    MessWert,
    packed_register,
    values_of,
)
from makoflow.formats.messages.mscons_series import MessReihe, period, read_reihe, write_reihe
from makoflow.formats.syntax import ELEMENT, SEGMENT
from makoflow.formats.values import BadValue
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht, Vocabulary

__all__ = [
    "MSCONS", "MessLastgang", "MessLokation", "MessRegister", "MessReihe", "MessWert", "Mscons",
    "packed", "values_of",
]  # fmt: skip

_STORNO, _ALLOKATIONSLISTE, _READINGS = 13006, 13013, 13017
_SINGLE_VALUES = {13002, 13009, 13014, 13015, 13016, 13017, 13019, 13028}
"""Readings and amounts. The registers of any other PID are time series."""
_WITH_PERIOD = {13005, 13007, 13008, 13018, 13021, 13022, 13025, 13026}


class Mscons(Nachricht, frozen=True, kw_only=True):
    liste: str | None = None
    """What the parts of a long Allokationsliste have in common."""
    teil: int | None = None
    teil_art: str | None = None
    """C the first part, F the last. A list that names no part is its own first."""
    bestellung: str | None = None
    """The number of the ORDERS that asked for these values."""
    bezug: str | None = None
    """The number of the MSCONS that a 13006 cancels."""
    bezug_pid: int | None = None
    """That MSCONS's PID, which is not sent but decides between VL and EM in UNB. Without it, a 13006 of the
    `kategorie` 7 is taken to cancel readings."""
    version: Sekunde | None = None
    """Of an Allokationsliste."""
    stammdatenmeldung: str | None = None
    kontakt: Kontakt | None = None
    """Only release 2.4c has one."""
    lokationen: list[MessLokation] = []

    @property
    def funktion(self) -> str:
        return "1" if self.pid == _STORNO else "9"

    @property
    def location(self) -> str | None:
        """The first MaLo, else the first of any kind."""
        named = [each.meldepunkt for each in self.lokationen if each.meldepunkt]
        return next(filter(is_malo, named), named[0] if named else None)


def packed(message: Mscons) -> Mscons:
    """The message as it is stored: each `lastgang` has become a `reihe`. Raises `InvalidMessage`."""
    message = _packed(message, findings := list[Finding]())
    if findings:
        raise InvalidMessage(str(message.pid or "MSCONS"), findings)
    return message


def _packed(message: Mscons, findings: list[Finding]) -> Mscons:
    lokationen = []
    for outer, lokation in enumerate(message.lokationen):
        registers = []
        for inner, register in enumerate(lokation.register):
            try:
                registers.append(packed_register(register))
            except BadValue as error:
                findings.append(Finding(error.code, f"lokationen[{outer}].register[{inner}] {error}", "QTY"))
        lokationen.append(replace(lokation, register=registers))
    return replace(message, lokationen=lokationen)


_HEAD: list[str | Group] = [
    "UNH+++{liste}+{teil}:{teil_art}",
    "BGM+{kategorie}+{nummer}+{funktion}",
    "DTM+137:{datum}:303",
    "RFF+AGI:{bestellung}",
    "RFF+ACW:{bezug}",
    "DTM+293:{version}",
    "RFF+Z30:{stammdatenmeldung}",
    "RFF+Z13:{pid}",
    Group(SENDER, KONTAKT),
    Group(RECEIVER),
    "UNS+D",
]
_LOKATION = [
    "NAD+{zweck}",
    "LOC+237+{bilanzkreis_an}+{bilanzkreis_von}",
    "LOC+{art}+{meldepunkt}",
    "DTM+163:{beginn}",
    "DTM+164:{ende}",
    "DTM+492:{bilanzierungsmonat}",
    "DTM+293:{version}",
    "DTM+157:{gueltig_ab}",
    "RFF+MG:{geraetenummer}",
    "RFF+AGK:{konfiguration}",
    "CCI+15++{zeitreihentyp}",
]
_REGISTER: list[str | Group] = [
    "LIN+{position}",
    "PIA+5+{obis}:{obis_art}",
    Group(
        "QTY+{status}:{wert}:{einheit}",
        "DTM+163:{beginn}",
        "DTM+164:{ende}",
        "DTM+9:{ablesezeit}",
        "DTM+9:{ablesetag}",
        "DTM+7:{nutzungszeitpunkt}",
        "DTM+60:{aenderungszeitpunkt}",
        "DTM+306:{leistungstag}",
        "DTM+306:{leistungsmonat}",
        "STS+Z33++{plausibilisierung}",
        "STS+Z32++{ersatzwertverfahren}",
        "STS+Z34++{korrekturgrund}",
        "STS+Z40++{ersatzwertgrund}",
        "STS+Z31++{gasqualitaet}",
        "STS+10+{grundlagen}",
        into="werte",
    ),
]
_BOUNDARY = re.compile(f"{SEGMENT}(?:NAD|LOC|LIN)")


class _Messwerte(Vocabulary[Mscons]):
    """The head, a location and a register have a layout each, so that none searches a time series."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(_HEAD, Mscons)

    @cached_property
    def _lokation(self) -> Layout:
        return Layout(_LOKATION, MessLokation, "lokationen.")

    @cached_property
    def _register(self) -> Layout:
        return Layout(_REGISTER, MessRegister, "lokationen.register.")

    def field_at(self, place: str) -> str | None:
        found = (each.field_at(place) for each in (self.layout, self._lokation, self._register))
        return " or ".join(filter(None, found)) or None

    def enveloped_as(self, message: Mscons) -> int | None:
        if message.pid != _STORNO:
            return message.pid
        return message.bezug_pid or (_READINGS if message.kategorie == "7" else _STORNO)

    def read(self, text: str, job: Job) -> Mscons:
        body = text.find(f"{SEGMENT}UNS") % (len(text) + 1)
        message: Mscons = self.layout.read(text, 0, body, job)
        if job.findings:
            return message
        starts = [match.start() for match in _BOUNDARY.finditer(text, body)]
        parts: list[tuple[list[str], list[MessRegister]]] = []
        for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
            if text.startswith("NAD", start + 1) or not parts:
                parts.append(([], []))
            own, registers = parts[-1]
            if text.startswith("LIN", start + 1):
                registers.append(self._read_register(text, start, end, message.pid, job))
            else:
                own.append(text[start:end])
        heads = ["".join(own) for own, _ in parts]
        lokationen = [self._lokation.read(each, 0, len(each), job) for each in heads]
        if job.findings:
            return message
        lokationen = [replace(each, register=part[1]) for each, part in zip(lokationen, parts, strict=True)]
        return replace(message, lokationen=lokationen)

    def _read_register(self, text: str, start: int, end: int, pid: int | None, job: Job) -> MessRegister:
        if reihe := None if pid in _SINGLE_VALUES else read_reihe(text[start:end]):
            end = text.find(f"{SEGMENT}QTY", start)
        register: MessRegister = self._register.read(text, start, end, job)
        return register and replace(register, reihe=reihe)

    def write(self, message: Mscons, job: Job) -> str:
        message = _packed(message, job.findings)
        if message.pid == _ALLOKATIONSLISTE and message.teil is None:
            message = filled(message, teil=1, teil_art="C")
        # What the head has for UNH continues the UNH that stands before this text.
        parts = [self.layout.write(message, job).removeprefix(f"{SEGMENT}UNH{ELEMENT}{ELEMENT}")]
        for lokation in message.lokationen:
            parts.append(self._lokation.write(_with_period(lokation, message.pid), job))
            for number, register in enumerate(lokation.register, 1):
                parts.append(self._register.write(filled(register, position=number), job))
                if register.reihe:
                    parts.append(write_reihe(register.reihe))
        return "".join(parts)


def _with_period(lokation: MessLokation, pid: int | None) -> MessLokation:
    series = (each.reihe for each in lokation.register if each.reihe and each.reihe.timing == "period")
    if pid not in _WITH_PERIOD or not (periods := list(map(period, series))):
        return lokation
    return filled(lokation, beginn=min(start for start, _ in periods), ende=max(end for _, end in periods))


MSCONS = _Messwerte(Mscons, format="MSCONS", layout=_HEAD)
