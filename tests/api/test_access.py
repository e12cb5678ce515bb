"""Scopes, revoking, the limits, and the form of a problem."""

import pytest
from limits.storage import memory

from makoflow.gateway import bodies, calls, queries
from makoflow.gateway.api_keys import ApiKeys
from tests.api.running import BODY, START, bearer, installation
from tests.samples import LF, MALO, NB, OTHER_LF, anmeldung, interchange
from tests.waiting import eventually

PARTIES = [{"mp_id": LF, "roles": ["LF"]}, {"mp_id": NB, "roles": ["NB"]}]
CLOSE = f"/v1/processes/{LF}.{NB}.own.vorgang.X/close"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("access"), lambda url: {"party": PARTIES}) as client:
        yield client


def key(client, name, **rights):
    client.keys.put(name, f"{name}-secret", "default", **rights)
    headers = bearer(f"{name}-secret")
    eventually(lambda: client.get("/v1/me", headers=headers).status_code != 401)
    return headers


@pytest.mark.parametrize(
    ("scope", "statuses"), [("read", [200, 403, 403]), ("write", [200, 200, 403]), ("admin", [200, 200, 200])]
)
def test_each_scope_includes_those_before_it(client, scope, statuses):
    headers = key(client, scope, scope=scope)

    assert [
        client.get("/v1/processes", headers=headers).status_code,
        client.post(f"{START}?dry_run=true", json=BODY, headers=headers).status_code,
        client.get("/v1/audit", headers=headers).status_code,
    ] == statuses


def test_a_partners_key_delivers_only_that_partners_interchanges(client):
    headers = key(client, "supplier", partner=OTHER_LF)

    def deliver(sender):
        return client.post("/v1/interchanges", content=interchange("P", anmeldung(), sender), headers=headers)

    assert [deliver(sender).status_code for sender in (OTHER_LF, LF)] == [202, 403]


def test_a_revoked_key_fails_with_the_next_request(client):
    headers = key(client, "leaving")

    client.keys.revoke("leaving")

    refused = client.get("/v1/me", headers=headers)
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_key_that_is_revoked_elsewhere_fails_without_a_restart(client):
    headers = key(client, "elsewhere")

    ApiKeys(client.cluster).revoke("elsewhere")

    assert eventually(lambda: client.get("/v1/me", headers=headers).status_code == 401)


def test_a_caller_above_the_rate_gets_429_until_the_next_second_and_others_do_not(tmp_path, monkeypatch):
    class Time:
        now = 0

        def time(self):
            return self.now

    monkeypatch.setattr(memory, "time", clock := Time())
    tables = {"party": PARTIES, "api": {"requests_per_second": 3}}
    with installation(tmp_path, lambda url: tables, workers=()) as client:
        answers = [client.get("/v1/me") for _ in range(4)]

        assert [each.status_code for each in answers] == [200, 200, 200, 429]
        assert (answers[3].json()["code"], answers[3].headers["Retry-After"]) == ("rate_limited", "1")
        assert client.get("/v1/me", headers=key(client, "calm")).status_code == 200
        clock.now = 1.1
        assert client.get("/v1/me").status_code == 200


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(("path", "limit"), [(START, calls.MAX_CALL_BYTES), (CLOSE, bodies.MAX_FORM_BYTES)])
def test_a_body_is_read_up_to_its_limit_and_no_further(client, path, limit, is_chunked):
    def code(size):
        data = b"{}".ljust(size)
        return client.post(path, content=iter([data]) if is_chunked else data).json()["code"]

    assert [code(limit), code(limit + 1)] == ["body_invalid", "too_large"]


def test_every_page_has_1_to_1000_items(client):
    paths = client.get("/openapi.json?workflow=sperrung-lf").json()["paths"]
    paged = [
        path.format(month="2026-12") + "?series=x&" * ("series" in names)
        for path, operations in paths.items()
        if "limit" in (names := [each["name"] for each in operations.get("get", {}).get("parameters", ())])
    ]

    assert len(paged) >= 5
    for path in paged:
        url = client.base_url.join(path)
        fields = [client.get(url.copy_add_param("limit", n)).json().get("field") for n in (0, 1000, 1001)]
        assert [each == "limit" for each in fields] == [True, False, True], path


@pytest.mark.parametrize(
    ("request_line", "options", "status", "code", "field"),
    [
        ("GET /v1/nothing", {}, 404, "not_found", None),
        ("PUT /v1/processes", {}, 405, "method_not_allowed", None),
        ("GET /v1/processes?colour=red", {}, 400, "parameter_invalid", "colour"),
        ("GET /v1/processes?page-size=1", {}, 400, "parameter_invalid", "page-size"),
        ("GET /v1/processes?q=a&q=b", {}, 400, "parameter_invalid", "q"),
        ("GET /v1/processes?q=%00", {}, 400, "parameter_invalid", "q"),
        ("GET /v1/processes?due_from=soon", {}, 400, "parameter_invalid", "due_from"),
        ("GET /v1/processes?order=due&after=x", {}, 400, "parameter_invalid", "after"),
        (f"GET /v1/processes?q={'x' * 9000}", {}, 400, "parameter_invalid", None),
        ("GET /v1/events?after=x", {}, 400, "parameter_invalid", "after"),
        (f"GET /v1/locations/{MALO}/values?to=1", {}, 400, "parameter_invalid", "to"),
        ("POST /v1/partners/1/pause", {}, 400, "parameter_invalid", "mp_id"),
        (f"PATCH /v1/partners/{OTHER_LF}", {"json": {"url": "x"}}, 400, "body_invalid", "url"),
        (f"PATCH /v1/partners/{OTHER_LF}", {"json": {"url": "https://:0"}}, 400, "body_invalid", "url"),
        (
            f"PATCH /v1/partners/{OTHER_LF}",
            {"json": {"certificates": ["x"]}},
            400,
            "certificate_invalid",
            "certificates",
        ),
        ("POST /v1/dead-letters/rerun", {"json": {"ids": [1]}}, 400, "body_invalid", "ids[0]"),
        (f"POST {START}", {"content": "["}, 400, "body_invalid", None),
        (f"POST {START}", {"json": BODY | {"kunde": {}}}, 400, "body_invalid", "kunde.name"),
        (f"POST {START}", {"json": BODY | {"a`b": 1}}, 400, "body_invalid", "a`b"),
        (f"POST {START}", {"json": BODY | {"malo": "1"}}, 422, "message_unsendable", "malo"),
        (f"POST {START}", {"json": BODY | {"beginn": "2027-01-04"}}, 422, "lead_time_missed", None),
        (
            f"POST {START}",
            {"headers": {"Idempotency-Key": "a b"}},
            400,
            "parameter_invalid",
            "Idempotency-Key",
        ),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_problem_has_its_code_and_names_the_field_at_fault(
    client, request_line, options, status, code, field
):
    response = client.request(*request_line.split(), **options)

    problem = response.json()
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert (problem["status"], problem["code"], problem["field"]) == (status, code, field), problem


def test_a_fault_of_ours_is_a_problem_that_gives_nothing_away(client, monkeypatch):
    monkeypatch.setattr(queries, "instant", lambda *_: {}["inner detail"])

    response = client.get("/v1/processes", headers={"Connection": "close"})

    assert (response.status_code, response.json()["code"]) == (500, "internal_error")
    assert "inner detail" not in response.text
