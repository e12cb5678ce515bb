"""Faust's `kafka://` driver, with what it needs to read a transactional topic and count it right."""

import asyncio
from collections import deque
from collections.abc import Mapping
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer  # type: ignore[import-untyped]
from faust.transport.drivers import aiokafka as stock
from faust.types import TP
from mode.threads import WorkerThread

# Faust's classes are abstract or final in ways that its annotations do not bear out.
_stock: Any = stock
_App: Any = faust.App


class Feed:
    """What was fetched from one partition.

    Faust spends more on handing over a record than counting it takes. So they wait here, and the agent is
    handed only the first and the last of each fetch. Faust drops some around a rebalance, and this shows it.
    """

    def __init__(self, start: int) -> None:
        self.records: deque[Any] = deque()
        self.fetched_until = start
        self._handed: deque[int] = deque()

    @property
    def position(self) -> int:
        """Everything before it has been taken. It passes transaction markers and aborted records too."""
        position: int = self.records[0].offset if self.records else self.fetched_until
        return position

    def add(self, fetched: list[Any], end: int) -> None:
        """Leaves in `fetched` what the agent is to be handed."""
        self.records.extend(fetched)
        self.fetched_until = end
        del fetched[1:-1]
        self._handed.extend(each.offset for each in fetched)

    def expects(self, offset: int) -> bool:
        """False unless this is the next that was handed on."""
        return bool(self._handed) and self._handed[0] == offset and self._handed.popleft() == offset


class _Daemon(WorkerThread):
    """A client that hangs while it stops must not keep the process alive."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _Thread(_stock.AIOKafkaConsumerThread):  # type: ignore[misc]
    Worker = _Daemon

    def _create_worker_consumer(self, transport: Any) -> Any:
        """Faust's own reads uncommitted records unless it runs `exactly_once`, which is unsound."""
        return AIOKafkaConsumer(
            **self.app.client_options,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[self.app.assignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            max_poll_records=500,
            max_partition_fetch_bytes=2**18,
            # The totals are written only once a second, and a fetch costs as much as dozens of events.
            fetch_min_bytes=2**16,
            fetch_max_wait_ms=1000,
            session_timeout_ms=6000,
            heartbeat_interval_ms=2000,
            rebalance_timeout_ms=30_000,
        )

    async def fetch_positions(self, partitions: list[TP]) -> dict[TP, int]:
        """Unlike `position`, this neither waits nor fails while the group rebalances."""
        assignment = self._consumer._subscription.subscription.assignment
        states = {each: assignment and assignment.state_value(each) for each in partitions}
        return {each: state.position for each, state in states.items() if state and state.has_valid_position}


class Consumer(_stock.Consumer):  # type: ignore[misc]
    """Reads its input only from where `start_at` says: the tables know how far they are, the group does not.

    Faust commits an offset whether or not the changelog took the rows, and fetches before it seeks.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.feeds: dict[TP, Feed] = {}
        self.taking = asyncio.Lock()
        """Nothing is fetched while the agent holds it, which bounds the feeds."""
        super().__init__(*args, **kwargs)

    def _new_consumer_thread(self) -> Any:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def start_at(self, offsets: Mapping[TP, int]) -> None:
        self._starts = offsets
        await super().perform_seek()
        self.feeds = {partition: Feed(offset) for partition, offset in offsets.items()}

    async def perform_seek(self) -> None:
        pass

    async def seek_to_committed(self) -> Mapping[TP, int]:
        await self.seek_wait(self._starts)
        return self._starts

    async def rejoin(self) -> None:
        """Rebalances, and so restores the tables."""
        await self._thread.call_thread(self._thread._consumer._coordinator.request_rejoin)

    async def _getmany(self, active_partitions: set[TP], timeout: float) -> Any:
        async with self.taking:
            feeds = self.feeds
        if not (
            wanted := {each for each in active_partitions if each in feeds or self._is_changelog_tp(each)}
        ):
            await asyncio.sleep(0.1)
            return {}
        records = await super()._getmany(wanted, timeout)
        for partition, end in (
            await self._thread.call_thread(self._thread.fetch_positions, [*feeds])
        ).items():
            feeds[partition].add(records.get(partition, []), end)
        return records

    def _new_offset(self, tp: TP) -> int | None:
        """For the group. Faust's own reckoning sticks for good if it has missed one gap between offsets."""
        for noted in (self._acked, self._acked_index, self._gap):
            noted[tp].clear()
        return feed.position if (feed := self.feeds.get(tp)) else None

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust takes a partition that is paused, or that ends in a marker, for a stuck one."""


class Producer(_stock.Producer):  # type: ignore[misc]
    def _settings_extra(self) -> dict[str, Any]:
        return {**self.app.client_options, "acks": "all", "enable_idempotence": True}


class Transport(_stock.Transport):  # type: ignore[misc]
    Consumer = Consumer
    Producer = Producer


class App(_App):  # type: ignore[misc]
    """`client_options` are aiokafka's, for the address, TLS and SASL."""

    def __init__(self, group: str, client_options: Mapping[str, Any], **settings: Any) -> None:
        self.client_options = client_options
        super().__init__(
            group,
            broker="kafka://",
            processing_guarantee="at_least_once",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            producer_linger=0.02,
            producer_max_batch_size=2**18,
            table_standby_replicas=0,
            stream_buffer_maxsize=1024,
            stream_recovery_delay=0,
            key_serializer="raw",
            value_serializer="raw",
            # Else variables such as PROCESSING_GUARANTEE would overrule these.
            env_prefix="MAKOFLOW_FAUST",
            **settings,
        )

    def _new_transport(self) -> Any:
        return Transport(self.conf.broker_consumer, self)

    _new_producer_transport = _new_transport
