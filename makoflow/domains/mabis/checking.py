"""The checker's side of a Summenzeitreihe: each version arrives, is checked, and gets its Datenstatus."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from makoflow.domains.mabis.filing import OF_AN_NZR, datenstatus
from makoflow.domains.mabis.kinds import KINDS, Art, Kind
from makoflow.domains.mabis.series import (
    CONFIRMED,
    DISPUTED,
    MONTH,
    RECEIVED,
    VERDICTS,
    CheckRefused,
    Month,
    MonthClosed,
    Offered,
    SeriesReceived,
    SeriesRefused,
    SeriesStatusChanged,
    identity,
    month_of,
    month_reference,
    received,
    refusal_codes,
    verdict_codes,
    version_known,
)
from makoflow.domains.mabis.windows import Windows
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.versions import version_at
from makoflow.errors import Refusal
from makoflow.formats.messages import ZEITREIHENSTATUS, Zeitreihenstatus
from makoflow.routes import Route
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Waiting, Workflow, record

CLOSING = Deadline("last-window")

_FORWARDED_TWICE, _LIST_MISSING = "A01", "A02"


class Confirm(Struct, frozen=True, kw_only=True):
    version: datetime
    """Named, so that a version which has arrived meanwhile is not taken for the one that was checked."""
    art: Art | None = None
    """Needed only where the Zählpunkt is unknown."""


class Dispute(Confirm, frozen=True, kw_only=True):
    liste_fehlt: bool = False
    """A DZÜ has come without its list."""


def is_for_checker(status: Zeitreihenstatus) -> bool:
    return status.datenstatus_tree not in OF_AN_NZR


def month_key(status: Zeitreihenstatus) -> str:
    return month_reference(status.zaehlpunkt, month_of(status.monat))


_Command = Offered | Zeitreihenstatus | Confirm | Dispute | MonthClosed
_Event = SeriesReceived | SeriesRefused | SeriesStatusChanged | CheckRefused | MonthClosed


class Checker(Described, Workflow[Month, _Command, _Event]):
    """The receiver of a Zählpunkt's month confirms or disputes each version. Silence decides nothing."""

    name = "summenzeitreihe-checker"
    roles = ("BKV", "NB", "LF", "ÜNB")
    sparten = ("strom",)
    initial = Month()
    calls = {"confirm": Confirm, "dispute": Dispute}
    deadlines = (CLOSING,)
    shape = "G"
    sends = tuple(ZEITREIHENSTATUS[pid] for pid in (21000, 21001, 21005))
    receives = (
        Route(
            message=ZEITREIHENSTATUS[21004],
            when=is_for_checker,
            key=month_key,
            kind=MONTH,
            issuer="partner",
            senders=("BIKO",),
        ),
    )
    moves = {
        ("new", "received"): "13003 13020 13023",
        ("received", "confirmed"): "confirm",
        ("received", "disputed"): "dispute",
        ("received", "datenstatus"): "21004",
        ("datenstatus", "datenstatus"): "confirm, 21004",
        ("datenstatus", "disputed"): "dispute",
        ("disputed", "received"): "a higher version",
    }

    @staticmethod
    def handle(state: Month, command: _Command, context: Context) -> Decision[Any]:
        match command:
            case Offered():
                return _take(state, command, context)
            case Zeitreihenstatus():
                return record(*_statuses(state, command))
            case Confirm():
                return _check(state, command, context)
        return record(command)

    @staticmethod
    def apply(state: Month, event: Any) -> Month:
        return state.after(event)

    @staticmethod
    def on_deadline(state: Month, deadline: Deadline) -> MonthClosed:
        return MonthClosed()

    @staticmethod
    def location(state: Month) -> str | None:
        return state.zaehlpunkt or None

    @staticmethod
    def waiting(state: Month) -> Waiting | None:
        latest, is_checked = state.versions.latest, not state.art or KINDS[state.art].check
        is_open = latest and not latest.check and is_checked and not state.closed
        return Waiting("erp", ("confirm", "dispute")) if is_open else None


def _pid(kind: Kind) -> int:
    return 21005 if kind.is_forwarded else 21001 if kind.biko else 21000


def _take(state: Month, offered: Offered, context: Context) -> Decision[Any]:
    zaehlpunkt, monat, version = identity(offered.message)
    kind = KINDS[offered.art] if offered.art else None
    closing = Windows(kind.windows, monat, context.calendar).closing if kind and kind.windows else None
    fault: str | None = state.versions.fault(version, context.at)
    if kind and kind.check and not kind.is_forwarded:
        fault = "late" if closing and context.at > closing else fault if offered.active else "inactive"
        code = fault and refusal_codes(_pid(kind), kind)[fault]
    else:
        # The BIKO has admitted it, so a lower version has only been overtaken on its way here.
        fault, code = None if fault == "lower" else fault, _FORWARDED_TWICE
    if not fault:
        decision = record(received(offered, state.ahead.get(version, RECEIVED), context.at))
        return decision.wake(CLOSING, closing) if closing and closing > context.at else decision
    tree = kind.check if kind else None
    refused = SeriesRefused(
        zaehlpunkt=zaehlpunkt, monat=monat, version=version, reason=fault, code=tree and code, tree=tree
    )
    if not (kind and tree):
        return record(refused)
    fields = {"abweisung": code, "abweisung_tree": tree}
    return record(refused).send(
        state.after(refused).status_message(_pid(kind), version, context.at, **fields)
    )


def _statuses(state: Month, message: Zeitreihenstatus) -> list[Struct]:
    version, code, tree = version_at(message.version), message.datenstatus, message.datenstatus_tree
    changes: dict[str, Any] = {"zaehlpunkt": message.zaehlpunkt, "monat": month_of(message.monat)}
    events: list[Struct] = []
    if refusal := message.pruefung_abgewiesen:
        events.append(CheckRefused(version=version, code=refusal, tree=message.pruefung_abgewiesen_tree))
        changes["check"] = None
    return [*events, state.changed(version, status=datenstatus(message), code=code, tree=tree, **changes)]


def _check(state: Month, call: Confirm, context: Context) -> Decision[Any]:
    version = version_known(state, call.version).id
    if not (art := state.art or call.art):
        raise Refusal("body_invalid", "`art` is needed, because the Zählpunkt was never activated here")
    if not ((kind := KINDS[art]).check and kind.windows):
        raise NotAllowed(f"checking a {art}", state)
    windows = Windows(kind.windows, state.monat, context.calendar)
    if context.at > (closing := windows.closing):
        raise Refusal("window_closed", f"the last window for {state.monat} closed on {closing:%Y-%m-%d}")
    verdict = DISPUTED if isinstance(call, Dispute) else CONFIRMED
    code = verdict_codes(kind.check)[verdict]
    if isinstance(call, Dispute) and call.liste_fehlt:
        if art != "DZÜ":
            raise Refusal("body_invalid", "`liste_fehlt` is only for a DZÜ")
        code = _LIST_MISSING
    message = state.status_message(
        _pid(kind),
        version,
        context.at,
        pruefung="Z03" if kind.is_forwarded else "Z01",
        pruefstatus=next(each for each, name in VERDICTS.items() if name == verdict),
        code=code,
        tree=kind.check,
    )
    checked = state.changed(version, check=verdict, code=code, tree=kind.check)
    return record(checked).send(message, windows.end_of_run(context.at))
