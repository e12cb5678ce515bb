"""One AcknowledgementDocument for each file, and the sender's wait for it."""

import re
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from makoflow.domains.redispatch import receiver
from makoflow.errors import Refusal
from makoflow.gateway.submissions import Submissions
from makoflow.processors.records import INBOUND
from makoflow.streams.broker import Record
from makoflow.testing import berlin
from tests.redispatch.samples import (
    DP,
    EIV,
    NB,
    PERIOD,
    acknowledgement,
    acknowledgements,
    activation,
    codes,
    documents,
    order,
    response,
    xsd,
)

ORDERING = "redispatch-aktivierung-sender"
OTHER = activation(quantities=["2"] * 96)


def letters(participant):
    return [each.code for each in participant.dead_letters()]


def test_the_acknowledgement_swaps_the_parties_and_quotes_the_document(play):
    market = play(EIV)

    market[EIV].receive(activation("ACO 1/ä", 7))

    (sent,) = acknowledgements(market.inbox[NB])
    assert (sent.sender, sent.sender_role, sent.receiver, sent.receiver_role) == (EIV, "A27", NB, "A18")
    assert (sent.document_id, sent.document_version, sent.document_type) == ("ACO 1/ä", 7, "A96")
    assert (sent.document_time, sent.created) == (berlin("2027-01-04 09:59:30"), market.now)
    assert codes(market.inbox[NB]) == ["A01"]


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (activation()[:900], "Z12"),
        (b"<!DOCTYPE a>" + activation().partition(b"\n")[2], "Z12"),
        (activation().replace(b"<Sender", b"<a><DocumentIdentification v='X'/></a><Sender", 1), "A01"),
        (
            activation().replace(b"<DocumentId", b"<a><DocumentIdentification v='X'/></a><DocumentId", 1),
            "Z12",
        ),
        (activation(sender=(NB, "A27")), "Z15"),
        (activation(receiver=(EIV, "A39")), "Z16"),
        (activation().replace(b"1.1f", b"1.0"), "Z17"),
        (activation(period="2027-01-02T23:00Z/2027-01-03T23:00Z"), "Z18"),
    ],
    ids=["cut", "dtd", "nested", "two-faced", "senders-role", "receivers-role", "version", "past"],
)
def test_a_file_gets_one_acknowledgement_however_often_it_comes(play, data, code):
    market = play(EIV)

    market[EIV].store(data)
    market[EIV].receive(data)
    market[EIV].restart()
    market[EIV].receive(data)

    taken = code == "A01"
    assert codes(market.inbox[NB]) == ["A01" if taken else f"A02 {code}"]
    assert (len(market[EIV].processes()), bool(letters(market[EIV]))) == (taken, not taken)


def test_a_configured_role_is_the_only_one_that_a_partner_may_claim(play):
    market = play(NB, EIV)
    market.down.add(NB)

    market[EIV].receive(activation(sender=(NB, "A39")))
    market[EIV].receive(activation(sender=("9900000000003", "A18")))

    assert [each.reason[:3] for each in market[EIV].dead_letters()] == ["Z15", "Z15"]


def test_a_reused_id_is_refused_and_a_refused_file_uses_up_none(play):
    market = play(EIV)

    for data in (
        activation().replace(b"MAW", b"KWH"),
        activation(period="2027-01-02T23:00Z/2027-01-03T23:00Z"),
        activation(),
        activation().replace(b"\n", b"\r\n"),
        OTHER,
    ):
        market[EIV].receive(data)

    assert codes(market.inbox[NB]) == ["A02 Z16", "A02 Z18", "A01", "A02 Z14"]


@pytest.mark.parametrize("way", ["receive", "store"])
def test_a_refused_file_that_comes_again_leaves_its_id_to_the_corrected_one(play, way):
    market, past = play(EIV), activation(period="2027-01-02T23:00Z/2027-01-03T23:00Z")
    market[EIV].receive(past)

    for data in (past, activation()):
        getattr(market[EIV], way)(data)
    market.settle()
    assert codes(market.inbox[NB]) == ["A02 Z18", "A01"]

    market[EIV].order(market[EIV].dead_letters()[0], "rerun")
    market[EIV].receive(activation())
    market[EIV].receive(OTHER)
    assert codes(market.inbox[NB]) == ["A02 Z18", "A01", "A02 Z14"]


def test_a_responses_id_is_unique_across_orders(play):
    market = play(NB)
    for id in "AB":
        market[NB].start(ORDERING, EIV, order(id=id, receiver_role="A27"))

    market[NB].receive(response("A"))
    market[NB].receive(response("B"))

    assert codes(market.inbox[EIV]) == ["A01", "A02 Z14"]


def test_a_file_from_the_topic_without_an_id_is_named_by_its_file_name(play):
    market = play(EIV)
    headers = {"received": market.now.isoformat().encode(), "filename": b"abruf.xml"}

    market[EIV].cluster.broker.append(Record(INBOUND, b"k", activation(id=""), headers=headers))
    market[EIV].cluster.broker.append(Record(INBOUND, b"k", b"<html/>", headers=headers))
    market.settle()

    (sent,) = acknowledgements(market.inbox[NB])
    assert (sent.document_id, sent.payload_name, sent.accepts) == (None, "abruf.xml", False)
    assert letters(market[EIV]) == ["message_invalid", "interchange_unreadable"]


def test_a_key_takes_only_its_tenants_and_its_partners_files(play):
    eiv = play(EIV)[EIV]
    ours, theirs = (Submissions(eiv.installation, eiv.cluster, tenant) for tenant in ("default", "other"))

    assert ours.interchange(activation(), NB).key == f"{EIV}.{NB}.ACO-1".encode()
    for submissions, data, partner, code in (
        (theirs, activation(), None, "receiver_unknown"),
        (ours, activation(), DP, "forbidden"),
        (ours, activation() + b" " * 2**23, None, "too_large"),
        (ours, b"<html/>", None, "interchange_unreadable"),
    ):
        with pytest.raises(Refusal, match=code):
            submissions.interchange(data, partner)


def test_an_acknowledgement_is_never_acknowledged(play):
    market = play(NB)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))

    for data in (
        acknowledgement("unknown"),
        acknowledgement("A", own="ACK-2")[:-9],
        acknowledgement("A", own="ACK-3").replace(b"1.0g", b"1.0a"),
    ):
        market[NB].receive(data)

    assert letters(market[NB]) == ["acknowledgement_unmatched", "message_invalid", "message_invalid"]
    assert (codes(market.inbox[EIV]), market[NB].process(process).status) == ([], "acknowledged")


@pytest.mark.parametrize(
    ("quoted", "name"),
    [(b'<ReceivingPayloadName v="a.xml"/>', "a.xml"), (b'<ReceivingDocumentIdentification v="A"/>', "A")],
)
def test_an_acknowledgement_without_id_or_type_is_a_dead_letter_and_its_process_escalates(play, quoted, name):
    market = play(NB)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))

    market[NB].receive(re.sub(rb"(<Receiving[^>]*>\s*)+", quoted, acknowledgement("A", codes=("A02", "Z12"))))
    market.advance(timedelta(seconds=181))

    (letter,) = market[NB].dead_letters()
    assert (letter.code, market[NB].process(process).status) == ("acknowledgement_unmatched", "ack_overdue")
    assert f"of {name} it says A02; Z12" in letter.reason


def test_the_sender_escalates_three_minutes_after_the_delivery_and_takes_a_late_one(play):
    market = play(NB)
    market.down.add(EIV)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))
    market.down.clear()
    market.advance(timedelta(minutes=1))

    market.advance(berlin("2027-01-04 10:04:00"))
    assert market[NB].process(process).status == "sent"
    market.advance(berlin("2027-01-04 10:04:01"))
    assert [each.status for each in market[NB].processes(unacknowledged=True)] == ["ack_overdue"]
    market[NB].receive(acknowledgement("A"))
    assert [each.status for each in market[NB].processes(unacknowledged=False)] == ["acknowledged"]


def test_a_partner_that_is_down_escalates_on_both_sides(play):
    market = play(NB, EIV)
    market.down.add(NB)
    process = market[NB].start(ORDERING, EIV, order())
    market.down.add(EIV)
    undelivered = market[NB].start(ORDERING, EIV, order())

    market.advance(timedelta(seconds=181))

    assert {market[NB].process(each).status for each in (process, undelivered)} == {"ack_overdue"}
    assert market[EIV].timeline(market[EIV].processes()[0].id)[-1].event == "delivery_overdue"


def test_a_refusal_ends_the_wait_and_only_that_of_the_version_in_force(play):
    market = play(NB)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))
    market[NB].call(process, "replace", order())

    market[NB].receive(acknowledgement("A", 1, ("A02", "Z12")))
    assert market[NB].process(process).status == "sent"
    market[NB].receive(acknowledgement("A", 2, ("A02", "Z16"), own="ACK-2"))
    market.advance(timedelta(hours=1))

    assert [(each.status, each.due) for each in market[NB].processes(unacknowledged=False)] == [
        ("refused", None)
    ]
    assert market[NB].timeline(process)[-2].data == {
        "message": "A96/A/2",
        "reason": "A02; Z16",
        "number": "A96/A/2",
    }


def test_a_refused_file_that_is_run_again_is_not_refused_twice_and_may_yet_be_taken(play):
    market = play(NB)
    market[NB].receive(response("A"))
    market[NB].order(market[NB].dead_letters()[0], "rerun")
    assert codes(market.inbox[EIV]) == ["A02 Z13"]

    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))
    market[NB].order(market[NB].dead_letters()[0], "rerun")

    assert (codes(market.inbox[EIV]), market[NB].process(process).status) == (["A02 Z13", "A01"], "accepted")


@pytest.mark.parametrize(("order", "expected"), [("rerun", ["A01"]), ("discard", ["A02 Z13"])])
def test_a_fault_of_ours_is_acknowledged_once_its_letter_is_settled(play, monkeypatch, order, expected):
    market = play(EIV)
    with monkeypatch.context() as patch:
        patch.setattr(receiver, "check_dates", None)
        market[EIV].receive(activation())
    assert (letters(market[EIV]), market.inbox[NB]) == (["handler_raised"], [])

    market[EIV].order(market[EIV].dead_letters()[0], order)

    assert codes(market.inbox[NB]) == expected


def test_the_operators_xsd_refuses_a_file_and_a_call(play, tmp_path):
    (tmp_path / "kostenblatt.xsd").write_text(xsd())
    market = play(EIV, NB, config={"xml": {"xsd_directory": str(tmp_path), "acknowledged_time": "received"}})

    def send(cost):
        body = {"period": PERIOD, "content": [{"name": "CostTimeSeries", "text": cost}]}
        return market[EIV].start("redispatch-kostenblatt-sender", NB, body)

    assert market[EIV].process(send("7")).status == "acknowledged"
    with pytest.raises(Refusal, match=r"message_unsendable.*kostenblatt\.xsd"):
        send("seven")
    assert len(documents(market.inbox[NB])) == 1
    market.advance(timedelta(minutes=1))
    market[NB].receive(market.inbox[NB][0].replace(b">7<", b">seven<"))
    assert codes(market.inbox[EIV]) == ["A01", "A02 Z12"]
    assert acknowledgements(market.inbox[EIV])[1].document_time == market.now


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from("12x"), st.booleans()), min_size=1, max_size=10))
def test_in_any_order_each_file_is_acknowledged_once_and_the_highest_version_holds(play, files):
    market, first, expected = play(EIV), {}, []
    for version, quantity, settles in files:
        market[EIV].store(activation(version=version, quantities=[quantity] * 96))
        if settles:
            market.settle()
    market.settle()

    for version, quantity in dict.fromkeys(each[:2] for each in files):
        is_first = quantity != "x" and first.setdefault(version, quantity) == quantity
        expected.append((version, "A01" if is_first else "Z12" if quantity == "x" else "Z14"))
    sent = acknowledgements(market.inbox[NB])
    assert sorted((each.document_version, each.reasons[-1].code) for each in sent) == sorted(expected)
    for process in market[EIV].processes():
        market[EIV].call(process.id, "confirm", {"version": max(first)})
    answers = [str(each.series[0].quantities[0]) for each in documents(market.inbox[NB])]
    assert answers == ([first[max(first)]] if first else [])
