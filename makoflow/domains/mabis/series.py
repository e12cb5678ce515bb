"""What builder, BIKO and checker share of a Summenzeitreihe's month: its streams, events and state."""

import re
from datetime import date, datetime
from hashlib import blake2b
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.answer_codes import TREES
from makoflow.domains.mabis.kinds import Art, Ebene, Kind
from makoflow.domains.shapes.versions import Added, Checked, StatusChanged, Version, Versions, version_at
from makoflow.errors import Refusal
from makoflow.formats.messages import Mscons, Zeitreihenstatus
from makoflow.formats.messages.mscons import MessRegister, MessReihe
from makoflow.formats.values import to_the_minute
from makoflow.process_ids import ProcessId
from makoflow.workflow import Context

SENT, RECEIVED, REFUSED, CONFIRMED, DISPUTED = "sent", "received", "refused", "confirmed", "disputed"
PRUEFDATEN, ABRECHNUNGSDATEN, ABRECHNUNGSDATEN_KBKA = (
    "pruefdaten",
    "abrechnungsdaten",
    "abrechnungsdaten_kbka",
)
ABGERECHNET, ABGERECHNET_KBKA = "abgerechnet", "abgerechnet_kbka"

DATENSTATUS = {
    "A02": PRUEFDATEN,
    "A01": ABRECHNUNGSDATEN,
    "A04": ABRECHNUNGSDATEN_KBKA,
    "A03": ABGERECHNET,
    "A06": ABGERECHNET_KBKA,
}
"""By code, in the only order in which a version can have them."""
VERDICTS = {"Z07": CONFIRMED, "Z08": DISPUTED}
MONTH = "zeitreihe"
"""The kind of stream in which a month's versions arrive, or are forwarded."""

_REFUSALS_OF_A_CHECKER = {"late": "A01", "inactive": "A02", "repeated": "A03", "lower": "A04"}
_REFUSALS_OF_THE_BIKO = _REFUSALS_OF_A_CHECKER | {"early": "A03", "repeated": "A04", "lower": "A05"}
_REFUSALS_OF_AN_NZR = _REFUSALS_OF_A_CHECKER | {"early": "A05"}
_RANKS = {status: rank for rank, status in enumerate(DATENSTATUS.values(), 1)}


class SeriesAdded(Added, frozen=True, kw_only=True):
    zaehlpunkt: str
    monat: str
    art: Art | None
    """None where the Zählpunkt is unknown."""
    obis: str
    reihe: MessReihe
    """kWh for each quarter hour of the month."""
    weitere: list[MessRegister] = []
    """The other direction, in a series that has both."""


class SeriesFiled(SeriesAdded, frozen=True, kw_only=True):
    digest: str
    nummer: str | None = None
    """Of its message."""


class SeriesReceived(SeriesAdded, frozen=True, kw_only=True):
    pass


class SeriesRefused(Struct, frozen=True, kw_only=True):
    """We have refused a version unchecked, and it does not count."""

    zaehlpunkt: str
    monat: str
    version: str
    reason: str
    code: str | None = None
    tree: str | None = None


class SeriesStatusChanged(Struct, frozen=True, kw_only=True):
    """Where a version stands now, and the code that has brought it there."""

    zaehlpunkt: str
    monat: str
    version: str
    status: str
    check: str | None = None
    code: str | None = None
    tree: str | None = None


class CheckRefused(Struct, frozen=True, kw_only=True):
    """The BIKO has refused a Prüfmitteilung, which so has no effect."""

    version: str
    code: str
    tree: str | None


class CheckHeld(Struct, frozen=True, kw_only=True):
    """A Prüfmitteilung and its receipt. As an event, it waits until the ERP names the Aggregationsebene."""

    version: str
    pruefstatus: str
    code: str | None
    tree: str | None
    at: datetime


class MonthClosed(Struct, frozen=True):
    """The last window has closed. As a command, it asks for itself as an event."""


class Offered(Struct, frozen=True, kw_only=True):
    """A series, with what the Zählpunkt's stream knows of it."""

    message: Mscons
    art: Art | None = None
    active: bool = False
    activated: date | None = None
    """The day on which it was activated, if that was done here."""
    pruefer: str | None = None


class Month(Struct, frozen=True, kw_only=True):
    zaehlpunkt: str = ""
    monat: str = ""
    art: Art | None = None
    versions: Versions = Versions()
    ahead: dict[str, str] = {}
    """The Datenstatus of each version that has not yet arrived."""
    filed: dict[str, str] = {}
    """At the builder, each version by the number of its message."""
    forwarding: str | None = None
    """The BIKO's stream with the checker."""
    runs: tuple[str, ...] = ()
    """Those that the BIKO has done."""
    closed: bool = False
    ebene: Ebene = "RZ"
    """On which the BKV checks a BK-SZR B, as the BIKO's ERP has said."""
    held: tuple[CheckHeld, ...] = ()

    @property
    def status(self) -> str:
        latest = self.versions.latest
        if self.zaehlpunkt and not self.versions.items:
            return "announced" if self.ahead else REFUSED
        if latest and latest.status in (SENT, RECEIVED):
            return latest.check or latest.status
        if latest and latest.check == DISPUTED and latest.status not in (ABGERECHNET, ABGERECHNET_KBKA):
            return DISPUTED
        return self.versions.status

    def changed(self, version: str, **changes: Any) -> SeriesStatusChanged:
        """A Datenstatus never falls, so one that was overtaken changes nothing."""
        known = self.versions.find(version)
        status, check = (known.status, known.check) if known else (self.ahead.get(version, RECEIVED), None)
        if _RANKS.get(new := changes.pop("status", None) or status, 0) >= _RANKS.get(status, 0):
            status = new
        changes = {"zaehlpunkt": self.zaehlpunkt, "monat": self.monat, "check": check, **changes}
        return SeriesStatusChanged(version=version, status=status, **changes)

    def status_message(self, pid: int, version: str, at: datetime, **fields: Any) -> Zeitreihenstatus:
        return Zeitreihenstatus(
            pid=pid,
            zaehlpunkt=self.zaehlpunkt,
            monat=first_of(self.monat),
            version=datetime.fromisoformat(version),
            vergeben=to_the_minute(at),
            **fields,
        )

    def after(self, event: Any) -> Month:
        state = self
        if isinstance(event, SeriesAdded | SeriesRefused | SeriesStatusChanged):
            state = replace(state, zaehlpunkt=event.zaehlpunkt, monat=event.monat)
        if isinstance(event, SeriesFiled) and event.nummer:
            kept = {number: each for number, each in state.filed.items() if state.versions.find(each)}
            state = replace(state, filed=kept | {event.nummer: event.version})
        match event:
            case SeriesAdded(version=version):
                ahead = {each: status for each, status in state.ahead.items() if each != version}
                return replace(state, art=event.art, versions=state.versions.after(event), ahead=ahead)
            case SeriesStatusChanged(version=version) if not state.versions.find(version):
                return replace(state, ahead=state.ahead | {version: event.status})
            case SeriesStatusChanged(version=version):
                versions = state.versions.after(StatusChanged(version=version, status=event.status))
                return replace(state, versions=versions.after(Checked(version=version, check=event.check)))
            case MonthClosed():
                return replace(state, closed=True)
        return state


def version_known(state: Month, instant: datetime) -> Version:
    """The one that an ERP names."""
    if not (found := state.versions.find(version := version_at(instant))):
        known = ", ".join(each.id for each in state.versions.items[-5:]) or "none"
        raise Refusal("version_unknown", f"there is no version {version} (the last ones: {known})")
    return found


def month_of(day: date) -> str:
    return f"{day:%Y-%m}"


def first_of(monat: str) -> date:
    return date.fromisoformat(f"{monat}-01")


def month_given(monat: str) -> date:
    """The first day of the month that an ERP names."""
    if not re.fullmatch("2[0-8][0-9]{2}-(?:0[1-9]|1[0-2])", monat):
        raise Refusal("body_invalid", "`monat` must be a month such as 2026-12")
    return first_of(monat)


def filing_reference(zaehlpunkt: str, monat: str) -> str:
    """That of the builder's process. It is the first version's number too, and so has 35 characters."""
    return f"{monat}-{blake2b(zaehlpunkt.encode(), digest_size=14).hexdigest().upper()}"[:35]


def month_reference(zaehlpunkt: str, monat: str) -> str:
    return f"{zaehlpunkt}_{monat}"


def month_stream(context: Context, partner: str, offered: Mscons, *, own: bool = False) -> ProcessId:
    zaehlpunkt, monat, _ = identity(offered)
    issuer: Any = "own" if own else "partner"
    return ProcessId(context.party, partner, issuer, MONTH, month_reference(zaehlpunkt, monat))


def identity(series: Mscons) -> tuple[str, str, str]:
    """Zählpunkt, month and version."""
    match series.lokationen:
        case [each] if each.meldepunkt and each.bilanzierungsmonat and each.version:
            return each.meldepunkt, month_of(each.bilanzierungsmonat), version_at(each.version)
    raise ValueError("a Summenzeitreihe has one Zählpunkt, a month and a version")


def received(offered: Offered, status: str, at: datetime) -> SeriesReceived:
    zaehlpunkt, monat, version = identity(offered.message)
    first, *others = offered.message.lokationen[0].register
    assert first.obis
    assert first.reihe
    return SeriesReceived(
        zaehlpunkt=zaehlpunkt,
        monat=monat,
        version=version,
        status=status,
        location=zaehlpunkt,
        at=at,
        art=offered.art,
        obis=first.obis,
        reihe=first.reihe,
        weitere=others,
    )


def refusal_codes(pid: int, kind: Kind) -> dict[str, str]:
    """By the fault, the code with which that PID refuses a series that comes straight from its builder."""
    if pid != 21002:
        return _REFUSALS_OF_A_CHECKER
    return _REFUSALS_OF_THE_BIKO if kind.is_forwarded else _REFUSALS_OF_AN_NZR


def verdict_codes(tree: str) -> dict[str, str]:
    """The usual code for each verdict. The last refusal of each tree is that of a wrong quantity."""
    return {CONFIRMED: min(TREES[tree].yes), DISPUTED: max(TREES[tree].no)}
