"""What the API's queries read, as one projection: `events` is read once, and they see one offset."""

from collections.abc import Sequence

from sqlalchemy import Connection

from makoflow.projections import timeline
from makoflow.projections.database import METADATA
from makoflow.projections.locations import Locations
from makoflow.projections.partners import Partners
from makoflow.projections.processes import Processes
from makoflow.projections.projection import Projection, Stored
from makoflow.projections.search import Terms
from makoflow.projections.values import Values

_PARTS = (Processes(), Terms(), Locations(), Values(), Partners())


class ReadModel(Projection):
    name = "read-model"
    version = 2
    tables = METADATA.sorted_tables

    def apply(self, connection: Connection, partition: int, events: Sequence[Stored]) -> None:
        timeline.append(connection, partition, events)
        for part in _PARTS:
            part.apply(connection, events)
