"""One stream per own party and partner, with the data that the partner has announced."""

from datetime import datetime
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.messages import Partin
from makoflow.process_ids import PARTNER, ProcessId
from makoflow.routes import Role
from makoflow.workflow import Context, Decision, Workflow, record


class Updated(Struct, frozen=True):
    """A PARTIN is a full record. Only the endpoint outlasts one that brings none."""

    partin: Partin
    valid_from: datetime
    endpoint: str | None = None
    endpoint_from: datetime | None = None

    @property
    def rank(self) -> tuple[datetime, int]:
        return self.valid_from, self.partin.version or 0


class Outdated(Struct, frozen=True):
    valid_from: datetime


class Entry(Struct, frozen=True):
    latest: Updated | None = None

    @property
    def status(self) -> str:
        return "inactive" if self.latest and self.latest.partin.inaktiv else "active"


def directory_of(party: str, partner: str) -> ProcessId:
    return ProcessId(party, partner, "own", PARTNER, "directory")


def _merged(new: Updated, old: Updated | None) -> Decision[Updated | Outdated]:
    if not old:
        return record(new)
    if new.rank >= old.rank:
        return record(
            new if new.endpoint else replace(new, endpoint=old.endpoint, endpoint_from=old.endpoint_from)
        )
    if new.endpoint and (not old.endpoint_from or old.endpoint_from < new.valid_from):
        # It would have been kept, had the two come in their order.
        return record(
            Outdated(new.valid_from), replace(old, endpoint=new.endpoint, endpoint_from=new.valid_from)
        )
    return record(Outdated(new.valid_from))


class Directory(Workflow[Entry, Partin, Updated | Outdated]):
    name = PARTNER
    roles = get_args(Role)
    initial = Entry()

    @staticmethod
    def handle(state: Entry, command: Partin, context: Context) -> Decision[Updated | Outdated]:
        valid_from = command.gueltig_ab or command.datum or context.at
        endpoint = command.as4_endpunkt if context.settings.read_endpoint else None
        new = Updated(command, valid_from, endpoint, valid_from if endpoint else None)
        decision = _merged(new, state.latest)
        return decision.announce(endpoint, valid_from) if endpoint else decision

    @staticmethod
    def apply(state: Entry, event: Updated | Outdated) -> Entry:
        return Entry(event) if isinstance(event, Updated) else state
