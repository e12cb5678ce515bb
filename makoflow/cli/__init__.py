"""The `makoflow` command. A subcommand imports what it needs when it runs, so small ones start fast."""

import sys

from makoflow.cli import inspect, lookup, operate, rules, serve
from makoflow.cli.options import group
from makoflow.errors import MakoflowError

app = group("German energy market communication on Apache Kafka.")
for command in (serve.demo, serve.up, serve.run, inspect.inspect, lookup.frist, lookup.workflows):
    app.command()(command)
app.add_typer(rules.rules, name="rules")
app.add_typer(operate.dead_letters, name="dead-letters")
app.add_typer(operate.keys, name="keys")


def main() -> None:
    try:
        app(prog_name="makoflow")
    except MakoflowError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_code)
