"""Reads and validates an interchange as intake would, and reports instead of answering."""

from datetime import date
from functools import cache, cached_property

from msgspec import Struct

from makoflow.formats.decoding import after_una, plain
from makoflow.formats.dvgw.fields import Dvgw
from makoflow.formats.findings import Finding
from makoflow.formats.reader import MAX_INTERCHANGE_BYTES, Interchange, open_interchange, pids_in
from makoflow.formats.rules import packs
from makoflow.formats.series import Series, read_series
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, EdifactError, Header
from makoflow.formats.validation.tree import Parties
from makoflow.formats.validation.validator import Validator, check_digits
from makoflow.fristen.calendar import berlin_day

MAX_FINDINGS = 1000
"""Validation stops once it has this many."""


class Report(Struct, dict=True):
    findings: list[Finding]
    warnings: list[Finding]
    """What a receiver accepts: see the codes in `findings`."""
    pids: list[str]
    """Each once, in their order."""
    header: Header | None = None
    dvgw: list[Dvgw] = []
    """The DVGW messages that have no findings."""
    _meter_values: list[list[Series] | str] = []
    """For each MSCONS its series, or the text that they are still to be read from."""

    @cached_property
    def series(self) -> list[Series]:
        parts = (read_series(each) if isinstance(each, str) else each for each in self._meter_values)
        return [series for part in parts for series in part]

    @property
    def valid(self) -> bool:
        return not self.findings


def inspect(data: bytes, on: date | None = None, parties: Parties | None = None) -> Report:
    """By the rules in force `on` that day, else on each message's own date."""
    validator = Validator(packs.installed(), parties) if parties else _validator()
    report = Report([], [], [])
    try:
        interchange = open_interchange(data)
        report.header = interchange.header
        if _validate(validator, interchange, on, report):
            return report
    except EdifactError as error:
        report.findings.append(error.finding)
    text = salvage(data)
    report.pids = [str(pid) for pid in pids_in(text)]
    messages = text.split(f"{SEGMENT}UNH{ELEMENT}")
    is_mscons = f"{ELEMENT}MSCONS{COMPONENT}"
    report._meter_values = [each for each in messages if is_mscons in each[:40]]
    return report


def salvage(data: bytes) -> str:
    """As much plain text as a faulty interchange gives: its whole segments, whatever they hold."""
    try:
        text = plain(*after_una(data)) if len(data) <= MAX_INTERCHANGE_BYTES else ""
    except EdifactError:
        return ""
    return text[: max(text.rfind(SEGMENT), 0)]


@cache
def _validator() -> Validator:
    return Validator(packs.installed())


def _validate(validator: Validator, interchange: Interchange, on: date | None, report: Report) -> bool:
    """False if it stopped early."""
    header = interchange.header
    pids: dict[str, None] = {}
    report.warnings += check_digits(header.sender, header.receiver)
    for message in interchange.messages():
        guide = validator.guide(message, on or message.day or berlin_day(header.prepared))
        for vorgang in message.vorgaenge():
            verdict = validator.check(header, message, vorgang, guide)
            if vorgang.pid:
                pids[str(vorgang.pid)] = None
            if message.type == "MSCONS":
                report._meter_values.append(verdict.series or message.text)
            elif verdict.dvgw and not verdict.findings:
                report.dvgw.append(verdict.dvgw)
            if verdict.warnings and len(report.warnings) < MAX_FINDINGS:
                report.warnings = _merged(report.warnings, verdict.warnings)
            if verdict.findings:
                report.findings = _merged(report.findings, verdict.findings)
                if len(report.findings) >= MAX_FINDINGS:
                    return False
    report.pids = [*pids]
    return True


def _merged(known: list[Finding], new: list[Finding]) -> list[Finding]:
    """Each Vorgang repeats what is wrong with its message's head."""
    return known + [each for each in new if each.vorgang or each not in known]
