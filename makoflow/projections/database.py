"""A projection's database, SQLite or PostgreSQL. It may be deleted: the projection then fills it again."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Dialect,
    Engine,
    MetaData,
    StaticPool,
    String,
    TypeDecorator,
    create_engine,
    event,
    make_url,
)
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError

from makoflow.errors import SetupError, Unavailable

METADATA = MetaData()
"""The read model's tables."""
DOWN = "database_unavailable"

_LOCK_SECONDS = 30
_LOG_BYTES = 64 * 2**20
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# A request's thread never waits for another's connection. The threads are bounded, and so are these.
# Connections that took turns at writing would each find their SQLite cache void.
_POOL = {"pool_size": 10, "max_overflow": -1, "pool_use_lifo": True}
_LIBPQ = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "10000"}
_SESSION = {
    "lock_timeout": f"{_LOCK_SECONDS}s",
    # Losing the last commits to a crash is harmless: their offsets go with them.
    "synchronous_commit": "off",
    # Compiling a query takes longer than any of ours should.
    "jit": "off",
}
_TABLE_MISSING, _LIMIT_EXCEEDED = "42P01", "54"
# libpq gives a refused connection no SQLSTATE.
_MISCONFIGURED = re.compile("authentication failed|no password|pg_hba|does not exist|permission denied")


class Text(TypeDecorator[str]):
    """Sorts by code point on both databases. What PostgreSQL cannot hold, such as NUL, becomes U+FFFD."""

    impl = String().with_variant(String(collation="C"), "postgresql")
    cache_ok = True

    def bind_processor(self, dialect: Dialect) -> Callable[[str | None], str | None]:
        return lambda text: text if text is None or text.isprintable() else storable(text)


def storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def open_database(place: Path | str | None, page_bytes: int = 4096) -> Engine:
    """A SQLite file, or a PostgreSQL URL. Without either it lives in memory, for one thread.

    A server that is down is no error yet. Each use raises `Unavailable` until it is back.
    """
    engine = _postgresql(place) if isinstance(place, str) else _sqlite(place, page_bytes)
    event.listen(engine, "handle_error", _name_an_outage)
    try:
        with usable(engine), engine.connect():
            pass
    except Unavailable as error:
        if _MISCONFIGURED.search(error.text):
            raise SetupError("database_unusable", error.text) from None
    return engine


def _sqlite(path: Path | None, page_bytes: int) -> Engine:
    options = {"connect_args": {"timeout": _LOCK_SECONDS}, **_POOL} if path else {"poolclass": StaticPool}
    engine = create_engine(URL.create("sqlite", database=str(path or "")), hide_parameters=True, **options)
    event.listen(engine, "connect", partial(_configure_sqlite, page_bytes))
    return engine


def _configure_sqlite(page_bytes: int, connection: sqlite3.Connection, _: object) -> None:
    connection.execute(f"PRAGMA page_size={page_bytes}")
    # Losing the last commits to a power cut is harmless: their offsets go with them.
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
    # Each batch writes many of the same pages again, and a checkpoint copies only the last of each.
    connection.execute(f"PRAGMA wal_autocheckpoint={_LOG_BYTES // page_bytes}")


def _postgresql(text: str) -> Engine:
    try:
        # With a second @, the end of a password would be taken for the host, which errors name.
        if not re.fullmatch(r"postgres(ql)?(\+psycopg)?://([^@?]*@)?[^@]*", text):
            raise ValueError
        url = make_url(text).set(drivername="postgresql+psycopg")
        url = url.set(query={**_LIBPQ, **url.query, "client_encoding": "utf8"})
        # A compare-and-set that has waited for another must see what that one wrote.
        engine = create_engine(
            url, isolation_level="READ COMMITTED", hide_parameters=True, pool_pre_ping=True, **_POOL
        )
    except ArgumentError, ValueError:
        # The cause would quote the URL.
        advice = "write postgresql://USER:PASSWORD@HOST:PORT/NAME, with %40 for @ and %3F for ? in a part"
        raise SetupError("database_unusable", f"the database's URL is invalid; {advice}") from None
    event.listen(engine, "connect", _configure_postgresql)
    return engine


def _configure_postgresql(connection: Any, _: object) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        raise SetupError("database_unusable", f"the database's encoding is {encoding}; create it with UTF8")
    connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in _SESSION.items()))
    connection.commit()


def _name_an_outage(context: ExceptionContext) -> Unavailable | None:
    """Whatever passes by itself. Tables are missing until a projection's worker has reached the server."""
    error = context.original_exception
    if context.is_pre_ping:
        return None
    if isinstance(error, sqlite3.Error):
        passes = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
    else:
        state = getattr(error, "sqlstate", None) or ""
        is_operational = isinstance(context.sqlalchemy_exception, OperationalError) or context.is_disconnect
        passes = state == _TABLE_MISSING or (is_operational and not state.startswith(_LIMIT_EXCEEDED))
    return Unavailable(DOWN, f"cannot use the database ({_cause(error)})") if passes else None


def _cause(error: BaseException | None) -> str:
    """Further lines may quote a row."""
    return " ".join(str(error).partition("\n")[0].split())


@contextmanager
def usable(engine: Engine) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        advice = "; if it is damaged, delete it and it is rebuilt" * (engine.name == "sqlite")
        text = f"cannot use {engine.url.database or 'the database'} ({_cause(error.orig)}){advice}"
        raise SetupError("database_unusable", text) from error
