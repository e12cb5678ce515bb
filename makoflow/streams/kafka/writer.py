"""The transactional producer behind `Writer`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import Thread
from time import monotonic
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from makoflow.errors import Aborted, Fatal
from makoflow.streams.broker import Member, Partition, Record
from makoflow.streams.kafka.clients import (
    PRODUCER,
    REQUEST_SECONDS,
    KafkaMember,
    connect,
    for_good,
    is_denial,
    produce,
    translated,
    unavailable,
)
from makoflow.streams.kafka.durability import TRANSACTION_LOG

TRANSACTION_SECONDS = 5
"""A killed worker's open transaction blocks all readers for this long. It ends before its session does."""
PATIENT_SECONDS = 20
"""For the second attempt of one that has expired."""
_MOST_STUCK = 10
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)


class _Stuck(KafkaException):
    """The producer is still inside a call, and takes no other."""


class KafkaWriter:
    def __init__(self, settings: Mapping[str, Any], prefix: str, name: str) -> None:
        self._prefix = prefix
        self._settings: dict[str, Any] = {
            **settings,
            **PRODUCER,
            "linger.ms": 20,  # a transaction flushes, so this only makes batches larger
            "transactional.id": f"{prefix}makoflow-{name}",
        }
        self._stuck: list[Thread] = []
        self._producer: Producer | None = self._new_epoch(TRANSACTION_SECONDS)

    def _new_epoch(self, seconds: int) -> Producer:
        """This also settles whatever an earlier one has left open."""
        producer = Producer(self._settings | {"transaction.timeout.ms": seconds * 1000})
        connect(producer, TRANSACTION_LOG)
        with translated(f"use the transactional id {self._settings['transactional.id']}"):
            producer.init_transactions(6 * REQUEST_SECONDS)
        return producer

    def commit(
        self,
        outputs: Sequence[Record],
        changes: Sequence[Sequence[Record]],
        offsets: Mapping[Partition, int],
        member: Member,
    ) -> list[int]:
        assert isinstance(member, KafkaMember)
        seconds, logs = TRANSACTION_SECONDS, [(each[0].topic, each[0].partition) for each in changes]
        while True:
            # It is kept only after a success. An abort drops a batch that awaits its retry, and librdkafka
            # uses its sequence numbers again. A broker that did store it takes the next batch of that size
            # for a repeat, and acknowledges it unwritten.
            producer = self._new_epoch(seconds) if self._producer is None else self._producer
            self._producer, began, asked = None, monotonic(), None
            try:
                ends = self._write(producer, outputs, changes, seconds)
                reached = dict(zip(logs, ends, strict=True))
                # Sent even if only timers ran: this is what fences a worker that lost its partitions.
                self._send_offsets(producer, member.noted(offsets, reached), member.generation, seconds)
                asked = monotonic()
                if refusal := _settle(producer.commit_transaction):
                    raise KafkaException(refusal)
                break
            except KafkaException as error:
                cause, is_stuck = error.args[0], isinstance(error, _Stuck)
            failure = None if is_stuck else _settle(producer.abort_transaction)
            if is_denial(cause):
                written = {each.topic for each in outputs} | {topic for topic, _ in logs}
                topics = ", ".join(sorted(self._prefix + each for each in written)) or "no topic"
                raise for_good(unavailable(cause, f"commit a transaction that writes to {topics}"))
            # Kafka fences the producer of an expired transaction just as if another had taken its id.
            has_expired = monotonic() - began > 0.9 * seconds
            if not has_expired and any(each and each.code() in _FENCED for each in (cause, failure)):
                raise Fatal("fenced", f"another worker has this one's transactional id: {cause.str()}")
            # Starting over would cost the caches and watermarks, and the outbox its receipts. But once
            # the commit has been asked for it may have happened, and only Kafka's offsets can tell.
            if cause.code() == KafkaError.ILLEGAL_GENERATION:
                # Every rebalance outdates the generation, also of those whom it does not concern.
                if member.catch_up():
                    continue
            elif has_expired and asked is None and seconds < PATIENT_SECONDS:
                seconds = PATIENT_SECONDS
                continue
            raise Aborted("transaction_aborted", f"{cause.name()}: {cause.str()}")
        member.advance(offsets, reached)
        # A slow commit may have been sent twice. Arriving late, the other request would commit half of
        # this epoch's next transaction (KAFKA-17754).
        if seconds == TRANSACTION_SECONDS and monotonic() - asked < seconds / 2:
            self._producer = producer
        return ends

    def _write(
        self, producer: Producer, outputs: Sequence[Record], changes: Sequence[Sequence[Record]], seconds: int
    ) -> list[int]:
        prefix, ends = self._prefix, [-1] * len(changes)

        def delivered(index: int, error: KafkaError | None, message: Message) -> None:
            ends[index] = (message.offset() or 0) + 1

        producer.begin_transaction()
        for record in outputs:
            produce(producer, prefix + record.topic, record)
        for index, (*first, last) in enumerate(changes):
            topic = prefix + last.topic
            for record in first:
                produce(producer, topic, record)
            produce(producer, topic, last, on_delivery=partial(delivered, index))
        if producer.flush(seconds):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "Kafka did not take the records in time"))
        return ends

    def _send_offsets(self, producer: Producer, offsets: list[Any], generation: Any, seconds: int) -> None:
        """The call ignores its timeout, and hangs if the group's coordinator leaves (librdkafka #5456).

        It is left behind then. That is safe, since nobody will commit its transaction.
        """
        call = partial(producer.send_offsets_to_transaction, offsets, generation)
        outcome: list[KafkaError | None] = []
        thread = Thread(target=lambda: outcome.append(_settle(call)), name="kafka-offsets", daemon=True)
        thread.start()
        thread.join(seconds + 1)
        if not outcome:
            text = "Kafka did not take the offsets before the transaction expired"
            self._stuck = [each for each in (*self._stuck, thread) if each.is_alive()]
            if len(self._stuck) > _MOST_STUCK:
                raise Fatal("transaction_stuck", f"{text}, and only a restart frees those calls")
            raise _Stuck(KafkaError(KafkaError._TIMED_OUT, text))
        if outcome[0]:
            raise KafkaException(outcome[0])

    def close(self) -> None:
        self._producer = None


def _settle(call: Callable[[float], None]) -> KafkaError | None:
    """Why it has failed. After a timeout the outcome is open, and only the same call can settle it."""
    while True:
        try:
            call(REQUEST_SECONDS)
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            if not error.retriable():
                return error
        else:
            return None
