"""The CSV file of a party's stock, as rows. docs/locations.md describes its columns."""

from collections.abc import Callable, Iterator
from datetime import date
from typing import Any

from msgspec import Struct

from makoflow.domains.locations import cells
from makoflow.formats.csv_table import Columns, Fault, read_table
from makoflow.fristen import Sparte

ROLES = {"lf": "LF", "msb": "MSB", "nb": "NB", "uenb": "ÜNB", "grundversorger": "E/G"}
"""By column."""

_ALIASES = {
    **cells.MALO_ALIASES,
    "meloid": "melo",
    "messlokation": "melo",
    "lieferant": "lf",
    "messstellenbetreiber": "msb",
    "netzbetreiber": "nb",
    "ünb": "uenb",
    "\ufffdnb": "uenb",
}


class Row(Struct, frozen=True):
    line: int
    malo: str
    melo: str | None
    beginn: date
    ende: date | None
    """The day after `bis`."""
    bilanzkreis: str | None
    holders: dict[str, str]
    """Per role that the row fills in, an MP-ID or `NOBODY`."""


def read_rows(data: bytes, sparte: Sparte) -> Iterator[Row | Fault]:
    readers: dict[str, Callable[[str], Any]] = {
        "malo": cells.malo,
        "melo": cells.melo,
        "von": cells.von,
        "bis": cells.ende,
        "bilanzkreis": cells.eic if sparte == "strom" else cells.gas_bilanzkreis,
        **dict.fromkeys(ROLES, cells.mp_id),
    }
    for row in read_table(data, Columns(readers=readers, required=["malo"], aliases=_ALIASES, dashed=ROLES)):
        if isinstance(row, Fault):
            yield row
            continue
        line, values = row
        beginn, ende = values.get("von", cells.ALWAYS), values.get("bis")
        holders = {role: values[column] for column, role in ROLES.items() if column in values}
        if ende and ende <= beginn:
            yield Fault(line, "bis lies before von")
        else:
            yield Row(
                line, values["malo"], values.get("melo"), beginn, ende, values.get("bilanzkreis"), holders
            )
