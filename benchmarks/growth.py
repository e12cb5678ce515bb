"""The step of `engines` with more streams, workers and partitions, and a million deadlines at once."""

import os
import random
import shutil
from contextlib import closing, contextmanager
from datetime import timedelta
from itertools import batched, count, product
from statistics import median
from time import perf_counter, sleep, time

import psutil
from msgspec.structs import replace

from benchmarks.engines.contenders import Makoflow
from benchmarks.engines.family import FAMILY, WINDOW, Supply, Supplying
from benchmarks.engines.job import describe
from benchmarks.engines.load import commands, order, stored_key
from benchmarks.engines.trial import Trial
from benchmarks.load import show, switches
from benchmarks.whole import cpu_seconds, peak_megabytes
from makoflow.catalogue import Catalogue
from makoflow.clock import system_clock
from makoflow.config import load_config
from makoflow.processors.installation import Installation
from makoflow.processors.records import COMMANDS, COMMANDS_URGENT, EVENTS, STATE, Command, Stream
from makoflow.runtime.cluster import connect
from makoflow.streams.backup_file import Entry
from makoflow.streams.broker import BY_KEY, batches_to_end
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.kafka import KafkaBroker, copying
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import LF
from tests.waiting import eventually

SCALE = float(os.environ.get("SCALE", 1))
FEW, MANY, DEADLINES, BACKLOG = (round(each * SCALE) for each in (100_000, 10_000_000, 1_000_000, 40_000))
ROUNDS, _SAMPLES, _PATIENCE_SECONDS = 3, 100_000, 900
_START_SECONDS = 20
_numbers = count()


@contextmanager
def installation(directory, kafka, partitions=4, partners=()):
    (place := directory / (name := f"growth{next(_numbers)}")).mkdir()
    with Site(
        place, dict(partners), bootstrap=kafka.bootstrap, prefix=f"{name}.", partitions=partitions
    ) as site:
        Makoflow.install(site)
        site.installation = Installation(load_config(site.config), Catalogue([FAMILY]))
        with connect(site.installation, site.data) as site.cluster:
            yield site
    shutil.rmtree(place)
    with closing(KafkaBroker(kafka.bootstrap)) as broker:
        topics = [each for each in broker.admin.list_topics().topics if each.startswith(f"{name}.")]
        for deleted in broker.admin.delete_topics(topics).values():
            deleted.result()


def fill(site, topic, count, value_of):
    def blocks():
        for numbers in batched(range(count), 10_000, strict=False):
            now_ms = int(time() * 1000)
            yield topic, [Entry(BY_KEY, now_ms, stored_key(n), value_of(n), None) for n in numbers]

    copying.load(site.cluster.broker, blocks())


def start(site, role, workers=1):
    places = [site.directory / f"data-{number}" for number in range(workers)]
    processes = [site.start("run", role, data=each) for each in places]

    def are_ready():
        if any(each.poll() is not None for each in processes):
            raise AssertionError(site.log.read_text())
        return all((each / role / "ready").exists() for each in places)

    eventually(are_ready, _PATIENCE_SECONDS)
    return processes


def event_ends(site):
    return site.cluster.broker.end_offsets([(EVENTS, n) for n in range(site.cluster.partitions)])


def largest_megabytes(processes):
    return max(peak_megabytes(psutil.Process(each.pid)) for each in processes)


def steps(site, kafka, streams=FEW, workers=1):
    """Steps a second, the largest worker's megabytes, and the seconds until all were ready."""
    cluster, chance = site.cluster, random.Random(1)
    rows = (Supply("counted", order(chance), 1) for _ in range(min(streams, _SAMPLES)))
    values = [
        cluster.codec.encode(Stream(workflow=Supplying.name, version=1, sequence=2, body=each))
        for each in rows
    ]
    fill(site, STATE, streams, lambda n: values[n % len(values)])
    inputs = [(topic, n) for topic in (COMMANDS, COMMANDS_URGENT) for n in range(cluster.partitions)]
    copying.set_offsets(cluster.broker, "workflows", dict.fromkeys(inputs, 0))
    began = perf_counter()
    processes = start(site, "workflows", workers)
    seconds = perf_counter() - began
    trial = Trial(cluster, describe(site.installation, cluster, site.data), processes[0], site.log, kafka)
    rates, before = [], event_ends(site)
    for seed in range(1 + ROUNDS):
        spent = [cpu_seconds([psutil.Process(each.pid)]) for each in processes]
        load = commands(BACKLOG, seed, system_clock, streams)
        rates.append(trial.backlog([(key, cluster.codec.encode(each)) for key, each in load])["rate"])
    shares = [cpu_seconds([psutil.Process(each.pid)]) - at for each, at in zip(processes, spent, strict=True)]
    if min(shares) < max(shares) / 2:
        raise AssertionError(f"the workers have not shared the last round: {shares}")
    if (events := sum(map(len, batches_to_end(cluster.broker, before)))) != 2 * len(set(trial.commands)):
        raise AssertionError(f"{len(set(trial.commands))} commands have made {events} events")
    return median(rates[1:]), largest_megabytes(processes), seconds


def deadlines(site, inbox, workers, steps_a_second):
    """All are due at the first full minute by which their processes will have been opened."""
    cluster, chance = site.cluster, random.Random(1)
    due = system_clock() + timedelta(seconds=_START_SECONDS + DEADLINES / steps_a_second + 60)
    due = due.replace(second=0, microsecond=0)
    opening = Command(at=due - WINDOW, cause="", opens=Supplying.name, body=None)
    values = [
        cluster.codec.encode(replace(opening, body=order(chance))) for _ in range(min(DEADLINES, _SAMPLES))
    ]
    fill(site, COMMANDS, DEADLINES, lambda n: values[n % len(values)])
    ends = cluster.broker.end_offsets([(COMMANDS, n) for n in range(cluster.partitions)])
    processes = start(site, "workflows", workers)
    start(site, "intake")
    start(site, "outbox")
    site.start("run", "gateway")
    eventually(
        lambda: all(cluster.broker.committed("workflows").get(at, 0) >= ends[at] for at in ends) or sleep(1),
        _PATIENCE_SECONDS,
    )
    eventually(site.answers)
    before = event_ends(site)
    if (early := (due - system_clock()).total_seconds()) < 0:
        raise AssertionError(f"opening the processes has taken until {-early:.0f} s after they were due")
    sleep(early)
    began, posts, fired = perf_counter(), [], 0
    with closing(cluster.broker.reader()) as reader:
        for partition, end in before.items():
            reader.assign(partition, end)
        while fired < DEADLINES:
            if perf_counter() > began + len(posts):
                posts.append(perf_counter())
                site.post(switches(f"D{len(posts)}", 1)).raise_for_status()
            fired += sum(b"deadline answer" in each.value for each in reader.read(5000, 0.1))
            if perf_counter() > began + _PATIENCE_SECONDS:
                raise AssertionError(f"only {fired} deadlines have fired")
    show(f"  {DEADLINES:,} deadlines have fired after", perf_counter() - began, "s", "120")
    eventually(lambda: len(inbox.received) == len(posts))
    records = (each for batch in batches_to_end(cluster.broker, before) for each in batch)
    if (fired := sum(b"deadline answer" in each.value for each in records)) != DEADLINES:
        raise AssertionError(f"{fired} deadlines have fired")
    arrivals = dict(zip(inbox.received, inbox.times, strict=True))
    waits = [
        next(at for data, at in arrivals.items() if b"ACE:D%d'" % number in data) - posted
        for number, posted in enumerate(posts, 1)
    ]
    show("    an APERAK meanwhile, median", median(waits), "s")
    show("    an APERAK meanwhile, worst", max(waits), "s")
    show("    a worker's peak memory", largest_megabytes(processes), "MB")


def run(directory):
    with EmbeddedKafka(directory / "kafka", {"log.segment.delete.delay.ms": 0}) as kafka:
        for partitions, workers in product((4, 24), (1, 2)):
            with installation(directory, kafka, partitions) as site:
                few = steps(site, kafka, workers=workers)[0]
            show(f"{FEW:,} streams, {partitions} partitions, workers: {workers}", few, "steps a second")
            with installation(directory, kafka, partitions) as site:
                rate, megabytes, seconds = steps(site, kafka, MANY, workers)
            show(f"  {MANY:,} streams", rate, "steps a second", f"{few / 2:,.0f}")
            show("    a worker's peak memory, with the restore", megabytes, "MB", "1,000")
            show("    ready, with an empty disk", seconds, "s")
            with Inbox() as inbox, installation(directory, kafka, partitions, {LF: inbox.url}) as site:
                deadlines(site, inbox, workers, few)
