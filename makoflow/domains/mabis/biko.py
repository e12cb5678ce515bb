"""The BIKO's side of a Summenzeitreihe: it admits each version, forwards it and gives it a Datenstatus."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.mabis.checking import month_key
from makoflow.domains.mabis.filing import unknown_version
from makoflow.domains.mabis.kinds import KINDS, AtTheBiko, Kind
from makoflow.domains.mabis.series import (
    ABGERECHNET,
    ABGERECHNET_KBKA,
    ABRECHNUNGSDATEN,
    ABRECHNUNGSDATEN_KBKA,
    CONFIRMED,
    DATENSTATUS,
    MONTH,
    PRUEFDATEN,
    VERDICTS,
    CheckRefused,
    Month,
    MonthClosed,
    Offered,
    SeriesReceived,
    SeriesRefused,
    SeriesStatusChanged,
    identity,
    month_stream,
    received,
    refusal_codes,
)
from makoflow.domains.mabis.windows import Windows
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.versions import Added, Versions, version_at
from makoflow.errors import Refusal
from makoflow.formats import InvalidMessage
from makoflow.formats.messages import MSCONS, ZEITREIHENSTATUS, Mscons, Zeitreihenstatus
from makoflow.fristen import berlin_day
from makoflow.process_ids import ProcessId
from makoflow.routes import Route
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Workflow, record

RUNS = {"BKA": Deadline("bka"), "KBKA": Deadline("kbka")}

_CODES = {status: code for code, status in DATENSTATUS.items()}
_TOO_LATE = "A01"


class Settle(Struct, frozen=True):
    run: Literal["BKA", "KBKA"]


class Settled(Struct, frozen=True):
    run: str
    version: str | None
    """None if no version could be settled."""


class ForwardedTo(Struct, frozen=True):
    process: str


class Relayed(Struct, frozen=True):
    """A Prüfmitteilung, passed from the stream with the checker to that with the builder."""

    message: Zeitreihenstatus


class Relay(Struct, frozen=True):
    """A Datenstatus for the checker."""

    message: Zeitreihenstatus


class Forward(Struct, frozen=True):
    message: Mscons
    source: str


class SeriesForwarded(Added, frozen=True, kw_only=True):
    pass


class Forwarding(Struct, frozen=True):
    versions: Versions = Versions()
    source: str = ""

    @property
    def status(self) -> str:
        return self.versions.status


_Event = (
    SeriesReceived | SeriesRefused | SeriesStatusChanged | CheckRefused | ForwardedTo | Settled | MonthClosed
)


class Biko(Described, Workflow[Month, Offered | Relayed | Settle, _Event]):
    """The BIKO admits or refuses each version by itself, and gives it its Datenstatus."""

    name = "summenzeitreihe-biko"
    roles = ("BIKO",)
    sparten = ("strom",)
    initial = Month()
    calls = {"settle": Settle}
    deadlines = tuple(RUNS.values())
    shape = "G"
    sends = tuple(ZEITREIHENSTATUS[pid] for pid in (21002, 21003, 21004))
    moves = {
        ("new", "refused"): "21002",
        ("new", ABRECHNUNGSDATEN): "within the Erstaufschlag",
        ("new", PRUEFDATEN): "within a clearing window",
        (PRUEFDATEN, ABRECHNUNGSDATEN): "confirmed for the BKA",
        (PRUEFDATEN, ABRECHNUNGSDATEN_KBKA): "confirmed for the KBKA",
        (ABRECHNUNGSDATEN, ABGERECHNET): "BKA",
        (ABGERECHNET, ABGERECHNET_KBKA): "KBKA",
        (ABRECHNUNGSDATEN_KBKA, ABGERECHNET_KBKA): "KBKA",
    }

    @staticmethod
    def handle(state: Month, command: Offered | Relayed | Settle, context: Context) -> Decision[Any]:
        if isinstance(command, Offered):
            return _admit(state, command, context)
        if not state.art:
            raise NotAllowed(command, state)
        clearing = _Clearing(state, KINDS[state.art], state.monat, context)
        return clearing.settle(command) if isinstance(command, Settle) else clearing.check(command.message)

    @staticmethod
    def apply(state: Month, event: Any) -> Month:
        match event:
            case ForwardedTo(process):
                return replace(state, forwarding=process)
            case Settled(run):
                return replace(state, runs=(*state.runs, run))
        return state.after(event)

    @staticmethod
    def on_deadline(state: Month, deadline: Deadline) -> Settle:
        return Settle("BKA" if deadline == RUNS["BKA"] else "KBKA")

    @staticmethod
    def location(state: Month) -> str | None:
        return state.zaehlpunkt or None


def _admit(state: Month, offered: Offered, context: Context) -> Decision[Any]:
    zaehlpunkt, monat, version = identity(offered.message)
    kind = KINDS[offered.art] if offered.art else None
    if not (kind and kind.biko and kind.pid == offered.message.pid):
        # Without an activation, only the PID and the sender hint at the tree.
        is_b = "ÜNB" in context.partner_roles
        kind = KINDS["AAÜZ-LF" if offered.message.pid == 13020 else "BK-SZR-B-RZ" if is_b else "BK-SZR-A"]
        offered = replace(offered, active=False)
    clearing = _Clearing(replace(state, zaehlpunkt=zaehlpunkt, monat=monat), kind, monat, context)
    fault = clearing.fault(offered, version)
    return clearing.refuse(version, fault) if fault else clearing.admit(offered, version)


class _Clearing:
    """One decision on a month."""

    def __init__(self, state: Month, kind: Kind, monat: str, context: Context) -> None:
        assert kind.biko
        assert kind.windows
        self.state, self.kind, self.context = state, kind, context
        self.trees: AtTheBiko = kind.biko
        self.windows = Windows(kind.windows, monat, context.calendar)
        self._events: list[Struct] = []
        self.decision = Decision[Any](self._events)

    def _record(self, event: Struct) -> None:
        self._events.append(event)
        self.state = Biko.apply(self.state, event)

    def fault(self, offered: Offered, version: str) -> str | None:
        at, settings = self.context.at, self.context.settings
        if not self.windows.run(at):
            return "late"
        if not offered.active:
            return "inactive"
        lead = settings.werktage_after_activation
        lead = lead if self.kind.is_forwarded else min(lead, 1)
        is_hasty = offered.activated and berlin_day(at) < self.context.calendar.after(offered.activated, lead)
        if is_hasty or (settings.refuse_before_first_werktag and self.windows.is_before(at)):
            return "early"
        return self.state.versions.fault(version, at)

    def refuse(self, version: str, fault: str) -> Decision[Any]:
        state, tree = self.state, self.trees.series
        code = refusal_codes(21002, self.kind)[fault]
        self._record(
            SeriesRefused(
                zaehlpunkt=state.zaehlpunkt,
                monat=state.monat,
                version=version,
                reason=fault,
                code=code,
                tree=tree,
            )
        )
        refusal = state.status_message(21002, version, self.context.at, abweisung=code, abweisung_tree=tree)
        return self.decision.send(refusal)

    def admit(self, offered: Offered, version: str) -> Decision[Any]:
        context = self.context
        if self.kind.is_forwarded:
            status = ABRECHNUNGSDATEN if self.windows.is_erstaufschlag(context.at) else PRUEFDATEN
        else:
            status = self._to_be_settled()
        self._record(received(offered, status, context.at))
        if offered.pruefer:
            forwarding = month_stream(context, offered.pruefer, offered.message, own=True)
            if self.state.forwarding != str(forwarding):
                self._record(ForwardedTo(str(forwarding)))
            self.decision.tell(forwarding, Forwarder.name, Forward(offered.message, context.process))
        self._announce(version, self.trees.on_arrival)
        for run in ("BKA", "KBKA"):
            if run not in self.state.runs and (due := self.windows.result(run)) > context.at:
                self.decision.wake(RUNS[run], due)
        return self.decision

    def _to_be_settled(self) -> str:
        return ABRECHNUNGSDATEN if self.windows.run(self.context.at) == "BKA" else ABRECHNUNGSDATEN_KBKA

    def check(self, message: Zeitreihenstatus) -> Decision[Any]:
        known = self.state.versions.find(version := version_at(message.version))
        if not (known and self.trees.on_check and (verdict := VERDICTS.get(message.pruefstatus or ""))):
            return self.decision
        if not self.windows.run(self.context.at):
            tree = self.trees.late_check
            self._record(CheckRefused(version=version, code=_TOO_LATE, tree=tree))
            fields = {"datenstatus": _CODES[known.status], "datenstatus_tree": self.trees.on_check}
            self._to_checker(version, pruefung_abgewiesen=_TOO_LATE, pruefung_abgewiesen_tree=tree, **fields)
            return self.decision
        status = self._to_be_settled() if verdict == CONFIRMED and known.status == PRUEFDATEN else None
        self._record(
            self.state.changed(version, status=status, check=verdict, code=message.code, tree=message.tree)
        )
        check = {"pruefstatus": message.pruefstatus, "code": message.code, "tree": message.tree}
        self._announce(version, self.trees.on_check, pruefung="Z03", **check)
        return self.decision

    def settle(self, call: Settle) -> Decision[Any]:
        run, last = call.run, self.windows.last_of(call.run)
        if run in self.state.runs:
            raise NotAllowed(f"a second {run}", self.state)
        if self.context.at <= last:
            raise Refusal("window_open", f"the clearing for the {run} lasts until {last:%Y-%m-%d}")
        if run == "BKA":
            chosen, status = self.state.versions.highest(ABRECHNUNGSDATEN), ABGERECHNET
        else:
            # A version that the BKA has passed over must not replace the one that it has settled.
            chosen = self.state.versions.highest(ABRECHNUNGSDATEN, ABRECHNUNGSDATEN_KBKA, ABGERECHNET)
            status = ABGERECHNET_KBKA
            if chosen and chosen.status == ABGERECHNET and not self.context.settings.kbka_settles_bka_version:
                chosen = None
        self._record(Settled(run, chosen.id if chosen else None))
        if chosen:
            self._record(
                self.state.changed(chosen.id, status=status, code=_CODES[status], tree=self.trees.on_run)
            )
            self._announce(chosen.id, self.trees.on_run)
        if run == "KBKA":
            self._record(MonthClosed())
        return self.decision.cancel(RUNS[run])

    def _announce(self, version: str, tree: str, /, **check: Any) -> None:
        """The version's Datenstatus, to builder and checker."""
        known = self.state.versions.find(version)
        assert known
        status = {"datenstatus": _CODES[known.status], "datenstatus_tree": tree}
        pid = 21003 if self.kind.is_forwarded else 21004
        self.decision.send(self.state.status_message(pid, version, self.context.at, **status, **check))
        self._to_checker(version, **status)

    def _to_checker(self, version: str, **fields: Any) -> None:
        if self.state.forwarding:
            message = self.state.status_message(21004, version, self.context.at, **fields)
            self.decision.tell(ProcessId.parse(self.state.forwarding), None, Relay(message))


class Forwarder(
    Described, Workflow[Forwarding, Forward | Relay | Zeitreihenstatus, SeriesForwarded | Relay | Relayed]
):
    """The BIKO's stream with the checker. It passes series and statuses on, and Prüfmitteilungen back."""

    name = "summenzeitreihe-weiterleitung"
    roles = ("BIKO",)
    sparten = ("strom",)
    initial = Forwarding()
    shape = "G"
    sends = (MSCONS[13003], MSCONS[13020], ZEITREIHENSTATUS[21004])
    receives = (Route(message=ZEITREIHENSTATUS[21005], key=month_key, kind=MONTH, senders=("BKV", "NB")),)

    @staticmethod
    def handle(
        state: Forwarding, command: Forward | Relay | Zeitreihenstatus, context: Context
    ) -> Decision[Any]:
        if isinstance(command, Relay):
            return record(command).send(command.message)
        if isinstance(command, Forward):
            zaehlpunkt, _, version = identity(command.message)
            forwarded = SeriesForwarded(
                version=version,
                status="forwarded",
                location=zaehlpunkt,
                at=context.at,
                process=command.source,
            )
            return record(forwarded).send(replace(command.message, datum=None, kontakt=None))
        if not state.versions.find(version := version_at(command.version)):
            raise InvalidMessage(str(command.pid), [unknown_version(version)])
        return record(Relayed(command)).tell(ProcessId.parse(state.source), None, Relayed(command))

    @staticmethod
    def apply(state: Forwarding, event: Any) -> Forwarding:
        if isinstance(event, SeriesForwarded):
            return Forwarding(state.versions.after(event), event.process or state.source)
        return state

    @staticmethod
    def location(state: Forwarding) -> str | None:
        return state.versions.location
