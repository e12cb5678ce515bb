"""A group's offsets, without joining it.

By a consumer: any call of the admin client to a group's coordinator can end the process if that
leaves (librdkafka #5397).
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from makoflow.streams.broker import Partition
from makoflow.streams.kafka.clients import REQUEST_SECONDS, checked, group_id, is_denial, offsets_in
from makoflow.streams.kafka.durability import INTERNAL_TOPICS

_LIST_SECONDS = 30


class Onlooker:
    """A `patient` one waits for the outcome of a transaction that holds offsets."""

    def __init__(
        self, settings: Mapping[str, Any], prefix: str, group: str, *, patient: bool = False
    ) -> None:
        self.name, self._prefix = group_id(prefix, group), prefix
        own = {
            "group.id": self.name,
            "enable.auto.commit": False,
            "isolation.level": "read_committed" if patient else "read_uncommitted",
            "session.timeout.ms": REQUEST_SECONDS * 1000,  # how long a commit waits for the coordinator
        }
        self._consumer = Consumer({**settings, **own})
        self._inputs: list[TopicPartition] = []
        self._listed_at = 0.0

    def offsets(self) -> dict[Partition, int]:
        """A consumer must name the partitions. Between two listings, they are those of the group's inputs."""
        with self._asking():
            if self._inputs and monotonic() - self._listed_at < _LIST_SECONDS:
                return self._fetch(self._inputs)
            every = [
                TopicPartition(topic, number)
                for topic, metadata in self._consumer.list_topics(timeout=REQUEST_SECONDS).topics.items()
                if topic.startswith(self._prefix) and topic not in INTERNAL_TOPICS
                for number in metadata.partitions
            ]
            found = self._fetch(every) if every else {}
        # A worker commits all inputs of a partition together.
        topics = {self._prefix + topic for topic, _ in found}
        self._inputs, self._listed_at = [each for each in every if each.topic in topics] or every, monotonic()
        return found

    def _fetch(self, wanted: list[TopicPartition]) -> dict[Partition, int]:
        return offsets_in(checked(self._consumer.committed(wanted, timeout=REQUEST_SECONDS)), self._prefix)

    def set(self, offsets: Mapping[Partition, int]) -> None:
        """Kafka refuses it while the group has members."""
        wanted = [TopicPartition(self._prefix + topic, number, at) for (topic, number), at in offsets.items()]
        with self._asking():
            checked(self._consumer.commit(offsets=wanted, asynchronous=False))

    @contextmanager
    def _asking(self) -> Iterator[None]:
        self._consumer.poll(0)
        try:
            yield
        except KafkaException:
            # If it may not even look for the coordinator, the call itself only times out.
            message = self._consumer.poll(0)
            if message is not None and (error := message.error()) and is_denial(error):
                raise KafkaException(error) from None
            raise

    def close(self) -> None:
        self._consumer.close()
