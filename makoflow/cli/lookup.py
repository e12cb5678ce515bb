"""The subcommands that need no broker."""

import json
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


def workflows(as_json: AsJson = False) -> None:
    """List the installed workflows and the PIDs that they receive."""
    from makoflow.catalogue import Catalogue

    catalogue = Catalogue.installed()
    rows = [
        (
            name,
            catalogue.family_of[name].name,
            each.role,
            [message.name for message in each.receives],
            list(each.calls),
        )
        for name, each in catalogue.workflows.items()
    ]
    if as_json:
        print(
            json.dumps(
                [dict(zip(("name", "family", "role", "pids", "calls"), row, strict=True)) for row in rows]
            )
        )
        return
    for name, family, role, pids, calls in rows:
        print(
            f"{name:24} {family:8} {role:4} receives {', '.join(pids) or '-'};",
            f"calls {', '.join(calls) or '-'}",
        )
