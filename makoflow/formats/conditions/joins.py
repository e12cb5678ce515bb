"""Phrases that pair two groups of a Vorgang: the same Zeitraum, location, device or kind of data."""

import re
from collections.abc import Callable

from msgspec import Struct

from makoflow.formats.validation.tree import Node, Rule


class Key(Struct, frozen=True):
    """Where a group keeps the value: by tag, the qualifiers (none for any) and the data element."""

    places: tuple[tuple[str, tuple[str, ...], str], ...]

    def reader(self, group: Rule) -> Callable[[Node], str | None] | None:
        for rule in group.walk():
            for tag, qualifiers, element in self.places:
                fits = rule.line.tag == tag and (not qualifiers or {*qualifiers} & {*rule.codes(0)})
                if fits and (slot := rule.slot(element)):
                    path = group.path_to(rule)
                    return lambda node: next((each.values[slot] for each in node.below(path)), None) or None
        return None


class _Quality(Key, frozen=True):
    """Valid, expected, present or informative data. Each kind of SG8 has codes of its own for these."""

    def reader(self, group: Rule) -> Callable[[Node], str | None] | None:
        names = group.line.elements[0].codes.items()
        kinds = {code: re.match("Erwart|Im System|Informativ|", name) for code, name in names}
        return lambda node: kind[0] if (kind := kinds.get(node.values[1])) else None


ZEITRAUM = Key((("SEQ", (), "1050"), ("LOC", (), "3224"), ("RFF", ("Z47", "Z48", "Z49"), "1156")))
_QUALITY = _Quality(())
_MALO = Key((("RFF", ("Z16", "Z18", "Z50"), "1154"),))
_DEVICE = Key((("RFF", ("MG", "Z11"), "1154"), ("CAV", ("Z30",), "7110")))
_OBJEKTCODE = Key((("RFF", ("Z33",), "1154"),))
_BUENDEL = Key((("RFF", ("Z33",), "1156"),))
_MELDEPUNKT = Key((("LOC", ("172",), "3225"),))
NACHRICHT = Key((("RFF", ("ACW",), "1154"),))
ABOUT = Key((("RFF", ("Z46",), "1154"), *_MELDEPUNKT.places))
"""The Zeitraum or Meldepunkt that a group names as its subject."""

_SEQ = r"SG8 SEQ(?:\+[\w/]+)?"
_AND = "(?:, )?(?:(?:und|sowie|mit) )*"
_PHRASES = [
    (re.compile(pattern), key)
    for pattern, key in (
        (
            f"{_AND}(?:derselben|identischer|gleicher) Zeitraum-ID"
            f"(?: (?:im|aus dem)(?: {_SEQ})? DE(?:1050|3224))?"
            r"(?: dieser SG8| wie in diese[mr] SG8(?: SEQ)?| wie im DE3224 dieses Segments)?",
            ZEITRAUM,
        ),
        (r"in dieser SG8 im SEQ\S+ im DE1050 eine Zeitraum-ID angegeben wird, wie", ZEITRAUM),
        (f"die Zeitraum-ID im DE1050 dieser {_SEQ}, welche mit der Zeitraum-ID", ZEITRAUM),
        ("identisch ist und in deren SG", ZEITRAUM),
        (rf"die Marktlokations-ID im SG8 RFF\+Z18 derselben {_SEQ}", ZEITRAUM),
        ("mit demselben Meldepunkt", _MELDEPUNKT),
        (r"in dieser SG15 STS das SG15 RFF\+ACW|identisch mit dem SG15 RFF\+ACW", NACHRICHT),
        (r"wie in dieser SG8 im DE1050 des SEQ\+\w+", ZEITRAUM),
        (f"{_AND}identische[mnr] (?:Codes?|Qualität) im DE1229(?: de[sr] {_SEQ})?", _QUALITY),
        (
            r"mit dem RFF\+Z18 auf die gleiche ID einer Marktlokation"
            r"(?: referenziert wie das RFF\+Z18 in dieser SG8)?",
            _MALO,
        ),
        (rf"auf die gleiche Marktlokation-ID mit dem RFF\+Z18 referenziert wie dieses {_SEQ}", _MALO),
        (r"das RFF\+\w+ aus dieser SG[68] auf das gleiche SG5 LOC\+Z16, wie ein RFF\+Z18 aus", _MALO),
        (r"mit der gleichen ID im SG8 RFF\+Z18 wie in diesem SG8", _MALO),
        (r"mit dem SG8 RFF\+MG(?:/Z11)? auf die gleiche Identifikation/Nummer des Gerätes", _DEVICE),
        (r"für die in diesem RFF DE1154 genannte Gerätenummer eines Zählers", _DEVICE),
        (r"der in diesem RFF DE1154 genannte Gerätenummer des Zählers", _DEVICE),
        (rf"der Objektcode im RFF\+Z33 im DE1154 derselben {_SEQ}", _OBJEKTCODE),
        (r"mit derselben fortlaufenden Nummer(?: im DE1156 des SG8 RFF)?", _BUENDEL),
    )
]


def extract(text: str) -> tuple[str, list[Key]]:
    """The sentence without those phrases, and their keys."""
    keys = []
    for phrase, key in _PHRASES:
        text, found = phrase.subn(" ", text)
        if found and key not in keys:
            keys.append(key)
    return " ".join(text.split()), keys
