import socket
from concurrent.futures import Future
from datetime import timedelta
from itertools import takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from makoflow.config import Partner
from makoflow.processors.outbox.queue import retry_seconds
from makoflow.processors.outbox.trips import Receipt, Trip
from tests.courier import by_rest
from tests.partner import Inbox
from tests.samples import ANMELDUNG, CONFIRM, LF, NB, anmeldung, anmeldungen, events, interchange, seen


def test_acknowledgements_go_first_and_each_lane_keeps_its_order(new_market):
    market = new_market({NB: ["NB"]})
    market.down.add(LF)
    for number in ("V1", "V2", "V3"):
        market[NB].receive(interchange(number, anmeldungen(number)))
        market[NB].call(market[NB].processes(status="received")[0].id, "confirm", CONFIRM)

    market.down.clear()
    market.advance(timedelta(minutes=1))

    assert seen(market, LF) == [(kind, number) for kind in ("312", "55002") for number in ("V1", "V2", "V3")]


def test_a_failing_partner_is_not_tried_again_before_its_back_off_ends(new_market):
    market = new_market({NB: ["NB"]})
    market.down.add(LF)
    market[NB].receive(interchange("R1", anmeldung()))
    market.down.clear()

    market.advance(timedelta(seconds=0.2))
    assert market.inbox[LF] == []
    market.advance(timedelta(seconds=0.4))
    assert len(market.inbox[LF]) == 1


@given(st.integers(1, 10**6))
def test_the_back_off_doubles_up_to_a_minute_and_is_spread(failures):
    ceiling = [0.5, 1, 2, 4, 8, 16, 32, 60][min(failures, 8) - 1]
    delays = {retry_seconds(failures) for _ in range(5)}

    assert ceiling / 2 <= min(delays) < max(delays) <= ceiling


def test_a_message_for_a_partner_without_an_endpoint_waits_for_one(new_market):
    market = new_market({NB: ["NB"]}, config={"partner": []})
    market[NB].receive(interchange("R1", anmeldung()))
    assert (market.inbox[LF], market[NB].dead_letters()) == ([], [])

    market[NB].installation.config.partner.append(Partner(mp_id=LF, url="http://market.invalid"))
    market[NB].restart()

    assert seen(market, LF) == [("312", "V1")]


def test_a_message_refused_for_good_frees_the_queue_and_can_be_sent_again_unchanged(new_market, monkeypatch):
    market, refused = new_market({NB: ["NB"]}), []

    def refuse(party, partner, messages):
        refused.append(messages[0].data)
        monkeypatch.undo()
        (trip := Future()).set_result(Trip([], "HTTP 400", "final"))
        return trip

    monkeypatch.setattr(market, "deliver", refuse)
    for number in ("V1", "V2"):
        market[NB].receive(interchange(number, anmeldung(number)))
    (letter,) = market[NB].dead_letters()
    assert (letter.code, seen(market, LF)) == ("delivery_refused", [("312", "V2")])

    market[NB].order(letter, "rerun")

    assert market.inbox[LF][1:] == refused
    assert events(market[NB], letter.subject) == ["received", "consulted", "undeliverable", "delivered"]


@pytest.mark.parametrize("poison", [True, False], ids=["one message", "an outage"])
def test_a_message_that_keeps_failing_the_partner_is_set_aside_but_an_outage_loses_none(
    new_market, monkeypatch, poison
):
    market = new_market({NB: ["NB"]})

    def fail(party, partner, messages):
        taken = list(takewhile(lambda message: poison and b"TN:V1" not in message.data, messages))
        market.inbox[LF] += [message.data for message in taken]
        (trip := Future()).set_result(
            Trip([Receipt(market.now)] * len(taken), "HTTP 500" if taken != messages else None, "unclear")
        )
        return trip

    monkeypatch.setattr(market, "deliver", fail)
    for number in ("V1", "V2", "V3"):
        market[NB].receive(interchange(number, anmeldung(number)))
    for minute in range(12):
        market.advance(timedelta(minutes=1))
        if minute == 10:
            monkeypatch.undo()

    assert sorted(number for _, number in seen(market, LF)) == ["V1", "V2", "V3"][poison:]
    assert [letter.code for letter in market[NB].dead_letters()] == ["delivery_refused"] * poison


def test_discarding_an_undeliverable_request_fails_its_process(new_market, monkeypatch):
    market = new_market({LF: ["LF"]})
    (trip := Future()).set_result(Trip([], "HTTP 400", "final"))
    monkeypatch.setattr(market, "deliver", lambda party, partner, messages: trip)
    process = market[LF].start("lieferbeginn-lf", NB, ANMELDUNG)

    market[LF].order(market[LF].dead_letters()[0], "discard")

    assert events(market[LF], process) == ["sent", "undeliverable", "refused", "failed"]


@pytest.mark.parametrize(
    ("status", "verdict"),
    [(400, "final"), (302, "retry"), (401, "retry"), (429, "retry"), (500, "unclear"), (503, "retry")],
)
def test_only_a_2xx_is_a_receipt(status, verdict):
    with Inbox(lambda data: status) as inbox:
        trip = by_rest(inbox.url, b"0", b"1", token="secret")

    assert trip == Trip([], f"HTTP {status}", verdict)
    assert (inbox.received, inbox.authorization) == ([b"0"], "Bearer secret")


def test_a_refused_connection_is_worth_another_try():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        trip = by_rest(f"http://127.0.0.1:{not_listening.getsockname()[1]}/", b"0")

    assert trip == Trip([], "cannot connect: Connection refused", "retry")
