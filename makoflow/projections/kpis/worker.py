"""The role `kpis`: a Faust app whose one agent counts `events`."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event as Signal
from time import monotonic
from typing import Any

import structlog
from aiokafka.errors import IllegalStateError, KafkaError  # type: ignore[import-untyped]
from faust.exceptions import FaustError
from faust.types import TP

from makoflow.errors import Fatal, Outdated, Unavailable
from makoflow.process_ids import LOCATION, PARTNER, TALLY, ProcessId
from makoflow.processors.records import EVENTS, Event
from makoflow.projections.kpis.changelogs import TOPICS, Epochs, Progress, start_epoch
from makoflow.projections.kpis.driver import App
from makoflow.projections.kpis.ledger import Ledger
from makoflow.projections.kpis.tables import Table
from makoflow.streams import blobs
from makoflow.streams.broker import Record
from makoflow.streams.complaints import Complaints
from makoflow.streams.pulse import Pulse
from makoflow.streams.store import Store
from makoflow.streams.task import Cluster

log = structlog.get_logger()

_WRITE_SECONDS = 1
_IDLE_WRITE_SECONDS = 10
_WATCH_SECONDS = 3
_DESCRIBE_SECONDS = 10
_STOP_SECONDS = 3
_STUCK_SECONDS = 120
_MAX_UNWRITTEN = 2000
"""Processes per partition."""


class Worker:
    def __init__(
        self, cluster: Cluster, local: Store, directory: Path, prefix: str, client_options: Mapping[str, Any]
    ) -> None:
        self._cluster = cluster
        self._local = local
        self._new_app = partial(App, f"{prefix}makoflow-kpis", client_options, datadir=directory)
        self._prefix = prefix
        self._complaints = Complaints("kpis")
        self.pulse = Pulse("kpis")
        self._epochs = Epochs(cluster.broker, _DESCRIBE_SECONDS)
        self._epoch = self._latest_epoch = self._epochs.current()
        self._ledgers: dict[TP, Ledger] = {}
        self._marks: dict[TP, tuple[int, float]] = {}
        """An end offset, and when it was the end."""
        self._opened = 0
        """The number of the rebalance after which the ledgers were opened."""
        self._rounds = 0
        self._is_astray = False
        self._failure: BaseException | None = None

    @property
    def ready(self) -> bool:
        return bool(self._opened)

    def run(self, stop: Signal) -> None:
        # It would log every attempt to reconnect, a hundred lines a second.
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
        # Not `asyncio.run`, which would wait for every task of Faust's to let itself be cancelled.
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        try:
            with self.pulse.watched():
                loop.run_until_complete(self._run(stop))
        except (KafkaError, FaustError) as error:
            # Faust's own errors may quote a record.
            cause = repr(error) if isinstance(error, KafkaError) else type(error).__name__
            raise Unavailable("kafka_unavailable", f"kpis cannot go on: {cause}") from error

    async def _run(self, stop: Signal) -> None:
        app = self._app = self._new_app()
        self._writing = asyncio.Lock()
        self._tables = {
            name: app.tables.add(Table(app, self._prefix + name, self._epoch.topic_ids[name], self._local))
            for name in TOPICS
        }
        events = app.topic(self._prefix + EVENTS, allow_empty=True)
        app.agent(events, name="count", concurrency=1)(self._count)
        app.on_partitions_revoked.connect(self._on_revoked)
        tasks = [asyncio.ensure_future(each) for each in (app.start(), self._keep_books(), self._watch())]
        try:
            while not stop.is_set():
                records = self.pulse.records
                await asyncio.sleep(0.5)
                self._beat(is_dry=self.pulse.records == records)
                errors = [
                    self._failure,
                    app.crash_reason,
                    *(each.exception() for each in tasks if each.done()),
                ]
                if error := next(filter(None, errors), None):
                    raise error
        finally:
            await asyncio.wait([asyncio.ensure_future(self._leave(tasks[1]))], timeout=_STOP_SECONDS)

    def _beat(self, *, is_dry: bool) -> None:
        self.pulse.beat()
        self.pulse.partitions = len(self._ledgers)
        if is_dry:
            feeds = self._app.consumer.feeds if self._ledgers else {}
            self.pulse.dry_at = {(EVENTS, each.partition): feed.position for each, feed in feeds.items()}

    async def _leave(self, bookkeeping: asyncio.Future[None]) -> None:
        async with self._writing:
            bookkeeping.cancel()
            self._close()
        await self._app.stop()

    async def _count(self, stream: Any) -> None:
        try:
            async for each in stream.events():
                async with self._app.consumer.taking:
                    await self._take(each.message.tp, each.message.offset)
        except Exception as error:
            # Faust would restart the agent, and go on behind the event.
            self._failure = error

    async def _take(self, partition: TP, last: int) -> None:
        consumer = self._app.consumer
        if not (feed := consumer.feeds.get(partition)):
            return
        if not feed.expects(last):
            self._is_astray = True
            return
        while feed.records and (message := feed.records[0]).offset <= last:
            found = await self._read(message)
            if feed is not consumer.feeds.get(partition) or not (ledger := self._ledgers.get(partition)):
                return
            feed.records.popleft()
            self.pulse.records += 1
            if found:
                ledger.apply(message.offset, message.key, *found)
                if ledger.unwritten >= _MAX_UNWRITTEN:
                    await self._write()

    async def _read(self, message: Any) -> tuple[str, str, Event] | None:
        """The partner, the event's class name and the event. None for what is no process's."""
        record = Record(EVENTS, message.key, message.value, headers=dict(message.headers))
        while True:
            try:
                process = ProcessId.parse(record.key.decode())
                if process.kind in (LOCATION, PARTNER, TALLY):
                    return None
                if record.header(blobs.HEADER):
                    record = await asyncio.to_thread(self._cluster.blobs.resolve, record)
                event, kind = self._cluster.codec.decode_envelope(record.value, Event)
                return process.partner, kind, event
            except Unavailable as error:
                self._complaints.log("read_failed", error)
                await asyncio.sleep(1)
            except Outdated:
                raise
            except Exception:
                log.error("not_an_event", partition=message.partition, offset=message.offset)
                return None

    async def _keep_books(self) -> None:
        app = self._app
        while True:
            await asyncio.sleep(_WRITE_SECONDS if self._ledgers else 0.2)
            try:
                if app.rebalancing:
                    continue
                self._rounds += 1
                if self._opened != app.rebalancing_count:
                    await self._open(app.rebalancing_count)
                elif self._ledgers:
                    await self._look_around()
                    await self._write()
            except Unavailable as error:
                self._complaints.log("step_undone", error)

    async def _open(self, rebalance: int) -> None:
        consumer = self._app.consumer
        owned = [each for each in consumer.assignment() if each.topic == self._prefix + EVENTS]
        changelogs = [(name, each.partition) for name in TOPICS for each in owned]
        ends = await asyncio.to_thread(self._cluster.broker.end_offsets, changelogs) if owned else {}
        if rebalance != self._app.rebalancing_count:
            return
        self._close()
        self._opened, self._epoch = rebalance, self._latest_epoch
        # Faust calls a recovery complete that a rebalance has cut short.
        if any(self._tables[name].end(number) != end for (name, number), end in ends.items()):
            await consumer.rejoin()
            return
        self._ledgers = {each: Ledger(self._epoch, partial(self._durable, each.partition)) for each in owned}
        with suppress(IllegalStateError):  # the next rebalance has begun
            await consumer.start_at(
                {each: ledger.progress.position for each, ledger in self._ledgers.items()}
            )

    def _durable(self, partition: int, table: str, key: bytes) -> bytes | None:
        row: bytes | None = self._tables[table].row(partition, key)
        return row

    def _close(self) -> None:
        """What is unwritten will be counted again."""
        self._ledgers, self._marks, self._is_astray = {}, {}, False
        self._app.consumer.feeds = {}

    async def _on_revoked(self, *_: object, **__: object) -> None:
        async with self._writing:
            self._close()

    async def _watch(self) -> None:
        """Apart from the bookkeeping, because a rebalance or a write may never end."""
        seen, moved_at = None, monotonic()
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if (work := [self._rounds, *(each.batches for each in self._tables.values())]) != seen:
                seen, moved_at = work, monotonic()
            elif monotonic() - moved_at > _STUCK_SECONDS:
                raise Fatal("kpis_stuck", f"it has neither restored nor counted for {_STUCK_SECONDS} s")
            try:
                self._latest_epoch = await asyncio.to_thread(self._epochs.current)
            except Unavailable as error:
                self._complaints.log("follow_failed", error)
            if self._latest_epoch.topic_ids != self._epoch.topic_ids:
                raise Fatal("topics_changed", "a topic of the KPIs was deleted; the next start counts again")

    async def _look_around(self) -> None:
        if self._latest_epoch != self._epoch or self._is_astray:
            async with self._writing:
                self._close()
            await self._app.consumer.rejoin()
            return
        now = self._cluster.clock().timestamp()
        if unmarked := [
            each for each in self._ledgers if each not in self._marks and self._is_due(each, now)
        ]:
            wanted = [(EVENTS, each.partition) for each in unmarked]
            ends = await asyncio.to_thread(self._cluster.broker.end_offsets, wanted)
            self._marks |= {each: (ends[EVENTS, each.partition], now) for each in unmarked}

    def _is_due(self, partition: TP, as_of: float | None) -> bool:
        """Whether its progress is worth writing."""
        before, feed = self._ledgers[partition].progress, self._app.consumer.feeds.get(partition)
        has_moved = feed is not None and feed.position != before.position
        return has_moved or (as_of or 0) >= (before.as_of or 0) + _IDLE_WRITE_SECONDS

    async def _write(self) -> None:
        async with self._writing:
            feeds = self._app.consumer.feeds
            writes = [self._write_partition(each) for each in self._ledgers if each in feeds]
            if all(await asyncio.gather(*writes)):
                return
            # Nothing fences a worker that was frozen while another took over. Its rows may be the older ones.
            log.warning("kpis_written_twice", remedy="counting again from the first event")
            await self._start_epoch()
            self._close()
        await self._app.consumer.rejoin()

    async def _start_epoch(self) -> None:
        while True:
            try:
                return await asyncio.to_thread(start_epoch, self._cluster.broker)
            except Unavailable as error:
                self._complaints.log("rebuild_delayed", error)
                await asyncio.sleep(1)

    async def _write_partition(self, partition: TP) -> bool:
        ledger, position = self._ledgers[partition], self._app.consumer.feeds[partition].position
        as_of = ledger.progress.as_of
        if partition in self._marks and position >= self._marks[partition][0]:
            as_of = self._marks.pop(partition)[1]
        if not self._is_due(partition, as_of):
            return True
        for table, rows in ledger.writes(Progress(position, as_of)):
            if not await self._tables[table].write(partition.partition, rows):
                return False
            ledger.written(table, rows)
        self.pulse.transactions += 1
        return True
