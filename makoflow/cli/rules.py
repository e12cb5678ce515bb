"""`makoflow rules`."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from makoflow.cli.lookup import _day
from makoflow.cli.options import AsJson, group
from makoflow.cli.terminal import printable

if TYPE_CHECKING:
    from makoflow.formats.rules.packs import Rulebook

rules = group("The MIG and AHB rules on this machine.")


@rules.command("import")
def import_rules(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="BDEW's MIG and AHB XML, or a copy of the default source."),
    ] = None,
    valid_from: Annotated[
        date | None, typer.Option(parser=_day, metavar="YYYY-MM-DD", help="The first day of the XML's rules.")
    ] = None,
) -> None:
    """Import rules from files. Without a file, fetch the default source."""
    from makoflow.formats.rules import importing, packs

    editions = importing.read_sources(files or [], valid_from)
    rulebook = packs.store(packs.directory(), editions)
    for each in editions:
        if each.source == "xml":
            about = f"{each.guide.format} {each.guide.identifier[4]} with AHB {each.ahb}"
            print(printable(f"Imported {about}, from {each.valid_from}."))
    if count := sum(each.source == "default" for each in editions):
        print(f"Imported {count} pairs of MIG and AHB from the default source.")
    print(f"The rules are in {packs.directory()}. Restart running roles to use them.")
    _print_gaps(rulebook)


@rules.command("list")
def list_rules(as_json: AsJson = False) -> None:
    """Show which rules are in force when, and the gaps from today on."""
    from makoflow.formats.rules import packs

    rulebook = packs.load(packs.directory())
    rows = [
        {
            "format": entry.format,
            "release": entry.release,
            "ahb": entry.ahb,
            "from": entry.valid_from,
            "until": rulebook.last_day(entry),
            "source": entry.source,
            "pids": list(entry.guide().cases) if as_json else entry.cases,
        }
        for entry in rulebook.entries
    ]
    if as_json:
        gaps = [{"format": format, "from": day} for format, day in _gaps(rulebook)]
        print(json.dumps({"directory": packs.directory(), "rules": rows, "gaps": gaps}, default=str))
        return
    if rows:
        headings = ("Format", "Release", "AHB", "From", "Until", "Source", "PIDs")
        _print_table([headings, *(list(row.values()) for row in rows)])
    _print_gaps(rulebook)


@rules.command()
def coverage(
    as_json: AsJson = False,
    undecided: Annotated[bool, typer.Option("--undecided", help="List those that are not decided.")] = False,
) -> None:
    """Count the AHB conditions that validation decides. One that it does not never refuses a message."""
    import msgspec

    from makoflow.formats.conditions.coverage import KINDS, coverage
    from makoflow.formats.rules import packs

    wordings = coverage(packs.installed().entries)
    counts = Counter((each.kind, each.decided) for each in wordings)
    ways = {"message": "by_message", "roles": "with_roles", "no": "undecided"}
    kinds = {kind: {name: counts[kind, way] for way, name in ways.items()} for kind in KINDS}
    kinds = {kind: {"total": sum(row.values()), **row} for kind, row in kinds.items()}
    listed = [each for each in wordings if undecided and each.decided == "no"]
    if as_json:
        print(
            json.dumps({"kinds": kinds} | ({"undecided": msgspec.to_builtins(listed)} if undecided else {}))
        )
        return
    for each in listed:
        print(printable(f"{each.kind:8}{each.format} {each.release} [{each.key}] {each.text}"))
    headings = ("Conditions", "Total", "By the message", "With roles", "Undecided")
    _print_table([headings, *((KINDS[kind], *row.values()) for kind, row in kinds.items())])


def _gaps(rulebook: Rulebook) -> list[tuple[str, date]]:
    from makoflow.fristen.calendar import BERLIN

    return list(rulebook.gaps(datetime.now(BERLIN).date()))


def _print_gaps(rulebook: Rulebook) -> None:
    formats: dict[date, list[str]] = {}
    for format, day in _gaps(rulebook):
        formats.setdefault(day, []).append(format)
    for day in sorted(formats):
        print(f"Gap from {day}: no rules for {', '.join(formats[day])}.")
    if not formats:
        print("No gaps from today on.")
    elif any(entry.source == "default" for entry in rulebook.entries):
        print("Import BDEW's XML for these: `makoflow rules import MIG.xml AHB.xml --valid-from DATE`.")
    else:
        print("Run `makoflow rules import` to fetch the default source, or give it a copy of that as FILE.")


def _print_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
