"""What a PID's AHB says of a vocabulary's fields, so that an answer can be filled in from its request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from msgspec import Struct

from makoflow.formats.layout import Group
from makoflow.formats.rules.model import Guide, Segment, UseCase
from makoflow.formats.vocabulary import Vocabulary

# Conditions from 500 on are hints, formats and repeats. They do not make a segment optional.
_UNCONDITIONAL = re.compile(r"(?:Muss|X)(?:[ ∧()]|\[(?:[5-9]|[2-9][0-9])[0-9]{2}\])*")


class Slot(Struct, frozen=True):
    """A field that the PID has."""

    codes: frozenset[str]
    """Empty if the value is free."""
    always: bool
    """It is due whatever else the message says."""


@cache
def slots(vocabulary: Vocabulary[Any], guide: Guide, pid: str) -> Mapping[str, Slot]:
    if pid not in guide.cases:
        return {}
    case, found = guide.cases[pid], {}
    lines = list(lines_of(guide.root, case, always=True))
    for name, (tag, qualifier, place) in _places(vocabulary).items():
        uses = [
            (operands, always)
            for line, always in lines
            if line.tag == tag
            and (not qualifier or qualifier in dict(case.lines[line.number].elements.get(0, ())))
            for index, operands in case.lines[line.number].elements.items()
            if (line.elements[index].position, line.elements[index].component or 1) == place
        ]
        if uses:
            codes = frozenset(code for operands, _ in uses for code, _ in operands if code)
            is_due = all(
                always and (len(operands) > 1 or _UNCONDITIONAL.fullmatch(operands[0][1]))
                for operands, always in uses
            )
            found[name] = Slot(codes, is_due)
    return found


def lines_of(parent: Segment, case: UseCase, *, always: bool) -> Iterator[tuple[Segment, bool]]:
    for line in parent.children:
        if usage := case.lines.get(line.number):
            is_due = always and any(map(_UNCONDITIONAL.fullmatch, usage.status))
            yield line, is_due
            yield from lines_of(line, case, always=is_due)


@cache
def _places(vocabulary: Vocabulary[Any]) -> Mapping[str, tuple[str, str, tuple[int, int]]]:
    """Each field's tag, qualifier and position. A field of a nested struct yields to one at the top."""
    places: dict[str, tuple[str, str, tuple[int, int]]] = {}
    for _, template in sorted(_templates(vocabulary.items, 0), key=lambda each: each[0]):
        tag, *elements = template.split("+")
        qualifier = elements[0].partition(":")[0] if elements and "{" not in elements[0][:1] else ""
        for position, element in enumerate(elements, 1):
            for component, value in enumerate(element.split(":"), 1):
                if (name := value[1:-1]) in vocabulary.struct.__struct_fields__:
                    places.setdefault(name, (tag, qualifier, (position, component)))
    return places


def _templates(items: Sequence[str | Group], depth: int) -> Iterator[tuple[int, str]]:
    for item in items:
        yield from (
            [(depth, item)] if isinstance(item, str) else _templates(item.items, depth + bool(item.into))
        )
