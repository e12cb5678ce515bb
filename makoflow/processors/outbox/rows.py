"""The queues' rows in the table, each with a timer for its warning and one for its Frist."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from makoflow.clock import micros
from makoflow.formats.redispatch import is_xml
from makoflow.processors.deliveries import Member, Outgoing, Sealed
from makoflow.processors.records import OUTBOX_STATE, Counter
from makoflow.streams.table import after
from makoflow.streams.task import Task
from makoflow.streams.timers import Timers

Message = Outgoing | Sealed

QUEUED, _COUNTER, _ALARM = b"q", b"n", b"t"
PATIENCE = timedelta(minutes=15)
"""A message is at risk once it has waited this long, or half of the time that it had."""
_PAGE = 8
_LANE_BYTES = 29


def queue_of(row: bytes) -> bytes:
    return row[len(QUEUED) : _LANE_BYTES - 1]


def lane_of(row: bytes) -> bytes:
    return row[:_LANE_BYTES]


def first_lane(queue: bytes) -> bytes:
    return QUEUED + queue + b"0"


def weight(message: Message) -> int:
    return len(message.members) or 1


def _lane(message: Message) -> bytes:
    """XML before EDIFACT, and in each the acknowledgements first."""
    is_urgent = type(message) is Sealed and (bool(message.switch) or is_xml(message.data))
    is_business = any(each.number for each in message.members)
    return b"%d" % (2 * (not is_urgent) + is_business)


def warning_time(member: Member) -> datetime | None:
    """None for one that was late when it came."""
    if not member.queued or (member.due and member.due <= member.queued):
        return None
    return member.queued + (min(PATIENCE, (member.due - member.queued) / 2) if member.due else PATIENCE)


def _timer(time: datetime) -> int:
    """Timers begin in 1970, but a Frist follows from whatever date a message has."""
    return max(0, micros(time))


def _alarms(members: Sequence[Member]) -> set[int]:
    return {_timer(time) for each in members for time in (warning_time(each), each.due) if time}


class Rows:
    """A row's key is `QUEUED`, the queue, the lane and a count."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._codec = task.cluster.codec
        self._table = task.tables[OUTBOX_STATE]
        self._timers = Timers(self._table, _ALARM)
        self._count: int = self._codec.decode(data).value if (data := self._table.get(_COUNTER)) else 0
        self._stored_count = self._count
        self.alarms_lag = False
        """Some that are due have not been raised, for lack of time."""

    def add(self, queue: bytes, message: Message) -> bytes:
        self._count += 1
        row = QUEUED + queue + _lane(message) + self._count.to_bytes(8)
        self._put(row, message, 0)
        return row

    def merge(self, group: Sequence[tuple[bytes, Message]], sealed: Sealed) -> None:
        """The last row stands for all from now on. Several must not be merged while `alarms_lag`."""
        if not group[1:]:
            self.replace(group[0][0], sealed)
            return
        for each in group:
            self.remove(*each)
        self._put(group[-1][0], sealed, micros(self._task.now))

    def _put(self, row: bytes, message: Message, since: int) -> None:
        """Alarms before `since` have been raised already."""
        self._table.put(row, self._codec.encode(message))
        for time in _alarms(message.members):
            if time >= since:
                self._timers.set(time, row + time.to_bytes(8))

    def remove(self, row: bytes, message: Message) -> None:
        self._table.put(row, None)
        for time in _alarms(message.members):
            self._timers.cancel(time, row + time.to_bytes(8))

    def replace(self, row: bytes, message: Message) -> None:
        """By one with the same members."""
        self._table.put(row, self._codec.encode(message))

    def scan(self, start: bytes = QUEUED) -> Iterator[tuple[bytes, Message]]:
        """To the end of that row's lane, or by default everything."""
        for row, value in self._table.scan(start, after(start[:_LANE_BYTES]), _PAGE):
            yield row, self._codec.decode(value)

    def alarms(self) -> Iterator[tuple[bytes, Member, bool]]:
        """The queue, the message, and whether its Frist has passed. It ends when time is up."""
        for name in self._timers.pop_before(micros(self._task.now)):
            row, time = name[:-8], int.from_bytes(name[-8:])
            for member in self._codec.decode(self._table.get(row)).members:
                if time in _alarms([member]):
                    yield queue_of(row), member, bool(member.due and _timer(member.due) == time)
            if self._task.out_of_time():
                self.alarms_lag = True
                return
        self.alarms_lag = False

    def store_count(self) -> None:
        if self._count != self._stored_count:
            self._stored_count = self._count
            self._table.put(_COUNTER, self._codec.encode(Counter(self._count)))
