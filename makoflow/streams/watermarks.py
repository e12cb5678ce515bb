"""Receipt-time watermarks: the time before which everything received has reached this partition.

End offsets cannot show this, because the record may still be one topic upstream. So each upstream
partition says how far it has come (round 1). Records also hop between the partitions downstream,
so each of those passes on what it has heard, in one more round per hop. Times are microseconds
since 1970.
"""

from msgspec import Struct

from makoflow.clock import micros
from makoflow.streams.broker import APPEND_TIMEOUT_SECONDS, Partition
from makoflow.streams.task import Task

EARLY_ROUNDS = 3
"""Two hops: through a location to the process that it opens, and from there a claim to its key."""
ROUNDS = EARLY_ROUNDS + 2
"""Two more, for what waited until then: at its key, and on through a location to a process of its own."""
INTERVAL = 2_000_000
CLOCK_SKEW_SECONDS = 2
LAG = (APPEND_TIMEOUT_SECONDS + CLOCK_SKEW_SECONDS) * 1_000_000
"""A record that was acknowledged is in its topic this long after its receipt time."""


class Mark(Struct, frozen=True):
    round: int
    source: int
    time: int


def _broadcast(task: Task, topic: str, round: int, time: int) -> None:
    data = task.cluster.codec.encode(Mark(round, task.partition, time))
    for partition in range(task.cluster.partitions):
        task.send(topic, b"", data, partition)


class WatermarkSource:
    def __init__(self, task: Task, topic: str) -> None:
        self._task = task
        self._topic = topic
        self._slot = 0
        self._probe: tuple[int, dict[Partition, int]] | None = None

    def tick(self, oldest_unfinished: int | None) -> None:
        """`oldest_unfinished` is the earliest receipt time of what was read but not yet passed on."""
        task = self._task
        now = micros(task.now)
        if self._probe is None and now // INTERVAL != self._slot:
            # The time was read before the ends, so they cover all that was received by `now - LAG`.
            self._slot, self._probe = (
                now // INTERVAL,
                (now - LAG, task.cluster.broker.end_offsets(task.inputs)),
            )
        if self._probe and all(task.positions[topic] >= end for (topic, _), end in self._probe[1].items()):
            time, self._probe = self._probe[0], None
            _broadcast(
                task, self._topic, 1, time if oldest_unfinished is None else min(time, oldest_unfinished)
            )


class Watermark:
    """It is not stored: after a restart it stands at zero until the next marks arrive."""

    def __init__(self, task: Task, topic: str) -> None:
        self.time = 0
        self.early = 0
        """It is ahead of `time` by two hops."""
        self._task = task
        self._topic = topic
        self._heard = [[0] * task.cluster.partitions for _ in range(ROUNDS)]
        self._relayed = [0] * (ROUNDS - 1)

    def observe(self, mark: Mark) -> None:
        self._heard[mark.round - 1][mark.source] = mark.time
        self.early = min(map(min, self._heard[:EARLY_ROUNDS]))
        self.time = min(map(min, self._heard))

    def tick(self, *, passed_on: bool) -> None:
        """`passed_on` says that nothing which waited for `early` is still to be sent."""
        for index, relayed in enumerate(self._relayed if passed_on else self._relayed[: EARLY_ROUNDS - 1]):
            heard = min(map(min, self._heard[: index + 1]))
            if abs(heard - relayed) >= INTERVAL // 4:
                self._relayed[index] = heard
                _broadcast(self._task, self._topic, index + 2, heard)
