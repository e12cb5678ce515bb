"""Each process as it stands now, and finding it."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Engine,
    Index,
    LargeBinary,
    Select,
    String,
    Table,
    select,
    text,
    tuple_,
)

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.fristen import in_berlin
from makoflow.projections.database import METADATA, replacing
from makoflow.projections.projection import Stored
from makoflow.projections.search import TERMS, pid_term, term
from makoflow.projections.timeline import TIMELINE
from makoflow.views import Entry, Page, Process

_EQUAL = ("location", "status", "workflow", "waiting", "partner")
_FLAGS = ("overdue", "unacknowledged", "undelivered")


def _partial(name: str, condition: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(condition), postgresql_where=text(condition))


# The columns are what queries filter on. `view` is the JSON that they return. Times are in microseconds.
PROCESSES = Table(
    "processes",
    METADATA,
    Column("id", String, primary_key=True),
    Column("tenant", String, nullable=False),
    Column("listed", Boolean, nullable=False),
    Column("workflow", String, nullable=False),
    Column("waiting", String),
    Column("location", String),
    Column("partner", String, nullable=False),
    Column("status", String, nullable=False),
    # Null rather than false, so that their indexes hold only the few that are true.
    *(Column(name, Boolean) for name in _FLAGS),
    # The Frist that was missed, or else the next one.
    Column("due", BigInteger),
    Column("updated", BigInteger, nullable=False),
    Column("view", LargeBinary, nullable=False),
    Index("processes_listed", "tenant", "listed", "id"),
    *(Index(f"processes_by_{name}", "tenant", "listed", name, "id") for name in _EQUAL),
    *(_partial(f"processes_{name}", f"{name} IS NOT NULL", "tenant", "listed", "id") for name in _FLAGS),
    _partial("processes_by_due", "due IS NOT NULL", "tenant", "listed", "due", "id"),
    Index("processes_recent", "tenant", "listed", "updated", "id"),
    Index("processes_recent_by_partner", "tenant", "listed", "partner", "updated", "id"),
)


Order = Literal["id", "due", "recent"]


class Processes:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        latest = {each.process: each for each in events}.values()
        connection.execute(replacing(connection, PROCESSES), list(map(_row, latest)))


def _row(stored: Stored) -> dict[str, Any]:
    event, process_id = stored.event, stored.process
    process = Process(
        id=str(process_id),
        workflow=event.workflow,
        status=event.status,
        party=process_id.party,
        partner=process_id.partner,
        reference=process_id.reference,
        location=event.location,
        due=event.due and in_berlin(event.due),
        overdue_since=event.overdue_since and in_berlin(event.overdue_since),
        waiting=event.waiting,
        unacknowledged=event.unacknowledged,
        undelivered=event.undelivered,
        updated=in_berlin(event.at),
        sequence=event.sequence,
    )
    due = event.overdue_since or event.due
    return {
        "id": process.id,
        "tenant": event.tenant,
        "listed": process_id.is_listed,
        "workflow": event.workflow,
        "waiting": event.waiting and event.waiting.on,
        "location": event.location,
        "partner": process_id.partner,
        "status": event.status,
        "overdue": bool(event.overdue_since) or None,
        "unacknowledged": event.unacknowledged or None,
        "undelivered": event.undelivered or None,
        "due": micros(due) if due else None,
        "updated": micros(event.at),
        "view": msgspec.json.encode(process),
    }


class ProcessQueries:
    """Every query is confined to one tenant."""

    def __init__(self, engine: Engine, tenant: str) -> None:
        self._engine = engine
        self._tenant = tenant
        self._views = select(PROCESSES.c.view).where(PROCESSES.c.tenant == tenant)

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
        """`filters` are the columns in `_EQUAL` and `_FLAGS`. Only `get` has unlisted streams."""
        column = PROCESSES.c
        query = self._views.where(column.listed == True)  # noqa: E712 (only so does SQLite use its indexes)
        if q is not None and re.fullmatch("[0-9]{13}", term(q)) and self._is_partner(term(q)):
            query, q = query.where(column.partner == term(q)), None
        for name, value in filters.items():
            if value is not None and name in _FLAGS:
                query = query.where(column[name].is_not(None) if value else column[name].is_(None))
            elif value is not None:
                query = query.where(column[name] == value)
        for wanted in (
            *(term(each) for each in (q, reference) if each is not None),
            *([pid_term(pid)] if pid else ()),
        ):
            found = select(TERMS.c.process).where(TERMS.c.tenant == self._tenant, TERMS.c.term == wanted)
            query = query.where(column.id.in_(found))
        if due_from:
            query = query.where(column.due >= micros(due_from))
        if due_before:
            query = query.where(column.due < micros(due_before))
        with self._engine.connect() as connection:
            views = connection.scalars(_ordered(query, order, after).limit(limit + 1))
            items = [msgspec.json.decode(view, type=Process) for view in views]
        return Page(items[:limit], _cursor(items[limit - 1], order) if len(items) > limit else None)

    def _is_partner(self, mp_id: str) -> bool:
        """An invoice number may have 13 digits too."""
        return bool(self.find(partner=mp_id, limit=1).items)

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


def _ordered(query: Select[Any], order: Order, after: str) -> Select[Any]:
    column = PROCESSES.c
    if order == "id":
        return query.where(column.id > after).order_by(column.id)
    time, _, last = after.partition(".")
    if after and not re.fullmatch("-?[0-9]{1,18}", time):
        raise Refusal("parameter_invalid", "`after` is no cursor of a list in this order")
    if order == "due":
        query = query.where(column.due.is_not(None)).order_by(column.due, column.id)
        return query.where(tuple_(column.due, column.id) > (int(time), last)) if after else query
    query = query.order_by(column.updated.desc(), column.id.desc())
    return query.where(tuple_(column.updated, column.id) < (int(time), last)) if after else query
