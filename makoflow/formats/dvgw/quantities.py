"""Quantities period by period, as they stand on the wire: their energy, and the key that each belongs to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from makoflow.formats.dvgw.cases import ALOCAT, SSQNOT
from makoflow.formats.dvgw.fields import Art, Dvgw, Einheit, GasMenge, GasPosition
from makoflow.formats.values import BadValue
from makoflow.fristen.gas import gas_day, gas_day_bounds

HOUR = timedelta(hours=1)
day_of = lru_cache(maxsize=4096)(gas_day)


class Period(NamedTuple):
    art: Art
    beginn: datetime
    ende: datetime
    wert: Decimal
    einheit: Einheit
    segment: int | None = None
    """Where its QTY was read."""

    @property
    def kwh(self) -> Decimal:
        if self.einheit == "KW1":
            return self.wert * ((self.ende - self.beginn) // HOUR)
        if self.einheit == "KW2":
            return self.wert * (day_of(self.ende) - day_of(self.beginn)).days
        return self.wert


@lru_cache(maxsize=1024)
def bounds(first: date, last: date | None = None) -> tuple[datetime, datetime]:
    """Of those gas days, in UTC."""
    return gas_day_bounds(first)[0].astimezone(UTC), gas_day_bounds(last or first)[1].astimezone(UTC)


def periods(message: Dvgw, position: GasPosition) -> Iterator[Period]:
    """Raises `BadValue`."""
    whole = bounds(message.gastag, message.letzter_gastag)
    for menge in position.mengen:
        beginn, ende = (menge.beginn or whole[0]).astimezone(UTC), (menge.ende or whole[1]).astimezone(UTC)
        if len(menge.werte) == 1:
            yield Period(menge.art, beginn, ende, menge.werte[0], menge.einheit)
            continue
        if not menge.werte or len(menge.werte) * HOUR != ende - beginn:
            hours = f"{(ende - beginn) / HOUR:g} hours"
            raise BadValue(f"has {len(menge.werte)} values for {hours}; give one, or one for each hour")
        for wert in menge.werte:
            yield Period(menge.art, beginn, beginn := beginn + HOUR, wert, menge.einheit)


def packed(given: Iterable[Period]) -> list[GasMenge]:
    """Hours that follow each other share a `GasMenge`."""
    runs: list[list[Period]] = []
    for each in sorted(given, key=lambda each: each[:2]):
        last = runs[-1][-1] if runs else None
        if (
            last
            and (last.art, last.einheit, last.ende) == (each.art, each.einheit, each.beginn)
            and last.ende - last.beginn == each.ende - each.beginn == HOUR
        ):
            runs[-1].append(each)
        else:
            runs.append([each])
    return [
        GasMenge(
            art=run[0].art,
            einheit=run[0].einheit,
            werte=[each.wert for each in run],
            beginn=run[0].beginn,
            ende=run[-1].ende,
        )
        for run in runs
    ]


def energy(message: Dvgw, positions: Iterable[GasPosition] | None = None) -> dict[str, Decimal]:
    """In kWh by `art`, so that entry and exit stay apart. By default that of all positions."""
    sums: dict[str, Decimal] = defaultdict(Decimal)
    for position in message.positionen if positions is None else positions:
        for period in periods(message, position):
            sums[period.art] += period.kwh
    return dict(sums)


def by_day(period: Period) -> Iterator[tuple[date, Period]]:
    """Only a rate may span gas days, and it holds for each."""
    while (end := bounds(day := day_of(period.beginn))[1]) < period.ende:
        yield day, period._replace(ende=end)
        period = period._replace(beginn=end)
    yield day, period


def is_daily(message: Dvgw) -> bool:
    """Whether each of its gas days has keys of its own."""
    return message.case.format is not SSQNOT and not message.case.is_clearing


def key_of(message: Dvgw, position: GasPosition, day: date) -> str:
    if message.case.is_clearing:
        return message.clearingnummer or ""
    days = [day] if is_daily(message) else [day, message.letzter_gastag or day]
    values = (getattr(position, name) or "" for name in message.case.key)
    return "_".join([*map(str, days), *(each.replace("%", "%25").replace("_", "%5F") for each in values)])


def by_key(message: Dvgw) -> dict[str, Dvgw]:
    """For each key, the message with only what belongs to that. It must have no faults."""
    found: dict[tuple[date, str], list[GasPosition]] = defaultdict(list)
    is_cut = message.case.format is ALOCAT and is_daily(message) and message.days > 1
    for position in message.positionen:
        days: dict[date, list[Period]] = defaultdict(list)
        for period in periods(message, position):
            for day, part in by_day(period) if is_cut else [(message.gastag, period)]:
                days[day].append(part)
        for day, parts in days.items():
            found[day, key_of(message, position, day)].append(replace(position, mengen=packed(parts)))
    last = None if is_daily(message) else message.letzter_gastag
    return {
        key: replace(message, gastag=day, letzter_gastag=last, positionen=positions)
        for (day, key), positions in found.items()
    }
