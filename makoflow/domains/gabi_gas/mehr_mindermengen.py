"""Mehr-/Mindermengen: one process on each side for a Netzkonto and a period."""

from makoflow.domains.gabi_gas import versions
from makoflow.domains.gabi_gas.keys import Enter, Keyed, Withdraw
from makoflow.domains.gabi_gas.versions import VersionAdded, VersionRefused
from makoflow.domains.shapes.chart import NEW
from makoflow.domains.shapes.versions import Versions
from makoflow.workflow import Context, Decision, Workflow, record

REPORTED = "reported"

Event = VersionAdded | VersionRefused


class MehrMindermengen(Keyed, Workflow[Versions, Enter | Withdraw, Event]):
    """The Mehr- and Mindermengen of a Netzkonto and a period. A later SSQNOT replaces an earlier one."""

    name = "mehr-mindermengen-gas"
    key_kind = "mehr_mindermengen"
    roles = ("NB", "MGV")
    initial = Versions()
    shape = "G"
    moves = {(NEW, REPORTED): "SSQNOT", (REPORTED, REPORTED): "later SSQNOT"}

    @staticmethod
    def handle(state: Versions, command: Enter | Withdraw, context: Context) -> Decision[Event]:
        if isinstance(command, Withdraw):
            return record(versions.refused(state, command.nummer))
        return record(versions.added(state, command.message, 1, REPORTED, context))

    @staticmethod
    def apply(state: Versions, event: Event) -> Versions:
        return versions.after(state, event)

    @staticmethod
    def location(state: Versions) -> str | None:
        return state.location
