"""When a command may run, and what becomes of one that fails.

A process sees its commands and deadlines in the order of receipt time, as far as that matters:

- A command for a process that does not exist waits until the watermark has passed it.
- A command received after a deadline's due time waits until that deadline has fired.
- A deadline that is not `by_clock` waits until the watermark has passed its due time.
- A Vorgang that may yet open a process waits only for the early watermark, at its key or, if the stock speaks
  against it, at its location. So it is there before whatever waits for that process gives up.
- No watermark covers XML, and none is needed: a partner can quote only what we have already committed.
- All wait while their process has a dead letter that is our fault.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.process_ids import LOCATION, VORGANG, ProcessId, is_of_document, partner_in
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    COMMANDS,
    DEADLINES,
    STATE,
    Claim,
    Command,
    Move,
    Objection,
    Origin,
    Stream,
    Wake,
    commands_of,
)
from makoflow.processors.routing import send_to
from makoflow.processors.workflows.awaiting import escalation
from makoflow.processors.workflows.dry_run import try_out
from makoflow.processors.workflows.keys import changes_hands, naming, run_on_key, takes_key
from makoflow.processors.workflows.moving import Mover
from makoflow.processors.workflows.parking import Parking
from makoflow.processors.workflows.repeats import Repeats
from makoflow.processors.workflows.replies import Replies
from makoflow.processors.workflows.step import Stepper
from makoflow.reports import Report
from makoflow.routes import Check
from makoflow.streams.broker import Record
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.task import Handler, Task
from makoflow.streams.timers import Timers
from makoflow.streams.watermarks import Watermark, WatermarkTimers
from makoflow.workflow import Deadline

_GO_ON = b"\0"
_CATCH_UP = Wake("")


class Dispatcher(Handler):
    def __init__(self, installation: Installation, task: Task) -> None:
        self._task = task
        self._codec = task.cluster.codec
        self._state = task.tables[STATE]
        self._stepper = Stepper(installation, task)
        self._parking = Parking(task)
        self._mover = Mover(installation.catalogue, task, self._stepper, self._parking)
        self._repeats = Repeats(task)
        self._replies = Replies(task, self._stepper.sender, self._stepper.documents)
        self.watermark = Watermark(task, COMMANDS)
        self._by_early = WatermarkTimers(task.tables[DEADLINES], b"e", partner_in)
        """Each name starts with the process that a command is for, and ends with where it waits."""

    def prepare(self) -> Iterator[None]:
        yield from self._parking.prepare()
        yield from self._mover.take_over()

    def committed(self) -> None:
        self._parking.committed()

    def process(self, record: Record) -> None:
        if not record.key:
            self.watermark.observe(self._codec.decode(record.value))
        elif self._parking.hold(record.key) is None:
            self._run(record)
        elif self._resume(record.key):
            self._run(record, may_be_blocked=True)
            self._resume(record.key)
        else:
            self._parking.park(record, self._received(record.value), None)

    def give_up(self, record: Record, error: Refusal) -> None:
        self._parking.block(record, error)

    def _received(self, command: bytes | None) -> datetime:
        at: datetime = self._codec.decode_envelope(command, Command)[0].at
        return at

    def rerun(self, letter: DeadLetter, record: Record) -> None:
        self._parking.unblock(record.key, letter.id)
        self._parking.park_first(record, self._received(record.value), letter.id)
        self._catch_up(record.key, past_waiting=True)

    def discarded(self, letter: DeadLetter) -> None:
        self._parking.unblock(letter.key, letter.id)
        self._task.attempt(self._answer_discarded, letter)
        self._catch_up(letter.key, past_waiting=True)

    def _answer_discarded(self, letter: DeadLetter) -> None:
        value = self._task.cluster.blobs.resolve(letter.record()).value
        self._replies.discarded(letter.key, self._codec.decode_envelope(value, Command)[0])

    def tick(self) -> None:
        self.watermark.advance()
        self.watermark.tick(passed_on=self._pass_on())
        stepper = self._stepper
        for key, number in stepper.awaiting.lapsed():
            if error := self._task.guarded(key + number.encode(), self._escalate, key, number):
                self._block_process(key, error)
            if self._task.out_of_time():
                break
        for names in (
            stepper.by_clock.pop_before(micros(self._task.now)),
            stepper.by_watermark.pop_passed(self.watermark.final, self._task.out_of_time),
        ):
            for name in names:
                key, _, label = name.partition(b" ")
                if error := self._task.guarded(
                    name, partial(self._catch_up, key, past_waiting=label == _GO_ON)
                ):
                    self._block_process(key, error)
                if self._task.out_of_time():
                    break

    def _pass_on(self) -> bool:
        """Runs what has waited for the early watermark. False if time ran out."""
        for name in self._by_early.pop_passed(self.watermark.early, self._task.out_of_time):
            if error := self._task.guarded(name, self._resume_early, name, key := name.rpartition(b" ")[2]):
                self._block_process(key, error)
            if self._task.out_of_time():
                return False
        return not (self._task.out_of_time() and self._by_early.has_before(self.watermark.early.time))

    def _resume_early(self, name: bytes, key: bytes) -> None:
        if not self._resume(key, past_waiting=True):
            self._by_early.set(0, name)

    def _escalate(self, key: bytes, number: str) -> None:
        """By the clock, so it waits neither for the watermark nor behind a dead letter."""
        stream = self._load(key)
        if type(stream) is Stream and (command := escalation(stream, number)):
            error = self._task.attempt(self._stepper.run, key, stream, command)
            if error:
                self._parking.block(self._record(key, command), error)

    def _block_process(self, key: bytes, error: Exception) -> None:
        """The row is unreadable, or deadly. The letter only brings us back to the process."""
        self._parking.block(self._record(key, Command(at=self._task.now, cause="", body=_CATCH_UP)), error)

    def _catch_up(self, key: bytes, *, past_waiting: bool = False) -> None:
        """Runs whatever a process no longer has to wait with."""
        held = self._parking.hold(key)
        if held and not self._resume(key, past_waiting=past_waiting):
            return
        if error := self._task.attempt(self._fire_all, key):
            self._block_process(key, error)
        if held:
            # A deadline that has just fired may have cancelled the one that they wait for.
            self._resume(key)

    def _fire_all(self, key: bytes) -> None:
        stream = self._load(key)
        if type(stream) is Stream:
            self._fire_before(
                key, stream, max(micros(self._task.now), self.watermark.final.time), strict=False
            )

    def _resume(self, key: bytes, *, past_waiting: bool = False) -> bool:
        """Runs parked commands. False if time ran out, in which case a timer goes on with them.

        They all wait for the same thing, unless a dead letter parked them without a look.
        """
        if self._parking.is_blocked(key):
            return True
        for row, record in self._parking.take(key):
            self._run(record, row, may_be_blocked=True)
            if self._parking.is_parked(row):
                if not past_waiting:
                    return True
            elif self._task.out_of_time():
                self._stepper.by_clock.set(0, b"%s %s" % (key, _GO_ON))
                return False
        if past_waiting:
            return self._resume(key)
        self._parking.tidy(key)
        return True

    def _run(self, record: Record, row: bytes | None = None, *, may_be_blocked: bool = False) -> None:
        if row:
            error = self._task.guarded(record.key + row[-16:], self._admit, record, row, may_be_blocked)
        else:
            error = self._task.attempt(self._admit, record, row, may_be_blocked)
        if error:
            self._parking.block(record, error)

    def _load(self, key: bytes) -> Stream | Claim | None:
        row: Stream | Claim | None = self._codec.decode(data) if (data := self._state.get(key)) else None
        if type(row) is Stream:
            # Here its failure holds the process. In the step it would refuse the partner's message.
            self._stepper.workflow_of(row)
        return row

    def _admit(self, record: Record, row: bytes | None, may_be_blocked: bool) -> None:
        key = record.key
        command: Command = self._codec.decode(record.value)
        if type(command.body) is Move:
            self._mover.move(key, command.body)
            return
        if command.call and self._replies.repeat_outcome(command.call):
            return
        if may_be_blocked and self._parking.is_blocked(key):
            self._parking.park(record, command.at, row)
            return
        stream, origin = self._load(key), command.origin
        if command.check and command.target:
            self._vouch(record, command, command.check, stream, row)
            return
        if origin and command.fallback and self._repeats.has_fallen_back(key, origin):
            self._fall_back(key, command, origin)
            return
        if origin and command.opens and isinstance(stream, Claim):
            # The number is that of a later message in another process.
            self._replies.reused(record, command, origin)
            return
        if origin and changes_hands(key):
            stream = self._repeats.first_holder(key, origin) or stream
            if isinstance(stream, Claim):
                self._repeats.forwarded(key, origin, stream)
        if command.call and isinstance(stream, Claim) and isinstance(command.body, Report):
            # A repair is for the process that it names, and not for whoever holds that key.
            self._replies.unknown(record, command)
            return
        if isinstance(stream, Claim) or takes_key(command):
            run_on_key(self._task, key, stream, command)
            return
        if stream is None:
            if not command.opens:
                self._unknown(record, command, row)
                return
            workflow = self._stepper.workflow(command.opens)
            stream = Stream(workflow=workflow.name, version=workflow.version, body=workflow.initial)
        elif (
            stream.deadlines
            and (stream := self._fire_before(key, stream, micros(command.at), strict=True)) is None
        ):
            self._parking.park(record, command.at, row)
            return
        if command.body == _CATCH_UP:
            self._stepper.awaiting.watch_again(key, stream)
            return
        if origin and (first := self._repeats.first_digest(key, stream, command, origin)):
            self._replies.repeated(record, command, origin, first)
            return
        error = self._task.attempt(self._step, key, stream, command)
        if error and not self._replies.refused(record, command, error):
            self._parking.block(record, error)

    def _unknown(self, record: Record, command: Command, row: bytes | None) -> None:
        at, partner = micros(command.at), partner_in(record.key)
        if command.fallback and command.origin:
            if at < self.watermark.early.of(partner):
                self._fall_back(record.key, command, command.origin)
            else:
                self._await(self._by_early, record.key, record, command, row)
        elif command.call or at < self.watermark.final.of(partner) or is_of_document(record.key):
            self._replies.unknown(record, command)
        else:
            self._await(self._stepper.by_watermark, record.key, record, command, row)

    def _await(
        self, timers: Timers, name: bytes, record: Record, command: Command, row: bytes | None
    ) -> None:
        self._parking.park(record, command.at, row)
        timers.set(micros(command.at), name)

    def _fall_back(self, key: bytes, command: Command, origin: Origin) -> None:
        self._repeats.fell_back(key, origin)
        own = ProcessId(*ProcessId.parse(key.decode())[:2], "partner", VORGANG, origin.number)
        send_to(self._task, own, replace(command, opens=command.fallback, fallback=None))

    def _vouch(
        self, record: Record, command: Command, check: Check, stream: Stream | Claim | None, row: bytes | None
    ) -> None:
        target = ProcessId.parse(command.target or "")
        if isinstance(stream, Stream):
            workflow, state = self._stepper.workflow_of(stream), stream.body
        else:
            state = (workflow := self._stepper.workflow(LOCATION)).initial
        finding = workflow.vouch(state, check, target.party, target.partner)
        if finding and micros(command.at) >= self.watermark.early.of(target.partner):
            # The assignment may be one step behind.
            self._await(self._by_early, b"%s %s" % (target.key, record.key), record, command, row)
            return
        objection = finding and Objection(finding.code, finding.text, check.location)
        send_to(self._task, target, replace(command, check=None, target=None, objection=objection))

    def _step(self, key: bytes, stream: Stream, command: Command) -> None:
        if command.workflow not in (None, stream.workflow):
            text = f"this process belongs to {stream.workflow}, not to {command.workflow}"
            raise Refusal("workflow_mismatch", text)
        if (objection := command.objection) and command.origin:
            finding = Finding(objection.code, objection.text, "LOC", objection.location)
            raise InvalidMessage(command.origin.name, [finding], "not_in_stock")
        command = naming(command, stream.request)
        if command.origin:
            self._repeats.accept(key, stream, command, command.origin)
        if command.call and command.dry_run:
            status, messages = try_out(self._task, partial(self._stepper.run, key, stream, command))
            self._replies.outcome(key, command.call, status, final=False, messages=messages)
            return
        stream = self._stepper.run(key, stream, command)
        if command.call:
            self._replies.outcome(key, command.call, stream.status)

    def _fire_before(self, key: bytes, stream: Stream, time: int, *, strict: bool) -> Stream | None:
        """Fires what was due before `time`. None if one must wait; with `strict`, so do those after it."""
        if stream.closed:
            return stream
        workflow, waiting = self._stepper.workflow_of(stream), set[str]()
        while pending := [(due, label) for label, due in stream.deadlines.items() if label not in waiting]:
            due, label = min(pending)
            if micros(due) >= time or (strict and waiting):
                break
            # One that the workflow has dropped fails when it fires, and can then be discarded.
            deadline = {each.label: each for each in workflow.deadlines}.get(label) or Deadline(label)
            if not deadline.by_clock and self._parking.is_blocked(key):
                waiting.add(label)
            elif not deadline.by_clock and micros(due) >= self.watermark.final.of(partner_in(key)):
                # Its timer is gone if it came up while the process was blocked.
                self._stepper.set_deadline(key, stream, deadline, due)
                waiting.add(label)
            elif fired := self._fire(key, stream, deadline, due):
                # Whatever runs next must see the row as it is stored, with its times in UTC.
                stream = self._codec.decode(self._state.get(key)) if strict or fired.deadlines else fired
            else:
                waiting.add(label)
        return None if waiting else stream

    def _fire(self, key: bytes, stream: Stream, deadline: Deadline, due: datetime) -> Stream | None:
        """The new row. If it fails, a letter stands for the deadline from now on."""
        wake = Command(at=due, cause=f"deadline {deadline.label}", body=Wake(deadline.label))
        rows: list[Stream] = []
        name = b"%s:%s" % (key, deadline.label.encode())
        if error := self._task.guarded(name, lambda: rows.append(self._stepper.run(key, stream, wake))):
            self._stepper.set_deadline(key, stream, deadline, None)
            self._state.put(key, self._codec.encode(stream))
            self._parking.block(self._record(key, wake), error)
            return None
        return rows[0]

    def _record(self, key: bytes, command: Command) -> Record:
        return Record(commands_of(key), key, self._codec.encode(command), self._task.partition)
