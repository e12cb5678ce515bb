"""When CONTRL, APERAK and the Redispatch ACK are owed (CONTRL AHB 1.0, APERAK AHB 1.1).

The windows count from the receipt of the interchange. Between Sparten the receiver's decides.
"""

from datetime import date, datetime, time
from typing import Literal

from msgspec import Struct

from makoflow.fristen.calendar import DAY, Calendar, berlin_day, berlin_time
from makoflow.fristen.shapes import At, Elapsed, End, NextDay, Shape, UnlessSaturday

Sparte = Literal["strom", "gas"]

REDISPATCH_ACK = Elapsed(3)

_URGENT_TYPES = ("UTILMD", "ORDERS")
_GAS_INITIALPROZESSE = (44001, 44016, 44039, 44042)
_SIX_HOURS = Elapsed(6 * 60)
_NEXT_WERKTAG_NOON = At(1, time(12))


class Window(Struct, frozen=True):
    shape: Shape
    on_error_only: bool

    def due(self, received: datetime, calendar: Calendar) -> datetime:
        """Lateness is tolerated from 18:00 before a format changeover to the end of its first day."""
        due = self.shape.due(received, calendar)
        for month in (4, 10):
            changeover = date(berlin_day(due).year, month, 1)
            tolerated_until = berlin_time(changeover + DAY)
            if berlin_time(changeover - DAY, time(18)) <= due < tolerated_until:
                return tolerated_until
        return due


def contrl_window(sparte: Sparte, message_type: str) -> Window | None:
    """None if that message is never answered with a CONTRL."""
    if message_type == "CONTRL":
        return None
    if sparte == "gas":
        return Window(Elapsed(45) if message_type == "ALOCAT" else _SIX_HOURS, on_error_only=False)
    urgent = message_type in _URGENT_TYPES
    return Window(UnlessSaturday(Elapsed(15), _SIX_HOURS) if urgent else _SIX_HOURS, on_error_only=True)


def aperak_window(sparte: Sparte, message_type: str, pid: int | None = None) -> Window | None:
    """None if that message is never answered with an APERAK."""
    if message_type in ("APERAK", "CONTRL"):
        return None
    if sparte == "gas":
        return Window(End(3) if pid in _GAS_INITIALPROZESSE else _NEXT_WERKTAG_NOON, on_error_only=True)
    if message_type in _URGENT_TYPES:
        return Window(UnlessSaturday(Elapsed(45), NextDay(time(12))), on_error_only=False)
    return Window(_NEXT_WERKTAG_NOON, on_error_only=False)
