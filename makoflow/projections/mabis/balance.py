"""A Bilanzkreis's balance, from the series that the BIKO has forwarded, priced with its 27001."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal, localcontext
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from makoflow.errors import Refusal
from makoflow.formats.messages.mscons import MessRegister, values_of
from makoflow.formats.quarter_hour_file import read_quarter_hours
from makoflow.projections.mabis import facts
from makoflow.projections.mabis.facts import Transfer, Version, Zaehlpunkt, kwh
from makoflow.projections.mabis.members import FEED_IN
from makoflow.projections.mabis.months import SECONDS, Month, start_of
from makoflow.projections.mabis.parts import register_of

_WHOLE, _PART = "BK-SZR-B-RZ", "BK-SZR-B-BG"
_OF_A_BILANZKREIS = ("BK-SZR-A", _WHOLE, _PART, "AAÜZ-LF", "AAÜZ-NB")
_SETTLING = ("abrechnungsdaten", "abrechnungsdaten_kbka", "abgerechnet", "abgerechnet_kbka")


class Balance(NamedTuple):
    kwh: list[Decimal]
    """Above zero, the Bilanzkreis has a surplus."""
    prices: list[Decimal]
    euros: list[Decimal]
    """Above zero, the BIKO pays. Nothing is rounded."""
    versions: list[Version]


def read_schedule(data: bytes, month: Month) -> list[Decimal]:
    """The sum of the file's columns."""
    table = read_quarter_hours(data, signed=True)
    skipped = month.first - int(table.start.timestamp()) // SECONDS
    rows = list(zip(*table.wh.values(), strict=True))[skipped : skipped + month.size]
    if skipped < 0 or len(rows) < month.size:
        raise Refusal("schedule_invalid", f"the Fahrplan does not cover all of {month.name}")
    return [Decimal(f"{sum(row)}E-3") for row in rows]


def balance(
    connection: Connection,
    party: str,
    month: Month,
    bilanzkreis: str,
    regelzone: str | None = None,
    schedule: Sequence[Decimal] | None = None,
) -> Balance:
    """`schedule` is what the Bilanzkreis has bought, less what it has sold."""
    known = facts.versions(connection, party, month)
    points = counted(facts.zaehlpunkte(connection, party, month), known, bilanzkreis, regelzone)
    if len(zones := sorted({each.beschreibung.regelzone for each in points})) != 1:
        if zones:
            raise Refusal("regelzone_needed", f"--regelzone must name one of {', '.join(zones)}")
        raise Refusal("series_unknown", f"{bilanzkreis[:35]} has no active Zählpunkt in {month.name}")
    chosen = [_settling(each, known) for each in points]
    if lacking := [point.id for point, version in zip(points, chosen, strict=True) if not version]:
        raise Refusal(
            "series_missing", f"{month.name} has no series with Abrechnungsdaten for {', '.join(lacking)}"
        )
    used, prices = list(filter(None, chosen)), _prices(connection, party, month, zones[0])
    with localcontext(prec=100):
        total = list(schedule or [Decimal(0)] * month.size)
        moved = facts.transfers(connection, party, month, {each.partner for each in points})
        series = (_signed(point, version, bilanzkreis) for point, version in zip(points, used, strict=True))
        for sign, values in chain(*series, _transferred(moved, month, bilanzkreis)):
            total = [old + sign * new for old, new in zip(total, values, strict=True)]
        euros = [(energy * price).scaleb(-3) for energy, price in zip(total, prices, strict=True)]
    return Balance(total, prices, euros, used)


def counted(
    active: list[Zaehlpunkt], known: list[Version], bilanzkreis: str, regelzone: str | None
) -> list[Zaehlpunkt]:
    """A series for the Regelzone already holds those for its Bilanzierungsgebiete.

    Once the BKV checks these, only they get a Datenstatus (E_0042, E_0043), and so they replace it.
    """
    found = {
        each.id: each
        for each in active
        if (said := each.beschreibung).art in _OF_A_BILANZKREIS
        and bilanzkreis in (said.bilanzkreis, said.bilanzkreis_von)
        and regelzone in (None, said.regelzone)
        and not each.own
    }.values()
    checked = {each.zaehlpunkt for each in known if each.check}

    def subject(point: Zaehlpunkt) -> tuple[str, str]:
        return point.beschreibung.regelzone, point.beschreibung.zeitreihentyp

    parts = {subject(each) for each in found if each.beschreibung.art == _PART and each.id in checked}
    whole = {subject(each) for each in found if each.beschreibung.art == _WHOLE} - parts
    return [each for each in found if each.beschreibung.art != (_PART if subject(each) in whole else _WHOLE)]


def _settling(point: Zaehlpunkt, known: list[Version]) -> Version | None:
    own = (each for each in reversed(known) if (each.zaehlpunkt, each.partner) == (point.id, point.partner))
    return next((each for each in own if each.status in _SETTLING), None)


def _signed(point: Zaehlpunkt, version: Version, bilanzkreis: str) -> Iterator[tuple[int, list[Decimal]]]:
    said = point.beschreibung
    for each in (MessRegister(obis=version.obis, reihe=version.reihe), *version.weitere):
        if not each.reihe or each.reihe.count != version.reihe.count:
            raise Refusal("series_invalid", f"{point.id} has a register that does not cover the month")
        if said.art in ("AAÜZ-LF", "AAÜZ-NB"):
            yield (said.bilanzkreis == bilanzkreis) - (said.bilanzkreis_von == bilanzkreis), kwh(each.reihe)
        elif register := register_of(each.obis):
            yield 1 if register == FEED_IN else -1, kwh(each.reihe)
        else:
            raise Refusal("series_invalid", f"the OBIS code {each.obis} of {point.id} names no direction")


def _transferred(
    transfers: list[Transfer], month: Month, bilanzkreis: str
) -> Iterator[tuple[int, list[Decimal]]]:
    """Each EEG transfer to or from the Bilanzkreis. For a quarter hour, the highest version counts."""
    found: defaultdict[tuple[int, str], dict[int, Decimal | None]] = defaultdict(dict)
    for each in transfers:
        said = each.lokation
        sign = (said.bilanzkreis_an == bilanzkreis) - (said.bilanzkreis_von == bilanzkreis)
        for register in said.register if sign else ():
            name = (
                f"{each.pid} of {said.zeitreihentyp} ({register.obis}) in {said.meldepunkt} "
                f"from {said.bilanzkreis_von} to {said.bilanzkreis_an}"
            )
            for start, end, value, _ in values_of(register):
                first, last = (int(at.timestamp()) if at else 0 for at in (start, end))
                is_aligned = last - first == SECONDS and not first % SECONDS
                for quarter in range(max(first // SECONDS, month.first), min(-(-last // SECONDS), month.end)):
                    found[sign, name][quarter] = value if is_aligned else None
    for (sign, name), given in found.items():
        values = [value for _, value in sorted(given.items()) if value is not None]
        if len(values) < month.size:
            raise Refusal("series_invalid", f"the {name} lacks quarter hours; ask the BIKO for a new version")
        yield sign, values


def _prices(connection: Connection, party: str, month: Month, regelzone: str) -> list[Decimal]:
    found: dict[int, Decimal] = {}
    for each in facts.prices(connection, party, month, regelzone):
        (first, early), (end, late) = (
            divmod(int(at.timestamp()), SECONDS) for at in (each.beginn, each.ende)
        )
        quarters = range(max(first, month.first), min(end, month.end))
        if early or late or any(quarter in found for quarter in quarters):
            raise Refusal(
                "prices_invalid", f"the price from {start_of(first)} is misaligned or overlaps another"
            )
        found |= dict.fromkeys(quarters, each.preis)
    if lacking := [quarter for quarter in range(month.first, month.end) if quarter not in found]:
        text = f"no 27001 of {regelzone} prices {len(lacking)} quarter hours, from {start_of(lacking[0])} on"
        raise Refusal("prices_missing", text)
    return [found[quarter] for quarter in range(month.first, month.end)]
