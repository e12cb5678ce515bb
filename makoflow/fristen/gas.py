"""The gas day, and the GaBi Gas dates that count from it."""

from datetime import date, datetime, time
from typing import Annotated

from msgspec import Meta, Struct

from makoflow.fristen.calendar import DAY, Calendar, berlin_day, berlin_time, end_of_day, month_end

GAS_DAY_START = time(6)

_BerlinTime = Annotated[time, Meta(tz=False)]
_Werktage = Annotated[int, Meta(ge=0, le=365)]


def gas_day(instant: datetime) -> date:
    day = berlin_day(instant)
    return day if instant >= berlin_time(day, GAS_DAY_START) else day - DAY


def gas_day_bounds(day: date) -> tuple[datetime, datetime]:
    """Start (inclusive) and end (exclusive), 23 to 25 hours apart."""
    return berlin_time(day, GAS_DAY_START), berlin_time(day + DAY, GAS_DAY_START)


class BalancingFristen(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None of these figures was checked against the KoV's text, so each is a setting."""

    nomint_time: _BerlinTime = time(13)
    nomres_time: _BerlinTime = time(15)  # a convention, not a rule
    rlm_allocation_time: _BerlinTime = time(12)  # § 46 KoV
    slp_allocation_time: _BerlinTime = time(12)
    monthly_sums_werktage: _Werktage = 12
    final_rlm_allocation_werktage: _Werktage = 14  # § 47 KoV

    def nomint(self, day: date) -> datetime:
        return berlin_time(day - DAY, self.nomint_time)

    def nomres(self, day: date) -> datetime:
        return berlin_time(day - DAY, self.nomres_time)

    def rlm_allocation(self, day: date) -> datetime:
        return berlin_time(day + DAY, self.rlm_allocation_time)

    def slp_allocation(self, day: date) -> datetime:
        return berlin_time(day - DAY, self.slp_allocation_time)

    def monthly_sums(self, month: date, calendar: Calendar) -> datetime:
        return end_of_day(calendar.after(month_end(month), self.monthly_sums_werktage))

    def final_rlm_allocation(self, month: date, calendar: Calendar) -> datetime:
        return end_of_day(calendar.after(month_end(month), self.final_rlm_allocation_werktage))


class GabiFristen(BalancingFristen, frozen=True, kw_only=True):
    """With the date of the Zuordnungsliste, which no process of GaBi Gas waits for."""

    zuordnungsliste_werktag: _Werktage = 16

    def zuordnungsliste(self, month: date, calendar: Calendar) -> datetime:
        return end_of_day(calendar.after(month_end(month, -1), self.zuordnungsliste_werktag))
