"""The routes."""

import asyncio
import re
from collections.abc import Callable
from importlib.metadata import version
from time import monotonic
from typing import Annotated, Any, Literal
from uuid import uuid4

import msgspec
from fastapi import Depends, FastAPI, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, generate_latest
from sqlalchemy import Engine
from starlette.requests import ClientDisconnect

from makoflow.catalogue import AnyWorkflow
from makoflow.errors import Refusal, Unavailable
from makoflow.formats.reader import MAX_INTERCHANGE_BYTES
from makoflow.gateway import problems
from makoflow.gateway.follower import Follower
from makoflow.gateway.submissions import Submissions
from makoflow.processors.installation import Installation
from makoflow.processors.records import INBOUND, ApiKey
from makoflow.projections.processes import ProcessQueries
from makoflow.streams.blobs import CHUNK_BYTES
from makoflow.streams.broker import APPEND_TIMEOUT_SECONDS, Record
from makoflow.streams.task import Cluster
from makoflow.workflow import START

MAX_CALL_BYTES = 64 * 1024
OUTCOME_SECONDS = 5

_TRACEPARENT = re.compile("[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_BEARER = HTTPBearer(auto_error=False)
_RAW_BODY = {
    "requestBody": {"required": True, "content": {"application/edifact": {"schema": {"type": "string"}}}}
}

IdempotencyKey = Annotated[str | None, Header(pattern="^[!-~]{1,200}$")]


class Gateway:
    def __init__(
        self,
        installation: Installation,
        cluster: Cluster,
        follower: Follower,
        engine: Engine,
        others_ready: Callable[[], bool],
    ) -> None:
        self._cluster = cluster
        self._follower = follower
        self._engine = engine
        self._others_ready = others_ready
        tenants = {party.tenant for party in installation.parties.values()}
        self._submissions = {tenant: Submissions(installation, cluster, tenant) for tenant in tenants}
        self._metrics = CollectorRegistry()
        self._stored = Counter(
            "makoflow_stored", "Submissions stored in Kafka", ["kind"], registry=self._metrics
        )
        # The interactive pages would load scripts from elsewhere.
        self.app = FastAPI(title="makoflow", version=version("makoflow"), docs_url=None, redoc_url=None)
        problems.install(self.app)
        documented = [Depends(_BEARER)]
        self.app.get("/healthz")(self.healthz)
        self.app.get("/readyz")(self.readyz)
        self.app.get("/metrics")(self.metrics)
        self.app.post("/v1/interchanges", status_code=202, dependencies=documented, openapi_extra=_RAW_BODY)(
            self.store_interchange
        )
        self.app.get("/v1/processes", dependencies=documented)(self.find_processes)
        self.app.get("/v1/processes/{process}", dependencies=documented)(self.get_process)
        schemas: dict[str, Any] = {}
        for workflow in installation.catalogue.workflows.values():
            for name in workflow.calls:
                self._add_call(workflow, name, schemas)
        self.app.openapi()["components"].setdefault("schemas", {}).update(schemas)

    def _key(self, request: Request, *, partners_too: bool = False) -> ApiKey:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        key = self._follower.keys.find(secret.strip()) if scheme.lower() == "bearer" else None
        if key is None or key.tenant not in self._submissions:
            raise Refusal("unauthorized", "send a valid API key as `Authorization: Bearer KEY`")
        if key.partner and not partners_too:
            raise Refusal("forbidden", "this key may only deliver interchanges")
        return key

    async def healthz(self) -> Response:
        """The process is alive."""
        return _json({"status": "alive"})

    def readyz(self) -> Response:
        """Kafka answers, and so does every role that runs with this gateway."""
        if not self._others_ready():
            raise Unavailable("not_ready", "a role is starting or restoring")
        self._cluster.broker.end_offsets([(INBOUND, 0)])
        return _json({"status": "ready"})

    async def metrics(self) -> Response:
        return Response(generate_latest(self._metrics), media_type=CONTENT_TYPE_LATEST)

    async def store_interchange(self, request: Request) -> Response:
        """Takes one raw EDIFACT interchange. 202 means that Kafka has it durably."""
        key = self._key(request, partners_too=True)
        data, submissions = await _body(request, MAX_INTERCHANGE_BYTES), self._submissions[key.tenant]
        if len(data) > CHUNK_BYTES:
            record = await run_in_threadpool(submissions.interchange, data, key.partner)
        else:
            record = submissions.interchange(data, key.partner)
        began = monotonic()
        await self._store(submissions.stamped(record, _traceparent(request)), began, "interchange")
        return _json({"id": record.key.decode()}, 202)

    async def _store(self, record: Record, began: float, kind: str) -> None:
        await asyncio.wrap_future(self._cluster.broker.append(record))
        if monotonic() - began > APPEND_TIMEOUT_SECONDS:
            # The watermark may have passed its receipt time, so that time must not count as given.
            raise Unavailable("kafka_unavailable", "storing took too long; send it again")
        self._stored.labels(kind).inc()

    def _add_call(self, workflow: AnyWorkflow, name: str, schemas: dict[str, Any]) -> None:
        async def start(request: Request, idempotency_key: IdempotencyKey = None) -> Response:
            return await self._call(request, workflow, name, None, idempotency_key)

        async def proceed(request: Request, process: str, idempotency_key: IdempotencyKey = None) -> Response:
            return await self._call(request, workflow, name, process, idempotency_key)

        label = f"{workflow.name}.{name}"
        (schema,), components = msgspec.json.schema_components(
            [workflow.calls[name]], ref_template=f"#/components/schemas/{label}.{{name}}"
        )
        schemas.update({f"{label}.{key}": value for key, value in components.items()})
        if name == START:
            addressed = {"partner": {"type": "string"}, "party": {"type": "string"}}
            schema = {"allOf": [schema, {"type": "object", "properties": addressed, "required": ["partner"]}]}
        self.app.post(
            f"/v1/workflows/{workflow.name}/{name if name == START else '{process}/' + name}",
            operation_id=label,
            summary=f"{workflow.name}: {name}",
            dependencies=[Depends(_BEARER)],
            openapi_extra={"requestBody": {"content": {"application/json": {"schema": schema}}}},
        )(start if name == START else proceed)

    async def _call(
        self, request: Request, workflow: AnyWorkflow, name: str, process: str | None, given_key: str | None
    ) -> Response:
        submissions = self._submissions[self._key(request).tenant]
        fields, key = _fields(await _body(request, MAX_CALL_BYTES)), given_key or uuid4().hex
        began = monotonic()
        record, call, process = submissions.call(workflow, name, process, fields, key, _traceparent(request))
        with self._follower.expecting(call) as expected:
            await self._store(record, began, "call")
            try:
                outcome = await asyncio.wait_for(asyncio.wrap_future(expected), OUTCOME_SECONDS)
            except TimeoutError:
                return _json({"id": process, "status": None, "idempotency_key": key}, 202)
        if outcome.code:
            return problems.problem(outcome.code, outcome.text or "")
        return _json({"id": outcome.process, "status": outcome.status, "idempotency_key": key})

    def find_processes(
        self,
        request: Request,
        location: str | None = None,
        status: str | None = None,
        workflow: str | None = None,
        waiting: Literal["erp", "partner", "process"] | None = None,
        unacknowledged: bool | None = None,
        after: str = "",
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Response:
        """Pass a page's `next` as `after` to get the following page."""
        queries = ProcessQueries(self._engine, self._key(request).tenant)
        # An ignored filter would return somebody else's process.
        known = {"location", "status", "workflow", "waiting", "unacknowledged", "after", "limit"}
        if unknown := sorted(request.query_params.keys() - known):
            raise Refusal("parameter_invalid", f"there is no parameter {unknown[0][:50]}")
        return _json(
            queries.find(
                location=location,
                status=status,
                workflow=workflow,
                waiting=waiting,
                unacknowledged=unacknowledged,
                after=after,
                limit=limit,
            )
        )

    def get_process(self, request: Request, process: str) -> Response:
        """One process with its timeline."""
        if (found := ProcessQueries(self._engine, self._key(request).tenant).get(process)) is None:
            raise Refusal("process_unknown", f"there is no process {process[:150]}")
        return _json({**msgspec.structs.asdict(found[0]), "timeline": found[1]})


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _traceparent(request: Request) -> str | None:
    match = _TRACEPARENT.fullmatch(request.headers.get("traceparent", ""))
    return match[0] if match else None


def _fields(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig") or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise Refusal("body_invalid", f"the body must be a JSON object in UTF-8: {error}") from error


async def _body(request: Request, limit: int) -> bytes:
    too_large = Refusal("too_large", f"the body exceeds {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise too_large
    except ClientDisconnect:
        raise Refusal("body_invalid", "the connection closed before the body ended") from None
    return b"".join(chunks)
