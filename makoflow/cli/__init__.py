"""The `makoflow` command. A subcommand imports what it needs when it runs, so small ones start fast."""

import gc
import sys
from typing import Any

from makoflow.errors import MakoflowError


def __getattr__(name: str) -> Any:
    if name != "app":
        raise AttributeError(name)
    from makoflow.cli.commands import app

    return app


def main() -> None:
    # Loading code and a worker's steps make many objects and few cycles.
    gc.set_threshold(50_000)
    try:
        if sys.argv[1:2] == ["inspect"]:
            # Loading Typer would take a third of the half second that inspecting a file may take.
            from makoflow.cli.inspect import run

            sys.exit(run(sys.argv[2:]))
        from makoflow.cli import app

        app(prog_name="makoflow")
    except MakoflowError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
    finally:
        # Or Python would take each of them apart as it ends.
        gc.freeze()
