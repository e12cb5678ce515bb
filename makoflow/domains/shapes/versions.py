"""Shape G: versions under one key, each with its own status.

`Versions` is the state, for any workflow that keeps one key. Where a message is a process of its own, make
that a row and wrap it in `versioned`: each side then enters the message in the `register` of its key.
"""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, ClassVar, Literal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.shapes.chart import FAILED, NEW, Move, Row, roles_of
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Note, Staged
from makoflow.formats.values import to_the_minute
from makoflow.formats.vocabulary import Nachricht
from makoflow.fristen import Sparte
from makoflow.process_ids import ProcessId
from makoflow.workflow import START, Context, Decision, Workflow, record

Fault = Literal["repeated", "lower"]

MOST_KEPT = 100
"""Beyond these, the oldest version whose status a later one also has is left to the events."""

_FACT = "version of "


class Version(Struct, frozen=True, kw_only=True):
    id: str
    status: str
    at: datetime
    """When it was received or sent."""
    check: str | None = None


class Added(Struct, frozen=True, kw_only=True):
    """A new version. A subclass adds its values, which the state does not keep."""

    version: str
    """A later version's sorts higher, as those of `version_at` do."""
    status: str
    location: str | None = None
    at: datetime | None = None
    """This and the next are filled in by `versioned`."""
    process: str | None = None


Entry = tuple[Sequence[object], Added]
"""The parts of a key, and a version under it."""


class SetAside(Struct, frozen=True, kw_only=True):
    """A version that does not count."""

    version: str
    reason: str
    process: str | None = None


class StatusChanged(Struct, frozen=True, kw_only=True):
    version: str
    status: str


class Checked(Struct, frozen=True, kw_only=True):
    """A verdict on a version, which leaves its status alone."""

    version: str
    check: str | None


class Versions(Struct, frozen=True):
    items: tuple[Version, ...] = ()
    """From the lowest to the highest."""
    location: str | None = None

    @property
    def latest(self) -> Version | None:
        """The highest that the partner has not refused."""
        return next((each for each in reversed(self.items) if each.status != FAILED), None)

    @property
    def status(self) -> str:
        return self.latest.status if self.latest else FAILED if self.items else NEW

    def find(self, version: str) -> Version | None:
        return next((each for each in self.items if each.id == version), None)

    def highest(self, *statuses: str) -> Version | None:
        return next((each for each in reversed(self.items) if each.status in statuses), None)

    def fault(self, version: str, at: datetime) -> Fault | None:
        """Receipt decides: a higher version that has only overtaken it in a backlog does not count."""
        counted = [each for each in self.items if each.status != FAILED]
        if any(each.id == version for each in counted):
            return "repeated"
        return "lower" if any(each.id > version and each.at < at for each in counted) else None

    def next_at(self, now: datetime) -> datetime:
        """The time for a new version of ours: `now` to the second, or else just above the highest."""
        now = now.astimezone(UTC).replace(microsecond=0)
        if not self.items:
            return now
        return max(now, datetime.fromisoformat(self.items[-1].id) + timedelta(seconds=1))

    def after(self, event: object) -> Versions:
        match event:
            case Added(at=datetime() as at):
                new = Version(id=event.version, status=event.status, at=at)
                items = sorted((*(each for each in self.items if each.id != new.id), new), key=_id)
                return Versions(_trimmed(items), self.location or event.location)
            case StatusChanged():
                return self._changed(event.version, status=event.status)
            case Checked():
                return self._changed(event.version, check=event.check)
        return self

    def _changed(self, version: str, **changes: str | None) -> Versions:
        items = (replace(each, **changes) if each.id == version else each for each in self.items)
        return replace(self, items=tuple(items))


def _id(version: Version) -> str:
    return version.id


def _trimmed(items: list[Version]) -> tuple[Version, ...]:
    if len(items) > MOST_KEPT:
        highest = {each.status: each for each in items}
        items.remove(next((each for each in items if highest[each.status] is not each), items[0]))
    return tuple(items)


def version_at(instant: datetime) -> str:
    """The version that is a time, such as `2027-01-06T09:00:00Z`."""
    return f"{instant.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"


class Register(Workflow[Versions, Any, Any]):
    """The versions that one party has sent to or received from another under one key."""

    initial = Versions()
    entries: ClassVar[tuple[type[Added], ...]]

    @staticmethod
    def handle(state: Versions, command: Added | StatusChanged, context: Context) -> Decision[Any]:
        if isinstance(command, StatusChanged):
            known = state.find(command.version)
            return record(command) if known and known.status != command.status else record()
        if not (fault := state.fault(command.version, context.at)):
            return record(command)
        decision = record(SetAside(version=command.version, reason=fault, process=command.process))
        if command.process:
            decision.tell(ProcessId.parse(command.process), None, Disregard(context.process, fault))
        return decision

    @staticmethod
    def apply(state: Versions, event: Any) -> Versions:
        return state.after(event)

    @staticmethod
    def location(state: Versions) -> str | None:
        return state.location

    @classmethod
    @cache
    def types(cls) -> tuple[tuple[Any, ...], ...]:
        return (Versions,), (*cls.entries, StatusChanged), (*cls.entries, StatusChanged, SetAside)


class Disregard(Struct, frozen=True):
    """A register has set the process's version aside."""

    register: str
    reason: str


class _Entering(Play):
    commands = (Disregard,)

    def hear(self, command: Disregard) -> None:
        reference = ProcessId.parse(command.register).reference
        self.record(Note(f"its version of {reference} is set aside as {command.reason}"))
        if _FACT + reference in self.facts:
            # What becomes of this process says nothing of the version that counts.
            self.record(Staged(self.state.detail, {_FACT + reference: ""}))


def register(
    name: str, roles: str, *entries: type[Added], sparten: Sequence[Sparte] = ("strom", "gas")
) -> type[Register]:
    """A workflow for the family. `entries` are the subclasses of `Added` that it records, if any."""
    members = {"name": name, "roles": roles_of(roles), "entries": entries or (Added,), "sparten": sparten}
    return type(name, (Register,), members)


def register_of(context: Context, workflow: type[Register], reference: str, *, own: bool) -> ProcessId:
    """`own` is that of the versions which we send."""
    kind = workflow.name.replace("-", "_")
    return ProcessId(context.party, context.partner, "own" if own else "partner", kind, reference)


def versioned(row: Row, into: type[Register], entries: Callable[[Any], Iterable[Entry]]) -> Row:
    """`entries` yields each key and version in the row's opening message, which has its `datum` by then.

    The row has no `plays` of its own. Any later phase of the process becomes the status of those versions:
    `failed` after a negative acknowledgement, and such as `accepted` where the row has an answer.
    """
    first = row.step(START).to or NEW
    is_answered = any(not step.opens for step in row.steps)

    def enter(play: Play, move: Move) -> None:
        context, own = play.context, play.side == 0
        if move.step and move.step.opens:
            facts, message = {}, move.message
            if isinstance(message, Nachricht) and not message.datum:
                message = replace(message, datum=to_the_minute(context.at))
            for key, entry in entries(message):
                reference = "_".join(str(part) for part in key if part is not None)
                facts[_FACT + reference] = entry.version
                entry = replace(entry, at=context.at, process=context.process)
                play.decision.tell(register_of(context, into, reference, own=own), into.name, entry)
            if own or is_answered:
                play.record(Staged(None, facts))
        elif play.state.phase != move.before:
            for name, version in play.facts.items():
                if name.startswith(_FACT) and version:
                    changed = StatusChanged(version=version, status=play.state.phase)
                    play.decision.tell(register_of(context, into, name[len(_FACT) :], own=own), None, changed)

    plays = _Entering, _Entering
    return replace(row, shape="G", effects=(*row.effects, enter), keeps=(*row.keeps, first), plays=plays)
