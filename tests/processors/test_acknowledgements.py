"""What the partner's CONTRL and APERAK, or their absence, do to the process that sent a message."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace
from structlog.testing import capture_logs

from makoflow.errors import Refusal
from makoflow.processors.records import OUTBOX
from makoflow.streams.broker import read_topic
from makoflow.testing import berlin
from tests.sample_family import FAULTS, GAS_SAMPLE, READING, SAMPLE, Ask, Misbehave, report
from tests.samples import (
    ANMELDUNG,
    CONFIRM,
    GAS_LF,
    GAS_NB,
    LF,
    NB,
    anmeldung,
    bestaetigung,
    contrl,
    events,
    interchange,
    negative_aperak,
    positive_aperak,
)

PAST_WATERMARK, INSTANT = timedelta(seconds=10), timedelta(microseconds=1)


@pytest.fixture
def market(new_market):
    return new_market({LF: ["LF"]})


def start(market):
    return market[LF].start("lieferbeginn-lf", NB, ANMELDUNG)


def reference(data):
    return re.search(rb"UNZ\+1\+(\w+)", data)[1].decode()


def document(data):
    return re.search(rb"BGM\+\w+\+(\w+)", data)[1].decode()


def unacknowledged(participant):
    return [process.id for process in participant.processes(unacknowledged=True)]


def test_a_negative_contrl_fails_the_suppliers_process_even_after_a_restart(new_market, new_broker):
    market = new_market({LF: ["LF"]}, broker=new_broker)
    process = start(market)
    market[LF].restart()

    market[LF].receive(contrl("C1", reference(market.inbox[NB][0]), NB, LF, "4+23+UNB"))
    market.advance(timedelta(days=3))

    refused, failed = market[LF].timeline(process)[-2:]
    reason = "CONTRL 23: the receiver does not know the sender (UNB)"
    data = {"message": "55001", "reason": reason, "number": market[LF].process(process).reference}
    assert (refused.received, refused.data) == ("CONTRL", data)
    assert (failed.status, len(market.inbox[NB]), market[LF].dead_letters()) == ("failed", 1, [])


@pytest.mark.parametrize("kind", ["CONTRL", "APERAK"])
def test_a_refused_answer_fails_the_grid_operators_process(new_market, kind):
    market = new_market({NB: ["NB"]})
    market[NB].receive(interchange("R1", anmeldung()))
    (process,) = market[NB].processes()
    market[NB].call(process.id, "confirm", CONFIRM)
    answer = market.inbox[LF][-1]

    if kind == "CONTRL":
        market[NB].receive(contrl("C1", reference(answer), LF, NB, "4+29+UNZ"))
    else:
        market[NB].receive(negative_aperak("C1", document(answer), LF, NB))

    last = market[NB].timeline(process.id)[-1]
    assert (last.status, last.data["reason"][:6]) == ("failed", kind)


def test_two_installations_agree_that_a_damaged_request_has_failed(new_market, monkeypatch):
    market = new_market({LF: ["LF"], NB: ["NB"]})
    store = market[NB].store
    monkeypatch.setattr(market[NB], "store", lambda data: store(data.replace(b"++E03", b"++XXX")))

    (last,) = [entry for entry in market[LF].timeline(start(market)) if entry.event == "failed"]

    assert last.data["reason"] == "CONTRL 12: a value is invalid (segment 8, element 3, component 1)"
    assert (last.status, market[NB].processes()) == ("failed", [])


def test_a_contrl_26_for_a_resend_leaves_the_first_copy_awaited_and_answerable(market):
    lf, process = market[LF], start(market)

    lf.receive(contrl("C1", reference(market.inbox[NB][0]), NB, LF, "4+26+UNB"))
    market.advance(timedelta(hours=1))

    assert events(lf, process)[-2:] == ["duplicated", "unacknowledged"]
    lf.receive(bestaetigung("R1", lf.process(process).reference))
    assert lf.process(process).status == "accepted"


@pytest.mark.parametrize(
    "verdict",
    [
        "4+18+UNB",
        "4'UCM+1+UTILMD:D:11A:UN:S2.2+4'UCS+5'UCD+14+2",
        "7'UCM+1+UTILMD:D:11A:UN:S2.2+4+12+UNH",
    ],
)
def test_a_negative_contrl_counts_though_it_breaks_the_rules(market, verdict):
    process = start(market)

    market[LF].receive(contrl("C1", reference(market.inbox[NB][0]), NB, LF, verdict))

    assert (market[LF].process(process).status, len(market.inbox[NB])) == ("failed", 1)
    assert [letter.code for letter in market[LF].dead_letters()] == ["message_invalid"]


def test_a_workflow_that_does_not_take_refused_fails_and_does_not_consent(new_market):
    market = new_market({NB: ["NB"]}, families=[SAMPLE])
    nb, process = market[NB], market[NB].start("asking", LF, Ask("P"))
    nb.call(process, "misbehave", Misbehave("hello"))

    # An IFTSTA's APERAK quotes the running number in RFF+TN.
    nb.receive(negative_aperak("N1", document(market.inbox[LF][0]), LF, NB, vorgang="1"))
    market.advance(timedelta(days=2))

    assert (events(nb, process)[-1], nb.process(process).status) == ("refused", "failed")
    nb.receive(report("R1", "P", "again now"))
    assert nb.process(process).status == "open"


def test_an_unmatched_contrl_is_dropped_if_positive_and_kept_with_its_reason_if_not(market):
    market[LF].receive(contrl("C1", "X", NB, LF, "7"))
    market[LF].receive(contrl("C2", "Y", NB, LF, "4+29+UNZ"))
    market[LF].receive(contrl("C3", "Z", NB, LF, "4+26+UNB"))
    market.advance(PAST_WATERMARK)

    (letter,) = market[LF].dead_letters()
    assert (letter.code, market.inbox[NB]) == ("refusal_unmatched", [])
    assert "the count is wrong" in letter.reason


def test_a_faulty_aperak_counts_gets_no_aperak_and_is_kept(market):
    process = start(market)

    # Z29 needs FTX+Z02.
    market[LF].receive(negative_aperak("N1", document(market.inbox[NB][0]), NB, LF).replace(b"Z10", b"Z29"))

    assert (market[LF].process(process).status, len(market.inbox[NB])) == ("failed", 1)
    assert [letter.code for letter in market[LF].dead_letters()] == ["message_invalid"]


def test_a_missing_aperak_escalates_once_until_it_comes(new_market, new_broker):
    market = new_market({LF: ["LF"]}, broker=new_broker)
    lf, process = market[LF], start(market)
    lf.receive(contrl("C1", reference(market.inbox[NB][0]), NB, LF, "7"))
    market.advance(berlin("2027-01-04 10:45"))
    assert (unacknowledged(lf), lf.process(process).due) == ([], berlin("2027-01-05 11:00"))
    lf.restart()
    lf.paused.add("intake")

    with capture_logs() as logs:
        market.advance(INSTANT)

    last = lf.timeline(process)[-1]
    assert (last.data, last.status) == ({"message": "55001", "awaited": "APERAK"}, "requested")
    assert (unacknowledged(lf), "unacknowledged" in [each["event"] for each in logs]) == ([process], True)
    lf.paused.clear()
    lf.restart()
    lf.receive(positive_aperak("A1", document(market.inbox[NB][0]), NB, LF))
    assert (unacknowledged(lf), events(lf, process).count("unacknowledged")) == ([], 1)


def test_the_window_starts_at_the_delivery(market):
    market.down.add(NB)
    process = start(market)
    market.advance(timedelta(hours=3))
    market.down.clear()
    market.advance(timedelta(minutes=1))

    market.advance(timedelta(minutes=45))
    assert unacknowledged(market[LF]) == []
    market.advance(INSTANT)
    assert unacknowledged(market[LF]) == [process]


def test_an_aperak_that_overtakes_the_delivery_report_ends_the_wait(market):
    market.down.add(NB)
    process = start(market)
    market[LF].receive(positive_aperak("A1", market[LF].process(process).reference, NB, LF))
    market.down.clear()

    for _ in range(2):
        market.advance(timedelta(hours=1))

    assert events(market[LF], process) == [
        "sent",
        "acknowledged",
        "delivery_at_risk",
        "delivered",
        "frist_started",
    ]


def test_each_message_is_awaited_by_its_number_even_behind_a_dead_letter(new_market):
    market = new_market({NB: ["NB"]}, families=[SAMPLE])
    nb, process = market[NB], market[NB].start("asking", LF, Ask("P", seconds=10**6))
    for text in ("first", "second"):
        nb.call(process, "misbehave", Misbehave(text))
    nb.receive(positive_aperak("A1", document(market.inbox[LF][1]), LF, NB))
    FAULTS.add("bug")
    nb.receive(report("R1", "P", "bug"))

    market.advance(berlin("2027-01-05 12:01"))

    assert events(nb, process).count("unacknowledged") == 1
    nb.order(nb.dead_letters()[0], "discard")
    nb.receive(positive_aperak("A2", document(market.inbox[LF][0]), LF, NB))
    assert unacknowledged(nb) == []


@pytest.mark.parametrize("confirmed", [True, False])
def test_a_gas_partner_owes_a_contrl_within_six_hours(new_market, confirmed):
    market = new_market({GAS_NB: ["NB"]}, families=[GAS_SAMPLE])
    process = market[GAS_NB].start("reading", GAS_LF, READING)
    if confirmed:
        market[GAS_NB].receive(contrl("C1", reference(market.inbox[GAS_LF][0]), GAS_LF, GAS_NB, "7"))
    market.advance(timedelta(hours=6))
    assert unacknowledged(market[GAS_NB]) == []

    market.advance(INSTANT)

    assert market[GAS_NB].timeline(process)[-1].data == {
        "message": "21028",
        "by" if confirmed else "awaited": "CONTRL",
    }


def test_our_own_acknowledgement_escalates_when_it_is_late_and_still_goes_out(new_market, new_broker):
    market = new_market({NB: ["NB"]}, broker=new_broker)
    market.down.add(LF)
    market[NB].receive(interchange("R1", anmeldung()))
    market[NB].receive(interchange("R2", anmeldung())[:300])
    (process,) = market[NB].processes()
    market[NB].restart()

    def overdue(until):
        with capture_logs() as logs:
            market.advance(berlin(f"2027-01-04 {until}"))
        return [each["due"] for each in logs if each["event"] == "delivery_overdue"]

    assert [overdue(each) for each in ("10:15", "10:16", "10:45", "10:46", "10:50")] == [
        [], ["2027-01-04T09:15:00+00:00"], [], ["2027-01-04T09:45:00+00:00"], [],
    ]  # fmt: skip
    market.down.clear()
    market.advance(timedelta(minutes=1))
    assert events(market[NB], process.id) == [
        "received",
        "consulted",
        "delivery_at_risk",
        "delivery_overdue",
        "delivered",
    ]
    assert len(market.inbox[LF]) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"haushaltskunde": None}, "SEQ.Z01 .* is missing"), ({"enfg_grund": "ZU5"}, "CAV .* is given though")],
    ids=["a finding", "a warning"],
)
def test_a_message_that_breaks_the_ahb_is_not_staged(market, change, cause):
    with pytest.raises(Refusal, match=f"message_unsendable: cannot send 55001: {cause}"):
        market[LF].start("lieferbeginn-lf", NB, replace(ANMELDUNG, **change))

    assert (list(read_topic(market[LF].cluster.broker, OUTBOX)), market[LF].processes()) == ([], [])


def test_a_message_sealed_after_a_changeover_keeps_the_date_and_release_of_its_staging(new_market):
    market = new_market({LF: ["LF"], NB: ["NB"]})
    market.now = berlin("2026-09-30 23:59")
    market[LF].paused.add("outbox")
    process = start(market)
    market[LF].paused.clear()

    market.advance(timedelta(minutes=2))

    assert re.search(rb":S2.1'.*DTM\+137:202609302159", market.inbox[NB][0])
    assert "acknowledged" in events(market[LF], process)
