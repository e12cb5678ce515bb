"""Who is assigned to a location, what it is linked to, and which Anmeldungen are unanswered."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Connection, Engine, LargeBinary, Table, exists, select

from makoflow.process_ids import LOCATION, ProcessId
from makoflow.projections.database import METADATA, Text
from makoflow.projections.processes import PROCESSES
from makoflow.projections.projection import Stored
from makoflow.projections.rows import Writer
from makoflow.projections.spelling import shown
from makoflow.projections.values import REGISTERS

_PERIODS, _LINK, _ANMELDUNG = "periods", "link", "anmeldung"

# A row to each fact, so that no event has to read what came before it.
FACTS = Table(
    "location_facts",
    METADATA,
    Column("location", Text, primary_key=True),
    Column("party", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    # Null once the fact is withdrawn.
    Column("view", LargeBinary),
)
_WRITER = Writer(FACTS, "replace")


class Location(Struct, frozen=True, kw_only=True):
    """As one own party knows it."""

    party: str
    stream: str
    """The id under which `ProcessQueries.get` has its timeline."""
    assignments: list[dict[str, Any]] = []
    linked: list[str] = []
    anmeldungen: list[dict[str, Any]] = []
    """The unanswered ones, in the order of their receipt."""


class Locations:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        rows = [
            (
                each.process.reference,
                each.process.party,
                kind,
                name,
                each.event.tenant,
                None if view is None else msgspec.json.encode(view),
            )
            for each in events
            if each.event.workflow == LOCATION
            for kind, name, view in _facts(each.type, each.event.body)
        ]
        _WRITER.write(connection, rows)


def _facts(event: str, body: dict[str, Any]) -> Iterator[tuple[str, str, object]]:
    match event:
        case "Assignments":
            yield _PERIODS, "", body["periods"]
        case "Link":
            yield from ((_LINK, other, other) for other in body["locations"])
        case "Announce":
            view = {name: body[name] for name in ("process", "mp_id", "beginn")}
            times = {name: body[name] and shown(body[name]) for name in ("received", "due")}
            yield _ANMELDUNG, body["process"], view | times
        case "Withdraw":
            yield _ANMELDUNG, body["process"], None


def find_location(engine: Engine, tenant: str, location: str) -> list[Location]:
    """One for each party of the tenant that knows anything of it."""
    # The stream keeps only so many Anmeldungen, and records no withdrawal of any beyond those.
    is_answered = exists().where(PROCESSES.c.id == FACTS.c.name, PROCESSES.c.waiting.is_(None))
    facts = (
        select(FACTS.c.party, FACTS.c.kind, FACTS.c.view)
        .where(FACTS.c.tenant == tenant, FACTS.c.location == location, FACTS.c.view.is_not(None))
        .where((FACTS.c.kind != _ANMELDUNG) | ~is_answered)
        .order_by(FACTS.c.name)
    )
    measured = select(REGISTERS.c.party).where(REGISTERS.c.tenant == tenant, REGISTERS.c.location == location)
    with engine.connect() as connection:
        rows = connection.execute(facts).all()
        parties = {*connection.scalars(measured.distinct()), *(row.party for row in rows)}

    def views(party: str, kind: str) -> list[Any]:
        return [msgspec.json.decode(row.view) for row in rows if (row.party, row.kind) == (party, kind)]

    return [
        Location(
            party=party,
            stream=str(ProcessId.of_location(party, location)),
            assignments=next(iter(views(party, _PERIODS)), []),
            linked=views(party, _LINK),
            anmeldungen=sorted(
                views(party, _ANMELDUNG), key=lambda each: datetime.fromisoformat(each["received"])
            ),
        )
        for party in sorted(parties)
    ]
