"""The workers of `makoflow up`. Each is a child process, because one Python process uses only one core."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Thread
from time import monotonic, sleep

import structlog
from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from makoflow.errors import SetupError, Unavailable
from makoflow.runtime import host, roles
from makoflow.runtime.metrics import Collect
from makoflow.runtime.watchdog import ROUNDS, stall_seconds
from makoflow.streams.embedded import EmbeddedKafka, child

log = structlog.get_logger()

_RESTART_SECONDS = 1
_ASIDE_MAX_PAUSE_SECONDS = 300
_ANSWER_SECONDS = 5


class Child:
    """Its probes are on a loopback port that is open before it starts, so nobody else can take that."""

    def __init__(self, name: str, config: Path, data_dir: Path, wait_fd: int | None = None) -> None:
        self._name = name
        self._ready_file = roles.ready_file(data_dir, name)
        self._ready_file.unlink(missing_ok=True)
        with host.listen("127.0.0.1:0") as listener:
            self._port, number = listener.getsockname()[1], listener.fileno()
            options = ["--config", str(config), "--data-dir", str(data_dir), "--probe-fd", str(number)]
            command = [sys.executable, "-P", "-m", "makoflow", "run", name, *options]
            if wait_fd is None:
                self.process = child.spawn(command, pass_fds=[number])
            else:
                self.process = child.spawn([*command, "--wait-fd", str(wait_fd)], pass_fds=[number, wait_fd])
        self.started = monotonic()
        Thread(target=self._guard, args=[stall_seconds() / ROUNDS], name="guard", daemon=True).start()

    def is_ready(self) -> bool:
        with suppress(FileNotFoundError):
            return self.process.poll() is None and self._ready_file.read_text() == str(self.process.pid)
        return False

    def get(self, path: str, seconds: float = _ANSWER_SECONDS) -> tuple[int, bytes]:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=seconds)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read()
        except (OSError, HTTPException) as error:
            raise Unavailable("role_silent", f"{self._name} does not answer") from error
        finally:
            connection.close()

    def _guard(self, round_seconds: float) -> None:
        """Kills it if it says that it has stalled, or is too frozen to say so. SIGTERM would not end it."""
        silent = 0
        while self.process.returncode is None:
            next_round = monotonic() + round_seconds
            try:
                status, silent = self.get("/healthz", round_seconds)[0], 0
            except Unavailable:
                status, silent = None, silent + 1
            if (status == 503 or silent >= ROUNDS) and self.process.poll() is None:
                log.error("killing", role=self._name, cause="it has stalled" if status else "it is frozen")
                self.process.kill()
                return
            sleep(max(0, next_round - monotonic()))


class Children:
    def __init__(self, config: Path, data_dir: Path, kafka: EmbeddedKafka | None) -> None:
        self._spawn = partial(Child, config=config, data_dir=data_dir)
        self._kafka = kafka
        self._running: dict[str, Child] = {}
        self._restarts = Counter[str]()
        self._pauses = dict.fromkeys(roles.ASIDE, 0)
        self._start_at = dict.fromkeys(roles.ASIDE, monotonic())

    @contextmanager
    def held_back(self) -> Iterator[None]:
        """The workers load their code meanwhile, and turn to Kafka only at the end."""
        waiting, holding = os.pipe()
        try:
            for name in roles.WORKERS:
                self._running[name] = self._spawn(name, wait_fd=waiting)
            yield
        except BaseException:
            self.stop()
            raise
        finally:
            os.close(waiting)
            os.close(holding)

    def supervise(self) -> None:
        """Starts whatever is not running."""
        if self._kafka and not self._kafka.is_running():
            self._restarting("kafka")
            self._kafka.start()
        for name in roles.WORKERS:
            if last := self._running.get(name):
                if last.process.poll() is None or monotonic() < last.started + _RESTART_SECONDS:
                    continue
                if last.process.returncode == SetupError.exit_code:
                    raise SetupError("role_failed", f"{name} cannot run, for the reason above")
                self._restarting(name, exit_code=last.process.returncode)
            self._running[name] = self._spawn(name)

    def supervise_aside(self) -> None:
        """They start once the others are ready and yield the CPU. However they fail, `up` goes on."""
        for name in roles.ASIDE:
            if (last := self._running.get(name)) and last.process.poll() is not None:
                self._postpone(name, exit_code=last.process.returncode)
            if name not in self._running and monotonic() >= self._start_at[name]:
                try:
                    self._running[name] = self._spawn(name)
                    child.lower_priority(self._running[name].process)
                except (OSError, SetupError) as error:
                    self._postpone(name, cause=str(error))

    def _postpone(self, name: str, **why: object) -> None:
        """The pause doubles for as long as it keeps failing."""
        # A kill loses nothing, so it need not hold up anything.
        self._stop((name,), grace_seconds=1)
        has_run_well = monotonic() - self._start_at[name] > _ASIDE_MAX_PAUSE_SECONDS
        doubled = min(max(_RESTART_SECONDS, 2 * self._pauses[name]), _ASIDE_MAX_PAUSE_SECONDS)
        pause = self._pauses[name] = _RESTART_SECONDS if has_run_well else doubled
        self._start_at[name] = monotonic() + pause
        self._restarting(name, in_seconds=pause, **why)

    def _restarting(self, name: str, **why: object) -> None:
        self._restarts[name] += 1
        log.warning("restarting", role=name, **why)

    def ready(self) -> bool:
        return all((each := self._running.get(name)) and each.is_ready() for name in roles.WORKERS)

    def readers(self) -> dict[str, Collect]:
        return {name: partial(self._metrics_of, name) for name in (*roles.WORKERS, *roles.ASIDE)}

    def _metrics_of(self, name: str) -> Iterator[Metric]:
        if not (running := self._running.get(name)):
            raise Unavailable("role_silent", f"{name} does not run")
        yield from text_string_to_metric_families(running.get("/metrics")[1].decode())

    def restarts(self) -> Iterator[Metric]:
        family = CounterMetricFamily(
            "makoflow_restarts", "Children that `up` has restarted.", labels=["role"]
        )
        for name in (*roles.WORKERS, *roles.ASIDE, *["kafka"] * bool(self._kafka)):
            family.add_metric([name], self._restarts[name])
        yield family

    def stop(self) -> None:
        self._stop(roles.ASIDE, grace_seconds=1)
        self._stop(roles.WORKERS, grace_seconds=10)

    def _stop(self, names: tuple[str, ...], grace_seconds: float) -> None:
        child.stop([each.process for name in names if (each := self._running.pop(name, None))], grace_seconds)
