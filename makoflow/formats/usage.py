"""Which of a vocabulary's fields a PID has, judged by the segment groups that they stand in.

`completion.slots` knows a field only by its segment, and knows no nested struct.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from makoflow.formats.completion import lines_of
from makoflow.formats.layout import Group
from makoflow.formats.rules.model import Guide, Segment, UseCase
from makoflow.formats.vocabulary import Vocabulary

_FIELDS = re.compile(r"{(\w+)}").findall
_Lines = list[tuple[Segment, bool]]
"""Each with whether it is always due."""


class Usage:
    def __init__(self, vocabulary: Vocabulary[Any], guide: Guide, case: UseCase) -> None:
        self.nested: dict[str, bool] = {}
        """The nested structs that the PID has, and whether each is always due."""
        self.shared: set[str] = set()
        """Plain fields whose segment may be another field's, so that its being due says nothing of them."""
        self._case = case
        self._named: set[str] = set()
        self._placed: set[str] = set()
        self._walk(vocabulary.items, list(lines_of(guide.root, case, always=True)))

    def lacks(self, field: str) -> bool:
        """The plain field's segment is in none of its groups, though the PID may have it elsewhere."""
        return field in self._named and field not in self._placed

    def _walk(self, items: Sequence[str | Group], lines: _Lines) -> None:
        heads = [_head(each) for each in items]
        for index, (item, (tag, qualifier)) in enumerate(zip(items, heads, strict=True)):
            taken = {other for each, other in heads if each == tag}
            own = [each for each in lines if each[0].tag == tag and self._takes(each[0], qualifier, taken)]
            if isinstance(item, str):
                self._named.update(_FIELDS(item))
                self._placed.update(_FIELDS(item) if own else ())
                if (tag, qualifier) in heads[:index] + ([] if qualifier else heads[index + 1 :]):
                    self.shared.update(_FIELDS(item))
            elif not item.into:
                # UNS opens no group in the MIG, though what follows it is one in a layout.
                self._walk(item.items, lines if tag == "UNS" else list(self._within(own)))
            elif own and not item.echo:
                is_due = heads.count((tag, qualifier)) == 1 and any(is_due for _, is_due in own)
                self.nested[item.into] = is_due or self.nested.get(item.into, False)

    def _within(self, lines: _Lines) -> Iterator[tuple[Segment, bool]]:
        for line, is_due in lines:
            yield line, is_due
            yield from lines_of(line, self._case, always=is_due)

    def _takes(self, line: Segment, qualifier: str, taken: set[str]) -> bool:
        """A template without a fixed qualifier gets only what its siblings leave."""
        codes = {code for code, _ in self._case.lines[line.number].elements.get(0, ()) if code}
        return not codes or (qualifier in codes if qualifier else bool(codes - taken))


def _head(item: str | Group) -> tuple[str, str]:
    """The tag of its first segment, and the qualifier if that is fixed."""
    if isinstance(item, Group):
        return _head(item.items[0])
    tag, first = item.split("+")[:2]
    return tag, "" if first.startswith("{") else first.partition(":")[0]
