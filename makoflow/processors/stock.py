"""Which parties have imported their stock of locations. Every partition of intake keeps that."""

from collections.abc import Collection

from makoflow.processors.records import INTAKE_STATE
from makoflow.streams.task import Task

_STOCKED = b"l"


def stocked_kinds(task: Task, party: str) -> Collection[str]:
    """The kinds of location, as `identifiers.kind_of` names them, that the party's stock holds."""
    return (task.tables[INTAKE_STATE].get(_STOCKED + party.encode()) or b"").decode().split()
