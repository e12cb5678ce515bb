"""A message of any Anwendungsfall in the making, at first with only what its AHB always wants."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from operator import attrgetter
from typing import Self, cast

from makoflow.formats import (
    EdifactError,
    Finding,
    Header,
    Parties,
    open_interchange,
    segment,
    write_interchange,
)
from makoflow.formats.conditions.expressions import operand
from makoflow.formats.identifiers import nad_agency
from makoflow.formats.rules import packs
from makoflow.formats.rules.model import Guide, Segment, Usage
from makoflow.formats.validation.tree import Rule
from makoflow.formats.validation.validator import Validator, roots
from makoflow.manual.samples import MALO, MELO

SENDERS = ("9900357000003", "9800505300009")
RECEIVERS = ("9900259000002", "9800044300007")

_IDS = [MALO, MELO, "E1234567891", "C1234567893", "D1234567892"]
_ARTICLES = ["9991000000044", "1-02-0-001", "1-01-1", "1-01-1", "1-08-1-12345678", "1-08-1-12345678-01"]
_ARTICLES += ["1-08-1-12345678-01-1", "9991000003030-01", "1-1:1.9.0"]
_OTHERS = ["1", "2", "3", "0", "-1", "1000", "a@b.de", "+49301234", "1ESY1160123456", "1234567890123456"]
_FIRST_CHOICE = {"3207": ["DE", "AT"], "3225": _IDS, "7140": _ARTICLES, "3251": ["10115"], "9013": ["A01"]}
_DATES = {"102": "20260301", "106": "0301", "104": "01010102", "401": "0600", "501": "08001600"}
_DATES |= {"602": "2026", "610": "202603", "Z01": "01MM"}
_ENDS = ("164", "156", "Z26", "93", "159", "Z35")
_NUMBER = attrgetter("rule.line.number")


class Line:
    """A segment in the making."""

    def __init__(self, rule: Rule, parent: Line | None) -> None:
        self.rule, self.parent = rule, parent
        self.usage = cast(Usage, rule.usage)
        self.values: dict[int, str] = {}
        self.kids: list[Line] = []

    def copy(self, parent: Line | None = None) -> Line:
        twin = Line(self.rule, parent)
        twin.values, twin.kids = dict(self.values), [kid.copy(twin) for kid in self.kids]
        return twin

    def lines(self) -> list[Line]:
        found = [self]
        for kid in sorted(self.kids, key=_NUMBER):
            found += kid.lines() if kid.kids else (kid,)
        return found

    def text(self) -> str:
        return _text(self.rule.line, tuple(self.values.items()))


@lru_cache(maxsize=2**14)
def _text(line: Segment, values: tuple[tuple[int, str], ...]) -> str:
    elements: dict[int, list[str]] = {}
    given = dict(values)
    for index, element in enumerate(line.elements):
        elements.setdefault(element.position, []).append(given.get(index, ""))
    return segment(line.tag, *map(tuple, elements.values()))


@cache
def _is_unconditional(guide: Guide, text: str) -> bool:
    parsed = operand(guide, text)
    return parsed.is_must and all(term.code for term in parsed.terms())


@cache
def _free_values(guide: Guide, element: str, format: str, texts: str) -> list[str]:
    """For an element without codes, whose conditions are `texts`."""
    wordings = " ".join(guide.conditions.get(key, "") for key in re.findall("[0-9]+", texts))
    named = re.findall(r"(?:Code|Wert:|oder) \W?([A-Z0-9][-A-Z0-9]{2,})", wordings)
    pool = [*_FIRST_CHOICE.get(element, ()), *_OTHERS, *_IDS, *_ARTICLES, *named]
    [(kind, exact, length)] = re.findall(r"(an?|n)(\.\.)?([0-9]+)", format)
    shape = {"an": ".", "a": "[A-Z]", "n": "[-0-9]"}[kind] + f"{{{1 if exact else length},{length}}}"
    pool.append(("A" if kind == "a" else "1") * int(length))
    return [each for each in dict.fromkeys(pool) if re.fullmatch(shape, each)]


class Draft:
    routines = True
    """Whether the validator learns each shape that it accepts, which pays only if that comes again."""

    def __init__(
        self,
        guide: Guide,
        key: str,
        day: date,
        sender: str = SENDERS[0],
        receiver: str = RECEIVERS[0],
        parties: Parties | None = None,
    ) -> None:
        self.guide, self.key, self.day = guide, key, day
        self.sender, self.receiver, self.parties = sender, receiver, parties
        root, self._envelope = roots(guide, guide.cases[key], ".")
        self.root = self.add(root, None)
        pids = [rule for rule in root.walk() if rule.place == "RFF+Z13"]
        if pids and not any(line.rule in pids for line in self.lines()):
            self.reach(pids[0])

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = {**self.__dict__, "root": self.root.copy()}
        return twin

    def lines(self) -> list[Line]:
        return self.root.lines()

    def add(self, rule: Rule, parent: Line | None) -> Line:
        """With the elements and segments that are due whatever else the message says."""
        line = Line(rule, parent)
        if parent:
            parent.kids.append(line)
        for index, operands in reversed(list(line.usage.elements.items())):
            if rule.line.needs(index) or self.always(text for _, text in operands):
                line.values[index] = self.choices(line, index)[0]
        self.set(line, 0, line.values.get(0, ""))
        for child in rule.listed:
            if child.usage and self.always(child.usage.status):
                self.add(child, line)
        return line

    def reach(self, rule: Rule) -> Line:
        """The first line for that rule, added with its groups if need be."""
        if not rule.parent:
            return self.root
        group = self.reach(rule.parent)
        return next((kid for kid in group.kids if kid.rule is rule), None) or self.add(rule, group)

    def set(self, line: Line, index: int, value: str) -> None:
        line.values[index] = value
        if line.rule.line.tag == "DTM" and index != 1 and line.values.get(1):
            line.values[1] = self.choices(line, 1)[0]

    def always(self, texts: Iterable[str]) -> bool:
        return any(_is_unconditional(self.guide, text) for text in texts)

    def _wants_a_melo(self, loc: Rule) -> bool:
        """A Gas Meldepunkt may be either, but only a MeLo lets the Vorgang hold its MeLo and meter data."""
        siblings = loc.parent.listed if loc.parent else []
        statuses = (text for each in siblings if each.usage for text in each.usage.status)
        return loc.place == "LOC+172" and any("[2284]" in text for text in statuses)

    def choices(self, line: Line, index: int) -> list[str]:
        """Values that an element might take, the likeliest first."""
        rule, element = line.rule, line.rule.line.elements[index]
        party = {"MS": self.sender, "MR": self.receiver}.get(next(iter(rule.codes(0)), ""), self.sender)
        if codes := list(rule.codes(index)):
            if element.id == "3055" and rule.line.tag == "NAD" and nad_agency(party) in codes:
                return [nad_agency(party)]
            plain = [code for code, text in line.usage.elements.get(index, ()) if code and text == "X"]
            return list(dict.fromkeys([*plain, *codes]))
        if element.id == "2380":
            return self._dates(line.values.get(0) or next(iter(rule.codes(0)), ""), line.values.get(2, ""))
        if element.id in ("3039", "0004", "0010"):
            return [party]
        if element.id == "3225" and self._wants_a_melo(rule):
            return [MELO, MALO]
        texts = " ".join(text for _, text in line.usage.elements.get(index, ()))
        return list(_free_values(self.guide, element.id, element.format, texts))

    def _dates(self, qualifier: str, format: str) -> list[str]:
        if format not in ("303", "304"):
            return [_DATES.get(format, "1")]
        if qualifier == "137":
            return [f"{self.day:%Y%m%d}0900+00", "202612310900+00"]
        day = "20260228" if qualifier in _ENDS else "20260131"
        midnight = f"{self.day:%Y%m%d}{23 if self.day.month == 1 else 22}00"
        times = [
            f"{day}2300",
            f"{day}0500",
            "202512312300",
            "202612312300",
            "202702282300",
            midnight,
            "201412312300",
        ]
        return [time + "00" * (format == "304") + "+00" for time in times]

    def data(self) -> bytes:
        envelope = self._envelope
        slot = envelope and envelope.slot("0026")
        header = Header(
            sender=self.sender,
            receiver=self.receiver,
            reference="R1",
            prepared=datetime(self.day.year, self.day.month, self.day.day, 9, tzinfo=UTC),
            application=next(iter(envelope.codes(slot - 1))) if envelope and slot else "",
        )
        return write_interchange(header, [self.text()])

    def text(self) -> str:
        return "".join(line.text() for line in self.lines())

    def problems(self) -> list[Finding]:
        """Findings and warnings."""
        validator = Validator(packs.installed(), self.parties, routines=self.routines)
        try:
            interchange = open_interchange(self.data())
            [message] = interchange.messages()
            vorgaenge = list(message.vorgaenge())
        except EdifactError as error:
            return [error.finding]
        verdicts = [validator.check(interchange.header, message, each, self.guide) for each in vorgaenge]
        return [each for verdict in verdicts for each in verdict.findings + verdict.warnings]
