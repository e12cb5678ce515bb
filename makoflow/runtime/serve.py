"""`makoflow run` and `makoflow up`."""

import gc
import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING

from makoflow.errors import SetupError
from makoflow.gateway.api_keys import FIRST, ApiKeys, new_secret
from makoflow.processors.installation import Installation
from makoflow.runtime import acls, host, roles
from makoflow.runtime.children import Children
from makoflow.runtime.cluster import KAFKA_DIRECTORY, connect, load_installation, require_rules
from makoflow.runtime.metrics.watermark import watermark_age
from makoflow.runtime.probes import Probes
from makoflow.runtime.watchdog import Watchdog, stall_seconds
from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.loop import Loop
from makoflow.streams.task import Cluster

if TYPE_CHECKING:
    from makoflow.gateway.server import Server

_Listeners = tuple[socket.socket, socket.socket | None]


def run_role(
    name: str,
    config: Path,
    data_dir: Path,
    http_addr: str,
    probes: Probes | None = None,
    wait_fd: int | None = None,
) -> None:
    """`wait_fd` is a pipe that `up` closes once its Kafka is ready."""
    installation, secret, patience = load_installation(config), _given_key(), stall_seconds()
    probes = probes or Probes(name)
    if name not in roles.ASIDE:
        require_rules()
    if wait_fd is not None:
        roles.preload(name, installation)
        os.read(wait_fd, 1)
        os.close(wait_fd)
    with ExitStack() as stack:
        listeners = _listen(stack, installation, http_addr) if name == "gateway" else None
        host.make_directory(data_dir)
        cluster = stack.enter_context(connect(installation, data_dir))
        acls.require(cluster.broker, name)
        if listeners:
            server, parts = _gateway(stack, installation, cluster, data_dir, listeners, probes)
            _set_first_key(server.keys, installation, secret, create=False)
        else:
            parts = [role := stack.enter_context(roles.worker(name, installation, cluster, data_dir))]
            if isinstance(role, Loop):
                probes.collectors.append(partial(watermark_age, role, cluster.clock))
        _run(parts, cluster, probes, patience, None if listeners else roles.ready_file(data_dir, name))


def run_projection(name: str, config: Path, data_dir: Path, url: str | None, probes: Probes) -> None:
    from makoflow.runtime.projections import runner

    installation, patience = load_installation(config, partners=False), stall_seconds()
    with (
        connect(installation, data_dir, create=False) as cluster,
        runner(name, cluster, data_dir, url or installation.config.database.url) as running,
    ):
        _run([running], cluster, probes, patience, None)


def _run(
    parts: list[roles.Role], cluster: Cluster, probes: Probes, patience: float, ready_file: Path | None
) -> None:
    gc.freeze()  # what is loaded by now stays, so no collection need look at it
    # Under `up`, Ctrl-C is ignored here: `up` stops its children in order.
    interruptible = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
    stop = host.stop_on(signal.SIGTERM, *[signal.SIGINT] * interruptible)
    probes.is_ready = lambda: not stop.is_set() and all(each.ready for each in parts)
    _guard(probes, cluster, stop, patience)
    with roles.running(parts, stop):
        if ready_file:
            roles.announce_when_ready(parts[0], ready_file, stop)
        # A signal that another thread has received is handled only once this one wakes.
        while not stop.wait(0.2):
            pass


def up(config: Path, data_dir: Path, http_addr: str, probes: Probes | None = None) -> None:
    installation, secret, patience = load_installation(config), _given_key(), stall_seconds()
    probes = probes or Probes("gateway")
    require_rules()
    with ExitStack() as stack:
        listeners = _listen(stack, installation, http_addr)
        stack.enter_context(host.exclusive(data_dir))
        # A worker that is restarted must not pick up an edit that the others lack.
        checked = Path(shutil.copyfile(config, data_dir / "running.toml"))
        stack.callback(checked.unlink, missing_ok=True)
        kafka = None
        if not installation.config.kafka.bootstrap:
            kafka = EmbeddedKafka(data_dir / KAFKA_DIRECTORY, locked=True)
        children = Children(checked, data_dir, kafka)
        with children.held_back():
            with ThreadPoolExecutor(1, "preload") as pool:
                loading = pool.submit(roles.preload, "gateway", installation)
                if kafka:
                    stack.enter_context(kafka)
                loading.result()
            cluster = stack.enter_context(connect(installation, data_dir))
            stack.callback(children.stop)
        probes.sources.add(children.readers())
        probes.collectors.append(children.restarts)
        server, parts = _gateway(stack, installation, cluster, data_dir, listeners, probes)
        _set_first_key(server.keys, installation, secret, create=True)
        stop = host.stop_on(signal.SIGTERM, signal.SIGINT)
        probes.is_ready = lambda: not stop.is_set() and all(each.ready for each in parts) and children.ready()
        _guard(probes, cluster, stop, patience)
        url = f"http://{http_addr.rpartition(':')[0]}:{listeners[0].getsockname()[1]}"
        with roles.running(parts, stop):
            _supervise(children, probes, stop, url)


def _gateway(
    stack: ExitStack,
    installation: Installation,
    cluster: Cluster,
    data_dir: Path,
    listeners: _Listeners,
    probes: Probes,
) -> tuple[Server, list[roles.Role]]:
    api, as4 = listeners
    trust = roles.gateway_trust(installation, cluster, data_dir) if as4 else None
    server = stack.enter_context(roles.gateway(installation, cluster, data_dir, api, probes, trust))
    beside = [roles.as4_gateway(installation, cluster, data_dir, as4, trust, server.requests)] if as4 else []
    return server, [server, *beside]


def _guard(probes: Probes, cluster: Cluster, stop: Event, seconds: float) -> None:
    watchdog = Watchdog(cluster.broker)
    probes.failure = lambda: watchdog.failure
    Thread(target=watchdog.run, args=[stop, seconds], name="watchdog", daemon=True).start()


def _listen(stack: ExitStack, installation: Installation, http_addr: str) -> _Listeners:
    """For the API, and for AS4 if that is configured."""
    api, as4 = stack.enter_context(host.listen(http_addr)), installation.config.as4
    return api, stack.enter_context(host.listen(as4.listen, "[as4] listen")) if as4 else None


def _supervise(children: Children, probes: Probes, stop: Event, url: str) -> None:
    announced = False
    while not stop.wait(0.25 if announced else 0.05):
        children.supervise()
        if announced:
            children.supervise_aside()
        elif probes.is_ready():
            announced = True
            print(f"makoflow is ready at {url}", flush=True)


def _given_key() -> str:
    if not re.fullmatch("[!-~]*", secret := os.environ.get("MAKOFLOW_API_KEY", "").strip()):
        raise SetupError("config_invalid", "MAKOFLOW_API_KEY must be ASCII without spaces")
    return secret


def _set_first_key(keys: ApiKeys, installation: Installation, secret: str, *, create: bool) -> None:
    tenant = installation.config.party[0].tenant
    if secret:
        keys.put(FIRST, secret, tenant, scope="admin")
    elif create and not keys.by_name:
        secret = new_secret()
        keys.put(FIRST, secret, tenant, scope="admin")
        print(f"API key, shown only this once: {secret}", flush=True)
