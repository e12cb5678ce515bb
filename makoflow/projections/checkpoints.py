"""How far a projection has come. That is kept beside its rows, and changes only with them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from uuid import uuid4

from msgspec import Struct
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Engine,
    Integer,
    MetaData,
    String,
    Table,
    bindparam,
    delete,
    func,
    insert,
    inspect,
    select,
    update,
)
from sqlalchemy.schema import CreateTable

from makoflow.errors import SetupError, Unavailable
from makoflow.projections.database import usable
from makoflow.projections.projection import Projection
from makoflow.projections.rows import Writer

FROZEN_SECONDS = 60
_CACHE_KIB = 32 * 1024
_SETUP_LOCK = int.from_bytes(b"makoflow")
_METADATA = MetaData()
_PROJECTIONS = Table(
    "makoflow_projections",
    _METADATA,
    Column("name", String, primary_key=True),
    # Runners share partitions only if they write to one database, so their group is named after this.
    Column("id", String, nullable=False),
    Column("version", Integer, nullable=False),
    # An offset means nothing in a topic that was restored or created anew.
    Column("topic_id", String, nullable=False),
)
_OFFSETS = Table(
    "makoflow_offsets",
    _METADATA,
    Column("projection", String, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("next", BigInteger, nullable=False),
    Column("failure", String),
)
_OWNERS = Table(
    "makoflow_tables", _METADATA, Column("name", String, primary_key=True), Column("projection", String)
)


class Standing(Struct, frozen=True):
    name: str
    topic_id: str
    offsets: dict[int, int]
    failures: dict[int, str]

    def lag(self, topic_id: str, ends: Mapping[int, int]) -> int:
        return sum(ends[number] - offset for number, offset in self.behind(topic_id, ends).items())

    def behind(self, topic_id: str, ends: Mapping[int, int]) -> dict[int, int]:
        """Its offsets on the partitions that it has not finished."""
        offsets = self.offsets if topic_id == self.topic_id else {}
        return {number: at for number, end in ends.items() if (at := offsets.get(number, 0)) < end}


def standings(engine: Engine) -> dict[str, Standing]:
    """Of every projection in this database."""
    with usable(engine), engine.connect() as connection:
        if not engine.dialect.has_table(connection, _OFFSETS.name):
            return {}
        found = {
            row.name: Standing(row.name, row.topic_id, {}, {})
            for row in connection.execute(select(_PROJECTIONS))
        }
        for row in connection.execute(select(_OFFSETS).where(_OFFSETS.c.projection.in_(found))):
            found[row.projection].offsets[row.partition] = row.next
            found[row.projection].failures.update({row.partition: row.failure} if row.failure else {})
    return found


class Checkpoints:
    """Readies the projection's tables. Those of an older version are migrated if it says how.

    Otherwise, or if they stem from another topic, they are emptied.
    """

    def __init__(self, projection: Projection, engine: Engine, topic_id: str, partitions: int) -> None:
        self._projection, self._engine, self._partitions = projection, engine, partitions
        self._own = (_OFFSETS.c.projection == projection.name) & (_OFFSETS.c.version == projection.version)
        self._read = select(_OFFSETS.c.partition, _OFFSETS.c.next).where(self._own)
        at = _OFFSETS.c.partition == bindparam("number"), _OFFSETS.c.next == bindparam("old")
        self._move = update(_OFFSETS).where(self._own, *at)
        self._entry = _PROJECTIONS.c.name == projection.name
        with usable(engine):
            with engine.begin() as connection:
                if engine.name == "postgresql":
                    # There, IF NOT EXISTS fails when another runner creates the table at that moment.
                    connection.execute(select(func.pg_advisory_xact_lock(_SETUP_LOCK)))
                for table in _METADATA.sorted_tables:
                    if not inspect(connection).has_table(table.name):
                        connection.execute(CreateTable(table, if_not_exists=True))
                Writer(_PROJECTIONS, "ignore").write(connection, [(projection.name, uuid4().hex, 0, "")])
            with self._locked() as connection:
                known = connection.execute(select(_PROJECTIONS).where(self._entry)).one()
                if known.version > projection.version:
                    text = f"the database has version {known.version} of {projection.name}; run that one"
                    raise SetupError("projection_outdated", text)
                if (known.version, known.topic_id) != (projection.version, topic_id):
                    changes = {"version": projection.version, "topic_id": topic_id}
                    connection.execute(update(_PROJECTIONS).where(self._entry).values(changes))
                    steps = range(known.version, projection.version)
                    if known.topic_id == topic_id and all(each in projection.migrations for each in steps):
                        self._migrate(connection, steps)
                    else:
                        self._empty(connection)
        self.id: str = known.id

    @contextmanager
    def _locked(self) -> Iterator[Connection]:
        with self._engine.begin() as connection:
            connection.execute(update(_PROJECTIONS).where(self._entry).values(id=_PROJECTIONS.c.id))
            yield connection

    def rebuild(self) -> None:
        with usable(self._engine), self._locked() as connection:
            self._empty(connection)

    def _migrate(self, connection: Connection, steps: range) -> None:
        name = self._projection.name
        self._claim_tables(connection)
        # First, so that an older worker's batch is in before the tables change, and none follows.
        connection.execute(update(_OFFSETS).where(_OFFSETS.c.projection == name).values(version=steps.stop))
        for version in steps:
            try:
                self._projection.migrations[version](connection)
            except Unavailable:
                raise
            except Exception as error:
                cause = f"{type(error).__name__}: {str(error).partition('\n')[0][:200]}"
                text = f"{name} stays at version {steps.start}, as its migration from {version} has failed"
                raise SetupError("migration_failed", f"{text} ({cause})") from error

    def _claim_tables(self, connection: Connection) -> None:
        name, tables = self._projection.name, self._projection.tables
        owners = {row.name: row.projection for row in connection.execute(select(_OWNERS))}
        for table in (each for each in tables if owners.get(each.fullname) != name):
            if table.fullname in owners or inspect(connection).has_table(table.name, table.schema):
                text = f"the database has a table {table.fullname} that is not {name}'s; choose another name"
                raise SetupError("projection_invalid", text)
            connection.execute(insert(_OWNERS).values(name=table.fullname, projection=name))

    def _empty(self, connection: Connection) -> None:
        name, tables = self._projection.name, list(self._projection.tables)
        self._claim_tables(connection)
        connection.execute(delete(_OFFSETS).where(_OFFSETS.c.projection == name))
        _METADATA.drop_all(connection, tables)
        _METADATA.create_all(connection, tables)
        start = {"projection": name, "version": self._projection.version, "next": 0}
        connection.execute(insert(_OFFSETS), [start | {"partition": n} for n in range(self._partitions)])

    def read(self) -> dict[int, int]:
        with self._engine.connect() as connection:
            rows = connection.execute(self._read).all()
        if not rows:
            raise SetupError("projection_outdated", f"a later version of {self._projection.name} has started")
        return {number: offset for number, offset in rows}  # noqa: C416 (a row is no pair to mypy)

    def move(
        self, connection: Connection, partition: int, old: int, new: int, failure: str | None = None
    ) -> bool:
        """False if another runner, or a rebuild, has been here."""
        if connection.dialect.name == "postgresql":
            # A frozen worker would hold this row, and so its partition, for good.
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{FROZEN_SECONDS}s'")
        else:
            # Only for a connection that writes: a gateway has many, and each write voids their caches.
            connection.exec_driver_sql(f"PRAGMA cache_size = -{_CACHE_KIB}")
        values = {"number": partition, "old": old, "next": new, "failure": failure}
        return bool(connection.execute(self._move, values).rowcount)
