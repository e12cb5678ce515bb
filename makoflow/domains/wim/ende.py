"""Both sides of a confirmed Ende Messstellenbetrieb. The old MSB stays until another has taken over."""

from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.locations.records import Leaving, Revoke, Succession, Withdraw
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    CANCELLED,
    FAILED,
    INITIATOR,
    REJECTED,
    Move,
    Row,
    Wait,
)
from makoflow.domains.shapes.effects import ends, location_for, on, tell_location
from makoflow.domains.shapes.fristen import day_of, first_day
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import MAIN, Act, Clock, FristStarted, Moved, Outcome, Progress, Staged
from makoflow.domains.shapes.requests import CONFIRM, request
from makoflow.domains.shapes.third_party import Delegates, Delegation
from makoflow.domains.wim.gesamtvorgang import (
    ASSIGNED,
    ENDING_KEY,
    FAILURES,
    WINDOW_WERKTAGE,
    tell_the_ending,
)
from makoflow.errors import Refusal
from makoflow.formats.messages import ORDERS, ORDRSP, Iftsta, Orders
from makoflow.fristen import berlin_day, end_of_day, vorlauffrist
from makoflow.fristen.calendar import add_months
from makoflow.process_ids import ProcessId
from makoflow.workflow import START, Waiting

PROVISIONAL, ENDED, TAKEN_OVER = "provisional", "ended", "taken-over"
CLOSING_WERKTAGE = 11
_ASK_GMSB, _EXTEND, _CLOSE = "ask-gmsb", "extend", "close"
_STAYING, _STILLLEGUNG = "staying", "Z33"
_NOBODY, _EXPECTED = "nobody", "expected"

WEITERVERPFLICHTUNG = request(
    "weiterverpflichtung",
    "NB > MSBA",
    *(ORDERS[17002], ORDRSP[19003], ORDRSP[19004]),
    stock="known",
    effects=(on(ACCEPTED, None, tell_the_ending), on(REJECTED, None, tell_the_ending)),
)
_ENDS = (
    ends("MSB", INITIATOR, PROVISIONAL, ("verschoben_auf", "ende")),
    ends("MSB", INITIATOR, ENDED, ("termin", "verschoben_auf", "ende")),
)


class Close(Struct, frozen=True):
    ende: date
    """The day on which another MSB took over."""


def _needs_successor(play: Play) -> bool:
    return "ende" in play.facts and play.facts.get("grund") != _STILLLEGUNG


def end_assignment(play: Play, move: Move) -> None:
    """At the NB it is the successor's assignment that ends the old one."""
    if play.side == INITIATOR or not _needs_successor(play):
        for effect in _ENDS:
            effect(play, move)


class _Ending(Delegates):
    def moved(self, move: Move) -> None:
        is_open = self.state.phase == PROVISIONAL
        if (melo := location_for(self, "MSB")) and is_open != (move.before == PROVISIONAL):
            if is_open:
                self.decision.claim(ENDING_KEY, melo, seize=True)
            else:
                self.decision.release(ENDING_KEY, melo)
        super().moved(move)

    def hear(self, command: Any) -> None:
        if self.state.phase != PROVISIONAL or not isinstance(command, Outcome):
            return
        if command.row == WEITERVERPFLICHTUNG.name and command.phase == ACCEPTED:
            self.record(Staged("extended", {"verschoben_auf": command.facts["verschoben_auf"]}))
            self.record(FristStarted(MAIN, self.clock(PROVISIONAL, None) or self.state.clocks[MAIN]))
            self.moved(Move(PROVISIONAL, self.row.step(CONFIRM)))
        else:
            super().hear(command)


class AtTheMSBA(_Ending):
    """No message need say when another MSB has taken over, so the ERP may."""

    calls: ClassVar = {_CLOSE: Close}
    details: ClassVar = {_STAYING: Waiting("erp", (_CLOSE,))}

    def act(self, act: Act[Any]) -> None:
        if act.name != _CLOSE:
            super().act(act)
        elif self.state.phase != PROVISIONAL:
            raise self.refusal(_CLOSE)
        else:
            self.record(Staged(None, {"termin": act.message.ende.isoformat()}))
            self.move(Moved(ENDED, "another MSB has taken over"))

    def hear(self, command: Any) -> None:
        super().hear(command)
        has_failed = isinstance(command, Outcome) and command.row in FAILURES
        if has_failed and self.state.phase == PROVISIONAL and _needs_successor(self):
            self.record(Staged(_STAYING))
            tell_location(self, location_for(self, "MSB"), Revoke(self.context.process))

    def wait(self) -> Wait | None:
        return _escalating(super().wait(), self.state.detail == _STAYING)


def _escalating(wait: Wait | None, does: bool) -> Wait | None:
    return Wait(wait.of, wait.frist) if wait and does else wait


class _AtTheNB(_Ending):
    """The fact `successor` says whether that is assigned, expected or nobody."""

    commands = (Succession,)
    addressed = (_ASK_GMSB,)

    @classmethod
    def waits_for(cls, state: Progress) -> Waiting | None:
        if state.phase != PROVISIONAL or not (successor := state.facts.get("successor")):
            return None
        return Waiting("erp", (_ASK_GMSB,)) if successor == _NOBODY else Waiting("process")

    def wait(self) -> Wait | None:
        return _escalating(super().wait(), self.facts.get("successor", ASSIGNED) != ASSIGNED)

    def moved(self, move: Move) -> None:
        context, melo, ende = self.context, location_for(self, "MSB"), first_day(self, "ende")
        if self.state.phase == PROVISIONAL != move.before and ende and _needs_successor(self):
            tell_location(self, melo, Leaving(context.process, context.partner, ende))
        elif move.before == PROVISIONAL != self.state.phase:
            tell_location(self, melo, Withdraw(context.process))
        super().moved(move)

    def act(self, act: Act[Any]) -> None:
        if act.name == _EXTEND:
            self._extend(act.message)
        elif act.name == _ASK_GMSB and self.state.phase == PROVISIONAL:
            day = act.message.geplanter_beginn or self._first_possible_day()
            super().act(replace(act, message=replace(act.message, geplanter_beginn=day)))
            self._reckon()
        else:
            super().act(act)

    def _ask_by(self, day: date) -> datetime:
        pid = self.children[_ASK_GMSB].row.step(START).message.pid or 0
        return vorlauffrist(pid, day, self.context.calendar)

    def _first_possible_day(self) -> date | None:
        if day := first_day(self, "verschoben_auf", "ende"):
            day = max(day, berlin_day(self.context.at))
            while self._ask_by(day) < self.context.at:
                day += timedelta(days=1)
        return day

    def _extend(self, order: Any) -> None:
        if self.state.phase != PROVISIONAL or not isinstance(order, Orders):
            raise self.refusal(_EXTEND)
        ende, until = first_day(self, "ende"), order.verschoben_auf
        # Three months after a change of Anschlussnutzer, otherwise one.
        months = 3 if self.facts.get("grund") == "E01" else 1
        if ende and until and berlin_day(until) > (last := add_months(ende, months)):
            raise Refusal("outside_window", f"the end can be postponed to {last} at most")
        self.delegate(_EXTEND, WEITERVERPFLICHTUNG, self.context.partner, order, self.state.detail)

    def hear(self, command: Any) -> None:
        if self.state.phase != PROVISIONAL:
            return
        super().hear(command)
        if isinstance(command, Succession):
            days = {_EXPECTED: str(command.expected or ""), ASSIGNED: str(command.assigned or "")}
            self.record(Staged(self.state.detail, days))
        elif command.phase == ASSIGNED:
            self._taken_over(command)
        elif command.process == self.facts.get(_ASK_GMSB) and command.phase in (REJECTED, CANCELLED, FAILED):
            self.record(Staged(self.state.detail, {_ASK_GMSB: ""}))
        self._reckon()

    def _taken_over(self, outcome: Outcome) -> None:
        termin, gmsb = outcome.facts["termin"], ProcessId.parse(outcome.process).partner
        if self.context.sparte == "strom":
            self.attempt(TAKEN_OVER, Iftsta(termin=datetime.fromisoformat(termin), msb=gmsb))
        else:
            # Gas has no message for this.
            self.record(Staged(None, {"termin": termin}))
            self.move(Moved(ENDED, "the gMSB has taken over"))

    def _reckon(self) -> None:
        """Without a successor in sight, the gMSB must be asked."""
        ende, calendar = first_day(self, "verschoben_auf", "ende"), self.context.calendar
        if self.state.phase != PROVISIONAL or not ende or not _needs_successor(self):
            return
        assigned, expected = (day_of(self.facts.get(name) or None) for name in (ASSIGNED, _EXPECTED))
        in_sight = calendar.after(max(ende, berlin_day(self.context.at)), WINDOW_WERKTAGE)
        if assigned and assigned <= in_sight:
            successor = ASSIGNED
        elif expected and expected <= in_sight:
            successor, ende = _EXPECTED, max(ende, expected)
        else:
            successor = _EXPECTED if self.facts.get(_ASK_GMSB) else _NOBODY
        due = (
            self._ask_by(ende) if successor == _NOBODY else end_of_day(calendar.after(ende, CLOSING_WERKTAGE))
        )
        if (successor, due) != (self.facts.get("successor"), self.state.clocks[MAIN].due):
            self.record(Staged(self.state.detail, {"successor": successor}))
            self.record(FristStarted(MAIN, Clock(due)))


def at_the_nb(verpflichtung: Row) -> type[Play]:
    class AtTheNB(_AtTheNB):
        children: ClassVar[Mapping[str, Delegation]] = {
            _ASK_GMSB: Delegation(verpflichtung, PROVISIONAL, "awaiting_gmsb", (REJECTED, CANCELLED))
        }
        calls: ClassVar[Mapping[str, type[Struct]]] = {
            _ASK_GMSB: verpflichtung.step(START).body,
            _EXTEND: Orders,
        }

    return AtTheNB
