"""What the layout cannot say: periods, units and limits. It holds for what is read and what is written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import islice, pairwise
from typing import Any, NamedTuple

from makoflow.formats.dvgw.cases import ALOCAT, PARTIES, SSQNOT
from makoflow.formats.dvgw.fields import Dvgw, GasPosition
from makoflow.formats.dvgw.guides import MOST_POSITIONS
from makoflow.formats.dvgw.quantities import Period, bounds, day_of, is_daily, key_of
from makoflow.formats.findings import Finding
from makoflow.fristen.calendar import DAY

MOST_VALUES = 100_000
_DIGITS, _DECIMALS = 12, 6
"""With these, no sum of a message has more digits than `Decimal` keeps."""
_MOST_FINDINGS = 99
_RLM, _RLM_UNTIL = 70096, date(2015, 10, 1)


class Line(NamedTuple):
    number: int
    """Of its LIN, counted from 1."""
    position: GasPosition
    periods: list[Period]
    segment: int | None = None


def faults(message: Dvgw, lines: Sequence[Line], period_at: int | None = None) -> list[Finding]:
    """`period_at` is the segment that has the message's period."""
    if cause := _fault_of_period(message):
        return [Finding(*cause, "DTM+Z01", segment=period_at)]
    keys = sum(min(_days(line), message.days) for line in lines) if is_daily(message) else len(lines)
    if keys > MOST_POSITIONS or sum(len(line.periods) for line in lines) > MOST_VALUES:
        return [too_large(period_at)]
    return list(islice(_faults_of_lines(message, lines), _MOST_FINDINGS))


def too_large(segment: int | None) -> Finding:
    limits = f"{MOST_POSITIONS} positions, counted for each of their days, or {MOST_VALUES} values"
    return Finding("Z40", f"the message exceeds {limits}; split it", "LIN", segment=segment)


def _days(line: Line) -> int:
    if not line.periods:
        return 1
    span = max(each.ende for each in line.periods) - min(each.beginn for each in line.periods)
    return max(round(span / DAY), 1)


def _fault_of_period(message: Dvgw) -> tuple[str, str] | None:
    case = message.case
    most = SSQNOT.most_days if case.is_clearing else case.format.most_days
    if message.days < 1:
        return "Z34", "the period ends before it begins"
    if message.days > most:
        return "Z41", f"the period has {message.days} gas days, but a {message.pid} has at most {most}"
    if message.pid == _RLM and (message.letzter_gastag or message.gastag) >= _RLM_UNTIL:
        return "Z41", f"{_RLM} is only for periods before {_RLM_UNTIL}"
    return None


def _faults_of_lines(message: Dvgw, lines: Sequence[Line]) -> Iterator[Finding]:
    case = message.case
    series: dict[Any, list[tuple[Period, int]]] = defaultdict(list)
    for number, position, periods, segment in lines:
        if case.format in (ALOCAT, SSQNOT) and not position.zeitreihentyp:
            yield Finding("Z29", f"position {number} has a quantity without its STS", "STS", segment=segment)
        if "herkunft" in case.key and not position.herkunft:
            yield Finding("Z29", f"position {number} needs NAD+ZSO or NAD+VHP", "NAD+ZSO", segment=segment)
        if not periods:
            yield Finding("Z29", f"position {number} has no quantity", "QTY", segment=segment)
        parties = tuple(getattr(position, name) for name in PARTIES.values()) if case.is_clearing else ()
        same = key_of(message, position, message.gastag), parties, position.label, position.zeitreihentyp
        for period in periods:
            if cause := _fault_of_value(period, message) or _fault_of_time(period, message):
                yield _about(period, number, *cause)
            else:
                series[same, period.art].append((period, number))
    for members in series.values():
        for (before, first), (after, second) in pairwise(sorted(members, key=lambda each: each[0].beginn)):
            if after.beginn < before.ende:
                yield _about(after, second, "Z41", f"overlaps one of position {first} under the same key")


def _fault_of_value(period: Period, message: Dvgw) -> tuple[str, str] | None:
    wert, decimals = period.wert, 0 if message.case.format is SSQNOT else _DECIMALS
    if not wert.is_finite() or wert.is_signed():
        return "Z35", "is negative or no number; the qualifier gives the direction"
    if wert.adjusted() >= _DIGITS or wert != round(wert, decimals):
        form = f"{_DIGITS} digits and {decimals} decimals" if decimals else f"{_DIGITS} digits, in whole kWh"
        return "Z35", f"is not a number of up to {form}"
    return None


def _fault_of_time(period: Period, message: Dvgw) -> tuple[str, str] | None:
    first, last = bounds(message.gastag, message.letzter_gastag)
    if period.ende <= period.beginn:
        return "Z34", "does not end after it begins"
    if period.beginn < first or period.ende > last:
        return "Z41", f"lies outside the message's period, {first:%Y-%m-%dT%H:%MZ} to {last:%Y-%m-%dT%H:%MZ}"
    if period.beginn.timestamp() % 3600 or period.ende.timestamp() % 3600:
        return "Z41", "does not begin and end on the hour"
    if period.einheit == "KW2" and any(bounds(day_of(each))[0] != each for each in period[1:3]):
        return "Z41", "is per day (KW2), so it must cover whole gas days"
    return None


def _about(period: Period, number: int, code: str, cause: str) -> Finding:
    text = f"in position {number}, the quantity from {period.beginn:%Y-%m-%dT%H:%MZ} {cause}"
    return Finding(code, text, "QTY", segment=period.segment)
