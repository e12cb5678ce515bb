"""From one Vorgang to the command for its process, or to its refusal."""

import re
from collections import defaultdict
from datetime import datetime
from itertools import islice
from typing import Any, Literal

from makoflow.errors import Refusal
from makoflow.formats import Finding, Header, InvalidMessage, Message, Vorgang, write_interchange
from makoflow.formats.aperak import ANERKENNUNG, FEHLERMELDUNG
from makoflow.formats.syntax import ELEMENT, SEGMENT, VALUE
from makoflow.fristen import Sparte, aperak_window
from makoflow.process_ids import VORGANG, Issuer, ProcessId
from makoflow.processors import sending
from makoflow.processors.installation import Installation
from makoflow.processors.records import (
    COMMANDS,
    EXTRACT,
    RECEIVED,
    TRACEPARENT,
    Command,
    Origin,
    digest,
)
from makoflow.streams.broker import Record
from makoflow.streams.task import Task
from makoflow.workflow import Acknowledged, Refused

_PARTY = re.compile(f"{SEGMENT}NAD{ELEMENT}(M[SR]){ELEMENT}({VALUE}*)")


class Router:
    """Routes the Vorgänge of one accepted interchange."""

    def __init__(
        self, task: Task, installation: Installation, record: Record, header: Header, received: datetime
    ) -> None:
        self._task = task
        self._routes = installation.catalogue.routes
        self._party = installation.parties[header.receiver]
        self._topic, self._key = record.topic, record.key
        self._header = header
        self._received = received
        self._traceparent = (record.header(TRACEPARENT) or b"").decode("latin-1") or None

    def route(self, message: Message, vorgang: Vorgang) -> None:
        header = self._header
        origin = Origin(
            name=str(vorgang.pid) if vorgang.pid else f"{message.type} {message.category}".strip(),
            interchange=header.reference,
            prepared=header.prepared,
            message=message.reference,
            document=message.document or message.reference,
            vorgang=vorgang.number,
            # UNH's reference only numbers the message within its interchange.
            digest=digest(vorgang.text[0 if vorgang.number else vorgang.text.find(SEGMENT, 1) :].encode()),
            aperak=_aperak_owed(self._party.serves, message.type),
        )
        error = self._task.attempt(self._route, message, vorgang, origin)
        if error is None:
            return
        if isinstance(error, InvalidMessage):
            sending.refuse(self._task, header.receiver, header.sender, origin, error.findings)
        # A letter with the whole interchange would cost its size once per Vorgang, and rerun the others too.
        headers = {RECEIVED: self._received.isoformat().encode(), EXTRACT: b"1"}
        extract = write_interchange(header, [message.head + vorgang.text])
        self._task.dead_letter(Record(self._topic, self._key, extract, self._task.partition, headers), error)

    def _route(self, message: Message, vorgang: Vorgang, origin: Origin) -> None:
        self._check_parties(message, origin)
        if message.type == "APERAK":
            self._route_aperak(message, origin)
            return
        declaration, workflow = self._routes.get(vorgang.pid, (None, None))
        if declaration is None or workflow is None or declaration.type != message.type:
            if origin.aperak == "never":
                raise Refusal("pid_unknown", f"no workflow takes {origin.name}")
            code = "Z31" if vorgang.pid else "Z29"
            text = f"no workflow takes {message.type} {vorgang.pid or 'without a PID'}"
            raise InvalidMessage(origin.name, [Finding(code, text, "RFF+Z13")], "pid_unknown")
        if workflow.role not in self._party.roles or declaration.sparte != self._party.serves:
            text = f"{self._party.mp_id} is no {workflow.role} for {declaration.sparte.title()}"
            raise InvalidMessage(origin.name, [Finding("Z31", text, "RFF+Z13")], "role_missing")
        body, request = declaration.read(vorgang.text)
        if request:
            self._send("own", VORGANG, request, origin, body)
        elif declaration.found_by:
            self._send("own", declaration.found_by, str(getattr(body, declaration.found_by)), origin, body)
        else:
            self._send("partner", VORGANG, origin.number, origin, body, workflow.name)

    def _check_parties(self, message: Message, origin: Origin) -> None:
        expected = {"MS": ("Z37", self._header.sender), "MR": ("Z31", self._header.receiver)}
        for match in islice(_PARTY.finditer(message.head or message.text), 2):
            code, mp_id = expected[match[1]]
            if match[2] != mp_id:
                finding = Finding(code, f"NAD+{match[1]} is not UNB's {mp_id}", f"NAD+{match[1]}", match[2])
                raise InvalidMessage(origin.name, [finding], "party_mismatch")

    def _route_aperak(self, message: Message, origin: Origin) -> None:
        # A message of ours has one Vorgang, whose number is also its BGM number.
        if message.category == ANERKENNUNG.category:
            yes, _ = ANERKENNUNG.read(message.text)
            self._send("own", VORGANG, yes.vorgang or yes.document, origin, Acknowledged(""))
            return
        reasons = defaultdict(list)
        for error in FEHLERMELDUNG.read(message.text)[0].errors:
            reason = " ".join(filter(None, [error.code, error.text, error.place, error.value]))
            reasons[error.vorgang or error.document].append(reason)
        for number, texts in reasons.items():
            self._send("own", VORGANG, number, origin, Refused("", "; ".join(texts)))

    def _send(
        self, issuer: Issuer, kind: str, reference: str, origin: Origin, body: Any, opens: str | None = None
    ) -> None:
        command = Command(
            at=self._received,
            cause=f"interchange {origin.interchange}",
            opens=opens,
            origin=origin,
            traceparent=self._traceparent,
            body=body,
        )
        process = ProcessId(self._header.receiver, self._header.sender, issuer, kind, reference)
        self._task.send(COMMANDS, process.key, self._task.cluster.codec.encode(command))


def _aperak_owed(sparte: Sparte, message_type: str) -> Literal["always", "on-error", "never"]:
    window = aperak_window(sparte, message_type)
    return "never" if window is None else "on-error" if window.on_error_only else "always"
