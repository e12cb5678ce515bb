"""The GPKE processes in which a third party has a part, other than Lieferbeginn."""

import pytest

from makoflow.errors import Refusal
from makoflow.formats import read_header, read_interchange
from makoflow.formats.messages import MSCONS, ORDERS, UTILMD_STROM
from makoflow.manual.samples import KONTAKT
from makoflow.process_ids import ProcessId
from tests.domains.test_lieferbeginn import LFA, confirm, register
from tests.domains.world import MALO, MELO

EOG = "ersatzversorgung-nb"
UNBLOCK = {"meldepunkt": MALO, "leistung": "Z53", "kontakt": KONTAKT}


@pytest.fixture
def world(new_world):
    world = new_world()
    since = "2025-01-01"
    world.assign("NB", linked=[MELO], LFA=("LF", since), EG=("E/G", since), UENB=("ÜNB", since))
    world.assign("NB", MELO, linked=[MALO], MSB=("MSB", since))
    return world


def end_supply(world, grund="E01"):
    world.start("LFA", "lieferende-lf", "NB", malo=MALO, ende="2027-02-01", grund=grund, ergaenzung="ZW4")
    assert world.state("NB", "lieferende-nb") == ("received", "2027-01-05 06:00")
    world.call("NB", "lieferende-nb", "confirm", code="A11")


def test_a_malo_without_a_supplier_goes_to_the_grundversorger_even_if_that_is_silent(world):
    end_supply(world)
    assert world.state("NB", EOG, "EG") == ("owed", "2027-01-29 13:00")

    world.at("2027-01-29 12:00")
    data = world.generated(UTILMD_STROM[55013], "NB", "EG", grund="Z36")
    world.call(
        "NB",
        EOG,
        "send",
        **{name: value for name, value in data.items() if name not in ("beginn", "kategorie")},
        kategorie="E01",
    )
    assert world.state("EG", "ersatzversorgung-eg") == ("received", "2027-01-29 15:00")
    with pytest.raises(Refusal, match="before the Frist has lapsed"):
        world.call("NB", EOG, "impose")
    world.at("2027-01-29 15:01")

    assert world.got("EG", "ersatzversorgung-eg")["kategorie"] == "Z89"
    assert [world.state("NB", EOG), world.state("EG", "ersatzversorgung-eg")] == [("accepted", None)] * 2
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-02-01"), ("EG", "2027-02-01", None)]
    assert world.periods("EG") == [("EG", "2027-02-01", None)]


def test_a_successor_makes_the_ersatzversorgung_needless(world):
    end_supply(world)

    register(world)
    confirm(world)

    assert world.state("NB", EOG) == ("waived", None)
    assert world.all("LFA", LFA) == []


def test_a_stilllegung_is_imposed_and_told_to_the_msb_and_a_future_supplier(world):
    world.assign("NB", linked=[MELO], LFA=("LF", "2025-01-01", "2027-04-01"), LFZ=("LF", "2027-04-01"))
    dates = {"ende": "2027-02-01", "geraeteausbau": "2027-02-01"}
    world.start(
        "NB", "abmeldung-nb", "LFA", malo=MALO, kategorie="E02", grund="Z33", ergaenzung="ZW4", **dates
    )
    assert world.state("LFA", "abmeldung-lf") == ("received", "2027-01-05 05:00")

    world.at("2027-01-05 05:01")

    assert world.got("LFA", "abmeldung-lf")["kategorie"] == "Z90"
    assert world.got("MSB", "msb-zuordnung-beendet-receiver")["ende"] == "2027-02-01"
    assert world.got("LFZ", "zuordnung-aufgehoben-receiver")["grund"] == "ZH1"
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-02-01")]
    assert world.periods("NB", "MSB", MELO) == [("MSB", "2025-01-01", "2027-02-01")]
    assert world.all("NB", EOG) == []


def test_a_request_that_is_being_cancelled_is_imposed_only_if_the_erp_says_so(world):
    dates = {"ende": "2027-02-01", "geraeteausbau": "2027-02-01"}
    world.start(
        "NB", "abmeldung-nb", "LFA", malo=MALO, kategorie="E02", grund="Z33", ergaenzung="ZW4", **dates
    )
    world.call("NB", "abmeldung-nb", "cancel")

    world.at("2027-01-05 05:01")
    assert (world.state("NB", "abmeldung-nb")[0], world.got("LFA", "abmeldung-lf")["pid"]) == (
        "overdue",
        55022,
    )
    world.call("LFA", "abmeldung-lf", "reject-cancel", code="E14", text="Grund")
    assert world.periods("NB") == [("LFA", "2025-01-01", None)]
    world.call("NB", "abmeldung-nb", "impose")

    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-02-01")]


def test_a_generating_malos_old_supplier_is_told_of_the_new_one(world):
    data = world.generated(UTILMD_STROM[55607], "NB", "LFN", ergaenzung="ZW9", kategorie="E01")
    world.start("NB", "zuordnung-erzeugend-nb", "LFN", **data)

    world.at("2027-01-04 15:01")

    assert world.got("LFA", "zuordnung-beendet-receiver")["ende"] == "2027-06-01"
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-06-01"), ("LFN", "2027-06-01", None)]


def test_a_neuanlage_that_is_never_identified_is_refused_on_the_sixtieth_werktag(world):
    world.start("LFN", "neuanlage-lf", "NB", **world.generated(UTILMD_STROM[55600], "LFN", "NB"))
    world.call("NB", "neuanlage-nb", "identify")
    assert world.state("NB", "neuanlage-nb") == ("identifying", "2027-01-05 20:00")

    world.at("2027-04-02 19:59")
    assert len(world.entries("NB", "neuanlage-nb", "note")) == 59
    world.at("2027-04-02 20:01")

    assert (world.state("LFN", "neuanlage-lf"), world.got("LFN", "neuanlage-lf")["code"]) == (
        ("rejected", None),
        "A07",
    )


def order_blocking(world):
    order = {"meldepunkt": MALO, "fruehestens": "2027-01-14T00:00:00+01:00", "kontakt": KONTAKT}
    world.start("LFA", "sperrung-lf", "NB", **order)
    world.call("NB", "sperrung-nb", "confirm", code="A08")


def ask_the_msb(world):
    world.call(
        "NB",
        "sperrung-nb",
        "ask-msb",
        partner=world.ids["MSB"],
        termin="2027-01-14T00:00:00+01:00",
        kontakt=KONTAKT,
    )


def test_a_sperrung_goes_on_when_the_msb_is_silent_and_is_reported_to_all(world):
    order_blocking(world)
    ask_the_msb(world)
    assert world.state("NB", "sperrung-nb") == ("awaiting_msb", "2027-01-25 23:59")
    assert world.state("MSB", "sperranfrage-msb") == ("received", "2027-01-08 23:59")

    world.at("2027-01-14 12:00")
    assert world.state("NB", "sperrung-nb")[0] == "accepted"
    world.call("NB", "sperrung-nb", "report-success", termin="2027-01-14T11:00:00+01:00")
    world.at("2027-01-14 12:01")

    assert [world.state("LFA", "sperrung-lf"), world.state("NB", "sperrung-nb")] == [("executed", None)] * 2
    assert [world.got(each, "sperrstatus-receiver")["status"] for each in ("MSB", "UENB")] == ["Z14", "Z14"]


def test_the_msb_must_be_asked_three_werktage_ahead(world):
    order_blocking(world)
    world.at("2027-01-12 08:00")

    with pytest.raises(Refusal, match="lead_time_missed"):
        ask_the_msb(world)


def test_the_cancellation_of_a_sperrung_reaches_the_msb(world):
    order_blocking(world)
    ask_the_msb(world)

    world.call("LFA", "sperrung-lf", "cancel")
    world.call("NB", "sperrung-nb", "confirm-cancel", code="A03")

    sides = ("LFA", "sperrung-lf"), ("NB", "sperrung-nb"), ("MSB", "sperranfrage-msb")
    assert [world.state(*each) for each in sides] == [("cancelled", None)] * 3


def test_the_msb_hears_of_an_entsperrung_and_of_its_cancellation(world):
    world.start("LFA", "entsperrung-lf", "NB", **UNBLOCK)
    world.call("NB", "entsperrung-nb", "confirm")
    assert world.state("MSB", "entsperrinfo-receiver")[0] == "received"

    world.call("LFA", "entsperrung-lf", "cancel")
    world.call("NB", "entsperrung-nb", "confirm-cancel", code="A01")

    assert world.state("MSB", "entsperrinfo-receiver")[0] == "cancelled"


def test_a_report_that_overtakes_the_confirmation_counts(world, new_world):
    twin = new_world()
    world.market.down.add(world.ids["NB"])
    for each in (world, twin):
        each.start("LFA", "entsperrung-lf", "NB", **UNBLOCK)
    twin.call("NB", "entsperrung-nb", "confirm")
    twin.call("NB", "entsperrung-nb", "report-success", termin="2027-01-04T10:00:00+01:00")
    yes, report = (each for each in twin.market.inbox[twin.ids["LFA"]] if b"APERAK" not in each)

    world.erp("LFA").receive(report)
    world.erp("LFA").receive(yes)

    assert world.state("LFA", "entsperrung-lf")[0] == "executed"
    assert world.entries("LFA", "entsperrung-lf", "ignored")[0]["message"]["pid"] == 19116


def test_values_that_come_after_a_refusal_still_reach_their_location(world, new_world):
    twin, request = new_world(), world.generated(ORDERS[17102], "LFA", "MSB", kategorie="Z48")
    for each in (world, twin):
        each.erp("LFA").start(
            "werteanfrage-sender", each.ids["MSB"], request, party=each.ids["LFA"], key="same"
        )
    world.call("MSB", "werteanfrage-receiver", "reject", code="A03")
    profile = twin.generated(MSCONS[13025], "MSB", "LFA")
    profile["lokationen"][0]["meldepunkt"] = MALO
    twin.call("MSB", "werteanfrage-receiver", "confirm", **profile)
    (values,) = (each for each in twin.market.inbox[twin.ids["LFA"]] if b"MSCONS" in each)

    world.erp("LFA").receive(renumbered(values))

    assert world.entries("LFA", "werteanfrage-sender", "ignored")[0]["message"]["pid"] == 13025
    stream = world.erp("LFA").timeline(str(ProcessId.of_location(world.ids["LFA"], MALO)))
    assert [entry.event for entry in stream] == ["values"]


def renumbered(interchange):
    """As a later message of its sender."""
    for old in (read_header(interchange).reference, next(read_interchange(interchange).messages()).document):
        interchange = interchange.replace(old.encode(), b"LATER")
    return interchange
