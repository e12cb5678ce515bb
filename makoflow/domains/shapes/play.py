"""One side's decision on one command, by its row."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from makoflow.domains.shapes.chart import (
    NEW,
    OWED,
    WAIVED,
    Frist,
    Move,
    Row,
    Side,
    Step,
    Wait,
    roles_of,
)
from makoflow.domains.shapes.drafts import draft, verdict_of
from makoflow.domains.shapes.fristen import answer_frist, reminder
from makoflow.domains.shapes.recording import recorded
from makoflow.domains.shapes.records import (
    ASIDE,
    MAIN,
    Act,
    Clock,
    Exchanged,
    Failed,
    FristMissed,
    FristStarted,
    Ignored,
    Lapse,
    Lapsed,
    Moved,
    Note,
    Outcome,
    Owe,
    Owed,
    Progress,
    Received,
    Sent,
    Waive,
    advance,
    facts_after,
)
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.formats.declaration import causes
from makoflow.process_ids import VORGANG, ProcessId, own_number
from makoflow.reports import Delivered, Refused
from makoflow.workflow import START, Context, Deadline, Decision, NotAllowed, Waiting

FRIST = Deadline("antwort", by_clock=True)
FINAL = Deadline("antwort-final")
ASIDE_FRIST = Deadline("storno", by_clock=True)
TIMER = Deadline("timer")
DEADLINES = (FRIST, FINAL, ASIDE_FRIST, TIMER)

SEND, WAIVE, OVERDUE = "send", "waive", "overdue"
_LATEST = datetime(2999, 1, 1, tzinfo=UTC)


class Play:
    """A subclass adds what is particular to one side of one process."""

    calls: ClassVar[Mapping[str, type[Struct]]] = {}
    """Calls beyond the row's steps, which `act` must take."""
    addressed: ClassVar[Sequence[str]] = ()
    commands: ClassVar[Sequence[Any]] = ()
    """Further commands, which `hear` must take."""
    events: ClassVar[Sequence[Any]] = ()
    details: ClassVar[Mapping[str, Waiting]] = {}

    def __init__(self, row: Row, side: Side, state: Progress, context: Context) -> None:
        self.row = row
        self.side = side
        self.state = state
        self.context = context
        self.facts: Mapping[str, str] = state.facts
        self._events: list[Any] = []
        self.decision = Decision[Any](self._events)

    def run(self, command: Any) -> Decision[Any]:
        before = self.state
        match command:
            case Act():
                self.act(command)
            case Delivered(message):
                self._delivered(message)
            case Refused():
                self._refused(command)
            case Lapse(deadline):
                self.lapse(deadline)
            case Owe():
                self._owe(command)
            case Waive(reason):
                if self.state.phase == OWED:
                    self.move(Moved(WAIVED, reason))
            case Note():
                self.record(command)
            case _ if any(type(command) is step.message.struct for step in self.row.steps):
                self.receive(command)
            case _:
                self.hear(command)
        if self._events:
            self._arm(before)
            self._claim(before)
        return self.decision

    def hear(self, command: Any) -> None:
        """What another process has told this one."""

    def record(self, event: Any, holds: tuple[str, ...] = ()) -> None:
        self._events.append(event)
        self.state = advance(self.state, event, holds)
        self.facts = self.state.facts

    def refusal(self, what: str) -> NotAllowed:
        return NotAllowed(what, self.row.status(self.side, self.state))

    # Sending

    def act(self, act: Act[Any]) -> None:
        if act.name == WAIVE and self.state.phase == OWED:
            self.move(Moved(WAIVED, act.message.text or "the ERP has waived it"))
            return
        # Only `send` completes what is owed, and only `start` begins from nothing.
        name = {(SEND, True): START, (START, True): ""}.get((act.name, self.state.phase == OWED), act.name)
        step, message = self.choose(name, act.message)
        if step.opens:
            self.check_lead(self.row, message)
        if step.after_frist and not self.state.clocks[MAIN].overdue:
            raise self.refusal(f"{step.name} before the Frist has lapsed")
        self.send(step, message)

    def choose(self, name: str, given: Any, pid: int | None = None) -> tuple[Step, Any]:
        """The step that the call stands for, and its whole message."""
        steps = [each for each in self.row.steps if each.name == name and self.may_send(each)]
        if not (steps := [each for each in steps if type(given) is each.body]):
            raise self.refusal(name or START)
        pids = sorted({each.message.name for each in steps})
        pid = pid or getattr(given, "pid", None)
        if not (steps := [each for each in steps if pid in (None, each.message.pid)]) or (
            pids[1:] and not pid
        ):
            raise Refusal("pid_needed", f"`pid` must be one of {', '.join(pids)}")
        for step in steps:
            message = draft(self, step, given)
            if not step.when or step.when(message):
                return step, message
        raise Refusal("body_invalid", f"this form of {steps[0].message.name} is not the call {name}")

    def may_send(self, step: Step) -> bool:
        return (
            step.by == self.side
            and self._is_due(step)
            and not (step.aside == "opens" and self.state.aside)
            and (not step.between or self._is_between(step.between))
        )

    def _is_between(self, roles: tuple[str, str]) -> bool:
        ours, theirs = set(self.context.roles), set(self.context.partner_roles)
        return not ours.isdisjoint(roles_of(roles[0])) and not (
            theirs and theirs.isdisjoint(roles_of(roles[1]))
        )

    def _is_due(self, step: Step, early: tuple[str, ...] = ()) -> bool:
        state = self.state
        if step.aside == "closes" and not (step.quotes and state.aside == step.quotes[1]):
            return False
        return (state.phase in step.at + early or not step.at) and (
            not step.only_if or bool(step.only_if(state.facts))
        )

    def check_lead(self, row: Row, message: Any) -> None:
        pid = getattr(message, "pid", None) or row.steps[0].message.pid or 0
        if row.lead and (latest := row.lead(self, message, pid)) and self.context.at > latest:
            text = f"this {pid} was due by {latest:%Y-%m-%d %H:%M}; choose a later date"
            raise Refusal("lead_time_missed", text)

    @property
    def next_number(self) -> str:
        return self.context.number(len(self.decision.messages))

    def send(self, step: Step, message: Any) -> None:
        number = self.next_number
        self.decision.send(message)
        self.exchange(Sent, step, message, number)

    def vet(self, message: Struct) -> None:
        if faults := self.context.rules.faults(self.context.party, self.context.partner, message):
            raise Refusal("message_unsendable", f"it cannot be sent: {causes(faults)}")

    def attempt(self, name: str, given: Struct) -> bool:
        """Sends unasked. What stands in the way goes into the timeline, and leaves the matter to the ERP."""
        try:
            step, message = self.choose(name, given)
            self.vet(message)
        except Refusal as refusal:
            self.record(Note(f"`{name}` is left to the ERP: {refusal.text}"))
            return False
        self.send(step, message)
        return True

    def _owe(self, owe: Owe[Any]) -> None:
        if owe.step != START:
            if any(each.name == owe.step and self.may_send(each) for each in self.row.steps):
                self.attempt(owe.step, owe.message)
        elif self.state.phase == NEW:
            self.record(Owed(owe.message, owe.parent, owe.due))
            if owe.send:
                self.attempt(START, owe.message)

    def child(
        self, row: Row, partner: str, message: Struct, *, send: bool, due: datetime | None = None
    ) -> str:
        """Opens another process of our party, and returns its id."""
        context = self.context
        number = own_number(partner, context.process, context.sequence, row.name, len(self.decision.commands))
        process = ProcessId(context.party, partner, "own", VORGANG, number)
        self.decision.tell(process, row.workflow(0), Owe(message, context.process, send, due))
        return str(process)

    # Receiving

    def receive(self, message: Any) -> None:
        pid = getattr(message, "pid", None)
        steps = [
            step
            for step in self.row.steps
            if step.by != self.side
            and type(message) is step.message.struct
            and pid in (None, step.message.pid)
            and (not step.when or step.when(message))
            and (
                not step.quotes or getattr(message, step.quotes[0]) == self.state.numbers.get(step.quotes[1])
            )
        ]
        if not steps:
            raise self.refusal(f"this {pid or type(message).__name__}")
        if len({step.verdict for step in steps if step.message is steps[0].message}) > 1:
            if not (verdict := verdict_of(message)):
                finding = Finding("Z39", f"{message.tree} has no such code", "STS", message.code)
                raise InvalidMessage(str(pid), [finding])
            steps = [step for step in steps if step.verdict == verdict]
        for step in steps:
            is_answer = step.aside == "closes" and step.quotes and self.state.aside == step.quotes[1]
            is_question = step.aside == "opens" and not self.state.aside
            if is_answer or is_question or (not step.aside and self._is_due(step, step.early)):
                self.take(step, message)
                return
        self.record(Ignored(recorded(message), f"the process is {self.row.status(self.side, self.state)}"))

    def take(self, step: Step, message: Any) -> None:
        number = getattr(message, "nummer", None)
        if step.opens:
            number = number or ProcessId.parse(self.context.process).reference
        elif number and self.row.is_quoted_by_its_sender(step):
            self.decision.claim(VORGANG, number, issuer="partner")
        self.exchange(Received, step, message, number)

    def exchange(
        self,
        kind: type[Exchanged[Any]],
        step: Step,
        message: Any,
        number: str | None,
        *,
        delivered: bool = False,
    ) -> None:
        state = self.state
        running = state.clocks.get(ASIDE if step.aside else MAIN)
        self.facts = facts_after(state, message, aside=bool(step.aside))
        after = step.message.name if kind is Sent and not delivered else None
        if step.aside == "opens":
            clock: Clock | None = Clock(after=after) if after else self._start(answer_frist(step.message))
        else:
            clock = self.clock(step.to, after)
        event = kind(
            step=step.name,
            message=recorded(message),
            number=number,
            phase=step.to,
            aside=step.aside,
            clock=clock,
            late=bool(running and running.due and not running.reminder and self.context.at > running.due),
        )
        self.record(event, step.holds)
        self.moved(Move(state.phase, step, message))

    # What follows

    def move(self, event: Moved | Failed) -> None:
        before = self.state.phase
        if isinstance(event, Moved):
            event = type(event)(event.phase, event.reason, self.clock(event.phase, None))
        self.record(event)
        self.moved(Move(before))

    def moved(self, move: Move) -> None:
        for effect in self.row.effects:
            effect(self, move)
        if (state := self.state).phase != move.before:
            self._report(state.phase)
        if (
            state.aside
            and (asked := self.row.step(state.aside)).by != self.side
            and state.phase not in asked.at
        ):
            for step in self.row.steps:
                if step.too_late and self.may_send(step):
                    self.attempt(step.name, msgspec.convert(step.too_late, step.body))

    def _report(self, phase: str) -> None:
        if self.state.parent and self.row.reports:
            outcome = Outcome(self.row.name, self.context.process, phase, self.state.facts)
            self.decision.tell(ProcessId.parse(self.state.parent), None, outcome)

    def _refused(self, report: Refused) -> None:
        sent = [
            step for step in self.row.steps if step.by == self.side and step.message.name == report.message
        ]
        if any(step.name == self.state.aside for step in sent):
            self.record(Failed(report.reason, ASIDE))
        elif any(step.name == self.state.last for step in sent):
            self.move(Failed(report.reason))

    # Time

    def clock(self, phase: str | None, after: str | None) -> Clock | None:
        """The partner's Frist starts with its receipt of our message."""
        if not (wait := self.row.wait(phase, self.side)):
            return None
        return Clock(after=after) if after and wait.of != self.side else self._start(wait.frist)

    def _start(self, frist: Frist) -> Clock:
        due = frist.due(self)
        return Clock(due) if due else Clock(reminder(self), reminder=True)

    def _delivered(self, pid: str) -> None:
        for track, clock in self.state.clocks.items():
            if clock.after == pid:
                asked = self.row.step(self.state.aside) if track == ASIDE and self.state.aside else None
                frist = answer_frist(asked.message) if asked else self.row.waits[self.state.phase].frist
                self.record(FristStarted(track, self._start(frist)))

    def wait(self) -> Wait | None:
        return self.row.wait(self.state.phase, self.side)

    def _ends_silence(self) -> bool:
        """Whether this side acts when the main Frist lapses, or only escalates."""
        wait = self.wait()
        if not wait or wait.lapse == "escalate" or self.state.clocks[MAIN].reminder:
            return False
        return not wait.sends or self.row.step(wait.sends).by == self.side

    def lapse(self, deadline: str) -> None:
        track = ASIDE if deadline == ASIDE_FRIST.label else MAIN
        if deadline == TIMER.label or track not in self.state.clocks:
            return
        wait = self.wait() if deadline == FINAL.label else None
        if wait and wait.to:
            self.move(Lapsed(wait.to, f"silence ({wait.lapse})"))
        elif not (wait and wait.sends and self.attempt(wait.sends, self.silence(self.row.step(wait.sends)))):
            self.record(FristMissed(track))
            if track == MAIN:
                self._report(OVERDUE)

    def silence(self, step: Step) -> Struct:
        """The call with which we end a silence."""
        return step.body()

    def _arm(self, before: Progress) -> None:
        for track, deadlines in ((MAIN, (FRIST, FINAL)), (ASIDE, (ASIDE_FRIST,))):
            clock = self.state.clocks.get(track)
            if clock is not before.clocks.get(track):
                if track in before.clocks:
                    self.decision.cancel(*deadlines)
                if clock and clock.due and not clock.overdue:
                    self.wake(deadlines[track == MAIN and self._ends_silence()], clock.due)

    def wake(self, deadline: Deadline, due: datetime) -> None:
        """A partner's date may lie anywhere."""
        self.decision.wake(deadline, min(max(due, self.context.at + timedelta(microseconds=1)), _LATEST))

    def _claim(self, before: Progress) -> None:
        """Keeps the keys under which the partner's next message will look for its location."""
        if not self.row.has_keys:
            return
        had, has = self._keys(before), self._keys(self.state)
        for key in had.keys() - has.keys():
            self.decision.release(*key)
        for key, is_due in has.items():
            if had.get(key) != is_due:
                # Of two processes for one location, the later one to get this far is meant.
                self.decision.claim(*key, seize=is_due)

    def _keys(self, state: Progress) -> dict[tuple[str, str], bool]:
        location = next(
            (state.facts[name] for name in ("key", "melo", "meldepunkt") if name in state.facts),
            state.location,
        )
        return {
            (step.found_by, location): state.phase in step.at
            for step in self.row.steps
            if step.found_by and location and step.by != self.side and state.phase in step.at + step.early
        }
