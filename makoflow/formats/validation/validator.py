"""Chooses the rules for a message, and gives the verdict on each of its Vorgänge."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.findings import CHECK_DIGIT, SURPLUS, Finding
from makoflow.formats.identifiers import mp_id_check_digit_holds
from makoflow.formats.reader import Message, Vorgang
from makoflow.formats.rules.model import TYPES, Guide, UseCase, format_of
from makoflow.formats.rules.packs import Rulebook
from makoflow.formats.series import Series, scan
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, EdifactError, Header, error_at
from makoflow.formats.validation.tree import Enough, Node, Parties, Rule, Tree
from makoflow.formats.validation.walk import DERAILED, grow
from makoflow.formats.writer import unb

_MOST_VALUES = 9999
_ACTION = re.compile(f"{SEGMENT}UCI(?:{ELEMENT}[^{SEGMENT}{ELEMENT}]*){{3}}{ELEMENT}7(?![0-9])")


class Verdict(Struct):
    findings: list[Finding]
    """If one `is_syntax`, the whole interchange is refused. Otherwise any refuses this Vorgang."""
    warnings: list[Finding]
    """We accept a message that has these, but send none."""
    series: Sequence[Series] = ()


class Validator:
    def __init__(self, rulebook: Rulebook, parties: Parties | None = None) -> None:
        self.rulebook = rulebook
        self._parties = parties or Parties()
        self._guides: dict[tuple[str, str, date], Guide] = {}

    def guide(self, message: Message, day: date) -> Guide:
        """Raises an `EdifactError` unless the message's release is in force on that Berlin date."""
        if guide := self._guides.get((message.type, message.release, day)):
            return guide
        format = format_of(message.type, message.release)
        entry = self.rulebook.in_force(format, day)
        if entry and entry.release == message.release:
            self._guides[message.type, message.release, day] = entry.guide()
            return entry.guide()
        if message.type not in TYPES:
            cause = f"{message.type} is no message type of EDI@Energy"
        elif entry:
            cause = f"{format} {message.release} is not in force on {day}; that is {entry.release}"
        else:
            cause = f"there are no rules for {format} on {day}; see `makoflow rules list`"
        error = error_at(message.text, 0, 12, cause, 2)
        raise EdifactError(12, cause, replace(error.finding, component=5 if message.type in TYPES else 1))

    def check(self, header: Header, message: Message, vorgang: Vorgang, guide: Guide) -> Verdict:
        case = case_of(guide, message, vorgang)
        text = shortened = message.head + vorgang.text
        series: Sequence[Series] = ()
        if message.type == "MSCONS":
            series, shortened = scan(text, _MOST_VALUES)
        if not case:
            verdict = Verdict([_no_case(message, vorgang)], [])
        else:
            verdict = self._judge(header, shortened, guide, case, vorgang.ordinal)
            if (verdict.findings or verdict.warnings) and len(shortened) < len(text):
                verdict = self._judge(header, text, guide, case, vorgang.ordinal)
        verdict.findings += _parties(header, message)
        if verdict.findings or verdict.warnings:
            verdict.findings = [_located(each, message, vorgang) for each in verdict.findings]
            verdict.warnings = [_located(each, message, vorgang) for each in verdict.warnings]
        verdict.series = series
        return verdict

    def _judge(self, header: Header, text: str, guide: Guide, case: UseCase, ordinal: int) -> Verdict:
        root, envelope = roots(guide, case, header.decimal_mark)
        tree = self._run(root, header, text, ordinal)
        if envelope:
            outer = self._run(envelope, header, unb(header), 1)
            tree.findings[:0] = [(replace(each, segment=None), node) for each, node in outer.findings]
        if not tree.findings:
            return Verdict([], tree.warnings)
        return Verdict(sorted(_counted(tree), key=lambda each: each.segment or 0), tree.warnings)

    def _run(self, root: Rule, header: Header, text: str, ordinal: int) -> Tree:
        tree = Tree(text.split(SEGMENT), header, self._parties, ordinal, {}, [], [])
        nodes: list[Node] = []
        try:
            grow(tree, root, nodes)
            if DERAILED not in tree.memo:
                for node in nodes:
                    if (suspect := node.rule.suspect) and suspect(tree, node):
                        node.rule.checks.run(tree, node)
        except Enough:
            pass
        # Without its cycles the tree is freed at once, not by the garbage collector.
        for node in nodes:
            node.kids.clear()
        return tree


@cache
def roots(guide: Guide, case: UseCase, decimal_mark: str) -> tuple[Rule, Rule | None]:
    """The rules for UNH with all below it, and for UNB."""
    envelope = Rule(guide, case, decimal_mark, guide.envelope, None) if guide.envelope else None
    return Rule(guide, case, decimal_mark, guide.root, None), envelope


def case_of(guide: Guide, message: Message, vorgang: Vorgang) -> UseCase | None:
    if message.type == "APERAK":
        return guide.cases.get(message.category) or guide.cases.get("313")
    if message.type == "CONTRL":
        return guide.cases.get(
            "UCM" if SEGMENT + "UCM" in message.text else "47"[bool(_ACTION.search(message.text))]
        )
    return guide.cases.get(str(vorgang.pid))


def _no_case(message: Message, vorgang: Vorgang) -> Finding:
    place = (message.head + vorgang.text).partition(f"{SEGMENT}RFF{ELEMENT}Z13{COMPONENT}")
    segment = place[0].count(SEGMENT) + 1 if place[1] else message.head.count(SEGMENT) + 1
    if vorgang.pid:
        cause = f"{message.type} {message.release} has no PID {vorgang.pid}"
        return Finding("Z31", cause, "RFF+Z13", str(vorgang.pid), name="Prüfidentifikator", segment=segment)
    return Finding(
        "Z29",
        "RFF+Z13 with a PID of five digits is missing",
        "RFF+Z13",
        name="Prüfidentifikator",
        segment=segment,
    )


def _counted(tree: Tree) -> list[Finding]:
    """What is surplus is ignored with its faults, unless those are of syntax."""

    def is_ignored(finding: Finding, node: Node | None) -> bool:
        while node and not finding.is_syntax:
            if (SURPLUS, node.index, None) in tree.memo:
                return True
            node = node.parent
        return False

    return [finding for finding, node in tree.findings if not is_ignored(finding, node)]


def _located(finding: Finding, message: Message, vorgang: Vorgang) -> Finding:
    if finding.segment is None:
        return finding
    in_head = finding.segment <= message.head.count(SEGMENT)
    return replace(
        finding,
        message=message.reference,
        identifier=message.text[: message.text.find(SEGMENT, 1)].split(ELEMENT)[2].replace(COMPONENT, ":"),
        vorgang=None if in_head else vorgang.number,
        segment=finding.segment + (0 if in_head else vorgang.offset),
    )


def _parties(header: Header, message: Message) -> list[Finding]:
    """The message must name the sender and the receiver of its interchange."""
    text, findings = message.head or message.text, []
    for qualifier, code, mp_id in (("MS", "Z37", header.sender), ("MR", "Z31", header.receiver)):
        start = text.find(f"{SEGMENT}NAD{ELEMENT}{qualifier}{ELEMENT}")
        if start >= 0 and not text.startswith(mp_id + COMPONENT, start + 8):
            given = re.split(f"[{SEGMENT}-{COMPONENT}]", text[start + 8 : start + 44])[0]
            if given and given != mp_id:
                place, segment = f"NAD+{qualifier}", text.count(SEGMENT, 0, start + 1)
                findings.append(Finding(code, f"{place} is not UNB's {mp_id}", place, given, segment=segment))
    return findings


def check_digits(header: Header) -> list[Finding]:
    return [
        Finding(CHECK_DIGIT, f"the MP-ID {mp_id} has a wrong check digit", "UNB", mp_id)
        for mp_id in (header.sender, header.receiver)
        if not mp_id_check_digit_holds(mp_id)
    ]
