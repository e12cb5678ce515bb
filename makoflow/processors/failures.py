"""Intake's dead letters that may hide a punctual answer, and so hold back their sender's watermark."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.process_ids import partner_in
from makoflow.processors.records import CALL_PROCESS, INTAKE_STATE, REFUSED
from makoflow.streams.broker import Record
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.table import after
from makoflow.streams.task import Task
from makoflow.streams.topics import DEAD_LETTERS
from makoflow.streams.watermarks import Receipt

_FAILED, _VERSION = b"f", b"\x01"
_OUR_FAULT = frozenset(
    ("handler_raised", "worker_died", "blob_missing", "interchange_too_heavy", "interchange_unreadable")
)
"""Unless the sender has had a refusal, by which the message counts as never received."""


class Failures:
    def __init__(self, task: Task, receipt_time: Callable[[Record], datetime]) -> None:
        self._task = task
        self._receipt_time = receipt_time
        self._table = task.tables[INTAKE_STATE]
        self._open: dict[bytes, Receipt] = {
            row: (value[9:].decode(), int.from_bytes(value[1:9]))
            for row, value in self._table.scan(_FAILED, after(_FAILED))
        }

    def receipts(self) -> Iterable[Receipt]:
        """Once in each step, after all its work. Only then is it known which letters were not undone."""
        for each in self._task.outputs:
            if each.topic == DEAD_LETTERS:
                if self._open.pop(row := _FAILED + each.key, None):
                    self._table.put(row, None)
                if each.value:
                    self._note(row, self._task.cluster.codec.decode(each.value))
        return self._open.values()

    def _note(self, row: bytes, letter: DeadLetter) -> None:
        if letter.code in _OUR_FAULT and REFUSED not in letter.headers:
            # Without its receipt time it can never be run.
            with suppress(Refusal):
                time = micros(self._receipt_time(letter.record()))
                sender = partner_in(letter.headers.get(CALL_PROCESS, letter.key))
                self._open[row] = sender, time
                self._table.put(row, _VERSION + time.to_bytes(8) + sender.encode())
