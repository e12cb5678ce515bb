"""`GET /v1/kpis`."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from makoflow.errors import Unavailable
from makoflow.gateway.replies import as_json
from makoflow.projections.kpis.figures import Figures
from makoflow.streams.complaints import Complaints
from makoflow.streams.task import Cluster


class KpiQuery:
    """It reads Kafka only when asked, so the gateway neither waits for the KPIs nor works for them."""

    def __init__(self, cluster: Cluster, tenant: Callable[[Request, str], str]) -> None:
        self._figures = Figures(cluster)
        self._tenant = tenant
        self._complaints = Complaints("gateway")
        # Requests wait here, and not in the threads that the other routes need.
        self._reading = asyncio.Lock()

    async def get_kpis(
        self, request: Request, partner: Annotated[str | None, Query(pattern="^[0-9]{13}$")] = None
    ) -> Response:
        """Processes by state, answer times and missed Fristen. `partner` narrows the `answers`."""
        tenant = self._tenant(request, "partner")

        def report() -> Response:
            try:
                self._figures.refresh()
            except Unavailable as error:
                # The figures that it has still say how old they are.
                self._complaints.log("kpis_stale", error)
            return as_json(self._figures.report(tenant, partner))

        async with self._reading:
            return await run_in_threadpool(report)
