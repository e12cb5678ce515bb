"""Choosing among the decision trees that a PID allows. Each choice is one or more ids, or another chooser."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from makoflow.domains.shapes.chart import Trees, roles_of

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play


def _chosen(play: Play, choices: Mapping[str, str | Trees], keys: Iterable[str | None]) -> Sequence[str]:
    """All choices if no key is among them."""
    picked = [choices[key] for key in keys if key and key in choices] or choices.values()
    trees = (tree for each in picked for tree in (each.split() if isinstance(each, str) else each(play)))
    return list(dict.fromkeys(trees))


def only(trees: str) -> Trees:
    return lambda play: trees.split()


def by_sender(**choices: str | Trees) -> Trees:
    return lambda play: _chosen(play, choices, play.context.roles)


def by_receiver(**choices: str | Trees) -> Trees:
    """Without configured roles, the partner may have any that the row gives it."""
    return lambda play: _chosen(
        play, choices, play.context.partner_roles or roles_of(play.row.between[1 - play.side])
    )


def by_fact(name: str, **choices: str | Trees) -> Trees:
    return lambda play: _chosen(play, choices, [play.facts.get(name)])
