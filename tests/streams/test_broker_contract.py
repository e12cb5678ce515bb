"""What the loop relies on, of Kafka and of its twin alike."""

from contextlib import ExitStack, closing, suppress

import pytest

from makoflow.errors import Aborted, Fatal, Unavailable
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.topics import COMPACTED, KEPT, ensure_topics
from tests.waiting import eventually

IN, LOG = ("in", 0), ("log", 0)


@pytest.fixture
def broker(new_broker):
    broker = new_broker()
    ensure_topics(broker, {"in": KEPT, "out": KEPT, "log": COMPACTED}, 2, "topic")
    return broker


@pytest.fixture
def keep(broker):
    with ExitStack() as stack:
        yield lambda client: stack.enter_context(closing(client))


def joined(broker, keep):
    member = keep(broker.join("group", "in"))
    eventually(lambda: member.poll() or len(member.owned) == 2)
    return member


def committed(member):
    def ask():
        with suppress(Unavailable):
            return [member.committed([IN])]

    return eventually(ask)[0]


def values(broker, topic):
    return [record.value for record in read_topic(broker, topic)]


def test_an_appended_record_reads_back_whole(broker):
    broker.append(Record("in", b"key", b"\x00\xff", 1, {"name": b"value"})).result()
    broker.append(Record("in", b"gone", None, 1)).result()

    assert list(read_topic(broker, "in")) == [
        Record("in", b"key", b"\x00\xff", 1, {"name": b"value"}, 0),
        Record("in", b"gone", None, 1, None, 1),
    ]


def test_a_key_has_the_same_partition_in_every_topic_and_from_every_producer(broker, keep):
    keys = [b"key-%d" % n for n in range(20)]
    appended = {key: broker.append(Record("in", key, b"")).result()[1] for key in keys}

    keep(broker.writer("w")).commit(
        [Record("out", key, b"") for key in keys], [], {IN: 0}, joined(broker, keep)
    )

    assert {record.key: record.partition for record in read_topic(broker, "out")} == appended
    assert set(appended.values()) == {0, 1}


def test_outputs_changes_and_offsets_commit_together(broker, keep):
    member, changes = joined(broker, keep), [Record("log", b"a", b"1", 0), Record("log", b"b", b"2", 0)]
    assert committed(member) == {}

    ends = keep(broker.writer("w")).commit([Record("out", b"k", b"v", 0)], [changes], {IN: 7}, member)

    assert (ends, committed(member)) == ([2], {IN: 7})
    assert (values(broker, "out"), values(broker, "log")) == ([b"v"], [b"1", b"2"])


def test_an_aborted_transaction_shows_nothing_and_the_writer_goes_on(broker, keep):
    member, writer = joined(broker, keep), keep(broker.writer("w"))
    too_large = Record("out", b"k", bytes(2_000_000), 0)

    with pytest.raises(Aborted):
        writer.commit([Record("out", b"k", b"lost", 0), too_large], [], {IN: 1}, member)
    assert committed(member) == {}
    writer.commit([Record("out", b"k", b"kept", 0)], [], {IN: 2}, member)

    assert (values(broker, "out"), committed(member)) == ([b"kept"], {IN: 2})


def test_a_new_writer_of_the_same_name_fences_the_old_one(broker, keep):
    member, old = joined(broker, keep), keep(broker.writer("w"))
    keep(broker.writer("w"))

    with pytest.raises(Fatal):
        old.commit([Record("out", b"k", b"zombie", 0)], [], {IN: 1}, member)

    assert values(broker, "out") == []


def test_a_member_that_has_left_its_group_cannot_commit(broker, keep):
    gone, writer = joined(broker, keep), keep(broker.writer("w"))
    gone.close()
    successor = joined(broker, keep)

    with pytest.raises(Aborted):
        writer.commit([Record("out", b"k", b"zombie", 0)], [], {IN: 1}, gone)

    assert (values(broker, "out"), committed(successor)) == ([], {})


def test_a_partition_never_has_two_owners(broker, keep):
    first = joined(broker, keep)
    second = keep(broker.join("group", "in"))

    def shared():
        for member in (second, first):
            member.poll()
            assert not first.owned.keys() & second.owned.keys()
        return len(first.owned) == len(second.owned) == 1

    eventually(shared)
    second.close()
    eventually(lambda: first.poll() or len(first.owned) == 2)


def test_the_position_passes_the_marker_behind_the_last_record(broker, keep):
    keep(broker.writer("w")).commit([], [[Record("log", b"a", b"1", 0)]], {IN: 0}, joined(broker, keep))
    reader, records = keep(broker.reader(brief=True)), []
    reader.assign(LOG, 0)

    eventually(lambda: records.extend(reader.read(10, 0.05)) or reader.position(LOG) == 2)

    assert ([record.offset for record in records], broker.end_offsets([LOG])) == ([0], {LOG: 2})


def test_a_partition_that_is_assigned_again_starts_at_the_new_offset(broker, keep):
    for n in range(5):
        broker.append(Record("in", b"", b"%d" % n, 0)).result()
    reader = keep(broker.reader(brief=True))
    reader.assign(IN, 3)
    assert eventually(lambda: reader.read(2, 0.05))[0].value == b"3"

    reader.unassign(IN)
    reader.assign(IN, 1)

    assert reader.position(IN) == 1
    assert eventually(lambda: reader.read(2, 0.05))[0].value == b"1"


def test_trimming_removes_only_what_lies_before_the_offset(broker):
    for n in range(3):
        broker.append(Record("in", b"", b"%d" % n, 0)).result()

    broker.trim({IN: 2})

    assert (broker.start_offsets([IN]), values(broker, "in")) == ({IN: 2}, [b"2"])


def test_a_timestamp_finds_its_record_or_the_end(broker):
    for timestamp in (1000, 3000, 2000):
        broker.append(Record("in", b"", b"", 0), timestamp).result()

    assert [broker.offset_at(IN, timestamp) for timestamp in (1000, 2000, 3001)] == [0, 1, 3]


def test_an_error_on_one_partition_loses_no_record_of_another(broker, keep):
    for partition in (0, 0, 1):
        broker.append(Record("in", b"", b"%d" % partition, partition)).result()
    broker.trim({IN: 1})
    reader, records, errors = keep(broker.reader(brief=True)), [], []
    reader.assign(("in", 1), 0)
    reader.assign(IN, 0)

    def read():
        try:
            records.extend(reader.read(10, 0.05))
        except Unavailable as error:
            errors.append(error)
            reader.unassign(IN)
        return records and errors

    eventually(read)
    assert [record.value for record in records] == [b"1"]
