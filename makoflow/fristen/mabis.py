"""The MaBiS windows (Kap. 3.10, Tabelle 2). Bounds are inclusive and measured by arrival at the BIKO."""

from datetime import date
from typing import Literal

from msgspec import Struct

from makoflow.fristen.calendar import Calendar, month_end
from makoflow.fristen.shapes import UnknownFrist

Series = Literal["BG-SZR", "BK-SZR", "AAÜZ", "LF-AASZR", "DZÜ"]
Run = Literal["BKA", "KBKA"]

_LAST_ERSTAUFSCHLAG = {"BG-SZR": 10, "BK-SZR": 12, "AAÜZ": 12, "LF-AASZR": 12}


class Days(Struct, frozen=True):
    first: date
    last: date

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last


class Result(Struct, frozen=True):
    due: date
    data_as_of: date


class Bilanzierungsmonat:
    """The month that contains `day`."""

    def __init__(self, day: date, calendar: Calendar) -> None:
        self._day = day
        self._calendar = calendar

    def werktag(self, n: int, month: int = 1) -> date:
        """The n-th Werktag from the start of the `month`-th following month."""
        return self._calendar.after(self.end_of(month - 1), n)

    def end_of(self, month: int) -> date:
        return month_end(self._day, month)

    def erstaufschlag(self, series: Series) -> Days | None:
        if series == "DZÜ":
            return None
        return Days(self.werktag(1), self.werktag(_last_erstaufschlag(series)))

    def clearing(self, series: Series, run: Run) -> Days:
        match series, run:
            case "DZÜ", "BKA":
                return Days(self.werktag(31), self.werktag(34))
            case "DZÜ", "KBKA":
                return Days(self.werktag(1, month=8), self.werktag(8, month=8))
            case _, "BKA":
                return Days(self.werktag(_last_erstaufschlag(series) + 1), self.werktag(30))
            case _, "KBKA" if series in _LAST_ERSTAUFSCHLAG:
                return Days(self.werktag(31), self.end_of(7))
            case _:
                raise UnknownFrist(f"no clearing window is known for {series} in the {run}")

    def preliminary(self, run: Run) -> Result:
        if run == "BKA":
            return Result(self.werktag(18), self.werktag(15))
        return Result(self.werktag(8, month=5), self.end_of(4))

    def final(self, run: Run) -> Result:
        if run == "BKA":
            return Result(self.werktag(42), self.werktag(30))
        return Result(self.end_of(8), self.end_of(7))


def _last_erstaufschlag(series: Series) -> int:
    if series not in _LAST_ERSTAUFSCHLAG:
        raise UnknownFrist(f"no window is known for the series {series}")
    return _LAST_ERSTAUFSCHLAG[series]
