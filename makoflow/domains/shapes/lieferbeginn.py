"""What a Lieferbeginn at the NB has in common in Strom and Gas."""

from datetime import date, datetime
from typing import Any, ClassVar

from msgspec.structs import replace

from makoflow.domains.shapes.chart import ACCEPTED, ANSWERER, REQUESTED, Move, Row
from makoflow.domains.shapes.fristen import day_of
from makoflow.domains.shapes.records import MAIN, Act, Clock, FristStarted
from makoflow.domains.shapes.requests import REJECT, Message, extended, reply
from makoflow.domains.shapes.stornierung import cancellable
from makoflow.domains.shapes.third_party import AsksFirst, asking_details
from makoflow.fristen import berlin_day
from makoflow.workflow import START

INFORM, AWAITING_LFA = "inform", "awaiting_lfa"


def lieferbeginn(row: Row, existing: Message) -> Row:
    """`existing` tells the new supplier that an old one is being asked."""
    informing = reply(INFORM, ANSWERER, existing, row.step(START), field="anfrage")
    return extended(cancellable(row), "F", informing)


class AtTheNB(AsksFirst):
    awaiting = AWAITING_LFA
    details = asking_details(AWAITING_LFA)
    ended: ClassVar[Row]
    voided: ClassVar[Row]
    pending_codes: ClassVar[tuple[str, ...]]
    """Those that refuse because another Anmeldung came first."""

    def letter(self, pid: int | None, **fields: Any) -> Any:
        """A message of that PID about our location."""
        raise NotImplementedError

    def notice_due(self) -> datetime:
        raise NotImplementedError

    def set_due(self, due: datetime) -> None:
        if self.state.clocks[MAIN].due != due:
            self.record(FristStarted(MAIN, Clock(due)))

    def act(self, act: Act[Any]) -> None:
        if (
            act.name == REJECT
            and getattr(act.message, "code", None) in self.pending_codes
            and self.facts.get("pending")
        ):
            given, after = act.message, day_of(self.facts["pending_due"]) or berlin_day(self.context.at)
            dates = {
                "pending_beginn": given.pending_beginn or day_of(self.facts["pending_beginn"]),
                "next_processing": given.next_processing or self.context.calendar.after(after, 1),
            }
            act = replace(act, message=replace(given, **dates))
        super().act(act)

    def asked(self, third: str) -> None:
        self.attempt(INFORM, self.letter(self.row.step(INFORM).message.pid, marktpartner=third))

    def moved(self, move: Move) -> None:
        if move.before == REQUESTED and self.state.phase == ACCEPTED and "received" in self.facts:
            self._tell_the_displaced(date.fromisoformat(self.facts["beginn"]))
        super().moved(move)

    def _tell_the_displaced(self, beginn: date) -> None:
        due, until = self.notice_due(), day_of(self.facts.get("ende")) if "ende_grund" in self.facts else None
        if third := self.third:
            ende = min(beginn, day_of(self.facts.get("third_party_ende") or None) or beginn)
            self.child(
                self.ended, third, self.letter(_pid(self.ended), ende=ende, grund="ZC8"), send=True, due=due
            )
        for mp_id, _, day in (each.partition("/") for each in self.facts["displaced"].split()):
            if not until or date.fromisoformat(day) < until:
                fields = {
                    "beginn": date.fromisoformat(day),
                    "grund": "ZH0",
                    "marktpartner": self.context.partner,
                }
                self.child(self.voided, mp_id, self.letter(_pid(self.voided), **fields), send=True, due=due)


def _pid(row: Row) -> int | None:
    return row.steps[0].message.pid
