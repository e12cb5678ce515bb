"""What the day of arrival means for a kind of series."""

from datetime import date, datetime

from makoflow.domains.mabis.series import first_of
from makoflow.fristen import Bilanzierungsmonat, Calendar, berlin_day, end_of_day
from makoflow.fristen.mabis import Run, Series


class Windows:
    """A day that is no Werktag belongs to the window that follows it."""

    def __init__(self, series: Series, monat: str, calendar: Calendar) -> None:
        self.month = Bilanzierungsmonat(first_of(monat), calendar)
        self._erstaufschlag = self.month.erstaufschlag(series)
        self._bka, self._kbka = self.month.clearing(series, "BKA"), self.month.clearing(series, "KBKA")

    @property
    def closing(self) -> datetime:
        return end_of_day(self._kbka.last)

    def is_before(self, at: datetime) -> bool:
        return bool(self._erstaufschlag and berlin_day(at) < self._erstaufschlag.first)

    def is_erstaufschlag(self, at: datetime) -> bool:
        return bool(self._erstaufschlag and berlin_day(at) <= self._erstaufschlag.last)

    def run(self, at: datetime) -> Run | None:
        """The run for which something that arrives then counts. None outside every window."""
        day: date = berlin_day(at)
        if not self._erstaufschlag:
            return "BKA" if day in self._bka else "KBKA" if day in self._kbka else None
        return "BKA" if day <= self._bka.last else "KBKA" if day <= self._kbka.last else None

    def last_of(self, run: Run) -> datetime:
        return end_of_day((self._bka if run == "BKA" else self._kbka).last)

    def end_of_run(self, at: datetime) -> datetime:
        """What arrives after that counts for a later run than at `at`, or for none."""
        return last if at <= (last := self.last_of("BKA")) else self.closing

    def end_of_filing(self, at: datetime) -> datetime:
        """Likewise for a series, which after the Erstaufschlag is settled only once it is confirmed."""
        if self._erstaufschlag and self.is_erstaufschlag(at):
            return end_of_day(self._erstaufschlag.last)
        return self.end_of_run(at)

    def result(self, run: Run) -> datetime:
        return end_of_day(self.month.final(run).due)
