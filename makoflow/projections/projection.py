"""What a projection's author sees."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import ClassVar, NamedTuple

from sqlalchemy import Connection, Table

from makoflow.process_ids import ProcessId
from makoflow.processors.records import Event


class Stored(NamedTuple):
    process: ProcessId
    type: str
    event: Event
    """Its body is a dict, so a projection needs no family's code."""


class Projection:
    name: ClassVar[str]
    tables: ClassVar[Sequence[Table]]
    """They are created at the start, and dropped for a rebuild."""
    version: ClassVar[int] = 1
    """Raise it when the tables or `apply` change. The projection is then migrated, or built again."""
    migrations: ClassVar[Mapping[int, Callable[[Connection], object]]] = {}
    """By version, what brings its tables to the next one in place. It creates any new table itself."""
    events: ClassVar[Collection[str] | None] = None
    """The types that it takes, such as `Failed`, `Received` or `Received[Invoic]`. None is all."""
    linger_seconds: ClassVar[float] = 0
    """How long to wait for more events, if large batches are cheaper."""

    def apply(self, connection: Connection, partition: int, events: Sequence[Stored]) -> None:
        """Its writes commit with the checkpoint or not at all, so it keeps nothing in memory."""
        raise NotImplementedError
