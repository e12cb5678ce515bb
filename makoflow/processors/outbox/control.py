"""What an operator can see of the outbox and order it to do, all by way of Kafka."""

from collections.abc import Iterator
from datetime import datetime

from makoflow.errors import Refusal
from makoflow.formats.redispatch import is_xml
from makoflow.process_ids import own_number
from makoflow.processors.deliveries import Evidence, Member, QueueState, Sealed, Switch, parties_of, queue_key
from makoflow.processors.directory import ALL, PAUSED, RETRY, Since, config_key
from makoflow.processors.installation import Installation
from makoflow.processors.outbox.news import DELIVERY_REFUSED
from makoflow.processors.outbox.rows import QUEUED
from makoflow.processors.partners import catch_up
from makoflow.processors.records import EVIDENCE, OUTBOX, OUTBOX_STATE, OUTBOX_URGENT, QUEUES
from makoflow.streams.broker import Record, batches_to_end, read_topic
from makoflow.streams.dead_letters import open_letters
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG


def path_switch(cluster: Cluster, party: str, partner: str, switch: Switch, at: datetime) -> Record:
    """The same `at` gives the same message."""
    sealed = Sealed(members=[], reference=own_number(partner, party, switch, at), at=at, switch=switch)
    return Record(OUTBOX_URGENT, queue_key(party, partner), cluster.codec.encode(sealed))


class Control:
    """`party` and `partner` select queues, and may each be `ALL`."""

    def __init__(
        self, installation: Installation, cluster: Cluster, party: str = ALL, partner: str = ALL
    ) -> None:
        self._installation = installation
        self._cluster = cluster
        self._party = party
        self._partner = partner

    def _selects(self, party: str, partner: str) -> bool:
        return self._party in (ALL, party) and self._partner in (ALL, partner)

    def queues(self) -> list[QueueState]:
        latest = {record.key: record.value for record in read_topic(self._cluster.broker, QUEUES)}
        return [
            self._cluster.codec.decode(value)
            for key, value in sorted(latest.items())
            if value and self._selects(*parties_of(key))
        ]

    def messages(self, queue: QueueState) -> Iterator[tuple[Member, str | None]]:
        """In the order of sending, each with its interchange's reference if it is sealed."""
        cluster, prefix = self._cluster, QUEUED + queue_key(queue.party, queue.partner)
        rows: dict[bytes, Record] = {}
        starts = cluster.broker.start_offsets([(OUTBOX_STATE, queue.partition)])
        for batch in batches_to_end(cluster.broker, starts):
            for record in batch:
                if record.value is None:
                    rows.pop(record.key, None)
                elif record.key.startswith(prefix):
                    rows[record.key] = record
        for key in sorted(rows):
            message = cluster.codec.decode(cluster.blobs.resolve(rows[key]).value)
            sealed = message if isinstance(message, Sealed) else None
            for member in message.members or [Member(name=sealed.type or "path switch" if sealed else "")]:
                yield member, sealed.reference if sealed else None

    def pauses(self) -> list[tuple[str, str]]:
        catch_up(self._installation, self._cluster)
        return self._installation.directory.pauses()

    def pause(self) -> None:
        self._set(PAUSED, self._party, self._partner, Since(self._cluster.clock()))

    def resume(self) -> list[tuple[str, str]]:
        """Lifts every pause within the selection, and returns the wider ones that still cover some of it."""
        for party, partner in self.pauses():
            if self._selects(party, partner):
                self._set(PAUSED, party, partner, None)
        return [
            (party, partner)
            for party, partner in self.pauses()
            if (ALL in (party, self._party) or party == self._party)
            and (ALL in (partner, self._partner) or partner == self._partner)
        ]

    def retry(self) -> int:
        """Ends the back-off, and queues again what was refused for good. Returns how many those are."""
        cluster = self._cluster
        letters = [
            each
            for each in open_letters(cluster.broker, cluster.codec, cluster.blobs)
            if each.code == DELIVERY_REFUSED and self._selects(*parties_of(each.key))
        ]
        for letter in letters:
            cluster.broker.append(letter.order("rerun")).result()
        self._set(RETRY, ALL, self._partner, Since(cluster.clock()))
        return len(letters)

    def resend(self, reference: str) -> Evidence:
        """What was delivered, with the same bytes. Its processes hear nothing of it.

        By AS4 it has a new MessageId, or a partner that has lost it would drop it as a duplicate.
        """
        cluster, suffix = self._cluster, f".{reference}".encode()
        for record in read_topic(cluster.broker, EVIDENCE):
            if not record.key.endswith(suffix):
                continue
            sent: Evidence = cluster.codec.decode(cluster.blobs.resolve(record).value)
            if sent.direction == "out" and sent.content and self._selects(sent.party, sent.partner):
                sealed = Sealed(
                    members=[],
                    reference=reference,
                    at=cluster.clock(),
                    data=sent.data,
                    type=sent.type,
                    application=sent.application,
                )
                topic, key = (
                    OUTBOX_URGENT if is_xml(sealed.data) else OUTBOX,
                    queue_key(sent.party, sent.partner),
                )
                cluster.broker.append(
                    cluster.blobs.spill(Record(topic, key, cluster.codec.encode(sealed)))
                ).result()
                return sent
        raise Refusal("not_found", f"nothing with the reference {reference[:50]} has been delivered there")

    def _set(self, kind: str, party: str, partner: str, value: Since | None) -> None:
        data = self._cluster.codec.encode(value) if value else None
        self._cluster.broker.append(Record(CONFIG, config_key(kind, party, partner), data)).result()
