"""An operand such as `Muss [10] ∧ ([20] ⊻ [21])`, parsed, with each condition's meaning in its place."""

import re
from collections.abc import Iterator
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from makoflow.errors import SetupError
from makoflow.formats.conditions import meaning_of
from makoflow.formats.conditions.meaning import Binder, unknown
from makoflow.formats.conditions.packages import at_most
from makoflow.formats.rules.model import Guide

AND, XOR, OR = "∧", "⊻", "∨"
_TOKEN = re.compile(r"\[[^\]]*\]|\S")
_PACKAGE = re.compile(r"\[([0-9]+P)\s*(?:([0-9]+)\.\.([0-9]+|n))?\]")
_MARK = re.compile(r"\s*(Muss|Soll|Kann|[XMSK])(.*)", re.S)


class Term(Struct, frozen=True, eq=False):
    """A condition's premise or, if it has a `code`, one of its constraints."""

    bind: Binder
    quoted: str
    pairs: bool = False
    code: str = ""
    cause: str = ""
    pattern: str = ""


class Junction(Struct, frozen=True, eq=False):
    operator: str
    parts: tuple[Expression, ...]


class Package(Junction, frozen=True, eq=False):
    premise: Expression = Junction(AND, ())
    fewest: int = 0


Expression = Term | Junction
TRUE = Junction(AND, ())


class Operand(Struct, frozen=True, eq=False):
    mark: str
    expression: Expression
    text: str

    @property
    def is_must(self) -> bool:
        return self.mark[0] in "XM"

    def terms(self) -> list[Term]:
        return [each for each in _walk(self.expression) if isinstance(each, Term)]

    def packages(self) -> list[Package]:
        return [each for each in _walk(self.expression) if isinstance(each, Package)]

    def is_conditional_format(self) -> bool:
        return any(isinstance(each, Term) and each.code for each in _conjuncts(self.expression))

    def without_shapes(self) -> tuple[list[Term], Operand]:
        """Takes out the patterns that must hold in any case. Beside a premise that can fail, none must."""
        if any(not each.code and each.bind is not unknown for each in self.terms()):
            return [], self
        parts = list(_conjuncts(self.expression))
        shapes = [each for each in parts if isinstance(each, Term) and each.pattern]
        return shapes, replace(self, expression=Junction(AND, tuple(p for p in parts if p not in shapes)))


def _walk(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Junction):
        for part in expression.parts:
            yield from _walk(part)


def _conjuncts(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Junction) and expression.operator == AND:
        for part in expression.parts:
            yield from _conjuncts(part)
    else:
        yield expression


@cache
def operand(guide: Guide, text: str) -> Operand:
    if not (marked := _MARK.fullmatch(text)):
        raise SetupError(
            "rules_invalid", f"{guide.format}: {text!r} does not start with Muss, Soll, Kann or X"
        )
    return Operand(marked[1], _Parser(guide, marked[2]).whole(), text)


class _Parser:
    """∧ binds tightest, then ⊻. Neighbours without an operator are joined by ∧. A hint is None."""

    def __init__(self, guide: Guide, text: str) -> None:
        self._guide = guide
        self._text = text
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def whole(self) -> Expression:
        expression = self._junction(OR) if self._tokens[-1] else None
        self._expect("")
        return expression or TRUE

    def _expect(self, token: str) -> None:
        if self._tokens.pop() != token:
            raise self._error()

    def _error(self) -> SetupError:
        return SetupError("rules_invalid", f"{self._guide.format}: cannot read the expression {self._text!r}")

    def _junction(self, operator: str) -> Expression | None:
        parts = []
        while True:
            parts.append(self._atom() if operator == AND else self._junction(XOR if operator == OR else AND))
            if self._tokens[-1] == operator:
                self._tokens.pop()
            elif operator != AND or not self._tokens[-1].startswith(("[", "(")):
                break
        if operator != AND and any(parts):
            # Only the sender knows whether an alternative applies that is just a hint.
            parts = [part or Term(unknown, "") for part in parts]
        real = tuple(filter(None, parts))
        return Junction(operator, real) if len(real) > 1 else next(iter(real), None)

    def _atom(self) -> Expression | None:
        token = self._tokens.pop()
        if token == "(":
            inner = self._junction(OR)
            self._expect(")")
            return inner
        if package := _PACKAGE.fullmatch(token):
            return self._package(*package.groups())
        if len(token) < 3:
            raise self._error()
        key = token[1:-1].strip()
        meaning, quoted = (
            meaning_of(self._guide, key),
            f"[{key}] {self._guide.conditions.get(key, '')}".strip(),
        )
        terms = [Term(meaning.premise, quoted, meaning.pairs)] if meaning.premise else []
        terms += [
            Term(c.bind, quoted, meaning.pairs, c.code, c.cause, c.pattern) for c in meaning.constraints
        ]
        return Junction(AND, tuple(terms)) if terms else None

    def _package(self, name: str, fewest: str | None, most: str | None) -> Package:
        text = self._guide.packages.get(name, "" if name == "1P" else None)
        premise = Term(unknown, "") if text is None or name in text else _Parser(self._guide, text).whole()
        parts: tuple[Expression, ...] = (premise,)
        if most and most != "n":
            parts += (
                Term(
                    at_most(int(most)), "", False, "Z38", f"has its code more often than the {most} allowed"
                ),
            )
        return Package(AND, parts, premise, int(fewest or 0))
