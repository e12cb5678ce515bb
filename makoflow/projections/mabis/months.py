"""Time as the number of its quarter hour since 1970 UTC, so a change of clock needs no care."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import NamedTuple

from makoflow.errors import Refusal
from makoflow.fristen import berlin_day, berlin_time, in_berlin
from makoflow.fristen.calendar import add_months

SECONDS = 900
LONGEST_MONTH = 31 * 96 + 4
YEAR = 366 * 96


@lru_cache(maxsize=8192)
def quarter_of(day: date) -> int:
    """The first of that Berlin day."""
    return int(berlin_time(day).timestamp()) // SECONDS


EARLIEST, LATEST = quarter_of(date(2000, 1, 1)), quarter_of(date(2900, 1, 1))


def start_of(quarter: int) -> datetime:
    return in_berlin(datetime.fromtimestamp(quarter * SECONDS, UTC))


class Month(NamedTuple):
    name: str
    first: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.first


def month_named(name: str) -> Month:
    if not re.fullmatch("2[0-8][0-9]{2}-(?:0[1-9]|1[0-2])", name):
        raise Refusal("month_invalid", f"{name[:20]!r} is no month; write it like 2026-12")
    first = date.fromisoformat(f"{name}-01")
    return Month(name, quarter_of(first), quarter_of(add_months(first, 1)))


@lru_cache(maxsize=8192)
def month_at(quarter: int) -> Month:
    return month_named(f"{berlin_day(start_of(quarter)):%Y-%m}")


def by_month(first: int, end: int) -> Iterator[tuple[Month, int, int]]:
    while first < end:
        month = month_at(first)
        yield month, first, min(end, month.end)
        first = month.end
