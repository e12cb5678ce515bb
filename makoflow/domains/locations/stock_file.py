"""The CSV file of a party's stock, as rows. docs/locations.md describes its columns."""

import csv
import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from makoflow.formats.identifiers import is_eic, is_malo, is_melo, is_mp_id
from makoflow.fristen import Sparte

MAX_ROWS, MAX_BYTES = 1_000_000, 256 * 2**20
ALWAYS = date(1900, 1, 1)
NOBODY = "-"
ROLES = {"lf": "LF", "msb": "MSB", "nb": "NB", "uenb": "ÜNB", "grundversorger": "E/G"}
"""By column."""

_COLUMNS = ("malo", "melo", "von", "bis", "bilanzkreis", *ROLES)
_ALIASES = {
    "maloid": "malo",
    "marktlokation": "malo",
    "meloid": "melo",
    "messlokation": "melo",
    "lieferant": "lf",
    "messstellenbetreiber": "msb",
    "netzbetreiber": "nb",
    "ünb": "uenb",
    "\ufffdnb": "uenb",
}
_NO_TEXT = {
    b"PK\x03\x04": "a workbook (.xlsx or .ods)",
    b"\xd0\xcf\x11\xe0": "a workbook (.xls)",
    b"\xff\xfe": "UTF-16 text",
    b"\xfe\xff": "UTF-16 text",
}
_MIDNIGHT = r"(?:[ T]0?0:00(?::00(?:\.0+)?)?)?"
_DATES = (
    re.compile(rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{{4}}){_MIDNIGHT}", re.ASCII),
    re.compile(rf"(?P<year>\d{{4}})(-?)(?P<month>\d\d)\2(?P<day>\d\d){_MIDNIGHT}", re.ASCII),
)


class Fault(Struct, frozen=True, order=True):
    line: int
    cause: str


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
    """A fault of the file as a whole is the last thing that it yields."""
    if kind := next((kind for start, kind in _NO_TEXT.items() if data.startswith(start)), None):
        yield Fault(1, f"this is {kind}; save it as CSV")
        return
    if len(data) > MAX_BYTES:
        yield Fault(1, f"the file is larger than {MAX_BYTES >> 20} MiB")
        return
    readers: dict[str, Callable[[str], Any]] = {
        **dict.fromkeys(ROLES, _mp_id),
        "malo": _malo,
        "melo": _melo,
        "von": _von,
        "bis": _ende,
        "bilanzkreis": _eic if sparte == "strom" else _gas_bilanzkreis,
    }
    columns, count = list[str](), 0
    for record in _records(data):
        if isinstance(record, Fault):
            yield record
            return
        line, cells = record
        if not columns:
            columns = [_column(cell) for cell in cells]
            if causes := list(_header_faults(cells, columns)):
                yield from (Fault(line, cause) for cause in causes)
                return
        elif (count := count + 1) > MAX_ROWS:
            yield Fault(line, f"the file has more than {MAX_ROWS:,} rows")
            return
        else:
            yield _row(line, columns, cells, readers)
    if not count:
        yield Fault(1, "the file has no rows")


def _records(data: bytes) -> Iterator[tuple[int, list[str]] | Fault]:
    """Those that are not blank, each with the line on which it starts."""
    # Every value is ASCII, which UTF-8 and Windows-1252 share.
    lines = [each.decode("utf-8-sig", errors="replace") for each in data.splitlines(keepends=True)]
    first = next(filter(str.strip, lines), "")
    separator = re.search("[;,\t|]", first)
    if first.lstrip('"').startswith("sep="):
        lines[lines.index(first)] = ""
    reader = csv.reader(
        lines, delimiter=separator[0] if separator else ";", skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        yield Fault(line, f"this is no CSV from here on ({error}); look for a stray quotation mark")


def _column(cell: str) -> str:
    name = re.sub(r"[\s_-]", "", cell.lower())
    return _ALIASES.get(name, name)


def _header_faults(cells: list[str], columns: list[str]) -> Iterator[str]:
    known = f"the columns are {', '.join(_COLUMNS)}"
    if not set(columns).intersection(_COLUMNS):
        yield f"the first row must name the columns, but starts with {_shown(cells[0])}; {known}"
        return
    for index, (cell, column) in enumerate(zip(cells, columns, strict=True)):
        if column and column not in _COLUMNS:
            yield f"the column {_shown(cell)} is unknown; {known}"
        elif column and columns.index(column) < index:
            yield f"the column {column} is there twice"
    if "malo" not in columns:
        yield "the column malo is missing"


def _row(
    line: int, columns: list[str], cells: list[str], readers: dict[str, Callable[[str], Any]]
) -> Row | Fault:
    values, causes = dict[str, Any](), []
    for column, cell in zip_longest(columns, cells, fillvalue=""):
        if cell.startswith('="') and cell.endswith('"'):
            # How exports keep Excel from taking an ID for a number.
            cell = cell[2:-1]
        if not cell or (cell == NOBODY and column not in ROLES):
            causes += ["malo is empty"] if column == "malo" else []
        elif not column:
            causes.append(f"{_shown(cell)} stands in a column without a name")
        else:
            try:
                values[column] = readers[column](cell)
            except ValueError as error:
                causes.append(f"{column} {_shown(cell)} {error}")
    beginn, ende = values.get("von", ALWAYS), values.get("bis")
    if ende and ende <= beginn:
        causes.append("bis lies before von")
    if causes:
        return Fault(line, "; ".join(causes))
    holders = {role: values[column] for column, role in ROLES.items() if column in values}
    return Row(line, values["malo"], values.get("melo"), beginn, ende, values.get("bilanzkreis"), holders)


def _shown(cell: str) -> str:
    return repr(cell[:40])


def _not_an_id(cell: str, form: str) -> ValueError:
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+?\d+", cell):
        return ValueError("was shortened by Excel, which took it for a number; export the column as text")
    if re.fullmatch(r"\d+([.,]\d+)+", cell):
        return ValueError("is formatted as a number; export the column as text")
    return ValueError(f"is not {form}")


def _malo(cell: str) -> str:
    if is_malo(cell):
        return cell
    if re.fullmatch("[1-9][0-9]{10}", cell):
        raise ValueError("has a wrong check digit")
    raise _not_an_id(cell, "a MaLo-ID of 11 digits")


def _melo(cell: str) -> str:
    if not is_melo(cell):
        raise ValueError("is not a MeLo-ID of 33 capitals and digits")
    return cell


@lru_cache(maxsize=4096)
def _mp_id(cell: str) -> str:
    if cell != NOBODY and not is_mp_id(cell):
        raise _not_an_id(cell, "an MP-ID of 13 digits")
    return cell


def _eic(cell: str) -> str:
    if not is_eic(cell):
        raise ValueError("is not an EIC of 16 characters with the right check character")
    return cell


def _gas_bilanzkreis(cell: str) -> str:
    if not re.fullmatch("[0-9A-Za-z-]{1,35}", cell):
        raise ValueError("is not a code of up to 35 letters and digits")
    return cell


def _von(cell: str) -> date:
    if not ALWAYS.year <= (day := _day(cell)).year < 3000:
        raise ValueError("is not in the years 1900 to 2999")
    return day


def _ende(cell: str) -> date | None:
    """ERPs write an open end as 31.12.9999."""
    return None if _day(cell).year == date.max.year else _von(cell) + timedelta(days=1)


@lru_cache(maxsize=16384)
def _day(cell: str) -> date:
    if match := next(filter(None, (each.fullmatch(cell) for each in _DATES)), None):
        try:
            return date(int(match["year"]), int(match["month"]), int(match["day"]))
        except ValueError:
            raise ValueError("is no day of the calendar") from None
    if re.fullmatch(r"\d\d?\.\d\d?\.\d\d( .*)?", cell):
        raise ValueError("has a two-digit year; write all four digits")
    if re.fullmatch(r"\d{5}([.,]\d+)?", cell):
        raise ValueError("is Excel's number for a date; format the column as a date")
    raise ValueError("is not a date like 31.01.2027 or 2027-01-31")
