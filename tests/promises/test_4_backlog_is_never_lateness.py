from datetime import timedelta

import pytest

from makoflow.processors import intake
from makoflow.testing import berlin
from tests.sample_family import FAULTS, SAMPLE, Ask, report
from tests.samples import ANMELDUNG, LF, NB, anmeldung, bestaetigung, events, interchange

DUE = berlin("2027-01-05 11:00")
SECOND, HOUR = timedelta(seconds=1), timedelta(hours=1)
REJECTING = {"family": {"gpke": {"lieferbeginn_lapse": "reject"}}}


def request(market):
    return market[LF].process(market[LF].start("lieferbeginn-lf", NB, ANMELDUNG))


def answers(market, process):
    entries = market[LF].timeline(process.id)
    return [(entry.event, entry.data.get("late")) for entry in entries if entry.received == "55002"]


@pytest.mark.parametrize("config", [REJECTING, {}], ids=["reject", "escalate"])
def test_receipt_time_decides_in_both_directions_behind_a_backlog(kafka_market, config):
    market = kafka_market({LF: ["LF"]}, config=config)
    lf, punctual, late, silent = market[LF], request(market), request(market), request(market)
    lf.paused.add("intake")
    market.now = DUE - SECOND
    lf.store(bestaetigung("R1", punctual.reference))
    market.now = DUE + SECOND
    lf.store(bestaetigung("R2", late.reference))

    market.advance(DUE + HOUR)
    assert {each.status for each in lf.processes()} == {"requested" if config else "overdue"}
    lf.paused.clear()
    market.advance(SECOND)

    assert answers(market, punctual) == [("received", False)]
    assert answers(market, late) == [("ignored", None) if config else ("received", True)]
    assert [lf.process(each.id).status for each in (punctual, late, silent)] == (
        ["accepted", "rejected", "rejected"] if config else ["accepted", "accepted", "overdue"]
    )


def test_a_late_answer_waits_for_the_deadline_and_a_punctual_one_behind_it_still_wins(kafka_market):
    """The gateway may take seconds between the receipt time and the append."""
    market = kafka_market({LF: ["LF"]}, config=REJECTING)
    process = request(market)
    market.now = DUE - SECOND
    submissions = market[LF]._submissions
    slow = submissions.stamped(submissions.interchange(bestaetigung("R1", process.reference, "PUNCTUAL")))
    market.advance(DUE + 3 * SECOND)
    market[LF].receive(bestaetigung("R2", process.reference, "LATE"))
    assert answers(market, process) == []

    market[LF].cluster.broker.append(slow).result()
    market.advance(HOUR)

    assert answers(market, process) == [("received", False), ("ignored", None)]
    assert market[LF].process(process.id).status == "accepted"


def test_an_unfinished_interchange_holds_the_deadline_back(kafka_market, monkeypatch):
    market = kafka_market({LF: ["LF"]}, config=REJECTING)
    process = request(market)
    answer = bestaetigung("R", process.reference).decode("latin-1")
    body = anmeldung("V") * 250 + answer[answer.index("IDE+") : answer.index("UNT+")]
    with monkeypatch.context() as patch:
        patch.setattr(intake.Intake, "_run_jobs", lambda self: None)
        market[LF].receive(interchange("BIG", body, NB, LF))
        market.advance(DUE + HOUR)
        assert market[LF].process(process.id).status == "requested"

    market.advance(HOUR)

    assert market[LF].process(process.id).status == "accepted"


@pytest.mark.parametrize("claim_behind_too", [False, True])
def test_silence_is_no_consent_while_a_forwarded_objection_is_on_its_way(kafka_market, claim_behind_too):
    market = kafka_market({NB: ["NB"]}, families=[SAMPLE])
    nb, places = market[NB], "ABCDEF"
    if claim_behind_too:
        nb.paused.add("workflows")
    for place in places:
        nb.start("asking", LF, Ask(place))
    nb.paused.add("workflows")
    for place in places:
        nb.store(report(place, place, "no"))
    market.advance(2 * HOUR)

    nb.paused.clear()
    market.advance(SECOND)

    assert {process.status for process in nb.processes()} == {"objected"}


def test_silence_is_no_consent_while_the_objection_is_a_dead_letter(kafka_market):
    market = kafka_market({NB: ["NB"]}, families=[SAMPLE])
    nb = market[NB]
    process = nb.start("asking", LF, Ask("P"))
    FAULTS.add("no")
    nb.receive(report("R1", "P", "no"))
    market.advance(2 * HOUR)
    assert events(nb, process) == ["asked"]

    FAULTS.clear()
    nb.order(nb.dead_letters()[0], "rerun")

    assert nb.process(process).status == "objected"
