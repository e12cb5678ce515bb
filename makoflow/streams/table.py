"""One partition of a table: the store, under an overlay of writes that are not yet committed."""

from bisect import bisect_left
from collections.abc import Iterator
from heapq import merge
from typing import Any

from makoflow.streams.store import PAGE_BYTES, Store

ABSENT: Any = object()
Journal = list[tuple[dict[bytes, bytes | None], bytes, bytes | None]]
"""What each write replaced in its overlay, so that a failed record can be undone."""


def after(prefix: bytes) -> bytes:
    """A key above all that start with `prefix` and continue with text or a time."""
    return prefix + b"\xff"


class Table:
    def __init__(self, store: Store, prefix: bytes, journal: Journal) -> None:
        self.prefix = prefix
        self.staged: dict[bytes, bytes | None] = {}
        self._store = store
        self._journal = journal
        self._staged_keys: list[bytes] = []

    def get(self, key: bytes) -> bytes | None:
        value = self.staged.get(key, ABSENT)
        return self._store.get(self.prefix + key) if value is ABSENT else value

    def put(self, key: bytes, value: bytes | None) -> None:
        """None deletes."""
        previous = self.staged.get(key, ABSENT)
        if previous is ABSENT:
            self._staged_keys.append(key)
        self._journal.append((self.staged, key, previous))
        self.staged[key] = value

    def scan(self, start: bytes, end: bytes, page: int = 100) -> Iterator[tuple[bytes, bytes]]:
        """In key order. Rows may be changed or deleted meanwhile; rows added meanwhile may be missed."""
        keys = self._staged_keys
        keys.sort()
        staged = [(key, None) for key in keys[bisect_left(keys, start) : bisect_left(keys, end)]]
        previous = None
        # On equal keys the stored row comes first, and the overlay decides what it is worth.
        for key, stored in merge(self._stored(start, end, page), staged, key=lambda row: row[0]):
            if key != previous and (value := self.staged.get(key, stored)) is not None:
                yield key, value
            previous = key

    def _stored(self, start: bytes, end: bytes, page: int) -> Iterator[tuple[bytes, bytes | None]]:
        start, end, cut = self.prefix + start, self.prefix + end, len(self.prefix)
        while True:
            rows = self._store.scan(start, end, page)
            yield from ((key[cut:], value) for key, value in rows)
            if len(rows) < page and sum(len(value) for _, value in rows) < PAGE_BYTES:
                return
            start = rows[-1][0] + b"\0"

    def clear_overlay(self) -> None:
        self.staged.clear()
        self._staged_keys.clear()
