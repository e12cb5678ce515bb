"""The values of an MSCONS as packed integers. Needs no rules, so it reads any release.

Work is done by column, with `str` methods and `map`. Python runs once per register, not per value,
unless a register's times are irregular.
"""

import re
from array import array
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import compress, repeat

from msgspec import Struct

from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE, elements, segments

STATUSES = ("", "220", "67", "201", "20", "187", "79", "Z18", "Z30", "Z31", "Z47", "46")
"""QTY's qualifiers by status byte. Stored series depend on this order, so it only grows."""
OTHER, UNREADABLE = 0, 255
NO_TIME = -(2**63)

_BYTES = {qualifier: byte for byte, qualifier in enumerate(STATUSES)}
_BOUNDARY = re.compile(f"{SEGMENT}(?:LOC|LIN|PIA|NAD|UN[HTZ])")
_QTY = f"{SEGMENT}QTY{ELEMENT}"
_PERIOD = "".join(f"{SEGMENT}DTM{ELEMENT}{each}{COMPONENT}%s{COMPONENT}303" for each in (163, 164))
_TIMES = _PERIOD % ((f"({VALUE}{{15}})",) * 2)
_SPLIT = re.compile(
    f"{_QTY}({VALUE}*+){COMPONENT}?({VALUE}*+)([^{SEGMENT}]*+)(?:{_TIMES}(?![^{SEGMENT}]))?+"
).split
_SHAPE = str.maketrans("123456789", "000000000")
_NUMBER = re.compile(r"-?(?=.)(0{0,35})(?:[.,](0{1,35}))?")
_EXACT_IN_A_FLOAT = 15
_DAY = 86400


class Series(Struct, frozen=True, kw_only=True):
    """One register of one location. Value i is `values[i] / 10**scale`, from `starts[i]` to `ends[i]`."""

    location: str
    obis: str
    unit: str
    scale: int
    values: Sequence[int]
    """An array of 64-bit integers, or a list if a value needs more."""
    status: bytes
    """An index into STATUSES; OTHER for another qualifier; UNREADABLE where the value is no number."""
    starts: array[int]
    ends: array[int]
    """Seconds since 1970 UTC, or NO_TIME. A meter reading starts and ends at its instant."""
    details: dict[str, array[int]]
    """Which values have which STS, such as `Z32:Z92` for a substitute value by interpolation."""

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def total(self) -> Decimal:
        return Decimal(f"{sum(self.values)}E-{self.scale}")


class _Columns(Struct):
    qualifiers: list[str]
    numbers: list[str]
    units: list[str]
    starts: list[str]
    ends: list[str]
    rests: list[str]
    """The group's further segments."""

    def text(self, index: int) -> str:
        quantity = f"{_QTY}{self.qualifiers[index]}{COMPONENT}{self.numbers[index]}{self.units[index]}"
        return quantity + _PERIOD % (self.starts[index], self.ends[index]) + self.rests[index]


def read_series(text: str) -> list[Series]:
    """`text` is the plain text of any number of messages."""
    return scan(text, 0)[0]


def scan(text: str, most: int) -> tuple[list[Series], str]:
    """The series, and `text` without the values that can break no rule unless a remaining one does.

    That shortens a register of up to `most` values on an even grid. It keeps both ends, the extremes,
    and one value for each combination of qualifier, unit, sign, digits and further segments.
    """
    found: list[Series] = []
    kept: list[str] = []
    done = 0
    for location, obis, period, start, end in _registers(text):
        flat = _SPLIT(text[start:end])
        columns = _Columns(*(flat[each::6] for each in range(1, 7)))
        if len(units := dict.fromkeys(columns.units)) > 1:
            found += [_series(location, obis, period, part)[0] for part in _by_unit(columns, list(units))]
            continue
        series, typical = _series(location, obis, period, columns)
        found.append(series)
        if typical and len(typical) < series.count <= most:
            kept += text[done:start], *map(columns.text, typical)
            done = end
    return found, "".join([*kept, text[done:]])


def _registers(text: str) -> Iterator[tuple[str, str, str, int, int]]:
    """Location, OBIS code, the location's own segments, and the span from the first QTY on."""
    location = obis = period = ""
    starts = [match.start() for match in _BOUNDARY.finditer(text)]
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        first = text.find(_QTY, start, end)
        head = text[start : end if first < 0 else first]
        (tag, *_), *parts = elements(head[1:].partition(SEGMENT)[0])
        given = parts[1] if len(parts) > 1 else [""]
        if tag == "LOC":
            # Releases before 2.0 have the ID in the last component.
            location, obis, period = given[0] or given[-1], "", head
        elif tag == "PIA":
            obis = given[0] if parts[:1] == [["5"]] else obis
        elif tag == "LIN":
            obis = ""
        else:
            location = obis = period = ""
        if first >= 0:
            yield location, obis, period, first, end


def _by_unit(columns: _Columns, units: list[str]) -> Iterator[_Columns]:
    """Values in different units have no sum."""
    parts = {unit: _Columns([], [], [], [], [], []) for unit in units}
    for name in _Columns.__struct_fields__:
        for unit, value in zip(columns.units, getattr(columns, name), strict=True):
            getattr(parts[unit], name).append(value)
    yield from parts.values()


def _series(location: str, obis: str, period: str, columns: _Columns) -> tuple[Series, list[int]]:
    count = len(columns.numbers)
    shapes = SEGMENT.join(columns.numbers).translate(_SHAPE).split(SEGMENT)
    examples = dict(zip(shapes, range(count), strict=True))
    digits = {shape: match.groups("") for shape in examples if (match := _NUMBER.fullmatch(shape))}
    scale = max((len(fraction) for _, fraction in digits.values()), default=0)
    numbers = columns.numbers
    alike = columns.qualifiers.count(columns.qualifiers[0]) == count
    status = bytes([_BYTES.get(columns.qualifiers[0], OTHER)]) * count if alike else _statuses(columns)
    if len(digits) < len(examples):
        status = bytes(
            byte if shape in digits else UNREADABLE for byte, shape in zip(status, shapes, strict=True)
        )
        numbers = [number if shape in digits else "0" for number, shape in zip(numbers, shapes, strict=True)]
    values = _scaled(numbers, scale, max((len(whole) for whole, _ in digits.values()), default=0))
    grid = _grid(columns)
    starts, ends = grid or _irregular(columns, period)
    plain = not any(columns.rests)
    series = Series(
        location=location,
        obis=obis,
        unit=columns.units[0].lstrip(COMPONENT),
        scale=scale,
        values=array("q", values) if max(largest := max(values), -(least := min(values))) < 2**63 else values,
        status=status,
        starts=starts,
        ends=ends,
        details={} if plain else _details(columns.rests),
    )
    if not grid:
        return series, []
    typical = {0, 1, count - 1, values.index(largest), values.index(least), *examples.values()}
    if not (alike and plain):
        kinds = zip(columns.qualifiers, shapes, map(bool, values), columns.rests, strict=True)
        typical.update(dict(zip(kinds, range(count), strict=True)).values())
    elif least < 0 and 0 in values:
        typical.add(values.index(0))
    return series, sorted(typical)


def _statuses(columns: _Columns) -> bytes:
    return bytes(map(_BYTES.get, columns.qualifiers, repeat(OTHER)))


def _scaled(numbers: list[str], scale: int, whole_digits: int) -> list[int]:
    if "," in (joined := SEGMENT.join(numbers)):
        numbers = joined.replace(",", ".").split(SEGMENT)
    if whole_digits + scale <= _EXACT_IN_A_FLOAT:
        return list(map(float.__round__, map((10.0**scale).__mul__, map(float, numbers))))
    parts = (number.partition(".") for number in numbers)
    return [int(whole + fraction.ljust(scale, "0")) for whole, _, fraction in parts]


def _grid(columns: _Columns) -> tuple[array[int], array[int]] | None:
    """The times, if the values follow each other in equal steps of up to an hour, in one zone."""
    starts, ends, count = columns.starts, columns.ends, len(columns.starts)
    if count < 2 or not starts[0] or starts[1:] != ends[:-1]:
        return None
    first, zone = _seconds(starts[0], "303"), starts[0][12:]
    step = _seconds(ends[0], "303") - first
    if first == NO_TIME or not 0 < step <= 3600 or _DAY % step or not "1970" < starts[0] < "9000":
        return None
    day, clock = datetime.strptime(starts[0][:8], "%Y%m%d").replace(tzinfo=UTC), _clock(step, zone)
    if starts[0][8:] not in clock:
        return None
    skip = clock.index(starts[0][8:])
    days = (
        f"{SEGMENT}{day + timedelta(days=each):%Y%m%d}" for each in range((skip + count) // len(clock) + 1)
    )
    expected = "".join([each + each.join(clock) for each in days])
    if not expected.startswith(SEGMENT.join(["", *starts, ends[-1] or "?"]), skip * 16):
        return None
    times = array("q", range(first, first + step * (count + 1), step))
    return times[:-1], times[1:]


@lru_cache(maxsize=32)
def _clock(step: int, zone: str) -> list[str]:
    return [f"{second // 3600:02}{second // 60 % 60:02}{zone}" for second in range(0, _DAY, step)]


def _irregular(columns: _Columns, period: str) -> tuple[array[int], array[int]]:
    """A value without times of its own is counted from its location's start and interval (DTM+672)."""
    starts, ends, of_location = array("q"), array("q"), _dates(period)
    first, minutes = _seconds(*of_location.get("163", ("", ""))), of_location.get("672", ("",))[0]
    step = int(minutes) * 60 if re.fullmatch("[0-9]{1,6}", minutes) and first != NO_TIME else 0
    for index, (start, end, rest) in enumerate(zip(columns.starts, columns.ends, columns.rests, strict=True)):
        if start:
            times = _seconds(start, "303"), _seconds(end, "303")
        elif dates := _dates(rest):
            instant = next((dates[each] for each in ("7", "60", "9") if each in dates), ("", ""))
            times = _seconds(*dates.get("163", instant)), _seconds(*dates.get("164", instant))
        else:
            times = (first + index * step, first + (index + 1) * step) if step else (NO_TIME, NO_TIME)
        starts.append(times[0])
        ends.append(times[1])
    return starts, ends


def _dates(text: str) -> dict[str, tuple[str, str]]:
    found = (each[1] for each in segments(text) if each[0] == ["DTM"] and len(each) > 1)
    return {parts[0]: (parts[1], parts[2]) for parts in found if len(parts) > 2}


def _seconds(value: str, format: str) -> int:
    """Only formats with a zone name an instant."""
    try:
        if format in ("303", "304") and re.fullmatch("[0-9]{12}(?:[0-9]{2})?[+-][0-9]{2}", value or ""):
            return int(datetime.fromisoformat(f"{value[:8]}T{value[8:]}").timestamp())
    except ValueError:
        pass
    return NO_TIME


def _details(rests: list[str]) -> dict[str, array[int]]:
    details: dict[str, array[int]] = {}
    names: dict[str, list[str]] = {}
    for index, rest in compress(enumerate(rests), rests):
        if rest not in names:
            statuses = (each[1:] for each in segments(rest) if each[0] == ["STS"])
            names[rest] = [":".join(part[0] for part in each if part[0]) for each in statuses]
        for name in names[rest]:
            details.setdefault(name, array("I")).append(index)
    return details
