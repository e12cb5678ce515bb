"""A whole valid message of a PID, as the fields of its struct."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date
from functools import lru_cache
from typing import Any

import msgspec

from makoflow.errors import Refusal
from makoflow.formats import Declaration, InvalidMessage, Parties, read_interchange
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Rule
from makoflow.fristen import berlin_day
from makoflow.manual.draft import Draft, Line
from makoflow.manual.mending import mended
from makoflow.manual.samples import MALO, MELO, Json, Samples, filled, sparte_of
from makoflow.workflow import Context

Pins = tuple[tuple[str, str], ...]
_Party = tuple[str, ...]
"""An MP-ID, and its role if that is known."""

_MENDS = 100

# The data elements that hold each field's code.
_ELEMENTS = {
    "kategorie": ("1001",), "grund": ("9013",), "ergaenzung": ("9013",), "status": ("4405",),
    "status_art": ("9015",), "abonnement": ("7081",), "tree": ("1131", "1082"),
}  # fmt: skip
PINNABLE = (*_ELEMENTS, "code")
_ENDS = ("164", "156", "Z26", "Z35", "472")
_BY_CONDITION = {
    "950": MALO, "951": MELO, "960": "E1234567891", "961": "C1234567893", "922": "D1234567892",
    "939": "service@example.org", "940": "+49301234567", "942": "9991000000044",
}  # fmt: skip
"""The AHBs' conditions on a value's format have the same numbers in every format."""
_BY_ELEMENT = {
    "3036": "Muster", "3412": "Service", "3042": "Hauptstraße 1", "3164": "Berlin", "4440": "Text",
}  # fmt: skip
_PAST = "495"
"""The condition that a time is not after the message's own."""


class Pinned(Draft):
    """Keeps to the given codes, and prefers dates that leave every lead time."""

    def __init__(
        self, pins: Pins, guide: Guide, key: str, day: date, sender: str, receiver: str, parties: Parties
    ) -> None:
        self.pins = dict(pins)
        self.samples = Samples(parties.sparten[sender], day)
        super().__init__(guide, key, day, sender, receiver, parties)

    def choices(self, line: Line, index: int) -> list[str]:
        choices, element = super().choices(line, index), line.rule.line.elements[index]
        is_code = (
            element.id in ("9013", "4465") and not line.rule.codes(index) and line.rule.place != "STS+Z35"
        )
        if is_code and "code" in self.pins:
            return [self.pins["code"]]
        pinned = [value for name, value in self.pins.items() if element.id in _ELEMENTS.get(name, ())]
        return [each for each in choices if each in pinned] or choices

    def _dates(self, qualifier: str, format: str) -> list[str]:
        if format != "303" or qualifier == "137":
            return super()._dates(qualifier, format)
        day = self.samples.ende if qualifier in _ENDS else self.samples.beginn
        return [*self._starts_of(day, format), *super()._dates(qualifier, format)]

    def _starts_of(self, day: date, format: str) -> list[str]:
        seconds = "%S" * (format == "304")
        return [each.astimezone(UTC).strftime(f"%Y%m%d%H%M{seconds}+00") for each in self.samples.starts(day)]


class Plausible(Pinned):
    """Prefers values that a reader knows for what they are. Most of them also spare a mend."""

    routines = False

    def set(self, line: Line, index: int, value: str) -> None:
        super().set(line, index, value)
        if line.rule.line.tag == "COM" and index:
            line.values[0] = _BY_CONDITION["939" if value == "EM" else "940"]

    def _wants_a_melo(self, loc: Rule) -> bool:
        return False

    def choices(self, line: Line, index: int) -> list[str]:
        choices, element = super().choices(line, index), line.rule.line.elements[index]
        if line.rule.codes(index):
            return choices
        operands = line.usage.elements.get(index, ())
        conditions = re.findall(r"\[(\d+)]", " ".join(text for _, text in operands))
        if element.id == "2380":
            first = self._recent(line, _PAST in conditions)
        elif line.rule.place == "RFF+AUU":
            # A version is a time, though the AHB gives it no format.
            first = self._starts_of(self.samples.this_month, "304")
        else:
            first = [_BY_CONDITION[each] for each in conditions if each in _BY_CONDITION]
            first += [_BY_ELEMENT[element.id]] if element.id in _BY_ELEMENT else []
        return list(dict.fromkeys([*first, *choices]))

    def _recent(self, line: Line, is_past: bool) -> list[str]:
        qualifier, format = line.values.get(0) or next(iter(line.rule.codes(0)), ""), line.values.get(2)
        samples = self.samples
        if format in ("602", "610"):
            return [samples.last_month.strftime("%Y%m" if format == "610" else "%Y")]
        if format not in ("102", "303", "304") or qualifier == "137":
            return []
        days = [(samples.beginn, samples.ende), (samples.last_month, samples.this_month)]
        days = days[::-1] if is_past else days
        chosen = [each[qualifier in _ENDS] for each in days]
        if format == "102":
            return [f"{each:%Y%m%d}" for each in chosen]
        return [start for each in chosen for start in self._starts_of(each, format)]


def specimen(declaration: Declaration[Any], draft: Draft, steps: int = 300) -> Json:
    """Raises `InvalidMessage` if that many mends do not make the draft valid."""
    for order in (1, -1):
        done, problems = mended(draft, order, steps)
        if not problems:
            [message] = read_interchange(done.data()).messages()
            read = declaration.read_vorgang(message, next(message.vorgaenge()))[0]
            fields: Json = msgspec.json.decode(msgspec.json.encode(read))
            return fields
    raise InvalidMessage(declaration.name, problems)


def example_of(message: Declaration[Any], context: Context, pins: Mapping[str, str]) -> Json:
    """From the context's party to its partner, each in its first role. Empty if none is found."""
    sender, receiver = (context.party, *context.roles[:1]), (context.partner, *context.partner_roles)[:2]
    guide, day = context.rules.guide(message.format), berlin_day(context.at)
    return _example(message, guide, day, sender, receiver, tuple(sorted(pins.items())))


@lru_cache(maxsize=1024)
def _example(
    message: Declaration[Any], guide: Guide, day: date, sender: _Party, receiver: _Party, pins: Pins
) -> Json:
    """Many rows share a PID, such as the Stornierung's."""
    roles = {mp_id: roles for mp_id, *roles in (sender, receiver) if roles}
    known = Parties(roles, {mp_id: sparte_of(mp_id) for mp_id, *_ in (sender, receiver)})
    if message.name in guide.cases:
        with suppress(Refusal):
            draft = Plausible(pins, guide, message.name, day, sender[0], receiver[0], known)
            return filled(specimen(message, draft, _MENDS))
    return {}
