"""A change of MSB: Kündigung, Beginn and Ende Messstellenbetrieb, and the duties of gMSB and MSBA."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

from msgspec.structs import replace

from makoflow.domains.locations.records import Successor, Withdraw
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    CLOSED_BY_HAND,
    FAILED,
    INITIATOR,
    Frist,
    Move,
    Row,
    Step,
    Wait,
)
from makoflow.domains.shapes.effects import assigns, ends, links, location_for, notify, on, tell_location
from makoflow.domains.shapes.fristen import first_day, lead, werktage
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.requests import CONFIRM, adjusted, extended, request
from makoflow.domains.shapes.stornierung import cancellable
from makoflow.domains.wim.ende import (
    CLOSING_WERKTAGE,
    ENDED,
    PROVISIONAL,
    TAKEN_OVER,
    WEITERVERPFLICHTUNG,
    AtTheMSBA,
    at_the_nb,
    end_assignment,
)
from makoflow.domains.wim.gesamtvorgang import (
    ASSIGNED,
    NOTICES,
    at_the_melo,
    copy_failure,
    start_of,
    with_gesamtvorgang,
)
from makoflow.errors import Refusal
from makoflow.formats.messages import IFTSTA, UTILMD_GAS, UTILMD_STROM, Iftsta
from makoflow.formats.vocabulary import Vocabulary
from makoflow.fristen import berlin_day, earliest_verpflichtungsanfrage, vorlauffrist
from makoflow.workflow import START

_DEMANDED, _AUFFORDERUNG = "demanded", "Z40"

_ANNOUNCED = notice("msb-wechsel-geplant", "NB > MSBA LF", IFTSTA[21007], stock="known")


def _announce(play: Play, move: Move) -> None:
    melo = location_for(play, "MSB")
    planned = Iftsta(meldepunkt=melo, geplant=start_of(play, "geplanter_beginn"), msb=play.context.partner)
    notify(play, "MSB", _ANNOUNCED, planned, location=melo, optional=True)
    notify(play, "LF", _ANNOUNCED, replace(planned, meldung=play.state.numbers[START]), location=melo)


def _succeed(play: Play, move: Move) -> None:
    """The NB's location knows of a confirmed start until its outcome is settled."""
    process, phase, melo = play.context.process, play.state.phase, location_for(play, "MSB")
    if play.side != ANSWERER or phase == move.before:
        return
    if phase == PROVISIONAL and (day := first_day(play, "geplanter_beginn")):
        tell_location(play, melo, Successor(process, day))
    elif phase in (ASSIGNED, FAILED, CLOSED_BY_HAND):
        tell_location(play, melo, Withdraw(process))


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
            on(PROVISIONAL, None, links),
            on(PROVISIONAL, ANSWERER, _announce),
            assigns("MSB", INITIATOR, ASSIGNED, "termin"),
            copy_failure,
            _succeed,
        ),
    )
    yield with_gesamtvorgang(adjusted(beginn, CONFIRM, to=PROVISIONAL), INITIATOR, PROVISIONAL)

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
        effects=(end_assignment,),
        plays=(AtTheMSBA, at_the_nb(duty)),
    )
    taken_over = Step(
        name=TAKEN_OVER,
        by=ANSWERER,
        message=IFTSTA[21018],
        at=(PROVISIONAL,),
        to=ENDED,
        found_by="ende_msb",
        builds=at_the_melo,
    )
    # By then a successor's Gesamtvorgang would have been answered, or have failed.
    wait = Wait(ANSWERER, werktage(CLOSING_WERKTAGE, after="verschoben_auf ende beginn"), "consent", ENDED)
    steps = () if suffix else (taken_over,)
    yield extended(adjusted(ende, CONFIRM, to=PROVISIONAL), "F", *steps, waits={PROVISIONAL: wait})


ROWS = [
    *_rows(UTILMD_STROM, 55000, ""),
    *_rows(UTILMD_GAS, 44000, "-gas"),
    WEITERVERPFLICHTUNG,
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
