"""One REMADV for many invoices. It is Monday, 4 January 2027."""

import pytest

from makoflow.domains.invoic.avis import PORTION
from makoflow.formats.messages import REMADV
from tests.domains import invoices
from tests.domains.cast import STRANGER
from tests.domains.invoices import faults, invoice, last, line
from tests.refusals import refused

ledger, world = invoices.ledger, invoices.world


@pytest.mark.parametrize("count", [3, PORTION + 1])
def test_one_remadv_pays_invoices_that_are_named_by_number(world, count):
    numbers = [f"R{each}" for each in range(count)]
    for number in numbers:
        addressed = {"nummer": number, "party": world.ids["NB"], "partner": world.ids["LF"]}
        world.erp("NB").submit("rechnung-sender", "start", None, invoice() | addressed)
    world.market.settle()

    world.avis("A1", numbers)

    avis = last(world, "NB", "A1")
    assert ([each["nummer"] for each in avis["rechnungen"]], avis["summe"]) == (numbers, str(119 * count))
    for party, workflow in (("NB", "rechnung-sender"), ("LF", "rechnung-receiver")):
        assert [each.status for each in world.all(party, workflow)] == ["accepted"] * count
    assert (world.status("A1"), len(world.all("LF"))) == ("received sent", count + 1)
    assert last(world, "NB", numbers[-1])["nummer"] == "A1"


def test_one_remadv_refuses_many(world):
    world.bill("R1")
    world.bill("R2", invoice(31001))

    world.avis("A1", [{"nummer": each, "gruende": [{"code": "A09"}]} for each in ("R1", "R2")], pid=33003)

    assert world.status("R1") == world.status("R2") == "disputed refused"


@pytest.mark.parametrize(
    ("bad", "fault"),
    [
        ({"nummer": "R9"}, "R9: the invoice is unknown"),
        ({"nummer": "R2", "gezahlt": "100"}, "R2: `gezahlt` is 100, but must be 119"),
        (
            {"nummer": "R2", "gruende": [{"code": "A09"}]},
            "R2: with these reasons, or none, the answer is a 33003",
        ),
        ({"nummer": "PAID"}, "PAID: the invoice is accepted"),
    ],
)
def test_our_remadv_is_not_sent_if_an_invoice_disagrees(world, bad, fault):
    for number in ("R1", "R2", "PAID"):
        world.bill(number)
    world.do("LF", "PAID", "confirm")

    world.avis("A1", ["R1", bad])
    world.wait()

    assert (world.status("A1", "LF"), faults(world, "LF", "A1")) == ("failed", [fault])
    assert world.shown("LF", "R1", "note", "text") == ["the REMADV A1 was not sent"]
    assert world.status("R1") == world.status("R2") == "issued received"
    world.avis("A2", ["R1", "R2"])
    assert world.status("R1") == world.status("R2") == "accepted accepted"


def test_our_remadv_must_add_up_and_name_each_invoice_once(world):
    world.bill("R1")
    for lines in ([], ["R1", "R1"], [""]):
        with refused("avis_invalid"):
            world.avis("A1", lines)

    world.avis("A1", ["R1"], summe="120")

    assert faults(world, "LF", "A1") == ["the total is 120, but the amounts add up to 119"]
    assert world.status("R1") == "issued received"


def test_an_invoice_takes_no_other_answer_while_a_remadv_is_being_checked(world):
    world.bill("R1")
    world.avis("A1", ["R1", "R9"])
    assert (world.status("A1", "LF"), world.status("R1", "LF")) == ("checking", "reserved")

    with refused("not_allowed"):
        world.do("LF", "R1", "confirm")
    with refused("not_allowed"):
        world.avis("A1", ["R1"])
    world.avis("A2", ["R1"])

    assert faults(world, "LF", "A2") == ["R1: the invoice is reserved"]
    world.wait()
    assert (world.status("R1"), world.due("LF", "R1")) == ("issued received", "2027-01-29 23:59")


def test_a_partners_remadv_answers_the_invoices_that_it_fits(world):
    for number in ("R1", "R2", "PAID"):
        world.bill(number, payer=STRANGER)
    world.inject("NB", REMADV[33001], "A1", {"rechnungen": [line("PAID")]})

    short = line("R2", "100.00") | {"faellig": "100.00"}
    world.inject("NB", REMADV[33001], "A2", {"rechnungen": [line("R1"), short, line("PAID"), line("R9")]})
    world.wait()

    assert [world.status(each, "NB") for each in ("R1", "R2", "PAID")] == ["accepted", "issued", "accepted"]
    assert world.shown("NB", "R2", "ignored", "reason") == ["it pays 100.00, but 119 is due"]
    assert world.shown("NB", "PAID", "ignored", "reason") == ["the invoice is accepted"]
    assert sorted(each.split()[0] for each in world.shown("NB", "A2", "note", "text")) == ["PAID", "R2"]
    assert world.shown("NB", "A2", "unreachable", "process")[0].endswith(".R9")


def test_a_partners_remadv_with_a_wrong_total_still_counts(world):
    world.bill("R1", payer=STRANGER)

    world.inject("NB", REMADV[33001], "A1", {"rechnungen": [line("R1")], "summe": "120"})

    assert faults(world, "NB", "A1") == ["the total is 120, but the amounts add up to 119.00"]
    assert world.status("R1", "NB") == "accepted"


def test_a_remadv_from_somebody_else_pays_nothing(world):
    world.bill("R1")

    world.inject("NB", REMADV[33001], "A1", {"rechnungen": [line("R1")]})
    world.wait()

    assert world.status("R1") == "issued received"
    assert world.shown("NB", "A1", "unreachable", "process")[0].endswith(".R1")
