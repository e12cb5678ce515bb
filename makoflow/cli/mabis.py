"""`makoflow mabis`."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from makoflow.cli.options import (
    CONFIG_FILE,
    DATA_DIR,
    AsJson,
    ConfigFile,
    Database,
    DataDir,
    OwnParty,
    group,
    read_csv,
)
from makoflow.cli.projections import show_progress
from makoflow.cli.spreadsheet import print_csv
from makoflow.cli.terminal import printable
from makoflow.errors import Refusal

if TYPE_CHECKING:
    from makoflow.processors.installation import Installation
    from makoflow.projections.mabis.ledger import Ledger, Series
    from makoflow.streams.task import Cluster

mabis = group("Summenzeitreihen: show, export, file, trace and compare them, and price a Bilanzkreis.")

MonthName = Annotated[str, typer.Argument(metavar="MONTH", help="Such as 2026-12.")]
SeriesName = Annotated[
    str, typer.Argument(metavar="SERIES", help="A Zählpunkt, or another name from `show`.")
]
Which = Annotated[str, typer.Option("--version", help="A version's number or time, or `now`.")]

_SHOWN = 20


class _Open(NamedTuple):
    ledger: Ledger
    installation: Installation
    cluster: Cluster


@contextmanager
def _opened(month: str, party: str | None, url: str | None, config: Path, data_dir: Path) -> Iterator[_Open]:
    """With all events in the sums that there are at this moment."""
    from makoflow.projections.mabis.ledger import Ledger
    from makoflow.projections.mabis.months import month_named
    from makoflow.runtime.cluster import connect, load_installation
    from makoflow.runtime.host import configure_logging
    from makoflow.runtime.imports import importing_party
    from makoflow.runtime.projections import MABIS, catch_up, database, load

    configure_logging(logging.WARNING)  # or a complaint while catching up would be among the rows
    installation, named = load_installation(config, partners=False), month_named(month)
    owner, url = importing_party(installation, party), url or installation.config.database.url
    with connect(installation, data_dir, create=False) as cluster, database(MABIS, data_dir, url) as engine:
        show_progress(MABIS, catch_up(load(MABIS), cluster, engine))
        with engine.connect() as connection:
            yield _Open(Ledger(connection, owner.mp_id, named), installation, cluster)


def _times(ledger: Ledger) -> list[str]:
    from makoflow.projections.mabis.months import start_of

    return [
        start_of(each).isoformat(timespec="minutes") for each in range(ledger.month.first, ledger.month.end)
    ]


@mabis.command()
def show(
    month: MonthName,
    as_json: AsJson = False,
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Show each series of a month with its versions, and the values that enter no sum."""
    with _opened(month, party, database, config, data_dir) as (ledger, _, _):
        rows, left_out = list(map(ledger.summary, ledger.series)), ledger.settlement.left_out()
        if as_json:
            listed = [{"location": location, "cause": cause} for location, cause in left_out]
            print(json.dumps({"series": rows, "left_out": listed}, default=str))
            return
        print(f"{month} has {ledger.month.size} quarter hours and {len(rows)} series")
        for row in rows:
            figure = "lacks values" if row["kwh"] is None else f"{row['kwh']:,} kWh"
            summed = "" if row["malos"] is None else f"  {row['malos']:,} MaLos  {figure}"
            print(printable("  ".join(filter(None, (row["name"], row["art"], row["partner"]))) + summed))
            for number, each in enumerate(row["versions"], 1):
                status = " ".join(filter(None, (each["status"], each["check"])))
                print(f"  version {number}  {each['version']}  {each['kwh']:,} kWh  {status}")
        for location, cause in islice(left_out, _SHOWN):
            print(printable(f"in no sum: {location}: {cause}"))
        if more := sum(1 for _ in left_out):
            print(f"and {more:,} more, which --json lists")


@mabis.command()
def gaps(
    month: MonthName,
    series: SeriesName,
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Print, as CSV, every MaLo and interval that a series lacks."""
    from makoflow.projections.mabis.months import start_of

    with _opened(month, party, database, config, data_dir) as (ledger, _, _):
        found = ledger.settlement.gaps(ledger.selection(ledger.named(series)))
        rows = (
            (malo, *(start_of(at).isoformat(timespec="minutes") for at in span), why)
            for malo, *span, why in found
        )
        print_csv(("malo", "beginn", "ende", "cause"), rows)


@mabis.command()
def export(
    month: MonthName,
    series: Annotated[
        list[str] | None, typer.Argument(metavar="[SERIES]...", help="By default, all.")
    ] = None,
    version: Which = "now",
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Print series as CSV, with a row for each quarter hour. Nothing is printed if one lacks a value."""
    with _opened(month, party, database, config, data_dir) as (ledger, _, _):
        chosen = (
            list(map(ledger.named, series)) if series else [each for each in ledger.series if each.selection]
        )
        columns, times = [ledger.values(each, version) for each in chosen], _times(ledger)
        rows = (
            (each.name, time, value)
            for each, values in zip(chosen, columns, strict=True)
            for time, value in zip(times, values, strict=True)
        )
        print_csv(("series", "beginn", "kwh"), rows)


@mabis.command()
def file(
    month: MonthName,
    series: Annotated[
        list[str] | None, typer.Argument(metavar="[ZÄHLPUNKT]...", help="By default, all.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Even if unchanged, empty or in doubt.")] = False,
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Send a new version of each series that has changed. Exit 1 if any MaLo stays unfiled."""
    failed = False
    with _opened(month, party, database, config, data_dir) as opened:
        ledger = opened.ledger
        ours = [each for each in ledger.series if each.selection and each.zaehlpunkt and each.zaehlpunkt.own]
        if not (chosen := list(map(ledger.named, series)) if series else ours):
            raise Refusal("series_unknown", f"{ledger.party} has no active Zählpunkt of its own in {month}")
        for each in chosen:
            try:
                print(printable(f"{each.name}: {_file(opened, each, force)}"))
            except Refusal as refusal:
                failed = True
                print(*map(printable, f"{each.name}: {refusal}".splitlines()), sep="\n", file=sys.stderr)
        roles = opened.installation.parties[ledger.party].roles
        for each in () if series else ledger.series:
            if not each.zaehlpunkt and each.selection and each.selection.aggregation in roles:
                failed = True
                print(printable(f"{each.name}: no active Zählpunkt takes these MaLos"), file=sys.stderr)
        if count := sum(1 for _ in ledger.settlement.left_out()):
            print(f"warning: `makoflow mabis show` lists {count:,} inputs that enter no sum", file=sys.stderr)
    raise typer.Exit(failed)


def _file(opened: _Open, series: Series, force: bool) -> str:
    from makoflow.domains.mabis.filing import Builder
    from makoflow.runtime import calls

    if not (fields := opened.ledger.filing(series, force=force)):
        return "unchanged since its last version"
    return f"filed in {calls.start(opened.installation, opened.cluster, Builder.name, fields).process}"


@mabis.command()
def trace(
    month: MonthName,
    series: SeriesName,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="A quarter hour, and not the month.")] = None,
    version: Which = "now",
    as_json: Annotated[bool, typer.Option("--json", help="Print the entries of a clearing list.")] = False,
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Print, as CSV, the MaLos behind a series and the messages behind their values."""
    from makoflow.projections.mabis.ledger import posten

    with _opened(month, party, database, config, data_dir) as (ledger, _, _):
        named, span = ledger.named(series), _quarter_hour(at, ledger) if at else None
        shares = ledger.shares(named, version, span)
        if as_json:
            ledger.values(named, version)
            print(json.dumps({"posten": [posten(each, named.zaehlpunkt) for each in shares]}, default=str))
            return
        rows = (
            (
                each.location,
                each.group.lf,
                each.group.bilanzkreis,
                each.kwh,
                each.missing,
                " ".join(each.sources),
            )
            for each in shares
        )
        print_csv(("malo", "lf", "bilanzkreis", "kwh", "missing", "messages"), rows)


def _quarter_hour(text: str, ledger: Ledger) -> tuple[int, int]:
    from makoflow.fristen import BERLIN
    from makoflow.projections.mabis.months import SECONDS

    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("--at must be a time like 2026-12-24T18:15") from None
    readings = {
        (given if given.tzinfo else given.replace(tzinfo=BERLIN, fold=fold)).timestamp() for fold in (0, 1)
    }
    quarter, rest = divmod(min(readings), SECONDS)
    if len(readings) > 1:
        raise typer.BadParameter("the clock changes at that time, so --at needs an offset such as +01:00")
    if rest or not ledger.month.first <= quarter < ledger.month.end:
        raise typer.BadParameter(f"--at must be the start of a quarter hour in {ledger.month.name}")
    return int(quarter), int(quarter) + 1


@mabis.command()
def compare(
    month: MonthName,
    series: SeriesName,
    old: Annotated[str, typer.Argument(help="A version's number or time, or `now`.")],
    new: Annotated[str, typer.Argument()] = "now",
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Print, as CSV, the MaLos and the quarter hours in which two versions differ."""
    with _opened(month, party, database, config, data_dir) as (ledger, _, _):
        named = ledger.named(series)
        pairs = zip(_times(ledger), ledger.values(named, old), ledger.values(named, new), strict=True)
        rows = [
            *(("malo", *each) for each in ledger.moved(named, old, new)),
            *(("quarter hour", time, before, after) for time, before, after in pairs if before != after),
        ]
        print_csv(("kind", "name", "old", "new", "change"), ((*row, row[3] - row[2]) for row in rows))


@mabis.command()
def balance(
    month: MonthName,
    bilanzkreis: str,
    fahrplan: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="kWh bought, or below zero sold, by quarter hour.")
    ] = None,
    regelzone: Annotated[str | None, typer.Option(metavar="EIC", help="If it is in several.")] = None,
    party: OwnParty = None,
    database: Database = None,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Print, as CSV, a Bilanzkreis's balance and what it is worth at the BIKO's prices."""
    from makoflow.projections.mabis import balance as pricing

    with _opened(month, party, database, config, data_dir) as (ledger, _, _):
        schedule = pricing.read_schedule(read_csv(fahrplan), ledger.month) if fahrplan else None
        result = pricing.balance(
            ledger.connection, ledger.party, ledger.month, bilanzkreis, regelzone, schedule
        )
        columns: list[Any] = [_times(ledger), result.kwh, result.prices, result.euros]
        print_csv(("beginn", "kwh", "eur_per_mwh", "eur"), zip(*columns, strict=True))
    for each in result.versions:
        print(printable(f"{each.zaehlpunkt}: version {each.version}, {each.status}"), file=sys.stderr)
    euros = sum(result.euros, Decimal(0)).quantize(Decimal("0.01"), ROUND_HALF_UP)
    print(f"{sum(result.kwh):,} kWh, {euros:,} EUR; above zero, the BIKO pays", file=sys.stderr)
