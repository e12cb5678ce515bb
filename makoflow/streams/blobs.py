"""Values that exceed a Kafka record.

The chunks go first, outside any transaction. The record follows with an empty value and the header
`blob`: `SHA-256:size:partition:timestamp`. The timestamp finds the chunks without an offset.
"""

from collections import deque
from concurrent.futures import Future
from hashlib import sha256
from time import time

from msgspec.structs import replace

from makoflow.errors import Refusal
from makoflow.streams.broker import Broker, Partition, Record, batches_to_end
from makoflow.streams.topics import BLOBS

HEADER = "blob"
CHUNK_BYTES = 512 * 1024
_CHUNKS_IN_FLIGHT = 8


class Blobs:
    def __init__(self, broker: Broker, partitions: int) -> None:
        self._broker = broker
        self._partitions = partitions

    def spill(self, record: Record, above_bytes: int = CHUNK_BYTES) -> Record:
        """The record without its value, if that is large. A resolved record is not stored again."""
        if record.value is None or len(record.value) <= above_bytes:
            return record
        reference = record.header(HEADER) or self._put(record.value)
        return replace(record, value=b"", headers={**(record.headers or {}), HEADER: reference})

    def resolve(self, record: Record) -> Record:
        reference = record.header(HEADER)
        return replace(record, value=self._get(reference)) if reference else record

    def _put(self, data: bytes) -> bytes:
        digest, now_ms = sha256(data).hexdigest(), int(time() * 1000)
        partition = int(digest[:8], 16) % self._partitions
        pending: deque[Future[Partition]] = deque()
        for index, start in enumerate(range(0, len(data), CHUNK_BYTES)):
            chunk = Record(BLOBS, f"{digest}:{index}".encode(), data[start : start + CHUNK_BYTES], partition)
            pending.append(self._broker.append(chunk, now_ms))
            if len(pending) > _CHUNKS_IN_FLIGHT:
                pending.popleft().result()
        for future in pending:
            future.result()
        return f"{digest}:{len(data)}:{partition}:{now_ms}".encode()

    def _get(self, reference: bytes) -> bytes:
        digest, *numbers = reference.decode().split(":")
        size, number, timestamp_ms = map(int, numbers)
        if 0 <= number < self._partitions:
            partition, chunks, missing = (BLOBS, number), list[bytes](), size
            start = self._broker.offset_at(partition, timestamp_ms)
            for batch in batches_to_end(self._broker, {partition: start}):
                for record in batch:
                    if record.value and record.key == f"{digest}:{len(chunks)}".encode():
                        chunks.append(record.value)
                        missing -= len(record.value)
                if missing <= 0:
                    break
            data = b"".join(chunks)
            if sha256(data).hexdigest() == digest:
                return data
        raise Refusal("blob_missing", f"the chunks of blob {digest} are missing or damaged")
