"""What an MSB is asked to do: Störungen and values. They begin on Monday, 4 January 2027."""

import pytest

from makoflow.formats import read_header
from makoflow.manual.samples import KONTAKT
from makoflow.process_ids import ProcessId
from tests.domains import messstelle
from tests.domains.cast import STRANGER
from tests.domains.world import MALO, MELO
from tests.refusals import refused

world = messstelle.world


# Störung

STOERUNG = "LF stoerung-sender", "MSBA stoerung-receiver"


def report_a_fault(world):
    world.start("LF", "stoerung-sender", "MSBA", meldepunkt=MELO, status="Z11", kontakt=KONTAKT)


@pytest.mark.parametrize(
    ("world", "answer_due", "result_due"),
    [("strom", "2027-01-05", "2027-01-08"), ("gas", "2027-01-08", "2027-01-15")],
    indirect=["world"],
)
def test_the_msb_keeps_the_shortest_frist_of_a_fault_and_the_reporter_the_longest(
    world, answer_due, result_due
):
    def dues():
        return [world.state(*each.split())[1].removesuffix(" 23:59") for each in STOERUNG]

    report_a_fault(world)
    assert dues() == ["2027-01-08", answer_due]
    world.at("2027-01-05 10:00")
    expected = {"meldepunkt": MELO, "status": "Z10", "code": "E15", "behebung_tag": "2027-01-08"}
    world.call("MSBA", "stoerung-receiver", "confirm", positionen=[expected])
    assert (world.statuses(*STOERUNG), dues()) == (["confirmed", "confirmed"], ["2027-01-15", result_due])

    world.call("MSBA", "stoerung-receiver", "report", status="Z09")

    assert world.statuses(*STOERUNG) == ["resolved", "resolved"]


def test_a_fault_that_is_not_found_is_rejected(world):
    report_a_fault(world)
    world.call("MSBA", "stoerung-receiver", "reject", code="ZB8")

    assert (world.statuses(*STOERUNG), world.got("LF", "stoerung-sender")["code"]) == (
        ["rejected"] * 2,
        "ZB8",
    )


# ESA

ESA = "ESA esa-esa", "MSBA esa-msb"


def offer_values(world):
    start = world.day("2027-02-01")
    world.start("ESA", "esa-esa", "MSBA", meldepunkt=MALO, termin=start, kontakt=KONTAKT)
    assert world.state("MSBA", "esa-msb") == ("asked", "2027-01-12 23:59")
    valid = {"anzahl": 2, "einheit": "803"}
    world.call("MSBA", "esa-msb", "offer", fruehestens=start, gueltigkeit=valid, kontakt=KONTAKT)


def subscribe(world, abonnement="Z01"):
    offer_values(world)
    world.call("ESA", "esa-esa", "order", termin=world.day("2027-02-01"), abonnement=abonnement)
    assert world.state("MSBA", "esa-msb") == ("ordered", "2027-01-07 23:59")
    world.call("MSBA", "esa-msb", "confirm")


def deliver(world, day):
    register = {"obis": "1-1:1.29.0", "lastgang": {"beginn": world.day(day), "werte": ["0.25"] * 96}}
    world.call("MSBA", "esa-msb", "deliver", lokationen=[{"meldepunkt": MALO, "register": [register]}])


def answer(world):
    message = world.got("ESA", "esa-esa")
    return message["pid"], message["tree"], message["code"]


def test_a_subscription_runs_until_it_is_unsubscribed(world):
    subscribe(world)
    assert answer(world) == (19011, "E_0256", "A11")
    world.call("ESA", "esa-esa", "cancel")
    world.at("2027-02-02 10:00")
    deliver(world, "2027-02-01")
    with refused("not_allowed"):
        world.call("MSBA", "esa-msb", "confirm-cancel")
    world.call("MSBA", "esa-msb", "reject-cancel", code="A02")
    assert (answer(world), world.statuses(*ESA)) == ((19014, "E_0257", "A02"), ["delivering"] * 2)

    world.call("ESA", "esa-esa", "unsubscribe", termin=world.day("2027-02-03"))
    assert world.state("MSBA", "esa-msb") == ("delivering", "2027-02-04 23:59")
    world.call("MSBA", "esa-msb", "reject-unsubscribe", code="A04")
    assert (answer(world), world.statuses(*ESA)) == ((19012, "E_0254", "A04"), ["delivering"] * 2)
    world.call("ESA", "esa-esa", "unsubscribe", termin=world.day("2027-02-03"))
    world.call("MSBA", "esa-msb", "confirm-unsubscribe")
    assert (answer(world), world.statuses(*ESA)) == ((19011, "E_0254", "A05"), ["ended"] * 2)

    world.at("2027-02-03 10:00")
    deliver(world, "2027-02-02")
    timeline = world.erp("ESA").timeline(str(ProcessId.of_location(world.ids["ESA"], MALO)))
    assert ([each.event for each in timeline], world.statuses(*ESA)) == (["values"] * 2, ["ended"] * 2)


def test_an_order_is_cancelled_before_delivery(world):
    subscribe(world)
    world.call("ESA", "esa-esa", "cancel")
    world.call("MSBA", "esa-msb", "confirm-cancel")

    assert (answer(world), world.statuses(*ESA)) == ((19013, "E_0257", "A04"), ["cancelled"] * 2)
    with refused("not_allowed"):
        deliver(world, "2027-01-01")


def test_a_single_delivery_ends_its_order(world):
    subscribe(world, "Z03")
    world.at("2027-02-02 10:00")
    deliver(world, "2027-02-01")

    assert world.statuses(*ESA) == ["ended", "ended"]


def test_the_msb_may_end_a_subscription(world):
    subscribe(world)
    world.call("MSBA", "esa-msb", "end", ende=world.day("2027-03-01"))

    assert (world.got("ESA", "esa-esa")["pid"], world.statuses(*ESA)) == (21042, ["ended", "ended"])


def test_an_offer_of_values_expires_when_it_says(world):
    offer_values(world)
    assert world.state("ESA", "esa-esa") == ("offered", "2027-01-18 23:59")

    world.at("2027-01-19 00:01")

    assert world.statuses(*ESA) == ["expired", "expired"]


def test_an_order_that_arrives_after_the_offer_has_expired_is_the_msbs_to_answer(world):
    offer_values(world)
    world.market.down.add(world.ids["MSBA"])
    world.call("ESA", "esa-esa", "order", termin=world.day("2027-02-01"), abonnement="Z01")
    world.at("2027-01-19 00:01")
    assert world.statuses(*ESA) == ["ordered", "expired"]
    world.market.down.clear()
    world.at("2027-01-19 08:00")

    world.call("MSBA", "esa-msb", "reject", code="A01")

    assert (answer(world), world.statuses(*ESA)) == ((19012, "E_0256", "A01"), ["rejected"] * 2)


@pytest.mark.parametrize(
    ("fields", "application"),
    [
        ({"kategorie": "7"}, "VL"),
        ({"kategorie": "7", "bezug_pid": 13019}, "EM"),
        ({"kategorie": "Z27"}, "EM"),
    ],
)
def test_a_storno_of_values_has_the_application_reference_of_what_it_cancels(world, fields, application):
    located = [{"meldepunkt": MELO if application == "VL" else MALO}]
    world.start("MSBA", "messwert-storno-sender", STRANGER, bezug="M1", lokationen=located, **fields)

    assert read_header(world.sent_out("MSCONS")[0]).application == application
