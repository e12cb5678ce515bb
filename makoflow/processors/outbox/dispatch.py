"""Which queue may send now, and what follows from each trip. A step costs nothing for a queue at rest."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from heapq import heappop, heappush
from time import monotonic

import structlog
from msgspec.structs import replace

from makoflow import tracing
from makoflow.processors.deliveries import Sealed, parties_of
from makoflow.processors.directory import ALL, Entry
from makoflow.processors.installation import Installation
from makoflow.processors.outbox.loading import Loader
from makoflow.processors.outbox.news import News
from makoflow.processors.outbox.queue import Hold, Queue
from makoflow.processors.outbox.rows import Message, Rows, lane_of, queue_of, weight
from makoflow.processors.outbox.spans import TripSpans
from makoflow.processors.outbox.trips import Courier, InHouse, Trip
from makoflow.processors.records import QUEUES
from makoflow.reports import Refused
from makoflow.streams.broker import Record
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.task import Handler, Task

log = structlog.get_logger()

_LOOK_AGAIN = timedelta(minutes=1)
"""Time alone can give a partner an endpoint, since certificates and PARTINs have a first day."""
_PUBLISH_EVERY = timedelta(seconds=1)


class Outbox(Handler):
    def __init__(self, installation: Installation, courier: Courier, in_house: InHouse, task: Task) -> None:
        self._parties = installation.parties
        self._directory = installation.directory
        self._observed = self._directory.offset
        self._courier = courier
        self._in_house = in_house
        self._task = task
        self._codec = task.cluster.codec
        self._rows = Rows(task)
        self._news = News(task)
        self._loader = Loader(task, self._rows, self._news, installation.rulebook)
        self._queues: dict[bytes, Queue] = {}
        # A queue is ready, resting, loaded or under way.
        self._ready: dict[Queue, None] = {}
        self._resting: list[tuple[datetime, bytes]] = []
        self._loaded: list[Queue] = []
        self._under_way: dict[Queue, float] = {}
        self._returned: deque[Queue] = deque()
        self._changed: dict[Queue, None] = {}
        self._spans: dict[Queue, TripSpans] = {}

    def prepare(self) -> Iterator[None]:
        for row, message in self._rows.scan():
            self._count(row, message).is_listed = True
            yield

    def _count(self, row: bytes, message: Message) -> Queue:
        if (queue := self._queues.get(key := queue_of(row))) is None:
            now = self._task.now
            queue = self._queues[key] = Queue(key, *parties_of(key), _queued(message) or now, now)
            self._ready[queue] = None
        queue.waiting += weight(message)
        queue.cursors.setdefault(lane_of(row), row)
        self._changed[queue] = None
        return queue

    def process(self, record: Record) -> None:
        self._enqueue(record, self._codec.decode(record.value))

    def rerun(self, letter: DeadLetter, record: Record) -> None:
        message: Message = self._codec.decode(record.value)
        now = self._task.now
        members = [
            replace(each, due=None) if each.due and each.due < now else each for each in message.members
        ]
        self._enqueue(record, replace(message, members=members))

    def _enqueue(self, record: Record, message: Message) -> None:
        parties_of(record.key)  # refuses any other key
        message = replace(message, members=[replace(each, queued=self._task.now) for each in message.members])
        self._count(self._rows.add(record.key, message), message)

    def discarded(self, letter: DeadLetter) -> None:
        self._task.attempt(self._give_up, letter)

    def _give_up(self, letter: DeadLetter) -> None:
        message: Message = self._codec.decode(self._task.cluster.blobs.resolve(letter.record()).value)
        for member in message.members:
            report = Refused(member.name, f"discarded: {letter.reason}")
            self._news.report(member, report, self._task.now, f"discard {letter.id}")

    def tick(self) -> None:
        self._rows.store_count()
        while self._returned:
            self._settle(self._returned.popleft())
            if self._task.out_of_time():
                break
        self._wake()
        alarms = ((self._queues[key], member, is_overdue) for key, member, is_overdue in self._rows.alarms())
        # After a restart, alarms come before any queue has been looked at.
        self._news.alert(alarms, self._hold)
        while self._ready:
            del self._ready[queue := next(iter(self._ready))]
            self._load(queue)
            if self._task.out_of_time():
                break
        self._publish()

    def _wake(self) -> None:
        """Those whose rest is over, and those whose partner somebody has changed."""
        woken: list[Queue] = []
        while self._resting and self._resting[0][0] <= self._task.now:
            until, key = heappop(self._resting)
            if (queue := self._queues.get(key)) and queue.not_before == until:
                woken.append(queue)
        if (offset := self._directory.offset) != self._observed:
            touched = {name for name, at in list(self._directory.touched.items()) if at > self._observed}
            woken += [each for each in self._queues.values() if ALL in touched or each.partner in touched]
            self._observed = offset
        for queue in woken:
            if queue.not_before:
                queue.not_before, self._ready[queue] = None, None
            elif queue.trip:
                queue.is_woken = True

    def _endpoint(self, queue: Queue, *, by_as4: bool = False) -> Entry | None:
        entry = self._directory.entry(queue.party, queue.partner, self._task.now, by_as4=by_as4)
        return entry if entry and entry.url else None

    def _hold(self, queue: Queue) -> Hold | None:
        if self._directory.is_paused(queue.party, queue.partner):
            return "paused"
        return None if queue.partner in self._parties or self._endpoint(queue) else "no-endpoint"

    def _load(self, queue: Queue) -> None:
        now, was_held, queue.held = self._task.now, queue.held, None
        if self._directory.is_paused(queue.party, queue.partner):
            queue.held = "paused"
        elif self._loader.load_switch(queue):
            queue.entry = self._endpoint(queue, by_as4=True)
        elif (entry := self._endpoint(queue)) or queue.partner in self._parties:
            queue.entry = entry
            self._loader.load(queue, not entry or entry.bundle)
        else:
            queue.held = "no-endpoint"
        if queue.held != was_held:
            self._announce(queue)
            if queue.held == "no-endpoint":
                log.warning(
                    "partner_unknown", partner=queue.partner, effect="its messages wait for an endpoint"
                )
        if queue.held:
            queue.not_before = now + _LOOK_AGAIN
        elif queue.carried:
            queue.since = _queued(queue.carried[0][1]) or queue.since
            queue.arrange()
            self._loaded.append(queue)
            return
        self._place(queue)

    def committed(self) -> None:
        while self._loaded:
            queue = self._loaded.pop()
            messages = [sealed for _, sealed in queue.carried]
            if tracing.tracer:
                spans = self._spans[queue] = TripSpans(queue, messages)
                messages = spans.messages
            if queue.entry:
                queue.trip = self._courier.deliver(queue.party, queue.entry, messages)
            else:
                queue.trip = Future()
                queue.trip.set_result(
                    Trip(failure="it has no AS4 endpoint")
                    if messages[0].switch
                    else self._in_house(queue.partner, messages)
                )
            self._under_way[queue] = monotonic()
            queue.trip.add_done_callback(partial(self._return, queue))

    def _return(self, queue: Queue, trip: Future[Trip]) -> None:
        """Called in the courier's thread."""
        self._returned.append(queue)

    def _settle(self, queue: Queue) -> None:
        assert queue.trip
        trip = queue.trip.result()
        if spans := self._spans.pop(queue, None):
            spans.end(trip)
        for index, ((row, sealed), receipt) in enumerate(zip(queue.carried, trip.receipts, strict=False)):
            self._remove(queue, row, sealed)
            self._news.delivered(queue, spans.messages[index] if spans else sealed, receipt)
        switch = queue.carried[0][1].switch
        if switch == "request" or (switch and not self._goes_by_as4(queue)):
            # The partner may not speak AS4 at all, and must go on getting its messages meanwhile.
            trip.verdict = "final"
        elif switch and trip.verdict == "unclear" and queue.is_last_chance(queue.carried[0][0]):
            trip.verdict = "final"
        had_failed, is_final = queue.failures, queue.learn(trip, self._task.now)
        if trip.failure:
            row, sealed = queue.carried[len(trip.receipts)]
            if is_final:
                self._remove(queue, row, sealed)
                self._news.refused(queue, sealed, trip.failure)
            else:
                log.warning(
                    "delivery_failed", partner=queue.partner, cause=trip.failure, failures=queue.failures
                )
            if trip.verdict == "duplicate":
                # That is no receipt, and none will come under this id. The interchange stays the same.
                self._rows.replace(row, replace(sealed, at=self._task.now))
        if queue.failures or had_failed:
            self._announce(queue)
        queue.trip, queue.carried = None, []
        del self._under_way[queue]
        self._place(queue)

    def _goes_by_as4(self, queue: Queue) -> bool:
        entry = self._endpoint(queue)
        return bool(entry and entry.transport == "as4")

    def _remove(self, queue: Queue, row: bytes, sealed: Sealed) -> None:
        self._rows.remove(row, sealed)
        queue.waiting -= weight(sealed)
        queue.passed(row)
        self._changed[queue] = None

    def _place(self, queue: Queue) -> None:
        if not queue.waiting:
            del self._queues[queue.key]
            self._changed.pop(queue, None)
            if queue.is_listed:
                self._task.send(QUEUES, queue.key, None)
        elif queue.not_before:
            heappush(self._resting, (queue.not_before, queue.key))
        else:
            self._ready[queue] = None

    def _announce(self, queue: Queue) -> None:
        """Has its state published in this step."""
        queue.published = self._task.now - _PUBLISH_EVERY
        self._changed[queue] = None

    def _publish(self) -> None:
        latest = self._task.now - _PUBLISH_EVERY
        for queue in [each for each in self._changed if each.published <= latest]:
            del self._changed[queue]
            queue.published, queue.is_listed = self._task.now, True
            self._task.send(QUEUES, queue.key, self._codec.encode(queue.state(self._task.partition)))

    def patience(self) -> float:
        """The longer the latest trip is under way, the less likely its return in the next moment."""
        if self._returned or self._ready:
            return 0
        if not self._under_way:
            return 1
        return min(0.05, max(0.002, (monotonic() - next(reversed(self._under_way.values()))) / 10))

    def close(self) -> None:
        for queue in self._under_way:
            if queue.trip:
                queue.trip.cancel()


def _queued(message: Message) -> datetime | None:
    return message.members[0].queued if message.members else None
