"""Conditions on how often a segment or group comes: `genau einmal je SG4 IDE`, `für jede ID im LOC+Z17`."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from math import inf, prod

from makoflow.formats.conditions import joins, premises
from makoflow.formats.conditions.meaning import Bound, Constraint, Meaning, Site, per_scope, unknown
from makoflow.formats.conditions.query import VORGANG, Selection, select
from makoflow.formats.conditions.sentence import TIMES, Clause, read_clause
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Rule

_N = f"({'|'.join(TIMES)}) ?[Mm]al"
_TIMES = re.compile(
    rf"(?:[Mm]ind(?:esten|estens|\.) {_N}(?: und maximal {_N})?"
    rf"|(?:maximal|max\.|bis zu) {_N}|(?:genau |nur )?{_N})"
)
_SUBJECT = re.compile(
    r"Segment bzw\. Segmentgruppe ist|Segment(?:gruppe)? ist|[Ii]st(?: das Segment)?(?: die Segmentgruppe)?"
    r"(?: die SG[0-9]+(?: [A-Z]{3}\S*)?)?|die Segmentgruppe|Diese SG[0-9]+ darf|Das PIA|"
    r"Die SG[0-9]+ \w+ an der Lokation|anzugeben|angegeben werden|,"
)
_EACH = re.compile(r"(?:[Jj]e|Pro|[Ff]ür jede|in der)(?: ([\w-]*)ID (?:im|aus dem))? (.*)")
_IF_FIRST = re.compile(r"(Wenn .*?),? (ist (?:das Segment|die Segmentgruppe) .*)")
_FOR = re.compile(r"Für ([0-9]+-stellige) (ID im .*) (mindestens einmal anzugeben)")
# What a sentence says besides the count.
_ASIDE = re.compile(r"^Für die ID der .*? (?=einmal je)|(?<=anzugeben)\. .*|(?<=angegeben werden)\. .*")
# How often, only the sender knows, but "until all are named" is at least once.
_UNTIL_ALL = re.compile(
    "so oft (?:zu wiederholen|anzugeben), (?:dass alle|bis alle|bis für jedes|wie Positionen)"
)


def read(guide: Guide, text: str) -> Meaning | None:
    if _UNTIL_ALL.search(text) or "genau einmal für die Angabe der" in text:
        return Meaning(partial(_is_due, None), (Constraint(unknown, "Z29", ""),), decided="no", pairs=True)
    premise, text = None, _ASIDE.sub("", text)
    if conditional := _IF_FIRST.fullmatch(text):
        premise, text = premises.read(guide, conditional[1]), conditional[2]
    elif conditional := _FOR.fullmatch(text):
        premise, text = premises.read(guide, f"Wenn {conditional[1]}r {conditional[2]}"), conditional[3]
    if not (times := _TIMES.search(text)) or (conditional and not premise):
        return None
    at_least, up_to, at_most, exactly = (TIMES.get(word, 0) for word in times.groups())
    fewest, most = at_least or exactly, up_to or at_most or exactly or inf
    rest = " ".join(_SUBJECT.sub(" ", text.replace(times[0], " ")).split())
    each: Clause | str | None = None
    if rest and not (named := _EACH.fullmatch(rest)):
        return None
    if rest and named:
        # In Gas, the same LOC+172 names the MaLo and each MeLo.
        rest = named[2] + " die ID einer Messlokation" * (named[1] == "Messlokations-")
        whole = re.fullmatch("(Nachricht|UNH)|SG[0-9]+", rest)
        each = ("UNH" if whole[1] else whole[0]) if whole else read_clause(guide, rest)
        if not each:
            return None
    constraints = (
        Constraint(partial(_counted, each, fewest, False), "Z29", "is given too few times"),
        Constraint(partial(_counted, each, most, True), "Z40", "is given too many times"),
    )
    pairs = isinstance(each, Clause) and not re.match("(?:SG[0-9]+ )?IDE", rest)
    return Meaning(premise.premise if premise else partial(_is_due, each), constraints, pairs=pairs)


def _group(each: Clause | str | None, site: Site) -> Rule | None:
    """The subject's own group that the sentence counts in, if it names one."""
    groups = site.subject.lineage[1:]
    if isinstance(each, Clause):
        return next((rule for rule in groups if rule.line.number in each.mention.lines), None)
    return next((rule for rule in groups if each in (None, rule.line.group, rule.line.tag)), None)


def _others(each: Clause | str | None, site: Site) -> Selection | None:
    return select(each.mention, VORGANG, site) if isinstance(each, Clause) else None


def _is_due(each: Clause | str | None, site: Site) -> Bound:
    if site.index is not None:
        return None
    if group := _group(each, site):
        path = group.path_to(site.subject)
        if site.rule is site.subject or prod(rule.repeats for rule in path[:-1]) == 1:
            return True
        # Once in the Vorgang is not once in each of the groups that could hold it.
        return per_scope(len(path) - 1, lambda scope: not scope.below(path) or None)
    others = _others(each, site)
    if not others or not others.ways:
        return None
    # Beside another count, as in "for each NeLo ∧ for each MeLo", having none of one kind forbids nothing.
    otherwise = False if site.alone else None
    return per_scope(others.levels, lambda scope: bool(others.nodes(scope)) or otherwise)


def _counted(each: Clause | str | None, limit: float, upper: bool, site: Site) -> Bound:
    if site.index is not None:
        return None
    rule, group, others = site.rule, _group(each, site), _others(each, site)
    if limit == inf or limit == 0 or (group and limit == 1 and not upper):
        return True
    if group:
        path = group.path_to(rule)
        if upper and prod(step.repeats for step in path) <= limit:
            return True
        if len(path) == 1 and upper:
            return lambda tree, node: (
                len(all := node.parent.kids[rule]) <= limit or all[int(limit)] is not node
            )
        culprit = per_scope(len(path), lambda scope: _culprit(scope.below(path), limit, upper))
    elif others and others.ways and site.alone and isinstance(each, Clause):
        culprit = per_scope(others.levels, _per_other(each, others, rule, limit, upper))
    else:
        return None
    return lambda tree, node: culprit(tree, node) is not node


def _culprit(nodes: list[Node], limit: float, upper: bool) -> Node | None:
    if upper:
        return nodes[int(limit)] if len(nodes) > limit else None
    return nodes[-1] if len(nodes) < limit else None


def _per_other(
    each: Clause, others: Selection, rule: Rule, limit: float, upper: bool
) -> Callable[[Node], Node | None]:
    """A Vorgang repeats its data for each Zeitraum and each qualifier, and those are counted apart."""
    path, element = others.scope.path_to(rule), next(iter(each.elements), "")
    slots = {way.rule: way.rule.slot(element) for way in others.ways}
    zeitraum = None if element in ("1050", "1156", "9013") else joins.ZEITRAUM.reader(path[0])

    def culprit(scope: Node) -> Node | None:
        named, nodes = others.nodes(scope), scope.below(path)
        if len(nodes) <= limit if upper else len(nodes) >= limit * len(named):
            return None
        distinct = len({node.values[slot] if (slot := slots[node.rule]) else node.index for node in named})
        if not upper:
            return _culprit(nodes, limit * distinct, False)
        counts = Counter[object]()
        for node in nodes if named else ():
            counts[key := (node.values[1], zeitraum and zeitraum(node.up(len(path) - 1)))] += 1
            if counts[key] > limit * (distinct if element == "1050" else len(named)):
                return node
        return None

    return culprit
