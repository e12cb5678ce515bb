"""Sealing what is next in a queue, just before it leaves.

So whatever has gathered during the previous trip is bundled, and nothing ever waits for company.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from makoflow.formats.rules.packs import Rulebook
from makoflow.process_ids import INTERCHANGE, VORGANG, ProcessId
from makoflow.processors.deliveries import Outgoing, Sealed
from makoflow.processors.outbox import bundles
from makoflow.processors.outbox.news import News
from makoflow.processors.outbox.queue import Queue
from makoflow.processors.outbox.rows import Message, Rows, first_lane
from makoflow.processors.records import COMMANDS, Claim, Command, Share
from makoflow.streams.task import Task

_TRIP_BYTES = 256 * 1024
"""A trip, and so a bundle, takes nothing further once it has this much. So large a message is not bundled."""

_Group = list[tuple[bytes, Message]]


class Loader:
    def __init__(self, task: Task, rows: Rows, news: News, rulebook: Rulebook) -> None:
        self._task = task
        self._rows = rows
        self._news = news
        self._rulebook = rulebook

    def load_switch(self, queue: Queue) -> bool:
        """False unless a path switch is next."""
        if cursor := queue.cursors.get(first_lane(queue.key)):
            for row, message in islice(self._rows.scan(cursor), 1):
                if type(message) is Sealed and message.switch:
                    queue.carried.append((row, message))
        return bool(queue.carried)

    def load(self, queue: Queue, bundle: bool) -> None:
        """Fills `queue.carried`, up to a path switch, which travels alone."""
        for group in islice(self._groups(queue, bundle and not self._rows.alarms_lag), queue.capacity):
            row, message = group[-1]
            if type(message) is Sealed:
                if message.switch:
                    return
                queue.carried.append((row, message))
            elif error := self._task.attempt(self._seal, queue, group):
                self._set_aside(queue, group, error)
            if queue.suspect:
                del queue.carried[1:-1]

    def _groups(self, queue: Queue, bundle: bool) -> Iterator[_Group]:
        """Only neighbours are bundled, which keeps the order."""
        group: _Group = []
        size, last = 0, None
        for row, message in chain.from_iterable(map(self._rows.scan, sorted(queue.cursors.values()))):
            length = len(message.text) if isinstance(message, Outgoing) else len(message.data)
            kind = None
            if bundle and length < _TRIP_BYTES and type(message) is Outgoing:
                kind = bundles.kind(message, self._rulebook)
            if group and (kind != last or len(group) == bundles.MAX_MEMBERS):
                yield group
                group = []
            group, last = [*group, (row, message)], kind
            size += length
            if kind is None:
                yield group
                group = []
            # A probe needs a later message, however large the first.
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
            self._news.set_aside(queue, message, error, "it cannot be put into an interchange", "seal")
