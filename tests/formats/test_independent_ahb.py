"""Our rules, read from BDEW's PDFs, against a reading of BDEW's Word files. "They" are the latter."""

import re
import tarfile
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import NamedTuple

import pytest

from makoflow.formats.rules import packs
from makoflow.formats.rules.model import FORMATS, Guide
from makoflow.formats.validation.patterns import parse_format
from tests.formats import independent
from tests.formats.independent import Difference, letters, read
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared

VERSIONS = {"FV2604": date(2026, 4, 1), "FV2610": date(2026, 10, 1)}
STROM, GAS = "UTILMD Strom", "UTILMD Gas"


class Pair(NamedTuple):
    version: str
    guide: Guide
    folder: Path
    cases: dict

    def table(self, name):
        """Their table of the MIG, if they have it for this format."""
        return read(self.folder.parent / f"{name}.json").get(self.folder.name.upper())

    def difference(self, aspect, place, ours, theirs, pid=""):
        return Difference(aspect, self.version, self.guide.format, pid, place, str(ours), str(theirs))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("independent")
    with tarfile.open(SHARED / "rulebooks" / "ahb-fv2604-fv2610.tar.xz") as packed:
        packed.extractall(folder, filter="data")
    return folder / "ahb"


@pytest.fixture(scope="module")
def pairs(archive):
    return [
        Pair(
            version, packs.installed().in_force(format, day).guide(), folder, independent.their_cases(folder)
        )
        for version, day in VERSIONS.items()
        for format in FORMATS
        for folder in [archive / version / format.replace(" ", "_")]
    ]


Reasons = dict[str, tuple[int, Callable[[Difference], object]]]


def assert_explained(differences: list[Difference], reasons: Reasons) -> None:
    """Each difference counts for the first reason that fits it."""
    found = [(next((why for why, (_, fits) in reasons.items() if fits(d)), None), d) for d in differences]
    assert [d for why, d in found if not why] == []
    assert Counter(why for why, _ in found) == {why: count for why, (count, _) in reasons.items()}


def at(format, *places, version=None):
    return lambda d: d.format == format and d.place in places and version in (None, d.version)


def test_both_have_the_same_pids(pairs):
    assert [set(pair.guide.cases) ^ set(pair.cases) for pair in pairs] == [set()] * len(pairs)
    assert sum(len(pair.cases) for pair in pairs) == 975


def is_fragment(d):
    ours, theirs = (re.sub(r"[()]", "", each).replace("]]", "]") for each in (d.ours, d.theirs))
    return d.aspect in ("status", "operand") and theirs and theirs in ours


LINES: Reasons = {
    # Faults of theirs.
    "they keep one of an element's repetitions, or merge them": (
        336,
        lambda d: d.aspect == "repeated element",
    ),
    "they run APERAK's columns and rows together": (59, lambda d: d.format == "APERAK"),
    "they have CONTRL's statuses in a table of its own": (44, lambda d: d.format == "CONTRL"),
    "they have no UNB": (50, at("MSCONS", "UNB+UNOC")),
    "they lose part of an expression at a page break": (80, is_fragment),
    "they make a line of a row that a page break cuts": (
        26,
        lambda d: d.aspect == "line" and d.place.endswith("+"),
    ),
    "they drop the status above an element's codes": (2, at("PRICAT", "IMD+C DE7009")),
    "they lose INVOIC's release": (16, at("INVOIC", "UNH+INVOIC DE0057")),
    "they lose a code that they have in FV2610": (
        7,
        lambda d: (d.version, d.aspect, d.theirs) == ("FV2604", "codes", ""),
    ),
    "they list an element that the MIG's PRI lacks": (6, at("QUOTES", "PRI+CAL DE5118")),
    "they differ in one version from both readings of the other": (
        3,
        lambda d: (
            (d.version, d.pid, d.aspect)
            in {
                ("FV2604", "13008", "operand"),
                ("FV2604", "13018", "operand"),
                ("FV2610", "17009", "operand"),
            }
        ),
    ),
    # The same rule in other words.
    "our code comes from the MIG, which has just that one": (
        208,
        lambda d: d.ours == "value" and (d.place.endswith("DE0065") or d.theirs == "E_0286"),
    ),
    # Their S2.2 is older than our corrected one of 29 June 2026. Where S2.1 has the place, it agrees with us.
    "BDEW has since moved the Verwendungszwecke into PIA": (
        44,
        at(STROM, "CCI+ZA7", "CCI+ZA8", "CCI+ZA9", "CAV+Z84", "CAV+Z85", "PIA+5 DE1131", version="FV2610"),
    ),
    "BDEW has since moved Z64 to the technische Einrichtungen": (
        23,
        at(
            STROM,
            "SEQ+ZH9",
            "CCI+Z63",
            "CAV+ZH7",
            "CCI+Z69",
            "CAV+Z64",
            "CAV+Z64 DE7111",
            "CAV+Z65 DE7111",
            version="FV2610",
        ),
    ),
    "BDEW has since corrected the expression": (
        17,
        at(STROM, "RFF+Z34", "QTY+265", "DTM+752", "DTM+Z10 DE2380", "SEQ+Z01 DE1229 Z01", version="FV2610"),
    ),
    # Errata that refuse less than either reading.
    "only they demand the location's ID in 13006": (2, at("MSCONS", "LOC+172 DE3225")),
    "E_0443 is an EBD for Strom, whatever the AHB says": (
        3,
        at("ORDRSP", "AJT+E_0441 DE1082 E_0443", "AJT+E_0441 DE1082 E_3004"),
    ),
    "a 55065's profile depends on a condition that cannot hold in its group": (2, at(STROM, "SEQ+Z21")),
    "the codes of E_0286 are valid too": (4, at("IFTSTA", "STS+Z15 DE9013")),
}


def test_the_lines_of_every_pid_agree(pairs):
    lines = [
        (pair, pid, ours, theirs)
        for pair in pairs
        for pid, case in pair.guide.cases.items()
        for ours, theirs in independent.aligned(
            list(independent.our_lines(pair.guide, case)), list(independent.their_lines(pair.cases[pid]))
        )
    ]
    assert len(lines) == 23474
    assert_explained(
        [pair.difference(*d, pid) for pair, pid, *both in lines for d in independent.compare(*both)], LINES
    )


def test_contrl_agrees_with_their_table_of_it(archive, pairs):
    table = read(archive / "contrl-ahb.json")
    guide = next(pair.guide for pair in pairs if pair.guide.format == "CONTRL")
    for column, key in enumerate(["7", "4", "UCM"]):
        for line in independent.our_lines(guide, guide.cases[key]):
            place = f"{line.group} {line.tag}".strip()
            for id, occurrences in line.elements.items():
                listed = table["codes"].get(place, {}).get(id, [])
                codes = {code for code, _, columns in listed if columns[column]}
                status = table["status"].get(f"{place} {id}", [""] * 3)[column]
                for operands in occurrences:
                    assert not codes or set(operands) - {""} == codes, (key, place, id)
                    assert operands.get("", "X") == independent.plain(status or "X"), (key, place, id)


def has_repeat(d):
    """Whether ours is one of theirs, but for some words that it has twice."""
    words = d.ours.split()
    return any(
        letters("".join(words[:start] + words[end:])) in d.theirs.split()
        for start in range(len(words))
        for end in range(start + 1, min(start + 9, len(words)) + 1)
        if letters("".join(words[start:end])) in letters("".join(words[:start] + words[end:]))
    )


WORDINGS: Reasons = {
    "errata: the source cuts it off, so it is blank": (11, lambda d: not d.ours),
    "a page break repeats some words of ours": (34, has_repeat),
    "errata: a slip of BDEW's": (4, lambda d: at(STROM, "146")(d) or at(GAS, "202")(d)),
    "errata: the source overwrites it, so it is in our own notation": (2, at(STROM, "479")),
    "they lack it": (4, lambda d: not d.theirs or d.theirs.startswith("textimahbnichtgefunden")),
    "they cut it off, or have another cell": (6, lambda d: at("APERAK", "8")(d) or at("CONTRL", "1", "3")(d)),
    "they mix the list of changes or the operands into it": (
        9,
        at(STROM, "20", "51", "244", "272", "276", "405", "407", "414", "416"),
    ),
    "BDEW has since moved the Verwendungszwecke into PIA": (1, at("ORDERS", "163", version="FV2610")),
}


def test_the_conditions_agree(pairs):
    differences, compared = [], 0
    for pair in pairs:
        wordings = independent.their_wordings(pair.folder, pair.cases)
        for key in independent.cited(pair.guide):
            if not key.endswith("P"):
                compared += 1
                ours, known = pair.guide.conditions[key], set(map(letters, wordings[key]))
                if letters(ours) not in known:
                    differences.append(pair.difference("wording", key, ours, " ".join(known)))
    assert compared == 3499
    assert_explained(differences, WORDINGS)


def test_every_package_that_is_cited_is_defined(pairs):
    """They have no packages to compare with. 1P has no precondition anywhere."""
    for pair in pairs:
        assert {key for key in independent.cited(pair.guide) if key.endswith("P")} <= {
            "1P",
            *pair.guide.packages,
        }


def test_the_longest_value_of_each_element_agrees(pairs):
    """They have one format for all the uses of a segment."""
    differences, compared = [], 0
    for pair in pairs:
        longest = defaultdict(int)
        for line in filter(None, [pair.guide.envelope, *pair.guide.root.walk()]):
            for each in (each for each in line.elements if not each.unused):
                place = f"{line.tag} {each.id}"
                longest[place] = max(longest[place], parse_format(each.format)[2])
        for place, field in pair.table("mig-field-formats")["felder"].items():
            if field.get("fmt") and place[:3] not in ("UNT", "UNZ"):
                compared += 1
                if longest[place] != parse_format(field["fmt"])[2]:
                    differences.append(pair.difference("format", place, longest[place], field["fmt"]))
    assert compared == 1471
    assert differences == []


def test_the_layouts_of_sts_agree(pairs):
    differences, compared = [], 0
    for pair in pairs:
        lines = {line.number: line for line in pair.guide.root.walk()}
        for segment in (pair.table("mig-sts-layout") or {}).get("segmente", ()):
            theirs = [(outer["st"], each) for outer in segment["komposita"] for each in outer["des"]]
            for ours, (outer, each) in zip(lines[int(segment["id"])].elements, theirs, strict=True):
                compared += 1
                assert (ours.id, ours.composite_status, ours.status) == (each["de"], outer, each["st"])
                assert each["fmt"] in ("", ours.format)
                if set(ours.codes) != set(each["codes"]):
                    only = (
                        independent.only(ours.codes, each["codes"]),
                        independent.only(each["codes"], ours.codes),
                    )
                    differences.append(pair.difference("codes", ours.id, *only))
    assert compared == 322
    assert_explained(
        differences,
        {
            "they lose UTILTS's codes, and ZZD in G1.1": (13, lambda d: not d.theirs),
            "errata: the codes of a list or an EBD are valid too": (4, at("IFTSTA", "9013")),
        },
    )
