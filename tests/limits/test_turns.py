"""One sender's surplus waits in intake, where the others pass it."""

from datetime import timedelta

import pytest

from makoflow.errors import Denied
from makoflow.processors import intake, turns
from makoflow.streams.broker import read_topic
from tests.limits.capped import utilmd
from tests.redispatch.samples import activation
from tests.samples import LF, NB, OTHER_LF, anmeldung, interchange, seen

FLOOD = [utilmd(f"F{n}", 3) for n in range(12)]
ANSWERS = sorted(("312", f"F{n}-{k}") for n in range(12) for k in range(3))


@pytest.fixture
def market(new_market, monkeypatch):
    monkeypatch.setattr(turns, "PORTION", 6)
    return new_market({NB: ["NB"]})


def commands(participant, sender):
    return sum(sender.encode() in each.key for each in read_topic(participant.cluster.broker, "commands"))


def flood(market, interchanges=FLOOD):
    market[NB].paused.add("workflows")
    for each in interchanges:
        market[NB].store(each)
    market.settle()


@pytest.mark.parametrize("as_jobs", [False, True])
def test_a_flood_waits_for_the_workflows_and_another_sender_does_not(market, monkeypatch, as_jobs):
    monkeypatch.setattr(intake, "JOB_VORGAENGE", 1 if as_jobs else 200)
    flood(market, FLOOD[:4])
    flood(market, FLOOD[4:])
    market[NB].receive(utilmd("B", 2, OTHER_LF))
    assert (6 <= commands(market[NB], LF) <= 24, commands(market[NB], OTHER_LF)) == (True, 2)

    market[NB].paused.clear()
    market.settle()

    assert (sorted(seen(market, LF)), market[NB].dead_letters()) == (ANSWERS, [])


def test_what_waits_survives_a_lost_disk_in_its_order(market):
    flood(market, FLOOD[:6])
    flood(market, [*FLOOD[6:], FLOOD[-1], utilmd("F11", 1)])
    assert commands(market[NB], LF) < 36

    market[NB].restart()
    market[NB].paused.clear()
    market.settle()

    assert sorted(seen(market, LF)) == [*ANSWERS, ("CONTRL 4 26", "F11")]


def test_what_waits_holds_the_watermark_at_its_receipt(market, monkeypatch):
    monkeypatch.setattr(turns.Portions, "renew", lambda *_: False)
    for each in FLOOD:
        market[NB].store(each)
    received = market.now

    for _ in range(5):
        market.advance(timedelta(minutes=1))

    marks = {handler.watermark.final.time for handler, _ in market[NB].roles["workflows"].handlers()}
    assert marks == {received.timestamp() * 1e6}


def test_a_senders_xml_passes_its_own_flood(market):
    flood(market, FLOOD[:6])
    flood(market, FLOOD[6:])

    market[NB].receive(activation(sender=(LF, "A18"), receiver=(NB, "A18")))

    assert len(list(read_topic(market[NB].cluster.broker, "commands-urgent"))) == 1


def test_workflows_that_stand_still_are_not_waited_for(market):
    flood(market, FLOOD[:6])
    flood(market, FLOOD[6:])
    assert commands(market[NB], LF) < 36

    market.advance(turns.STANDSTILL)

    assert commands(market[NB], LF) == 36


def test_without_the_right_to_watch_the_workflows_nothing_waits(market, monkeypatch):
    def deny(group):
        raise Denied("this Kafka user may not describe the group")

    monkeypatch.setattr(market[NB].cluster.broker, "committed", deny)

    flood(market, FLOOD[:6])
    flood(market, FLOOD[6:])

    assert commands(market[NB], LF) == 36


def test_a_record_that_fails_after_waiting_is_a_dead_letter_with_its_bytes(market):
    foreign = interchange("R1", anmeldung(), receiver=OTHER_LF)
    record = market[NB]._submissions.stamped(intake.Record("inbound", f"{NB}.{LF}.F11".encode(), foreign))
    for each in FLOOD:
        market[NB].store(each)
    market[NB].cluster.broker.append(record)

    market.settle()

    (letter,) = market[NB].dead_letters()
    assert (letter.code, letter.value, letter.headers) == ("receiver_unknown", foreign, record.headers)


def test_a_worker_opens_one_job_of_each_lane_within_its_memory_and_in_the_order_of_asking():
    seats = turns.Seats(10)
    asked = [(b"a", 1, 6), (b"a", 2, 1), (b"b", 3, 6), (b"c", 4, 1)]
    assert [seats.take(*each) for each in asked] == [True, False, False, False]

    seats.leave(b"a", 1)

    assert [seats.take(*each) for each in [(b"a", 2, 6), *asked[2:]]] == [False, True, True]
