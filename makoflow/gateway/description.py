"""/openapi.json. FastAPI gives each route's parameters, msgspec its bodies, and the manual each call."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from copy import deepcopy
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from msgspec import Struct

from makoflow.catalogue import AnyWorkflow, Catalogue
from makoflow.fristen import berlin_day
from makoflow.gateway.access import scope_for
from makoflow.gateway.problems import MEDIA_TYPE
from makoflow.gateway.routes import Described
from makoflow.manual.entries import CallMessage, Manual
from makoflow.views import Problem, Result
from makoflow.workflow import START

Json = dict[str, Any]

PULSE_SECONDS = 1
_JSON = "application/json"
_TEXT = {"type": "string"}
_MP_ID = {**_TEXT, "pattern": "^[0-9]{13}$"}
_PARTNER = {**_MP_ID, "description": "The partner's MP-ID."}
_PARTY = {**_MP_ID, "description": "Our own MP-ID, if several of the tenant's parties run this workflow."}
_ADDRESSES = {
    "gateway.Start": {
        "type": "object",
        "properties": {"partner": _PARTNER, "party": _PARTY},
        "required": ["partner"],
    },
    "gateway.Addressed": {"type": "object", "properties": {"partner": _PARTNER}, "required": ["partner"]},
}
_BEARER = {"type": "http", "scheme": "bearer", "description": "An API key or an OIDC token."}
_INTRODUCTION = (
    "Each operation's `security` names the scope that it needs: `admin` includes `write`, and that `read`. "
    "An unknown parameter or field is an error. `/openapi.json?workflow=NAME` has only that workflow's calls."
)
_RETRY = {"Retry-After": {"description": "In seconds.", "schema": {"type": "integer"}}}
_LOCATION = {"Location": {"description": "Where to ask for the outcome.", "required": True, "schema": _TEXT}}
_PROBLEMS: dict[str, tuple[str, str, Json]] = {
    "401": ("unauthorized", "The key or token is missing or invalid.", {}),
    "403": ("forbidden", "The caller lacks the scope.", {}),
    "429": ("rate_limited", "The caller has made too many requests in this second.", _RETRY),
    "4XX": ("refused", "`code` names the cause, and `field` the one at fault.", {}),
    "503": ("unavailable", "Send the request again later.", _RETRY),
}


class Description:
    def __init__(
        self,
        app: FastAPI,
        described: Sequence[Described],
        catalogue: Catalogue,
        manual: Manual,
        clock: Callable[[], datetime],
    ) -> None:
        self._app = app
        self._described = described
        self._catalogue = catalogue
        self._manual = manual
        self._clock = clock
        self._encoded = lru_cache(8)(self._encode)
        # The whole takes seconds and needs no key, so it gets one thread however many ask.
        self._writing = asyncio.Lock()

    async def describe(self, workflow: Annotated[list[str] | None, Query()] = None) -> Response:
        names = tuple(sorted(set(workflow or self._catalogue.workflows)))
        for unknown in set(names) - self._catalogue.workflows.keys():
            self._manual.workflow(unknown)  # raises while a status can still be given
        writing = asyncio.create_task(self._write(names))
        await asyncio.wait([writing], timeout=PULSE_SECONDS)
        if writing.done():
            return Response(writing.result(), media_type=_JSON)
        return StreamingResponse(_with_pulse(writing), media_type=_JSON)

    async def _write(self, names: tuple[str, ...]) -> bytes:
        async with self._writing:
            return await run_in_threadpool(self._encoded, names, berlin_day(self._clock()))

    def _encode(self, names: tuple[str, ...], day: date) -> bytes:
        """`day` is for the cache: rules and examples change with it."""
        calls = [
            (self._catalogue.workflows[name], call, messages)
            for name in names
            for call, messages in self._manual.workflow(name).messages.items()
        ]
        kinds = [kind for each in self._described for kind in (each.takes, each.returns)]
        schemas = _Schemas([Problem, *kinds, *(workflow.calls[call] for workflow, call, _ in calls)])
        document = deepcopy(self._app.openapi())
        paths: Json = document["paths"]
        for route in self._described:
            _complete(paths[route.path][route.method.lower()], route, schemas)
        shared = paths["/v1/workflows/{workflow}/{process}/{call}"]["post"]
        for workflow, call, messages in calls:
            path = f"/v1/workflows/{workflow.name}/{call if call == START else '{process}/' + call}"
            paths[path] = {"post": shared | _call(workflow, call, messages, schemas)}
        document["info"]["description"] = _INTRODUCTION
        document["components"] = {
            "securitySchemes": {"bearer": _BEARER},
            "parameters": {each["name"].lower(): each for each in shared["parameters"]},
            "responses": _responses(schemas),
            "schemas": _ADDRESSES | schemas.components,
        }
        return msgspec.json.encode(document)


class _Schemas:
    """Of all types at once, so that msgspec tells apart those of one name."""

    def __init__(self, kinds: Iterable[Any]) -> None:
        types = list(dict.fromkeys(each for each in kinds if each and not isinstance(each, str)))
        references, self.components = msgspec.json.schema_components(
            types, ref_template="#/components/schemas/{name}"
        )
        self.of = dict(zip(types, references, strict=True))

    def content(self, kind: Any) -> Json:
        """`kind` is a type or a media type."""
        if isinstance(kind, str):
            return {kind: {"schema": {**_TEXT, "format": "binary"}}}
        return {_JSON: {"schema": self.of[kind]}}


def _reference(kind: str, name: str) -> Json:
    return {"$ref": f"#/components/{kind}/{name}"}


def _responses(schemas: _Schemas) -> Json:
    problem, result = {MEDIA_TYPE: {"schema": schemas.of[Problem]}}, schemas.content(Result)
    pending = (
        "No outcome is known yet, so `id` and `status` are null. A call that is answered so is stored and"
        " will run. Follow `Location` to its outcome before the next call to that process."
    )
    return {
        "done": {"description": "The call has run.", "content": result},
        "pending": {"description": pending, "headers": _LOCATION | _RETRY, "content": result},
    } | {
        name: {"description": text, "headers": headers, "content": problem}
        for name, text, headers in _PROBLEMS.values()
    }


def _complete(operation: Json, route: Described, schemas: _Schemas) -> None:
    operation["tags"] = [route.path.split("/")[2]]
    operation["security"] = [{"bearer": [scope_for(route.need)]}]
    for parameter in operation.get("parameters", ()):
        # A parameter is left out and never null.
        choices = [each for each in parameter["schema"].pop("anyOf", ()) if each != {"type": "null"}]
        parameter["schema"] |= {"anyOf": choices} if choices[1:] else choices[0] if choices else {}
    if route.takes:
        operation["requestBody"] = {"required": _is_due(route.takes), "content": schemas.content(route.takes)}
    if route.returns is Result:
        responses = {"200": _reference("responses", "done"), "202": _reference("responses", "pending")}
    else:
        content = {"content": schemas.content(route.returns)} if route.returns else {}
        responses = {str(route.status): {"description": "Success.", **content}}
    operation["responses"] = responses | {
        status: _reference("responses", name) for status, (name, _, _) in _PROBLEMS.items()
    }


def _is_due(body: Any) -> bool:
    """An empty body counts as an empty object."""
    if isinstance(body, type) and issubclass(body, Struct):
        return any(each.required for each in msgspec.structs.fields(body))
    return isinstance(body, str)


def _call(workflow: AnyWorkflow, call: str, messages: Sequence[CallMessage], schemas: _Schemas) -> Json:
    struct = workflow.calls[call]
    body, is_addressed = schemas.of[struct], call == START or call in workflow.addressed
    if is_addressed:
        address = "gateway.Start" if call == START else "gateway.Addressed"
        body = {"allOf": [body, _reference("schemas", address)]}
    examples = {each.pid or call: {"value": each.example} for each in messages}
    pids = " or ".join(each.pid for each in messages if each.pid)
    parameters = ["process"] * (call != START) + ["dry_run", "idempotency-key"]
    return {
        "operationId": f"{workflow.name}.{call}",
        "summary": f"{workflow.name}: {call}",
        "description": f"Sends {pids}. " * bool(pids)
        + f"`GET /v1/workflows/{workflow.name}` has its codes, and the fields that it needs.",
        "tags": [workflow.name],
        "parameters": [_reference("parameters", each) for each in parameters],
        "requestBody": {
            "required": is_addressed or _is_due(struct),
            "content": {_JSON: {"schema": body, "examples": examples}},
        },
    }


async def _with_pulse(writing: asyncio.Task[bytes]) -> AsyncIterator[bytes]:
    """Making every example outlasts many a client's wait for a first byte, and JSON may start with spaces."""
    while not writing.done():
        yield b" "
        await asyncio.wait([writing], timeout=PULSE_SECONDS)
    yield writing.result()
