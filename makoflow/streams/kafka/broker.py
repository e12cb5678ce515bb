"""Topics, offsets and plain appends, and the factory for the other clients."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Lock
from time import sleep
from typing import Any
from weakref import WeakSet

from confluent_kafka import (
    OFFSET_END,
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType
from confluent_kafka.cimpl import NewTopic

from makoflow.errors import Denied, SetupError, Unavailable
from makoflow.streams.broker import Member, Partition, Reader, Record, Topic, Writer
from makoflow.streams.kafka import durability
from makoflow.streams.kafka.appender import Appender
from makoflow.streams.kafka.clients import (
    REQUEST_SECONDS,
    KafkaMember,
    KafkaReader,
    is_denial,
    translated,
    unavailable,
)
from makoflow.streams.kafka.onlooker import Onlooker
from makoflow.streams.kafka.writer import KafkaWriter
from makoflow.streams.topics import SCHEMAS, refuse

_REGISTER = "run `makoflow schemas register` with the admin's rights"
_EPOCH_RETRIES, _EPOCH_RETRY_SECONDS = 25, 0.2
_CONTROLLER_SECONDS = 0.5
_NOT_LED = ("UNKNOWN_LEADER_EPOCH", "NOT_LEADER_FOR_PARTITION", "LEADER_NOT_AVAILABLE")
_EARLIEST, _LATEST = OffsetSpec.earliest(), OffsetSpec.latest()  # type: ignore[no-untyped-call]
# By librdkafka's words: its codes also stand for a connection that broke during the handshake.
_REJECTIONS = {
    "Authentication failed": ("kafka_login_failed", "check sasl.username and sasl.password"),
    "mechanism handshake failed: Broker": (
        "kafka_login_failed",
        "check security.protocol and sasl.mechanism",
    ),
    "certificate verify failed": (
        "kafka_untrusted",
        "the broker's certificate must be current, name this host and chain to ssl.ca.location",
    ),
}


class KafkaBroker:
    """`client` holds librdkafka's properties for TLS and SASL.

    With one broker and one worker for each role nothing fails over, so a calm one asks less often.
    """

    def __init__(
        self,
        bootstrap: str,
        prefix: str = "",
        client: Mapping[str, Any] | None = None,
        *,
        is_calm: bool = False,
    ) -> None:
        self.prefix = prefix
        self._is_calm = is_calm
        self._bootstrap = bootstrap
        self._last_error, self._was_reached = "", False
        self.settings: dict[str, Any] = {
            **(client or {}),
            "bootstrap.servers": bootstrap,
            "client.id": "makoflow",
            "reconnect.backoff.max.ms": 500,
            "socket.nagle.disable": True,
            "enable.metrics.push": False,
            # Bootstrapping anew after an outage can hang a transaction for ever (librdkafka #5511).
            "metadata.recovery.strategy": "none",
            # Nothing else tells a client that its "controller", or a leader that has fallen silent, has been
            # replaced. By default it would wait for five minutes.
            "topic.metadata.refresh.interval.ms": 60_000 if is_calm else 3000,
            "metadata.max.age.ms": 900_000,
            # Above this, every client would log every attempt to reconnect.
            "log_level": 2,
            "allow.auto.create.topics": False,
            "logger": logging.getLogger("makoflow.kafka"),
        }
        # It takes leaders from a cache, and a deposed one may answer with an old end offset.
        own: dict[str, Any] = {"error_cb": self._on_error, "metadata.max.age.ms": 1000}
        try:
            self.admin = AdminClient(self.settings | own)
        except KafkaException as error:
            raise SetupError("config_invalid", f"[kafka.client]: {error.args[0].str()}") from error
        self._lock = Lock()
        self._appender: Appender | None = None
        self._onlookers: dict[str, Onlooker] = {}
        self._members: WeakSet[KafkaMember] = WeakSet()

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = error.str()

    def size(self, timeout: float = REQUEST_SECONDS) -> int:
        """The number of brokers that are up. Says why if none can be reached."""
        return len(self._nodes(timeout))

    def _nodes(self, timeout: float = REQUEST_SECONDS) -> list[int]:
        answer = self.admin.describe_cluster(request_timeout=timeout)
        while not wait([answer], 0.05).done:
            self.admin.poll(0)
            for words, (code, advice) in _REJECTIONS.items():
                if words in self._last_error and not self._was_reached:
                    raise SetupError(code, f"{self._last_error}; {advice}")
        try:
            nodes = [each.id for each in answer.result().nodes]
        except KafkaException as error:
            cause = self._last_error or "it gives no answer; check the address and security.protocol"
            raise Unavailable(
                "kafka_unavailable", f"cannot reach Kafka at {self._bootstrap}: {cause}"
            ) from error
        self._was_reached = True
        return nodes

    def topics(self, names: Sequence[str]) -> dict[str, Topic]:
        found = self._describe([self.prefix + name for name in names])
        return {name[len(self.prefix) :]: topic for name, topic in found.items()}

    def internal_topics(self) -> dict[str, Topic]:
        """Those that exist, which they do from their first use, and that this user may see."""
        found: dict[str, Topic] = {}
        for name in durability.INTERNAL_TOPICS:
            with suppress(Denied):
                found |= self._describe([name])
        return found

    def _describe(self, names: list[str]) -> dict[str, Topic]:
        with translated():
            described = self.admin.describe_topics(TopicCollection(names), request_timeout=REQUEST_SECONDS)
            found = _existing(self._served(described), "describe")
            resources = [ConfigResource(ResourceType.TOPIC, name) for name in found]
            asked = self.admin.describe_configs(resources, request_timeout=REQUEST_SECONDS) if found else {}
            named = {each.name: future for each, future in asked.items()}
            configs = _existing(self._served(named), "read the settings of")
        return {
            name: Topic(
                len(found[name].partitions),
                {key: entry.value for key, entry in config.items()},
                str(found[name].topic_id),
                min(len(each.replicas) for each in found[name].partitions),
                min(len(each.isr) for each in found[name].partitions),
            )
            for name, config in configs.items()
        }

    def _served(self, futures: dict[str, Future[Any]]) -> dict[str, Future[Any]]:
        """They wait for one broker, the "controller". If that is down, any metadata names another."""
        while wait(futures.values(), _CONTROLLER_SECONDS).not_done:
            with suppress(KafkaException):
                self.admin.list_topics(next(iter(futures)), timeout=_CONTROLLER_SECONDS)
        return futures

    def setting(self, name: str) -> str | None:
        """A broker's, if this user may read it."""
        resource = ConfigResource(ResourceType.BROKER, str(self._nodes()[0]))
        with suppress(Denied), translated():
            (future,) = self.admin.describe_configs([resource], request_timeout=REQUEST_SECONDS).values()
            if entry := future.result().get(name):
                return str(entry.value)
        return None

    def hazards(self, topics: Mapping[str, Topic]) -> list[str]:
        brokers, named = self.size(), {self.prefix + name: topic for name, topic in topics.items()}
        # A single broker's own topics are not ours to set, and no stock broker syncs them. `doctor` warns.
        return list(durability.hazards(named | (self.internal_topics() if brokers > 1 else {}), brokers))

    def create(self, topics: Mapping[str, Topic]) -> None:
        """Three replicas, for which Kafka counts a broker that is down.

        Fewer brokers may be a cluster that is still forming. It is taken for a small one only if it
        is set to keep its own offsets with fewer replicas.
        """
        if not topics or self._create(topics, durability.REPLICAS):
            return
        meant = int(self.setting("offsets.topic.replication.factor") or durability.REPLICAS)
        if not self._create(topics, min(durability.REPLICAS, max(meant, brokers := self.size()))):
            raise SetupError(
                "brokers_missing",
                f"the cluster has {brokers} of the {min(meant, durability.REPLICAS)} brokers that new topics "
                "need, so start the others. One that is meant to be smaller must say so in "
                "offsets.topic.replication.factor, and let this user read that",
            )

    def _create(self, topics: Mapping[str, Topic], replicas: int) -> bool:
        """False if there are too few brokers."""
        durable = durability.settings(replicas)
        new = [
            NewTopic(self.prefix + name, topic.partitions, replicas, config={**durable, **topic.config})
            for name, topic in topics.items()
        ]
        for name, future in self.admin.create_topics(new, request_timeout=3 * REQUEST_SECONDS).items():
            if not (error := _error_of(future)) or error.code() == KafkaError.TOPIC_ALREADY_EXISTS:
                continue
            if error.code() == KafkaError.INVALID_REPLICATION_FACTOR:
                return False
            if is_denial(error):
                raise Denied(f"{name} does not exist, and this Kafka user may not create it; {_REGISTER}")
            if error.code() in (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG):
                raise SetupError("topics_invalid", f"the cluster refuses to create {name}: {error.str()}")
            raise unavailable(error)
        return True

    def append(self, record: Record, timestamp_ms: int = 0) -> Future[Partition]:
        with self._lock:
            if not self._appender or self._appender.fatal:
                self._appender = Appender(self.settings, self.prefix + record.topic)
            appender = self._appender
        future: Future[Partition] = Future()
        future.set_running_or_notify_cancel()

        def delivered(error: KafkaError | None, message: Any) -> None:
            if error:
                future.set_exception(self._not_written(record.topic, appender.fatal or error))
            else:
                future.set_result((record.topic, message.partition()))

        try:
            appender.producer.produce(
                self.prefix + record.topic,
                record.value,
                record.key,
                record.partition,
                on_delivery=delivered,
                timestamp=timestamp_ms,
                headers=record.headers,  # type: ignore[arg-type]
            )
        except KafkaException as error:
            raise self._not_written(record.topic, appender.refusal(error.args[0])) from error
        except BufferError:
            raise Unavailable("kafka_unavailable", "too much is waiting to be written") from None
        return future

    def _not_written(self, topic: str, error: KafkaError) -> Unavailable:
        if topic == SCHEMAS and is_denial(error):
            return Denied(f"this version's schemas are not registered; {_REGISTER}")
        return unavailable(error, f"write to {self.prefix}{topic}")

    def _offsets(self, partitions: Sequence[Partition], spec: Any) -> dict[Partition, int]:
        try:
            return self._list_offsets(partitions, spec)
        except Unavailable:
            # After a leader change the client would repeat its cached epoch for minutes.
            self.admin.poll(0)
            with translated():
                for topic in {topic for topic, _ in partitions}:
                    self.admin.list_topics(self.prefix + topic, timeout=REQUEST_SECONDS)
        for _ in range(_EPOCH_RETRIES):
            try:
                return self._list_offsets(partitions, spec)
            except Unavailable as error:
                # A new topic, or a broker that has just started, is announced before its partitions are led.
                if not error.text.startswith(_NOT_LED):
                    raise
                sleep(_EPOCH_RETRY_SECONDS)
        return self._list_offsets(partitions, spec)

    def _list_offsets(self, partitions: Sequence[Partition], spec: Any) -> dict[Partition, int]:
        return {partition: each.offset for partition, each in self._look_up(partitions, spec).items()}

    def newest_timestamp(self, partitions: Sequence[Partition]) -> int | None:
        found = self._look_up(partitions, OffsetSpec.max_timestamp())  # type: ignore[no-untyped-call]
        return max((each.timestamp for each in found.values() if each.timestamp > 0), default=None)

    def _look_up(self, partitions: Sequence[Partition], spec: Any) -> dict[Partition, Any]:
        wanted = {TopicPartition(self.prefix + topic, number): spec for topic, number in partitions}
        with translated():
            futures = self.admin.list_offsets(
                wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=REQUEST_SECONDS
            )
            found = {
                (each.topic[len(self.prefix) :], each.partition): future.result()
                for each, future in futures.items()
            }
        # Only a search by time may find nothing.
        least = 0 if spec in (_EARLIEST, _LATEST) else OFFSET_END
        for (topic, number), each in found.items():
            # librdkafka gives no error for a partition whose leader it cannot reach, but a negative offset.
            if each.offset < least:
                raise Unavailable(
                    "kafka_unavailable",
                    f"LEADER_NOT_AVAILABLE: {self.prefix}{topic} [{number}] has no leader",
                )
        return found

    def partition_of(self, key: bytes, partitions: int) -> int:
        # librdkafka keeps its partitioner to itself, and aiokafka takes a tenth of a second to load.
        from aiokafka.partitioner import murmur2  # type: ignore[import-untyped]

        return int(murmur2(key) & 0x7FFFFFFF) % partitions

    def start_offsets(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, _EARLIEST)

    def end_offsets(self, partitions: Sequence[Partition]) -> dict[Partition, int]:
        with self._lock:
            known = [member.ends for member in self._members]
        ends = self._offsets(partitions, _LATEST)
        for (topic, number), end in ends.items():
            if end < (least := max((each.get((topic, number), 0) for each in known), default=0)):
                raise Unavailable(
                    "kafka_unavailable",
                    f"{self.prefix}{topic} [{number}] is said to end at {end}, but was committed up to "
                    f"{least}: its leader has been deposed, or if this lasts, it has lost records",
                )
        return ends

    def offset_at(self, partition: Partition, timestamp_ms: int) -> int:
        offset = self._offsets([partition], OffsetSpec.for_timestamp(timestamp_ms))[partition]
        return offset if offset >= 0 else self.end_offsets([partition])[partition]

    def trim(self, offsets: Mapping[Partition, int]) -> None:
        before = [TopicPartition(self.prefix + topic, number, at) for (topic, number), at in offsets.items()]
        with translated("delete the records that it has processed"):
            for future in self.admin.delete_records(before, request_timeout=REQUEST_SECONDS).values():
                future.result()

    def committed(self, group: str) -> dict[Partition, int]:
        with self._lock:
            if not (onlooker := self._onlookers.get(group)):
                onlooker = self._onlookers[group] = Onlooker(self.settings, self.prefix, group)
        with translated(f"describe the group {onlooker.name}"):
            return onlooker.offsets()

    def reader(self, *, brief: bool = False) -> Reader:
        return KafkaReader(self.settings, self.prefix, brief, self._is_calm)

    def join(self, group: str, topic: str) -> Member:
        member = KafkaMember(self.settings, self.prefix, group, topic, self._is_calm)
        with self._lock:
            self._members.add(member)
        return member

    def writer(self, name: str) -> Writer:
        writer = KafkaWriter(self.settings, self.prefix, name)
        # A new cluster has only now made its topic for transactions.
        refuse(self.hazards({}))
        return writer

    def close(self) -> None:
        if self._appender:
            self._appender.close()
        while self._onlookers:
            self._onlookers.popitem()[1].close()


def _error_of(future: Future[Any]) -> KafkaError | None:
    try:
        future.result()
    except KafkaException as failure:
        error: KafkaError = failure.args[0]
        return error
    return None


def _existing(futures: Mapping[str, Future[Any]], doing: str) -> dict[str, Any]:
    results = {}
    for name, future in futures.items():
        if not (error := _error_of(future)):
            results[name] = future.result()
        elif error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise unavailable(error, f"{doing} the topic {name}")
    return results
