"""For tests of workflows, ours and users' alike: no broker and no sleeping."""

from makoflow.testing.given import Scenario, berlin, given
from makoflow.testing.market import Market, Participant

__all__ = ["Market", "Participant", "Scenario", "berlin", "given"]
