"""`GET /v1/events`: a tenant's events as CloudEvents."""

import asyncio
from collections.abc import Sequence
from time import monotonic
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import Engine

from makoflow.errors import Refusal
from makoflow.gateway.access import caller
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import THREADS, Limit, Routes
from makoflow.processors.records import digest
from makoflow.processors.restorations import Restoration
from makoflow.projections.timeline import LATEST, Fed, Feed
from makoflow.schemas import Codec
from makoflow.views import CloudEvent, EventPage
from makoflow.workflow import snake_name

_POLL_SECONDS = 0.05
_TYPE = "makoflow."


def event_types(codec: Codec) -> set[str]:
    names = (each.rpartition(".")[2] for each in codec.record_names if ".event." in each)
    return {_TYPE + snake_name(each) for each in names}


def _cloud_event(tenant: str, fed: Fed) -> CloudEvent:
    return CloudEvent(
        id=f"{fed.process}/{fed.entry.sequence}",
        source=f"/makoflow/{tenant}",
        type=_TYPE + fed.entry.event,
        subject=fed.process,
        time=fed.entry.at,
        workflow=fed.workflow,
        cursor=_checked(tenant, fed.cursor),
        data=fed.entry,
    )


def _checked(tenant: str, place: str) -> str:
    """With check digits, since another tenant's cursor or an altered one would silently skip events."""
    return f"{place}_{digest(f'{tenant}/{place}'.encode())[:4].hex()}"


class TenantFeed:
    def __init__(
        self, engine: Engine, tenant: str, partitions: int, restorations: Sequence[Restoration]
    ) -> None:
        self._tenant = tenant
        self._feed = Feed(engine, tenant, partitions, restorations)

    def read(self, cursor: str, limit: int) -> EventPage:
        place = cursor.partition("_")[0]
        if cursor not in ("", LATEST, _checked(self._tenant, place)):
            raise Refusal("parameter_invalid", "`after` is no cursor of this tenant's feed")
        found, end = self._feed.read(place, limit)
        return EventPage([_cloud_event(self._tenant, each) for each in found], _checked(self._tenant, end))


class FeedRoutes:
    def __init__(self, engine: Engine, partitions: int, restorations: Sequence[Restoration]) -> None:
        self._engine = engine
        self._partitions = partitions
        self._restorations = restorations
        self._reading = asyncio.Semaphore(THREADS)

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/events", "read", self.read_events, returns=EventPage)

    async def read_events(
        self,
        request: Request,
        after: Annotated[
            str, Query(description="A cursor, or `latest`. Without it, from the beginning.")
        ] = "",
        limit: Limit = 100,
        wait: Annotated[float, Query(ge=0, le=5, description="Seconds to wait for a first event.")] = 0,
    ) -> Response:
        """Every event once, and each process's in their order."""
        tenant, give_up = caller(request).tenant, monotonic() + wait
        feed = TenantFeed(self._engine, tenant, self._partitions, self._restorations)
        while True:
            async with self._reading:
                page = await run_in_threadpool(feed.read, after, limit)
            if page.items or monotonic() >= give_up:
                return as_json(page)
            after = page.next
            await asyncio.sleep(_POLL_SECONDS)
