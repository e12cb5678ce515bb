"""The routes."""

import asyncio
import re
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from time import monotonic
from typing import Annotated
from uuid import uuid4

import msgspec
from fastapi import Depends, FastAPI, Header, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, generate_latest
from sqlalchemy import Engine

from makoflow.catalogue import AnyWorkflow
from makoflow.errors import Refusal, Unavailable
from makoflow.formats.reader import MAX_INTERCHANGE_BYTES
from makoflow.gateway import problems
from makoflow.gateway.bodies import read_body, read_fields
from makoflow.gateway.description import with_calls
from makoflow.gateway.follower import Follower
from makoflow.gateway.kpis import KpiQuery
from makoflow.gateway.partners import CHANGE_BODY, PartnerRoutes
from makoflow.gateway.queries import Queries
from makoflow.gateway.replies import as_json
from makoflow.gateway.submissions import Submissions, store
from makoflow.processors.installation import Installation
from makoflow.processors.records import INBOUND, ApiKey, Call
from makoflow.projections.kpis.figures import Kpis
from makoflow.streams.blobs import CHUNK_BYTES
from makoflow.streams.broker import Record
from makoflow.streams.task import Cluster
from makoflow.workflow import START

MAX_CALL_BYTES = 4 * 2**20
OUTCOME_SECONDS = 5

_SMALL_CALL_BYTES = 16 * 1024
"""A call up to this size is converted in the event loop. That takes about a millisecond."""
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
        self._catalogue = installation.catalogue
        # One large call at a time, since each takes many times its size in memory.
        self._converting = asyncio.Lock()
        self._others_ready = others_ready
        tenants = {party.tenant for party in installation.parties.values()}
        self._submissions = {tenant: Submissions(installation, cluster, tenant) for tenant in tenants}
        self._metrics = CollectorRegistry()
        self._stored = Counter(
            "makoflow_stored", "Submissions stored in Kafka", ["kind"], registry=self._metrics
        )
        # Without FastAPI's own description there are no interactive pages, which load scripts from elsewhere.
        self.app = FastAPI(title="makoflow", version=version("makoflow"), openapi_url=None)
        problems.install(self.app)
        documented = [Depends(_BEARER)]
        self.app.get("/healthz")(self.healthz)
        self.app.get("/readyz")(self.readyz)
        self.app.get("/metrics")(self.metrics)
        self.app.post("/v1/interchanges", status_code=202, dependencies=documented, openapi_extra=_RAW_BODY)(
            self.store_interchange
        )
        queries = Queries(engine, self._key)
        for path, query in queries.routes.items():
            self.app.get(path, dependencies=documented)(query)
        partners, one = PartnerRoutes(installation, cluster, engine, queries.tenant), "/v1/partners/{mp_id}"
        self.app.get("/v1/partners", dependencies=documented)(partners.find_partners)
        self.app.get(one, dependencies=documented)(partners.get_partner)
        self.app.patch(one, dependencies=documented, openapi_extra=CHANGE_BODY)(partners.change_partner)
        self.app.delete(one, dependencies=documented, status_code=204)(partners.reset_partner)
        self.app.get("/v1/kpis", dependencies=documented, response_model=Kpis)(
            KpiQuery(cluster, queries.tenant).get_kpis
        )
        # Two routes serve all calls. The description has a path for each call instead.
        self.app.post("/v1/workflows/{workflow}/start", include_in_schema=False)(self.start)
        self.app.post("/v1/workflows/{workflow}/{process}/{call}", include_in_schema=False)(self.proceed)
        self.app.get("/openapi.json", include_in_schema=False)(self.describe)

    def describe(self) -> Response:
        return Response(self._description, media_type="application/json")

    @cached_property
    def _description(self) -> bytes:
        return msgspec.json.encode(with_calls(self.app.openapi(), self._catalogue))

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
        return as_json({"status": "alive"})

    def readyz(self) -> Response:
        """Kafka answers, and so does every role that runs with this gateway."""
        if not self._others_ready():
            raise Unavailable("not_ready", "a role is starting or restoring")
        self._cluster.broker.end_offsets([(INBOUND, 0)])
        return as_json({"status": "ready"})

    async def metrics(self) -> Response:
        return Response(generate_latest(self._metrics), media_type=CONTENT_TYPE_LATEST)

    async def store_interchange(self, request: Request) -> Response:
        """Takes one raw EDIFACT interchange. 202 means that Kafka has it durably."""
        key = self._key(request, partners_too=True)
        data, submissions = await read_body(request, MAX_INTERCHANGE_BYTES), self._submissions[key.tenant]
        if len(data) > CHUNK_BYTES:
            record = await run_in_threadpool(submissions.interchange, data, key.partner)
        else:
            record = submissions.interchange(data, key.partner)
        began = monotonic()
        await self._store(submissions.stamped(record, _traceparent(request)), began, "interchange")
        return as_json({"id": record.key.decode()}, 202)

    async def _store(self, record: Record, began: float, kind: str) -> None:
        await store(self._cluster, record, began)
        self._stored.labels(kind).inc()

    async def start(
        self, request: Request, workflow: str, idempotency_key: IdempotencyKey = None
    ) -> Response:
        return await self._call(request, workflow, START, None, idempotency_key)

    async def proceed(
        self, request: Request, workflow: str, process: str, call: str, idempotency_key: IdempotencyKey = None
    ) -> Response:
        return await self._call(request, workflow, call, process, idempotency_key)

    def _workflow(self, name: str, call: str, process: str | None) -> AnyWorkflow:
        if (workflow := self._catalogue.workflows.get(name)) is None:
            raise Refusal("workflow_unknown", f"there is no workflow {name[:80]}; see `makoflow workflows`")
        if call not in workflow.calls:
            calls = ", ".join(workflow.calls) or "none"
            raise Refusal("call_unknown", f"{name} has no call {call[:50]}; it has {calls}")
        if call == START and process is not None:
            raise Refusal("call_unknown", f"a start names no process; use /v1/workflows/{name}/start")
        return workflow

    async def _call(
        self, request: Request, workflow_name: str, name: str, process: str | None, given_key: str | None
    ) -> Response:
        submissions = self._submissions[self._key(request).tenant]
        workflow = self._workflow(workflow_name, name, process)
        data, key = await read_body(request, MAX_CALL_BYTES), given_key or uuid4().hex

        def convert() -> tuple[Record, Call, str]:
            return submissions.call(workflow, name, process, read_fields(data), key, _traceparent(request))

        if len(data) > _SMALL_CALL_BYTES:
            async with self._converting:
                record, call, target = await run_in_threadpool(convert)
            # Converting may take longer than the watermark allows, so the receipt is only now.
            began, record = monotonic(), submissions.stamped(record)
        else:
            began, (record, call, target) = monotonic(), convert()
        with self._follower.expecting(call) as expected:
            await self._store(record, began, "call")
            try:
                outcome = await asyncio.wait_for(asyncio.wrap_future(expected), OUTCOME_SECONDS)
            except TimeoutError:
                return as_json({"id": target, "status": None, "idempotency_key": key}, 202)
        if outcome.code:
            return problems.problem(outcome.code, outcome.text or "")
        return as_json({"id": outcome.process, "status": outcome.status, "idempotency_key": key})


def _traceparent(request: Request) -> str | None:
    match = _TRACEPARENT.fullmatch(request.headers.get("traceparent", ""))
    return match[0] if match else None
