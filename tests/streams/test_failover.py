"""What librdkafka's admin client does while a broker is down. The failover drill meets it for real."""

import re
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_INVALID
from confluent_kafka.admin import ListOffsetsResultInfo

import makoflow
from makoflow.errors import Unavailable
from makoflow.streams.broker import Record
from makoflow.streams.kafka import KafkaBroker, copying, grants
from makoflow.streams.kafka import broker as broker_module
from makoflow.streams.topics import KEPT, ensure_topics
from tests.waiting import eventually

IN, LOG = ("in", 0), ("log", 0)


@pytest.fixture
def broker(bootstrap, prefix):
    with closing(KafkaBroker(bootstrap, prefix)) as broker:
        ensure_topics(broker, {"in": KEPT, "log": KEPT}, 1, "topic")
        yield broker


def test_a_partition_without_a_leader_is_not_taken_for_an_empty_one(broker, monkeypatch):
    (answer := Future()).set_result(ListOffsetsResultInfo(OFFSET_INVALID, -1, -1))
    monkeypatch.setattr(broker.admin, "list_offsets", lambda wanted, **_: dict.fromkeys(wanted, answer))
    monkeypatch.setattr(broker_module, "_EPOCH_RETRIES", 1)

    for ask in (broker.start_offsets, broker.end_offsets, broker.newest_timestamp):
        with pytest.raises(Unavailable, match="has no leader"):
            ask([IN])
    with pytest.raises(Unavailable, match="has no leader"):
        broker.offset_at(IN, 0)


def test_only_a_child_process_makes_the_calls_that_can_abort_it():
    calls = re.compile(r"\.(\w+_consumer_group_offsets|(describe|delete)_consumer_groups)\b")
    sources = Path(makoflow.__file__).parent.rglob("*.py")

    assert [(each.name, found[0]) for each in sources for found in calls.findall(each.read_text())] == [
        ("grants.py", "describe_consumer_groups")
    ]


def test_a_child_that_aborts_leaves_the_rights_open(broker, monkeypatch, tmp_path):
    copying.settled_offsets(broker, "group")
    assert "Read" in grants.on_groups(broker, ["group"])["group"]

    (script := tmp_path / "dies.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(grants, "__file__", str(script))
    assert grants.on_groups(broker, ["group"]) == {}


def test_a_groups_offsets_are_current_without_listing_the_topics_again(broker):
    copying.set_offsets(broker, "group", {IN: 1})
    assert broker.committed("group") == {IN: 1}

    copying.set_offsets(broker, "group", {IN: 2, LOG: 5})

    assert (broker.committed("group"), copying.settled_offsets(broker, "group")) == ({IN: 2}, {IN: 2, LOG: 5})


def test_a_successor_does_not_believe_a_deposed_leader_or_coordinator(broker, monkeypatch):
    def joined():
        member = broker.join("group", "in")
        eventually(lambda: member.poll() or member.joined)
        return closing(member)

    with joined() as member, closing(broker.writer("w")) as writer:
        writer.commit([], [[Record("log", b"a", b"1", 0)]], {IN: 1}, member)
        writer.commit([], [[Record("log", b"a", b"2", 0)]], {IN: 2}, member)
        writer.commit([], [], {IN: 3}, member)
        assert copying.has_members(broker, "group")
    assert not copying.has_members(broker, "group")
    assert copying.settled_offsets(broker, "group") == {IN: 3}

    with joined() as successor:
        assert (successor.committed([IN]), broker.end_offsets([LOG])) == ({IN: 3}, {LOG: 4})

        # The end after the first transaction and its marker.
        (answer := Future()).set_result(ListOffsetsResultInfo(2, -1, 0))
        monkeypatch.setattr(broker.admin, "list_offsets", lambda wanted, **_: dict.fromkeys(wanted, answer))
        with pytest.raises(Unavailable, match="said to end at 2, but was committed up to 3"):
            broker.end_offsets([LOG])

        successor.advance({IN: 4}, {})
        with pytest.raises(Unavailable, match="deposed coordinator"):
            successor.committed([IN])
