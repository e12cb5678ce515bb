"""For every Anwendungsfall of both format versions: a message from its rules, and faults put into it."""

import re
from functools import cache

import makotest
import pytest

from makoflow.formats import inspect
from makoflow.formats.rules.model import FORMATS
from tests.formats.generator import DAYS, cases, generate

each_format = pytest.mark.parametrize("format", FORMATS)


@cache
def drafts(format, full):
    return [
        generate(guide, key, DAYS[version], full) for version, guide, key in cases() if guide.format == format
    ]


def findings(draft):
    return inspect(draft.data(), draft.day).findings


def test_no_anwendungsfall_is_left_out():
    assert len(list(cases())) == 975


@each_format
@pytest.mark.parametrize("full", [False, True], ids=["least", "full"])
def test_a_message_from_the_rules_is_valid(format, full):
    for draft in drafts(format, full):
        report = inspect(draft.data(), draft.day)
        assert (report.findings, report.warnings) == ([], [])
        assert report.pids == ([] if format in ("APERAK", "CONTRL") else [draft.key])


@each_format
def test_removing_a_mandatory_segment_is_caught(format):
    missed = []
    for draft in drafts(format, False):
        for at, line in enumerate(draft.lines()):
            if line.parent and draft.always(line.rule.usage.status):
                twin = draft.copy()
                group = twin.lines()[at].parent
                group.kids = [kid for kid in group.kids if kid.rule is not line.rule]
                if not {each.code for each in findings(twin)} & {"13", "Z29"}:
                    missed.append((draft.key, line.rule.place))
    assert missed == []


@each_format
def test_an_unlisted_code_is_caught(format):
    """One that the MIG lacks is a syntax error, one that only the AHB lacks is Z39."""
    missed = []
    for draft in drafts(format, False):
        for at, line in enumerate(draft.lines()):
            for index in (each for each, value in line.values.items() if value and line.rule.codes(each)):
                listed, known = line.rule.codes(index), line.rule.line.elements[index].codes
                unlisted = [code for code in known if code not in listed][:1]
                for code in ["Q9Q", *unlisted]:
                    twin = draft.copy()
                    twin.lines()[at].values[index] = code
                    codes = {each.code for each in findings(twin)}
                    is_pid = line.rule.place == "RFF+Z13" and index == 1
                    if (is_pid or line.rule.line.tag in ("BGM", "UCI")) and code != "Q9Q":
                        continue  # it may name another Anwendungsfall that the message also fits
                    if not codes & ({"Z39"} if code != "Q9Q" else {"12", "13", "15", "39", "Z29", "Z39"}):
                        missed.append((draft.key, line.rule.place, code, codes))
    assert missed == []


# What makotest finds in our valid messages, by the conditions in the status that it quotes or by its rule.
# test_independent_ahb.py shows that the independent reading has our status for each of these lines.
MISREADS = "it misreads the condition"
UNKNOWN = "only the sender knows if the condition holds, yet makotest decides it"
ERRATUM = "its data is wrong, by the independent reading; see errata.py"
DISAGREEMENTS = {
    "IFTSTA": {"[6]": UNKNOWN, "STS-9013": ERRATUM},
    "INVOIC": {"[84]": MISREADS, "Muss | Muss": ERRATUM},
    "ORDERS": {
        **dict.fromkeys(["[33]", "[2090]", "RFF-1153"], MISREADS),
        **dict.fromkeys(["[15]", "[163]", "[2003]", "CAV-7111"], UNKNOWN),
        "17130": ERRATUM,
    },
    "QUOTES": {"[2]": MISREADS},
    "REQOTE": {"[35]": UNKNOWN},
    "UTILMD Gas": {"CCI-1131": ERRATUM, "[2287]": MISREADS, "[2335]": MISREADS},
    "UTILMD Strom": {
        **dict.fromkeys(["[67]", "[125]", "[191]", "[198]", "[238]", "[300]", "[304]", "[375]"], MISREADS),
        **dict.fromkeys(["[376]", "[396]", "[402]", "[403]", "[404]", "[2286]"], MISREADS),
        **dict.fromkeys(["[80]", "[81]", "[489]", "PIA-7143"], UNKNOWN),
        **dict.fromkeys(["[52]", "[107]", "[479]", "Zugeordnete Zählzeitdefinition"], ERRATUM),
    },
    "UTILTS": {"[2002]": UNKNOWN, "[2005]": UNKNOWN},
}


@each_format
def test_each_disagreement_with_makotest_is_a_known_one(format):
    known, met, new = DISAGREEMENTS.get(format, {}), set(), []
    for draft in drafts(format, False) + drafts(format, True):
        for error in makotest.validate_edifact(draft.data(), draft.day.isoformat()).errors:
            text = f"{error.rule_id} {re.sub(' +', ' ', error.message)}"
            marks = {mark for mark in known if mark in text}
            met |= marks
            if not marks:
                new.append(text)
    assert new == []
    assert met == known.keys()
