"""One `makoflow up` with a party in every role, and its partners."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from time import sleep
from types import SimpleNamespace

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
from tests.api.test_oidc import Issuer
from tests.domains.samples import PARTIES
from tests.loopback import serving
from tests.partner import Inbox
from tests.processes import KEY, Site, as4_tables
from tests.redispatch.samples import DP
from tests.samples import LF, NB, OTHER_LF
from tests.waiting import eventually

AS4_LF = OTHER_LF
PATIENCE_SECONDS = 300
AT_ONCE = 50


def own(role, sparte="strom"):
    """What one own party sends to another is written, delivered and validated like any message."""
    return PARTIES[0, sparte, role]


def at_once(call, items):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(call, items))


class Installation(Site):
    def __init__(self, directory, pki, inbox, as4_inbox, erp, issuer):
        self.pki, self.inbox, self.as4_inbox, self.erp_inbox = pki, inbox, as4_inbox, erp
        self.issuer = issuer
        self.metered, self.unmetered, self.kwh = [], [], 0
        (self.as4_port,) = free_ports(1)
        text = as4_tables(pki, self.as4_port, {NB: "NB"}, {AS4_LF: as4_inbox.url})
        text += '[api]\nwebhook_http_hosts = ["127.0.0.1"]\nrequests_per_second = 100000\n'
        text += f'[oidc]\nissuer = "{issuer.url}"\naudience = "makoflow"\n'
        text += "[family.mabis]\nwerktage_after_activation = 0\n"
        for (side, _, role), mp_id in PARTIES.items():
            text += f'[[{"partner" if side else "party"}]]\nmp_id = "{mp_id}"\nroles = ["{role}"]\n'
            text += f'url = "{inbox.url}"\n' * side
        super().__init__(directory, dict.fromkeys((LF, DP), inbox.url), parties=text)
        self.erp = Client(str(self.client.base_url), KEY)

    def __getitem__(self, party):
        """As much of a `Market`'s party as the tests' helpers need."""
        return SimpleNamespace(start=partial(self.erp.start, party=party))

    @contextmanager
    def gaining(self, count, workflow, status, partner):
        """Ends once that many more such processes are listed. They are then in the list that it gives."""
        find = partial(self.erp.processes, workflow=workflow, status=status, partner=partner, limit=1000)
        before, new = {each.id for each in find()}, []

        def has_all():
            sleep(count / 5000)  # or the asking would take much of the cores
            new[:] = (each for each in find() if each.id not in before)
            return len(new) >= count

        yield new
        eventually(has_all, PATIENCE_SECONDS)
        assert len(new) == count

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

    def produce(self, data, topic="inbound"):
        """As a foreign gateway does, with a new producer."""
        kafka, header = self.data / "kafka", read_header(data)
        properties = {"bootstrap.servers": (kafka / "bootstrap").read_text(), "partitioner": "murmur2_random"}
        producer = Producer(properties | login(kafka))
        key = f"{header.receiver}.{header.sender}.{header.reference}"
        producer.produce(topic, data, key, headers={"received": system_clock().isoformat()})
        assert producer.flush(60) == 0


@contextmanager
def installed(directory):
    pki = enrolled(directory / "pki", [NB, AS4_LF])
    with (
        Inbox() as inbox,
        Inbox() as erp,
        partners(pki, [AS4_LF], ()) as as4_inbox,
        serving(Issuer()) as issuer,
        Installation(directory, pki, inbox, as4_inbox, erp, issuer) as site,
        site.erp,
    ):
        yield site
