"""The side that receives a document: it may forward it, and answers an order. The engine acknowledges."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from makoflow.domains.redispatch.activation import answered, passed_on, response, response_due, verdict
from makoflow.domains.redispatch.exchange import (
    FORWARDED,
    OVERDUE,
    RECEIVED,
    REFUSED,
    Command,
    Confirm,
    ConfirmPart,
    DocumentForwarded,
    DocumentHeld,
    DocumentOutdated,
    DocumentReceived,
    Event,
    Exchange,
    ForwardTo,
    Lapse,
    Reject,
    Relay,
    ResponseDue,
    ResponseSent,
    StatusChanged,
)
from makoflow.domains.redispatch.sender import FRIST
from makoflow.domains.redispatch.timing import check_dates, is_late
from makoflow.errors import Refusal
from makoflow.formats.redispatch import ActivationSeries, Document
from makoflow.formats.redispatch.documents import NOT_UNIQUE, ORDER, ROLES, invalid
from makoflow.fristen import berlin_day, end_of_day
from makoflow.process_ids import ProcessId, document_kind, own_number
from makoflow.reports import Refused, Report
from makoflow.workflow import Context, Decision, NotAllowed, Waiting, record

FORWARD = "forward"
ANSWERS = {"confirm": Confirm, "confirm-part": ConfirmPart, "reject": Reject}

_DP = ROLES["DP"]
_FORWARDERS = (_DP, ROLES["NB"])


def handle(state: Exchange, command: Command, context: Context, sender: str) -> Decision[Event]:
    """`sender` names the workflow that sends what this one forwards."""
    held = state.message
    match command:
        case Document():
            return _receive(state, command, context, sender)
        case ForwardTo(partner, role) if held:
            if held.receiver_role not in _FORWARDERS or partner in (context.party, context.partner):
                raise Refusal("not_allowed", "only a DP or NB forwards, and only to a third party")
            if partner in state.targets and not state.held:
                raise Refusal("not_allowed", f"{partner} has it already, and gets each higher version")
            if fault := _wrong_role(held, {partner: role}, context):
                raise Refusal("role_missing", fault)
            decision = _forward(record(), held, {partner: role}, context, sender)
            return decision if state.due else decision.cancel(FRIST)
        case Confirm() | ConfirmPart() | Reject() if held and state.due:
            return _respond(state, held, answered(held, command, context), context)
        case Relay(message) if held and message.order_version:
            if message.order_version != held.version:
                return record(DocumentOutdated(message))
            return _respond(state, held, passed_on(message), context)
        case Lapse():
            return record(StatusChanged(OVERDUE))
        case Refused(message) if message == state.file:
            return record(StatusChanged(REFUSED))
        case Report():
            return record()
    raise NotAllowed(command, state)


def waiting(state: Exchange) -> Waiting | None:
    if state.status in (RECEIVED, OVERDUE) and (state.held or (state.roles[1] == _DP and not state.targets)):
        return Waiting("erp", (FORWARD,))
    if state.due and state.status in (RECEIVED, OVERDUE, REFUSED):
        return Waiting("erp", tuple(ANSWERS))
    return Waiting("process") if state.due and state.status == FORWARDED else None


def _receive(state: Exchange, document: Document, context: Context, sender: str) -> Decision[Event]:
    if document.version < state.version:
        return record(DocumentOutdated(document))
    if document.version == state.version:
        raise invalid(NOT_UNIQUE, f"this version of {document.id} has already come")
    check_dates(document, context)
    forwards, settings = document.receiver_role in _FORWARDERS, context.settings
    received = DocumentReceived(document, forwards or document.type == ORDER, is_late(document, context))
    rules = settings.forward if forwards else ()
    ruled = {rule.to: rule.role for rule in rules if rule.takes(document)}
    targets = state.targets | ruled
    events: list[Event] = [received]
    if obstacle := _uncovered(state, document, ruled) or _wrong_role(document, targets, context):
        targets, events = {}, [received, DocumentHeld(obstacle)]
    if due := response_due(document, context):
        decision = record(*events, ResponseDue(due)).wake(FRIST, due)
    elif obstacle or (document.receiver_role == _DP and not targets):
        day = context.calendar.after(berlin_day(context.at), settings.forward_werktage)
        decision = record(*events).wake(FRIST, end_of_day(day))
    else:
        decision = record(*events).cancel(FRIST)
    return _forward(decision, document, targets, context, sender)


def _uncovered(state: Exchange, document: Document, ruled: Mapping[str, str]) -> str | None:
    """Having had a lower version is no reason to be told of another resource."""
    added = sorted(set(document.resources) - set(state.covered))
    if added and (unruled := sorted(state.targets.keys() - ruled.keys())):
        return f"it newly names {added[0][:35]}, for which no rule leads to {unruled[0]}"
    return None


def _wrong_role(document: Document, targets: Mapping[str, str], context: Context) -> str | None:
    for partner, role in targets.items():
        addressed = replace(document, receiver=partner, receiver_role=role)
        if faults := context.rules.faults(context.party, partner, addressed):
            return faults[0].text
    return None


def _forward(
    decision: Decision[Event], document: Document, targets: Mapping[str, str], context: Context, sender: str
) -> Decision[Event]:
    """Each target gets a document of its own, whose ID stays the same through all versions."""
    for partner, role in targets.items():
        id = own_number(partner, context.process, FORWARD)
        process = ProcessId(context.party, partner, "own", document_kind(document.type), id)
        forwarded = replace(
            document,
            id=id,
            sender=context.party,
            sender_role=document.receiver_role,
            receiver=partner,
            receiver_role=role,
            created=context.at,
            series=passed_on(document),
        )
        decision.events = [*decision.events, DocumentForwarded(partner, role, str(process))]
        decision.tell(process, sender, Relay(forwarded, context.process))
    return decision


def _respond(
    state: Exchange, order: Document, series: Sequence[ActivationSeries], context: Context
) -> Decision[Event]:
    message = response(order, series, state.responses + 1, context)
    late = bool(state.due and context.at > state.due)
    return record(ResponseSent(message, verdict(order, message), late)).send(message, state.due).cancel(FRIST)
