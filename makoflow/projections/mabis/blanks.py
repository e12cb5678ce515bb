"""A message that cannot count still says that the values before it are out of date. It leaves a blank."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from makoflow.formats.messages.mscons_parts import values_of
from makoflow.projections.mabis.months import EARLIEST, LATEST, SECONDS, YEAR, by_month
from makoflow.projections.mabis.parts import MISSING, Part, typed

Period = tuple[datetime | None, datetime | None]


def blanks(
    registers: Sequence[dict[str, Any]], usable: Sequence[Part], whole: Period, received: datetime
) -> Iterator[tuple[int, int, bytes]]:
    """Runs over each quarter hour that the registers touch, and for which their message has nothing `usable`.

    A value without a period stands for the `whole`. Since one value may name centuries, they reach only
    from two years before the receipt to two years after it.
    """
    now = int(received.timestamp()) // SECONDS
    low, high = max(now - 2 * YEAR, EARLIEST), min(now + 2 * YEAR, LATEST)
    is_blank = np.zeros(max(high - low, 0), bool)
    periods = {row[:2] if all(row[:2]) else whole for each in registers for row in values_of(typed(each))}
    for period in periods:
        if seconds := [int(each.timestamp()) for each in period if each]:
            first = min(seconds) // SECONDS
            end = max(-(-max(seconds) // SECONDS), first + 1)
            is_blank[max(first - low, 0) : max(end - low, 0)] = True
    for part in usable:
        is_blank[max(part.first - low, 0) : max(part.end - low, 0)] = False
    edges = np.flatnonzero(np.diff(is_blank, prepend=False, append=False)) + low
    for span in edges.reshape(-1, 2).tolist():
        for _, first, end in by_month(*span):
            yield first, end, np.full(end - first, MISSING, "<i1").tobytes()
