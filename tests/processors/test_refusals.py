"""What intake answers: CONTRL for the interchange, APERAK for each Vorgang."""

from contextlib import closing
from datetime import date
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.errors import Aborted, Refusal
from makoflow.formats import inspect
from makoflow.formats.validation.validator import Validator
from makoflow.processors import intake
from makoflow.testing import Market, berlin
from tests.sample_family import GAS_SAMPLE, SAMPLE, Ask, Misbehave, report, status
from tests.samples import (
    CONFIRM,
    GAS_LF,
    GAS_NB,
    LF,
    NB,
    anmeldung,
    contrl,
    interchange,
    makotest_errors,
    negative_aperak,
    seen,
)

GOOD = interchange("R1", anmeldung())
BAD_SYNTAX = anmeldung("BAD").replace("STS+7++E03", "STS+7++XXX")
MANY = [f"V{n}" for n in range(250)]


@pytest.fixture
def market(new_market):
    return new_market({NB: ["NB"]})


def codes(participant):
    return [letter.code for letter in participant.dead_letters()]


def step_slowly(participant, monkeypatch, steps):
    with monkeypatch.context() as patch:
        patch.setattr(intake.Task, "out_of_time", lambda task: True)
        for _ in range(steps):
            participant.roles["intake"].step()


def test_a_syntax_error_refuses_every_vorgang_and_leaves_the_reference_free(new_market, new_broker):
    market = new_market({NB: ["NB"]}, broker=new_broker)

    market[NB].receive(interchange("R1", anmeldung("V1") + BAD_SYNTAX))

    assert (seen(market, LF), market[NB].processes()) == ([("CONTRL 4 12", "R1")], [])
    assert b"UCS+25'UCD+12+4:1'" in market.inbox[LF][0]
    assert makotest_errors(market.inbox[LF][0]) == []
    assert codes(market[NB]) == ["interchange_unreadable"]
    market[NB].restart()
    market[NB].receive(GOOD)
    assert seen(market, LF)[1:] == [("312", "V1")]


def test_a_job_passes_nothing_on_before_its_syntax_pass_is_over(new_market, new_broker, monkeypatch):
    market = new_market({NB: ["NB"]}, broker=new_broker)
    data = interchange("R1", "".join(map(anmeldung, MANY)) + BAD_SYNTAX)
    market[NB].store(data)
    step_slowly(market[NB], monkeypatch, 30)

    market[NB].restart()

    assert (seen(market, LF), market[NB].processes()) == ([("CONTRL 4 12", "R1")], [])
    assert market[NB].cluster.blobs.resolve(market[NB].dead_letters()[0].record()).value == data
    market[NB].receive(GOOD)
    assert seen(market, LF)[1:] == [("312", "V1")]


@pytest.mark.parametrize("steps", [100, 300], ids=["while checking", "while routing"])
def test_a_job_resumes_at_its_cursor_and_validates_only_the_faulty_twice(market, monkeypatch, steps):
    checked, check = [], Validator.check

    def counting(self, header, message, vorgang, guide):
        checked.append(vorgang.number)
        return check(self, header, message, vorgang, guide)

    monkeypatch.setattr(Validator, "check", counting)
    body = "".join(anmeldung(each).replace("CCI+++Z15'", "CCI+++Z15'" * (each != "V70")) for each in MANY)
    market[NB].store(interchange("R1", body))
    step_slowly(market[NB], monkeypatch, steps)

    market[NB].restart()

    assert list(filter(None, checked)) == [*MANY, "V70"]
    assert sorted(seen(market, LF)) == sorted(("313 Z29" if n == "V70" else "312", n) for n in MANY)


def test_a_job_that_keeps_ending_its_worker_becomes_a_dead_letter(new_market, new_broker, monkeypatch):
    market, check, failures = new_market({NB: ["NB"]}, broker=new_broker), Validator.check, []

    def fatal(self, header, message, vorgang, guide):
        if vorgang.number == "V70" and len(failures) < 9:
            failures.append(vorgang)
            raise Aborted("transaction_aborted", "as after an eviction from the group")
        return check(self, header, message, vorgang, guide)

    with monkeypatch.context() as patch:
        patch.setattr(intake, "HEAVY_BYTES", 1000)
        patch.setattr(Validator, "check", fatal)
        market[NB].receive(interchange("R1", "".join(map(anmeldung, MANY))))

    assert (codes(market[NB]), market.inbox[LF]) == (["interchange_too_heavy"], [])
    market[NB].order(market[NB].dead_letters()[0], "rerun")
    assert sorted(seen(market, LF)) == sorted(("312", number) for number in MANY)


def test_restarts_do_not_count_against_a_job_that_makes_progress(market, monkeypatch):
    monkeypatch.setattr(intake, "HEAVY_BYTES", 1000)
    market[NB].store(interchange("R1", "".join(map(anmeldung, MANY))))
    market[NB].paused.add("intake")
    for _ in range(6):
        step_slowly(market[NB], monkeypatch, 10)
        market[NB].restart()
    market[NB].paused.clear()

    market.settle()

    assert (codes(market[NB]), len(market.inbox[LF])) == ([], len(MANY))


@pytest.mark.parametrize(
    ("data", "answer", "code"),
    [
        (GOOD.replace(b"+R1'UNH", b"+R1++++++1'UNH"), "25", "test_interchange"),
        (GOOD.replace(b"UNOC", b"UNOD"), "2", "interchange_unreadable"),
        (GOOD.decode("latin-1").encode(), "21", "interchange_unreadable"),
        (GOOD[:300], "13", "interchange_unreadable"),
    ],
)
def test_whoever_can_be_addressed_gets_a_contrl(market, data, answer, code):
    market[NB].receive(data)

    assert (seen(market, LF), codes(market[NB])) == ([(f"CONTRL 4 {answer}", "R1")], [code])
    assert market[NB].processes() == []


@pytest.mark.parametrize("change", [(b"UNT+3", b"UNT+4"), (b"+C1'UNH", b"+C1++++++1'UNH"), (b"2.0b", b"1.3")])
def test_a_faulty_contrl_gets_no_contrl(market, change):
    market[NB].receive(contrl("C1", "X", LF, NB, "7").replace(*change))

    assert (market.inbox[LF], len(market[NB].dead_letters())) == ([], 1)


@pytest.mark.parametrize(
    ("sent", "received", "answer"),
    [
        ("20260930", "2026-10-07 23:00", "312"),
        ("20260930", "2026-10-08 00:00", "CONTRL 4 12"),
        ("20261001", "2026-09-30 23:59", "CONTRL 4 12"),
        ("20261002", "2026-09-30 23:59", "312"),
    ],
)
def test_a_messages_own_date_chooses_its_rules_only_near_its_receipt(market, sent, received, answer):
    market.now = berlin(received)

    market[NB].receive(GOOD.replace(b"S2.2", b"S2.1").replace(b"137:20270104", b"137:" + sent.encode()))

    assert seen(market, LF)[0][0] == answer


def test_every_ahb_error_of_a_vorgang_is_reported_unless_the_role_is_wrong(new_market):
    faulty = interchange("R1", anmeldung(malo="41373559240").replace("SEQ+Z01'CCI+++Z15'", ""))
    markets = [new_market({NB: [role]}) for role in ("NB", "LF")]

    for market in markets:
        market[NB].receive(faulty)

    assert [seen(market, LF) for market in markets] == [[("313 Z35 Z29", "V1")], [("313 Z31", "V1")]]


@pytest.mark.parametrize("numbers", [["V1", "V2"], MANY], ids=["at once", "as a job with a restart"])
def test_a_fault_in_the_head_refuses_the_message_with_one_aperak(market, monkeypatch, numbers):
    market[NB].store(interchange("R1", "".join(map(anmeldung, numbers)), bgm="E02"))
    step_slowly(market[NB], monkeypatch, 300)

    market[NB].restart()

    assert (seen(market, LF), market[NB].processes()) == ([("313 Z39", None)], [])
    assert codes(market[NB]) == ["message_invalid"] * len(numbers)
    assert makotest_errors(market.inbox[LF][0]) == []


def test_the_vorgaenge_of_a_refused_message_do_not_run_even_if_its_head_suits_them(market):
    market[NB].receive(interchange("R1", anmeldung("V1", pid=55016) + anmeldung("V2")))

    assert ([number for _, number in seen(market, LF)], market[NB].processes()) == ([None], [])


@pytest.mark.parametrize(
    "faulty",
    [
        GOOD[:300],
        interchange("R1", BAD_SYNTAX),
        interchange("R1", BAD_SYNTAX + "".join(map(anmeldung, MANY))),
        interchange("R0", anmeldung(malo="41373559240")),
    ],
    ids=["envelope", "syntax", "job", "AHB"],
)
def test_a_rerun_does_not_refuse_again_what_the_partner_has_since_corrected(market, faulty):
    market[NB].receive(faulty)
    market[NB].receive(GOOD)

    for _ in range(2):
        market[NB].order(market[NB].dead_letters()[0], "rerun")

    assert (seen(market, LF)[1:], len(market[NB].dead_letters())) == ([("312", "V1")], 1)


def test_a_rerun_does_not_repeat_a_workflows_refusal(market):
    market[NB].receive(GOOD)
    market[NB].receive(interchange("R2", anmeldung(name="Other")))

    market[NB].order(market[NB].dead_letters()[0], "rerun")

    assert (seen(market, LF), codes(market[NB])) == ([("312", "V1"), ("313 Z21", "V1")], ["reference_reused"])


def test_an_overlong_application_reference_leaves_no_interchange_unanswered(market):
    data = interchange("R1", anmeldung("V1") + anmeldung("V2", malo="41373559240"))

    market[NB].receive(data.replace(b"+R1'UNH", b"+R1++ABCDEFGHIJKLMNOPQ'UNH"))

    assert market.inbox[LF]


def test_what_is_surplus_is_accepted_and_ignored(market):
    market[NB].receive(interchange("R1", anmeldung().replace("STS+7", "DTM+93:202706302200?+00:303'STS+7")))

    market[NB].call(market[NB].processes()[0].id, "confirm", CONFIRM)

    assert [kind for kind, _ in seen(market, LF)] == ["312", "55002"]
    assert b"DTM+93" not in market.inbox[LF][1]


def test_gas_confirms_each_sound_interchange_but_a_contrl_and_refuses_a_vorgang_by_aperak(new_market):
    market = new_market({GAS_NB: ["NB"]})
    unknown = "IDE+24+V1'RFF+Z13:44999'"

    market[GAS_NB].receive(interchange("R1", unknown, GAS_LF, GAS_NB, "UTILMD:D:11A:UN:G1.2"))
    market[GAS_NB].receive(negative_aperak("R2", "N", GAS_LF, GAS_NB))
    market[GAS_NB].receive(contrl("R3", "X", GAS_LF, GAS_NB, "7"))

    assert seen(market, GAS_LF) == [("CONTRL 7", "R1"), ("313 Z31", "V1"), ("CONTRL 7", "R2")]
    assert all(makotest_errors(data) == [] for data in market.inbox[GAS_LF])


def test_a_partners_configured_role_decides_the_conditions_on_it(new_market):
    partner = {"mp_id": LF, "url": "http://market.invalid", "roles": ["MSB"]}
    market = new_market({NB: ["NB"]}, families=[SAMPLE], config={"partner": [partner]})
    process = market[NB].start("asking", LF, Ask("P"))

    with pytest.raises(Refusal, match=r"message_unsendable.*DE1131"):
        market[NB].call(process, "misbehave", Misbehave("for a supplier"))


def test_running_numbers_are_told_apart_by_their_document(new_market):
    market = new_market({NB: ["NB"]}, families=[SAMPLE])
    process = market[NB].start("asking", LF, Ask("P"))

    market[NB].receive(report("R1", "P", "same", status("P", "second", 2)))
    market[NB].receive(report("R2", "P", "same"))

    timeline = market[NB].timeline(process)
    assert [entry.data["text"] for entry in timeline if entry.event == "heard"] == ["same", "second", "same"]
    assert seen(market, LF) == [("312", "1"), ("312", "2"), ("312", "1")]


def test_a_later_vorgang_keeps_its_running_number_when_it_is_run_again(new_market):
    market = new_market({NB: ["NB"]}, families=[GAS_SAMPLE])
    market[NB].receive(report("R1", "P", "first", status("P", "second", 2)))
    market[NB].restart([SAMPLE])
    process = market[NB].start("asking", LF, Ask("P"))

    market[NB].order(market[NB].dead_letters()[1], "rerun")

    assert [entry.data["text"] for entry in market[NB].timeline(process) if entry.event == "heard"] == [
        "second"
    ]


def test_however_an_interchange_is_damaged_after_its_unb_it_gets_a_valid_answer():
    start, numbers = GOOD.index(b"UNH"), count()
    edits = st.tuples(
        st.integers(start, len(GOOD)),
        st.integers(0, 12),
        st.binary(max_size=3) | st.text("'+:?9AZ Ã¼", max_size=4).map(lambda text: text.encode("latin-1")),
        st.sampled_from([1, 1, 40, 600]),
    )
    with closing(Market({NB: ["NB"]}, outsiders=[LF], now=berlin("2027-01-04 10:00"))) as market:

        @settings(max_examples=300)
        @given(st.lists(edits, min_size=1, max_size=2))
        def check(changes):
            data = GOOD
            for at, length, new, times in changes:
                data = data[:at] + new * times + data[at + length :]
            market.inbox[LF].clear()
            market[NB].receive(data.replace(b"+R1'", b"+R%d'" % next(numbers)))

            reports = [inspect(answer, date(2027, 1, 4)) for answer in market.inbox[LF]]
            assert reports
            assert [each.findings + each.warnings for each in reports] == [[]] * len(reports)

        check()
        assert "handler_raised" not in codes(market[NB])
