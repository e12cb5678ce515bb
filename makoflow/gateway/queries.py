"""The routes that read processes and locations. Each is confined to the caller's tenant."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response
from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Engine

from makoflow.errors import Refusal
from makoflow.fristen import berlin_time
from makoflow.gateway.access import caller
from makoflow.gateway.archive import carried
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Limit, MpId, Routes
from makoflow.projections.locations import Location, find_location
from makoflow.projections.processes import Order, ProcessQueries
from makoflow.projections.values import Identity, Source, Value, find_values
from makoflow.views import Detail, Page

_SEARCHED = "A MaLo, MeLo, Vorgang, invoice number, interchange reference or partner."


class Place(Struct):
    id: str
    parties: list[Location]


class Register(Identity, frozen=True, kw_only=True):
    sources: list[Source]
    werte: list[Value]


class Readings(Struct):
    id: str
    registers: list[Register]


class Queries:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def install(self, routes: Routes) -> None:
        routes.add("GET /v1/processes", "read", self.find_processes, returns=Page)
        routes.add("GET /v1/processes/{process}", "read", self.get_process, returns=Detail)
        routes.add("GET /v1/locations/{location}", "read", self.get_location, returns=Place)
        routes.add("GET /v1/locations/{location}/values", "read", self.get_values, returns=Readings)

    def find_processes(
        self,
        request: Request,
        q: Annotated[str | None, Query(description=_SEARCHED)] = None,
        location: str | None = None,
        partner: MpId = None,
        pid: Annotated[str | None, Query(pattern="^[0-9]{5}$")] = None,
        reference: str | None = None,
        status: str | None = None,
        workflow: str | None = None,
        waiting: Literal["erp", "partner", "process"] | None = None,
        overdue: bool | None = None,
        unacknowledged: bool | None = None,
        undelivered: bool | None = None,
        due_from: str | None = None,
        due_before: str | None = None,
        order: Order = "id",
        after: str = "",
        limit: Limit = 100,
    ) -> Response:
        """`order=due` lists only what has a Frist, the overdue first. `waiting=erp` is the ERP's list."""
        filters: dict[str, Any] = {
            "q": q,
            "location": location,
            "partner": partner,
            "pid": pid,
            "reference": reference,
            "status": status,
            "workflow": workflow,
            "waiting": waiting,
            "overdue": overdue,
            "unacknowledged": unacknowledged,
            "undelivered": undelivered,
            "due_from": instant("due_from", due_from),
            "due_before": instant("due_before", due_before),
        }
        queries = ProcessQueries(self._engine, caller(request).tenant)
        return as_json(queries.find(**filters, order=order, after=after, limit=limit))

    def detail(self, request: Request, process: str) -> Detail:
        if (found := ProcessQueries(self._engine, caller(request).tenant).get(process)) is None:
            raise Refusal("process_unknown", f"there is no process {process[:150]}")
        return Detail(**asdict(found[0]), timeline=found[1], messages=carried(found[1]))

    def get_process(self, request: Request, process: str) -> Response:
        """One process with its timeline, and the messages whose bytes can be fetched."""
        return as_json(self.detail(request, process))

    def get_location(self, request: Request, location: str) -> Response:
        """Its assignments, links and unanswered Anmeldungen, as each own party knows them."""
        return as_json(Place(location, self._known(caller(request).tenant, location)))

    def get_values(
        self,
        request: Request,
        location: str,
        since: Annotated[str | None, Query(alias="from")] = None,
        until: Annotated[str | None, Query(alias="to")] = None,
    ) -> Response:
        """Its meter values by register. `from` and `to` are Berlin dates or times; `to` is excluded."""
        tenant, first, end = caller(request).tenant, instant("from", since), instant("to", until)
        if first and end and first >= end:
            raise Refusal("parameter_invalid", "`to` is excluded, so it must be after `from`")
        self._known(tenant, location)
        registers = [
            Register(**asdict(each.identity), sources=each.sources, werte=each.werte)
            for each in find_values(self._engine, tenant, location, first, end)
        ]
        return as_json(Readings(location, registers))

    def _known(self, tenant: str, location: str) -> list[Location]:
        if not (parties := find_location(self._engine, tenant, location)):
            raise Refusal("location_unknown", f"none of this key's parties knows {location[:50]}")
        return parties


def instant(name: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        # An offset's plus sign arrives as a space unless the client has escaped it.
        given = text.replace(" ", "+")
        found = datetime.fromisoformat(given) if "T" in given else berlin_time(date.fromisoformat(given))
        if found.tzinfo and 1900 < found.year < 3000:
            return found
    except ValueError, OverflowError:
        pass
    raise Refusal(
        "parameter_invalid", f"`{name}` must be a date or a time with its offset, such as 2027-01-04T10:00Z"
    )
