"""The CSV file that says how each MaLo is balanced. docs/mabis.md describes its columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from makoflow.domains.locations import cells
from makoflow.domains.locations.records import Bilanzierung, Bilanzierungen
from makoflow.domains.locations.stocks import MAX_ROWS_PER_LOCATION
from makoflow.formats.csv_table import Columns, Fault, FaultyFile, read_table
from makoflow.formats.quarter_hour_file import is_profile_name
from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN

_LEVELS = {
    **{f"E0{number}": f"E0{number}" for number in range(3, 10)},
    "HOES": "E03",
    "HS": "E04",
    "MS": "E05",
    "NS": "E06",
    "HOES/HS": "E07",
    "HS/MS": "E08",
    "MS/NS": "E09",
}
_AGGREGATORS = {"NB": "NB", "ÜNB": "ÜNB", "UENB": "ÜNB", "\ufffdNB": "ÜNB"}


def _one_of(choices: Mapping[str, str]) -> Callable[[str], str]:
    def read(cell: str) -> str:
        if cell.upper() not in choices:
            raise ValueError(f"is none of {' '.join(filter(str.isascii, choices))}")
        return choices[cell.upper()]

    return read


def _profil(cell: str) -> str:
    if not is_profile_name(cell):
        raise ValueError("is not a name of up to 35 letters and digits")
    return cell


def _prognose(cell: str) -> Decimal:
    if re.fullmatch(r"[1-9][0-9]{0,2}[.,][0-9]{3}", cell):
        raise ValueError("may be thousands or decimals; write it as a whole number, without a separator")
    if not re.fullmatch(r"[0-9]{1,9}(?:[.,][0-9]{1,3}0*)?", cell):
        raise ValueError("is not a number of kWh with up to three decimals and no thousands separator")
    return Decimal(cell.replace(",", "."))


_COLUMNS = Columns(
    readers={
        "malo": cells.malo,
        "von": cells.von,
        "zeitreihentyp": _one_of({each: each for each in ZEITREIHENTYPEN}),
        "bilanzierungsgebiet": cells.eic,
        "spannungsebene": _one_of(_LEVELS),
        "aggregation": _one_of(_AGGREGATORS),
        "profil": _profil,
        "prognose": _prognose,
    },
    required=("malo", "zeitreihentyp", "bilanzierungsgebiet"),
    aliases={**cells.MALO_ALIASES, "jahresprognose": "prognose", "jahresverbrauchsprognose": "prognose"},
)


def read_bilanzierungen(data: bytes, roles: Collection[str]) -> dict[str, Bilanzierungen]:
    """By MaLo. Raises `FaultyFile` with all the faults of the file."""
    usual: dict[str, Any] = {"aggregation": "ÜNB" if "ÜNB" in roles and "NB" not in roles else "NB"}
    found: dict[str, dict[date, Bilanzierung]] = defaultdict(dict)
    faults = []
    for row in read_table(data, _COLUMNS):
        if isinstance(row, Fault):
            faults.append(row)
            continue
        line, values = row
        own = found[values.pop("malo")]
        values["beginn"] = values.pop("von", cells.ALWAYS)
        given = Bilanzierung(**usual | values)
        faults += [Fault(line, cause) for cause in _faults(values)]
        if own.setdefault(given.beginn, given) != given:
            faults.append(Fault(line, "an earlier row has other data for this MaLo and day"))
        if len(own) > MAX_ROWS_PER_LOCATION:
            faults.append(Fault(line, f"its MaLo has more than {MAX_ROWS_PER_LOCATION:,} rows"))
    if faults:
        raise FaultyFile(faults)
    return {malo: Bilanzierungen([own[day] for day in sorted(own)]) for malo, own in found.items()}


def _faults(values: dict[str, Any]) -> Iterator[str]:
    typ = values["zeitreihentyp"]
    if not ZEITREIHENTYPEN[typ].is_metered:
        yield from (f"{typ} needs a {name}" for name in ("profil", "prognose") if name not in values)
    elif "profil" in values:
        yield f"{typ} is balanced by its meter values, and has no profil"
