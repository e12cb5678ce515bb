"""Reading a topic other than as a stream: by key, or as a table that is kept in memory."""

from collections.abc import Callable, Iterator
from datetime import datetime
from threading import Lock
from time import monotonic

from makoflow.errors import Unavailable
from makoflow.streams.broker import Record, batches_to_end
from makoflow.streams.task import Cluster

_SEARCH_SECONDS = 10
SKEW_SECONDS = 2
"""The clocks of all roles agree within this."""


def with_key(
    cluster: Cluster, topic: str, key: bytes, since: datetime | None, until: datetime | None = None
) -> Iterator[Record]:
    """Kafka has no index by key, but one by time. So it is quick for what was written soon after `since`.

    It may also yield some from just outside that time.
    """
    broker, give_up = cluster.broker, monotonic() + _SEARCH_SECONDS
    partition = topic, broker.partition_of(key, cluster.partitions)
    # Kafka takes a negative time for one of its special offsets.
    start = broker.offset_at(
        partition, max(0, int((since.timestamp() - SKEW_SECONDS) * 1000)) if since else 0
    )
    end = broker.offset_at(partition, int(until.timestamp() * 1000)) if until else None
    if end is not None and end <= start:
        return
    for batch in batches_to_end(broker, {partition: start}):
        yield from (record for record in batch if record.key == key)
        if end is not None and batch and batch[-1].offset >= end:
            return
        if monotonic() > give_up:
            raise Unavailable("search_too_long", f"it was not found in {topic} within {_SEARCH_SECONDS} s")


class Tail:
    """Hands over what is new in a topic, but only when asked. Threads may share it."""

    def __init__(self, cluster: Cluster, topic: str, partitions: int, take: Callable[[Record], None]) -> None:
        self._broker = cluster.broker
        self._take = take
        self._partitions = [(topic, number) for number in range(partitions)]
        self._positions = self._broker.start_offsets(self._partitions)
        self._reading = Lock()

    def refresh(self) -> None:
        with self._reading:
            if (ends := self._broker.end_offsets(self._partitions)) == self._positions:
                return
            for batch in batches_to_end(self._broker, dict(self._positions)):
                for record in batch:
                    self._take(record)
                    self._positions[record.topic, record.partition] = record.offset + 1
            self._positions = {each: max(self._positions[each], end) for each, end in ends.items()}
