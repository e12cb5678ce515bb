"""Builds a message for any Anwendungsfall from its rules: the least that is due, mended until it is valid."""

import re
from collections import Counter
from datetime import UTC, date, datetime
from functools import cache
from itertools import product

from makoflow.formats import EdifactError, Header, read_interchange, segment, write_interchange
from makoflow.formats.conditions.expressions import operand
from makoflow.formats.identifiers import nad_agency
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator, roots

DAYS = {"FV2604": date(2026, 5, 4), "FV2610": date(2027, 1, 4)}
SENDERS = ("9900357000003", "9800505300009")
RECEIVERS = ("9900259000002", "9800044300007")
MALO, MELO = "41373559241", "DE00056266802AO6G56M11SN51G21M24S"

_IDS = [MALO, MELO, "E1234567891", "C1234567893", "D1234567892"]
_ARTICLES = ["9991000000044", "1-02-0-001", "1-01-1", "1-01-1", "1-08-1-12345678", "1-08-1-12345678-01"]
_ARTICLES += ["1-08-1-12345678-01-1", "9991000003030-01", "1-1:1.9.0"]
_OTHERS = ["1", "2", "3", "0", "-1", "1000", "a@b.de", "+49301234", "1ESY1160123456", "1234567890123456"]
_FIRST_CHOICE = {"3207": ["DE", "AT"], "3225": _IDS, "7140": _ARTICLES, "3251": ["10115"], "9013": ["A01"]}
_DATES = {"102": "20260301", "106": "0301", "104": "01010102", "401": "0600", "501": "08001600"}
_DATES |= {"602": "2026", "610": "202603", "Z01": "01MM"}
_ENDS = ("164", "156", "Z26", "93", "159", "Z35")


def cases():
    """Each Anwendungsfall that is in force in a format version: (version, guide, key)."""
    rulebook = packs.installed()
    for version, day in DAYS.items():
        for format in dict.fromkeys(entry.format for entry in rulebook.entries):
            guide = rulebook.in_force(format, day).guide()
            yield from ((version, guide, key) for key in guide.cases)


class Line:
    """A segment in the making."""

    def __init__(self, rule, parent):
        self.rule, self.parent = rule, parent
        self.values, self.kids = {}, []

    def copy(self, parent=None):
        twin = Line(self.rule, parent)
        twin.values, twin.kids = dict(self.values), [kid.copy(twin) for kid in self.kids]
        return twin

    def lines(self):
        yield self
        for kid in sorted(self.kids, key=lambda kid: kid.rule.line.number):
            yield from kid.lines()

    def text(self):
        return _text(self.rule.line, tuple(self.values.items()))


@cache
def _text(line, values):
    elements, given = {}, dict(values)
    for index, element in enumerate(line.elements):
        elements.setdefault(element.position, []).append(given.get(index, ""))
    return segment(line.tag, *map(tuple, elements.values()))


class Draft:
    def __init__(self, guide, key, day, sender=SENDERS[0], receiver=RECEIVERS[0], parties=None):
        self.guide, self.key, self.day = guide, key, day
        self.sender, self.receiver, self.parties = sender, receiver, parties
        root, self._envelope = roots(guide, guide.cases[key], ".")
        self.root = self.add(root, None)
        pids = [rule for rule in root.walk() if rule.place == "RFF+Z13"]
        if pids and not any(line.rule in pids for line in self.lines()):
            self.reach(pids[0])

    def copy(self):
        twin = object.__new__(type(self))
        twin.__dict__ = {**self.__dict__, "root": self.root.copy()}
        return twin

    def lines(self):
        return list(self.root.lines())

    def add(self, rule, parent):
        """With the elements and segments that are due whatever else the message says."""
        line = Line(rule, parent)
        if parent:
            parent.kids.append(line)
        for index, operands in reversed(rule.usage.elements.items()):
            if rule.line.needs(index) or self.always(text for _, text in operands):
                line.values[index] = self.choices(line, index)[0]
        self.set(line, 0, line.values.get(0, ""))
        for child in rule.listed:
            if self.always(child.usage.status):
                self.add(child, line)
        return line

    def reach(self, rule):
        """The first line for that rule, added with its groups if need be."""
        if not rule.parent:
            return self.root
        group = self.reach(rule.parent)
        return next((kid for kid in group.kids if kid.rule is rule), None) or self.add(rule, group)

    def set(self, line, index, value):
        line.values[index] = value
        if line.rule.line.tag == "DTM" and index != 1 and line.values.get(1):
            line.values[1] = self.choices(line, 1)[0]

    def always(self, texts):
        operands = [operand(self.guide, text) for text in texts]
        return any(each.is_must and all(term.code for term in each.terms()) for each in operands)

    def _wants_a_melo(self, loc):
        """A Gas Meldepunkt may be either, but only a MeLo lets the Vorgang hold its MeLo and meter data."""
        statuses = (text for each in loc.parent.listed for text in each.usage.status)
        return loc.place == "LOC+172" and any("[2284]" in text for text in statuses)

    def choices(self, line, index):
        """Values that an element might take, the likeliest first."""
        rule, element = line.rule, line.rule.line.elements[index]
        party = {"MS": self.sender, "MR": self.receiver}.get(next(iter(rule.codes(0)), ""), self.sender)
        if codes := list(rule.codes(index)):
            if element.id == "3055" and rule.line.tag == "NAD" and nad_agency(party) in codes:
                return [nad_agency(party)]
            plain = [code for code, text in rule.usage.elements.get(index, ()) if code and text == "X"]
            return list(dict.fromkeys([*plain, *codes]))
        if element.id == "2380":
            return self._dates(line.values.get(0) or next(iter(rule.codes(0)), ""), line.values.get(2))
        if element.id in ("3039", "0004", "0010"):
            return [party]
        if element.id == "3225" and self._wants_a_melo(rule):
            return [MELO, MALO]
        texts = " ".join(text for _, text in rule.usage.elements.get(index, ()))
        wordings = " ".join(self.guide.conditions.get(key, "") for key in re.findall("[0-9]+", texts))
        named = re.findall(r"(?:Code|Wert:|oder) \W?([A-Z0-9][-A-Z0-9]{2,})", wordings)
        pool = [*_FIRST_CHOICE.get(element.id, ()), *_OTHERS, *_IDS, *_ARTICLES, *named]
        kind, exact, length = re.fullmatch(r"(an?|n)(\.\.)?([0-9]+)", element.format).groups()
        shape = {"an": ".", "a": "[A-Z]", "n": "[-0-9]"}[kind] + f"{{{1 if exact else length},{length}}}"
        pool.append(("A" if kind == "a" else "1") * int(length))
        return [each for each in dict.fromkeys(pool) if re.fullmatch(shape, each)]

    def _dates(self, qualifier, format):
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

    def data(self):
        application = self._envelope and self._envelope.slot("0026")
        header = Header(
            sender=self.sender,
            receiver=self.receiver,
            reference="R1",
            prepared=datetime(self.day.year, self.day.month, self.day.day, 9, tzinfo=UTC),
            application=next(iter(self._envelope.codes(application - 1))) if application else "",
        )
        return write_interchange(header, [self.text()])

    def text(self):
        return "".join(line.text() for line in self.lines())

    def problems(self):
        """Findings and warnings."""
        validator = Validator(packs.installed(), self.parties)
        try:
            interchange = read_interchange(self.data())
        except EdifactError as error:
            return [error.finding]
        [message] = interchange.messages()
        verdicts = [
            validator.check(interchange.header, message, each, self.guide) for each in message.vorgaenge()
        ]
        return [each for verdict in verdicts for each in verdict.findings + verdict.warnings]


def _mends(draft, problem):
    """Drafts that might lack that problem."""
    lines = draft.lines()
    at = min((problem.segment or 1) - 1, len(lines) - 1)
    if problem.quote is None:
        group = lines[at]
        while group:
            for rule in group.rule.listed:
                if (rule.place, rule.line.name) == (problem.place, problem.name):
                    twin = draft.copy()
                    twin.add(rule, twin.lines()[lines.index(group)])
                    yield twin
            group = group.parent
        return
    rule = lines[at].rule
    for index, element in enumerate(rule.line.elements):
        is_meant = (element.position, element.component or None) == (problem.element, problem.component)
        if is_meant or (problem.code == "Z41" and element.id == "2380"):
            for value in [*draft.choices(lines[at], index), ""]:
                twin = draft.copy()
                twin.set(twin.lines()[at], index, value)
                yield twin
        elif problem.code == "Z39" and index in rule.usage.elements and not lines[at].values.get(index):
            twin = draft.copy()
            twin.set(twin.lines()[at], index, draft.choices(lines[at], index)[-1])
            yield twin
    if not lines[at].parent:
        return
    if problem.code == "Z29" and not (problem.element and problem.value is None):
        for depth, (index, operands) in product(range(2), rule.usage.elements.items()):
            for value in draft.choices(lines[at], index)[: 12 if operands[0][0] else 3]:
                twin = draft.copy()
                line = twin.lines()[at]
                original = line.parent if depth and line.parent.parent else line
                original.parent.kids.append(again := original.copy(original.parent))
                twin.set(next(each for each in again.lines() if each.rule is rule), index, value)
                yield twin
    elif not problem.element or problem.code == "Z38" or not draft.always(rule.usage.status):
        twin = draft.copy()
        line = twin.lines()[at]
        line.parent.kids.remove(line)
        yield twin


def _further_off(draft):
    """A condition may depend on anything else: another segment being there, or another value."""
    for rule in draft.root.rule.walk():
        twin = draft.copy()
        twin.reach(rule)
        yield twin
    for at, line in enumerate(draft.lines()):
        for index in line.rule.usage.elements:
            for value in draft.choices(line, index)[:9]:
                twin = draft.copy()
                twin.set(twin.lines()[at], index, value)
                yield twin


def _best_step(candidates, problems, seen, mended_before):
    """The first candidate that is simply better, else the best one that has the first problem less often."""
    steps, before = [], Counter(each.text for each in problems)
    for draft in candidates:
        if (text := draft.text()) not in seen:
            seen.add(text)
            left = draft.problems()
            after = Counter(each.text for each in left)
            if after[problems[0].text] < before[problems[0].text]:
                cost = len(left) + sum(3 * mended_before[each] for each in after - before)
                if any(each.is_syntax and each.quote and each not in problems for each in left):
                    continue
                if cost < len(problems):
                    return draft, left
                steps.append((cost, draft, left))
    return min(steps, key=lambda each: each[0])[1:] if steps else None


def mended(draft, order=1, steps=300):
    """The draft with the fewest problems that a walk from mend to mend comes by, and those problems."""
    best = draft, problems = draft, draft.problems()
    seen, history = {draft.text()}, Counter()
    while problems and (steps := steps - 1):
        problems = problems[::order]
        step = _best_step(_mends(draft, problems[0]), problems, seen, history)
        if not (step := step or _best_step(_further_off(draft), problems, seen, history)):
            break
        history[problems[0].text] += 1
        draft, problems = step
        best = min(best, step, key=lambda each: len(each[1]))
    return best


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
