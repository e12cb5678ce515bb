"""A projection's new version, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest
from sqlalchemy import Column, MetaData, String, Table, inspect
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.schema import CreateIndex, CreateTable

from makoflow.errors import SetupError
from makoflow.projections.checkpoints import Checkpoints, standings
from makoflow.projections.mabis.billing import Billing
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from tests.read_model.rig import COUNTS, Counting, counted, twelve, work
from tests.samples import NB, anmeldung, interchange

# Never change an entry. Raise the projection's version, add a migration if it can have one, and append.
SCHEMAS = {
    ("read-model", 1): "7b67bad3fe345310",
    ("read-model", 2): "3d60ceb0068b72e6",
    ("mabis", 1): "801bfc2f5deb07f6",
}
NOTES = Table("notes", MetaData(), Column("text", String))


@pytest.mark.parametrize("projection", [ReadModel, Billing])
def test_our_tables_change_only_with_a_new_version(projection):
    parts = [CreateTable(table) for table in projection.tables]
    parts += [CreateIndex(index) for table in projection.tables for index in table.indexes]
    texts = (str(each.compile(dialect=of.dialect())) for each in parts for of in (sqlite, postgresql))

    digest = sha256(str(sorted("".join(each.split()) for each in texts)).encode()).hexdigest()[:16]

    assert digest == SCHEMAS.get((projection.name, projection.version))


def later(version, **members):
    return type("Later", (Counting,), {"version": version, **members})()


def append(text):
    return lambda connection: connection.execute(COUNTS.update().values(process=COUNTS.c.process + text))


def add_column(connection):
    connection.exec_driver_sql("ALTER TABLE counts ADD COLUMN note VARCHAR")


def columns(engine):
    return [each["name"] for each in inspect(engine).get_columns("counts")]


@pytest.fixture
def nb(new_market, engine):
    """It has counted twelve in version 1, whose runner is `old`."""
    nb = new_market({NB: ["NB"]})[NB]
    nb.roles["counting"] = Runner(Counting(), nb.cluster, engine)
    nb.numbers, nb.old = twelve(nb), nb.roles.pop("counting")
    return nb


def test_migrations_run_once_in_their_order_and_keep_the_offsets(nb, engine, open_engine):
    before = standings(engine)
    steps = {0: append("?"), 1: append("a"), 2: add_column, 3: NOTES.create, 4: append("b"), 5: append("?")}
    projection = later(5, migrations=steps, tables=(COUNTS, NOTES))

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(
            lambda each: Runner(projection, nb.cluster, each), [engine, open_engine()]
        )

    assert (standings(engine), columns(engine)) == (before, ["process", "note"])
    with pytest.raises(SetupError, match="a later version"):
        nb.old.review()
    for each in (nb.old, second):
        each.close()
    nb.roles["counting"] = first
    nb.receive(interchange("R2", anmeldung("W")))
    assert counted(engine) == [*(f"{each}ab" for each in nb.numbers), "W"]


def test_a_migration_that_fails_leaves_the_old_version_as_it_was(nb, engine):
    steps = {1: add_column, 2: append("a"), 3: add_column}

    with pytest.raises(SetupError, match="stays at version 1, as its migration from 3 has failed"):
        Runner(later(4, migrations=steps), nb.cluster, engine)

    nb.roles["counting"] = nb.old
    nb.receive(interchange("R2", anmeldung("W")))
    assert (counted(engine), columns(engine)) == ([*nb.numbers, "W"], ["process"])


@pytest.mark.parametrize("steps", [{}, {2: append("a")}], ids=["none", "a gap"])
def test_without_a_whole_path_it_is_rebuilt_and_the_old_version_is_refused(nb, engine, steps):
    new = Runner(later(3, migrations=steps), nb.cluster, engine)

    assert counted(engine) == []
    with pytest.raises(SetupError, match="a later version"):
        nb.old.review()
    nb.old.close()
    work(new)
    assert counted(engine) == nb.numbers
    with pytest.raises(SetupError, match="has version 3 of counting"):
        Runner(Counting(), nb.cluster, engine)


def test_rows_from_another_topic_are_not_migrated(nb, engine):
    checkpoints = Checkpoints(later(2, migrations={1: append("a")}), engine, "restored", 2)

    assert (counted(engine), checkpoints.read()) == ([], {0: 0, 1: 0})
