"""The one source of wall-clock time, so that tests and the demo can move it."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def system_clock() -> datetime:
    return datetime.now(UTC)


def micros(instant: datetime) -> int:
    # Faster than dividing by a microsecond.
    span = instant - _EPOCH
    return (span.days * 86400 + span.seconds) * 1_000_000 + span.microseconds


class ShiftedClock:
    """Runs at the speed of the system clock, from wherever it was last set."""

    def __init__(self, start: datetime) -> None:
        self.set(start)

    def __call__(self) -> datetime:
        return system_clock() + self._shift

    def set(self, instant: datetime) -> None:
        self._shift = instant - system_clock()
