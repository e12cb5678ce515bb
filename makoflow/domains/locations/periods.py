"""Who is assigned when. It follows from the changes by their times, whatever the order of their arrival."""

from collections.abc import Iterable, Iterator
from datetime import date

from msgspec.structs import replace

from makoflow.domains.locations.records import Change, Period


def periods_of(changes: Iterable[Change]) -> list[Period]:
    periods: list[Period] = []
    for change in sorted(changes, key=lambda each: each.at):
        if change.kind == "fill":
            taken = taken_from(periods, change.role, change.day)
            if taken == change.day:
                continue
            change = replace(
                change, kind="assign", until=min(filter(None, (taken, change.until)), default=None)
            )
        periods = [kept for period in periods for kept in _left_of(period, change)]
        if change.kind == "assign":
            periods.append(
                Period(
                    role=change.role,
                    mp_id=change.mp_id,
                    beginn=change.day,
                    ende=change.until,
                    bilanzkreis=change.bilanzkreis,
                )
            )
    return sorted((each for each in periods if each.mp_id), key=lambda each: (each.role, each.beginn))


def taken_from(periods: Iterable[Period], role: str, day: date) -> date | None:
    """The first day from that one on with somebody in the role."""
    later = (each for each in periods if each.role == role and (not each.ende or each.ende > day))
    return min((max(each.beginn, day) for each in later), default=None)


def _left_of(period: Period, change: Change) -> Iterator[Period]:
    is_meant = period.role == change.role and (change.kind == "assign" or period.mp_id == change.mp_id)
    if not is_meant:
        yield period
    elif period.beginn < change.day:
        yield (
            replace(period, ende=change.day)
            if period.holds_on(change.day) and change.kind != "void"
            else period
        )
    elif period.beginn > change.day and (
        change.kind != "assign" or (change.until and change.until <= period.beginn)
    ):
        yield period
