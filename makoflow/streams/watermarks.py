"""Receipt-time watermarks: the time before which everything received has reached this partition.

End offsets cannot show this, because the record may still be one topic upstream. So each upstream
partition says how far it has come (round 1). Records also hop between the partitions downstream,
so each of those passes on what it has heard, in one more round per hop. Times are microseconds
since 1970.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from msgspec import Struct

from makoflow.clock import micros
from makoflow.streams.broker import APPEND_TIMEOUT_SECONDS, Partition
from makoflow.streams.table import Table, after
from makoflow.streams.task import Task
from makoflow.streams.timers import Timers

EARLY_ROUNDS = 3
"""Two hops: through a location to the process that it opens, and from there a claim to its key."""
ROUNDS = EARLY_ROUNDS + 2
"""Two more, for what waited until then: at its key, and on through a location to a process of its own."""
INTERVAL = 2_000_000
CLOCK_SKEW_SECONDS = 2
LAG = (APPEND_TIMEOUT_SECONDS + CLOCK_SKEW_SECONDS) * 1_000_000
"""A record that was acknowledged is in its topic this long after its receipt time."""
_QUIET_SLOTS, _IDLE_SLOTS = 10, 15
"""A mark costs a transaction in each round. So after ten intervals without input, only one in 15 has
one. That is the first to pass the full minute, at which Fristen end."""
GRACE = 600_000_000
"""Once intake has been at one sender's work for this long, that delays the others by this at most."""
MOST_BEHIND = 32
"""A mark names so many senders. Any further one holds back all."""

Receipt = tuple[str, int]
"""A sender, and when something came from it."""


class Mark(Struct, frozen=True):
    round: int
    source: int
    time: int
    behind: dict[str, int] = {}
    """The senders for which only an earlier time holds."""

    def of(self, sender: str) -> int:
        return self.behind.get(sender, self.time)


def _mark(time: int, receipts: Iterable[Receipt]) -> Mark:
    earliest: dict[str, int] = {}
    for sender, received in receipts:
        if received < earliest.get(sender, time):
            earliest[sender] = received
    if len(earliest) > MOST_BEHIND:
        return _mark(sorted(earliest.values())[MOST_BEHIND], earliest.items())
    return Mark(0, 0, time, earliest)


def _broadcast(task: Task, topic: str, round: int, mark: Mark) -> None:
    data = task.cluster.codec.encode(Mark(round, task.partition, mark.time, mark.behind))
    for partition in range(task.cluster.partitions):
        task.send(topic, b"", data, partition)


class Lull:
    """Of one worker. Input to any partition needs the marks of all, so only one that has all can tell."""

    def __init__(self) -> None:
        self.partitions: set[int] = set()
        self._slot = self._quiet = 0

    def skips(self, slot: int, task: Task, *, is_busy: bool) -> bool:
        if slot != self._slot:
            self._slot, self._quiet = slot, self._quiet + 1 if slot == self._slot + 1 else 0
        if is_busy or task.consumed or len(self.partitions) < task.cluster.partitions:
            self._quiet = 0
        return self._quiet >= _QUIET_SLOTS and slot % _IDLE_SLOTS != LAG // INTERVAL + 1


class WatermarkSource:
    def __init__(self, task: Task, topic: str, lull: Lull) -> None:
        self._task = task
        self._topic = topic
        self._lull = lull
        lull.partitions.add(task.partition)
        self._slot = 0
        self._probe: tuple[int, dict[Partition, int]] | None = None
        self._busy_since: dict[str, int] = {}
        """By sender. Not from its receipt on, or an outage would use up the grace. A restart adds to it."""

    def tick(self, own: Sequence[int], unfinished: Sequence[Receipt], failed: Iterable[Receipt]) -> None:
        """Takes what was read but not yet passed on. What has `failed` holds back only its sender."""
        task = self._task
        now = micros(task.now)
        is_skipped = self._lull.skips(slot := now // INTERVAL, task, is_busy=bool(own or unfinished))
        if self._probe is None and slot != self._slot and not is_skipped:
            # The time was read before the ends, so they cover all that was received by `now - LAG`.
            self._slot, self._probe = slot, (now - LAG, task.cluster.broker.end_offsets(task.inputs))
        if self._probe and all(task.positions[topic] >= end for (topic, _), end in self._probe[1].items()):
            read, self._probe = self._probe[0], None
            since = self._busy_since = {sender: self._busy_since.get(sender, now) for sender, _ in unfinished}
            holding = (
                received if now - since[sender] < GRACE else max(received, read - GRACE)
                for sender, received in unfinished
            )
            _broadcast(task, self._topic, 1, _mark(min([read, *own, *holding]), chain(unfinished, failed)))

    def close(self) -> None:
        self._lull.partitions.discard(self._task.partition)


def _lowest(marks: Sequence[Mark]) -> Mark:
    return _mark(min(each.time for each in marks), (pair for each in marks for pair in each.behind.items()))


class Watermark:
    """It is not stored: after a restart it stands at zero until the next marks arrive."""

    def __init__(self, task: Task, topic: str) -> None:
        self.final = self.early = Mark(0, 0, 0)
        """`early` is ahead by two hops."""
        self._task = task
        self._topic = topic
        self._heard = [[self.final] * task.cluster.partitions for _ in range(ROUNDS)]
        self._rounds = [self.final] * ROUNDS
        self._news: set[int] = set()
        self._relayed = [0] * (ROUNDS - 1)

    def observe(self, mark: Mark) -> None:
        """It counts from the next `advance` on."""
        self._heard[mark.round - 1][mark.source] = mark
        self._news.add(mark.round - 1)

    def advance(self) -> None:
        if self._news:
            for index in self._news:
                self._rounds[index] = _lowest(self._heard[index])
            self._news.clear()
            self.early, self.final = _lowest(self._rounds[:EARLY_ROUNDS]), _lowest(self._rounds)

    def tick(self, *, passed_on: bool) -> None:
        """`passed_on` says that nothing which waited for `early` is still to be sent."""
        for index, relayed in enumerate(self._relayed if passed_on else self._relayed[: EARLY_ROUNDS - 1]):
            if abs(min(each.time for each in self._rounds[: index + 1]) - relayed) >= INTERVAL // 4:
                heard = _lowest(self._rounds[: index + 1])
                self._relayed[index] = heard.time
                _broadcast(self._task, self._topic, index + 2, heard)


class WatermarkTimers(Timers):
    """One whose sender is behind moves to a queue of that sender's, where it cannot be cancelled."""

    def __init__(self, table: Table, prefix: bytes, sender_of: Callable[[bytes], str]) -> None:
        super().__init__(table, prefix)
        self._sender_of = sender_of
        self._aside = start = prefix.upper()
        self._queues: dict[str, Timers] = {}
        while row := next(table.scan(start, after(self._aside), page=1), None):
            queue = row[0][: row[0].index(b" ") + 1]
            self._queues[queue[len(prefix) : -1].decode()], start = Timers(table, queue), after(queue)

    def pop_passed(self, mark: Mark, out_of_time: Callable[[], bool]) -> Iterator[bytes]:
        for sender, queue in self._queues.items():
            yield from queue.pop_before(mark.of(sender))
        for due, name in self.pop_with_times(mark.time):
            if not mark.behind or due < mark.of(sender := self._sender_of(name)):
                yield name
                continue
            if sender not in self._queues:
                self._queues[sender] = Timers(self._table, self._aside + sender.encode() + b" ")
            self._queues[sender].set(due, name)
            if out_of_time():
                return
