"""What a sentence says of a value: which codes, which form, how large, how late."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec import Struct

from makoflow.fristen.calendar import berlin_day, berlin_time

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt, "≤": operator.le, "<=": operator.le, "nicht größer": operator.le,
    ">": operator.gt, "≥": operator.ge, ">=": operator.ge, "=": operator.eq, "≠": operator.ne,
}  # fmt: skip
LOCATIONS = {
    "Marktlokation": "[0-9]{11}",
    "Messlokation": ".{33}",
    "Zählpunktbezeichnung": ".{33}",
    "Netzlokation": "E.{10}",
    "Steuerbaren Ressource": "C.{10}",
}
# OBIS is A-B:C.D.E. C is the quantity, D how it is measured, E the tariff.
OBIS_KINDS = {
    "Wirkarbeit und kumuliert": r"1-\d+:[12]\.9\.\d+",
    "Wirkarbeit und 1/4 Stunde": r"1-\d+:[12]\.29\.\d+",
    "Wirkarbeit und höchste 1/4 Stunde im Monat": r"1-\d+:[12]\.6\.\d+",
    "Blindarbeit": r"1-\d+:[3-8]\.\d+\.\d+",
    "Energiemenge": r"1-\d+:\d+\.9\.\d+",
    "Zählerstand": r"1-\d+:\d+\.8\.\d+",
}
OBIS_WITH_ZAEHLZEIT = r".*\.(?:[1-9]|[1-5]\d|6[0-2])"
_NUMBER = re.compile("-?[0-9]+(?:[.,][0-9]+)?")


class Predicate(Struct, frozen=True):
    holds: Callable[[str], object]
    codes: frozenset[str] | None = None
    """If it is a plain list."""
    element: str | None = None
    """If it makes sense for one data element only."""
    compares: bool = False
    """Without a value to compare, the answer is unknown."""


def one_of(text: str) -> Predicate:
    """`A01/A02`, or OBIS codes whose `b` and `e` stand for any channel and tariff."""
    codes = items(text)
    if any(re.search(r"[-.][be]\b", code) for code in codes):
        return like("|".join(re.sub(r"\b[be]\b", r"\\d+", re.escape(code)) for code in codes))
    return Predicate(frozenset(codes).__contains__, frozenset(codes))


def items(text: str) -> list[str]:
    """In `1-08-1/2/3`, a bare number replaces the last part of the code before it."""
    codes: list[str] = []
    for item in re.split("/|, | oder ", text.replace("?", "")):
        shortened = item.isdigit() and codes and "-" in codes[-1]
        codes.append(f"{codes[-1].rpartition('-')[0]}-{item}" if shortened else item)
    return codes


def like(pattern: str, element: str | None = None) -> Predicate:
    return Predicate(re.compile(pattern).fullmatch, element=element)


def digit_groups(text: str) -> str:
    """`n1-n2` as a pattern."""
    return re.sub("n([0-9]+)", r"[0-9]{\1}", text)


def compared(sign: str, bound: str) -> Predicate:
    """`bound` is a Berlin date, a time in format 303, or a number."""
    compare = COMPARISONS[sign]
    if day := re.fullmatch(r"([0-9]+)\.([0-9]+)\.([0-9]{4})", bound):
        bound = day_start(date(int(day[3]), int(day[2]), int(day[1]))) + "+00"
    if limit := instant(bound.replace("?", "")):
        return Predicate(lambda value: (at := instant(value)) and compare(at, limit), None, "2380", True)
    size = Decimal(bound)
    return Predicate(lambda value: (it := number(value)) is not None and compare(it, size), compares=True)


def number(value: str) -> Decimal | None:
    return Decimal(value.replace(",", ".")) if _NUMBER.fullmatch(value) else None


def instant(value: str | None) -> str:
    """A time in format 303 or 304 as CCYYMMDDHHMM in UTC, which sorts as text. Empty for anything else."""
    if not value or len(value) not in (15, 17):
        return ""
    if value.endswith("+00"):
        return value[:12]
    try:
        return f"{datetime.fromisoformat(f'{value[:8]}T{value[8:]}').astimezone(UTC):%Y%m%d%H%M}"
    except ValueError, OverflowError:
        return ""


@lru_cache(maxsize=1024)
def day_of(at: str) -> date | None:
    """The Berlin date of an `instant`."""
    return berlin_day(datetime.fromisoformat(f"{at[:8]}T{at[8:]}Z")) if "1901" < at < "3000" else None


@lru_cache(maxsize=1024)
def day_start(day: date) -> str:
    return f"{berlin_time(day).astimezone(UTC):%Y%m%d%H%M}"
