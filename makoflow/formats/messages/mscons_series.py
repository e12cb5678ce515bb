"""A register's time series in its stored form, and the way to and from the wire.

Work is done by column. Only a value that has an STS is looked at by itself.
"""

import re
import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from operator import add

from msgspec import Struct

from makoflow.formats.series import NO_TIME, OTHER, STATUSES, Series, read_series
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, segment
from makoflow.formats.values import BadValue
from makoflow.fristen.gas import gas_day_bounds

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECOND = timedelta(seconds=1)
_DAY = 86400
_TIMES = range(-30578688000, 32503680000, 60)
"""The whole minutes of the years 1001 to 2999, which are those that we write."""
_MOST_DECIMALS = 35
_EXACT_IN_A_FLOAT = 10**15

_QTY, _DTM = f"{SEGMENT}QTY{ELEMENT}", f"{SEGMENT}DTM{ELEMENT}"
_QUALIFIERS = {"period": ("163", "164"), "instant": ("7",), "gas_day": ("306",), "none": ()}
_GAS_DAYS = re.compile(f"{_DTM}306{COMPONENT}([0-9]{{8}}){COMPONENT}102").findall
_CODE = "[0-9A-Z]{1,3}"
_OPENINGS = [f"{_QTY}{each}{COMPONENT}" for each in STATUSES]
_KNOWN_STATUSES = bytes(each for each in range(len(STATUSES)) if each != OTHER)
_CLOCK = [f"{minute // 60:02}{minute % 60:02}+00{COMPONENT}303" for minute in range(24 * 60)]


class MessReihe(Struct, frozen=True, kw_only=True):
    """Value i is `values[i] / 10**scale`. All integers are little-endian."""

    values: bytes
    """64-bit integers."""
    scale: int
    status: bytes
    """For each value, its index in `series.STATUSES`."""
    unit: str | None = None
    timing: str = "period"
    """What a value is of: a `period`, an `instant`, a `gas_day` (held as 00:00 UTC of its date) or `none`."""
    start: datetime | None = None
    step_seconds: int | None = None
    times: bytes = b""
    """Instead of start and step if those are irregular: all starts, then all ends, as 64-bit Unix times."""
    details: dict[str, bytes] = {}
    """For each STS, such as `Z32:Z92`, the indices of the values that have it, as 32-bit integers."""

    @property
    def count(self) -> int:
        return len(self.status)

    @property
    def total(self) -> Decimal:
        return Decimal(f"{sum(integers(self.values))}E-{self.scale}")


def as_bytes(numbers: Iterable[int], typecode: str = "q") -> bytes:
    return _little_endian(array(typecode, numbers)).tobytes()


def integers(data: bytes, typecode: str = "q") -> array[int]:
    return _little_endian(array(typecode, data))


def _little_endian(numbers: array[int]) -> array[int]:
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def read_reihe(register: str) -> MessReihe | None:
    """`register` runs from its LIN to its last value. None if packing would lose something."""
    found = read_series(register)
    if len(found) != 1 or not isinstance((series := found[0]).values, array):
        return None
    if series.status.translate(None, _KNOWN_STATUSES) or not (timing := _timing(register, series.count)):
        return None
    starts, ends = _gas_days(register) if timing == "gas_day" else (series.starts, series.ends)
    if timing != "none" and (len(starts) != series.count or NO_TIME in starts or NO_TIME in ends):
        return None
    step = _step(series, timing, starts, ends)
    return MessReihe(
        values=as_bytes(series.values),
        scale=series.scale,
        status=series.status,
        unit=series.unit or None,
        timing=timing,
        start=_EPOCH + starts[0] * _SECOND if step else None,
        step_seconds=step,
        times=b"" if step or timing == "none" else as_bytes(starts + ends),
        details={name: as_bytes(indices, "I") for name, indices in series.details.items()},
    )


def _timing(register: str, count: int) -> str | None:
    """The kind of times that every value has, if they have no others."""
    dates = register.count(_DTM)
    for timing, qualifiers in _QUALIFIERS.items():
        counts = (register.count(_DTM + each + COMPONENT) for each in qualifiers)
        if dates == count * len(qualifiers) and all(each == count for each in counts):
            return timing
    return None


def _gas_days(register: str) -> tuple[array[int], array[int]]:
    days = array(
        "q", [(date.fromisoformat(each) - _EPOCH.date()).days * _DAY for each in _GAS_DAYS(register)]
    )
    return days, days


def _step(series: Series, timing: str, starts: array[int], ends: array[int]) -> int | None:
    first, count = starts[0], series.count
    step = ends[0] - first if timing == "period" else starts[min(1, count - 1)] - first
    if step <= 0 or first not in _TIMES or starts != array("q", range(first, first + step * count, step)):
        return None
    return step if timing != "period" or (ends[:-1] == starts[1:] and ends[-1] - starts[-1] == step) else None


def check(reihe: MessReihe) -> None:
    """Raises `BadValue` unless the fields fit together. Those that we have read or packed do."""
    count = reihe.count
    if not count or len(reihe.values) != 8 * count:
        raise BadValue("needs at least one value, and 8 bytes of values for each byte of status")
    if reihe.status.translate(None, _KNOWN_STATUSES):
        raise BadValue("has a status byte that stands for no qualifier")
    if not 0 <= reihe.scale <= _MOST_DECIMALS:
        raise BadValue(f"needs from 0 to {_MOST_DECIMALS} decimals")
    if reihe.timing not in _QUALIFIERS:
        raise BadValue(f"needs a timing out of {', '.join(_QUALIFIERS)}")
    if reihe.unit and not re.fullmatch(_CODE, reihe.unit):
        raise BadValue("has a unit that is no code, such as KWH")
    for name, indices in reihe.details.items():
        if not re.fullmatch(f"{_CODE}:{_CODE}", name):
            raise BadValue("has a detail whose name is not two codes, such as Z32:Z92")
        if len(indices) % 4 or max(integers(indices, "I"), default=0) >= count:
            raise BadValue(f"gives {name} to a value that it does not have")
    if reihe.timing != "none":
        _check_times(reihe)


def _check_times(reihe: MessReihe) -> None:
    if reihe.times:
        if len(reihe.times) != 16 * reihe.count:
            raise BadValue("needs 16 bytes of times for each value")
        decisive: Iterable[int] = integers(reihe.times)
    elif reihe.start is None or reihe.start.tzinfo is None or (reihe.step_seconds or 0) <= 0:
        raise BadValue("needs a start with a UTC offset, and a step above zero")
    else:
        starts, ends = _times(reihe)
        decisive = starts[0], ends[0], starts[-1], ends[-1], starts[min(1, reihe.count - 1)]
    if not all(map(_TIMES.__contains__, decisive)):
        raise BadValue("needs times in whole minutes, in the years 1001 to 2999")


def _times(reihe: MessReihe) -> tuple[Sequence[int], Sequence[int]]:
    if reihe.times or reihe.start is None or not reihe.step_seconds:
        times = integers(reihe.times)
        return times[: reihe.count], times[reihe.count :]
    first, step = (reihe.start - _EPOCH) // _SECOND, reihe.step_seconds
    bounds = range(first, first + step * (reihe.count + 1), step)
    return bounds[:-1], bounds[1:] if reihe.timing == "period" else bounds[:-1]


def write_reihe(reihe: MessReihe) -> str:
    """The QTY groups as plain text, of a series that passes `check`."""
    count = reihe.count
    columns = [[_OPENINGS[each] for each in reihe.status], _numbers(integers(reihe.values), reihe.scale)]
    if reihe.unit:
        columns.append([COMPONENT + reihe.unit] * count)
    for qualifier, stamps in zip(_QUALIFIERS[reihe.timing], _stamps(reihe), strict=False):
        columns += [_DTM + qualifier + COMPONENT] * count, stamps
    columns.append(_details(reihe))
    parts = [""] * (count * len(columns))
    for index, column in enumerate(columns):
        parts[index :: len(columns)] = column
    return "".join(parts)


def _numbers(values: array[int], scale: int) -> list[str]:
    if max(max(values), -min(values)) >= _EXACT_IN_A_FLOAT:
        return [f"{Decimal(f'{each}E-{scale}'):f}" for each in values]
    divided = tuple(map((10**scale).__rtruediv__, values))
    return (f"%.{scale}f " * len(values) % divided).split()


def _stamps(reihe: MessReihe) -> tuple[list[str], list[str]]:
    starts, ends = _times(reihe)
    if reihe.timing == "gas_day":
        return [f"{_day(each // _DAY)}{COMPONENT}102" for each in starts], []
    first = _minutes(starts)
    return first, first[1:] + _minutes(ends[-1:]) if starts[1:] == ends[:-1] else _minutes(ends)


def _minutes(times: Sequence[int]) -> list[str]:
    days = map(_day, [each // _DAY for each in times])
    return list(map(add, days, [_CLOCK[each % _DAY // 60] for each in times], strict=True))


@lru_cache(maxsize=1024)
def _day(days: int) -> str:
    return f"{_EPOCH + timedelta(days):%Y%m%d}"


def _details(reihe: MessReihe) -> list[str]:
    column = [""] * reihe.count
    for name, indices in sorted(reihe.details.items()):
        category, _, code = name.partition(":")
        text = segment("STS", category, code) if category == "10" else segment("STS", category, "", code)
        for index in integers(indices, "I"):
            column[index] += text
    return column


Row = tuple[datetime | None, datetime | None, Decimal, str]
"""Start, end, value and QTY's qualifier. A value of an instant starts and ends at it."""


def rows(reihe: MessReihe) -> Iterator[Row]:
    starts, ends = _times(reihe)
    for index, (value, status) in enumerate(zip(integers(reihe.values), reihe.status, strict=True)):
        start = end = None
        if reihe.timing != "none":
            start, end = _EPOCH + starts[index] * _SECOND, _EPOCH + ends[index] * _SECOND
            if reihe.timing == "gas_day":
                start, end = gas_day_bounds(start.date())
        yield start, end, Decimal(f"{value}E-{reihe.scale}"), STATUSES[status]


def period(reihe: MessReihe) -> tuple[datetime, datetime]:
    """From the first value's start to the last one's end, of a series that has times."""
    starts, ends = _times(reihe)
    return _EPOCH + starts[0] * _SECOND, _EPOCH + ends[-1] * _SECOND
