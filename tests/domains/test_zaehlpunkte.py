"""A MaBiS-Zählpunkt's life, at all who hear of it."""

import pytest

from makoflow.errors import Refusal
from tests.domains.balancing import ZP, description
from tests.domains.cast import STRANGER

STREAM = "mabis-zaehlpunkt"
ASKS, ANSWERS = "zp-aktivierung-sender", "zp-aktivierung-receiver"


def changes(world, party):
    timeline = world.erp(party).timeline(world.one(party, STREAM).id)
    found = [each for each in timeline if each.event.startswith("zaehlpunkt_")]
    # The BIKO has the same again with the checker.
    return [each for each in found if each.data["partner"] == found[0].data["partner"]]


def states(world, parties="NB BIKO BKV"):
    return [world.state(each, STREAM)[0] for each in parties.split()]


def deactivate(world, ende, by="NB", at="BIKO", workflow="zp-deaktivierung-sender"):
    return world.start(by, workflow, at, zaehlpunkt=ZP, ende=ende)


def test_the_biko_confirms_and_forwards_an_activation_and_its_end(balancing):
    world = balancing()
    world.start("NB", ASKS, "BIKO", **description("BK-SZR-A"))
    assert states(world, "NB BIKO") == ["activation_requested"] * 2
    assert world.state("BIKO", ANSWERS) == ("received", "2026-11-17 23:59")
    with pytest.raises(Refusal, match="`pruefer` must be"):
        world.call("BIKO", ANSWERS, "confirm")

    world.call("BIKO", ANSWERS, "confirm", pruefer=world.ids["BKV"])
    assert states(world) == ["active"] * 3
    assert world.state("BKV", ANSWERS) == ("accepted", None)

    deactivate(world, "2027-03-01")
    assert states(world) == ["deactivation_requested", "deactivation_requested", "active"]
    world.call("BIKO", "zp-deaktivierung-receiver", "confirm")
    assert states(world) == ["inactive"] * 3
    assert (world.statuses("NB", 55064), world.wire("BIKO", 55064)) == (
        ["E01++A12:E_0034", "E01++A06:E_0018"],
        [],
    )
    for party in ("NB", "BIKO", "BKV"):
        begun, ended = changes(world, party)
        assert (begun.event, ended.event) == ("zaehlpunkt_activated", "zaehlpunkt_deactivated")
        assert {k: v for k, v in ended.data["beschreibung"].items() if v} == description("BK-SZR-A")
        assert ended.data["zeitraeume"] == [{"beginn": "2026-12-01", "ende": "2027-03-01"}]


def test_a_no_leaves_the_zaehlpunkt_as_it_was(balancing):
    world = balancing()
    world.start("NB", ASKS, "BIKO", **description("BK-SZR-A"))
    world.call("BIKO", ANSWERS, "reject", code="A03")
    assert (states(world, "NB BIKO"), world.all("BKV")) == (["inactive"] * 2, [])

    world.activate()
    deactivate(world, "2027-03-01")
    world.call("BIKO", "zp-deaktivierung-receiver", "reject", code="A01")
    assert states(world) == ["active"] * 3


def test_what_the_zaehlpunkts_state_forbids_is_refused_without_the_erp(balancing):
    world = balancing()
    world.activate()
    world.activate(beginn="2027-01-01")
    world.at("2027-01-06 10:00")
    world.file()
    deactivate(world, "2026-12-01")
    deactivate(world, "2027-01-01")
    (waiting,) = (each for each in world.all("BIKO") if each.waiting)
    world.erp("BIKO").call(waiting.id, "confirm")
    deactivate(world, "2027-02-01")

    assert [each[5:] for each in world.statuses("NB", 55064)] == [
        "A12:E_0034", "A11:E_0034", "A05:E_0018", "A06:E_0018", "A04:E_0018",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("art", "by", "at", "answers"),
    [
        ("NZR", "NB", "NB2", ["A12:E_0020", "A06:E_0010"]),
        ("NZR", "NB", "BIKO", ["A12:E_0024", "A05:E_0009"]),
        ("BG-SZR-B", "UENB", "BIKO", ["A11:E_0015", "A06:E_0035"]),
        ("LF-SZR-A", "NB", "LF", []),
        ("BK-SZR-C", "UENB", "BKV", []),
        ("Abrechnungs-SZR", "BIKO", "NB", []),
    ],
)
def test_whether_it_is_answered_depends_on_series_and_recipient(balancing, art, by, at, answers):
    world = balancing()
    world.activate(art, by, at, pruefer="NB", **{"bilanzierungsgebiet": None} if art == "BK-SZR-C" else {})
    assert states(world, f"{by} {at}") == ["active"] * 2
    deactivate(world, "2027-03-01", by, at)
    if answers:
        world.call(at, "zp-deaktivierung-receiver", "confirm")
    world.at("2026-12-01 10:00")

    assert [each[5:] for each in world.statuses(by, 55064)] == answers
    assert states(world, f"{by} {at}") == ["inactive"] * 2
    assert [each.workflow for party in (by, at, "NB") for each in world.all(party) if each.waiting] == []


@pytest.mark.parametrize(("art", "pids"), [("AAÜZ-LF", (55205, 55208)), ("AAÜZ-NB", (55211, 55214))])
def test_the_biko_forwards_the_zaehlpunkt_of_an_aauez(balancing, art, pids):
    world, row = balancing(), f"zp-aauez-{art[-2:].lower()}-deaktivierung"
    world.activate(art)
    assert changes(world, "BKV")[0].data["beschreibung"]["bilanzkreis_von"] == "11XREDISPATCH--1"
    deactivate(world, "2027-03-01", workflow=f"{row}-nb")
    world.call("BIKO", f"{row}-biko", "confirm")

    assert (states(world), [len(world.wire("BKV", pid)) for pid in pids]) == (["inactive"] * 3, [1, 1])


def test_a_negative_aperak_takes_back_an_activation_that_needed_no_answer(balancing):
    world = balancing()
    world.start("NB", ASKS, STRANGER, **description("LF-SZR-A"))
    assert states(world, "NB") == ["active"]

    world.refuse("NB", "UTILMD")

    last = changes(world, "NB")[-1]
    assert (states(world, "NB"), last.event, last.data.get("zeitraeume", [])) == (
        ["inactive"],
        "zaehlpunkt_restored",
        [],
    )


def test_each_month_and_deactivation_goes_to_the_checker_of_its_own_activation(balancing):
    world = balancing()

    def deactivate(ende):
        world.start("NB", "zp-deaktivierung-sender", "BIKO", zaehlpunkt=ZP, ende=ende)
        (asked,) = (each for each in world.all("BIKO", "zp-deaktivierung-receiver") if each.waiting)
        world.erp("BIKO").call(asked.id, "confirm", {})

    world.activate()
    deactivate("2027-01-01")
    world.activate(beginn="2027-01-01", pruefer="BKV2", bilanzkreis="11XANDERER-BK--1")
    deactivate("2027-02-01")
    world.at("2027-02-03 10:00")
    for monat in ("2026-12", "2027-01"):
        world.file(monat=monat)

    for checker, monat in (("BKV", "2026-12"), ("BKV2", "2027-01")):
        assert world.one(checker, "summenzeitreihe-checker").reference == f"{ZP}_{monat}"
        assert len(world.wire(checker, 55063)) == 1
