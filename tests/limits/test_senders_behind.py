"""What intake has not passed on holds back its sender's deadlines, and the others' not for long."""

from datetime import timedelta

import pytest

from makoflow.processors import intake, turns
from makoflow.streams import watermarks
from makoflow.testing import berlin
from tests.samples import ANMELDUNG, LF, NB, OTHER_LF, bestaetigung, interchange

DUE = berlin("2027-01-05 11:00")
SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)


@pytest.fixture
def market(new_market):
    return new_market({LF: ["LF"]}, config={"family": {"gpke": {"lieferbeginn_lapse": "reject"}}})


@pytest.fixture
def asked(market):
    """NB's punctual answer is stored, and the other stays silent."""
    lf = market[LF]
    processes = [lf.process(lf.start("lieferbeginn-lf", each, ANMELDUNG)) for each in (NB, OTHER_LF)]
    market.advance(DUE - SECOND)
    lf.store(bestaetigung("R1", processes[0].reference))
    return lambda: [lf.process(each.id).status for each in processes]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_flood_holds_back_other_partners_for_ten_minutes_and_its_own_to_its_end(
    market, asked, monkeypatch, restarts
):
    with monkeypatch.context() as patch:
        patch.setattr(turns.Portions, "is_spent", lambda *_: True)
        patch.setattr(turns.Portions, "renew", lambda *_: False)
        market.advance(3 * SECOND)
        market.advance(9 * MINUTE)
        assert asked() == ["requested", "requested"]

        market.advance(2 * MINUTE)
        assert asked() == ["requested", "rejected"]

    if restarts:
        market[LF].restart()
    market.advance(MINUTE)
    assert asked() == ["accepted", "rejected"]


@pytest.mark.parametrize(("order", "status"), [("rerun", "accepted"), ("discard", "rejected")])
def test_an_interchange_that_intake_has_failed_on_holds_back_its_sender_alone(
    market, asked, monkeypatch, order, status
):
    with monkeypatch.context() as patch:
        patch.setattr(intake, "open_interchange", lambda _: 1 / 0)
        market.advance(MINUTE)
    assert asked() == ["requested", "rejected"]
    market[LF].restart()
    market.advance(60 * MINUTE)
    market[LF].restart()
    assert asked() == ["requested", "rejected"]

    (letter,) = market[LF].dead_letters()
    market[LF].cluster.broker.append(letter.order(order))
    market.advance(MINUTE)

    assert asked() == [status, "rejected"]


def test_an_interchange_that_was_refused_holds_nothing_back(market, asked):
    market[LF].store(interchange("R2", "XYZ'", OTHER_LF, receiver=LF))

    market.advance(MINUTE)

    assert (asked(), len(market[LF].dead_letters())) == (["accepted", "rejected"], 1)


def test_an_outage_does_not_use_up_the_ten_minutes(market, asked, monkeypatch):
    market[LF].paused.add("intake")
    market.advance(120 * MINUTE)
    monkeypatch.setattr(turns.Portions, "is_spent", lambda *_: True)
    monkeypatch.setattr(turns.Portions, "renew", lambda *_: False)
    market[LF].paused.clear()

    market.advance(MINUTE)
    market.advance(MINUTE)

    assert asked() == ["requested", "requested"]


def test_more_senders_than_a_mark_names_hold_back_all(market, asked, monkeypatch):
    monkeypatch.setattr(watermarks, "MOST_BEHIND", 0)
    monkeypatch.setattr(intake, "open_interchange", lambda _: 1 / 0)

    market.advance(60 * MINUTE)

    assert asked() == ["requested", "requested"]
