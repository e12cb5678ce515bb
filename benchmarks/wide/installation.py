"""One `makoflow up` with a party in every role, and its partners."""

import asyncio
from contextlib import contextmanager

from confluent_kafka import Producer

from benchmarks.as4_load import enrolled
from benchmarks.as4_partners import partners
from makoflow.as4.certificates import read_certificates
from makoflow.as4.client import Client as As4Client
from makoflow.as4.client import Destination
from makoflow.as4.credentials import Credentials, Sources
from makoflow.as4.pki import TRUST
from makoflow.as4.trust import Trust
from makoflow.client import Client
from makoflow.clock import system_clock
from makoflow.formats import read_header
from makoflow.processors.deliveries import Sealed
from makoflow.processors.outbox.courier import user_message
from makoflow.streams.embedded.node import free_ports
from makoflow.streams.embedded.password import login
from tests.domains.samples import PARTIES
from tests.partner import Inbox
from tests.processes import KEY, Site, as4_tables
from tests.redispatch.samples import DP
from tests.samples import LF, NB, OTHER_LF

AS4_LF = OTHER_LF


class Installation(Site):
    def __init__(self, directory, pki, inbox, as4_inbox, erp):
        self.pki, self.inbox, self.as4_inbox, self.erp_inbox = pki, inbox, as4_inbox, erp
        self.metered, self.unmetered, self.kwh = [], [], 0
        (self.as4_port,) = free_ports(1)
        text = as4_tables(pki, self.as4_port, {NB: "NB"}, {AS4_LF: as4_inbox.url})
        text += '[api]\nwebhook_http_hosts = ["127.0.0.1"]\nrequests_per_second = 100000\n'
        for (side, _, role), mp_id in PARTIES.items():
            text += f'[[{"partner" if side else "party"}]]\nmp_id = "{mp_id}"\nroles = ["{role}"]\n'
            text += f'url = "{inbox.url}"\n' * side
        super().__init__(directory, dict.fromkeys((LF, DP), inbox.url), parties=text)
        self.erp = Client(str(self.client.base_url), KEY)

    def send_as4(self, data):
        """As the partner does, with a new connection."""
        sources = Sources({AS4_LF: self.pki / AS4_LF}, [self.pki / each for each in TRUST])
        header, ours = read_header(data), read_certificates(self.pki / NB / "encryption.crt")
        sealed = Sealed(members=[], reference=header.reference, at=system_clock(), type="UTILMD")
        to = Destination(f"https://127.0.0.1:{self.as4_port}/as4", ours, is_configured=True)

        async def send():
            async with As4Client(Trust(Credentials(sources), None, system_clock)) as client:
                await client.send(user_message(AS4_LF, NB, sealed), data, to, 60)

        asyncio.run(send())

    def produce(self, data):
        """As a foreign gateway does, with a new producer."""
        kafka, header = self.data / "kafka", read_header(data)
        properties = {"bootstrap.servers": (kafka / "bootstrap").read_text(), "partitioner": "murmur2_random"}
        producer = Producer(properties | login(kafka))
        key = f"{header.receiver}.{header.sender}.{header.reference}"
        producer.produce("inbound", data, key, headers={"received": system_clock().isoformat()})
        assert producer.flush(60) == 0


@contextmanager
def installed(directory):
    pki = enrolled(directory / "pki", [NB, AS4_LF])
    with (
        Inbox() as inbox,
        Inbox() as erp,
        partners(pki, [AS4_LF], ()) as as4_inbox,
        Installation(directory, pki, inbox, as4_inbox, erp) as site,
        site.erp,
    ):
        yield site
