"""The tables' topics and rows.

Every value begins with its epoch, and a row of another epoch counts as absent. So a rebuild deletes
nothing and needs no worker to stop: it starts a new epoch.
"""

from hashlib import blake2b
from time import monotonic
from typing import NamedTuple
from uuid import uuid4

import msgspec
from msgspec import Struct

from makoflow.processors.records import EVENTS
from makoflow.projections.kpis.counting import Subject, Tracked
from makoflow.streams.broker import Broker, Record, read_topic
from makoflow.streams.topics import COMPACTED, CONFIG

TOTALS, TRACKED = "kpi-totals", "kpi-processes"
# Kafka compacts only closed segments, and a gateway that starts reads all of the totals.
TOPICS = {TOTALS: COMPACTED | {"segment.ms": str(3600 * 1000)}, TRACKED: COMPACTED}

PROGRESS = b"progress"
"""The key of each partition's `Progress` among the totals."""

_REBUILD_KEY = b"kpis/rebuild"
_VERSION = 1
"""Raise it when the rows or the counting change."""


class Total(Struct, array_like=True):
    offset: int = -1
    """Of the last event in it."""
    cells: dict[int, int] = {}


class Process(Struct, array_like=True):
    offset: int = -1
    tracked: Tracked = msgspec.field(default_factory=Tracked)


class Progress(Struct, frozen=True, array_like=True):
    position: int = 0
    """All events before this offset are counted."""
    as_of: float | None = None
    """So are all that were written before this Unix time. None until it has first caught up."""


class Epoch(NamedTuple):
    stamp: bytes
    topic_ids: dict[str, str]

    def pack(self, row: Total | Process | Progress) -> bytes:
        return self.stamp + msgspec.msgpack.encode(row)

    def payload(self, value: bytes | None) -> bytes | None:
        return value[len(self.stamp) :] if value and value.startswith(self.stamp) else None


encode_subject = msgspec.msgpack.encode
decode_subject = msgspec.msgpack.Decoder(Subject).decode
decode_total = msgspec.msgpack.Decoder(Total).decode
decode_process = msgspec.msgpack.Decoder(Process).decode
decode_progress = msgspec.msgpack.Decoder(Progress).decode


class Epochs:
    """Describing topics is dear, so their ids may be taken as known for `trust_seconds`."""

    def __init__(self, broker: Broker, trust_seconds: float = 0) -> None:
        self._broker = broker
        self._trust_seconds = trust_seconds
        self._ids: dict[str, str] = {}
        self._described_at = 0.0
        self._config_end = -1
        self._rebuild: bytes | None = None

    def current(self) -> Epoch:
        """The topics' ids are part of it, since a restore renumbers the offsets that the rows hold."""
        if not self._ids or monotonic() >= self._described_at + self._trust_seconds:
            self._ids = {name: topic.id for name, topic in self._broker.topics([EVENTS, *TOPICS]).items()}
            self._described_at = monotonic()
        if (end := self._broker.end_offsets([(CONFIG, 0)])[CONFIG, 0]) != self._config_end:
            values = {record.key: record.value for record in read_topic(self._broker, CONFIG)}
            self._config_end, self._rebuild = end, values.get(_REBUILD_KEY)
        facts = msgspec.msgpack.encode([_VERSION, sorted(self._ids.items()), self._rebuild])
        return Epoch(blake2b(facts, digest_size=6).digest(), self._ids)


def start_epoch(broker: Broker) -> None:
    broker.append(Record(CONFIG, _REBUILD_KEY, uuid4().hex.encode())).result()
