"""Workflow steps per CPU-second: the real `makoflow run workflows`, under full load.

The CPU time is that of the whole worker process with its Kafka and RocksDB threads, but not the broker's.
"""

from statistics import median
from time import sleep

import msgspec
import psutil

from benchmarks.load import show, switches
from makoflow.gateway.submissions import Submissions
from makoflow.process_ids import ProcessId
from makoflow.processors.records import COMMANDS, EVENTS, Command
from makoflow.reports import Delivered
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.embedded import EmbeddedKafka
from tests.processes import Site
from tests.samples import CONFIRM, LF, NB
from tests.waiting import eventually

PROCESSES = 30_000
ROUNDS = 3


class Rig:
    def __init__(self, site, installation, cluster):
        self.site, self.installation, self.cluster = site, installation, cluster
        self.submissions = Submissions(installation, cluster, "default")
        self.workers = {role: psutil.Process(site.start("run", role).pid) for role in ("intake", "workflows")}
        eventually(lambda: all((site.data / role / "ready").exists() for role in self.workers))
        self.peak = 0

    def append(self, records):
        futures = []
        for record in records:
            futures.append(self.cluster.broker.append(record))
            if len(futures) % 2000 == 0:
                futures[-1].result()
        for future in futures:
            future.result()

    def grown(self, topic, before=0):
        return sum(self.cluster.broker.end_offsets([(topic, n) for n in range(4)]).values()) - before

    def measure(self, records):
        """The worker's CPU seconds per process for these records."""
        worker, events = self.workers["workflows"], self.grown(EVENTS)
        began = sum(worker.cpu_times()[:2])
        self.append(records)
        while self.grown(EVENTS, events) < PROCESSES:
            self.peak = max(self.peak, worker.memory_info().rss)
            sleep(0.05)
        sleep(0.3)
        return (sum(worker.cpu_times()[:2]) - began) / PROCESSES

    def report(self, processes, body):
        command = self.cluster.codec.encode(Command(at=self.cluster.clock(), cause="delivery R", body=body))
        return [Record(COMMANDS, process.key, command) for process in processes]

    def round(self, number):
        labels = [f"R{number}-{n}" for n in range(PROCESSES // 100)]
        processes = [
            ProcessId(NB, LF, "partner", "vorgang", f"{label}-{n}") for label in labels for n in range(100)
        ]
        workflow, fields = (
            self.installation.catalogue.workflows["lieferbeginn-nb"],
            msgspec.to_builtins(CONFIRM),
        )
        uploads = [
            self.submissions.stamped(self.submissions.interchange(switches(each, 100))) for each in labels
        ]
        calls = [
            self.submissions.call(workflow, "confirm", str(each), fields, str(each))[0] for each in processes
        ]
        return (
            self.measure(uploads),
            self.measure(self.report(processes, Delivered("APERAK 312"))),
            self.measure(calls),
        )


def run(directory):
    with (
        EmbeddedKafka(directory / "kafka") as kafka,
        Site(directory, {}, bootstrap=kafka.bootstrap, partitions=4) as site,
        connect(installation := load_installation(site.config), site.data) as cluster,
    ):
        rig = Rig(site, installation, cluster)
        rounds = [rig.round(number) for number in range(ROUNDS)]
        if (events := sum(1 for _ in read_topic(cluster.broker, EVENTS))) != 3 * ROUNDS * PROCESSES:
            raise AssertionError(f"{events} events are not one per command")
    received, reported, confirmed = (median(costs) for costs in zip(*rounds, strict=True))
    unit = "per CPU-second"
    show("Steps: a 55001 opens a process (event, APERAK, deadline)", 1 / received, unit, "10,000")
    show("Steps: a delivery report (event)", 1 / reported, unit)
    show("Steps: a confirmation (event, 55002, outcome, key claim)", 1 / confirmed, unit)
    show("Steps: these three in turn", 3 / (received + reported + confirmed), unit, "10,000")
    show("Workflows worker, peak memory", rig.peak / 1e6, "MB", "300")
