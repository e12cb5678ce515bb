"""A message's values as gapless runs of quarter hours within one month, and which of them count."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from makoflow.formats.messages.mscons_parts import MessRegister, values_of
from makoflow.formats.series import STATUSES
from makoflow.projections.mabis.members import PROFILE
from makoflow.projections.mabis.months import EARLIEST, LATEST, SECONDS, by_month
from makoflow.projections.mabis.scale import Scale

Numbers = NDArray[np.int64]

MISSING = -1
MOST_WH = 10**12
"""Nine million such values still fit into 64 bits."""

_BILLABLE = ("220", "67")
"""True and substitute values. A provisional one is as good as missing."""
_BILLABLE_BYTES = bytes(map(STATUSES.index, _BILLABLE))
_LOAD_CURVE = re.compile(r"1-[0-9]+:([12])\.29\.0")


class Unusable(ValueError):
    """Says why."""


class Part(NamedTuple):
    """A row of `PARTS`."""

    stream: str
    partition: int
    since: int
    register: int
    first: int
    end: int
    version: float
    date: float
    number: str
    partner: str
    data: bytes
    """Wh or `MISSING`, as little-endian integers no wider than they need be. Only a blank's are bytes."""

    @property
    def is_blank(self) -> bool:
        """It stands for a message that cannot count."""
        return len(self.data) == self.end - self.first

    @property
    def input(self) -> tuple[int, int]:
        return self.partition, self.since

    @property
    def rank(self) -> tuple[float, float, str, str, int]:
        """The highest counts, whatever the order of arrival."""
        return self.version, self.date, self.number, self.partner, self.since

    @property
    def values(self) -> Numbers:
        return np.frombuffer(self.data, f"<i{len(self.data) // (self.end - self.first)}")


@lru_cache(maxsize=256)
def register_of(obis: str | None) -> int | None:
    """None for anything but a load curve of active energy."""
    match = _LOAD_CURVE.fullmatch(obis or "")
    return int(match[1]) if match else None


def direction_of(obis: str | None) -> int | None:
    """Of any active energy."""
    match = re.match(r"1-[0-9]+:([12])\.", obis or "")
    return int(match[1]) if match else None


def runs(register: dict[str, Any], kind: int) -> list[tuple[int, int, bytes]]:
    """Each run's bounds and data. Raises `Unusable`."""
    if kind != PROFILE and not register_of(register["obis"]):
        raise Unusable("it is no load curve")
    reihe = register["reihe"]
    is_regular = reihe and reihe["timing"] == "period" and reihe["step_seconds"] and reihe["scale"] <= 3
    found = [_regular(reihe, kind)] if is_regular else _irregular(register, kind)
    return [
        (first, end, values[first - start : end - start].tobytes())
        for start, values in found
        for _, first, end in by_month(start, start + len(values))
    ]


def _regular(reihe: dict[str, Any], kind: int) -> tuple[int, Numbers]:
    values, factor = np.frombuffer(reihe["values"], "<i8"), 10 ** (3 - reihe["scale"])
    first = _quarter(reihe["start"], reihe["step_seconds"], len(values))
    _check_unit(reihe["unit"])
    # Read as unsigned, a negative value is a huge one.
    if (largest := int(values.view("<u8").max()) * factor) > MOST_WH:
        raise _out_of_range()
    width = "<i2" if largest < 2**15 else "<i4" if largest < 2**31 else "<i8"
    values = (values if factor == 1 else values * factor).astype(width)
    if kind != PROFILE and reihe["status"].translate(None, _BILLABLE_BYTES):
        values[~np.isin(np.frombuffer(reihe["status"], np.uint8), list(_BILLABLE_BYTES))] = MISSING
    return first, values


def typed(register: dict[str, Any]) -> MessRegister:
    return msgspec.convert(register, MessRegister, builtin_types=(bytes, date, datetime))


def _irregular(fields: dict[str, Any], kind: int) -> Iterator[tuple[int, Numbers]]:
    register = typed(fields)
    for unit in {register.reihe and register.reihe.unit, *(each.einheit for each in register.werte)}:
        _check_unit(unit or None)
    found: dict[int, int] = {}
    for start, end, wert, status in values_of(register):
        if not (start and end):
            raise Unusable("a value has no period")
        if (quarter := _quarter(start, int(end.timestamp() - start.timestamp()), 1)) in found:
            raise Unusable("its intervals overlap")
        found[quarter] = _wh(wert) if kind == PROFILE or status in _BILLABLE else MISSING
    quarters = np.array(sorted(found), np.int64)
    for run in np.split(quarters, np.flatnonzero(np.diff(quarters) != 1) + 1) if found else ():
        yield int(run[0]), np.array([found[each] for each in run.tolist()], "<i8")


def _quarter(start: datetime, seconds: int, count: int) -> int:
    if seconds != SECONDS:
        raise Unusable(f"an interval has {seconds / 60:g} minutes and not 15")
    quarter, rest = divmod(int(start.timestamp()), SECONDS)
    if rest:
        raise Unusable("an interval does not begin at a quarter hour")
    if not EARLIEST <= quarter <= LATEST - count:
        raise Unusable("it lies outside the years 2000 to 2899")
    return quarter


def _check_unit(unit: str | None) -> None:
    if unit not in (None, "KWH"):
        raise Unusable(f"its unit is {unit} and not kWh")


def _wh(kwh: Decimal) -> int:
    if not 0 <= kwh <= MOST_WH // 1000:
        raise _out_of_range()
    numerator, denominator = kwh.as_integer_ratio()
    if 1000 % denominator:
        raise Unusable("a value has more than three decimals")
    return numerator * 1000 // denominator


def _out_of_range() -> Unusable:
    return Unusable(f"a value is negative or above {MOST_WH // 1000:,} kWh")


def in_force(parts: Sequence[Part], first: int, end: int) -> Numbers:
    """Of one register's parts, the winning value for each of these quarter hours."""
    if len(parts) == 1 and (only := parts[0]).first <= first and end <= only.end:
        return only.values[first - only.first : end - only.first]
    values = np.full(end - first, MISSING, np.int64)
    for part in sorted(parts, key=lambda each: each.rank):
        low, high = max(first, part.first), min(end, part.end)
        if low < high:
            values[low - first : high - first] = part.values[low - part.first : high - part.first]
    return values


def counting(parts: Sequence[Part], first: int, end: int) -> Iterator[Part]:
    """Those that win in any of these quarter hours, from the highest on."""
    is_taken = np.zeros(end - first, bool)
    for part in sorted(parts, key=lambda each: each.rank, reverse=True):
        if not (its := is_taken[max(0, part.first - first) : max(0, part.end - first)]).all():
            its[:] = True
            yield part


def scale_of(parts: Sequence[Part]) -> Scale:
    wh = sum(int(each.values.sum(dtype=np.int64)) for each in parts)
    return Scale(wh, sum(each.end - each.first for each in parts))


def uncancelled(parts: Iterable[Part], cancelled: set[tuple[str, str]]) -> list[Part]:
    return [each for each in parts if (each.partner, each.number) not in cancelled]
