"""One run: the installation, its load and its faults, then rest and the checker."""

import ctypes
import json
import random
import re
import socket
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from itertools import count
from signal import SIGQUIT
from threading import Event
from time import monotonic, sleep

import psycopg
from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from makoflow.errors import Unavailable
from makoflow.streams.broker import read_topic
from makoflow.streams.kafka import KafkaBroker
from tests import checker, postgres
from tests.chaos import faults, relay
from tests.chaos.brokers import Brokers
from tests.chaos.faults import until, wait
from tests.chaos.fleet import LOOPS, SIZES, Fleet
from tests.chaos.load import FRIST_SECONDS, Load, partner_ids
from tests.chaos.pauses import Pauses
from tests.chaos.soak import Soak
from tests.checker import Finding
from tests.partner import Inbox
from tests.samples import MSB, NB
from tests.schemas.conftest import server as registry

_PR_SET_PDEATHSIG = 1
_SHOWN = """SELECT id, status, entries FROM processes
JOIN (SELECT process, count(*) AS entries FROM timeline GROUP BY process) AS counted ON process = id"""


def _ports():
    """Below those that the kernel hands out, or a client could take one while its owner is down."""
    for port in count(random.randrange(10_000, 30_000)):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield port


class Database(postgres.Server):
    """Like all the others, it ends with this process, however that ends."""

    def __init__(self):
        super().__init__()
        self._options["preexec_fn"] = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(SIGQUIT))


class Run:
    def __init__(self, options, directory):
        self.options, self.directory, self.partitions = options, directory, options.partitions
        self.faults, self.findings, self.takeovers, self.is_checked = 0, [], defaultdict(list), False
        self.load = self.pauses = self.database = None
        self.longest_pause, self._began, self._over = None, monotonic(), Event()
        self.brokers = Brokers(directory, list(SIZES), ports := _ports())
        module = "tests.chaos.uncommitted" if options.without else "makoflow"
        self.fleet = Fleet(directory, self.brokers, ports, module)
        self.seen = checker.Site(lambda topic: read_topic(self.broker, topic), excuses=())

    def say(self, text):
        print(f"{datetime.now():%T} {monotonic() - self._began:4.0f} s  {text}", flush=True)  # noqa: DTZ005

    def strike(self, text):
        self.faults += 1
        self.say(text)

    def fail(self, text):
        self.findings.append(Finding("wrong", text))

    def kill_all(self):
        nodes = [node.process for node in self.brokers.nodes.values() if node.process]
        _kill([*self.fleet.processes(), *nodes])

    def drive(self, steps):
        """Everything is started from this one thread, with which it dies."""
        while True:
            try:
                next(steps)
            except StopIteration as end:
                return end.value
            self.fleet.supervise()
            sleep(0.05)

    def play(self):
        with ExitStack() as stack:
            stack.callback(self.kill_all)
            self._start(stack)
            watcher = self.pauses.watch(self._over)
            stack.callback(watcher.join, 15)
            stack.callback(self._over.set)
            stack.callback(self.load.stop)
            self.load.start()
            self._require(partial(self.pauses.have_moved, monotonic()), "the load does not get through")
            self.say("under load")
            self.drive(self._soak() if self.options.soak else self._strike())
            self.load.stop()
            self.say("the load ends")
            self._rest()
            self.longest_pause, start, topic = self.pauses.longest()
            self.say(f"the longest pause was in {topic}, from {start - self._began:.0f} s on")
            self._over.set()
            self._check()

    def _require(self, condition, failure, seconds=120):
        if not self.drive(until(condition, seconds, every=0.5)):
            raise TimeoutError(failure)

    def _start(self, stack):
        stack.enter_context(relay.serving(self.brokers.relays.values()))
        for node in self.brokers.nodes.values():
            node.start()
        self.database = stack.enter_context(Database())
        self.registry = stack.enter_context(contextmanager(registry.__wrapped__)())
        # The fixture does that only if nothing has raised.
        stack.callback(self.registry.shutdown)
        inbox = stack.enter_context(Inbox())
        self.seen.sent = inbox.received
        self.broker = stack.enter_context(closing(KafkaBroker(self.brokers.bootstrap())))
        place = partial(self.broker.partition_of, partitions=self.partitions)
        partners = partner_ids(self.partitions, place)
        self.fleet.config.write_text(
            f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'
            + "".join(f'[[partner]]\nmp_id = "{each}"\nurl = "{inbox.url}"\n' for each in (*partners, MSB))
            + f'[kafka]\nbootstrap = "env:BOOTSTRAP"\npartitions = {self.partitions}\n'
            + f'[database]\nurl = "{self.database.url}"\n[schemas]\nregistry_url = "{self.registry.url}"\n'
        )
        self._require(lambda: _or_none(self.broker.size, 2) == 3, "the cluster does not form")
        registering = self.fleet.cli("schemas", "register")
        complaint = registering.communicate()[1]
        assert not registering.returncode, complaint
        for slot in self.fleet.slots:
            slot.start()
        self._require(lambda: all(each.is_ready() for each in self.fleet.slots), "the roles do not start")
        gateways = [each.address for each in self.fleet.slots if each.role == "gateway"]
        self.load = Load(self.seen, gateways, partners, place, self.options)
        self.pauses = Pauses(self.broker, self.database.url, self.partitions)

    def _strike(self):
        """The seed decides the faults and their order. When they strike also depends on the machine."""
        options, chance = self.options, random.Random(self.options.seed)
        end, deck, active = monotonic() + options.seconds, [], {}
        for turn in range(options.takeovers):
            for how in faults.AIMS:
                role = ("workflows", "intake", "outbox")[turn % len(LOOPS)]
                if monotonic() < end:
                    yield from faults.time_takeover(self, random.Random(chance.random()), role, how)
        while active or (options.kinds and monotonic() < end):
            if monotonic() < end and len(active) < options.at_once:
                # A deck, so that every kind comes before any comes again.
                deck = deck or chance.sample(options.kinds, len(options.kinds))
                free = [each for each in deck if faults.KINDS[each][1] not in filter(None, active.values())]
                if free:
                    deck.remove(free[0])
                    fault, subject = faults.KINDS[free[0]]
                    active[_after_a_moment(fault, self, random.Random(chance.random()))] = subject
                elif len(deck) < len(options.kinds):
                    deck += chance.sample(options.kinds, len(options.kinds))
            active = {each: subject for each, subject in active.items() if next(each, "over") is None}
            yield

    def _soak(self):
        soak, end = Soak(), monotonic() + self.options.seconds
        while monotonic() < end:
            yield from wait(5)
            soak.sample(self.fleet.slots, self.load.vorgaenge.total())
        self.findings += soak.judge(self.say)
        if self.fleet.exits:
            self.fail("a role has ended without any fault")

    def _rest(self):
        def activity():
            partitions = [
                (topic, n) for topic in ("events", "outbox", "inbound") for n in range(self.partitions)
            ]
            return self.broker.end_offsets(partitions), len(self.seen.sent)

        def settle():
            """A round is longer than the watermark trails."""
            last = None
            yield from until(self.load.has_ended, seconds)
            yield from wait(self.load.last_offer + FRIST_SECONDS - monotonic())
            while monotonic() < give_up:
                began, now = monotonic(), _or_none(activity)
                if now and now == last:
                    return True
                last = now
                yield from wait(10)
                # Each partition must have been at work meanwhile, for each hop of the watermark.
                for _ in range(3):
                    yield from until(
                        partial(self.pauses.have_reached, self.pauses.ends), give_up - monotonic()
                    )
                    yield from wait(0.5)
                self.say(f"  settling took {monotonic() - began:.0f} s")
            return False

        give_up = monotonic() + (seconds := self.options.patience)
        if not self.drive(settle()):
            behind = [at for at, end in self.pauses.ends.items() if self.pauses.offsets.get(at, 0) < end - 50]
            self.fail(f"it does not come to rest; behind are {behind}")

    def _hanging(self):
        topics = self.broker.admin.list_topics(timeout=10).topics
        wanted = [(name, number) for name, topic in topics.items() for number in topic.partitions]
        ends = self.broker.end_offsets(wanted)

        def open_ones():
            asked = {TopicPartition(*each): OffsetSpec.latest() for each in wanted}
            stable = self.broker.admin.list_offsets(asked, isolation_level=IsolationLevel.READ_COMMITTED)
            found = {(each.topic, each.partition): future.result().offset for each, future in stable.items()}
            return {at: offset for at, offset in found.items() if offset < ends[at]}

        self.drive(until(lambda: not open_ones(), 25, every=1))
        return open_ones()

    def _check(self):
        now = datetime.now(UTC)
        for slot in self.fleet.slots:
            if not self.drive(until(slot.is_ready, 10)):
                self.fail(f"{slot.name} has not come back")
        if hanging := self._hanging():
            raise TimeoutError(f"Kafka has transactions that hang, at {hanging}")
        for slot in self.fleet.slots:
            slot.is_wanted = False
        _kill(self.fleet.processes())
        self.say("checking")
        verifying = self.fleet.cli("verify", "--json")
        with psycopg.connect(self.database.url) as connection:
            self.seen.listed = {name: (status, n) for name, status, n in connection.execute(_SHOWN)}
        self.findings += checker.check([self.seen], now)
        verdict, complaint = verifying.communicate()
        for name, text in (json.loads(verdict)["faults"] if verdict else {"verify": complaint}).items():
            self.fail(f"{name}: {text}")
        for text, times in self.load.surprises.items():
            self.fail(f"{times} times: {text}")
        self._read_logs()
        statuses = Counter(status for status, _ in self.seen.listed.values())
        self.say(f"processes by status: {dict(statuses.most_common())}")
        self.is_checked = True

    def _read_logs(self):
        codes = Counter()
        for slot in (*self.fleet.slots, *self.fleet.spares):
            text = slot.log.read_text() if slot.log.exists() else ""
            codes.update(re.findall(r'"code": ?"(\w+)"', text))
            if re.search('Traceback|Assertion|"errors":|projection_failed', text):
                self.fail(f"{slot.log.name} has an error that makoflow does not expect")
        self.say(f"roles that have ended by themselves: {dict(self.fleet.exits)}; logged: {dict(codes)}")


def _after_a_moment(fault, run, chance):
    yield from wait(chance.uniform(0, 3))
    yield from fault(run, chance)


def _or_none(call, *arguments):
    with suppress(Unavailable):
        return call(*arguments)


def _kill(processes):
    for process in processes:
        process.kill()
    for process in processes:
        process.wait()
