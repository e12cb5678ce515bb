"""The fields of a PID's least message: each segment that its AHB always wants, read by the PID's layout."""

import re
from collections.abc import Iterator
from datetime import UTC, date, time
from itertools import groupby
from typing import Any

import msgspec

from makoflow.formats.completion import lines_of
from makoflow.formats.layout import Job
from makoflow.formats.rules.model import Guide, Segment, Usage
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT
from makoflow.formats.vocabulary import OnePid
from makoflow.fristen import berlin_time
from makoflow.manual.samples import MALO, MELO, Samples

_BY_CONDITION = {
    "950": MALO, "951": MELO, "960": "E1234567891", "961": "C1234567893", "922": "D1234567892",
    "939": "service@example.org", "942": "9991000000044",
}  # fmt: skip
"""The AHBs' conditions on a value's format have the same numbers in every format."""
_BY_ELEMENT = {
    "3225": MALO, "3036": "Muster", "3412": "Service", "3042": "Hauptstraße 1", "3251": "10115",
    "3164": "Berlin", "3207": "DE", "4440": "Text", "7140": "1-1:1.29.0",
}  # fmt: skip
_DATES = {"102": "%Y%m%d", "106": "%m%d", "303": "%Y%m%d%H%M+00", "304": "%Y%m%d%H%M%S+00", "602": "%Y"}
_PAST = "495"
"""The condition that a time is not after the message's own."""
_ENDS = ("93", "156", "159", "164", "Z26", "Z35")


def skeleton(message: OnePid[Any], guide: Guide, samples: Samples) -> dict[str, Any]:
    """Empty if the layout cannot read it."""
    if (case := guide.cases.get(message.name)) is None:
        return {}
    text = "".join(
        _segment(line, dict(_values(line, case.lines[line.number], samples)))
        for line, is_due in lines_of(guide.root, case, always=True)
        if is_due
    )
    read = message.vocabulary.read(text, Job([]))
    found: dict[str, Any] = _filled(msgspec.json.decode(msgspec.json.encode(read))) if read else {}
    return found


def _values(line: Segment, usage: Usage, samples: Samples) -> Iterator[tuple[int, str]]:
    codes = {
        index: min(operands, key=lambda each: (not each[0], each[1] != "X"))[0]
        for index, operands in usage.elements.items()
    }
    for index, operands in usage.elements.items():
        element, conditions = line.elements[index], re.findall(r"\[(\d+)]", operands[0][1])
        is_conditional = operands[0][1][0] not in "XM" or any(int(each) < 500 for each in conditions)
        if is_conditional and not operands[1:] and not line.needs(index):
            continue
        if codes[index]:
            yield index, codes[index]
        elif element.id == "2380":
            yield index, _date(samples, codes.get(0, ""), codes.get(2, ""), _PAST in conditions)
        elif element.id == "3039":
            yield index, samples.mp_id
        else:
            formats = (_BY_CONDITION[each] for each in conditions if each in _BY_CONDITION)
            yield index, next(formats, _BY_ELEMENT.get(element.id, "1"))


def _date(samples: Samples, qualifier: str, format: str, is_past: bool) -> str:
    span = (samples.last_month, samples.this_month) if is_past else (samples.beginn, samples.ende)
    day: date = span[qualifier in _ENDS]
    if format == "610":
        return f"{samples.last_month:%Y%m}"
    if format in ("303", "304"):
        day = berlin_time(day, time(6 if samples.is_gas else 0)).astimezone(UTC)
    return day.strftime(_DATES.get(format, "1"))


def _segment(line: Segment, values: dict[int, str]) -> str:
    elements = (
        COMPONENT.join(values.get(index, "") for index, _ in components).rstrip(COMPONENT)
        for _, components in groupby(enumerate(line.elements), lambda each: each[1].position)
    )
    return SEGMENT + ELEMENT.join([line.tag, *elements]).rstrip(ELEMENT)


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _filled(each) for name, each in value.items() if each not in (None, [])}
    return [*map(_filled, value)] if isinstance(value, list) else value
