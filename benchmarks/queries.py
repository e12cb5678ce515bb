"""The API's queries over HTTP with a million processes, and a call's outcome beside them."""

import random
from contextlib import contextmanager
from datetime import timedelta
from statistics import median, quantiles
from time import perf_counter

import msgspec
from sqlalchemy import func, select

from benchmarks.load import show, switches
from benchmarks.queries_load import MALOS, NOW, PARTNERS, fill, malo
from benchmarks.whole import timed
from makoflow.clock import micros
from makoflow.projections.processes import PROCESSES
from makoflow.runtime.cluster import connect, load_installation
from makoflow.runtime.projections import read_model
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.views import Process
from tests import postgres
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import CONFIRM, LF
from tests.waiting import eventually

PROCESS_COUNT, REQUESTS, CALLS, PARTITIONS = 1_000_000, 200, 100, 4


class Inputs:
    """Every value of a filter is as likely as any other, so most of them are rare ones."""

    def __init__(self, engine):
        self.chance, column = random.Random(2), PROCESSES.c
        with engine.connect() as connection:
            views = connection.scalars(select(column.view).where(column.id.like("%00")))
            self.some = [msgspec.json.decode(each, type=Process) for each in views]
            kinds = column.status, column.workflow, column.pids
            rows = connection.execute(select(*kinds, func.count()).group_by(*kinds)).all()
        self.values = {
            "status": sorted({each.status for each in rows} | {"failed"}),
            "workflow": sorted({each.workflow for each in rows}),
            "pid": sorted({pid for each in rows for pid in each.pids.split()} | {"99999"}),
        }

    def process(self, *, due=False):
        return self.chance.choice([each for each in self.some if each.due] if due else self.some)

    def partner(self):
        return self.chance.choice([self.process().partner, self.chance.choice(PARTNERS)])

    def filters(self, *names):
        return {
            name: self.partner() if name == "partner" else self.chance.choice(self.values[name])
            for name in names
        }

    def order(self):
        return {"order": self.chance.choice(["id", "due", "recent"])}

    def deep(self):
        order, last = self.order(), self.process(due=True)
        last = last if order["order"] == "due" else self.process()
        time = {"id": None, "due": last.due, "recent": last.updated}[order["order"]]
        return order | {"after": f"{micros(time)}.{last.id}" if time else last.id}

    def day(self):
        first = NOW.date() + timedelta(self.chance.randrange(-20, 20))
        return {"due_from": str(first), "due_before": str(first + timedelta(1))}

    def cases(self):
        """What makes a request's parameters, or a process's id for its timeline."""
        chance, due = self.chance, {"order": "due"}

        def search(text):
            return lambda: {"q": text(), "order": chance.choice(["id", "recent"])}

        yield "search by MaLo", search(lambda: malo(chance.randrange(MALOS)))
        yield "search by Vorgang", search(lambda: self.process().reference)
        yield "search by partner", search(self.partner)
        yield "search without a match", search(lambda: str(chance.randrange(10**11, 2 * 10**12)))
        yield "due next", lambda: due
        yield "due next, waiting=erp", lambda: due | {"waiting": "erp"}
        yield "due on one day", lambda: self.order() | self.day()
        for flag in ("overdue", "undelivered"):
            yield flag, lambda flag=flag: self.order() | {flag: "true"}
        yield "a deep page", self.deep
        yield "a deep page, waiting=erp", lambda: self.deep() | {"waiting": "erp"}
        for name in ("pid", "status", "workflow", "partner"):
            yield f"by {name}", lambda name=name: self.order() | self.filters(name)
        yield "by pid, waiting=erp", lambda: self.order() | self.filters("pid") | {"waiting": "erp"}
        yield "by partner and status", lambda: self.order() | self.filters("partner", "status")
        yield "by pid and status", lambda: self.order() | self.filters("pid", "status")
        yield "a timeline", lambda: self.process().id


def milliseconds(site, wanted):
    path, params = (f"/v1/processes/{wanted}", None) if isinstance(wanted, str) else ("/v1/processes", wanted)
    return timed(lambda: site.client.get(path, params=params).raise_for_status()) * 1000


def outcomes(site):
    site.post(switches("CALLS", CALLS)).raise_for_status()
    eventually(lambda: len(site.processes(partner=LF)) == CALLS)
    paths = [f"/v1/workflows/lieferbeginn-nb/{each['id']}/confirm" for each in site.processes(partner=LF)]
    for path in paths:
        began, answer = perf_counter(), site.client.post(path, json=msgspec.to_builtins(CONFIRM))
        if answer.status_code != 200:
            raise AssertionError(answer.text)
        yield (perf_counter() - began) * 1000


@contextmanager
def filled(directory, name, bootstrap, url):
    (directory := directory / name).mkdir()
    options = {"bootstrap": bootstrap, "prefix": f"{name}.", "partitions": PARTITIONS}
    with Inbox() as inbox, Site(directory, {LF: inbox.url}, **options) as site:
        site.config.write_text(site.config.read_text() + f'[database]\nurl = "{url}"\n' * bool(url))
        with (
            connect(load_installation(site.config), site.data) as cluster,
            read_model(cluster, site.data, url) as engine,
        ):
            began, events = perf_counter(), fill(engine, PROCESS_COUNT, PARTITIONS)
            show(
                f"{name}: {PROCESS_COUNT:,} processes, {events:,} events", perf_counter() - began, "s to load"
            )
            inputs = Inputs(engine)
        yield site, inputs


def measure(name, site, inputs):
    site.up()
    for title, make in inputs.cases():
        times = [milliseconds(site, make()) for _ in range(REQUESTS)]
        show(f"{name}: {title}, 95th percentile", quantiles(times, n=20)[-1], "ms", "50")
    show(f"{name}: ERP call to its outcome, median", median(outcomes(site)), "ms", "150")


def run(directory):
    with EmbeddedKafka(directory / "kafka") as kafka:
        with filled(directory, "SQLite", kafka.bootstrap, None) as loaded:
            measure("SQLite", *loaded)
        if not postgres.binaries():
            print("PostgreSQL is not installed")
            return
        with (
            postgres.Server() as server,
            filled(directory, "PostgreSQL", kafka.bootstrap, server.url) as loaded,
        ):
            measure("PostgreSQL", *loaded)
