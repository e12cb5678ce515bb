from contextlib import closing
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from makoflow.streams.store import PAGE_BYTES, MemoryStore, RocksStore
from makoflow.streams.table import Table
from makoflow.streams.timers import Timers

KEYS = st.binary(max_size=2).map(lambda key: bytes(byte % 4 for byte in key))


def commit(table, store):
    store.write([(table.prefix + key, value) for key, value in table.staged.items()])
    table.clear_overlay()


@pytest.fixture(scope="module", params=["memory", "rocksdb"])
def store(request, tmp_path_factory):
    with closing(
        MemoryStore() if request.param == "memory" else RocksStore(tmp_path_factory.mktemp("db"))
    ) as store:
        yield store


@given(st.lists(st.tuples(KEYS, st.none() | st.binary(max_size=1), st.booleans())), KEYS, KEYS)
def test_a_table_reads_like_a_dict_whatever_is_committed(store, writes, start, end):
    store.wipe(b"", b"\xff")
    store.write([(b"S", b"before"), (b"U", b"after")])
    table, model = Table(store, b"T", []), {}

    for key, value, then_commit in writes:
        table.put(key, value)
        model[key] = value
        if then_commit:
            commit(table, store)

    expected = sorted(
        (key, value) for key, value in model.items() if value is not None and start <= key < end
    )
    assert list(table.scan(start, end, page=2)) == expected
    assert {key: table.get(key) for key in model} == model


def test_large_rows_are_read_a_few_at_a_time_and_none_is_missed(tmp_path):
    with closing(RocksStore(tmp_path)) as store:
        rows = [(b"%d" % n, bytes(PAGE_BYTES // 2)) for n in range(5)]
        store.write(rows)

        assert store.scan(b"", b"\xff", 100) == rows[:2]
        assert list(Table(store, b"", []).scan(b"", b"\xff")) == rows


@given(st.lists(st.tuples(st.sampled_from(["set", "cancel", "pop", "pop one", "commit"]), st.integers(0, 9))))
def test_timers_fire_in_order_and_once_however_they_are_set(actions):
    store = MemoryStore()
    table, model = Table(store, b"T", []), set()
    timers = Timers(table, b"q")

    for action, time in [*actions, ("pop", 10)]:
        if action == "commit":
            commit(table, store)
        elif action in ("set", "cancel"):
            getattr(timers, action)(time, b"%d" % time)
            (model.add if action == "set" else model.discard)(time)
        else:
            limit = 1 if action == "pop one" else None
            fired = [int(name) for name in islice(timers.pop_before(time), limit)]
            assert fired == sorted(due for due in model if due < time)[:limit]
            model.difference_update(fired)


def test_a_timer_set_into_the_past_while_firing_is_not_lost():
    timers = Timers(Table(MemoryStore(), b"T", []), b"q")
    timers.set(5, b"first")

    for _ in timers.pop_before(9):
        timers.set(1, b"second")

    assert list(timers.pop_before(9)) == [b"second"]


def test_a_pop_that_is_abandoned_and_still_open_hides_no_timer():
    timers = Timers(Table(MemoryStore(), b"T", []), b"q")
    for due in (1, 2, 3):
        timers.set(due, b"%d" % due)

    abandoned = timers.pop_before(9)

    assert [next(abandoned), *timers.pop_before(9)] == [b"1", b"2", b"3"]


def test_a_store_that_is_opened_again_keeps_its_filters(tmp_path):
    for _ in range(2):
        RocksStore(tmp_path).close()

    options = max(tmp_path.glob("OPTIONS-*")).read_text()

    assert ("filter_policy=bloomfilter" in options, "partition_filters=true" in options) == (True, True)
