"""Conditions on the chain of Zeiträume: SG6 with a Zeitraum-ID, a start (DTM+Z25) and an end (DTM+Z26)."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from makoflow.formats.conditions import premises
from makoflow.formats.conditions.meaning import Binder, Bound, Constraint, Meaning, Site, Truth, per_scope
from makoflow.formats.conditions.query import VORGANG, select
from makoflow.formats.conditions.relations import first, related
from makoflow.formats.conditions.sentence import Clause, read_clause
from makoflow.formats.conditions.values import day_of, day_start, instant
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Tree

_START = r"Wenn dieses DTM\+Z25 "
_FIRST = re.compile(f"{_START}im SG6 RFF mit der Zeitraum ID 1 im DE1156 .*, muss das Datum .*folgende .*")
_LATER = re.compile(
    rf"{_START}nicht im (SG6 RFF\S+) mit der Zeitraum ID 1 .* nächst niedrigeren Zeitraum ID .*"
)
_NOT_LAST = re.compile(
    r"Wenn im selben (SG6 RFF\S+) im DE1156 eine Zeitraum ID genannt ist, die kleiner ist als .*"
)


def read(guide: Guide, text: str) -> Meaning | None:
    if _FIRST.fullmatch(text):
        is_first = premises.read(guide, "Wenn in dieser SG6 RFF DE1156 = 1")
        bind = related(guide, "DTM+137", "2380", first, partial(_starts_in_time, "älterer" in text))
        if is_first and bind:
            cause = "is not the day after the message's date" + " or earlier" * ("älterer" in text)
            return Meaning(is_first.premise, (Constraint(bind, "Z41", cause),))
    elif (match := _LATER.fullmatch(text)) and (clause := read_clause(guide, match[1])):
        if is_later := premises.read(guide, f"Wenn in dieser {match[1]} DE1156 > 1"):
            cause = "is not the end of the Zeitraum before it"
            return Meaning(_known(is_later.premise), (Constraint(partial(_follows, clause), "Z41", cause),))
    elif (match := _NOT_LAST.fullmatch(text)) and (clause := read_clause(guide, match[1])):
        return Meaning(partial(_has_successor, clause))
    return None


def _known(premise: Binder | None) -> Binder:
    """An SG6 with another qualifier is not meant, which is a plain no."""

    def bind(site: Site) -> Bound:
        bound = premise(site) if premise else None
        return (lambda tree, node: bound(tree, node) is True) if callable(bound) else bound is True

    return bind


def _starts_in_time(or_earlier: bool, sent: str | None, node: Node, value: str) -> Truth:
    if not (day := day_of(instant(sent))):
        return None
    latest = day_start(day + timedelta(days=1))
    return instant(value) <= latest if or_earlier else instant(value) == latest


def _number(period: Node) -> int:
    value = period.values[period.rule.slot("1156") or 0] or ""
    return int(value) if value.isdecimal() else 0


def _chain(clause: Clause, site: Site) -> tuple[int, Callable[[Tree, Node], dict[int, Node]]] | None:
    """How far the site's own SG6 is above it, and the Vorgang's by their number."""
    own = next((rule for rule in site.rule.lineage if rule.line.group == "SG6"), None)
    if not own or not (selection := select(clause.mention, VORGANG, site)):
        return None
    periods = per_scope(
        selection.levels, lambda scope: {_number(each): each for each in selection.nodes(scope)}
    )
    return site.rule.depth - own.depth, periods


def _follows(clause: Clause, site: Site) -> Bound:
    if not (chain := _chain(clause, site)):
        return None
    levels, periods = chain

    def holds(tree: Tree, node: Node) -> Truth:
        before = periods(tree, node).get(_number(node.up(levels)) - 1)
        ends = (
            [kids[0].values[2] for kids in before.kids.values() if kids[0].values[1] == "Z26"]
            if before
            else []
        )
        return ends[0] == node.values[2] if ends else None

    return holds


def _has_successor(clause: Clause, site: Site) -> Bound:
    if not (chain := _chain(clause, site)):
        return None
    levels, periods = chain

    def holds(tree: Tree, node: Node) -> Truth:
        known, own = periods(tree, node), node.up(levels)
        return known.get(_number(own)) is own and _number(own) + 1 in known

    return holds
