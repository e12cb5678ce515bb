"""One side's decision on one command, by its row."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from makoflow.domains.shapes.bookkeeping import ASIDE_FRIST, FINAL, TIMER, arm, claim
from makoflow.domains.shapes.chart import (
    CLOSED_BY_HAND,
    FAILED,
    NEW,
    OWED,
    WAIVED,
    Frist,
    Move,
    Row,
    Side,
    Step,
    Wait,
)
from makoflow.domains.shapes.drafts import draft
from makoflow.domains.shapes.fristen import answer_frist, reminder
from makoflow.domains.shapes.matching import fitting, is_between, is_due, is_expected
from makoflow.domains.shapes.recording import keep_values, recorded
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
    advance,
    facts_after,
)
from makoflow.errors import Refusal
from makoflow.formats.declaration import causes
from makoflow.process_ids import VORGANG, ProcessId, own_number
from makoflow.reports import Closed, Delivered, Refused
from makoflow.workflow import START, Context, Decision, NotAllowed, Waiting

SEND, WAIVE, OVERDUE = "send", "waive", "overdue"


def _pid(row: Row, message: Any) -> int:
    return getattr(message, "pid", None) or row.steps[0].message.pid or 0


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

    @classmethod
    def waits_for(cls, state: Progress) -> Waiting | None:
        """If it is not what the row says of the phase."""
        return cls.details.get(state.detail or "")

    def run(self, command: Any) -> Decision[Any]:
        before = self.state
        match command:
            case Act():
                self.act(command)
            case Delivered(message):
                self._delivered(message)
            case Refused():
                self._refused(command)
            case Closed(reason):
                self._close(reason)
            case Lapse(deadline):
                self.lapse(deadline)
            case Owe():
                self._owe(command)
            case Note():
                self.record(command)
            case _ if any(type(command) is step.message.struct for step in self.row.steps):
                self.receive(command)
            case _:
                self.hear(command)
        if before.aside and not self.state.aside and self.state.phase == before.phase:
            self.resume()
        if self._events:
            arm(self, before)
            claim(self, before)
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
            and is_due(step, self.state)
            and not (step.aside == "opens" and self.state.aside)
            and (not step.between or is_between(step.between, self.context))
        )

    def check_lead(self, row: Row, message: Any) -> None:
        if (latest := self._lead(row, message)) and self.context.at > latest:
            text = f"this {_pid(row, message)} was due by {latest:%Y-%m-%d %H:%M}; choose a later date"
            raise Refusal("lead_time_missed", text)

    def _lead(self, row: Row, message: Any) -> datetime | None:
        return row.lead(self, message, _pid(row, message)) if row.lead else None

    def _own_frist(self, step: Step, message: Any) -> datetime | None:
        """When the partner must have this message: by the clock that runs for us, or by its lead time."""
        if step.aside:
            clock = None if step.aside == "opens" else self.state.clocks.get(ASIDE)
        else:
            wait = self.wait()
            clock = self.state.clocks.get(MAIN) if not wait or wait.of == self.side else None
        if clock and clock.due and not clock.reminder:
            return clock.due
        return self._lead(self.row, message) if step.opens else None

    @property
    def next_number(self) -> str:
        return self.context.number(len(self.decision.messages))

    def send(self, step: Step, message: Any) -> None:
        number = self.next_number
        self.decision.send(message, self._own_frist(step, message))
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
        if not (steps := fitting(self.row, self.side, self.state, message)):
            raise self.refusal(f"this {getattr(message, 'pid', None) or type(message).__name__}")
        if step := next((each for each in steps if is_expected(each, self.state)), None):
            self.take(step, message)
            return
        keep_values(self, message, sent=False)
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
        keep_values(self, message, sent=kind is Sent)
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
            # Either way, no answer will come.
            self._report(FAILED if state.phase == CLOSED_BY_HAND else state.phase)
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

    def _close(self, reason: str) -> None:
        """What has already come about, such as an assignment, stays."""
        if self.state.aside:
            self.record(Failed(reason, ASIDE))
        if self.wait() or self.state.phase == OWED or self.waits_for(self.state):
            self.move(Moved(CLOSED_BY_HAND, reason))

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

    def lapse(self, deadline: str) -> None:
        track = ASIDE if deadline == ASIDE_FRIST.label else MAIN
        if deadline == TIMER.label or track not in self.state.clocks:
            return
        wait = self.wait() if deadline == FINAL.label else None
        if wait and self.state.aside and wait.lapse in ("consent", "impose"):
            # A request that is being taken back does not come into force by silence.
            wait = None
        if wait and wait.to:
            self.move(Lapsed(wait.to, f"silence ({wait.lapse})"))
        elif not (wait and wait.sends and self.attempt(wait.sends, self.silence(self.row.step(wait.sends)))):
            self.record(FristMissed(track))
            if track == MAIN:
                self._report(OVERDUE)

    def resume(self) -> None:
        """The aside has come to nothing, so what it held up goes on. To impose is left to the ERP."""
        wait, clock = self.wait(), self.state.clocks.get(MAIN)
        if wait and wait.lapse == "consent" and clock and clock.overdue and not clock.reminder:
            self.lapse(FINAL.label)

    def silence(self, step: Step) -> Struct:
        """The call with which we end a silence."""
        return step.body()
