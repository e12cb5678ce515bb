"""A change of MSB: Kündigung, Beginn and Ende Messstellenbetrieb, and the duties of gMSB and MSBA."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    INITIATOR,
    REJECTED,
    Frist,
    Move,
    Row,
    Step,
    Wait,
)
from makoflow.domains.shapes.effects import assigns, ends, links, location_for, notify, on
from makoflow.domains.shapes.fristen import first_day, lead, werktage
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import MAIN, FristStarted, Moved, Outcome, Staged
from makoflow.domains.shapes.requests import CONFIRM, adjusted, extended, request
from makoflow.domains.shapes.stornierung import cancellable
from makoflow.domains.shapes.third_party import Delegates, Delegation
from makoflow.domains.wim.gesamtvorgang import (
    ASSIGNED,
    NOTICES,
    at_the_melo,
    copy_failure,
    start_of,
    with_gesamtvorgang,
)
from makoflow.errors import Refusal
from makoflow.formats.messages import IFTSTA, ORDERS, ORDRSP, UTILMD_GAS, UTILMD_STROM, Iftsta, Orders
from makoflow.formats.vocabulary import Vocabulary
from makoflow.fristen import berlin_day, earliest_verpflichtungsanfrage, vorlauffrist
from makoflow.fristen.calendar import add_months
from makoflow.process_ids import ProcessId
from makoflow.workflow import START, Waiting

_PROVISIONAL, _DEMANDED, _ENDED = "provisional", "demanded", "ended"
_AUFFORDERUNG, _TAKEN_OVER, _EXTENSION_KEY = "Z40", "taken-over", "extension"
_ASK_GMSB, _EXTEND = "ask-gmsb", "extend"

_ANNOUNCED = notice("msb-wechsel-geplant", "NB > MSBA LF", IFTSTA[21007], stock="known")


def _announce(play: Play, move: Move) -> None:
    melo = location_for(play, "MSB")
    planned = Iftsta(meldepunkt=melo, geplant=start_of(play, "geplanter_beginn"), msb=play.context.partner)
    notify(play, "MSB", _ANNOUNCED, planned, location=melo, optional=True)
    notify(play, "LF", _ANNOUNCED, replace(planned, meldung=play.state.numbers[START]), location=melo)


def _tell_the_ending(play: Play, move: Move) -> None:
    """Both sides find their Ende Messstellenbetrieb by its MeLo."""
    if melo := location_for(play, "MSB"):
        context = play.context
        outcome = Outcome(play.row.name, context.process, play.state.phase, dict(play.facts))
        play.decision.tell(
            ProcessId(context.party, context.partner, "own", _EXTENSION_KEY, melo), None, outcome
        )


_WEITERVERPFLICHTUNG = request(
    "weiterverpflichtung",
    "NB > MSBA",
    *(ORDERS[17002], ORDRSP[19003], ORDRSP[19004]),
    stock="known",
    effects=(on(ACCEPTED, None, _tell_the_ending), on(REJECTED, None, _tell_the_ending)),
)


class _Ending(Delegates):
    def moved(self, move: Move) -> None:
        if (melo := location_for(self, "MSB")) and (self.state.phase == _PROVISIONAL) != (
            move.before == _PROVISIONAL
        ):
            if self.state.phase == _PROVISIONAL:
                self.decision.claim(_EXTENSION_KEY, melo, seize=True)
            else:
                self.decision.release(_EXTENSION_KEY, melo)
        super().moved(move)

    def hear(self, command: Any) -> None:
        if self.state.phase != _PROVISIONAL or not isinstance(command, Outcome):
            return
        if command.row == _WEITERVERPFLICHTUNG.name and command.phase == ACCEPTED:
            self.record(Staged("extended", {"verschoben_auf": command.facts["verschoben_auf"]}))
            self.record(FristStarted(MAIN, self.clock(_PROVISIONAL, None) or self.state.clocks[MAIN]))
            self.moved(Move(_PROVISIONAL, self.row.step(CONFIRM)))
            return
        super().hear(command)
        if command.phase == ASSIGNED and self.context.sparte == "strom":
            termin, gmsb = command.facts["termin"], ProcessId.parse(command.process).partner
            self.attempt(_TAKEN_OVER, Iftsta(termin=datetime.fromisoformat(termin), msb=gmsb))
        elif command.phase == ASSIGNED:
            # Gas has no message for this.
            self.record(Staged(None, {"termin": command.facts["termin"]}))
            self.move(Moved(_ENDED, "the gMSB has taken over"))


def _ending_at_the_nb(verpflichtung: Row) -> type[Play]:
    class AtTheNB(_Ending):
        children: ClassVar[Mapping[str, Delegation]] = {
            _ASK_GMSB: Delegation(verpflichtung, _PROVISIONAL, "awaiting_gmsb", (REJECTED,))
        }
        calls: ClassVar[Mapping[str, type[Struct]]] = {
            _ASK_GMSB: verpflichtung.step(START).body,
            _EXTEND: Orders,
        }
        addressed = (_ASK_GMSB,)
        details: ClassVar = {"awaiting_gmsb": Waiting("process")}

        def act(self, act: Any) -> None:
            if act.name == _ASK_GMSB and not act.message.geplanter_beginn:
                day = first_day(self, "verschoben_auf", "ende")
                act = replace(act, message=replace(act.message, geplanter_beginn=day))
            if act.name != _EXTEND:
                super().act(act)
                return
            if self.state.phase != _PROVISIONAL or not isinstance(act.message, Orders):
                raise self.refusal(_EXTEND)
            ende, until = first_day(self, "ende"), act.message.verschoben_auf
            # Three months after a change of Anschlussnutzer, otherwise one.
            months = 3 if self.facts.get("grund") == "E01" else 1
            if ende and until and berlin_day(until) > (last := add_months(ende, months)):
                raise Refusal("outside_window", f"the end can be postponed to {last} at most")
            self.delegate(_EXTEND, _WEITERVERPFLICHTUNG, self.context.partner, act.message, self.state.detail)

    return AtTheNB


def _verpflichtung_lead(play: Play, message: Any, pid: int) -> datetime | None:
    if not (day := message.geplanter_beginn):
        return None
    if berlin_day(play.context.at) < (first := earliest_verpflichtungsanfrage(day, play.context.calendar)):
        raise Refusal("too_early", f"a {pid} for {day} may not be sent before {first}")
    return vorlauffrist(pid, day, play.context.calendar)


def _demand_due(play: Play, day: date | None = None) -> datetime | None:
    if not (day := day or first_day(play, "geplanter_beginn")):
        return None
    return vorlauffrist(int(play.facts["pid"]), day, play.context.calendar, case="aufforderung")


def _demanding(play: Play, given: Any) -> Any:
    """The date is the one that the gMSB has confirmed, which need not be the one it was asked for."""
    day = given.geplanter_beginn or first_day(play, "geplanter_beginn")
    if (latest := _demand_due(play, day)) and play.context.at > latest:
        raise Refusal("lead_time_missed", f"the Aufforderung for {day} was due by {latest.date()}")
    return replace(given, geplanter_beginn=day)


class _MayWithhold(Play):
    def may_send(self, step: Step) -> bool:
        return super().may_send(step) and (step.message.pid != 44170 or self.context.settings.send_44170)


def _rows(utilmd: Vocabulary[Any], base: int, suffix: str) -> Iterator[Row]:
    def ask(name: str, between: str, pid: int, **more: Any) -> Row:
        first = base + pid
        return cancellable(
            request(name + suffix, between, utilmd[first], utilmd[first + 1], utilmd[first + 2], **more)
        )

    yield ask("kuendigung-msb", "MSBN > MSBA", 39)

    beginn = ask(
        "beginn-msb",
        "MSBN > NB",
        42,
        lead=lead(
            "geplanter_beginn", lambda play, given: "first-installation" if given.grund == "E02" else None
        ),
        effects=(
            on(_PROVISIONAL, None, links),
            on(_PROVISIONAL, ANSWERER, _announce),
            assigns("MSB", INITIATOR, ASSIGNED, "termin"),
            copy_failure,
        ),
    )
    yield with_gesamtvorgang(adjusted(beginn, CONFIRM, to=_PROVISIONAL), INITIATOR, _PROVISIONAL)

    message = utilmd[base + 168]
    duty = ask(
        "verpflichtung-gmsb",
        "NB > gMSB",
        168,
        when=lambda given: given.kategorie != _AUFFORDERUNG,
        lead=_verpflichtung_lead,
        reports=True,
        effects=(assigns("MSB", ANSWERER, ASSIGNED, "termin"), copy_failure),
        plays=(None, _MayWithhold),
    )
    demand = Step(
        name="demand",
        by=INITIATOR,
        message=message,
        at=(ACCEPTED,),
        to=_DEMANDED,
        found_by="aufforderung",
        when=lambda given: given.kategorie == _AUFFORDERUNG,
        defaults={"kategorie": _AUFFORDERUNG},
        resumes=True,
        builds=_demanding,
    )
    # No Aufforderung follows if a successor registers after all.
    due = Wait(INITIATOR, Frist("4 Werktage before `geplanter_beginn`", _demand_due), optional=True)
    duty = adjusted(duty, START, holds=("*",), defaults={"kategorie": "E01"})
    duty = extended(duty, "A", demand, waits={ACCEPTED: due})
    yield (duty := with_gesamtvorgang(duty, ANSWERER, _DEMANDED))

    ende = ask(
        "ende-msb",
        "MSBA > NB",
        51,
        lead=lead("ende", lambda play, given: "none" if given.grund == "Z33" else None),
        stock="assigned",
        effects=(
            ends("MSB", INITIATOR, _PROVISIONAL, ("verschoben_auf", "ende")),
            ends("MSB", INITIATOR, _ENDED, ("termin", "verschoben_auf", "ende")),
        ),
        plays=(_Ending, _ending_at_the_nb(duty)),
    )
    taken_over = Step(
        name=_TAKEN_OVER,
        by=ANSWERER,
        message=IFTSTA[21018],
        at=(_PROVISIONAL,),
        to=_ENDED,
        found_by="ende_msb",
        builds=at_the_melo,
    )
    # By then a successor's Gesamtvorgang would have been answered, or have failed.
    wait = Wait(ANSWERER, werktage(11, after="verschoben_auf ende beginn"), "consent", _ENDED)
    steps = () if suffix else (taken_over,)
    yield extended(adjusted(ende, CONFIRM, to=_PROVISIONAL), "F", *steps, waits={_PROVISIONAL: wait})


ROWS = [
    *_rows(UTILMD_STROM, 55000, ""),
    *_rows(UTILMD_GAS, 44000, "-gas"),
    _WEITERVERPFLICHTUNG,
    _ANNOUNCED,
    *NOTICES,
    notice(
        "msb-zuordnung-beendet-gas",
        "NB > MSB",
        UTILMD_GAS[44183],
        stock="known",
        effects=(ends("MSB", ANSWERER, SENT),),
    ),
]
