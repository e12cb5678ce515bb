"""An invoice at its biller and at its payer: the steps and the Fristen."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.invoic import answers
from makoflow.domains.invoic.answers import DISPUTED, INSIST, INSISTED, SETTLED, Abweisung
from makoflow.domains.invoic.plays import AtTheBiller, AtThePayer
from makoflow.domains.invoic.trees import INSISTING, STORNO_PID, payer_roles, trees_of_invoice
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    CANCELLED,
    FAILED,
    INITIATOR,
    REQUESTED,
    Frist,
    Row,
    Step,
    Wait,
)
from makoflow.domains.shapes.fristen import day_of
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Remark
from makoflow.domains.shapes.requests import CONFIRM, REJECT, opening, reply
from makoflow.formats.messages import COMDIS, INVOIC, REMADV
from makoflow.fristen import COMDIS as COMDIS_RULE
from makoflow.fristen import antwortfrist

_BETWEEN = {
    31001: ("NB", "LF"), 31002: ("NB", "LF"), 31003: ("MSB", "NB MSB"),
    31004: ("NB MSB", "LF NB MSB ESA MGV KN"),
    31005: ("NB", "LF"), 31006: ("NB", "LF"), 31007: ("NB", "MGV"), 31008: ("NB", "MGV"),
    31009: ("MSB", "NB LF ESA"), 31010: ("NB", "KN"), 31011: ("NB", "LF"),
}  # fmt: skip


def _answer_due(play: Play) -> datetime | None:
    if not (day := day_of(play.facts.get("zahlungsziel"))):
        return None
    pid, roles = int(play.facts["pid"]), set(payer_roles(play))
    case = "payer-lf" if pid == 31009 and not roles & {"NB", "ESA"} else None
    return antwortfrist(pid, play.context.at, play.context.calendar, case=case, day=day)


def _second_answer_due(play: Play) -> datetime | None:
    day = day_of(play.facts.get("zahlungsziel"))
    return antwortfrist(29001, play.context.at, play.context.calendar, day=day) if day else None


def _comdis_due(play: Play) -> datetime | None:
    day = day_of(play.facts.get("zahlungsziel"))
    if not day or play.facts["pid"] != "31009" or not {"NB", "ESA"}.intersection(payer_roles(play)):
        return None
    return COMDIS_RULE.shape.due(play.context.at, play.context.calendar, day)


def _steps() -> Iterator[Step]:
    issued = [opening(INVOIC[pid], between=between) for pid, between in _BETWEEN.items()]
    yield from issued
    answer: Any = {"by": ANSWERER, "relayed": True}
    # A Storno's REMADV may come although none is due: the payer had accepted the original meanwhile.
    yield Step(
        name=CONFIRM,
        message=REMADV[33001],
        at=(REQUESTED, INSISTED, DISPUTED),
        early=(SETTLED,),
        to=ACCEPTED,
        takes=Remark,
        builds=answers.zahlung,
        **answer,
    )
    for phase, to in ((REQUESTED, DISPUTED), (INSISTED, "escalated")):
        for pid in (33002, 33003, 33004):
            early = (SETTLED,) if phase == REQUESTED else ()
            yield Step(
                name=REJECT,
                message=REMADV[pid],
                at=(phase,),
                early=early,
                to=to,
                takes=Abweisung,
                builds=answers.abweisung,
                **answer,
            )
    yield reply(
        INSIST,
        INITIATOR,
        COMDIS[29001],
        issued[0],
        at=(DISPUTED,),
        to=INSISTED,
        verdict="no",
        builds=answers.widerspruch,
        trees=lambda play: trees_of_invoice(play, INSISTING) or trees_of(29001),
    )


RECHNUNG = Row(
    name="rechnung",
    shape="E",
    between=("NB MSB", _BETWEEN[STORNO_PID][1]),
    steps=tuple(_steps()),
    waits={
        REQUESTED: Wait(
            ANSWERER, Frist("the Zahlungsziel; for 31009 to an NB or ESA, 4 Werktage before", _answer_due)
        ),
        DISPUTED: Wait(
            INITIATOR,
            Frist("for 31009 to an NB or ESA, 2 Werktage before the Zahlungsziel", _comdis_due),
            optional=True,
        ),
        INSISTED: Wait(ANSWERER, Frist("the Zahlungsziel", _second_answer_due)),
    },
    labels=({REQUESTED: "issued"}, {REQUESTED: "received", DISPUTED: "refused", INSISTED: "reopened"}),
    keeps=(ACCEPTED, CANCELLED, "escalated", FAILED),
    plays=(AtTheBiller, AtThePayer),
)
