"""GeLi Gas: the Lieferbeginn with its replaced Frist, and what the NB passes on."""

import pytest

from makoflow.errors import Refusal
from makoflow.formats.messages import UTILMD_GAS as U
from tests.domains.world import MALO, MELO

LF, NB, LFA = "lieferbeginn-gas-lf", "lieferbeginn-gas-nb", "abmeldeanfrage-gas-lfa"


def register(world, **fields):
    world.start("LFN", LF, "NB", **world.generated(U[44001], "LFN", "NB", grund="E03") | fields)


def confirm(world, code="E15", **fields):
    yes = world.generated(U[44002], "NB", "LFN", grund="E03", code=code)
    world.call("NB", NB, "confirm", **yes | {"meldepunkt": MALO, "weitere_meldepunkte": [MELO]} | fields)


@pytest.fixture
def switch(new_world):
    """The Anmeldung came on Monday, 4 January 2027. On Friday the NB asks the old supplier."""

    def begin(**options):
        world = new_world("gas", **options)
        world.assign("NB", LFA=("LF", "2025-01-01"))
        register(world)
        assert [world.state("NB", NB)[1], world.state("LFN", LF)[1]] == ["2027-01-11 23:59"] * 2
        world.at("2027-01-08 10:00")
        confirm(world)
        return world

    return begin


def test_the_abmeldeanfrage_replaces_the_frist_at_both_sides_and_silence_is_consent(switch):
    world = switch()
    assert [world.state("NB", NB), world.state("LFN", LF)] == [
        ("awaiting_lfa", "2027-01-14 23:59"),
        ("requested", "2027-01-14 23:59"),
    ]
    assert world.state("LFA", LFA) == ("received", "2027-01-13 23:59")

    world.at("2027-01-14 00:01")

    assert world.state("LFN", LF) == ("accepted", None)
    assert world.got("LFA", "zuordnung-beendet-gas-receiver")["ende"] == "2027-06-01"
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-06-01"), ("LFN", "2027-06-01", None)]
    assert b"DTM+93:202706010400?+00:303" in world.market.inbox[world.ids["LFA"]][0], "06:00 in Berlin"


def test_without_the_setting_the_first_frist_stands(switch):
    world = switch(geli_gas={"replaced_frist": False})

    assert [world.state("NB", NB)[1], world.state("LFN", LF)[1]] == ["2027-01-11 23:59"] * 2


def test_the_old_suppliers_no_is_passed_on(switch):
    world = switch()

    world.call("LFA", LFA, "reject", code="Z12")

    no = world.got("LFN", LF)
    assert (no["pid"], no["code"], no["tree"], no["lfa_code"]) == (44003, "Z35", "G_0011", "Z12")


def test_a_later_day_from_the_old_supplier_is_left_to_the_erp(switch):
    world = switch()

    world.call("LFA", LFA, "confirm", code="Z01", ende="2027-07-01")
    assert (world.state("NB", NB)[0], world.one("NB", NB).waiting.on) == ("third_party_later", "erp")
    with pytest.raises(Refusal, match="stays until 2027-07-01"):
        confirm(world)
    confirm(world, "Z01", beginn="2027-07-01")

    assert [world.got("LFN", LF)[name] for name in ("code", "beginn")] == ["Z01", "2027-07-01"]
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-07-01"), ("LFN", "2027-07-01", None)]
    assert len(world.all("LFA", LFA)) == 1


@pytest.mark.parametrize(("until", "day"), [((), "2027-07-01"), (("2027-06-01",), "2027-05-01")])
def test_the_old_supplier_is_asked_for_the_day_that_the_nb_confirms(new_world, until, day):
    world = new_world("gas")
    world.assign("NB", LFA=("LF", "2025-01-01", *until))
    register(world)

    confirm(world, "Z01", beginn=day)
    assert world.got("LFA", LFA)["ende"] == day
    world.call("LFA", LFA, "confirm")

    assert world.got("LFA", "zuordnung-beendet-gas-receiver")["ende"] == day
    assert world.periods("NB") == [("LFA", "2025-01-01", day), ("LFN", day, None)]


def test_an_anmeldung_by_address_asks_the_old_supplier_of_the_malo_that_the_erp_has_found(new_world):
    world = new_world("gas")
    world.assign("NB", LFA=("LF", "2025-01-01"))
    people = world.generated(U[44001], "LFN", "NB", grund="E03")["personen"]
    address = {"art": "DP", "strasse": "Hauptstraße", "hausnummer": "1", "plz": "10115", "ort": "Berlin"}
    register(world, meldepunkt=None, identifikation="Z13", personen=[*people, address])

    confirm(world)

    assert (world.state("NB", NB)[0], world.got("LFA", LFA)["meldepunkt"]) == ("awaiting_lfa", MALO)


def test_the_date_in_the_answer_is_the_one_that_counts(new_world):
    world = new_world("gas")
    world.assign("NB", LFA=("LF", "2025-01-01"), EG=("E/G", "2025-01-01"))
    world.start("LFA", "lieferende-gas-lf", "NB", meldepunkt=MALO, ende="2027-02-01", grund="E01")

    world.call("NB", "lieferende-gas-nb", "confirm", code="Z01", ende="2027-02-15")

    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-02-15")]
    assert world.entries("NB", "ersatzversorgung-gas-nb", "owed")[0]["message"]["beginn"] == "2027-02-15"


@pytest.mark.parametrize(
    ("grund", "last_possible", "too_early"),
    [("E03", "2027-01-19", "2027-01-18"), ("E01", "2026-11-16", "2026-11-15")],
)
def test_a_switch_needs_ten_werktage_and_a_move_may_be_retroactive(
    new_world, grund, last_possible, too_early
):
    world = new_world("gas")

    with pytest.raises(Refusal, match="lead_time_missed"):
        register(world, grund=grund, beginn=too_early)
    register(world, grund=grund, beginn=last_possible)

    assert world.state("NB", NB)[0] == "received"


def test_the_nb_passes_an_msbs_change_on_to_the_supplier(new_world):
    world = new_world("gas")
    world.assign("NB", linked=[MELO], LFA=("LF", "2025-01-01"))
    world.assign("NB", MELO, linked=[MALO], MSB=("MSB", "2025-01-01"))
    change = world.generated(U[44116], "MSB", "NB")

    world.start("MSB", "stammdaten-msb-an-nb-gas-msb", "NB", **change)

    passed = world.got("LFA", "stammdaten-msb-nb-an-lf-gas-lf")
    assert (passed["pid"], passed["daten"][0]["art"], passed["aenderung_zum"]) == (44117, "Z03", "2027-06-01")
