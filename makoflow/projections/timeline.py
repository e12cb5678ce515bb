"""Every event, as its process's timeline and as its tenant's feed.

The feed numbers each tenant's events within their partition, without gaps. Those numbers come out the same
after a rebuild or a restore, and a partition's events commit in their order. So a cursor that holds one
number for each partition skips nothing. After a restore other events take the numbers beyond the backup's,
so a cursor also names the last restore that it knows of.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Engine,
    Index,
    Integer,
    LargeBinary,
    Table,
    bindparam,
    select,
)

from makoflow.errors import Refusal
from makoflow.processors.restorations import Restoration
from makoflow.projections.database import METADATA, Text
from makoflow.projections.projection import Stored
from makoflow.projections.rows import Writer
from makoflow.projections.spelling import id_of, shown
from makoflow.views import Entry
from makoflow.workflow import snake_name

_MESSAGES = ("message", "partin")
"""The fields in which an event holds a message."""
_NESTED = (dict, list)
PAGE_BYTES = 4 * 2**20
"""A page of the feed takes no further event once it has this much."""
LATEST = "latest"
_CURSOR = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,15})*)(?:-([0-9]{1,15}))?")

TIMELINE = Table(
    "timeline",
    METADATA,
    Column("process", Text, primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("partition", Integer, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("workflow", Text, nullable=False),
    Column("view", LargeBinary, nullable=False),
    Index("timeline_feed", "tenant", "partition", "position"),
)
ENDS = Table(
    "feed_ends",
    METADATA,
    Column("tenant", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("position", BigInteger, nullable=False),
)
_ENTRIES, _ENDS = Writer(TIMELINE, "fail"), Writer(ENDS, "replace")
_ENDS_OF = select(ENDS.c.tenant, ENDS.c.position).where(ENDS.c.partition == bindparam("number"))


def append(connection: Connection, partition: int, events: Sequence[Stored]) -> None:
    ends = {row.tenant: row.position for row in connection.execute(_ENDS_OF, {"number": partition})}
    rows = []
    for each in events:
        event, tenant = each.event, each.event.tenant
        ends[tenant] = end = ends.get(tenant, 0) + 1
        rows.append(
            (id_of(each.process), event.sequence, tenant, partition, end, event.workflow, _entry(each))
        )
    _ENTRIES.write(connection, rows)
    _ENDS.write(connection, [(tenant, partition, end) for tenant, end in ends.items()])


def _entry(stored: Stored) -> bytes:
    event, data = stored.event, stored.event.body
    for name in _MESSAGES:
        if isinstance(data.get(name), _NESTED):
            data = data | {name: filled(data[name])}
    entry = Entry(
        sequence=event.sequence,
        at=shown(event.at),
        event=snake_name(stored.type),
        status=event.status,
        due=event.due and shown(event.due),
        waiting=event.waiting,
        cause=event.cause,
        author=event.author,
        received=event.received,
        sent=event.sent,
        traceparent=event.traceparent,
        data=data,
    )
    return msgspec.json.encode(entry)


def filled(value: Any) -> Any:
    """Without its null and empty-list fields: one struct serves all PIDs of a format, so most are."""
    if isinstance(value, dict):
        return {
            name: filled(each) if isinstance(each, _NESTED) else each
            for name, each in value.items()
            if each is not None and each != []
        }
    return [filled(each) for each in value] if isinstance(value, list) else value


class Fed(NamedTuple):
    process: str
    workflow: str
    entry: Entry
    cursor: str
    """Just after this event."""


def _shares(positions: Sequence[int], ends: Sequence[int], limit: int) -> list[tuple[int, int]]:
    """How many events each partition gives to a page: as many as there are, and as evenly as can be.

    The longest backlog comes first and gets the odd event, so that a small page starves none for long.
    """
    backlogs = sorted((end - positions[number], number) for number, end in enumerate(ends))
    shares = []
    for index, (backlog, number) in enumerate(backlogs):
        if (share := min(backlog, limit // (len(backlogs) - index))) > 0:
            shares.append((number, share))
            limit -= share
    return shares[::-1]


class Feed:
    def __init__(
        self, engine: Engine, tenant: str, partitions: int, restorations: Sequence[Restoration] = ()
    ) -> None:
        self._engine = engine
        self._tenant = tenant
        self._partitions = partitions
        self._restorations = restorations
        self._era = f"-{max(each.era for each in restorations)}" if restorations else ""

    def read(self, cursor: str, limit: int) -> tuple[list[Fed], str]:
        """Also the cursor to go on with. "" is the beginning, and `LATEST` the present end."""
        with self._engine.connect() as connection:
            stored = connection.execute(select(ENDS).where(ENDS.c.tenant == self._tenant))
            known = {row.partition: row.position for row in stored}
            ends = [known.get(number, 0) for number in range(self._partitions)]
            positions, size = ends if cursor == LATEST else self._parse(cursor), 0
            found: list[Fed] = []
            for number, share in _shares(positions, ends, limit):
                query = select(
                    TIMELINE.c.process, TIMELINE.c.workflow, TIMELINE.c.position, TIMELINE.c.view
                ).where(
                    TIMELINE.c.tenant == self._tenant,
                    TIMELINE.c.partition == number,
                    TIMELINE.c.position.between(positions[number] + 1, positions[number] + share),
                )
                for row in connection.execute(query.order_by(TIMELINE.c.position)).all():
                    positions[number], size = row.position, size + len(row.view)
                    entry = msgspec.json.decode(row.view, type=Entry)
                    found.append(Fed(row.process, row.workflow, entry, self._cursor(positions)))
                    if size >= PAGE_BYTES:
                        return found, found[-1].cursor
        return found, self._cursor(positions)

    def _parse(self, cursor: str) -> list[int]:
        if not cursor:
            return [0] * self._partitions
        if not (match := _CURSOR.fullmatch(cursor)) or match[1].count(".") + 1 != self._partitions:
            raise Refusal("parameter_invalid", "`after` is no cursor of this feed")
        positions = list(map(int, match[1].split(".")))
        for each in self._restorations:
            if each.era > int(match[2] or 0):
                kept = each.events.get(self._tenant, [0] * self._partitions)
                positions = list(map(min, positions, kept, strict=True))
        return positions

    def _cursor(self, positions: Sequence[int]) -> str:
        return ".".join(map(str, positions)) + self._era
