"""An order's response: what it holds, and what it means."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from msgspec.structs import replace

from makoflow.domains.redispatch.exchange import ACCEPTED, PARTIAL, REJECTED, Confirm, ConfirmPart, Reject
from makoflow.errors import Refusal
from makoflow.formats.redispatch import ActivationSeries, Document, Original, Reason
from makoflow.formats.redispatch.documents import BAD_PERIOD, ORDER, RESPONSE, UNASSIGNED, invalid
from makoflow.process_ids import own_number
from makoflow.workflow import Context

_OBJECTIONS = ("A57", "A96")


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
    return PARTIAL if any(any(each.quantities) for each in response.series) else REJECTED


def _calls(document: Document) -> list[tuple[str, str, str, list[Decimal]]]:
    return sorted((each.resource, each.direction, each.unit, each.quantities) for each in document.series)


def answered(
    order: Document, call: Confirm | ConfirmPart | Reject, context: Context
) -> list[ActivationSeries]:
    if call.version != order.version:
        raise Refusal(
            "version_replaced", f"the order in force is version {order.version}, not {call.version}"
        )
    series = [
        replace(each, status=context.settings.response_status, reasons=[], original=None)
        for each in order.series
    ]
    if isinstance(call, Confirm):
        return series
    if isinstance(call, Reject):
        changed = {each.id: [Decimal(0)] * len(each.quantities) for each in series}
    elif unknown := sorted((changed := call.quantities).keys() - {each.id for each in series}):
        raise Refusal("body_invalid", f"the order has no series {unknown[0][:35]}")
    elif not all(quantity.is_finite() for each in changed.values() for quantity in each):
        raise Refusal("body_invalid", "each quantity must be a number")
    reasons = [Reason(call.code, call.text)]
    return [
        replace(each, quantities=changed[each.id], reasons=reasons) if each.id in changed else each
        for each in series
    ]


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
