"""Records out of Kafka and back in, with all that `Reader` and `append` leave out. And groups' offsets."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from time import monotonic, sleep
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)

from makoflow.errors import Unavailable
from makoflow.streams.backup_file import Entry
from makoflow.streams.broker import Partition
from makoflow.streams.kafka.broker import KafkaBroker
from makoflow.streams.kafka.clients import PRODUCER, REQUEST_SECONDS, fetching, translated, unavailable
from makoflow.streams.kafka.onlooker import Onlooker

STALL_SECONDS = 60
"""Well above the time after which Kafka aborts a dead worker's transaction."""
_BATCH = 2000
_PASSING = (
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._WAIT_COORD,
)
_DESERTED = (ConsumerGroupState.EMPTY, ConsumerGroupState.DEAD)


def unload(
    broker: KafkaBroker, starts: Mapping[Partition, int], ends: Mapping[Partition, int]
) -> Iterator[tuple[int, Entry]]:
    """What is committed in these partitions of one topic, each record with its offset.

    It waits for a transaction that is open before an end, since that hides the later commits.
    """
    if not (left := {each[1]: ends[each] for each, at in starts.items() if at < ends[each]}):
        return
    topic = next(iter(starts))[0]
    name, progress = broker.prefix + topic, monotonic()
    # What expires meanwhile is not missed.
    settings = broker.settings | fetching(broker.prefix, brief=True) | {"auto.offset.reset": "earliest"}
    # A consumer that has been used would idle for a second before it fetches another topic.
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(name, number, starts[topic, number]) for number in left])
        while left:
            first = consumer.poll(0.2)
            messages: list[Any] = [] if first is None else [first, *consumer.consume(_BATCH, 0)]
            for message in messages:
                if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise unavailable(error)
                number, offset = message.partition(), message.offset()
                if number not in left:
                    continue
                if offset >= left[number]:
                    del left[number]
                elif not error:
                    at, headers = message.timestamp()[1], message.headers()
                    yield offset, Entry(number, at, message.key(), message.value(), headers)
            if messages:
                progress = monotonic()
            elif monotonic() - progress > STALL_SECONDS:
                text = f"reading partition {min(left)} of {name} makes no progress"
                raise Unavailable("kafka_unavailable", f"{text}; is a transaction hanging there?")


def load(broker: KafkaBroker, blocks: Iterable[tuple[str, list[Entry]]]) -> None:
    """However it ends, each partition has gained a beginning of its records, and nothing else."""
    failures: list[KafkaError] = []
    producer: Any = Producer(
        {
            **broker.settings,
            **PRODUCER,
            "enable.gapless.guarantee": True,
            # A new partition takes any sequence as its first, also that of a batch which has overtaken.
            "max.in.flight": 1,
            "linger.ms": 20,
            "batch.size": 2**19,
            # The topic has the last word on sizes.
            "message.max.bytes": 10**9,
            "queue.buffering.max.kbytes": 2**17,
            "message.timeout.ms": STALL_SECONDS * 1000,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
        }
    )

    def serve(timeout: float) -> None:
        producer.poll(timeout)
        if failures:
            raise unavailable(failures[0])

    with translated():
        try:
            for topic, entries in blocks:
                name = broker.prefix + topic
                for each in entries:
                    # librdkafka takes 0 for the present.
                    at, headers = max(1, each.timestamp_ms), each.headers
                    while True:
                        try:
                            producer.produce(
                                name, each.value, each.key, each.partition, timestamp=at, headers=headers
                            )
                            break
                        except BufferError:
                            serve(0.01)
                serve(0)
            while producer.flush(0.05):
                serve(0)
            serve(0)
        finally:
            # Nothing may land once a next attempt has looked at the ends.
            # The purge itself can break the producer's guarantee, which must not hide why we are here.
            with suppress(KafkaException):
                producer.purge(in_flight=False)
                producer.flush(REQUEST_SECONDS)


def has_members(broker: KafkaBroker, group: str) -> bool:
    def ask(onlooker: Onlooker) -> bool:
        # The list silently lacks a group that has no coordinator just now, or that this user may not see.
        onlooker.offsets()
        listed = broker.admin.list_consumer_groups(request_timeout=REQUEST_SECONDS).result()
        if listed.errors:
            raise KafkaException(KafkaError(KafkaError.COORDINATOR_NOT_AVAILABLE, str(listed.errors[0])))
        return any(each.group_id == onlooker.name and each.state not in _DESERTED for each in listed.valid)

    return _ask(broker, group, ask)


def settled_offsets(broker: KafkaBroker, group: str) -> dict[Partition, int]:
    """Unlike `committed`, it waits for the outcome of a transaction that holds some."""
    return _ask(broker, group, Onlooker.offsets, patient=True)


def set_offsets(broker: KafkaBroker, group: str, offsets: Mapping[Partition, int]) -> None:
    _ask(broker, group, partial(Onlooker.set, offsets=offsets))


def _ask[T](broker: KafkaBroker, group: str, call: Callable[[Onlooker], T], *, patient: bool = False) -> T:
    """The group's coordinator may still be loading, or wait for a transaction."""
    give_up = monotonic() + STALL_SECONDS
    with closing(Onlooker(broker.settings, broker.prefix, group, patient=patient)) as onlooker:
        while True:
            try:
                return call(onlooker)
            except KafkaException as error:
                if error.args[0].code() not in _PASSING or monotonic() > give_up:
                    raise unavailable(error.args[0], f"use the group {onlooker.name}") from error
                sleep(0.2)
