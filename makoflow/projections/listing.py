"""A page of a filtered list, through the index that suits these very values.

A status may have ten rows or half of all. So each filter's rows are counted up to a bound. If one has fewer,
those are sorted. Otherwise matches are common, and the list is walked in its order until the page is full.
PostgreSQL has statistics and chooses among a table's own indexes by itself. SQLite has none.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, Select, func, literal_column, select, tuple_
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

FEW = 2000
_CHEAPER = 25
"""So many entries of an index are read in the time of one look-up."""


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
    source: ColumnElement[bool] | Select[Any]
    """The same condition for one of the table's indexes, each of which has all columns that are checked.

    Or the ids of at least those rows from another table, each of which costs a look-up.
    """
    by_id: bool = True
    """Its index has the rows in the order of their ids."""
    is_counted: bool = False
    """On PostgreSQL too, which takes any two filters to be independent."""


class Listing(NamedTuple):
    """The rows within `scope` that pass all filters, by `time` if there is one and then by `id`."""

    id: ColumnElement[Any]
    scope: ColumnElement[bool]
    filters: Sequence[Filter]
    checks: Sequence[ColumnElement[bool]]
    """Further conditions, which have no index."""
    time: ColumnElement[Any] | None
    backwards: bool

    def page(
        self, connection: Connection, column: ColumnElement[Any], after: Sequence[Any], limit: int
    ) -> Select[Any]:
        """`after` is the time and id of the last row before it."""
        narrowest = self._narrowest(connection)
        query = select(self.id).where(
            *self.checks, *(each.check for each in self.filters if each is not narrowest)
        )
        keys = [self.id] if self.time is None else [self.time, self.id]
        # No index gives this order, so neither database walks one for it.
        sorting: list[ColumnElement[Any]] = [*(each + 0 for each in keys[:-1]), Unindexed(self.id)]
        if narrowest is None:
            query = query.where(self.scope)
        elif not isinstance(narrowest.source, Select):
            query = query.where(self.scope, narrowest.source)
            keys = keys if self.time is None and narrowest.by_id else sorting
        else:
            # An offset keeps both from trading the source's index for one that has our order.
            candidates = (narrowest.source if narrowest.by_id else narrowest.source.offset(0)).subquery()
            query = query.join(candidates, self.id == candidates.c[0]).where(narrowest.check)
            keys = [candidates.c[0]] if self.time is None else sorting
        if after:
            place = tuple_(*keys)
            query = query.where(place < tuple(after) if self.backwards else place > tuple(after))
        # Ids first, so that no row is fetched only to be passed over.
        found = query.order_by(*self._directed(keys)).limit(limit).subquery()
        return select(column).join(found, self.id == found.c[0]).order_by(*self._directed(sorting))

    def _directed(self, keys: Sequence[ColumnElement[Any]]) -> list[ColumnElement[Any]]:
        return [each.desc() if self.backwards else each for each in keys]

    def _narrowest(self, connection: Connection) -> Filter | None:
        in_order = [each for each in self.filters if each.by_id and self.time is None]
        is_sqlite = connection.dialect.name == "sqlite"
        filters = [each for each in self.filters if is_sqlite or each.is_counted]
        if filters and len(self.filters) > len(in_order[:1]):
            # Two common values may never meet, and then a walk would pass every row.
            many = FEW * _CHEAPER if len(self.filters) > 1 else FEW
            bounds = [FEW if isinstance(each.source, Select) else many for each in filters]
            sizes = connection.execute(select(*map(self._count, filters, bounds, strict=True))).one()
            if shares := [(size / bounds[n], n) for n, size in enumerate(sizes) if size < bounds[n]]:
                return filters[min(shares)[1]]
        return next(iter(in_order), None)

    def _count(self, wanted: Filter, bound: int) -> ColumnElement[int]:
        source = wanted.source
        ids = source if isinstance(source, Select) else select(self.id).where(self.scope, source)
        rows = ids.with_only_columns(literal_column("1", Integer), maintain_column_froms=True).limit(bound)
        return select(func.count()).select_from(rows.subquery()).scalar_subquery()
