"""A throwaway PKI with its members, and an installation's AS4 listener on loopback."""

import asyncio
import socket
import ssl
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import cache
from http.client import HTTPConnection, HTTPSConnection
from itertools import count
from threading import Event

import msgspec
from cryptography.hazmat.primitives.serialization import Encoding
from prometheus_client import CollectorRegistry

from makoflow.as4 import names
from makoflow.as4.certificates import read_certificates, to_path
from makoflow.as4.client import Client, Destination
from makoflow.as4.credentials import Credentials, Sources
from makoflow.as4.keys import ECDSA
from makoflow.as4.messages import UserMessage
from makoflow.as4.pki import CRLS, TRUST, Pki, load
from makoflow.as4.revocation import Revocation
from makoflow.as4.signature import Signer
from makoflow.as4.trust import Trust
from makoflow.catalogue import Catalogue
from makoflow.clock import ShiftedClock, system_clock
from makoflow.config import Config
from makoflow.gateway.watching import Requests
from makoflow.processors.installation import Installation
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import prepare
from makoflow.streams.broker import read_topic
from makoflow.streams.memory import MemoryBroker
from tests.samples import LF, NB, OTHER_LF
from tests.waiting import eventually

DAY = timedelta(days=1)
# OpenSSL checks a handshake by the system's clock, so all validity lies around it.
NOW = system_clock().replace(microsecond=0)
VALID = NOW - 30 * DAY, NOW + 30 * DAY
EXPIRED, FUTURE = (NOW - 30 * DAY, NOW - DAY), (NOW + DAY, NOW + 30 * DAY)
URL = "https://127.0.0.1/as4"

_ids = count()
_catalogue = cache(Catalogue.installed)


def der(holder):
    return holder.certificate.public_bytes(Encoding.DER)


def pem(*holders):
    return b"".join(each.certificate.public_bytes(Encoding.PEM) for each in holders)


def message(sender=LF, receiver=NB, purpose=names.MARKET, **fields):
    fields = {"id": f"m{next(_ids)}@test", "at": NOW} | fields
    return UserMessage(sender=sender, receiver=receiver, purpose=purpose, **fields)


class _SigningKey:
    def __init__(self, key):
        self.sign = lambda data: key.sign(data, ECDSA)


def signer_of(holder, *issuers):
    return Signer(_SigningKey(holder.key), to_path([der(each) for each in (holder, *issuers)]))


class World:
    def __init__(self, directory, members=(LF, NB, OTHER_LF)):
        self.directory = directory
        self.pki = Pki(directory, VALID[0])
        self.clock = ShiftedClock(system_clock())
        self.trusted, self.crls = ([directory / each for each in files] for files in (TRUST, CRLS))
        for each in members:
            self.pki.enrol(each, URL, VALID[0])

    def holder(self, mp_id, use):
        return load(self.directory / mp_id / use)

    def issue(self, mp_id, use, *extensions, validity=VALID, url=URL):
        return self.pki.issue(mp_id, use, url, validity, *extensions)

    def signer(self, mp_id=LF):
        return signer_of(self.holder(mp_id, "signing"), self.pki.ca)

    def recipient(self, mp_id=NB):
        return read_certificates(self.directory / mp_id / "encryption.crt")[0]

    def revoke(self, *holders):
        for name, issuer in (("root", self.pki.root), ("ca", self.pki.ca)):
            serials = [each.certificate.serial_number for each in holders]
            (self.directory / f"{name}.crl").write_bytes(issuer.crl(NOW, serials))

    def trust(self, *mp_ids, cache=None, **sources):
        sources = {"trust": self.trusted, "crls": self.crls} | sources
        identities = {each: self.directory / each for each in mp_ids}
        return Trust(Credentials(Sources(identities, **sources)), Revocation(cache), self.clock)

    def tls(self, holder=None, *issuers, server=False):
        """A peer's context that owes nothing to ours."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.maximum_version = False, ssl.TLSVersion.TLSv1_2
        context.set_ecdh_curve("brainpoolP256r1")
        context.load_verify_locations(self.trusted[0])
        if holder:
            holder.save(stem := self.directory / f"peer{next(_ids)}", *(issuers or [self.pki.ca]))
            context.load_cert_chain(stem.with_suffix(".crt"), stem.with_suffix(".key"))
        return context

    def send(self, url, sent, payload, *, trust=None, certificates=None, **options):
        """By our own client."""
        certificates = certificates or read_certificates(self.directory / sent.receiver / "encryption.crt")

        async def run():
            async with Client(trust or self.trust(sent.sender)) as client:
                to = Destination(url, certificates, is_configured=True, **options)
                return await client.send(sent, payload, to, 30)

        return asyncio.run(run())

    def config(self, parties=(NB,), partner=None, **settings):
        files = {"trust": list(map(str, self.trusted)), "crls": list(map(str, self.crls))}
        tables = {
            "party": [
                {"mp_id": each, "roles": ["NB"], "as4": str(self.directory / each)} for each in parties
            ],
            "partner": [{"mp_id": LF, "roles": ["LF"], **(partner or {})}],
            "as4": files | settings,
            "kafka": {"partitions": 1},
        }
        return msgspec.convert(tables, Config)

    @contextmanager
    def station(self, *parties, **settings):
        with ExitStack() as stack:
            yield Station(self, self.config(parties or [NB], **settings), stack)


class Station:
    def __init__(self, world, config, stack):
        self.world, self.broker = world, MemoryBroker()
        self.installation = Installation(config, _catalogue())
        self.cluster = prepare(self.installation, self.broker, world.clock)
        listener = stack.enter_context(host.listen("127.0.0.1:0"))
        self.port, self._is_plain = listener.getsockname()[1], config.as4.tls == "off"
        self.url = f"{'http' if self._is_plain else 'https'}://127.0.0.1:{self.port}/as4"
        self.metrics = CollectorRegistry()
        role = roles.as4_gateway(
            self.installation,
            self.cluster,
            world.directory / "data",
            listener,
            requests=Requests(self.metrics),
        )
        stack.enter_context(roles.running([role], stop := Event()))
        eventually(lambda: role.ready or stop.is_set())

    def connect(self, tls=None):
        if self._is_plain:
            return HTTPConnection("127.0.0.1", self.port, timeout=30)
        context = tls or self.world.tls(self.world.holder(LF, "tls"))
        return HTTPSConnection("127.0.0.1", self.port, timeout=30, context=context)

    def certificate(self, host="127.0.0.1"):
        """What the listener shows to a client that asks for `host`."""
        context = self.world.tls(self.world.holder(LF, "tls"))
        with (
            socket.create_connection(("127.0.0.1", self.port)) as plain,
            context.wrap_socket(plain, server_hostname=host) as connection,
        ):
            return connection.getpeercert(binary_form=True)

    def post(self, content_type, body, tls=None, **headers):
        """The status and the body."""
        with closing(self.connect(tls)) as connection:
            connection.request("POST", "/as4", body, {"Content-Type": content_type, **headers})
            response = connection.getresponse()
            return response.status, response.read()

    def records(self, *topics):
        return [self.cluster.blobs.resolve(each) for name in topics for each in read_topic(self.broker, name)]

    def stored(self):
        return self.records("inbound", "inbound-bulk", "evidence", "blobs")
