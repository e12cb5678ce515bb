"""Workflow steps per CPU-second: the real `makoflow run workflows`, under full load.

The CPU time is that of the whole worker process with its Kafka and RocksDB threads, but not the broker's.
A step is counted by its event.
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
from makoflow.streams.broker import Record, batches_to_end
from makoflow.streams.embedded import EmbeddedKafka
from tests.domains.samples import melo_number
from tests.processes import Site
from tests.samples import CONFIRM, LF, MELO, NB
from tests.waiting import eventually

PROCESSES = 5000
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

    def measure(self, records):
        """The worker's CPU seconds for these records and all that follows from them, and the events."""
        broker, worker = self.cluster.broker, self.workers["workflows"]
        start = ends = broker.end_offsets([(EVENTS, n) for n in range(4)])
        began = ended = sum(worker.cpu_times()[:2])
        self.append(records)
        quiet = 0
        while quiet < 20 or sum(ends.values()) - sum(start.values()) < PROCESSES:
            sleep(0.1)
            self.peak, quiet = max(self.peak, worker.memory_info().rss), quiet + 1
            if (now := broker.end_offsets(list(start))) != ends:
                ends, ended, quiet = now, sum(worker.cpu_times()[:2]), 0
        return ended - began, sum(map(len, batches_to_end(broker, start)))

    def report(self, processes, body):
        command = self.cluster.codec.encode(Command(at=self.cluster.clock(), cause="delivery R", body=body))
        return [Record(COMMANDS, process.key, command) for process in processes]

    def round(self, number):
        labels = [f"R{number}-{n}" for n in range(PROCESSES // 100)]
        processes = [
            ProcessId(NB, LF, "partner", "vorgang", f"{label}-{n}") for label in labels for n in range(100)
        ]
        workflow, text = (
            self.installation.catalogue.workflows["lieferbeginn-nb"],
            msgspec.json.encode(CONFIRM),
        )
        uploads = [
            self.submissions.stamped(self.submissions.interchange(switches(each, 100))) for each in labels
        ]
        melos = (melo_number(number * PROCESSES + n).encode() for n in range(PROCESSES))
        bodies = (msgspec.json.decode(text.replace(MELO.encode(), melo)) for melo in melos)
        calls = [
            self.submissions.call(workflow, "confirm", str(each), fields, str(each))[0]
            for each, fields in zip(processes, bodies, strict=True)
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
    if len({tuple(events for _, events in each) for each in rounds}) > 1:
        raise AssertionError(f"the rounds have different numbers of events: {rounds}")
    kinds = [(median(seconds for seconds, _ in each), each[0][1]) for each in zip(*rounds, strict=True)]
    unit, titles = "per CPU-second", ("a 55001 opens a process", "a delivery report", "a confirmation")
    for title, (seconds, events) in zip(titles, kinds, strict=True):
        show(f"Steps: {title}, {events / PROCESSES:.0f} for each", events / seconds, unit)
    seconds, events = map(sum, zip(*kinds, strict=True))
    show("Steps: these three in turn", events / seconds, unit, "10,000")
    show("Lieferbeginn processes at the NB", PROCESSES / seconds, unit)
    show("Workflows worker, peak memory", rig.peak / 1e6, "MB", "300")
