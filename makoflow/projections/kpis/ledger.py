"""Counting each event once, although Faust delivers at least once and writes no two rows atomically.

Each row holds the offset of the last event in it, and ignores any event up to that. A total's change
follows from its process's row, so that row must not be durable before the total is. Nor must the
progress be before both. Then any crash leaves rows from which a replay arrives at the same totals.
"""

from typing import Protocol

from makoflow.processors.records import Event
from makoflow.projections.kpis import changelogs
from makoflow.projections.kpis.changelogs import PROGRESS, TOTALS, TRACKED, Epoch, Process, Progress, Total
from makoflow.projections.kpis.counting import count

Rows = dict[bytes, bytes]


class Durable(Protocol):
    def __call__(self, table: str, key: bytes, /) -> bytes | None: ...


class Ledger:
    """One partition's rows: the durable ones, and over them those that are yet to be written."""

    def __init__(self, epoch: Epoch, durable: Durable) -> None:
        self._epoch = epoch
        self._durable = durable
        self._pending: dict[str, Rows] = {TOTALS: {}, TRACKED: {}}
        payload = self._get(TOTALS, PROGRESS)
        self.progress = changelogs.decode_progress(payload) if payload else Progress()

    def _get(self, table: str, key: bytes) -> bytes | None:
        return self._epoch.payload(self._pending[table].get(key) or self._durable(table, key))

    @property
    def unwritten(self) -> int:
        return len(self._pending[TRACKED])

    def apply(self, offset: int, key: bytes, partner: str, kind: str, event: Event) -> None:
        payload = self._get(TRACKED, key)
        process = changelogs.decode_process(payload) if payload else Process()
        if offset <= process.offset:
            return
        for subject, cells in count(process.tracked, partner, kind, event).items():
            name = changelogs.encode_subject(subject)
            total = changelogs.decode_total(payload) if (payload := self._get(TOTALS, name)) else Total()
            if offset > total.offset:
                for cell, amount in cells.items():
                    total.cells[cell] = total.cells.get(cell, 0) + amount
                self._pending[TOTALS][name] = self._epoch.pack(Total(offset, total.cells))
        self._pending[TRACKED][key] = self._epoch.pack(Process(offset, process.tracked))

    def writes(self, progress: Progress) -> list[tuple[str, Rows]]:
        """Each must be durable before the next begins."""
        self.progress = progress
        rows = [(table, dict(self._pending[table])) for table in (TOTALS, TRACKED)]
        return [*rows, (TOTALS, {PROGRESS: self._epoch.pack(progress)})]

    def written(self, table: str, rows: Rows) -> None:
        pending = self._pending[table]
        for key, value in rows.items():
            if pending.get(key) is value:
                del pending[key]
