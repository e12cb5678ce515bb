"""A client of the HTTP API."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from time import monotonic, sleep
from typing import Any, Literal, Self, TypedDict, Unpack
from urllib.parse import quote
from uuid import uuid4

import httpx
import msgspec
from msgspec import Struct

from makoflow.errors import Refusal, SetupError, Unavailable
from makoflow.views import (
    CloudEvent,
    Detail,
    EventPage,
    Letter,
    LetterPage,
    Message,
    Page,
    Problem,
    Process,
    Queue,
    Queues,
    Result,
)

Body = Mapping[str, Any] | Struct

_RETRY_SECONDS = 1
_REPEATABLE = (429, 502, 503, 504)
_NO_OUTCOME = ("unauthorized", "internal_error", "http_error")
"""These refuse the question for an outcome, and say nothing of the call."""
_UNPROXIED = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))
"""httpx would hand even these, and so the key, to the environment's HTTP_PROXY."""


class ApiError(Refusal):
    """The gateway has refused. Repeating does not help."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.code, problem.detail)
        self.status = problem.status
        self.field = problem.field


class Filters(TypedDict, total=False):
    q: str | None
    location: str | None
    partner: str | None
    pid: str | None
    reference: str | None
    status: str | None
    workflow: str | None
    waiting: Literal["erp", "partner", "process"] | None
    overdue: bool | None
    unacknowledged: bool | None
    undelivered: bool | None
    due_from: date | str | None
    due_before: date | str | None
    order: Literal["id", "due", "recent"]
    limit: int


class Client:
    """For up to `patience` seconds it repeats what is safe to repeat, and awaits a call's outcome.

    After that it raises `Unavailable`. A call may then still take effect: repeat it with the same `key`,
    which the error names.
    """

    def __init__(self, url: str, key: str, *, patience: float = 60, **options: Any) -> None:
        """`options` are httpx's, such as `verify`."""
        # httpx would quote such a key in its error.
        if not re.fullmatch("[ -~]+", key := key.strip()):
            raise SetupError("key_invalid", "an API key or a token is printable ASCII, and not empty")
        options.setdefault("timeout", 30)
        options.setdefault("mounts", _UNPROXIED)
        self._http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, **options)
        self._patience = patience

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def start(
        self,
        workflow: str,
        partner: str,
        body: Body,
        *,
        party: str | None = None,
        key: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        fields = {**_fields(body), "partner": partner} | ({"party": party} if party else {})
        return self._call(_path("workflows", workflow, "start"), fields, key, dry_run)

    def call(
        self,
        workflow: str,
        process: str,
        name: str,
        body: Body | None = None,
        *,
        key: str | None = None,
        dry_run: bool = False,
    ) -> Result:
        return self._call(_path("workflows", workflow, process, name), _fields(body or {}), key, dry_run)

    def close_process(self, process: str, reason: str, *, key: str | None = None) -> Result:
        return self._call(_path("processes", process, "close"), {"reason": reason}, key)

    def resend(self, process: str, sequence: int | None = None, *, key: str | None = None) -> Result:
        return self._call(_path("processes", process, "resend"), {"sequence": sequence}, key)

    def send_interchange(self, data: bytes) -> None:
        self._request("POST", _path("interchanges"), content=data)

    def processes(self, **filters: Unpack[Filters]) -> Iterator[Process]:
        """All of them, page by page. `limit` is that of a page."""
        return self._pages(Page, _path("processes"), filters)

    def process(self, process: str) -> Detail:
        return self.get(Detail, "processes", process)

    def message(self, process: str, sequence: int) -> Message:
        return self.get(Message, "processes", process, "messages", str(sequence))

    def raw_message(self, process: str, sequence: int) -> bytes:
        return self._request("GET", _path("processes", process, "messages", str(sequence), "raw")).content

    def evidence(self, process: str) -> bytes:
        """A ZIP archive."""
        return self._request("GET", _path("processes", process, "evidence")).content

    def events(self, after: str = "", *, follow: bool = False) -> Iterator[CloudEvent]:
        """Up to the present or, with `follow`, for ever. Keep an event's `cursor` to go on after it."""
        while True:
            page = self.get(EventPage, "events", after=after, wait=5 if follow else 0)
            yield from page.items
            if not (page.items or follow):
                return
            after = page.next

    def dead_letters(self, *, process: str | None = None, partner: str | None = None) -> Iterator[Letter]:
        return self._pages(LetterPage, _path("dead-letters"), {"process": process, "partner": partner})

    def order(self, order: Literal["rerun", "discard"], letters: Sequence[str]) -> None:
        """It is not repeated, since the letters may be gone by then."""
        self._request("POST", _path("dead-letters", order), repeat=False, json={"ids": list(letters)})

    def queues(self, partner: str | None = None) -> list[Queue]:
        return self.get(Queues, "queues", partner=partner).items

    def get[T](self, kind: type[T], *path: str, **parameters: Any) -> T:
        """Any other query, such as `get(dict, "locations", malo)`."""
        return _decoded(self._request("GET", _path(*path), params=_given(parameters)), kind)

    def _pages(self, kind: type[Page | LetterPage], path: str, filters: Mapping[str, Any]) -> Iterator[Any]:
        after: str | None = ""
        while after is not None:
            page = _decoded(self._request("GET", path, params=_given({**filters, "after": after})), kind)
            yield from page.items
            after = page.next

    def _call(self, path: str, fields: Mapping[str, Any], key: str | None, dry_run: bool = False) -> Result:
        give_up, key = monotonic() + self._patience, key or uuid4().hex
        if not re.fullmatch("[!-~]+", key):
            raise Refusal("parameter_invalid", "an idempotency key is ASCII without spaces")
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        options: dict[str, Any] = {
            "content": msgspec.json.encode(fields),
            "params": {"dry_run": True} if dry_run else None,
        }
        try:
            response = self._request("POST", path, headers=headers, **options)
            while response.status_code == 202:
                if monotonic() > give_up:
                    raise Unavailable("outcome_pending", "the call is stored, and has yet to run")
                sleep(_RETRY_SECONDS)
                response = self._outcome(response.headers["Location"])
        except Unavailable as error:
            remedy = f"it may still take effect, so repeat it only with the idempotency key {key}"
            raise Unavailable(error.code, f"{error.text}; {remedy}") from None
        return _decoded(response, Result)

    def _outcome(self, place: str) -> httpx.Response:
        try:
            return self._request("GET", place)
        except ApiError as error:
            if error.code not in _NO_OUTCOME:
                raise
            raise Unavailable(
                "outcome_pending", f"the call is stored, but asking for its outcome failed: {error.text}"
            ) from None

    def _request(self, method: str, path: str, *, repeat: bool = True, **options: Any) -> httpx.Response:
        give_up = monotonic() + self._patience * repeat
        while True:
            try:
                response = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                cause = f"{type(error).__name__} {error}".strip()
            else:
                if response.is_success:
                    return response
                problem = _problem(response)
                if response.status_code not in _REPEATABLE:
                    raise ApiError(problem)
                cause = problem.detail
            if monotonic() + _RETRY_SECONDS > give_up:
                raise Unavailable("gateway_unavailable", f"{self._http.base_url}: {cause}")
            sleep(_RETRY_SECONDS)


def _path(*parts: str) -> str:
    return "/v1/" + "/".join(quote(each, safe="") for each in parts)


def _fields(body: Body) -> Mapping[str, Any]:
    fields: Mapping[str, Any] = msgspec.to_builtins(body) if isinstance(body, Struct) else body
    return fields


def _given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value.isoformat() if isinstance(value, date) else value
        for name, value in parameters.items()
        if value is not None
    }


def _decoded[T](response: httpx.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except msgspec.DecodeError as error:
        raise Refusal("answer_unreadable", f"this is no answer of makoflow's gateway: {error}") from None


def _problem(response: httpx.Response) -> Problem:
    """A proxy's error is none of ours."""
    try:
        return _decoded(response, Problem)
    except Refusal:
        status = response.status_code
        return Problem(response.reason_phrase, status, "http_error", f"HTTP {status}", None)
