"""What an invoice does beyond its steps. A Storno is an invoice too, which also tells its original."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any, ClassVar

import msgspec
from msgspec.structs import asdict, replace

from makoflow.domains.invoic import answers
from makoflow.domains.invoic.answers import DISPUTED, INSIST, INSISTED, PAYMENT, SETTLED, Abweisung
from makoflow.domains.invoic.records import (
    Answered,
    Checked,
    Reserve,
    Reserved,
    Stornieren,
    Storniert,
    StornoFailed,
    Withdrawn,
    invoice_of,
)
from makoflow.domains.invoic.trees import STORNO_PID
from makoflow.domains.shapes.chart import ACCEPTED, CANCELLED, FAILED, NEW, REQUESTED, Move, Step
from makoflow.domains.shapes.fristen import day_of
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Act, Failed, Ignored, Moved, Note, Received, Sent, Staged
from makoflow.domains.shapes.requests import CONFIRM, REJECT
from makoflow.errors import Refusal
from makoflow.formats.messages import Comdis, Invoic, Remadv
from makoflow.formats.messages.invoic_totals import total_faults
from makoflow.fristen import earliest_zahlungsziel
from makoflow.process_ids import ProcessId
from makoflow.reports import Unreachable
from makoflow.workflow import Waiting

_RESERVED = "reserved"
_PERIOD = ("beginn", "ende", "vorlaeufiger_beginn", "vorlaeufiges_ende")


def _faults(play: Play, invoice: Invoic) -> Iterator[str]:
    yield from total_faults(invoice)
    earliest = earliest_zahlungsziel(play.context.at, play.context.calendar)
    # A credit may fall due sooner.
    is_credit = invoice.kategorie == "389" or (invoice.faellig or Decimal(0)).is_signed()
    is_claim = invoice.pid != STORNO_PID and not is_credit
    if is_claim and (given := day_of(invoice.zahlungsziel)) and given < earliest:
        yield f"the Zahlungsziel {given} leaves less than 10 Werktage; the earliest is {earliest}"


def _misfits(original: Mapping[str, str], storno: Mapping[str, str]) -> Iterator[str]:
    """With the codes that all the trees for a Storno share."""

    def period(facts: Mapping[str, str]) -> list[datetime | None]:
        return [datetime.fromisoformat(facts[name]) if name in facts else None for name in _PERIOD]

    if original.get("rechnungstyp") != storno.get("rechnungstyp"):
        yield "A03, another type"
    if period(original) != period(storno):
        yield "A04, another period"
    if Decimal(original["rechnungsbetrag"]) != -Decimal(storno["rechnungsbetrag"]):
        yield "A05, another amount"


class _Invoice(Play):
    commands: ClassVar[Sequence[Any]] = (Answered, Stornieren, Storniert, Unreachable)
    events = (Checked, Ignored[Remadv])

    def _sibling(self, number: str) -> ProcessId:
        return invoice_of(self.context, number, is_payer=bool(self.side))

    @property
    def original(self) -> ProcessId | None:
        """Only a Storno has one."""
        return self._sibling(self.facts["storniert"]) if self.facts.get("pid") == str(STORNO_PID) else None

    def move(self, event: Moved | Failed) -> None:
        """A REMADV or COMDIS that the partner has not taken can be sent again."""
        if isinstance(event, Moved) or self.row.step(self.state.last or "").opens:
            super().move(event)
        else:
            self.take_back(f"was refused: {event.reason}")

    def take_back(self, why: str) -> None:
        last = self.state.last
        if self.state.phase not in [step.to for step in self.row.steps if step.name == last]:
            return
        before = DISPUTED if last == INSIST else INSISTED if INSIST in self.state.numbers else REQUESTED
        self.move(Moved(before, f"its {'COMDIS' if last == INSIST else 'REMADV'} {why}"))

    def moved(self, move: Move) -> None:
        is_binding = self.state.phase == ACCEPTED and bool(self.facts.get("faulty"))
        if (original := self.original) and (move.before == NEW or is_binding):
            self.decision.tell(original, None, Stornieren(self.context.process, dict(self.facts), is_binding))
        elif original and self.state.phase == FAILED:
            self.decision.tell(original, None, StornoFailed(self.context.process))
        super().moved(move)

    def hear(self, command: Any) -> None:
        match command:
            case Answered(message, avis):
                self.answered(message, avis)
            case Stornieren():
                self._cancel(command)
            case Storniert():
                self._judge_storno(command)
            case Unreachable(process) if process == str(self.original) and self.state.phase == REQUESTED:
                self._judge_storno(Storniert(False, ["A01, the original is unknown"]))

    def _judge_storno(self, news: Storniert) -> None:
        if news.faults:
            self.record(Staged(self.state.detail, {"faulty": "yes"}))
            self.record(Checked(news.faults))
        elif news.was_accepted and self.state.phase == SETTLED:
            self.move(Moved(REQUESTED, "the original was accepted after all, so a REMADV is due"))
        elif not news.was_accepted and self.state.phase == REQUESTED:
            self.move(Moved(SETTLED, "the original had not been accepted, so no REMADV is due"))

    def _cancel(self, storno: Stornieren) -> None:
        phase = self.state.phase
        faults = ["A02, already cancelled"] if phase == CANCELLED else [*_misfits(self.facts, storno.facts)]
        if phase != CANCELLED and (storno.binding or not faults):
            self.record(Staged(None, {"storno": storno.storno, "before_storno": phase}))
            self.move(Moved(CANCELLED, f"by {storno.storno}"))
        elif not (storno.binding and self.facts.get("storno") == storno.storno):
            self.record(Note(f"the Storno {storno.storno} does not fit: {'; '.join(faults)}"))
        if not storno.binding:
            self.decision.tell(ProcessId.parse(storno.storno), None, Storniert(phase == ACCEPTED, faults))

    def answered(self, message: Remadv, avis: str) -> None:
        line, phase = message.rechnungen[0], self.state.phase
        steps = [
            step
            for step in self.row.steps
            if step.message.pid == message.pid and phase in step.at + step.early
        ]
        wrong = answers.wrong_amount(self, message.pid, line)
        if steps and not wrong:
            self.exchange(Sent if self.side else Received, steps[0], message, message.nummer, delivered=True)
            return
        problem = wrong or f"the invoice is {self.row.status(self.side, self.state)}"
        if phase == CANCELLED and message.pid == PAYMENT and not wrong:
            problem = f"it has crossed the Storno {self.facts['storno']}"
            self.decision.tell(ProcessId.parse(self.facts["storno"]), None, Storniert(True, []))
        self.record(Ignored(message, problem))
        note = Note(f"{line.nummer} is not answered by this REMADV: {problem}")
        self.decision.tell(ProcessId.parse(avis), None, note)


class AtTheBiller(_Invoice):
    commands: ClassVar = (*_Invoice.commands, StornoFailed)

    def choose(self, name: str, given: Any, pid: int | None = None) -> tuple[Step, Any]:
        step, message = super().choose(name, given, pid)
        if step.opens and (faults := list(_faults(self, message))):
            raise Refusal("invoice_invalid", "; ".join(faults[:10]))
        return step, message

    def hear(self, command: Any) -> None:
        if not isinstance(command, StornoFailed):
            super().hear(command)
        elif self.state.phase == CANCELLED and self.facts["storno"] == command.storno:
            self.move(Moved(self.facts["before_storno"], f"the Storno {command.storno} was refused"))


class AtThePayer(_Invoice):
    commands: ClassVar = (*_Invoice.commands, Reserve, Withdrawn)
    details: ClassVar = {_RESERVED: Waiting("process")}

    def take(self, step: Step, message: Any) -> None:
        super().take(step, message)
        if step.opens and (faults := list(_faults(self, message))):
            self.record(Checked(faults))

    def receive(self, message: Any) -> None:
        if isinstance(message, Comdis):
            for each in message.weitere:
                one = replace(message, weitere=[], **asdict(each))
                self.decision.tell(self._sibling(each.rechnung or "-"), None, one)
        super().receive(message)

    def act(self, act: Act[Any]) -> None:
        if self.state.detail == _RESERVED:
            raise self.refusal(act.name)
        super().act(act)

    def choose(self, name: str, given: Any, pid: int | None = None) -> tuple[Step, Any]:
        if isinstance(given, Abweisung) and self.state.phase in (REQUESTED, INSISTED):
            pid = answers.pid_of(self, given)
        return super().choose(name, given, pid)

    def hear(self, command: Any) -> None:
        match command:
            case Reserve():
                self._reserve(command)
            case Withdrawn(avis, reason) if self.state.detail == _RESERVED and self.facts["avis"] == avis:
                self.record(Staged(None, {"avis": ""}))
                self.record(Note(f"the REMADV {avis} {reason}"))
            case Withdrawn(avis, reason) if self.state.numbers.get(self.state.last or "") == avis:
                self.take_back(reason)
            case Answered(message) if self.facts.get("avis") != message.nummer:
                # The REMADV's withdrawal has overtaken this.
                pass
            case _:
                super().hear(command)

    def _reserve(self, asked: Reserve) -> None:
        reply, given = Reserved(index=asked.index, process=self.context.process), asked.rechnungen[0]
        name = CONFIRM if asked.pid == PAYMENT else REJECT
        try:
            if self.state.detail or not any(
                each.name == name and self.may_send(each) for each in self.row.steps
            ):
                raise Refusal("not_allowed", f"the invoice is {self.row.status(self.side, self.state)}")
            line = answers.completed(self, asked.pid, given)
        except Refusal as refusal:
            self.record(Note(f"the REMADV {asked.avis} cannot answer it: {refusal.text}"))
            reply = replace(reply, process="", faults=[f"{given.nummer}: {refusal.text}"])
        else:
            self.record(Staged(_RESERVED, {"avis": asked.avis}))
            reply = replace(reply, lines=f"{msgspec.json.encode(line).decode()}\n")
        self.decision.tell(ProcessId.parse(asked.reply_to), None, reply)
