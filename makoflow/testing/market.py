"""Several installations that exchange real wire bytes, with the real processors, in one thread."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import count
from time import monotonic, sleep
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Engine

from makoflow.catalogue import Catalogue
from makoflow.config import Config
from makoflow.errors import Refusal
from makoflow.fristen import in_berlin
from makoflow.gateway.submissions import Submissions
from makoflow.processors.deliveries import Sealed
from makoflow.processors.directory import Entry as Partner
from makoflow.processors.installation import Installation
from makoflow.processors.intake import intake
from makoflow.processors.outbox import outbox
from makoflow.processors.outbox.trips import Receipt, Trip
from makoflow.processors.records import OUTCOMES, Call, Outcome
from makoflow.processors.workflows import workflows
from makoflow.projections import Projection
from makoflow.projections.database import open_database
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from makoflow.runtime import imports
from makoflow.runtime.cluster import prepare
from makoflow.runtime.in_house import deliver_in_house
from makoflow.streams.broker import Broker, read_topic
from makoflow.streams.dead_letters import DeadLetter, Order, open_letters
from makoflow.streams.loop import Loop
from makoflow.streams.memory import MemoryBroker
from makoflow.streams.store import MemoryStore
from makoflow.views import Entry, Process
from makoflow.workflow import START, Family

_SETTLE_SECONDS = 120

Body = Struct | dict[str, Any]


class Market:
    """`parties` gives each installation's MP-ID its roles. Any `outsiders` only collect what they are sent.

    `config` is merged into every installation's configuration. `broker` makes each one's broker. The parties
    of each group in `together` share an installation. With `roles_known`, everybody has its partners' roles
    configured.
    """

    def __init__(
        self,
        parties: Mapping[str, Sequence[str]],
        *,
        now: datetime,
        outsiders: Sequence[str] = (),
        together: Sequence[Sequence[str]] = (),
        roles_known: bool = False,
        config: Mapping[str, Any] | None = None,
        families: Sequence[Family] | None = None,
        broker: Callable[[], Broker] = MemoryBroker,
    ) -> None:
        self.now = in_berlin(now).astimezone(UTC)
        self.inbox: dict[str, list[bytes]] = {mp_id: [] for mp_id in (*parties, *outsiders)}
        """Every interchange that was delivered, by receiver."""
        self.down: set[str] = set()
        """Receivers whose endpoint fails."""
        catalogue = Catalogue.installed() if families is None else Catalogue(families)
        self._participants: dict[str, Participant] = {}
        alone = [[mp_id] for mp_id in parties if not any(mp_id in group for group in together)]
        known = parties if roles_known else {}
        for group in (*alone, *together):
            tables = {
                "party": [{"mp_id": mp_id, "roles": parties[mp_id]} for mp_id in group],
                "partner": [
                    {"mp_id": other, "url": "http://market.invalid", "roles": known.get(other, [])}
                    for other in self.inbox
                    if other not in group
                ],
                "kafka": {"partitions": 2},
                **(config or {}),
            }
            installation = Installation(msgspec.convert(tables, Config), catalogue)
            self._participants |= dict.fromkeys(group, Participant(self, installation, broker()))
        self.settle()

    def __getitem__(self, mp_id: str) -> Participant:
        return self._participants[mp_id]

    def deliver(self, party: str, partner: Partner, messages: Sequence[Sealed]) -> Future[Trip]:
        trip: Future[Trip] = Future()
        if partner.mp_id in self.down:
            trip.set_result(Trip(failure="ConnectError"))
            return trip
        for message in messages:
            self.inbox[partner.mp_id].append(message.data)
            if partner.mp_id in self._participants:
                self[partner.mp_id].store(message.data)
        trip.set_result(Trip([Receipt(self.now)] * len(messages)))
        return trip

    def settle(self) -> None:
        """Runs until nothing is left to do at this instant."""
        roles = [role for each in dict.fromkeys(self._participants.values()) for role in each.active_roles()]
        give_up, quiet_rounds = monotonic() + _SETTLE_SECONDS, 0
        # Twice, because the last step of a quiet round may have sent something.
        while quiet_rounds < 2:
            if monotonic() > give_up:
                raise TimeoutError(f"the market did not come to rest within {_SETTLE_SECONDS} s")
            if sum(role.step() for role in roles):
                quiet_rounds = 0
            elif all(role.ready and not role.lag() for role in roles):
                quiet_rounds += 1
            else:
                quiet_rounds = 0
                sleep(0.01)

    def advance(self, time: datetime | timedelta) -> None:
        """Moves the clock to or by `time`, and lets everything happen that is then due."""
        self.now = self.now + time if isinstance(time, timedelta) else in_berlin(time).astimezone(UTC)
        self.settle()

    def close(self) -> None:
        for each in self._participants.values():
            each.close()


class Participant:
    """One installation, as its ERP and its operator see it."""

    def __init__(self, market: Market, installation: Installation, broker: Broker) -> None:
        self.paused: set[str] = set()
        """Roles that do no work, so that a backlog builds up."""
        self.roles: dict[str, Loop | Runner] = {}
        self._market = market
        self._broker = broker
        self._keys = count(1)
        self._boot(installation)

    def _boot(self, installation: Installation) -> None:
        self.installation = installation
        self.cluster = prepare(installation, self._broker, lambda: self._market.now)
        sender = outbox(installation, self._market, self._deliver_in_house)
        for processor in (intake(installation), workflows(installation), sender):
            self.roles[processor.name] = Loop(processor, self.cluster, MemoryStore(), "market")
        engine, tenant = open_database(None), installation.config.party[0].tenant
        self.roles["projections"] = Runner(ReadModel(), self.cluster, engine)
        self._queries = ProcessQueries(engine, tenant)
        self._submissions = Submissions(installation, self.cluster, tenant)

    def _deliver_in_house(self, receiver: str, messages: Sequence[Sealed]) -> Trip:
        if receiver in self._market.down:
            return Trip(failure="kafka_unavailable")
        trip = deliver_in_house(self.installation, self.cluster, receiver, messages)
        self._market.inbox[receiver] += [each.data for each in messages[: len(trip.receipts)]]
        return trip

    def restart(self, families: Sequence[Family] | None = None) -> None:
        """With empty disks and, given `families`, other code."""
        self.close()
        catalogue = self.installation.catalogue if families is None else Catalogue(families)
        self._boot(Installation(self.installation.config, catalogue))
        self._market.settle()

    def project(self, projection: Projection) -> Engine:
        """Runs a further projection until the next `restart`, and returns its database."""
        self.roles[projection.name] = Runner(projection, self.cluster, engine := open_database(None))
        self._market.settle()
        return engine

    def active_roles(self) -> list[Loop | Runner]:
        return [role for name, role in self.roles.items() if name not in self.paused]

    def store(self, interchange: bytes) -> None:
        """What the gateway does before it answers 202."""
        self._broker.append(self._submissions.stamped(self._submissions.interchange(interchange))).result()

    def receive(self, interchange: bytes) -> None:
        self.store(interchange)
        self._market.settle()

    def import_locations(self, data: bytes, party: str | None = None) -> None:
        """`makoflow import locations` with this file. Raises the `Refusal` that names its faults."""
        self._import(imports.locations(data, imports.importing_party(self.installation, party)))

    def import_balancing(self, data: bytes, party: str | None = None) -> None:
        self._import(imports.balancing(data, imports.importing_party(self.installation, party)))

    def import_profiles(self, data: bytes, party: str | None = None, nb: str | None = None) -> None:
        self._import(
            imports.profiles(data, imports.importing_party(self.installation, party), self._market.now, nb)
        )

    def _import(self, cargo: imports.Cargo) -> None:
        with closing(imports.Import(self.cluster, cargo)) as job:
            self._market.settle()
            while job.follow(0):
                pass

    def start(
        self, workflow: str, partner: str, body: Body, *, party: str | None = None, key: str | None = None
    ) -> str:
        """Returns the new process's id, or raises the `Refusal`."""
        fields = {**msgspec.to_builtins(body), "partner": partner, "party": party}
        return self._call(workflow, START, None, fields, key)

    def call(self, process: str, name: str, body: Body | None = None, *, key: str | None = None) -> None:
        self._call(self.process(process).workflow, name, process, msgspec.to_builtins(body or {}), key)

    def _call(
        self, workflow: str, name: str, process: str | None, fields: dict[str, Any], key: str | None
    ) -> str:
        target, call = self.submit(workflow, name, process, fields, key)
        self._market.settle()
        # Like the gateway's 202, no outcome yet is no error.
        if (outcome := self.outcome(call)) and outcome.code:
            raise Refusal(outcome.code, outcome.text or "")
        return target

    def submit(
        self, workflow: str, name: str, process: str | None, fields: dict[str, Any], key: str | None = None
    ) -> tuple[str, Call]:
        """Stores a call without letting the market run, and returns the process's id."""
        record, call, target = self._submissions.call(
            self.installation.catalogue.workflows[workflow],
            name,
            process,
            msgspec.json.decode(msgspec.json.encode(fields)),
            key or f"call-{next(self._keys)}",
        )
        self._broker.append(record).result()
        return target, call

    def outcome(self, call: Call) -> Outcome | None:
        records = (each for each in read_topic(self._broker, OUTCOMES) if each.key == call.key.encode())
        outcomes: list[Outcome] = [self.cluster.codec.decode(each.value) for each in records]
        return next((each for each in outcomes if each.digest == call.digest), None)

    def processes(
        self, *, location: str | None = None, status: str | None = None, unacknowledged: bool | None = None
    ) -> list[Process]:
        return self._queries.find(
            location=location, status=status, unacknowledged=unacknowledged, limit=2**30
        ).items

    def process(self, process: str) -> Process:
        return self._get(process)[0]

    def timeline(self, process: str) -> list[Entry]:
        return self._get(process)[1]

    def _get(self, process: str) -> tuple[Process, list[Entry]]:
        if (found := self._queries.get(process)) is None:
            raise KeyError(process)
        return found

    def dead_letters(self) -> list[DeadLetter]:
        return open_letters(self._broker, self.cluster.codec, self.cluster.blobs)

    def order(self, letter: DeadLetter, order: Order) -> None:
        self._broker.append(letter.order(order)).result()
        self._market.settle()

    def close(self) -> None:
        while self.roles:
            self.roles.popitem()[1].close()
