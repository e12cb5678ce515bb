"""Keeps a process's deadlines and correlation keys in line with its state."""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from makoflow.domains.shapes.records import ASIDE, MAIN, Progress
from makoflow.workflow import Deadline

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play

FRIST = Deadline("antwort", by_clock=True)
FINAL = Deadline("antwort-final")
ASIDE_FRIST = Deadline("storno", by_clock=True)
TIMER = Deadline("timer")
DEADLINES = (FRIST, FINAL, ASIDE_FRIST, TIMER)

_LATEST = datetime(2999, 1, 1, tzinfo=UTC)


def arm(play: Play, before: Progress) -> None:
    for track, deadlines in ((MAIN, (FRIST, FINAL)), (ASIDE, (ASIDE_FRIST,))):
        clock = play.state.clocks.get(track)
        if clock is not before.clocks.get(track):
            if track in before.clocks:
                play.decision.cancel(*deadlines)
            if clock and clock.due and not clock.overdue:
                wake(play, deadlines[track == MAIN and _ends_silence(play)], clock.due)


def wake(play: Play, deadline: Deadline, due: datetime) -> None:
    """A partner's date may lie anywhere."""
    play.decision.wake(deadline, min(max(due, play.context.at + timedelta(microseconds=1)), _LATEST))


def claim(play: Play, before: Progress) -> None:
    """Keeps the keys under which the partner's next message will look for its location."""
    if not play.row.has_keys:
        return
    had, has = _keys(play, before), _keys(play, play.state)
    for key in had.keys() - has.keys():
        play.decision.release(*key)
    for key, is_due in has.items():
        if had.get(key) != is_due:
            # Of two processes for one location, the later one to get this far is meant.
            play.decision.claim(*key, seize=is_due)


def _keys(play: Play, state: Progress) -> dict[tuple[str, str], bool]:
    location = next(
        (state.facts[name] for name in ("key", "melo", "meldepunkt") if name in state.facts),
        state.location,
    )
    return {
        (step.found_by, location): state.phase in step.at
        for step in play.row.steps
        if step.found_by and location and step.by != play.side and state.phase in step.at + step.early
    }


def _ends_silence(play: Play) -> bool:
    """Whether this side acts when the main Frist lapses, or only escalates."""
    wait = play.wait()
    if not wait or wait.lapse == "escalate" or play.state.clocks[MAIN].reminder:
        return False
    return not wait.sends or play.row.step(wait.sends).by == play.side
