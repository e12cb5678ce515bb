"""A message whose layout is sound, as typed fields."""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from makoflow.formats.dvgw.cases import ARTEN, CASES, NOMINT, PARTIES
from makoflow.formats.dvgw.checks import MOST_VALUES, Line, faults, too_large
from makoflow.formats.dvgw.fields import Dvgw, GasPosition
from makoflow.formats.dvgw.guides import MOST_POSITIONS
from makoflow.formats.dvgw.quantities import Period, bounds, day_of, packed
from makoflow.formats.findings import Finding
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, elements
from makoflow.fristen.calendar import DAY

_LIN = f"{SEGMENT}LIN{ELEMENT}"
_YEARS = range(2000, 2999)


def excess(text: str) -> Finding | None:
    """Told by counting, before any segment is looked at."""
    is_over = text.count(_LIN) > MOST_POSITIONS or text.count(f"{SEGMENT}QTY{ELEMENT}") > MOST_VALUES
    return too_large(1) if is_over else None


def read(text: str) -> tuple[Dvgw | None, list[Finding]]:
    """The message, or else its faults. The validator must have passed its layout."""
    head, *positions = text.split(_LIN)
    found: dict[str, Any] = {}
    for index, each in enumerate(head.split(SEGMENT)[1:], 1):
        [tag], *parts = elements(each)
        found[f"{tag}+{parts[0][0]}" if tag in ("DTM", "RFF") else tag] = parts, index

    def value(place: str) -> Any:
        return found[place][0][0][1] if place in found else None

    start, end = _period(value("DTM+Z01"))
    if start.year not in _YEARS or end.year not in _YEARS or (start, end) != _whole_days(start, end):
        cause = "DTM+Z01 must begin and end at 06:00 Berlin time, given in UTC, in a year from 2000 on"
        return None, [Finding("Z41", cause, "DTM+Z01", value("DTM+Z01"), segment=found["DTM+Z01"][1])]
    first, last = day_of(start), day_of(end) - DAY
    case = CASES[pid := int(value("RFF+Z13"))]
    # Elsewhere these references are surplus, and have not been checked.
    original = value("RFF+AGO") if case.format is NOMINT else None
    message = Dvgw(
        pid=pid,
        kategorie=found["BGM"][0][0][0],
        nummer=found["BGM"][0][1][0],
        datum=_instant(value("DTM+137")),
        gastag=first,
        letzter_gastag=None if last == first else last,
        clearingnummer=value("RFF+ANX") if case.is_clearing else None,
        original=original,
        original_datum=_instant(value("DTM+9")) if original else None,
        release=found["UNH"][0][1][4],
        positionen=[],
    )
    lines, segment = [], head.count(SEGMENT) + 1
    for number, each in enumerate(positions, 1):
        lines += _lines(number, segment, segments := each.split(SEGMENT))
        segment += len(segments)
    if findings := faults(message, lines, found["DTM+Z01"][1]):
        return None, findings
    return replace(
        message, positionen=[replace(each.position, mengen=packed(each.periods)) for each in lines]
    ), []


def _whole_days(start: datetime, end: datetime) -> tuple[datetime, datetime]:
    return bounds(day_of(start), day_of(end) - DAY)


def _lines(number: int, first: int, segments: list[str]) -> list[Line]:
    """One for each point and Zeitreihentyp in the LIN. `first` is the number of its segment."""
    fields: dict[str, Any] = {}
    groups: dict[tuple[Any, ...], list[Period]] = defaultdict(list)
    point: tuple[str | None, str | None] = None, None
    pending: list[Period] = []

    def close(zeitreihentyp: str | None) -> None:
        if pending:
            groups[*point, zeitreihentyp] += pending
            pending.clear()

    for index, each in enumerate(segments[1:], first + 1):
        tag, *parts = each.split(ELEMENT)
        values: Any = parts[0].split(COMPONENT)
        if tag == "DTM":
            beginn, ende = _period(values[1])
        elif tag == "QTY":
            art: Any = ARTEN[values[0]]
            pending.append(Period(art, beginn, ende, Decimal(values[1].replace(",", ".")), values[2], index))
        elif tag == "STS":
            close(values[0])
        elif tag == "LOC":
            close(None)
            point = (None, None) if values[0] == "Z99" else (parts[1].partition(COMPONENT)[0], values[0])
        elif tag == "IMD":
            fields["label"] = parts[2].partition(COMPONENT)[0]
        elif tag == "NAD":
            fields[PARTIES[values[0]]] = parts[1].partition(COMPONENT)[0]
    close(None)
    return [
        Line(
            number,
            GasPosition(punkt=punkt, punkt_art=art, zeitreihentyp=typ, mengen=[], **fields),
            each,
            first,
        )
        for (punkt, art, typ), each in groups.items()
    ]


def _instant(text: str) -> datetime:
    return datetime.fromisoformat(f"{text[:8]}T{text[8:]}").replace(tzinfo=UTC)


@lru_cache(maxsize=4096)
def _period(text: str) -> tuple[datetime, datetime]:
    return _instant(text[:12]), _instant(text[12:])
