"""Reading the stored inputs, as they stand or as they stood."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import BigInteger, ColumnElement, Connection, Table, case, literal, select, true

from makoflow.projections.mabis.members import Member
from makoflow.projections.mabis.months import LONGEST_MONTH
from makoflow.projections.mabis.parts import Part
from makoflow.projections.mabis.tables import CANCELLED, MEMBERS, PARTS

Cut = Sequence[int]
"""The rank of the last input that counts, in each partition."""

MEMBER = [MEMBERS.c[name] for name in Member._fields]


def _rank(table: Table, cut: Cut) -> ColumnElement[int]:
    ranks = {number: literal(rank, BigInteger) for number, rank in enumerate(cut or [0])}
    return case(ranks, value=table.c.partition, else_=0)


def known_at(table: Table, cut: Cut | None) -> ColumnElement[bool]:
    return true() if cut is None else table.c.since <= _rank(table, cut)


def member_at(cut: Cut) -> ColumnElement[bool]:
    until = MEMBERS.c.until
    return known_at(MEMBERS, cut) & (until.is_(None) | (until > _rank(MEMBERS, cut)))


def present_members(connection: Connection, streams: Collection[str]) -> dict[str, list[Member]]:
    query = select(MEMBERS.c.stream, *MEMBER).where(MEMBERS.c.stream.in_(streams), MEMBERS.c.until.is_(None))
    found = defaultdict(list)
    for stream, *fields in connection.execute(query.order_by(MEMBERS.c.stream, MEMBERS.c.first)).all():
        found[stream].append(Member(*fields))
    return found


def parts_of(
    connection: Connection,
    streams: Collection[str],
    first: int,
    end: int,
    cut: Cut | None = None,
    *,
    with_data: bool = True,
) -> defaultdict[str, list[Part]]:
    """Those that touch these quarter hours."""
    column = PARTS.c
    query = select(
        *(each if with_data or each is not column.data else literal(b"") for each in column)
    ).where(
        column.stream.in_(streams),
        # Both bounds, so that the index finds them however many months are stored.
        column.first.between(first - LONGEST_MONTH, end - 1),
        column.end > first,
        known_at(PARTS, cut),
    )
    found = defaultdict(list)
    for row in connection.execute(query).all():
        found[row[0]].append(Part(*row))
    return found


def cancellations(
    connection: Connection, streams: Collection[str], cut: Cut | None = None
) -> defaultdict[str, set[tuple[str, str]]]:
    query = select(CANCELLED.c.stream, CANCELLED.c.partner, CANCELLED.c.number)
    found = defaultdict(set)
    for row in connection.execute(query.where(CANCELLED.c.stream.in_(streams), known_at(CANCELLED, cut))):
        found[row.stream].add((row.partner, row.number))
    return found
