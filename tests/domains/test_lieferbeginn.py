"""Lieferbeginn Strom between the new supplier, the NB and the suppliers that it displaces."""

import pytest

from makoflow.errors import Refusal
from makoflow.formats.messages import UTILMD_STROM
from tests.domains.bodies import anmeldung
from tests.domains.world import MALO, MELO

LF, NB, LFA = "lieferbeginn-lf", "lieferbeginn-nb", "beendigung-zuordnung-lfa"


def register(world, party="LFN", beginn="2027-02-01"):
    return world.start(party, LF, "NB", **anmeldung(1) | {"beginn": beginn})


def confirm(world, party="LFN"):
    msb = world.ids["MSB"]
    world.call(
        "NB", NB, "confirm", party, messlokationen=[{"melo": MELO, "msb": {"mp_id": msb}, "gmsb": msb}]
    )


@pytest.fixture
def switch(new_world):
    """Monday, 4 January 2027, 10:00: the NB has asked the old supplier."""

    def begin(**options):
        world = new_world(**options)
        for party in ("NB", "LFA"):
            world.assign(party, LFA=("LF", "2025-01-01"))
        register(world)
        assert world.state("NB", NB) == ("received", "2027-01-05 07:00")
        confirm(world)
        return world

    return begin


def test_the_old_supplier_agrees(switch):
    world = switch(gpke={"uenb": "9900000000070"})

    assert world.state("NB", NB) == ("awaiting_lfa", "2027-01-05 11:00")
    assert world.state("LFA", LFA) == ("received", "2027-01-05 09:00")
    assert world.got("LFN", LF)["marktpartner"] == world.ids["LFA"]
    asked = world.got("LFA", LFA)
    assert (asked["ende"], asked["uet_anmeldung"], asked["personen"][0]["name"]) == (
        "2027-02-01",
        "2027-01-04",
        "Muster",
    )

    world.at("2027-01-05 08:59")
    world.call("LFA", LFA, "confirm", code="A36")

    assert [world.state("NB", NB), world.state("LFN", LF)] == [("accepted", None)] * 2
    assert world.got("LFA", "zuordnung-beendet-receiver")["ende"] == "2027-02-01"
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-02-01"), ("LFN", "2027-02-01", None)]
    assert world.periods("LFA") == [("LFA", "2025-01-01", "2027-02-01")]
    assert world.periods("LFN") == [("LFN", "2027-02-01", None)]
    owed = {(each.workflow, world.names[each.partner]) for each in world.all("NB") if each.status == "owed"}
    assert owed == {
        ("abrechnungsdaten-netznutzung-sender", "LFN"),
        ("abrechnungsdaten-bk-sender", "LFN"),
        ("abrechnungsdaten-bk-uenb-sender", "UENB"),
        ("konfiguration-einrichtung-sender", "MSB"),
        ("arbeit-und-leistung-vor-lieferbeginn-sender", "LFN"),
    }


def test_a_follow_up_is_completed_or_waived_by_the_erp(switch):
    world, values = switch(), "arbeit-und-leistung-vor-lieferbeginn"
    world.call("LFA", LFA, "confirm", code="A36")
    assert world.state("NB", "abrechnungsdaten-bk-sender") == ("owed", "2027-02-01 00:00")

    world.call("NB", "abrechnungsdaten-netznutzung-sender", "waive", text="sent by hand")
    data = world.generated(UTILMD_STROM[55126], "NB", "LFN")
    world.call(
        "NB",
        "abrechnungsdaten-bk-sender",
        "send",
        **{name: data[name] for name in ("daten", "grund", "zeitraeume")},
    )
    world.at("2027-02-01 00:01")

    assert world.state("NB", "abrechnungsdaten-netznutzung-sender") == ("waived", None)
    assert world.got("LFN", "abrechnungsdaten-bk-receiver")["malo"] == MALO
    assert world.state("NB", "konfiguration-einrichtung-sender")[0] == "overdue"
    assert (
        world.entries("NB", f"{values}-sender", "owed")[0]["message"]["lokationen"][0]["meldepunkt"] == MALO
    )


def test_silence_at_nine_is_consent_and_a_later_objection_changes_nothing(switch):
    world = switch()
    world.market.down.add(world.ids["NB"])
    world.call("LFA", LFA, "reject", code="A35")

    world.at("2027-01-05 09:00")
    assert world.state("NB", NB)[0] == "awaiting_lfa"
    world.at("2027-01-05 09:01")
    assert world.state("LFN", LF)[0] == "accepted"

    world.market.down.clear()
    world.at("2027-01-05 10:00")
    assert world.entries("NB", "beendigung-zuordnung-nb", "ignored")[0]["reason"] == "the process is accepted"
    assert world.periods("NB")[-1] == ("LFN", "2027-02-01", None)


def test_a_punctual_objection_counts_though_it_is_processed_after_nine(switch):
    world = switch()
    world.at("2027-01-05 08:59")
    world.erp("NB").paused.add("intake")
    world.call("LFA", LFA, "reject", code="A35")
    world.at("2027-01-05 10:00")

    world.erp("NB").paused.clear()
    world.at("2027-01-05 10:01")

    no = world.got("LFN", LF)
    assert (no["code"], no["lfa_code"], no["lfa"]) == ("A50", "A35", world.ids["LFA"])
    assert world.periods("NB") == [("LFA", "2025-01-01", None)]


def test_a_no_because_supply_has_already_ended_is_a_yes(switch):
    world = switch()

    world.call("LFA", LFA, "reject", code="A30")

    assert world.state("LFN", LF)[0] == "accepted"


def test_an_earlier_end_that_the_old_supplier_gives_is_the_one_that_it_is_told(switch):
    world = switch()

    world.call("LFA", LFA, "confirm", code="A34", ende="2027-01-20")

    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-01-20"), ("LFN", "2027-02-01", None)]


@pytest.mark.parametrize(
    ("asked", "setting", "due"),
    [
        ("2027-01-05 06:59", "anmeldung", "2027-01-05 09:00"),
        ("2027-01-05 06:59", "receipt", "2027-01-07 09:00"),
        ("2027-01-05 08:59", "anmeldung", "2027-01-05 09:00"),
        ("2027-01-05 09:01", "anmeldung", "2027-01-07 09:00"),
    ],
)
def test_the_old_suppliers_frist_counts_from_the_anmeldung_unless_it_was_asked_late(
    new_world, asked, setting, due
):
    world = new_world(gpke={"beendigung_counts_from": setting})
    world.assign("NB", LFA=("LF", "2025-01-01"))
    register(world)

    world.at(asked)
    confirm(world)

    assert [world.state("LFA", LFA)[1], world.state("NB", "beendigung-zuordnung-nb")[1]] == [due, due]


def test_an_nb_that_asks_after_seven_still_answers_in_time(new_world):
    world = new_world()
    world.assign("NB", LFA=("LF", "2025-01-01"))
    register(world)
    world.at("2027-01-05 07:30")
    confirm(world)

    world.at("2027-01-05 09:01")

    assert world.state("LFN", LF)[0] == "accepted"


@pytest.mark.parametrize(("asked", "setting"), [("09:30", "anmeldung"), ("06:00", "receipt")])
def test_after_nine_the_erp_may_stop_waiting_for_the_old_supplier(new_world, asked, setting):
    world = new_world(gpke={"beendigung_counts_from": setting})
    world.assign("NB", LFA=("LF", "2025-01-01"))
    register(world)
    world.at(f"2027-01-05 {asked}")
    confirm(world)
    if asked < "09:00":
        with pytest.raises(Refusal, match="not_allowed"):
            confirm(world)

    world.at("2027-01-05 10:59")
    assert world.state("NB", NB) == ("awaiting_lfa", "2027-01-05 11:00")
    confirm(world)

    assert world.state("LFN", LF)[0] == "accepted"
    assert world.got("LFA", "zuordnung-beendet-receiver")["ende"] == "2027-02-01"


def test_an_old_supplier_that_cannot_be_reached_does_not_consent(new_world):
    world = new_world()
    world.assign("NB", LFA=("LF", "2025-01-01"))
    register(world)
    world.market.down.add(world.ids["LFA"])
    confirm(world)

    world.at("2027-01-05 11:01")

    assert [world.state("NB", NB)[0], world.state("LFN", LF)[0]] == ["overdue", "overdue"]


def test_a_future_supplier_is_displaced_and_told(new_world):
    world = new_world()
    register(world, "LFZ", "2027-04-01")
    confirm(world, "LFZ")

    register(world)
    confirm(world)

    voided = world.got("LFZ", "zuordnung-aufgehoben-receiver")
    assert (voided["beginn"], voided["grund"], voided["marktpartner"]) == (
        "2027-04-01",
        "ZH0",
        world.ids["LFN"],
    )
    assert (world.periods("NB"), world.periods("LFZ")) == ([("LFN", "2027-02-01", None)], [])


@pytest.mark.parametrize("column", ["grundversorger", "bilanzkreis"])
def test_an_import_with_one_more_column_does_not_revive_a_displaced_supplier(new_world, column):
    world = new_world()
    ids, erp = world.ids, world.erp("NB")
    rows = [
        "malo;von;bis;lf",
        f"{MALO};01.01.2025;31.01.2027;{ids['LFA']}",
        f"{MALO};01.04.2027;;{ids['LFZ']}",
    ]
    erp.import_locations("\n".join(rows).encode(), ids["NB"])
    world.at("2027-01-04 11:00")
    register(world)
    confirm(world)

    world.at("2027-01-05 11:00")
    value = ids["EG"] if column == "grundversorger" else anmeldung(1)["bilanzkreis"]
    wider = [f"{row};{cell}" for row, cell in zip(rows, (column, value, value), strict=True)]
    erp.import_locations("\n".join(wider).encode(), ids["NB"])
    world.market.settle()

    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-02-01"), ("LFN", "2027-02-01", None)]


def test_of_two_anmeldungen_the_second_waits_its_turn(new_world):
    world = new_world()
    register(world)
    world.at("2027-01-04 11:00")
    register(world, "LFZ", "2027-03-01")

    with pytest.raises(Refusal, match="anmeldung_pending"):
        confirm(world, "LFZ")
    assert world.entries("NB", NB, "consulted", "LFZ")[0]["facts"]["pending"] == world.one("NB", NB, "LFN").id

    confirm(world)
    confirm(world, "LFZ")

    assert world.state("NB", NB, "LFZ")[0] == "awaiting_lfa"
    assert world.got("LFN", LFA)["ende"] == "2027-03-01"


def test_the_refusal_of_a_second_anmeldung_says_when_to_try_again(new_world):
    world = new_world()
    register(world)
    register(world, "LFZ", "2027-03-01")

    world.call("NB", NB, "reject", "LFZ", code="A06")

    no = world.got("LFZ", LF)
    assert (no["pending_beginn"], no["next_processing"]) == ("2027-02-01", "2027-01-07")


def test_a_stornierung_while_the_old_supplier_is_asked_is_passed_on(switch):
    world = switch()

    world.call("LFN", LF, "cancel")
    assert world.one("NB", NB).waiting.expects == ["confirm-cancel", "reject-cancel"]
    world.call("NB", NB, "confirm-cancel")
    world.call("LFA", LFA, "confirm-cancel")
    world.at("2027-01-05 12:00")

    statuses = [world.state(*each)[0] for each in (("LFN", LF), ("NB", NB), ("LFA", LFA))]
    assert (statuses, world.periods("NB")) == (["cancelled"] * 3, [("LFA", "2025-01-01", None)])


@pytest.mark.parametrize(
    ("objects", "decision", "status"),
    [
        (False, "confirm-cancel", "cancelled"),
        (False, "reject-cancel", "accepted"),
        (True, "reject-cancel", "rejected"),
    ],
)
def test_the_automatic_answer_waits_for_an_open_stornierung(switch, objects, decision, status):
    world = switch()
    world.call("LFN", LF, "cancel")
    if objects:
        world.call("LFA", LFA, "reject", code="A35")

    world.at("2027-01-05 09:01")
    assert (world.state("LFN", LF)[0], world.periods("NB")) == ("requested", [("LFA", "2025-01-01", None)])
    world.call("NB", NB, decision, **{"code": "E14", "text": "Grund"} if "reject" in decision else {})

    assert [world.state("LFN", LF), world.state("NB", NB)] == [(status, None)] * 2


def test_so_does_the_question_to_the_old_supplier(new_world):
    world = new_world()
    world.assign("NB", LFA=("LF", "2025-01-01"))
    register(world)
    world.call("LFN", LF, "cancel")

    confirm(world)
    assert world.all("LFA") == []
    world.call("NB", NB, "reject-cancel", code="E14", text="Grund")

    assert world.state("LFA", LFA)[0] == "received"


@pytest.mark.parametrize("first", ["stornierung", "answer"])
def test_a_stornierung_that_crosses_the_answer_is_refused(new_world, first):
    world = new_world()
    register(world)
    world.market.down.add(world.ids["LFN"])

    moves = [lambda: world.call("LFN", LF, "cancel"), lambda: confirm(world)]
    for move in moves if first == "stornierung" else reversed(moves):
        move()
    world.market.down.clear()
    world.at("2027-01-04 10:30")

    assert [world.state("LFN", LF), world.state("NB", NB)] == [("accepted", None)] * 2
    assert (world.got("LFN", LF)["pid"], world.got("LFN", LF)["code"]) == (55024, "ZE1")


def test_a_stornierung_that_overtakes_its_request_waits_for_it(new_world):
    world = new_world()
    world.erp("NB").paused.add("intake")
    register(world)
    world.call("LFN", LF, "cancel")
    request, stornierung = world.market.inbox[world.ids["NB"]]
    other = new_world()
    other.market.down.add(other.ids["LFN"])

    other.erp("NB").receive(stornierung)
    other.at("2027-01-04 10:00:03")
    other.erp("NB").receive(request)

    assert [each["step"] for each in other.entries("NB", NB, "received")] == ["start", "cancel"]


def test_an_answer_from_the_wrong_partner_is_refused_and_shows_in_the_timeline(switch):
    world = switch(letters=["process_unknown"])
    world.market.down.add(world.ids["LFZ"])
    twin = switch()
    twin.call("LFA", LFA, "confirm", code="A36")
    answer = next(each for each in twin.market.inbox[twin.ids["NB"]] if b"55011" in each)

    world.erp("NB").receive(answer.replace(world.ids["LFA"].encode(), world.ids["LFZ"].encode()))
    world.at("2027-01-04 10:01")

    assert world.entries("NB", "beendigung-zuordnung-nb", "misdirected") == [
        {"message": "55011", "sender": world.ids["LFZ"]}
    ]
    assert world.state("NB", NB)[0] == "awaiting_lfa"


def test_a_55002_that_the_supplier_refuses_undoes_the_assignment(new_world):
    world = new_world(letters=["process_unknown"] * 2)
    twin = new_world()
    register(twin)
    world.market.down.add(world.ids["LFN"])
    world.erp("NB").receive(twin.market.inbox[twin.ids["NB"]][0])
    confirm(world)
    assert world.periods("NB") == [("LFN", "2027-02-01", None)]

    world.market.down.clear()
    world.at("2027-01-04 10:10")
    world.at("2027-01-04 10:11")

    assert (world.state("NB", NB)[0], world.periods("NB")) == ("failed", [])


def test_a_generating_malo_goes_the_same_way(new_world):
    world = new_world()
    world.assign("NB", LFA=("LF", "2025-01-01"))
    fields = world.generated(UTILMD_STROM[55077], "LFN", "NB", ergaenzung="ZW0")
    world.start("LFN", "lieferbeginn-erzeugend-lf", "NB", **fields)
    yes = world.generated(UTILMD_STROM[55078], "NB", "LFN", ergaenzung="ZW0", code="A58")
    world.call("NB", "lieferbeginn-erzeugend-nb", "confirm", **yes)

    world.call("LFA", LFA, "reject", code="A39")

    no = world.got("LFN", "lieferbeginn-erzeugend-lf")
    assert (no["pid"], no["code"], no["lfa_code"]) == (55080, "A57", "A39")
