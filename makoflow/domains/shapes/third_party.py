"""Shape F: the answerer of a request runs a request of its own with a third party."""

from collections.abc import Mapping
from datetime import date, datetime
from typing import Any, ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.locations.records import Announce, Engage, Standing, Withdraw
from makoflow.domains.shapes.chart import ACCEPTED, FAILED, INITIATOR, REJECTED, REQUESTED, Move, Row
from makoflow.domains.shapes.effects import location_for, tell_location
from makoflow.domains.shapes.fristen import day_of, first_day
from makoflow.domains.shapes.play import OVERDUE, Play
from makoflow.domains.shapes.records import (
    MAIN,
    Act,
    Note,
    Outcome,
    Owe,
    Progress,
    Staged,
    held_of,
    location_of,
)
from makoflow.domains.shapes.requests import CANCEL, CONFIRM, REJECT
from makoflow.errors import Refusal
from makoflow.process_ids import ProcessId
from makoflow.workflow import START, Waiting

CHECKING, SILENT, LATER = "checking", "third_party_silent", "third_party_later"


class Consulted(Staged, frozen=True):
    """The location's stream has said who is assigned, and which Anmeldung came first."""


def announces(play: Play, move: Move) -> None:
    """An effect for both sides: an Anmeldung is pending at its location while it is unanswered."""
    if play.state.phase == REQUESTED != move.before:
        _announce(play)
    elif move.before == REQUESTED != play.state.phase:
        tell_location(play, play.state.location, Withdraw(play.context.process))


def _announce(play: Play) -> None:
    context, due = play.context, play.state.clocks[MAIN].due
    if beginn := first_day(play, "granted", "beginn"):
        mp_id = context.partner if play.side else context.party
        announce = Announce(context.process, mp_id, beginn, context.at, due, asks=bool(play.side))
        tell_location(play, play.state.location, announce)


class AsksFirst(Play):
    """The ERP's yes stands for its own checks. An assigned supplier is asked before that yes goes out."""

    asks: ClassVar[Row]
    awaiting: ClassVar[str]
    commands = (Standing,)
    events = (Consulted,)

    def question(self) -> Struct:
        raise NotImplementedError

    def question_due(self) -> datetime | None:
        return None

    def objection(self, outcome: Outcome) -> Struct | None:
        """Our no that follows from the third party's. None if that one amounts to a yes."""
        raise NotImplementedError

    def asked(self, third: str) -> None:
        """The question is on its way."""

    def consulted(self, standing: Standing) -> None:
        """The location has replied, and the ERP has yet to decide."""

    def silence_is_consent(self) -> bool:
        return False

    def agreed(self) -> None:
        """The third party does not object."""
        self._confirm()

    @property
    def day(self) -> date | None:
        """That of our yes, which need not be the one requested."""
        return first_day(self, "granted", "beginn")

    @property
    def received(self) -> datetime:
        """Of the request. It is known once the location has been consulted."""
        return datetime.fromisoformat(self.facts["received"])

    @property
    def third_ends(self) -> date | None:
        """The day that the supplier on `day` has agreed to."""
        has_agreed = self.facts.get("third_party") == ACCEPTED and self.facts.get("asked") == self.third
        return day_of(self.facts.get("third_party_ende") or None) if has_agreed else None

    @property
    def third(self) -> str | None:
        assigned = self.facts.get("assigned")
        return assigned if assigned != self.context.partner else None

    def act(self, act: Act[Any]) -> None:
        if act.name != CONFIRM or self.state.phase != REQUESTED:
            super().act(act)
        elif pending := self.facts.get("pending"):
            text = f"{pending} came first for this location; answer that one, or reject this one"
            raise Refusal("anmeldung_pending", text)
        elif self.state.detail and not self.is_left_to_the_erp():
            raise self.refusal(CONFIRM)
        else:
            self._grant(act)

    def is_left_to_the_erp(self) -> bool:
        return self.details[self.state.detail or CHECKING].on == "erp"

    def _grant(self, act: Act[Any]) -> None:
        yes = self.choose(CONFIRM, act.message)[1]
        news = {}
        if (day := day_of(getattr(yes, "beginn", None))) and day != self.day:
            news["granted"] = day.isoformat()
        if not self.state.location and (identified := location_of(yes)):
            # The Anmeldung gave only an address.
            news["location"] = identified
        if (ends := self.third_ends) and day and day < ends and self.state.detail == LATER:
            text = f"the old supplier stays until {ends}; confirm with Z01 and that `beginn`, or reject"
            raise Refusal("old_supplier_stays", text)
        if not news and (self.state.detail or (self._is_consulted() and not self.third)):
            super().act(act)
            return
        self.vet(yes)
        self.record(Staged(CHECKING, {"answer": held_of(act.message, ("*",)), **news}))
        if news and self.state.location:
            _announce(self)
        elif self._is_consulted() or not self.state.location:
            self._proceed()

    def _is_consulted(self) -> bool:
        return self.facts.get("consulted_for") == str(self.day)

    def hear(self, command: Any) -> None:
        if self.state.phase != REQUESTED:
            return
        if isinstance(command, Outcome):
            self._answered(command)
        elif self.state.detail in (None, CHECKING) and command.beginn == self.day:
            first = command.pending
            facts = {
                "assigned": command.assigned or "",
                "displaced": " ".join(f"{each.mp_id}/{each.beginn}" for each in command.future),
                "pending": first.process if first else "",
                "pending_beginn": first.beginn.isoformat() if first else "",
                "pending_due": first.due.isoformat() if first and first.due else "",
                "received": command.received.isoformat(),
                "consulted_for": command.beginn.isoformat(),
            }
            was_confirmed = self.state.detail == CHECKING
            self.record(Consulted(CHECKING if was_confirmed and not first else None, facts))
            if self.state.detail:
                self._proceed()
            else:
                self.consulted(command)

    def resume(self) -> None:
        super().resume()
        if self.state.phase != REQUESTED:
            return
        if deferred := self.facts.get("deferred"):
            self.record(Staged(self.state.detail, {"deferred": ""}))
            self._answered(msgspec.json.decode(deferred, type=Outcome))
        elif self.state.detail == CHECKING and self._is_consulted():
            self._proceed()

    def _proceed(self) -> None:
        if self.state.aside:
            return
        ends, day = self.third_ends, self.day
        if (third := self.third) and not (ends and day and ends <= day):
            child = self.child(self.asks, third, self.question(), send=True, due=self.question_due())
            unanswered = dict.fromkeys(self.facts.keys() & {"third_party", "third_party_ende"}, "")
            self.record(Staged(self.awaiting, {"child": child, "asked": third, **unanswered}))
            tell_location(self, self.state.location, Engage(self.context.process))
            self.asked(third)
        else:
            self._confirm()

    def _confirm(self) -> None:
        if not self.attempt(
            CONFIRM, msgspec.json.decode(self.facts["answer"], type=self.row.step(CONFIRM).body)
        ):
            self.record(Staged(SILENT if self.third else None))

    def _answered(self, outcome: Outcome) -> None:
        if self.state.aside and outcome.phase != REQUESTED:
            # Nothing goes out unasked while a Stornierung is open.
            self.record(Staged(self.state.detail, {"deferred": msgspec.json.encode(outcome).decode()}))
        elif outcome.phase in (FAILED, OVERDUE):
            self.record(Staged(SILENT, {"third_party": outcome.phase}))
            if outcome.phase == OVERDUE and self.silence_is_consent():
                self._confirm()
        elif outcome.phase in (ACCEPTED, REJECTED):
            told = {
                f"third_party_{name}": outcome.facts[name]
                for name in ("code", "ende")
                if name in outcome.facts
            }
            self.record(Staged(SILENT, {"third_party": outcome.phase, "child": "", **told}))
            if outcome.phase == REJECTED and (no := self.objection(outcome)):
                self.attempt(REJECT, no)
            else:
                self.agreed()

    def moved(self, move: Move) -> None:
        child, can_cancel = self.facts.get("child"), any(step.name == CANCEL for step in self.asks.steps)
        if (
            child
            and can_cancel
            and move.before == REQUESTED
            and self.state.phase not in (REQUESTED, ACCEPTED)
        ):
            taken_back = Owe(self.asks.step(CANCEL).body(), self.context.process, step=CANCEL)
            self.decision.tell(ProcessId.parse(child), None, taken_back)
        super().moved(move)


def asking_details(awaiting: str) -> Mapping[str, Waiting]:
    return {
        CHECKING: Waiting("process"),
        awaiting: Waiting("process"),
        **dict.fromkeys((SILENT, LATER), Waiting("erp", (CONFIRM, REJECT))),
    }


class Delegation(Struct, frozen=True):
    row: Row
    at: str
    detail: str
    until: tuple[str, ...]
    """The child's phases that end the detail."""


class Delegates(Play):
    """The ERP decides whether and whom to ask. The child's course shows in this process's timeline."""

    children: ClassVar[Mapping[str, Delegation]] = {}

    def act(self, act: Act[Any]) -> None:
        if not (child := self.children.get(act.name)):
            super().act(act)
            return
        if self.state.phase != child.at or self.state.detail == child.detail or not act.partner:
            raise self.refusal(act.name)
        self.delegate(act.name, child.row, act.partner, act.message, child.detail)

    def delegate(self, call: str, row: Row, partner: str, message: Any, detail: str | None) -> None:
        if type(message) is not row.step(START).body:
            raise self.refusal(call)
        field = "melo" if "melo" in message.__struct_fields__ else "meldepunkt"
        message = replace(message, **{field: getattr(message, field) or location_for(self, "MSB")})
        # A trial, so that the ERP hears now of what the child would refuse.
        trial = Play(row, INITIATOR, Progress(), replace(self.context, partner=partner, partner_roles=()))
        trial.check_lead(row, whole := trial.choose(START, message)[1])
        trial.vet(whole)
        self.record(Staged(detail, {call: self.child(row, partner, message, send=True)}))

    def hear(self, command: Any) -> None:
        if not isinstance(command, Outcome):
            return
        self.record(Note(f"{command.row} {command.process} is {command.phase}"))
        for child in self.children.values():
            is_over = command.phase in (*child.until, FAILED)
            if child.row.name == command.row and self.state.detail == child.detail and is_over:
                self.record(Staged(None))
