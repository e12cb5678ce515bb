"""What an opening message asks of its receiver's stock."""

from datetime import date
from typing import Any

from makoflow.domains.shapes.fristen import day_of
from makoflow.formats.messages.mscons import Mscons
from makoflow.formats.messages.mscons_parts import values_of
from makoflow.routes import Check

_DATES = ("beginn", "ende", "termin", "aenderung_zum", "geplanter_beginn")


def stock_check(message: Any, today: date, *, assigned: bool) -> Check | None:
    """The assignment must reach to the message's earliest date."""
    dates = [getattr(message, name, None) for name in _DATES]
    dates += [each.von for each in getattr(message, "zeitraeume", ())]
    if isinstance(message, Mscons):
        if len(message.lokationen) != 1 or message.bezug:
            # One unknown location must not cost the values of the others, and a Storno has no period.
            return None
        dates = [next(values_of(each), [None])[0] for each in message.lokationen[0].register]
    if not message.location:
        return None
    since = min([today, *filter(None, map(day_of, dates))])
    return Check(location=message.location, since=since, assigned=assigned)
