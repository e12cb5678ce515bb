"""Shape D: ask, offer, order. It is two requests, linked by the offer's number."""

from typing import Unpack

from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    INITIATOR,
    REJECTED,
    Frist,
    Policy,
    Row,
    Trees,
    Wait,
)
from makoflow.domains.shapes.fristen import answer_frist
from makoflow.domains.shapes.requests import Message, Options, answers, opening, reply, row

ASKED, OFFERED, ORDERED, EXPIRED = "asked", "offered", "ordered", "expired"
ORDER = "order"


def offer(
    name: str,
    between: str,
    ask: Message,
    quote: Message,
    declined: Message | None,
    order: Message,
    yes: Message | None,
    no: Message,
    *,
    ask_trees: Trees | None = None,
    order_trees: Trees | None = None,
    valid_for: Frist | None = None,
    **options: Unpack[Options],
) -> Row:
    """Without `yes`, the order ends the process, and `no` is how the offer is turned down instead."""
    asked = opening(ask, ASKED)
    offered, *refusal = answers(
        asked, quote, declined, to=(OFFERED, REJECTED), names=("offer", "decline"), trees=ask_trees
    )
    lapse: Policy = "fail" if yes else "escalate"
    waits = {
        ASKED: Wait(ANSWERER, answer_frist(ask)),
        OFFERED: Wait(INITIATOR, valid_for or answer_frist(quote), lapse, EXPIRED if yes else None),
    }
    if yes:
        # Whether a late order still counts is the other side's to answer.
        ordered = reply(ORDER, INITIATOR, order, offered, to=ORDERED, early=(EXPIRED,))
        rest = [ordered, *answers(ordered, yes, no, trees=order_trees)]
        waits[ORDERED] = Wait(ANSWERER, answer_frist(order))
    else:
        rest = [
            *answers(offered, order, no, to=(ACCEPTED, REJECTED), names=(ORDER, "reject"), trees=order_trees)
        ]
    return row(name, "D", between, [asked, offered, *refusal, *rest], waits, **options)
