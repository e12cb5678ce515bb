"""The new MSB's report that the meter was changed or taken over, and the NB's answer to that."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from makoflow.domains.shapes.chart import ANSWERER, FAILED, INITIATOR, Move, Row, Side, Step, Wait
from makoflow.domains.shapes.effects import location_for, notify, on
from makoflow.domains.shapes.fristen import answer_frist, day_of, first_day, werktage
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Outcome
from makoflow.domains.shapes.requests import extended, reply
from makoflow.errors import Refusal
from makoflow.formats.messages import IFTSTA, Iftsta
from makoflow.fristen import berlin_time
from makoflow.fristen.gas import GAS_DAY_START
from makoflow.process_ids import ProcessId

ASSIGNED, REPORTED = "assigned", "reported"
ENDING_KEY, WINDOW_WERKTAGE = "ending", 9
_KEY, _GIVEN_UP = "gesamtvorgang", "given_up"


def tell_the_ending(play: Play, move: Move) -> None:
    """Both sides find their Ende Messstellenbetrieb by its MeLo."""
    if melo := location_for(play, "MSB"):
        context = play.context
        outcome = Outcome(play.row.name, context.process, play.state.phase, dict(play.facts))
        play.decision.tell(ProcessId(context.party, context.partner, "own", ENDING_KEY, melo), None, outcome)


def _stay(play: Play, move: Move) -> None:
    if "MSB" in play.context.roles:
        tell_the_ending(play, move)


# The old MSB and the supplier hear of the outcome through the same PIDs.
_COPIES = {
    pid: notice(name, "NB > MSBA LF", IFTSTA[pid], effects=(on(SENT, ANSWERER, _stay),))
    for pid, name in ((21011, "msb-wechsel-gescheitert"), (21013, "msb-wechsel-ohne-meldung"))
}
FAILURES = [row.name for row in _COPIES.values()]
NOTICES = [*_COPIES.values(), notice("msb-wechsel-vollzogen", "MSBN > MSBA", IFTSTA[21010])]


def start_of(play: Play, *facts: str) -> datetime | None:
    """The instant at which that fact's day begins in the party's Sparte."""
    if not (day := first_day(play, *facts)):
        return None
    return berlin_time(day, GAS_DAY_START) if play.context.sparte == "gas" else berlin_time(day)


def at_the_melo(play: Play, given: Any) -> Any:
    return replace(given, meldepunkt=given.meldepunkt or location_for(play, "MSB"))


def _within_the_window(play: Play, given: Iftsta) -> Any:
    """For the report, and for the NB's yes to a partner's."""
    actual = day_of(given.termin) or first_day(play, "termin")
    planned, calendar = first_day(play, "geplanter_beginn"), play.context.calendar
    if actual and planned:
        first, last = calendar.before(planned, WINDOW_WERKTAGE), calendar.after(planned, WINDOW_WERKTAGE)
        if not first <= actual <= last:
            raise Refusal("outside_window", f"the change must lie between {first} and {last}")
    return at_the_melo(play, given)


def copy_failure(play: Play, move: Move) -> None:
    if move.step and move.step.by == play.side and (row := _COPIES.get(move.step.message.pid or 0)):
        for role in ("MSB", "LF"):
            notify(play, role, row, replace(move.message, nummer=None), location=location_for(play, "MSB"))


def with_gesamtvorgang(row: Row, msb: Side, phase: str) -> Row:
    """From `phase` on, the side `msb` owes its report."""
    nb = ANSWERER if msb == INITIATOR else INITIATOR

    def located(name: str, by: Side, pid: int, to: str, builds: Any = at_the_melo, **more: Any) -> Step:
        return Step(
            name=name, by=by, message=IFTSTA[pid], at=(phase,), to=to, found_by=_KEY, builds=builds, **more
        )

    success = located("report-success", msb, 21010, REPORTED, _within_the_window)
    failure = located("report-failure", msb, 21009, _GIVEN_UP)
    refusing: Any = {"to": FAILED, "builds": at_the_melo, "verdict": "no"}
    return extended(
        row,
        "A+",
        success,
        failure,
        reply(
            "assign", nb, IFTSTA[21012], success, to=ASSIGNED, builds=_within_the_window, repeats=("termin",)
        ),
        reply("refuse", nb, IFTSTA[21011], success, **refusing),
        reply("refuse", nb, IFTSTA[21011], failure, **refusing),
        located("give-up", nb, 21013, FAILED, after_frist=True),
        waits={
            phase: Wait(msb, werktage(10, after="geplanter_beginn"), "fail", sends="give-up"),
            REPORTED: Wait(nb, answer_frist(IFTSTA[21010])),
            _GIVEN_UP: Wait(nb, answer_frist(IFTSTA[21009])),
        },
    )
