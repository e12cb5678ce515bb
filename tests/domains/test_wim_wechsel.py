"""A change of MSB with all its parties. It begins on Monday, 4 January 2027."""

import pytest

from makoflow.formats.messages import IFTSTA, UTILMD_STROM
from makoflow.manual.samples import KONTAKT
from makoflow.testing import berlin
from tests.domains import messstelle
from tests.domains.cast import STRANGER
from tests.domains.messstelle import OWN_SINCE, SINCE, both_sparten, day_in
from tests.domains.world import MALO, MELO
from tests.refusals import refused

world = messstelle.world


# Beginn Messstellenbetrieb

BEGINN = "MSBN beginn-msb-msbn", "NB beginn-msb-nb"


def register(world, day="2027-02-01"):
    fields = world.master_data(55042, "MSB", "NB")
    return world.start("MSBN", "beginn-msb-msbn", "NB", geplanter_beginn=day, **fields)


def provisional(world, **answer):
    register(world)
    world.call("NB", "beginn-msb-nb", "confirm", **world.master_data(55043, "NB", "MSB"), **answer)


@both_sparten
def test_a_change_of_msb_with_a_new_meter(world):
    register(world)
    assert world.state("NB", "beginn-msb-nb") == ("received", "2027-01-12 23:59")
    world.call("NB", "beginn-msb-nb", "confirm", **world.master_data(55043, "NB", "MSB"))
    assert world.state("MSBN", "beginn-msb-msbn") == ("provisional", "2027-02-15 23:59")
    to_msba, to_lf = (world.got(party, "msb-wechsel-geplant-receiver") for party in ("MSBA", "LF"))
    assert (day_in(to_msba, "geplant"), to_msba["meldepunkt"]) == ("2027-02-01", MELO)
    assert to_msba["msb"] == to_lf["msb"] == world.ids["MSBN"]
    assert to_lf["meldung"] == world.one("MSBN", "beginn-msb-msbn").reference
    assert world.msbs("NB") == [("MSBA", SINCE, None)]

    world.at("2027-01-18 10:00")
    announce_the_change(world)
    assert world.state("MSBA", "geraetewechsel-msba") == ("received", "2027-01-28 23:59")
    world.call("MSBA", "geraetewechsel-msba", "confirm", code="ZB4")

    world.at("2027-02-03 10:00")
    world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day("2027-02-03"))
    assert world.state("NB", "beginn-msb-nb") == ("reported", "2027-02-04 23:59")
    world.call("NB", "beginn-msb-nb", "assign")

    assert world.got("MSBN", "beginn-msb-msbn")["pid"] == 21012
    assert world.statuses(*BEGINN, "MSBN geraetewechsel-msbn") == ["assigned", "assigned", "accepted"]
    assert world.msbs("NB") == [("MSBA", SINCE, "2027-02-03"), ("MSBN", "2027-02-03", None)]
    assert world.msbs("MSBN") == [("MSBN", "2027-02-03", None)]


def test_an_anmeldung_needs_fifteen_werktage(world):
    world.at("2027-01-12 00:01")

    with refused("lead_time_missed", "2027-01-11 23:59"):
        register(world)


def test_a_refused_anmeldung_is_told_to_nobody_else(world):
    register(world)
    world.call("NB", "beginn-msb-nb", "reject", code="ZB6", melo=MELO)

    assert world.statuses(*BEGINN) == ["rejected", "rejected"]
    assert world.all("MSBA") == world.all("LF") == []


@both_sparten
def test_a_reported_failure_reaches_all_three_and_the_old_msb_stays(world):
    provisional(world)
    world.at("2027-02-02 10:00")
    world.call("MSBN", "beginn-msb-msbn", "report-failure")
    assert world.state("NB", "beginn-msb-nb") == ("given_up", "2027-02-03 23:59")

    world.call("NB", "beginn-msb-nb", "refuse")
    world.wait()

    told = [world.got(party, "msb-wechsel-gescheitert-receiver") for party in ("MSBA", "LF")]
    tree = "G_0055" if world.sparte == "gas" else "S_0057"
    for message in (world.got("MSBN", "beginn-msb-msbn"), *told):
        assert [message[name] for name in ("pid", "code", "tree", "meldepunkt")] == [21011, "Z66", tree, MELO]
    assert (world.statuses(*BEGINN), world.msbs("NB")) == (["failed", "failed"], [("MSBA", SINCE, None)])


@both_sparten
def test_without_a_report_the_nb_gives_up_on_the_eleventh_werktag(world):
    provisional(world)
    world.at("2027-02-15 23:59")
    assert world.statuses(*BEGINN) == ["provisional", "provisional"]
    with refused("not_allowed"):
        world.call("NB", "beginn-msb-nb", "give-up")

    world.at("2027-02-16 00:01")
    world.wait()

    told = [world.got(party, "msb-wechsel-ohne-meldung-receiver") for party in ("MSBA", "LF")]
    for message in (world.got("MSBN", "beginn-msb-msbn"), *told):
        assert (message["pid"], message["code"]) == (21013, "E17")
    assert (world.statuses(*BEGINN), world.msbs("NB")) == (["failed", "failed"], [("MSBA", SINCE, None)])


@pytest.mark.parametrize(("outside", "inside"), [("2027-01-18", "2027-01-19"), ("2027-02-13", "2027-02-12")])
def test_the_change_lies_within_nine_werktage_of_the_confirmed_day(world, outside, inside):
    provisional(world)
    world.at("2027-02-15 10:00")

    with refused("outside_window", "between 2027-01-19 and 2027-02-12"):
        world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day(outside))
    world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day(inside))

    assert world.statuses(*BEGINN) == ["reported", "reported"]


def test_the_window_and_the_frist_follow_the_day_that_the_nb_confirms(world):
    provisional(world, code="Z01", geplanter_beginn="2027-03-01")

    assert world.state("MSBN", "beginn-msb-msbn") == ("provisional", "2027-03-16 23:59")
    assert day_in(world.got("MSBA", "msb-wechsel-geplant-receiver"), "geplant") == "2027-03-01"
    with refused("outside_window", "between 2027-02-16 and 2027-03-15"):
        world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day("2027-02-01"))


def test_the_nb_cannot_assign_from_a_day_outside_the_window(world):
    anmeldung = world.master_data(55042, "MSB", "NB") | {"geplanter_beginn": "2027-02-01"}
    world.inject("NB", UTILMD_STROM[55042], "V1", anmeldung)
    world.call("NB", "beginn-msb-nb", "confirm", **world.master_data(55043, "NB", "MSB"))
    world.at("2027-01-18 10:00")
    report = {"meldepunkt": MELO, "status_art": "Z10", "status": "Z14", "termin": world.day("2027-01-18")}
    world.inject("NB", IFTSTA[21010], "M1", report)

    with refused("outside_window"):
        world.call("NB", "beginn-msb-nb", "assign")
    world.call("NB", "beginn-msb-nb", "refuse")

    assert b"RFF+Z13:21011'RFF+ACW:M1'" in world.sent_out("IFTSTA")[-1]
    assert (world.one("NB", "beginn-msb-nb", STRANGER).status, world.msbs("NB")) == (
        "failed",
        [("MSBA", SINCE, None)],
    )


# Devices


def announce_the_change(world, day="2027-02-01"):
    device = {"eigenschaften": [{"code": "Z26"}], "geraetenummern": ["4711"]}
    fields = {"meldepunkt": MELO, "termin": world.day(day), "leistung": "Z58", "positionen": [device]}
    world.start("MSBN", "geraetewechsel-msbn", "MSBA", **fields)


@both_sparten
def test_on_silence_the_new_msb_removes_the_old_devices(world):
    with refused("lead_time_missed"):
        announce_the_change(world, "2027-01-08")
    announce_the_change(world)
    sides = "MSBN geraetewechsel-msbn", "MSBA geraetewechsel-msba"

    world.at("2027-02-01 12:00")
    assert world.statuses(*sides) == ["accepted", "accepted"]
    world.call("MSBN", "geraetewechsel-msbn", "report-removal", termin=berlin("2027-02-01 11:00"))

    assert world.statuses(*sides) == ["removed", "removed"]


UEBERNAHME = "MSBN geraeteuebernahme-msbn", "MSBA geraeteuebernahme-msba"


def offer_the_devices(world):
    asked = {"meldepunkt": MELO, "termin": world.day("2027-02-01"), "positionen": [{}]}
    world.start("MSBN", "geraeteuebernahme-msbn", "MSBA", kontakt=KONTAKT, **asked)
    assert world.state("MSBA", "geraeteuebernahme-msba") == ("asked", "2027-01-11 23:59")
    price = {"betrag": "25", "basis": 1, "einheit": "H87"}
    device = {"artikel": "9991000000044", "baujahr": 2020, "preise": [price]}
    world.call(
        "MSBA", "geraeteuebernahme-msba", "offer", leistung="Z07", kontakt=KONTAKT, positionen=[device]
    )
    assert world.state("MSBN", "geraeteuebernahme-msbn") == ("offered", "2027-01-08 23:59")


def order_the_devices(world):
    order = {"termin": world.day("2027-02-01"), "positionen": [{"angebotsposition": "1"}]}
    world.call("MSBN", "geraeteuebernahme-msbn", "order", kontakt=KONTAKT, **order)


@both_sparten
def test_a_change_of_msb_that_takes_the_devices_over(world):
    provisional(world)
    offer_the_devices(world)
    world.at("2027-01-08 10:00")
    order_the_devices(world)
    assert world.state("MSBA", "geraeteuebernahme-msba") == ("ordered", "2027-01-12 23:59")
    world.call("MSBA", "geraeteuebernahme-msba", "confirm", kontakt=KONTAKT)

    world.at("2027-02-01 10:00")
    world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day("2027-02-01"))
    world.call("NB", "beginn-msb-nb", "assign")

    assert world.statuses(*UEBERNAHME, *BEGINN) == ["accepted", "accepted", "assigned", "assigned"]
    assert world.msbs("NB") == [("MSBA", SINCE, "2027-02-01"), ("MSBN", "2027-02-01", None)]


def test_an_offer_of_devices_expires_after_three_werktage(world):
    offer_the_devices(world)
    world.at("2027-01-09 00:01")

    assert world.statuses(*UEBERNAHME) == ["expired", "expired"]
    with refused("not_allowed"):
        order_the_devices(world)


# Ende Messstellenbetrieb

ENDE = "MSBA ende-msb-msba", "NB ende-msb-nb"
DUTY = "NB verpflichtung-gmsb-nb", "GMSB verpflichtung-gmsb-gmsb"


def give_notice(world, grund="E03", **answer):
    melo = {"meldepunkt" if world.sparte == "gas" else "melo": MELO}
    world.start("MSBA", "ende-msb-msba", "NB", grund=grund, ende="2027-03-01", **melo)
    assert world.state("NB", "ende-msb-nb") == ("received", "2027-01-14 23:59")
    world.call("NB", "ende-msb-nb", "confirm", **answer)


def ask_the_gmsb(world, **fields):
    fields |= world.master_data(55168, "NB", "MSB")
    world.call("NB", "ende-msb-nb", "ask-gmsb", partner=world.ids["GMSB"], **fields)


def extend(world, day):
    malos = [MALO] if world.sparte == "strom" else []
    world.call("NB", "ende-msb-nb", "extend", verschoben_auf=world.day(day), marktlokationen=malos)


@both_sparten
def test_the_old_msb_carries_on_until_the_gmsb_takes_over(world):
    give_notice(world)
    assert (world.msbs("NB"), world.msbs("MSBA")) == (
        [("MSBA", SINCE, None)],
        [("MSBA", OWN_SINCE, "2027-03-01")],
    )

    world.at("2027-02-17 10:00")
    ask_the_gmsb(world)
    assert world.one("NB", "ende-msb-nb").status == "awaiting_gmsb"
    assert world.state("GMSB", "verpflichtung-gmsb-gmsb") == ("received", "2027-02-18 23:59")
    later = world.master_data(55169, "MSB", "NB") | {"code": "Z01", "geplanter_beginn": "2027-03-15"}
    world.call("GMSB", "verpflichtung-gmsb-gmsb", "confirm", **later)

    extend(world, "2027-03-15")
    assert world.state("MSBA", "weiterverpflichtung-msba") == ("received", "2027-02-18 23:59")
    world.call("MSBA", "weiterverpflichtung-msba", "confirm", code="Z13")
    assert [world.state(*each.split()) for each in ENDE] == [("extended", "2027-04-01 23:59")] * 2
    assert (world.msbs("NB"), world.msbs("MSBA")) == (
        [("MSBA", SINCE, None)],
        [("MSBA", OWN_SINCE, "2027-03-15")],
    )

    assert world.state("NB", "verpflichtung-gmsb-nb") == ("accepted", "2027-03-09 23:59")
    world.at("2027-03-09 10:00")
    world.call("NB", "verpflichtung-gmsb-nb", "demand")
    demand = world.got("GMSB", "verpflichtung-gmsb-gmsb")
    assert (demand["kategorie"], demand["geplanter_beginn"]) == ("Z40", "2027-03-15")

    world.at("2027-03-16 10:00")
    world.call("GMSB", "verpflichtung-gmsb-gmsb", "report-success", termin=world.day("2027-03-16"))
    world.call("NB", "verpflichtung-gmsb-nb", "assign")

    assert world.statuses(*DUTY, ENDE[1]) == ["assigned", "assigned", "ended"]
    assert world.msbs("NB") == [("MSBA", SINCE, "2027-03-16"), ("GMSB", "2027-03-16", None)]
    assert world.msbs("GMSB") == [("GMSB", "2027-03-16", None)]
    if world.sparte == "strom":
        told = world.got("MSBA", "ende-msb-msba")
        assert (told["pid"], told["msb"]) == (21018, world.ids["GMSB"])
        assert world.msbs("MSBA") == [("MSBA", OWN_SINCE, "2027-03-16")]
    else:
        # Gas has no 21018.
        world.at("2027-04-02 00:01")
        assert world.msbs("MSBA") == [("MSBA", OWN_SINCE, "2027-03-15")]
    assert world.statuses(ENDE[0]) == ["ended"]


def test_the_gmsb_is_asked_between_the_eighth_and_the_fifth_werktag_before_the_end(world):
    give_notice(world)

    world.at("2027-02-16 23:59")
    with refused("too_early", "before 2027-02-17"):
        ask_the_gmsb(world)
    world.at("2027-02-23 00:01")
    with refused("lead_time_missed", "2027-02-22 23:59"):
        ask_the_gmsb(world, geplanter_beginn="2027-03-01")


@both_sparten
def test_without_a_successor_the_gmsb_must_be_asked_and_still_can_be_when_that_is_overdue(world):
    give_notice(world)
    assert world.state("NB", "ende-msb-nb") == ("provisional", "2027-02-22 23:59")
    assert world.one("NB", "ende-msb-nb").waiting.expects == ["ask-gmsb"]

    world.at("2027-03-19 10:00")
    assert (world.statuses(ENDE[1]), world.msbs("NB")) == (["overdue"], [("MSBA", SINCE, None)])
    ask_the_gmsb(world)

    assert world.got("GMSB", "verpflichtung-gmsb-gmsb")["geplanter_beginn"] == "2027-03-26"


def test_a_stilllegung_needs_no_successor(world):
    give_notice(world, "Z33", ergaenzung="ZZB")

    world.at("2027-03-18 00:01")

    assert (world.statuses(*ENDE), world.msbs("NB")) == (["ended"] * 2, [("MSBA", SINCE, "2027-03-01")])


@both_sparten
def test_the_old_msb_stays_if_its_successor_never_reports(world):
    give_notice(world)
    provisional(world, code="Z01", geplanter_beginn="2027-03-01")
    assert world.state("NB", "ende-msb-nb") == ("provisional", "2027-03-17 23:59")

    world.at("2027-03-17 00:01")
    world.wait()
    assert world.got("MSBA", "msb-wechsel-ohne-meldung-receiver")["pid"] == 21013
    assert world.statuses(*ENDE) == ["staying", "overdue"]
    assert world.one("NB", "ende-msb-nb").waiting.expects == ["ask-gmsb"]
    world.at("2027-03-19 00:01")
    assert (world.msbs("NB"), world.msbs("MSBA")) == ([("MSBA", SINCE, None)], [("MSBA", OWN_SINCE, None)])

    world.call("MSBA", "ende-msb-msba", "close", ende="2027-04-01")
    assert (world.statuses(ENDE[0]), world.msbs("MSBA")) == (["ended"], [("MSBA", OWN_SINCE, "2027-04-01")])


def test_the_old_msb_stays_until_the_day_of_a_later_change(world):
    provisional(world, code="Z01", geplanter_beginn="2027-03-01")
    give_notice(world)

    world.at("2027-03-05 10:00")
    world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day("2027-03-05"))
    world.call("NB", "beginn-msb-nb", "assign")
    world.at("2027-03-19 00:01")

    assert world.statuses(*ENDE) == ["ended", "ended"]
    assert world.msbs("NB") == [("MSBA", SINCE, "2027-03-05"), ("MSBN", "2027-03-05", None)]


def test_the_aufforderung_is_due_four_werktage_before(world):
    give_notice(world)
    world.at("2027-02-22 10:00")
    ask_the_gmsb(world)
    world.call("GMSB", "verpflichtung-gmsb-gmsb", "confirm", **world.master_data(55169, "MSB", "NB"))

    world.at("2027-02-24 00:01")

    assert world.statuses(*DUTY) == ["overdue", "accepted"]
    with refused("lead_time_missed", "2027-02-23"):
        world.call("NB", "verpflichtung-gmsb-nb", "demand")
    world.call("NB", "verpflichtung-gmsb-nb", "demand", geplanter_beginn="2027-03-02")
    assert world.statuses(*DUTY) == ["demanded", "demanded"]


@both_sparten
def test_a_gmsb_that_refuses_hands_the_matter_back(world):
    give_notice(world)
    world.at("2027-02-17 10:00")
    ask_the_gmsb(world)

    world.call("GMSB", "verpflichtung-gmsb-gmsb", "reject", code="Z07")

    assert world.statuses(*DUTY, ENDE[1]) == ["rejected", "rejected", "provisional"]
    assert world.entries("NB", "ende-msb-nb", "note")[-1]["text"].endswith("is rejected")


@pytest.mark.parametrize(
    ("grund", "last", "beyond"), [("E03", "2027-04-01", "2027-04-02"), ("E01", "2027-06-01", "2027-06-02")]
)
def test_an_extension_is_one_month_or_three_after_a_move(world, grund, last, beyond):
    give_notice(world, grund)

    with refused("outside_window", last):
        extend(world, beyond)
    extend(world, last)

    assert day_in(world.got("MSBA", "weiterverpflichtung-msba"), "verschoben_auf") == last


def test_a_refused_extension_leaves_the_end_where_it_was(world):
    give_notice(world)
    extend(world, "2027-04-01")

    world.call("MSBA", "weiterverpflichtung-msba", "reject")

    assert world.entries("NB", "ende-msb-nb", "note")[-1]["text"].endswith("is rejected")
    assert [world.state(*each.split())[1] for each in ENDE] == ["2027-03-17 23:59", "2027-02-22 23:59"]
    assert world.msbs("MSBA") == [("MSBA", OWN_SINCE, "2027-03-01")]


def test_an_ending_with_a_successor_closes_by_itself(world):
    give_notice(world)
    provisional(world, code="Z01", geplanter_beginn="2027-03-01")
    world.at("2027-03-01 10:00")
    world.call("MSBN", "beginn-msb-msbn", "report-success", termin=world.day("2027-03-01"))
    world.call("NB", "beginn-msb-nb", "assign")

    world.at("2027-03-18 00:01")

    assert world.statuses(*ENDE) == ["ended", "ended"]
    assert world.msbs("NB") == [("MSBA", SINCE, "2027-03-01"), ("MSBN", "2027-03-01", None)]
