"""Packages such as `[4P0..1]`: how often a code may be used among a segment's repetitions."""

import re
from collections import Counter
from collections.abc import Callable
from math import prod

from makoflow.formats.conditions import joins
from makoflow.formats.conditions.meaning import Binder, Bound, Site, per_scope
from makoflow.formats.reader import OPENERS
from makoflow.formats.validation.tree import Node, Rule, Tree


def at_most(most: int) -> Binder:
    def bind(site: Site) -> Bound:
        if site.code is None or site.index is None:
            return None
        path, code, slot = _path(site), site.code, site.index + 1
        if prod(rule.repeats for rule in path) <= most:
            return True

        about = joins.ABOUT.reader(path[0])

        def surplus(scope: Node) -> Node | None:
            """A group comes anew for each Zeitraum or Meldepunkt, so those are counted apart."""
            counts: dict[str | None, int] = {}
            for node in scope.below(path):
                if node.values[slot] == code:
                    key = about(node.up(len(path) - 1)) if about else None
                    counts[key] = counts.get(key, 0) + 1
                    if counts[key] > most:
                        return node
            return None

        first_too_many, rule = per_scope(len(path), surplus), site.rule
        if len(path) == 1:
            return lambda tree, node: (
                len(node.parent.kids[rule]) <= most or first_too_many(tree, node) is not node
            )
        return lambda tree, node: first_too_many(tree, node) is not node

    return bind


def code_counts(site: Site) -> Callable[[Tree, Node], tuple[Counter[str], Node]]:
    """How often each code is used among the repetitions, and the last of those."""
    path, slot = _path(site), (site.index or 0) + 1

    def count(scope: Node) -> tuple[Counter[str], Node]:
        nodes = scope.below(path)
        return Counter(node.values[slot] for node in nodes), nodes[-1]

    return per_scope(len(path), count)


def _path(site: Site) -> tuple[Rule, ...]:
    """From the group that the repetitions are counted in. That is the nearest with room for the package."""
    rule = site.rule
    operands = rule.usage.elements.get(site.index or 0, []) if rule.usage else []
    needed, fewest = 1, Counter[str]()
    for name, low, high in re.findall(
        r"([0-9]+)P\s*([0-9]+)\.\.([0-9]*)", " ".join(text for _, text in operands)
    ):
        fewest[name] += int(low)
        needed = max(needed, fewest[name], int(high or 0))
    path: tuple[Rule, ...] = (rule,) if rule.parent else ()
    vorgang = OPENERS.get(rule.guide.identifier[0], "")
    for outer in rule.lineage[1:-1]:
        if prod(each.repeats for each in path) >= needed or (outer.depth == 1 and outer.line.tag in vorgang):
            break
        path = (outer, *path)
    return path
