"""What the manual says of a workflow. No family is imported here, so the gateway may know these types."""

from typing import Any, Literal, Protocol

from msgspec import Struct

Meaning = Literal["yes", "no", "other"]


class Summary(Struct, frozen=True, kw_only=True):
    name: str
    family: str
    pids: list[str]
    """Those that it sends and receives. One that is no row says what it sends by being `Described`."""
    sends: list[str]
    receives: list[str]
    roles: list[str]
    sparten: list[str]
    shape: str | None
    calls: list[str]


class Field(Struct, frozen=True):
    name: str
    required: bool
    """It is always in the message. What the process knows is filled in."""
    codes: list[str] = []


class CallMessage(Struct, frozen=True, kw_only=True):
    """One that a call can send."""

    pid: str | None
    """None for a call that sends nothing in this process."""
    codes: dict[str, list[str]] = {}
    """By decision tree. A tree without codes is one whose codes are not checked."""
    meanings: dict[str, dict[str, Meaning]] = {}
    """By tree and code: whether it consents, refuses or does neither."""
    fields: list[Field]
    example: dict[str, Any] = {}
    """A body for the call. Its values are made up. An answer's leaves out what the process knows."""


class Workflow(Summary, frozen=True, kw_only=True):
    messages: dict[str, list[CallMessage]]
    """By call."""


class Manual(Protocol):
    def summaries(self) -> list[Summary]: ...

    def workflow(self, name: str) -> Workflow:
        """By the rules that are in force today. Raises `workflow_unknown`."""
        ...
