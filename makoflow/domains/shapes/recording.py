"""Meter values are stored once: in the events of their locations, and not in those of the process."""

from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from makoflow.domains.locations.records import Values
from makoflow.formats.messages.mscons import Mscons
from makoflow.process_ids import LOCATION, ProcessId

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play


def recorded(message: Any) -> Any:
    """What the process's event keeps of a message."""
    if not isinstance(message, Mscons):
        return message
    # Values without a location have nowhere else to go.
    rest = [replace(each, register=[]) if each.meldepunkt else each for each in message.lokationen]
    return replace(message, lokationen=rest)


def keep_values(play: "Play", message: Any, *, sent: bool) -> None:
    context = play.context
    for each in message.lokationen if isinstance(message, Mscons) else ():
        if each.meldepunkt:
            values = Values(replace(message, lokationen=[each]), context.process, context.partner, sent)
            play.decision.tell(ProcessId.of_location(context.party, each.meldepunkt), LOCATION, values)
