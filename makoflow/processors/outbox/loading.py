"""Sealing what is next in a queue, just before it leaves.

So whatever has gathered during the previous trip is bundled, and nothing ever waits for company.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

from makoflow.process_ids import INTERCHANGE, VORGANG, ProcessId
from makoflow.processors.deliveries import Outgoing, Sealed
from makoflow.processors.outbox import bundles
from makoflow.processors.outbox.queue import Queue
from makoflow.processors.outbox.rows import Message, Rows
from makoflow.processors.records import COMMANDS, OUTBOX, Claim, Command, Share
from makoflow.streams.broker import Record
from makoflow.streams.task import Task

_TRIP_BYTES = 256 * 1024
"""A trip, and so a bundle, takes nothing further once it has this much."""

_Group = list[tuple[bytes, Message]]


class Loader:
    def __init__(self, task: Task, rows: Rows) -> None:
        self._task = task
        self._rows = rows

    def load(self, queue: Queue, bundle: bool) -> None:
        """Fills `queue.carried`. A path switch travels alone."""
        for group in self._groups(queue, bundle):
            row, message = group[-1]
            if type(message) is Sealed:
                if message.switch and queue.carried:
                    return
                queue.carried.append((row, message))
                if message.switch:
                    return
            elif error := self._task.attempt(self._seal, queue, group):
                self._set_aside(queue, group, error)
            if len(queue.carried) == queue.capacity:
                return

    def _groups(self, queue: Queue, bundle: bool) -> Iterator[_Group]:
        """Only neighbours are bundled, which keeps the order."""
        group: _Group = []
        size, last = 0, None
        for row, message in chain.from_iterable(map(self._rows.scan, sorted(queue.cursors.values()))):
            kind = bundles.kind(message) if bundle and type(message) is Outgoing else None
            if group and (kind != last or len(group) == bundles.MAX_MEMBERS):
                yield group
                group = []
            group, last = [*group, (row, message)], kind
            size += len(message.text) if isinstance(message, Outgoing) else len(message.data)
            if kind is None:
                yield group
                group = []
            # A probe needs its second message, however large the first.
            if size >= _TRIP_BYTES and (not queue.suspect or kind is not None):
                break
        if group:
            yield group

    def _seal(self, queue: Queue, group: Sequence[tuple[bytes, Outgoing]]) -> None:
        row, now = group[-1][0], self._task.now
        sealed, document = bundles.seal(queue.party, queue.partner, row, [each for _, each in group], now)
        self._rows.merge(group, sealed)
        if shares := [
            Share(each.process, each.number) for each in sealed.members if each.process and each.number
        ]:
            # A CONTRL quotes only the interchange, and an APERAK for a whole message only its number.
            # The claims commit before the partner can have seen either.
            claim = Claim(shares[0].holder, sealed.members[0].name, shares[0].number, others=shares[1:])
            command = self._task.cluster.codec.encode(
                Command(at=now, cause=f"seal {sealed.reference}", body=claim)
            )
            for kind, reference in (INTERCHANGE, sealed.reference), (VORGANG, document):
                if reference:
                    key = ProcessId(queue.party, queue.partner, "own", kind, reference).key
                    self._task.send(COMMANDS, key, command)
        queue.carried.append((row, sealed))

    def _set_aside(self, queue: Queue, group: _Group, error: Exception) -> None:
        for row, message in group:
            self._rows.remove(row, message)
            queue.waiting -= 1
            record = Record(OUTBOX, queue.key, self._task.cluster.codec.encode(message), self._task.partition)
            self._task.dead_letter(record, error, message.members[0].process)
