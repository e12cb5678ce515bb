"""The MIG's lines as one Anwendungsfall sees them, and a Vorgang's segments placed on those lines."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.findings import SPARTE, Finding
from makoflow.formats.rules.model import Guide, Segment, Usage, UseCase
from makoflow.formats.syntax import Header, notation

_MAX_FINDINGS = 99


class Rule:
    """A line of the MIG. `usage` is None if the Anwendungsfall does not list it."""

    def __init__(self, guide: Guide, case: UseCase, mark: str, line: Segment, parent: Rule | None) -> None:
        self.guide = guide
        self.case = case
        self.decimal_mark = mark
        self.line = line
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        self.usage: Usage | None = None if parent and not parent.usage else case.lines.get(line.number)
        self.repeats = line.repeats
        self.opens = bool(line.children)
        # What the walk compiles when it first meets the line.
        self.match: Callable[[str], Any] | None = None
        self.moves: dict[str, list[Rule]] | None = None
        self.coded: dict[str, tuple[Rule, Any]] = {}
        """The followers that consist of codes alone, of which there are few, by their text."""
        self.is_coded = False
        self.suspect: Callable[[Tree, Node], object] | None = None
        self.checks: Any = None
        self.routines: Any = None

    @cached_property
    def children(self) -> list[Rule]:
        return [Rule(self.guide, self.case, self.decimal_mark, line, self) for line in self.line.children]

    @cached_property
    def listed(self) -> list[Rule]:
        return [child for child in self.children if child.usage]

    @cached_property
    def lineage(self) -> tuple[Rule, ...]:
        """Itself, then its groups up to the message."""
        return (self, *self.parent.lineage) if self.parent else (self,)

    def walk(self) -> Iterator[Rule]:
        yield self
        for child in self.listed:
            yield from child.walk()

    def path_to(self, inner: Rule) -> tuple[Rule, ...]:
        return inner.lineage[: inner.depth - self.depth][::-1]

    def slot(self, element_id: str) -> int | None:
        """Where `Node.values` has the first such element that the Anwendungsfall lists."""
        return self._slots.get(element_id)

    @cached_property
    def _slots(self) -> dict[str, int]:
        listed = sorted(self.usage.elements if self.usage else (), reverse=True)
        return {self.line.elements[index].id: index + 1 for index in listed}

    def codes(self, index: int) -> Collection[str]:
        """Those that the Anwendungsfall lists for an element, else the MIG's."""
        operands = self.usage.elements.get(index, ()) if self.usage else ()
        return [code for code, _ in operands if code] or self.line.elements[index].codes

    @cached_property
    def place(self) -> str:
        """Such as `LOC+Z16` or `CCI+++Z15`: the tag and, if there is just one, the qualifier."""
        for index, element in enumerate(self.line.elements):
            if element.codes and element.required and self.parent:
                code, *others = self.codes(index)
                return self.line.tag + ("" if others else "+" * element.position + code)
        return self.line.tag


class Node(Struct, eq=False):
    """A segment. One that opens a group holds the group's other segments."""

    rule: Rule
    values: Any
    """Indexed by the place in the line's `elements`, from 1. A missing value is empty or None."""
    parent: Node
    index: int
    kids: dict[Rule, list[Node]]

    def up(self, levels: int) -> Node:
        node = self
        while levels:
            node, levels = node.parent, levels - 1
        return node

    def below(self, path: Sequence[Rule]) -> list[Node]:
        if len(path) == 1:
            return self.kids.get(path[0]) or []
        nodes = [self]
        for rule in path:
            nodes = [kid for node in nodes for kid in node.kids.get(rule, ())]
        return nodes


class Parties(Struct, frozen=True):
    """What we know of MP-IDs. Some conditions depend on it, and no message says it."""

    roles: Mapping[str, Collection[str]] = {}
    sparten: Mapping[str, str] = {}
    """`strom` or `gas`."""


class Enough(Exception):
    """More findings would help nobody, and cost time."""


class Tree(Struct):
    """One Vorgang with its message's head, while it is checked."""

    segments: list[str]
    header: Header
    parties: Parties
    ordinal: int
    """Of the Vorgang in its message."""
    memo: dict[Any, Any]
    findings: list[tuple[Finding, Node | None]]
    warnings: list[Finding]
    presuming: bool = True
    """Whether an MP-ID that we do not know is taken to be of its issuer's Sparte."""
    presumed: bool = False
    """Whether the check that now reports would pass without that."""

    def report(self, finding: Finding, node: Node | None = None) -> None:
        if self.presumed:
            text = f"{finding.text} ({finding.code}), if the MP-ID is of the Sparte that its issuer suggests"
            self.warn(replace(finding, code=SPARTE, text=text))
            return
        self.findings.append((finding, node))
        if len(self.findings) >= _MAX_FINDINGS:
            raise Enough

    def warn(self, finding: Finding) -> None:
        if len(self.warnings) < _MAX_FINDINGS:
            self.warnings.append(finding)

    def finding(
        self, code: str, cause: str, node: Node, index: int | None = None, rule: str | None = None
    ) -> Finding:
        """About a segment or, with `index`, one of its elements. `cause` continues its name."""
        line, place = node.rule.line, node.rule.place
        element = None if index is None else line.elements[index]
        subject = f"DE{element.id} ({element.name}) of {place}" if element else f"{place} ({line.name})"
        return Finding(
            code,
            f"{subject} {cause}",
            place,
            value=None if index is None else node.values[index + 1] or None,
            rule=rule,
            name=line.name,
            quote=notation(self.segments[node.index]),
            segment=node.index,
            element=element.position if element else None,
            component=(element.component or None) if element else None,
        )
