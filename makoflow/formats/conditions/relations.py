"""Conditions that tie a value to another in the message: not later than, the same as, one of, unique."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from makoflow.formats.conditions import premises, values
from makoflow.formats.conditions.meaning import (
    Binder,
    Bound,
    Constraint,
    Meaning,
    Site,
    Truth,
    on_value,
    per_scope,
)
from makoflow.formats.conditions.query import MESSAGE, VORGANG, select
from makoflow.formats.conditions.sentence import read_clause
from makoflow.formats.conditions.values import COMPARISONS, day_of, instant, number
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Tree
from makoflow.fristen.calendar import Calendar

Found = list[tuple[Node, str]]

_DTM = r"((?:SG[0-9]+ )?DTM\+\w+)"
_IF = re.compile(r"(?:Wenn|Bei) (.*?)(?:, dann |, (?=darf mittels)| (?=ist der Wert aus))(.*)")
_CALENDAR = Calendar()
_LIMIT = r"([<>≤≥]) ([0-9.]{10}) 00:00 Uhr gesetzlicher deutscher Zeit sein"


def related[T](
    guide: Guide,
    clause_text: str,
    element: str,
    summarise: Callable[[Found], T],
    holds: Callable[[T, Node, str], Truth],
    scope: str | None = None,
) -> Binder | None:
    """`holds` gets the summary of the mentioned values, the site's node, and its value."""
    if not (clause := read_clause(guide, clause_text)):
        return None

    def bind(site: Site) -> Bound:
        own = site.rule.slot(element) if site.index is None else site.index + 1
        if not own or not (selection := select(clause.mention, scope, site)) or not selection.ways:
            return None
        slots = {way.rule: way.rule.slot(element) or 0 for way in selection.ways}

        def collect(group: Node) -> T:
            nodes = selection.nodes(group)
            return summarise([(node, node.values[slot]) for node in nodes if (slot := slots[node.rule])])

        summary = per_scope(selection.levels, collect)
        [way, *others], levels = selection.ways, selection.levels
        if summarise is first and not others and way.accept is True and len(way.path) == 1:
            rule, slot = way.rule, slots[way.rule]

            def directly(tree: Tree, node: Node) -> Truth:
                nodes, value = node.up(levels).kids.get(rule), node.values[own]
                other: Any = nodes[0].values[slot] if nodes and slot else None
                return holds(other, node, value) if value else None

            return directly

        def test(tree: Tree, node: Node) -> Truth:
            return holds(summary(tree, node), node, value) if (value := node.values[own]) else None

        return test

    return bind


def first(found: Found) -> str | None:
    return found[0][1] if found else None


def _constraint(bind: Binder | None, code: str, cause: str) -> Constraint | None:
    return Constraint(bind, code, cause) if bind else None


def _not_later(guide: Guide, days: str, sign: str, other: str) -> Constraint | None:
    compare = COMPARISONS[sign]

    def holds(given: str | None, node: Node, value: str) -> Truth:
        at, limit = value[:8] if days else instant(value), instant(given)
        return compare(at, limit[:8] if days else limit) if at and limit else None

    bind = related(guide, other, "2380", first, holds)
    return _constraint(bind, "Z41", f"must be {sign} {other}")


def _same_time(guide: Guide, other: str) -> Constraint | None:
    bind = related(guide, other, "2380", first, lambda it, node, value: it == value if it else None)
    return _constraint(bind, "Z41", f"must equal {other}")


def _next_year(guide: Guide, other: str) -> Constraint | None:
    def holds(start: str | None, node: Node, value: str) -> Truth:
        return int(value[:4]) == int(start[:4]) + 1 if start and instant(start) and instant(value) else None

    return _constraint(
        related(guide, other, "2380", first, holds), "Z41", f"must lie in the year after {other}"
    )


def _member(guide: Guide, element: str, other: str) -> Constraint | None:
    def holds(known: set[str], node: Node, value: str) -> bool:
        return value in known

    bind = related(guide, other, element, lambda found: {value for _, value in found}, holds, VORGANG)
    return _constraint(bind, "Z21", f"refers to no DE{element} of {other}")


def _ordinal(guide: Guide, other: str) -> Constraint | None:
    def places(found: Found) -> dict[int, str]:
        return {node.index: str(place) for place, (node, _) in enumerate(found, 1)}

    def holds(known: dict[int, str], node: Node, value: str) -> Truth:
        return known[node.index] == value if node.index in known else None

    return _constraint(related(guide, other, "1156", places, holds, VORGANG), "Z21", "must count up from 1")


def _all_alike(guide: Guide, element: str, other: str) -> Constraint | None:
    bind = related(guide, other, element, first, lambda it, node, value: it == value if it else None, VORGANG)
    return _constraint(bind, "Z21", f"must have the same DE{element} as the first in the Vorgang")


def _unique(site: Site) -> Bound:
    if site.index is None or site.rule.depth < 2:
        return None
    path, slot = site.rule.lineage[-2].path_to(site.rule), site.index + 1

    def last_by_value(scope: Node) -> dict[str, Node]:
        return {node.values[slot]: node for node in scope.below(path)}

    last = per_scope(len(path), last_by_value)
    return lambda tree, node: last(tree, node)[node.values[slot]] is node


def _werktage(guide: Guide, bound: str, count: str, other: str) -> Constraint | None:
    """The AHB does not say if the last day counts, so a day either way is left to the process."""

    def holds(sent: str | None, node: Node, value: str) -> Truth:
        start, day = day_of(instant(sent)), day_of(instant(value))
        if not start or not day:
            return None
        if bound == "mindestens":
            return day >= _CALENDAR.after(start, int(count))
        return day <= _CALENDAR.after(start, int(count) + 1)

    cause = f"must be {'at least' if bound == 'mindestens' else 'at most'} {count} Werktage after {other}"
    return _constraint(related(guide, other, "2380", first, holds), "Z41", cause)


def _same_amount(guide: Guide, other: str, how: str) -> Constraint | None:
    sign = 1 if how == "unverändert" else -1

    def holds(amount: str | None, node: Node, value: str) -> Truth:
        given, own = number(amount or ""), number(value)
        return None if given is None or own is None else own == given * sign

    cause = f"must be {'the negative of ' * (sign < 0)}the amount of {other}"
    return _constraint(related(guide, other, "5004", first, holds), "Z21", cause)


def _excludes(guide: Guide, other: str) -> Constraint | None:
    bind = related(guide, other, "7140", bool, lambda present, node, value: not present, MESSAGE)
    return _constraint(bind, "Z39", f"cannot be in one message with {other}")


def _codes(guide: Guide, codes: str) -> Constraint:
    return Constraint(on_value(values.one_of(codes).holds), "Z39", f"must be {codes.replace('oder', 'or')}")


def _limit(guide: Guide, sign: str, day: str) -> Constraint:
    return Constraint(on_value(values.compared(sign, day).holds), "Z41", f"must be {sign} {day}")


def _begins_a_month(value: str) -> bool:
    day = day_of(instant(value))
    return day is not None and instant(value) == values.day_start(day.replace(day=1))


_SENTENCES: tuple[tuple[str, Callable[..., Constraint | None]], ...] = (
    (
        f"Der (?:Zeitpunkt|Wert)(?: in diesem DE|( an der Stelle CCYYMMDD))? "
        f"muss ([<>≤≥]) dem .* {_DTM} sein",
        _not_later,
    ),
    (f"Es ist derselbe Wert wie im DE2380 von {_DTM} einzutragen", _same_time),
    (f"Wert muss identisch mit DE2380 aus dem {_DTM} sein", _same_time),
    (f"Der Wert von CCYY .* genau um eins höher sein, als .* des {_DTM} DE2380", _next_year),
    (
        r"Es ist (?:die|eine) \S+-ID (?:vom|aus dem) DE([0-9]+) "
        r"\w+ einem (?:passenden )?(SG\S+ \S+) \w+(?: nennen)?",
        _member,
    ),
    (r"Es ist der Wert einzutragen, der sich aus der Wieder.* des (SG\S+ \S+) ergibt\..*", _ordinal),
    (
        r"Innerhalb eines SG4 IDE müssen alle DE([0-9]+) der (SG\S+ \S+) den identischen Wert enthalten",
        _all_alike,
    ),
    (
        "Der in diesem .* muss innerhalb eines Vorgangs eindeutig sein",
        lambda _: Constraint(_unique, "Z21", "is not unique"),
    ),
    (r"(?:Es ist der|Es muss der|ist nur der) Code (\S+) (?:einzutragen|sein|möglich)", _codes),
    (f"Wert (?:muss|darf) (mindestens|maximal) ([0-9]+) WT nach Wert aus {_DTM} DE2380 liegen", _werktage),
    (r"ist der Wert aus derselben (SG5 MOA\S+) (unverändert|mit multipliziert) anzugeben", _same_amount),
    (r"darf mittels Wiederholung .* das (SG9 PIA\S+) nicht mehr angegeben werden", _excludes),
    (r"Möglicher Wert: (\w+ oder \w+)", _codes),
    (f"(?:Der Wert muss|muss der hier genannte Zeitpunkt) {_LIMIT}", _limit),
    (
        "Es ist ein Monatserster 0 Uhr anzugeben",
        lambda _: Constraint(
            on_value(_begins_a_month), "Z41", "must be 00:00 Berlin time on a month's first day"
        ),
    ),
)


def read(guide: Guide, text: str) -> Meaning | None:
    premise = None
    if conditional := _IF.fullmatch(text):
        if not (premise := premises.read(guide, f"Wenn {conditional[1]}")):
            return None
        text = conditional[2]
    for pattern, make in _SENTENCES:
        if (match := re.fullmatch(pattern, text)) and (constraint := make(guide, *match.groups(""))):
            if premise and premise.premise:
                constraint = Constraint(
                    partial(_case, premise.premise, constraint.bind), constraint.code, constraint.cause
                )
            return Meaning(constraints=(constraint,))
    return None


def _case(premise: Binder, constraint: Binder, site: Site) -> Bound:
    """`If A, then B` holds or fails with B. Without A, it is an alternative that does not apply."""
    applies, holds = premise(site), constraint(site)
    if not callable(holds) or not applies:
        return None
    otherwise = False if site.alternative else None

    def test(tree: Tree, node: Node) -> Truth:
        truth = applies(tree, node) if callable(applies) else True
        return holds(tree, node) if truth else None if truth is None else otherwise

    return test
