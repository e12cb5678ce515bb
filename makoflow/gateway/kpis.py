"""`GET /v1/kpis`."""

import asyncio

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from makoflow.errors import Unavailable
from makoflow.gateway.access import caller
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import MpId, Routes
from makoflow.projections.kpis.figures import Figures, Kpis
from makoflow.streams.complaints import Complaints
from makoflow.streams.task import Cluster


class KpiQuery:
    """It reads Kafka only when asked, so the gateway neither waits for the KPIs nor works for them."""

    def __init__(self, cluster: Cluster) -> None:
        self._figures = Figures(cluster)
        self._complaints = Complaints("gateway")
        # Requests wait here, and not in the threads that the other routes need.
        self._reading = asyncio.Lock()

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/kpis", "read", self.get_kpis, returns=Kpis)

    async def get_kpis(self, request: Request, partner: MpId = None) -> Response:
        """Processes by state, answer times and missed Fristen. `partner` narrows the `answers`."""
        tenant = caller(request).tenant

        def report() -> Response:
            try:
                self._figures.refresh()
            except Unavailable as error:
                # The figures that it has still say how old they are.
                self._complaints.log("kpis_stale", error)
            return as_json(self._figures.report(tenant, partner))

        async with self._reading:
            return await run_in_threadpool(report)
