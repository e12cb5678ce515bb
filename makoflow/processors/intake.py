"""Intake: drops repeats, splits interchanges into commands, and tells the workflows how far it has come."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import islice

from msgspec.structs import replace

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.formats import Header, Interchange, read_interchange
from makoflow.formats.syntax import SEGMENT
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    CALL_PROCESS,
    COMMANDS,
    EXTRACT,
    INBOUND,
    INBOUND_BULK,
    INTAKE_STATE,
    OUTCOMES,
    RECEIVED,
    Command,
    Job,
    Outcome,
    Seen,
    digest,
)
from makoflow.processors.routing import Router
from makoflow.streams.broker import Record
from makoflow.streams.table import after
from makoflow.streams.task import Handler, Processor, Task
from makoflow.streams.watermarks import WatermarkSource

JOB_BYTES, JOB_VORGAENGE = 64 * 1024, 200
"""A larger interchange is passed on in slices, between other work."""

_SEEN_INTERCHANGE, _SEEN_CALL, _JOB = b"i", b"c", b"j"
_OPEN_JOBS = 2


def intake(installation: Installation) -> Processor:
    return Processor(
        name="intake",
        inputs=[INBOUND, INBOUND_BULK],
        tables=[INTAKE_STATE],
        handler=partial(Intake, installation),
    )


def interchange_key(header: Header) -> bytes:
    return f"{header.receiver}.{header.sender}.{header.reference}".encode()


class Intake(Handler):
    def __init__(self, installation: Installation, task: Task) -> None:
        self._installation = installation
        self._task = task
        self._codec = task.cluster.codec
        self._table = task.tables[INTAKE_STATE]
        self._watermarks = WatermarkSource(task, COMMANDS)
        self._jobs: dict[bytes, Job] = {
            key: self._codec.decode(value) for key, value in self._table.scan(_JOB, after(_JOB))
        }
        self._open: dict[bytes, Iterator[None]] = {}

    def process(self, record: Record) -> None:
        if process := record.header(CALL_PROCESS):
            self._call(record, process)
            return
        received = self._receipt_time(record)
        interchange = read_interchange(record.value or b"")
        header = interchange.header
        if header.receiver not in self._installation.parties:
            raise Refusal("receiver_unknown", f"{header.receiver} is no [[party]] of this installation")
        if header.test:
            raise Refusal("test_interchange", f"{header.reference} is marked as a test and is not processed")
        key = interchange_key(header)
        if not record.header(EXTRACT):
            content = digest(interchange.text.encode("latin-1"))
            if (first := self._first_content(_SEEN_INTERCHANGE + key, content)) == content:
                return
            if first:
                text = f"{header.sender} has already used the interchange reference {header.reference}"
                raise Refusal("reference_reused", f"{text} for other content")
        small = (
            len(record.value or b"") <= JOB_BYTES and interchange.text.count(f"{SEGMENT}IDE") <= JOB_VORGAENGE
        )
        if small or record.header(EXTRACT):
            for _ in self._steps(record, interchange, received):
                pass
            return
        headers = self._task.cluster.blobs.spill(record, 0).storable_headers()
        job = Job(record.topic, record.key, headers, received, len(interchange.text))
        self._table.put(_JOB + key, self._codec.encode(job))
        self._jobs[_JOB + key] = job
        if len(self._open) < _OPEN_JOBS:
            self._open[_JOB + key] = self._steps(_record_of(job, self._task), interchange, received)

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
            self._task.send(COMMANDS, process, record.value)
            return
        text = "this Idempotency-Key was already used for another call"
        outcome = Outcome(call.digest, process.decode(), code="idempotency_conflict", text=text)
        self._task.send(OUTCOMES, call.key.encode(), self._codec.encode(outcome))

    def _steps(
        self, record: Record, interchange: Interchange, received: datetime, skip: int = 0
    ) -> Iterator[None]:
        router = Router(self._task, self._installation, record, interchange.header, received)
        vorgaenge = ((message, each) for message in interchange.messages() for each in message.vorgaenge())
        for message, vorgang in islice(vorgaenge, skip, None):
            router.route(message, vorgang)
            yield

    def tick(self) -> None:
        self._run_jobs()
        self._watermarks.tick(min((micros(job.received) for job in self._jobs.values()), default=None))

    def _run_jobs(self) -> None:
        while self._jobs:
            # Smallest first, so that one huge file delays nobody else's acknowledgement.
            key, job = min(self._jobs.items(), key=lambda item: item[1].size)
            if error := self._task.attempt(self._run_slice, key, job):
                self._finish(key)
                self._table.put(_SEEN_INTERCHANGE + key[1:], None)
                self._task.dead_letter(_record_of(job, self._task), error)
            if self._task.out_of_time():
                break

    def _run_slice(self, key: bytes, job: Job) -> None:
        if key not in self._open:
            if len(self._open) >= _OPEN_JOBS:
                del self._open[min(self._open, key=lambda other: self._jobs[other].size)]
            record = _record_of(job, self._task)
            interchange = read_interchange(self._task.cluster.blobs.resolve(record).value or b"")
            self._open[key] = self._steps(record, interchange, job.received, job.done)
        for done, _ in enumerate(self._open[key], job.done + 1):
            if self._task.out_of_time():
                self._jobs[key] = replace(job, done=done)
                self._table.put(key, self._codec.encode(self._jobs[key]))
                return
        self._finish(key)

    def _finish(self, key: bytes) -> None:
        self._table.put(key, None)
        del self._jobs[key]
        self._open.pop(key, None)


def _record_of(job: Job, task: Task) -> Record:
    return Record(job.topic, job.key, b"", task.partition, job.headers)
