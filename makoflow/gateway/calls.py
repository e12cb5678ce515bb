"""The ERP's calls: storing one, and waiting a little for its outcome."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from time import monotonic
from typing import Annotated, Any
from urllib.parse import quote
from uuid import uuid4

from fastapi import Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from prometheus_client import Counter

from makoflow import tracing
from makoflow.catalogue import AnyWorkflow, Catalogue
from makoflow.errors import Refusal
from makoflow.gateway import problems
from makoflow.gateway.access import caller
from makoflow.gateway.bodies import Bodies, read_fields
from makoflow.gateway.follower import Follower
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Routes
from makoflow.gateway.submissions import Submission, Submissions, store
from makoflow.processors.records import OUTCOMES, Outcome
from makoflow.streams.lookup import with_key
from makoflow.streams.task import Cluster
from makoflow.views import Result
from makoflow.workflow import START

MAX_CALL_BYTES = 4 * 2**20
OUTCOME_SECONDS = 5

_SMALL_CALL_BYTES = 16 * 1024
"""A call up to this size is converted in the event loop. That takes about a millisecond."""

_REPEAT = "A repeat returns the first outcome. Other content under the same key is a conflict."
IdempotencyKey = Annotated[
    str | None, Header(alias="Idempotency-Key", pattern="^[!-~]{1,200}$", description=_REPEAT)
]
_CONTENT = "As in a 202's `Location`. Without it, the outcome is that of the key's first call."
DryRun = Annotated[bool, Query(description="Changes nothing, and returns the `messages` that would be sent.")]


def traceparent(request: Request) -> str | None:
    return tracing.valid(request.headers.get("traceparent"))


class Calls:
    def __init__(
        self,
        catalogue: Catalogue,
        cluster: Cluster,
        follower: Follower,
        submissions: Mapping[str, Submissions],
        stored: Counter,
        bodies: Bodies,
    ) -> None:
        self._catalogue = catalogue
        self._cluster = cluster
        self._follower = follower
        self._submissions = submissions
        self._stored = stored
        self._bodies = bodies
        # One large call at a time, since each takes many times its size in memory.
        self._converting = asyncio.Lock()

    def install(self, routes: Routes) -> None:
        # Two routes serve all calls. The description also has a path for each.
        for path, handler in ("start", self.start), ("{process}/{call}", self.proceed):
            routes.add(
                f"POST /v1/workflows/{{workflow}}/{path}",
                "write",
                handler,
                takes=dict[str, Any],
                returns=Result,
            )
        routes.add("GET /v1/outcomes", "read", self.get_outcome, returns=Result)

    async def start(
        self, request: Request, workflow: str, dry_run: DryRun = False, idempotency_key: IdempotencyKey = None
    ) -> Response:
        """Opens a process of any workflow."""
        return await self._call(request, workflow, START, None, dry_run, idempotency_key)

    async def proceed(
        self,
        request: Request,
        workflow: str,
        process: str,
        call: str,
        dry_run: DryRun = False,
        idempotency_key: IdempotencyKey = None,
    ) -> Response:
        """Makes any other call of any workflow."""
        return await self._call(request, workflow, call, process, dry_run, idempotency_key)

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
        self,
        request: Request,
        workflow_name: str,
        name: str,
        process: str | None,
        dry_run: bool,
        key: str | None,
    ) -> Response:
        who, workflow = caller(request), self._workflow(workflow_name, name, process)
        submissions = self._submissions[who.tenant]

        def convert(data: bytes) -> Submission:
            return submissions.call(
                workflow,
                name,
                process,
                read_fields(data),
                key or uuid4().hex,
                traceparent(request),
                author=who.name,
                dry_run=dry_run,
            )

        async with self._bodies.read(request, MAX_CALL_BYTES) as data:
            if len(data) <= _SMALL_CALL_BYTES:
                return await self.submit(lambda: convert(data))
            async with self._converting:
                converted = await run_in_threadpool(convert, data)
            # Converting may take longer than the watermark allows, so the receipt is only now.
            return await self.submit(lambda: converted._replace(record=submissions.stamped(converted.record)))

    async def submit(self, receive: Callable[[], Submission]) -> Response:
        """`receive` gives the call its receipt time."""
        began, since = monotonic(), int(datetime.now(UTC).timestamp())
        record, call, _ = receive()
        key = call.key.partition("/")[2]
        with self._follower.expecting(call) as expected:
            await store(self._cluster, record, began)
            self._stored.labels("call").inc()
            try:
                return _answer(await asyncio.wait_for(asyncio.wrap_future(expected), OUTCOME_SECONDS), key)
            except TimeoutError:
                return _pending(key, since, call.digest.hex())

    def get_outcome(
        self,
        request: Request,
        key: Annotated[str, Query(pattern="^[ -~]{1,250}$", description="The call's idempotency key.")],
        since: Annotated[int, Query(ge=0, lt=2**33, description="A Unix time before the call.")] = 0,
        content: Annotated[str, Query(pattern="^([0-9a-f]{24})?$", description=_CONTENT)] = "",
    ) -> Response:
        """What a call was answered with, or would have been. 202 means that no outcome is known."""
        row, cluster = f"{caller(request).tenant}/{key}".encode(), self._cluster
        found = None
        for record in with_key(cluster, OUTCOMES, row, datetime.fromtimestamp(since, UTC)):
            outcome: Outcome = cluster.codec.decode(cluster.blobs.resolve(record).value)
            is_meant = outcome.digest.hex() == content if content else outcome.code != "idempotency_conflict"
            # Where the process was unknown, a repeat may have had more luck.
            if is_meant and (found := outcome).code != "process_unknown":
                break
        return _answer(found, key) if found else _pending(key, since, content)


def _answer(outcome: Outcome, key: str) -> Response:
    if outcome.code:
        return problems.problem(outcome.code, outcome.text or "")
    return as_json(Result(outcome.process, outcome.status, _given(key), outcome.messages))


def _given(key: str) -> str:
    """A dry run is stored under the caller's key, a space and more."""
    return key.partition(" ")[0]


def _pending(key: str, since: int, content: str) -> Response:
    """Without the process's id: a call to that could overtake its start, in another partition."""
    response = as_json(Result(None, None, _given(key)), 202)
    response.headers["Location"] = f"/v1/outcomes?key={quote(key, safe='')}&since={since}&content={content}"
    response.headers["Retry-After"] = "1"
    return response
