"""What several subcommands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigFile = Annotated[Path, typer.Option("--config", help="The configuration file.")]
DataDir = Annotated[Path, typer.Option("--data-dir", help="Local state, and the embedded Kafka's data.")]
HttpAddr = Annotated[str, typer.Option("--http-addr", metavar="HOST:PORT", help="Where the gateway listens.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

CONFIG_FILE = Path("makoflow.toml")
DATA_DIR = Path("makoflow-data")
HTTP_ADDR = "127.0.0.1:8080"


def group(text: str) -> typer.Typer:
    # Typer's own tracebacks can show local variables, and so customers' data.
    return typer.Typer(help=text, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
