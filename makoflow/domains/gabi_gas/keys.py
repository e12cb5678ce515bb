"""What the workflows with one process for each key have in common."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import reduce
from typing import Any, ClassVar

from msgspec import Struct

from makoflow.domains.shapes.described import Described
from makoflow.formats.dvgw.fields import Dvgw
from makoflow.fristen import Sparte
from makoflow.process_ids import ProcessId
from makoflow.workflow import Context, Deadline, Decision


class Enter(Struct, frozen=True):
    """The key's part of a message."""

    message: Dvgw


class Withdraw(Struct, frozen=True):
    """The partner has refused that message."""

    nummer: str


class Keyed(Described):
    name: ClassVar[str]
    key_kind: ClassVar[str]
    sparten: ClassVar[Sequence[Sparte]] = ("gas",)

    @classmethod
    def process(cls, context: Context, key: str, *, own: bool) -> ProcessId:
        """`own` is that of the messages which we send."""
        return ProcessId(context.party, context.partner, "own" if own else "partner", cls.key_kind, key)

    @staticmethod
    def frist(message: Dvgw, context: Context) -> datetime | None:
        """When the partner must have a message that we send."""
        return None


def rearmed(
    decision: Decision[Any], deadline: Deadline, state: Any, apply: Callable[..., Any]
) -> Decision[Any]:
    """Has the deadline follow the state's `due`."""
    if (due := reduce(apply, decision.events, state).due) == state.due:
        return decision
    return decision.wake(deadline, due) if due else decision.cancel(deadline)
