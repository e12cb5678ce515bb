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
from makoflow.clock import ShiftedClock
from makoflow.config import Config
from makoflow.demo.erp import Erp, eventually
from makoflow.demo.parties import INSTALLATIONS, Party
from makoflow.gateway.api_keys import new_secret
from makoflow.processors.installation import Installation
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import prepare
from makoflow.streams.broker import Broker
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.memory import MemoryBroker


class Market(Struct, frozen=True):
    clock: ShiftedClock
    erps: Mapping[Party, Erp]

    def __getitem__(self, party: Party) -> Erp:
        return self.erps[party]


def _enrol(directory: Path, listeners: Sequence[socket.socket], now: datetime) -> Path:
    pki = Pki(directory, since := now - timedelta(days=1))
    for parties, listener in zip(INSTALLATIONS, listeners, strict=True):
        pki.enrol(parties[0].mp_id, f"https://127.0.0.1:{listener.getsockname()[1]}/as4", since)
    return directory


@contextmanager
def open_market(clock: ShiftedClock, in_memory: bool, as4: bool = False) -> Iterator[Market]:
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="makoflow-demo-")))
        kafka = None if in_memory else stack.enter_context(EmbeddedKafka(directory / "kafka"))
        listeners = [stack.enter_context(host.listen("127.0.0.1:0")) for _ in INSTALLATIONS]
        urls = [f"http://127.0.0.1:{each.getsockname()[1]}" for each in listeners]
        partner_key, erp_key, catalogue = new_secret(), new_secret(), Catalogue.installed()
        as4_listeners = [stack.enter_context(host.listen("127.0.0.1:0")) for _ in INSTALLATIONS if as4]
        pki = _enrol(directory / "pki", as4_listeners, clock()) if as4 else None
        running: list[roles.Role] = []
        erps: dict[Party, Erp] = {}
        for index, parties in enumerate(INSTALLATIONS):
            name, other = parties[0].mp_id, INSTALLATIONS[1 - index][0]
            endpoint = {"url": f"{urls[1 - index]}/v1/interchanges", "token": partner_key}
            tables: dict[str, Any] = {
                "party": [{"mp_id": each.mp_id, "roles": [each.role]} for each in parties],
                "partner": [{"mp_id": other.mp_id, "roles": [other.role], **endpoint}],
                "kafka": {"partitions": 2},
            }
            if pki:
                tables["as4"] = {
                    "trust": [str(pki / each) for each in TRUST],
                    "crls": [str(pki / each) for each in CRLS],
                }
                tables["party"][0]["as4"] = str(pki / name)
                tables["partner"][0] = {
                    "mp_id": other.mp_id,
                    "roles": [other.role],
                    "transport": "as4",
                    "certificates": [str(pki / other.mp_id / "encryption.crt")],
                }
            installation = Installation(msgspec.convert(tables, Config), catalogue)
            broker: Broker = KafkaBroker(kafka.bootstrap, f"{name}.") if kafka else MemoryBroker()
            cluster = prepare(installation, stack.enter_context(closing(broker)), clock)
            running += [
                stack.enter_context(roles.worker(each, installation, cluster, directory / name))
                for each in roles.WORKERS
            ]
            server = stack.enter_context(
                roles.gateway(installation, cluster, directory / name, listeners[index])
            )
            server.keys.put("erp", erp_key, "default")
            server.keys.put("partner", partner_key, "default", partner=other.mp_id)
            running.append(server)
            if pki:
                running.append(
                    roles.as4_gateway(installation, cluster, directory / name, as4_listeners[index])
                )
            headers = {"Authorization": f"Bearer {erp_key}"}
            client = httpx.Client(base_url=urls[index], headers=headers, timeout=30, trust_env=False)
            stack.enter_context(client)
            erps |= {each: Erp(each, client) for each in parties}
        stack.enter_context(roles.running(running, Event()))
        eventually(lambda: all(role.ready for role in running), "the roles did not start")
        yield Market(clock, erps)
