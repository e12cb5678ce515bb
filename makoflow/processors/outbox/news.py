"""What the outbox makes known: reports to processes, alerts, and the evidence of each delivery."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime

import structlog

from makoflow.errors import Refusal
from makoflow.processors.deliveries import Evidence, Member, Sealed
from makoflow.processors.outbox.queue import Hold, Queue
from makoflow.processors.outbox.rows import Message, warning_time
from makoflow.processors.outbox.trips import Receipt
from makoflow.processors.records import EVIDENCE, OUTBOX, Command, commands_of
from makoflow.reports import Delivered, DeliveryAtRisk, DeliveryOverdue, Report, Undeliverable
from makoflow.streams.broker import Record
from makoflow.streams.task import Task

log = structlog.get_logger()

DELIVERY_REFUSED = "delivery_refused"
_HELD = {"paused": "the outbox is paused", "no-endpoint": "the partner has no endpoint"}


class News:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._encode = task.cluster.codec.encode

    def report(self, member: Member, report: Report, at: datetime, cause: str) -> None:
        if member.process:
            command = Command(
                at=at, cause=cause, about=member.number, traceparent=member.traceparent, body=report
            )
            process = member.process.encode()
            self._task.send(commands_of(process), process, self._encode(command))

    def delivered(self, queue: Queue, sealed: Sealed, receipt: Receipt) -> None:
        for member in sealed.members:
            self.report(member, Delivered(member.name), receipt.at, f"delivery {sealed.reference}")
        evidence = Evidence(
            direction="out",
            transport=queue.transport,
            party=queue.party,
            partner=queue.partner,
            reference=sealed.reference,
            at=receipt.at,
            type=sealed.type,
            application=sealed.application,
            content=receipt.compressed or sealed.data,
            message_id=sealed.message_id(queue.party, queue.partner) if receipt.signed else None,
            envelope=receipt.envelope,
            receipt=receipt.signed,
        )
        self._task.send(EVIDENCE, b"%s.%s" % (queue.key, sealed.reference.encode()), self._encode(evidence))

    def refused(self, queue: Queue, sealed: Sealed, failure: str) -> None:
        what = sealed.members[0].name if sealed.members else sealed.type or "a path switch"
        if sealed.members[1:]:
            what = f"a bundle of {len(sealed.members)} times {what}"
        error = Refusal(DELIVERY_REFUSED, f"{queue.partner} has not taken {what}: {failure}")
        self.set_aside(queue, sealed, error, failure, f"delivery {sealed.reference}")

    def set_aside(self, queue: Queue, message: Message, error: Exception, reason: str, cause: str) -> None:
        for member in message.members:
            self.report(member, Undeliverable(member.name, reason), self._task.now, cause)
        record = Record(OUTBOX, queue.key, self._encode(message), self._task.partition)
        self._task.dead_letter(record, error, message.members[0].process if message.members else None)

    def alert(
        self, alarms: Iterable[tuple[Queue, Member, bool]], hold: Callable[[Queue], Hold | None]
    ) -> None:
        """One line of the log for each queue, however many of its messages are concerned."""
        counts: Counter[tuple[Queue, bool]] = Counter()
        nearest: dict[tuple[Queue, bool], datetime] = {}
        reasons: dict[Queue, str] = {}
        for queue, member, is_overdue in alarms:
            if queue not in reasons:
                reasons[queue] = _why(queue, hold(queue))
            at = member.due if is_overdue else warning_time(member)
            report = (
                DeliveryOverdue(member.name)
                if is_overdue
                else DeliveryAtRisk(member.name, member.due, reasons[queue])
            )
            self.report(member, report, at or self._task.now, "window delivery")
            counts[queue, is_overdue] += 1
            if member.due:
                nearest[queue, is_overdue] = min(member.due, nearest.get((queue, is_overdue), member.due))
        for (queue, is_overdue), count in counts.items():
            due = nearest.get((queue, is_overdue))
            log.error(
                "delivery_overdue" if is_overdue else "delivery_at_risk",
                party=queue.party,
                partner=queue.partner,
                messages=count,
                due=due and due.isoformat(),
                cause=reasons[queue],
            )


def _why(queue: Queue, hold: Hold | None) -> str:
    return _HELD[hold] if hold else queue.cause or "the partner is slow to take what is before it"
