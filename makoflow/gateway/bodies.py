"""Reading a request's body."""

from typing import Any

import msgspec
from fastapi import Request
from starlette.requests import ClientDisconnect

from makoflow.errors import Refusal

MAX_FORM_BYTES = 128 * 1024
"""Of any JSON body but a call's."""


async def read_struct[T](request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(read_fields(await read_body(request, MAX_FORM_BYTES)), kind)
    except msgspec.ValidationError as error:
        raise Refusal("body_invalid", str(error)) from None


def read_fields(body: bytes) -> dict[str, Any]:
    try:
        return msgspec.json.decode(body.decode("utf-8-sig") or "{}", type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise Refusal("body_invalid", f"the body must be a JSON object in UTF-8: {error}") from error


async def read_body(request: Request, limit: int) -> bytes:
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
