"""How an inbound message finds its process."""

from collections.abc import Callable
from datetime import date
from typing import Any, Literal

from msgspec import Struct

from makoflow.formats import Declaration
from makoflow.process_ids import VORGANG, Issuer

Role = Literal[
    "LF", "NB", "ÜNB", "MSB", "BKV", "BIKO", "MGV", "TK", "KN", "ESA", "LPB", "BTR", "EIV", "DP", "RB",
]  # fmt: skip


class Check(Struct, frozen=True, kw_only=True):
    """What the receiver's stock must bear out."""

    location: str
    since: date
    assigned: bool
    """Sender and receiver are assigned to the location, in one of these roles, on some day `since` then."""
    senders: tuple[str, ...] = ()
    receivers: tuple[str, ...] = ()


class Route(Struct, frozen=True, kw_only=True):
    """With `key`, the message goes to the process under that reference. Without, it opens a process.

    Where both kinds of route take a message, it opens a process only if its key leads nowhere.
    """

    message: Declaration[Any]
    when: Callable[[Any], object] | None = None
    key: Callable[[Any], str | None] | None = None
    kind: str = VORGANG
    issuer: Issuer = "own"
    senders: tuple[Role, ...] = ()
    """A partner whose roles are configured must have one of these."""
    receivers: tuple[Role, ...] = ()
    """If only some of the workflow's roles take this message."""
    check: Callable[[Any, date], Check | None] | None = None
    """Given the day of receipt. It applies once the party has imported its stock."""

    @classmethod
    def of(cls, received: Route | Declaration[Any]) -> Route:
        if isinstance(received, Route):
            return received
        if found_by := received.found_by:
            return cls(message=received, key=lambda message: str(getattr(message, found_by)), kind=found_by)
        return cls(message=received)

    @property
    def opens(self) -> bool:
        return not (self.key or self.message.is_answer)


class DocumentRoute(Struct, frozen=True, kw_only=True):
    """An XML document of these types goes to the process under its own ID, which it opens if need be."""

    types: tuple[str, ...]
    senders: tuple[Role, ...]
    answers: str | None = None
    """Instead it goes to the process of our document of this type, which it quotes as its order."""
