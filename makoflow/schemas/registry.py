"""Where schema ids come from. The other source, a Kafka topic, is in `streams`."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

import httpx

from makoflow.errors import Refusal, SetupError, Unavailable


class Registry(Protocol):
    def register(self, schemas: Sequence[str]) -> list[int]:
        """The id of each schema, new or known."""

    def schema(self, schema_id: int) -> str: ...


def unknown_id(schema_id: int) -> Refusal:
    return Refusal("schema_unknown", f"no schema has the id {schema_id}")


class HttpRegistry:
    """Confluent's REST API. The subject is the record's name; credentials go in the URL."""

    def __init__(self, url: str) -> None:
        self._client = httpx.Client(base_url=url, timeout=10)

    def register(self, schemas: Sequence[str]) -> list[int]:
        ids = []
        for schema in schemas:
            subject = json.loads(schema)["name"]
            response = self._request("POST", f"subjects/{subject}/versions", json={"schema": schema})
            if not response.is_success:
                raise SetupError("schema_refused", f"the registry refuses {subject}: {response.text[:300]}")
            ids.append(int(response.json()["id"]))
        return ids

    def schema(self, schema_id: int) -> str:
        response = self._request("GET", f"schemas/ids/{schema_id}")
        if response.status_code == httpx.codes.NOT_FOUND:
            raise unknown_id(schema_id)
        if not response.is_success:
            raise _unavailable(f"HTTP {response.status_code}")
        return str(response.json()["schema"])

    def _request(self, method: str, path: str, **content: Any) -> httpx.Response:
        headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
        try:
            response = self._client.request(method, path, headers=headers, **content)
        except httpx.HTTPError as error:
            raise _unavailable(type(error).__name__) from error
        if response.is_server_error:
            raise _unavailable(f"HTTP {response.status_code}")
        return response


def _unavailable(cause: str) -> Unavailable:
    return Unavailable("registry_unavailable", f"[schemas] registry_url does not answer ({cause})")
