"""Invoices between biller and payer. Unless a test says otherwise, it is Monday, 4 January 2027."""

import pytest

from makoflow.formats.messages import INVOIC, REMADV
from makoflow.testing import berlin
from tests.domains import invoices
from tests.domains.cast import STRANGER
from tests.domains.invoices import COMDIS, OTHER, faults, invoice, last, line, storno
from tests.refusals import refused

ledger, world = invoices.ledger, invoices.world


# One invoice


def test_an_invoice_is_paid_in_full(world):
    world.bill("R1")
    assert world.status("R1") == "issued received"

    world.do("LF", "R1", "confirm")

    avis = last(world, "NB", "R1")
    assert (avis["pid"], avis["rechnungen"][0]["gezahlt"]) == (33001, "119")
    assert (world.status("R1"), world.due("NB", "R1"), world.due("LF", "R1")) == (
        "accepted accepted",
        None,
        None,
    )


def test_a_second_refusal_after_the_comdis_ends_the_exchange(world):
    world.bill("R1")
    world.do("LF", "R1", "reject", gruende=[{"code": "A09"}])
    assert world.status("R1") == "disputed refused"
    world.do("NB", "R1", "insist", **COMDIS)
    assert world.status("R1") == "insisted reopened"

    world.do("LF", "R1", "reject", gruende=[OTHER | {"position": "1"}])

    first, second = world.shown("NB", "R1", "received", "message")
    comdis = last(world, "LF", "R1")
    assert (first["pid"], first["rechnungen"][0]["gruende"][0]["tree"]) == (33003, "E_0406")
    assert (comdis["tree"], comdis["faellig"]) == ("S_0109", "119")
    assert (second["pid"], second["rechnungen"][0]["comdis"]) == (33004, comdis["nummer"])
    assert second["rechnungen"][0]["positionen"][0]["gruende"][0]["tree"] == "E_0407"
    assert world.status("R1") == "escalated escalated"
    with refused("not_allowed"):
        world.do("NB", "R1", "insist", **COMDIS)


def test_a_comdis_may_convince(world):
    world.bill("R1")
    world.do("LF", "R1", "reject", gruende=[{"code": "A09"}])
    world.do("NB", "R1", "insist", **COMDIS)
    world.do("LF", "R1", "confirm")

    assert world.status("R1") == "accepted accepted"


def test_a_refusal_needs_a_code_of_the_invoices_tree(world):
    world.bill("R1")

    for reasons in ([], [{"code": "A21"}], [{"code": "A01", "tree": "E_0210"}]):
        with refused("code_invalid"):
            world.do("LF", "R1", "reject", gruende=reasons)
    with refused("body_invalid", "either the head"):
        world.do("LF", "R1", "reject", gruende=[{"code": "A09"}, OTHER | {"position": "1"}])
    assert world.status("R1") == "issued received"


@pytest.mark.parametrize(
    ("sparte", "kinds"),
    [
        (
            "strom",
            [
                (31001, "ABS", "NB LF", "E_0406", "E_0459"),
                (31002, "JVR", "NB LF", "E_0406", "E_0459"),
                (31003, "WIM", "MSB NB", "E_0259", "E_0261"),
                (31005, "MMM", "NB LF", "GS_002", "E_0804"),
                (31009, "MSB", "MSB LF", "E_0210", "E_0243"),
                (31009, "MSB", "MSB NB", "E_0566", "E_0569"),
                (31009, "KON", "MSB ESA", "E_0264", "E_0267"),
                (31009, "KON", "MSB NB", "E_0515", "E_0518"),
                (31009, "KON", "MSB LF", "E_0519", "E_0522"),
                (31009, "TEC", "MSB NB", "E_0273", "E_0275"),
                (31009, "TEC", "MSB LF", "E_0270", "E_0272"),
                (31011, "Z43", "NB LF", "E_0503", "E_0506"),
            ],
        ),
        (
            "gas",
            [
                (31002, "JVR", "NB LF", "G_0081", "E_3038"),
                (31003, "WIM", "MSB NB", "G_0083", None),
                (31011, "Z43", "NB LF", "E_1007", "E_1010"),
            ],
        ),
    ],
)
def test_each_kind_of_invoice_and_its_storno_has_its_tree(ledger, sparte, kinds):
    world, chosen = ledger(sparte), []
    for index, (pid, kind, between, *trees) in enumerate(kinds):
        biller, payer = between.split()
        fields = {"sparte": sparte, "rechnungstyp": kind}
        if (kind, payer) == ("MSB", "NB"):
            fields["dokument"] = None
        bodies = invoice(pid, **fields), storno(f"R{index}", pid, net=1, **fields)
        for number, body, tree in zip((f"R{index}", f"S{index}"), bodies, trees, strict=True):
            if tree:
                world.bill(number, body, biller, payer)
                world.do(
                    payer,
                    number,
                    "reject",
                    gruende=[
                        {"code": "Z08" if tree[0] == "G" else "A02"}
                        | ({"text": "Grund"} if tree == "E_0406" else {})
                    ],
                )
                chosen.append(last(world, biller, number)["rechnungen"][0]["gruende"][0]["tree"])

    assert chosen == [tree for kind in kinds for tree in kind[3:] if tree]


# The Zahlungsziel


def test_we_leave_the_payer_ten_werktage(world):
    with refused("invoice_invalid", "the earliest is 2027-01-19"):
        world.bill("R1", invoice(zahlungsziel="2027-01-18"))

    world.bill("R1", invoice(zahlungsziel="2027-01-19"))
    assert faults(world, "LF", "R1") == []


def test_a_zahlungsziel_counts_from_receipt(world):
    world.market.down.add(world.ids["LF"])
    world.bill("R1", invoice(zahlungsziel="2027-01-19"))
    world.market.now = berlin("2027-01-05 09:00")
    world.market.down.clear()
    world.wait()

    assert faults(world, "LF", "R1") == [
        "the Zahlungsziel 2027-01-19 leaves less than 10 Werktage; the earliest is 2027-01-20"
    ]
    assert world.status("R1") == "issued received"


@pytest.mark.parametrize(
    ("zahlungsziel", "four_before", "two_before"),
    [
        ("2027-01-08", "2026-12-30", "2027-01-05"),
        ("2027-01-17", "2027-01-12", "2027-01-14"),
        ("2027-03-31", "2027-03-23", "2027-03-25"),
    ],
)
def test_an_nb_or_esa_answers_an_msb_before_the_zahlungsziel(ledger, zahlungsziel, four_before, two_before):
    world = ledger(now="2026-12-01 10:00")
    world.bill("LF", invoice(31009, zahlungsziel=zahlungsziel), "MSB", "LF")
    assert world.due("MSB", "LF") == world.due("LF", "LF") == f"{zahlungsziel} 23:59"

    for payer in ("NB", "ESA"):
        world.bill(payer, invoice(31009, zahlungsziel=zahlungsziel), "MSB", payer)
        assert world.due("MSB", payer) == world.due(payer, payer) == f"{four_before} 23:59"
        world.do(payer, payer, "reject", gruende=[{"code": "A02"}])
        assert (world.due("MSB", payer), world.due(payer, payer)) == (f"{two_before} 23:59", None)
        world.do("MSB", payer, "insist", **COMDIS)
        assert world.due("MSB", payer) == world.due(payer, payer) == f"{zahlungsziel} 23:59"


def test_silence_is_neither_payment_nor_refusal(world):
    world.bill("R1")
    world.at("2027-01-29 23:59")
    assert world.status("R1") == "issued received"
    world.at("2027-01-30 00:01")
    assert world.status("R1") == "overdue overdue"

    world.do("LF", "R1", "confirm")

    assert (world.status("R1"), world.shown("NB", "R1", "received", "late")) == ("accepted accepted", [True])


# Money


@pytest.mark.parametrize("faellig", ["119.01", "NaN"])
def test_an_invoice_that_does_not_add_up_is_not_sent(world, faellig):
    with refused("invoice_invalid", f"the amount due is {faellig}"):
        world.bill("R1", invoice(faellig=faellig))

    assert world.all("LF") == []


def test_a_partners_wrong_total_is_shown_and_left_to_the_erp(world):
    world.inject("LF", INVOIC[31002], "R1", invoice(faellig="120"))

    assert faults(world, "LF", "R1") == [
        "the amount due is 120, but the gross amount less prepayments and Gemeinderabatt is 119.00"
    ]
    assert world.status("R1", "LF") == "received"


def test_a_self_billed_invoice_and_a_credit_are_paid_the_other_way_and_sooner(world):
    world.bill("SELF", invoice(31006, zahlungsziel="2027-01-08"))
    world.bill("CREDIT", invoice(net=-200, zahlungsziel="2027-01-08"))
    world.bill("R1")

    world.avis("A1", ["SELF", "CREDIT", "R1"])

    avis = last(world, "NB", "A1")
    assert [(each["art"], each["faellig"], each["gezahlt"]) for each in avis["rechnungen"]] == [
        ("389", "119", "-119"),
        ("380", "-238", "-238"),
        ("380", "119", "119"),
    ]
    assert avis["summe"] == "-238"
    assert {world.status(each) for each in ("SELF", "CREDIT", "R1")} == {"accepted accepted"}


def test_an_invoice_number_is_used_once(ledger):
    world = ledger(letters=["reference_reused"])
    world.bill("R1")
    with refused("not_allowed"):
        world.bill("R1", invoice(net=200))

    world.inject("LF", INVOIC[31002], "F1", invoice())
    world.inject("LF", INVOIC[31002], "F1", invoice(net=200))

    assert b"ERC+Z21" in world.sent_out("APERAK")[-1]
    assert [each["faellig"] for each in world.shown("LF", "F1", "received", "message")] == ["119"]
    assert world.shown("LF", "F1", "number_reused", "message") == ["31002"]


# A negative APERAK


def test_the_invoices_of_a_refused_remadv_can_be_answered_again(world):
    numbers = [f"R{each}" for each in range(40)]
    for number in numbers:
        world.inject("LF", INVOIC[31002], number, invoice())
    world.avis("A1", numbers, biller=STRANGER)

    world.refuse("LF", "REMADV")

    assert world.status("A1", "LF") == "failed"
    assert {each.status for each in world.all("LF", "rechnung-receiver")} == {"received"}
    assert world.shown("LF", "R39", "moved", "reason") == ["its REMADV was refused"]
    assert world.due("LF", "R39") == "2027-01-29 23:59"
    world.avis("A2", numbers, biller=STRANGER)
    assert {each.status for each in world.all("LF", "rechnung-receiver")} == {"accepted"}


def test_a_refused_answer_or_comdis_can_be_sent_again(world):
    world.inject("LF", INVOIC[31002], "IN", invoice())
    world.do("LF", "IN", "reject", gruende=[{"code": "A09"}])
    world.refuse("LF", "REMADV")
    assert world.status("IN", "LF") == "received"
    world.do("LF", "IN", "confirm")

    world.bill("OUT", payer=STRANGER)
    refusal = line("OUT", "0") | {"gruende": [{"code": "A09", "tree": "E_0406"}]}
    world.inject("NB", REMADV[33003], "A1", {"rechnungen": [refusal]})
    world.do("NB", "OUT", "insist", **COMDIS)
    world.refuse("NB", "COMDIS")
    assert world.status("OUT", "NB") == "disputed"
    world.do("NB", "OUT", "insist", **COMDIS)

    assert (world.status("IN", "LF"), world.status("OUT", "NB")) == ("accepted", "insisted")


def test_a_refused_invoice_has_failed(world):
    world.bill("R1", payer=STRANGER)
    world.refuse("NB", "INVOIC")

    assert (world.status("R1", "NB"), world.due("NB", "R1")) == ("failed", None)
