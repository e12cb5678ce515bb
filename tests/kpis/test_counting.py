"""What the KPIs make of real workflows, and that no crash between two rows changes a total."""

import random
from collections import defaultdict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.process_ids import VORGANG, ProcessId
from makoflow.processors.records import EVENTS, Event
from makoflow.projections.kpis.changelogs import TOPICS, TOTALS, Epochs, Progress
from makoflow.projections.kpis.figures import Figures
from makoflow.projections.kpis.ledger import Ledger
from makoflow.runtime import kpis
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.memory import MemoryBroker
from makoflow.streams.task import Cluster
from makoflow.streams.topics import ensure_derived, ensure_topics
from tests.domains.conftest import new_world  # noqa: F401
from tests.domains.test_lieferbeginn import LF, NB, confirm, register
from tests.kpis.stories import START, TENANTS, interleaved, plain, recount

HOUR = 3600


def report(cluster, tenant="default"):
    figures = Figures(cluster)
    figures.refresh()
    return msgspec.to_builtins(figures.report(tenant))


def answers(world, party):
    """By partner, PID and side: count, mean, missed and silent."""
    cluster = world.erp(party).cluster
    ensure_derived(cluster.broker, TOPICS, cluster.partitions)
    kpis.rebuild(None, cluster, None)
    ledger = Ledger(Epochs(cluster.broker).current(), lambda *_: None)
    for offset, record in enumerate(read_topic(cluster.broker, EVENTS)):
        process = ProcessId.parse(record.key.decode())
        if process.party == world.ids[party] and process.kind == VORGANG:
            event, kind = cluster.codec.decode_envelope(record.value, Event)
            ledger.apply(offset, record.key, process.partner, kind, event)
    for table, rows in ledger.writes(Progress()):
        for key, value in rows.items():
            cluster.broker.append(Record(table, key, value, 0))
    return {
        (world.names[each["partner"]], each["pid"], each["by"]): tuple(
            each[name] for name in ("count", "mean_seconds", "missed", "silent")
        )
        for each in report(cluster)["answers"]
    }


@pytest.fixture
def world(new_world):  # noqa: F811
    """Monday, 10:00. The NB's answer to an Anmeldung is due on Tuesday at 11:00."""
    return new_world()


def test_the_partners_time_runs_from_its_receipt_and_a_late_answer_stays_missed(world):
    world.market.down.add(world.ids["NB"])
    register(world)
    world.market.down.clear()
    world.at("2027-01-04 12:00")
    world.at("2027-01-05 11:30")
    assert answers(world, "LFN") == {("NB", "55001", "partner"): (0, None, 1, 0)}

    world.at("2027-01-05 13:00")
    confirm(world)

    assert answers(world, "LFN") == {("NB", "55001", "partner"): (1, pytest.approx(25 * HOUR, abs=1), 1, 0)}
    assert answers(world, "NB") == {("LFN", "55001", "own"): (1, pytest.approx(25 * HOUR, abs=1), 1, 0)}


def test_a_punctual_answer_that_is_processed_after_the_escalation_is_not_missed(world):
    register(world)
    world.at("2027-01-05 10:00")
    world.erp("LFN").paused.add("intake")
    confirm(world)
    world.at("2027-01-05 12:00")
    assert answers(world, "LFN") == {("NB", "55001", "partner"): (0, None, 1, 0)}

    world.erp("LFN").paused.clear()
    world.at("2027-01-05 12:01")

    assert answers(world, "LFN") == {("NB", "55001", "partner"): (1, 24 * HOUR, 0, 0)}


def test_a_stornierung_has_its_own_time_and_the_requests_runs_on(world):
    register(world)
    world.at("2027-01-04 11:00")
    world.call("LFN", LF, "cancel")
    world.at("2027-01-04 13:00")
    world.call("NB", NB, "reject-cancel", code="ZE1")
    world.at("2027-01-04 15:00")
    confirm(world)

    for party, partner, by in (("LFN", "NB", "partner"), ("NB", "LFN", "own")):
        assert answers(world, party) == {
            (partner, "55001", by): (1, 5 * HOUR, 0, 0),
            (partner, "55022", by): (1, 2 * HOUR, 0, 0),
        }


def test_silence_that_consents_is_a_missed_frist_and_no_answer(world):
    for party in ("NB", "LFA"):
        world.assign(party, LFA=("LF", "2025-01-01"))
    register(world)
    confirm(world)

    world.at("2027-01-05 09:01")

    assert world.state("NB", NB)[0] == "accepted"
    assert answers(world, "NB") == {
        ("LFA", "55010", "partner"): (0, None, 1, 1),
        ("LFN", "55001", "own"): (1, 23 * HOUR, 0, 0),
    }
    assert answers(world, "LFA")["NB", "55010", "own"] == (0, None, 1, 1)


@settings(max_examples=40)
@given(st.integers(0, 10**6))
def test_a_crash_between_any_two_rows_changes_no_total(seed):
    chance, broker, durable = random.Random(seed), MemoryBroker(), defaultdict(dict)
    ensure_topics(broker, {EVENTS: {}, **TOPICS}, 1, "topic")
    pairs, epoch = interleaved(chance, range(30), partners=2), Epochs(broker).current()

    def run():
        """Whether it got to the end."""
        ledger = Ledger(epoch, lambda table, key: durable[table].get(key))
        for offset in range(ledger.progress.position, len(pairs)):
            key, event = pairs[offset]
            ledger.apply(offset, key, key.decode().split(".")[1], "Any", event)
            is_due = chance.random() < 0.15 or offset == len(pairs) - 1
            for table, rows in ledger.writes(Progress(offset + 1)) if is_due else ():
                for name in chance.sample(sorted(rows), len(rows)):
                    if chance.random() < 0.04:
                        return False
                    durable[table][name] = rows[name]
                ledger.written(table, rows)
        return True

    while not run():
        pass

    for key, value in durable[TOTALS].items():
        broker.append(Record(TOTALS, key, value, 0))
    cluster = Cluster(broker, None, None, 1, lambda: START)
    assert [plain(report(cluster, each)) for each in TENANTS] == [recount(pairs, each) for each in TENANTS]
