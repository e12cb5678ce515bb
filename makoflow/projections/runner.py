"""Runs one projection as a consumer group. Its offsets commit with its rows, by compare-and-set."""

from collections import defaultdict
from collections.abc import Sequence
from threading import Event as Signal
from typing import NamedTuple, Protocol

import structlog
from sqlalchemy import ColumnElement, Connection, Engine, delete, insert, select, update

from makoflow.errors import Unavailable
from makoflow.process_ids import ProcessId
from makoflow.processors.records import EVENTS, Event
from makoflow.projections.database import OFFSETS, database_id
from makoflow.streams.broker import Record, lag
from makoflow.streams.complaints import Complaints
from makoflow.streams.task import Cluster

_BATCH = 2000


class Stored(NamedTuple):
    process: ProcessId
    type: str
    event: Event
    """Its body is a dict, so a projection needs no family's code."""


class Projection(Protocol):
    name: str

    def apply(self, connection: Connection, partition: int, events: Sequence[Stored]) -> None: ...

    def forget(self, connection: Connection, partition: int) -> None:
        """Deletes all rows that came from this partition."""


class Runner:
    def __init__(self, projection: Projection, cluster: Cluster, engine: Engine) -> None:
        self._projection = projection
        self._cluster = cluster
        self._complaints = Complaints(projection.name)
        self._engine = engine
        self.member = cluster.broker.join(f"projection-{projection.name}-{database_id(engine)}", EVENTS)
        self._reader = cluster.broker.reader()
        self._offsets: dict[int, int] = {}

    @property
    def ready(self) -> bool:
        return self.member.joined and len(self._offsets) == len(self.member.owned)

    def lag(self) -> int:
        partitions = [(EVENTS, number) for number in self._offsets]
        return lag(self._cluster.broker, {each: self._reader.position(each) for each in partitions})

    def run(self, stop: Signal) -> None:
        while not stop.is_set():
            if not self.step(0.1) and not self._offsets:
                stop.wait(0.02)

    def step(self, timeout: float = 0) -> bool:
        try:
            self.member.poll()
            for number in self._offsets.keys() - self.member.owned.keys():
                self._drop(number)
            for number in self.member.owned.keys() - self._offsets.keys():
                self._open(number)
            batches: defaultdict[int, list[Record]] = defaultdict(list)
            for record in self._reader.read(_BATCH, timeout):
                batches[record.partition].append(record)
            for number, records in batches.items():
                self._write(number, records)
            return bool(batches)
        except Unavailable as error:
            self._complaints.log("step_undone", error)
            for number in list(self._offsets):
                self._drop(number)
            return False

    def _row(self, number: int) -> ColumnElement[bool]:
        return (OFFSETS.c.projection == self._projection.name) & (OFFSETS.c.partition == number)

    def _open(self, number: int) -> None:
        topic_id = self._cluster.broker.topics([EVENTS])[EVENTS].id
        with self._engine.begin() as connection:
            # A write comes first, so that this transaction holds the lock while it reads.
            connection.execute(delete(OFFSETS).where(self._row(number), OFFSETS.c.topic_id != topic_id))
            offset = connection.scalar(select(OFFSETS.c.next).where(self._row(number)))
            if offset is None:
                offset = 0
                self._projection.forget(connection, number)
                row = {
                    "projection": self._projection.name,
                    "partition": number,
                    "topic_id": topic_id,
                    "next": 0,
                }
                connection.execute(insert(OFFSETS), row)
        self._offsets[number] = offset
        self._reader.assign((EVENTS, number), offset)

    def _drop(self, number: int) -> None:
        del self._offsets[number]
        self._reader.unassign((EVENTS, number))

    def _write(self, number: int, records: list[Record]) -> None:
        events = [stored for record in records if (stored := self._read(record))]
        end = records[-1].offset + 1
        with self._engine.begin() as connection:
            unchanged = update(OFFSETS).where(self._row(number), OFFSETS.c.next == self._offsets[number])
            if connection.execute(unchanged.values(next=end)).rowcount:
                if events:
                    self._projection.apply(connection, number, events)
                self._offsets[number] = end
            else:
                # Another runner has been here. If the partition is still ours, we go on where it stopped.
                self._drop(number)

    def _read(self, record: Record) -> Stored | None:
        try:
            event, kind = self._cluster.codec.decode_envelope(
                self._cluster.blobs.resolve(record).value, Event
            )
            return Stored(ProcessId.parse(record.key.decode()), kind, event)
        except Unavailable:
            raise
        except Exception:
            # The workflows check what they write, so this came from elsewhere. It stays in the topic.
            structlog.get_logger().error("not_an_event", partition=record.partition, offset=record.offset)
            return None

    def close(self) -> None:
        self.member.close()
        self._reader.close()
