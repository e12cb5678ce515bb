"""Chooses the rules for a message, and gives the verdict on each of its Vorgänge."""

import re
from datetime import date
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.dvgw import reading
from makoflow.formats.dvgw.cases import DIRECTORY, FORMAT_OF, FORMATS
from makoflow.formats.dvgw.fields import Dvgw
from makoflow.formats.dvgw.guides import DvgwCase, DvgwGuide, guide_of
from makoflow.formats.findings import CHECK_DIGIT, SURPLUS, Finding
from makoflow.formats.identifiers import mp_id_check_digit_holds
from makoflow.formats.reader import Message, Vorgang
from makoflow.formats.rules.model import TYPES, Guide, UseCase, format_of
from makoflow.formats.rules.packs import Rulebook
from makoflow.formats.series import Series, scan
from makoflow.formats.syntax import (
    COMPONENT,
    ELEMENT,
    SEGMENT,
    VALUE,
    EdifactError,
    Header,
    error_at,
    notation,
)
from makoflow.formats.validation.routines import Routines
from makoflow.formats.validation.tree import Enough, Node, Parties, Rule, Tree
from makoflow.formats.validation.walk import DERAILED, grow
from makoflow.formats.writer import unb

_WORTH_SHORTENING = 1024
_MOST_VALUES = 9999
_SENDER, _RECEIVER = (f"{SEGMENT}NAD{ELEMENT}{each}{ELEMENT}" for each in ("MS", "MR"))
_ACTION = re.compile(f"{SEGMENT}UCI(?:{ELEMENT}[^{SEGMENT}{ELEMENT}]*){{3}}{ELEMENT}7(?![0-9])")


class Verdict(Struct):
    findings: list[Finding]
    """If one `is_syntax`, the whole interchange is refused. Otherwise any refuses this Vorgang."""
    warnings: list[Finding]
    """We accept a message that has these, but send none."""
    series: list[Series] | None = None
    """Those of an MSCONS, if checking it took reading them."""
    dvgw: Dvgw | None = None
    """A DVGW message without findings."""


class Validator:
    def __init__(self, rulebook: Rulebook, parties: Parties | None = None, *, routines: bool = True) -> None:
        """Without `routines`, all of every Vorgang takes the walk. The verdicts are the same."""
        self._routines = routines
        self.rulebook = rulebook
        self._parties = parties or Parties()
        self._guides: dict[tuple[str, str, date], Guide] = {}

    def guide(self, message: Message, day: date) -> Guide:
        """Raises an `EdifactError` unless the message's release is in force on that Berlin date."""
        if message.category in FORMAT_OF:
            return _dvgw_guide(message)
        if guide := self._guides.get((message.type, message.release, day)):
            return guide
        format = format_of(message.type, message.release)
        entry = self.rulebook.in_force(format, day)
        if entry and entry.release == message.release:
            self._guides[message.type, message.release, day] = entry.guide()
            return entry.guide()
        if _identifier(message)[2:3] == [DIRECTORY]:
            cause = f"BGM's code {message.category!r} is that of none of {', '.join(FORMATS)}"
            raise error_at(message.text, message.text.find(SEGMENT, 1), 12, cause, 1)
        if message.type not in TYPES:
            cause = f"{message.type} is no message type of EDI@Energy"
        elif entry:
            cause = f"{format} {message.release} is not in force on {day}; that is {entry.release}"
        else:
            cause = f"there are no rules for {format} on {day}; see `makoflow rules list`"
        error = error_at(message.text, 0, 12, cause, 2)
        raise EdifactError(12, cause, replace(error.finding, component=5 if message.type in TYPES else 1))

    def check(self, header: Header, message: Message, vorgang: Vorgang, guide: Guide) -> Verdict:
        verdict = Verdict([], [])
        text = shortened = message.head + vorgang.text
        if len(text) > _WORTH_SHORTENING and message.type == "MSCONS" and self._routines:
            verdict.series, shortened = scan(text, _MOST_VALUES)
        is_dvgw = type(guide) is DvgwGuide
        if is_dvgw and (excess := reading.excess(text)):
            verdict.findings.append(excess)
        elif case := case_of(guide, message, vorgang):
            root, envelope = roots(guide, case, header.decimal_mark)
            if envelope and (tree := self._run(envelope, header, unb(header), 1)):
                verdict.findings += [replace(each, segment=None) for each, _ in tree.findings]
            tree = self._run(root, header, shortened, vorgang.ordinal)
            if tree and len(shortened) < len(text):
                tree = self._run(root, header, text, vorgang.ordinal)
            if tree:
                verdict.findings += sorted(_counted(tree), key=lambda each: each.segment or 0)
                verdict.warnings = [_located(each, message, vorgang) for each in tree.warnings]
            if is_dvgw and not verdict.findings:
                verdict.dvgw, verdict.findings = reading.read(text)
        else:
            verdict.findings.append(_no_case(message, vorgang))
        head = message.head or text
        sender, receiver = f"{_SENDER}{header.sender}{COMPONENT}", f"{_RECEIVER}{header.receiver}{COMPONENT}"
        if sender not in head or receiver not in head:
            verdict.findings += _parties(header, head)
        if verdict.findings:
            verdict.findings = [_located(each, message, vorgang) for each in verdict.findings]
        return verdict

    def _run(self, root: Rule, header: Header, text: str, ordinal: int) -> Tree | None:
        """None if there is nothing to report."""
        tree = Tree([], header, self._parties, ordinal, {}, [], [])
        routines = root.routines = root.routines or Routines()
        if self._routines and routines.accept(tree, text):
            return None
        tree.segments, tree.memo = text.split(SEGMENT), {}
        nodes: list[Node] = []
        try:
            grow(tree, root, nodes)
            if DERAILED not in tree.memo:
                for node in nodes:
                    if (suspect := node.rule.suspect) and suspect(tree, node):
                        node.rule.checks.run(tree, node)
        except Enough:
            pass
        is_sound = not tree.findings and not tree.warnings
        if not (is_sound and self._routines and routines.learn(tree, nodes)):
            # Without its cycles the tree is freed at once, not by the garbage collector.
            for node in nodes:
                node.kids.clear()
        return None if is_sound else tree


def _identifier(message: Message) -> list[str]:
    """UNH's S009."""
    return (
        message.text[: message.text.find(SEGMENT, 1) % (len(message.text) + 1)]
        .split(ELEMENT)[2]
        .split(COMPONENT)
    )


def _dvgw_guide(message: Message) -> Guide:
    format = FORMAT_OF[message.category]
    if _identifier(message)[:3] != [format.carrier, "D", DIRECTORY]:
        cause = (
            f"BGM+{message.category} is a {format.name}, whose UNH must name {format.carrier}:D:{DIRECTORY}"
        )
        raise error_at(message.text, 0, 12, cause, 2)
    return guide_of(format)


@cache
def roots(guide: Guide, case: UseCase, decimal_mark: str) -> tuple[Rule, Rule | None]:
    """The rules for UNH with all below it, and for UNB."""
    guide = guide_of(case.format) if type(case) is DvgwCase else guide
    envelope = Rule(guide, case, decimal_mark, guide.envelope, None) if guide.envelope else None
    return Rule(guide, case, decimal_mark, guide.root, None), envelope


def case_of(guide: Guide, message: Message, vorgang: Vorgang) -> UseCase | None:
    if message.category in FORMAT_OF:
        return guide_of(FORMAT_OF[message.category]).cases.get(str(vorgang.pid))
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
        format = FORMAT_OF.get(message.category)
        cause = f"{format.name if format else message.type} {message.release} has no PID {vorgang.pid}"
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
        identifier=":".join(_identifier(message)),
        vorgang=None if in_head else vorgang.number,
        segment=finding.segment + (0 if in_head else vorgang.offset),
    )


def _parties(header: Header, text: str) -> list[Finding]:
    """The message must name the sender and the receiver of its interchange."""
    findings = []
    for nad, code, mp_id in ((_SENDER, "Z37", header.sender), (_RECEIVER, "Z31", header.receiver)):
        if (given := re.search(f"{nad}({VALUE}+)", text)) and given[1] != mp_id:
            place, segment = notation(nad[1:-1]), text.count(SEGMENT, 0, given.end())
            findings.append(Finding(code, f"{place} is not UNB's {mp_id}", place, given[1], segment=segment))
    return findings


@lru_cache(maxsize=4096)
def check_digits(*mp_ids: str) -> tuple[Finding, ...]:
    return tuple(
        Finding(CHECK_DIGIT, f"the MP-ID {mp_id} has a wrong check digit", "UNB", mp_id)
        for mp_id in mp_ids
        if not mp_id_check_digit_holds(mp_id)
    )
