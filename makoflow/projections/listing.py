"""A page of a filtered list, through the index that suits these very values.

A status may have ten rows or half of all. SQLite cannot tell, and PostgreSQL only after it has analysed the
table. So each filter's rows are counted up to `FEW`. If one has fewer, those are sorted. Otherwise
matches are common, and the list is walked in its order until the page is full.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, select, tuple_
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

FEW = 2000


class Unindexed(FunctionElement[Any]):
    """A column for which SQLite picks no index."""

    inherit_cache = True

    def __init__(self, column: ColumnElement[Any]) -> None:
        super().__init__(column)
        self.type = column.type


@compiles(Unindexed)
def _unindexed(element: Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    return "+" * (compiler.dialect.name == "sqlite") + compiler.process(element.clauses, **options)


class Filter(NamedTuple):
    check: ColumnElement[bool]
    ids: Select[Any] | None = None
    """Of at least the rows that pass, from an index alone."""
    by_id: bool = True
    """That index has them in the order of their ids."""


class Listing(NamedTuple):
    """The rows within `scope` that pass all filters, by `time` if there is one and then by `id`."""

    id: ColumnElement[Any]
    scope: ColumnElement[bool]
    filters: Sequence[Filter]
    time: ColumnElement[Any] | None
    backwards: bool

    def page(
        self, connection: Connection, column: ColumnElement[Any], after: Sequence[Any], limit: int
    ) -> Select[Any]:
        """`after` is the time and id of the last row before it."""
        query = select(self.id).where(*(each.check for each in self.filters))
        order = keys = [self.id] if self.time is None else [self.time, self.id]
        if (ids := self._narrowest(connection)) is None:
            query = query.where(self.scope)
        else:
            candidates = ids.subquery()
            query = query.join(candidates, self.id == candidates.c[0])
            keys = [candidates.c[0]] if self.time is None else [Unindexed(self.time), self.id]
        if after:
            place = tuple_(*keys)
            query = query.where(place < tuple(after) if self.backwards else place > tuple(after))
        # Ids first, so that no row is fetched only to be passed over.
        found = query.order_by(*self._directed(keys)).limit(limit).subquery()
        return (
            select(column).join(found, self.id == found.c[0]).order_by(*self._directed(map(Unindexed, order)))
        )

    def _directed(self, keys: Iterable[ColumnElement[Any]]) -> list[ColumnElement[Any]]:
        return [each.desc() if self.backwards else each for each in keys]

    def _narrowest(self, connection: Connection) -> Select[Any] | None:
        indexed = [each.ids for each in self.filters if each.ids is not None]
        in_order = [each.ids for each in self.filters if each.ids is not None and each.by_id]
        walkable = in_order if self.time is None else []
        if len(indexed) > len(walkable[:1]):
            counts = (select(func.count()).select_from(each.limit(FEW).subquery()) for each in indexed)
            sizes = connection.execute(select(*(each.scalar_subquery() for each in counts))).one()
            if min(sizes) < FEW:
                return indexed[sizes.index(min(sizes))]
        return next(iter(walkable), None)
