"""The bytes behind a timeline's entries, as Kafka has kept them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain
from typing import Literal

from msgspec import Struct

from makoflow.errors import Refusal
from makoflow.formats.redispatch.forms import ACKNOWLEDGEMENT
from makoflow.processors.deliveries import Evidence
from makoflow.processors.records import (
    AUTHOR,
    EVIDENCE,
    INBOUND,
    INBOUND_BULK,
    MESSAGE_ID,
    RECEIVED,
    TRANSPORT,
)
from makoflow.streams.broker import Record
from makoflow.streams.lookup import SKEW_SECONDS, with_key
from makoflow.streams.task import Cluster
from makoflow.views import Carried, Entry, Process

_Span = tuple[datetime | None, datetime | None]
_EVER: _Span = (None, None)
_STORED_WITHIN = timedelta(minutes=1)
"""Of its receipt, as a rule. So a search of the wrong topic ends soon."""


class Original(Struct, frozen=True):
    data: bytes
    transport: str | None
    evidence: Evidence | None
    """Of what came by AS4, and of all that went out."""
    author: str | None = None


def carried(timeline: list[Entry]) -> list[Carried]:
    found = []
    for entry in timeline:
        kind, _, reference = entry.cause.partition(" ")
        if entry.event == "delivered" and kind == "delivery":
            name, is_ours = entry.data.get("message"), True
        elif entry.received and kind in ("interchange", "document"):
            name, is_ours = entry.received, False
        elif kind == "document" and entry.event in ("acknowledged", "refused"):
            name, is_ours = ACKNOWLEDGEMENT.root, False
        else:
            continue
        direction: Literal["in", "out"] = "out" if is_ours else "in"
        found.append(
            Carried(sequence=entry.sequence, direction=direction, name=name, reference=reference, at=entry.at)
        )
    return found


class Archive:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def original(self, process: Process, message: Carried) -> Original:
        key, at = f"{process.party}.{process.partner}.{message.reference}".encode(), message.at
        find = self._sent if message.direction == "out" else self._received
        # The later searches are for a late commit, and for a clock that was not Kafka's.
        for span in ((at, at + _STORED_WITHIN), (at, None), _EVER):
            if found := find(key, at, span):
                return found
        raise Refusal("not_found", f"Kafka does not have the bytes of {message.reference}")

    def _evidence(self, key: bytes, span: _Span) -> Iterator[Evidence]:
        cluster = self._cluster
        return (
            cluster.codec.decode(cluster.blobs.resolve(each).value)
            for each in with_key(cluster, EVIDENCE, key, *span)
        )

    def _sent(self, key: bytes, at: datetime, span: _Span) -> Original | None:
        """All versions of an XML document have one ID, so the receipt time decides."""
        sent = next(
            (each for each in self._evidence(key, span) if (each.direction, each.at) == ("out", at)), None
        )
        return Original(sent.data, sent.transport, sent) if sent else None

    def _received(self, key: bytes, at: datetime, span: _Span) -> Original | None:
        """A reference that was refused may come again with other content, so the receipt time decides."""
        candidates: list[Record] = []
        for record in chain.from_iterable(
            with_key(self._cluster, each, key, *span) for each in (INBOUND, INBOUND_BULK)
        ):
            candidates.append(record)
            if not _distance(record, at):
                break
        nearest = min(candidates, key=lambda each: _distance(each, at), default=None)
        if nearest is None or (span != _EVER and _distance(nearest, at) > SKEW_SECONDS):
            return None
        message_id, transport, author = (
            (nearest.header(name) or b"").decode(errors="replace") or None
            for name in (MESSAGE_ID, TRANSPORT, AUTHOR)
        )
        signed = (each for each in self._evidence(key, (span[0], None)) if each.message_id == message_id)
        data = self._cluster.blobs.resolve(nearest).value or b""
        return Original(data, transport, next(signed, None) if message_id else None, author)


def _distance(record: Record, at: datetime) -> float:
    try:
        return abs((datetime.fromisoformat((record.header(RECEIVED) or b"").decode()) - at).total_seconds())
    except ValueError, TypeError:
        return float("inf")
