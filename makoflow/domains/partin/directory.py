"""One stream per own party and partner, with the data that the partner has announced."""

from datetime import datetime
from typing import get_args

from msgspec import Struct

from makoflow.formats.messages import Partin
from makoflow.process_ids import PARTNER, ProcessId
from makoflow.routes import Role
from makoflow.workflow import Context, Decision, Workflow, record


class Entry(Struct, frozen=True):
    valid_from: datetime | None = None
    version: int = 0
    endpoint: str | None = None
    status: str = "active"


class Updated(Struct, frozen=True):
    """A PARTIN is a full record. Only the endpoint outlasts one that brings none."""

    partin: Partin
    valid_from: datetime
    endpoint: str | None


class Outdated(Struct, frozen=True):
    valid_from: datetime


def directory_of(party: str, partner: str) -> ProcessId:
    return ProcessId(party, partner, "own", PARTNER, "directory")


class Directory(Workflow[Entry, Partin, Updated | Outdated]):
    name = PARTNER
    roles = get_args(Role)
    initial = Entry()

    @staticmethod
    def handle(state: Entry, command: Partin, context: Context) -> Decision[Updated | Outdated]:
        valid_from = command.gueltig_ab or command.datum or context.at
        if state.valid_from and (valid_from, command.version or 0) < (state.valid_from, state.version):
            return record(Outdated(valid_from))
        endpoint = command.as4_endpunkt if context.settings.read_endpoint else None
        return record(Updated(command, valid_from, endpoint or state.endpoint))

    @staticmethod
    def apply(state: Entry, event: Updated | Outdated) -> Entry:
        if isinstance(event, Outdated):
            return state
        partin = event.partin
        return Entry(
            event.valid_from, partin.version or 0, event.endpoint, "inactive" if partin.inaktiv else "active"
        )
