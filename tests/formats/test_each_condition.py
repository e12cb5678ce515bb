"""Each condition that we decide is put alone where the AHB cites it, and a message then violates it."""

import re
from collections import Counter, defaultdict
from functools import cache

import pytest

from makoflow.formats.conditions import meaning_of
from makoflow.formats.conditions.coverage import coverage
from makoflow.formats.rules import packs
from makoflow.formats.rules.model import FORMATS
from tests.formats.violations import search, sites

# By format and number, those that the search cannot break, and why.
UNBROKEN = {
    ("MSCONS", "918"): "it stands on UNB; test_validation.py breaks it",
    ("UTILMD Strom", "910"): "any number keeps it, and the MIG already demands one",
    ("UTILTS", "964"): "no HHMM is below 0000",
    ("UTILTS", "2001"): "the MIG allows that segment only once anyway",
    ("PARTIN", "2"): "it is never false; test_conditions.py has it",
    **dict.fromkeys(
        [("ORDERS", "80"), ("PARTIN", "34"), *[("UTILMD Strom", key) for key in ("204", "409", "431")]],
        "it takes too many steps; test_conditions.py breaks it",
    ),
}


@cache
def wordings():
    return coverage(packs.installed().entries)


@cache
def places():
    """Where each wording is cited, the newest guide first."""
    found = defaultdict(list)
    for entry in reversed(packs.installed().entries):
        guide = entry.guide()
        for key, text in guide.conditions.items():
            found["".join(text.split())].append((guide, key))
    return found


def outcomes(wording):
    decided = [each for each in places()["".join(wording.text.split())] if meaning_of(*each).decided != "no"]
    cited = [(guide, key, site) for guide, key in decided for site in sites(guide, key)[:8]][:10]
    for trials in (60, 400, 2500):
        for each in cited:
            if "violates" in (found := search(*each, trials)):
                return "both" if "keeps" in found else "violated"
    return "unbroken" if cited else "never cited"


@pytest.mark.parametrize("format", FORMATS)
def test_each_decided_condition_has_a_message_that_violates_it(format):
    decided = [each for each in wordings() if each.format == format and each.decided != "no"]
    results = {each: outcomes(each) for each in decided if (format, each.key) not in UNBROKEN}
    assert [each.key for each, result in results.items() if result == "unbroken"] == []
    counts = Counter(results.values())
    assert counts["never cited"] <= 2
    # A condition that every message violates would pass the first assertion.
    assert counts["both"] >= 0.5 * len(results)


def test_at_least_800_of_the_conditions_that_name_a_segment_are_decided():
    named = [each for each in wordings() if each.kind == "segment"]
    with_qualifier = [each for each in named if re.search(r"[A-Z]{3}\+", each.text)]
    assert sum(each.decided == "message" for each in named) >= 930
    assert sum(each.decided != "no" for each in with_qualifier) >= 800
