"""A valid message for any Anwendungsfall."""

from datetime import date
from itertools import product

from makoflow.formats.rules import packs
from makoflow.manual.draft import RECEIVERS, SENDERS, Draft
from makoflow.manual.mending import mended

DAYS = {"FV2604": date(2026, 5, 4), "FV2610": date(2027, 1, 4)}


def cases():
    """Each Anwendungsfall that is in force in a format version: (version, guide, key)."""
    rulebook = packs.installed()
    for version, day in DAYS.items():
        for format in dict.fromkeys(entry.format for entry in rulebook.entries):
            guide = rulebook.in_force(format, day).guide()
            yield from ((version, guide, key) for key in guide.cases)


def generate(guide, key, day, full=False):
    """A valid draft. With `full` it has every segment that can be there together with the others."""
    attempts = []
    for (sender, receiver), order in product(((0, 0), (1, 1), (0, 1), (1, 0)), (1, -1)):
        draft = Draft(guide, key, day, SENDERS[sender], RECEIVERS[receiver])
        for rule in draft.root.rule.walk() if full else ():
            draft.reach(rule)
        if not any(each.place.startswith("NAD+M") and each.code != "Z29" for each in draft.problems()):
            attempts.append(mended(draft, order))
            if not attempts[-1][1]:
                return attempts[-1][0]
    draft, problems = min(attempts or [mended(draft)], key=lambda each: len(each[1]))
    raise AssertionError(f"{guide.format} {key}: {problems[0]}\n{draft.data()}")
