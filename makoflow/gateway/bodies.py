"""Reading a request's body."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

import msgspec
from fastapi import Request
from starlette.requests import ClientDisconnect

from makoflow.errors import Refusal
from makoflow.gateway.access import Caller, caller

MAX_FORM_BYTES = 128 * 1024
"""Of any JSON body but a call's."""
LARGE_BYTES, LARGE_AT_ONCE = 2**20, 2
STALL_SECONDS = 30


class Bodies:
    """A caller has only a few large bodies in memory. The rest of any other waits in its connection."""

    def __init__(self) -> None:
        self._turns = WeakValueDictionary[Caller, asyncio.Semaphore]()

    @asynccontextmanager
    async def read(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        async with AsyncExitStack() as held:
            chunks, size = [], 0
            async for chunk in _chunks(request, limit):
                if size <= LARGE_BYTES < size + len(chunk):
                    turns = self._turns.setdefault(caller(request), asyncio.Semaphore(LARGE_AT_ONCE))
                    await held.enter_async_context(turns)
                chunks.append(chunk)
                size += len(chunk)
            data = b"".join(chunks)
            chunks.clear()
            yield data


async def read_struct[T](request: Request, kind: type[T]) -> T:
    body = b"".join([each async for each in _chunks(request, MAX_FORM_BYTES)])
    try:
        return msgspec.convert(read_fields(body), kind)
    except msgspec.ValidationError as error:
        raise Refusal("body_invalid", str(error)) from None


def read_fields(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig") or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise Refusal("body_invalid", f"the body must be a JSON object in UTF-8: {error}") from error


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    size, stream = 0, request.stream()
    _check_size(int(request.headers.get("content-length", 0)), limit)
    try:
        while chunk := await asyncio.wait_for(anext(stream, b""), STALL_SECONDS):
            _check_size(size := size + len(chunk), limit)
            yield chunk
    except ClientDisconnect:
        raise Refusal("body_invalid", "the connection closed before the body ended") from None
    except TimeoutError:
        raise Refusal("body_invalid", f"nothing of the body has come for {STALL_SECONDS} s") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal("too_large", f"the body exceeds {limit} bytes")
