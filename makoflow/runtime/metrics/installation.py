"""What a gateway says of the whole installation, whether or not the workers run."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from time import sleep
from typing import get_args

from prometheus_client import Metric
from sqlalchemy import Engine, case, func, select, true

from makoflow.as4.credentials import Credentials
from makoflow.clock import micros
from makoflow.gateway.webhooks.book import Book
from makoflow.processors import expiry, records
from makoflow.processors.deliveries import QueueState
from makoflow.processors.installation import Installation
from makoflow.projections.checkpoints import Standing, standings
from makoflow.projections.kpis.figures import Figures
from makoflow.projections.processes import PROCESSES
from makoflow.runtime.metrics import Collect, gauge, gauges
from makoflow.runtime.metrics.stuck import Stuck
from makoflow.runtime.projections import READ_MODEL, database, event_ends
from makoflow.streams.broker import Partition, Record
from makoflow.streams.lookup import Tail
from makoflow.streams.task import Cluster
from makoflow.streams.topics import DEAD_LETTERS
from makoflow.workflow import Waiting

INPUTS = {
    "intake": (records.INBOUND, records.INBOUND_BULK),
    "workflows": (records.COMMANDS, records.COMMANDS_URGENT),
    "outbox": (records.OUTBOX, records.OUTBOX_URGENT),
}
_ROLES = {topic: role for role, topics in INPUTS.items() for topic in topics}
_IN_FLIGHT_SECONDS = 0.5
_QUEUE_STATES = get_args(QueueState.__annotations__["state"])
_WAITING = get_args(Waiting.__annotations__["on"])


def _lag(by_role: dict[str, int]) -> Metric:
    return gauges("lag", "Offsets of its input that the role has yet to process.", "role", {**by_role})


class Readings:
    """Each reader runs in one thread at a time."""

    def __init__(
        self,
        installation: Installation,
        cluster: Cluster,
        engine: Engine,
        data_dir: Path,
        credentials: Credentials | None,
    ) -> None:
        self._installation = installation
        self._cluster = cluster
        self._engine = engine
        self._data_dir = data_dir
        self._credentials = credentials
        self._figures = Figures(cluster)
        self._stuck_workers, self._stuck_projections = Stuck[Partition](), Stuck[int]()
        self._queues: dict[bytes, QueueState] = {}
        self._letters: dict[bytes, str] = {}
        """The role that each open letter comes from."""

    def readers(self) -> dict[str, Collect]:
        return {
            "offsets": self._offsets,
            "queues": self._outbox,
            "dead-letters": self._dead_letters,
            "webhooks": self._webhooks,
            "processes": self._processes,
            "checkpoints": self._checkpoints,
            "kpi-totals": self._kpis,
            "expiry": self._expiry,
        }

    def _offsets(self) -> Iterator[Metric]:
        broker = self._cluster.broker
        partitions = [(topic, number) for topic in _ROLES for number in range(self._cluster.partitions)]
        starts, ends = broker.start_offsets(partitions), broker.end_offsets(partitions)
        # Watermarks are always on their way, and are no backlog.
        sleep(_IN_FLIGHT_SECONDS)
        done = starts | {each: at for role in INPUTS for each, at in broker.committed(role).items()}
        behind = {
            role: {each: done[each] for each in partitions if each[0] in topics and done[each] < ends[each]}
            for role, topics in INPUTS.items()
        }
        yield _lag({role: sum(ends[each] - done[each] for each in behind[role]) for role in INPUTS})
        yield self._stuck_workers.seconds(behind)

    def _kpis(self) -> Iterator[Metric]:
        yield _lag({"kpis": self._figures.refresh()})

    def _checkpoints(self) -> Iterator[Metric]:
        found = {"projections" if name == READ_MODEL else name: each for name, each in self._standings()}
        ends = event_ends(self._cluster)
        yield _lag({role: each.lag(*ends) for role, each in found.items()})
        yield self._stuck_projections.seconds({role: each.behind(*ends) for role, each in found.items()})
        failures = {role: float(len(each.failures)) for role, each in found.items()}
        yield gauges("projection_failures", "Partitions on which the projection fails.", "role", failures)

    def _standings(self) -> Iterator[tuple[str, Standing]]:
        yield from standings(self._engine).items()
        if not self._installation.config.database.url:
            for name in {each.stem for each in self._data_dir.glob("*.sqlite")} - {READ_MODEL}:
                with database(name, self._data_dir) as engine:
                    yield from standings(engine).items()

    def _processes(self) -> Iterator[Metric]:
        """The indexes on `waiting` and on `due` hold all of this, and only open processes."""
        column, now = PROCESSES.c, micros(self._cluster.clock())
        tenants = sorted({party.tenant for party in self._installation.parties.values()})
        upcoming = func.min(case((column.overdue.is_(None), column.due)))
        query = select(func.count(), func.count(column.overdue), upcoming).where(
            column.tenant.in_(tenants), column.listed == true()
        )
        turns = {on: column.waiting == on for on in _WAITING}
        # A workflow need not say whose turn it is.
        turns["other"] = column.waiting.is_(None) & column.due.is_not(None)
        with self._engine.connect() as connection:
            rows = {on: connection.execute(query.where(turn)).one() for on, turn in turns.items()}
        waiting, overdue = ({on: row[index] for on, row in rows.items()} for index in (0, 1))
        left = {on: (row[2] - now) / 1e6 for on, row in rows.items() if row[2] is not None}
        yield gauges("waiting_processes", "Open processes, by whose turn it is.", "waiting", waiting)
        yield gauges("overdue_processes", "Those whose Frist has been missed.", "waiting", overdue)
        yield gauges("next_frist_seconds", "Time to the nearest Frist not yet missed.", "waiting", left)

    @cached_property
    def _queue_tail(self) -> Tail:
        return Tail(self._cluster, records.QUEUES, self._cluster.partitions, self._take_queue)

    def _take_queue(self, record: Record) -> None:
        if record.value:
            self._queues[record.key] = self._cluster.codec.decode(record.value)
        else:
            self._queues.pop(record.key, None)

    def _outbox(self) -> Iterator[Metric]:
        self._queue_tail.refresh()
        waiting, ages = dict.fromkeys(_QUEUE_STATES, 0.0), dict.fromkeys(_QUEUE_STATES, 0.0)
        now = self._cluster.clock()
        for queue in self._queues.values():
            waiting[queue.state] += queue.waiting
            ages[queue.state] = max(ages[queue.state], (now - queue.since).total_seconds())
        yield gauges("outbox_waiting", "Messages that wait, by their queue's state.", "state", waiting)
        yield gauges("outbox_age_seconds", "The longest wait at the head of a queue.", "state", ages)
        yield gauge("outbox_pauses", "Pauses in force.", len(self._installation.directory.pauses()))

    @cached_property
    def _letter_tail(self) -> Tail:
        return Tail(self._cluster, DEAD_LETTERS, 1, self._take_letter)

    def _take_letter(self, record: Record) -> None:
        if record.value is None:
            self._letters.pop(record.key, None)
        else:
            letter = self._cluster.codec.decode(self._cluster.blobs.resolve(record).value)
            self._letters[record.key] = _ROLES[letter.topic]

    def _dead_letters(self) -> Iterator[Metric]:
        self._letter_tail.refresh()
        counts = Counter(self._letters.values())
        yield gauges("dead_letters", "Open dead letters.", "role", {role: counts[role] for role in INPUTS})

    @cached_property
    def _book(self) -> Book:
        return Book(self._cluster)

    def _webhooks(self) -> Iterator[Metric]:
        self._book.refresh()
        subscriptions = self._book.subscriptions().values()
        failing = sum(bool(each.failures) for each in self._book.states(subscriptions))
        yield gauge("webhooks_failing", "Webhooks whose last attempt has failed.", failing)

    def _expiry(self) -> Iterator[Metric]:
        now, left = self._cluster.clock(), dict[str, float]()
        found = [
            expiry.of_rules(self._installation.rulebook, now),
            *expiry.of_partners(self._installation, self._cluster),
            *(expiry.of_keyring(self._credentials.keyring) if self._credentials else ()),
        ]
        for each in sorted(found, key=lambda each: each.until):
            left.setdefault(each.kind, (each.until - now).total_seconds())
        yield gauges("expiry_seconds", "Time until the first of this kind ends.", "kind", left)
