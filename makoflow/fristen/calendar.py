"""The Werktag calendar of GPKE Teil 1 Kap. 7, and Berlin wall-clock time."""

from calendar import monthrange
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo

from dateutil.easter import easter

BERLIN = ZoneInfo("Europe/Berlin")
DAY = timedelta(days=1)
SATURDAY = 5

# A holiday of one Bundesland counts everywhere. 24 and 31 December count as holidays.
_FIXED = (
    (1, 1), (1, 6), (3, 8), (5, 1), (8, 15), (9, 20), (10, 3), (10, 31), (11, 1),
    (12, 24), (12, 25), (12, 26), (12, 31),
)  # fmt: skip
_DAYS_AFTER_EASTER = (-2, 1, 39, 50, 60)
_ONE_OFF = (date(2020, 5, 8), date(2025, 5, 8), date(2025, 6, 6))


@cache
def _holidays(year: int) -> frozenset[date]:
    november_22 = date(year, 11, 22)
    buss_und_bettag = november_22 - (november_22.weekday() - 2) % 7 * DAY
    moving = [easter(year) + days * DAY for days in _DAYS_AFTER_EASTER]
    return frozenset([buss_und_bettag, *moving, *(date(year, *day) for day in _FIXED)])


class Calendar:
    """`one_off_days` adds holidays that were announced after this release."""

    def __init__(self, one_off_days: Iterable[date] = ()) -> None:
        self._one_off = frozenset([*_ONE_OFF, *one_off_days])

    def is_werktag(self, day: date) -> bool:
        # A datetime passes for a date, also with mypy, but equals none and would miss every holiday.
        if isinstance(day, datetime):
            raise TypeError(f"{day.isoformat()} is an instant; pass its berlin_day()")
        return day.weekday() < SATURDAY and day not in _holidays(day.year) and day not in self._one_off

    def after(self, day: date, werktage: int) -> date:
        """The n-th Werktag after `day`, which itself never counts."""
        return self._step(day, werktage, DAY)

    def before(self, day: date, werktage: int) -> date:
        """The n-th Werktag before `day`, which itself never counts."""
        return self._step(day, werktage, -DAY)

    def _step(self, day: date, werktage: int, step: timedelta) -> date:
        if werktage < 0:
            raise ValueError(f"cannot count {werktage} Werktage")
        while werktage:
            day += step
            werktage -= self.is_werktag(day)
        return day


def in_berlin(instant: datetime) -> datetime:
    """The same instant with Berlin's offset.

    The offset is fixed, because Python adds to and compares times of one named zone by the wall
    clock, which is wrong across a clock change.
    """
    if instant.tzinfo is None:
        raise ValueError(f"{instant.isoformat()} has no UTC offset")
    local = instant.astimezone(UTC).astimezone(BERLIN)
    return local.astimezone(timezone(local.utcoffset() or timedelta()))


def berlin_day(instant: datetime) -> date:
    if instant.tzinfo is None:
        raise ValueError(f"{instant.isoformat()} has no UTC offset")
    return instant.astimezone(BERLIN).date()


def berlin_time(day: date, clock: time = time.min) -> datetime:
    return in_berlin(datetime.combine(day, clock, BERLIN))


def end_of_day(day: date) -> datetime:
    return berlin_time(day, time.max)


def add_months(day: date, months: int) -> date:
    """Clamps to the end of a shorter month."""
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))


def month_end(day: date, months_later: int = 0) -> date:
    return add_months(day.replace(day=1), months_later + 1) - DAY
