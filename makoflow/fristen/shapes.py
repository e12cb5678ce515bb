"""The ways in which a Frist is counted. The ÜT is the Berlin date of receipt, whatever the weekday."""

from datetime import UTC, date, datetime, time, timedelta

from msgspec import Struct

from makoflow.errors import Refusal
from makoflow.fristen.calendar import (
    DAY,
    SATURDAY,
    Calendar,
    berlin_day,
    berlin_time,
    end_of_day,
    in_berlin,
    month_end,
)


class UnknownFrist(Refusal):
    """No regulation that we know fixes this Frist. That never means unlimited."""

    def __init__(self, text: str) -> None:
        super().__init__("frist_unknown", text)


class Shape(Struct, frozen=True):
    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        """The last punctual instant. `day` is the business date, for shapes that count from one."""
        raise NotImplementedError


class At(Shape, frozen=True):
    werktage: int
    clock: time

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        return berlin_time(calendar.after(berlin_day(received), self.werktage), self.clock)

    def __str__(self) -> str:
        if not self.werktage:
            return f"{self.clock:%H:%M} on the day of receipt"
        return f"{self.clock:%H:%M} on Werktag {self.werktage} after receipt"


class Same(Shape, frozen=True):
    """The regulation says only "am ÜT"; rolling over to the next Werktag is our reading."""

    clock: time

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        uet = berlin_day(received)
        in_time = calendar.is_werktag(uet) and received < berlin_time(uet, self.clock)
        return berlin_time(uet if in_time else calendar.after(uet, 1), self.clock)

    def __str__(self) -> str:
        return f"the next {self.clock:%H:%M} on a Werktag"


class End(Shape, frozen=True):
    werktage: int

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        return end_of_day(calendar.after(berlin_day(received), self.werktage))

    def __str__(self) -> str:
        return f"end of Werktag {self.werktage} after receipt" if self.werktage else "end of the same day"


class Werktage(Shape, frozen=True):
    """Counted from the ÜZ, and running only on Werktage."""

    werktage: int

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        uet = berlin_day(received)
        clock = in_berlin(received).time() if calendar.is_werktag(uet) else time.max
        return berlin_time(calendar.after(uet, self.werktage), clock)

    def __str__(self) -> str:
        return f"the time of receipt on Werktag {self.werktage} after it"


class Elapsed(Shape, frozen=True):
    """Runs through weekends, holidays and clock changes."""

    minutes: int

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        return in_berlin(in_berlin(received).astimezone(UTC) + timedelta(minutes=self.minutes))

    def __str__(self) -> str:
        return f"{self.minutes} minutes after receipt"


class NextDay(Shape, frozen=True):
    clock: time

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        return berlin_time(berlin_day(received) + DAY, self.clock)

    def __str__(self) -> str:
        return f"{self.clock:%H:%M} on the next day"


class UnlessSaturday(Shape, frozen=True):
    usual: Shape
    saturday: Shape

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        shape = self.saturday if berlin_day(received).weekday() == SATURDAY else self.usual
        return shape.due(received, calendar)

    def __str__(self) -> str:
        return f"{self.usual}; received on a Saturday, {self.saturday}"


class Before(Shape, frozen=True):
    werktage: int
    business_date: str

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        return end_of_day(calendar.before(_given(day, self.business_date), self.werktage))

    def __str__(self) -> str:
        steps = f"Werktag {self.werktage} before " if self.werktage else ""
        return f"end of {steps}the {self.business_date}"


class EndOrAfterPeriod(Shape, frozen=True):
    werktage: int

    def due(self, received: datetime, calendar: Calendar, day: date | None = None) -> datetime:
        start = max(berlin_day(received), month_end(_given(day, "last day of the requested period")))
        return end_of_day(calendar.after(start, self.werktage))

    def __str__(self) -> str:
        return f"end of Werktag {self.werktage} after receipt or after the period's last month, if later"


def _given(day: date | None, name: str) -> date:
    if day is None:
        raise UnknownFrist(f"this Frist counts from the {name}; give that date")
    return day
