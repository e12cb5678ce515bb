"""Responses, as JSON or as a file."""

import msgspec
from fastapi import Response


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def as_file(data: bytes, name: str, media_type: str = "application/octet-stream") -> Response:
    """No browser shows it as a page. `name` must need no quoting."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"', "X-Content-Type-Options": "nosniff"}
    return Response(data, headers=headers, media_type=media_type)
