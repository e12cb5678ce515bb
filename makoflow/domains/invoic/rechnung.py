"""An invoice at its biller and at its payer. A Storno is an invoice too, which also tells its original."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.invoic import answers
from makoflow.domains.invoic.answers import INSIST, INSISTED, Abweisung
from makoflow.domains.invoic.trees import INSISTING, payer_roles, trees_of_invoice
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    CANCELLED,
    INITIATOR,
    NEW,
    REQUESTED,
    Frist,
    Move,
    Row,
    Step,
    Wait,
)
from makoflow.domains.shapes.fristen import day_of
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Ignored, Moved, Note, Received, Remark, Sent, Staged
from makoflow.domains.shapes.requests import CONFIRM, REJECT, opening, reply
from makoflow.errors import Refusal
from makoflow.formats.messages import COMDIS, INVOIC, REMADV, Comdis, Invoic, Remadv
from makoflow.formats.messages.invoic_totals import total_faults
from makoflow.fristen import COMDIS as COMDIS_RULE
from makoflow.fristen import antwortfrist, earliest_zahlungsziel
from makoflow.process_ids import VORGANG, ProcessId

DISPUTED, SETTLED = "disputed", "settled"
_STORNO = 31004

_BETWEEN = {
    31001: ("NB", "LF"), 31002: ("NB", "LF"), 31003: ("MSB", "NB MSB"), 31004: ("NB MSB", "LF NB MSB ESA MGV KN"),
    31005: ("NB", "LF"), 31006: ("NB", "LF"), 31007: ("NB", "MGV"), 31008: ("NB", "MGV"),
    31009: ("MSB", "NB LF ESA"), 31010: ("NB", "KN"), 31011: ("NB", "LF"),
}  # fmt: skip
_MUST_MATCH = {
    "rechnungstyp": "A03, another type",
    "beginn": "A04, another period",
    "ende": "A04, another period",
}


class Answered(Struct, frozen=True):
    """One invoice's part of a REMADV, which the process `avis` has sent or received."""

    message: Remadv
    avis: str


class Stornieren(Struct, frozen=True):
    storno: str
    facts: dict[str, str]
    binding: bool = False
    """The payer has accepted the Storno, whatever is wrong with it."""


class Storniert(Struct, frozen=True):
    pid: str
    was_accepted: bool
    faults: list[str]


class Checked(Struct, frozen=True):
    """What speaks against a received invoice. Whether to refuse it is the ERP's decision."""

    faults: list[str]


def _faults(play: Play, invoice: Invoic) -> Iterator[str]:
    yield from total_faults(invoice)
    earliest, given = (
        earliest_zahlungsziel(play.context.at, play.context.calendar),
        day_of(invoice.zahlungsziel),
    )
    # A credit may fall due sooner.
    is_claim = invoice.pid != _STORNO and (invoice.faellig or 0) >= 0 and invoice.kategorie != "389"
    if is_claim and given and given < earliest:
        yield f"the Zahlungsziel {given} leaves less than 10 Werktage; the earliest is {earliest}"


class _Invoice(Play):
    commands = (Answered, Stornieren, Storniert)
    events = (Checked, Ignored[Remadv])

    def choose(self, name: str, given: Any, pid: int | None = None) -> tuple[Step, Any]:
        if isinstance(given, Abweisung) and self.state.phase in (REQUESTED, INSISTED):
            return super().choose(name, given, answers.pid_of(self, given))
        step, message = super().choose(name, given)
        if step.opens and (faults := list(_faults(self, message))):
            raise Refusal("invoice_invalid", "; ".join(faults[:10]))
        return step, message

    def take(self, step: Step, message: Any) -> None:
        super().take(step, message)
        if step.opens and (faults := list(_faults(self, message))):
            self.record(Checked(faults))

    def receive(self, message: Any) -> None:
        if isinstance(message, Comdis):
            for each in message.weitere:
                one = replace(
                    message, weitere=[], **{name: getattr(each, name) for name in each.__struct_fields__}
                )
                self.decision.tell(self._sibling(each.rechnung or "-"), None, one)
        super().receive(message)

    def _sibling(self, number: str) -> ProcessId:
        context = self.context
        return ProcessId(context.party, context.partner, "partner" if self.side else "own", VORGANG, number)

    def moved(self, move: Move) -> None:
        is_binding = self.state.phase == ACCEPTED and self.facts.get("faulty")
        if (
            (original := self.facts.get("storniert"))
            and self.facts["pid"] == str(_STORNO)
            and (move.before == NEW or is_binding)
        ):
            self.decision.tell(
                self._sibling(original),
                None,
                Stornieren(self.context.process, dict(self.facts), bool(is_binding)),
            )
        super().moved(move)

    def hear(self, command: Any) -> None:
        match command:
            case Answered(message, avis):
                self._answered(message, avis)
            case Stornieren():
                self._cancel(command)
            case Storniert(pid, was_accepted, faults):
                self.record(Staged(None, {"original_pid": pid, "faulty": "yes" * bool(faults)}))
                if faults:
                    self.record(Checked(faults))
                elif not was_accepted and self.state.phase == REQUESTED:
                    self.move(Moved(SETTLED, "the original had not been accepted, so no REMADV is due"))

    def _cancel(self, storno: Stornieren) -> None:
        facts, phase = self.facts, self.state.phase
        faults = [text for name, text in _MUST_MATCH.items() if facts.get(name) != storno.facts.get(name)]
        if Decimal(facts.get("rechnungsbetrag", 0)) != -Decimal(storno.facts.get("rechnungsbetrag", 0)):
            faults.append("A05, another amount")
        if phase == CANCELLED:
            faults = ["A02, already cancelled"]
        if phase != CANCELLED and (storno.binding or not faults):
            self.move(Moved(CANCELLED, f"by {storno.storno}"))
        else:
            self.record(Note(f"the Storno {storno.storno} does not fit: {'; '.join(dict.fromkeys(faults))}"))
        if not storno.binding:
            reply = Storniert(facts.get("pid", "0"), phase == ACCEPTED, list(dict.fromkeys(faults)))
            self.decision.tell(ProcessId.parse(storno.storno), None, reply)

    def _answered(self, message: Remadv, avis: str) -> None:
        line, is_ours = message.rechnungen[0], self.side == ANSWERER
        steps = [
            step
            for step in self.row.steps
            if step.message.pid == message.pid and self.state.phase in step.at + step.early
        ]
        if not steps:
            problem = f"the invoice is {self.row.status(self.side, self.state)}"
        elif message.pid == 33001 and line.gezahlt != answers.payable(self):
            problem = f"it pays {line.gezahlt}, but {answers.payable(self)} is due"
        else:
            self.exchange(Sent if is_ours else Received, steps[0], message, message.nummer, delivered=True)
            return
        self.record(Ignored(message, problem))
        self.decision.tell(
            ProcessId.parse(avis), None, Note(f"{line.nummer} is not answered by this REMADV: {problem}")
        )


def _answer_due(play: Play) -> datetime | None:
    if not (day := day_of(play.facts.get("zahlungsziel"))):
        return None
    pid, roles = int(play.facts["pid"]), set(payer_roles(play))
    case = "payer-lf" if pid == 31009 and not roles & {"NB", "ESA"} else None
    return antwortfrist(pid, play.context.at, play.context.calendar, case=case, day=day)


def _second_answer_due(play: Play) -> datetime | None:
    day = day_of(play.facts.get("zahlungsziel"))
    return day and antwortfrist(29001, play.context.at, play.context.calendar, day=day)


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
    between=("NB MSB", _BETWEEN[_STORNO][1]),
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
    keeps=(ACCEPTED, CANCELLED, "escalated", "failed"),
    plays=(_Invoice, _Invoice),
)
