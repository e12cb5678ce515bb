"""The roles, and running them as threads of this process."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Protocol
from uuid import uuid4

from makoflow.processors.installation import Installation
from makoflow.processors.intake import intake
from makoflow.processors.outbox import outbox
from makoflow.processors.records import INBOUND, record_types
from makoflow.processors.workflows import workflows
from makoflow.runtime.host import exclusive, shrink_tls_buffers
from makoflow.runtime.in_house import deliver_in_house
from makoflow.runtime.probes import Probes
from makoflow.schemas.codec import schema_texts
from makoflow.streams.loop import Loop
from makoflow.streams.store import RocksStore
from makoflow.streams.task import Cluster
from makoflow.streams.trail import Trail

if TYPE_CHECKING:
    from makoflow.as4.trust import Trust
    from makoflow.gateway.server import Server
    from makoflow.gateway.watching import Requests

WORKERS = ("intake", "workflows", "outbox", "projections")
ASIDE = ("mabis", "kpis")
"""Workers that nothing waits for."""
_CRLS = "crls"
_CODE = {
    "gateway": ("gateway.server", "manual.installed", "runtime.metrics.installation", "runtime.as4"),
    "outbox": ("processors.outbox.courier", "runtime.as4"),
    "projections": ("runtime.projections", "projections.read_model"),
}


class Role(Protocol):
    @property
    def ready(self) -> bool: ...

    def run(self, stop: Event) -> None: ...


def preload(name: str, installation: Installation) -> None:
    """What a role can do of its start before there is a Kafka."""
    for module in _CODE.get(name, ()):
        import_module(f"makoflow.{module}")
    schema_texts(record_types(installation.catalogue))


@contextmanager
def worker(name: str, installation: Installation, cluster: Cluster, data_dir: Path) -> Iterator[Role]:
    """SQLAlchemy, FastAPI, aiohttp and Faust are imported only by the roles that use them."""
    with ExitStack() as stack:
        stack.enter_context(exclusive(data_dir / name))
        if name in ("projections", "mabis"):
            from makoflow.runtime.projections import MABIS, READ_MODEL, runner

            url = installation.config.database.url
            yield stack.enter_context(runner(MABIS if name == MABIS else READ_MODEL, cluster, data_dir, url))
            return
        if name == "kpis":
            from makoflow.runtime.kpis import kpis

            yield stack.enter_context(kpis(installation, cluster, data_dir))
            return
        if name == "outbox":
            from makoflow.processors.outbox.courier import HttpCourier
            from makoflow.runtime.as4 import open_trust

            shrink_tls_buffers()
            trust = open_trust(installation.config, cluster.clock, data_dir / name / _CRLS)
            reach = installation.config.network.reach()
            courier = stack.enter_context(closing(HttpCourier(cluster.clock, trust, reach)))
            processor = outbox(installation, courier, partial(deliver_in_house, installation, cluster))
        else:
            processor = {"intake": intake, "workflows": workflows}[name](installation)
        store = RocksStore(data_dir / name / "rocksdb")
        loop = Loop(processor, cluster, store, _worker_id(data_dir / name), Trail(data_dir / name))
        yield stack.enter_context(closing(loop))


@contextmanager
def gateway(
    installation: Installation,
    cluster: Cluster,
    data_dir: Path,
    listener: socket.socket,
    probes: Probes | None = None,
    trust: Trust | None = None,
) -> Iterator[Server]:
    from makoflow.gateway.mabis import Billing
    from makoflow.gateway.server import Server
    from makoflow.manual.installed import CatalogueManual
    from makoflow.runtime.metrics.installation import Readings
    from makoflow.runtime.projections import MABIS, database, event_ends, read_model

    url = installation.config.database.url
    billing = Billing(partial(database, MABIS, data_dir, url), partial(event_ends, cluster))
    manual = CatalogueManual(installation.catalogue, cluster.clock)
    if not probes:
        probes = Probes("gateway")
        probes.is_ready = lambda: True
    probes.reach = partial(cluster.broker.end_offsets, [(INBOUND, 0)])
    with (
        read_model(cluster, data_dir, url) as engine,
        closing(Server(installation, cluster, engine, billing, manual, listener, probes)) as server,
    ):
        readings = Readings(installation, cluster, engine, data_dir, trust.credentials if trust else None)
        probes.sources.add(readings.readers())
        probes.collectors.append(server.registry.collect)
        yield server


def gateway_trust(installation: Installation, cluster: Cluster, data_dir: Path) -> Trust | None:
    from makoflow.runtime.as4 import open_trust

    return open_trust(installation.config, cluster.clock, data_dir / "gateway" / _CRLS)


def as4_gateway(
    installation: Installation,
    cluster: Cluster,
    data_dir: Path,
    listener: socket.socket,
    trust: Trust | None = None,
    requests: Requests | None = None,
) -> Role:
    """It runs beside a `gateway`, which keeps the directory up to date."""
    from makoflow.gateway.as4 import As4Gateway

    shrink_tls_buffers()
    trust = trust or gateway_trust(installation, cluster, data_dir)
    assert trust
    count = partial(requests.count, "POST as4") if requests else None
    return As4Gateway(installation, cluster, trust, listener, count)


def _worker_id(directory: Path) -> str:
    """Kept with the worker's state, so a restart fences its predecessor at once."""
    path = directory / "id"
    if not path.exists() or not path.read_text():
        path.write_text(uuid4().hex)
    return path.read_text()


def ready_file(data_dir: Path, name: str) -> Path:
    """It holds the process id of the role once that has restored its partitions."""
    return data_dir / name / "ready"


def announce_when_ready(role: Role, path: Path, stop: Event) -> None:
    while not stop.wait(0.05):
        if role.ready:
            path.write_text(str(os.getpid()))
            return


@contextmanager
def running(roles: Sequence[Role], stop: Event) -> Iterator[None]:
    """Each role in a thread. One that fails sets `stop`, and its error is raised at the end."""
    errors: list[BaseException] = []

    def run(role: Role) -> None:
        try:
            role.run(stop)
        except BaseException as error:  # a panic in a Rust extension is no Exception
            errors.append(error)
            stop.set()

    threads = [Thread(target=run, args=[role], name=type(role).__name__) for role in roles]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
        if errors:
            raise errors[0]
