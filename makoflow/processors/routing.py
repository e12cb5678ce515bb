"""From one Vorgang to the command for its process, or to its refusal."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec.structs import replace

from makoflow.errors import Refusal
from makoflow.formats import Finding, Header, InvalidMessage, Message, Vorgang, contrl, write_interchange
from makoflow.formats.aperak import ANERKENNUNG, FEHLERMELDUNG, MAX_ERRORS, first_stage
from makoflow.formats.syntax import SEGMENT
from makoflow.formats.values import quotable
from makoflow.fristen import aperak_window
from makoflow.process_ids import INTERCHANGE, VORGANG, Issuer, ProcessId
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    COMMANDS,
    EXTRACT,
    RECEIVED,
    REFUSED,
    TRACEPARENT,
    Command,
    Origin,
    digest,
    is_own_number,
)
from makoflow.processors.sending import Sender
from makoflow.streams.broker import Record
from makoflow.streams.task import Task
from makoflow.workflow import Acknowledged, Duplicated, Refused

_Owed = tuple[Literal["always", "on-error", "never"], datetime | None]
_RUNNING_NUMBERS = ("IFTSTA",)
"""Types that number their Vorgänge from 1 in each message."""
_HEAD_REFUSED = Finding("Z31", "its whole message is refused for a fault before the first Vorgang", "UNH")


class Router:
    """Routes the Vorgänge of one accepted interchange."""

    def __init__(
        self, task: Task, installation: Installation, record: Record, header: Header, received: datetime
    ) -> None:
        self.refused_message: str | None = None
        """The reference of the last message that was refused as a whole."""
        self._was_refused = bool(record.header(EXTRACT) and record.header(REFUSED))
        self._task = task
        self._sender = Sender(installation.validator, task)
        self._calendar = installation.calendar
        self._owed: dict[tuple[str, int | None], _Owed] = {}
        self._routes = installation.catalogue.routes
        self._party = installation.parties[header.receiver]
        self._topic, self._key = record.topic, record.key
        self._header = header
        self._received = received
        self._traceparent = (record.header(TRACEPARENT) or b"").decode("latin-1") or None

    def route(self, message: Message, vorgang: Vorgang, findings: Sequence[Finding]) -> None:
        """`findings` are the validator's."""
        origin = self._origin(message, vorgang)
        if message.reference == self.refused_message:
            origin, findings = replace(origin, refused=True), findings or [_HEAD_REFUSED]
        elif vorgang.ordinal == 1 and (in_head := [each for each in findings if each.vorgang is None]):
            # APERAK AHB 2.1.2: a fault in the head refuses the message with one APERAK that has no RFF+TN.
            self.refused_message = message.reference
            origin, findings = replace(origin, vorgang=None), in_head
        route = self._route_acknowledgement if origin.aperak == "never" else self._route
        error = self._task.attempt(route, message, vorgang, origin, findings)
        if error is None and findings:
            # A faulty acknowledgement gets none in return, so only the operator can take it up.
            error = _invalid(origin, findings)
        if error:
            self._refuse(message, vorgang, origin, error)

    def _refuse(self, message: Message, vorgang: Vorgang, origin: Origin, error: Exception) -> None:
        # The reader takes an application reference that the writer would not.
        header = replace(self._header, application=quotable(self._header.application, 14))
        headers = {RECEIVED: self._received.isoformat().encode(), EXTRACT: b"%d" % vorgang.ordinal}
        if isinstance(error, InvalidMessage):
            self._sender.refuse(header.receiver, header.sender, origin, error.findings)
        if isinstance(error, InvalidMessage) or origin.refused:
            headers[REFUSED] = b"1"
        # A letter with the whole interchange would cost its size once per Vorgang, and rerun the others too.
        extract = write_interchange(header, [message.head + vorgang.text])
        self._task.dead_letter(Record(self._topic, self._key, extract, self._task.partition, headers), error)

    def _origin(self, message: Message, vorgang: Vorgang) -> Origin:
        document = message.document or message.reference
        if vorgang.number is None:
            # UNH's reference only numbers the message within its interchange.
            number, content = document, vorgang.text[vorgang.text.find(SEGMENT, 1) :]
        elif message.type in _RUNNING_NUMBERS:
            number, content = f"{document}-{vorgang.number}", document + vorgang.text
        else:
            number, content = vorgang.number, vorgang.text
        aperak, due = self._owed.get((message.type, vorgang.pid)) or self._aperak(message.type, vorgang.pid)
        return Origin(
            name=str(vorgang.pid) if vorgang.pid and due else f"{message.type} {message.category}".strip(),
            interchange=self._header.reference,
            prepared=self._header.prepared,
            message=message.reference,
            document=document,
            vorgang=vorgang.number,
            number=number,
            digest=digest(content.encode()),
            aperak=aperak,
            due=due,
            refused=self._was_refused,
        )

    def _aperak(self, message_type: str, pid: int | None) -> _Owed:
        owed: _Owed = "never", None
        if window := aperak_window(self._party.serves, message_type, pid):
            owed = (
                "on-error" if window.on_error_only else "always",
                window.due(self._received, self._calendar),
            )
        self._owed[message_type, pid] = owed
        return owed

    def _route(self, message: Message, vorgang: Vorgang, origin: Origin, findings: Sequence[Finding]) -> None:
        declaration, workflow = self._routes.get(vorgang.pid, (None, None))
        if declaration is None or workflow is None or declaration.type != message.type:
            if vorgang.pid or not findings:
                findings = [Finding("Z31", f"no workflow takes {message.type} {vorgang.pid}", "RFF+Z13")]
            raise InvalidMessage(origin.name, list(first_stage(findings)), "pid_unknown")
        if workflow.role not in self._party.roles or declaration.sparte != self._party.serves:
            text = f"{self._party.mp_id} is no {workflow.role} for {declaration.sparte.title()}"
            raise InvalidMessage(origin.name, [Finding("Z31", text, "RFF+Z13")], "role_missing")
        if findings:
            raise _invalid(origin, findings)
        body, request = declaration.read_vorgang(message, vorgang)
        if request:
            self._send("own", VORGANG, request, origin, body)
        elif declaration.found_by:
            self._send("own", declaration.found_by, str(getattr(body, declaration.found_by)), origin, body)
        else:
            self._send("partner", VORGANG, origin.number, origin, body, opens=workflow.name)

    def _route_acknowledgement(
        self, message: Message, vorgang: Vorgang, origin: Origin, findings: Sequence[Finding]
    ) -> None:
        """One with findings still counts if it can be read: the partner will act on what it said."""
        if any(map(_is_mismatch, findings)):
            raise _invalid(origin, findings)
        if message.type == contrl.NAME:
            if (answer := contrl.read_contrl(message.text)) is None:
                raise Refusal("message_invalid", "CONTRL: UCI neither accepts nor refuses an interchange")
            refusal = Duplicated if answer.is_duplicate else Refused
            report = refusal("", answer.reason) if answer.reason else Acknowledged("", "CONTRL")
            self._send("own", INTERCHANGE, answer.interchange, origin, report)
        elif message.category == ANERKENNUNG.category:
            yes, _ = ANERKENNUNG.read(message.text)
            number = _our_number(yes.document, yes.vorgang)
            self._send("own", VORGANG, number, origin, Acknowledged(""), about=number)
        else:
            reasons = defaultdict(list)
            for error in FEHLERMELDUNG.read(message.text)[0].errors:
                reasons[_our_number(error.document, error.vorgang)].append(error.reason)
            for number, texts in reasons.items():
                self._send(
                    "own", VORGANG, number, origin, Refused("", "; ".join(texts[:MAX_ERRORS])), about=number
                )

    def _send(
        self,
        issuer: Issuer,
        kind: str,
        reference: str,
        origin: Origin,
        body: Any,
        *,
        opens: str | None = None,
        about: str | None = None,
    ) -> None:
        command = Command(
            at=self._received,
            cause=f"interchange {origin.interchange}",
            opens=opens,
            origin=origin,
            about=about,
            traceparent=self._traceparent,
            body=body,
        )
        process = ProcessId(self._header.receiver, self._header.sender, issuer, kind, reference)
        self._task.send(COMMANDS, process.key, self._task.cluster.codec.encode(command))


def _our_number(document: str, vorgang: str | None) -> str:
    """A message of ours has one Vorgang. BGM always has our number; RFF+TN may quote a running one."""
    return vorgang if vorgang and is_own_number(vorgang) else document


def _is_mismatch(finding: Finding) -> bool:
    return finding.code in ("Z31", "Z37") and finding.place in ("NAD+MS", "NAD+MR")


def _invalid(origin: Origin, findings: Sequence[Finding]) -> InvalidMessage:
    stage = list(first_stage(findings))
    return InvalidMessage(
        origin.name, stage, "party_mismatch" if _is_mismatch(stage[0]) else "message_invalid"
    )
