"""Shape G for an MSCONS whose key is what it is of, and from when."""

from collections.abc import Iterator
from datetime import date, timedelta

from msgspec.structs import asdict

from makoflow.domains.shapes.chart import Row
from makoflow.domains.shapes.versions import Added, Entry, Register, version_at, versioned
from makoflow.formats.messages.mscons import MessLokation, Mscons, values_of
from makoflow.fristen import berlin_day

VALID = "valid"

_SECOND = timedelta(seconds=1)


def first_day_of(lokation: MessLokation) -> date | None:
    starts = (next(values_of(each), (None,))[0] for each in lokation.register)
    start = lokation.beginn or next(starts, None)
    return lokation.gueltig_ab or (berlin_day(start) if start else None)


class TransferRecorded(Added, frozen=True, kw_only=True):
    """Energy that the BIKO moves from one Bilanzkreis to another."""

    pid: int
    monat: str
    """Empty unless its period lies within one."""
    lokation: MessLokation


def _month_of(lokation: MessLokation) -> str:
    if not (lokation.beginn and lokation.ende):
        return ""
    first, last = (f"{berlin_day(each):%Y-%m}" for each in (lokation.beginn, lokation.ende - _SECOND))
    return first if first == last else ""


def time_series(row: Row, into: type[Register], status: str = VALID, *, transfers: bool = False) -> Row:
    """Where the message has no version, its date stands in. Only `transfers` have their values entered."""

    def entries(message: Mscons) -> Iterator[Entry]:
        for each in message.lokationen:
            if version := each.version or message.datum:
                subject = (each.meldepunkt, each.bilanzkreis_an, each.bilanzkreis_von, each.zeitreihentyp)
                media = sorted({register.obis or "" for register in each.register})[:4]
                entry = Added(version=version_at(version), status=status, location=each.meldepunkt)
                if transfers:
                    pid = message.pid or 0
                    entry = TransferRecorded(**asdict(entry), pid=pid, monat=_month_of(each), lokation=each)
                yield (message.pid, *subject, *media, first_day_of(each)), entry

    return versioned(row, into, entries)
