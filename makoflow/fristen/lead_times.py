"""Vorlauffristen: how long before its business date a message must be transmitted."""

from collections.abc import Mapping
from datetime import date, datetime, time

from msgspec import Struct

from makoflow.errors import Refusal
from makoflow.fristen.calendar import DAY, Calendar, add_months, berlin_time, end_of_day
from makoflow.fristen.shapes import UnknownFrist


class Lead(Struct, frozen=True, kw_only=True):
    """Counted back from the business date: months first, then Werktage, then calendar days."""

    months: int = 0
    werktage: int = 0
    days: int = 0
    clock: time = time.max
    first_of_month: bool = False

    def latest(self, day: date, calendar: Calendar) -> datetime:
        if self.first_of_month and day.day != 1:
            raise Refusal("not_first_of_month", f"{day} must be the first day of a month")
        last_day = calendar.before(add_months(day, -self.months), self.werktage) - self.days * DAY
        return berlin_time(last_day, self.clock)


class Retroactive(Struct, frozen=True):
    weeks: int
    werktage: int

    def latest(self, day: date, calendar: Calendar) -> datetime:
        return end_of_day(calendar.after(day + 7 * self.weeks * DAY, self.werktage))


class Waiting(Struct, frozen=True):
    """Counted forward from the ÜT, which differs from `Lead` when either day is no Werktag."""

    werktage: int

    def earliest(self, uet: date, calendar: Calendar) -> date:
        return calendar.after(uet, self.werktage)

    def latest(self, day: date, calendar: Calendar) -> datetime:
        return end_of_day(calendar.before(day + DAY, self.werktage) - DAY)


_Cases = Mapping[str | None, Lead | Retroactive | Waiting]

_GERAETEWECHSEL = Waiting(4)
_DAY_BEFORE_LAST_WERKTAG = Lead(werktage=1, days=1)
_A_MONTH = Lead(months=1, first_of_month=True)
_GAS_MOVE: _Cases = {"move-slp": Retroactive(6, 3), "move-rlm": Lead(days=1)}

# The case None is the usual one. A PID without it has no usual case.
_LEAD_TIMES: Mapping[tuple[int, ...], _Cases] = {
    # GPKE Teil 2
    (55001, 55007): {None: _DAY_BEFORE_LAST_WERKTAG},
    (55004,): {None: _DAY_BEFORE_LAST_WERKTAG, "eeg": _A_MONTH},
    (55077,): {"eeg": _A_MONTH, "ausfallverguetung": Lead(werktage=5, first_of_month=True)},
    (55013,): {None: Lead(werktage=1, clock=time(13))},
    (17115,): {None: Lead(werktage=6), "fixed-date": Lead(werktage=12)},
    (17116,): {None: Lead(werktage=3)},
    # GeLi Gas
    (44001,): {None: Lead(werktage=10), **_GAS_MOVE},
    (44004,): {None: Lead(werktage=7), **_GAS_MOVE},
    # WiM
    (55042, 44042): {None: Lead(werktage=15), "first-installation": Lead(werktage=7)},
    (55051, 44051): {None: Lead(werktage=20)},  # does not hold for a Stilllegung
    (55168, 44168): {None: Lead(werktage=5), "aufforderung": Lead(werktage=4)},
    (17009,): {None: _GERAETEWECHSEL},
    (17011,): {None: Lead(werktage=20)},
    (21029,): {None: Lead(months=3, werktage=3), "to-lf": Lead(months=3), "to-nb": Lead(months=3)},
    (27002,): {"to-lf": Lead(months=3), "to-nb": Lead(werktage=20)},
    # AWH Zum Modell 2, MaBiS
    (55238, 55242): {None: _A_MONTH},
    (55235, 55236): {None: Lead(werktage=5)},
}
LEAD_TIMES = {pid: cases for pids, cases in _LEAD_TIMES.items() for pid in pids}


def vorlauffrist(pid: int, day: date, calendar: Calendar, *, case: str | None = None) -> datetime:
    """The last instant at which `pid` may be transmitted for the business date `day`."""
    cases = LEAD_TIMES.get(pid, {})
    if case not in cases:
        known = ", ".join(name for name in cases if name) or "none"
        raise UnknownFrist(f"no lead time is known for PID {pid} in that case (its cases: {known})")
    return cases[case].latest(day, calendar)


def earliest_verpflichtungsanfrage(end: date, calendar: Calendar) -> date:
    """55168 and 44168 are the only messages that can also be too early."""
    return calendar.before(end, 8)


def earliest_geraetewechsel(announced: date, calendar: Calendar) -> date:
    """The first day on which a meter may be changed after 17009."""
    return _GERAETEWECHSEL.earliest(announced, calendar)
