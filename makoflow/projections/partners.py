"""What each partner has announced by PARTIN."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Column, Connection, Engine, LargeBinary, Table, select

from makoflow.process_ids import PARTNER
from makoflow.projections.database import METADATA, Text
from makoflow.projections.projection import Stored
from makoflow.projections.rows import Writer
from makoflow.projections.timeline import filled

ANNOUNCED = Table(
    "partners",
    METADATA,
    Column("partner", Text, primary_key=True),
    Column("party", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("endpoint", Text),
    Column("view", LargeBinary, nullable=False),
)
_WRITER = Writer(ANNOUNCED, "replace")


class Partners:
    def apply(self, connection: Connection, events: Sequence[Stored]) -> None:
        rows = [
            (
                each.process.partner,
                each.process.party,
                each.event.tenant,
                each.event.body["endpoint"],
                _view(each),
            )
            for each in events
            if each.event.workflow == PARTNER and each.type == "Updated"
        ]
        _WRITER.write(connection, rows)


def _view(stored: Stored) -> bytes:
    body = stored.event.body
    view = {
        "party": stored.process.party,
        "stream": str(stored.process),
        "status": stored.event.status,
        "valid_from": body["valid_from"],
        "partin": filled(body["partin"]),
    }
    return msgspec.json.encode(view)


class PartnerQueries:
    """Every query is confined to one tenant."""

    def __init__(self, engine: Engine, tenant: str) -> None:
        self._engine = engine
        self._ours = ANNOUNCED.c.tenant == tenant

    def mp_ids(self) -> set[str]:
        with self._engine.connect() as connection:
            return set(connection.scalars(select(ANNOUNCED.c.partner).where(self._ours)))

    def announced(self, mp_ids: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
        """For each of these partners, its latest record at each own party that has one."""
        query = select(ANNOUNCED).order_by(ANNOUNCED.c.party)
        found = defaultdict(list)
        with self._engine.connect() as connection:
            for row in connection.execute(query.where(self._ours, ANNOUNCED.c.partner.in_(mp_ids))):
                found[row.partner].append(msgspec.json.decode(row.view) | {"endpoint": row.endpoint})
        return {mp_id: found[mp_id] for mp_id in mp_ids}
