"""CSV as German Excel opens it: semicolons and a decimal comma."""

import csv
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal

from makoflow.cli.terminal import printable


def cell(value: object) -> str:
    """Text that would be taken for a formula gets an apostrophe. Numbers keep their sign."""
    if isinstance(value, Decimal):
        return f"{value:f}".replace(".", ",")
    text = printable("" if value is None else str(value))
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def print_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(sys.stdout, delimiter=";", lineterminator="\n")
    writer.writerow(header)
    writer.writerows(map(cell, row) for row in rows)
