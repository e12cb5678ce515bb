"""When a command may run, and what becomes of one that fails.

A process sees its commands and deadlines in the order of receipt time, as far as that matters:

- A command for a process that does not exist waits until the watermark has passed it.
- A command received after a deadline's due time waits until that deadline has fired.
- A deadline that is not `by_clock` waits until the watermark has passed its due time.
- Both wait while their process has a dead letter that is our fault.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.process_ids import ProcessId
from makoflow.processors import sending
from makoflow.processors.installation import Installation
from makoflow.processors.records import COMMANDS, OUTCOMES, STATE, Call, Claim, Command, Outcome, Stream, Wake
from makoflow.processors.workflows.keys import run_on_key, takes_key
from makoflow.processors.workflows.parking import Parking
from makoflow.processors.workflows.refold import refold
from makoflow.processors.workflows.step import Stepper, seen_as
from makoflow.streams.broker import Record
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.task import Handler, Task
from makoflow.streams.watermarks import Watermark
from makoflow.workflow import Acknowledged, NotAllowed, Refused, status_of

_OUTCOME = b"o"
_CATCH_UP = Wake("")


class Dispatcher(Handler):
    def __init__(self, installation: Installation, task: Task) -> None:
        self._installation = installation
        self._task = task
        self._codec = task.cluster.codec
        self._state = task.tables[STATE]
        self._stepper = Stepper(installation, task)
        self._parking = Parking(task)
        self._watermark = Watermark(task, COMMANDS)

    def prepare(self) -> Iterator[None]:
        return refold(self._task, self._installation.catalogue)

    def process(self, record: Record) -> None:
        if not record.key:
            self._watermark.observe(self._codec.decode(record.value))
        elif self._parking.hold(record.key) is None:
            self._run(record)
        else:
            self._resume(record.key)
            self._run(record, may_be_blocked=True)
            self._resume(record.key)

    def rerun(self, letter: DeadLetter, record: Record) -> None:
        self._parking.unblock(record.key, letter.id)
        self._parking.park_first(record, self._codec.decode_envelope(record.value, Command)[0].at, letter.id)
        self._catch_up(record.key, past_waiting=True)

    def discarded(self, letter: DeadLetter) -> None:
        self._parking.unblock(letter.key, letter.id)
        self._task.attempt(self._answer_discarded, letter)
        self._catch_up(letter.key, past_waiting=True)

    def _answer_discarded(self, letter: DeadLetter) -> None:
        if call := self._codec.decode_envelope(letter.value, Command)[0].call:
            self._answer(letter.key, call, error=Refusal("discarded", "the call failed and was discarded"))

    def tick(self) -> None:
        self._watermark.tick()
        stepper = self._stepper
        for timers, time in (
            (stepper.by_clock, micros(self._task.now)),
            (stepper.by_watermark, self._watermark.time),
        ):
            for name in timers.pop_before(time):
                self._catch_up(name.partition(b" ")[0])
                if self._task.out_of_time():
                    break

    def _catch_up(self, key: bytes, *, past_waiting: bool = False) -> None:
        """Runs whatever a process no longer has to wait with."""
        if self._parking.hold(key):
            self._resume(key, past_waiting=past_waiting)
        if error := self._task.attempt(self._fire_all, key):
            # The row itself is unreadable. The letter only brings us back here.
            self._parking.block(
                self._record(key, Command(at=self._task.now, cause="", body=_CATCH_UP)), error
            )

    def _fire_all(self, key: bytes) -> None:
        stream = self._load(key)
        if type(stream) is Stream:
            self._fire_before(key, stream, max(micros(self._task.now), self._watermark.time), strict=False)

    def _resume(self, key: bytes, *, past_waiting: bool = False) -> None:
        """Parked commands wait for the same thing, unless a dead letter parked them all alike."""
        if self._parking.is_blocked(key):
            return
        for row, record in self._parking.take(key):
            self._run(record, row, may_be_blocked=True)
            if self._parking.is_parked(row) and not past_waiting:
                return
        if past_waiting:
            self._resume(key)
        else:
            self._parking.tidy(key)

    def _run(self, record: Record, row: bytes | None = None, *, may_be_blocked: bool = False) -> None:
        if error := self._task.attempt(self._admit, record, row, may_be_blocked):
            self._parking.block(record, error)

    def _load(self, key: bytes) -> Stream | Claim | None:
        data = self._state.get(key)
        return self._codec.decode(data) if data else None

    def _admit(self, record: Record, row: bytes | None, may_be_blocked: bool) -> None:
        key = record.key
        command: Command = self._codec.decode(record.value)
        if command.call and (outcome := self._state.get(_OUTCOME + command.call.key.encode())):
            self._task.send(OUTCOMES, command.call.key.encode(), outcome)
            return
        if may_be_blocked and self._parking.is_blocked(key):
            self._parking.park(record, command.at, row)
            return
        stream = self._load(key)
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
            return
        if command.origin and stream.seen and (first := stream.seen.get(seen_as(command))):
            self._repeated(record, command, first)
        elif error := self._task.attempt(self._step, key, stream, command):
            self._failed(record, command, error)

    def _step(self, key: bytes, stream: Stream, command: Command) -> None:
        if type(command.body) in (Acknowledged, Refused) and not command.body.message:
            command = replace(command, body=replace(command.body, message=stream.request or ""))
        stream = self._stepper.run(key, stream, command)
        if command.call:
            self._answer(key, command.call, status=status_of(stream.body))

    def _fire_before(self, key: bytes, stream: Stream, time: int, *, strict: bool) -> Stream | None:
        """Fires what was due before `time`. None if one must wait; with `strict`, so do those after it."""
        workflow, waiting = self._stepper.workflow(stream.workflow), set[str]()
        while pending := [(due, label) for label, due in stream.deadlines.items() if label not in waiting]:
            due, label = min(pending)
            if micros(due) >= time or (strict and waiting):
                break
            deadline = workflow.deadline(label)
            if not deadline.by_clock and self._parking.is_blocked(key):
                waiting.add(label)
            elif not deadline.by_clock and micros(due) >= self._watermark.time:
                # Its timer is gone if it came up while the process was blocked.
                self._stepper.set_deadline(key, stream, deadline, due)
                waiting.add(label)
            else:
                wake = Command(at=due, cause=f"deadline {label}", body=Wake(label))
                if error := self._task.attempt(self._stepper.run, key, stream, wake):
                    # From now on the letter stands for the deadline.
                    self._stepper.set_deadline(key, stream, deadline, None)
                    self._state.put(key, self._codec.encode(stream))
                    self._parking.block(self._record(key, wake), error)
                    waiting.add(label)
                stream = self._codec.decode(self._state.get(key))
        return None if waiting else stream

    def _record(self, key: bytes, command: Command) -> Record:
        return Record(COMMANDS, key, self._codec.encode(command), self._task.partition)

    def _unknown(self, record: Record, command: Command, row: bytes | None) -> None:
        if not command.call and micros(command.at) >= self._watermark.time:
            self._parking.park(record, command.at, row)
            self._stepper.by_watermark.set(micros(command.at), record.key)
            return
        reference = ProcessId.parse(record.key.decode()).reference
        finding = Finding("Z33", "the Vorgang that it refers to is unknown", "RFF+TN", reference)
        error = Refusal("process_unknown", f"there is no process {record.key.decode()}")
        if command.call:
            self._answer(record.key, command.call, error=error)
        else:
            self._refuse(record, command, error, [finding])

    def _repeated(self, record: Record, command: Command, first: bytes) -> None:
        assert command.origin
        if first == command.origin.digest:
            # It came in a new interchange, whose sender waits for an APERAK that quotes that one.
            party, partner = ProcessId.parse(record.key.decode())[:2]
            sending.acknowledge(self._task, party, partner, command.origin, None, command.traceparent)
        else:
            text = f"the number {seen_as(command)} was already used for other content"
            self._refuse(record, command, Refusal("reference_reused", text), [Finding("Z21", text, "IDE+24")])

    def _failed(self, record: Record, command: Command, error: Exception) -> None:
        if command.call and isinstance(error, Refusal):
            self._answer(record.key, command.call, error=error)
        elif command.origin and isinstance(error, InvalidMessage):
            self._refuse(record, command, error, error.findings)
        elif command.origin and isinstance(error, NotAllowed):
            self._refuse(record, command, error, [Finding("Z21", error.text, "RFF+Z13")])
        else:
            self._parking.block(record, error)

    def _refuse(self, record: Record, command: Command, error: Exception, findings: list[Finding]) -> None:
        """What the partner is told we refused counts as not received, so its letter holds nothing up."""
        if command.origin:
            party, partner = ProcessId.parse(record.key.decode())[:2]
            sending.refuse(self._task, party, partner, command.origin, findings)
        self._task.dead_letter(record, error, record.key.decode())

    def _answer(
        self, key: bytes, call: Call, *, status: str | None = None, error: Refusal | None = None
    ) -> None:
        code, text = (error.code, error.text) if error else (None, None)
        data = self._codec.encode(Outcome(call.digest, key.decode(), status, code, text))
        self._state.put(_OUTCOME + call.key.encode(), data)
        self._task.send(OUTCOMES, call.key.encode(), data)
