"""Shape B, a message that gets no answer, and shape C, a change that takes effect at once."""

from typing import Any, Unpack

from makoflow.domains.shapes.chart import ANSWERER, INITIATOR, REQUESTED, Row, Step, Trees, Wait
from makoflow.domains.shapes.fristen import answer_frist
from makoflow.domains.shapes.requests import Message, Options, answers, opening, reply, row
from makoflow.formats.messages import MSCONS

SENT, CLOSED, DISPUTED = "sent", "closed", "disputed"
BESTELLUNG = "Z88"

STROM_VALUES = [MSCONS[pid] for pid in (13016, 13017, 13018, 13019, 13025)]
VALUES = [*STROM_VALUES, *(MSCONS[pid] for pid in (13002, 13008, 13009))]
"""The notices of meter values that may also answer a request."""

_OBJECT = (
    "weitere_lokationen", "malo_zeitraum", "melo_zeitraum", "tranche_zeitraum", "bestellantwort",
    "bestellantwort_vorgaenge", "marktpartner",
)  # fmt: skip


def notice(name: str, between: str, message: Message, *, when: Any = None, **options: Unpack[Options]) -> Row:
    return row(
        name,
        "B",
        between,
        [opening(message, SENT, when=when)],
        {},
        labels=({}, {SENT: "received"}),
        **options,
    )


def change(
    name: str,
    between: str,
    message: Message,
    feedback: Message,
    status: Message,
    *,
    trees: Trees | None,
    status_trees: Trees,
    **options: Unpack[Options],
) -> Row:
    """The receiver adopts the data either way. If it expected others, the owner replies with `status`."""
    changed = opening(message, holds=_OBJECT)
    agreed, disputed = answers(
        changed,
        feedback,
        feedback,
        to=(CLOSED, DISPUTED),
        trees=trees,
        when=lambda given: given.kategorie != BESTELLUNG,
        defaults={"kategorie": "E03"},
        resumes=True,
    )
    waits = {
        REQUESTED: Wait(ANSWERER, answer_frist(message), "consent", CLOSED),
        DISPUTED: Wait(INITIATOR, answer_frist(feedback)),
    }
    steps = [changed, agreed, disputed, *_statuses(INITIATOR, status, disputed, status_trees)]
    labels = {REQUESTED: SENT}, {REQUESTED: "applied", DISPUTED: "awaiting_status"}
    return row(name, "C", between, steps, waits, labels=labels, **options)


def change_order(
    name: str, between: str, order: Message, status: Message, *, trees: Trees, **options: Unpack[Options]
) -> Row:
    """A Rückmeldung's PID, sent unasked as a Bestellung, asks the owner for a change."""
    asked = opening(
        order, when=lambda given: given.kategorie == BESTELLUNG, defaults={"kategorie": BESTELLUNG}
    )
    wait = Wait(ANSWERER, answer_frist(order, "bestellung"))
    return row(
        name, "A", between, [asked, *_statuses(ANSWERER, status, asked, trees)], {REQUESTED: wait}, **options
    )


def _statuses(by: Any, status: Message, quoted: Step, trees: Trees) -> list[Step]:
    return [
        reply(
            name,
            by,
            status,
            quoted,
            to=CLOSED,
            trees=trees,
            verdict=verdict,
            defaults={"status": code},
            when=lambda given, code=code: given.status == code,
        )
        for name, verdict, code in (("announce-change", "yes", "Z47"), ("keep-data", "no", "Z48"))
    ]
