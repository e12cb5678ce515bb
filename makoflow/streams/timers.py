"""Timers as rows of a table, ordered by due time."""

from collections.abc import Iterator

from makoflow.streams.table import Table

_NEVER = b"\xff"
_VERSION = b"\x01"


class Timers:
    """Times are microseconds since 1970. Several queues can share a table under different prefixes."""

    def __init__(self, table: Table, prefix: bytes) -> None:
        self._table = table
        self._prefix = prefix
        # No timer lies before this key. Seeking from the start would cross every tombstone.
        self._cursor = prefix
        # Of those set since a scan began, which it may miss.
        self._lowest_new = prefix + _NEVER

    def set(self, due: int, name: bytes) -> None:
        key = self._prefix + due.to_bytes(8) + name
        self._table.put(key, _VERSION)
        if key < self._lowest_new:
            self._cursor, self._lowest_new = min(self._cursor, key), key

    def cancel(self, due: int, name: bytes) -> None:
        self._table.put(self._prefix + due.to_bytes(8) + name, None)

    def has_before(self, time: int) -> bool:
        """Or had one, which has been cancelled since the last pop."""
        return self._cursor < self._prefix + time.to_bytes(8)

    def pop_before(self, time: int) -> Iterator[bytes]:
        """Removes and yields the name of each timer due before `time`. The caller may stop at any point."""
        return (name for _, name in self.pop_with_times(time))

    def pop_with_times(self, time: int) -> Iterator[tuple[int, bytes]]:
        limit, end = self._prefix + time.to_bytes(8), self._prefix + _NEVER
        if not self.has_before(time):
            return
        self._lowest_new = end
        # The cursor is right at every yield. A traceback can keep an abandoned generator open for long.
        for key, _ in self._table.scan(self._cursor, end):
            self._cursor = min(key, self._lowest_new)
            if key >= limit:
                return
            self._table.put(key, None)
            yield int.from_bytes(key[len(self._prefix) : len(limit)]), key[len(limit) :]
        self._cursor = self._lowest_new
