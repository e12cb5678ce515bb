"""Messages with several instances of things are accepted, and the rules on those still bite."""

from datetime import date

import pytest

from makoflow.formats import inspect
from tests.formats.realistic import MELO_2, MESSAGES, recounted

DAY = date(2027, 1, 4)


@pytest.mark.parametrize("name", MESSAGES)
def test_a_valid_message_has_neither_findings_nor_warnings(name):
    report = inspect(MESSAGES[name], DAY)
    assert [each.text for each in report.findings + report.warnings] == []


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("55218, three", "DTM+Z09:2027:602'", "", ("Z29", "DTM+Z09")),
        (
            "55218, three",
            "Z50:2'DTM+Z21:1231:106'",
            "Z50:2'DTM+Z21:1231:106'DTM+Z09:2027:602'",
            ("Z40", "DTM+Z09"),
        ),
        ("44002", f"LOC+172+{MELO_2}'", "", ("Z40", "SEQ+Z18")),
        ("44002", f"LOC+172+{MELO_2}'", f"LOC+172+{MELO_2}'LOC+172+{MELO_2[:-1]}U'", ("Z29", "SEQ+Z18")),
        ("44002", "SEQ+Z35'CCI+Z12++E01'CAV+D14::293'CCI+Z99++10400::89'", "", ("Z29", "SEQ+Z35")),
        ("55156, expected", "BGM+Z88", "BGM+E03", ("Z39", "RFF")),
        ("55168", "CAV+Z89:9900357000003'CAV+Z90", "CAV+Z90", ("Z29", "CAV+Z89")),
        ("55648", "RFF+Z46:2'", "RFF+Z46:1'", ("Z38", "NAD")),
        ("23008", "24T'", "24S'", ("Z38", "STS+Z06")),
        ("31002, a Sonder", "GEI+Z01+Z02", "GEI+Z01+Z01", ("Z39", "GEI+Z01")),
    ],
)
def test_one_change_makes_it_invalid(name, old, new, expected):
    [data] = (data for each, data in MESSAGES.items() if each.startswith(name))
    assert old.encode() in data
    findings = inspect(recounted(data.replace(old.encode(), new.encode())), DAY).findings
    assert expected in [(each.code, each.place) for each in findings]
