"""The assignment processes other than Lieferbeginn."""

from datetime import datetime, time
from typing import Any, ClassVar

from makoflow.domains.gpke.follow_ups import after_assignment
from makoflow.domains.shapes.bookkeeping import TIMER, wake
from makoflow.domains.shapes.chart import ACCEPTED, ANSWERER, INITIATOR, REQUESTED, Frist, Move, Row
from makoflow.domains.shapes.effects import assigns, ends, links, notify, on
from makoflow.domains.shapes.ersatzversorgung import Covers
from makoflow.domains.shapes.fristen import answer_frist, first_day, lead
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import MAIN, Act, Note, Remark, Staged
from makoflow.domains.shapes.requests import REJECT, request
from makoflow.domains.shapes.stornierung import cancellable
from makoflow.domains.shapes.trees import by_fact
from makoflow.formats.messages import UTILMD_STROM as U
from makoflow.formats.messages import UtilmdStrom
from makoflow.fristen import antwortfrist, berlin_day, berlin_time, sendefrist, vorlauffrist

STILLLEGUNG = "Z33"
_GENERATING = ("ZW3", "ZW5")


def _beendigung_due(play: Play) -> datetime:
    """The LFA's 09:00 counts from the Anmeldung, provided that the 55010 came before that time."""
    context, uet = play.context, first_day(play, "uet_anmeldung")
    due = antwortfrist(55010, context.at, context.calendar)
    if uet and context.settings.beendigung_counts_from == "anmeldung":
        earlier = antwortfrist(55010, berlin_time(uet), context.calendar)
        if context.at < earlier:
            return min(due, earlier)
    return due


def _unless_future(play: Play) -> str | None:
    beginn = first_day(play, "beginn")
    return "beginn-not-in-future" if beginn and beginn <= berlin_day(play.context.at) else None


def _if_future(play: Play, message: UtilmdStrom) -> str | None:
    return None if message.beginn and message.beginn > berlin_day(play.context.at) else "none"


def located(play: Play, **fields: Any) -> UtilmdStrom:
    """A message about the process's MaLo or Tranche."""
    if tranche := play.facts.get("tranche"):
        return UtilmdStrom(tranche=tranche, **fields)
    return UtilmdStrom(malo=play.state.location, **fields)


def _end_of_others(play: Play, move: Move) -> None:
    """Whoever else is or would be assigned hears that the location is shut down."""
    if not (ende := first_day(play, "ende")) or play.facts.get("grund") != STILLLEGUNG:
        return
    context = play.context
    due = sendefrist(55611, after=55007, at=context.at, calendar=context.calendar)
    kind = "ZW3" if play.facts.get("ergaenzung") in _GENERATING else "ZW4"
    voided = located(play, grund="ZH1", ergaenzung=kind, marktpartner=context.party)
    notify(play, "LF", AUFHEBUNG, voided, day=ende, future=True, due=due)
    malo = play.state.location
    notify(play, "MSB", MSB_ENDE, UtilmdStrom(malo=malo, grund="ZC8", ende=ende), location=malo, due=due)
    notify(
        play,
        "MSB",
        MSB_ENDE,
        UtilmdStrom(malo=malo, grund="ZH1"),
        location=malo,
        day=ende,
        future=True,
        due=due,
    )


def _cover(play: Play, move: Move) -> None:
    """A consuming MaLo that is left without a supplier goes to the Grundversorger."""
    context, day = play.context, first_day(play, "ende", "beginn")
    if day and play.facts.get("grund") != STILLLEGUNG and play.facts.get("ergaenzung") == "ZW4":
        due, default = vorlauffrist(55013, day, context.calendar), context.settings.grundversorger
        message = located(play, beginn=day)
        notify(
            play,
            "E/G",
            ERSATZVERSORGUNG,
            message,
            day=day,
            send=False,
            due=due,
            default=default,
            vacancy=True,
        )


def _cover_after_the_term(play: Play, move: Move) -> None:
    if "ende_grund" in play.facts and "ende" in play.facts:
        _cover(play, move)


def _displace(play: Play, move: Move) -> None:
    """The supplier that the new one replaces hears of it. This must precede the new assignment."""
    if beginn := first_day(play, "beginn"):
        due = sendefrist(55037, after=55607, at=play.context.at, calendar=play.context.calendar)
        ended = located(play, ende=beginn, grund="ZC8", ergaenzung="ZW3")
        notify(play, "LF", BEENDET, ended, day=beginn, due=due, optional=True)


class _Neuanlage(Play):
    """A MaLo that cannot be identified yet is looked for again on each Werktag, and refused after sixty."""

    calls: ClassVar = {"identify": Remark}
    _AT = time(20)

    def act(self, act: Act[Any]) -> None:
        if act.name != "identify":
            super().act(act)
        elif self.state.phase != REQUESTED or self.state.detail:
            raise self.refusal(act.name)
        else:
            self.record(Staged("identifying"))
            self._sleep()

    def _sleep(self) -> None:
        today = berlin_day(self.context.at)
        wake(self, TIMER, berlin_time(self.context.calendar.after(today, 1), self._AT))

    def lapse(self, deadline: str) -> None:
        if deadline != TIMER.label:
            super().lapse(deadline)
        elif self.state.phase == REQUESTED and (due := self.state.clocks[MAIN].due):
            if self.context.calendar.after(berlin_day(self.context.at), 1) < berlin_day(due):
                self.record(Note("the MaLo is still not identified; try again on the next Werktag"))
                self._sleep()
            else:
                self.attempt(REJECT, UtilmdStrom(code="A07" if self.facts["pid"] == "55600" else "A16"))

    def moved(self, move: Move) -> None:
        if move.before == REQUESTED != self.state.phase:
            self.decision.cancel(TIMER)
        super().moved(move)


def assigning(holder: Any, *, fills: bool = False) -> tuple[Any, ...]:
    """The effects of a process that assigns that side as the supplier."""
    nb = ANSWERER if holder == INITIATOR else INITIATOR
    follow_ups = on(ACCEPTED, nb, after_assignment, _cover_after_the_term)
    return assigns("LF", holder, fills=fills), on(ACCEPTED, None, links), follow_ups


def _request(name: str, between: str, pid: int, yes: int = 1, no: int = 2, **more: Any) -> Row:
    return cancellable(request(name, between, U[pid], U[pid + yes], U[pid + no], **more))


BEENDIGUNG = _request(
    "beendigung-zuordnung",
    "NB > LFA",
    55010,
    lapse="consent",
    frist=Frist("09:00 on Werktag 1 after the Anmeldung's receipt", _beendigung_due),
    reports=True,
    stock="known",
)
BEENDET = notice(
    "zuordnung-beendet",
    "NB > LFA",
    U[55037],
    effects=(ends("LF", ANSWERER, SENT), on(SENT, INITIATOR, _cover)),
    stock="known",
)
AUFHEBUNG = notice(
    "zuordnung-aufgehoben", "NB > LFZ", U[55038], effects=(ends("LF", ANSWERER, SENT),), stock="known"
)
MSB_ENDE = notice(
    "msb-zuordnung-beendet", "NB > MSB", U[55611], effects=(ends("MSB", ANSWERER, SENT),), stock="known"
)


class _Covers(Covers):
    ended = BEENDET
    voided = AUFHEBUNG

    def letter(self, **fields: Any) -> UtilmdStrom:
        return located(self, ergaenzung="ZW4", **fields)


ERSATZVERSORGUNG = _request(
    "ersatzversorgung",
    "NB > E/G",
    55013,
    lapse="impose",
    imposed_as="Z89",
    frist=answer_frist(U[55013], _unless_future),
    lead=lead("beginn", _if_future),
    effects=assigning(ANSWERER, fills=True),
    plays=(_Covers, None),
    keeps=_Covers.keeps,
)

ROWS = [
    BEENDIGUNG,
    BEENDET,
    AUFHEBUNG,
    MSB_ENDE,
    ERSATZVERSORGUNG,
    _request("kuendigung", "LFN > LFA", 55016, stock="known"),
    _request(
        "lieferende",
        "LF > NB",
        55004,
        lead=lead("ende"),
        stock="assigned",
        effects=(ends("LF", INITIATOR), on(ACCEPTED, ANSWERER, _cover, _end_of_others)),
    ),
    _request(
        "abmeldung",
        "NB > LF",
        55007,
        lapse="impose",
        imposed_as="Z90",
        lead=lead("ende"),
        stock="assigned",
        effects=(ends("LF", ANSWERER), on(ACCEPTED, INITIATOR, _cover, _end_of_others)),
    ),
    _request(
        "zuordnung-erzeugend",
        "NB > LFN",
        55607,
        lapse="impose",
        imposed_as="Z89",
        frist=answer_frist(U[55607], _unless_future),
        trees=by_fact("ergaenzung", ZW8="E_0603", ZW9="E_0604", ZX0="E_0605", ZX1="E_0606"),
        effects=(on(ACCEPTED, INITIATOR, _displace), *assigning(ANSWERER)),
    ),
    _request("neuanlage", "LF > NB", 55600, 2, 4, effects=assigning(INITIATOR), plays=(None, _Neuanlage)),
    _request(
        "neuanlage-erzeugend", "LF > NB", 55601, 2, 4, effects=assigning(INITIATOR), plays=(None, _Neuanlage)
    ),
]
