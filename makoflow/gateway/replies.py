"""JSON responses."""

import msgspec
from fastapi import Response


def as_json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")
