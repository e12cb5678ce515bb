"""What `makoflow workflows` shows of a workflow that is code and no row."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from makoflow.formats import Declaration


class Described:
    """A further base of such a workflow. The first paragraph of its docstring goes on the generated page."""

    shape: ClassVar[str | None] = None
    sends: ClassVar[Sequence[Declaration[Any]]] = ()
    moves: ClassVar[Mapping[tuple[str, str], str]] = {}
    """For its diagram: what leads from one status to another."""
