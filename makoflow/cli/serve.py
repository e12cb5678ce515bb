"""The subcommands that run roles."""

import logging
from typing import Annotated, Literal

import typer

from makoflow.cli.options import CONFIG_FILE, DATA_DIR, HTTP_ADDR, ConfigFile, DataDir, HttpAddr


def demo(
    in_memory: Annotated[bool, typer.Option("--in-memory", help="Use the in-memory twin of Kafka.")] = False,
) -> None:
    """Play three supplier switches and show their timelines."""
    from makoflow.demo import run_demo
    from makoflow.runtime.host import configure_logging

    configure_logging(logging.ERROR)
    run_demo(in_memory=in_memory)


def up(
    config: ConfigFile = CONFIG_FILE, data_dir: DataDir = DATA_DIR, http_addr: HttpAddr = HTTP_ADDR
) -> None:
    """Run every role on this machine, with the embedded Kafka unless the configuration names a cluster."""
    from makoflow.runtime import host, serve

    host.configure_logging()
    serve.up(config, data_dir, http_addr)


def run(
    role: Annotated[Literal["gateway", "intake", "workflows", "outbox", "projections"], typer.Argument()],
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
    http_addr: HttpAddr = HTTP_ADDR,
) -> None:
    """Run one role. Start more of them, each with its own data directory, to share the partitions."""
    from makoflow.runtime import host, serve

    host.configure_logging()
    serve.run_role(role, config, data_dir, http_addr)
