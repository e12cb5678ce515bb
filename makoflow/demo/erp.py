"""What an ERP does with the HTTP API: it makes calls, and polls for what comes of them."""

from collections.abc import Callable
from time import monotonic, sleep
from typing import Any

from makoflow.client import Client
from makoflow.demo.parties import Party
from makoflow.errors import Fatal

_WAIT_SECONDS = 60

Json = dict[str, Any]


class Erp:
    def __init__(self, party: Party, client: Client) -> None:
        self._party = party
        self.client = client

    def start(self, workflow: str, partner: Party, body: Json) -> None:
        self.client.start(workflow, partner.mp_id, body, party=self._party.mp_id)

    def call(self, process: Json, name: str, body: Json | None = None) -> None:
        self.client.call(process["workflow"], process["id"], name, body)

    def wait(self, workflow: str, status: str, **fields: str) -> Json:
        """That process with its timeline, once it has the status and nothing of it is under way."""
        wanted = {"party": self._party.mp_id, **fields}.items()

        def found() -> Json | None:
            page = self.client.get(Json, "processes", workflow=workflow, status=status)
            for item in page["items"]:
                if wanted <= item.items():
                    process = self.client.get(Json, "processes", item["id"])
                    return process if _is_at_rest(process) else None
            return None

        return eventually(found, f"the {self._party.name}'s {workflow} did not become {status}")


def _is_at_rest(process: Json) -> bool:
    """If the clock jumped sooner, a Frist would start late or an APERAK count as missing."""
    timeline = process["timeline"]
    sent = [name for entry in timeline for name in entry["sent"]]
    events = [entry["event"] for entry in timeline]
    return events.count("delivered") >= len(sent) and events.count("acknowledged") >= sum(
        name.isdigit() for name in sent
    )


def eventually[T](probe: Callable[[], T | None], failure: str) -> T:
    give_up = monotonic() + _WAIT_SECONDS
    while not (result := probe()):
        if monotonic() > give_up:
            raise Fatal("demo_failed", failure)
        sleep(0.05)
    return result
