"""WiM's processes with all their parties. They begin on Monday, 4 January 2027."""

from datetime import datetime

import pytest

from makoflow.errors import Refusal
from makoflow.formats import read_header
from makoflow.formats.messages import IFTSTA, UTILMD_GAS, UTILMD_STROM
from makoflow.fristen import berlin_day
from makoflow.process_ids import ProcessId
from makoflow.testing import berlin
from tests.domains.cast import STRANGER, Cast
from tests.domains.samples import PARTIES, sample
from tests.domains.world import MALO, MELO

KONTAKT = {"name": "Service", "kanaele": [{"art": "EM", "adresse": "service@example.org"}]}
SINCE, OWN_SINCE = "1900-01-01", "2020-01-01"
"""In an NB's import the first MSB has always been there. In an MSB's own, the row's date counts."""
both_sparten = pytest.mark.parametrize("world", ["strom", "gas"], indirect=True)


class Messstelle(Cast):
    """LF supplies the MaLo, and MSBA runs its MeLo. Workflows go by their names in Strom."""

    def __init__(self, sparte):
        roles = dict.fromkeys(("MSBA", "MSBN", "GMSB"), "MSB")
        super().__init__("NB LF MSBA MSBN GMSB ESA", sparte, roles=roles)
        stock = f"malo;melo;von;lf;msb\n{MALO};{MELO};{OWN_SINCE};{self.ids['LF']};{self.ids['MSBA']}\n"
        for party in ("NB", "MSBA"):
            self.erp(party).import_locations(stock.encode(), self.ids[party])

    def _named(self, workflow):
        row, _, side = (workflow or "").rpartition("-")
        has_twin = self.sparte == "gas" and row in ("beginn-msb", "ende-msb", "verpflichtung-gmsb")
        return f"{row}-gas-{side}" if has_twin else workflow

    def start(self, party, workflow, partner, **fields):
        return super().start(party, self._named(workflow), partner, **fields)

    def all(self, party, workflow=None, partner=None):
        return super().all(party, self._named(workflow), partner)

    def day(self, day):
        return berlin(f"{day} {'06:00' if self.sparte == 'gas' else '00:00'}")

    def master_data(self, pid, sender, receiver):
        """What only an ERP knows, between these roles. `pid` is Strom's."""
        message = UTILMD_GAS[pid - 11000] if self.sparte == "gas" else UTILMD_STROM[pid]
        fields = sample(message, PARTIES[0, self.sparte, sender], PARTIES[1, self.sparte, receiver], 1)
        known = ("pid", "nummer", "datum", "kategorie", "anfrage", "code", "tree", "geplanter_beginn")
        return {name: value for name, value in fields.items() if name not in known}

    def msbs(self, party):
        return self.periods(party, "MSB", MELO)

    def statuses(self, *sides):
        return [self.one(*each.split()).status for each in sides]


@pytest.fixture
def world(request):
    world = Messstelle(getattr(request, "param", "strom"))
    yield world
    letters = world.letters()
    world.close()
    assert letters == []


def refused(code, match=None):
    return pytest.raises(Refusal, match=match, check=lambda error: error.code == code)


def day_in(message, field):
    return str(berlin_day(datetime.fromisoformat(message[field])))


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
