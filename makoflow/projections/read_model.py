"""All projections as one, so that `events` is read once and a query sees them at the same offset."""

from collections.abc import Sequence

from sqlalchemy import Connection

from makoflow.projections.locations import Locations
from makoflow.projections.partners import Partners
from makoflow.projections.processes import Processes
from makoflow.projections.runner import Projection, Stored
from makoflow.projections.values import Values

_PARTS: Sequence[Projection] = (Processes(), Locations(), Values(), Partners())


class ReadModel:
    name = "read-model"

    def apply(self, connection: Connection, partition: int, events: Sequence[Stored]) -> None:
        for part in _PARTS:
            part.apply(connection, partition, events)

    def forget(self, connection: Connection, partition: int) -> None:
        for part in _PARTS:
            part.forget(connection, partition)
