"""What the loop needs of Kafka. `kafka` implements it on a cluster and `memory` in this process.

Any call may raise `Unavailable`. Topic names are logical; an implementation adds its prefix.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from time import monotonic
from typing import Protocol

from msgspec import Struct

from makoflow.errors import Unavailable

Partition = tuple[str, int]
BY_KEY = -1

APPEND_TIMEOUT_SECONDS = 5
"""An append has either succeeded or failed after this time."""


class Record(Struct, gc=False):
    topic: str
    key: bytes
    value: bytes | None
    partition: int = BY_KEY
    headers: dict[str, bytes] | None = None
    offset: int = -1

    def header(self, name: str) -> bytes | None:
        return self.headers.get(name) if self.headers else None

    def storable_headers(self) -> dict[str, bytes]:
        """A foreign producer may send a header without a value."""
        return {name: value or b"" for name, value in (self.headers or {}).items()}


class Topic(Struct, frozen=True):
    partitions: int
    config: Mapping[str, str]
    id: str = ""
    replicas: int = 1
    in_sync: int = 1
    """Both of the partition that has the fewest."""


class Reader(Protocol):
    """Reads committed records of the partitions that it is given."""

    def assign(self, partition: Partition, offset: int) -> None: ...

    def unassign(self, partition: Partition) -> None: ...

    def read(self, limit: int, timeout: float) -> list[Record]:
        """Returns as soon as there is anything."""

    def position(self, partition: Partition) -> int:
        """Everything before this offset has been returned. It moves past transaction markers too."""

    def close(self) -> None: ...


class Member(Protocol):
    """A seat in a consumer group. It distributes partition numbers and reads nothing."""

    owned: dict[int, int]
    """Each partition with a number that changes whenever it is assigned anew."""
    joined: bool

    def poll(self) -> None:
        """Updates `owned`. Nothing uncommitted may be held across this call."""

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        """Leaves out what was never committed. `Unavailable` while a transaction on one is open."""

    def close(self) -> None: ...


class Writer(Protocol):
    def commit(
        self,
        outputs: Sequence[Record],
        changes: Sequence[Sequence[Record]],
        offsets: Mapping[Partition, int],
        member: Member,
    ) -> list[int]:
        """One transaction. Returns the offset after each of `changes`, or raises `Aborted` or `Fatal`.

        After either, only the group's offsets tell whether it has committed.
        """

    def close(self) -> None: ...


class Broker(Protocol):
    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        """Those of `names` that exist."""

    def create(self, topics: Mapping[str, Topic]) -> None:
        """Succeeds for a topic that exists."""

    def hazards(self, topics: Mapping[str, Topic]) -> list[str]:
        """How the cluster could lose what it has acknowledged of these topics, each with its remedy."""

    def append(self, record: Record, timestamp_ms: int = 0) -> Future[Partition]:
        """Outside any transaction. The future completes once the record is durable."""

    def partition_of(self, key: bytes, partitions: int) -> int:
        """Where a record goes `BY_KEY`."""

    def start_offsets(self, partitions: Sequence[Partition]) -> dict[Partition, int]: ...

    def end_offsets(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        """Counts open transactions too: one of them can hide later commits (KAFKA-10167)."""

    def offset_at(self, partition: Partition, timestamp_ms: int) -> int:
        """The first record that is at least that young, or the end."""

    def trim(self, offsets: Mapping[Partition, int]) -> None: ...

    def committed(self, group: str) -> dict[Partition, int]:
        """That group's offsets, without joining it."""

    def reader(self, *, brief: bool = False) -> Reader:
        """A `brief` reader notices the end sooner, at the price of polling more often."""

    def join(self, group: str, topic: str) -> Member: ...

    def writer(self, name: str) -> Writer:
        """Fences any earlier writer of that name."""

    def close(self) -> None: ...


_STALL_SECONDS = 30


def batches_to_end(broker: Broker, starts: Mapping[Partition, int]) -> Iterator[list[Record]]:
    """Everything that is committed now. A batch may be empty, so that the caller can do other work."""
    ends = broker.end_offsets(list(starts))
    if all(starts[each] >= ends[each] for each in starts):
        return
    with closing(broker.reader(brief=True)) as reader:
        for partition, offset in starts.items():
            reader.assign(partition, offset)
        progress = monotonic()
        while any(reader.position(partition) < end for partition, end in ends.items()):
            batch = reader.read(500, 0.05)
            if not batch and monotonic() - progress > _STALL_SECONDS:
                raise Unavailable("kafka_unavailable", f"reading {next(iter(starts))[0]} makes no progress")
            yield batch
            progress = monotonic() if batch else progress


def lag(broker: Broker, positions: Mapping[Partition, int]) -> int:
    ends = broker.end_offsets(list(positions)) if positions else {}
    return sum(end - positions[partition] for partition, end in ends.items())


def read_topic(broker: Broker, name: str) -> Iterator[Record]:
    partitions = [(name, number) for number in range(broker.topics([name])[name].partitions)]
    for batch in batches_to_end(broker, broker.start_offsets(partitions)):
        yield from batch


class Following:
    """Hands over what a topic of one partition holds now, and at each `poll` what has come since."""

    def __init__(self, broker: Broker, name: str, take: Callable[[Record], None]) -> None:
        self._partition, self._take = (name, 0), take
        # The end comes first, so nothing falls between it and what is read now. Some may come twice.
        end = broker.end_offsets([self._partition])[self._partition]
        for record in read_topic(broker, name):
            take(record)
        self._reader = broker.reader()
        self._reader.assign(self._partition, end)

    def poll(self) -> None:
        for record in self._reader.read(1000, 0):
            self._take(record)

    def positions(self) -> dict[Partition, int]:
        return {self._partition: self._reader.position(self._partition)}

    def close(self) -> None:
        self._reader.close()
