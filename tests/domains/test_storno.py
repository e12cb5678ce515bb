"""The Storno of an invoice. It is Monday, 4 January 2027."""

import pytest

from makoflow.formats.messages import INVOIC
from makoflow.testing import berlin
from tests.domains import invoices
from tests.domains.cast import STRANGER
from tests.domains.invoices import faults, invoice, last, storno
from tests.refusals import refused

ledger, world = invoices.ledger, invoices.world


def test_a_storno_before_acceptance_needs_no_remadv(world):
    world.bill("R1")
    world.bill("S1", storno("R1"))

    assert (world.status("R1"), world.status("S1")) == ("cancelled cancelled", "settled settled")
    assert world.due("LF", "R1") is world.due("LF", "S1") is None
    with refused("not_allowed"):
        world.do("LF", "R1", "confirm")


def test_a_storno_after_acceptance_gets_its_own_remadv(world):
    world.bill("R1")
    world.do("LF", "R1", "confirm")
    world.bill("S1", storno("R1"))
    assert (world.status("R1"), world.status("S1")) == ("cancelled cancelled", "issued received")

    world.do("LF", "S1", "confirm")

    paid = last(world, "NB", "S1")["rechnungen"][0]
    assert (paid["art"], paid["gezahlt"], world.status("S1")) == ("457", "-119", "accepted accepted")


@pytest.mark.parametrize(
    ("pid", "changes", "fault"),
    [
        (31002, {"rechnungstyp": "MVR"}, "A03, another type"),
        (31002, {"beginn": berlin("2026-10-01 00:00")}, "A04, another period"),
        (31001, {"vorlaeufiger_beginn": berlin("2026-10-01 00:00")}, "A04, another period"),
        (31002, {"net": 200}, "A05, another amount"),
    ],
)
def test_a_faulty_storno_cancels_nothing_and_is_refused(world, pid, changes, fault):
    world.bill("R1", invoice(pid))
    world.bill("S1", storno("R1", pid, **changes))
    assert faults(world, "LF", "S1") == faults(world, "NB", "S1") == [fault]

    world.do("LF", "S1", "reject", gruende=[{"code": fault[:3]}])

    assert (world.status("R1"), world.status("S1")) == ("issued received", "disputed refused")
    assert world.shown("LF", "R1", "note", "text")[0].endswith(f"does not fit: {fault}")


def test_a_faulty_storno_that_the_payer_accepts_is_binding(world):
    world.bill("R1")
    world.bill("S1", storno("R1", net=200))
    world.do("LF", "S1", "confirm")

    assert world.status("R1") == "cancelled cancelled"


def test_a_second_storno_is_faulty(world):
    world.bill("R1")
    world.bill("S1", storno("R1"))
    world.bill("S2", storno("R1"))

    assert (faults(world, "LF", "S2"), world.status("S2")) == (["A02, already cancelled"], "issued received")


def test_a_storno_of_an_unknown_invoice_is_faulty(world):
    world.bill("S1", storno("R1"))
    world.wait()
    assert faults(world, "LF", "S1") == ["A01, the original is unknown"]

    world.do("LF", "S1", "reject", gruende=[{"code": "A01"}])

    assert last(world, "NB", "S1")["rechnungen"][0]["gruende"][0]["tree"] == "E_0459"


def test_a_storno_that_overtakes_its_original_waits_for_it(world):
    world.inject("LF", INVOIC[31004], "S1", storno("R1"))
    world.inject("LF", INVOIC[31002], "R1", invoice())
    world.wait()

    assert (world.status("R1", "LF"), world.status("S1", "LF")) == ("cancelled", "settled")


def test_a_storno_long_before_its_original_cancels_it_once_it_is_accepted(world):
    world.inject("LF", INVOIC[31004], "S1", storno("R1"))
    world.wait()
    world.inject("LF", INVOIC[31002], "R1", invoice())
    assert (world.status("R1", "LF"), faults(world, "LF", "S1")) == (
        "received",
        ["A01, the original is unknown"],
    )

    world.do("LF", "S1", "confirm")

    assert world.status("R1", "LF") == "cancelled"


def test_a_storno_that_crosses_the_payment_is_due_a_remadv(world):
    world.bill("R1")
    world.market.down.add(world.ids["NB"])
    world.do("LF", "R1", "confirm")
    world.bill("S1", storno("R1"))
    assert world.status("S1") == "settled received"

    world.market.down.clear()
    world.at("2027-01-04 11:00")

    assert "has crossed the Storno" in world.shown("NB", "R1", "ignored", "reason")[0]
    assert (world.status("R1"), world.status("S1")) == ("cancelled cancelled", "issued received")
    world.do("LF", "S1", "confirm")
    assert world.status("S1") == "accepted accepted"


def test_a_storno_that_the_payer_does_not_take_leaves_the_original_standing(world):
    world.bill("R1", payer=STRANGER)
    world.bill("S1", storno("R1"), payer=STRANGER)

    world.refuse("NB", "INVOIC")

    assert (world.status("R1", "NB"), world.status("S1", "NB")) == ("issued", "failed")
    assert world.due("NB", "R1") == "2027-01-29 23:59"
