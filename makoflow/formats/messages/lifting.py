"""A vocabulary whose struct is handier than its segments alone would make it."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group, Job, Layout
from makoflow.formats.vocabulary import Nachricht, Vocabulary


class Lift:
    """Top-level fields that stand for fields of a list's first item: of the same name, or as `renamed` says.

    Reading fills both. In writing, a top-level value wins, and makes the first item if there is none.
    """

    def __init__(self, items: str, item: type[Struct], *names: str, **renamed: str) -> None:
        self._items = items
        self._item = item
        self.names = {name: name for name in names} | renamed

    def shorten(self, paths: str) -> str:
        for name, inner in self.names.items():
            paths = re.sub(rf"{self._items}\.{inner}\b", name, paths)
        return paths

    def up[N: Nachricht](self, message: N) -> N:
        if not (items := getattr(message, self._items)):
            return message
        return replace(message, **{name: getattr(items[0], inner) for name, inner in self.names.items()})

    def down[N: Nachricht](self, message: N) -> N:
        values = ((inner, getattr(message, name)) for name, inner in self.names.items())
        if not (given := {inner: value for inner, value in values if value is not None}):
            return message
        first, *others = getattr(message, self._items) or [self._item()]
        return replace(message, **{self._items: [replace(first, **given), *others]})


def _same[N: Nachricht](message: N) -> N:
    return message


class Lifting[N: Nachricht](Vocabulary[N]):
    """`after_read` runs before the lifts and `before_write` after them. The layout may name `{$pid}`."""

    def __init__(
        self,
        struct: type[N],
        *,
        format: str,
        layout: Sequence[str | Group],
        lifts: Sequence[Lift] = (),
        after_read: Callable[[N], N] = _same,
        before_write: Callable[[N], N] = _same,
    ) -> None:
        super().__init__(struct, format=format, layout=layout)
        self._lifts = lifts
        self._after_read = after_read
        self._before_write = before_write

    @cached_property
    def layout(self) -> Layout:
        layout = Layout(self.items, self.struct)
        layout.names += [name for lift in self._lifts for name in lift.names]
        layout.check_complete()
        return layout

    def field_at(self, place: str) -> str | None:
        paths = super().field_at(place)
        for lift in self._lifts:
            paths = paths and lift.shorten(paths)
        return paths

    def read(self, text: str, job: Job) -> N:
        message = super().read(text, job)
        if not job.findings:
            message = self._after_read(message)
            for lift in self._lifts:
                message = lift.up(message)
        return message

    def write(self, message: N, job: Job) -> str:
        for lift in self._lifts:
            message = lift.down(message)
        job.given["$pid"] = str(message.pid)
        return super().write(self._before_write(message), job)
