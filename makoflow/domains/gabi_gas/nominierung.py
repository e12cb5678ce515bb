"""Nomination: one process on each side for a gas day, a point and a pair of Bilanzkreise."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.gabi_gas.keys import Enter, Keyed, Withdraw, rearmed
from makoflow.domains.gabi_gas.nominations import (
    CONFIRMED,
    CURTAILED,
    NOMINATED,
    OVERDUE,
    Answered,
    AnswerRefused,
    Energy,
    Event,
    Matched,
    Nominated,
    Nomination,
    NominationRefused,
    Nominations,
    NomresMissed,
    Outdated,
    verdict,
)
from makoflow.domains.gabi_gas.roles import RECEIVER, SENDER, messages_of, roles_of, routes_of
from makoflow.domains.gabi_gas.transfer import sending
from makoflow.domains.shapes.chart import NEW
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.formats.declaration import causes
from makoflow.formats.dvgw.cases import LABELS, NOMINT, NOMRES
from makoflow.formats.dvgw.declarations import DVGW
from makoflow.formats.dvgw.fields import Dvgw, GasMenge
from makoflow.formats.dvgw.quantities import energy, key_of
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.reports import Refused
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Waiting, Workflow, record

NOMRES_DUE = Deadline("nomres", by_clock=True)

_MATCHING = {70030: 70035, 70033: 70035, 70031: 70037}
_CONFIRMATION = {70030: 70036, 70033: 70036, 70031: 70038, 70032: 70039}


class Renominate(Struct, frozen=True):
    mengen: list[GasMenge]


class Confirm(Struct, frozen=True, kw_only=True):
    mengen: list[GasMenge] | None = None
    """Those of the nomination if they are left out."""
    label: str = "16G"
    weitere: dict[str, list[GasMenge]] = {}
    """Further quantities by their label, such as 18G for the counterpart's."""


class Match(Confirm, frozen=True, kw_only=True): ...


class _Nominating(Keyed):
    key_kind = "nominierung"
    initial: Any = Nominations()
    deadlines: Any = (NOMRES_DUE,)
    shape = "A"
    moves = {
        (NEW, NOMINATED): "NOMINT",
        (NOMINATED, NOMINATED): "matching<br>renomination",
        (NOMINATED, CONFIRMED): "confirmation in full",
        (NOMINATED, CURTAILED): "confirmation of less",
        (NOMINATED, OVERDUE): "silence",
        (OVERDUE, CONFIRMED): "late confirmation in full",
        (OVERDUE, CURTAILED): "late confirmation of less",
        **{(each, NOMINATED): "renomination" for each in (CONFIRMED, CURTAILED, OVERDUE)},
    }

    @staticmethod
    def handle(state: Nominations, command: Any, context: Context) -> Decision[Event]:
        return rearmed(_decide(state, command, context), NOMRES_DUE, state, Nominations.after)

    @staticmethod
    def apply(state: Nominations, event: Event) -> Nominations:
        return state.after(event)

    @staticmethod
    def on_deadline(state: Nominations, deadline: Deadline) -> Any:
        return NomresMissed()

    @staticmethod
    def location(state: Nominations) -> str | None:
        return state.punkt


def _key(message: Dvgw) -> str:
    return key_of(message, message.positionen[0], message.gastag)


class Nominator(
    _Nominating, Workflow[Nominations, Enter | Withdraw | Renominate | Dvgw | NomresMissed, Event]
):
    """What we have nominated for a gas day, a point and a pair of Bilanzkreise, and how it was answered."""

    name = "nominierung-absender"
    roles = roles_of(NOMINT, SENDER)
    receives = routes_of(NOMRES, key=_key, kind=_Nominating.key_kind)
    calls = {"renominate": Renominate}

    @staticmethod
    def frist(message: Dvgw, context: Context) -> datetime | None:
        return None if message.original else context.settings.nomint(message.gastag)

    @staticmethod
    def waiting(state: Nominations) -> Waiting | None:
        pid = _awaited(state)
        return Waiting("partner", (str(pid),)) if pid else None


class Answerer(_Nominating, Workflow[Nominations, Enter | Match | Confirm | Refused | NomresMissed, Event]):
    """What a partner has nominated for a gas day, a point and a pair of Bilanzkreise, and our answer."""

    name = "nominierung-empfaenger"
    roles = roles_of(NOMINT, RECEIVER)
    sends = messages_of(NOMRES)
    calls = {"match": Match, "confirm": Confirm}

    @staticmethod
    def waiting(state: Nominations) -> Waiting | None:
        return Waiting("erp", ("confirm",)) if _awaited(state) else None


def _awaited(state: Nominations) -> int | None:
    current = state.current
    return _CONFIRMATION.get(current.message.pid or 0) if current and not current.answer else None


def _decide(state: Nominations, command: Any, context: Context) -> Decision[Event]:
    match command, state.current:
        case Enter(message), _:
            is_known = any(each.message.nummer == message.nummer for each in state.items)
            return record() if is_known else record(_nominated(state, message, context))
        case Withdraw(nummer), _:
            return record(NominationRefused(nummer))
        case NomresMissed(), _:
            return record(command) if state.due else record()
        case Refused(number=number), _:
            is_answer = any(answer.nummer == number for each in state.items for answer in each.answers)
            return record(AnswerRefused(number)) if number and is_answer else record()
        case Renominate(), Nomination() as current:
            return _renominate(state, current.message, command, context)
        case Confirm(), Nomination() as current:
            return _answer(current.message, command, state.due, context)
        case Dvgw(), Nomination() as current:
            return record(_heard(state, current, command))
    raise NotAllowed(str(command.pid) if isinstance(command, Dvgw) else command, state)


def _nominated(state: Nominations, message: Dvgw, context: Context) -> Nominated:
    settings, due = context.settings, None
    if message.pid in _CONFIRMATION:
        due = settings.nomres(message.gastag)
        if context.at > min(due, settings.nomint(message.gastag)):
            due = max(due, context.at + timedelta(minutes=settings.nomres_minutes))
    late = not (message.original or state.items) and context.at > settings.nomint(message.gastag)
    event = Nominated(message=message, kwh=energy(message), due=due, late=late)
    current = state.after(event).current
    return replace(event, counts=bool(current and current.message is message))


def _renominate(state: Nominations, old: Dvgw, call: Renominate, context: Context) -> Decision[Event]:
    """A process of its own sends it, so that a refusal tells which of several renominations it means."""
    number = context.number(0)
    message = Dvgw(
        gastag=old.gastag,
        original=old.nummer,
        original_datum=old.datum,
        positionen=[replace(old.positionen[0], mengen=call.mengen)],
    )
    message = DVGW[old.pid or 0].completed(message, number, context.at)
    if faults := context.rules.faults(context.party, context.partner, message):
        raise Refusal("message_unsendable", f"cannot send {message.pid}: {causes(faults)}")
    sender = ProcessId(context.party, context.partner, "own", VORGANG, number)
    return record(_nominated(state, message, context)).tell(sender, sending(NOMINT), message)


def _answer(nomination: Dvgw, call: Confirm, due: datetime | None, context: Context) -> Decision[Event]:
    is_match = isinstance(call, Match)
    if not (pid := (_MATCHING if is_match else _CONFIRMATION).get(nomination.pid or 0)):
        raise Refusal(
            "not_allowed", f"a {nomination.pid} gets no {'matching' if is_match else 'confirmation'}"
        )
    nominated = [menge for each in nomination.positionen for menge in each.mengen]
    labelled = [(call.label, nominated if call.mengen is None else call.mengen), *call.weitere.items()]
    positions = [replace(nomination.positionen[0], label=label, mengen=mengen) for label, mengen in labelled]
    message = Dvgw(gastag=nomination.gastag, positionen=positions)
    message = DVGW[pid].completed(message, context.number(0), context.at)
    event = _judged(nomination, message)
    if isinstance(event, Answered) and (more := _exceeding(energy(nomination), event.kwh)):
        raise Refusal("nomination_exceeded", f"this confirms more than was nominated: {more}")
    return record(event).send(message, due)


def _exceeding(nominated: Energy, confirmed: Energy) -> str:
    pairs = ((art, kwh, nominated.get(art, 0)) for art, kwh in confirmed.items())
    return ", ".join(f"{art} {kwh} kWh instead of {most}" for art, kwh, most in pairs if kwh > most)


def _heard(state: Nominations, current: Nomination, message: Dvgw) -> Event:
    nomination = current.message
    # A first nomination is not held against the date, so a partner's clock may well be slow.
    is_renomination = len(state.items) > 1
    later = [current.answer.datum] if current.answer else [nomination.datum] * is_renomination
    if any(each and message.datum and message.datum < each for each in later):
        return Outdated(message)
    if message.pid not in (_MATCHING.get(nomination.pid or 0), _CONFIRMATION.get(nomination.pid or 0)):
        cause = f"{message.pid} is no answer to the {nomination.pid} under this key"
        raise InvalidMessage(str(message.pid), [Finding("Z21", cause, "RFF+Z13")])
    return _judged(nomination, message)


def _judged(nomination: Dvgw, message: Dvgw) -> Matched | Answered:
    given = {each.label for each in message.positionen}
    label = next((each for each in LABELS if each in given), None)
    kwh = energy(message, (each for each in message.positionen if label in (None, each.label)))
    if message.pid in _MATCHING.values():
        return Matched(message, kwh)
    return Answered(message, kwh, verdict(energy(nomination), kwh))
