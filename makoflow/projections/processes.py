"""Each process's current status, and its timeline."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Engine,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
    insert,
    select,
)
from sqlalchemy.dialects.sqlite import insert as upsert

from makoflow.fristen import in_berlin
from makoflow.process_ids import LOCATION, PARTNER, TALLY
from makoflow.projections.database import METADATA
from makoflow.projections.projection import Stored
from makoflow.workflow import Waiting, snake_name

_MESSAGES = ("message", "partin")
"""The fields in which an event holds a message."""
_FILTERS = ("location", "status", "workflow", "waiting", "unacknowledged")

# The columns are what queries filter on. `view` is the JSON that they return.
PROCESSES = Table(
    "processes",
    METADATA,
    Column("id", String, primary_key=True),
    Column("tenant", String, nullable=False),
    Column("listed", Boolean, nullable=False),
    Column("workflow", String, nullable=False),
    Column("waiting", String),
    Column("location", String),
    Column("status", String, nullable=False),
    Column("unacknowledged", Boolean, nullable=False),
    Column("view", LargeBinary, nullable=False),
    Index("processes_listed", "tenant", "listed", "id"),
    *(Index(f"processes_by_{name}", "tenant", "listed", name, "id") for name in _FILTERS),
)
TIMELINE = Table(
    "timeline",
    METADATA,
    Column("process", String, primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("view", LargeBinary, nullable=False),
)


class Process(Struct, frozen=True, kw_only=True):
    id: str
    workflow: str
    status: str
    party: str
    partner: str
    reference: str
    location: str | None
    due: datetime | None
    waiting: Waiting | None
    unacknowledged: bool
    """The partner's acknowledgement of one of its messages is overdue."""
    sequence: int


class Entry(Struct, frozen=True, kw_only=True):
    sequence: int
    at: datetime
    event: str
    status: str
    cause: str
    received: str | None
    sent: list[str]
    data: dict[str, Any]


class Page(Struct, frozen=True):
    items: list[Process]
    next: str | None


class Processes:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        connection.execute(
            insert(TIMELINE),
            [
                {
                    "process": str(each.process),
                    "sequence": each.event.sequence,
                    "view": _entry(each),
                }
                for each in events
            ],
        )
        latest = {each.process: each for each in events}.values()
        rows = [
            {
                "id": str(each.process),
                "tenant": each.event.tenant,
                "listed": each.process.kind not in (LOCATION, PARTNER, TALLY),
                "workflow": each.event.workflow,
                "waiting": each.event.waiting and each.event.waiting.on,
                "location": each.event.location,
                "status": each.event.status,
                "unacknowledged": each.event.unacknowledged,
                "view": _process(each),
            }
            for each in latest
        ]
        statement = upsert(PROCESSES)
        changed = {name: statement.excluded[name] for name in rows[0] if name != "id"}
        connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=changed), rows)


def _entry(stored: Stored) -> bytes:
    event = stored.event
    entry = Entry(
        sequence=event.sequence,
        at=in_berlin(event.at),
        event=snake_name(stored.type),
        status=event.status,
        cause=event.cause,
        received=event.received,
        sent=event.sent,
        data={name: filled(each) if name in _MESSAGES else each for name, each in event.body.items()},
    )
    return msgspec.json.encode(entry)


def filled(value: Any) -> Any:
    """Without its null and empty-list fields: one struct serves all PIDs of a format, so most are."""
    if isinstance(value, dict):
        return {name: filled(each) for name, each in value.items() if each is not None and each != []}
    return [filled(each) for each in value] if isinstance(value, list) else value


def _process(stored: Stored) -> bytes:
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
        waiting=event.waiting,
        unacknowledged=event.unacknowledged,
        sequence=event.sequence,
    )
    return msgspec.json.encode(process)


class ProcessQueries:
    """Every query is confined to one tenant."""

    def __init__(self, engine: Engine, tenant: str) -> None:
        self._engine = engine
        self._views = select(PROCESSES.c.view).where(PROCESSES.c.tenant == tenant)

    def find(
        self,
        *,
        location: str | None = None,
        status: str | None = None,
        workflow: str | None = None,
        waiting: str | None = None,
        unacknowledged: bool | None = None,
        after: str = "",
        limit: int = 100,
    ) -> Page:
        """The streams of locations and partners are not among these. `get` has them too."""
        query = self._views.where(PROCESSES.c.listed, PROCESSES.c.id > after)
        query = query.order_by(PROCESSES.c.id).limit(limit + 1)
        for name, value in zip(_FILTERS, (location, status, workflow, waiting, unacknowledged), strict=True):
            query = query if value is None else query.where(PROCESSES.c[name] == value)
        with self._engine.connect() as connection:
            items = [msgspec.json.decode(view, type=Process) for view in connection.scalars(query)]
        return Page(items[:limit], items[limit - 1].id if len(items) > limit else None)

    def get(self, process: str) -> tuple[Process, list[Entry]] | None:
        entries = select(TIMELINE.c.view).where(TIMELINE.c.process == process).order_by(TIMELINE.c.sequence)
        with self._engine.connect() as connection:
            if (view := connection.scalar(self._views.where(PROCESSES.c.id == process))) is None:
                return None
            found = msgspec.json.decode(view, type=Process)
            views = connection.scalars(entries.where(TIMELINE.c.sequence <= found.sequence))
            return found, [msgspec.json.decode(each, type=Entry) for each in views]
