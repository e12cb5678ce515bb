"""What a workflow's author sees. All of it is pure: time arrives in the context, effects leave as values."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, get_args, get_origin

from msgspec import Struct
from msgspec.structs import replace

from makoflow.errors import Refusal, SetupError
from makoflow.formats import Declaration
from makoflow.fristen import Calendar
from makoflow.process_ids import ProcessId

Role = Literal["LF", "NB", "ÜNB", "MSB", "BKV", "BIKO", "MGV", "TK", "KN", "ESA", "LPB", "BTR", "EIV", "DP"]

S = TypeVar("S")
C = TypeVar("C")
E = TypeVar("E")


class Deadline(Struct, frozen=True):
    """Fires once everything received before its due time has been processed, so it may consent or fail.

    With `by_clock` it fires as soon as the time has passed. That is for warnings and escalations
    only: a punctual answer may still be in the backlog.
    """

    label: str
    by_clock: bool = False


class Context(Struct, frozen=True, kw_only=True):
    at: datetime
    """When the command's cause was received, or when its deadline was due. Never the time of processing."""
    process: str
    party: str
    partner: str
    calendar: Calendar
    settings: Any
    """The family's settings."""


class Decision(Struct, Generic[E]):
    """Events and their effects, committed together. An effect without an event is refused."""

    events: Sequence[E] = ()
    messages: tuple[Struct, ...] = ()
    deadlines: tuple[tuple[Deadline, datetime | None], ...] = ()
    keys: tuple[tuple[str, str, bool], ...] = ()
    commands: tuple[tuple[ProcessId, "type[Workflow[Any, Any, Any]]", Struct], ...] = ()

    def send(self, message: Struct) -> Self:
        """Sends a declared message to the process's partner."""
        self.messages += (message,)
        return self

    def wake(self, deadline: Deadline, at: datetime) -> Self:
        """Arms or moves a deadline; `at` is the last punctual instant."""
        self.deadlines += ((deadline, at),)
        return self

    def cancel(self, *deadlines: Deadline) -> Self:
        self.deadlines += tuple([(deadline, None) for deadline in deadlines])
        return self

    def claim(self, field: str, value: str) -> Self:
        """Asks for the partner's messages `found_by` this value. A conflict returns as `KeyTaken`."""
        self.keys += ((field, value, True),)
        return self

    def release(self, field: str, value: str) -> Self:
        self.keys += ((field, value, False),)
        return self

    def tell(self, process: ProcessId, workflow: "type[Workflow[Any, Any, Any]]", command: Struct) -> Self:
        """Sends a command to another process of the same party, and opens that process if need be."""
        self.commands += ((process, workflow, command),)
        return self


def record(*events: Any) -> Decision[Any]:
    """Starts a decision. Without events, nothing happens."""
    return Decision(events)


class Workflow(Generic[S, C, E]):
    """One side of one process. The three type arguments are unions of msgspec structs."""

    name: ClassVar[str]
    role: ClassVar[Role]
    """The market role that a party needs to run this side."""
    initial: ClassVar[Any]
    version: ClassVar[int] = 1
    """Raise it when the states or `apply` change. Snapshots are then folded again from the events."""
    receives: ClassVar[Sequence[Declaration[Any]]] = ()
    """Inbound messages. Each arrives as a command of its declared struct."""
    calls: ClassVar[Mapping[str, type[Struct]]] = {}
    """The ERP's commands by name. The one named "start" opens a process."""
    deadlines: ClassVar[Sequence[Deadline]] = ()
    upcasts: ClassVar[Mapping[type[Struct], Callable[[Any], Any]]] = {}
    """For each retired event type, the function that turns it into its successor."""

    @staticmethod
    def handle(state: S, command: C, context: Context) -> Decision[E]:
        """Decides, or raises a `Refusal`."""
        raise NotImplementedError

    @staticmethod
    def apply(state: S, event: E) -> S:
        raise NotImplementedError

    @staticmethod
    def on_deadline(state: S, deadline: Deadline) -> C | None:
        return None

    @staticmethod
    def location(state: S) -> str | None:
        """The ID under which `GET /v1/processes?location=` finds the process."""
        return None

    @classmethod
    def decide(cls, state: S, command: Any, context: Context) -> Decision[Any]:
        """`handle`, held to the rules. A report is its own first event."""
        is_report = isinstance(command, Report)
        _, commands, events = cls.types()
        if type(command) in commands:
            decision: Decision[Any] = cls.handle(state, command, context)
        elif is_report:
            decision = Decision()
        else:
            raise NotAllowed(command, state)
        if not decision.events and (
            decision.messages or decision.deadlines or decision.keys or decision.commands
        ):
            raise ValueError(f"{cls.name} decided on an effect without an event")
        for event in decision.events:
            if type(event) not in events:
                raise ValueError(f"{type(event).__name__} is not declared as an event of {cls.name}")
        for deadline, due in decision.deadlines:
            if due and not (due.tzinfo and 2000 <= due.year < 3000):
                raise ValueError(f"{deadline.label} needs a time with an offset, in the years 2000 to 2999")
            if deadline not in cls.deadlines:
                raise ValueError(f"{cls.name} does not own the deadline {deadline.label}")
        return replace(decision, events=(command, *decision.events)) if is_report else decision

    @classmethod
    def deadline(cls, label: str) -> Deadline:
        for deadline in cls.deadlines:
            if deadline.label == label:
                return deadline
        raise ValueError(f"{cls.name} does not own the deadline {label}")

    @classmethod
    def fold(cls, state: S, event: Any) -> S:
        """`apply` for a stored event, which may be of a retired type or the engine's own."""
        if isinstance(event, Report):
            return state
        while type(event) in cls.upcasts:
            event = cls.upcasts[type(event)](event)
        return cls.apply(state, event)

    @classmethod
    @cache
    def types(cls) -> tuple[tuple[type[Struct], ...], ...]:
        """The members of its states, commands and events."""
        for base in getattr(cls, "__orig_bases__", ()):
            if get_origin(base) is Workflow:
                return tuple(
                    get_args(arg) if isinstance(arg, UnionType) else (arg,) for arg in get_args(base)
                )
        raise SetupError(
            "catalogue_invalid", f"{cls.__name__} must derive from Workflow[State, Command, Event]"
        )


class Family(Struct, frozen=True, kw_only=True):
    """One family's workflows and PIDs. An entry point names it, in the group `makoflow.families`."""

    name: str
    workflows: Sequence[type[Workflow[Any, Any, Any]]]
    messages: Sequence[Declaration[Any]] = ()
    settings: type[Struct] | None = None
    """The type of `[family.NAME]` in the configuration."""


class NotAllowed(Refusal):
    def __init__(self, command: object, state: object) -> None:
        what = snake_name(type(command).__name__)
        super().__init__("not_allowed", f"{what} is not allowed while the process is {status_of(state)}")


class Report(Struct, frozen=True):
    """News from the machinery. It enters the timeline, and reaches `handle` if it is a command there."""


class Delivered(Report, frozen=True):
    """The partner has given its receipt, at `context.at`. That starts its Frist."""

    message: str


class Undeliverable(Report, frozen=True):
    """The partner's endpoint refused the message for good. It is now a dead letter."""

    message: str
    reason: str


class Acknowledged(Report, frozen=True):
    """A positive APERAK or CONTRL. Neither is a business yes."""

    message: str
    by: Literal["APERAK", "CONTRL"] = "APERAK"


class Unacknowledged(Report, frozen=True):
    """The partner's APERAK (Strom) or CONTRL (Gas) has not come within its window. It may still come."""

    message: str
    awaited: Literal["APERAK", "CONTRL"]


class DeliveryOverdue(Report, frozen=True):
    """An acknowledgement of ours has not reached the partner within its window. It is still being sent."""

    message: str


class Refused(Report, frozen=True):
    """A negative APERAK or CONTRL, or an undeliverable message was discarded. No answer will come.

    For a workflow that does not take it as a command, the engine cancels the deadlines and shows the
    process as `failed` until its next own event.
    """

    message: str
    reason: str


class Duplicated(Report, frozen=True):
    """A CONTRL 26. We never reuse a reference, so the partner has a first copy and refused only a resend."""

    message: str
    reason: str


class KeyTaken(Report, frozen=True):
    field: str
    value: str
    holder: str


REPORTS = (
    Delivered,
    Undeliverable,
    Acknowledged,
    Unacknowledged,
    DeliveryOverdue,
    Refused,
    Duplicated,
    KeyTaken,
)


def status_of(state: object) -> str:
    """The state's `status` attribute if it has one, else its class's name."""
    return getattr(state, "status", None) or snake_name(type(state).__name__)


@cache
def snake_name(name: str) -> str:
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "_", name).lower()
