"""How intake shares itself, its memory and the workflows among senders.

Topics are first in, first out, so whatever one sender has put there delays everybody. So a sender's
surplus waits in intake's table instead, where others can pass it. It holds back the watermark meanwhile.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, timedelta

from makoflow.clock import micros
from makoflow.errors import Unavailable
from makoflow.formats.reader import MAX_INTERCHANGE_BYTES
from makoflow.process_ids import partner_in
from makoflow.processors.records import COMMANDS, COMMANDS_URGENT, INBOUND_BULK, INTAKE_STATE, Job
from makoflow.streams.broker import Partition, Record
from makoflow.streams.complaints import Complaints
from makoflow.streams.table import after
from makoflow.streams.task import Task
from makoflow.streams.watermarks import Lull, Receipt

PORTION, BYTES_PER_UNIT = 2000, 4096
"""A lane gets a further portion once the workflows have taken the last but one. A unit is a record that
intake has written for it, or this many bytes that it has read."""
STANDSTILL = timedelta(seconds=30)
"""A partition of the workflows that has not moved for this long is not waited for."""
OPEN_HEAVY_BYTES, OPEN_LIGHT_BYTES = 3 * MAX_INTERCHANGE_BYTES, 64 * 2**20
"""Of the jobs that one worker has in memory."""

Lane = bytes
"""One sender's XML, its meter values, or its other interchanges."""
Seat = tuple[int, bytes]
"""A job's partition and row."""

_XML, _BULK, _OTHER = b"x", b"b", b"e"
_WAITING, _CONTENT = b"w", "waiting"
_LANE_END = 15


def lane_of(topic: str, key: bytes, *, is_xml: bool = False) -> Lane:
    return (_XML if is_xml else _BULK if topic == INBOUND_BULK else _OTHER) + partner_in(key).encode()


class Portions:
    """Of one worker. They are not stored: after a restart every lane has a new one."""

    def __init__(self) -> None:
        self._used = Counter[Lane]()
        self._ends: dict[Lane, dict[Partition, int]] = {}
        """Where the workflows' input ended when the lane got its present portion."""
        self._taken: dict[Partition, tuple[int, datetime]] = {}
        """How far they have come, and since when."""
        self._asked: set[tuple[int, Lane]] = set()
        self._complaints = Complaints("intake")

    def charge(self, lane: Lane, records: int, size: int = 0) -> None:
        self._used[lane] += records + size // BYTES_PER_UNIT

    def is_spent(self, lane: Lane) -> bool:
        return self._used[lane] >= PORTION

    def renew(self, task: Task, lane: Lane) -> bool:
        topic = COMMANDS_URGENT if lane.startswith(_XML) else COMMANDS
        try:
            if self._is_behind(task, lane):
                return False
            partitions = [(topic, number) for number in range(task.cluster.partitions)]
            self._ends[lane] = task.cluster.broker.end_offsets(partitions)
        except Unavailable as error:
            # Fairness is not worth a standstill.
            self._complaints.log("pacing_failed", error)
        del self._used[lane]
        return True

    def _is_behind(self, task: Task, lane: Lane) -> bool:
        if not (ends := self._ends.get(lane)):
            return False
        # All tasks of a step share one look. Whoever asks a second time is in a later step.
        if (task.partition, lane) in self._asked or not ends.keys() <= self._taken.keys():
            self._asked.clear()
            committed = dict.fromkeys(ends, 0) | task.cluster.broker.committed("workflows")
            for partition, offset in committed.items():
                if partition not in self._taken or self._taken[partition][0] != offset:
                    self._taken[partition] = offset, task.now
        self._asked.add((task.partition, lane))
        moving = ((ends[each], *self._taken[each]) for each in ends)
        left = sum(max(0, end - offset) for end, offset, since in moving if task.now - since < STANDSTILL)
        # Not zero: a transaction's marker is an offset too, and is passed only with the next record.
        return left > len(ends)


class Seats:
    """The jobs that a worker may have in memory: one a lane, in the order of asking, up to `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._line: dict[Lane, tuple[Seat, int]] = {}

    def take(self, lane: Lane, seat: Seat, size: int) -> bool:
        if self._line.setdefault(lane, (seat, size))[0] != seat:
            return False
        for other, (_, ahead) in self._line.items():
            if other == lane:
                break
            size += ahead
        return size <= self._most_bytes

    def leave(self, lane: Lane, seat: Seat) -> None:
        if lane in self._line and self._line[lane][0] == seat:
            del self._line[lane]


class Shares:
    """What all tasks of one worker have in common."""

    def __init__(self) -> None:
        self.portions, self.lull = Portions(), Lull()
        self.heavy, self.light = Seats(OPEN_HEAVY_BYTES), Seats(OPEN_LIGHT_BYTES)


class Waiting:
    """One partition's records that wait for their lane's turn, in the order of their receipt."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._table = task.tables[INTAKE_STATE]
        self._count = 0
        self._first: dict[Lane, bytes] = {}
        start = _WAITING
        while row := self._next(start, after(_WAITING)):
            self._first[row[1:_LANE_END]], start = row, after(row[:_LANE_END])

    def __contains__(self, lane: Lane) -> bool:
        return lane in self._first

    def __iter__(self) -> Iterator[Lane]:
        return iter(self._first)

    def receipts(self) -> list[Receipt]:
        """The earliest of each lane."""
        return [
            (lane[1:].decode(), int.from_bytes(row[_LANE_END : _LANE_END + 8]))
            for lane, row in self._first.items()
        ]

    def add(self, lane: Lane, record: Record, received: datetime) -> None:
        record = self._task.cluster.blobs.spill(record)
        headers = record.storable_headers() | {_CONTENT: record.value or b""}
        data = self._task.cluster.codec.encode(Job(record.topic, record.key, headers, received, 0))
        start = _WAITING + lane + micros(received).to_bytes(8)
        # The count starts anew with each handler.
        while self._table.get(row := start + self._count.to_bytes(8)):
            self._count += 1
        self._count += 1
        self._table.put(row, data)
        self._first[lane] = min(row, self._first.get(lane, row))

    def take(self, lane: Lane) -> Record:
        """A large one refers to its blob."""
        row = self._first.pop(lane)
        job: Job = self._task.cluster.codec.decode(self._table.get(row))
        self._table.put(row, None)
        if following := self._next(row + b"\0", after(_WAITING + lane)):
            self._first[lane] = following
        return Record(job.topic, job.key, job.headers.pop(_CONTENT), self._task.partition, job.headers)

    def _next(self, start: bytes, end: bytes) -> bytes | None:
        return next((row for row, _ in self._table.scan(start, end, page=1)), None)
