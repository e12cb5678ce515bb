from datetime import date

import pytest
from makoflow.domains.gpke.lieferbeginn_lf import (
    AblehnungReceived,
    AnmeldungSent,
    AnswerIgnored,
    BestaetigungReceived,
    FristStarted,
    Lapsed,
    LieferbeginnLF,
)
from makoflow.domains.gpke.lieferbeginn_nb import (
    AnmeldungReceived,
    Confirm,
    Confirmed,
    LieferbeginnNB,
    Reject,
    Rejected,
)
from msgspec.structs import replace

from makoflow.domains.gpke.lieferbeginn import Failed, FristMissed, Settings
from makoflow.domains.gpke.messages import Ablehnung, Bestaetigung, Msb
from makoflow.fristen import Calendar
from makoflow.reports import Delivered, Refused
from makoflow.testing import berlin, given
from tests.samples import ANMELDUNG, CONFIRM, MALO, MSB

DUE = berlin("2027-01-05 11:00")
RECEIVED = AnmeldungReceived(ANMELDUNG, DUE)
YES = Bestaetigung(
    malo=MALO,
    beginn=date(2027, 2, 1),
    grund="E03",
    ergaenzung="ZW7",
    msb=Msb(mp_id=MSB),
    messlokationen=CONFIRM.messlokationen,
)
NO = Ablehnung(grund="E03", code="A02", tree="E_0622")
REJECTING = Settings(lieferbeginn_lapse="reject")


def test_a_holiday_in_one_state_moves_the_frist():
    (
        given(LieferbeginnNB)
        .when(ANMELDUNG, at=berlin("2027-01-05 10:00"))
        .then(AnmeldungReceived(ANMELDUNG, berlin("2027-01-07 11:00")), status="received")
        .when_clock_reaches(berlin("2027-01-07 11:00"))
        .then_nothing()
        .when_clock_reaches(berlin("2027-01-07 11:01"))
        .then(FristMissed(), status="overdue")
    )


def test_a_one_off_day_moves_the_frist():
    calendar = Calendar([date(2027, 1, 5)])

    given(LieferbeginnNB, calendar=calendar).when(ANMELDUNG).then(
        AnmeldungReceived(ANMELDUNG, berlin("2027-01-07 11:00"))
    )


def test_an_answer_ends_the_frist():
    (
        given(LieferbeginnNB)
        .when(ANMELDUNG)
        .when(CONFIRM, at=DUE)
        .then(RECEIVED, Confirmed(YES), sends=[YES], status="accepted")
        .when_clock_reaches(berlin("2027-02-01 00:00"))
        .then_nothing()
    )


def test_a_late_answer_still_goes_out():
    (
        given(LieferbeginnNB, RECEIVED, FristMissed())
        .when(Reject(code="A02"), at=berlin("2027-01-05 11:01"))
        .then(Rejected(NO, late=True), sends=[NO], status="rejected")
    )


def test_with_the_setting_the_grid_operator_rejects_on_a_lapse_and_says_so():
    text = "Die Anmeldung wurde nicht innerhalb der Frist bearbeitet."
    no = Ablehnung(grund="E03", code="A99", tree="E_0623", text=text)
    (
        given(LieferbeginnNB, settings=REJECTING)
        .when(ANMELDUNG)
        .when_clock_reaches(berlin("2027-01-05 11:01"))
        .then(RECEIVED, Rejected(no, late=True), sends=[no], status="rejected")
    )


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (Confirm(), "messlokationen_needed"),
        (replace(CONFIRM, pauschal=True), "messlokationen_needed"),
        (Reject(code="A99"), "message_invalid"),
        (ANMELDUNG, "not_allowed"),
    ],
)
def test_an_incomplete_answer_is_refused(command, code):
    given(LieferbeginnNB, RECEIVED).when(command).then_refused(code)


def test_a_second_decision_is_refused():
    given(LieferbeginnNB, RECEIVED, Confirmed(YES)).when(Reject(code="A02")).then_refused("not_allowed")


def test_an_answer_that_the_supplier_refuses_fails_the_process():
    given(LieferbeginnNB, RECEIVED, Confirmed(YES)).when(Refused("55002", "Z29")).then(
        Failed("Z29"), status="failed"
    )


def test_the_suppliers_frist_starts_at_the_receipt_and_not_at_the_call():
    (
        given(LieferbeginnLF)
        .when(ANMELDUNG, at=berlin("2027-01-04 23:59"))
        .then(AnmeldungSent(ANMELDUNG), sends=[ANMELDUNG], status="requested")
        .when(Delivered("55001"), at=berlin("2027-01-05 00:01"))
        .then(FristStarted(berlin("2027-01-07 11:00")))
        .when(YES, at=berlin("2027-01-07 11:01"))
        .then(FristMissed(), BestaetigungReceived(YES, late=True), status="accepted")
    )


def test_an_answer_may_overtake_the_delivery_report():
    (
        given(LieferbeginnLF, AnmeldungSent(ANMELDUNG))
        .when(NO)
        .when(Delivered("55001"))
        .when_clock_reaches(berlin("2027-02-01 00:00"))
        .then(AblehnungReceived(NO), status="rejected")
    )


def test_with_the_setting_silence_is_a_rejection_and_a_late_answer_changes_nothing():
    (
        given(LieferbeginnLF, AnmeldungSent(ANMELDUNG), settings=REJECTING)
        .when(Delivered("55001"))
        .when(YES, at=berlin("2027-01-05 11:01"))
        .then(FristStarted(DUE), Lapsed(), AnswerIgnored("A51"), status="rejected")
    )


def test_the_last_day_for_an_anmeldung_is_the_one_before_the_last_werktag():
    given(LieferbeginnLF).when(ANMELDUNG, at=berlin("2027-01-28 23:59")).then(
        AnmeldungSent(ANMELDUNG), sends=[ANMELDUNG]
    )
    given(LieferbeginnLF).when(ANMELDUNG, at=berlin("2027-01-29 00:00")).then_refused("lead_time_missed")


def test_a_confirmation_of_another_malo_is_refused():
    scenario = given(LieferbeginnLF, AnmeldungSent(ANMELDUNG))

    scenario.when(replace(YES, malo="51238696781")).then_refused("message_invalid")


@pytest.mark.parametrize(
    "check",
    [
        lambda scenario: scenario.then_nothing(),
        lambda scenario: scenario.then(Confirmed(YES)),
        lambda scenario: scenario.then(Confirmed(YES), sends=[YES], status="rejected"),
        lambda scenario: scenario.then_refused("not_allowed"),
        lambda scenario: scenario.when(CONFIRM).then_refused("not_allowed"),
        lambda scenario: scenario.when(CONFIRM).then(Confirmed(YES), sends=[YES]),
    ],
)
def test_a_scenario_fails_on_a_wrong_expectation(check):
    with pytest.raises(AssertionError):
        check(given(LieferbeginnNB, RECEIVED).when(CONFIRM))
