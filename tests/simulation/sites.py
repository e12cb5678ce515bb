"""One installation: its workers, its gateway, and what its ERP and its partners see of it."""

from concurrent.futures import Future
from datetime import timedelta
from functools import cache, partial
from itertools import count

import msgspec
from sqlalchemy.event import listen

from makoflow.catalogue import Catalogue
from makoflow.config import Config
from makoflow.gateway.submissions import Submissions
from makoflow.processors.installation import Installation
from makoflow.processors.intake import intake
from makoflow.processors.outbox import outbox
from makoflow.processors.outbox.trips import Receipt, Trip
from makoflow.processors.workflows import workflows
from makoflow.projections.database import open_database
from makoflow.projections.mabis.billing import Billing
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner, checkpoints_of
from makoflow.runtime.cluster import prepare
from makoflow.runtime.in_house import deliver_in_house
from makoflow.runtime.versions import verify
from makoflow.streams.broker import APPEND_TIMEOUT_SECONDS, read_topic
from makoflow.streams.dead_letters import open_letters
from makoflow.streams.lookup import Tail
from makoflow.streams.loop import Loop
from makoflow.streams.memory import MemoryBroker
from tests import checker
from tests.simulation.workers import Worker


class Site:
    """`own` and `others` give each MP-ID its role."""

    def __init__(self, world, own, others, *, bills=False):
        self.world, self.parties, self.down_until = world, own, world.now
        tables = {
            "party": [{"mp_id": mp_id, "roles": [role]} for mp_id, role in own.items()],
            "partner": [
                {"mp_id": mp_id, "url": "http://market.invalid", "roles": [role]}
                for mp_id, role in others.items()
            ],
            "kafka": {"partitions": world.random.choice([1, 2, 2, 3])},
        }
        self.installation = Installation(msgspec.convert(tables, Config), Catalogue.installed())
        self.cluster = prepare(self.installation, MemoryBroker(), lambda: world.now)
        self.seen = checker.Site(partial(read_topic, self.cluster.broker))
        self._submissions, self._keys = Submissions(self.installation, self.cluster, "default"), count(1)
        self._outcomes = {}
        self._tail = Tail(self.cluster, "outcomes", self.cluster.partitions, self._note_outcome)
        self.databases = {each: open_database(None) for each in (ReadModel, *[Billing] * bills)}
        for projection, engine in self.databases.items():
            checkpoints_of(projection(), self.cluster, engine)
        self._queries = ProcessQueries(self.databases[ReadModel], "default")
        # The ERPs ask in every turn, and mostly for what they have seen.
        self.timeline, self.processes = cache(self._timeline), cache(self._processes)
        for each in (self.timeline, self.processes):
            listen(self.databases[ReadModel], "commit", lambda _, each=each: each.cache_clear())
        makers = {kind: partial(self._loop, kind) for kind in ("intake", "workflows", "outbox")}
        makers |= {each.name: partial(self._runner, each) for each in self.databases}
        self.workers = [
            Worker(world, self, kind, make, f"{kind}-{number}")
            for kind, make in makers.items()
            for number in range(world.random.choice([1, 2, 2]))
        ]

    def _loop(self, kind, cluster, store, name):
        if kind == "outbox":
            processor = outbox(self.installation, self, partial(deliver_in_house, self.installation, cluster))
        else:
            processor = {"intake": intake, "workflows": workflows}[kind](self.installation)
        return Loop(processor, cluster, store, name)

    def _runner(self, projection, cluster, store, name):
        return Runner(projection(), cluster, self.databases[projection])

    # The gateway

    def _store(self, record, then):
        """`then` learns whether it was acknowledged. One that was not may be stored all the same."""
        world, record = self.world, self._submissions.stamped(record)

        def arrive():
            is_stored = not world.strikes("gateway fails")
            if is_stored or world.random.random() < 0.5:
                self.cluster.broker.append(record)
            then(is_stored)

        is_slow = world.strikes("slow append")
        delay = world.random.uniform(0, APPEND_TIMEOUT_SECONDS - 1) if is_slow else 0
        world.later(timedelta(seconds=delay), arrive)

    def receive(self, data, then=lambda is_stored: None):
        def note(is_stored):
            self.seen.stored += [data] * is_stored
            then(is_stored)

        self._store(self._submissions.interchange(data), note)

    # The network, which is the outbox's courier

    def deliver(self, party, partner, messages):
        world, receiver = self.world, self.world[partner.mp_id]
        future, trip, waiting = Future(), Trip(), list(messages)

        def end(failure=None):
            trip.failure = failure
            if future.set_running_or_notify_cancel():
                future.set_result(trip)

        def send():
            if not waiting:
                return end()
            if receiver.down_until > world.now:
                return end("ConnectError")
            self.seen.sent.append(data := waiting.pop(0).data)
            if world.strikes("duplicate"):
                world.later(timedelta(seconds=world.random.uniform(0, 60)), partial(receiver.receive, data))
            if world.strikes("relay"):
                # Somebody in between gives the receipt, so later interchanges overtake this one.
                world.later(timedelta(seconds=world.random.uniform(0, 8)), partial(relay, data))
                return acknowledged(True)
            return receiver.receive(data, acknowledged)

        def relay(data):
            receiver.receive(data, lambda is_stored: is_stored or relay(data))

        def acknowledged(is_stored):
            if not is_stored or world.strikes("lost receipt"):
                return end("ReadTimeout")
            trip.receipts.append(Receipt(world.now))
            return send()

        world.later(timedelta(seconds=world.random.uniform(0, 20) * world.strikes("delay")), send)
        return future

    # The ERP

    def submit(self, workflow, name, process, fields):
        """It repeats the call until that is acknowledged, and sometimes once more."""
        fields, key = msgspec.json.decode(msgspec.json.encode(fields)), f"call-{next(self._keys)}"
        declared = self.installation.catalogue.workflows[workflow]
        record, call, target = self._submissions.call(declared, name, process, fields, key)

        def then(is_stored):
            self.seen.calls |= {call.key} if is_stored else set()
            if not is_stored or self.world.strikes("duplicate"):
                self.world.later(timedelta(seconds=1), partial(self._store, record, then))

        self._store(record, then)
        return target, call

    def _note_outcome(self, record):
        self._outcomes.setdefault(record.key.decode(), self.cluster.codec.decode(record.value))

    def outcome(self, call):
        self._tail.refresh()
        return self._outcomes.get(call.key)

    def _timeline(self, process):
        return (self._queries.get(process) or (None, []))[1]

    def _processes(self, workflow):
        return self._queries.find(workflow=workflow).items

    def dead_letters(self):
        return open_letters(self.cluster.broker, self.cluster.codec, self.cluster.blobs)

    def observed(self):
        """Asks for each process that has events, or is listed."""
        names = {each.key.decode() for each in self.seen.read("events")}
        names |= {each.id for each in self._queries.find(limit=2**30).items}
        for name in sorted(names):
            if found := self._queries.get(name):
                self.seen.listed[name] = found[0].status, len(found[1])
        self.seen.faults = verify(self.installation.catalogue, self.cluster).faults
        return self.seen

    def close(self):
        for engine in self.databases.values():
            engine.dispose()
