"""What an event keeps of a message."""

from typing import Any

from msgspec.structs import replace

from makoflow.formats.messages.mscons import Mscons


def recorded(message: Any) -> Any:
    """Meter values are stored once, in the events of their locations."""
    if isinstance(message, Mscons):
        return replace(message, lokationen=[replace(each, register=[]) for each in message.lokationen])
    return message
