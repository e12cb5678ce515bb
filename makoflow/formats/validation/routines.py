"""The rules, specialised for a layout that keeps coming: the same segments, codes and filled elements.

Partners' systems write few layouts. For one of them the walk always takes the same way, and each check
that reads only codes has the same result. So one pattern, joined from the lines' own, and the checks
that read a free value give the verdict. A routine keeps no value of any message, and it can only accept:
whatever it does not accept takes the walk.
"""

import re
from collections import Counter
from threading import Lock
from typing import Any

from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, elements
from makoflow.formats.validation.patterns import free_value
from makoflow.formats.validation.tree import Node, Tree

SIGHTINGS = 64
"""Compiling a routine takes about as long as this many walks."""
_MOST_SEGMENTS = 200
_MOST_PER_LENGTH = 8
_MOST_ROUTINES = 64
_MOST_CANDIDATES = 1024


class _Values(dict[int, str]):
    """A node's codes. Its free values are looked up in the match of the message at hand."""

    __slots__ = ("groups", "match")
    groups: dict[int, int]
    match: list[Any]

    def __missing__(self, slot: int) -> str:
        value: str = self.match[0][self.groups[slot]]
        return value


class _Watched:
    """Stands in for the match or the tree, and notes that a check has looked at it."""

    def __init__(self, watched: Any) -> None:
        self.memo: dict[Any, Any] = {}
        self.seen = False
        self._watched = watched

    def __getitem__(self, group: int) -> Any:
        self.seen = True
        return self._watched[group]

    def __getattr__(self, name: str) -> Any:
        self.seen = True
        return getattr(self._watched, name)


class _Routine:
    def __init__(self, tree: Tree, nodes: list[Node]) -> None:
        """Takes over the nodes of a Vorgang that had neither findings nor warnings."""
        self._match: list[Any] = [None]
        self._lock = Lock()
        parts, groups = [], 0
        for node in nodes:
            values = _Values()
            values.groups, values.match = {}, self._match
            patterns = [list(map(re.escape, each)) for each in elements(tree.segments[node.index])]
            for index, element in enumerate(node.rule.line.elements):
                value = node.values[index + 1]
                if value and not node.rule.codes(index):
                    values.groups[index + 1] = groups = groups + 1
                    pattern = f"({free_value(node.rule, index)})"
                    patterns[element.position][max(element.component - 1, 0)] = pattern
                else:
                    values[index + 1] = value
            parts.append(SEGMENT + ELEMENT.join(map(COMPONENT.join, patterns)))
            node.values = values
        self.fullmatch = re.compile("".join(parts)).fullmatch
        match = self.fullmatch(SEGMENT.join(tree.segments))
        self.checks = [
            (node.rule.suspect, node)
            for node in nodes
            if node.rule.suspect and self._varies(node, tree, match)
        ]
        self._match[0] = None

    def _varies(self, node: Node, tree: Tree, match: re.Match[str] | None) -> bool:
        self._match[0], watched_tree = _Watched(match), _Watched(tree)
        suspect: Any = node.rule.suspect
        return bool(suspect(watched_tree, node) or self._match[0].seen or watched_tree.seen)

    def passes(self, tree: Tree, match: re.Match[str]) -> bool:
        with self._lock:
            self._match[0] = match
            try:
                for suspect, node in self.checks:  # noqa: SIM110 (a generator takes twice as long)
                    if suspect(tree, node):
                        return False
                return True
            finally:
                self._match[0] = None


class Routines:
    """Those of one Anwendungsfall."""

    def __init__(self) -> None:
        self._by_length: dict[int, list[_Routine]] = {}
        self._count = 0
        self._sightings = Counter[int]()

    def accept(self, tree: Tree, text: str) -> bool:
        for routine in self._by_length.get(text.count(SEGMENT), ()):
            if match := routine.fullmatch(text):
                return not routine.checks or routine.passes(tree, match)
        return False

    def learn(self, tree: Tree, nodes: list[Node]) -> bool:
        """Notes the layout of a sound Vorgang. True if its nodes now belong to a routine."""
        known = self._by_length.get(len(nodes), [])
        if len(nodes) > _MOST_SEGMENTS or len(known) >= _MOST_PER_LENGTH or self._count >= _MOST_ROUTINES:
            return False
        if len(self._sightings) > _MOST_CANDIDATES:
            self._sightings.clear()
        # Which lines it has is cheap to tell, and a good guess at the layout.
        self._sightings[lines := hash(tuple([node.rule for node in nodes]))] += 1
        if self._sightings[lines] % SIGHTINGS or not all(isinstance(node.values, re.Match) for node in nodes):
            return False
        self._by_length[len(nodes)] = [*known, _Routine(tree, nodes)]
        self._count += 1
        return True
