"""The routes that read. Each is confined to the tenant of the request's key."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, Any, Literal

import httpx
from fastapi import Query, Request, Response
from msgspec.structs import asdict
from sqlalchemy import Engine

from makoflow.config import Partner
from makoflow.errors import Refusal
from makoflow.fristen import berlin_time
from makoflow.gateway.replies import as_json
from makoflow.processors.installation import Installation
from makoflow.processors.records import ApiKey
from makoflow.projections.locations import Location, find_location
from makoflow.projections.partners import PartnerQueries
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.values import find_values

Limit = Annotated[int, Query(ge=1, le=1000)]


class Queries:
    def __init__(self, installation: Installation, engine: Engine, key: Callable[[Request], ApiKey]) -> None:
        self._installation = installation
        self._engine = engine
        self._key = key
        self.routes: dict[str, Callable[..., Response]] = {
            "/v1/processes": self.find_processes,
            "/v1/processes/{process}": self.get_process,
            "/v1/locations/{location}": self.get_location,
            "/v1/locations/{location}/values": self.get_values,
            "/v1/partners": self.find_partners,
            "/v1/partners/{mp_id}": self.get_partner,
        }

    def _tenant(self, request: Request, *parameters: str) -> str:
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
        return as_json(ProcessQueries(self._engine, self._tenant(request, *filters)).find(**filters))

    def get_process(self, request: Request, process: str) -> Response:
        """One process with its timeline."""
        if (found := ProcessQueries(self._engine, self._tenant(request)).get(process)) is None:
            raise Refusal("process_unknown", f"there is no process {process[:150]}")
        return as_json({**asdict(found[0]), "timeline": found[1]})

    def get_location(self, request: Request, location: str) -> Response:
        """Its assignments, links and unanswered Anmeldungen, as each own party knows them."""
        return as_json({"id": location, "parties": self._known(self._tenant(request), location)})

    def get_values(
        self,
        request: Request,
        location: str,
        since: Annotated[str | None, Query(alias="from")] = None,
        until: Annotated[str | None, Query(alias="to")] = None,
    ) -> Response:
        """Its meter values by register. `from` and `to` are Berlin dates or times; `to` is excluded."""
        tenant = self._tenant(request, "from", "to")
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

    def find_partners(self, request: Request, after: str = "", limit: Limit = 100) -> Response:
        """The configured partners, and those that have sent a PARTIN."""
        queries = PartnerQueries(self._engine, self._tenant(request, "after", "limit"))
        mp_ids = sorted(
            each for each in queries.mp_ids() | self._installation.partners.keys() if each > after
        )
        items = self._partners(queries, mp_ids[:limit])
        return as_json({"items": items, "next": mp_ids[limit - 1] if len(mp_ids) > limit else None})

    def get_partner(self, request: Request, mp_id: str) -> Response:
        """What is configured for one partner, and what it has announced."""
        (partner,) = self._partners(PartnerQueries(self._engine, self._tenant(request)), [mp_id])
        if not (partner["configured"] or partner["announced"]):
            raise Refusal("not_found", f"{mp_id[:20]} is not configured and has sent no PARTIN")
        return as_json(partner)

    def _partners(self, queries: PartnerQueries, mp_ids: list[str]) -> list[dict[str, Any]]:
        return [
            {
                "mp_id": mp_id,
                "configured": _public(self._installation.partners.get(mp_id)),
                "announced": views,
            }
            for mp_id, views in queries.announced(mp_ids).items()
        ]


def _public(partner: Partner | None) -> dict[str, Any] | None:
    if partner is None:
        return None
    # A URL's query may hold a key, as its user may.
    url = httpx.URL(partner.url).copy_with(userinfo=b"", query=None, fragment=None)
    return {"roles": partner.roles, "sparte": partner.sparte, "transport": partner.transport, "url": str(url)}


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
