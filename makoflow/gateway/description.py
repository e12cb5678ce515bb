"""The calls' part of /openapi.json: a path for each call, and each struct's schema once."""

from typing import Any

import msgspec

from makoflow.catalogue import AnyWorkflow, Catalogue
from makoflow.workflow import START

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_PARTNER = {**_TEXT, "description": "The partner's MP-ID."}
_PARTY = {**_TEXT, "description": "Our own MP-ID, if several of the key's parties could run this workflow."}
_PID = "`pid` selects the message where the call has several; `makoflow workflows {}` lists them."

_COMPONENTS: dict[str, dict[str, Any]] = {
    "schemas": {
        "gateway.Start": {
            "type": "object",
            "properties": {"partner": _PARTNER, "party": _PARTY},
            "required": ["partner"],
        },
        "gateway.Addressed": {"type": "object", "properties": {"partner": _PARTNER}, "required": ["partner"]},
        "gateway.Outcome": {
            "type": "object",
            "properties": {"id": _TEXT, "status": {"type": ["string", "null"]}, "idempotency_key": _TEXT},
        },
    },
    "parameters": {
        "process": {"name": "process", "in": "path", "required": True, "schema": _TEXT},
        "key": {"name": "Idempotency-Key", "in": "header", "schema": {**_TEXT, "maxLength": 200}},
    },
    "responses": {
        name: {
            "description": text,
            "content": {"application/json": {"schema": {"$ref": _SCHEMAS + "gateway.Outcome"}}},
        }
        for name, text in (("done", "The call has run."), ("stored", "The call is stored and will run."))
    }
    | {"problem": {"description": "An RFC 9457 problem.", "content": {"application/problem+json": {}}}},
}
_RESPONSES = {
    status: {"$ref": f"#/components/responses/{name}"}
    for status, name in (("200", "done"), ("202", "stored"), ("default", "problem"))
}


def with_calls(description: dict[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    """`description` is that of the fixed routes."""
    workflows = catalogue.workflows.values()
    structs = list(dict.fromkeys(struct for each in workflows for struct in each.calls.values()))
    references, schemas = msgspec.json.schema_components(structs, ref_template=_SCHEMAS + "{name}")
    bodies = dict(zip(structs, references, strict=True))
    paths = {
        f"/v1/workflows/{each.name}/{name if name == START else '{process}/' + name}": {
            "post": _operation(each, name, bodies[struct])
        }
        for each in workflows
        for name, struct in each.calls.items()
    }
    fixed = {
        "schemas": {},
        "securitySchemes": {"HTTPBearer": {"type": "http", "scheme": "bearer"}},
    } | description.get("components", {})
    components = fixed | _COMPONENTS | {"schemas": fixed["schemas"] | _COMPONENTS["schemas"] | schemas}
    return description | {"paths": description["paths"] | paths, "components": components}


def _operation(workflow: AnyWorkflow, name: str, body: dict[str, Any]) -> dict[str, Any]:
    if name == START or name in workflow.addressed:
        body = {"allOf": [body, {"$ref": f"{_SCHEMAS}gateway.{'Start' if name == START else 'Addressed'}"}]}
    parameters = ["key"] if name == START else ["process", "key"]
    has_pid = "pid" in workflow.calls[name].__struct_fields__
    return {
        "operationId": f"{workflow.name}.{name}",
        "summary": f"{workflow.name}: {name}",
        **({"description": _PID.format(workflow.name)} if has_pid else {}),
        "tags": [workflow.name],
        "security": [{"HTTPBearer": []}],
        "parameters": [{"$ref": f"#/components/parameters/{each}"} for each in parameters],
        "requestBody": {"content": {"application/json": {"schema": body}}},
        "responses": _RESPONSES,
    }
