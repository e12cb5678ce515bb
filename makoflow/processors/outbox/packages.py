"""The codes that keep a Vorgang out of a bundle.

A package such as `[1P0..1]` limits how often a code is used. Where its segment comes once in a Vorgang
anyway, a receiver may look further for something to count, and so count over all Vorgänge of the message.
"""

import re
from collections.abc import Iterator
from functools import cache

from makoflow.formats.rules.model import Segment, UseCase
from makoflow.formats.rules.packs import Rulebook
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE

_BOUNDED = re.compile(r"[0-9]P\s*[0-9]+\.\.[0-9]")


@cache
def limited_codes(rulebook: Rulebook, release: str, pid: str) -> re.Pattern[str] | None:
    """Finds them in the plain text of a UTILMD."""
    guides = [
        each.guide()
        for each in rulebook.entries
        if each.format.startswith("UTILMD") and each.release == release
    ]
    patterns = {
        pattern
        for guide in guides
        if (case := guide.cases.get(pid))
        for vorgang in guide.root.children
        if vorgang.tag == "IDE"
        for pattern in _patterns(vorgang, case)
    }
    return re.compile("|".join(patterns)) if patterns else None


def _patterns(group: Segment, case: UseCase) -> Iterator[str]:
    for line in group.children:
        if line.repeats == 1 and (usage := case.lines.get(line.number)):
            for index, operands in usage.elements.items():
                element = line.elements[index]
                before = f"(?:[^{SEGMENT}{ELEMENT}]*{ELEMENT}){{{element.position - 1}}}"
                before += f"(?:{VALUE}*{COMPONENT}){{{max(element.component - 1, 0)}}}"
                for code, operand in operands:
                    if _BOUNDED.search(operand):
                        yield f"{SEGMENT}{line.tag}{ELEMENT}{before}{re.escape(code)}(?!{VALUE})"
            yield from _patterns(line, case)
