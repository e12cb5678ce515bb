"""A process as data: the messages that its two sides exchange, and the Fristen between them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct, field

from makoflow.formats import Declaration
from makoflow.fristen import Sparte
from makoflow.routes import Role

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play
    from makoflow.domains.shapes.records import Progress

Side = Literal[0, 1]
INITIATOR: Side = 0
ANSWERER: Side = 1

Policy = Literal["escalate", "consent", "impose", "fail"]
Verdict = Literal["yes", "no"]
Trees = Callable[["Play"], Sequence[str]]

NEW, OWED, WAIVED = "new", "owed", "waived"
REQUESTED, ACCEPTED, REJECTED = "requested", "accepted", "rejected"
CANCELLED, FAILED, CLOSED_BY_HAND = "cancelled", "failed", "closed_by_hand"

_ROLES: Mapping[str, Role] = {
    **dict.fromkeys(("LFN", "LFA", "LFZ", "E/G"), "LF"),
    **dict.fromkeys(("MSBN", "MSBA", "gMSB", "wMSB"), "MSB"),
    **dict.fromkeys(("ANB", "aNB"), "NB"),
}


def roles_of(labels: str) -> tuple[Role, ...]:
    """`"LFN NB"` gives the market roles LF and NB."""
    roles: Any = dict.fromkeys(_ROLES.get(label, label) for label in labels.split())
    return tuple(roles)


class Frist(Struct, frozen=True):
    text: str
    due: Callable[[Play], datetime | None]
    """Counted from the context's time. None if no Frist is known."""
    source: str | None = None


class Step(Struct, frozen=True, kw_only=True):
    """One message. Its sender's ERP makes the call `name`."""

    name: str
    by: Side
    message: Declaration[Any]
    at: tuple[str, ...]
    """The phases in which it may be sent."""
    to: str | None = None
    early: tuple[str, ...] = ()
    """Further phases in which it is taken, because it may overtake the message before it."""
    quotes: tuple[str, str] | None = None
    """The field that holds the number of an earlier step's message, and that step's name."""
    found_by: str | None = None
    """The kind of key under which it finds the process by its location, if it quotes nothing."""
    key: Callable[[Any], str | None] | None = None
    """The process's reference, if it is more than the quoted number."""
    relayed: bool = False
    """It arrives through another process."""
    aside: Literal["opens", "closes"] | None = None
    """A request and its answer that leave the phase alone, unless the answer has a `to`."""
    too_late: Mapping[str, str] = {}
    """The fields with which this refusal goes out unasked, once the aside's request can no longer be met."""
    when: Callable[[Any], object] | None = None
    """Tells the message from others of its PID."""
    only_if: Callable[[Mapping[str, str]], object] | None = None
    """A condition on the process's facts."""
    verdict: Verdict | None = None
    trees: Trees | None = None
    """The decision trees that apply, where the PID and the Sparte leave several."""
    defaults: Mapping[str, Any] = {}
    repeats: tuple[str, ...] | None = None
    """The facts that it repeats as far as its AHB has them, if not those usual for its type."""
    holds: tuple[str, ...] = ()
    """Fields that are kept for a later step that `resumes`; "*" is all."""
    resumes: bool = False
    after_frist: bool = False
    """The ERP may send it only once the Frist has lapsed."""
    takes: type[Struct] | None = None
    builds: Callable[[Play, Any], Any] | None = None
    """Makes the message from the ERP's call, which is of the type `takes` or else of the message's."""
    between: tuple[str, str] | None = None
    """Senders and receivers, if they are fewer than the row's."""

    @property
    def opens(self) -> bool:
        return NEW in self.at

    @property
    def body(self) -> type[Struct]:
        return self.takes or self.message.struct


class Wait(Struct, frozen=True):
    """Whose turn it is in a phase, until when, and what silence means."""

    of: Side
    frist: Frist
    lapse: Policy = "escalate"
    to: str | None = None
    sends: str | None = None
    """The step with which the waiting side ends the silence."""
    optional: bool = False
    """Nothing need come, so the other side does not wait."""


class Move(Struct, frozen=True):
    """What has just happened, for a row's effects."""

    before: str
    step: Step | None = None
    message: Any = None


class Row(Struct, frozen=True, kw_only=True, eq=False, dict=True):
    name: str
    shape: str
    between: tuple[str, str]
    """The roles of initiator and answerer, such as `("LFN", "NB")` or `("NB", "LF MSB")`."""
    steps: tuple[Step, ...]
    waits: Mapping[str, Wait] = {}
    sparten: tuple[Sparte | None, Sparte | None] = (None, None)
    """Of each side. None is either."""
    labels: tuple[Mapping[str, str], Mapping[str, str]] = field(
        default_factory=lambda: ({}, {REQUESTED: "received"})
    )
    """The status that each side shows for a phase, if it is not the phase's name."""
    lead: Callable[[Play, Any, int], datetime | None] | None = None
    """The last instant at which the opening message, of that PID, may be sent."""
    keeps: tuple[str, ...] = ()
    """Phases that end the exchange, but in which the facts are still needed."""
    reports: bool = False
    """A process that opened this one hears of each change of phase."""
    stock: Literal["known", "assigned"] | None = None
    """What the receiver's stock must say of the opening message's location."""
    effects: tuple[Callable[[Play, Move], None], ...] = ()
    plays: tuple[type[Play] | None, type[Play] | None] = (None, None)
    """For a side that does more than the steps say."""

    @cached_property
    def open_phases(self) -> frozenset[str]:
        """In any other, nothing follows and the state shrinks."""
        return frozenset(phase for step in self.steps for phase in step.at + step.early) | {
            *self.waits,
            *self.keeps,
            CLOSED_BY_HAND,
        }

    @cached_property
    def has_keys(self) -> bool:
        return any(step.found_by for step in self.steps)

    def step(self, name: str) -> Step:
        """The first of that name."""
        return next(step for step in self.steps if step.name == name)

    def wait(self, phase: str | None, side: Side) -> Wait | None:
        wait = self.waits.get(phase or "")
        return None if wait and wait.optional and wait.of != side else wait

    def is_quoted_by_its_sender(self, quoted: Step) -> bool:
        return any(
            step.by == quoted.by and step.quotes and step.quotes[1] == quoted.name for step in self.steps
        )

    def status(self, side: Side, state: Progress) -> str:
        return state.detail or self.labels[side].get(state.phase, state.phase)

    def workflow(self, side: Side) -> str:
        """A side is named after its role if that tells it from the other."""
        first, second = self.between
        if first == second or " " in first + second or self.shape in ("B", "C") or "Ü" in first + second:
            return f"{self.name}-{'receiver' if side else 'sender'}"
        return f"{self.name}-{self.between[side].lower().replace('/', '')}"
