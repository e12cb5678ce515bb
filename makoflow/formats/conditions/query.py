"""The segments that a sentence speaks of, found first among the MIG's lines and then in a message."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce

from msgspec import Struct

from makoflow.formats.conditions.meaning import Site
from makoflow.formats.conditions.values import Predicate
from makoflow.formats.reader import OPENERS
from makoflow.formats.rules.model import Guide, Segment
from makoflow.formats.validation.tree import Node, Rule

SELF, VORGANG, MESSAGE = "self", "Vorgang", "message"
Accept = Callable[[Node], object] | bool
Tests = list[tuple[tuple[int, ...], Predicate]]
"""Each predicate must hold for one of its elements, given by index."""


class Mention(Struct, eq=False):
    """A segment as a sentence names it."""

    tag: str
    """Empty if the sentence names only a data element."""
    group: str | None = None
    codes: list[tuple[int, int, Predicate]] = []
    """From the notation `STS+7++E01`: position and component from 1."""
    tests: list[tuple[str | None, Predicate]] = []
    """By data element. None is any."""
    inner: list[Mention] = []
    """Those that lie in the group that it opens."""
    lines: dict[int, Tests] = {}
    """The MIG's lines that it can be, by number."""


class Way(Struct, frozen=True):
    """How to get from a scope to one line's nodes."""

    rule: Rule
    path: tuple[Rule, ...]
    accept: Accept


class Selection(Struct, frozen=True):
    scope: Rule
    levels: int
    """From the site's node up to the scope's."""
    ways: list[Way]

    def nodes(self, scope: Node) -> list[Node]:
        if len(self.ways) == 1 and self.ways[0].accept is True:
            return scope.below(self.ways[0].path)
        found = [
            node
            for way in self.ways
            for node in scope.below(way.path)
            if not callable(way.accept) or way.accept(node)
        ]
        return sorted(found, key=lambda node: node.index) if len(self.ways) > 1 else found

    def exists(self) -> Accept:
        return _any([_reaches(way.path, way.accept) for way in self.ways])

    @property
    def is_costly(self) -> bool:
        return any(rule.repeats > 9 for way in self.ways for rule in way.path)


@cache
def lineages(guide: Guide) -> dict[int, tuple[Segment, ...]]:
    """Each line with its groups, itself first."""
    found: dict[int, tuple[Segment, ...]] = {guide.root.number: (guide.root,)}
    for line in guide.root.walk():
        for child in line.children:
            found[child.number] = (child, *found[line.number])
    return found


def resolve(guide: Guide, mentions: Sequence[Mention], *, scoped: bool) -> Mention | None:
    """The outermost mention with the others nested in it, or None if the MIG has no such thing."""
    for mention in mentions:
        mention.lines = _lines(guide, mention, prefer_top=not scoped and len(mentions) == 1)
    above = {
        mention: {outer.number for number in mention.lines for outer in lineages(guide)[number][1:-1]}
        for mention in mentions
    }
    outermost: list[Mention] = []
    for mention in mentions:
        outer = [each for each in mentions if each.tag != mention.tag and above[mention] & each.lines.keys()]
        nearest = max(outer, key=lambda each: len(lineages(guide)[min(each.lines)]), default=None)
        (nearest.inner if nearest else outermost).append(mention)
    return outermost[0] if len(outermost) == 1 and all(each.lines for each in mentions) else None


def _lines(guide: Guide, mention: Mention, *, prefer_top: bool) -> dict[int, Tests]:
    chains = [chain for chain in lineages(guide).values() if mention.tag in ("", chain[0].tag)]
    if len(chains) == 1 and (tests := _past_the_qualifier(chains[0][0], mention)):
        return {chains[0][0].number: tests}
    # The notation in a condition often has too few or too many separators.
    for exact in (True, False):
        fitting = [
            (chain, tests) for chain in chains if (tests := _tests(chain[0], mention, exact)) is not None
        ]
        groups = [[each.group for each in chain if each.group] for chain, _ in fitting]
        wanted = [mention.group] if mention.group else []
        for preferred in (
            [each[:1] == wanted and (prefer_top or bool(wanted)) for each in groups],
            [mention.group in each for each in groups],
            [True] * len(groups),
        ):
            if any(preferred):
                pairs = zip(fitting, preferred, strict=True)
                return {chain[0].number: tests for (chain, tests), keep in pairs if keep}
    return {}


def _past_the_qualifier(line: Segment, mention: Mention) -> Tests | None:
    """Where every GEI has the qualifier Z01, `GEI+Z01` is about the code after it."""
    qualifier = line.elements[0].codes
    if len(qualifier) != 1 or mention.tests or [each[:2] for each in mention.codes] != [(1, 1)]:
        return None
    predicate = mention.codes[0][2]
    having = [index for index, each in enumerate(line.elements) if any(map(predicate.holds, each.codes))]
    return [((having[1],), predicate)] if having[1:] and having[0] == 0 else None


def _tests(line: Segment, mention: Mention, exact: bool) -> Tests | None:
    used = [(index, each) for index, each in enumerate(line.elements) if not each.unused]
    tests: Tests = []
    for position, component, predicate in mention.codes:
        later = [(index, each) for index, each in used if not tests or index > tests[-1][0][0]]
        stated = [
            (i, each) for i, each in later if (each.position, each.component or 1) == (position, component)
        ]
        indexes = [index for index, each in stated if not each.codes or any(map(predicate.holds, each.codes))]
        if not exact:
            indexes = [index for index, each in later if any(map(predicate.holds, each.codes))] or indexes
            if not stated or line.tag == "AJT":
                indexes = indexes or [index for index, each in later if not each.codes]
        if not indexes:
            return None
        tests.append(((indexes[0],), predicate))
    for element, predicate in mention.tests:
        indexes = [index for index, each in used if element in (None, each.id)]
        if not indexes:
            return None
        tests.append((tuple(indexes), predicate))
    return tests


def select(mention: Mention, scope: str | None, site: Site) -> Selection | None:
    """None if the site is in no such scope. Without one, the nearest group that can hold the mention."""
    for rule in _scopes(mention, scope, site):
        selection = Selection(rule, site.rule.depth - rule.depth, list(_ways(rule, mention, rule.walk())))
        if selection.ways or not rule.parent or scope not in (None, VORGANG):
            return selection
    return None


def _scopes(mention: Mention, scope: str | None, site: Site) -> Sequence[Rule]:
    lineage = site.rule.lineage
    if scope == SELF:
        return [site.rule] if site.rule is site.subject else []
    if scope == MESSAGE:
        return lineage[-1:]
    if scope == VORGANG:
        openers = OPENERS.get(site.rule.guide.identifier[0], "")
        return [each for each in lineage[-2:] if not each.parent or each.line.tag in openers]
    if scope:
        named = [each for each in lineage if scope in (each.line.group, each.line.tag)]
        # "In this PIA", said of a line beside it, is the PIA of their group.
        return (
            named[:1] or [each for each in lineage[:2] if scope in (kid.line.tag for kid in each.listed)][:1]
        )
    # A code that depends on another code of its own element speaks of the segment's other repetitions.
    own = site.code and any(
        site.index in indexes for indexes, _ in mention.lines.get(site.rule.line.number, ())
    )
    return lineage[1:] if own and site.rule.repeats > 1 else lineage


def _ways(scope: Rule, mention: Mention, rules: Iterator[Rule]) -> Iterator[Way]:
    for rule in rules:
        if rule.line.number in mention.lines and (accept := accepts(rule, mention)):
            yield Way(rule, scope.path_to(rule), accept)


def accepts(rule: Rule, mention: Mention) -> Accept:
    parts = [
        _any([_test(rule, index, test) for index in indexes])
        for indexes, test in mention.lines[rule.line.number]
    ]
    for inner in mention.inner:
        parts.append(_any([_reaches(way.path, way.accept) for way in _ways(rule, inner, rule.walk())]))
    functions = [part for part in parts if callable(part)]
    if False in parts or len(functions) < 2:
        return False not in parts and next(iter(functions), True)
    return reduce(lambda first, second: lambda node: first(node) and second(node), functions)


def _test(rule: Rule, index: int, predicate: Predicate) -> Accept:
    if not rule.usage or index not in rule.usage.elements:
        return False
    if codes := rule.codes(index):
        outcomes = {bool(predicate.holds(code)) for code in codes}
        if outcomes == {False} or (outcomes == {True} and rule.line.elements[index].required):
            return outcomes.pop()
    slot, holds = index + 1, predicate.holds
    return lambda node: (value := node.values[slot]) and holds(value)


def _any(parts: Sequence[Accept]) -> Accept:
    functions = [part for part in parts if callable(part)]
    if True in parts or len(functions) < 2:
        return True in parts or next(iter(functions), False)
    return reduce(lambda first, second: lambda node: first(node) or second(node), functions)


def _reaches(path: tuple[Rule, ...], accept: Accept) -> Accept:
    if not path:
        return accept
    rule, inner = path[0], _reaches(path[1:], accept)
    if not callable(inner):
        return lambda node: rule in node.kids

    def reaches(node: Node) -> bool:
        for kid in node.kids.get(rule, ()):  # noqa: SIM110 (a generator takes twice as long)
            if inner(kid):
                return True
        return False

    return reaches
