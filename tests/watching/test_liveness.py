"""The watchdog's rounds are made by hand, so that nothing waits for two minutes."""

from concurrent.futures import Future
from contextlib import closing, contextmanager
from threading import Event
from time import monotonic

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from makoflow.errors import SetupError, Unavailable
from makoflow.projections.database import open_database
from makoflow.projections.runner import Runner
from makoflow.runtime import watchdog as watchdog_module
from makoflow.runtime.roles import running
from makoflow.runtime.watchdog import ROUNDS, Watchdog, stall_seconds
from makoflow.streams import loop as loop_module
from makoflow.streams import restore
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.loop import Loop
from makoflow.streams.memory import MemoryBroker
from makoflow.streams.store import RocksStore
from makoflow.streams.topics import CONFIG
from tests.read_model.rig import Counting as CountingProjection
from tests.read_model.rig import twelve, work
from tests.samples import NB
from tests.streams.counting import Counting, make_cluster, processor
from tests.waiting import eventually


@pytest.fixture(autouse=True)
def only_own_loops(monkeypatch):
    pulses = []
    monkeypatch.setattr("makoflow.streams.pulse.RUNNING", pulses)
    monkeypatch.setattr(watchdog_module, "RUNNING", pulses)
    monkeypatch.setattr(watchdog_module, "_TRIAL_SECONDS", 0.2)


@pytest.fixture
def cluster():
    return make_cluster(MemoryBroker())


def new_loop(cluster, directory, handler=Counting):
    return closing(Loop(processor(handler), cluster, RocksStore(directory), directory.name))


def verdict(watchdog, step=lambda: None, rounds=ROUNDS + 2):
    for _ in range(rounds):
        step()
        watchdog.look()
    return watchdog.failure


def down(*_):
    raise Unavailable("kafka_unavailable", "it is down")


@contextmanager
def hanging(cluster, directory):
    entered, released = Event(), Event()

    class Hanging(Counting):
        def process(self, record):
            entered.set()
            released.wait(60)

    cluster.broker.append(Record("in", b"k", b"v")).result()
    with new_loop(cluster, directory, Hanging) as loop, running([loop], Event()):
        assert entered.wait(60)
        try:
            yield loop, released
        finally:
            released.set()


def test_a_step_that_hangs_is_found_with_its_place_and_forgiven_when_it_ends(cluster, tmp_path):
    watchdog = Watchdog(cluster.broker)
    with hanging(cluster, tmp_path) as (loop, released), capture_logs() as logs:
        assert verdict(watchdog, rounds=ROUNDS - 1) is None
        assert verdict(watchdog) == "the loop count hangs in a step"
        (line,) = logs
        assert any(each.startswith(__file__) and each.endswith(" process") for each in line["at"])

        released.set()
        eventually(lambda: loop.pulse.transactions and not verdict(watchdog, rounds=1))


def test_a_step_that_waits_for_kafka_is_alive_and_gets_its_full_time_afterwards(
    cluster, tmp_path, monkeypatch
):
    watchdog = Watchdog(cluster.broker)
    with hanging(cluster, tmp_path):
        with monkeypatch.context() as outage:
            outage.setattr(cluster.broker, "end_offsets", down)
            assert verdict(watchdog) is None
        assert verdict(watchdog, rounds=ROUNDS - 1) is None


def test_a_reader_that_has_gone_deaf_is_found_only_once_there_is_something_to_read(
    cluster, tmp_path, monkeypatch
):
    watchdog = Watchdog(cluster.broker)
    with new_loop(cluster, tmp_path) as loop, loop.pulse.watched():
        work(loop)
        monkeypatch.setattr(loop._readers["in"], "read", lambda *_: [])
        assert verdict(watchdog, loop.step) is None

        cluster.broker.append(Record("in", b"k", b"v")).result()

        assert verdict(watchdog, loop.step) == "the loop count does not read what Kafka has for it"


def test_a_worker_that_no_longer_hears_of_pauses_and_partners_is_found(cluster, tmp_path, monkeypatch):
    observing = replace(processor(Counting), observer=lambda *_: None)
    with closing(Loop(observing, cluster, RocksStore(tmp_path), "one")) as loop, loop.pulse.watched():
        work(loop)
        cluster.broker.append(Record(CONFIG, b"k", None)).result()
        assert verdict(Watchdog(cluster.broker), loop.step) is None
        monkeypatch.setattr(loop._config, "poll", lambda: None)

        cluster.broker.append(Record(CONFIG, b"k", None)).result()

        assert verdict(Watchdog(cluster.broker), loop.step)


def test_a_process_that_outlives_its_role_is_not_alive(cluster):
    watchdog, stop = Watchdog(cluster.broker), Event()
    stop.set()

    watchdog.run(stop, 0.05)

    assert watchdog.failure == "its role has stopped, but it does not exit"


def test_lag_behind_a_transaction_that_hangs_is_no_reason_to_restart(cluster, tmp_path, monkeypatch):
    ends = cluster.broker.end_offsets
    with new_loop(cluster, tmp_path) as loop, loop.pulse.watched():
        work(loop)
        monkeypatch.setattr(
            cluster.broker, "end_offsets", lambda each: {k: v + 1 for k, v in ends(each).items()}
        )

        assert verdict(Watchdog(cluster.broker), loop.step) is None


def test_a_long_restore_is_alive_but_not_ready_and_shows_what_is_left(cluster, tmp_path, monkeypatch):
    for number in range(100):
        cluster.broker.append(Record("in", b"%d" % number, b"v")).result()
    with new_loop(cluster, tmp_path / "first") as loop:
        work(loop)
    monkeypatch.setattr(restore, "_BATCH", 1)

    with new_loop(cluster, tmp_path / "second") as loop, loop.pulse.watched():
        assert verdict(Watchdog(cluster.broker), loop.step, rounds=40) is None
        assert (loop.ready, 0 < loop.pulse.to_restore < 100) == (False, True)
        work(loop)
        assert (loop.ready, loop.pulse.to_restore) == (True, 0)


def test_a_projection_is_alive_while_its_code_fails_or_its_database_holds_it_up(
    new_market, tmp_path, monkeypatch
):
    nb, projection, engine = new_market({NB: ["NB"]})[NB], CountingProjection(), open_database(None)
    projection.broken = twelve(nb)
    watchdog = Watchdog(nb.cluster.broker)
    with closing(Runner(projection, nb.cluster, engine)) as runner, runner.pulse.watched():
        assert verdict(watchdog, runner.step) is None
        with monkeypatch.context() as outage:
            outage.setattr(engine, "connect", down)
            assert verdict(watchdog) is None
        assert verdict(watchdog) == "the loop counting hangs in a step"


def test_a_panic_in_a_roles_thread_ends_the_process():
    class Panic(BaseException):
        pass

    class Panicking:
        def run(self, stop):
            raise Panic

    with pytest.raises(Panic), running([Panicking()], stop := Event()):
        assert stop.wait(60)


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "2m", "²", "99999999"])
def test_a_stall_time_that_is_none_is_refused(monkeypatch, text):
    monkeypatch.setenv("MAKOFLOW_STALL_SECONDS", text)

    with pytest.raises(SetupError, match="MAKOFLOW_STALL_SECONDS"):
        stall_seconds()


class Sending(Counting):
    """Like the outbox: an effect begins after the commit, and its result is recorded later."""

    def __init__(self, task):
        super().__init__(task)
        self.staged, self.under_way = [], []

    def process(self, record):
        self.staged.append(record.key)

    def committed(self):
        while self.staged:
            self.under_way.append((self.staged.pop(), answer := Future()))
            self.answers.append(answer)

    def tick(self):
        for key, answer in [each for each in self.under_way if each[1].done()]:
            self.under_way.remove((key, answer))
            self.task.send("out", key, answer.result())

    def patience(self):
        return 0.01 if self.under_way else 1


def test_after_a_stop_an_effect_under_way_is_recorded_and_one_that_hangs_is_given_up(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr(Sending, "answers", answers := [], raising=False)
    monkeypatch.setattr(loop_module, "DRAIN_SECONDS", 0.6)
    for key in (b"a", b"b"):
        cluster.broker.append(Record("in", key, b"v")).result()

    with new_loop(cluster, tmp_path, Sending) as loop, running([loop], stop := Event()):
        eventually(lambda: len(answers) == 2)
        stop.set()
        eventually(lambda: not watchdog_module.RUNNING)
        cluster.broker.append(Record("in", b"too late", b"v")).result()
        answers[0].set_result(b"receipt")

    assert ([each.value for each in read_topic(cluster.broker, "out")], len(answers)) == ([b"receipt"], 2)


def test_a_second_worker_has_the_partitions_within_three_seconds_of_a_stop(kafka, tmp_path):
    cluster = make_cluster(kafka)
    with new_loop(cluster, tmp_path / "second") as second, running([second], Event()):
        with new_loop(cluster, tmp_path / "first") as first, running([first], Event()):
            eventually(lambda: all(each.ready and len(each.member.owned) == 1 for each in (first, second)))
            stopped = monotonic()
        eventually(lambda: len(second.member.owned) == 2)

        # A worker that merely vanished would keep them for its session's six seconds.
        assert monotonic() - stopped < 3


def test_the_marker_at_the_end_of_an_idle_input_is_no_lag(kafka, tmp_path):
    cluster = make_cluster(kafka)
    with new_loop(cluster, tmp_path) as loop, closing(kafka.writer("upstream")) as upstream:
        eventually(lambda: loop.step(0.01) is not None and loop.ready and len(loop.member.owned) == 2)
        upstream.commit([Record("in", b"k", b"v", 0)], [], {("in", 1): 0}, loop.member)
        eventually(lambda: kafka.end_offsets([("in", 0)]) == {("in", 0): 2})

        eventually(lambda: loop.step(0.01) is not None and kafka.committed("count").get(("in", 0)) == 2, 20)
