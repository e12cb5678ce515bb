"""How many of the AHB's conditions we decide."""

import re
from collections.abc import Iterable

from msgspec import Struct

from makoflow.formats.conditions import meaning_of
from makoflow.formats.rules.packs import Entry

KINDS = {
    "segment": "requirements that name a segment, group or data element",
    "other": "requirements that need the sender's knowledge or a code list",
    "format": "formats",
    "repeat": "repetitions",
}
_NAMES_A_SEGMENT = re.compile(r"\b(?:[A-Z]{3}\+|SG[0-9]|DE[0-9]{4})")
_BEST_LAST = ("no", "roles", "message")


class Wording(Struct, frozen=True):
    text: str
    kind: str
    """A key of KINDS."""
    decided: str
    """By the `message`, with the parties' `roles`, or `no`."""
    format: str
    release: str
    key: str
    """Its number in that release's AHB."""


def coverage(entries: Iterable[Entry]) -> list[Wording]:
    """Each wording once, however many AHBs have it and wherever a column breaks it. Hints are left out."""
    found: dict[str, Wording] = {}
    for entry in entries:
        guide = entry.guide()
        for key, text in guide.conditions.items():
            meaning = meaning_of(guide, key)
            if key.isdigit() and (meaning.premise or meaning.constraints):
                new = Wording(text, _kind(int(key), text), meaning.decided, entry.format, entry.release, key)
                same = "".join(text.split())
                found[same] = max(new, found.get(same, new), key=lambda each: _BEST_LAST.index(each.decided))
    return list(found.values())


def _kind(number: int, text: str) -> str:
    if number >= 900:
        return "format" if number < 1000 else "repeat"
    return "segment" if _NAMES_A_SEGMENT.search(text) else "other"
