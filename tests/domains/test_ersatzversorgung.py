"""An Ersatzversorgung fills a MaLo's vacancy, and no more. It is Monday, 4 January 2027."""

import pytest

from makoflow.formats.messages import UTILMD_GAS, UTILMD_STROM
from makoflow.process_ids import ProcessId
from makoflow.reports import Refused
from tests.domains import test_gas as gas
from tests.domains.bodies import anmeldung, tell
from tests.domains.test_lieferbeginn import confirm, register
from tests.domains.world import MALO, MELO

NB, EG, GAS_NB, GAS_EG = (f"ersatzversorgung-{each}" for each in ("nb", "eg", "gas-nb", "gas-eg"))
OLD = ("LFA", "2025-01-01", "2027-02-01")


@pytest.fixture
def supplied(new_world):
    def begin(sparte="strom"):
        world = new_world(sparte)
        world.assign("NB", LFA=("LF", "2025-01-01"), EG=("E/G", "2025-01-01"))
        return world

    return begin


@pytest.fixture
def vacant(supplied):
    world = supplied()
    end_supply(world, "2027-02-01")
    return world


@pytest.fixture
def vacant_in_gas(supplied):
    world = supplied("gas")
    world.start("LFA", "lieferende-gas-lf", "NB", meldepunkt=MALO, ende="2027-02-01", grund="E01")
    world.call("NB", "lieferende-gas-nb", "confirm")
    return world


def end_supply(world, day):
    world.start("LFA", "lieferende-lf", "NB", malo=MALO, ende=day, grund="E01", ergaenzung="ZW4")
    (asked,) = (each for each in world.all("NB", "lieferende-nb") if each.status == "received")
    world.erp("NB").call(asked.id, "confirm", {"code": "A11"})


def switch(world, day):
    register(world, beginn=day)
    confirm(world)


def data(world, message=UTILMD_STROM[55013]):
    return world.generated(message, "NB", "EG", grund="Z36") | {"beginn": "2027-02-01", "kategorie": "E01"}


def gas_data(world):
    return data(world, UTILMD_GAS[44013]) | {"meldepunkt": MALO, "weitere_meldepunkte": [MELO]}


def owed(world, workflow=NB):
    message = world.entries("NB", workflow, "owed")[-1]["message"]
    return message["beginn"], message.get("ende")


@pytest.mark.parametrize("first", ["lieferende", "lieferbeginn"])
def test_it_ends_where_the_next_supplier_begins(supplied, first):
    world = supplied()
    if first == "lieferende":
        end_supply(world, "2027-02-01")
        switch(world, "2027-03-01")
    else:
        switch(world, "2027-03-01")
        world.call("LFA", "beendigung-zuordnung-lfa", "confirm", code="A36")
        end_supply(world, "2027-02-01")
    assert owed(world) == ("2027-02-01", "2027-03-01")

    world.call("NB", NB, "send", **data(world))
    world.at("2027-01-04 15:01")

    assert world.periods("NB") == [OLD, ("EG", "2027-02-01", "2027-03-01"), ("LFN", "2027-03-01", None)]
    assert world.periods("EG") == [("EG", "2027-02-01", "2027-03-01")]


def test_so_it_does_in_gas(vacant_in_gas):
    world = vacant_in_gas
    gas.register(world)
    gas.confirm(world)

    world.call("NB", GAS_NB, "send", **gas_data(world), bilanzierungsende="2027-06-01")
    world.at("2027-01-08 00:01")

    assert world.periods("NB") == [OLD, ("EG", "2027-02-01", "2027-06-01"), ("LFN", "2027-06-01", None)]
    assert world.periods("EG") == [("EG", "2027-02-01", "2027-06-01")]


def test_a_vacancy_that_shrinks_after_the_request_is_owed_to_the_grundversorger(vacant):
    vacant.call("NB", NB, "send", **data(vacant))
    switch(vacant, "2027-03-01")

    vacant.at("2027-01-04 15:01")
    vacant.call("NB", "zuordnung-beendet-sender", "send")

    assert vacant.periods("NB") == [OLD, ("EG", "2027-02-01", "2027-03-01"), ("LFN", "2027-03-01", None)]
    assert vacant.periods("EG") == [("EG", "2027-02-01", "2027-03-01")]


@pytest.mark.parametrize(
    ("answer", "status"), [(None, "overdue"), ("confirm-cancel", "cancelled"), ("reject-cancel", "overdue")]
)
def test_a_request_that_has_become_needless_is_cancelled_and_never_imposed(vacant, answer, status):
    vacant.call("NB", NB, "send", **data(vacant))

    switch(vacant, "2027-02-01")
    assert (vacant.state("NB", NB)[0], vacant.got("EG", EG)["pid"]) == ("needless", 55022)
    if answer:
        vacant.call("EG", EG, answer, **{"code": "E14", "text": "Grund"} if "reject" in answer else {})
    vacant.at("2027-01-04 15:01")

    assert [vacant.state("NB", NB)[0], vacant.state("EG", EG)[0]] == [status] * 2
    assert vacant.periods("NB") == [OLD, ("LFN", "2027-02-01", None)]


def test_so_is_one_that_the_erp_has_started(new_world):
    world = new_world()
    world.start("NB", NB, "EG", **data(world))

    switch(world, "2027-02-01")

    assert world.got("EG", EG)["pid"] == 55022


def test_a_needless_one_that_comes_into_force_all_the_same_displaces_nobody(vacant_in_gas):
    world = vacant_in_gas
    world.call("NB", GAS_NB, "send", **gas_data(world))
    gas.register(world, beginn="2027-02-01")
    gas.confirm(world, beginn="2027-02-01")
    world.at("2027-01-08 00:01")
    assert [world.state("NB", GAS_NB)[0], world.state("EG", GAS_EG)[0]] == ["overdue"] * 2

    world.call("EG", GAS_EG, "reject-cancel", code="E14", text="Grund")
    assert [world.state("NB", GAS_NB)[0], world.state("EG", GAS_EG)[0]] == ["accepted"] * 2
    world.call("NB", "zuordnung-aufgehoben-gas-sender", "send", marktpartner=world.ids["LFN"])

    assert (world.periods("NB"), world.periods("EG")) == ([OLD, ("LFN", "2027-02-01", None)], [])


def test_each_that_is_owed_is_waived(vacant):
    end_supply(vacant, "2027-01-20")
    assert [each.status for each in vacant.all("NB", NB)] == ["owed"] * 2

    switch(vacant, "2027-01-20")

    assert [each.status for each in vacant.all("NB", NB)] == ["waived"] * 2


@pytest.mark.parametrize(
    ("term", "answer", "vacancy"),
    [
        ({"grund": "E01"}, {"code": "A34", "ende": "2027-01-20"}, ("2027-01-20", "2027-02-01")),
        ({"ende": "2027-03-01", "ende_grund": "E01"}, {"code": "A36"}, ("2027-03-01", None)),
    ],
)
def test_a_lieferbeginn_may_leave_a_vacancy_before_or_after_it(supplied, term, answer, vacancy):
    world = supplied()
    world.start("LFN", "lieferbeginn-lf", "NB", **anmeldung(1) | {"beginn": "2027-02-01"} | term)
    confirm(world)

    world.call("LFA", "beendigung-zuordnung-lfa", "confirm", **answer)

    assert (world.state("NB", NB)[0], owed(world)) == ("owed", vacancy)


def test_so_may_one_in_gas(supplied):
    world, term = supplied("gas"), {"ende": "2027-09-01", "ende_grund": "E01"}
    gas.register(world, **term)
    gas.confirm(world, bilanzierungsende="2027-09-01")

    world.call("LFA", gas.LFA, "confirm", code="Z01", ende="2027-05-01")

    timelines = (world.erp("NB").timeline(each.id) for each in world.all("NB", GAS_NB))
    messages = [each.data["message"] for timeline in timelines for each in timeline if each.event == "owed"]
    vacancies = {(each["beginn"], each.get("ende")) for each in messages}
    assert vacancies == {("2027-05-01", "2027-06-01"), ("2027-09-01", None)}


def test_it_is_owed_again_when_the_new_supplier_refuses_its_confirmation(vacant):
    before = vacant.state("NB", NB)
    switch(vacant, "2027-02-01")
    assert vacant.state("NB", NB) == ("waived", None)

    tell(vacant.erp("NB"), ProcessId.parse(vacant.one("NB", "lieferbeginn-nb").id), Refused("55002", "Z29"))
    vacant.market.settle()

    assert (vacant.periods("NB"), vacant.state("NB", NB)) == ([OLD], before)
    vacant.call("NB", NB, "send", **data(vacant))
    assert vacant.state("EG", EG)[0] == "received"
