"""Each process as it stands now, and finding it."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Engine,
    Index,
    LargeBinary,
    Table,
    false,
    func,
    select,
    true,
)

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.projections.database import METADATA, Text
from makoflow.projections.listing import Filter, Listing, Unindexed
from makoflow.projections.projection import Stored
from makoflow.projections.rows import Row, Writer
from makoflow.projections.search import TERMS, is_pid, pid_term, pids_of, term
from makoflow.projections.spelling import id_of, shown
from makoflow.projections.timeline import TIMELINE
from makoflow.views import Entry, Page, Process

_EQUAL = ("waiting", "partner", "status", "workflow")
_FLAGS = ("overdue", "unacknowledged", "undelivered")
_NEVER = 2**62

# The columns are what queries filter on. `view` is the JSON that they return. Times are in microseconds.
PROCESSES = Table(
    "processes",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("listed", Boolean, nullable=False),
    Column("workflow", Text, nullable=False),
    Column("waiting", Text),
    Column("location", Text),
    Column("partner", Text, nullable=False),
    Column("status", Text, nullable=False),
    # Of all its messages so far, with spaces between them.
    Column("pids", Text, nullable=False),
    # Null rather than false, so that their indexes hold only the few that are true.
    *(Column(name, Boolean) for name in _FLAGS),
    # The Frist that was missed, or else the next one.
    Column("due", BigInteger),
    Column("updated", BigInteger, nullable=False),
    Column("view", LargeBinary, nullable=False),
)


def _index(name: str) -> Index:
    """Of the listed processes that have this column. It has all others too, so a list needs no table."""
    column = PROCESSES.c
    held = column.listed == true()
    held = held & column[name].is_not(None) if column[name].nullable else held
    names = dict.fromkeys(("tenant", name, "id", *_EQUAL, *_FLAGS, "pids", "due", "updated"))
    keys = (column[each] for each in names)
    return Index(f"processes_by_{name}", *keys, sqlite_where=held, postgresql_where=held)


for _name in ("id", "due", "updated", *_EQUAL, *_FLAGS):
    _index(_name)
# Without the id it is small, and cheap to write.
Index(
    "processes_by_outcome",
    *(PROCESSES.c[name] for name in ("tenant", "status", "pids")),
    sqlite_where=PROCESSES.c.listed == true(),
    postgresql_where=PROCESSES.c.listed == true(),
)

_WRITER = Writer(PROCESSES, "replace", kept=["pids"])

Order = Literal["id", "due", "recent"]


class Processes:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        latest: dict[str, Stored] = {}
        pids: dict[str, set[str]] = {}
        begun = set()
        for each in events:
            key = id_of(each.process)
            if each.event.sequence > 1 and key not in latest and each.process.is_listed:
                begun.add(key)
            latest[key] = each
            if found := pids_of(each.event):
                pids.setdefault(key, set()).update(found)
        if extended := begun & pids.keys():
            earlier = select(PROCESSES.c.id, PROCESSES.c.pids).where(PROCESSES.c.id.in_(extended))
            for key, known in connection.execute(earlier):
                pids[key].update(known.split())
        rows = [_row(key, each, " ".join(sorted(pids.get(key, ())))) for key, each in latest.items()]
        _WRITER.write(connection, rows)


def _row(key: str, stored: Stored, pids: str) -> Row:
    event, process_id = stored.event, stored.process
    process = Process(
        id=key,
        workflow=event.workflow,
        status=event.status,
        party=process_id.party,
        partner=process_id.partner,
        reference=process_id.reference,
        location=event.location,
        due=event.due and shown(event.due),
        overdue_since=event.overdue_since and shown(event.overdue_since),
        waiting=event.waiting,
        unacknowledged=event.unacknowledged,
        undelivered=event.undelivered,
        updated=shown(event.at),
        sequence=event.sequence,
    )
    due = event.overdue_since or event.due
    return (
        key,
        event.tenant,
        process_id.is_listed,
        event.workflow,
        event.waiting and event.waiting.on,
        event.location,
        process_id.partner,
        event.status,
        pids,
        bool(event.overdue_since) or None,
        event.unacknowledged or None,
        event.undelivered or None,
        micros(due) if due else None,
        micros(event.at),
        msgspec.json.encode(process),
    )


class ProcessQueries:
    """Every query is confined to one tenant."""

    def __init__(self, engine: Engine, tenant: str) -> None:
        self._engine = engine
        self._tenant = tenant
        self._views = select(PROCESSES.c.view).where(PROCESSES.c.tenant == tenant)
        self._listed = (PROCESSES.c.tenant == tenant) & (PROCESSES.c.listed == true())

    def find(
        self,
        *,
        q: str | None = None,
        pid: str | None = None,
        reference: str | None = None,
        due_from: datetime | None = None,
        due_before: datetime | None = None,
        order: Order = "id",
        after: str = "",
        limit: int = 100,
        **filters: str | bool | None,
    ) -> Page:
        """`filters` are `location`, `_EQUAL` and `_FLAGS`. Only `get` has unlisted streams."""
        column, place = PROCESSES.c, _place(order, after)
        # Those that are likely to be rare come first, which decides among common ones.
        given = sorted(filters.items(), key=lambda each: ("location", *_FLAGS, *_EQUAL).index(each[0]))
        wanted = [self._on(name, value) for name, value in given if value not in (None, False)]
        checks: list[ColumnElement[bool]] = [
            column[name].is_(None) for name, value in given if value is False
        ]
        if q is not None:
            wanted.append(self._on("partner", term(q)) if self._is_partner(term(q)) else self._with(term(q)))
        if reference is not None:
            wanted.append(self._with(term(reference)))
        if pid and is_pid(pid) and isinstance(status := filters.get("status"), str):
            if not (both := self._with_status(status, pid)):
                return Page([], None)
            wanted.append(both)
        elif pid:
            has_pid = column.pids.contains(pid, autoescape=True) if is_pid(pid) else false()
            wanted.append(self._with(pid_term(pid))._replace(check=has_pid))
        if due_from or due_before:
            span = micros(due_from) if due_from else -_NEVER, micros(due_before) - 1 if due_before else _NEVER
            # The list by due time starts its walk at the bound.
            due = column.due if order == "due" else Unindexed(column.due)
            wanted.append(Filter(due.between(*span), column.due.between(*span), by_id=False))
        if order == "due":
            checks.append(column.due.is_not(None))
        time = {"id": None, "due": column.due, "recent": column.updated}[order]
        listing = Listing(column.id, self._listed, wanted, checks, time, backwards=order == "recent")
        with self._engine.connect() as connection:
            views = connection.scalars(listing.page(connection, column.view, place, limit + 1))
            items = [msgspec.json.decode(view, type=Process) for view in views]
        return Page(items[:limit], _cursor(items[limit - 1], order) if len(items) > limit else None)

    def _on(self, name: str, value: str | bool) -> Filter:
        column = PROCESSES.c[name]
        if name == "location":
            return self._with(term(str(value)))._replace(check=column == value)
        # Many a PID or status never waits at all.
        return Filter(Unindexed(column) == value, column == value, is_counted=name == "waiting")

    def _with(self, wanted: str) -> Filter:
        found = select(TERMS.c.process).where(TERMS.c.tenant == self._tenant, TERMS.c.term == wanted)
        return Filter(found.where(TERMS.c.process == PROCESSES.c.id).exists(), found, is_counted=True)

    def _with_status(self, status: str, pid: str) -> Filter | None:
        """A PID and a status may both be common, and yet seldom meet. None if they never do.

        A status goes with few sets of PIDs, so this skips through the index from each to the next.
        """
        column = PROCESSES.c
        in_status = self._listed & (column.status == status)
        first = select(func.min(column.pids).label("pids")).where(in_status)
        sets = first.cte(recursive=True)
        following = first.where(column.pids > sets.c.pids).correlate(sets).scalar_subquery()
        sets = sets.union_all(select(following).where(sets.c.pids.is_not(None)))
        with self._engine.connect() as connection:
            found = connection.scalars(select(sets.c.pids).where(sets.c.pids.contains(pid))).all()
        if not found:
            return None
        # No index has the location. SQLite would rather read all of one that has every column.
        ids = select(column.id, column.location).where(in_status, column.pids.in_(found))
        return Filter(column.pids.contains(pid), ids, by_id=False, is_counted=True)

    def _is_partner(self, text: str) -> bool:
        """An invoice number may have 13 digits too."""
        return bool(re.fullmatch("[0-9]{13}", text) and self.find(partner=text, limit=1).items)

    def get(self, process: str) -> tuple[Process, list[Entry]] | None:
        entries = select(TIMELINE.c.view).where(TIMELINE.c.process == process).order_by(TIMELINE.c.sequence)
        with self._engine.connect() as connection:
            if (view := connection.scalar(self._views.where(PROCESSES.c.id == process))) is None:
                return None
            found = msgspec.json.decode(view, type=Process)
            views = connection.scalars(entries.where(TIMELINE.c.sequence <= found.sequence))
            return found, [msgspec.json.decode(each, type=Entry) for each in views]


def _cursor(last: Process, order: Order) -> str:
    time = {"id": None, "due": last.overdue_since or last.due, "recent": last.updated}[order]
    return f"{micros(time)}.{last.id}" if time else last.id


def _place(order: Order, after: str) -> tuple[int | str, ...]:
    if order == "id" or not after:
        return (after,) if after else ()
    time, _, last = after.partition(".")
    if not re.fullmatch("-?[0-9]{1,18}", time):
        raise Refusal("parameter_invalid", "`after` is no cursor of a list in this order")
    return int(time), last
