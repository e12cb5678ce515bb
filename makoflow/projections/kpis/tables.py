"""A Faust table whose local copy holds only what its changelog has.

A stock table writes its store first and its changelog later, unchecked. After kill -9 the store is ahead,
the replay skips what it already holds, and the changelog lacks those rows for good.
"""

import asyncio
from collections.abc import Iterable
from typing import Any

import faust
from faust.types import TP

from makoflow.streams.store import Store

_Table: Any = faust.Table
_OFFSET, _ROW = b"o", b"r"


class Table(_Table):  # type: ignore[misc]
    """Faust assigns and restores its partitions. All of them share one RocksDB, whose memory is bounded."""

    def __init__(self, app: Any, topic: str, topic_id: str, local: Store) -> None:
        changelog = app.topic(topic, acks=False, allow_empty=True)
        super().__init__(app, name=topic, changelog_topic=changelog, beacon=app.tables.beacon)
        self.batches = 0
        """How many it has restored or written."""
        self._local = local
        # A topic that was made anew has other offsets, so it gets other keys.
        self._prefix = topic_id.encode()

    def _key(self, partition: int, key: bytes) -> bytes:
        return b"%s%c%s" % (self._prefix, partition, key)

    def row(self, partition: int, key: bytes) -> bytes | None:
        return self._local.get(self._key(partition, _ROW + key))

    def end(self, partition: int) -> int:
        """The local copy has the changelog up to this offset."""
        return int(self._local.get(self._key(partition, _OFFSET)) or 0)

    def _keep(self, partition: int, rows: Iterable[tuple[bytes, bytes | None]], end: int) -> None:
        changes = [(self._key(partition, _ROW + key), value) for key, value in rows]
        self._local.write([*changes, (self._key(partition, _OFFSET), b"%d" % end)])
        self.batches += 1

    def persisted_offset(self, tp: TP) -> int | None:
        return end - 1 if (end := self.end(tp.partition)) else None

    def apply_changelog_batch(self, batch: Iterable[Any]) -> None:
        by_partition: dict[int, list[Any]] = {}
        for event in batch:
            by_partition.setdefault(event.message.partition, []).append(event.message)
        for partition, messages in by_partition.items():
            self._keep(partition, [(each.key, each.value) for each in messages], messages[-1].offset + 1)

    async def write(self, partition: int, rows: dict[bytes, bytes]) -> bool:
        """Returns once the rows are durable. False if somebody else has written this partition meanwhile."""
        if not rows:
            return True
        send, topic = self.app.producer.send, self.changelog_topic_name
        receipts = await asyncio.gather(
            *[await send(topic, key, value, partition, None, None) for key, value in rows.items()]
        )
        end: int = receipts[-1].offset + 1
        if is_alone := end == self.end(partition) + len(rows):
            self._keep(partition, rows.items(), end)
        return is_alone
