"""What one event adds to the totals. It goes by the envelope, so it knows no family."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from makoflow.clock import micros
from makoflow.formats.redispatch.forms import ACKNOWLEDGEMENT
from makoflow.processors.records import Event
from makoflow.reports import Delivered

Side = Literal["own", "partner"]

_MINUTE, _HOUR, _DAY = 60, 3600, 86400
BUCKET_SECONDS = (
    1,
    10,
    *(_MINUTE * count for count in (1, 3, 15, 30)),
    *(_HOUR * count for count in (1, 2, 4, 8, 12)),
    *(_DAY * count for count in (1, 2, 3, 5, 7, 10, 14, 30, 60)),
)
"""The histogram's upper bounds, inclusive. One more bucket holds the rest."""

# The cells of a total. Those from `FIRST_BUCKET` on are the histogram.
PROCESSES, MISSED, SILENT, MICROS, FIRST_BUCKET = range(5)

_ACKNOWLEDGEMENTS = ("APERAK", "CONTRL", ACKNOWLEDGEMENT.root)
_MAX_TURNS = 4


class InState(Struct, frozen=True, array_like=True, tag="state"):
    tenant: str
    workflow: str
    status: str


class Answering(Struct, frozen=True, array_like=True, tag="answers"):
    tenant: str
    partner: str
    pid: str | None
    by: Side


Subject = InState | Answering


class Turn(Struct, array_like=True):
    """One side owes the next message. Times are microseconds."""

    by: Side
    pid: str | None
    since: int
    expects: Sequence[str] = ()
    due: int | None = None
    reminder: bool = False
    delivered: bool = False
    missed: int | None = None
    """The due time that it has let pass."""


class Tracked(Struct, array_like=True):
    """What must be remembered of a process."""

    state: InState | None = None
    message: str | None = None
    """Its latest business message."""
    turns: list[Turn] = []
    """The last one is the present one. A Stornierung, say, lies on top of the request that it cancels."""
    idle_since: int | None = None
    """A decision names what it sent only in its last event, so the turns outlast the wait by that instant."""


def count(process: Tracked, partner: str, kind: str, event: Event) -> dict[Subject, Counter[int]]:
    """Moves `process` past the event, whose class is named `kind` and whose body is a dict."""
    step = _Step(process, partner, event)
    step.change_state()
    if kind == Delivered.__name__:
        step.deliver(event.body["message"])
    if event.cause.startswith("deadline "):
        step.lapse()
    else:
        step.answer()
    step.wait()
    return {subject: cells for subject, cells in step.changes.items() if cells}


def _business(*names: str | None) -> str | None:
    return next((name for name in names if name and not name.startswith(_ACKNOWLEDGEMENTS)), None)


class _Step:
    def __init__(self, process: Tracked, partner: str, event: Event) -> None:
        self.changes: defaultdict[Subject, Counter[int]] = defaultdict(Counter)
        self._process = process
        self._partner = partner
        self._event = event
        self._at = micros(event.at)
        self._received, self._sent = _business(event.received), _business(*event.sent)
        self._waits_for: Side | None = None
        self._expects: Sequence[str] = ()
        if event.waiting:
            self._waits_for = "partner" if event.waiting.on == "partner" else "own"
            self._expects = tuple(event.waiting.expects)
        if process.idle_since not in (None, self._at):
            process.turns = []
        self._turns = process.turns

    def _cells(self, turn: Turn) -> Counter[int]:
        return self.changes[Answering(self._event.tenant, self._partner, turn.pid, turn.by)]

    def _goes_on(self, turn: Turn) -> bool:
        return turn.by == self._waits_for and tuple(turn.expects) == self._expects

    def change_state(self) -> None:
        event, before = self._event, self._process.state
        if (state := InState(event.tenant, event.workflow, event.status)) != before:
            if before:
                self.changes[before][PROCESSES] -= 1
            self.changes[state][PROCESSES] += 1
            self._process.state = state

    def deliver(self, pid: str) -> None:
        """The partner's time runs from its receipt."""
        for turn in self._turns:
            if turn.by == "partner" and turn.pid == pid and not turn.delivered:
                turn.since, turn.delivered = self._at, True

    def lapse(self) -> None:
        if not (turn := next((each for each in self._turns if each.due == self._at), None)):
            return
        is_over = self._waits_for is None or (turn is self._turns[-1] and turn.by != self._waits_for)
        # A deadline after which the same wait runs on to a later one was a timer.
        is_frist = is_over or self._event.due is None or self._event.status == "overdue"
        if is_frist and not turn.reminder:
            self._cells(turn)[MISSED] += turn.missed is None
            self._cells(turn)[SILENT] += is_over
            turn.missed = turn.missed or self._at
        if is_over:
            self._turns.remove(turn)

    def answer(self) -> None:
        if not (turn := next(filter(self._is_answered, reversed(self._turns)), None)):
            return
        self._turns.remove(turn)
        cells, taken = self._cells(turn), max(0, self._at - turn.since)
        if turn.pid:  # else it is the first message, which answers nothing
            cells[MICROS] += taken
            cells[FIRST_BUCKET + bisect_left(BUCKET_SECONDS, taken / 1e6)] += 1
        if turn.missed and self._at <= turn.missed:
            # It was punctual, and still in the backlog when the clock escalated.
            cells[MISSED] -= 1

    def _is_answered(self, turn: Turn) -> bool:
        if turn.by == "own":
            return bool(self._sent) and not self._goes_on(turn)
        ends_the_wait = self._waits_for is None and turn is self._turns[-1]
        return bool(self._received) and (self._received in turn.expects or not turn.expects or ends_the_wait)

    def wait(self) -> None:
        process, turns, event = self._process, self._turns, self._event
        exchanged = self._sent or self._received
        process.message = exchanged or process.message
        process.idle_since = None if event.waiting else self._at
        if not (event.waiting and self._waits_for):
            return
        if resumed := [index for index, turn in enumerate(turns) if self._goes_on(turn)]:
            del turns[resumed[-1] + 1 :]
        elif exchanged or not turns or turns[-1].by != self._waits_for:
            turns.append(Turn(self._waits_for, process.message, self._at))
            del turns[:-_MAX_TURNS]
        turn = turns[-1]
        if self._sent and turn.by == "partner" and turn.since == self._at:
            turn.pid = self._sent
        turn.expects, turn.reminder = self._expects, event.waiting.reminder
        turn.due = micros(event.due) if event.due else None
