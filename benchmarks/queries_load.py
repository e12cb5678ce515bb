"""A read model with a year of processes. Each is a copy of the rows that a real one has left."""

import random
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import accumulate, batched
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import select
from sqlalchemy.schema import AddConstraint

from benchmarks import shapes
from makoflow.clock import micros
from makoflow.fristen import in_berlin
from makoflow.process_ids import ProcessId
from makoflow.projections import Projection
from makoflow.projections.database import METADATA, open_database
from makoflow.projections.processes import PROCESSES
from makoflow.projections.read_model import ReadModel
from makoflow.projections.search import TERMS, pid_term
from makoflow.projections.timeline import ENDS, TIMELINE
from makoflow.testing import berlin
from makoflow.views import Process
from tests.domains.playbook import new_market
from tests.samples import NB

NOW = berlin("2027-01-04 10:00")
PARTNERS = [f"99{n * 7919 % 10**6:06}00000" for n in range(1, 801)]
"""The nth has 1/n of the first one's processes."""
MALOS = 300_000
WEIGHTS = {
    "zaehlerstand": 400,
    "rechnung": 250,
    "stammdaten-malo-nb-an-lf": 120,
    "lieferbeginn": 50,
    "kuendigung": 30,
    "entsperrung": 4,
    "geraeteuebernahme": 1,
    "emob-anmeldung": 0.1,
}
# The last tenth of the year has the open processes: 3% of all.
OPEN_SINCE, OPEN_SHARE = 0.9, 0.3
FLAGS = {"overdue": 0.02, "unacknowledged": 0.01, "undelivered": 0.005}
"""Of the open ones."""
TENANT, BUNDLE = "default", 20
TABLES = (PROCESSES, TIMELINE, TERMS)


class Model(NamedTuple):
    row: dict
    process: Process
    entries: list[bytes]
    other_terms: int
    """Besides its reference, location and PIDs."""


class Recorder(Projection):
    name, tables = "recorder", ()

    def __init__(self):
        self.histories = defaultdict(list)

    def apply(self, connection, partition, events):
        for each in events:
            if each.process.is_listed:
                self.histories[each.process].append(each)


def model_of(engine, history):
    with engine.connect() as connection:
        ReadModel().apply(connection, 0, history)
        row = connection.execute(select(PROCESSES)).one()._asdict()
        process = msgspec.json.decode(row["view"], type=Process)
        known = {process.reference, process.location, *map(pid_term, row["pids"].split())}
        entries = connection.scalars(select(TIMELINE.c.view).order_by(TIMELINE.c.sequence)).all()
        return Model(row, process, entries, len({*connection.scalars(select(TERMS.c.term))} - known))


def models():
    """The closed and the open ones with their weights, from both sides and with all follow-ups."""
    METADATA.create_all(engine := open_database(None))
    closed, waiting = [], []
    for _, name, phase in shapes.SHAPES:
        game, market, recorders = shapes.rehearsed(name, phase), new_market(), []
        for side in dict.fromkeys(market[each] for each in game.parties):
            recorders.append(Recorder())
            side.project(recorders[-1])
        shapes.batch(market, game, 1)
        market.close()
        for history in (each for recorder in recorders for each in recorder.histories.values()):
            for end, last in enumerate(history, 1):
                if last.event.waiting and last.event.due:
                    waiting.append((model_of(engine, history[:end]), WEIGHTS[name]))
                elif end == len(history) and not last.event.due:
                    closed.append((model_of(engine, history), WEIGHTS[name]))
    return closed, waiting


def malo(number):
    return str(10**10 + number * 104_729 % (9 * 10**10))


def picker(chance, weighted):
    choices, weights = zip(*weighted, strict=True)
    sums = list(accumulate(weights))
    return lambda: chance.choices(choices, cum_weights=sums)[0]


def copies(count, partitions, ends):
    """Each process's rows in `TABLES`, oldest first."""
    chance = random.Random(1)
    closed, waiting = (picker(chance, each) for each in models())
    partners = picker(chance, [(each, 1 / n) for n, each in enumerate(PARTNERS, 1)])
    for n in range(count):
        is_open = n > count * OPEN_SINCE and chance.random() < OPEN_SHARE
        model = waiting() if is_open else closed()
        flags = {name: is_open and chance.random() < share for name, share in FLAGS.items()}
        due = in_berlin(NOW + timedelta(chance.randrange(1, 15) * (-1 if flags["overdue"] else 1)))
        id_ = ProcessId.parse(model.process.id)._replace(
            party=NB, partner=partners(), reference=f"{chance.getrandbits(128):032X}"
        )
        process = replace(
            model.process,
            id=str(id_),
            party=NB,
            partner=id_.partner,
            reference=id_.reference,
            location=model.process.location and malo(chance.randrange(MALOS)),
            due=due if is_open and not flags["overdue"] else None,
            overdue_since=due if flags["overdue"] else None,
            unacknowledged=flags["unacknowledged"],
            undelivered=flags["undelivered"],
            updated=in_berlin(NOW - timedelta(365 * (1 - n / count))),
        )
        row = model.row | {name: each or None for name, each in flags.items()}
        row |= {name: getattr(process, name) for name in ("id", "partner", "location")}
        row |= {"due": micros(due) if is_open else None, "updated": micros(process.updated)}
        row |= {"view": msgspec.json.encode(process)}
        terms = [process.reference, *filter(None, [process.location]), *map(pid_term, row["pids"].split())]
        terms += [f"{n // BUNDLE * 2654435761 % 2**48:012X}{k:02}" for k in range(model.other_terms)]
        partition, entries = n % partitions, []
        for sequence, view in enumerate(model.entries, 1):
            ends[partition] += 1
            entries.append((process.id, sequence, TENANT, partition, ends[partition], process.workflow, view))
        yield [tuple(row.values())], entries, [(TENANT, each, process.id) for each in terms]


def store(connection, table, rows):
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {table.name} VALUES ({','.join('?' * len(table.c))})", rows)
        return
    with connection.connection.cursor().copy(f"COPY {table.name} FROM STDIN (FORMAT BINARY)") as copy:
        kinds = {"Text": "text", "Boolean": "bool", "Integer": "int4", "BigInteger": "int8"}
        copy.set_types([kinds.get(type(each.type).__name__, "bytea") for each in table.c])
        for row in rows:
            copy.write_row(row)


def fill(engine, count, partitions):
    """Returns the number of events. The indexes are built last, which is many times as fast."""
    indexes, ends = [index for table in TABLES for index in table.indexes], Counter()
    keyed = TABLES if engine.name == "postgresql" else ()
    with engine.begin() as connection:
        run = connection.exec_driver_sql
        run("SET maintenance_work_mem = '1GB'" if keyed else "PRAGMA cache_size = -2000000")
        for index in indexes:
            index.drop(connection)
        for table in keyed:
            run(f"ALTER TABLE {table.name} DROP CONSTRAINT {table.name}_pkey")
        for batch in batched(copies(count, partitions, ends), 10_000, strict=False):
            for table, rows in zip(TABLES, zip(*batch, strict=True), strict=True):
                store(connection, table, [row for each in rows for row in each])
        store(connection, ENDS, [(TENANT, *each) for each in ends.items()])
        for table in keyed:
            connection.execute(AddConstraint(table.primary_key, isolate_from_table=False))
        for index in indexes:
            index.create(connection)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # What either would have done by itself in the course of that year.
        connection.exec_driver_sql("VACUUM ANALYZE" if keyed else "PRAGMA wal_checkpoint(TRUNCATE)")
    return ends.total()
