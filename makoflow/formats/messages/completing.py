"""Filling in what follows from a message's other fields, so that the ERP need not supply it."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group, Job
from makoflow.formats.vocabulary import N, Vocabulary

S = TypeVar("S", bound=Struct)


class Completing(Vocabulary[N]):
    """Writes what `completed` makes of a message."""

    def __init__(
        self, struct: type[N], *, format: str, layout: Sequence[str | Group], completed: Callable[[N], N]
    ) -> None:
        super().__init__(struct, format=format, layout=layout)
        self._completed = completed

    def write(self, message: N, job: Job) -> str:
        return super().write(self._completed(message), job)


def filled(part: S, **defaults: Any) -> S:
    """`part` with these values for those of its fields that are None."""
    missing = {name: value for name, value in defaults.items() if getattr(part, name) is None}
    return replace(part, **missing) if missing else part


def artikelart(artikel: str) -> str:
    """An Artikelnummer (Z01) is all digits, and an Artikel-ID (Z09) has hyphens."""
    return "Z09" if "-" in artikel else "Z01"
