"""What the MaBiS processes have recorded: Zählpunkte, the versions of their series, transfers, prices."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, insert, select

from makoflow.formats.messages.mscons import MessLokation, MessRegister, MessReihe
from makoflow.formats.messages.mscons_series import integers
from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN
from makoflow.process_ids import ProcessId
from makoflow.projections.mabis.members import Group
from makoflow.projections.mabis.months import Month, quarter_of
from makoflow.projections.mabis.tables import FACTS
from makoflow.projections.projection import Stored

_ZAEHLPUNKT, _VERSION, _STATUS, _PRICES, _TRANSFER = "zaehlpunkt", "version", "status", "prices", "transfer"
EVENTS = {
    **dict.fromkeys(("ZaehlpunktActivated", "ZaehlpunktDeactivated", "ZaehlpunktRestored"), _ZAEHLPUNKT),
    **dict.fromkeys(("SeriesFiled", "SeriesReceived"), _VERSION),
    "SeriesStatusChanged": _STATUS,
    "PricesRecorded": _PRICES,
    "TransferRecorded": _TRANSFER,
}

# For each kind that is a sum of MaLos: who aggregates them, and what it is grouped by besides the type.
_GROUPED_BY = {
    "BK-SZR-A": ("NB", "bilanzierungsgebiet bilanzkreis"),
    "BK-SZR-B-RZ": ("ÜNB", "bilanzkreis"),
    "BK-SZR-B-BG": ("ÜNB", "bilanzierungsgebiet bilanzkreis"),
    "BG-SZR-B": ("ÜNB", "bilanzierungsgebiet spannungsebene"),
    "LF-SZR-A": ("NB", "bilanzierungsgebiet bilanzkreis lf"),
    "LF-SZR-B-RZ": ("ÜNB", "bilanzkreis lf"),
    "LF-SZR-B-BG": ("ÜNB", "bilanzierungsgebiet bilanzkreis lf"),
}


def keep(connection: Connection, events: Sequence[Stored]) -> None:
    rows = [
        {
            "party": each.process.party,
            "kind": EVENTS[each.type],
            "month": each.event.body.get("monat", ""),
            "process": str(each.process),
            "sequence": each.event.sequence,
            "body": msgspec.msgpack.encode(each.event.body),
        }
        for each in events
        if each.type in EVENTS
    ]
    if rows:
        connection.execute(insert(FACTS), rows)


def _read[T](
    connection: Connection, party: str, kind: str, month: str, shape: type[T]
) -> Iterator[tuple[str, T]]:
    query = select(FACTS.c.process, FACTS.c.body).order_by(FACTS.c.process, FACTS.c.sequence)
    for process, body in connection.execute(query.filter_by(party=party, kind=kind, month=month)).all():
        yield process, msgspec.msgpack.decode(body, type=shape)


class Beschreibung(Struct, frozen=True):
    beginn: date
    art: str | None
    regelzone: str
    zeitreihentyp: str
    bilanzierungsgebiet: str | None
    bilanzkreis: str | None
    bilanzkreis_von: str | None
    spannungsebene: str | None
    umspannung: str | None
    obis: list[str]


class _Zeitraum(Struct, frozen=True):
    beginn: date
    ende: date | None


class _Changed(Struct, frozen=True):
    zaehlpunkt: str
    partner: str
    own: bool
    beschreibung: Beschreibung | None
    zeitraeume: list[_Zeitraum]


class Zaehlpunkt(Struct, frozen=True):
    id: str
    party: str
    partner: str
    own: bool
    """We build its series."""
    beschreibung: Beschreibung

    @property
    def selection(self) -> Group | None:
        """None unless its series is a sum of MaLos."""
        said = self.beschreibung
        if said.art not in _GROUPED_BY or said.zeitreihentyp not in ZEITREIHENTYPEN:
            return None
        aggregation, names = _GROUPED_BY[said.art]
        values = {
            "bilanzierungsgebiet": said.bilanzierungsgebiet,
            "bilanzkreis": said.bilanzkreis,
            "spannungsebene": said.umspannung or said.spannungsebene,
            "lf": self.partner if self.own else self.party,
        }
        keys = {name: values[name] for name in names.split()}
        return Group(said.zeitreihentyp, aggregation=aggregation, **keys) if all(keys.values()) else None


def zaehlpunkte(connection: Connection, party: str, month: Month) -> list[Zaehlpunkt]:
    """Those that are active in the month, once for each partner."""
    periods, found = {}, {}
    for _, each in _read(connection, party, _ZAEHLPUNKT, "", _Changed):
        periods[key := (each.zaehlpunkt, each.partner)] = each.zeitraeume
        if each.beschreibung and quarter_of(each.beschreibung.beginn) < month.end:
            found[key] = Zaehlpunkt(each.zaehlpunkt, party, each.partner, each.own, each.beschreibung)

    def meets(period: _Zeitraum) -> bool:
        return quarter_of(period.beginn) < month.end and (
            not period.ende or month.first < quarter_of(period.ende)
        )

    return [each for key, each in sorted(found.items()) if any(map(meets, periods[key]))]


class Version(Struct, frozen=True):
    zaehlpunkt: str
    version: str
    status: str
    obis: str
    reihe: MessReihe
    weitere: list[MessRegister]
    digest: str | None = None
    """Only one that we have filed has it."""
    partner: str = ""
    check: str | None = None

    @property
    def counts(self) -> bool:
        return self.status not in ("refused", "failed")


def kwh(reihe: MessReihe) -> list[Decimal]:
    zeros = max(0, 3 - reihe.scale)
    return [Decimal(f"{each * 10**zeros}E-{reihe.scale + zeros}") for each in integers(reihe.values)]


class _Status(Struct, frozen=True):
    version: str
    status: str
    check: str | None


def versions(connection: Connection, party: str, month: Month) -> list[Version]:
    """From the oldest on, each with its present status."""
    latest = {
        (process, each.version): each
        for process, each in _read(connection, party, _STATUS, month.name, _Status)
    }
    found = []
    for process, each in _read(connection, party, _VERSION, month.name, Version):
        status = latest.get((process, each.version), each)
        partner = ProcessId.parse(process).partner
        found.append(replace(each, partner=partner, status=status.status, check=status.check))
    return sorted(found, key=lambda each: each.version)


class Transfer(Struct, frozen=True):
    version: str
    pid: int
    lokation: MessLokation


def transfers(connection: Connection, party: str, month: Month, senders: Collection[str]) -> list[Transfer]:
    """From the oldest on, with any that may belong to other months."""
    found = [
        each
        for name in (month.name, "")
        for process, each in _read(connection, party, _TRANSFER, name, Transfer)
        if ProcessId.parse(process).partner in senders
    ]
    return sorted(found, key=lambda each: each.version)


class Preis(Struct, frozen=True):
    beginn: datetime
    ende: datetime
    preis: Decimal


class _Prices(Struct, frozen=True):
    version: str
    regelzone: str
    preise: list[Preis]


def prices(connection: Connection, party: str, month: Month, regelzone: str) -> list[Preis]:
    sheets = [each for _, each in _read(connection, party, _PRICES, month.name, _Prices)]
    ours = sorted((each for each in sheets if each.regelzone == regelzone), key=lambda each: each.version)
    return ours[-1].preise if ours else []
