"""What an import's periods mean beside those of earlier imports and of processes."""

from datetime import date, datetime

from msgspec.structs import replace

from makoflow.domains.locations.records import Change, Stock
from makoflow.fristen import berlin_time

IMPORT = "import"


def imported(before: list[Change], stock: Stock, now: datetime) -> list[Change]:
    """A period counts from its start or its first import, so an old export undoes no later switch."""
    first_at = {(each.role, each.mp_id, each.day): each.at for each in before}
    rows = [
        replace(each, until=min(each.until or date.max, stock.since[each.role]))
        for each in before
        if each.day < stock.since.get(each.role, date.min)
    ]
    last: dict[str, Change] = {}
    for each in sorted(stock.periods, key=lambda each: each.beginn):
        at = first_at.get((each.role, each.mp_id, each.beginn)) or min(now, berlin_time(each.beginn))
        if (previous := last.get(each.role)) and (previous.mp_id, previous.until) == (
            each.mp_id,
            each.beginn,
        ):
            # Only the Bilanzkreis changes, which is no news of who supplies.
            at = previous.at
        last[each.role] = Change(
            kind="assign",
            role=each.role,
            mp_id=each.mp_id,
            day=each.beginn,
            until=each.ende,
            bilanzkreis=each.bilanzkreis,
            source=IMPORT,
            at=at,
        )
        rows.append(last[each.role])
    return sorted(rows, key=lambda each: (each.day, each.role))
