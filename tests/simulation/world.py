"""Two installations on the in-memory twin, whose every turn and fault follows from one seed."""

import gc
import random
import traceback
from collections import Counter
from contextlib import ExitStack, closing
from datetime import UTC, timedelta
from hashlib import blake2b
from heapq import heappop, heappush
from itertools import count
from unittest.mock import patch

import structlog

from makoflow.projections.mabis.billing import Billing
from makoflow.testing import berlin
from tests import checker
from tests.domains.samples import PARTIES
from tests.redispatch.samples import EIV
from tests.samples import NB
from tests.simulation.erps import Metering, Player, Scheduler
from tests.simulation.sites import Site
from tests.simulation.workers import SESSION

FAULTS = {
    # At a worker's call to Kafka or its disk
    "crash": 0.008,
    "zombie": 0.01,
    "outage": 0.01,
    "short read": 0.3,
    "abort": 0.05,
    "commit in doubt": 0.03,
    "append in doubt": 0.2,
    "lost disk": 0.5,
    # At a turn
    "restart": 0.004,
    "session lost": 0.004,
    "stall": 0.01,
    "dead partner": 0.003,
    "clock jump": 0.002,
    # For a message or a call
    "gateway fails": 0.1,
    "slow append": 0.5,
    "duplicate": 0.2,
    "lost receipt": 0.1,
    "delay": 0.2,
    "relay": 0.3,
    "last moment": 0.8,
}
"""The highest chance of each. A seed leaves some out, since a fault that is always there hides others."""
STARTS = ("2027-01-04 10:00", "2027-01-05 23:59", "2026-10-25 01:59", "2026-10-23 16:00", "2027-03-28 01:59")
"""Among them are both clock changes."""
_TURNS, _ROUNDS_TO_REST = 1200, 20_000
_LIMITS = {
    "processors.intake.JOB_BYTES": 0,
    "processors.turns.PORTION": 1,
    "streams.loop.BATCH_RECORDS": 10,
    "streams.loop._TRIM_SECONDS": 1,
    "streams.restore._BATCH": 2,
    "streams.watermarks.GRACE": 0,
}
_READ_THE_CLOCK = (
    "streams.loop",
    "streams.task",
    "streams.broker",
    "projections.runner",
    "processors.outbox.dispatch",
)


class World:
    def __init__(self, seed, faults=None):
        self.random = chance = random.Random(seed)
        self.now = berlin(chance.choice(STARTS)).astimezone(UTC)
        self.struck, self.appointments = Counter(), []
        self._chances = {
            name: most * chance.random() for name, most in FAULTS.items() if chance.random() < 0.7
        }
        self._chances = self._chances if faults is None else faults
        # What the CPU seems to take between two looks at its clock, so that slices end anywhere.
        self._cost, self._cpu = chance.choice([1e-6, 1e-3, 0.03]), 0.0
        self._agenda, self._order, self._frozen = [], count(), None
        sides = [{mp_id: role for (n, _, role), mp_id in PARTIES.items() if n == side} for side in (0, 1)]
        bills = chance.random() < 0.1
        sides[1] |= {EIV: "EIV"} | ({NB: "NB"} if bills else {})
        self.sites = [Site(self, sides[0], sides[1]), Site(self, sides[1], sides[0], bills=bills)]
        self._workers = [worker for site in self.sites for worker in site.workers]
        self._metering = Metering(self, self.sites[1]) if bills else None
        self.players = [Player(self, place) for place in range(1, chance.randint(4, 12))]
        schedulers = [Scheduler(self, is_gas) for is_gas in (True, False) if chance.random() < 0.4]
        self._erps = [*self.players, *schedulers, *filter(None, [self._metering])]

    def __getitem__(self, mp_id):
        return next(site for site in self.sites if mp_id in site.parties)

    def strikes(self, fault):
        has_struck = self.random.random() < self._chances.get(fault, 0)
        self.struck[fault] += has_struck
        return has_struck

    def later(self, delay, action):
        heappush(self._agenda, (self.now + delay, next(self._order), action))

    def monotonic(self):
        self._cpu += self._cost * self.random.random()
        return self._cpu

    def _pass(self, time):
        until = self.now + time
        self._cpu += time.total_seconds()
        while self._agenda and self._agenda[0][0] <= until:
            self.now, _, action = heappop(self._agenda)
            action()
        self.now = until

    def _seconds(self, mean):
        return timedelta(seconds=self.random.expovariate(1 / mean))

    def _turn(self, workers):
        chance = self.random
        self._pass(self._seconds(0.08))
        if self._erps and not (erp := chance.choice(self._erps)).step():
            self._erps.remove(erp)
        worker = chance.choice(workers)
        if worker is self._frozen or worker.idle_until > self.now:
            return
        if worker.role and self.strikes("restart"):
            worker.stop(self._seconds(10))
        elif worker.role and worker.role.member and self.strikes("session lost"):
            worker.role.member.close()
        elif self.strikes("stall"):
            worker.idle_until = self.now + self._seconds(15)
        else:
            worker.step()
        if self.strikes("dead partner"):
            chance.choice(self.sites).down_until = self.now + self._seconds(20)
        if self.strikes("clock jump"):
            self._pass(self._seconds(chance.choice([600, 3600, 200_000])))

    def go_on_without(self, worker, members):
        """It is frozen for longer than its session, in the middle of whatever it does."""
        if self._frozen:
            return
        self._frozen, cpu = worker, self._cpu
        self._pass(SESSION)
        for member in members:
            member.close()
        twins = [each for each in self._workers if each.kind == worker.kind]
        for _ in range(self.random.randrange(60)):
            self._turn(self.random.choice([twins, self._workers]))
        # Otherwise a reader would give up for lack of progress, which is just one more outage.
        self._frozen, self._cpu = None, self.random.choice([cpu, self._cpu])

    def run(self):
        for turn in range(_TURNS):
            self._turn(self._workers)
            if turn % 200 == 199 and (ahead := [each for each in self.appointments if each > self.now]):
                self._pass(max(min(ahead) - self.now - timedelta(seconds=1), timedelta()))
        while self._metering and self._metering.step():
            pass
        self._chances, self._erps, self._cost = {}, [], 1e-6
        for site in self.sites:
            site.down_until = self.now
        self._rest()
        self._pass(timedelta(days=self.random.choice([0, 1, 30])))
        self._rest()

    def _rest(self):
        """Until nothing but watermarks has moved for longer than any back-off."""
        quiet, last = 0, None
        for _ in range(_ROUNDS_TO_REST):
            is_busy = sum(worker.step() or worker.role.lag() for worker in self._workers)
            self._pass(timedelta())
            if is_busy:
                continue
            size, last, quiet = last, self._size(), quiet + 1
            if size != last or self._agenda:
                quiet = 0
            elif quiet == 2:
                return
            self._pass(timedelta(seconds=65))
        raise AssertionError("the market does not come to rest")

    def _size(self):
        logs = [each for site in self.sites for each in site.cluster.broker.logs.items()]
        return sum(len(log) for (topic, _), log in logs if topic in ("events", "outbox-state", "inbound"))

    def findings(self):
        found = checker.check([site.observed() for site in self.sites], self.now)
        if self._metering:
            history = self._metering.history
            if history.found(self.sites[1].databases[Billing]) != history.expected():
                found.append(checker.Finding("wrong", "the sums differ from those of plain arithmetic"))
        return found

    def fingerprint(self):
        """Of everything that was decided and sent."""
        seen = [site.seen for site in self.sites]
        events = [(each.key, each.value) for site in seen for each in site.read("events")]
        return blake2b(repr((events, [site.sent for site in seen])).encode(), digest_size=8).hexdigest()

    def close(self):
        for site in self.sites:
            site.close()


def simulate(seed, faults=None):
    """The findings, and the world as it was left. `faults` replaces the chances that the seed would draw."""
    with ExitStack() as stack:
        stack.enter_context(structlog.testing.capture_logs())
        world = stack.enter_context(closing(World(seed, faults)))
        for module in _READ_THE_CLOCK:
            stack.enter_context(patch(f"makoflow.{module}.monotonic", world.monotonic))
        stack.enter_context(patch("makoflow.processors.outbox.queue.uniform", world.random.uniform))
        # Small limits, so that small inputs take the paths of large ones.
        for name, small in _LIMITS.items():
            if world.random.random() < 0.2:
                stack.enter_context(patch(f"makoflow.{name}", small))
        world.run()
        return world.findings(), world


def play(seed, faults=None):
    """The seed, its findings and its figures. An exception is a finding too."""
    try:
        findings, world = simulate(seed, faults)
    except Exception:
        return seed, [checker.Finding("wrong", traceback.format_exc(-4))], {}
    seen = [site.seen for site in world.sites]
    figures = {
        "faults": world.struck.total() - world.struck["short read"] - world.struck["last moment"],
        "events": sum(sequence for site in seen for _, sequence in site.listed.values()),
        "messages": sum(len(site.sent) for site in seen),
    }
    return seed, findings, figures


def play_and_tidy(seed):
    """For a process without automatic collections, which would scan all rules and samples again and again."""
    played = play(seed)
    gc.collect()
    gc.freeze()
    return played
