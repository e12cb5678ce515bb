"""The one way to add a route under /v1, so that none is without its check of the caller."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from inspect import iscoroutinefunction
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, FastAPI, Query, Request
from fastapi.routing import APIRoute

from makoflow.errors import Refusal
from makoflow.gateway.access import Access, Need, caller

Limit = Annotated[int, Query(ge=1, le=1000)]
MpId = Annotated[str | None, Query(pattern="^[0-9]{13}$")]
_MAX_URL_BYTES = 8192
THREADS = 4
"""That one route takes for one tenant. So a slow route leaves threads to the others."""


class Described(NamedTuple):
    """For /openapi.json. `takes` and `returns` are each a msgspec type, a media type, or None."""

    method: str
    path: str
    need: Need
    takes: Any
    returns: Any
    status: int


class Routes:
    def __init__(self, app: FastAPI, access: Access) -> None:
        self.described: list[Described] = []
        self._app = app
        self._access = access

    def add(
        self,
        route: str,
        need: Need,
        handler: Callable[..., Any],
        *,
        takes: Any = None,
        returns: Any = None,
        status: int = 200,
    ) -> None:
        """`route` is a method and a path. A handler that is not `async` runs in a thread."""
        method, path = route.split()

        async def admit(request: Request) -> None:
            await self._access.admit(request, need)
            _check_parameters(request)

        threads = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(THREADS))

        async def take_turn(request: Request) -> AsyncIterator[None]:
            async with threads[caller(request).tenant]:
                yield

        turn = [] if iscoroutinefunction(handler) else [Depends(take_turn, scope="function")]
        self._app.add_api_route(
            path,
            handler,
            methods=[method],
            status_code=status,
            dependencies=[Depends(admit), *turn],
            operation_id=handler.__name__,
            name=handler.__name__,
        )
        self.described.append(Described(method, path, need, takes, returns, status))


def _check_parameters(request: Request) -> None:
    route: APIRoute = request.scope["route"]
    if len(request.scope["query_string"]) + len(request.scope["path"]) > _MAX_URL_BYTES:
        raise Refusal("parameter_invalid", f"the URL exceeds {_MAX_URL_BYTES} bytes")
    # An ignored filter would return what was not asked for.
    known, given = {each.alias for each in route.dependant.query_params}, request.query_params
    if unknown := sorted(given.keys() - known):
        raise Refusal("parameter_invalid", f"`{unknown[0][:50]}` is no parameter of this route")
    for name, value in (*given.multi_items(), *request.path_params.items()):
        if len(given.getlist(name)) > 1:
            raise Refusal("parameter_invalid", f"`{name}` is given twice")
        if "\0" in str(value):
            raise Refusal("parameter_invalid", f"`{name}` has a NUL character")
