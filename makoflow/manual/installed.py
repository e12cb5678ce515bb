"""The manual of a catalogue. Nothing is worked out before it is asked for."""

from collections.abc import Callable
from datetime import datetime
from difflib import get_close_matches

from msgspec.structs import asdict

from makoflow.catalogue import Catalogue
from makoflow.errors import Refusal
from makoflow.manual.calls import Calls
from makoflow.manual.entries import Summary, Workflow
from makoflow.manual.summary import summary


class CatalogueManual:
    def __init__(self, catalogue: Catalogue, clock: Callable[[], datetime]) -> None:
        self._catalogue = catalogue
        self._clock = clock

    def summaries(self) -> list[Summary]:
        return [summary(self._catalogue, each) for each in self._catalogue.workflows.values()]

    def workflow(self, name: str) -> Workflow:
        if (workflow := self._catalogue.workflows.get(name)) is None:
            similar = ", ".join(get_close_matches(name[:80], self._catalogue.workflows, 5))
            hint = f"similar are {similar}" if similar else "`makoflow workflows` lists them"
            raise Refusal("workflow_unknown", f"there is no workflow {name[:80]}; {hint}")
        messages = Calls(self._catalogue.family_of[name].settings, self._clock()).of(workflow)
        return Workflow(**asdict(summary(self._catalogue, workflow)), messages=messages)
