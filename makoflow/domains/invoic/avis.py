"""A REMADV that may answer many invoices. Ours leaves only if each of them agrees to its part."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.invoic.rechnung import RECHNUNG
from makoflow.domains.invoic.records import Answered, Checked, Reserve, Reserved, Withdrawn, invoice_of
from makoflow.domains.invoic.tally import MAX_FAULTS, Tally, tally_of
from makoflow.domains.shapes.chart import FAILED, Move, Row
from makoflow.domains.shapes.notices import SENT
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Act, Failed, Note, Staged
from makoflow.domains.shapes.requests import opening
from makoflow.errors import Refusal
from makoflow.formats.messages import REMADV, Remadv
from makoflow.formats.messages.remadv import AvisRechnung, summe_of
from makoflow.process_ids import ProcessId
from makoflow.workflow import START, Waiting

PORTION = 200
"""How many invoices one step tells, so that a large REMADV keeps each transaction short."""

_CHECKING = "checking"
_NUMBER = re.compile("[ -~\xa0-\xff]{1,35}")


class Portion(Struct, frozen=True):
    message: Remadv


def _list_faults(avis: Remadv) -> Iterator[str]:
    if not avis.rechnungen:
        yield "`rechnungen` names no invoice"
    for number, count in Counter(each.nummer for each in avis.rechnungen).items():
        if not _NUMBER.fullmatch(number):
            yield f"{number[:40]!r} is no invoice number"
        elif count > 1:
            yield f"the invoice {number} is listed twice"


def _total_faults(avis: Remadv) -> Iterator[str]:
    total = summe_of(avis)
    if avis.summe is not None and (not avis.summe.is_finite() or avis.summe != total):
        yield f"the total is {avis.summe}, but the amounts add up to {total}"


class _Avis(Play):
    commands: ClassVar[Sequence[Any]] = (Portion,)
    events = (Checked,)

    def moved(self, move: Move) -> None:
        if move.message:
            self._hand_out(move.message)

    def hear(self, command: Any) -> None:
        if isinstance(command, Portion):
            self.record(Note(f"{len(command.message.rechnungen)} invoices are told"))
            self._hand_out(command.message)

    def _hand_out(self, avis: Remadv) -> None:
        lines, process = avis.rechnungen, self.context.process
        if len(lines) > PORTION:
            for start in range(0, len(lines), PORTION):
                portion = Portion(replace(avis, rechnungen=lines[start : start + PORTION]))
                self.decision.tell(ProcessId.parse(process), None, portion)
        else:
            for line in lines:
                part = Answered(replace(avis, rechnungen=[line], summe=None), process)
                self.decision.tell(invoice_of(self.context, line.nummer, is_payer=not self.side), None, part)


class _AtTheBiller(_Avis):
    def moved(self, move: Move) -> None:
        if move.message and (faults := [*_list_faults(move.message), *_total_faults(move.message)]):
            self.record(Checked(faults[:MAX_FAULTS]))
        super().moved(move)


class _AtThePayer(_Avis):
    commands: ClassVar = (Portion, Reserved)
    details: ClassVar = {_CHECKING: Waiting("process")}

    def act(self, act: Act[Any]) -> None:
        if act.name != START or self.state.detail:
            raise self.refusal(act.name)
        avis = self.choose(START, act.message)[1]
        if faults := list(_list_faults(avis)):
            raise Refusal("avis_invalid", "; ".join(faults[:10]))
        self.record(Staged(_CHECKING, {"head": msgspec.json.encode(replace(avis, rechnungen=[])).decode()}))
        asked = Reserve(
            pid=avis.pid, rechnungen=avis.rechnungen, avis=avis.nummer, reply_to=self.context.process
        )
        self.decision.tell(tally_of(self.context), Tally.name, asked)

    def hear(self, command: Any) -> None:
        if not isinstance(command, Reserved):
            super().hear(command)
            return
        lines = msgspec.json.Decoder(AvisRechnung).decode_lines(command.lines)
        avis = replace(msgspec.json.decode(self.facts["head"], type=Remadv), rechnungen=lines)
        if faults := command.faults or list(_total_faults(avis)):
            self.record(Checked(faults))
        elif self.attempt(START, avis):
            return
        self.move(Failed("it was not sent"))

    def moved(self, move: Move) -> None:
        if self.state.phase == FAILED != move.before:
            reason = "was refused" if move.before == SENT else "was not sent"
            number = ProcessId.parse(self.context.process).reference
            self.decision.tell(tally_of(self.context), None, Withdrawn(number, reason))
        super().moved(move)


AVIS = Row(
    name="avis",
    shape="B",
    between=(RECHNUNG.between[1], RECHNUNG.between[0]),
    steps=tuple(opening(REMADV[pid], SENT) for pid in range(33001, 33005)),
    labels=({}, {SENT: "received"}),
    plays=(_AtThePayer, _AtTheBiller),
)
