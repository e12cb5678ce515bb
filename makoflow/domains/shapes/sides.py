"""The two workflows of a row, and the family of many."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.locations.workflow import LOCATIONS
from makoflow.domains.shapes import records
from makoflow.domains.shapes.bookkeeping import DEADLINES
from makoflow.domains.shapes.chart import ANSWERER, INITIATOR, OWED, Row, Side, Step, roles_of
from makoflow.domains.shapes.fristen import answer_frist
from makoflow.domains.shapes.play import SEND, WAIVE, Play
from makoflow.domains.shapes.records import (
    ASIDE,
    MAIN,
    Act,
    Exchanged,
    Lapse,
    Progress,
    Remark,
    advance,
    key_of,
)
from makoflow.domains.shapes.settings import Settings
from makoflow.domains.shapes.stock import stock_check
from makoflow.reports import Closed, Delivered, Refused
from makoflow.routes import Route
from makoflow.workflow import START, Context, Deadline, Decision, Family, Waiting, Workflow

_COMMANDS = (Delivered, Refused, Closed, Lapse, records.Outcome, records.Note)
_EVENTS = (
    records.FristStarted, records.FristMissed, records.Moved, records.Lapsed, records.Failed, records.Staged,
    records.Note,
)  # fmt: skip


class RowWorkflow(Workflow[Progress, Any, Any]):
    row: ClassVar[Row]
    side: ClassVar[Side]
    play: ClassVar[type[Play]]
    initial = Progress()
    deadlines = DEADLINES

    @classmethod
    def handle(cls, state: Progress, command: Any, context: Context) -> Decision[Any]:
        return cls.play(cls.row, cls.side, state, context).run(command)

    @classmethod
    def apply(cls, state: Progress, event: Any) -> Progress:
        row = cls.row
        state = advance(state, event, row.step(event.step).holds if isinstance(event, Exchanged) else ())
        if state.label != (label := row.labels[cls.side].get(state.phase, state.phase)):
            state = replace(state, label=label)
        if state.phase not in row.open_phases and not state.aside and (state.facts or state.held):
            # A refusal of the last message may yet undo an assignment there.
            places = {name: state.facts[name] for name in ("malo", "melo", "tranche") if name in state.facts}
            return replace(state, facts=places, held=None)
        return state

    @staticmethod
    def on_deadline(state: Progress, deadline: Deadline) -> Lapse:
        return Lapse(deadline.label)

    @staticmethod
    def location(state: Progress) -> str | None:
        return state.location

    @classmethod
    def waiting(cls, state: Progress) -> Waiting | None:
        if not state.aside and (waiting := cls.play.waits_for(state)):
            wait, clock = cls.row.wait(state.phase, cls.side), state.clocks.get(MAIN)
            if wait and clock and not clock.reminder:
                return replace(waiting, rule=wait.frist.text, source=wait.frist.source)
            return waiting
        clock = state.clocks.get(ASIDE if state.aside else MAIN)
        return _waiting(cls.row, cls.side, state.phase, state.aside, bool(clock and clock.reminder))

    @staticmethod
    def command(call: str, body: Any, partner: str | None) -> Struct:
        return Act(call, body, None if call == START else partner)

    @staticmethod
    def reference(body: Any) -> str | None:
        return getattr(body, "nummer", None)

    @classmethod
    @cache
    def types(cls) -> tuple[tuple[Any, ...], ...]:
        ours, theirs = (
            {step.message.struct: None for step in cls.row.steps if (step.by == cls.side) == own}
            for own in (True, False)
        )
        commands = (*_COMMANDS, *theirs, *_of(Act, cls.calls.values()), *_of(records.Owe, ours))
        events = (
            *_of(records.Sent, ours), *_of(records.Owed, ours if SEND in cls.calls else ()),
            *_of(records.Received, theirs), *_of(records.Ignored, theirs),
        )  # fmt: skip
        return (Progress,), (*commands, *cls.play.commands), (*_EVENTS, *events, *cls.play.events)


def _of(generic: Any, structs: Iterable[type[Struct]]) -> list[Any]:
    return [_alias(generic, each) for each in dict.fromkeys(structs)]


@cache
def _alias(generic: Any, struct: type[Struct]) -> Any:
    return generic[struct]


@cache
def _waiting(row: Row, side: Side, phase: str, aside: str | None, reminder: bool) -> Waiting | None:
    if aside:
        turn, frist = 1 - row.step(aside).by, answer_frist(row.step(aside).message)
        steps = [
            step for step in row.steps if step.aside == "closes" and step.quotes and step.quotes[1] == aside
        ]
    elif phase == OWED:
        return Waiting("erp", (SEND, WAIVE))
    elif wait := row.wait(phase, side):
        turn, frist = wait.of, wait.frist
        steps = [
            step for step in row.steps if step.by == turn and phase in step.at and step.to and not step.aside
        ]
    else:
        return None
    expects = tuple(dict.fromkeys(step.name if turn == side else step.message.name for step in steps))
    rule = () if reminder else (frist.text, frist.source)
    return Waiting("erp" if turn == side else "partner", expects, reminder, *rule)


def _route(row: Row, step: Step) -> Route:
    senders, receivers = step.between or (row.between[step.by], row.between[1 - step.by])
    route = Route(
        message=step.message, when=step.when, senders=roles_of(senders), receivers=roles_of(receivers)
    )
    if step.opens:
        return replace(
            route, check=partial(stock_check, assigned=row.stock == "assigned") if row.stock else None
        )
    if step.found_by:
        return replace(route, key=key_of, kind=step.found_by)
    if step.quotes:
        key: Callable[[Any], str | None] = step.key or attrgetter(step.quotes[0])
        return replace(route, key=key, issuer="partner" if row.step(step.quotes[1]).by == step.by else "own")
    return route


def side_of(row: Row, side: Side) -> type[RowWorkflow]:
    play = row.plays[side] or Play
    calls = {step.name: step.body for step in row.steps if step.by == side}
    if START in calls:
        calls |= {SEND: calls[START], WAIVE: Remark}
    members = {
        "row": row,
        "side": side,
        "play": play,
        "name": row.workflow(side),
        "roles": roles_of(row.between[side]),
        "sparten": (row.sparten[side],) if row.sparten[side] else Workflow.sparten,
        "receives": tuple(_route(row, step) for step in row.steps if step.by != side and not step.relayed),
        "calls": {**calls, **play.calls},
        "addressed": play.addressed,
    }
    return type(row.workflow(side), (RowWorkflow,), members)


def family(
    name: str,
    rows: Sequence[Row],
    *others: type[Workflow[Any, Any, Any]],
    settings: type[Settings] = Settings,
) -> Family:
    workflows = [side_of(row, side) for row in rows for side in (INITIATOR, ANSWERER)]
    return Family(name=name, workflows=[*workflows, *others], settings=settings, needs=[LOCATIONS])
