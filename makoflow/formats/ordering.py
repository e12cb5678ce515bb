"""Puts a UTILMD's locations and parties into the MIG's order. Any order is valid, but some readers insist."""

import re
from collections.abc import Mapping
from functools import cache

from makoflow.formats.rules.model import Guide
from makoflow.formats.syntax import ELEMENT, SEGMENT

_LOCATIONS = re.compile(f"(?:{SEGMENT}LOC[^{SEGMENT}]*){{2,}}")
_OWN_NAD = re.compile(f"{SEGMENT}NAD{ELEMENT}(?!M[SR]{ELEMENT})")


def in_mig_order(text: str, guide: Guide) -> str:
    """`text` has one Vorgang, which ends with its NAD groups."""
    text = _LOCATIONS.sub(lambda run: _sorted(run[0], "LOC", guide), text)
    first = _OWN_NAD.search(text)
    return text[: first.start()] + _sorted(text[first.start() :], "NAD", guide) if first else text


def _sorted(text: str, tag: str, guide: Guide) -> str:
    opener, ranks = f"{SEGMENT}{tag}{ELEMENT}", _ranks(guide, tag)
    groups = sorted(text.split(opener)[1:], key=lambda group: ranks.get(group.partition(ELEMENT)[0], 0))
    return opener + opener.join(groups)


@cache
def _ranks(guide: Guide, tag: str) -> Mapping[str, int]:
    lines = (line for line in guide.root.walk() if line.tag == tag)
    return {code: line.number for line in lines for code in line.elements[0].codes}
