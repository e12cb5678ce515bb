"""A worker's local copy of its tables. It holds committed data only, and may be deleted at any time."""

import errno
import os
import shutil
from bisect import bisect_left, insort
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import structlog
from rocksdict import (
    BlockBasedIndexType,
    BlockBasedOptions,
    Cache,
    DBCompressionType,
    Options,
    Rdict,
    ReadOptions,
    WriteBatch,
)

from makoflow.errors import Fatal

Change = tuple[bytes, bytes | None]
PAGE_BYTES = 2**20
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ORIGIN = b"\xff\xff"
"""The keys from here on are `RocksStore`'s own."""


class Store(Protocol):
    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, start: bytes, end: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        """It may end early once its values have `PAGE_BYTES`."""

    def write(self, changes: Iterable[Change]) -> None:
        """All or nothing. None deletes."""

    def wipe(self, start: bytes, end: bytes) -> None: ...

    def close(self) -> None: ...


def _link(batches: int) -> bytes:
    return _ORIGIN + batches.to_bytes(8)


class RocksStore:
    """The caller makes sure that no other process has the directory."""

    def __init__(self, directory: Path) -> None:
        self._damaged = directory / "DAMAGED"
        if self._damaged.exists():
            shutil.rmtree(directory)
        directory.mkdir(parents=True, exist_ok=True)
        blocks = BlockBasedOptions()
        blocks.set_bloom_filter(10, False)
        blocks.set_block_cache(Cache(48 * 2**20))
        blocks.set_cache_index_and_filter_blocks(True)
        blocks.set_pin_l0_filter_and_index_blocks_in_cache(True)
        # A large file's whole index fits no shard of the cache, and would be read again for every lookup.
        blocks.set_index_type(BlockBasedIndexType.two_level_index_search())
        blocks.set_partition_filters(True)
        options = Options(raw_mode=True)
        options.set_block_based_table_factory(blocks)
        options.set_write_buffer_size(16 * 2**20)
        options.set_memtable_prefix_bloom_ratio(0.05)
        options.set_memtable_whole_key_filtering(True)
        options.set_compression_type(DBCompressionType.lz4())
        options.set_keep_log_file_num(2)
        # rocksdict raises plain `Exception` for everything.
        try:
            if self._open(directory, options):
                return
        except Exception as error:
            # Restoring everything onto a full disk would only fill it again.
            if any(os.strerror(each) in str(error) for each in _FULL):
                raise self._broken(error) from error
        structlog.get_logger().warning("local_state_damaged")
        try:
            shutil.rmtree(directory)
            self._open(directory, options)
        except Exception as error:
            raise self._broken(error) from error

    def _open(self, directory: Path, options: Options) -> bool:
        """False if batches are missing before the last one, whose checkpoint would vouch for them.

        RocksDB takes a damaged end of its manifest for an unfinished write, and drops the files named
        there. So each batch replaces the link of the one before it, and a gap leaves other than one link.
        """
        # Otherwise rocksdict reopens the column family with its stored options: no filter, no cache.
        self._db, is_whole = Rdict(str(directory), options, {"default": options}), False
        try:
            keys = [key for key, _ in self.scan(_ORIGIN, _ORIGIN + b"\xff", 3)]
            self._batches = int.from_bytes(keys[-1].removeprefix(_ORIGIN)) if keys else 0
            is_whole = keys in ([], [_ORIGIN, _link(self._batches)])
        finally:
            if not is_whole:
                self.close()
        return is_whole

    def get(self, key: bytes) -> bytes | None:
        try:
            return self._db.get(key)
        except Exception as error:
            raise self._broken(error) from error

    def scan(self, start: bytes, end: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        rows: list[tuple[bytes, bytes]] = []
        size, options = 0, ReadOptions()
        # Without it, the step past the last row would cross every tombstone behind the range.
        options.set_iterate_upper_bound(end)
        try:
            iterator = self._db.iter(options)
            iterator.seek(start)
            while iterator.valid():
                rows.append((iterator.key(), value := iterator.value()))
                if len(rows) == limit or (size := size + len(value)) >= PAGE_BYTES:
                    break
                iterator.next()
            iterator.status()
        except Exception as error:
            raise self._broken(error) from error
        return rows

    def write(self, changes: Iterable[Change]) -> None:
        batch = WriteBatch(raw_mode=True)
        for key, value in changes:
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        self._write(batch)

    def wipe(self, start: bytes, end: bytes) -> None:
        batch = WriteBatch(raw_mode=True)
        batch.delete_range(start, end)
        self._write(batch)

    def _write(self, batch: WriteBatch) -> None:
        if self._batches:
            batch.delete(_link(self._batches))
        else:
            batch.put(_ORIGIN, b"")
        batch.put(_link(self._batches + 1), b"")
        try:
            self._db.write(batch)
        except Exception as error:
            raise self._broken(error) from error
        self._batches += 1

    def close(self) -> None:
        # It flushes, which a full disk refuses. That loses nothing, and must not hide why we close.
        with suppress(Exception):
            self._db.close()

    def _broken(self, error: Exception) -> Fatal:
        if "Corruption" in str(error):
            with suppress(OSError):
                self._damaged.touch()
        advice = "if its disk is full, make room; the next start takes what is missing from Kafka"
        return Fatal("store_broken", f"RocksDB failed: {error}; {advice}")


class MemoryStore:
    def __init__(self) -> None:
        self._values: dict[bytes, bytes] = {}
        self._keys: list[bytes] = []

    def get(self, key: bytes) -> bytes | None:
        return self._values.get(key)

    def scan(self, start: bytes, end: bytes, limit: int) -> list[tuple[bytes, bytes]]:
        first = bisect_left(self._keys, start)
        return [(key, self._values[key]) for key in self._keys[first : first + limit] if key < end]

    def write(self, changes: Iterable[Change]) -> None:
        for key, value in changes:
            if value is not None:
                if key not in self._values:
                    insort(self._keys, key)
                self._values[key] = value
            elif self._values.pop(key, None) is not None:
                del self._keys[bisect_left(self._keys, key)]

    def wipe(self, start: bytes, end: bytes) -> None:
        self.write([(key, None) for key, _ in self.scan(start, end, len(self._keys))])

    def close(self) -> None:
        pass
