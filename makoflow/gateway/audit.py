"""`GET /v1/audit`."""

from collections import defaultdict
from typing import Annotated

from fastapi import Query, Request, Response
from msgspec import Struct

from makoflow.gateway.access import caller
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Limit, Routes
from makoflow.processors.audit import AUDIT, Change
from makoflow.streams.broker import Record
from makoflow.streams.lookup import Tail
from makoflow.streams.task import Cluster


class ChangePage(Struct):
    items: list[Change]
    next: str | None


class AuditRoutes:
    def __init__(self, cluster: Cluster) -> None:
        self._codec = cluster.codec
        self._changes: defaultdict[str, list[bytes | None]] = defaultdict(list)
        self._tail = Tail(cluster, AUDIT, cluster.partitions, self._take)

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/audit", "admin", self.find_changes, returns=ChangePage)

    def _take(self, record: Record) -> None:
        self._changes[record.key.decode()].append(record.value)

    def find_changes(
        self, request: Request, after: Annotated[str, Query(pattern="^[0-9]{0,15}$")] = "", limit: Limit = 100
    ) -> Response:
        """Who has changed keys, partners, queues, webhooks and dead letters, the latest first."""
        self._tail.refresh()
        changes = self._changes[caller(request).tenant]
        end = min(int(after or len(changes)), len(changes))
        start = max(0, end - limit)
        return as_json(
            ChangePage([*map(self._codec.decode, changes[start:end])][::-1], str(start) if start else None)
        )
