"""The consumers behind `Reader` and `Member`, and what all clients share.

Group membership and fetching use separate consumers. So a partition is never paused or sought
around a rebalance (librdkafka #4059), and co-partitioned topics always go to the same worker.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from makoflow.errors import Denied, Fatal, SetupError, Unavailable
from makoflow.streams.broker import Partition, Record

REQUEST_SECONDS = 10
_CATCH_UP_SECONDS = 1
_NOTED_END = re.compile(r"([\w.-]+)=(\d+)")

PRODUCER = {
    "enable.idempotence": True,
    "partitioner": "murmur2_random",  # Java's, so that foreign producers agree with us
    "compression.type": "lz4",
    "linger.ms": 1,
    "retry.backoff.ms": 10,
    "queue.buffering.max.kbytes": 65536,
}
_CONSUMER = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "isolation.level": "read_committed",
    "check.crcs": True,  # or a byte that a broker's disk has changed would pass as data
}


def group_id(prefix: str, group: str) -> str:
    return f"{prefix}makoflow-{group}"


def fetching(prefix: str, brief: bool) -> dict[str, Any]:
    """The settings of a consumer that is told what to read."""
    return {
        **_CONSUMER,
        "group.id": group_id(prefix, "reader"),  # required, but never joined
        "auto.offset.reset": "error",
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 20 if brief else 500,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 8192,
        "queued.min.messages": 20000,
        "fetch.max.bytes": 4 * 2**20,
        "max.partition.fetch.bytes": 2**19,
    }


@contextmanager
def translated(doing: str = "") -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise unavailable(error.args[0], doing) from error


def unavailable(error: KafkaError, doing: str = "") -> Unavailable:
    """`doing` says what was tried, which Kafka does not when it denies it."""
    if is_denial(error):
        what = f"{doing} ({error.name()})" if doing else f"do this ({error.name()}: {error.str()})"
        return Denied(f"this Kafka user may not {what}; grant it its role's ACLs, as in docs/kafka.md")
    return Unavailable("kafka_unavailable", f"{error.name()}: {error.str()}")


def is_denial(error: KafkaError) -> bool:
    return error.name().endswith("_AUTHORIZATION_FAILED")


def for_good(error: Unavailable) -> SetupError:
    """A worker that can neither join nor commit must leave its partitions to one that can."""
    return SetupError(error.code, error.text)


def connect(producer: Any, topic: str) -> None:
    """Without a connection it would ask for its id or its coordinator only after half a second."""
    with suppress(KafkaException):
        # The first answer names the brokers, and for the second it connects to one of them.
        for _ in range(2):
            producer.list_topics(topic, timeout=0.5)


def produce(producer: Any, topic: str, record: Record, on_delivery: Any = None) -> None:
    while True:
        try:
            # Any keyword makes the call take half as long again.
            if record.headers:
                producer.produce(
                    topic, record.value, record.key, record.partition, on_delivery, headers=record.headers
                )
            else:
                producer.produce(topic, record.value, record.key, record.partition, on_delivery)
            return
        except BufferError:
            # The queue drains, or its messages time out.
            producer.poll(0.05)


def checked(partitions: list[TopicPartition]) -> list[TopicPartition]:
    """A group's answer has an error for each partition."""
    for each in partitions:
        if each.error:
            raise KafkaException(each.error)
    return partitions


def offsets_in(found: list[TopicPartition], prefix: str) -> dict[Partition, int]:
    return {(each.topic[len(prefix) :], each.partition): each.offset for each in found if each.offset >= 0}


class KafkaReader:
    def __init__(self, settings: Mapping[str, Any], prefix: str, brief: bool, is_calm: bool) -> None:
        self._prefix = prefix
        self._positions: dict[Partition, int] = {}
        self._failure: Unavailable | None = None
        # A record ends the wait at once, but a partition that is assigned meanwhile does not.
        calm = {"fetch.wait.max.ms": 2000} if is_calm and not brief else {}
        self._consumer = Consumer({**settings, **fetching(prefix, brief), **calm})

    def assign(self, partition: Partition, offset: int) -> None:
        self._consumer.incremental_assign([TopicPartition(self._prefix + partition[0], partition[1], offset)])
        self._positions[partition] = offset

    def unassign(self, partition: Partition) -> None:
        if self._positions.pop(partition, None) is not None:
            self._consumer.incremental_unassign([TopicPartition(self._prefix + partition[0], partition[1])])

    def read(self, limit: int, timeout: float) -> list[Record]:
        if failure := self._failure:
            self._failure = None
            raise failure
        # `consume` with a timeout would wait for a full batch.
        first = self._consumer.poll(timeout)
        if first is None:
            return []
        messages: list[Any] = [first, *self._consumer.consume(limit - 1, 0)]
        records, positions, cut = [], self._positions, len(self._prefix)
        for message in messages:
            if (error := message.error()) is not None:
                self._on_error(message, error)
                continue
            partition = message.topic()[cut:], message.partition()
            if partition in positions:
                headers, offset = message.headers(), message.offset()
                positions[partition] = offset + 1
                records.append(
                    Record(
                        partition[0],
                        message.key() or b"",
                        message.value(),
                        partition[1],
                        headers and dict(headers),
                        offset,
                    )
                )
        return records

    def _on_error(self, message: Any, error: KafkaError) -> None:
        if error.code() != KafkaError._PARTITION_EOF:
            # Raised by the next read, because the records around it are already consumed.
            self._failure = unavailable(error, f"read {topic}" if (topic := message.topic()) else "")
            return
        # Unlike `Consumer.position`, this event cannot stem from an earlier assignment.
        partition = message.topic()[len(self._prefix) :], message.partition()
        if partition in self._positions:
            self._positions[partition] = max(self._positions[partition], message.offset())

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def close(self) -> None:
        self._consumer.close()


class KafkaMember:
    """Its offsets carry a note of where their partition's changelogs ended with that commit.

    A broker that is cut off from the controller does not learn that it has been deposed, and goes on
    answering with the ends and offsets that it had. Leader epochs (KIP-320) protect only a client that
    has heard of the next one. So what is known to be committed is the least that an answer may say.
    """

    def __init__(
        self, settings: Mapping[str, Any], prefix: str, group: str, topic: str, is_calm: bool
    ) -> None:
        self.owned: dict[int, int] = {}
        self.joined = False
        self.generation: Any = None
        self.ends: dict[Partition, int] = {}
        """Replaced and never changed, since other threads read it."""
        self._offsets: dict[Partition, int] = {}
        self._assignments = 0
        self._prefix, self._group = prefix, group_id(prefix, group)
        self._consumer = Consumer(
            {
                **settings,
                **_CONSUMER,
                "group.id": self._group,
                # Under KIP-848 the broker would set the timeout, to 45 s by default.
                "group.protocol": "classic",
                "partition.assignment.strategy": "cooperative-sticky",
                "session.timeout.ms": 6000,
                "heartbeat.interval.ms": 2000 if is_calm else 500,
            }
        )
        self._consumer.subscribe(
            [prefix + topic], on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_revoke
        )

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_assign([])
        self._assignments += 1
        self.owned.update({each.partition: self._assignments for each in partitions})
        # Taken here and not at commit: the client rejoins in the background, and a commit must
        # name the generation in which we owned these partitions.
        self.generation = consumer.consumer_group_metadata()
        self.joined = True

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_unassign([])
        for each in partitions:
            self.owned.pop(each.partition, None)
        self.ends = {each: at for each, at in self.ends.items() if each[1] in self.owned}
        self._offsets = {each: at for each, at in self._offsets.items() if each[1] in self.owned}

    def poll(self) -> None:
        message = self._consumer.poll(0)
        if message is not None and (error := message.error()) is not None:
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise for_good(unavailable(error, f"join the group {self._group}"))
            raise Fatal("group_failed", error.str()) if error.fatal() else unavailable(error)

    def catch_up(self) -> bool:
        """Awaits the next generation. True if it has left us every partition, without a break."""
        owned, assignments = dict(self.owned), self._assignments
        give_up = monotonic() + _CATCH_UP_SECONDS
        while self._assignments == assignments and monotonic() < give_up:
            sleep(0.005)
            self.poll()
            if not owned.items() <= self.owned.items():
                return False
        return self._assignments != assignments

    def committed(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        wanted = [TopicPartition(self._prefix + topic, number) for topic, number in partitions]
        with translated():
            found = checked(self._consumer.committed(wanted, timeout=0.5))
        offsets = offsets_in(found, self._prefix)
        if any(at < self._offsets.get(each, 0) for each, at in offsets.items()):
            raise Unavailable("kafka_unavailable", f"a deposed coordinator has answered for {self._group}")
        notes = ((each.partition, _NOTED_END.findall(each.metadata or "")) for each in found)
        self.advance({}, {(name, number): int(end) for number, note in notes for name, end in note})
        return offsets

    def noted(self, offsets: Mapping[Partition, int], ends: Mapping[Partition, int]) -> list[TopicPartition]:
        """What a transaction commits that has written its changelogs up to `ends`."""
        notes: dict[int, str] = {}
        for (name, number), end in self._ends_with(ends).items():
            notes[number] = f"{notes.get(number, '')}{name}={end} "
        return [
            TopicPartition(self._prefix + topic, number, at, notes.get(number, ""))
            for (topic, number), at in offsets.items()
        ]

    def advance(self, offsets: Mapping[Partition, int], ends: Mapping[Partition, int]) -> None:
        """These are committed."""
        self._offsets.update(offsets)
        self.ends = self._ends_with(ends)

    def _ends_with(self, ends: Mapping[Partition, int]) -> dict[Partition, int]:
        return self.ends | {each: end for each, end in ends.items() if end > self.ends.get(each, 0)}

    def close(self) -> None:
        self._consumer.close()
        self.ends = {}
