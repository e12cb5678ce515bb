"""Which Vorgänge a process has accepted, so that it knows one that comes again.

The one that opened the process is remembered in the process's own row. Each other one has a row to
itself, so a long-lived process does not grow slower.
"""

from makoflow.processors.records import STATE, Claim, Command, Origin, Seen, Stream
from makoflow.reports import Report
from makoflow.streams.task import Task

_SEEN, _FORWARDED, _FELL_BACK = b"s", b"f", b"b"


class Repeats:
    def __init__(self, task: Task) -> None:
        self._table = task.tables[STATE]
        self._codec = task.cluster.codec

    def first_digest(self, key: bytes, stream: Stream, command: Command, origin: Origin) -> bytes | None:
        """What the process accepted under this Vorgang's number, if anything."""
        if command.opens:
            return stream.digest
        data = self._table.get(_row(key, command, origin))
        seen: Seen | None = self._codec.decode(data) if data else None
        return seen.digest if seen else None

    def accept(self, key: bytes, stream: Stream, command: Command, origin: Origin) -> None:
        if command.opens:
            stream.digest = origin.digest
        else:
            self._table.put(_row(key, command, origin), self._codec.encode(Seen(origin.digest)))

    def first_holder(self, key: bytes, origin: Origin) -> Claim | None:
        """A key changes hands, but a repeat must go where the Vorgang went before."""
        data = self._table.get(_FORWARDED + key + origin.digest)
        return self._codec.decode(data) if data else None

    def forwarded(self, key: bytes, origin: Origin, claim: Claim) -> None:
        self._table.put(_FORWARDED + key + origin.digest, self._codec.encode(claim))

    def has_fallen_back(self, key: bytes, origin: Origin) -> bool:
        """Then its repeat must do so too, even if the key has since come to lead somewhere."""
        return self._table.get(_FELL_BACK + key + origin.digest) is not None

    def fell_back(self, key: bytes, origin: Origin) -> None:
        self._table.put(_FELL_BACK + key + origin.digest, self._codec.encode(Seen(origin.digest)))


def _row(key: bytes, command: Command, origin: Origin) -> bytes:
    # Nothing answers to an APERAK's own number, so only its content counts.
    number = origin.digest if isinstance(command.body, Report) else origin.number.encode()
    return b"%s%s %s" % (_SEEN, key, number)
