"""What an operator can see of the outbox and order it to do, all by way of Kafka."""

from collections.abc import Iterator
from datetime import datetime

from makoflow.errors import Refusal
from makoflow.formats.redispatch import is_xml
from makoflow.process_ids import own_number
from makoflow.processors.audit import note
from makoflow.processors.deliveries import Evidence, Member, QueueState, Sealed, Switch, parties_of, queue_key
from makoflow.processors.directory import ALL, PAUSED, RETRY, Since, config_key
from makoflow.processors.installation import Installation
from makoflow.processors.outbox.news import DELIVERY_REFUSED
from makoflow.processors.outbox.rows import QUEUED
from makoflow.processors.partners import catch_up
from makoflow.processors.records import EVIDENCE, OUTBOX, OUTBOX_STATE, OUTBOX_URGENT, QUEUES
from makoflow.streams.broker import Record, batches_to_end, read_topic
from makoflow.streams.dead_letters import DeadLetter, open_letters
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG


def path_switch(cluster: Cluster, party: str, partner: str, switch: Switch, at: datetime) -> Record:
    """The same `at` gives the same message."""
    sealed = Sealed(members=[], reference=own_number(partner, party, switch, at), at=at, switch=switch)
    return Record(OUTBOX_URGENT, queue_key(party, partner), cluster.codec.encode(sealed))


class Control:
    """`party` and `partner` select queues, and may each be `ALL`."""

    def __init__(
        self,
        installation: Installation,
        cluster: Cluster,
        party: str = ALL,
        partner: str = ALL,
        author: str = "",
    ) -> None:
        self._installation = installation
        self._cluster = cluster
        self._party = party
        self._partner = partner
        self._author = author

    def _note(self, action: str) -> None:
        parties = self._installation.parties.values()
        for tenant in {each.tenant for each in parties if self._party in (ALL, each.mp_id)}:
            note(self._cluster, self._author, tenant, f"outbox.{action}", f"{self._party} to {self._partner}")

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
        """Those that cover some of the selection."""
        catch_up(self._installation, self._cluster)
        return [
            (party, partner)
            for party, partner in self._installation.directory.pauses()
            if (ALL in (party, self._party) or party == self._party)
            and (ALL in (partner, self._partner) or partner == self._partner)
        ]

    def pause(self) -> None:
        self._note("pause")
        self._set(PAUSED, self._party, self._partner, Since(self._cluster.clock()))

    def resume(self) -> list[tuple[str, str]]:
        """Lifts every pause within the selection, and returns the wider ones that still cover some of it."""
        self._note("resume")
        for party, partner in self.pauses():
            if self._selects(party, partner):
                self._set(PAUSED, party, partner, None)
        return self.pauses()

    def refused(self) -> list[DeadLetter]:
        cluster = self._cluster
        return [
            each
            for each in open_letters(cluster.broker, cluster.codec, cluster.blobs)
            if each.code == DELIVERY_REFUSED and self._selects(*parties_of(each.key))
        ]

    def retry(self) -> int:
        """Ends the back-off, and queues again what was refused for good. Returns how many those are."""
        self._note("retry")
        cluster, letters = self._cluster, self.refused()
        for letter in letters:
            cluster.broker.append(letter.order("rerun")).result()
        self.wake()
        return len(letters)

    def wake(self) -> None:
        """Only ends the back-off."""
        self._set(RETRY, ALL, self._partner, Since(self._cluster.clock()))

    def resend(self, reference: str) -> Evidence:
        sent = self._delivered(reference)
        tenant = self._installation.parties[sent.party].tenant
        note(self._cluster, self._author, tenant, "outbox.resend", reference)
        self.queue_again(sent)
        return sent

    def queue_again(self, sent: Evidence) -> None:
        """What was delivered, with the same bytes. Its processes hear nothing of it.

        By AS4 it has a new MessageId, or a partner that has lost it would drop it as a duplicate.
        """
        cluster = self._cluster
        sealed = Sealed(
            members=[],
            reference=sent.reference,
            at=cluster.clock(),
            data=sent.data,
            type=sent.type,
            application=sent.application,
        )
        topic, key = OUTBOX_URGENT if is_xml(sealed.data) else OUTBOX, queue_key(sent.party, sent.partner)
        cluster.broker.append(cluster.blobs.spill(Record(topic, key, cluster.codec.encode(sealed)))).result()

    def _delivered(self, reference: str) -> Evidence:
        """The last, since all versions of an XML document have one ID."""
        cluster, suffix = self._cluster, f".{reference}".encode(errors="replace")
        found: dict[bytes, Evidence] = {}
        for record in read_topic(cluster.broker, EVIDENCE):
            if record.key.endswith(suffix):
                sent: Evidence = cluster.codec.decode(cluster.blobs.resolve(record).value)
                is_ours = sent.direction == "out" and self._selects(sent.party, sent.partner)
                if is_ours and sent.content and sent.reference == reference:
                    found[record.key] = sent
        if len(found) > 1:
            raise Refusal(
                "parameter_invalid", f"{reference[:50]} went several ways; name the partner and the party"
            )
        if not found:
            raise Refusal(
                "not_found", f"nothing with the reference {reference[:50]} has been delivered there"
            )
        return found.popitem()[1]

    def _set(self, kind: str, party: str, partner: str, value: Since | None) -> None:
        data = self._cluster.codec.encode(value) if value else None
        self._cluster.broker.append(Record(CONFIG, config_key(kind, party, partner), data)).result()
