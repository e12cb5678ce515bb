"""Profiles also circulate in W, in kW and for 1,000 kWh a year, and every sum would be off by that."""

from typing import NamedTuple

_YEAR_QUARTERS, _YEAR_KWH = 365 * 96, 1_000_000


class Scale(NamedTuple):
    """What a profile adds up to. Weather moves a year by less than half, but a part of one by far more."""

    wh: int
    quarters: int

    @property
    def _years(self) -> float:
        return self.quarters / _YEAR_QUARTERS

    @property
    def _rate(self) -> float:
        return self.wh / 1000 / self._years / _YEAR_KWH

    @property
    def is_wrong(self) -> bool:
        return self.wh / 1000 > 2 * _YEAR_KWH * max(self._years, 1) or (self._years >= 1 and self._rate < 0.5)

    @property
    def is_doubtful(self) -> bool:
        return self.quarters >= 96 and not 0.1 < self._rate < 3

    def __str__(self) -> str:
        return f"comes to {self._rate * _YEAR_KWH:,.0f} kWh a year"
