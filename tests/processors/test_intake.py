from datetime import timedelta

import pytest

from makoflow.domains.gpke import GPKE
from makoflow.processors import intake
from makoflow.streams.broker import Record, read_topic
from tests.sample_family import GAS_SAMPLE, READING, SAMPLE
from tests.samples import (
    CONFIRM,
    GAS_LF,
    GAS_NB,
    LF,
    NB,
    OTHER_LF,
    anmeldung,
    bestaetigung,
    interchange,
    makotest_errors,
    seen,
    summary,
)

GOOD = interchange("R1", anmeldung())


@pytest.fixture
def market(new_market):
    return new_market({NB: ["NB"]})


def produce(market, data, received=b"2027-01-04T10:00:00+01:00"):
    """As a foreign gateway would."""
    market[NB].cluster.broker.append(Record("inbound", b"key", data, headers={"received": received})).result()
    market.settle()


def codes(market, party=NB):
    return [letter.code for letter in market[party].dead_letters()]


def test_each_vorgang_is_a_process_and_a_faulty_one_is_refused_alone(market):
    market[NB].receive(
        interchange("R1", anmeldung("V1") + anmeldung("V2", malo="41373559240") + anmeldung("V3"))
    )

    assert sorted(seen(market, LF)) == [("312", "V1"), ("312", "V3"), ("313 Z35", "V2")]
    assert [process.reference for process in market[NB].processes()] == ["V1", "V3"]
    assert [makotest_errors(data) for data in market.inbox[LF]] == [[]] * 3


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "interchange_unreadable"),
        (None, "interchange_unreadable"),
        (b"%PDF-1.7", "interchange_unreadable"),
        (GOOD[:300], "interchange_unreadable"),
        (GOOD.decode("latin-1").encode("utf-8"), "interchange_unreadable"),
        (interchange("R1", anmeldung(), receiver=OTHER_LF), "receiver_unknown"),
        (GOOD.replace(b"+R1'UNH", b"+R1++++++1'UNH"), "test_interchange"),
    ],
)
def test_an_unusable_interchange_keeps_its_bytes_and_not_its_reference(market, data, code):
    produce(market, data)
    produce(market, GOOD)

    assert [(letter.code, letter.value) for letter in market[NB].dead_letters()] == [(code, data)]
    assert [each for each in seen(market, LF) if "CONTRL" not in each[0]] == [("312", "V1")]


@pytest.mark.parametrize(
    "received", [b"", b"2027-01-04T10:00:00", b"\xff", None, b"0001-01-01T00:00+01:00", b"1969-01-01T00:00Z"]
)
def test_a_record_without_a_usable_receipt_time_is_a_dead_letter(market, received):
    produce(market, GOOD, received)

    assert codes(market) == ["receipt_time_missing"]


@pytest.mark.parametrize(
    ("received", "due"),
    [
        (b"2026-12-29T10:00:00+01:00", "2026-12-30T10:00:00Z"),
        (b"2027-03-01T10:00:00Z", "2027-01-05T10:00:00Z"),
    ],
)
def test_the_frist_counts_from_the_stated_receipt_unless_that_lies_ahead(market, received, due):
    produce(market, GOOD, received)

    assert market[NB].timeline(market[NB].processes()[0].id)[0].data["clock"]["due"] == due


def test_an_unknown_pid_is_refused_and_runs_once_its_family_is_installed(new_market):
    market = new_market({NB: ["NB"]}, families=[SAMPLE])
    market[NB].receive(interchange("R1", anmeldung("V1") + anmeldung("V2")))
    assert (sorted(seen(market, LF)), codes(market)) == (
        [("313 Z31", "V1"), ("313 Z31", "V2")],
        ["pid_unknown"] * 2,
    )

    market[NB].restart([GPKE])
    market[NB].order(market[NB].dead_letters()[0], "rerun")

    assert ([process.reference for process in market[NB].processes()], codes(market)) == (
        ["V1"],
        ["pid_unknown"],
    )


def test_a_pid_for_another_role_is_refused(new_market):
    market = new_market({NB: ["LF"]})

    market[NB].receive(GOOD)

    assert (seen(market, LF), codes(market)) == ([("313 Z31", "V1")], ["role_missing"])


@pytest.mark.parametrize(("nad", "code"), [(f"MR+{NB}", "Z31"), (f"MS+{LF}", "Z37")])
def test_a_message_between_other_parties_than_its_envelopes_is_refused(market, nad, code):
    market[NB].receive(GOOD.replace(nad.encode(), f"{nad[:3]}{OTHER_LF}".encode()))

    assert (seen(market, LF), codes(market)) == ([(f"313 {code}", None)], ["party_mismatch"])


def test_a_gas_party_sends_a_contrl_and_no_positive_aperak(new_market):
    market = new_market({GAS_LF: ["NB"], GAS_NB: ["NB"]}, families=[GAS_SAMPLE])

    for _ in range(2):
        market[GAS_LF].start("reading", GAS_NB, READING)

    assert [kind for kind, _ in seen(market, GAS_LF)] == ["CONTRL 7"] * 2
    # Both are Vorgang 1 of their message.
    assert len(market[GAS_NB].processes()) == 2


def test_an_answer_without_a_request_is_refused_once_nothing_can_be_ahead_of_it(new_market):
    market = new_market({LF: ["LF"]})

    market[LF].receive(bestaetigung("R1", "NEVER-SENT"))
    assert market.inbox[NB] == []
    market.advance(timedelta(seconds=10))

    assert (seen(market, NB), codes(market, LF)) == ([("313 Z33", "A1")], ["process_unknown"])


def test_a_reference_with_any_characters_comes_back_unchanged(market):
    market[NB].receive(interchange("R1", anmeldung("ä/. ~41?+?'%")))
    (process,) = market[NB].processes()

    market[NB].call(process.id, "confirm", CONFIRM)

    assert (process.reference, seen(market, LF)[-1]) == ("ä/. ~41+'%", ("55002", "ä/. ~41?+?'%"))


def test_meter_values_take_the_bulk_topic(market):
    market[NB].receive(interchange("RBGM1", "RFF+Z13:13999'", kind="MSCONS:D:04B:UN:2.5", bgm="7"))

    assert len(list(read_topic(market[NB].cluster.broker, "inbound-bulk"))) == 1
    assert codes(market) == ["pid_unknown"]


def test_a_large_interchange_resumes_after_a_crash_and_lets_others_pass(market, monkeypatch):
    nb, numbers = market[NB], [f"V{n}" for n in range(300)]
    large = interchange("BIG", "".join(map(anmeldung, numbers)))
    assert len(large) > intake.JOB_BYTES
    nb.store(large)
    with monkeypatch.context() as patch:
        patch.setattr(intake.Task, "out_of_time", lambda task: True)
        nb.store(interchange("SMALL", anmeldung("S1"), sender=OTHER_LF))
        for _ in range(320):
            for role in nb.roles.values():
                role.step()
    assert (seen(market, OTHER_LF), 0 < len(market.inbox[LF]) < 300) == ([("312", "S1")], True)

    nb.restart()

    assert sorted(map(summary, set(market.inbox[LF]))) == sorted(("312", number) for number in numbers)
