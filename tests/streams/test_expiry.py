"""A transaction that outlasts its timeout, on real Kafka."""

from contextlib import closing
from threading import Event

import pytest
from confluent_kafka import Producer

from makoflow.errors import Aborted, Fatal
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.kafka import writer as writers
from makoflow.streams.topics import KEPT, ensure_topics
from tests.waiting import eventually

IN = ("in", 0)


class Site:
    """`before[call]` runs once ahead of that call of a producer. Their clock moves only by `pause`."""

    def __init__(self, kafka, member, monkeypatch):
        self.kafka, self.member, self.before, self.timeouts, self.now = kafka, member, {}, [], 0
        site = self

        class Watched(Producer):
            def __init__(self, settings):
                super().__init__(settings)
                site.settings = settings
                site.timeouts.append(settings["transaction.timeout.ms"])

            def __getattribute__(self, name):
                call = super().__getattribute__(name)
                if first := site.before.pop(name, None):
                    return lambda *given: (first(), call(*given))[1]
                return call

        monkeypatch.setattr(writers, "Producer", Watched)
        monkeypatch.setattr(writers, "monotonic", lambda: self.now)
        self.writer = kafka.writer("w")

    def pause(self, seconds):
        self.now += seconds

    def expire(self):
        """Kafka ends an expired transaction as it does for a new producer: by an abort in the next epoch."""
        self.pause(6)
        Producer(self.settings).init_transactions(30)

    def commit(self, value, offset):
        self.writer.commit([], [[Record("log", b"k", value, 0)]], {IN: offset}, self.member)

    def values(self):
        return [each.value for each in read_topic(self.kafka, "log")]


@pytest.fixture
def site(kafka, monkeypatch):
    ensure_topics(kafka, {"in": KEPT, "log": KEPT}, 1, "topic")
    with closing(kafka.join("group", "in")) as member:
        eventually(lambda: member.poll() or member.joined)
        with closing((site := Site(kafka, member, monkeypatch)).writer):
            yield site


def test_it_is_repeated_with_more_time_unless_its_commit_was_asked_for(site):
    site.before["send_offsets_to_transaction"] = site.expire
    site.commit(b"repeated", 1)
    site.before["commit_transaction"] = site.expire
    with pytest.raises(Aborted):
        site.commit(b"in doubt", 2)
    site.commit(b"next", 2)

    assert (site.values(), site.timeouts) == ([b"repeated", b"next"], [5000, 20000, 5000, 5000])


def test_a_commit_that_may_have_been_sent_twice_is_the_last_of_its_epoch(site):
    site.commit(b"quick", 1)
    site.before["commit_transaction"] = lambda: site.pause(4)
    site.commit(b"slow", 2)
    assert len(site.timeouts) == 1

    site.commit(b"next", 3)

    assert (site.values(), len(site.timeouts)) == ([b"quick", b"slow", b"next"], 2)


def test_a_call_that_hangs_is_left_behind_but_not_without_end(site, monkeypatch):
    freed, join = Event(), writers.Thread.join
    monkeypatch.setattr(writers, "_MOST_STUCK", 1)

    def hang():
        site.pause(6)
        hanging.set()
        freed.wait(60)

    def impatient(thread, timeout=None):
        eventually(lambda: join(thread, 0.01) or hanging.is_set() or not thread.is_alive())
        hanging.clear()

    hanging = Event()
    monkeypatch.setattr(writers, "Thread", type("Impatient", (writers.Thread,), {"join": impatient}))
    site.before["send_offsets_to_transaction"] = hang
    site.commit(b"once", 1)
    assert site.values() == [b"once"]

    site.before["send_offsets_to_transaction"] = hang
    with pytest.raises(Fatal, match="transaction_stuck"):
        site.commit(b"never", 2)
    freed.set()
