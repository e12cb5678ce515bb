"""What an Ersatzversorgung at the NB has in common in Strom and Gas: it follows its location's vacancy."""

from datetime import datetime
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from makoflow.domains.locations.records import Cover, Overlap, Vacancy, Withdraw
from makoflow.domains.shapes.chart import OWED, REQUESTED, WAIVED, Move, Row, Wait
from makoflow.domains.shapes.effects import location_for, tell_location
from makoflow.domains.shapes.fristen import first_day
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import MAIN, Moved, Note, Owed, Staged
from makoflow.domains.shapes.requests import CANCEL
from makoflow.workflow import START

NEEDLESS, _DUE = "needless", "owed_by"


class Covers(Play):
    commands = (Vacancy, Overlap)
    keeps = (WAIVED,)
    """For its row: what was owed is owed again if the supplier's assignment is undone."""
    ended: ClassVar[Row]
    voided: ClassVar[Row]

    def letter(self, **fields: Any) -> Any:
        """A message about our location."""
        raise NotImplementedError

    def hear(self, command: Any) -> None:
        if isinstance(command, Overlap):
            self._take_back(command.vacancy)
        elif isinstance(command, Vacancy):
            self._follow(command)

    def _follow(self, vacancy: Vacancy) -> None:
        state, is_gone = self.state, vacancy.ende == vacancy.beginn
        clock = state.clocks.get(MAIN)
        if state.phase == OWED and is_gone:
            # Not a `move`, which would withdraw it from the location.
            self.record(Moved(WAIVED, "a supplier has been assigned"))
            self.record(Staged(None, {_DUE: clock.due.isoformat() if clock and clock.due else ""}))
        elif state.phase == OWED or (state.phase == WAIVED and _DUE in self.facts and not is_gone):
            owed = msgspec.json.decode(state.held or "", type=self.row.step(START).body)
            first_due = datetime.fromisoformat(self.facts[_DUE]) if self.facts.get(_DUE) else None
            self.record(Owed(vacancy.limit(owed), state.parent or "", clock.due if clock else first_due))
        elif state.phase == REQUESTED and is_gone != (state.detail == NEEDLESS):
            self.record(Staged(NEEDLESS if is_gone else None))
            if is_gone and not state.aside:
                self.attempt(CANCEL, self.row.step(CANCEL).body())

    def _take_back(self, vacancy: Vacancy) -> None:
        """The Grundversorger believes that it has days which are another supplier's."""
        if vacancy.ende == vacancy.beginn:
            row, message = self.voided, self.letter(beginn=vacancy.beginn, grund="ZH0")
        else:
            row, message = self.ended, self.letter(ende=vacancy.ende, grund="ZC8")
        self.child(row, self.context.partner, message, send=False, due=self.context.at)
        self.record(Note(f"another supplier is assigned from {vacancy.ende}, so {row.name} is owed"))

    def wait(self) -> Wait | None:
        wait = super().wait()
        return replace(wait, sends=None) if wait and self.state.detail == NEEDLESS else wait

    def moved(self, move: Move) -> None:
        process, phase = self.context.process, self.state.phase
        if phase == REQUESTED != move.before and (beginn := first_day(self, "beginn")):
            tell_location(self, location_for(self), Cover(process, beginn))
        elif phase != move.before and move.before in (OWED, REQUESTED):
            tell_location(self, location_for(self), Withdraw(process))
        super().moved(move)
