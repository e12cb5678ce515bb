"""A REMADV, which may answer many invoices. It hands each its part."""

from collections import Counter
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.answer_codes import trees_of
from makoflow.domains.invoic.rechnung import RECHNUNG, Answered, Checked
from makoflow.domains.shapes.chart import FAILED, Move, Row, Step
from makoflow.domains.shapes.drafts import tree_of
from makoflow.domains.shapes.notices import SENT
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Note, Staged
from makoflow.domains.shapes.requests import opening
from makoflow.errors import Refusal
from makoflow.formats.messages import REMADV, Remadv
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.reports import Refused

PORTION = 200
"""How many invoices one step tells, so that a large REMADV keeps each transaction short."""


class Portion(Struct, frozen=True):
    message: Remadv


def _faults(avis: Remadv) -> list[str]:
    total = sum((each.gezahlt for each in avis.rechnungen), Decimal(0))
    twice = [
        number for number, count in Counter(each.nummer for each in avis.rechnungen).items() if count > 1
    ]
    faults = [f"the invoice {number} is listed twice" for number in twice[:10]]
    return faults + [f"the total is {avis.summe}, but the amounts add up to {total}"] * (
        avis.summe not in (None, total)
    )


class _Avis(Play):
    commands = (Portion,)
    events = (Checked,)

    def choose(self, name: str, given: Any, pid: int | None = None) -> tuple[Step, Any]:
        step, avis = super().choose(name, given)
        if faults := _faults(avis):
            raise Refusal("avis_invalid", "; ".join(faults))
        for line in avis.rechnungen:
            for reason in (
                *line.gruende,
                *(each for position in line.positionen for each in position.gruende),
            ):
                tree_of(reason.code, reason.tree, trees_of(avis.pid), "no")
        return step, avis

    def moved(self, move: Move) -> None:
        if move.message:
            if faults := _faults(move.message):
                self.record(Checked(faults))
            if not self.side:
                self.record(
                    Staged(None, {"invoices": "\n".join(each.nummer for each in move.message.rechnungen)})
                )
            self._hand_out(move.message)
        elif self.state.phase == FAILED:
            # The biller has not taken it, so none of these invoices is answered.
            for number in self.facts["invoices"].split("\n"):
                self.decision.tell(
                    self._invoice(number), None, Refused(self.facts["pid"], "its REMADV was refused")
                )

    def hear(self, command: Any) -> None:
        if isinstance(command, Portion):
            self.record(Note(f"{len(command.message.rechnungen)} invoices are told"))
            self._hand_out(command.message)

    def _invoice(self, number: str) -> ProcessId:
        return ProcessId(
            self.context.party, self.context.partner, "own" if self.side else "partner", VORGANG, number
        )

    def _hand_out(self, avis: Remadv) -> None:
        lines, process = avis.rechnungen, self.context.process
        if len(lines) > PORTION:
            for start in range(0, len(lines), PORTION):
                self.decision.tell(
                    ProcessId.parse(process),
                    None,
                    Portion(replace(avis, rechnungen=lines[start : start + PORTION])),
                )
        else:
            for line in lines:
                self.decision.tell(
                    self._invoice(line.nummer),
                    None,
                    Answered(replace(avis, rechnungen=[line], summe=None), process),
                )


AVIS = Row(
    name="avis",
    shape="B",
    between=(RECHNUNG.between[1], RECHNUNG.between[0]),
    steps=tuple(opening(REMADV[pid], SENT) for pid in range(33001, 33005)),
    labels=({}, {SENT: "received"}),
    keeps=(SENT,),
    plays=(_Avis, _Avis),
)
