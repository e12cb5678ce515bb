"""One command against one process: decide, then stage the events, their effects and the snapshot."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from itertools import zip_longest
from typing import Any

import structlog
from msgspec import Struct
from msgspec.structs import replace

from makoflow import tracing
from makoflow.catalogue import AnyWorkflow
from makoflow.clock import micros
from makoflow.errors import Outdated, Refusal
from makoflow.formats import InvalidMessage
from makoflow.formats.redispatch import Document
from makoflow.process_ids import VORGANG, ProcessId, document_kind, is_of_document, partner_in
from makoflow.processors.directory import Announced
from makoflow.processors.documents import DocumentSender
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    DEADLINES,
    EVENTS,
    STATE,
    TOLD_BY,
    Claim,
    Command,
    Event,
    Release,
    Stream,
    Wake,
    commands_of,
)
from makoflow.processors.sending import RulesAt, Sender, unsendable, version_at
from makoflow.processors.workflows.awaiting import Awaiting
from makoflow.processors.workflows.traces import traced
from makoflow.reports import Closed, Migrated, Refused, Report
from makoflow.streams.task import Task
from makoflow.streams.timers import Timers
from makoflow.streams.topics import CONFIG
from makoflow.streams.watermarks import WatermarkTimers
from makoflow.workflow import Context, Deadline, Decision, record

log = structlog.get_logger()

_OVERDUE = "overdue"


class Stepper:
    def __init__(self, installation: Installation, task: Task) -> None:
        self.by_clock = Timers(task.tables[DEADLINES], b"c")
        self.by_watermark = WatermarkTimers(task.tables[DEADLINES], b"w", partner_in)
        self.awaiting = Awaiting(installation, task)
        self.sender = Sender(installation, task)
        self.documents = DocumentSender(installation, task)
        self._installation = installation
        self._catalogue = installation.catalogue
        self._task = task
        self._encode = task.cluster.codec.encode
        self._state = task.tables[STATE]

    def workflow(self, name: str) -> AnyWorkflow:
        if name not in self._catalogue.workflows:
            raise Refusal("workflow_unknown", f"the workflow {name} is not installed")
        return self._catalogue.workflows[name]

    def workflow_of(self, stream: Stream) -> AnyWorkflow:
        try:
            return self._catalogue.versions[stream.workflow][stream.version]
        except KeyError:
            current = self.workflow(stream.workflow)
            text = f"version {stream.version} of {current.name} is not installed"
            if stream.version > current.version:
                raise Outdated(f"a process has run under a later version, and {text}") from None
            raise Refusal("migration_needed", f"{text}; run `makoflow migrate`") from None

    def run(self, key: bytes, stored: Stream, command: Command) -> Stream:
        """Returns the process's new row, and leaves `stored` as it was."""
        workflow = self.workflow_of(stored)
        if tracing.tracer:
            return traced(self._task, key, workflow, command, partial(self._run, key, workflow, stored))
        return self._run(key, workflow, stored, command)

    def _run(self, key: bytes, workflow: AnyWorkflow, stored: Stream, command: Command) -> Stream:
        name = key.decode()
        process = ProcessId.parse(name)
        stream = replace(stored, deadlines=dict(stored.deadlines), awaited=dict(stored.awaited))
        body = command.body
        if type(body) is Wake:
            deadline = workflow.deadline(body.label)
            self.set_deadline(key, stream, deadline, None)
            body = workflow.on_deadline(stream.body, deadline)
        elif type(body) is Refused:
            body = replace(body, number=command.about)
        elif type(body) is Closed:
            self._close(key, workflow, stream)
        context = self._context(name, process, workflow, stream, command)
        if body is None:
            decision = Decision[Any]()
        elif (stored.closed and isinstance(body, Report)) or (stored.failed and type(body) is Migrated):
            # Neither a late delivery nor a migration must start a Frist.
            decision = record(body)
        else:
            decision = workflow.decide(stream.body, body, context)
        for deadline, due in decision.deadlines:
            if due and type(command.body) is Wake and due <= command.at:
                raise ValueError(f"a deadline may arm {deadline.label} only for a time after its own")
            self.set_deadline(key, stream, deadline, due)
        if command.about:
            self.awaiting.hear(key, process, stream, command)
            if type(body) is Refused:
                self._refused(key, workflow, stream, body)
        exists = bool(stream.sequence or decision.events)
        acknowledged: list[str] = []
        if origin := command.origin:
            report_to = name if exists else None
            acknowledged = self.sender.acknowledge(*process[:2], origin, report_to, command.traceparent)
        elif command.file:
            acknowledged = [self.documents.accept(command.file, command, name if exists else None)]
        sent = [
            self._send_document(key, process, stream, command, message, self._frist(due))
            if type(message) is Document
            else self._send(process, stream, command, message, context.number(index), self._frist(due))
            for index, (message, due) in enumerate(zip_longest(decision.messages, decision.fristen))
        ]
        if decision.endpoint:
            announced = Announced(*decision.endpoint, command.at)
            tenant = self._installation.parties[process.party].tenant
            self._task.send(CONFIG, announced.key(tenant, process.partner), self._encode(announced))
        if decision.keys or decision.commands:
            self._tell_others(process, command, decision)
        self._append(key, process, workflow, stream, command, decision.events, acknowledged, sent)
        if exists:
            self._state.put(key, self._encode(stream))
        return stream

    def _context(
        self, name: str, process: ProcessId, workflow: AnyWorkflow, stream: Stream, command: Command
    ) -> Context:
        installation = self._installation
        party, roles = installation.parties[process.party], installation.roles(process.party)
        is_unused = process.kind == VORGANG and process.issuer == "own" and stream.request is None
        return Context(
            at=command.at,
            process=name,
            party=process.party,
            partner=process.partner,
            calendar=installation.calendar,
            settings=installation.settings.get(self._catalogue.family_of[workflow.name].name),
            rules=RulesAt(installation.validator(process.party), self._catalogue, self._task.now, roles),
            sparte=party.serves,
            roles=party.roles,
            partner_roles=roles.get(process.partner, ()),
            sequence=stream.sequence,
            unused_reference=process.reference if is_unused else None,
        )

    def _refused(self, key: bytes, workflow: AnyWorkflow, stream: Stream, report: Refused) -> None:
        # The reason may quote a customer's data, so it stays in the timeline.
        log.warning("message_refused", workflow=workflow.name, partner=ProcessId.parse(key.decode()).partner)
        if Refused not in workflow.classes()[0]:
            stream.failed = True
            # Silence must not pass for consent to a message that counts as never received.
            for deadline in workflow.deadlines:
                self.set_deadline(key, stream, deadline, None)

    def _close(self, key: bytes, workflow: AnyWorkflow, stream: Stream) -> None:
        is_waiting = not (stream.failed or stream.closed) and workflow.waiting(stream.body)
        if not (
            is_waiting
            or stream.overdue_since
            or any(each.missed or each.stuck for each in stream.awaited.values())
        ):
            raise Refusal("not_allowed", f"the process is {stream.status}, and waits for nothing")
        self.awaiting.give_up(key, stream)
        if (is_waiting or stream.overdue_since) and Closed not in workflow.classes()[0]:
            # Its deadlines rest. Were they dropped, a process that goes on would wait without a Frist.
            stream.closed = True

    def _reopen(self, key: bytes, workflow: AnyWorkflow, stream: Stream) -> None:
        stream.closed = False
        for deadline in workflow.deadlines:
            self.set_deadline(key, stream, deadline, stream.deadlines.get(deadline.label))

    def set_deadline(self, key: bytes, stream: Stream, deadline: Deadline, due: datetime | None) -> None:
        previous = stream.deadlines.pop(deadline.label, None)
        if previous is None and due is None:
            return
        timers = self.by_clock if deadline.by_clock else self.by_watermark
        name = b"%s %s" % (key, deadline.label.encode())
        if previous is not None:
            timers.cancel(micros(previous), name)
        if due is not None:
            timers.set(micros(due), name)
            stream.deadlines[deadline.label] = due

    def _frist(self, due: datetime | None) -> datetime | None:
        """One that has passed is no longer the delivery's to keep."""
        return due if due and due > self._task.now else None

    def _send(
        self,
        process: ProcessId,
        stream: Stream,
        command: Command,
        message: Struct,
        number: str,
        due: datetime | None,
    ) -> str:
        declaration = self._catalogue.declaration(message)
        by_vorgang = process.kind == VORGANG
        if number == process.reference:
            stream.request = declaration.name
        else:
            # The partner's APERAK quotes only this number, so it must lead back here.
            key = ProcessId(*process[:2], "own", VORGANG, number)
            self._tell(key, process, command, Claim(str(process), declaration.name))
        try:
            self.sender.send(
                *process[:2],
                declaration,
                message,
                number=number,
                request=process.reference if by_vorgang else None,
                due=due,
                process=str(process),
                traceparent=command.traceparent,
            )
        except InvalidMessage as error:
            raise unsendable(error) from error
        self.awaiting.expect(process, stream, number, declaration)
        return declaration.name

    def _send_document(
        self,
        key: bytes,
        process: ProcessId,
        stream: Stream,
        command: Command,
        document: Document,
        due: datetime | None,
    ) -> str:
        if (document.sender, document.receiver) != process[:2] or not is_of_document(key):
            raise ValueError("only a document's process may send one, and only to its own partner")
        name = self.documents.send(document, due, str(process), command.traceparent)
        if (quoted := ProcessId(*process[:2], "own", document_kind(document.type), document.id)) != process:
            # The partner's acknowledgement quotes only that, so it must lead back here.
            self._tell(quoted, process, command, Claim(str(process)))
        self.awaiting.expect_document(key, stream, document.number, document.type)
        return name

    def _tell_others(self, process: ProcessId, command: Command, decision: Decision[Any]) -> None:
        name = str(process)
        for key in decision.keys:
            body = Release(name) if key.action == "release" else Claim(name, seize=key.action == "seize")
            self._tell(ProcessId(*process[:2], key.issuer, key.kind, key.reference), process, command, body)
        for target, workflow, told in decision.commands:
            if target.party != process.party:
                raise ValueError("a process may tell only processes of its own party")
            self._tell(target, process, command, told, workflow)

    def _tell(
        self, target: ProcessId, sender: ProcessId, cause: Command, body: Struct, opens: str | None = None
    ) -> None:
        name = str(target)
        ProcessId.parse(name)  # refuses a reference that no key can carry
        command = Command(
            at=cause.at, cause=TOLD_BY + str(sender), opens=opens, traceparent=cause.traceparent, body=body
        )
        key = name.encode()
        self._task.send(commands_of(key), key, self._encode(command))

    def _append(
        self,
        key: bytes,
        process: ProcessId,
        workflow: AnyWorkflow,
        stream: Stream,
        command: Command,
        events: Sequence[Struct],
        acknowledged: list[str],
        sent: list[str],
    ) -> None:
        received = (
            command.origin.name if command.origin else command.file.heading.root if command.file else None
        )
        due = min(stream.deadlines.values()) if stream.deadlines else None
        unacknowledged = undelivered = False
        for each in stream.awaited.values():
            unacknowledged, undelivered = unacknowledged or each.missed, undelivered or each.stuck
        last = stream.sequence + len(events)
        in_force = version_at(self._installation.rulebook, self._task.now)
        read_by = command.origin.format_version if command.origin else None
        for body in events:
            stream.sequence += 1
            before, stream.body = stream.body, workflow.fold(stream.body, body)
            if not isinstance(body, Report):
                stream.failed = False
            if stream.closed and stream.body != before:
                self._reopen(key, workflow, stream)
            status = stream.status
            stream.overdue_since = (stream.overdue_since or command.at) if status.endswith(_OVERDUE) else None
            event = Event(
                sequence=stream.sequence,
                workflow=workflow.name,
                version=workflow.version,
                format_version=in_force,
                received_under=None if read_by == in_force else read_by,
                tenant=self._installation.parties[process.party].tenant,
                at=command.at,
                cause=command.cause,
                traceparent=command.traceparent,
                status=status,
                location=workflow.location(stream.body),
                due=None if stream.closed else due,
                waiting=None if stream.failed or stream.closed else workflow.waiting(stream.body),
                unacknowledged=unacknowledged,
                undelivered=undelivered,
                overdue_since=stream.overdue_since,
                author=command.author,
                received=received,
                sent=acknowledged + sent if stream.sequence == last else acknowledged,
                body=body,
            )
            self._task.send(EVENTS, key, self._encode(event), self._task.partition)
            received, acknowledged = None, []
