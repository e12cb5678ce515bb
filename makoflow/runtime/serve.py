"""`makoflow run` and `makoflow up`."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event
from time import monotonic

import structlog

from makoflow.errors import SetupError
from makoflow.gateway.api_keys import FIRST, ApiKeys, new_secret
from makoflow.processors.installation import Installation
from makoflow.runtime import host, roles
from makoflow.runtime.cluster import KAFKA_DIRECTORY, connect, load_installation, require_rules
from makoflow.streams.embedded import EmbeddedKafka, child

log = structlog.get_logger()

_RESTART_SECONDS = 1
_ASIDE_MAX_PAUSE_SECONDS = 300
_ASIDE_NICENESS = 10


def run_role(name: str, config: Path, data_dir: Path, http_addr: str) -> None:
    installation, secret = load_installation(config), _given_key()
    if name not in roles.ASIDE:
        require_rules()
    with ExitStack() as stack:
        listener, as4_listener = (
            _listen(stack, installation, http_addr) if name == "gateway" else (None, None)
        )
        host.make_directory(data_dir)
        cluster = stack.enter_context(connect(installation, data_dir))
        role: roles.Role
        as4 = [roles.as4_gateway(installation, cluster, data_dir, as4_listener)] if as4_listener else []
        if listener:
            role = server = stack.enter_context(roles.gateway(installation, cluster, data_dir, listener))
            _set_first_key(server.keys, installation, secret, create=False)
        else:
            role = stack.enter_context(roles.worker(name, installation, cluster, data_dir))
        host.collect_rarely()
        # Under `up`, Ctrl-C is ignored here: `up` stops its children in order.
        interruptible = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
        stop = host.stop_on(signal.SIGTERM, *[signal.SIGINT] * interruptible)
        with roles.running([role, *as4], stop):
            if not listener:
                roles.announce_when_ready(role, roles.ready_file(data_dir, name), stop)
            stop.wait()


def up(config: Path, data_dir: Path, http_addr: str) -> None:
    installation, secret = load_installation(config), _given_key()
    require_rules()
    with ExitStack() as stack:
        listener, as4_listener = _listen(stack, installation, http_addr)
        stack.enter_context(host.exclusive(data_dir))
        # A worker that is restarted must not pick up an edit that the others lack.
        checked = Path(shutil.copyfile(config, data_dir / "running.toml"))
        stack.callback(checked.unlink, missing_ok=True)
        kafka = None
        if not installation.config.kafka.bootstrap:
            kafka = stack.enter_context(EmbeddedKafka(data_dir / KAFKA_DIRECTORY))
        cluster = stack.enter_context(connect(installation, data_dir))
        as4 = [roles.as4_gateway(installation, cluster, data_dir, as4_listener)] if as4_listener else []
        workers = _Workers(checked, data_dir, kafka)
        stack.callback(workers.stop)
        workers.supervise()
        aside = [_Aside(name, checked, data_dir) for name in roles.ASIDE]
        for each in aside:
            stack.callback(each.stop)
        server = stack.enter_context(roles.gateway(installation, cluster, data_dir, listener, workers.ready))
        _set_first_key(server.keys, installation, secret, create=True)
        stop = host.stop_on(signal.SIGTERM, signal.SIGINT)
        url = f"http://{http_addr.rpartition(':')[0]}:{listener.getsockname()[1]}"
        with roles.running([server, *as4], stop):
            _watch(workers, aside, server, stop, url)


def _listen(
    stack: ExitStack, installation: Installation, http_addr: str
) -> tuple[socket.socket, socket.socket | None]:
    """For the API, and for AS4 if that is configured."""
    api, as4 = stack.enter_context(host.listen(http_addr)), installation.config.as4
    return api, stack.enter_context(host.listen(as4.listen, "[as4] listen")) if as4 else None


def _watch(workers: _Workers, aside: list[_Aside], server: roles.Role, stop: Event, url: str) -> None:
    announced = False
    while not stop.wait(0.25 if announced else 0.05):
        workers.supervise()
        if announced:
            for each in aside:
                each.supervise()
        elif server.ready and workers.ready():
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


def _spawn(name: str, config: Path, data_dir: Path) -> subprocess.Popen[bytes]:
    roles.ready_file(data_dir, name).unlink(missing_ok=True)
    options = ["--config", str(config), "--data-dir", str(data_dir)]
    return child.spawn([sys.executable, "-P", "-m", "makoflow", "run", name, *options])


class _Workers:
    """Each worker role is a child process, because one Python process uses only one core."""

    def __init__(self, config: Path, data_dir: Path, kafka: EmbeddedKafka | None) -> None:
        self._config = config
        self._data_dir = data_dir
        self._kafka = kafka
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._started: dict[str, float] = {}

    def supervise(self) -> None:
        """Starts whatever is not running."""
        if self._kafka and not self._kafka.is_running():
            log.warning("restarting", role="kafka")
            self._kafka.start()
        for name in roles.WORKERS:
            if process := self._children.get(name):
                if process.poll() is None or monotonic() < self._started[name] + _RESTART_SECONDS:
                    continue
                if process.returncode == SetupError.exit_code:
                    raise SetupError("role_failed", f"{name} cannot run, for the reason above")
                log.warning("restarting", role=name, exit_code=process.returncode)
            self._children[name] = _spawn(name, self._config, self._data_dir)
            self._started[name] = monotonic()

    def ready(self) -> bool:
        with suppress(FileNotFoundError):
            return all(
                process.poll() is None
                and roles.ready_file(self._data_dir, name).read_text() == str(process.pid)
                for name, process in list(self._children.items())
            )
        return False

    def stop(self) -> None:
        child.stop(list(self._children.values()), grace_seconds=10)


class _Aside:
    """It starts once the others are ready and yields the CPU to them. However it fails, `up` goes on."""

    def __init__(self, name: str, config: Path, data_dir: Path) -> None:
        self._name = name
        self._config = config
        self._data_dir = data_dir
        self._child: subprocess.Popen[bytes] | None = None
        self._pause_seconds = 0
        self._start_at = monotonic()

    def supervise(self) -> None:
        if self._child and self._child.poll() is not None:
            self._postpone(exit_code=self._child.returncode)
        if not self._child and monotonic() >= self._start_at:
            try:
                self._child = _spawn(self._name, self._config, self._data_dir)
                niceness = max(_ASIDE_NICENESS, os.getpriority(os.PRIO_PROCESS, 0))
                os.setpriority(os.PRIO_PROCESS, self._child.pid, niceness)
            except OSError as error:
                self._postpone(cause=str(error))

    def _postpone(self, **why: object) -> None:
        """The pause doubles for as long as it keeps failing."""
        self.stop()
        has_run_well = monotonic() - self._start_at > _ASIDE_MAX_PAUSE_SECONDS
        doubled = min(max(_RESTART_SECONDS, 2 * self._pause_seconds), _ASIDE_MAX_PAUSE_SECONDS)
        self._pause_seconds = _RESTART_SECONDS if has_run_well else doubled
        self._start_at = monotonic() + self._pause_seconds
        log.warning("restarting", role=self._name, in_seconds=self._pause_seconds, **why)

    def stop(self) -> None:
        # A kill loses nothing, so it need not hold up the end.
        child.stop([self._child] if self._child else [], grace_seconds=1)
        self._child = None
