"""One stream per own party and MaBiS-Zählpunkt: what it stands for, and when it is active with whom."""

from datetime import date, datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.mabis.beschreibung import Aktivierung, Deaktivierung
from makoflow.domains.mabis.biko import Biko
from makoflow.domains.mabis.checking import Checker
from makoflow.domains.mabis.kinds import Art
from makoflow.domains.mabis.series import Offered, first_of, identity, month_stream
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.records import Act
from makoflow.formats.messages import Mscons
from makoflow.fristen import berlin_day
from makoflow.fristen.calendar import DAY, add_months
from makoflow.process_ids import VORGANG, ProcessId, own_number
from makoflow.workflow import START, Context, Decision, Workflow, record

ZAEHLPUNKT = "zaehlpunkt"


class Requested(Struct, frozen=True, kw_only=True):
    """A process asks for an activation, or for a deactivation if it has no `beschreibung`."""

    process: str
    partner: str
    own: bool
    """We have asked, and so we build the series or forward it."""
    day: date
    beschreibung: Aktivierung | None = None
    forward_as: str | None = None
    """The workflow in which a BIKO tells the checker."""
    at: datetime | None = None
    """When it took effect. None for one that was activated before makoflow knew it."""
    pruefer: str | None = None
    """To whom a BIKO forwards the series of this activation."""


class Standing(Struct, frozen=True, kw_only=True):
    """The stream's reply to a request."""

    art: Art | None
    active: bool | None
    """With that partner from that day on. None if the Zählpunkt is unknown."""
    has_series: bool


class Decided(Struct, frozen=True, kw_only=True):
    """A no also takes back a change that has taken effect."""

    process: str
    accepted: bool
    pruefer: str | None = None


class Known(Struct, frozen=True, kw_only=True):
    request: Requested


class Arrived(Struct, frozen=True):
    message: Mscons
    partner: str


class SeriesPassed(Struct, frozen=True):
    partner: str
    monat: str


class Zeitraum(Struct, frozen=True):
    beginn: date
    ende: date | None = None
    """The first day on which it is inactive."""


class ZaehlpunktChanged(Struct, frozen=True, kw_only=True):
    """Where the Zählpunkt now stands with one partner."""

    zaehlpunkt: str
    partner: str
    own: bool
    beschreibung: Aktivierung | None
    """That of its latest activation. None if only a deactivation is known."""
    zeitraeume: list[Zeitraum]
    change: Requested


class ZaehlpunktActivated(ZaehlpunktChanged, frozen=True, kw_only=True):
    pass


class ZaehlpunktDeactivated(ZaehlpunktChanged, frozen=True, kw_only=True):
    pass


class ZaehlpunktRestored(ZaehlpunktChanged, frozen=True, kw_only=True):
    """The partner has refused the message of a change that had taken effect."""


class Zaehlpunkt(Struct, frozen=True):
    id: str | None = None
    pending: tuple[Requested, ...] = ()
    changes: tuple[Requested, ...] = ()
    """In the order of their days."""
    months: dict[str, str] = {}
    """By partner, the last month of which a series has come."""

    @property
    def status(self) -> str:
        if self.pending:
            return "activation_requested" if self.pending[-1].beschreibung else "deactivation_requested"
        return "active" if self.changes and self.changes[-1].beschreibung else "inactive"

    def with_partner(self, partner: str) -> list[Requested]:
        return [each for each in self.changes if each.partner == partner]

    def activation(self, partner: str, before: date = date.max) -> Requested | None:
        """The last one before that day, or else the first."""
        found = [each for each in self.with_partner(partner) if each.beschreibung]
        return next((each for each in reversed(found) if each.day < before), found[0] if found else None)

    def zeitraeume(self, partner: str) -> list[Zeitraum]:
        periods: list[Zeitraum] = []
        for each in self.with_partner(partner):
            is_active = bool(periods) and periods[-1].ende is None
            if each.beschreibung and not is_active:
                periods.append(Zeitraum(each.day))
            elif is_active and not each.beschreibung:
                periods.append(Zeitraum(periods.pop().beginn, each.day))
        return [each for each in periods if each.beginn != each.ende]

    def is_active(self, partner: str, start: date, end: date = date.max) -> bool:
        """On any day from `start` up to `end`."""
        return any(each.beginn < end and start < (each.ende or date.max) for each in self.zeitraeume(partner))


def stream_of(context: Context, zaehlpunkt: str) -> ProcessId:
    return ProcessId(context.party, context.party, "own", ZAEHLPUNKT, zaehlpunkt)


_Command = Requested | Decided | Known | Arrived
_Event = Requested | Decided | SeriesPassed | ZaehlpunktActivated | ZaehlpunktDeactivated | ZaehlpunktRestored


class ZaehlpunktStream(Described, Workflow[Zaehlpunkt, _Command, _Event]):
    """Keeps what a MaBiS-Zählpunkt stands for and when it is active, and leads each series to its month."""

    name = "mabis-zaehlpunkt"
    roles = ("NB", "ÜNB", "BIKO", "BKV", "LF")
    sparten = ("strom",)
    initial = Zaehlpunkt()
    moves = {
        ("inactive", "activation_requested"): "activation",
        ("activation_requested", "active"): "yes, or no answer is due",
        ("activation_requested", "inactive"): "no",
        ("active", "deactivation_requested"): "deactivation",
        ("deactivation_requested", "inactive"): "yes, or no answer is due",
        ("deactivation_requested", "active"): "no",
    }

    @staticmethod
    def handle(state: Zaehlpunkt, command: _Command, context: Context) -> Decision[Any]:
        match command:
            case Requested():
                return record(command).tell(ProcessId.parse(command.process), None, _standing(state, command))
            case Known(request=request):
                return record(_changed(ZaehlpunktActivated, state, request, context))
            case Decided():
                return _decide(state, command, context)
        return _pass_on(state, command, context)

    @staticmethod
    def apply(state: Zaehlpunkt, event: Any) -> Zaehlpunkt:
        match event:
            case Requested():
                named = event.beschreibung.zaehlpunkt if event.beschreibung else None
                return replace(state, id=state.id or named, pending=(*state.pending, event))
            case Decided():
                return replace(state, pending=_without(state.pending, event.process))
            case SeriesPassed(partner, monat):
                return replace(
                    state, months=state.months | {partner: max(monat, state.months.get(partner, ""))}
                )
            case ZaehlpunktChanged():
                state = _with(state, type(event), event.change)
                return replace(state, id=event.zaehlpunkt)
        return state

    @staticmethod
    def location(state: Zaehlpunkt) -> str | None:
        return state.id


def _without(requests: tuple[Requested, ...], process: str) -> tuple[Requested, ...]:
    return tuple(each for each in requests if each.process != process)


def _with(state: Zaehlpunkt, kind: type[ZaehlpunktChanged], change: Requested) -> Zaehlpunkt:
    changes = (*_without(state.changes, change.process), *[change] * (kind is not ZaehlpunktRestored))
    ordered = tuple(sorted(changes, key=lambda each: each.day))
    return replace(state, changes=ordered, pending=_without(state.pending, change.process))


def _changed(
    kind: type[ZaehlpunktChanged], state: Zaehlpunkt, change: Requested, context: Context
) -> ZaehlpunktChanged:
    after = _with(state, kind, change)
    return kind(
        zaehlpunkt=ProcessId.parse(context.process).reference,
        partner=change.partner,
        own=change.own,
        beschreibung=(after.activation(change.partner) or change).beschreibung,
        zeitraeume=after.zeitraeume(change.partner),
        change=change,
    )


def _art(activation: Requested | None) -> Art | None:
    return activation.beschreibung.art if activation and activation.beschreibung else None


def _standing(state: Zaehlpunkt, request: Requested) -> Standing:
    partner, last = request.partner, state.months.get(request.partner)
    activation = state.activation(partner)
    return Standing(
        art=_art(request) or _art(activation),
        active=state.is_active(partner, request.day) if activation else None,
        has_series=bool(last and first_of(last) >= request.day),
    )


def _decide(state: Zaehlpunkt, decided: Decided, context: Context) -> Decision[Any]:
    request = next((each for each in state.pending if each.process == decided.process), None)
    if not request:
        done = next((each for each in state.changes if each.process == decided.process), None)
        is_undone = done and not decided.accepted
        return record(_changed(ZaehlpunktRestored, state, done, context)) if done and is_undone else record()
    if not decided.accepted:
        return record(decided)
    kind = ZaehlpunktActivated if request.beschreibung else ZaehlpunktDeactivated
    request = replace(request, at=context.at, pruefer=decided.pruefer)
    decision = record(changed := _changed(kind, state, request, context))
    # A deactivation goes to the checker of the activation that it ends.
    activation = request if request.beschreibung else state.activation(request.partner, request.day + DAY)
    if request.forward_as and activation and (pruefer := activation.pruefer):
        number = own_number(pruefer, context.process, context.sequence)
        body = request.beschreibung or Deaktivierung(zaehlpunkt=changed.zaehlpunkt, ende=request.day)
        process = ProcessId(context.party, pruefer, "own", VORGANG, number)
        decision.tell(process, request.forward_as, Act(START, body))
    return decision


def _pass_on(state: Zaehlpunkt, arrived: Arrived, context: Context) -> Decision[Any]:
    partner, (_, monat, _) = arrived.partner, identity(arrived.message)
    start, end = first_of(monat), add_months(first_of(monat), 1)
    activation = state.activation(partner, end)
    offered = Offered(
        message=arrived.message,
        art=_art(activation),
        active=state.is_active(partner, start, end),
        activated=berlin_day(activation.at) if activation and activation.at else None,
        pruefer=activation.pruefer if activation else None,
    )
    workflow = Biko.name if "BIKO" in context.roles else Checker.name
    # A series for a month in which it is inactive is refused, and so stands in no deactivation's way.
    passed = SeriesPassed(partner, monat if offered.active else "")
    return record(passed).tell(month_stream(context, partner, arrived.message), workflow, offered)
