"""An order's response: what it holds, and what it means."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from msgspec.structs import replace

from makoflow.domains.redispatch.exchange import ACCEPTED, PARTIAL, REJECTED, Confirm, ConfirmPart, Reject
from makoflow.errors import Refusal
from makoflow.formats.redispatch import ActivationSeries, Document, Original, Reason
from makoflow.formats.redispatch.documents import BAD_PERIOD, ORDER, RESPONSE, SET_POINT, UNASSIGNED, invalid
from makoflow.process_ids import own_number
from makoflow.workflow import Context

_DECREASED, _AVAILABLE = "A44", "A06"
_OBJECTIONS = (_DECREASED, "A57", "A96")


def response_due(document: Document, context: Context) -> datetime | None:
    """From now, if the document is an order to somebody who answers."""
    if document.type == ORDER and document.receiver_role in context.settings.responding_roles:
        return context.at + timedelta(minutes=context.settings.response_minutes)
    return None


def verdict(order: Document, response: Document) -> str:
    if response.period != order.period:
        raise invalid(BAD_PERIOD, "the response is for another day than its order")
    if unknown := sorted(set(response.resources) - set(order.resources)):
        raise invalid(UNASSIGNED, f"the order does not call on {unknown[0]}")
    objects = any(reason.code in _OBJECTIONS for each in response.series for reason in each.reasons)
    if not objects and _calls(order) == _calls(response):
        return ACCEPTED
    offers = any(quantity != _idle(each) for each in response.series for quantity in each.quantities)
    return PARTIAL if offers else REJECTED


def _idle(series: ActivationSeries) -> Decimal:
    """The quantity of a quarter hour without a call. A set point of 0 would shut the resource down."""
    return Decimal(100 if series.business_type == SET_POINT else 0)


def _calls(document: Document) -> list[tuple[str, str, str, list[Decimal]]]:
    return sorted((each.resource, each.direction, each.unit, each.quantities) for each in document.series)


def answered(
    order: Document, call: Confirm | ConfirmPart | Reject, context: Context
) -> list[ActivationSeries]:
    if call.version != order.version:
        raise Refusal(
            "version_replaced", f"the order in force is version {order.version}, not {call.version}"
        )
    if isinstance(call, ConfirmPart):
        if unknown := sorted(call.quantities.keys() - {each.id for each in order.series}):
            raise Refusal("body_invalid", f"the order has no series {unknown[0][:35]}")
        if not all(quantity.is_finite() for each in call.quantities.values() for quantity in each):
            raise Refusal("body_invalid", "each quantity must be a number")
    return [_answer(each, call, context.settings.response_status) for each in order.series]


def _answer(ordered: ActivationSeries, call: Confirm | ConfirmPart | Reject, status: str) -> ActivationSeries:
    """`status` is that of a series which is met in full."""
    confirmed = replace(ordered, status=status, reasons=[], original=None)
    if isinstance(call, Reject):
        quantities = [_idle(ordered)] * len(ordered.quantities)
        # With a reason, such as a fixation, even the idle quantity is a call.
        unmet = {each.position for each in ordered.reasons if each.position}
    elif isinstance(call, ConfirmPart) and ordered.id in call.quantities:
        quantities, unmet = call.quantities[ordered.id], set()
    else:
        return confirmed
    pairs = enumerate(zip(ordered.quantities, quantities, strict=False), 1)
    unmet |= {position for position, (asked, offered) in pairs if asked != offered}
    reasons = [*(Reason(_DECREASED, position=each) for each in sorted(unmet)), Reason(call.code, call.text)]
    if unmet or call.code in _OBJECTIONS:
        status = _AVAILABLE
    return replace(confirmed, status=status, quantities=quantities, reasons=reasons)


def response(order: Document, series: Sequence[ActivationSeries], version: int, context: Context) -> Document:
    """All responses to one order have one ID, and a later one is its next version."""
    return Document(
        type=RESPONSE,
        id=own_number(context.partner, context.process),
        version=version,
        sender=order.receiver,
        sender_role=order.receiver_role,
        receiver=order.sender,
        receiver_role=order.sender_role,
        created=context.at,
        process_type=order.process_type,
        period=order.period,
        order_id=order.id,
        order_version=order.version,
        series=list(series),
    )


def passed_on(document: Document) -> list[ActivationSeries]:
    """Its series, each naming the document in which it first stood."""
    first = document.sender, document.id, document.version, document.created
    return [replace(each, original=each.original or Original(*first, each.id)) for each in document.series]
