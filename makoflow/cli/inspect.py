"""`makoflow inspect`."""

import io
import json
import sys
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from makoflow.cli.lookup import _day
from makoflow.cli.options import AsJson

if TYPE_CHECKING:
    from makoflow.formats import Parties, Report


def inspect(
    files: Annotated[list[str], typer.Argument(metavar="FILE...")],
    on: Annotated[
        date | None,
        typer.Option(
            parser=_day, metavar="YYYY-MM-DD", help="Use the rules of this day. Default: each message's date."
        ),
    ] = None,
    as_json: AsJson = False,
    tree: Annotated[bool, typer.Option("--tree", help="Print JSON with each Vorgang as a tree.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too, as for sending.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Do not shorten long files.")] = False,
    config: Annotated[
        Path | None, typer.Option(help="For the roles and Sparte of its parties and partners.")
    ] = None,
) -> None:
    """Read and validate EDIFACT files. Exits with 1 unless all are valid."""
    from makoflow.cli import report_json, report_text

    parties, all_valid = _parties(config) if config else None, True
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    for file in files:
        data, report = _inspected(file, on, parties)
        valid = report.valid and not (strict and report.warnings)
        all_valid &= valid
        if as_json or tree:
            row = report_json.row(file, valid, report)
            print(json.dumps(row | {"trees": report_json.trees(data, on)} if tree else row))
        else:
            for line in report_text.lines(file, valid, report, data, on, everything):
                print(line)
    raise typer.Exit(0 if all_valid else 1)


def _inspected(file: str, on: date | None, parties: "Parties | None") -> tuple[bytes, "Report"]:
    from makoflow import formats
    from makoflow.formats.reader import MAX_INTERCHANGE_BYTES

    try:
        with open(file, "rb") as stream:
            # One byte more is enough for the reader to refuse it, and a pipe has no size to ask for.
            data = stream.read(MAX_INTERCHANGE_BYTES + 1)
    except OSError as error:
        finding = formats.Finding("file_unreadable", f"cannot read the file: {error.strerror}", "")
        return b"", formats.Report([finding], [], [], [])
    return data, formats.inspect(data, on, parties)


def _parties(path: Path) -> "Parties":
    """Reads no other key, so that no secret needs to be set."""
    import msgspec

    from makoflow.config import Party, _from_environment, _tables
    from makoflow.formats import Parties

    class Partner(msgspec.Struct):
        mp_id: str
        roles: list[str] = []
        sparte: Literal["strom", "gas"] | None = None

    with _tables(path) as tables:
        if "party" not in tables:
            raise ValueError("it has no [[party]]")
        own = msgspec.convert(_from_environment(tables["party"]), list[Party])
        others = msgspec.convert(tables.get("partner", []), list[Partner])
    roles: dict[str, Collection[str]] = {each.mp_id: each.roles for each in others}
    roles |= {each.mp_id: each.roles for each in own}
    sparten: dict[str, str] = {each.mp_id: each.sparte for each in others if each.sparte}
    return Parties(roles, sparten | {each.mp_id: each.serves for each in own})
