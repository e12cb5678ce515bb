"""The outbox: seals each message in one transaction, sends it after the commit, and reports in another.

The bytes are committed before the first attempt, so every later attempt repeats them exactly.
"""

from base64 import b32encode
from concurrent.futures import Future
from datetime import datetime, timedelta
from functools import partial
from itertools import chain, islice
from random import uniform

import structlog
from msgspec import Struct, field

from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.formats import Header, write_interchange
from makoflow.formats.redispatch import is_xml
from makoflow.process_ids import INTERCHANGE, ProcessId
from makoflow.processors.courier import Courier, InHouse, Trip
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    COMMANDS,
    OUTBOX,
    OUTBOX_STATE,
    OUTBOX_URGENT,
    Claim,
    Command,
    Counter,
    Outgoing,
    Sealed,
    commands_of,
    digest,
)
from makoflow.reports import Delivered, DeliveryOverdue, Refused, Report, Undeliverable
from makoflow.streams.broker import Record
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.table import after
from makoflow.streams.task import Handler, Processor, Task
from makoflow.streams.timers import Timers

log = structlog.get_logger()

_QUEUED, _COUNTER, _DUE = b"q", b"n", b"t"
_LANES = _XML_ACKNOWLEDGEMENTS, _XML, _ACKNOWLEDGEMENTS, _USUAL = b"0", b"1", b"2", b"3"
_TRIP_MESSAGES = 200
_SERVER_ERROR, _FAILURES_BEFORE_PROBE = "HTTP 500", 8
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 60


def outbox(installation: Installation, courier: Courier, in_house: InHouse) -> Processor:
    return Processor(
        name="outbox",
        inputs=[OUTBOX, OUTBOX_URGENT],
        tables=[OUTBOX_STATE],
        handler=partial(Outbox, installation, courier, in_house),
        trims_input=True,
    )


def retry_seconds(failures: int) -> float:
    """Jitter keeps all queues from returning to a recovering partner at once."""
    return float(min(_LAST_RETRY_SECONDS, _FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 16))) * uniform(
        0.5, 1
    )


class _Queue(Struct):
    """One party's messages to one partner."""

    cursors: dict[bytes, bytes]
    """Per lane in use, where its rows begin. Seeking from the lane's start would cross every tombstone."""
    failures: int = 0
    suspect: bool = False
    """Its first message keeps causing a server error."""
    probing: bool = False
    not_before: datetime | None = None
    trip: Future[Trip] | None = None
    carried: list[tuple[bytes, Sealed]] = field(default_factory=list)


class Outbox(Handler):
    def __init__(self, installation: Installation, courier: Courier, in_house: InHouse, task: Task) -> None:
        self._partners = installation.partners
        self._reachable = installation.partners.keys() | installation.parties.keys()
        self._courier = courier
        self._in_house = in_house
        self._task = task
        self._codec = task.cluster.codec
        self._table = task.tables[OUTBOX_STATE]
        self._windows = Timers(self._table, _DUE)
        self._count: int = self._codec.decode(data).value if (data := self._table.get(_COUNTER)) else 0
        self._stored_count = self._count
        self._queues: dict[bytes, _Queue] = {}
        start = _QUEUED
        while row := next(self._table.scan(start, after(_QUEUED), page=1), None):
            key = _queue_of(row[0])
            self._open(key).cursors = {lane: _row(key, lane, 0) for lane in _LANES}
            start = after(_QUEUED + key)

    def _open(self, key: bytes) -> _Queue:
        self._queues[key] = _Queue({})
        if (partner := _parties(key)[1]) not in self._reachable:
            log.warning("partner_unknown", partner=partner, effect="its messages wait for a [[partner]]")
        return self._queues[key]

    def process(self, record: Record) -> None:
        self._count += 1
        message: Outgoing | Sealed = self._codec.decode(record.value)
        # XML, and a dead letter that is run again, are sealed already.
        sealed = self._seal(record.key, message) if isinstance(message, Outgoing) else message
        row = _row(record.key, lane := _lane(sealed), self._count)
        self._table.put(row, self._codec.encode(sealed))
        if sealed.due:
            self._windows.set(micros(sealed.due), row)
        (self._queues.get(record.key) or self._open(record.key)).cursors.setdefault(lane, row)

    def _seal(self, key: bytes, message: Outgoing) -> Sealed:
        (party, partner), now = _parties(key), self._task.now
        unique = f"{party}{partner}{self._count}{message.text}"
        reference = b32encode(digest(unique.encode())[:10])[:14].decode()
        header = Header(
            sender=party, receiver=partner, reference=reference, prepared=now, application=message.application
        )
        if message.number and message.process:
            # A CONTRL quotes only the interchange. The claim commits before the partner can have seen that.
            claim = Claim(message.process, message.name, message.number)
            command = self._codec.encode(Command(at=now, cause=f"seal {reference}", body=claim))
            self._task.send(COMMANDS, ProcessId(party, partner, "own", INTERCHANGE, reference).key, command)
        return Sealed(
            name=message.name,
            reference=reference,
            data=write_interchange(header, [message.text]),
            number=message.number,
            due=message.due,
            process=message.process,
            traceparent=message.traceparent,
        )

    def discarded(self, letter: DeadLetter) -> None:
        self._task.attempt(self._give_up, letter)

    def _give_up(self, letter: DeadLetter) -> None:
        message: Outgoing | Sealed = self._codec.decode(
            self._task.cluster.blobs.resolve(letter.record()).value
        )
        self._report(
            message,
            Refused(message.name, f"discarded: {letter.reason}"),
            self._task.now,
            f"discard {letter.id}",
        )

    def tick(self) -> None:
        if self._count != self._stored_count:
            self._stored_count = self._count
            self._table.put(_COUNTER, self._codec.encode(Counter(self._count)))
        for key, queue in self._queues.items():
            if queue.trip and queue.trip.done():
                self._settle(key, queue, queue.trip.result())
        for row in self._windows.pop_before(micros(self._task.now)):
            self._overdue(row, self._codec.decode(self._table.get(row)))
            if self._task.out_of_time():
                break

    def _overdue(self, row: bytes, sealed: Sealed) -> None:
        log.warning(
            "acknowledgement_overdue",
            partner=_parties(_queue_of(row))[1],
            message=sealed.name,
            interchange=sealed.reference,
        )
        at = sealed.due or self._task.now
        self._report(sealed, DeliveryOverdue(sealed.name), at, f"window {sealed.reference}")

    def _settle(self, key: bytes, queue: _Queue, trip: Trip) -> None:
        for (row, sealed), receipt in zip(queue.carried, trip.receipts, strict=False):
            self._remove(queue, row, sealed, Delivered(sealed.name), receipt)
        if queue.probing and trip.receipts and trip.failure == _SERVER_ERROR:
            trip.final = True
        if trip.receipts or trip.final:
            queue.failures, queue.suspect = 0, False
        if trip.failure and trip.final:
            row, sealed = queue.carried[len(trip.receipts)]
            self._remove(queue, row, sealed, Undeliverable(sealed.name, trip.failure), self._task.now)
            error = Refusal(
                "delivery_refused", f"{_parties(key)[1]} answered {sealed.name} with {trip.failure}"
            )
            record = Record(OUTBOX, key, self._codec.encode(sealed), self._task.partition)
            self._task.dead_letter(record, error, sealed.process)
        elif trip.failure:
            queue.failures += 1
            queue.suspect = trip.failure == _SERVER_ERROR and queue.failures >= _FAILURES_BEFORE_PROBE
            queue.not_before = self._task.now + timedelta(seconds=retry_seconds(queue.failures))
            log.warning(
                "delivery_failed", partner=_parties(key)[1], cause=trip.failure, failures=queue.failures
            )
        queue.trip, queue.carried = None, []

    def _remove(self, queue: _Queue, row: bytes, sealed: Sealed, report: Report, at: datetime) -> None:
        self._table.put(row, None)
        if sealed.due:
            self._windows.cancel(micros(sealed.due), row)
        if not queue.probing:
            queue.cursors[row[-9:-8]] = row + b"\0"
        self._report(sealed, report, at, f"delivery {sealed.reference}")

    def _report(self, message: Outgoing | Sealed, report: Report, at: datetime, cause: str) -> None:
        if message.process:
            command = Command(
                at=at, cause=cause, about=message.number, traceparent=message.traceparent, body=report
            )
            process = message.process.encode()
            self._task.send(commands_of(process), process, self._codec.encode(command))

    def committed(self) -> None:
        for key, queue in list(self._queues.items()):
            receiver, resting = _parties(key)[1], queue.not_before and self._task.now < queue.not_before
            if receiver not in self._reachable or queue.trip or resting:
                continue
            lanes = (
                self._table.scan(start, after(start[: len(key) + 2]))
                for start in sorted(queue.cursors.values())
            )
            rows = list(
                islice(chain.from_iterable(lanes), 1 + queue.suspect if queue.failures else _TRIP_MESSAGES)
            )
            # If the partner takes the second message and then fails on the first, that one is at fault.
            queue.probing = queue.suspect and len(rows) == 2
            queue.carried = [
                (row, self._codec.decode(value)) for row, value in (rows[::-1] if queue.probing else rows)
            ]
            if queue.carried:
                queue.trip = self._deliver(receiver, [sealed for _, sealed in queue.carried])
            else:
                del self._queues[key]

    def _deliver(self, receiver: str, messages: list[Sealed]) -> Future[Trip]:
        if partner := self._partners.get(receiver):
            return self._courier.deliver(partner, messages)
        trip: Future[Trip] = Future()
        trip.set_result(self._in_house(receiver, messages))
        return trip

    def patience(self) -> float:
        return 0.005 if any(queue.trip for queue in self._queues.values()) else 1

    def close(self) -> None:
        for queue in self._queues.values():
            if queue.trip:
                queue.trip.cancel()


def _lane(sealed: Sealed) -> bytes:
    if is_xml(sealed.data):
        return _XML_ACKNOWLEDGEMENTS if sealed.due else _XML
    return _ACKNOWLEDGEMENTS if sealed.due else _USUAL


def _row(key: bytes, lane: bytes, number: int) -> bytes:
    return _QUEUED + key + lane + number.to_bytes(8)


def _queue_of(row: bytes) -> bytes:
    return row[1:-9]


def _parties(key: bytes) -> tuple[str, str]:
    party, partner = key.decode().split(".")
    return party, partner
