"""The real `makoflow run kpis` on a backlog of confirmed Anmeldungen. The broker's CPU time is left out."""

from contextlib import closing
from time import sleep

import psutil

from benchmarks.load import show, switches
from benchmarks.whole import cpu_seconds, peak_megabytes
from makoflow.projections.kpis.figures import Figures
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.testing import Market, berlin
from tests.kpis.stories import Author, stored
from tests.processes import Site
from tests.samples import CONFIRM, LF, NB
from tests.waiting import eventually

PROCESSES = 20_000
PARTNERS = 100


def one_switch():
    with closing(Market({NB: ["NB"]}, now=berlin("2027-01-04 10:00"), outsiders=[LF])) as market:
        market[NB].receive(switches("R", 1))
        (process,) = market[NB].processes()
        market[NB].call(process.id, "confirm", CONFIRM)
        return [event for key, event in stored(market[NB].cluster) if key.decode() == process.id]


def run(directory):
    events = one_switch()
    with (
        EmbeddedKafka(directory) as kafka,
        Site(directory, {}, bootstrap=kafka.bootstrap, partitions=4) as site,
        connect(load_installation(site.config), site.data) as cluster,
    ):
        author, figures = Author(cluster, ""), Figures(cluster)
        role = psutil.Process(site.start("run", "kpis").pid)
        eventually((site.data / "kpis" / "ready").exists)

        def count(first, end):
            """The role's CPU seconds."""
            before = cpu_seconds([role])
            for start in range(first, end, 200):
                keys = [f"{NB}.99{n % PARTNERS:011}.partner.vorgang.V{n}" for n in range(start, start + 200)]
                author.write([(key.encode(), event) for event in events for key in keys])
            while figures.refresh():
                sleep(1)
            if [each.count for each in figures.report("default").processes] != [end]:
                raise AssertionError("the count is wrong")
            return cpu_seconds([role]) - before

        show("KPIs", PROCESSES * len(events) / count(0, PROCESSES), "events a CPU-second")
        show(f"KPIs, peak memory at {PROCESSES:,} processes", peak_megabytes(role), "MB")
        before = cpu_seconds([role])
        sleep(10)
        show("KPIs, idle", (cpu_seconds([role]) - before) * 10, "% of a core")
