"""The typed fields with which an ERP might make any call of any row, generated from the AHB."""

import json
from datetime import date
from functools import cache

import msgspec

from makoflow.formats import Parties, read_interchange
from makoflow.formats.identifiers import is_malo
from makoflow.formats.rules import packs
from tests.formats.generator import MALO, MELO, Draft, mended

DAY = date(2027, 1, 4)
ROLES = ("LF", "NB", "MSB", "ÜNB", "ESA", "LPB", "BKV", "BIKO", "MGV", "KN", "BTR")
PARTIES = {
    (side, sparte, role): f"{'99' if sparte == 'strom' else '98'}0{side}{index:08}0"
    for side in (0, 1)
    for sparte in ("strom", "gas")
    for index, role in enumerate(ROLES)
}
_KNOWN = Parties(
    {mp_id: [role] for (_, _, role), mp_id in PARTIES.items()},
    {mp_id: sparte for (_, sparte, _), mp_id in PARTIES.items()},
)
# The data elements that hold each field's code.
_ELEMENTS = {
    "kategorie": ("1001",), "grund": ("9013",), "ergaenzung": ("9013",), "status": ("4405",),
    "status_art": ("9015",), "abonnement": ("7081",), "tree": ("1131", "1082"),
}  # fmt: skip
_ENDS = ("164", "156", "Z26", "Z35", "472")


class _Pinned(Draft):
    """Keeps to the given codes, and prefers dates that leave every lead time."""

    def __init__(self, pins, *arguments):
        self.pins = dict(pins)
        super().__init__(*arguments)

    def choices(self, line, index):
        choices, element = super().choices(line, index), line.rule.line.elements[index]
        is_code = (
            element.id in ("9013", "4465") and not line.rule.codes(index) and line.rule.place != "STS+Z35"
        )
        if is_code and "code" in self.pins:
            return [self.pins["code"]]
        pinned = [value for name, value in self.pins.items() if element.id in _ELEMENTS.get(name, ())]
        return [each for each in choices if each in pinned] or choices

    def _dates(self, qualifier, format):
        if format != "303" or qualifier == "137":
            return super()._dates(qualifier, format)
        day = "202707" if qualifier in _ENDS else "202706"
        first = [f"{day}010400+00"] if self.sender.startswith("98") else []
        return [
            *first,
            "202706302200+00" if qualifier in _ENDS else "202705312200+00",
            *super()._dates(qualifier, format),
        ]


@cache
def _sample(declaration, sender, receiver, pins):
    guide = packs.installed().in_force(declaration.format, DAY).guide()
    for order in (1, -1):
        draft, problems = mended(_Pinned(pins, guide, declaration.name, DAY, sender, receiver, _KNOWN), order)
        if not problems:
            [message] = read_interchange(draft.data()).messages()
            return msgspec.json.encode(
                declaration.read_vorgang(message, next(message.vorgaenge()))[0]
            ).decode()
    raise AssertionError(f"no {declaration.name} with {pins}: {problems[0]}")


def malo_number(number):
    return next(filter(is_malo, (f"5{number:09}{digit}" for digit in range(10))))


def melo_number(number):
    return f"{MELO[:13]}{number:020}"


def sample(declaration, sender, receiver, place, **pins):
    """A whole valid message about the location with the number `place`."""
    text = _sample(declaration, sender, receiver, tuple(sorted(pins.items())))
    fields = json.loads(text.replace(MALO, malo_number(place)).replace(MELO, melo_number(place)))
    return {name: value for name, value in fields.items() if value not in (None, [])}
