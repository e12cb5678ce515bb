"""Every CONTRL that we build passes our validator and makotest's, and says where the fault is."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.formats import Finding, inspect, write_interchange
from makoflow.formats.contrl import Contrl, first_type, read_contrl, write_contrl
from makoflow.formats.writer import unh
from tests.formats.wire import HEADER, LF, NB, NOW, notation, plain
from tests.samples import anmeldung, interchange, makotest_errors

GOOD = interchange("R1", anmeldung())
UCI = f"UCI+R1+{LF}:500+{NB}:500+4"
UTILMD = "UTILMD:D:11A:UN:S2.2"
UCM = f"{UCI}'UCM+1+{UTILMD}+4"


def contrl(findings):
    text = write_contrl(HEADER, findings)
    data = write_interchange(HEADER, [unh(("CONTRL", "D", "3", "UN", "2.0b")) + text])
    report = inspect(data, NOW.date())
    assert (report.findings, report.warnings) == ([], [])
    assert makotest_errors(data) == []
    return notation(text)


def inside(code, segment, element=None, place="LOC"):
    return Finding(str(code), "", place, message="1", identifier=UTILMD, segment=segment, element=element)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (b"UNOC", b"UNOD", f"{UCI}+2+UNB+2'"),
        (b"UNZ+1", b"UNZ+2", f"{UCI}+29+UNZ+2'"),
        (b"UNZ+1+R1", b"UNZ+1+R2", f"{UCI}+28+UNZ+3'"),
        (b"UNZ+1+R1'", b"", f"{UCI}+13+UNZ'"),
        (b"UNZ", b"FTX+ACB'UNZ", f"{UCI}+16+UNZ'"),
        (b"UNT+23", b"UNT+24", f"{UCM}+29+UNT+2'"),
        (b"S2.2", b"S2.1", f"{UCI}'UCM+1+UTILMD:D:11A:UN:S2.1+4+12+UNH+3:5'"),
        (b"UTILMD", b"INVRPT", f"{UCI}+12+UNB'"),
        (b"UNH+1+", b"UNH+" + b"9" * 20 + b"+", f"{UCI}'UCM+{'9' * 14}+{UTILMD}+4+39+UNH+2:1'"),
        (b"S2.2", b"S2.2-final", f"{UCI}'UCM+1+UTILMD:D:11A:UN:S2.2-f+4+39+UNH+3:5'"),
        (b"STS+7++E03", b"STS+7++XXX", f"{UCM}'UCS+8'UCD+12+4:1'"),
        (b"+Berlin+", b"+" + b"B" * 36 + b"+", f"{UCM}'UCS+22'UCD+39+7'"),
        (b"+Berlin+", b"+Ber\tlin+", f"{UCM}'UCS+22'UCD+21+7:1'"),
        (b"SEQ+Z75", b"MOA+Z75", f"{UCM}'UCS+19+15'"),
    ],
)
def test_a_fault_is_named_at_its_level_and_position(old, new, expected):
    findings = [each for each in inspect(GOOD.replace(old, new), NOW.date()).findings if each.is_syntax]

    assert contrl(findings).startswith(expected)


def test_without_findings_it_is_positive():
    assert notation(write_contrl(HEADER, [])) == f"{UCI[:-1]}7'"


def test_a_higher_level_excludes_those_below_it():
    in_unt, in_unz = inside(29, 23, 1, "UNT"), Finding("28", "", "UNZ")

    assert contrl([inside(12, 5, 1), in_unt]) == f"{UCM}+29+UNT+2'"
    assert contrl([inside(12, 5, 1), in_unt, in_unz]) == f"{UCI}+28+UNZ'"


def test_segments_and_elements_are_limited():
    text = contrl([*(inside(12, 2, n) for n in range(1, 150)), *(inside(15, n) for n in range(3, 1500))])

    assert (text.count("UCS+"), text.count("UCD+")) == (999, 99)


_FINDINGS = st.builds(
    Finding,
    code=st.integers(1, 45).map(str),
    text=st.just(""),
    place=st.sampled_from(["UNA", "UNB", "UNH", "UNT", "UNZ", "LOC+Z16", ""]),
    message=st.none() | st.text(max_size=20) | st.just("Ã¼"),
    identifier=st.text() | st.text().map("UTILMD:{}".format) | st.just(UTILMD),
    segment=st.none() | st.integers(0, 10**7),
    element=st.none() | st.integers(0, 2000),
    component=st.none() | st.integers(0, 2000),
)


@settings(max_examples=200)
@given(st.lists(_FINDINGS, min_size=1, max_size=4))
def test_any_findings_make_a_valid_refusal(findings):
    assert contrl(findings).startswith(UCI)


@pytest.mark.parametrize(
    ("edifact", "reason"),
    [
        (f"{UCI[:-1]}7'", None),
        (f"{UCI}'", "CONTRL: the interchange was refused without a reason"),
        (f"{UCI}+25+UNB+12'", "CONTRL 25: test interchanges are not accepted (UNB, element 11)"),
        (f"{UCM}+29+UNT'", "CONTRL 29: the count is wrong (UNT)"),
        (
            f"{UCM}'UCS+4+13'UCS+8'UCD+39+4:1'",
            "CONTRL 13: something required is missing (segment 4); "
            "CONTRL 39: a value is too long (segment 8, element 3, component 1)",
        ),
    ],
)
def test_a_contrl_is_read_into_words(edifact, reason):
    assert read_contrl(plain(edifact)) == Contrl("R1", reason)


def test_a_contrl_that_says_neither_yes_nor_no_is_not_read():
    assert read_contrl(plain(f"{UCI[:-1]}8'")) is None


def test_the_type_is_found_in_a_file_that_is_cut_off():
    assert [first_type(GOOD[:cut]) for cut in (40, 100)] == ["", "UTILMD"]
