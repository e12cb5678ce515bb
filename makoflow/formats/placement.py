"""Gives each segment of a Vorgang its line of the MIG, for its names and groups. Nothing is judged."""

from collections.abc import Iterator
from datetime import date
from functools import cache

from msgspec import Struct

from makoflow.formats.findings import Finding
from makoflow.formats.reader import Message, Vorgang
from makoflow.formats.rules import packs
from makoflow.formats.rules.directory import Place
from makoflow.formats.rules.model import Element, Guide, Segment, UseCase, format_of
from makoflow.formats.syntax import SEGMENT, Header, elements
from makoflow.formats.validation.tree import Node, Parties, Tree
from makoflow.formats.validation.validator import case_of, roots
from makoflow.formats.validation.walk import grow

_NO_CASE = UseCase("", {})


class Placed(Struct):
    text: str
    line: Segment | None
    """None if it fits no line. It then stays in the group of the segment before it."""
    depth: int
    """How many groups are around it, without one that it opens."""

    @property
    def tag(self) -> str:
        return self.text[:3]

    def values(self) -> Iterator[tuple[Place, Element | None, str]]:
        """Those that are not empty."""
        known = _by_place(self.line) if self.line else {}
        for position, components in enumerate(elements(self.text)[1:], 1):
            for component, value in enumerate(components, 1):
                if value:
                    yield (position, component), known.get((position, component)), value


@cache
def _by_place(line: Segment) -> dict[Place, Element]:
    return {(each.position, each.component or 1): each for each in line.elements}


class _Lenient(Tree):
    """The validator's tree gives up after so many findings, but every segment needs its place."""

    def report(self, finding: Finding, node: Node | None = None) -> None:
        return


def place(header: Header, message: Message, vorgang: Vorgang, on: date | None) -> tuple[str, list[Placed]]:
    """The Anwendungsfall's name, and the segments of the message's head and of the Vorgang."""
    texts = (message.head + vorgang.text).split(SEGMENT)
    nodes: list[Node] = []
    case = _NO_CASE
    if guide := _nearest_guide(message, on or message.day):
        case = case_of(guide, message, vorgang) or case
        root, _ = roots(guide, case, header.decimal_mark)
        grow(_Lenient(texts, header, Parties(), vorgang.ordinal, {}, [], []), root, nodes)
    rules = {node.index: node.rule for node in nodes}
    # Without its cycles the tree is freed at once, not by the garbage collector.
    for node in nodes:
        node.kids.clear()
    placed, open_groups = [], 0
    for index, text in enumerate(texts[1:], 1):
        if rule := rules.get(index):
            placed.append(Placed(text, rule.line, depth := max(rule.depth - 1, 0)))
            open_groups = depth + bool(rule.line.group)
        else:
            placed.append(Placed(text, None, open_groups))
    return case.name, placed


def _nearest_guide(message: Message, day: date | None) -> Guide | None:
    """A release that we have no rules for still gets most of its names from another."""
    rulebook, format = packs.installed(), format_of(message.type, message.release)
    in_force = rulebook.in_force(format, day) if day else None
    entry = max(
        (each for each in rulebook.entries if each.format == format),
        key=lambda each: (each.release == message.release, each is in_force, each.valid_from),
        default=None,
    )
    return entry.guide() if entry else None
