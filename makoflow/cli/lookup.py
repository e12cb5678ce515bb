"""The subcommands that need no broker."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from makoflow.cli.options import CONFIG_FILE, AsJson


def _instant(text: str) -> datetime:
    try:
        instant = datetime.fromisoformat(text)
    except ValueError:
        instant = None
    if instant is None or instant.tzinfo is None or not 2000 <= instant.year < 3000:
        raise typer.BadParameter("give an ISO 8601 time with its offset, such as 2027-01-04T10:00+01:00")
    return instant


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        day = None
    if day is None or not 2000 <= day.year < 3000:
        raise typer.BadParameter("give an ISO 8601 date, such as 2027-01-29")
    return day


def frist(
    pid: int,
    received: Annotated[
        datetime, typer.Option(parser=_instant, metavar="ISO_TIME", help="The receipt time.")
    ],
    case: Annotated[str | None, typer.Option(help="One of the special cases that the answer lists.")] = None,
    day: Annotated[
        date | None,
        typer.Option(
            "--date", parser=_day, metavar="YYYY-MM-DD", help="The Zahlungsziel or other business date."
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="For its one-off days. Default: makoflow.toml, if it exists.")
    ] = None,
) -> None:
    """Print when the answer to a message is due. Exits with 1 if the Frist is unknown."""
    from makoflow.fristen import Calendar, antwort_rule

    calendar = Calendar()
    if config or CONFIG_FILE.exists():
        from makoflow.config import load_fristen

        calendar = load_fristen(config or CONFIG_FILE).calendar()
    rule = antwort_rule(pid)
    shape = rule.shape_for(case)
    notes = [str(shape), rule.source, *["unconfirmed"] * (not rule.confirmed)]
    print(f"{shape.due(received, calendar, day).isoformat()} ({'; '.join(notes)})")
    if case is None:
        for name, other in rule.cases.items():
            print(f"with --case {name}: {other}")


def workflows(
    name: Annotated[
        str | None, typer.Argument(help="Show this one with its steps, Fristen and calls.")
    ] = None,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print all processes with diagrams.")] = False,
) -> None:
    """List the installed workflows and their PIDs, or show one in full."""
    import msgspec

    from makoflow.catalogue import Catalogue
    from makoflow.cli.workflows import page, text
    from makoflow.clock import system_clock
    from makoflow.manual.installed import CatalogueManual

    if markdown and (name or as_json):
        raise typer.BadParameter("--markdown takes neither a name nor --json")
    catalogue = Catalogue.installed()
    manual = CatalogueManual(catalogue, system_clock)
    if markdown:
        print(page.page(catalogue), end="")
    elif name is None:
        briefs = manual.summaries()
        print(msgspec.json.encode(briefs).decode() if as_json else "\n".join(text.listing(briefs)))
    elif as_json:
        print(msgspec.json.encode(manual.workflow(name)).decode())
    else:
        entry = manual.workflow(name)
        print("\n".join(text.in_full(catalogue.workflows[name], entry)))
