"""Places each segment on its line of the MIG. A sound segment costs one lookup and one match."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from makoflow.formats.findings import SURPLUS
from makoflow.formats.syntax import ELEMENT, elements
from makoflow.formats.validation.checks import Checks
from makoflow.formats.validation.explain import explain, identify, misplaced, values_of
from makoflow.formats.validation.patterns import allowed, matcher
from makoflow.formats.validation.tree import Node, Rule, Tree

DERAILED = "derailed"
"""In the memo once a segment fits no line. What is missing after that says little."""

_NO_KIDS: dict[Rule, list[Node]] = {}
_NO_NODE: Any = None
_DEEPEST = 8
_MOST_CODED = 256


def grow(tree: Tree, root: Rule, nodes: list[Node]) -> None:
    """Appends to `nodes`. A segment that fits no line is reported and left out."""
    segments, last = tree.segments, root
    values = (root.match or prepare(root))(segments[1])
    node = Node(root, values, _NO_NODE, 1, {})
    nodes.append(node)
    if not values:
        _read_slowly(tree, node)
    groups = [node] * _DEEPEST
    for index in range(2, len(segments)):
        segment = segments[index]
        if segment in last.coded:
            rule, values = last.coded[segment]
        else:
            moves = last.moves or _moves(last)
            for rule in moves.get(segment[:7]) or moves.get(segment[:3]) or ():
                if values := (rule.match or prepare(rule))(segment):
                    if rule.is_coded and len(last.coded) < _MOST_CODED:
                        last.coded[segment] = rule, values
                    break
            else:
                candidates = list(_followers(last))
                if not (found := identify(candidates, elements(segment))):
                    tree.report(misplaced(candidates or [root], segment, index))
                    tree.memo[DERAILED] = True
                    continue
                rule, values = found, None
        parent = groups[rule.depth - 1]
        if rule.opens:
            groups[rule.depth] = node = Node(rule, values, parent, index, {})
        else:
            node = Node(rule, values, parent, index, _NO_KIDS)
        nodes.append(node)
        if not values:
            _read_slowly(tree, node)
        if rule not in parent.kids:
            parent.kids[rule] = [node]
        else:
            (siblings := parent.kids[rule]).append(node)
            if len(siblings) == rule.repeats + 1:
                cause = f"is repeated more often than the {rule.repeats} that the MIG allows"
                tree.report(tree.finding("36" if rule.line.group else "35", cause, node))
        last = rule


def prepare(rule: Rule) -> Any:
    rule.checks = checks = Checks(rule)
    rule.suspect = checks.suspect
    rule.match = matcher(rule)
    rule.is_coded = all(rule.codes(index) for index in range(len(rule.line.elements)) if allowed(rule, index))
    return rule.match


def _read_slowly(tree: Tree, node: Node) -> None:
    rule, parts = node.rule, elements(tree.segments[node.index])
    node.values = values_of(rule, parts)
    if rule.usage and not rule.match:
        prepare(rule)
    elif not rule.usage and rule.parent and rule.parent.usage:
        tree.warn(tree.finding(SURPLUS, "is not used in this Anwendungsfall", node))
    explain(tree, node, parts)


def _followers(last: Rule) -> Iterator[Rule]:
    """The lines that may come next, innermost first."""
    yield from last.children
    for rule in last.lineage:
        if rule.parent:
            yield from (each for each in rule.parent.children if each.line.counter >= rule.line.counter)


def _moves(last: Rule) -> dict[str, list[Rule]]:
    """The listed followers by a segment's first seven characters where those tell, else by its tag."""
    moves: dict[str, list[Rule]] = {"": []}
    # Within a group that is not listed, a listed line further out could take one of that group's segments.
    followers = [rule for rule in _followers(last) if rule.usage] if last.usage or not last.line.group else []
    starts = {rule: _starts(rule) for rule in followers if last.parent is None or last.parent.usage}
    for key in {key for keys in starts.values() for key in keys}:
        tag = key[:3]
        moves[key] = [rule for rule, keys in starts.items() if key in keys or tag in keys]
    last.moves = moves
    return moves


@cache
def _starts(rule: Rule) -> set[str]:
    tag, codes = rule.line.tag, rule.codes(0)
    if rule.line.elements[0].required and codes and all(len(code) >= 3 for code in codes):
        return {f"{tag}{ELEMENT}{code[:3]}" for code in codes}
    return {tag}
