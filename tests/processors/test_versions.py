"""New versions of a workflow: taking over, running side by side, and `migrate`."""

from contextlib import nullcontext
from datetime import timedelta
from typing import ClassVar

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Struct
from msgspec.structs import replace

from makoflow.catalogue import Catalogue
from makoflow.errors import Outdated, Refusal, SetupError, Unavailable
from makoflow.processors.installation import Installation
from makoflow.processors.workflows import folding
from makoflow.reports import Migrated
from makoflow.runtime import cluster
from makoflow.runtime.versions import migrate, migration, verify
from makoflow.streams.broker import Record, read_topic
from makoflow.testing import Market, berlin
from makoflow.workflow import Family, Waiting, Workflow, record
from tests.command import makoflow
from tests.processors.test_workflows import heard, tally
from tests.sample_family import (
    REPORT,
    SAMPLE,
    SILENCE,
    Ask,
    Asked,
    Asking,
    Consent,
    Consented,
    Heard,
    Talk,
    Tally,
    report,
)
from tests.samples import ANMELDUNG, LF, NB


@pytest.fixture
def market(new_market):
    return new_market({NB: ["NB"]}, families=[SAMPLE])


@pytest.fixture
def nb(market):
    return market[NB]


class Counted(Struct, frozen=True):
    amount: int


class Sum(Struct, frozen=True):
    tens: int = 0

    @property
    def status(self):
        return f"sum-{self.tens}"


class Tally2(Workflow[Sum, Consent, Counted]):
    """The old state's type is gone, and the old event is retired."""

    name = "tally"
    roles = ("NB",)
    version = 2
    initial = Sum()
    upcasts: ClassVar = {Consented: lambda old: Counted(10)}

    @staticmethod
    def handle(state, command, context):
        return record(Counted(1))

    @staticmethod
    def apply(state, event):
        return Sum(state.tens + event.amount)


def family_with(tally_workflow):
    return [Family(name="sample", workflows=[Asking, tally_workflow], messages=[REPORT])]


def consent(market, places):
    for place in places:
        market[NB].start("asking", LF, Ask(place))
    market.advance(timedelta(hours=2))


def test_a_new_version_folds_its_snapshots_again_from_upcast_events(new_market, new_broker):
    market = new_market({NB: ["NB"]}, families=[SAMPLE], broker=new_broker)
    consent(market, "PQ")

    market[NB].restart(family_with(Tally2))
    consent(market, "R")
    assert tally(market[NB]) == ["sum-21"]
    market[NB].restart()
    consent(market, "S")

    assert tally(market[NB]) == ["sum-22"]


class Kept[M](Struct, frozen=True):
    message: M


class Keeping(Workflow[Sum, Consent, Kept[Counted] | Kept[Heard]]):
    name = "tally"
    roles = ("NB",)
    initial = Sum()

    @staticmethod
    def handle(state, command, context):
        return record(Kept(Counted(3)), Kept(Heard("1234")))

    @staticmethod
    def apply(state, event):
        return state


class Summing(Keeping):
    version = 2

    @staticmethod
    def apply(state, event):
        return Sum(state.tens + event.message.amount) if isinstance(event.message, Counted) else state


class Retiring(Tally2):
    upcasts: ClassVar = dict.fromkeys([Kept[Counted], Kept[Heard]], lambda old: Counted(10))


@pytest.mark.parametrize(("successor", "status"), [(Summing, "sum-6"), (Retiring, "sum-21")])
def test_generic_events_are_folded_again_with_their_arguments(new_market, successor, status):
    market = new_market({NB: ["NB"]}, families=family_with(Keeping))
    consent(market, "P")

    market[NB].restart(family_with(successor))
    consent(market, "Q")

    assert tally(market[NB]) == [status]


UNFOLDABLE = set()
"""The places on which `Asking2.apply` raises."""


class Asking2(Asking):
    """It remembers what it hears in capitals."""

    version = 2

    @staticmethod
    def apply(state, event):
        if state.place in UNFOLDABLE:
            raise ZeroDivisionError
        return Asking.apply(state, Heard(event.text.upper()) if isinstance(event, Heard) else event)


class Beside(Asking2):
    earlier = (Asking,)


def asking(workflow):
    return [Family(name="sample", workflows=[workflow, Tally], messages=[REPORT])]


@pytest.fixture(autouse=True)
def foldable():
    yield
    UNFOLDABLE.clear()


def talk(nb, place, *texts):
    process = nb.start("asking", LF, Ask(place))
    for text in texts:
        nb.receive(report(f"{place}{text}", place, text))
    return process


def row(nb, process):
    values = [each.value for each in read_topic(nb.cluster.broker, "state") if each.key == process.encode()]
    return nb.cluster.codec.decode(values[-1])


def ran_under(nb, process):
    records = [each for each in read_topic(nb.cluster.broker, "events") if each.key == process.encode()]
    events = [nb.cluster.codec.decode(each.value) for each in records]
    kept = [each for each in events if type(each.body).__name__ in ("Asked", "Heard", "Migrated")]
    return [(type(each.body).__name__, each.version) for each in kept]


def run_migrate(market, *names, apply=True, pause=None):
    nb = market[NB]
    return migrate(nb.installation.catalogue, nb.cluster, names, apply=apply, pause=pause or market.settle)


def faults(nb):
    return verify(nb.installation.catalogue, nb.cluster).faults


def test_a_process_keeps_its_version_until_it_is_migrated(new_market, new_broker):
    market = new_market({NB: ["NB"]}, families=[SAMPLE], broker=new_broker)
    nb = market[NB]
    old = talk(nb, "P", "a")
    nb.restart(asking(Beside))
    new = talk(nb, "Q", "b")
    nb.receive(report("R1", "P", "c"))
    assert (row(nb, old).body.heard, row(nb, new).body.heard, faults(nb)) == (("a", "c"), ("B",), {})

    assert run_migrate(market, apply=False).moved == {("asking", 1, 2): 1}
    market.settle()
    assert row(nb, old).version == 1
    assert run_migrate(market).moved == {("asking", 1, 2): 1}
    nb.receive(report("R2", "P", "d"))
    market.advance(timedelta(hours=2))

    assert row(nb, old).body == Talk("consented", "P", ("A", "C", "D"))
    assert ran_under(nb, old) == [("Asked", 1), ("Heard", 1), ("Heard", 1), ("Migrated", 2), ("Heard", 2)]
    assert (run_migrate(market).moved, faults(nb)) == ({}, {})


def test_a_finished_process_is_moved_without_an_event(market, nb):
    process = talk(nb, "P", "a")
    market.advance(timedelta(hours=2))
    before = nb.timeline(process)

    nb.restart(asking(Beside))
    run_migrate(market)

    assert (row(nb, process).body.heard, nb.timeline(process)) == (("A",), before)


def test_an_event_that_comes_between_the_fold_and_the_move_is_not_lost(market, nb, monkeypatch):
    process, send = talk(nb, "P", "a"), migration._Orders.send
    nb.restart(asking(Beside))

    def overtaken(self, batch):
        if batch:
            nb.receive(report("R1", "P", "late"))
        send(self, batch)

    monkeypatch.setattr(migration._Orders, "send", overtaken)

    assert run_migrate(market).moved == {("asking", 1, 2): 1}
    assert row(nb, process).body.heard == ("A", "LATE")


def test_only_one_batch_of_moves_waits_at_a_time_and_each_is_counted_once(market, nb, monkeypatch):
    processes, waiting = [talk(nb, f"P{n}", "a") for n in range(21)], []
    nb.restart(asking(Beside))
    monkeypatch.setattr(migration, "_MOVES_AT_ONCE", 2)

    def pause():
        before = sum(row(nb, each).version == 1 for each in processes)
        market.settle()
        waiting.append(before - sum(row(nb, each).version == 1 for each in processes))

    result = run_migrate(market, pause=pause)

    assert (result.moved, result.faults) == ({("asking", 1, 2): 21}, {})
    assert (max(waiting), sum(waiting)) == (2, 21)


def test_a_failing_process_is_reported_and_goes_on_under_its_version(market, nb):
    bad, good = talk(nb, "P", "a"), talk(nb, "Q", "b")
    nb.restart(asking(Beside))
    UNFOLDABLE.add("P")

    dry, real = run_migrate(market, apply=False), run_migrate(market)
    nb.receive(report("R1", "P", "c"))

    assert (dry, list(real.faults), real.moved) == (real, [bad], {("asking", 1, 2): 1})
    assert real.faults[bad].startswith("at event 2: ZeroDivisionError() at test_versions.py")
    assert (row(nb, bad).body.heard, row(nb, good).body.heard) == (("a", "c"), ("B",))


def test_a_migration_that_is_cut_short_is_taken_up_again(market, nb, monkeypatch):
    processes = [talk(nb, f"P{n}", "a") for n in range(6)]
    nb.restart(asking(Beside))
    monkeypatch.setattr(migration, "_PATIENCE_SECONDS", 0)
    with pytest.raises(Unavailable, match="workers_missing"):
        run_migrate(market, pause=lambda: None)
    market.settle()
    left = sum(row(nb, each).version == 1 for each in processes)

    assert 0 < left < 6
    assert run_migrate(market).moved == {("asking", 1, 2): left}
    assert [ran_under(nb, each).count(("Migrated", 2)) for each in processes] == [1] * 6


def test_workers_that_lack_the_version_move_nothing(market, nb):
    process = talk(nb, "P", "a")

    result = migrate(Catalogue(asking(Beside)), nb.cluster, apply=True, pause=market.settle)

    assert "does not run version 2" in result.faults[process]
    assert (row(nb, process).version, nb.dead_letters()) == (1, [])


def test_an_armed_deadline_that_the_new_version_lacks_keeps_its_process_back(market, nb):
    process = talk(nb, "P")
    nb.restart(asking(type("Timeless", (Beside,), {"deadlines": ()})))

    assert "its deadline silence is armed" in run_migrate(market).faults[process]
    market.advance(timedelta(hours=2))
    assert (nb.process(process).status, run_migrate(market).faults) == ("consented", {})


def test_only_the_named_workflows_are_moved(market, nb):
    talk(nb, "P")
    nb.restart(asking(Beside))

    assert run_migrate(market, "tally").moved == {}
    with pytest.raises(Refusal, match="no workflow is named askign"):
        run_migrate(market, "askign")


def test_without_the_earlier_version_a_failing_process_waits_alone_until_it_is_mended(market, nb):
    bad, good = talk(nb, "P", "a"), talk(nb, "Q", "b")
    UNFOLDABLE.add("P")

    nb.restart(asking(Asking2))
    nb.receive(report("R1", "P", "c"))
    market.advance(timedelta(hours=2))

    assert [each.code for each in nb.dead_letters()][:1] == ["migration_needed"]
    assert (nb.process(bad).status, nb.process(good).status) == ("open", "consented")
    assert faults(nb) == {bad: "version 1 of asking is not installed"}
    UNFOLDABLE.clear()
    run_migrate(market)
    market.advance(timedelta(minutes=1))
    assert (heard(nb, bad), nb.process(bad).status, nb.dead_letters()) == (["a", "c"], "consented", [])


def test_letters_also_run_again_if_the_mend_is_to_bring_the_earlier_version_back(market, nb):
    process = talk(nb, "P", "a")
    UNFOLDABLE.add("P")
    nb.restart(asking(Asking2))
    nb.receive(report("R1", "P", "c"))
    UNFOLDABLE.clear()

    nb.restart(asking(Beside))
    run_migrate(market)

    assert (heard(nb, process), nb.dead_letters()) == (["a", "c"], [])


def test_an_old_worker_stops_at_a_process_that_it_cannot_move_back(market, nb):
    nb.restart(asking(Beside))
    process = talk(nb, "P", "a")
    UNFOLDABLE.add("P")
    nb.restart(asking(type("Old", (Asking2,), {"version": 1})))
    UNFOLDABLE.clear()

    with pytest.raises(Outdated, match="version 2 of asking is not installed"):
        nb.receive(report("R1", "P", "b"))
    nb.restart(asking(Beside))

    assert (heard(nb, process), nb.dead_letters()) == (["a", "b"], [])


def test_a_missing_aperak_escalates_although_its_process_was_stranded_at_that_time(new_market):
    market = new_market({LF: ["LF"]})
    lf = market[LF]
    process = lf.start("lieferbeginn-lf", NB, ANMELDUNG)
    catalogue = lf.installation.catalogue
    old = catalogue.workflows["lieferbeginn-lf"]

    def release(**changes):
        new = type("New", (old,), {"version": old.version + 1, **changes})
        family = catalogue.family_of[old.name]
        ours = replace(family, workflows=[new if each is old else each for each in family.workflows])
        return [replace(ours if each is family else each, needs=()) for each in catalogue.families.values()]

    lf.restart(release(apply=staticmethod(lambda state, event: 1 / 0)))
    market.advance(timedelta(hours=1))
    lf.restart(release())
    migrate(lf.installation.catalogue, lf.cluster, apply=True, pause=market.settle)
    market.settle()

    assert ([each.id for each in lf.processes(unacknowledged=True)], lf.dead_letters()) == ([process], [])


class Rearming(Workflow[Talk, Migrated | Consent, Consented | Heard]):
    name, roles, initial, version, deadlines = "asking", ("NB",), Talk(), 2, (SILENCE,)
    upcasts: ClassVar = {Asked: lambda old: Heard("")}
    apply, on_deadline = staticmethod(Asking.apply), staticmethod(Asking.on_deadline)
    waiting = staticmethod(lambda state: Waiting("partner"))
    handle = staticmethod(lambda state, command, context: record(Heard("")).wake(SILENCE, context.at))


def test_a_migration_starts_no_frist_for_a_failed_process(nb):
    process = talk(nb, "P")
    tamper(nb, "state", process, lambda row: replace(row, failed=True, deadlines={}))

    nb.restart(asking(Rearming))

    assert (row(nb, process).version, row(nb, process).failed, row(nb, process).deadlines) == (2, True, {})


def test_a_closed_process_leaves_behind_a_deadline_that_the_new_version_lacks(market, nb):
    process = talk(nb, "P")
    tamper(nb, "state", process, lambda row: replace(row, closed=True))
    nb.restart(asking(type("Timeless", (Beside,), {"deadlines": ()})))

    assert run_migrate(market).faults == {}
    assert (row(nb, process).version, row(nb, process).deadlines) == (2, {})


def test_the_read_model_learns_of_a_location_that_only_the_new_version_gives(market, nb):
    process = talk(nb, "P")
    market.advance(timedelta(hours=2))

    nb.restart(asking(type("Elsewhere", (Asking2,), {"location": staticmethod(lambda state: "Q")})))

    assert nb.process(process).location == "Q"


@pytest.mark.parametrize("headers", [None, {"blob": b"00:9:0:0"}])
def test_an_unreadable_row_is_named_and_the_rest_go_on(market, nb, headers):
    bad, good = talk(nb, "P", "a"), talk(nb, "Q", "b")
    partition = next(
        each.partition for each in read_topic(nb.cluster.broker, "state") if each.key == bad.encode()
    )
    nb.cluster.broker.append(Record("state", bad.encode(), b"junk", partition, headers))
    if not headers:
        nb.restart(asking(Asking2))
        assert row(nb, good).version == 2

    for found in faults(nb), run_migrate(market).faults:
        assert [(name, "its state cannot be read" in text) for name, text in found.items()] == [(bad, True)]


@pytest.mark.parametrize("command", ["migrate", "verify"])
def test_looking_registers_no_schema_that_would_bind_a_mended_release(market, nb, monkeypatch, command):
    consent(market, "P")
    broker, newer = nb.cluster.broker, family_with(type("Both", (Tally2,), {"earlier": [Tally]}))
    held = list(read_topic(broker, "schemas"))
    installation = Installation(nb.installation.config, Catalogue(newer))
    monkeypatch.setattr(cluster, "load_installation", lambda *_, **__: installation)
    monkeypatch.setattr(cluster, "reach", lambda *_: nullcontext(broker))

    code, out, _ = makoflow(command)

    assert (code, "1 would move" in out or "2 processes" in out) == (0, True)
    assert list(read_topic(broker, "schemas")) == held


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"version": 1}, "earlier versions must differ, and be below 1"),
        ({"name": "other"}, "Asking must have the name of Odd"),
        ({"receives": ()}, "Odd must take 21033 for as long as Asking runs"),
        ({"earlier": Asking}, "earlier must be a list of Workflow classes"),
    ],
)
def test_earlier_versions_that_could_not_run_are_refused(changes, problem):
    with pytest.raises(SetupError, match=problem):
        Catalogue(asking(type("Odd", (Beside,), changes)))


def tamper(nb, topic, process, change):
    last = [each for each in read_topic(nb.cluster.broker, topic) if each.key == process.encode()][-1]
    value = change(nb.cluster.codec.decode(last.value))
    nb.cluster.broker.append(
        Record(topic, last.key, value and nb.cluster.codec.encode(value), last.partition)
    )


@settings(max_examples=8)
@given(
    st.lists(st.tuples(st.sampled_from("PQR"), st.sampled_from(["a", "b", "migrate", "restart"])), max_size=9)
)
def test_whenever_it_is_migrated_a_process_ends_as_if_it_had_always_run_the_new_version(steps):
    market = Market({NB: ["NB"]}, now=berlin("2027-01-04 10:00"), outsiders=[LF], families=[SAMPLE])
    nb, said = market[NB], {place: [] for place in "PQR"}
    processes = {place: talk(nb, place) for place in said}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folding, "_IN_MEMORY", 0)
        nb.restart(asking(Beside))
        for number, (place, step) in enumerate([*steps, ("", "migrate")]):
            if step == "migrate":
                run_migrate(market)
            elif step == "restart":
                nb.restart(asking(Asking2) if place == "P" else asking(Beside))
            else:
                nb.receive(report(f"R{number}", place, step))
                said[place].append(step.upper())

        assert {place: list(row(nb, processes[place]).body.heard) for place in said} == said
        assert faults(nb) == {}
    market.close()
