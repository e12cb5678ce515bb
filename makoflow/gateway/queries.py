"""The routes that read. Each is confined to the tenant of the request's key."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from msgspec.structs import asdict
from sqlalchemy import Engine

from makoflow.errors import Refusal
from makoflow.fristen import berlin_time
from makoflow.gateway.replies import as_json
from makoflow.processors.records import ApiKey
from makoflow.projections.locations import Location, find_location
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.values import find_values

Limit = Annotated[int, Query(ge=1, le=1000)]


class Queries:
    def __init__(self, engine: Engine, key: Callable[[Request], ApiKey]) -> None:
        self._engine = engine
        self._key = key
        self.routes: dict[str, Callable[..., Response]] = {
            "/v1/processes": self.find_processes,
            "/v1/processes/{process}": self.get_process,
            "/v1/locations/{location}": self.get_location,
            "/v1/locations/{location}/values": self.get_values,
        }

    def tenant(self, request: Request, *parameters: str) -> str:
        tenant = self._key(request).tenant
        # An ignored filter would return what was not asked for.
        if unknown := sorted(request.query_params.keys() - set(parameters)):
            raise Refusal("parameter_invalid", f"there is no parameter {unknown[0][:50]}")
        return tenant

    def find_processes(
        self,
        request: Request,
        location: str | None = None,
        status: str | None = None,
        workflow: str | None = None,
        waiting: Literal["erp", "partner", "process"] | None = None,
        unacknowledged: bool | None = None,
        after: str = "",
        limit: Limit = 100,
    ) -> Response:
        """Pass a page's `next` as `after` to get the following page."""
        filters: dict[str, Any] = {
            "location": location,
            "status": status,
            "workflow": workflow,
            "waiting": waiting,
            "unacknowledged": unacknowledged,
            "after": after,
            "limit": limit,
        }
        return as_json(ProcessQueries(self._engine, self.tenant(request, *filters)).find(**filters))

    def get_process(self, request: Request, process: str) -> Response:
        """One process with its timeline."""
        if (found := ProcessQueries(self._engine, self.tenant(request)).get(process)) is None:
            raise Refusal("process_unknown", f"there is no process {process[:150]}")
        return as_json({**asdict(found[0]), "timeline": found[1]})

    def get_location(self, request: Request, location: str) -> Response:
        """Its assignments, links and unanswered Anmeldungen, as each own party knows them."""
        return as_json({"id": location, "parties": self._known(self.tenant(request), location)})

    def get_values(
        self,
        request: Request,
        location: str,
        since: Annotated[str | None, Query(alias="from")] = None,
        until: Annotated[str | None, Query(alias="to")] = None,
    ) -> Response:
        """Its meter values by register. `from` and `to` are Berlin dates or times; `to` is excluded."""
        tenant = self.tenant(request, "from", "to")
        first, end = _instant("from", since), _instant("to", until)
        if first and end and first >= end:
            raise Refusal("parameter_invalid", "`to` is excluded, so it must be after `from`")
        self._known(tenant, location)
        registers = [
            {**asdict(each.identity), "sources": each.sources, "werte": each.werte}
            for each in find_values(self._engine, tenant, location, first, end)
        ]
        return as_json({"id": location, "registers": registers})

    def _known(self, tenant: str, location: str) -> list[Location]:
        if not (parties := find_location(self._engine, tenant, location)):
            raise Refusal("location_unknown", f"none of this key's parties knows {location[:50]}")
        return parties


def _instant(name: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        # An offset's plus sign arrives as a space unless the client has escaped it.
        given = text.replace(" ", "+")
        instant = datetime.fromisoformat(given) if "T" in given else berlin_time(date.fromisoformat(given))
        if instant.tzinfo and 1900 < instant.year < 3000:
            return instant
    except ValueError, OverflowError:
        pass
    raise Refusal(
        "parameter_invalid", f"`{name}` must be a date or a time with its offset, such as 2027-01-04T10:00Z"
    )
