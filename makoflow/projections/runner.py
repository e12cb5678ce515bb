"""Runs one projection as a consumer group. Its offsets commit with its rows, by compare-and-set."""

import traceback
from collections import defaultdict
from contextlib import suppress
from functools import cache
from threading import Event as Signal
from time import monotonic

import structlog
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from makoflow.errors import Outdated, SetupError, Unavailable
from makoflow.process_ids import ProcessId
from makoflow.processors.records import EVENTS, Event
from makoflow.projections.checkpoints import Checkpoints
from makoflow.projections.database import DOWN
from makoflow.projections.projection import Projection, Stored
from makoflow.streams.broker import Member, Partition, Record, lag
from makoflow.streams.complaints import Complaints
from makoflow.streams.pulse import Pulse
from makoflow.streams.task import Cluster

RETRY_SECONDS = 10
_BATCH, _BATCH_BYTES, _BATCH_SECONDS = 2000, 64 * 2**20, 0.5
_REVIEW_SECONDS = 1


def checkpoints_of(projection: Projection, cluster: Cluster, engine: Engine) -> Checkpoints:
    known = {each for name in cluster.codec.record_names if ".event." in name for each in _spellings(name)}
    if unknown := sorted(set(projection.events or ()) - known):
        raise SetupError(
            "projection_invalid", f"{projection.name} takes {unknown[0]}, which is no event's type"
        )
    return Checkpoints(projection, engine, cluster.broker.topics([EVENTS])[EVENTS].id, cluster.partitions)


@cache
def _spellings(record_name: str) -> tuple[str, str]:
    """`Received`, and `Received[Invoic]` for an event that is generic in its message."""
    *_, message, _, name = f"..{record_name}".split(".")
    return name, f"{name}[{message}]"


class Runner:
    def __init__(
        self, projection: Projection, cluster: Cluster, engine: Engine, *, alone: bool = False
    ) -> None:
        """One that is `alone` takes every partition, and spares itself and the workers a rebalance."""
        self._is_alone = alone
        self._projection = projection
        self._wanted = None if projection.events is None else frozenset(projection.events)
        self._cluster = cluster
        self._complaints = Complaints(projection.name)
        self._engine = engine
        self.pulse = Pulse(projection.name, self._reach_database)
        self._checkpoints: Checkpoints
        self.member: Member | None = None
        """None if it is alone, and until the database has answered, which names the group."""
        self._down_until: float | None = None
        """While the database is down, when it is tried again."""
        try:
            self._join()
        except Unavailable as error:
            if error.code != DOWN:
                raise
            self._down_until = monotonic()
        self._reader = cluster.broker.reader(brief=alone)
        self._offsets: dict[int, int] = {}
        self._resting: dict[int, float] = {}
        """The partitions on which it has failed, and when it tries them again."""
        self._reviewed = monotonic()

    def _join(self) -> None:
        """After an outage too, since the database may have come back empty."""
        with self.pulse.taking_long():  # it may migrate the tables
            checkpoints = checkpoints_of(self._projection, self._cluster, self._engine)
        if not self._is_alone and (not self.member or checkpoints.id != self._checkpoints.id):
            member = self._cluster.broker.join(f"projection-{self._projection.name}-{checkpoints.id}", EVENTS)
            if self.member:
                self.member.close()
            self.member = member
        self._checkpoints, self._down_until = checkpoints, None

    def _reach_database(self) -> None:
        with suppress(DBAPIError):
            self._engine.connect().close()

    @property
    def ready(self) -> bool:
        """Also while the database is down: the other roles need not wait for it."""
        if self._down_until is not None or not self.member:
            return True
        return self.member.joined and self.member.owned.keys() <= {*self._offsets, *self._resting}

    def lag(self) -> int:
        return lag(self._cluster.broker, self._positions())

    def _positions(self) -> dict[Partition, int]:
        return {(EVENTS, number): self._reader.position((EVENTS, number)) for number in self._offsets}

    def run(self, stop: Signal) -> None:
        with self.pulse.watched():
            while not stop.is_set():
                if not self.step(0.25 if self._offsets else 0.1) and not self._offsets:
                    stop.wait(0.02)

    def step(self, timeout: float = 0) -> bool:
        pulse = self.pulse
        pulse.beat()
        try:
            if self.member:
                self.member.poll()
            if self._down_until is not None:
                if monotonic() < self._down_until:
                    return False
                self._join()
            self._follow_group()
            pulse.partitions = len(self._offsets) + len(self._resting)
            if not (batches := self._read(timeout)):
                pulse.dry_at = self._positions()
            for number, records in batches.items():
                pulse.records += len(records)
                self._write(number, records)
            if monotonic() > self._reviewed + _REVIEW_SECONDS:
                self.review()
            return bool(batches)
        except (Unavailable, DBAPIError) as error:
            # The driver's text may quote a row.
            cause = Unavailable(DOWN, type(error.orig).__name__) if isinstance(error, DBAPIError) else error
            pulse.undone, pulse.dry_at = pulse.undone + 1, {}
            self._complaints.log("step_undone", cause)
            if cause.code == DOWN:
                self._down_until = monotonic() + _REVIEW_SECONDS
            for number in list(self._offsets):
                self._drop(number)
            return False

    def _follow_group(self) -> None:
        owned = set(self.member.owned if self.member else range(self._cluster.partitions * self._is_alone))
        for number in self._offsets.keys() - owned:
            self._drop(number)
        self._resting = {number: until for number, until in self._resting.items() if until > monotonic()}
        if new := owned - self._offsets.keys() - self._resting.keys():
            stored = self._checkpoints.read()
            for number in new:
                self._offsets[number] = stored[number]
                self._reader.assign((EVENTS, number), stored[number])

    def review(self) -> None:
        """Notices a rebuild, and moves the checkpoints past transaction markers, so that no lag remains."""
        self._reviewed = monotonic()
        if self._down_until is not None:
            return
        stored = self._checkpoints.read()
        for number, offset in list(self._offsets.items()):
            if stored[number] != offset:
                self._drop(number)
            elif (position := self._reader.position((EVENTS, number))) > offset:
                self._commit(number, [], position)

    def _drop(self, number: int) -> None:
        del self._offsets[number]
        self._reader.unassign((EVENTS, number))

    def _read(self, timeout: float) -> dict[int, list[Record]]:
        batches: defaultdict[int, list[Record]] = defaultdict(list)
        linger, until = min(timeout, self._projection.linger_seconds), monotonic() + _BATCH_SECONDS
        count = size = 0
        while records := self._reader.read(_BATCH - count, linger if batches else timeout):
            for record in records:
                batches[record.partition].append(record)
                size += len(record.value or b"")
            count += len(records)
            if not linger or count >= _BATCH or size >= _BATCH_BYTES or monotonic() > until:
                break
        return batches

    def _write(self, number: int, records: list[Record]) -> None:
        try:
            events = [stored for record in records if (stored := self._decode(record))]
            self._commit(number, events, records[-1].offset + 1)
        except Unavailable, Outdated:
            raise
        except Exception as error:
            self._fail(number, error)

    def _commit(self, number: int, events: list[Stored], end: int) -> None:
        with self._engine.begin() as connection:
            if (is_ours := self._checkpoints.move(connection, number, self._offsets[number], end)) and events:
                self._projection.apply(connection, number, events)
        if is_ours:
            self._offsets[number] = end
            self.pulse.transactions += 1
        else:
            # If the partition is still ours, we go on from where the other has left it.
            self._drop(number)

    def _fail(self, number: int, error: Exception) -> None:
        """Nothing is skipped. The error's text may hold customers' data, so the log has only its place."""
        frames = traceback.extract_tb(error.__traceback__)
        frame = ([each for each in frames if each.name == "apply"] or frames)[-1]
        cause = f"{type(error).__name__} at {frame.filename}:{frame.lineno}"
        structlog.get_logger().error(
            "projection_failed", projection=self._projection.name, partition=number, cause=cause
        )
        offset, text = self._offsets[number], f"{cause}: {str(error)[:500]}"
        self._drop(number)
        self._resting[number] = monotonic() + RETRY_SECONDS
        with suppress(DBAPIError), self._engine.begin() as connection:
            self._checkpoints.move(connection, number, offset, offset, ascii(text)[1:-1])

    def _decode(self, record: Record) -> Stored | None:
        codec, value = self._cluster.codec, self._cluster.blobs.resolve(record).value
        try:
            if self._wanted is not None and self._wanted.isdisjoint(_spellings(codec.record_name(value))):
                return None
            event, kind = codec.decode_envelope(value, Event)
            return Stored(ProcessId.parse(record.key.decode()), kind, event)
        except Unavailable, Outdated:
            raise
        except Exception:
            # The workflows check what they write, so this came from elsewhere. It stays in the topic.
            structlog.get_logger().error("not_an_event", partition=record.partition, offset=record.offset)
            return None

    def close(self) -> None:
        if self.member:
            self.member.close()
        self._reader.close()
