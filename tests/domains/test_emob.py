"""The Anmeldung of a charge point operator, for which the NB asks the supplier."""

import pytest

from makoflow.errors import Refusal
from makoflow.formats.messages import UTILMD_STROM as U

LPB, NB, LF = "emob-anmeldung-lpb", "emob-anmeldung-nb", "emob-beendigung-zuordnung-lf"


@pytest.fixture
def asked(new_world):
    def begin(**settings):
        world = new_world(emob=settings)
        world.assign("NB", LFA=("LF", "2025-01-01"))
        world.start("LPB", LPB, "NB", **world.generated(U[55238], "LPB", "NB"))
        world.call("NB", NB, "confirm", zaehlpunkt="DE0005626680200000000000000000009")
        assert world.state("NB", NB) == ("awaiting_lf", "2027-01-14 23:59")
        assert world.state("LFA", LF) == ("received", "2027-01-08 23:59")
        return world

    return begin


def test_the_suppliers_yes_moves_the_malo(asked):
    world = asked()

    world.call("LFA", LF, "confirm")

    assert (world.state("LPB", LPB)[0], world.got("LPB", LPB)["code"]) == ("accepted", "A02")
    assert world.periods("NB", "LPB") == [("LPB", "2027-06-01", None)]
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-06-01")]


def test_the_suppliers_no_is_passed_on(asked):
    world = asked()

    world.call("LFA", LF, "reject", text="Vertragsbindung")

    assert (world.state("LPB", LPB)[0], world.got("LPB", LPB)["code"]) == ("rejected", "A01")


def test_silence_escalates_and_leaves_the_decision_to_the_erp(asked):
    world = asked()
    with pytest.raises(Refusal, match="not_allowed"):
        world.call("NB", NB, "confirm", zaehlpunkt="DE0005626680200000000000000000009")

    world.at("2027-01-09 00:01")

    assert world.state("NB", "emob-beendigung-zuordnung-nb")[0] == "overdue"
    assert world.state("NB", NB) == ("third_party_silent", "2027-01-14 23:59")
    world.call("NB", NB, "confirm", zaehlpunkt="DE0005626680200000000000000000009")
    assert world.state("LPB", LPB)[0] == "accepted"
    assert world.periods("NB") == [("LFA", "2025-01-01", "2027-06-01")]


def test_with_the_setting_the_nb_confirms_after_silence(asked):
    world = asked(confirm_after_silence=True)

    world.at("2027-01-09 00:01")

    assert world.state("LPB", LPB)[0] == "accepted"


@pytest.mark.parametrize(
    ("day", "code"), [("2027-02-01", "lead_time_missed"), ("2027-06-02", "not_first_of_month")]
)
def test_the_date_is_a_first_of_month_a_month_ahead(new_world, day, code):
    world = new_world()
    fields = world.generated(U[55238], "LPB", "NB") | {"beginn": day, "bilanzierungsbeginn": day}

    with pytest.raises(Refusal, match=code):
        world.start("LPB", LPB, "NB", **fields)
