"""Conditions that ask whether a segment or value is there."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from makoflow.formats.conditions import joins
from makoflow.formats.conditions.meaning import Binder, Bound, Meaning, Site, Test, Truth, per_scope
from makoflow.formats.conditions.query import VORGANG, Accept, Selection, accepts, lineages, select
from makoflow.formats.conditions.sentence import Clause, read_clause
from makoflow.formats.rules.model import Guide
from makoflow.formats.validation.tree import Node, Rule, Tree

_OR = re.compile(r" (?:oder|bzw\.) (?=(?:SG[0-9]+ )?[A-Z]{3}\+)")
_NEITHER = re.compile(r"Wenn (\S+) und (\S+) nicht vorhanden")
# `STS+E01++A04:E_0017 bzw. A03:E_0052` names the segment only once.
_SHORTENED = re.compile(r"(.*\+)(\S+) bzw\. (\w+:\S+)(.*)")
_ONE_EACH = re.compile(r"Wenn zwei (.*), eine SG8 mit (\S+) und eine mit (\S+) vorhanden")
_POSTCODE = re.compile("Wenn der Code im DE3207 .* Spalte PLZ vorhanden ein X .*")


def read(guide: Guide, text: str) -> Meaning | None:
    if _POSTCODE.fullmatch(text):
        return Meaning(_has_postcodes)
    text = re.sub("^Für die ID im [^,]*, wenn", "Wenn", text)
    if not re.match(r"Wenn |[A-Z]{3}\+", text):
        return None
    texts = _OR.split(text)
    if neither := _NEITHER.fullmatch(text):
        texts = [f"{each} nicht" for each in neither.groups()]
    elif short := _SHORTENED.fullmatch(text):
        texts = [short[1] + codes + short[4] for codes in (short[2], short[3])]
    elif both := _ONE_EACH.fullmatch(text):
        texts = [f"{both[1]} {code}" for code in (both[2], both[3])]
    clauses = [clause for each in texts if (clause := read_clause(guide, each))]
    if len(clauses) < len(texts) or len({clause.negated for clause in clauses}) > 1:
        return None
    pairs = any(
        each.keys or (each.mention.inner and lineages(guide)[min(each.mention.lines)][0].repeats > 1)
        for each in clauses
    )
    # "A or B is missing" means that neither is there.
    every = clauses[0].negated or bool(_ONE_EACH.fullmatch(text))
    binders: list[Binder] = [partial(bind, clause) for clause in clauses]
    return Meaning(binders[0] if len(binders) == 1 else _combined(binders, every), pairs=pairs)


def _has_postcodes(site: Site) -> Bound:
    """The list of countries is not among the rules, but Germany is on it."""
    slot = site.rule.slot("3207")
    return None if slot is None else lambda tree, node: node.values[slot] == "DE" or None


def _combined(binders: Sequence[Binder], every: bool) -> Binder:
    def bind_all(site: Site) -> Bound:
        bounds = [binder(site) for binder in binders]

        def holds(tree: Tree, node: Node) -> Truth:
            truths = [bound(tree, node) if callable(bound) else bound for bound in bounds]
            return not every if (not every) in truths else None if None in truths else every

        return holds

    return bind_all


def bind(clause: Clause, site: Site) -> Bound:
    scope = VORGANG if _means_a_sibling(clause, site) else clause.scope
    if not (selection := select(clause.mention, scope, site)):
        return None
    if clause.keys or clause.other:
        return _joined(clause, selection, site)
    negated, count = clause.negated, clause.count
    exists = selection.exists()
    if count:
        return _at_scope(selection, lambda scope: count(len(selection.nodes(scope))) != negated)
    if any(predicate.compares for _, predicate in clause.mention.tests):
        return _compared(clause, selection, site)
    if clause.mention.inner and selection.scope.line.tag == clause.mention.tag:
        # `In the same SG8 SEQ+Z59` says nothing of an SG8 that never has that qualifier.
        rule, opener = selection.scope, replace(clause.mention, inner=[])
        if not (is_meant := rule.line.number in opener.lines and accepts(rule, opener)):
            return None
        if negated:
            return _missing_within(is_meant, selection)
    if not callable(exists):
        return exists != negated
    return _at_scope(selection, exists, negated)


def _means_a_sibling(clause: Clause, site: Site) -> bool:
    """`In this SG8 SEQ+Z01`, as the status of another kind of SG8, is the Vorgang's SEQ+Z01."""
    line, mention = site.subject.line, clause.mention
    is_status = site.index is None and (line.group, line.tag) == (clause.scope, mention.tag)
    return is_status and bool(mention.inner) and line.number not in mention.lines


def _at_scope(selection: Selection, test: Callable[[Node], object], negated: bool = False) -> Test:
    levels = selection.levels
    if levels and selection.is_costly:
        return per_scope(levels, lambda scope: (not test(scope)) is negated)

    def holds(tree: Tree, node: Node) -> bool:
        if levels:
            node = node.parent if levels == 1 else node.up(levels)
        return (not test(node)) is negated

    return holds


def _compared(clause: Clause, selection: Selection, site: Site) -> Bound:
    mention = clause.mention
    lines = {
        number: [each for each in tests if not each[1].compares] for number, tests in mention.lines.items()
    }
    bare = select(replace(mention, lines=lines), clause.scope, site)
    if not bare or not bare.ways or bare.scope is not selection.scope:
        return None
    present, exists, negated = bare.exists(), selection.exists(), clause.negated

    def holds(scope: Node) -> Truth:
        if callable(exists) and exists(scope):
            return not negated
        return negated if not callable(present) or present(scope) else None

    return per_scope(selection.levels, holds)


def _missing_within(is_meant: Accept, selection: Selection) -> Bound:
    """`In the same SG8 SEQ+Z59, PIA is missing` says nothing of an SG8 with another qualifier."""
    missing = _at_scope(selection, exists, True) if callable(exists := selection.exists()) else None

    def holds(tree: Tree, node: Node) -> Truth:
        if callable(is_meant) and not is_meant(node.up(selection.levels)):
            return None
        return missing(tree, node) if missing else not exists

    return holds


def _joined(clause: Clause, selection: Selection, site: Site) -> Bound:
    """Counts the mentioned groups that share the clause's keys with the site's group."""
    count, negated = clause.count or bool, clause.negated
    if not selection.ways:
        return count(0) != negated
    own = next((each for each in site.subject.lineage if each.parent is selection.scope), None)
    rules = [way.rule for way in selection.ways]
    if not own:
        return None
    keys = [key for key in clause.keys if all(key.reader(rule) for rule in (own, *rules))]
    readers: dict[Rule, list[Callable[[Node], object]]] = {
        rule: [reader for key in keys if (reader := key.reader(rule))] for rule in (own, *rules)
    }

    def key_of(node: Node) -> tuple[object, ...]:
        return tuple(reader(node) for reader in readers[node.rule])

    def tally(scope: Node) -> tuple[Counter[tuple[object, ...]], set[int]]:
        nodes = selection.nodes(scope)
        return Counter(map(key_of, nodes)), {node.index for node in nodes}

    if own in site.rule.lineage:
        tallied = per_scope(selection.levels, tally)

        def holds(tree: Tree, node: Node) -> bool:
            (counts, members), group = tallied(tree, node), node.up(selection.levels - 1)
            return count(counts[key_of(group)] - (clause.other and group.index in members)) != negated

        return holds

    def is_due(scope: Node) -> Truth:
        """A missing group has no keys. They do not matter if all candidates have the same."""
        candidates = {key_of(node) for way in selection.ways for node in scope.below(way.path)}
        return None if len(candidates) > 1 else count(len(selection.nodes(scope))) != negated

    # What a missing group would refer to, nothing says.
    return None if clause.other or clause.keys == [joins.NACHRICHT] else per_scope(selection.levels, is_due)
