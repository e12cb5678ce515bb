"""Premises that compare two things in the message with each other."""

import re
from functools import partial

from makoflow.formats.conditions.meaning import Bound, Meaning, Site, Truth, per_scope
from makoflow.formats.conditions.query import VORGANG, Mention, select
from makoflow.formats.conditions.sentence import read_clause
from makoflow.formats.conditions.values import day_of, instant
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Tree
from makoflow.fristen.calendar import add_months

_SAME_PARTY = (
    re.compile(
        r"Wenn (?P<not>nicht )dieselbe MP-ID in SG2 NAD\+(?P<party>M[SR]) und im (?P<where>.*) vorhanden"
    ),
    re.compile(r"Wenn (?P<not>)MP-ID aus (?P<where>\S+) mit MP-ID aus NAD\+(?P<party>M[SR]) identisch ist"),
)
_MONTH = re.compile(
    r"Wenn das Zeitintervall zwischen ersten (SG10 \S+) und letzten (SG10 \S+) mindestens einen Monat umfasst"
)


def read(guide: Guide, text: str) -> Meaning | None:
    for pattern in _SAME_PARTY:
        if (match := pattern.fullmatch(text)) and (clause := read_clause(guide, match["where"])):
            return Meaning(
                partial(_names_party, clause.mention, match["party"], bool(match["not"])), pairs=True
            )
    if match := _MONTH.fullmatch(text):
        first, last = (read_clause(guide, each) for each in match.groups())
        if first and last:
            return Meaning(partial(_spans_a_month, first.mention, last.mention))
    return None


def _names_party(mention: Mention, qualifier: str, negated: bool, site: Site) -> Bound:
    if not (selection := select(mention, VORGANG, site)) or not selection.ways:
        return None
    innermost = mention
    while innermost.inner:
        innermost = innermost.inner[0]

    def named(scope: Node) -> set[str]:
        return {
            each.values[rule.slot("1131") or rule.slot("1154") or 1]
            for node in selection.nodes(scope)
            for rule in node.rule.walk()
            if rule.line.number in innermost.lines
            for each in node.below(node.rule.path_to(rule))
        }

    mp_ids = per_scope(selection.levels, named)

    def holds(tree: Tree, node: Node) -> Truth:
        party, known = tree.header.sender if qualifier == "MS" else tree.header.receiver, mp_ids(tree, node)
        # With several, it depends on which of them the sentence means.
        return (party in known) != negated if len(known) == 1 else None

    return holds


def _spans_a_month(first: Mention, last: Mention, site: Site) -> Bound:
    starts, ends = select(first, None, site), select(last, None, site)
    if not starts or not ends or starts.scope is not ends.scope:
        return None

    def spans(scope: Node) -> Truth:
        start = min((instant(node.values[2]) for node in starts.nodes(scope)), default="")
        end = max((instant(node.values[2]) for node in ends.nodes(scope)), default="")
        begin, finish = day_of(start), day_of(end)
        return add_months(begin, 1) <= finish if begin and finish else None

    return per_scope(starts.levels, spans)
