"""One partition's partial sums. A change takes out what its MaLo gave, and puts in what it gives now."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, bindparam, insert, select, update

from makoflow.projections.mabis.members import Member, group_named
from makoflow.projections.mabis.months import Month, month_at
from makoflow.projections.mabis.parts import Numbers, Part, in_force
from makoflow.projections.mabis.tables import STRAYS, SUMS


def unpacked(data: bytes) -> Numbers:
    """Two rows: the Wh, and the number of MaLos behind them."""
    return np.frombuffer(data, "<i8").reshape(2, -1)


class Changes:
    def __init__(self) -> None:
        self._sums: defaultdict[tuple[str, str], dict[str, Numbers]] = defaultdict(dict)
        self._strays = Counter[tuple[str, str, int]]()

    def count(
        self, sign: int, stream: str, members: Sequence[Member], parts: Sequence[Part], first: int, end: int
    ) -> None:
        """Adds or subtracts what the MaLo gives within these quarter hours."""
        by_register = defaultdict(list)
        for part in parts:
            by_register[month_at(part.first), part.register].append(part)
        for (month, register), its_parts in by_register.items():
            low, high = max(first, month.first), min(end, month.end)
            values = in_force(its_parts, low, high)
            is_there = values >= 0
            if (stray := np.count_nonzero(is_there)) < high - low:
                values = values * is_there
            for member in members:
                start, stop = max(low, member.first), min(high, member.end)
                if start < stop and group_named(member.group).register == register:
                    cells = self._of(stream, month, member.group)[:, start - month.first : stop - month.first]
                    given, operation = slice(start - low, stop - low), np.add if sign > 0 else np.subtract
                    operation(cells[0], values[given], out=cells[0])
                    operation(cells[1], is_there[given], out=cells[1])
                    stray -= np.count_nonzero(is_there[given])
            if stray:
                self._strays[stream, month.name, register] += sign * int(stray)

    def _of(self, stream: str, month: Month, group: str) -> Numbers:
        groups = self._sums[stream.partition(".")[0], month.name]
        if group not in groups:
            groups[group] = np.zeros((2, month.size), "<i8")
        return groups[group]

    def store(self, connection: Connection, partition: int) -> None:
        for (party, month), groups in self._sums.items():
            key = {"party": party, "month": month, "partition": partition}
            here = [SUMS.c[name] == value for name, value in key.items()]
            stored = connection.execute(
                select(SUMS.c.group, SUMS.c.data).where(*here, SUMS.c.group.in_(groups))
            )
            if changed := [
                {"name": group, "data": (groups.pop(group) + unpacked(data)).tobytes()}
                for group, data in stored
            ]:
                connection.execute(update(SUMS).where(*here, SUMS.c.group == bindparam("name")), changed)
            if new := [key | {"group": group, "data": sums.tobytes()} for group, sums in groups.items()]:
                connection.execute(insert(SUMS), new)
        strays = [
            dict(zip(STRAYS.c.keys(), (party, month, location, register, change), strict=True))
            for (stream, month, register), change in self._strays.items()
            for party, _, location in [stream.partition(".")]
            if change
        ]
        if strays:
            connection.execute(insert(STRAYS), strays)
