"""A worker's restore from its changelogs, and `makoflow backup` and `restore`, on the embedded Kafka.

The streams are copies of real ones, each with an id, a MaLo, a customer and a digest of its own. Half are
open, with their deadlines, and half confirmed. All times include the start of the process.
"""

import os
import re
import subprocess
import sys
from contextlib import closing, suppress
from itertools import batched
from random import Random

import msgspec
import psutil

from benchmarks.load import show, switches
from benchmarks.whole import peak_megabytes, timed
from makoflow.clock import system_clock
from makoflow.processors.records import DEADLINES, STATE
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.backup_file import Entry, reading
from makoflow.streams.broker import read_topic
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.kafka.copying import load
from makoflow.streams.store import RocksStore
from makoflow.testing import Market
from tests.domains.samples import melo_number
from tests.processes import Site
from tests.samples import CONFIRM, LF, MELO, NB
from tests.waiting import eventually

STREAMS = int(os.environ.get("STREAMS", 1_000_000))
SAMPLES = 1000
PARTITIONS = 4
LABEL = b"SAMPLE0000"


def play(broker):
    """Real switches. Returns each one's key, row, deadlines, and the bytes that set it apart."""
    options = {"outsiders": [LF], "config": {"kafka": {"partitions": PARTITIONS}}, "broker": lambda: broker}
    with closing(Market({NB: ["NB"]}, now=system_clock(), **options)) as market:
        nb = market[NB]
        nb.receive(switches(LABEL.decode(), SAMPLES))
        processes = nb.processes()
        for number, process in enumerate(processes[::2]):
            body = msgspec.json.encode(CONFIRM).replace(MELO.encode(), melo_number(number).encode())
            nb.submit(process.workflow, "confirm", process.id, msgspec.json.decode(body))
        market.settle()
        rows = {each.key: each.value for each in read_topic(broker, STATE)}
        timers = {each.key: each.value for each in read_topic(broker, DEADLINES)}
        return [
            (
                key := process.id.encode(),
                rows[key],
                [(name, value) for name, value in timers.items() if value and key + b" " in name],
                process.location[:10].encode(),
                nb.cluster.codec.decode(rows[key]).digest,
            )
            for process in processes
        ]


def copies(samples):
    chance, now_ms = Random(1), int(system_clock().timestamp() * 1000)
    for numbers in batched(range(STREAMS), 10_000, strict=False):
        rows, timers = [], []
        for number in numbers:
            key, row, deadlines, base, digest = samples[number % len(samples)]
            label, partition = b"%010X" % chance.getrandbits(40), chance.randrange(PARTITIONS)
            row = row.replace(base, b"%d" % chance.randrange(10**9, 10**10)).replace(LABEL, label)
            row = row.replace(digest, chance.randbytes(len(digest)))
            rows.append(Entry(partition, now_ms, key.replace(LABEL, label), row, None))
            timers += [Entry(partition, now_ms, name.replace(LABEL, label), v, None) for name, v in deadlines]
        yield from ((STATE, rows), (DEADLINES, timers))


def restore_worker(site):
    """Its seconds and its peak memory."""
    (ready := site.data / "workflows" / "ready").unlink(missing_ok=True)
    worker = site.start("run", "workflows")
    seconds = timed(lambda: eventually(lambda: worker.poll() is not None or ready.exists(), 600))
    if worker.poll() is not None:
        raise AssertionError(site.log.read_text())
    peak = peak_megabytes(psutil.Process(worker.pid))
    worker.terminate()
    worker.wait()
    return seconds, peak


def streams_on_disk(site):
    found, start = 0, b""
    with closing(RocksStore(site.data / "workflows" / "rocksdb")) as store:
        while rows := store.scan(start, b"\xff", 10_000):
            found += sum(key[2:].startswith(b"\0" + NB.encode()) for key, _ in rows)
            start = rows[-1][0] + b"\0"
    return found


def command(site, prefix, *arguments):
    """Its seconds and its peak memory."""
    site.config.write_text(re.sub('prefix = ".*"', f'prefix = "{prefix}"', site.config.read_text()))
    line = [sys.executable, "-m", "makoflow", *arguments, "--config", site.config]
    with site.log.open("ab") as log, subprocess.Popen(line, stdout=log, stderr=log) as process:
        peaks = [0]

        def has_ended():
            # A process that has just ended has no figure.
            with suppress(StopIteration):
                peaks.append(peak_megabytes(process))
            return process.poll() is not None

        seconds = timed(lambda: eventually(has_ended, 600))
    if process.returncode:
        raise AssertionError(site.log.read_text())
    return seconds, max(peaks)


def run(directory):
    with (
        EmbeddedKafka(directory / "kafka") as kafka,
        Site(directory, {}, bootstrap=kafka.bootstrap, prefix="sample.", partitions=PARTITIONS) as site,
    ):
        with closing(KafkaBroker(kafka.bootstrap, "sample.")) as broker:
            samples = play(broker)
        command(site, "sample.", "backup", small := directory / "small")
        show("Backup of real switches, with all their records", small.stat().st_size / SAMPLES, "bytes each")
        # Restored, so that the copies find the schema ids that they name.
        command(site, "large.", "restore", small)
        with connect(load_installation(site.config), site.data) as cluster:
            load(cluster.broker, copies(samples))
        seconds, peak = restore_worker(site)
        if (found := streams_on_disk(site)) < STREAMS:
            raise AssertionError(f"only {found} streams were restored")
        size = sum(len(key) + len(row) for key, row, *_ in samples) / len(samples)
        show(
            f"Worker restores {STREAMS:,} streams of {size:.0f} bytes",
            STREAMS / seconds,
            "a second",
            "100,000",
        )
        show("Worker ready, with an empty disk", seconds, "s")
        show("Worker ready, with its disk", restore_worker(site)[0], "s")
        show("Worker's restore, peak memory", peak, "MB", "300")

        seconds, peak = command(site, "large.", "backup", large := directory / "large")
        with reading(large) as backup:
            show(f"`backup` of {backup.manifest.records():,} records", seconds, "s")
        show("`restore --check` of it", command(site, "large.", "restore", "--check", large)[0], "s")
        show("`backup`, size", large.stat().st_size / 1e6, "MB")
        show("`backup`, peak memory", peak, "MB")
        seconds, peak = command(site, "again.", "restore", large)
        show("`restore` of that backup", seconds, "s")
        show("`restore`, peak memory", peak, "MB")
