"""The workflow processor, driven by a family of the tests' own."""

from datetime import timedelta
from typing import ClassVar

import pytest
from msgspec import Struct

from makoflow.errors import Refusal, SetupError
from makoflow.streams.broker import Record
from makoflow.workflow import Family, Workflow, record
from tests.sample_family import FAULTS, REPORT, SAMPLE, Ask, Asking, Consent, Consented, Misbehave, report
from tests.samples import LF, NB, events, seen

PAST_WATERMARK = timedelta(seconds=10)


@pytest.fixture
def market(new_market):
    return new_market({NB: ["NB"]}, families=[SAMPLE])


@pytest.fixture
def nb(market):
    return market[NB]


def heard(nb, process):
    return [entry.data["text"] for entry in nb.timeline(process) if entry.event == "heard"]


def tally(nb):
    return [process.status for process in nb.processes() if process.workflow == "tally"]


def test_a_claimed_key_forwards_until_it_is_released(market, nb):
    process = nb.start("asking", LF, Ask("P"))
    nb.receive(report("R1", "P", "hello"))
    market.advance(timedelta(hours=2))

    nb.receive(report("R2", "P", "too late"))
    market.advance(PAST_WATERMARK)

    assert (heard(nb, process), [kind for kind, _ in seen(market, LF)]) == (["hello"], ["312", "313 Z33"])


def test_a_second_claim_comes_back_as_a_conflict(nb):
    first, second = (nb.start("asking", LF, Ask("P")) for _ in range(2))

    assert nb.timeline(second)[1].data == {"field": "place", "value": "P", "holder": first}
    assert [nb.process(each).status for each in (first, second)] == ["open", "objected"]


def test_messages_that_overtake_their_target_wait_for_it_in_order(nb):
    for text in "abc":
        nb.receive(report(f"R{text}", "P", text))

    process = nb.start("asking", LF, Ask("P"))

    assert (heard(nb, process), nb.dead_letters()) == (["a", "b", "c"], [])


def test_a_process_opens_another_by_telling_it(market, nb):
    for place in "PQ":
        nb.start("asking", LF, Ask(place))

    market.advance(timedelta(hours=2))

    assert tally(nb) == ["counted-2"]


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("effect without event", "an effect without an event"),
        ("foreign deadline", "does not own the deadline foreign"),
        ("undeclared event", "Consent is not declared"),
    ],
)
def test_a_decision_that_breaks_the_rules_commits_nothing(nb, how, reason):
    process = nb.start("asking", LF, Ask("P"))

    nb.call(process, "misbehave", Misbehave(how))

    (letter,) = nb.dead_letters()
    assert reason in letter.reason
    assert (letter.subject, events(nb, process)) == (process, ["asked"])


def test_a_discarded_call_gets_an_outcome_and_frees_its_process(nb):
    process = nb.start("asking", LF, Ask("P"))
    nb.call(process, "misbehave", Misbehave("foreign deadline"), key="K")
    nb.receive(report("R1", "P", "waits"))
    assert heard(nb, process) == []

    nb.order(nb.dead_letters()[0], "discard")

    assert (heard(nb, process), nb.dead_letters()) == (["waits"], [])
    with pytest.raises(Refusal, match="discarded"):
        nb.call(process, "misbehave", Misbehave("foreign deadline"), key="K")


def test_a_message_that_the_state_forbids_is_refused_and_holds_nothing_up(market, nb):
    process = nb.start("asking", LF, Ask("P"))
    for reference, text in (("R1", "first"), ("R2", "again"), ("R3", "third")):
        nb.receive(report(reference, "P", text))

    assert [kind for kind, _ in seen(market, LF)] == ["312", "313 Z21", "312"]
    assert (heard(nb, process), [letter.code for letter in nb.dead_letters()]) == (
        ["first", "third"],
        ["not_allowed"],
    )


def test_a_deadline_whose_handler_raises_is_a_dead_letter_that_later_messages_wait_for(market, nb):
    FAULTS.add("silence")
    process = nb.start("asking", LF, Ask("P"))
    market.advance(timedelta(hours=2))
    nb.receive(report("R1", "P", "no"))
    assert nb.process(process).status == "open"

    FAULTS.clear()
    nb.order(nb.dead_letters()[0], "rerun")

    assert (events(nb, process)[:3], nb.dead_letters()) == (["asked", "consented", "heard"], [])


def test_a_deadline_held_by_a_dead_letter_fires_even_if_the_worker_restarts_in_between(market, nb):
    FAULTS.add("bug")
    process = nb.start("asking", LF, Ask("P"))
    nb.receive(report("R1", "P", "bug"))
    market.advance(timedelta(hours=2))
    nb.paused.add("intake")
    nb.restart()

    nb.order(nb.dead_letters()[0], "discard")
    nb.paused.clear()
    market.advance(PAST_WATERMARK)

    assert nb.process(process).status == "consented"


@pytest.mark.parametrize("key", [b"", b"\xff nonsense", b"v"])
def test_rubbish_in_commands_stops_nothing(nb, key):
    for partition in (0, 1):
        nb.cluster.broker.append(Record("commands", key, b"rubbish", partition)).result()

    process = nb.start("asking", LF, Ask("P"))

    assert nb.process(process).status == "open"
    assert [letter.code for letter in nb.dead_letters()] == ["record_unreadable"] * 2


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
    role = "NB"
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


def test_a_version_that_cannot_fold_is_refused_and_the_old_one_still_runs(market, nb, monkeypatch):
    consent(market, "PQ")
    monkeypatch.setattr(Tally2, "apply", lambda state, event: Sum(1 // (1 - state.tens)))

    with pytest.raises(SetupError, match="version 2 of tally cannot fold"):
        nb.restart(family_with(Tally2))
    nb.restart([SAMPLE])
    consent(market, "R")

    assert tally(nb) == ["counted-3"]
