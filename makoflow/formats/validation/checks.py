"""What the AHB asks of one line beyond its pattern: statuses, conditions, packages, intervals."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from makoflow.formats.conditions.expressions import Operand, Term, operand
from makoflow.formats.conditions.logic import Logic, Source, all_of, any_of, negated
from makoflow.formats.conditions.meaning import Site
from makoflow.formats.conditions.packages import code_counts
from makoflow.formats.conditions.values import instant
from makoflow.formats.findings import SURPLUS, Finding
from makoflow.formats.validation.tree import Node, Rule, Tree

Report = Callable[[Tree, Node], None]

# The qualifiers of DTM that begin and end an interval, and whether it may be empty.
_INTERVALS = (("163", "164", False), ("Z25", "Z26", False), ("155", "156", True))


class Checks:
    """`suspect` tells in one call whether any check fails on a node, and `run` then reports which."""

    def __init__(self, rule: Rule) -> None:
        self.required: set[int] = set()
        """Elements that must be there, whatever else the message says."""
        self.shapes: dict[int, list[Term]] = {}
        """Format conditions that hold whatever else it says. The pattern has these and `required`."""
        self._rule = rule
        self._logic = Logic()
        checks = [*self._status(), *self._elements(), *self._children(), *self._intervals()]
        self._checks = [(fails, report) for fails, report in checks if fails is not False]
        self._tests: list[tuple[Callable[[Tree, Node], object], Report]] = []
        self._function = cache(self._logic.function)
        self.suspect = self._function(any_of(fails for fails, _ in self._checks)) if self._checks else None

    def run(self, tree: Tree, node: Node) -> None:
        self._tests = self._tests or [(self._function(fails), report) for fails, report in self._checks]
        for test, report in self._tests:
            if test(tree, node):
                tree.presuming = False
                tree.presumed, tree.presuming = not test(tree, node), True
                report(tree, node)
                tree.presumed = False

    def _operands(self, texts: Sequence[str]) -> list[Operand]:
        return [operand(self._rule.guide, text) for text in texts]

    def _forbidden(self, operands: Sequence[Operand], site: Site) -> Source:
        return all_of(self._logic.certainly(False, each, site, premises_only=True) for each in operands)

    def _demanded(self, operands: Sequence[Operand], site: Site) -> Source:
        must = (each for each in operands if each.is_must)
        return any_of(self._logic.certainly(True, each, site, premises_only=True) for each in must)

    def _violated(self, operands: Sequence[Operand], site: Site) -> Source:
        if not any(term.code for each in operands for term in each.terms()):
            return False
        broken = all_of(self._logic.certainly(False, each, site) for each in operands)
        return all_of([broken, negated(self._forbidden(operands, site))])

    def _status(self) -> Iterator[tuple[Source, Report]]:
        rule = self._rule
        if rule.usage and rule.parent:
            operands, site = self._operands(rule.usage.status), Site(rule, rule)
            yield self._forbidden(operands, site), partial(_surplus, operands, None)
            yield self._violated(operands, site), partial(self._violation, operands, site)

    def _elements(self) -> Iterator[tuple[Source, Report]]:
        rule = self._rule
        for index, given in rule.usage.elements.items() if rule.usage else ():
            element, value = rule.line.elements[index], f"n.values[{index + 1}]"
            site = Site(rule, rule, index)
            plain = self._operands([text for code, text in given if not code])
            if len(plain) == 1 and not rule.codes(index):
                self.shapes[index], plain[0] = plain[0].without_shapes()
            codes: dict[str, list[Operand]] = {}
            for code, text in given:
                if code:
                    codes.setdefault(code, []).extend(self._operands([text]))
            ways = (
                [(plain, site)]
                if plain
                else [(each, Site(rule, rule, index, c)) for c, each in codes.items()]
            )
            demanded = any_of(self._demanded(*way) for way in ways)
            forbidden = all_of(self._forbidden(*way) for way in ways)
            operands = [each for way, _ in ways for each in way]
            if rule.line.needs(index) and any(each.is_must for each in operands):
                demanded = True
            if demanded is True:
                self.required.add(index)
            else:
                yield all_of([f"not {value}", demanded]), partial(_missing_element, operands, index)
            if plain:
                # `X [931] [13]` on a required element only says when the format applies.
                if not (element.required and all(each.is_conditional_format() for each in plain)):
                    yield all_of([value, forbidden]), partial(_surplus, plain, index)
                yield all_of([value, self._violated(plain, site)]), partial(self._violation, plain, site)
            yield from self._codes(index, codes, False if element.required else forbidden)

    def _codes(
        self, index: int, codes: dict[str, list[Operand]], surplus: Source
    ) -> Iterator[tuple[Source, Report]]:
        rule, logic, refusals = self._rule, self._logic, {}
        for code, operands in codes.items():
            site = Site(rule, rule, index, code)
            if (refused := all_of(logic.certainly(False, each, site) for each in operands)) is not False:
                refusals[code] = logic.function(refused)
            for package in (each for one in operands for each in one.packages() if each.fewest):
                holds = logic.certainly(True, Operand("X", package.premise, ""), site, premises_only=True)
                short = f"{logic.name(partial(_too_few, code_counts(site), code, package.fewest))}(t,n)"
                yield all_of([holds, short]), partial(_missing_code, operands, index, code)
        if refusals:
            refused = f"(f := {logic.name(refusals)}.get(n.values[{index + 1}])) and f(t,n)"
            yield f"({refused})", partial(self._refused_code, codes, index, logic.function(surplus))

    def _refused_code(
        self,
        codes: dict[str, list[Operand]],
        index: int,
        surplus: Callable[..., object],
        tree: Tree,
        node: Node,
    ) -> None:
        code = node.values[index + 1]
        operands, site = codes[code], Site(self._rule, self._rule, index, code)
        if surplus(tree, node):
            _surplus(operands, index, tree, node)
        elif self._function(self._forbidden(operands, site))(tree, node):
            cause = "has a code whose condition is not met"
            tree.report(tree.finding("Z39", cause, node, index, _quoted(operands)), node)
        else:
            self._violation(operands, site, tree, node)

    def _violation(self, operands: Sequence[Operand], site: Site, tree: Tree, node: Node) -> None:
        for term in (term for each in operands for term in self._logic.broken(each, site, tree, node)):
            tree.report(tree.finding(term.code, term.cause, node, site.index, _quoted(operands, term)), node)
            return

    def _children(self) -> Iterator[tuple[Source, Report]]:
        always = []
        for child in self._rule.listed:
            operands = self._operands(child.usage.status if child.usage else ())
            site = Site(self._rule, child)
            demanded = self._demanded(operands, site)
            if child.line.required and any(each.is_must for each in operands):
                demanded = negated(self._forbidden(operands, site))
            if demanded is True:
                always.append((child, operands))
            else:
                absent = f"{self._logic.name(child)} not in n.kids"
                yield all_of([absent, demanded]), partial(_missing_segments, [(child, operands)])
        if always:
            absences = (f"{self._logic.name(child)} not in n.kids" for child, _ in always)
            yield any_of(absences), partial(_missing_segments, always)

    def _intervals(self) -> Iterator[tuple[Source, Report]]:
        dates = {code: each for each in self._rule.listed if each.line.tag == "DTM" for code in each.codes(0)}
        for begin, end, may_be_empty in _INTERVALS:
            if begin in dates and end in dates:
                early_end = partial(_early_end, dates, begin, end, may_be_empty)
                yield f"{self._logic.name(early_end)}(n)", partial(_negative, early_end, begin)


def _quoted(operands: Sequence[Operand], term: Term | None = None) -> str:
    return _quotation(term, *operands)


@cache
def _quotation(term: Term | None, *operands: Operand) -> str:
    terms = [term] if term else [each for one in operands for each in one.terms()]
    wordings = dict.fromkeys(each.quoted for each in terms if each.quoted)
    return "; ".join([" / ".join(dict.fromkeys(each.text for each in operands)), *wordings])


def _surplus(operands: Sequence[Operand], index: int | None, tree: Tree, node: Node) -> None:
    tree.warn(
        tree.finding(SURPLUS, "is given though its condition is not met", node, index, _quoted(operands))
    )
    tree.memo[SURPLUS, node.index, index] = True


def _missing_element(operands: Sequence[Operand], index: int, tree: Tree, node: Node) -> None:
    tree.report(tree.finding("Z29", "is missing", node, index, _quoted(operands)), node)


def _too_few(
    counts: Callable[[Tree, Node], tuple[Counter[str], Node]], code: str, fewest: int, tree: Tree, node: Node
) -> bool:
    counted, last = counts(tree, node)
    return node is last and counted[code] < fewest


def _missing_code(operands: Sequence[Operand], index: int, code: str, tree: Tree, node: Node) -> None:
    cause = f"must also be given with the code {code}"
    tree.report(tree.finding("Z29", cause, node, index, _quoted(operands)), node)


def _missing_segments(wanted: Sequence[tuple[Rule, Sequence[Operand]]], tree: Tree, node: Node) -> None:
    for rule, operands in wanted:
        if rule in node.kids:
            continue
        line, before = rule.line, node
        earlier = [kids[-1] for each, kids in node.kids.items() if each.line.number < line.number]
        while earlier:
            before = max(earlier, key=lambda each: each.index)
            earlier = [kids[-1] for kids in before.kids.values()]
        finding = Finding(
            "13" if line.required else "Z29",
            f"{rule.place} ({line.group_name or line.name}) is missing",
            rule.place,
            rule=_quoted(operands),
            name=line.name,
            segment=before.index,
        )
        tree.report(finding, node)


def _early_end(dates: dict[str, Rule], begin: str, end: str, may_be_empty: bool, group: Node) -> Node | None:
    for first in group.kids.get(dates[begin], ()):
        for last in group.kids.get(dates[end], ())[:9]:
            if first.values[1] == begin and last.values[1] == end:
                start, finish = instant(first.values[2]), instant(last.values[2])
                return last if finish and (finish < start if may_be_empty else finish <= start) else None
    return None


def _negative(early_end: Callable[[Node], Node | None], begin: str, tree: Tree, node: Node) -> None:
    tree.report(tree.finding("Z34", f"is not after DTM+{begin}", early_end(node) or node, 1), node)
