"""Two installations in this process, each with its workers and its gateway."""

import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

import httpx
import msgspec
from msgspec import Struct

from makoflow.as4.pki import CRLS, TRUST, Pki
from makoflow.catalogue import Catalogue
from makoflow.client import Client
from makoflow.clock import ShiftedClock
from makoflow.config import Config
from makoflow.demo.erp import Erp, eventually
from makoflow.demo.parties import DOWN_LF, INSTALLATIONS, NB, Party
from makoflow.gateway.api_keys import new_secret
from makoflow.processors.installation import Installation
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import prepare
from makoflow.streams.broker import Broker
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.embedded.password import login
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.memory import MemoryBroker
from makoflow.streams.task import Cluster

_ANY_PORT = "127.0.0.1:0"


class Site(Struct, frozen=True):
    installation: Installation
    cluster: Cluster
    directory: Path
    url: str
    key: str


class Market(Struct, frozen=True):
    clock: ShiftedClock
    erps: Mapping[Party, Erp]
    grid: Site
    """The installation of the grid operator."""

    def __getitem__(self, party: Party) -> Erp:
        return self.erps[party]


class Plan(Struct, frozen=True):
    in_memory: bool
    as4: bool = False
    address: str | None = None
    """Where the grid operator's gateway is to stay up. It then has every role, and a partner that is down."""


def _enrol(directory: Path, listeners: Sequence[socket.socket], now: datetime) -> Path:
    pki = Pki(directory, since := now - timedelta(days=1))
    for parties, listener in zip(INSTALLATIONS, listeners, strict=True):
        pki.enrol(parties[0].mp_id, _url(listener, "https") + "/as4", since)
    return directory


def _url(listener: socket.socket, scheme: str = "http") -> str:
    address, port = listener.getsockname()[:2]
    return str(httpx.URL(scheme=scheme, host=address, port=port))


def _tables(
    parties: Sequence[Party], other: Party, endpoint: dict[str, str], pki: Path | None
) -> dict[str, Any]:
    own: list[dict[str, Any]] = [{"mp_id": each.mp_id, "roles": [each.role]} for each in parties]
    partner = {"mp_id": other.mp_id, "roles": [other.role]}
    if not pki:
        return {"party": own, "partner": [partner | endpoint]}
    own[0]["as4"] = str(pki / parties[0].mp_id)
    return {
        "party": own,
        "partner": [
            partner | {"transport": "as4", "certificates": [str(pki / other.mp_id / "encryption.crt")]}
        ],
        "network": {"allow": ["127.0.0.1"]},
        "as4": {"trust": [str(pki / each) for each in TRUST], "crls": [str(pki / each) for each in CRLS]},
    }


@contextmanager
def open_market(clock: ShiftedClock, plan: Plan) -> Iterator[Market]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(host.listen(each or _ANY_PORT)) for each in (None, plan.address)]
        root = Path(stack.enter_context(TemporaryDirectory(prefix="makoflow-demo-")))
        kafka = None if plan.in_memory else stack.enter_context(EmbeddedKafka(root / "kafka", locked=True))
        secured = login(root / "kafka") if kafka else {}
        as4_listeners = [stack.enter_context(host.listen(_ANY_PORT)) for _ in INSTALLATIONS if plan.as4]
        pki = _enrol(root / "pki", as4_listeners, clock()) if plan.as4 else None
        partner_key, erp_key, catalogue = new_secret(), new_secret(), Catalogue.installed()
        running: list[roles.Role] = []
        erps: dict[Party, Erp] = {}
        for index, parties in enumerate(INSTALLATIONS):
            name, other, workers = parties[0].mp_id, INSTALLATIONS[1 - index][0], list(roles.WORKERS)
            endpoint = {"url": f"{_url(listeners[1 - index])}/v1/interchanges", "token": partner_key}
            tables, directory = _tables(parties, other, endpoint, pki), root / name
            tables["kafka"] = {"partitions": 2, "prefix": f"{name}.", "bootstrap": kafka and kafka.bootstrap}
            tables["kafka"]["client"] = secured
            if plan.address and NB in parties:
                workers += ["mabis", "kpis"] if kafka else ["mabis"]
                # The port is ours, and nothing listens on it.
                (down := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
                tables["partner"].append({"mp_id": DOWN_LF.mp_id, "roles": ["LF"], "url": _url(down)})
            installation = Installation(msgspec.convert(tables, Config), catalogue)
            broker: Broker = KafkaBroker(kafka.bootstrap, f"{name}.", secured) if kafka else MemoryBroker()
            cluster = prepare(installation, stack.enter_context(closing(broker)), clock)
            running += [
                stack.enter_context(roles.worker(each, installation, cluster, directory)) for each in workers
            ]
            server = stack.enter_context(roles.gateway(installation, cluster, directory, listeners[index]))
            server.keys.put("erp", erp_key, "default")
            server.keys.put("partner", partner_key, "default", partner=other.mp_id)
            server.keys.put("clerk", clerk_key := new_secret(), "default", scope="admin")
            running.append(server)
            if pki:
                running.append(roles.as4_gateway(installation, cluster, directory, as4_listeners[index]))
            site = Site(installation, cluster, directory, _url(listeners[index]), clerk_key)
            client = stack.enter_context(Client(site.url, erp_key, trust_env=False))
            erps |= {each: Erp(each, client) for each in parties}
        stack.enter_context(roles.running(running, Event()))
        eventually(lambda: all(role.ready for role in running), "the roles did not start")
        yield Market(clock, erps, site)
