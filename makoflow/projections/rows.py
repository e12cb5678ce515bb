"""Writing many rows at once. SQLAlchemy's `insert` spends more on each than the database does."""

from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter
from typing import Any, Literal

import msgspec
from sqlalchemy import Column, Connection, Dialect, LargeBinary, Table

from makoflow.projections.database import Text, storable

Row = tuple[Any, ...]
"""In the order of its table's columns, of which those of the key come first."""

_DOCUMENT_BYTES = 16 * 2**20


class Writer:
    """`known` is what happens to a row whose key the table has. `kept` columns are not replaced by ""."""

    def __init__(
        self, table: Table, known: Literal["fail", "ignore", "replace"], kept: Collection[str] = ()
    ) -> None:
        self._table, self._known, self._kept = table, known, kept
        self._texts = [itemgetter(n) for n, each in enumerate(table.c) if isinstance(each.type, Text)]
        self._statements: dict[str, str] = {}

    def write(self, connection: Connection, rows: Collection[Row]) -> None:
        if not rows:
            return
        if not all("".join(filter(None, map(text, rows))).isprintable() for text in self._texts):
            rows = [tuple(storable(each) if isinstance(each, str) else each for each in row) for row in rows]
        if self._known == "replace":
            # PostgreSQL refuses a statement that changes a row twice.
            width = len(self._table.primary_key)
            rows = {row[:width]: row for row in rows}.values()
        dialect = connection.dialect
        if not (statement := self._statements.get(dialect.name)):
            statement = self._statements[dialect.name] = self._insert(dialect) + self._conflict(dialect)
        if dialect.name == "sqlite":
            connection.exec_driver_sql(statement, list(rows))
        else:
            for document in _documents(list(rows)):
                connection.exec_driver_sql(statement, (document,))

    def _insert(self, dialect: Dialect) -> str:
        start, columns = f"INSERT INTO {self._table.name}", self._table.c
        if dialect.name == "sqlite":
            return f"{start} VALUES ({', '.join('?' * len(columns))})"
        # psycopg adapts each parameter, and each item of an array, in Python.
        values = ", ".join(_from_json(each, f"item ->> {n}", dialect) for n, each in enumerate(columns))
        return f"{start} SELECT {values} FROM jsonb_array_elements(%s::jsonb) AS item"

    def _conflict(self, dialect: Dialect) -> str:
        if self._known == "fail":
            return ""
        table, quote, changes = self._table, dialect.identifier_preparer.quote, []
        for column in table.c:
            if self._known == "replace" and not column.primary_key:
                new = f"excluded.{(name := quote(column.name))}"
                if column.name in self._kept:
                    new = f"coalesce(nullif({new}, ''), {table.name}.{name})"
                changes.append(f"{name} = {new}")
        key = ", ".join(quote(each.name) for each in table.primary_key)
        return f" ON CONFLICT ({key}) DO " + (f"UPDATE SET {', '.join(changes)}" if changes else "NOTHING")


def _from_json(column: Column[Any], text: str, dialect: Dialect) -> str:
    if isinstance(column.type, LargeBinary):
        return f"decode({text}, 'base64')"
    return text if isinstance(column.type, Text) else f"({text})::{column.type.compile(dialect)}"


def _documents(rows: Sequence[Row]) -> Iterator[str]:
    """PostgreSQL bounds the size of one."""
    document = msgspec.json.encode(rows)
    if len(document) <= _DOCUMENT_BYTES or len(rows) == 1:
        yield document.decode()
    else:
        del document
        yield from _documents(rows[: len(rows) // 2])
        yield from _documents(rows[len(rows) // 2 :])
