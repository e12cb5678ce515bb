"""What a condition's wording means, and how it is tied to the line that cites it."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from makoflow.formats.validation.tree import Node, Rule, Tree

Truth = bool | None
"""None is unknown."""
Test = Callable[[Tree, Node], Truth]
Bound = Test | Truth
"""A truth if the Anwendungsfall alone settles it."""


class Site(Struct, frozen=True):
    """Where an expression stands."""

    rule: Rule
    """Of the node that a test gets: the subject's own or, when it asks if the subject is due, its group's."""
    subject: Rule
    index: int | None = None
    """Of the element, if the expression is an element's or a code's."""
    code: str | None = None
    alone: bool = True
    """False if the expression has further conditions that pair groups up, so a plain count may mislead."""
    alternative: bool = False
    """The condition is by itself one side of ∨ or ⊻."""


Binder = Callable[[Site], Bound]


def unknown(site: Site) -> Bound:
    return None


class Constraint(Struct, frozen=True):
    """A demand on what is there."""

    bind: Binder
    code: str
    """The APERAK's."""
    cause: str
    """Continues the name of the element or segment."""
    pattern: str = ""
    """The same demand as a regular expression without groups, if it is one."""


class Meaning(Struct, frozen=True):
    """A hint has neither premise nor constraints."""

    premise: Binder | None = None
    """Says whether the thing is to be there."""
    constraints: tuple[Constraint, ...] = ()
    decided: Literal["message", "roles", "no"] = "message"
    pairs: bool = False
    """It relates each instance of a group to instances of another."""


def on_value(holds: Callable[[str], object]) -> Binder:
    def bind(site: Site) -> Bound:
        if site.index is None:
            return None
        slot = site.index + 1
        return lambda tree, node: bool(holds(node.values[slot]))

    return bind


def per_scope[T](levels: int, compute: Callable[[Node], T]) -> Callable[[Tree, Node], T]:
    """Computes once for the group `levels` above a node, so that many nodes in it cost no more."""

    def get(tree: Tree, node: Node) -> T:
        node = node.parent if levels == 1 else node.up(levels)
        # Nodes are checked in the order of the message, so a group that is left does not come again.
        known: tuple[Node, T] | None = tree.memo.get(get)
        if known is None or known[0] is not node:
            tree.memo[get] = known = node, compute(node)
        return known[1]

    return get if levels else lambda tree, node: compute(node)
