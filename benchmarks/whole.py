"""`makoflow up` with its embedded Kafka, from HTTP in to the APERAK at the partner."""

import random
from statistics import median, quantiles
from time import perf_counter, sleep

import msgspec
import psutil

from benchmarks.load import show, switches
from makoflow.streams.embedded.jars import fetch, pinned_jars
from tests.partner import Inbox
from tests.processes import Site, kill_group
from tests.samples import CONFIRM, LF, delivered
from tests.waiting import eventually

SINGLE_MESSAGES = 300
BULK_VORGAENGE = 20_000


def timed(work):
    began = perf_counter()
    work()
    return perf_counter() - began


def latencies(site, inbox):
    chance, found = random.Random(1), []
    for n in range(SINGLE_MESSAGES):
        site.post(switches(f"S{n}", 1)).raise_for_status()
        accepted = perf_counter()
        eventually(lambda n=n: len(inbox.received) > n)
        found.append((inbox.times[n] - accepted) * 1000)
        sleep(chance.uniform(0, 0.1))
    return found


def calls(site):
    def confirm(process):
        path = f"/v1/workflows/lieferbeginn-nb/{process['id']}/confirm"
        return (
            timed(lambda: site.client.post(path, json=msgspec.to_builtins(CONFIRM)).raise_for_status()) * 1000
        )

    return [confirm(process) for process in site.processes()[:100]]


def bulk(site, inbox, interchanges):
    expected = len(inbox.received) + BULK_VORGAENGE

    def work():
        for data in interchanges:
            site.post(data).raise_for_status()
        eventually(lambda: len(inbox.received) >= expected, 600)

    return BULK_VORGAENGE / timed(work)


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def peak_megabytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def run(directory):
    fetch(pinned_jars())
    with Inbox() as inbox, Site(directory, {LF: inbox.url}) as site:
        show("`up` ready, first start", timed(site.up), "s", "20")
        found = latencies(site, inbox)
        show("202 to APERAK, median", median(found), "ms", "250")
        show("202 to APERAK, 99th percentile", quantiles(found, n=100)[98], "ms")
        show("ERP call to its outcome, median", median(calls(site)), "ms")
        eventually(lambda: len(delivered(inbox)) == SINGLE_MESSAGES + 100)
        up = psutil.Process(site.process.pid)
        everything = [up, *up.children()]
        before = cpu_seconds(everything)
        sleep(10)
        show("Idle, Kafka included", (cpu_seconds(everything) - before) * 10, "% of a core")
        small = [switches(f"B{n}", 100) for n in range(BULK_VORGAENGE // 100)]
        show(
            "HTTP in to APERAK delivered, 100 per interchange", bulk(site, inbox, small), "Vorgänge a second"
        )
        large = [switches("LARGE", BULK_VORGAENGE)]
        show(
            "HTTP in to APERAK delivered, all in one interchange",
            bulk(site, inbox, large),
            "Vorgänge a second",
        )
        if len(set(found := delivered(inbox))) != len(found):
            raise AssertionError("a message arrived twice")
        peaks = {
            role: peak_megabytes(site.child(role))
            for role in ("intake", "workflows", "outbox", "projections")
        }
        show(f"Largest worker ({max(peaks, key=peaks.get)}), peak memory", max(peaks.values()), "MB", "300")
        kill_group(site.process)
        show("`up` ready, after kill -9 of everything", timed(site.up), "s", "20")
