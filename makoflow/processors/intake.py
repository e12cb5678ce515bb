"""Intake: drops repeats, lets senders take turns, runs large interchanges as jobs, and sends watermarks."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from makoflow import tracing
from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.formats import EdifactError, Finding, Header, Interchange
from makoflow.formats.reader import open_interchange
from makoflow.formats.redispatch import is_xml
from makoflow.formats.syntax import SEGMENT
from makoflow.process_ids import partner_in
from makoflow.processors.arrival import Arrival
from makoflow.processors.document_intake import DocumentIntake
from makoflow.processors.failures import Failures
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    CALL_PROCESS,
    COMMANDS,
    COMMANDS_URGENT,
    EXTRACT,
    IMPORT,
    INBOUND,
    INBOUND_BULK,
    INTAKE_STATE,
    MESSAGE_ID,
    OUTCOMES,
    RECEIVED,
    RELEASED,
    STOCKED,
    TRACEPARENT,
    Command,
    Job,
    Outcome,
    Seen,
    commands_of,
    digest,
)
from makoflow.processors.routing import traceparent_of
from makoflow.processors.stock import Imports
from makoflow.processors.turns import Lane, Seats, Shares, Waiting, lane_of
from makoflow.streams.broker import Record
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.table import after
from makoflow.streams.task import Handler, Processor, Task
from makoflow.streams.topics import DEAD_LETTERS
from makoflow.streams.watermarks import WatermarkSource

JOB_BYTES, JOB_VORGAENGE = 64 * 1024, 200
"""A larger interchange is checked and passed on in slices, between other work."""
HEAVY_BYTES, MAX_ATTEMPTS = 4 * 2**20, 3
"""One Vorgang's check cannot be sliced. In a job above this size it may exhaust the worker's memory or
outlast its group membership, and would then do so again after each restart."""

_SEEN_INTERCHANGE, _SEEN_CALL, _SEEN_MESSAGE, _JOB = b"i", b"c", b"a", b"j"
_OF_NO_PARTNER = frozenset((CALL_PROCESS, STOCKED, IMPORT, RELEASED))


def intake(installation: Installation) -> Processor:
    """For one loop."""
    return Processor(
        name="intake",
        inputs=[INBOUND, INBOUND_BULK],
        tables=[INTAKE_STATE],
        handler=partial(Intake, installation, Shares()),
        observer=installation.directory.observe,
    )


def interchange_key(header: Header) -> bytes:
    return f"{header.receiver}.{header.sender}.{header.reference}".encode()


def _lane(job: Job) -> Lane:
    return lane_of(job.topic, job.key)


class Intake(Handler):
    def __init__(self, installation: Installation, shares: Shares, task: Task) -> None:
        self._installation = installation
        self._shares = shares
        self._portions = shares.portions
        self._task = task
        self._codec = task.cluster.codec
        self._table = task.tables[INTAKE_STATE]
        self._watermarks = WatermarkSource(task, COMMANDS, shares.lull)
        self._jobs: dict[bytes, Job] = {
            key: self._codec.decode(value) for key, value in self._table.scan(_JOB, after(_JOB))
        }
        self._open: dict[bytes, Generator[Job, None, bool]] = {}
        self._attempted: set[bytes] = set()
        self._waiting = Waiting(task)
        self._failures = Failures(task, self._receipt_time)
        self._lanes: list[Lane] = []
        """Those with work, the one that has waited longest first."""
        self._imports = Imports(task, installation.parties)
        self._documents = DocumentIntake(installation, task)

    def process(self, record: Record) -> None:
        if not _OF_NO_PARTNER.isdisjoint(record.headers or ()):
            self._take_traced(record)
            return
        lane = lane_of(record.topic, record.key, is_xml=is_xml(record.value or b""))
        if lane in self._waiting or self._portions.is_spent(lane):
            self._waiting.add(lane, record, self._receipt_time(record))
        else:
            self._take_charged(lane, record)

    def _take_charged(self, lane: Lane, record: Record) -> None:
        before = len(self._task.outputs)
        try:
            self._take_traced(record)
        finally:
            self._portions.charge(lane, max(1, len(self._task.outputs) - before), len(record.value or b""))

    def _take_traced(self, record: Record) -> None:
        if tracing.tracer:
            with self._traced("intake", record):
                self._take_once(record)
        else:
            self._take_once(record)

    @contextmanager
    def _traced(self, name: str, record: Record) -> Iterator[None]:
        outputs, before = self._task.outputs, len(self._task.outputs)
        parent = tracing.valid(record.header(TRACEPARENT))
        with tracing.Span(name, "CONSUMER", parent, partition=self._task.partition) as span:
            yield
            if span.is_sampled:
                staged = outputs[before:]
                span.note(commands=sum(each.topic in (COMMANDS, COMMANDS_URGENT) for each in staged))
                if letter := next((each for each in staged if each.topic == DEAD_LETTERS), None):
                    span.note(dead_letter=letter.key.decode())
                    span.fail(self._codec.decode(letter.value).code)

    def _take_once(self, record: Record) -> None:
        # A repeat of what was accepted changes nothing anyway. This spares a refused one a second refusal.
        if message_id := record.header(MESSAGE_ID):
            row, content = _SEEN_MESSAGE + digest(record.key + message_id), digest(record.value or b"")
            if self._first_content(row, content) == content:
                return
        self._take(record)

    def rerun(self, letter: DeadLetter, record: Record) -> None:
        with self._traced("intake rerun", record) if tracing.tracer else nullcontext():
            self._take(record)

    def _take(self, record: Record) -> None:
        if process := record.header(CALL_PROCESS):
            self._call(record, process)
        elif name := record.header(STOCKED):
            self._imports.learn(record, name)
        elif record.header(IMPORT):
            self._imports.begin(record, self._receipt_time(record))
        elif record.header(RELEASED):
            self._documents.release(record)
        elif is_xml(record.value or b""):
            self._documents.take(record, self._receipt_time(record))
        else:
            self._interchange(record, self._receipt_time(record))

    def _interchange(self, record: Record, received: datetime) -> None:
        try:
            interchange = open_interchange(record.value or b"")
        except EdifactError as error:
            if error.header is None:
                raise
            self._arrival(record, error.header, received).refuse([error.finding])
            return
        arrival, key = (
            self._arrival(record, interchange.header, received),
            interchange_key(interchange.header),
        )
        if interchange.header.test:
            text = f"{interchange.header.reference} is marked as a test and is not processed"
            arrival.refuse([Finding("25", text, "UNB", element=11)], "test_interchange")
        elif record.header(EXTRACT):
            arrival.run(interchange)
        elif self._is_new(key, interchange, arrival):
            if (
                len(record.value or b"") > JOB_BYTES
                or interchange.text.count(f"{SEGMENT}IDE") > JOB_VORGAENGE
            ):
                self._begin(_JOB + key, record, arrival, interchange, received)
            elif not arrival.run(interchange):
                self._table.put(_SEEN_INTERCHANGE + key, None)

    def _arrival(self, record: Record, header: Header, received: datetime) -> Arrival:
        if header.receiver not in self._installation.parties:
            raise Refusal("receiver_unknown", f"{header.receiver} is no [[party]] of this installation")
        return Arrival(self._installation, self._task, record, header, received)

    def _is_new(self, key: bytes, interchange: Interchange, arrival: Arrival) -> bool:
        header, content = interchange.header, digest(interchange.text.encode("latin-1"))
        first = self._first_content(_SEEN_INTERCHANGE + key, content)
        if first and first != content:
            text = f"{header.sender} has already used the interchange reference {header.reference}"
            arrival.refuse([Finding("26", f"{text} for other content", "UNB", element=5)], "reference_reused")
        return first is None

    def _begin(
        self, key: bytes, record: Record, arrival: Arrival, interchange: Interchange, received: datetime
    ) -> None:
        arrival.record = self._task.cluster.blobs.spill(record, 0)
        job = Job(
            record.topic, record.key, arrival.record.storable_headers(), received, len(interchange.text)
        )
        self._save(key, job)
        if self._is_seated(key, job):
            self._open[key] = arrival.slices(interchange, job)

    def _save(self, key: bytes, job: Job) -> None:
        self._table.put(key, self._codec.encode(job))
        self._jobs[key] = job

    def _receipt_time(self, record: Record) -> datetime:
        try:
            received = datetime.fromisoformat((record.header(RECEIVED) or b"").decode())
            if received.tzinfo and received.year >= 2000:
                # A time ahead of ours would fire deadlines that are not yet due.
                return min(received.astimezone(UTC), self._task.now)
        except ValueError:
            pass
        raise Refusal(
            "receipt_time_missing", f"the header `{RECEIVED}` must be an ISO 8601 time with its offset"
        )

    def _first_content(self, key: bytes, content: bytes) -> bytes | None:
        """What came first under this key. If nothing did, remembers `content`."""
        if stored := self._table.get(key):
            seen: Seen = self._codec.decode(stored)
            return seen.digest
        self._table.put(key, self._codec.encode(Seen(content)))
        return None

    def _call(self, record: Record, process: bytes) -> None:
        call = self._codec.decode_envelope(record.value, Command)[0].call
        if self._first_content(_SEEN_CALL + call.key.encode(), call.digest) in (None, call.digest):
            # A repeat goes on too: the process has the first outcome.
            value, traceparent = record.value, traceparent_of(record)
            if traceparent or record.header(RECEIVED):
                command: Command = self._codec.decode(value)
                at = self._receipt_time(record) if record.header(RECEIVED) else command.at
                value = self._codec.encode(replace(command, at=at, traceparent=traceparent))
            self._task.send(commands_of(process), process, value)
            return
        text = "this Idempotency-Key was already used for another call"
        outcome = Outcome(call.digest, process.decode(), code="idempotency_conflict", text=text)
        self._task.send(OUTCOMES, call.key.encode(), self._codec.encode(outcome))

    def tick(self) -> None:
        self._run_jobs()
        self._imports.tick()
        self._watermarks.tick(
            [micros(job.received) for job in self._imports.jobs.values()],
            [(partner_in(job.key), micros(job.received)) for job in self._jobs.values()]
            + self._waiting.receipts(),
            self._failures.receipts(),
        )

    def patience(self) -> float:
        return 0 if self._imports.jobs else 1

    def close(self) -> None:
        self._watermarks.close()
        for key, job in self._jobs.items():
            self._seats(job).leave(_lane(job), (self._task.partition, key))

    def _run_jobs(self) -> None:
        """Each lane in turn, for as long as there is time and it has something that it may do."""
        busy = dict.fromkeys([*map(_lane, self._jobs.values()), *self._waiting])
        known = dict.fromkeys(lane for lane in self._lanes if lane in busy)
        self._lanes = [*(lane for lane in busy if lane not in known), *known]
        for _ in busy:
            self._lanes.append(lane := self._lanes.pop(0))
            while self._go_on(lane):
                if self._task.out_of_time():
                    return

    def _go_on(self, lane: Lane) -> bool:
        """Small things first, so that a huge file does not delay its sender's other acknowledgements."""
        jobs = sorted((job.size, key) for key, job in self._jobs.items() if _lane(job) == lane)
        light = [key for size, key in jobs if size <= HEAVY_BYTES]
        if not (jobs or lane in self._waiting):
            return False
        if self._portions.is_spent(lane) and not self._portions.renew(self._task, lane):
            return False
        if lane in self._waiting and not light:
            record = self._waiting.take(lane)
            resolve, name = self._task.cluster.blobs.resolve, record.key + (record.header(RECEIVED) or b"")
            if error := self._task.guarded(name, lambda: self._take_charged(lane, resolve(record))):
                self._task.dead_letter(record, error)
            return True
        seated = (key for key in light or [key for _, key in jobs] if self._is_seated(key, self._jobs[key]))
        return (key := next(seated, None)) is not None and self._run_job(key, self._jobs[key])

    def _seats(self, job: Job) -> Seats:
        return self._shares.heavy if job.size > HEAVY_BYTES else self._shares.light

    def _is_seated(self, key: bytes, job: Job) -> bool:
        return self._seats(job).take(_lane(job), (self._task.partition, key), job.size)

    def _run_job(self, key: bytes, job: Job) -> bool:
        if job.size > HEAVY_BYTES and key not in self._attempted:
            self._attempted.add(key)
            self._save(key, replace(job, attempts=job.attempts + 1))
            return False  # so that the count commits before the work begins
        record, before = job.record(self._task.partition), len(self._task.outputs)
        with self._traced("intake slice", record) if tracing.tracer else nullcontext():
            name = b"%s %d %d %d" % (job.key, micros(job.received), job.sound, job.done)
            if error := self._task.guarded(name, self._run_slice, key, job):
                self._finish(key, accepted=False)
                self._task.dead_letter(record, error)
        self._portions.charge(_lane(job), len(self._task.outputs) - before)
        return True

    def _run_slice(self, key: bytes, job: Job) -> None:
        if job.attempts > MAX_ATTEMPTS:
            text = f"intake was cut off {MAX_ATTEMPTS} times at the same place; it may need more memory"
            raise Refusal("interchange_too_heavy", text)
        if key not in self._open:
            record = self._task.cluster.blobs.resolve(job.record(self._task.partition))
            interchange = open_interchange(record.value or b"")
            arrival = self._arrival(record, interchange.header, job.received)
            arrival.record = job.record(self._task.partition)
            self._open[key] = arrival.slices(interchange, job)
        try:
            self._save(key, replace(next(self._open[key]), attempts=0))
        except StopIteration as end:
            self._finish(key, accepted=end.value)

    def _finish(self, key: bytes, *, accepted: bool) -> None:
        self._table.put(key, None)
        if not accepted:
            self._table.put(_SEEN_INTERCHANGE + key[1:], None)
        job = self._jobs.pop(key)
        self._seats(job).leave(_lane(job), (self._task.partition, key))
        self._open.pop(key, None)
        self._attempted.discard(key)
