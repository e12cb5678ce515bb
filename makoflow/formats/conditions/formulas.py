"""Conditions on a UTILTS Berechnungsformel, whose Rechenschritte are made of one SG8 per operand."""

import re
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct

from makoflow.formats.conditions.meaning import Bound, Constraint, Meaning, Site, Truth, per_scope
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Tree

_OPERATOR = re.compile(
    r"Wenn in SG8 SEQ\+Z37 .*?CAV\+([\w/]+) vorhanden, .*?(beliebig viele|keine|genau eine) .*"
)
_ONE_MELO = re.compile(r"Wenn in einem SG5 IDE\+24 nur eine SEQ\+Z37 mit einer SG8 RFF\+Z19 .*")


class _Formula(Struct):
    steps: dict[tuple[str, str], list[str]]
    """The operators, by Zeitraum and Rechenschritt."""
    melos: dict[str, int]
    """By Zeitraum."""


def read(guide: Guide, text: str) -> Meaning | None:
    if match := _OPERATOR.fullmatch(text):
        operators, how_many = sorted(match[1].split("/")), match[2]

        def fits(formula: _Formula, zeitraum: str, step: str, value: str) -> bool:
            used = formula.steps[zeitraum, step]
            return used == operators or (
                how_many == "beliebig viele" and all(map(operators.__contains__, used))
            )

        return _meaning(fits, "does not go with the other operators of its Rechenschritt")
    if _ONE_MELO.fullmatch(text):
        return _meaning(lambda formula, zeitraum, *_: formula.melos[zeitraum] == 1, "needs a single MeLo")
    if text.startswith("Rechenschrittidentifikator aus einem SG8 SEQ+Z37"):
        cause = "names no Rechenschritt of its Zeitraum"
        return _meaning(lambda formula, zeitraum, step, value: bool(formula.steps[zeitraum, value]), cause)
    if re.match("Der hier angegebene Rechenschrittidentifikator darf nicht identisch", text):
        return _meaning(lambda formula, zeitraum, step, value: value != step, "names its own Rechenschritt")
    return None


def _meaning(fits: Callable[[_Formula, str, str, str], bool], cause: str) -> Meaning:
    def bind(site: Site) -> Bound:
        if site.index is None or site.rule.depth < 2:
            return None
        slot, levels = site.index + 1, site.rule.depth - 2
        formula = per_scope(levels + 1, _formula)

        def holds(tree: Tree, node: Node) -> Truth:
            return fits(formula(tree, node), *_step(node.up(levels)), node.values[slot])

        return holds

    return Meaning(constraints=(Constraint(bind, "Z21", cause),))


def _first(group: Node, place: str) -> Node | None:
    for rule, nodes in group.kids.items():
        if rule.place == place:
            return nodes[0]
    return None


def _step(operand: Node) -> tuple[str, str]:
    zeitraum = _first(operand, "RFF+Z46")
    return zeitraum.values[2] if zeitraum else "", operand.values[operand.rule.slot("1050") or 1]


def _formula(vorgang: Node) -> _Formula:
    formula = _Formula(defaultdict(list), defaultdict(int))
    for operand in (
        node for rule, nodes in vorgang.kids.items() if rule.place == "SEQ+Z37" for node in nodes
    ):
        step, cci = _step(operand), _first(operand, "CCI+++Z86")
        cav = cci and _first(cci, "CAV")
        formula.steps[step].append((cav.values[1] if cav else "") or "")
        formula.melos[step[0]] += bool(_first(operand, "RFF+Z19"))
    for operators in formula.steps.values():
        # A step may have thousands of operands, and each of them asks. Two of a kind tell as much.
        operators[:] = [each for each in sorted(set(operators)) for _ in range(min(operators.count(each), 2))]
    return formula
