"""A month's Summenzeitreihen, from the partial sums and the profiles."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, func, select

from makoflow.projections.mabis.members import FEED_IN, PROFILE, VACANT, Group, group_named, profile_text
from makoflow.projections.mabis.months import Month, start_of
from makoflow.projections.mabis.parts import Numbers, counting, in_force
from makoflow.projections.mabis.shares import NORM_WH, Inputs, Share
from makoflow.projections.mabis.sums import unpacked
from makoflow.projections.mabis.tables import MEMBERS, RANKS, REFUSED, STRAYS, SUMS


class Gap(NamedTuple):
    location: str
    first: int
    end: int
    cause: str


class Run(NamedTuple):
    known: list[Decimal | None]
    """None for each quarter hour in which anything is lacking."""
    malos: int
    """The most that belong to it in any quarter hour."""

    @property
    def kwh(self) -> list[Decimal] | None:
        """None if anything is lacking."""
        values = [each for each in self.known if each is not None]
        return values if len(values) == len(self.known) else None


class _Alike(NamedTuple):
    """Members that differ only in their forecast."""

    span: slice
    profile: str | None
    number: int
    forecast: int


def _cause(share: Share, first: int, end: int) -> str:
    cause = "no true or substitute value"
    if share.group.register == PROFILE:
        if not share.member.profile:
            return "its profile or forecast is unknown; import it"
        cause = f"no value of {profile_text(share.member.profile)}"
    if blank := next((each for each in counting(share.parts, first, end) if each.is_blank), None):
        return f"{cause}, since the message {blank.number} is left out; ask {blank.partner} to replace it"
    return cause


class Settlement:
    """It sees the month as it stands when it is made, whatever the projection writes afterwards."""

    def __init__(self, connection: Connection, party: str, month: Month) -> None:
        self.month = month
        self._sums: dict[str, Numbers] = {}
        ranks, here = {}, (SUMS.c.partition == RANKS.c.partition) & (SUMS.c.party == party)
        # One statement, so that the sums are those of the cut.
        query = select(RANKS, SUMS.c.group, SUMS.c.data).outerjoin(SUMS, here & (SUMS.c.month == month.name))
        for partition, rank, group, data in connection.execute(query):
            ranks[partition] = rank
            if group:
                self._sums[group] = self._sums.get(group, 0) + unpacked(data)
        cut = [ranks.get(number, 0) for number in range(max(ranks, default=0) + 1)]
        self.inputs = Inputs(connection, party, month, cut)
        self._members: dict[str, list[_Alike]] = defaultdict(list)
        keys = MEMBERS.c.group, MEMBERS.c.first, MEMBERS.c.end, MEMBERS.c.profile
        counted = select(*keys, func.count(), func.sum(MEMBERS.c.forecast)).where(self.inputs.of_the_month)
        counted = counted.group_by(*keys).order_by(*keys[:3])
        for group, first, end, profile, number, forecast in connection.execute(counted):
            span = slice(max(first, month.first) - month.first, min(end, month.end) - month.first)
            self._members[group].append(_Alike(span, profile, number, int(forecast or 0)))

    @property
    def groups(self) -> list[Group]:
        return [group_named(name) for name in self._members if name != VACANT]

    def run(self, selection: Group) -> Run:
        """The selection names one Zeitreihentyp, so feed-in and withdrawal never meet."""
        size, is_complete = self.month.size, True
        sums, members = np.zeros((2, size), np.int64), np.zeros(size, np.int64)
        forecasts: defaultdict[str, Numbers] = defaultdict(lambda: np.zeros((2, size), np.int64))
        for name, alike in self._members.items():
            if selection.excludes(group := group_named(name)):
                continue
            is_complete &= not selection.unknown_in(group)
            sums += self._sums.get(name, 0)
            for each in alike:
                members[each.span] += each.number
                if each.profile:
                    forecasts[each.profile][:, each.span] += [[each.forecast], [each.number]]
        # Python's integers from here on: a product needs more than 64 bits.
        exact = sums[0].astype(object) * NORM_WH
        for stream, (forecast, number) in forecasts.items():
            profile = in_force(self.inputs.profile(stream), self.month.first, self.month.end)
            exact += forecast.astype(object) * profile.astype(object)
            sums[1] += number * (profile >= 0)
        known = [
            Decimal(f"{(each + NORM_WH // 2) // NORM_WH}E-3") if is_whole else None
            for each, is_whole in zip(exact, ((sums[1] == members) & is_complete).tolist(), strict=True)
        ]
        return Run(known, int(members.max()))

    def gaps(self, selection: Group) -> Iterator[Gap]:
        for each in self.inputs.shares(selection):
            member = each.member
            if unknown := selection.unknown_in(each.group):
                yield Gap(each.location, member.first, member.end, f"its {unknown[0]} is unknown; import it")
                continue
            edges = np.flatnonzero(np.diff(each.values < 0, prepend=False, append=False)) + member.first
            for first, end in edges.reshape(-1, 2).tolist():
                yield Gap(each.location, first, end, _cause(each, first, end))

    def doubts(self, selection: Group) -> list[str]:
        """About the scale of the profiles in the series."""
        chosen = (alike for name, alike in self._members.items() if not selection.excludes(group_named(name)))
        profiles = {each.profile for alike in chosen for each in alike if each.profile}
        return list(filter(None, map(self.inputs.doubt, sorted(profiles))))

    def left_out(self) -> Iterator[tuple[str, str]]:
        """Each location with values that enter no sum, and the cause."""
        connection, key = self.inputs.connection, {"party": self.inputs.party, "month": self.month.name}
        refused = select(REFUSED.c.location, REFUSED.c.number, REFUSED.c.cause).filter_by(**key)
        for location, number, cause in sorted(map(tuple, connection.execute(refused).all())):
            yield location, f"message {number}: {cause}"
        month, vacant = self.month, (MEMBERS.c.group == VACANT) & self.inputs.of_the_month
        spans = select(MEMBERS.c.stream, MEMBERS.c.first, MEMBERS.c.end).where(vacant)
        for stream, first, end in sorted(map(tuple, connection.execute(spans).all())):
            since, until = (
                start_of(each).date() for each in (max(first, month.first), min(end, month.end) - 1)
            )
            yield stream.partition(".")[2], f"its profile from {since} to {until}, while it has no supplier"
        keys, total = (STRAYS.c.location, STRAYS.c.register), func.sum(STRAYS.c.change)
        strays = select(*keys, total).filter_by(**key).group_by(*keys).having(total > 0).order_by(*keys)
        for location, register, count in connection.execute(strays).all():
            what = "feed-in" if register == FEED_IN else "withdrawal"
            yield location, f"{count} values of {what} while it is not assigned as a metered MaLo with {what}"
