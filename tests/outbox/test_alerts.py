"""A message that may miss its Frist is reported before that, and again after it."""

from datetime import timedelta

import pytest

from makoflow.reports import Delivered, DeliveryAtRisk, DeliveryOverdue
from makoflow.streams.task import Task
from makoflow.testing import berlin
from tests.outbox.rig import DOWN, control
from tests.samples import ANMELDUNG, LF, NB, events

DUE = "2027-01-04 10:20"
RISK, OVERDUE, DELIVERED = "DeliveryAtRisk", "DeliveryOverdue", "Delivered"


@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarting"])
@pytest.mark.parametrize(
    "reason",
    ["HTTP 503", "the outbox is paused", "the partner has no endpoint"],
    ids=["down", "paused", "none"],
)
def test_a_waiting_message_is_at_risk_at_half_time_and_overdue_after_its_frist_once_each(
    new_rig, reason, restarts
):
    rig = new_rig(partner=[]) if "endpoint" in reason else new_rig()
    rig.wire.judge = lambda data: DOWN
    if "paused" in reason:
        control(rig.own).pause()
    rig.send("N1", "N2", due=DUE)
    both = [DeliveryAtRisk("13025", berlin(DUE), reason), DeliveryOverdue("13025")]

    for time, count in ("10:09", 0), ("10:11", 1), ("10:20", 1), ("10:21", 2), ("11:00", 2):
        if restarts:
            rig.own.restart()
        rig.at(time)
        assert [rig.reports().get(each, []) for each in ("N1", "N2")] == [both[:count]] * 2


def test_an_alert_that_falls_due_while_the_outbox_is_down_still_names_its_cause(rig):
    control(rig.own).pause()
    rig.send("N1", due=DUE)
    rig.own.paused.add("outbox")
    rig.at("10:11")

    rig.own.paused.remove("outbox")
    rig.own.restart()

    assert rig.reports() == {"N1": [DeliveryAtRisk("13025", berlin(DUE), "the outbox is paused")]}


@pytest.mark.parametrize("due", ["2027-01-08 10:00", None])
def test_with_much_time_or_no_frist_the_warning_comes_after_a_quarter_of_an_hour(rig, due):
    rig.wire.judge = lambda data: DOWN
    rig.send("N1", due=due)

    rig.at("10:15")
    assert rig.heard() == {}
    rig.at("10:16")
    assert rig.heard() == {"N1": [RISK]}


def test_a_message_that_is_delivered_in_time_raises_nothing(rig):
    rig.send("N1", due=DUE)

    rig.at("11:00")

    assert (rig.reports(), rig.left_over()) == ({"N1": [Delivered("13025")]}, [])


def test_bundling_keeps_each_members_own_alerts_and_repeats_none(rig):
    control(rig.own).pause()
    for number, due in ("N1", "10:04"), ("N2", "10:08"), ("N3", "10:20"):
        rig.send(number, due=f"2027-01-04 {due}")
    rig.at("10:05")
    rig.wire.judge = lambda data: DOWN
    control(rig.own).resume()

    rig.at("10:06")
    assert rig.heard() == {"N1": [RISK, OVERDUE], "N2": [RISK]}
    rig.at("10:11")
    rig.wire.judge = lambda data: None
    rig.at("10:13")
    rig.at("10:30")

    late = [RISK, OVERDUE, DELIVERED]
    assert (rig.got(), rig.heard()) == (["N1 N2 N3"], {"N1": late, "N2": late, "N3": [RISK, DELIVERED]})


def test_a_step_that_has_no_time_for_all_alerts_repeats_none_by_bundling(rig, monkeypatch):
    control(rig.own).pause()
    rig.send("N1", "N2", "N3", due=DUE)
    rig.wire.judge = lambda data: DOWN
    control(rig.own).resume()
    monkeypatch.setattr(Task, "out_of_time", lambda task: task.dirty)

    rig.at("10:11")

    assert rig.heard() == {"N1": [RISK], "N2": [RISK], "N3": [RISK]}


def test_both_alerts_enter_the_timeline_of_the_process(new_market):
    market = new_market({LF: ["LF"]})
    market.down.add(NB)
    process = market[LF].start("lieferbeginn-lf", NB, ANMELDUNG)

    market.advance(timedelta(minutes=16))
    assert events(market[LF], process) == ["sent", "delivery_at_risk"]
    market.advance(berlin("2027-02-01 00:00"))
    assert events(market[LF], process) == ["sent", "delivery_at_risk", "delivery_overdue"]


def test_a_frist_before_1970_is_overdue_like_any_that_has_passed(rig):
    rig.wire.judge = lambda data: DOWN
    rig.send("N1", due="1969-06-01 10:00")
    rig.wire.judge = lambda data: None
    rig.at("10:01")

    assert (rig.heard(), rig.left_over()) == ({"N1": [OVERDUE, DELIVERED]}, [])
