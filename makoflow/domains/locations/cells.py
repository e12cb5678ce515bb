"""The cells of an import. Each reader raises a `ValueError` that says what is wrong with one."""

import re
from datetime import date, timedelta
from functools import lru_cache

from makoflow.formats.csv_table import NOBODY
from makoflow.formats.identifiers import is_eic, is_malo, is_melo, is_mp_id

ALWAYS = date(1900, 1, 1)
MALO_ALIASES = {"maloid": "malo", "marktlokation": "malo"}

_MIDNIGHT = r"(?:[ T]0?0:00(?::00(?:\.0+)?)?)?"
_DATES = (
    re.compile(rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{{4}}){_MIDNIGHT}", re.ASCII),
    re.compile(rf"(?P<year>\d{{4}})(-?)(?P<month>\d\d)\2(?P<day>\d\d){_MIDNIGHT}", re.ASCII),
)


def _not_an_id(cell: str, form: str) -> ValueError:
    if re.fullmatch(r"\d([.,]\d+)?[Ee]\+?\d+", cell):
        return ValueError("was shortened by Excel, which took it for a number; export the column as text")
    if re.fullmatch(r"\d+([.,]\d+)+", cell):
        return ValueError("is formatted as a number; export the column as text")
    return ValueError(f"is not {form}")


def malo(cell: str) -> str:
    if is_malo(cell):
        return cell
    if re.fullmatch("[1-9][0-9]{10}", cell):
        raise ValueError("has a wrong check digit")
    raise _not_an_id(cell, "a MaLo-ID of 11 digits")


def melo(cell: str) -> str:
    if not is_melo(cell):
        raise ValueError("is not a MeLo-ID of 33 capitals and digits")
    return cell


@lru_cache(maxsize=4096)
def mp_id(cell: str) -> str:
    if cell != NOBODY and not is_mp_id(cell):
        raise _not_an_id(cell, "an MP-ID of 13 digits")
    return cell


def eic(cell: str) -> str:
    if not is_eic(cell):
        raise ValueError("is not an EIC of 16 characters with the right check character")
    return cell


def gas_bilanzkreis(cell: str) -> str:
    if not re.fullmatch("[0-9A-Za-z-]{1,35}", cell):
        raise ValueError("is not a code of up to 35 letters and digits")
    return cell


def von(cell: str) -> date:
    if not ALWAYS.year <= (day := _day(cell)).year < 3000:
        raise ValueError("is not in the years 1900 to 2999")
    return day


def ende(cell: str) -> date | None:
    """ERPs write an open end as 31.12.9999."""
    return None if _day(cell).year == date.max.year else von(cell) + timedelta(days=1)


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
