"""Three-valued logic, as two questions with plain answers: is it certainly true, is it certainly false?

Whatever is unknown answers no to both, and so drops out when the expression is compiled. What is left
becomes the source of one Python expression over `t`, the tree, and `n`, the node. That source holds
only numbers and names made here; no text of a rule or a message gets into it.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count
from types import CodeType
from typing import Any

from msgspec.structs import replace

from makoflow.formats.conditions.expressions import AND, OR, Expression, Junction, Operand, Term
from makoflow.formats.conditions.meaning import Bound, Site
from makoflow.formats.validation.tree import Node, Tree

Source = str | bool


def all_of(parts: Iterable[Source]) -> Source:
    return _joined(parts, True, " and ")


def any_of(parts: Iterable[Source]) -> Source:
    return _joined(parts, False, " or ")


def negated(part: Source) -> Source:
    return f"(not {part})" if isinstance(part, str) else not part


def _joined(parts: Iterable[Source], neutral: bool, operator: str) -> Source:
    sources: dict[str, None] = {}
    for part in parts:
        if isinstance(part, str):
            sources[part] = None
        elif part is not neutral:
            return part
    return f"({operator.join(sources)})" if sources else neutral


@lru_cache(maxsize=4096)
def _compiled(source: Source) -> CodeType:
    """Names are numbered in their order, so most lines have the same source as many another."""
    return compile(f"lambda t, n: {source}", "<condition>", "eval")


class Logic:
    def __init__(self) -> None:
        self._names: dict[str, Any] = {"__builtins__": {}}
        self._numbers = count()
        self._named: dict[int, str] = {}
        self._bound: dict[tuple[Any, Site], Bound] = {}

    def name(self, thing: object) -> str:
        name = self._named.setdefault(id(thing), f"x{next(self._numbers)}")
        self._names[name] = thing
        return name

    def function(self, source: Source) -> Callable[[Tree, Node], object]:
        function: Callable[[Tree, Node], object] = eval(_compiled(source), self._names)
        return function

    def certainly(self, truth: bool, operand: Operand, site: Site, *, premises_only: bool = False) -> Source:
        """With `premises_only`, constraints count as kept."""
        return self._source(truth, operand.expression, _within(operand, site), premises_only)

    def broken(self, operand: Operand, site: Site, tree: Tree, node: Node) -> Iterator[Term]:
        """The constraints that fail, in the alternatives whose premises do not."""

        def search(expression: Expression, site: Site) -> Iterator[Term]:
            if self._holds(self._source(False, expression, site, True), tree, node):
                return
            if not self._holds(self._source(False, expression, site, False), tree, node):
                return
            if isinstance(expression, Term):
                yield expression
            else:
                for part in expression.parts:
                    yield from search(part, _among(expression, site))

        return search(operand.expression, _within(operand, site))

    def _holds(self, source: Source, tree: Tree, node: Node) -> object:
        if isinstance(source, str) and source not in self._names:
            self._names[source] = self.function(source)
        return self._names[source](tree, node) if isinstance(source, str) else source

    def _source(self, truth: bool, expression: Expression, site: Site, premises_only: bool) -> Source:
        if isinstance(expression, Term):
            bound = True if premises_only and expression.code else self._bind(expression, site)
            return f"({self.name(bound)}(t,n) is {truth})" if callable(bound) else bound is truth
        site = _among(expression, site)
        parts = [self._source(truth, part, site, premises_only) for part in expression.parts]
        if expression.operator == AND:
            return all_of(parts) if truth else any_of(parts)
        if not truth:
            return all_of(parts)
        if expression.operator == OR or True in parts:
            return any_of(parts)
        # The AHB also puts ⊻ between cases that can coincide, so two true ones make it unknown, not false.
        false = [self._source(False, part, site, premises_only) for part in expression.parts]
        return any_of(all_of([part, *false[:at], *false[at + 1 :]]) for at, part in enumerate(parts))

    def _bind(self, term: Term, site: Site) -> Bound:
        if (term.bind, site) not in self._bound:
            self._bound[term.bind, site] = term.bind(site)
        return self._bound[term.bind, site]


def _among(junction: Junction, site: Site) -> Site:
    return replace(site, alternative=junction.operator != AND) if len(junction.parts) > 1 else site


def _within(operand: Operand, site: Site) -> Site:
    pairing = {term.quoted for term in operand.terms() if term.pairs}
    return replace(site, alone=False) if len(pairing) > 1 else site
