"""Commands that wait, and the dead letters that they may be waiting behind."""

from collections.abc import Iterator
from datetime import datetime

from makoflow.clock import micros
from makoflow.processors.records import STATE, Hold, commands_of
from makoflow.streams.broker import Record
from makoflow.streams.table import after
from makoflow.streams.task import Task

_HOLD, _AFTER_HOLDS, _PARKED = b"h", b"i", b"p"


class Parking:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._table = task.tables[STATE]
        self._codec = task.cluster.codec
        self._held: set[bytes] = set()
        """All keys that have a hold, and maybe others. It spares nearly every step a lookup."""
        self._tidied: list[bytes] = []

    def prepare(self) -> Iterator[None]:
        for row, _ in self._table.scan(_HOLD, _AFTER_HOLDS, page=1000):
            self._held.add(row.removeprefix(_HOLD))
            yield

    def committed(self) -> None:
        """Until now, the removal of a hold could have been undone."""
        self._held.difference_update([key for key in self._tidied if not self._table.get(_HOLD + key)])
        self._tidied.clear()

    def hold(self, key: bytes) -> Hold | None:
        data = key in self._held and self._table.get(_HOLD + key)
        return self._codec.decode(data) if data else None

    def _put(self, key: bytes, hold: Hold) -> None:
        self._held.add(key)
        self._table.put(_HOLD + key, self._codec.encode(hold))

    def is_blocked(self, key: bytes) -> bool:
        return bool((hold := self.hold(key)) and hold.letters)

    def block(self, record: Record, error: Exception) -> None:
        """Makes `record` a dead letter that its process's later commands wait for."""
        letter = self._task.dead_letter(record, error, record.key.decode("latin-1"))
        hold = self.hold(record.key) or Hold()
        hold.letters = [*(each for each in hold.letters if each != letter.id), letter.id]
        self._put(record.key, hold)

    def unblock(self, key: bytes, letter_id: str) -> None:
        if (hold := self.hold(key)) and letter_id in hold.letters:
            hold.letters.remove(letter_id)
            self._put(key, hold)

    def park(self, record: Record, at: datetime, row: bytes | None) -> None:
        """Rows are in order of receipt. One that was parked before passes its `row`, to keep its place."""
        if row is None:
            hold = self.hold(record.key) or Hold()
            hold.parked_so_far += 1
            self._put(record.key, hold)
            row = _prefix(record.key) + micros(at).to_bytes(8) + hold.parked_so_far.to_bytes(8)
        self._table.put(row, record.value)

    def park_first(self, record: Record, at: datetime, letter_id: str) -> None:
        """Parks a dead letter's command ahead of all that were received with it or later."""
        self._put(record.key, self.hold(record.key) or Hold())
        self.park(record, at, _prefix(record.key) + micros(at).to_bytes(8) + bytes(8) + letter_id.encode())

    def take(self, key: bytes) -> Iterator[tuple[bytes, Record]]:
        """Removes each parked command as it yields it."""
        for row, value in self._table.scan(_prefix(key), after(_prefix(key)), page=8):
            self._table.put(row, None)
            yield row, Record(commands_of(key), key, value, self._task.partition)

    def is_parked(self, row: bytes) -> bool:
        return self._table.get(row) is not None

    def tidy(self, key: bytes) -> None:
        parked = self._table.scan(_prefix(key), after(_prefix(key)), page=1)
        if not self.is_blocked(key) and next(parked, None) is None:
            self._table.put(_HOLD + key, None)
            self._tidied.append(key)


def _prefix(key: bytes) -> bytes:
    return b"%s%s " % (_PARKED, key)
