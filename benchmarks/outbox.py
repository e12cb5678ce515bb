"""The outbox while partners are down. All of them speak AS4 with mutual TLS."""

from contextlib import ExitStack
from statistics import median
from time import perf_counter, sleep

import psutil

from benchmarks.as4_load import body, enrolled, mp_ids, outgoing, queue
from benchmarks.as4_partners import partners, refusing_url
from benchmarks.load import show, switches
from benchmarks.whole import cpu_seconds, peak_megabytes
from makoflow.processors.outbox.control import Control
from makoflow.runtime.cluster import connect, load_installation
from makoflow.runtime.host import take_over_process
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.embedded.node import free_ports
from tests.processes import Site, as4_tables
from tests.samples import LF, NB, OTHER_LF, anmeldungen, interchange, summary
from tests.waiting import eventually

QUEUED, PROBES = 5000, 20
PROBE_PAUSE_SECONDS = 1.7
"""So the probes outlast an attempt on the partner that hangs."""
PARTNERS, ROUNDS, ROUND_SECONDS, IDLE_SECONDS = 1000, 12, 10, 60


def installed(stack, directory, bootstrap, pki, urls, partitions):
    directory.mkdir()
    tables = as4_tables(pki, *free_ports(1), {NB: "NB"}, urls, bundle=False)
    options = {"bootstrap": bootstrap, "prefix": f"{directory.name}.", "partitions": partitions}
    site = stack.enter_context(Site(directory, {}, parties=tables, **options))
    cluster = stack.enter_context(connect(installation := load_installation(site.config), site.data))
    return site, cluster, Control(installation, cluster)


def waiting(control):
    return {each.partner: each.waiting for each in control.queues()}


def one_hangs(stack, directory, bootstrap):
    """With one partition, so that both partners share a task."""
    pki = enrolled(directory / "pki", [NB, LF, OTHER_LF])
    others = stack.enter_context(partners(pki, [LF, OTHER_LF], hanging=[LF]))
    urls = dict.fromkeys([LF, OTHER_LF], others.url)
    site, _, control = installed(stack, directory / "one", bootstrap, pki, urls, partitions=1)
    site.up()
    for n in range(QUEUED // 100):
        site.post(switches(f"H{n}", 100)).raise_for_status()
    eventually(lambda: waiting(control) == {LF: QUEUED}, 180)
    found, received = [], others.received[OTHER_LF]
    for n in range(PROBES):
        site.post(interchange(f"P{n}", anmeldungen(f"P{n}"), OTHER_LF)).raise_for_status()
        accepted = perf_counter()
        eventually(lambda n=n: len(received) > n)
        found.append((received[n][0] - accepted) * 1000)
        sleep(PROBE_PAUSE_SECONDS)
    if [summary(data) for _, data in received] != [("312", f"P{n}") for n in range(PROBES)]:
        raise AssertionError("not every Anmeldung has had exactly one positive APERAK")
    if others.hung < 2 or waiting(control) != {LF: QUEUED}:
        raise AssertionError("the partner that hangs has not been tried again, or has lost messages")
    show(f"{QUEUED:,} wait for one partner; another's APERAK, median", median(found), "ms")
    show(f"The same, worst of {PROBES}", max(found), "ms", "2,000")


def a_third_is_down(stack, directory, bootstrap):
    """Each round has one message for every partner."""
    everybody = mp_ids(PARTNERS)
    pki, hanging, refusing = enrolled(directory / "pki", [NB, *everybody]), everybody[::6], everybody[3::6]
    healthy = sorted(set(everybody) - {*hanging, *refusing})
    others = stack.enter_context(partners(pki, [*healthy, *hanging], hanging))
    urls = dict.fromkeys(everybody, others.url) | dict.fromkeys(refusing, stack.enter_context(refusing_url()))
    site, cluster, control = installed(stack, directory / "many", bootstrap, pki, urls, partitions=4)
    outbox = psutil.Process(site.start("run", "outbox").pid)
    eventually((site.data / "outbox" / "ready").exists)
    show(f"{PARTNERS:,} partners: the outbox's memory at the start", outbox.memory_info().rss / 1e6, "MB")
    texts, seconds, memory = {each: [] for each in everybody}, [], []
    for number in range(1, ROUNDS + 1):
        messages = [(NB, each, outgoing(NB, each)) for each in everybody]
        for _, partner, message in messages:
            texts[partner].append(message.text)
        began = perf_counter()
        queue(cluster, messages)
        eventually(lambda n=number: all(len(others.received[each]) >= n for each in healthy), 120)
        seconds.append(perf_counter() - began)
        sleep(max(0, ROUND_SECONDS - seconds[-1]))
        memory.append(outbox.memory_info().rss / 1e6)
    before = cpu_seconds([outbox])
    sleep(IDLE_SECONDS)
    idle = (cpu_seconds([outbox]) - before) / IDLE_SECONDS
    if any([body(data) for _, data in others.received[each]] != texts[each] for each in healthy):
        raise AssertionError("not every message has arrived once, unchanged and in order")
    if waiting(control) != dict.fromkeys([*hanging, *refusing], ROUNDS):
        raise AssertionError("the partners that are down do not have all their messages waiting")
    show(f"The {len(healthy)} healthy ones have their message, first round", seconds[0], "s")
    show("The same in later rounds, worst", max(seconds[1:]), "s")
    for number in 1, ROUNDS // 3, 2 * ROUNDS // 3, ROUNDS:
        show(f"The outbox's memory after round {number}", memory[number - 1], "MB")
    show("Its growth in the last third of the rounds", memory[-1] - memory[2 * ROUNDS // 3 - 1], "MB", "10")
    show("Its peak", peak_megabytes(outbox), "MB", "300")
    show(f"Its CPU while {PARTNERS - len(healthy)} partners stay down", idle * 100, "% of a core")


def run(directory):
    # For its limit on open files: the partners' connections all end in this process.
    take_over_process()
    with EmbeddedKafka(directory / "kafka") as kafka:
        for part in one_hangs, a_third_is_down:
            with ExitStack() as stack:
                part(stack, directory, kafka.bootstrap)
