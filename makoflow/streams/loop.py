"""The one transactional loop. Intake, workflows and outbox are handlers on it.

A step stages everything in memory and only then opens its transaction. So no transaction is open
while a handler runs or the group rebalances, and each lasts only as long as its writes take.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from threading import Event
from time import monotonic, sleep

from msgspec import Struct

from makoflow.errors import Unavailable
from makoflow.streams.blobs import CHUNK_BYTES
from makoflow.streams.broker import Following, Partition, Record, lag
from makoflow.streams.complaints import Complaints
from makoflow.streams.pulse import Pulse
from makoflow.streams.restore import Restorer
from makoflow.streams.store import Change, Store
from makoflow.streams.task import Cluster, Handler, Processor, Task
from makoflow.streams.topics import CONFIG
from makoflow.streams.trail import Trail

BATCH_RECORDS = 2000
SLICE_SECONDS = 0.2
"""The most that one step spends on each input, and on ticks, while commits are quick."""
_QUICK_SECONDS, _STRAINED_SECONDS, _SLOW_SECONDS = 0.05, 0.15, 0.3
"""A commit costs Kafka much the same whatever it holds. So the longer the last one took, up to slow, the more
a step gathers. It works four times that long on a backlog, or else waits twice the excess over strained."""
_IDLE_SECONDS = 0.2
_TRIM_SECONDS = 60
_MARKER_SECONDS = 1
_TAKEOVER_SECONDS = 2
DRAIN_SECONDS = 1.5
"""After a stop, effects that are under way have this long to be recorded."""


class _Running(Struct):
    task: Task
    handler: Handler
    preparing: Iterator[None] | None
    since: datetime
    committed: dict[str, int]
    """The positions that the group knows."""
    busy: bool = False
    """Its last tick ran out of time."""


class Loop:
    """`name` is this worker's transactional id: unique among workers, and the same after a restart."""

    def __init__(
        self, processor: Processor, cluster: Cluster, store: Store, name: str, trail: Trail | None = None
    ) -> None:
        self._trail = trail or Trail()
        self._processor = processor
        self._cluster = cluster
        self._store = store
        # Before joining: this ends the transaction that our previous run may have left open.
        self._writer = cluster.broker.writer(f"{processor.name}-{name}")
        self.member = cluster.broker.join(processor.name, processor.inputs[0])
        self._config = (
            Following(cluster.broker, CONFIG, partial(processor.observer, cluster.codec))
            if processor.observer
            else None
        )
        self._restorer = Restorer(processor, cluster, store)
        self._readers = {topic: cluster.broker.reader() for topic in processor.inputs}
        self._buffers: dict[str, deque[Record]] = {topic: deque() for topic in processor.inputs}
        self._epochs: dict[int, int] = {}
        self._running: dict[int, _Running] = {}
        self._trimmed = self._marked = monotonic()
        self._busy = False
        self._commit_seconds = self._calm_from = 0.0
        self.pulse = Pulse(processor.name)
        self.pulse.hangs = self._trail.hangs
        self._complaints = Complaints(processor.name)

    @property
    def ready(self) -> bool:
        running = list(self._running.values())
        return (
            self.member.joined
            and len(running) == len(self.member.owned)
            and not any(each.preparing for each in running)
        )

    def lag(self) -> int:
        """How many offsets of the running tasks' inputs are not yet processed."""
        return lag(self._cluster.broker, self._positions(self._running.values()))

    def _positions(self, running: Iterable[_Running]) -> dict[Partition, int]:
        inputs = {at: each.task.positions[at[0]] for each in running for at in each.task.inputs}
        return inputs | (self._config.positions() if self._config else {})

    def _reading(self) -> list[_Running]:
        return [each for each in list(self._running.values()) if not each.preparing]

    def handlers(self) -> list[tuple[Handler, datetime]]:
        """Those that take input, each with the time of its start. Any thread may ask."""
        return [(each.handler, each.since) for each in self._reading()]

    def run(self, stop: Event) -> None:
        with self.pulse.watched():
            while not stop.is_set():
                transactions = self.pulse.transactions
                if not self.step(_IDLE_SECONDS) and not self._epochs:
                    stop.wait(0.02)
                elif self.pulse.transactions > transactions and not self._busy:
                    self._gather(stop)
        self._drain()

    def _gather(self, stop: Event) -> None:
        """Not around a takeover, whose partitions have waited already."""
        until = monotonic() + 2 * (self._commit_seconds - _STRAINED_SECONDS)
        with suppress(Unavailable):
            while self._calm_from < monotonic() < until and not stop.wait(0.02):
                self.member.poll()
                if self.member.owned != self._epochs:
                    return

    def _drain(self) -> None:
        """Takes no input and, without `committed`, starts no effect. A successor repeats what is open."""
        give_up = monotonic() + DRAIN_SECONDS
        # Kafka checks only the generation of a commit, and not whose partitions it names.
        self._drop_lost()
        try:
            while monotonic() < give_up and any(handler.patience() < 1 for handler, _ in self.handlers()):
                sleep(0.01)
                for each in self._running.values():
                    each.task.now = self._cluster.clock()
                self._tick()
                self._commit()
        except Unavailable as error:
            self._complaints.log("step_undone", error)

    def step(self, timeout: float = 0) -> bool:
        """One transaction at most. True if it did anything or has more to do."""
        pulse, records = self.pulse, self.pulse.records
        pulse.beat()
        try:
            self._rebalance()
            self._restore(timeout)
            if self._config:
                self._config.poll()
            self._process(0 if self._busy or self._restorer.active else timeout)
            if pulse.records == records:
                pulse.dry_at = self._positions(self._reading())
            self._pass_markers()
            self._tick()
            committed = self._commit()
            for each in self._running.values():
                if not each.preparing:
                    each.handler.committed()
            self._trim()
        except Unavailable as error:
            # Overlays, caches and positions may all be ahead of Kafka, so start from what it has.
            self._complaints.log("step_undone", error)
            pulse.undone, pulse.dry_at = pulse.undone + 1, {}
            for number in list(self._epochs):
                self._drop(number)
            return False
        return committed or self._busy or not self.ready

    def _rebalance(self) -> None:
        self.member.poll()
        owned = self.member.owned
        self.pulse.partitions = len(owned)
        self._drop_lost()
        if new := [number for number in owned if number not in self._epochs]:
            tasks = [Task(self._processor, number, self._cluster, self._store, self._trail) for number in new]
            try:
                self._restorer.begin(tasks, self.member)
            except Unavailable as error:
                # The running tasks go on meanwhile.
                self._complaints.log("takeover_waits", error)
            else:
                self._epochs.update({number: owned[number] for number in new})

    def _drop_lost(self) -> None:
        owned = self.member.owned
        for number in [number for number, epoch in self._epochs.items() if owned.get(number) != epoch]:
            self._drop(number)

    def _drop(self, number: int) -> None:
        del self._epochs[number]
        self._restorer.cancel(number)
        if running := self._running.pop(number, None):
            running.handler.close()
        for topic, reader in self._readers.items():
            reader.unassign((topic, number))
            self._buffers[topic] = deque(each for each in self._buffers[topic] if each.partition != number)

    def _restore(self, timeout: float) -> None:
        if self._restorer.active:
            self._calm_from = monotonic() + _TAKEOVER_SECONDS
            for task in self._restorer.step(min(timeout, 0.02)):
                handler = self._processor.handler(task)
                self._running[task.partition] = _Running(
                    task, handler, handler.prepare(), self._cluster.clock(), dict(task.positions)
                )
        self.pulse.to_restore = self._restorer.remaining() if self._restorer.active else 0

    def _slice_seconds(self) -> float:
        """A restore gets one batch in each step, so steps stay short around it."""
        slowness = self._commit_seconds / _QUICK_SECONDS
        return SLICE_SECONDS * slowness if slowness > 1 and monotonic() > self._calm_from else SLICE_SECONDS

    def _process(self, timeout: float) -> None:
        timeout = min([timeout, *(each.handler.patience() for each in self._running.values())])
        for topic, reader in self._readers.items():
            buffer = self._buffers[topic]
            if not buffer:
                buffer.extend(reader.read(BATCH_RECORDS, timeout))
            self.pulse.records += len(buffer)
            timeout, now, stop_at = 0, self._cluster.clock(), monotonic() + self._slice_seconds()
            for each in self._running.values():
                each.task.now, each.task.stop_at = now, stop_at
            while buffer and monotonic() < stop_at:
                record = buffer.popleft()
                each = self._running[record.partition]
                each.task.run(each.handler, record)
            self.pulse.records -= len(buffer)
            if not buffer:
                for number, each in self._running.items():
                    if not each.preparing:
                        each.task.positions[topic] = reader.position((topic, number))

    def _pass_markers(self) -> None:
        if monotonic() > self._marked + _MARKER_SECONDS:
            self._marked = monotonic()
            # Else the markers and aborted records at the end of an idle input would show as lag for ever.
            for each in self._reading():
                each.task.consumed |= each.task.positions != each.committed

    def _tick(self) -> None:
        self._busy = any(self._buffers.values())
        # The busy tasks come last, and share the time that the others have not needed.
        order, left = sorted(self._running.values(), key=lambda each: each.busy), self._slice_seconds()
        for index, each in enumerate(order):
            task, start, share = each.task, monotonic(), left / (len(order) - index)
            task.stop_at = start + share
            if each.preparing:
                self._prepare(each, each.preparing)
            else:
                each.handler.tick()
            left -= min(share, monotonic() - start)
            each.busy = task.out_of_time()
            self._busy |= each.busy

    def _prepare(self, running: _Running, steps: Iterator[None]) -> None:
        for _ in steps:
            if running.task.out_of_time():
                return
        running.preparing, self._busy = None, True
        for partition in running.task.inputs:
            self._readers[partition[0]].assign(partition, running.task.positions[partition[0]])

    def _commit(self) -> bool:
        tasks = [each.task for each in self._running.values() if each.task.dirty]
        if not tasks:
            return False
        # 1. Large values go to `blobs`, before the records that refer to them.
        outputs = self._spilled([record for task in tasks for record in task.outputs])
        written = [
            (task, name, table) for task in tasks for name, table in task.tables.items() if table.staged
        ]
        changes = [
            self._spilled([Record(name, key, value, task.partition) for key, value in table.staged.items()])
            for task, name, table in written
        ]
        # 2. Outputs, changelogs and input offsets commit together or not at all.
        offsets = {each: task.positions[each[0]] for task in tasks for each in task.inputs}
        began = monotonic()
        ends = self._writer.commit(outputs, changes, offsets, self.member)
        self._commit_seconds = min(monotonic() - began, _SLOW_SECONDS)
        self.pulse.transactions += 1
        # 3. Only now may the store see the rows. A crash before this leaves it behind, which a restore mends.
        rows: list[Change] = []
        for (task, name, table), end in zip(written, ends, strict=True):
            rows += [(table.prefix + key, value) for key, value in table.staged.items()]
            self._restorer.checkpoints[task.partition].offsets[name] = end
        for task in tasks:
            checkpoint = self._restorer.checkpoints[task.partition]
            checkpoint.at = task.now
            rows.append(checkpoint.row(task))
            self._running[task.partition].committed = dict(task.positions)
            task.clear()
        self._store.write(rows)
        return True

    def _spilled(self, records: list[Record]) -> list[Record]:
        spill = self._cluster.blobs.spill
        return [spill(each) if each.value and len(each.value) > CHUNK_BYTES else each for each in records]

    def _trim(self) -> None:
        """Inputs never expire by age, which could take unprocessed records."""
        if self._processor.trims_input and self._running and monotonic() - self._trimmed > _TRIM_SECONDS:
            self._trimmed = monotonic()
            inputs = [partition for each in self._running.values() for partition in each.task.inputs]
            try:
                if committed := self.member.committed(inputs):
                    self._cluster.broker.trim(committed)
            except Unavailable as error:
                self._complaints.log("trim_failed", error)

    def close(self) -> None:
        for number in list(self._epochs):
            self._drop(number)
        # The group first, so that a successor waits for nothing else.
        self.member.close()
        for reader in filter(None, (*self._readers.values(), self._config)):
            reader.close()
        for client in (self._restorer, self._writer, self._store):
            client.close()
