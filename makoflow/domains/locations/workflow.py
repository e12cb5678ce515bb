"""The location's stream."""

from collections.abc import Iterator
from datetime import date
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.locations.balancing import in_force, merged, suppliers
from makoflow.domains.locations.imported import IMPORT, imported
from makoflow.domains.locations.periods import periods_of, taken_from
from makoflow.domains.locations.records import (
    Abrechnungsdaten,
    Announce,
    AskLinks,
    Assignments,
    Bilanzierungen,
    Change,
    Cover,
    Engage,
    Leaving,
    Link,
    Location,
    Notified,
    Notify,
    Overlap,
    Revoke,
    Standing,
    Stock,
    Succession,
    Successor,
    Vacancy,
    Values,
    Withdraw,
)
from makoflow.domains.shapes.records import Note, Owe
from makoflow.formats import Finding
from makoflow.formats.identifiers import is_mp_id, kind_of
from makoflow.formats.messages.iftsta import Iftsta
from makoflow.formats.messages.orders import Orders
from makoflow.formats.messages.utilmd_gas import UtilmdGas
from makoflow.formats.messages.utilmd_strom import UtilmdStrom
from makoflow.process_ids import LOCATION, VORGANG, ProcessId, own_number
from makoflow.routes import Check, Role
from makoflow.workflow import Context, Decision, Family, Workflow, record

MAX_PENDING = 20
"""A further Anmeldung hears that one came first, and is not told again."""
MAX_LINKED = 1000
"""An ID with more links is an ERP's placeholder, whose every step would cost as much as all before it."""

_Notify = Notify[UtilmdStrom] | Notify[UtilmdGas] | Notify[Iftsta] | Notify[Orders]
_Recorded = Engage | AskLinks | Link | Announce | Withdraw | Values | Cover | Successor | Leaving
Command = _Recorded | Change | Revoke | Stock | Bilanzierungen | Abrechnungsdaten | _Notify
Event = _Recorded | Assignments | Notified


class LocationStream(Workflow[Location, Command, Event]):
    name = LOCATION
    roles = get_args(Role)
    initial = Location()

    @staticmethod
    def handle(state: Location, command: Command, context: Context) -> Decision[Event]:
        if isinstance(command, Notify):
            return _notify(state, command, context)
        if isinstance(command, AskLinks):
            return record(command).tell(ProcessId.parse(command.process), None, Link(state.linked))
        if isinstance(command, Announce):
            first = next((each for each in state.pending if each.process == command.process), command)
            command = replace(first, beginn=command.beginn)
        decision, after = record(*(events := list(_events(state, command, context)))), state
        for event in events:
            after = LocationStream.apply(after, event)
        newcomer = [command] if isinstance(command, Announce) and command not in after.pending else []
        for each in (*after.pending, *newcomer) if events else ():
            if each.asks and (each is command or _standing(after, each) != _standing(state, each)):
                decision.tell(ProcessId.parse(each.process), None, _standing(after, each))
        if (
            isinstance(command, Change)
            and command.role == "MSB"
            and kind_of(ProcessId.parse(context.process).reference) == "malo"
        ):
            # A message may name the MaLo, but an MSB is assigned to its MeLos.
            for melo in state.linked:
                decision.tell(ProcessId.of_location(context.party, melo), LOCATION, command)
        for process, news in _news(state, after, command):
            decision.tell(ProcessId.parse(process), None, news)
        return decision

    @staticmethod
    def apply(state: Location, event: Event) -> Location:
        match event:
            case Assignments(periods, reported=Abrechnungsdaten() as new):
                reports, known = _reports(state, event), state.known or new.assigns
                return replace(state, abrechnungsdaten=reports, periods=periods, known=known)
            case Assignments(change=None, revoked=None, imported=None):
                return replace(state, bilanzierung=event.bilanzierung)
            case Assignments(periods):
                changes, reports = _changes(state, event), _reports(state, event)
                known = state.known or reports == state.abrechnungsdaten
                return replace(state, changes=changes, abrechnungsdaten=reports, periods=periods, known=known)
            case Link(locations):
                return replace(state, linked=sorted({*state.linked, *locations}), known=True)
            case Announce(process) if any(each.process == process for each in state.pending):
                pending = [event if each.process == process else each for each in state.pending]
                return replace(state, pending=pending)
            case Announce() if len(state.pending) < MAX_PENDING:
                return replace(state, pending=_in_turn([*state.pending, event]))
            case Engage(process):
                pending = [replace(each, engaged=each.process == process) for each in state.pending]
                return replace(state, pending=_in_turn(pending))
            case Withdraw(process):
                lists = ("pending", "covers", "successors", "leaving")
                return replace(state, **{name: _without(getattr(state, name), process) for name in lists})
            case Successor():
                return replace(state, successors=[*state.successors, event])
            case Leaving():
                return replace(state, leaving=[*state.leaving, event])
            case Cover(process):
                return replace(state, covers=[*_without(state.covers, process), event])
        return state

    @staticmethod
    def vouch(state: Location, check: Check, party: str, partner: str) -> Finding | None:
        if not state.known and not any(each.mp_id == party for each in state.pending):
            return Finding("Z10", "the location is not in the receiver's stock", "LOC")
        kept = {each.role for each in state.periods}
        if "NB" in check.receivers and kind_of(check.location) == "malo":
            # Only the NB knows that nobody supplies a MaLo.
            kept.add("LF")
        for code, who, mp_id, roles in (
            ("Z17", "sender", partner, check.senders),
            ("Z18", "receiver", party, check.receivers),
        ):
            is_assigned = any(each.mp_id == mp_id for each in state.pending) or any(
                each.mp_id == mp_id and each.role in roles and (not each.ende or each.ende >= check.since)
                for each in state.periods
            )
            if check.assigned and roles and kept.issuperset(roles) and not is_assigned:
                return Finding(
                    code, f"the {who} is not assigned to the location from {check.since} on", "LOC"
                )
        return None


def _events(state: Location, command: Command, context: Context) -> Iterator[Event]:
    match command:
        case Change():
            yield _with_periods(state, Assignments([], change=command))
        case Revoke(source) if source in _sources(state):
            yield _with_periods(state, Assignments([], revoked=source))
        case Abrechnungsdaten():
            yield _with_periods(state, Assignments([], reported=command))
        case Stock():
            before = [each for each in state.changes if each.source == IMPORT]
            if (rows := imported(before, command, context.at)) != before or not state.known:
                yield _with_periods(state, Assignments([], imported=rows))
            yield from _events(state, Link(command.linked), context)
        case Bilanzierungen(given) if (data := merged(state, given, context.at)) != state.bilanzierung:
            yield _with_balancing(state, Assignments(state.periods, bilanzierung=data))
        case Link(others) if len(state.linked) < MAX_LINKED and not set(state.linked).issuperset(others):
            yield command
        case Withdraw() if LocationStream.apply(state, command) != state:
            yield command
        case Announce() | Engage() | Values() | Cover() | Successor() | Leaving():
            yield command


def _without(entries: list[Any], process: str) -> list[Any]:
    return [each for each in entries if each.process != process]


def _news(before: Location, after: Location, command: Command) -> Iterator[tuple[str, Struct]]:
    """What the command means to other processes."""
    for cover in after.covers:
        if (vacancy := _vacancy(after, cover.beginn)) != _vacancy(before, cover.beginn):
            yield cover.process, vacancy
    for each in after.leaving:
        if (succession := _succession(after, each)) != _succession(before, each) or each is command:
            yield each.process, succession
    if isinstance(command, Change) and command.kind == "fill":
        vacancy = _vacancy(before, command.day)
        is_new = all(each.source != command.source for each in before.changes)
        is_cut = vacancy.ende and vacancy.ende < (command.until or date.max)
        if is_new and is_cut and command.mp_id not in _holders(before, "LF", command.day):
            yield command.source, Overlap(vacancy)


def _succession(state: Location, leaving: Leaving) -> Succession:
    others = (each for each in state.periods if each.role == "MSB" and each.mp_id != leaving.mp_id)
    return Succession(
        expected=min((each.beginn for each in state.successors), default=None),
        assigned=min(
            (each.beginn for each in others if (each.ende or date.max) > leaving.ende), default=None
        ),
    )


def _vacancy(state: Location, day: date) -> Vacancy:
    return Vacancy(day, taken_from(state.periods, "LF", day))


def _changes(state: Location, event: Assignments) -> list[Change]:
    if new := event.change:
        return [*(each for each in state.changes if (each.source, each.role) != (new.source, new.role)), new]
    if event.reported:
        return state.changes
    source = event.revoked or IMPORT
    return [*(each for each in state.changes if each.source != source), *(event.imported or ())]


def _sources(state: Location) -> set[str]:
    return {each.source for each in state.changes} | {each.source for each in state.abrechnungsdaten}


def _reports(state: Location, event: Assignments) -> list[Abrechnungsdaten]:
    source = event.reported.source if event.reported else event.revoked
    kept = [each for each in state.abrechnungsdaten if each.source != source]
    return [*kept, event.reported] if event.reported else kept


def _with_periods(state: Location, event: Assignments) -> Assignments:
    periods = periods_of([*_changes(state, event), *suppliers(_reports(state, event))])
    return _with_balancing(state, replace(event, periods=periods, bilanzierung=state.bilanzierung))


def _with_balancing(state: Location, event: Assignments) -> Assignments:
    return replace(event, in_force=in_force(LocationStream.apply(state, event)))


def _in_turn(pending: list[Announce]) -> list[Announce]:
    """By receipt, so that a backlog changes nobody's turn."""
    return sorted(pending, key=lambda each: (not each.engaged, each.received))


def _holders(state: Location, role: str, day: date) -> list[str]:
    return [each.mp_id for each in state.periods if each.role == role and each.holds_on(day)]


def _standing(state: Location, asker: Announce) -> Standing:
    first = state.pending[0] if state.pending else asker
    return Standing(
        assigned=next(iter(_holders(state, "LF", asker.beginn)), None),
        future=[each for each in state.periods if each.role == "LF" and each.beginn > asker.beginn],
        pending=None if first.process == asker.process else first,
        received=asker.received,
        beginn=asker.beginn,
    )


def _notify(state: Location, notify: Notify[Any], context: Context) -> Decision[Event]:
    if notify.vacancy:
        vacancy = _vacancy(state, notify.day)
        if vacancy.ende == notify.day or any(each.beginn == notify.day for each in state.covers):
            return record()
        notify = replace(notify, message=vacancy.limit(notify.message))
    if notify.future:
        later = (each for each in state.periods if each.role == notify.role and each.beginn >= notify.day)
        letters = [(each.mp_id, replace(notify.message, beginn=each.beginn)) for each in later]
    else:
        letters = [(mp_id, notify.message) for mp_id in _holders(state, notify.role, notify.day)]
    # The supplier is assigned to the MaLo and the MSB to the MeLo, so one may have to ask the other.
    if not (letters or notify.relayed or notify.future) and state.linked and notify.role in ("LF", "MSB"):
        decision = record(Notified(notify.workflow, []))
        for other in state.linked[: None if notify.role == "LF" else 1]:
            decision.tell(
                ProcessId.of_location(context.party, other), LOCATION, replace(notify, relayed=True)
            )
        return decision
    letters = letters or [(mp_id, notify.message) for mp_id in filter(is_mp_id, [notify.default or ""])]
    opened = {
        ProcessId(
            context.party, mp_id, "own", VORGANG, own_number(mp_id, context.process, context.sequence, index)
        ): message
        for index, (mp_id, message) in enumerate(letters)
        if mp_id != notify.skip or notify.vacancy
    }
    if not opened and (letters or notify.optional or notify.future):
        return record()
    covers = [Cover(str(process), notify.day) for process in opened if notify.vacancy]
    decision = record(Notified(notify.workflow, list(map(str, opened))), *covers)
    for process, message in opened.items():
        decision.tell(process, notify.workflow, Owe(message, notify.parent, notify.send, notify.due))
    if not opened:
        text = f"the location has no {notify.role} on {notify.day}, so {notify.workflow} is left to the ERP"
        decision.tell(ProcessId.parse(notify.parent), None, Note(text))
    return decision


LOCATIONS = Family(name="locations", workflows=[LocationStream])
