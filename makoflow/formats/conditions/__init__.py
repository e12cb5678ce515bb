"""The AHB's conditions are German prose. This reads them by a small grammar of their wording.

Each reader takes a sentence only if it understands every word. What none takes is unknown, and what is
unknown never refuses a message.
"""

import re
from collections.abc import Callable
from functools import cache

from makoflow.formats.conditions import (
    comparisons,
    formats,
    formulas,
    parties,
    periods,
    premises,
    relations,
    repeats,
)
from makoflow.formats.conditions.meaning import Constraint, Meaning, unknown
from makoflow.formats.conditions.wording import normalise
from makoflow.formats.rules.model import Guide

_HINTS = range(500, 900)
_READERS: list[Callable[[Guide, str], Meaning | None]] = [
    each.read for each in (parties, periods, formulas, repeats, relations, comparisons, premises)
]
# It limits the value, and so says nothing on whether there must be one.
_LIMITS_THE_VALUE = re.compile(
    r"(?:Es|Zulässig) (?:sind|ist)|Erlaubte |Bis auf |Der |Das |Wert |Messprodukt|A-Code|Nur MP-ID|MP-ID "
    r"|Sich |In jedem |Angabe der |\w+nummer aus |je UNB |Format|Wenn [^,]*, dann sind nur"
)


@cache
def meaning_of(guide: Guide, key: str) -> Meaning:
    if key in formats.MIDNIGHTS:
        return formats.MIDNIGHTS[key]
    given = guide.conditions.get(key, "")
    if given.startswith("Hinweis") or (key.isdigit() and int(key) in _HINTS):
        return Meaning()
    if meaning := formats.read(given):
        return meaning
    text = normalise(given)
    for read in _READERS:
        if meaning := read(guide, text):
            return meaning
    if _LIMITS_THE_VALUE.match(text):
        return Meaning(constraints=(Constraint(unknown, "Z39", ""),), decided="no")
    return Meaning(unknown, decided="no", pairs=True)
