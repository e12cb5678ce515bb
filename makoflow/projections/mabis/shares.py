"""The MaLos behind a series, one by one, as they stood at a cut."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, select

from makoflow.projections.mabis.inputs import MEMBER, Cut, cancellations, member_at, parts_of
from makoflow.projections.mabis.members import PROFILE, Group, Member, group_named, profile_text
from makoflow.projections.mabis.months import YEAR, Month
from makoflow.projections.mabis.parts import Numbers, Part, counting, in_force, scale_of, uncancelled
from makoflow.projections.mabis.tables import MEMBERS

NORM_WH = 10**9
"""A profile is that of 1,000,000 kWh a year."""

_CHUNK = 500


class Share(NamedTuple):
    """What one MaLo gives while it is one member."""

    location: str
    member: Member
    """Cut down to the quarter hours that were asked for."""
    parts: Sequence[Part]
    """Its load curve's, or its profile's."""

    @property
    def group(self) -> Group:
        return group_named(self.member.group)

    @property
    def values(self) -> Numbers:
        return in_force(self.parts, self.member.first, self.member.end)

    @property
    def missing(self) -> int:
        return int(np.count_nonzero(self.values < 0))

    @property
    def sources(self) -> list[str]:
        """The sender and number of each message that has a value in force."""
        return [f"{each.partner}/{each.number}" for each in counting(self.parts, *self.member[:2])]

    @property
    def kwh(self) -> Decimal:
        """Exact, and of the values that are there."""
        wh = int(np.maximum(self.values, 0).sum(dtype=np.int64))
        forecast = self.member.forecast
        return Decimal(f"{wh}E-3" if forecast is None else f"{wh * forecast}E-12")


class Inputs:
    """One party's, in one month."""

    def __init__(self, connection: Connection, party: str, month: Month, cut: Cut) -> None:
        self.connection, self.party, self.month, self.cut = connection, party, month, cut
        self.of_the_month = (
            (MEMBERS.c.party == party) & (MEMBERS.c.first < month.end) & (MEMBERS.c.end > month.first)
        ) & member_at(cut)
        self._profiles: dict[str, list[Part]] = {}

    def profile(self, stream: str) -> list[Part]:
        if stream not in self._profiles:
            month = self.month
            self._profiles[stream] = parts_of(self.connection, [stream], month.first, month.end, self.cut)[
                stream
            ]
        return self._profiles[stream]

    def doubt(self, stream: str) -> str | None:
        """Why the month's profile may have the wrong scale. Each import or message is judged as a whole."""
        first, end = self.month.first, self.month.end
        around = parts_of(self.connection, [stream], first - YEAR, end + YEAR, self.cut)[stream]
        for part in counting(self.profile(stream), first, end):
            whole = [each for each in around if each.input == part.input and not each.is_blank]
            if (scale := scale_of(whole)).is_doubtful:
                return f"{profile_text(stream)} {scale} at the rate of its version {part.number}"
        return None

    def members(self, selection: Group) -> list[tuple[str, Member]]:
        """With those that may belong to it, because something is unknown of them."""
        names = self.connection.scalars(select(MEMBERS.c.group).distinct().where(self.of_the_month))
        groups = [name for name in names if not selection.excludes(group_named(name))]
        query = select(MEMBERS.c.stream, *MEMBER).where(self.of_the_month, MEMBERS.c.group.in_(groups))
        return sorted((stream, Member(*fields)) for stream, *fields in self.connection.execute(query).all())

    def shares(
        self, selection: Group, span: tuple[int, int] | None = None, *, with_data: bool = True
    ) -> Iterator[Share]:
        first, end = span or (self.month.first, self.month.end)
        members = [each for each in self.members(selection) if each[1].first < end and first < each[1].end]
        for start in range(0, len(members), _CHUNK):
            chunk = members[start : start + _CHUNK]
            metered = {stream for stream, member in chunk if not member.profile}
            parts = parts_of(self.connection, metered, first, end, self.cut, with_data=with_data)
            cancelled = cancellations(self.connection, metered, self.cut)
            for stream, member in chunk:
                register = group_named(member.group).register
                if register == PROFILE:
                    own = self.profile(member.profile or "")
                else:
                    own = [
                        each
                        for each in uncancelled(parts[stream], cancelled[stream])
                        if each.register == register
                    ]
                member = member._replace(first=max(first, member.first), end=min(end, member.end))
                yield Share(stream.partition(".")[2], member, own)

    def digest(self, selection: Group) -> str:
        """A hash of the members and of the messages behind their values, and then the cut."""
        hashed = sha256(repr((self.party, self.month.name, tuple(selection))).encode())
        for each in self.shares(selection, with_data=False):
            messages = sorted((part.since, part.first, part.partner, part.number) for part in each.parts)
            hashed.update(repr((each.location, tuple(each.member), messages)).encode())
        return f"{hashed.hexdigest()}@{'.'.join(map(str, self.cut))}"


def cut_of(digest: str | None) -> Cut | None:
    """None if the digest is not one of ours."""
    ranks = (digest or "").partition("@")[2].split(".")
    is_ours = (
        all(each.isascii() and each.isdigit() and len(each) < 19 for each in ranks) and len(ranks) < 1000
    )
    return list(map(int, ranks)) if is_ours else None
