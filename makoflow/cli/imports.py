"""`makoflow import`."""

import sys
from contextlib import closing
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from makoflow.cli.options import CONFIG_FILE, DATA_DIR, ConfigFile, DataDir, group
from makoflow.errors import SetupError

imports = group("Load what a party already has.")

_PROGRESS_SECONDS = 5


@imports.command()
def locations(
    file: Annotated[Path, typer.Argument(metavar="FILE.csv")],
    party: Annotated[
        str | None, typer.Option(metavar="MP_ID", help="Whose stock it is, if there are several parties.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only check the file. This needs no Kafka.")] = False,
    config: ConfigFile = CONFIG_FILE,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Load a party's MaLos and MeLos, and check inbound messages against them from then on.

    One row per MaLo and supply period, with the column malo and any of melo, von, bis (the last day of
    supply), lf, bilanzkreis, msb, nb, uenb and grundversorger.
    """
    from makoflow.domains.locations.stock_file import MAX_BYTES
    from makoflow.domains.locations.stocks import read_stocks
    from makoflow.runtime.cluster import connect, load_installation
    from makoflow.runtime.imports import Import, importing_party

    installation = load_installation(config, partners=False)
    owner = importing_party(installation, party)
    try:
        with file.open("rb") as source:
            data = source.read(MAX_BYTES + 1)
    except OSError as error:
        raise SetupError("file_unreadable", f"cannot read {file}: {error.strerror}") from error
    stocks = read_stocks(data, owner.mp_id, owner.roles, owner.serves)
    for warning in stocks.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    total = len(stocks.by_location)
    summary = f"{total:,} locations of {owner.mp_id} in {stocks.rows:,} rows"
    if check:
        print(f"checked {summary}; nothing is imported")
        return
    with (
        connect(installation, data_dir, create=False) as cluster,
        closing(Import(cluster, owner.mp_id, stocks.by_location)) as job,
    ):
        print("The import is stored. The workers finish it even if you stop waiting.", file=sys.stderr)
        shown = monotonic()
        while not job.complete:
            job.follow(0.5)
            if monotonic() - shown > _PROGRESS_SECONDS:
                shown = monotonic()
                print(f"{job.done:,} of {total:,} locations", file=sys.stderr)
    print(f"imported {summary}")
