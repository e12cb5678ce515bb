"""Conditions on the Sparte and the market role of an MP-ID."""

import re
from collections.abc import Callable
from functools import partial

from makoflow.formats.conditions.meaning import Binder, Bound, Constraint, Meaning, Site, Truth
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Tree

_WHO = r"Wenn MP-ID in (?:SG[0-9]+ )?NAD\+(MS|MR|VY) "
_SPARTE = re.compile(f"{_WHO}aus Sparte (Strom|Gas)")
_ROLE = re.compile(
    f"{_WHO}(nicht )?(?:mit|in der) Rolle ([A-ZÜ]+(?:(?:/| oder )[A-ZÜ]+)*)"
    "(?: in der Sparte (Strom|Gas))?( nicht)?(?: vorhanden)?"
)
_ONLY = re.compile("(?:Nur MP-ID|MP-ID nur) aus Sparte (Strom|Gas)")
# BDEW issues the IDs for Strom and DVGW those for Gas. A GLN can be either.
_SPARTEN = {"99": "strom", "98": "gas"}


def read(guide: Guide, text: str) -> Meaning | None:
    if match := _SPARTE.fullmatch(text):
        return Meaning(_of_party(match[1], partial(_is_of, match[2].lower())))
    if match := _ROLE.fullmatch(text):
        wanted, negated = set(re.split("/| oder ", match[3])), bool(match[2] or match[5])
        sparte = match[4] and match[4].lower()

        def has_role(tree: Tree, mp_id: str) -> Truth:
            if mp_id not in tree.parties.roles and not sparte:
                return None
            # An ID that is configured with several roles may be acting in any of them.
            answers = {role in wanted for role in tree.parties.roles.get(mp_id, ())}
            parts = [answers.pop() if len(answers) == 1 else None, not sparte or _is_of(sparte, tree, mp_id)]
            return negated if False in parts else None if None in parts else not negated

        return Meaning(_of_party(match[1], has_role), decided="roles")
    if match := _ONLY.match(text):
        return Meaning(
            constraints=(Constraint(_of_value(match[1].lower()), "Z39", f"is no MP-ID for {match[1]}"),)
        )
    return None


def _is_of(wanted: str, tree: Tree, mp_id: str) -> Truth:
    sparte = tree.parties.sparten.get(mp_id) or (tree.presuming and _SPARTEN.get(mp_id[:2]))
    return sparte == wanted if sparte else None


def _of_party(qualifier: str, test: Callable[[Tree, str], Truth]) -> Binder:
    def holds(tree: Tree, node: Node) -> Truth:
        return test(tree, tree.header.sender if qualifier == "MS" else tree.header.receiver)

    def of_third(site: Site) -> Bound:
        root = site.rule.lineage[-1]
        rules = [rule for rule in root.listed if rule.place == f"NAD+{qualifier}"]

        def holds(tree: Tree, node: Node) -> Truth:
            nodes = node.up(site.rule.depth).below(rules[:1])
            return test(tree, nodes[0].values[2] or "") if len(nodes) == 1 else None

        return holds if rules else None

    return (lambda site: holds) if qualifier in ("MS", "MR") else of_third


def _of_value(sparte: str) -> Binder:
    def bind(site: Site) -> Bound:
        slot = site.rule.slot("3039")
        return None if slot is None else lambda tree, node: _is_of(sparte, tree, node.values[slot] or "")

    return bind
