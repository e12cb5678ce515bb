"""`makoflow up` with its embedded Kafka, from HTTP in to the APERAK at the partner."""

import random
import re
from statistics import median, quantiles
from time import perf_counter, process_time, sleep

import makotest
import msgspec
import psutil

from benchmarks.load import show, switches
from benchmarks.partner import quick_inbox
from tests.processes import Site, kill_group
from tests.samples import CONFIRM, LF, delivered
from tests.waiting import eventually
from tests.watching.scraping import scrape

SINGLE_MESSAGES = 300
BULK_VORGAENGE = 20_000
_LULL_SECONDS, _IDLE_SECONDS = 25, 60
_MARKERS = 200
"""Transaction markers and watermarks count as lag too."""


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
    """Vorgänge a second until the last APERAK, and the seconds from then until every role has caught up."""
    inbox.received.clear()
    began = perf_counter()
    for data in interchanges:
        site.post(data).raise_for_status()
    eventually(lambda: len(inbox.received) >= BULK_VORGAENGE, 600)
    rate = BULK_VORGAENGE / (perf_counter() - began)
    rest = timed(lambda: eventually(lambda: has_caught_up(site) or sleep(0.5)))
    numbers = re.findall(r"IDE\+24\+([^']+)", b"".join(interchanges).decode("latin-1"))
    if len(inbox.received) != len(numbers) or delivered(inbox) != sorted(("312", each) for each in numbers):
        raise AssertionError("not every Anmeldung has had exactly one positive APERAK")
    return rate, rest


def has_caught_up(site):
    return all(value < _MARKERS for name, value in scrape(site.client).items() if name.startswith("lag "))


def validated_by_makotest(interchanges):
    """Vorgänge per CPU-second, in the best of five passes over other files."""

    def seconds(files):
        began = process_time()
        for each in files:
            if not makotest.validate_edifact(each, "2027-01-04").is_valid:
                raise AssertionError("makotest has refused a file")
        return process_time() - began

    return 10 * 100 / min(seconds(interchanges[at : at + 10]) for at in range(0, 50, 10))


def cpu_seconds(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def peak_megabytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def run(directory):
    with quick_inbox() as inbox, Site(directory, {LF: inbox.url}) as site:
        show("`up` ready, first start", timed(site.up), "s", "20")
        found = latencies(site, inbox)
        show("202 to APERAK, median", median(found), "ms", "100")
        show("202 to APERAK, 99th percentile", quantiles(found, n=100)[98], "ms", "500")
        show("ERP call to its outcome, median", median(calls(site)), "ms")
        eventually(lambda: len(delivered(inbox)) == SINGLE_MESSAGES + 100)
        up = psutil.Process(site.process.pid)
        sleep(_LULL_SECONDS)
        everything = [up, *site.children()]
        before = cpu_seconds(everything)
        sleep(_IDLE_SECONDS)
        show(
            "Idle, Kafka included",
            (cpu_seconds(everything) - before) * 100 / _IDLE_SECONDS,
            "% of a core",
            "5",
        )
        small = [switches(f"B{n}", 100) for n in range(BULK_VORGAENGE // 100)]
        peer = validated_by_makotest(small)
        everything = {"gateway": up, "Kafka": site.child("kafka.Kafka"), "the partner": psutil.Process()}
        everything |= {
            role: site.child(role)
            for role in ("intake", "workflows", "outbox", "projections", "kpis", "mabis")
        }
        before = {name: cpu_seconds([each]) for name, each in everything.items()}
        rate, rest = bulk(site, inbox, small)
        spent = {name: cpu_seconds([each]) - before[name] for name, each in everything.items()}
        show("HTTP in to APERAK delivered, 100 per interchange", rate, "Vorgänge a second", f"{peer:,.0f}")
        show("  the metrics show no lag after another", rest, "s")
        for name, seconds in spent.items():
            show(f"  {name}", seconds / BULK_VORGAENGE * 1e6, "CPU µs for each")
        large = [switches("LARGE", BULK_VORGAENGE)]
        show(
            "HTTP in to APERAK delivered, all in one interchange",
            bulk(site, inbox, large)[0],
            "Vorgänge a second",
        )
        peaks = {
            role: peak_megabytes(site.child(role))
            for role in ("intake", "workflows", "outbox", "projections")
        }
        show(f"Largest worker ({max(peaks, key=peaks.get)}), peak memory", max(peaks.values()), "MB", "300")
        kill_group(site.process)
        show("`up` ready, after kill -9 of everything", timed(site.up), "s", "20")
