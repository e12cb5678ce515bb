"""A commit that a rebalance has overtaken, on real Kafka."""

from contextlib import ExitStack, closing

import pytest

from makoflow.errors import Aborted
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.kafka.writer import KafkaWriter
from makoflow.streams.topics import KEPT, ensure_topics
from tests.waiting import eventually


def test_it_is_repeated_only_by_a_worker_that_has_kept_its_partitions(bootstrap, prefix):
    with ExitStack() as stack:
        broker = stack.enter_context(closing(KafkaBroker(bootstrap, prefix)))
        ensure_topics(broker, {"in": KEPT, "out": KEPT}, 2, "topic")
        writer = stack.enter_context(closing(broker.writer("w")))

        def joined():
            member = stack.enter_context(closing(broker.join("group", "in")))
            eventually(lambda: member.poll() or member.joined)
            return member

        def commit(value):
            offsets = {("in", number): 1 for number in ours.owned}
            return writer.commit([], [[Record("out", b"k", value, 0)]], offsets, ours)

        ours = joined()
        second = joined()
        with pytest.raises(Aborted, match="ILLEGAL_GENERATION"):
            commit(b"of a partition that it has lost")
        eventually(lambda: ours.poll() or second.poll() or second.owned)
        ours.catch_up()

        # There is no partition left for a third.
        joined()
        (end,) = commit(b"kept")

        assert [(each.value, each.offset + 1) for each in read_topic(broker, "out")] == [(b"kept", end)]


def test_no_transaction_follows_an_abort_on_the_same_producer(kafka, monkeypatch):
    """Its sequence numbers may have been used, and the broker would then drop a batch as a repeat."""
    ensure_topics(kafka, {"in": KEPT, "out": KEPT}, 1, "topic")
    producers, write = [], KafkaWriter._write
    monkeypatch.setattr(KafkaWriter, "_write", lambda *given: producers.append(given[1]) or write(*given))
    with closing(kafka.writer("w")) as writer, closing(kafka.join("group", "in")) as member:
        eventually(lambda: member.poll() or member.joined)

        def commit(value):
            writer.commit([Record("out", b"k", value, 0)], [], {("in", 0): 1}, member)

        with pytest.raises(Aborted):
            commit(bytes(2_000_000))
        commit(b"first")
        commit(b"second")

    assert producers[0] is not producers[1] is producers[2]
    assert [each.value for each in read_topic(kafka, "out")] == [b"first", b"second"]
