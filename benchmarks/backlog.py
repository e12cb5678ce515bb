"""A Redispatch acknowledgement on `makoflow up`, while meter values are being worked off.

Half of the bytes are whole months, which load intake. The others are single days, whose number loads the
workflows and the outbox. All come from the partner that sends the orders, so the APERAKs share its queue.
MAKOFLOW_BACKLOG_MB sets the size.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, timedelta
from itertools import count
from random import Random
from statistics import median
from threading import Event
from time import perf_counter, sleep

from benchmarks.load import show
from makoflow.clock import system_clock
from makoflow.formats.identifiers import check_digit
from makoflow.fristen import berlin_day, berlin_time
from tests.formats import profiles
from tests.partner import Inbox
from tests.processes import Site
from tests.redispatch.samples import activation, codes
from tests.samples import LF, NB
from tests.waiting import eventually

KINDS = ((96, 200), (2976, 25))
"""Values per message, and messages per interchange."""
PAUSE_SECONDS, STALL_SECONDS = 0.5, 300


class Partner:
    def __init__(self):
        self.aperaks, self.refusals, self.acknowledgements = 0, 0, []
        self.sizes = []
        """Of each message that was stored."""

    def respond(self, data):
        if data.startswith(b"<"):
            self.acknowledgements.append((perf_counter(), data))
        elif b"BGM+312" in data:
            self.aperaks += 1
        else:
            self.refusals += 1
        return 204


def interchanges(size):
    """Each with its number of messages, until they add up to `size` bytes."""
    chance, numbers, made = Random(1), count(10**9), [0] * len(KINDS)
    registers = [profiles.register([f"{chance.random() * 40:.3f}" for _ in range(n)]) for n, _ in KINDS]
    while sum(made) < size:
        kind = made.index(min(made))
        bases = [str(next(numbers)) for _ in range(KINDS[kind][1])]
        messages = [profiles.profile(registers[kind], base + check_digit(base), base) for base in bases]
        data = profiles.interchange(*messages, reference=bases[0])
        made[kind] += len(data)
        yield data, len(messages)


def pour(site, partner, size, stop):
    for data, messages in interchanges(size):
        if stop.is_set():
            return
        site.post(data).raise_for_status()
        partner.sizes += [len(data) / messages] * messages


def probe(site, partner):
    """Seconds from the start of an order's POST until the partner has its acknowledgement."""
    day, number = berlin_day(system_clock()), len(partner.acknowledgements)
    start, end = (berlin_time(day + timedelta(days)).astimezone(UTC) for days in (1, 2))
    order = activation(
        f"ACO-{number}",
        sender=(LF, "A18"),
        receiver=(NB, "A18"),
        period=f"{start:%FT%H:%MZ}/{end:%FT%H:%MZ}",
        quantities=["1.5"] * ((end - start) // profiles.QUARTER),
    )
    began = perf_counter()
    site.post(order).raise_for_status()
    eventually(lambda: len(partner.acknowledgements) > number, 180)
    return partner.acknowledgements[number][0] - began


def run(directory):
    size, partner, stop = int(float(os.environ.get("MAKOFLOW_BACKLOG_MB", 1000)) * 1e6), Partner(), Event()
    with ExitStack() as stack:
        inbox = stack.enter_context(Inbox(partner.respond))
        site = stack.enter_context(Site(directory, {LF: inbox.url}))
        site.up()
        idle = [probe(site, partner) for _ in range(10)]
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(stop.set)
        began = progress = perf_counter()
        pouring, found, peak, answered = pool.submit(pour, site, partner, size, stop), [], 0, 0
        while not pouring.done() or partner.aperaks < len(partner.sizes):
            if partner.aperaks > answered:
                answered, progress = partner.aperaks, perf_counter()
            if partner.refusals or perf_counter() - progress > STALL_SECONDS:
                raise AssertionError(f"{partner.refusals} refusals, and {answered} APERAKs so far")
            peak = max(peak, sum(partner.sizes[answered:]))
            found.append(probe(site, partner))
            sleep(PAUSE_SECONDS)
        pouring.result()
        seconds = perf_counter() - began
    if codes(data for _, data in partner.acknowledgements) != ["A01"] * (len(idle) + len(found)):
        raise AssertionError("not every order has had exactly one positive acknowledgement")
    show(f"{len(partner.sizes):,} MSCONS, {sum(partner.sizes) / 1e6:,.0f} MB, worked off in", seconds, "s")
    show("Stored and unanswered, at most about", peak / 1e6, "MB")
    show("Redispatch order to acknowledgement, idle, median", median(idle) * 1000, "ms")
    show(f"The same during the backlog, median of {len(found)}", median(found) * 1000, "ms")
    show("The same during the backlog, worst", max(found) * 1000, "ms", "5,000")
