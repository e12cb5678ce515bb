"""The read model's database. It may be deleted: the projections then fill it again."""

import sqlite3
from pathlib import Path
from uuid import uuid4

from sqlalchemy import (
    URL,
    BigInteger,
    Column,
    Engine,
    Insert,
    Integer,
    MetaData,
    StaticPool,
    String,
    Table,
    create_engine,
    event,
    select,
)
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError
from sqlalchemy.schema import CreateIndex, CreateTable

from makoflow.errors import SetupError

METADATA = MetaData()

OFFSETS = Table(
    "offsets",
    METADATA,
    Column("projection", String, primary_key=True),
    Column("partition", Integer, primary_key=True),
    # An offset means nothing in a topic that was restored or created anew.
    Column("topic_id", String, nullable=False),
    Column("next", BigInteger, nullable=False),
)
_IDENTITY = Table(
    "identity", METADATA, Column("row", Integer, primary_key=True), Column("id", String, nullable=False)
)


def replacing(table: Table) -> Insert:
    """Inserts rows, each in place of any that has its key."""
    return insert(table).prefix_with("OR REPLACE")


def open_database(path: Path | None) -> Engine:
    """Without a path it lives in memory, for one thread."""
    if path is None:
        engine = create_engine("sqlite://", poolclass=StaticPool, hide_parameters=True)
    else:
        url = URL.create("sqlite", database=str(path))
        engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # Losing the last commits to a power cut is harmless: their offsets go with them.
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA synchronous=NORMAL")

    try:
        with engine.begin() as connection:
            for table in METADATA.sorted_tables:
                connection.execute(CreateTable(table, if_not_exists=True))
                for index in table.indexes:
                    connection.execute(CreateIndex(index, if_not_exists=True))
            connection.execute(insert(_IDENTITY).values(row=1, id=uuid4().hex).on_conflict_do_nothing())
    except DatabaseError as error:
        text = f"cannot open {path} ({error.orig}); if it is damaged, delete it and it is rebuilt"
        raise SetupError("read_model_unusable", text) from error
    return engine


def database_id(engine: Engine) -> str:
    """Runners share partitions only if they write to one database, so their group is named after it."""
    with engine.connect() as connection:
        return str(connection.scalar(select(_IDENTITY.c.id)))
