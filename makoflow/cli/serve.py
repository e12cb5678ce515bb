"""The subcommands that run roles."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from makoflow.cli.options import CONFIG_FILE, DATA_DIR, HTTP_ADDR, ConfigFile, DataDir, HttpAddr, ProbeAddr

if TYPE_CHECKING:
    from makoflow.runtime.probes import Probes


@contextmanager
def long_running(log_level: int, role: str) -> Iterator[None]:
    from makoflow.runtime import host, logs

    host.configure_logging(log_level, role)
    host.take_over_process()
    with logs.every_ending(), suppress(KeyboardInterrupt):
        yield


@contextmanager
def watched(role: str, probe_addr: str | None, probe_fd: int | None = None) -> Iterator[Probes]:
    """The probes answer before the role's code is loaded."""
    from makoflow import tracing
    from makoflow.runtime import host, probes

    with long_running(logging.INFO, role):
        inherited = None if probe_fd is None else socket.socket(fileno=probe_fd)
        listener = inherited if probe_addr is None else host.listen(probe_addr, "--probe-addr")
        with probes.serving(role, listener) as serving, tracing.configure(role):
            yield serving


def demo(
    in_memory: Annotated[bool, typer.Option("--in-memory", help="Use the in-memory twin of Kafka.")] = False,
    as4: Annotated[bool, typer.Option("--as4", help="Exchange over AS4, with a throwaway PKI.")] = False,
    serve: Annotated[bool, typer.Option("--serve", help="Leave a market running, for the console.")] = False,
    http_addr: HttpAddr = HTTP_ADDR,
) -> None:
    """Play supplier switches, a meter change and a disputed invoice, and show their timelines."""
    from makoflow.demo import run_demo
    from makoflow.demo.lively import keep_running
    from makoflow.demo.market import Plan

    with long_running(logging.CRITICAL if serve else logging.ERROR, "demo"):
        if serve:
            keep_running(Plan(in_memory, as4, http_addr))
        else:
            run_demo(in_memory=in_memory, as4=as4)


def up(
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
    http_addr: HttpAddr = HTTP_ADDR,
    probe_addr: ProbeAddr = None,
) -> None:
    """Run every role on this machine, with the embedded Kafka unless the configuration names a cluster."""
    with watched("gateway", probe_addr) as probes:
        from makoflow.runtime import serve

        serve.up(config, data_dir, http_addr, probes)


def run(
    role: Annotated[
        Literal["gateway", "intake", "workflows", "outbox", "projections", "mabis", "kpis"], typer.Argument()
    ],
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
    http_addr: HttpAddr = HTTP_ADDR,
    probe_addr: ProbeAddr = None,
    probe_fd: Annotated[int | None, typer.Option(hidden=True)] = None,
    wait_fd: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run one role, against the configured cluster."""
    with watched(role, probe_addr, probe_fd) as probes:
        from makoflow.runtime import serve

        serve.run_role(role, config, data_dir, http_addr, probes, wait_fd)
