"""The side that sends a document: it waits for the acknowledgement and, after an order, for the response."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec.structs import asdict

from makoflow.domains.redispatch.activation import response_due, verdict
from makoflow.domains.redispatch.exchange import (
    ACK_OVERDUE,
    ACKNOWLEDGED,
    NEW,
    OVERDUE,
    REFUSED,
    SENT,
    Command,
    DocumentOutdated,
    DocumentSent,
    Draft,
    Event,
    Exchange,
    Lapse,
    Relay,
    ResponseDue,
    ResponseReceived,
    Revision,
    StatusChanged,
)
from makoflow.domains.redispatch.timing import check_dates, is_late, latest
from makoflow.errors import Refusal
from makoflow.formats.redispatch import Content, Document
from makoflow.formats.redispatch.documents import ORDER, RESPONSE, ROLES, UNASSIGNED, invalid
from makoflow.formats.redispatch.forms import ACKNOWLEDGEMENT, BY_TYPE
from makoflow.process_ids import ProcessId
from makoflow.reports import Acknowledged, Delivered, Refused, Report, Unacknowledged
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Waiting, record

FRIST = Deadline("frist", by_clock=True)

_UNANSWERED = (SENT, ACKNOWLEDGED, ACK_OVERDUE)


def handle(
    state: Exchange, command: Command, context: Context, receivers: Collection[str]
) -> Decision[Event]:
    match command:
        case Draft() if state.status == NEW:
            roles = (
                _role("sender_role", command.sender_role, context.party, context.roles, context.roles),
                _role(
                    "receiver_role", command.receiver_role, context.partner, context.partner_roles, receivers
                ),
            )
            return _send(_document(command, command.type or "", 1, roles, context), context)
        case Revision() if state.status != NEW and not state.source:
            return _send(_document(command, state.type, state.version + 1, state.roles, context), context)
        case Relay(message, source) if state.source == source or state.status == NEW:
            return _send(message, context, source)
        case Document() if state.message:
            return _take_response(state, state.message, command, context)
        case Lapse():
            return record(StatusChanged(OVERDUE))
        case Delivered() | Acknowledged() | Refused() | Unacknowledged():
            # What concerns a replaced version is only shown in the timeline.
            return _hear(state, command, context) if command.message == state.file else record()
    raise NotAllowed(command, state)


def waiting(state: Exchange) -> Waiting | None:
    if state.status in (SENT, ACK_OVERDUE):
        return Waiting("partner", (ACKNOWLEDGEMENT.root,))
    if state.due and state.status in (ACKNOWLEDGED, OVERDUE):
        return Waiting("partner", (RESPONSE,))
    return None


def _role(field: str, given: str | None, mp_id: str, has: Collection[str], may: Collection[str]) -> str:
    codes = sorted({ROLES[role] for role in has or may if role in may and role in ROLES})
    if given in codes or (not given and len(codes) == 1):
        return given or codes[0]
    if not codes:
        raise Refusal("role_missing", f"{mp_id} has no role for this document")
    raise Refusal("role_needed", f"`{field}` must be {' or '.join(codes)} for {mp_id}")


def _document(content: Content, type: str, version: int, roles: Sequence[str], context: Context) -> Document:
    fields: dict[str, Any] = {k: v for k, v in asdict(content).items() if k in Content.__struct_fields__}
    fields["process_type"] = content.process_type or next(iter(BY_TYPE[type].process_types), None)
    document = Document(
        type=type,
        id=ProcessId.parse(context.process).reference,
        version=version,
        sender=context.party,
        sender_role=roles[0],
        receiver=context.partner,
        receiver_role=roles[1],
        created=context.at,
        **fields,
    )
    check_dates(document, context)
    return document


def _send(document: Document, context: Context, source: str | None = None) -> Decision[Event]:
    sent = DocumentSent(document, document.type == ORDER, is_late(document, context), source)
    if due := response_due(document, context):
        return record(sent, ResponseDue(due)).send(document, due).wake(FRIST, due)
    return record(sent).send(document, latest(document, context))


def _hear(state: Exchange, report: Report, context: Context) -> Decision[Event]:
    match report:
        case Delivered() if state.message and state.status in _UNANSWERED:
            # The partner's minutes start only now.
            if (due := response_due(state.message, context)) and due != state.due:
                return record(ResponseDue(due)).wake(FRIST, due)
        case Acknowledged() if state.status in (SENT, ACK_OVERDUE):
            return record(StatusChanged(ACKNOWLEDGED))
        case Acknowledged() if state.status == REFUSED:
            # Its operator has taken it after all.
            if state.message and (due := response_due(state.message, context)):
                return record(StatusChanged(ACKNOWLEDGED), ResponseDue(due)).wake(FRIST, due)
            return record(StatusChanged(ACKNOWLEDGED))
        case Unacknowledged() if state.status == SENT:
            return record(StatusChanged(ACK_OVERDUE))
        case Refused() if state.status in (SENT, ACK_OVERDUE, OVERDUE):
            return record(StatusChanged(REFUSED)).cancel(FRIST)
    return record()


def _take_response(state: Exchange, order: Document, response: Document, context: Context) -> Decision[Event]:
    if (version := response.order_version or 0) > order.version:
        raise invalid(UNASSIGNED, f"the order has no version {version}")
    if version < order.version or (
        state.answered and (response.created, response.version) < (state.answered, state.responses)
    ):
        return record(DocumentOutdated(response))
    late = bool(state.due and context.at > state.due)
    decision = record(ResponseReceived(response, verdict(order, response), late)).cancel(FRIST)
    if state.source and state.due:
        decision.tell(ProcessId.parse(state.source), None, Relay(response, context.process))
    return decision
