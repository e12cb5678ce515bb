"""How a MaLo is balanced, by its imported rows and its Abrechnungsdaten. For each day, the later counts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime

from msgspec.structs import replace

from makoflow.domains.locations.cells import ALWAYS
from makoflow.domains.locations.records import Abrechnungsdaten, Bilanzierung, Change, Location, Zeitscheibe
from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN

_UNKNOWN = Bilanzierung(beginn=ALWAYS, zeitreihentyp="", bilanzierungsgebiet="", aggregation="")
_NEVER = datetime.min.replace(tzinfo=UTC)

_Said = tuple[Abrechnungsdaten, Zeitscheibe]


def merged(state: Location, rows: Sequence[Bilanzierung], now: datetime) -> list[Bilanzierung]:
    """A row counts from its first import, so a repeat undoes no message, unless that has left a lack."""
    is_whole = not any(each.nb and _lacks(each) for each in in_force(state))
    first_at = {replace(each, at=None): each.at for each in state.bilanzierung if is_whole}
    found = [each for each in state.bilanzierung if each.beginn < rows[0].beginn]
    for each in rows:
        if not found or state.abrechnungsdaten or replace(found[-1], beginn=each.beginn, at=None) != each:
            found.append(replace(each, at=first_at.get(each, now)))
    return found


def _lacks(row: Bilanzierung) -> bool:
    typ = ZEITREIHENTYPEN.get(row.zeitreihentyp)
    return not typ or not (typ.is_metered or row.profil)


def suppliers(reports: Sequence[Abrechnungsdaten]) -> Iterator[Change]:
    """An ÜNB hears of a switch in no other way. Days without data go to the MP-ID "", which is nobody."""
    reports = [each for each in reports if each.assigns]
    standing = _standing(reports)
    for report in reports:
        for each in report.zeitscheiben:
            if not each.daten or each.lf:
                yield _assigning(report, each)
            if not each.daten:
                # That an NB has no data says nothing against the NB that has taken the MaLo over.
                for its, other in standing:
                    is_within = each.beginn <= other.beginn < (each.ende or date.max)
                    if its.partner != report.partner and other.lf and is_within:
                        yield _assigning(report, other)


def _assigning(report: Abrechnungsdaten, said: Zeitscheibe) -> Change:
    return Change(
        kind="assign",
        role="LF",
        mp_id=said.lf or "",
        day=said.beginn,
        until=said.ende,
        bilanzkreis=said.daten.bilanzkreis if said.daten else None,
        source=report.source,
        at=report.at,
    )


def in_force(state: Location) -> list[Bilanzierung]:
    """Empty without Abrechnungsdaten, since the imported rows then say it all."""
    if not (said := _standing(state.abrechnungsdaten)):
        return []
    imported = {each.beginn: each for each in state.bilanzierung}
    spans = [(each.beginn, each.ende) for _, each in said]
    spans += [(each.beginn, each.ende) for each in state.periods if each.role == "LF"]
    days = {ALWAYS, *imported, *(day for span in spans for day in span if day)}
    rows: list[Bilanzierung] = []
    base = next(iter(state.bilanzierung), _UNKNOWN)
    for day in sorted(days):
        base = imported.get(day, base)
        row = replace(base, beginn=day, at=None)
        for report, each in said:
            if each.daten and each.beginn <= day < (each.ende or date.max):
                if report.at >= (base.at or _NEVER):
                    row = _laid_over(row, each.daten, report)
                if each.daten.bilanzkreis and _rebooks(state, report, each, day):
                    row = replace(row, bilanzkreis=each.daten.bilanzkreis)
        if not rows or replace(rows[-1], beginn=day) != row:
            rows.append(row)
    return rows


def _standing(reports: Sequence[Abrechnungsdaten]) -> list[_Said]:
    """From the oldest on. A slice replaces what the same partner was told, or has told us, of its days."""
    by_partner = defaultdict[str, list[_Said]](list)
    for report in sorted(reports, key=lambda each: each.at):
        for new in report.zeitscheiben:
            kept = [(its, rest) for its, old in by_partner[report.partner] for rest in _beside(old, new)]
            by_partner[report.partner] = [*kept, (report, new)]
    return sorted((each for said in by_partner.values() for each in said), key=lambda each: each[0].at)


def _beside(old: Zeitscheibe, new: Zeitscheibe) -> Iterator[Zeitscheibe]:
    if old.beginn < new.beginn:
        yield replace(old, ende=min(old.ende or date.max, new.beginn))
    if new.ende and new.ende < (old.ende or date.max):
        yield replace(old, beginn=max(old.beginn, new.ende))


def _laid_over(row: Bilanzierung, given: Bilanzierung, report: Abrechnungsdaten) -> Bilanzierung:
    """An LF is not told the Spannungsebene, and an ÜNB not who aggregates."""
    return replace(
        given,
        beginn=row.beginn,
        bilanzierungsgebiet=given.bilanzierungsgebiet or row.bilanzierungsgebiet,
        aggregation=given.aggregation or row.aggregation or ("ÜNB" if report.assigns else ""),
        spannungsebene=given.spannungsebene or row.spannungsebene,
        bilanzkreis=row.bilanzkreis,
    )


def _rebooks(state: Location, report: Abrechnungsdaten, said: Zeitscheibe, day: date) -> bool:
    """The Bilanzkreis is that supplier's alone, and not that of a supply which began and was agreed later."""
    period = next((each for each in state.periods if each.role == "LF" and each.holds_on(day)), None)
    if report.assigns or not period or period.mp_id != said.lf:
        return False
    key = "LF", period.mp_id, period.beginn
    agreed = (each.at for each in state.changes if (each.role, each.mp_id, each.day) == key)
    return period.beginn <= report.beginn or max(agreed, default=_NEVER) <= report.at
