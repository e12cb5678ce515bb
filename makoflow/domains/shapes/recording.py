"""Meter values are stored once: in the events of their locations, and not in those of the process."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from makoflow.domains.locations.records import Values
from makoflow.formats.messages.mscons import Mscons
from makoflow.process_ids import LOCATION, ProcessId

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play

_BALANCING = frozenset({13003, 13005, 13010, 13011, 13012, 13020, 13021, 13022, 13023, 13026})
"""Sums, profiles, weather and Ausfallarbeit. No meter has read these, so they stay with their process."""


def _is_metered(message: Any) -> bool:
    return isinstance(message, Mscons) and message.pid not in _BALANCING


def recorded(message: Any) -> Any:
    """What the process's event keeps of a message."""
    if not _is_metered(message):
        return message
    # Values without a location have nowhere else to go.
    rest = [replace(each, register=[]) if each.meldepunkt else each for each in message.lokationen]
    return replace(message, lokationen=rest)


def keep_values(play: Play, message: Any, *, sent: bool) -> None:
    context = play.context
    for each in message.lokationen if _is_metered(message) else ():
        if each.meldepunkt:
            values = Values(replace(message, lokationen=[each]), context.process, context.partner, sent)
            play.decision.tell(ProcessId.of_location(context.party, each.meldepunkt), LOCATION, values)
