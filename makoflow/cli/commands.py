"""Every subcommand."""

from typing import Annotated

import typer

from makoflow.cli import (
    backup,
    doctor,
    imports,
    inspect,
    lookup,
    mabis,
    operate,
    outbox,
    partner,
    pki,
    process,
    projections,
    rules,
    schemas,
    serve,
    versions,
)
from makoflow.cli.options import group


def _inspect(context: typer.Context) -> None:
    raise typer.Exit(inspect.run(context.args))


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("makoflow", version("makoflow"))
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app = group("German energy market communication on Apache Kafka.")
app.callback()(_options)
for command in (serve.demo, serve.up, serve.run, lookup.frist, lookup.workflows, pki.pki):
    app.command()(command)
for operation in (doctor.doctor, backup.backup, backup.restore, versions.verify, versions.migrate):
    app.command()(operation)
app.command(
    "inspect",
    help=inspect.SUMMARY,
    add_help_option=False,
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
)(_inspect)
app.add_typer(process.process, name="process")
app.add_typer(imports.imports, name="import")
app.add_typer(mabis.mabis, name="mabis")
app.add_typer(projections.projections, name="projections")
app.add_typer(rules.rules, name="rules")
app.add_typer(schemas.schemas, name="schemas")
app.add_typer(operate.dead_letters, name="dead-letters")
app.add_typer(outbox.outbox, name="outbox")
app.add_typer(partner.partner, name="partner")
app.add_typer(operate.keys, name="keys")
