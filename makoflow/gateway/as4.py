"""What the gateway does with an AS4 message whose sender is proven. The receipt comes last."""

import asyncio
import socket
from collections.abc import Sequence
from datetime import datetime
from threading import Event
from time import monotonic

import structlog

from makoflow.as4 import names
from makoflow.as4.faults import Code, Fault
from makoflow.as4.server import Count, Received, Server
from makoflow.as4.trust import Trust
from makoflow.errors import Refusal
from makoflow.formats.reader import MAX_INTERCHANGE_BYTES
from makoflow.gateway.submissions import Submissions, store
from makoflow.processors import expiry
from makoflow.processors.deliveries import Evidence, queue_key
from makoflow.processors.directory import SWITCHED, Since, config_key
from makoflow.processors.installation import Installation
from makoflow.processors.outbox.control import path_switch
from makoflow.processors.partners import EXPIRY_WARNING
from makoflow.processors.records import EVIDENCE, MESSAGE_ID, RECEIVED, TRANSPORT
from makoflow.streams.blobs import CHUNK_BYTES
from makoflow.streams.broker import Record
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG

log = structlog.get_logger()

_EXPIRY_CHECK_SECONDS = 6 * 3600


class As4Gateway:
    def __init__(
        self,
        installation: Installation,
        cluster: Cluster,
        trust: Trust,
        listener: socket.socket,
        count: Count | None,
    ) -> None:
        assert installation.config.as4
        self.ready = False
        self._installation = installation
        self._settings = installation.config.as4
        self._cluster = cluster
        self._trust = trust
        self._listener = listener
        self._count = count
        self._submissions = {
            mp_id: Submissions(installation, cluster, party.tenant)
            for mp_id, party in installation.parties.items()
        }

    def run(self, stop: Event) -> None:
        asyncio.run(self._serve(stop))

    async def _serve(self, stop: Event) -> None:
        tls = None if self._settings.tls == "off" else self._settings.tls
        server = Server(self._trust, self._take, tls, MAX_INTERCHANGE_BYTES, self._count)
        async with server.listening(self._listener):
            self.ready, next_check = True, monotonic()
            while not stop.is_set():
                if monotonic() >= next_check:
                    next_check += _EXPIRY_CHECK_SECONDS
                    self._warn_of_expiries()
                await asyncio.sleep(0.2)

    def _warn_of_expiries(self) -> None:
        soon = self._cluster.clock() + EXPIRY_WARNING
        for kind, name, until in (
            *expiry.of_keyring(self._trust.credentials.keyring),
            *expiry.of_partners(self._installation, self._cluster),
        ):
            # A CRL is never good for long.
            if kind != "crl" and until < soon:
                log.warning("certificate_expiring", kind=kind, name=name, until=until.isoformat())

    async def _take(self, received: Received) -> bytes:
        message = received.message
        is_known = message.sender in self._installation.roles(message.receiver)
        if not is_known and self._settings.unknown_senders == "refuse":
            raise Fault(Code.ProcessingModeMismatch, f"{message.sender} is no partner of {message.receiver}")
        if message.purpose == names.TEST:
            return received.receipt(self._cluster.clock())
        if received.payload is None:
            return await self._switch(received)
        return await self._deliver(received, received.payload)

    async def _deliver(self, received: Received, payload: bytes) -> bytes:
        message = received.message
        arguments = payload, message.sender, message.receiver
        admit = self._submissions[message.receiver].interchange
        try:
            record = (
                await asyncio.to_thread(admit, *arguments)
                if len(payload) > CHUNK_BYTES
                else admit(*arguments)
            )
        except Refusal as error:
            if error.code in ("forbidden", "receiver_unknown"):
                text = "the payload's sender and receiver must be those of eb:From and eb:To"
                raise Fault(Code.ValueInconsistent, text) from None
            raise Fault(Code.ExternalPayloadError, f"the payload cannot be taken: {error.text}") from None
        began, now = monotonic(), self._cluster.clock()
        stamp = {RECEIVED: now.isoformat().encode(), TRANSPORT: b"as4", MESSAGE_ID: message.id.encode()}
        record.headers = record.storable_headers() | stamp
        return await self._store(received, record.key, now, began, [record])

    async def _switch(self, received: Received) -> bytes:
        message, now = received.message, self._cluster.clock()
        party, partner = message.receiver, message.sender
        entry = self._installation.directory.entry(party, partner, now, by_as4=True)
        if not (entry and entry.url and any(each.serves("encryption") for each in entry.certificates)):
            raise Fault(
                Code.ProcessingModeMismatch, f"{party} has no encryption certificate of {partner} yet"
            )
        # By the request's own time, so that its repeat overrides nothing that an operator has set since.
        since = Since(min(message.at, now))
        known, records = self._installation.directory.switched(party, partner), []
        if not known or known.at < since.at:
            value = self._cluster.codec.encode(since)
            records.append(Record(CONFIG, config_key(SWITCHED, party, partner), value))
        if message.purpose == names.REQUEST_SWITCH:
            records.append(path_switch(self._cluster, party, partner, "confirm", since.at))
        key = b"%s.%s" % (queue_key(party, partner), message.purpose[1].rpartition("/")[2].encode())
        return await self._store(received, key, now, monotonic(), records)

    async def _store(
        self, received: Received, key: bytes, at: datetime, began: float, records: Sequence[Record]
    ) -> bytes:
        """The receipt, once records and evidence are durable. If we cannot sign it, nothing is stored."""
        message, cluster, receipt = received.message, self._cluster, received.receipt(at)
        evidence = Evidence(
            direction="in",
            transport="as4",
            party=message.receiver,
            partner=message.sender,
            reference=key.decode().split(".", 2)[2],
            at=at,
            content=received.compressed,
            message_id=message.id,
            envelope=received.envelope,
            receipt=receipt,
        )

        def as_record() -> Record:
            return cluster.blobs.spill(Record(EVIDENCE, key, cluster.codec.encode(evidence)))

        async def keep() -> None:
            is_large = len(received.compressed) + len(received.envelope) + len(receipt) > CHUNK_BYTES // 2
            record = await asyncio.to_thread(as_record) if is_large else as_record()
            await asyncio.wrap_future(cluster.broker.append(record))

        await asyncio.gather(*(store(cluster, each, began) for each in records), keep())
        return receipt
