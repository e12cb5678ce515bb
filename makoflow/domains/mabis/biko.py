"""The BIKO's side of a Summenzeitreihe: it admits each version, forwards it and gives it a Datenstatus."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.mabis.checking import month_key
from makoflow.domains.mabis.filing import unknown_version
from makoflow.domains.mabis.kinds import KINDS, AtTheBiko, Ebene, Kind
from makoflow.domains.mabis.series import (
    ABGERECHNET,
    ABGERECHNET_KBKA,
    ABRECHNUNGSDATEN,
    ABRECHNUNGSDATEN_KBKA,
    CONFIRMED,
    DATENSTATUS,
    MONTH,
    PRUEFDATEN,
    RECEIVED,
    VERDICTS,
    CheckHeld,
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
    version_known,
)
from makoflow.domains.mabis.windows import Windows
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.versions import MOST_KEPT, Added, Versions, version_at
from makoflow.errors import Refusal
from makoflow.formats import InvalidMessage
from makoflow.formats.messages import MSCONS, ZEITREIHENSTATUS, Mscons, Zeitreihenstatus
from makoflow.fristen import berlin_day
from makoflow.fristen.mabis import Run
from makoflow.process_ids import ProcessId
from makoflow.routes import Route
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Waiting, Workflow, record

RUNS = {"BKA": Deadline("bka"), "KBKA": Deadline("kbka")}

_CODES = {status: code for code, status in DATENSTATUS.items()}
_TOO_LATE = "A01"
_WRONG_EBENE = {"BG": "A02", "RZ": "A03"}
_SETTLED_BY: dict[str, Run] = {ABGERECHNET: "BKA", ABGERECHNET_KBKA: "KBKA"}


class Settle(Struct, frozen=True):
    run: Literal["BKA", "KBKA"]


class SetEbene(Struct, frozen=True):
    """The Aggregationsebene on which the BKV checks this month's BK-SZR B."""

    ebene: Ebene


class SetStatus(Struct, frozen=True, kw_only=True):
    """For a Bilanzierungsgebiet's version, the Datenstatus of the Regelzone's version that it belongs to."""

    version: datetime
    status: Literal[
        "pruefdaten", "abrechnungsdaten", "abrechnungsdaten_kbka", "abgerechnet", "abgerechnet_kbka"
    ]


class EbeneSet(Struct, frozen=True):
    ebene: Ebene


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


_Command = Offered | Relayed | Settle | SetEbene | SetStatus
_OfAVersion = SeriesReceived | SeriesRefused | SeriesStatusChanged | CheckRefused | CheckHeld
_Event = _OfAVersion | ForwardedTo | EbeneSet | Settled | MonthClosed


class Biko(Described, Workflow[Month, _Command, _Event]):
    """The BIKO admits or refuses each version by itself, and gives it its Datenstatus."""

    name = "summenzeitreihe-biko"
    roles = ("BIKO",)
    sparten = ("strom",)
    initial = Month()
    calls = {"settle": Settle, "set-ebene": SetEbene, "set-status": SetStatus}
    deadlines = tuple(RUNS.values())
    shape = "G"
    sends = tuple(ZEITREIHENSTATUS[pid] for pid in (21002, 21003, 21004))
    moves = {
        ("new", "refused"): "21002",
        ("new", ABRECHNUNGSDATEN): "within the Erstaufschlag",
        ("new", PRUEFDATEN): "within a clearing window",
        ("new", RECEIVED): "on the other Aggregationsebene",
        (RECEIVED, ABRECHNUNGSDATEN): "set-status, set-ebene",
        (RECEIVED, PRUEFDATEN): "set-status, set-ebene",
        (PRUEFDATEN, ABRECHNUNGSDATEN): "confirmed for the BKA",
        (PRUEFDATEN, ABRECHNUNGSDATEN_KBKA): "confirmed for the KBKA",
        (ABRECHNUNGSDATEN, ABGERECHNET): "BKA",
        (ABGERECHNET, ABGERECHNET_KBKA): "KBKA",
        (ABRECHNUNGSDATEN_KBKA, ABGERECHNET_KBKA): "KBKA",
    }

    @staticmethod
    def handle(state: Month, command: _Command, context: Context) -> Decision[Any]:
        if isinstance(command, Offered):
            return _admit(state, command, context)
        if not state.art:
            raise NotAllowed(command, state)
        clearing = _Clearing(state, KINDS[state.art], state.monat, context)
        match command:
            case Settle():
                return clearing.settle(command)
            case SetEbene():
                return clearing.set_ebene(command.ebene)
            case SetStatus():
                return clearing.set_status(command)
        return clearing.check(command.message)

    @staticmethod
    def apply(state: Month, event: Any) -> Month:
        match event:
            case ForwardedTo(process):
                return replace(state, forwarding=process)
            case CheckHeld():
                return replace(state, held=(*state.held, event)[-MOST_KEPT:])
            case EbeneSet(ebene):
                return replace(state, ebene=ebene, held=())
            case Settled(run):
                return replace(state, runs=(*state.runs, run))
        return state.after(event)

    @staticmethod
    def on_deadline(state: Month, deadline: Deadline) -> Settle:
        return Settle("BKA" if deadline == RUNS["BKA"] else "KBKA")

    @staticmethod
    def location(state: Month) -> str | None:
        return state.zaehlpunkt or None

    @staticmethod
    def waiting(state: Month) -> Waiting | None:
        is_open = state.versions.status == RECEIVED or state.held
        return Waiting("erp", ("set-status", "set-ebene")) if is_open and _follows_regelzone(state) else None


def _follows_regelzone(state: Month) -> bool:
    """No message says which of the Regelzone's versions one of these belongs to, so only the ERP knows."""
    return state.art == "BK-SZR-B-BG" and state.ebene == "RZ"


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

    @property
    def _decides(self) -> bool:
        """Whether this series gets a Datenstatus of its own."""
        return self.kind.ebene in (None, self.state.ebene)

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
        status = self._on_arrival(context.at) if self._decides else RECEIVED
        self._record(received(offered, status, context.at))
        if offered.pruefer:
            forwarding = month_stream(context, offered.pruefer, offered.message, own=True)
            if self.state.forwarding != str(forwarding):
                self._record(ForwardedTo(str(forwarding)))
            self.decision.tell(forwarding, Forwarder.name, Forward(offered.message, context.process))
        if self._decides:
            self._announce(version, self.trees.on_arrival)
            self._schedule_runs()
        return self.decision

    def _schedule_runs(self) -> None:
        for run in ("BKA", "KBKA"):
            if run not in self.state.runs and (due := self.windows.result(run)) > self.context.at:
                self.decision.wake(RUNS[run], due)

    def _on_arrival(self, at: datetime) -> str:
        if not self.kind.is_forwarded:
            return self._to_be_settled(at)
        return ABRECHNUNGSDATEN if self.windows.is_erstaufschlag(at) else PRUEFDATEN

    def _to_be_settled(self, at: datetime) -> str:
        return ABRECHNUNGSDATEN if self.windows.run(at) == "BKA" else ABRECHNUNGSDATEN_KBKA

    def set_ebene(self, ebene: Ebene) -> Decision[Any]:
        """What has waited for it counts by its receipt."""
        if not self.kind.ebene:
            raise Refusal("not_allowed", f"a {self.state.art} has no Aggregationsebene")
        held = self.state.held
        self._record(EbeneSet(ebene))
        if not self._decides:
            for each in held:
                self._refuse_check(each.version, _WRONG_EBENE[self.kind.ebene])
            return self.decision.cancel(RUNS["BKA"]).cancel(RUNS["KBKA"])
        for version in self.state.versions.items:
            if version.status == RECEIVED:
                self._give(version.id, self._on_arrival(version.at), self.trees.on_arrival)
        for each in held:
            self._take_check(each)
        self._schedule_runs()
        return self.decision

    def set_status(self, call: SetStatus) -> Decision[Any]:
        if not _follows_regelzone(self.state):
            raise Refusal("not_allowed", "only a BK-SZR-B-BG that follows its Regelzone is given a status")
        known, status = version_known(self.state, call.version), call.status
        if known.status == status or self.state.changed(known.id, status=status).status != status:
            raise Refusal("not_allowed", f"{known.id} is {known.status}, and a Datenstatus can only rise")
        if run := _SETTLED_BY.get(status):
            self._check_due(run)
            self._settle(run, known.id, status)
        else:
            is_first = known.status == RECEIVED and status != ABRECHNUNGSDATEN_KBKA
            assert self.trees.on_check
            self._give(known.id, status, self.trees.on_arrival if is_first else self.trees.on_check)
        return self.decision

    def check(self, message: Zeitreihenstatus) -> Decision[Any]:
        version, verdict, at = version_at(message.version), message.pruefstatus or "", self.context.at
        if not (self.state.versions.find(version) and self.trees.on_check and verdict in VERDICTS):
            return self.decision
        check = CheckHeld(version=version, pruefstatus=verdict, code=message.code, tree=message.tree, at=at)
        if not self.windows.run(at):
            self._refuse_check(version, _TOO_LATE)
        elif _follows_regelzone(self.state):
            self._record(check)
        elif self._decides:
            self._take_check(check)
        else:
            self._refuse_check(version, _WRONG_EBENE["RZ"])
        return self.decision

    def _refuse_check(self, version: str, code: str) -> None:
        known, tree = self.state.versions.find(version), self.trees.late_check
        self._record(CheckRefused(version=version, code=code, tree=tree))
        # The AHB has no 21004 without a Datenstatus.
        if known and known.status in _CODES:
            fields = {"datenstatus": _CODES[known.status], "datenstatus_tree": self.trees.on_check}
            self._to_checker(version, pruefung_abgewiesen=code, pruefung_abgewiesen_tree=tree, **fields)

    def _take_check(self, check: CheckHeld) -> None:
        if not ((known := self.state.versions.find(check.version)) and self.trees.on_check):
            return
        verdict, said = VERDICTS[check.pruefstatus], {"code": check.code, "tree": check.tree}
        status = self._to_be_settled(check.at) if (verdict, known.status) == (CONFIRMED, PRUEFDATEN) else None
        self._record(self.state.changed(known.id, status=status, check=verdict, **said))
        self._announce(known.id, self.trees.on_check, pruefung="Z03", pruefstatus=check.pruefstatus, **said)

    def settle(self, call: Settle) -> Decision[Any]:
        if not self._decides:
            raise Refusal(
                "not_allowed", f"the BKV checks this month on the Aggregationsebene {self.state.ebene}"
            )
        self._check_due(run := call.run)
        if run == "BKA":
            chosen, status = self.state.versions.highest(ABRECHNUNGSDATEN), ABGERECHNET
        else:
            # A version that the BKA has passed over must not replace the one that it has settled.
            chosen = self.state.versions.highest(ABRECHNUNGSDATEN, ABRECHNUNGSDATEN_KBKA, ABGERECHNET)
            status = ABGERECHNET_KBKA
            if chosen and chosen.status == ABGERECHNET and not self.context.settings.kbka_settles_bka_version:
                chosen = None
        self._settle(run, chosen.id if chosen else None, status)
        return self.decision.cancel(RUNS[run])

    def _check_due(self, run: Run) -> None:
        if run in self.state.runs:
            raise NotAllowed(f"a second {run}", self.state)
        if self.context.at <= (last := self.windows.last_of(run)):
            raise Refusal("window_open", f"the clearing for the {run} lasts until {last:%Y-%m-%d}")

    def _settle(self, run: Run, version: str | None, status: str) -> None:
        self._record(Settled(run, version))
        if version:
            self._give(version, status, self.trees.on_run)
        if run == "KBKA":
            self._record(MonthClosed())

    def _give(self, version: str, status: str, tree: str) -> None:
        self._record(self.state.changed(version, status=status, code=_CODES[status], tree=tree))
        self._announce(version, tree)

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
