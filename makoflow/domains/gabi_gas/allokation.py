"""Allocation: one process on each side for a gas day and a key, or for a Clearingnummer."""

from collections.abc import Callable
from datetime import date, datetime

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.gabi_gas import versions
from makoflow.domains.gabi_gas.keys import Enter, Keyed, Withdraw, rearmed
from makoflow.domains.gabi_gas.versions import VersionAdded, VersionRefused
from makoflow.domains.shapes.chart import NEW, WAIVED
from makoflow.domains.shapes.versions import Versions
from makoflow.formats.dvgw.cases import CASES
from makoflow.formats.dvgw.fields import Dvgw
from makoflow.formats.dvgw.quantities import key_of
from makoflow.fristen.calendar import DAY
from makoflow.process_ids import ProcessId
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Waiting, Workflow, record

EXPECTED, OVERDUE = "expected", "overdue"
PRELIMINARY, ALLOCATED, CORRECTED = "preliminary", "allocated", "corrected"
ALLOCATION_DUE = Deadline("allocation", by_clock=True)

_STATUSES = (PRELIMINARY, ALLOCATED, CORRECTED)
_STAGES = {"X4G": 1, "X1G": 2, "X3G": 2, "X5G": 2, "XBG": 2, "X2G": 3, "X6G": 3, "X7G": 3}
FRISTEN: dict[int, Callable[[Context, date], datetime]] = {
    **dict.fromkeys((70001, 70013, 70022), lambda context, day: context.settings.slp_allocation(day)),
    70005: lambda context, day: context.settings.rlm_allocation(day),
    **dict.fromkeys(
        (70006, 70007), lambda context, day: context.settings.monthly_sums(day, context.calendar)
    ),
    **dict.fromkeys(
        (70015, 70016, 70017),
        lambda context, day: context.settings.final_rlm_allocation(day, context.calendar),
    ),
}
_FINAL_AFTER_INTRADAY = {70004: 70005, 70014: 70015}
_EVERY_DAY = (70001, 70005, 70013, 70015, 70022)


class Expected(Struct, frozen=True):
    pid: int
    due: datetime
    own: bool
    """It is we who owe it."""
    location: str | None = None
    missed: bool = False


class Lapse(Struct, frozen=True): ...


class AllocationMissed(Struct, frozen=True):
    pid: int


class Waive(Struct, frozen=True):
    text: str | None = None


class Allocation(Struct, frozen=True):
    versions: Versions = Versions()
    expected: tuple[Expected, ...] = ()
    """Those that were met stay, since the partner may yet refuse what met them."""
    location: str | None = None

    def meets(self, pid: int) -> bool:
        """A higher stage stands in for it. Another PID of its own stage, as X6G is to X7G, does not."""
        return versions.stage_reached(self.versions) > _stage(pid) or versions.has_pid(self.versions, pid)

    @property
    def lacking(self) -> list[Expected]:
        return sorted((each for each in self.expected if not self.meets(each.pid)), key=lambda each: each.due)

    @property
    def due(self) -> datetime | None:
        return next((each.due for each in self.lacking if not each.missed), None)

    @property
    def status(self) -> str:
        if any(each.missed for each in self.lacking):
            return OVERDUE
        if self.versions.items:
            return self.versions.status
        return EXPECTED if self.expected else WAIVED if self.location else NEW


Command = Enter | Withdraw | Expected | Lapse | Waive
Event = VersionAdded | VersionRefused | Expected | AllocationMissed | Waive


def _stage(pid: int) -> int:
    return _STAGES[CASES[pid].category]


class Allokation(Keyed, Workflow[Allocation, Command, Event]):
    """Every version of one gas day's allocation, or of a clearing case. One that is missing is overdue."""

    name = key_kind = "allokation"
    roles = ("NB", "MGV", "BKV")
    initial = Allocation()
    calls = {"waive": Waive}
    deadlines = (ALLOCATION_DUE,)
    shape = "G"
    moves = {
        (NEW, EXPECTED): "the day before is allocated",
        (NEW, PRELIMINARY): "X4G",
        **{(each, ALLOCATED): "X1G X3G X5G XBG" for each in (NEW, EXPECTED, PRELIMINARY, OVERDUE)},
        (ALLOCATED, CORRECTED): "X2G X6G X7G",
        (CORRECTED, CORRECTED): "X2G X6G X7G",
        (EXPECTED, OVERDUE): "silence",
        (PRELIMINARY, OVERDUE): "silence",
        (OVERDUE, WAIVED): "waive",
    }

    @staticmethod
    def handle(state: Allocation, command: Command, context: Context) -> Decision[Event]:
        return rearmed(_decide(state, command, context), ALLOCATION_DUE, state, Allokation.apply)

    @staticmethod
    def apply(state: Allocation, event: Event) -> Allocation:
        match event:
            case Expected():
                return replace(state, expected=(*state.expected, event), location=event.location)
            case AllocationMissed(pid):
                marked = (replace(each, missed=True) if each.pid == pid else each for each in state.expected)
                return replace(state, expected=tuple(marked))
            case Waive():
                return replace(state, expected=())
        kept = versions.after(state.versions, event)
        return replace(state, versions=kept, location=kept.location)

    @staticmethod
    def frist(message: Dvgw, context: Context) -> datetime | None:
        return FRISTEN[message.pid](context, message.gastag) if message.pid in FRISTEN else None

    @staticmethod
    def on_deadline(state: Allocation, deadline: Deadline) -> Lapse:
        return Lapse()

    @staticmethod
    def location(state: Allocation) -> str | None:
        return state.location

    @staticmethod
    def waiting(state: Allocation) -> Waiting | None:
        if not (lacking := state.lacking):
            return None
        if lacking[0].own:
            return Waiting("erp", ("waive",))
        return Waiting("partner", tuple(str(each.pid) for each in lacking))


def _decide(state: Allocation, command: Command, context: Context) -> Decision[Event]:
    match command:
        case Enter(message):
            return _enter(state, message, context)
        case Withdraw(nummer):
            return record(versions.refused(state.versions, nummer))
        case Expected():
            return record(*_if_news(state, command))
        case Lapse():
            lapsed = (each for each in state.lacking if not each.missed and each.due <= context.at)
            return record(*(AllocationMissed(each.pid) for each in lapsed))
        case Waive() if state.lacking:
            return record(command)
    raise NotAllowed(command, state)


def _enter(state: Allocation, message: Dvgw, context: Context) -> Decision[Event]:
    pid, own = message.pid or 0, ProcessId.parse(context.process).issuer == "own"
    event = versions.added(state.versions, message, _stage(pid), _STATUSES[_stage(pid) - 1], context)

    def expected(pid: int, day: date) -> Expected:
        return Expected(pid, FRISTEN[pid](context, day), own, event.location)

    if final := _FINAL_AFTER_INTRADAY.get(pid):
        return record(event, *_if_news(state, expected(final, message.gastag)))
    decision = record(event)
    if pid in _EVERY_DAY and not state.meets(pid) and context.settings.expect_next_day:
        following = expected(pid, day := message.gastag + DAY)
        # Whoever sends old days afterwards sets off no alert for each.
        if following.due > context.at:
            key = key_of(message, message.positionen[0], day)
            decision.tell(Allokation.process(context, key, own=own), Allokation.name, following)
    return decision


def _if_news(state: Allocation, expected: Expected) -> list[Expected]:
    is_known = any(each.pid == expected.pid for each in state.expected)
    return [] if is_known or state.meets(expected.pid) else [expected]
