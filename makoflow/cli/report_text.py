"""An inspection's report for people: the file as a tree, with each finding at its segment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from functools import cache
from sys import maxsize
from textwrap import shorten

from msgspec import Struct

from makoflow.cli.report_json import answer, quantities, summary
from makoflow.cli.terminal import printable
from makoflow.formats import Finding, Message, Report, Series, Vorgang
from makoflow.formats.dvgw.cases import FORMAT_OF
from makoflow.formats.outline import Part, parts
from makoflow.formats.placement import Placed, place
from makoflow.formats.series import NO_TIME, OTHER, STATUSES, UNREADABLE
from makoflow.formats.syntax import SEGMENT, notation

_NAME_COLUMN = 52
_CODE_NAME_CHARACTERS = 56
_MARGIN = " " * 7
_PERIOD_TAGS = ("DTM", "STS")


class _Limits(Struct, frozen=True):
    """How much is shown. A segment with a finding is shown as long as `findings` lasts."""

    vorgaenge: int = 3
    segments: int = 150
    """Of one Vorgang."""
    values: int = 2
    """Of one register."""
    findings: int = 50
    series: int = 20
    characters: int = 600
    """Of one line."""


def lines(
    file: str, valid: bool, report: Report, data: bytes, on: date | None, everything: bool = False
) -> Iterator[str]:
    limits = _Limits(*[maxsize] * len(_Limits.__struct_fields__)) if everything else _Limits()
    for line in _View(report, on, limits).lines(file, valid, data):
        yield printable(line[: limits.characters]) + " ..." * (len(line) > limits.characters)


class _View:
    def __init__(self, report: Report, on: date | None, limits: _Limits) -> None:
        self._report, self._on, self._limits = report, on, limits
        self._vorgaenge_left = limits.vorgaenge
        self._skipped = 0
        self._notes = [(each, False) for each in report.findings] + [(each, True) for each in report.warnings]
        # By message and segment. An entry is taken out when it is shown.
        self._open: dict[str | None, dict[int, list[tuple[Finding, bool]]]] = {}
        for finding, is_warning in self._notes[: limits.findings]:
            number = finding.segment or int(finding.message is None and finding.place == "UNB")
            self._open.setdefault(finding.message, {}).setdefault(number, []).append((finding, is_warning))

    def lines(self, file: str, valid: bool, data: bytes) -> Iterator[str]:
        report = self._report
        yield f"== {file}"
        shown, has_unz = True, False
        for index, part in enumerate(parts(data)):
            if part.text.startswith("UNZ", 1) and not has_unz:
                shown = has_unz = True
            elif not part.before:
                shown = self._vorgaenge_left > 0 or bool(part.reference and self._open.get(part.reference))
            if not shown:
                self._skipped += 0 if part.before else sum(1 for _ in part.vorgaenge()) or 1
            elif part.message:
                yield from self._message(part)
            else:
                yield from self._flat(part, is_first=not index)
        yield from self._gap()
        for notes in (notes for by_number in self._open.values() for notes in by_number.values()):
            for finding, is_warning in notes:
                yield from _note(finding, is_warning, "", _where(finding))
        yield from _more(len(self._notes) - self._limits.findings, "findings and warnings")
        yield from map(_series, report.series[: self._limits.series])
        yield from _more(len(report.series) - self._limits.series, "series")
        rows = quantities(report)
        for row in rows[: self._limits.series]:
            yield " ".join(
                filter(None, ["Quantity", row["key"], row["label"], f"{row['art']}: {row['kwh']} kWh"])
            )
        yield from _more(len(rows) - self._limits.series, "quantities")
        counts = _counted(len(report.findings), "finding") + _counted(len(report.warnings), "warning")
        pids = [f"PID {', '.join(report.pids)}"] if report.pids else []
        yield f"{file}: " + "; ".join(["valid" if valid else "INVALID", *counts, *pids])

    def _gap(self) -> Iterator[str]:
        yield from _more(self._skipped, "Vorgänge", _MARGIN)
        self._skipped = 0

    def _flat(self, part: Part, is_first: bool) -> Iterator[str]:
        self._vorgaenge_left -= not (is_first or part.before)
        notes = self._open.get(part.reference, {}) if is_first or part.reference else {}
        segments = [Placed(text, None, 0) for text in part.text.split(SEGMENT)[1:]]
        yield from self._gap()
        yield from self._segments(segments, part.before, notes, numbered=part.reference is not None)

    def _message(self, part: Part) -> Iterator[str]:
        notes, has_head = self._open.get(part.reference, {}), False
        for message, vorgang in part.vorgaenge():
            head = message.head.count(SEGMENT)
            before = head + vorgang.offset
            span = range(before + 1 if has_head else 1, before + vorgang.text.count(SEGMENT) + 1)
            if has_head and self._vorgaenge_left <= 0 and notes.keys().isdisjoint(span):
                self._skipped += 1
                continue
            self._vorgaenge_left -= 1
            name, segments = place(part.header, message, vorgang, self._on)
            yield from self._gap()
            if not has_head:
                format = FORMAT_OF.get(message.category)
                kind = format.name if format else message.type
                yield f"Message {message.reference}: {kind} {message.release}"
                yield from self._segments(segments[:head], 0, notes)
                has_head = True
            yield _title(message, vorgang, name)
            yield from self._segments(segments[head:], before, notes, has_series=message.type == "MSCONS")

    def _segments(
        self,
        segments: Sequence[Placed],
        before: int,
        notes: dict[int, list[tuple[Finding, bool]]],
        numbered: bool = True,
        has_series: bool = False,
    ) -> Iterator[str]:
        left, hidden, values = self._limits.segments, 0, 0
        for number, segment in enumerate(segments, before + 1):
            if has_series and segment.tag not in _PERIOD_TAGS:
                values = values + 1 if segment.tag == "QTY" else 0
            if number not in notes and (left <= 0 or values > self._limits.values):
                hidden += 1
                continue
            yield from _more(hidden, "segments", _MARGIN)
            left, hidden = left - 1, 0
            yield from _segment(segment, str(number) if numbered else "", notes.pop(number, []))
        yield from _more(hidden, "segments", _MARGIN)


def _title(message: Message, vorgang: Vorgang, name: str) -> str:
    about = " ".join(filter(None, [f"PID {vorgang.pid}" if vorgang.pid else "", name]))
    return f"Vorgang {vorgang.number or message.document}".rstrip() + (about and f": {about}")


def _segment(segment: Placed, number: str, notes: list[tuple[Finding, bool]]) -> Iterator[str]:
    line, indent = segment.line, "  " * segment.depth
    name = line.name if line else ""
    if line and line.group:
        name = f"{line.group} {line.group_name}" + (f" / {name}" if name != line.group_name else "")
    codes = {value: element.codes.get(value) for _, element, value in segment.values() if element}
    meanings = "; ".join(
        f"{code} = {_brief(text)}" for code, text in codes.items() if text and text not in name
    )
    about = name + (f" ({meanings})" if meanings and segment.tag != "UNH" else "")
    yield f"{number:>6} {indent + notation(segment.text):{_NAME_COLUMN}} {about}".rstrip()
    for finding, is_warning in notes:
        yield from _note(finding, is_warning, _MARGIN + indent, "")


@cache
def _brief(name: str) -> str:
    """The default source runs a code's name and its explanation together."""
    return shorten(name, _CODE_NAME_CHARACTERS, placeholder=" ...")


def _note(finding: Finding, is_warning: bool, indent: str, where: str) -> Iterator[str]:
    if is_warning:
        label = f"? warning ({finding.code})"
    else:
        label = f"! error ({answer(finding) or f'{finding.code}, no answer'})"
    yield f"{indent}{label}{where}: {finding.text}"
    for name, text in (("value", finding.value), ("rule", finding.rule)):
        if text:
            yield f"{indent}    {name}: {text}"


def _where(finding: Finding) -> str:
    if finding.message is None:
        return finding.place and f" in {finding.place}"
    return f" in message {finding.message}, segment {finding.segment}"


def _series(series: Series) -> str:
    row = summary(series)
    text = f"Series {row['location']} {row['obis']}: count {row['count']}, sum {row['sum']} {row['unit']}"
    text = text.rstrip()
    if NO_TIME not in (times := (series.starts[0], series.ends[-1])):
        text += ", from {} to {}".format(*map(_instant, times))
    names = dict(enumerate(STATUSES)) | {OTHER: "other", UNREADABLE: "no number"}
    statuses = (f"{count} x {names[byte]}" for byte, count in Counter(series.status).items())
    return f"{text}, status {', '.join(statuses)}"


def _instant(seconds: int) -> str:
    try:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%MZ}"
    except ValueError, OverflowError, OSError:
        return "a time outside the calendar"


def _counted(count: int, noun: str) -> list[str]:
    return [f"{count} {noun}{'s' * (count > 1)}"] if count else []


def _more(count: int, what: str, indent: str = "") -> Iterator[str]:
    if count > 0:
        yield f"{indent}... {what} not shown: {count} (--all shows them)"
