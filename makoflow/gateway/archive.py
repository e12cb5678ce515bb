"""The bytes behind a timeline's entries, as Kafka has kept them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Literal

from msgspec import Struct

from makoflow.errors import Refusal
from makoflow.processors.deliveries import Evidence
from makoflow.processors.records import EVIDENCE, INBOUND, INBOUND_BULK, MESSAGE_ID, RECEIVED, TRANSPORT
from makoflow.streams.broker import Record
from makoflow.streams.lookup import with_key
from makoflow.streams.task import Cluster
from makoflow.views import Carried, Entry, Process


class Original(Struct, frozen=True):
    data: bytes
    transport: str | None
    evidence: Evidence | None
    """Of what came by AS4, and of all that went out."""


def carried(timeline: list[Entry]) -> list[Carried]:
    found = []
    for entry in timeline:
        kind, _, reference = entry.cause.partition(" ")
        if entry.event == "delivered" and kind == "delivery":
            name, is_ours = entry.data.get("message"), True
        elif entry.received and kind in ("interchange", "document"):
            name, is_ours = entry.received, False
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
        key = f"{process.party}.{process.partner}.{message.reference}".encode()
        # The second search is for a clock that was ahead of Kafka's.
        for since in (message.at, None):
            if found := (self._sent if message.direction == "out" else self._received)(
                key, message.at, since
            ):
                return found
        raise Refusal("not_found", f"Kafka does not have the bytes of {message.reference}")

    def _evidence(self, key: bytes, since: datetime | None) -> Iterator[Evidence]:
        cluster = self._cluster
        return (
            cluster.codec.decode(cluster.blobs.resolve(each).value)
            for each in with_key(cluster, EVIDENCE, key, since)
        )

    def _sent(self, key: bytes, at: datetime, since: datetime | None) -> Original | None:
        """All versions of an XML document have one ID, so the receipt time decides."""
        sent = next(
            (each for each in self._evidence(key, since) if (each.direction, each.at) == ("out", at)), None
        )
        return Original(sent.data, sent.transport, sent) if sent else None

    def _received(self, key: bytes, at: datetime, since: datetime | None) -> Original | None:
        """A reference that was refused may come again with other content, so the receipt time decides."""
        candidates: list[Record] = []
        for record in chain.from_iterable(
            with_key(self._cluster, each, key, since) for each in (INBOUND, INBOUND_BULK)
        ):
            candidates.append(record)
            if not _distance(record, at):
                break
        if not candidates:
            return None
        record = min(candidates, key=lambda each: _distance(each, at))
        message_id, evidence = (record.header(MESSAGE_ID) or b"").decode(errors="replace"), None
        transport = (record.header(TRANSPORT) or b"").decode(errors="replace") or None
        if message_id:
            evidence = next(
                (each for each in self._evidence(key, since) if each.message_id == message_id), None
            )
        return Original(self._cluster.blobs.resolve(record).value or b"", transport, evidence)


def _distance(record: Record, at: datetime) -> float:
    try:
        return abs((datetime.fromisoformat((record.header(RECEIVED) or b"").decode()) - at).total_seconds())
    except ValueError, TypeError:
        return float("inf")
