"""Staging outbound messages, acknowledgements among them. They are validated as a partner's would be."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow import tracing
from makoflow.catalogue import Catalogue
from makoflow.clock import micros
from makoflow.errors import Refusal
from makoflow.formats import Declaration, EdifactError, Finding, Header, Interchange, InvalidMessage, contrl
from makoflow.formats.aperak import ANERKENNUNG, FEHLERMELDUNG, MAX_ERRORS, Anerkennung, Fehlermeldung, fehler
from makoflow.formats.declaration import Stamp
from makoflow.formats.dvgw.cases import FORMATS
from makoflow.formats.dvgw.guides import guide_of
from makoflow.formats.redispatch import Document
from makoflow.formats.redispatch.documents import NOT_AS_REQUIRED, ROLES
from makoflow.formats.rules.model import Guide
from makoflow.formats.rules.packs import Rulebook
from makoflow.formats.validation.validator import Validator
from makoflow.formats.values import quotable
from makoflow.formats.writer import enveloped, unh
from makoflow.fristen import berlin_day
from makoflow.process_ids import own_number
from makoflow.processors.deliveries import Member, Outgoing, queue_key
from makoflow.processors.installation import Installation
from makoflow.processors.moulds import Moulds
from makoflow.processors.records import OUTBOX, Origin
from makoflow.streams.task import Task


# All records of a step share their instant, so these two are looked up once per step.
@lru_cache(maxsize=8)
def version_at(rulebook: Rulebook, instant: datetime) -> str:
    return rulebook.version(berlin_day(instant))


@lru_cache(maxsize=64)
def _rules_at(rulebook: Rulebook, format: str, instant: datetime) -> Guide:
    if format in FORMATS:
        return guide_of(FORMATS[format])
    if (entry := rulebook.in_force(format, day := berlin_day(instant))) is None:
        raise Refusal(
            "rules_missing", f"there are no rules for {format} on {day}; run `makoflow rules import`"
        )
    return entry.guide()


def render(
    validator: Validator,
    party: str,
    partner: str,
    declaration: Declaration[Any],
    message: Any,
    at: datetime,
    number: str | None = None,
    request: str | None = None,
) -> tuple[str, str]:
    """The message from UNH on, dated `at` and in the release of that day, and its application reference.

    Raises `InvalidMessage`.
    """
    guide = _rules_at(validator.rulebook, declaration.format, at)
    stamp = Stamp(party, partner, at, number or own_number(partner, party, message, at.timestamp()), request)
    text, application = declaration.compose(message, stamp, guide)
    header = Header(sender=party, receiver=partner, reference="1", prepared=at, application=application)
    try:
        _check(validator, guide, header, declaration.name, text)
    except InvalidMessage as error:
        raise InvalidMessage(
            declaration.name, [_with_field(each, declaration) for each in error.findings]
        ) from None
    return text, application


def _with_field(finding: Finding, declaration: Declaration[Any]) -> Finding:
    field = declaration.field_at(finding.place)
    return replace(finding, text=f"{finding.text}; see the field {field}") if field else finding


def _check(validator: Validator, guide: Guide, header: Header, name: str, text: str) -> None:
    """What we would only warn of in a partner's message, we do not send."""
    findings = []
    try:
        for message in Interchange(header, enveloped(header, [text])).messages():
            for vorgang in message.vorgaenge():
                verdict = validator.check(header, message, vorgang, guide)
                findings += verdict.findings + verdict.warnings
    except EdifactError as error:
        findings.append(error.finding)
    if findings:
        raise InvalidMessage(name, findings)


class RulesAt(Struct, frozen=True):
    """The `Rules` of a workflow's context."""

    validator: Validator
    catalogue: Catalogue
    now: datetime
    roles: Mapping[str, Collection[str]] = {}
    """Those that the directory has, by MP-ID."""

    def guide(self, format: str) -> Guide:
        return _rules_at(self.validator.rulebook, format, self.now)

    def faults(self, party: str, partner: str, message: Struct) -> list[Finding]:
        """Of an XML document, only the receiver's role is checked."""
        if isinstance(message, Document):
            roles = self.roles.get(partner)
            if not roles or message.receiver_role in map(ROLES.get, roles):
                return []
            text = f"{partner} is configured as {' and '.join(sorted(roles))}, not as {message.receiver_role}"
            return [Finding(NOT_AS_REQUIRED, text, "")]
        try:
            render(
                self.validator,
                party,
                partner,
                self.catalogue.declaration(message),
                message,
                self.now,
                "1",
                "1",
            )
        except InvalidMessage as error:
            return error.findings
        return []


class Sender:
    def __init__(self, installation: Installation, task: Task) -> None:
        self._installation = installation
        self._task = task
        self._moulds = Moulds(self._render_positive)

    def send(
        self,
        party: str,
        partner: str,
        declaration: Declaration[Any],
        message: Any,
        *,
        number: str | None = None,
        request: str | None = None,
        due: datetime | None = None,
        process: str | None = None,
        traceparent: str | None = None,
    ) -> None:
        """Raises `InvalidMessage` if the message cannot be sent."""
        now = self._task.now
        text, application = render(
            self._installation.validator(party), party, partner, declaration, message, now, number, request
        )
        member = Member(
            name=declaration.name, number=number, due=due, process=process, traceparent=traceparent
        )
        self._stage(party, partner, Outgoing(members=[member], text=text, application=application))

    def _stage(self, party: str, partner: str, outgoing: Outgoing) -> None:
        self._task.send(OUTBOX, queue_key(party, partner), self._task.cluster.codec.encode(outgoing))

    def acknowledge(
        self, party: str, partner: str, origin: Origin, process: str | None, traceparent: str | None
    ) -> list[str]:
        """Stages a positive APERAK where one is owed, and returns the names of what it staged."""
        if origin.aperak != "always":
            return []
        message = Anerkennung(
            interchange=origin.interchange,
            prepared=origin.prepared,
            document=origin.document,
            vorgang=origin.vorgang,
        )
        now = self._task.now
        number = own_number(
            partner, f"{party} {origin.interchange} {origin.message} {origin.number} {micros(now)}"
        )
        try:
            text = self._moulds.cast(party, partner, message, number, now)
        except InvalidMessage as error:
            raise unsendable(error) from error
        member = Member(name=ANERKENNUNG.name, due=origin.due, process=process, traceparent=traceparent)
        self._stage(party, partner, Outgoing(members=[member], text=text))
        return [ANERKENNUNG.name]

    def _render_positive(self, party: str, partner: str, message: Anerkennung, number: str) -> str:
        validator = self._installation.validator(party)
        return render(validator, party, partner, ANERKENNUNG, message, self._task.now, number)[0]

    def refuse(
        self, party: str, partner: str, origin: Origin, findings: Sequence[Finding], traceparent: str | None
    ) -> None:
        """Stages a negative APERAK where one is owed."""
        if origin.aperak == "never" or origin.refused:
            return
        quoted = (
            quotable(origin.message),
            quotable(origin.document),
            origin.vorgang and quotable(origin.vorgang),
        )
        # A workflow may raise `InvalidMessage` without saying why.
        findings = findings[:MAX_ERRORS] or [Finding("Z31", "", "")]
        message = Fehlermeldung(
            interchange=quotable(origin.interchange),
            prepared=origin.prepared,
            errors=[fehler(finding, *quoted) for finding in findings],
        )
        self.send(party, partner, FEHLERMELDUNG, message, due=origin.due, traceparent=traceparent)

    def contrl(self, received: Header, findings: Sequence[Finding], due: datetime) -> None:
        """Stages the CONTRL for an interchange: a positive one if there are no findings."""
        party, partner, now = received.receiver, received.sender, self._task.now
        guide = _rules_at(self._installation.rulebook, contrl.NAME, now)
        text = unh(guide.identifier) + contrl.write_contrl(received, findings)
        header = Header(sender=party, receiver=partner, reference="1", prepared=now)
        _check(self._installation.validator(party), guide, header, contrl.NAME, text)
        member = Member(name=contrl.NAME, due=due, traceparent=tracing.current())
        self._stage(party, partner, Outgoing(members=[member], text=text))


def unsendable(error: InvalidMessage) -> Refusal:
    """Not an `InvalidMessage` any more: that would blame the partner's message."""
    return Refusal("message_unsendable", f"cannot send {error.text}")
