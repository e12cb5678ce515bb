"""The routes of a tenant's queues in the outbox."""

from typing import Annotated

from fastapi import Path, Request, Response

from makoflow.errors import Refusal
from makoflow.fristen import in_berlin
from makoflow.gateway.access import caller
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import MpId, Routes
from makoflow.processors.deliveries import QueueState
from makoflow.processors.installation import Installation
from makoflow.processors.outbox.control import Control
from makoflow.processors.records import QUEUES
from makoflow.streams.broker import Record
from makoflow.streams.lookup import Tail
from makoflow.streams.task import Cluster
from makoflow.views import Queue, Queues

Partner = Annotated[str, Path(pattern="^[0-9]{13}$")]


class QueueRoutes:
    def __init__(self, installation: Installation, cluster: Cluster) -> None:
        self._installation = installation
        self._cluster = cluster
        self._states: dict[bytes, QueueState] = {}
        self._tail = Tail(cluster, QUEUES, cluster.partitions, self._take)

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/queues", "read", self.find_queues, returns=Queues)
        routes.add("POST /v1/partners/{mp_id}/pause", "admin", self.pause_partner, status=204)
        routes.add("POST /v1/partners/{mp_id}/resume", "admin", self.resume_partner, status=204)
        routes.add("POST /v1/partners/{mp_id}/retry", "write", self.retry_partner, status=204)

    def _take(self, record: Record) -> None:
        if record.value:
            self._states[record.key] = self._cluster.codec.decode(record.value)
        else:
            self._states.pop(record.key, None)

    def find_queues(self, request: Request, partner: MpId = None) -> Response:
        """The queues that are held up or have not been empty for a second, the oldest first."""
        self._tail.refresh()
        parties = self._installation.parties_of(caller(request).tenant)
        queues = [
            Queue(
                party=each.party,
                partner=each.partner,
                state=each.state,
                waiting=each.waiting,
                since=in_berlin(each.since),
                failures=each.failures,
                cause=each.cause,
                retry_at=each.retry_at and in_berlin(each.retry_at),
            )
            for each in list(self._states.values())
            if each.party in parties and partner in (None, each.partner)
        ]
        return as_json(Queues(sorted(queues, key=lambda each: each.since)))

    def _controls(self, request: Request, mp_id: str) -> list[Control]:
        who = caller(request)
        return [
            Control(self._installation, self._cluster, party, mp_id, who.name)
            for party in self._installation.parties_of(who.tenant)
        ]

    def pause_partner(self, request: Request, mp_id: Partner) -> Response:
        """Sends it nothing more until `resume`. Fristen keep running."""
        for control in self._controls(request, mp_id):
            control.pause()
        return Response(status_code=204)

    def resume_partner(self, request: Request, mp_id: Partner) -> Response:
        """Lifts this tenant's pause."""
        if [pause for control in self._controls(request, mp_id) for pause in control.resume()]:
            raise Refusal("not_allowed", "the operator has set a wider pause; see `makoflow outbox resume`")
        return Response(status_code=204)

    def retry_partner(self, request: Request, mp_id: Partner) -> Response:
        """Ends the back-off, and queues again what the partner has refused for good."""
        for control in self._controls(request, mp_id):
            control.retry()
        return Response(status_code=204)
