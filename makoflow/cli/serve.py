"""The subcommands that run roles."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal

import typer

from makoflow.cli.options import CONFIG_FILE, DATA_DIR, HTTP_ADDR, ConfigFile, DataDir, HttpAddr


@contextmanager
def long_running(log_level: int) -> Iterator[None]:
    from makoflow.runtime import host

    host.configure_logging(log_level)
    host.take_over_process()
    with suppress(KeyboardInterrupt):
        yield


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

    with long_running(logging.CRITICAL if serve else logging.ERROR):
        if serve:
            keep_running(Plan(in_memory, as4, http_addr))
        else:
            run_demo(in_memory=in_memory, as4=as4)


def up(
    config: ConfigFile = CONFIG_FILE, data_dir: DataDir = DATA_DIR, http_addr: HttpAddr = HTTP_ADDR
) -> None:
    """Run every role on this machine, with the embedded Kafka unless the configuration names a cluster."""
    from makoflow.runtime import serve

    with long_running(logging.INFO):
        serve.up(config, data_dir, http_addr)


def run(
    role: Annotated[
        Literal["gateway", "intake", "workflows", "outbox", "projections", "mabis", "kpis"], typer.Argument()
    ],
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
    http_addr: HttpAddr = HTTP_ADDR,
) -> None:
    """Run one role, against the configured cluster."""
    from makoflow.runtime import serve

    with long_running(logging.INFO):
        serve.run_role(role, config, data_dir, http_addr)
