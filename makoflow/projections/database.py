"""A projection's database. It may be deleted: the projection then fills it again."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Insert, MetaData, StaticPool, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError

from makoflow.errors import SetupError

METADATA = MetaData()
"""The read model's tables."""


def replacing(connection: Connection, table: Table) -> Insert:
    """Inserts rows, each in place of any that has its key."""
    return _upsert(connection.dialect.name, table, replace=True)


def ignoring(connection: Connection, table: Table) -> Insert:
    """Inserts those rows whose key is new."""
    return _upsert(connection.dialect.name, table, replace=False)


@cache
def _upsert(dialect: str, table: Table, *, replace: bool) -> Insert:
    statement: Any = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    others = {each.name: statement.excluded[each.name] for each in table.columns if not each.primary_key}
    if replace and others:
        upsert: Insert = statement.on_conflict_do_update(
            index_elements=table.primary_key.columns.keys(), set_=others
        )
    else:
        upsert = statement.on_conflict_do_nothing()
    return upsert


def open_database(place: Path | str | None, page_bytes: int = 4096) -> Engine:
    """A SQLite file, or SQLAlchemy's URL of a server. Without either it lives in memory, for one thread."""
    if place is None:
        engine = create_engine("sqlite://", poolclass=StaticPool, hide_parameters=True)
    elif isinstance(place, Path):
        url = URL.create("sqlite", database=str(place))
        engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)
    else:
        try:
            engine = create_engine(place, hide_parameters=True, pool_pre_ping=True)
        except (ArgumentError, ImportError, ValueError) as error:
            text = f"--database needs a URL like postgresql+psycopg://HOST/NAME, and its driver ({error})"
            raise SetupError("database_unusable", text) from error
    if engine.name == "sqlite":
        event.listen(engine, "connect", partial(_configure, page_bytes))
    with usable(engine), engine.connect():
        return engine


def _configure(page_bytes: int, connection: sqlite3.Connection, _: object) -> None:
    connection.execute(f"PRAGMA page_size={page_bytes}")
    # Losing the last commits to a power cut is harmless: their offsets go with them.
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")


@contextmanager
def usable(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        text = f"cannot use {engine.url.database} ({error.orig})"
        raise SetupError(
            "database_unusable", f"{text}; if it is damaged, delete it and it is rebuilt"
        ) from error
