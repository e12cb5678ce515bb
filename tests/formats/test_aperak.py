from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.formats import Finding, inspect, write_interchange
from makoflow.formats.aperak import FEHLERMELDUNG, Fehlermeldung, fehler, first_stage
from makoflow.processors.sending import render
from tests.formats.wire import HEADER, LF, NB, NOW, receive, validator
from tests.samples import makotest_errors

FAULT = Finding("Z35", "no MaLo-ID", "LOC+Z16", "4:1", name="Marktlokation", quote="LOC+Z16+4?:1")


def aperak(findings, vorgang="V1", at=NOW):
    errors = [fehler(each, "1", "D1", vorgang) for each in findings]
    message = Fehlermeldung(interchange="R0", prepared=at, errors=errors)
    return write_interchange(HEADER, [render(validator(), LF, NB, FEHLERMELDUNG, message, at)[0]])


@pytest.mark.parametrize(("vorgang", "last"), [("V1", b"RFF+TN:V1'"), (None, b"RFF+AGO:D1'")])
def test_the_texts_stand_under_the_last_reference_and_quote_the_segment(vorgang, last):
    data = aperak([FAULT], vorgang)

    assert last + b"FTX+AAO+++no MaLo-ID'FTX+Z02+++Marktlokation:LOC?+Z16?+4???:1'" in data
    assert makotest_errors(data) == []


def test_an_error_is_read_into_words():
    (error,) = receive(FEHLERMELDUNG, aperak([FAULT]))[0].errors

    assert error.reason == (
        "APERAK Z35: a value has the wrong format "
        "(no MaLo-ID, at Marktlokation, segment LOC+Z16+4?:1, value 4:1)"
    )


def test_only_z16_names_the_new_grid_operator():
    assert f"RFF+Z08:{NB}".encode() in aperak([Finding("Z16", "left", "LOC+Z16", NB)])
    assert b"Z08" not in aperak([Finding("Z10", "unknown", "LOC+Z16", NB)])
    assert b"ERC+Z31" in aperak([Finding("Z16", "left", "LOC+Z16")])


@pytest.mark.parametrize(
    ("found", "reported"),
    [("Z29 Z37 Z31", "Z31"), ("Z29 Z37 Z35", "Z37"), ("Z35 Z29 Z35", "Z35 Z29 Z35")],
)
def test_only_the_first_stage_that_fails_is_reported(found, reported):
    findings = [Finding(code, "", "") for code in found.split()]

    assert [each.code for each in first_stage(findings)] == reported.split()


_TEXT = (
    st.text() | st.text("?+:'\x1c\x1d\x1f Ã¼", min_size=1) | st.text(min_size=1).map(lambda text: text * 600)
)
_FINDINGS = st.builds(
    Finding,
    code=st.integers(9, 45).map("Z{}".format) | st.text(max_size=9),
    text=_TEXT,
    place=_TEXT,
    value=st.none() | _TEXT,
    name=st.none() | _TEXT,
    quote=st.none() | _TEXT,
)


@settings(max_examples=300)
@given(
    st.lists(_FINDINGS, min_size=1, max_size=3),
    st.sampled_from(["V1", None]),
    st.sampled_from([NOW, datetime(2026, 9, 1, tzinfo=UTC)]),
)
def test_a_refusal_can_be_sent_whatever_it_quotes(findings, vorgang, at):
    report = inspect(aperak(findings, vorgang, at))

    assert (report.findings, report.warnings) == ([], [])
