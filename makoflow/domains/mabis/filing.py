"""The builder's side of a Summenzeitreihe: the ERP's `Filing`, and what becomes of each version."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from msgspec import Struct

from makoflow.domains.mabis.kinds import KINDS, Art
from makoflow.domains.mabis.series import (
    DATENSTATUS,
    REFUSED,
    SENT,
    VERDICTS,
    Month,
    SeriesFiled,
    SeriesStatusChanged,
    filing_reference,
    first_of,
    month_given,
    month_of,
    refusal_codes,
)
from makoflow.domains.mabis.windows import Windows
from makoflow.domains.shapes.chart import FAILED
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.versions import version_at
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.formats.messages import MSCONS, ZEITREIHENSTATUS, Mscons, Zeitreihenstatus
from makoflow.formats.messages.mscons import MessLastgang, MessLokation, MessRegister, packed
from makoflow.fristen import berlin_time
from makoflow.fristen.calendar import add_months
from makoflow.reports import Refused
from makoflow.routes import Route
from makoflow.workflow import START, Context, Decision, Workflow, record

QUARTER_HOUR = timedelta(minutes=15)
OF_AN_NZR = ("E_0066", "E_0067")
"""A 21004 with one of these trees goes to the builder, and any other to the checker."""

_CATEGORIES = {13003: "BK", 13020: "Z43", 13023: "Z46"}


class Richtung(Struct, frozen=True, kw_only=True):
    obis: str
    werte: list[Decimal]


class Filing(Struct, frozen=True, kw_only=True):
    """A complete new version."""

    zaehlpunkt: str
    monat: str
    """Such as 2026-12."""
    art: Art
    obis: str
    """For Ausfallarbeit, the medium AUA."""
    werte: list[Decimal]
    """kWh for each quarter hour of the Berlin month, with up to three decimals."""
    digest: str
    """Names the inputs. It is recorded and not sent."""
    gegenrichtung: Richtung | None = None
    """For a Zählpunkt that has both directions, as an NZR's does."""


def bounds(monat: str) -> tuple[datetime, datetime]:
    """In UTC, so that their difference is the elapsed time."""
    first = first_of(monat)
    return berlin_time(first).astimezone(UTC), berlin_time(add_months(first, 1)).astimezone(UTC)


def quarter_hours(monat: str) -> int:
    start, end = bounds(monat)
    return (end - start) // QUARTER_HOUR


def _reference(status: Zeitreihenstatus) -> str:
    return filing_reference(status.zaehlpunkt, month_of(status.monat))


def _route(pid: int, senders: Any, **more: Any) -> Route:
    return Route(message=ZEITREIHENSTATUS[pid], key=_reference, senders=senders, **more)


class Builder(
    Described, Workflow[Month, Filing | Zeitreihenstatus | Refused, SeriesFiled | SeriesStatusChanged]
):
    """The builder files each version of a Zählpunkt's month, and records what the partner says of it."""

    name = "summenzeitreihe-builder"
    roles = ("NB", "ÜNB", "BIKO")
    sparten = ("strom",)
    initial = Month()
    calls = {START: Filing}
    shape = "G"
    sends = tuple(MSCONS[pid] for pid in _CATEGORIES)
    receives = (
        _route(21000, ("LF",)),
        _route(21001, ("NB",)),
        _route(21002, ("BIKO",)),
        _route(21003, ("BIKO",)),
        _route(21004, ("BIKO",), when=lambda status: status.datenstatus_tree in OF_AN_NZR),
    )
    moves = {
        ("new", "sent"): "start",
        ("sent", "refused"): "21000 21001 21002",
        ("sent", "confirmed"): "21000 21001",
        ("sent", "disputed"): "21000 21001",
        ("sent", "datenstatus"): "21003 21004",
        ("datenstatus", "disputed"): "21003",
        ("disputed", "sent"): "start",
    }

    @staticmethod
    def handle(state: Month, command: Filing | Zeitreihenstatus | Refused, context: Context) -> Decision[Any]:
        if isinstance(command, Filing):
            return _file(state, command, context)
        if isinstance(command, Zeitreihenstatus):
            return record(_status(state, command))
        known = state.versions.find(state.filed.get(command.number or "", ""))
        # If the partner has answered the version, it has refused only a copy.
        if known and known.status == SENT and not known.check:
            return record(state.changed(known.id, status=FAILED))
        return record()

    @staticmethod
    def apply(state: Month, event: Any) -> Month:
        return state.after(event)

    @staticmethod
    def location(state: Month) -> str | None:
        return state.zaehlpunkt or None

    @staticmethod
    def reference(body: Filing) -> str:
        month_given(body.monat)
        return filing_reference(body.zaehlpunkt, body.monat)


def _file(state: Month, filing: Filing, context: Context) -> Decision[Any]:
    _check(state, filing, context)
    pid, version = KINDS[filing.art].pid, state.versions.next_at(context.at)
    unit, obis_art = (None, "SRW") if pid == 13003 else ("KWH", "Z08")
    start, _ = bounds(filing.monat)
    registers = [
        MessRegister(
            obis=each.obis,
            obis_art=obis_art,
            lastgang=MessLastgang(beginn=start, werte=each.werte, status=["79"], einheit=unit),
        )
        for each in _directions(filing)
    ]
    lokation = MessLokation(
        meldepunkt=filing.zaehlpunkt,
        zweck="Z15" if pid == 13020 else "DP",
        bilanzierungsmonat=first_of(filing.monat),
        version=version,
        register=registers,
    )
    message = packed(Mscons(pid=pid, kategorie=_CATEGORIES[pid], lokationen=[lokation]))
    first, *others = message.lokationen[0].register
    assert first.reihe
    filed = SeriesFiled(
        zaehlpunkt=filing.zaehlpunkt,
        monat=filing.monat,
        version=version_at(version),
        status=SENT,
        location=filing.zaehlpunkt,
        at=context.at,
        art=filing.art,
        obis=filing.obis,
        reihe=first.reihe,
        weitere=others,
        digest=filing.digest,
        nummer=context.number(0),
    )
    series = KINDS[filing.art].windows
    due = Windows(series, filing.monat, context.calendar).end_of_filing(context.at) if series else None
    return record(filed).send(message, due)


def _directions(filing: Filing) -> list[Filing | Richtung]:
    return [filing, filing.gegenrichtung] if filing.gegenrichtung else [filing]


def _check(state: Month, filing: Filing, context: Context) -> None:
    kind, monat = KINDS[filing.art], filing.monat
    if kind.daily:
        raise Refusal("body_invalid", f"a {filing.art} has no versions; send it with tageszeitreihe-sender")
    if kind.builder not in context.roles:
        raise Refusal(
            "party_unknown", f"a {filing.art} is built by the {kind.builder}, which the party is not"
        )
    if state.art not in (None, filing.art) and state.versions.highest(*DATENSTATUS.values()):
        raise Refusal("body_invalid", f"the BIKO has this Zählpunkt's {monat} as a {state.art}")
    if filing.gegenrichtung and filing.gegenrichtung.obis == filing.obis:
        raise Refusal("body_invalid", "`gegenrichtung` needs another OBIS code")
    for each in _directions(filing):
        if len(each.werte) != (count := quarter_hours(monat)):
            text = f"{monat} has {count} quarter hours, but {each.obis[:35]} has {len(each.werte)} values"
            raise Refusal("body_invalid", text)
    if context.at < bounds(monat)[1]:
        raise Refusal("window_closed", f"{monat} is not over yet")
    if kind.windows and context.at > (closing := Windows(kind.windows, monat, context.calendar).closing):
        raise Refusal("window_closed", f"the last window for {monat} closed on {closing:%Y-%m-%d}")


def _status(state: Month, message: Zeitreihenstatus) -> SeriesStatusChanged:
    known = state.versions.find(version := version_at(message.version))
    if not known:
        raise InvalidMessage(str(message.pid), [unknown_version(version)])
    if message.abweisung:
        assert state.art
        is_repeat = message.abweisung == refusal_codes(message.pid or 0, KINDS[state.art])["repeated"]
        # Then the partner has refused only a second copy, and the first one stands.
        status = None if is_repeat or known.check else REFUSED
        return state.changed(version, status=status, code=message.abweisung, tree=message.abweisung_tree)
    if verdict := VERDICTS.get(message.pruefstatus or ""):
        return state.changed(
            version, status=datenstatus(message), check=verdict, code=message.code, tree=message.tree
        )
    return state.changed(
        version, status=datenstatus(message), code=message.datenstatus, tree=message.datenstatus_tree
    )


def unknown_version(version: str) -> Finding:
    return Finding("Z33", "no such version was sent for this Zählpunkt and month", "RFF+AUU", version)


def datenstatus(message: Zeitreihenstatus) -> str | None:
    if message.datenstatus and message.datenstatus not in DATENSTATUS:
        finding = Finding("Z39", "there is no such Datenstatus", "STS+Z04", message.datenstatus)
        raise InvalidMessage(str(message.pid), [finding])
    return DATENSTATUS.get(message.datenstatus or "")
