"""The state, the commands and the events that all shapes share, and how events change the state."""

from datetime import date, datetime
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.shapes.chart import FAILED, NEW, OWED

MAIN, ASIDE = "main", "aside"

_OF_ANY_MESSAGE = (
    "malo", "melo", "tranche", "zaehlpunkt", "meldepunkt", "beginn", "ende", "geplanter_beginn", "termin",
    "verschoben_auf", "code", "tree", "bilanzkreis", "vorgang", "abonnement", "status", "bindefrist",
)  # fmt: skip
_OF_THE_FIRST = (
    "pid", "kategorie", "grund", "ergaenzung", "ende_grund", "ende_fruehestens", "fruehestens",
    "aenderung_zum", "bilanzierungsbeginn", "bilanzierungsende", "uet_anmeldung", "geraeteausbau",
    "ruhende_malo", "bilanzkreis_paket",
    "zahlungsziel", "faellig", "rechnungsbetrag", "rechnungstyp", "storniert", "datum",
    "vorlaeufiger_beginn", "vorlaeufiges_ende",
)  # fmt: skip


class Clock(Struct, frozen=True):
    due: datetime | None = None
    after: str | None = None
    """The PID of ours whose delivery will start it."""
    reminder: bool = False
    overdue: bool = False


class Progress(Struct, frozen=True, kw_only=True):
    phase: str = NEW
    label: str = NEW
    detail: str | None = None
    """A stage within the phase, such as waiting for a third party."""
    location: str | None = None
    facts: dict[str, str] = {}
    """What later messages repeat and Fristen count from, as JSON would spell it."""
    numbers: dict[str, str] = {}
    """Of each step's message."""
    clocks: dict[str, Clock] = {}
    aside: str | None = None
    """The step whose answer is outstanding beside the main line."""
    last: str | None = None
    """The step that led to the phase."""
    held: str | None = None
    """Fields of a message, as JSON."""
    parent: str | None = None

    @property
    def status(self) -> str:
        return "overdue" if any(each.overdue for each in self.clocks.values()) else self.detail or self.label


class Remark(Struct, frozen=True):
    """The body of a call that sends nothing."""

    text: str | None = None


class Act[M: Struct](Struct, frozen=True):
    """An ERP's call."""

    name: str
    message: M
    partner: str | None = None


class Owe[M: Struct](Struct, frozen=True):
    """Another process asks for a message. With `send` it leaves at once, else the ERP completes it."""

    message: M
    parent: str
    send: bool = False
    due: datetime | None = None
    step: str = "start"


class Outcome(Struct, frozen=True):
    """A child's news for its parent."""

    row: str
    process: str
    phase: str
    facts: dict[str, str]


class Note(Struct, frozen=True):
    """As a command, it asks for itself as an event."""

    text: str


class Lapse(Struct, frozen=True):
    deadline: str


class Exchanged[M: Struct](Struct, frozen=True, kw_only=True):
    step: str
    message: M
    number: str | None = None
    phase: str | None = None
    """None if it stays."""
    aside: str | None = None
    clock: Clock | None = None
    late: bool = False


class Sent[M: Struct](Exchanged[M], frozen=True, kw_only=True):
    pass


class Received[M: Struct](Exchanged[M], frozen=True, kw_only=True):
    pass


class Ignored[M: Struct](Struct, frozen=True):
    """A message that changes nothing, such as a second answer."""

    message: M
    reason: str


class Owed[M: Struct](Struct, frozen=True):
    message: M
    parent: str
    due: datetime | None = None


class FristStarted(Struct, frozen=True):
    track: str
    clock: Clock


class FristMissed(Struct, frozen=True):
    """What is owed is still owed, so the process stays open."""

    track: str = MAIN


class Moved(Struct, frozen=True):
    """The phase has changed without a message."""

    phase: str
    reason: str
    clock: Clock | None = None


class Lapsed(Moved, frozen=True):
    pass


class Failed(Struct, frozen=True):
    reason: str
    track: str = MAIN


class Staged(Struct, frozen=True):
    """A stage within the phase has begun or, with no `detail`, ended."""

    detail: str | None
    facts: dict[str, str] = {}


def advance(state: Progress, event: Any, holds: tuple[str, ...] = ()) -> Progress:
    """`holds` is that of a message's step."""
    match event:
        case Exchanged():
            return _exchanged(state, event, holds)
        case Owed(message, parent, due):
            clocks = {MAIN: Clock(due)} if due else {}
            location, held = location_of(message), held_of(message, ("*",))
            return replace(state, phase=OWED, location=location, held=held, parent=parent, clocks=clocks)
        case FristStarted(track, clock):
            return replace(state, clocks=state.clocks | {track: clock})
        case FristMissed(track):
            return replace(state, clocks=state.clocks | {track: replace(state.clocks[track], overdue=True)})
        case Moved(phase, _, clock):
            return replace(state, phase=phase, detail=None, clocks=_with(state.clocks, MAIN, clock))
        case Failed(_, "aside"):
            return replace(state, aside=None, clocks=_with(state.clocks, ASIDE, None))
        case Failed():
            return replace(state, phase=FAILED, detail=None, clocks=_with(state.clocks, MAIN, None))
        case Staged(detail, facts):
            location = state.location or facts.get("location")
            return replace(state, detail=detail, facts=state.facts | facts, location=location)
    return state


def _exchanged(state: Progress, event: Exchanged[Any], holds: tuple[str, ...]) -> Progress:
    message, clocks = event.message, state.clocks
    changes: dict[str, Any] = {"facts": facts_after(state, message, aside=bool(event.aside))}
    if event.number:
        changes["numbers"] = state.numbers | {event.step: event.number}
    if event.aside:
        opens = event.aside == "opens"
        changes["aside"] = event.step if opens else None
        clocks = _with(clocks, ASIDE, event.clock if opens else None)
    if event.phase:
        changes |= {"phase": event.phase, "detail": None, "last": event.step}
        clocks = _with(clocks, MAIN, event.clock)
    if holds:
        changes["held"] = held_of(message, holds)
    return replace(state, location=state.location or location_of(message), clocks=clocks, **changes)


def _with(clocks: dict[str, Clock], track: str, clock: Clock | None) -> dict[str, Clock]:
    return (
        clocks | {track: clock} if clock else {name: each for name, each in clocks.items() if name != track}
    )


def facts_after(state: Progress, message: Struct, *, aside: bool = False) -> dict[str, str]:
    is_first = state.phase in (NEW, OWED)
    found = {
        name: value.isoformat() if isinstance(value, date) else str(value)
        for name in _fact_names(type(message), is_first or aside)
        if (value := getattr(message, name)) is not None
    }
    return found | state.facts if aside else state.facts | found


@cache
def _fact_names(struct: type[Struct], all_of_them: bool) -> tuple[str, ...]:
    return tuple(name for name in _OF_ANY_MESSAGE + _OF_THE_FIRST * all_of_them if hasattr(struct, name))


def location_of(message: Struct) -> str | None:
    return getattr(message, "location", None)


def key_of(message: Struct) -> str | None:
    """The ID by which a message that quotes nothing finds its process."""
    return getattr(message, "melo", None) or getattr(message, "meldepunkt", None) or location_of(message)


def held_of(message: Struct, names: tuple[str, ...]) -> str:
    names = message.__struct_fields__ if names == ("*",) else names
    given = {name: value for name in names if (value := getattr(message, name)) not in (None, [])}
    return msgspec.json.encode(given).decode()
