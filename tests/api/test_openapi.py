"""/openapi.json is complete, and the server keeps to it whatever it is sent."""

import json
import random
import re
from collections import Counter

import pytest
import schemathesis

from makoflow.catalogue import Catalogue
from makoflow.gateway import description
from tests.api.fuzz import OURS, crashes, fuzz, is_call, market, operations
from tests.samples import NB

SEED = 7
WORKFLOWS = Catalogue.installed().workflows
HOSTILE = (
    "1" + "0" * 5000,
    "-9223372036854775809",
    "1e999",
    '"1e999999999"',
    '"NaN"',
    r'"\ud800"',
    r'"\u0000"',
)
HOSTILE += ('"9999-12-31"', '"0001-01-01T00:00:00+23:59"', "[" * 300 + "]" * 300, "[" * 50_000 + "]" * 50_000)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with market(tmp_path_factory.mktemp("openapi")) as client:
        yield client


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def body_of(operation):
    return operation["requestBody"]["content"]["application/json"]


def test_every_route_has_its_scope_its_typed_answer_and_its_problems(client, document):
    routes = [each for each in client.app.routes if each.path.startswith("/v1")]

    for route in routes:
        operation = document["paths"][route.path][min(route.methods).lower()]
        status, success = next(iter(operation["responses"].items()))
        assert operation["security"][0]["bearer"][0] in ("read", "write", "admin"), route.path
        assert status == "204" or success.keys() & {"content", "$ref"}, route.path
        assert operation["responses"].keys() >= {"401", "403", "4XX", "503"}, route.path
    assert document["paths"]["/v1/audit"]["get"]["security"] == [{"bearer": ["admin"]}]
    assert "HTTPValidationError" not in str(document["paths"])


def test_a_call_has_dry_run_the_idempotency_key_and_the_202s_location(document):
    call, components = (
        document["paths"]["/v1/workflows/lieferbeginn-nb/{process}/reject"],
        document["components"],
    )

    def target(reference):
        kind, name = reference["$ref"].split("/")[2:]
        return components[kind][name]

    names = [target(each)["name"] for each in call["post"]["parameters"]]
    assert names == ["process", "dry_run", "Idempotency-Key"]
    assert "Location" in target(call["post"]["responses"]["202"])["headers"]
    assert body_of(call["post"])["examples"] == {"55003": {"value": {"code": "A02"}}}


def test_no_two_operations_have_one_id(document):
    ids = Counter(each["operationId"] for path in document["paths"].values() for each in path.values())

    assert ids.most_common(1)[0][1] == 1


def test_a_workflow_narrows_it_to_a_valid_description_with_only_its_calls(client):
    narrow = client.get("/openapi.json?workflow=lieferbeginn-lf").json()

    schemathesis.openapi.from_dict(narrow).validate()
    assert {*re.findall(r"/v1/workflows/([a-z][^/]*)/", " ".join(narrow["paths"]))} == {"lieferbeginn-lf"}
    assert client.get("/openapi.json?workflow=nothing").json()["code"] == "workflow_unknown"


def test_an_example_passes_a_dry_run_as_it_stands(client, document):
    """test_catalogue.py tries all of them."""
    for name in ("lieferbeginn-lf", "lieferbeginn-gas-lf", "sperrung-lf", "rechnung-sender"):
        path = f"/v1/workflows/{name}/start"
        example = next(iter(body_of(document["paths"][path]["post"])["examples"].values()))["value"]
        body = example | {"party": OURS[WORKFLOWS[name].sparten[0]]}

        assert client.post(f"{path}?dry_run=true", json=body).status_code == 200, name


def test_schemathesis_finds_no_fault_in_the_fixed_routes_and_a_sample_of_the_calls(client):
    sample = random.Random(SEED).sample(sorted(name for name in WORKFLOWS if WORKFLOWS[name].calls), 4)
    statuses = Counter()

    for operation in operations(client, sample):
        statuses += fuzz(client, operation, 3 if is_call(operation) else 10, SEED)

    assert (crashes(client), statuses.keys() >= {200, 400, 404, 422}) == ([], True)
    assert {each["failures"] for each in client.get("/v1/webhooks").json()["items"]} <= {0}


@pytest.mark.parametrize("value", HOSTILE, ids=lambda value: f"{value[:8]}-{len(value)}")
def test_a_hostile_value_in_any_field_is_no_server_error(client, document, value):
    schemas = document["components"]["schemas"]
    start = "/v1/workflows/lieferbeginn-lf/start"
    (example,) = body_of(document["paths"][start]["post"])["examples"].values()
    targets = [
        ("POST", start, "Anmeldung", example["value"]),
        ("POST", f"/v1/processes/{client.process}/resend", "Resending", {}),
        ("POST", f"/v1/processes/{client.process}/close", "Closing", {}),
        ("POST", "/v1/dead-letters/rerun", "Selection", {}),
        ("POST", "/v1/webhooks", "NewWebhook", {"url": "https://erp.invalid/"}),
        ("PATCH", f"/v1/partners/{NB}", "PartnerChange", {}),
    ]

    for method, path, name, rest in targets:
        for field in schemas[name]["properties"]:
            body = json.dumps(rest | {field: "HERE"}).replace('"HERE"', value)
            assert client.request(method, path, content=body).status_code < 500, (path, field)
    assert crashes(client) == []


def test_an_activation_with_an_empty_zaehlpunkt_is_refused(client, document):
    path = "/v1/workflows/zp-aauez-lf-aktivierung-info-sender/start"
    (example,) = body_of(document["paths"][path]["post"])["examples"].values()

    assert client.post(path, json=example["value"] | {"zaehlpunkt": ""}).status_code == 422


def test_a_description_that_takes_long_starts_at_once_and_is_the_same(client, monkeypatch):
    path = "/openapi.json?workflow=lieferbeginn-nb&workflow=lieferende-nb"
    monkeypatch.setattr(description, "PULSE_SECONDS", 0)

    slow = client.get(path)

    assert (slow.content[:1], slow.json()) == (b" ", client.get(path).json())
    assert client.get(f"{path}&workflow=zzz").status_code == 404
