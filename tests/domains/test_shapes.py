"""One side of a row on a clock that the test moves, with Lieferbeginn as the example."""

from datetime import date

import pytest
from msgspec.structs import replace

from makoflow.domains.gpke.answers import Confirm, Reject
from makoflow.domains.gpke.messages import Ablehnung, Bestaetigung, Msb
from makoflow.domains.gpke.settings import Settings
from makoflow.domains.locations.records import Standing
from makoflow.domains.shapes.records import (
    MAIN,
    Act,
    Clock,
    Failed,
    FristMissed,
    FristStarted,
    Ignored,
    Lapsed,
    Received,
    Sent,
    Staged,
)
from makoflow.domains.shapes.third_party import Consulted
from makoflow.formats.messages import UtilmdStrom
from makoflow.fristen import Calendar
from makoflow.reports import Delivered, Refused
from makoflow.testing import berlin, given
from tests.samples import ANMELDUNG, CONFIRM, MALO, MSB

DUE = berlin("2027-01-05 11:00")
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
KUENDIGUNG = UtilmdStrom(
    pid=55016, nummer="K1", malo=MALO, ende=date(2027, 3, 1), grund="E03", ergaenzung="ZW4"
)


def at_the_nb(at="2027-01-04 10:00", **options):
    """An Anmeldung for a MaLo without a supplier."""
    free = Standing(None, [], None, berlin(at), ANMELDUNG.beginn)
    return (
        given("lieferbeginn-nb", **options)
        .when(ANMELDUNG, at=berlin(at))
        .when(free)
        .then(Received, Consulted)
    )


def at_the_lf(**options):
    return given("lieferbeginn-lf", **options).when(Act("start", ANMELDUNG)).then(Sent, sends=[ANMELDUNG])


def test_a_holiday_in_one_state_moves_the_frist():
    (
        at_the_nb("2027-01-05 10:00")
        .when_clock_reaches(berlin("2027-01-07 11:00"))
        .then(status="received")
        .when_clock_reaches(berlin("2027-01-07 11:01"))
        .then(FristMissed(), status="overdue")
    )


def test_a_one_off_day_moves_the_frist():
    assert list(at_the_nb(calendar=Calendar([date(2027, 1, 5)])).deadlines.values()) == [
        berlin("2027-01-07 11:00")
    ]


def test_an_answer_ends_the_frist_and_the_state_shrinks():
    scenario = at_the_nb().when(Act("confirm", CONFIRM), at=DUE).then(Sent, sends=[YES], status="accepted")

    scenario.when_clock_reaches(berlin("2027-02-01 00:00")).then_nothing()
    assert (scenario.state.facts, scenario.state.held) == ({"malo": MALO}, None)


def test_a_yes_that_comes_before_the_locations_reply_waits_for_it():
    (
        given("lieferbeginn-nb")
        .when(ANMELDUNG)
        .when(Act("confirm", CONFIRM))
        .then(Received, Staged, status="checking")
        .when(Standing(None, [], None, berlin("2027-01-04 10:00"), ANMELDUNG.beginn))
        .then(Consulted, Sent, sends=[YES], status="accepted")
    )


def test_a_late_answer_still_goes_out():
    scenario = at_the_nb().when(Act("reject", Reject(code="A02")), at=berlin("2027-01-05 11:01"))

    number = scenario.state.numbers["reject"]
    late = Sent(step="reject", message=NO, number=number, phase="rejected", late=True)
    scenario.then(FristMissed(), late, sends=[NO], status="rejected")


def test_with_the_setting_the_grid_operator_rejects_on_a_lapse_and_says_so():
    text = "Die Anmeldung wurde nicht innerhalb der Frist bearbeitet."
    (
        at_the_nb(settings=REJECTING)
        .when_clock_reaches(berlin("2027-01-05 11:01"))
        .then(Sent, sends=[Ablehnung(grund="E03", code="A99", tree="E_0623", text=text)], status="rejected")
    )


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (Act("confirm", Confirm()), "messlokationen_needed"),
        (Act("confirm", replace(CONFIRM, pauschal=True)), "messlokationen_needed"),
        (Act("reject", Reject(code="A99")), "message_invalid"),
        (Act("reject", Reject(code="A51")), "code_invalid"),
        (Act("confirm-cancel", UtilmdStrom()), "not_allowed"),
        (Act("confirm", UtilmdStrom()), "not_allowed"),
    ],
)
def test_an_incomplete_or_misplaced_answer_is_refused(command, code):
    at_the_nb().when(command).then_refused(code)


def test_a_second_decision_is_refused():
    scenario = at_the_nb().when(Act("confirm", CONFIRM)).then(Sent, sends=[55002])

    scenario.when(Act("reject", Reject(code="A02"))).then_refused("not_allowed")


def test_an_answer_that_the_supplier_refuses_fails_the_process():
    scenario = at_the_nb().when(Act("confirm", CONFIRM)).when(Refused("55002", "Z29"))

    scenario.then(Sent, Failed("Z29"), sends=[55002], status="failed")


def test_the_suppliers_frist_starts_at_the_receipt_and_not_at_the_call():
    (
        at_the_lf()
        .when(Delivered("55001"), at=berlin("2027-01-05 00:01"))
        .then(FristStarted(MAIN, Clock(berlin("2027-01-07 11:00"))))
        .when(YES, at=berlin("2027-01-07 11:01"))
        .then(
            FristMissed(),
            Received(step="confirm", message=YES, phase="accepted", late=True),
            status="accepted",
        )
    )


def test_an_answer_may_overtake_the_delivery_report():
    (
        at_the_lf()
        .when(NO)
        .when(Delivered("55001"))
        .when_clock_reaches(berlin("2027-02-01 00:00"))
        .then(Received, status="rejected")
    )


def test_a_second_answer_changes_nothing():
    at_the_lf().when(NO).when(YES).then(Received, Ignored(YES, "the process is rejected"), status="rejected")


def test_with_the_setting_silence_is_a_rejection_and_a_late_answer_changes_nothing():
    (
        at_the_lf(settings=REJECTING)
        .when(Delivered("55001"))
        .when(YES, at=berlin("2027-01-05 11:01"))
        .then(FristStarted, Lapsed, Ignored, status="rejected")
    )


def test_the_last_day_for_an_anmeldung_is_the_one_before_the_last_werktag():
    start = Act("start", ANMELDUNG)

    given("lieferbeginn-lf").when(start, at=berlin("2027-01-28 23:59")).then(Sent, sends=[55001])
    given("lieferbeginn-lf").when(start, at=berlin("2027-01-29 00:00")).then_refused("lead_time_missed")


def test_a_confirmation_of_another_malo_is_refused():
    at_the_lf().when(replace(YES, malo="51238696781")).then_refused("message_invalid")


@pytest.mark.parametrize(
    ("call", "fields", "refusal"),
    [
        ("confirm", {"code": "A06"}, "code_invalid"),
        ("confirm", {}, "code_invalid"),
        ("reject", {"code": "A09"}, "code_invalid"),
        ("reject", {"code": "A18", "tree": "E_0607"}, "code_invalid"),
        ("reject", {"code": "A18", "pid": 55017}, "pid_needed"),
        ("reject", {"code": "A18", "nummer": "MINE"}, "body_invalid"),
    ],
)
def test_only_the_codes_of_that_answer_are_taken(call, fields, refusal):
    given("kuendigung-lfa").when(KUENDIGUNG).then(Received).when(
        Act(call, UtilmdStrom(**fields))
    ).then_refused(refusal)


def test_an_answer_needs_only_its_code():
    scenario = given("kuendigung-lfa").when(replace(KUENDIGUNG, ergaenzung="ZW3"))

    scenario.when(Act("confirm", UtilmdStrom(code="A17")))

    repeated = {
        "kategorie": "E35",
        "ende": date(2027, 3, 1),
        "grund": "E03",
        "ergaenzung": "ZW3",
        "anfrage": "K1",
    }
    number = scenario.state.numbers["confirm"]
    scenario.then(
        Received, Sent, sends=[UtilmdStrom(pid=55017, nummer=number, code="A17", tree="E_0614", **repeated)]
    )


def test_a_code_that_decides_must_be_one_of_its_tree():
    request = UtilmdStrom(malo=MALO, ende=date(2027, 3, 1), bilanzierungsende=date(2027, 3, 1), grund="E03")
    scenario = given("emob-beendigung-zuordnung-nb").when(Act("start", request)).then(Sent, sends=[55240])
    answer = UtilmdStrom(pid=55241, anfrage=scenario.state.numbers["start"], code="A77", tree="E_0511")

    scenario.when(answer).then_refused("message_invalid")
    scenario.when(replace(answer, code="A01")).then(Received, status="accepted")


@pytest.mark.parametrize(
    "check",
    [
        lambda scenario: scenario.then_nothing(),
        lambda scenario: scenario.then(Sent),
        lambda scenario: scenario.then(Received, sends=[YES]),
        lambda scenario: scenario.then(Sent, sends=[55003]),
        lambda scenario: scenario.then(Sent, Sent, sends=[YES]),
        lambda scenario: scenario.then(Sent, sends=[YES], status="rejected"),
        lambda scenario: scenario.then_refused("not_allowed"),
        lambda scenario: scenario.when(Act("confirm", CONFIRM)).then(Sent, sends=[YES]),
    ],
)
def test_a_scenario_fails_on_a_wrong_expectation(check):
    with pytest.raises(AssertionError):
        check(at_the_nb().when(Act("confirm", CONFIRM)))
