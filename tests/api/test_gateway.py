"""The HTTP API, with all roles as threads on the in-memory twin."""

from datetime import datetime

import msgspec
import pytest

from makoflow.catalogue import Catalogue
from makoflow.errors import SetupError
from makoflow.formats.messages import PARTIN
from makoflow.gateway import app, calls, submissions
from makoflow.gateway.api_keys import ApiKeys
from makoflow.streams.broker import read_topic
from tests.api.running import BODY, START, bearer, installation, processes
from tests.domains.samples import PARTIES, malo_number, sample
from tests.meter_values import lastgang
from tests.samples import CONFIRM, GAS_NB, LF, MSB, NB, OTHER_LF, anmeldung, interchange
from tests.waiting import eventually

OTHER_TENANT = bearer("other-key")


def tables(url):
    """One installation has both parties, and each is the other's partner."""
    return {
        "party": [
            {"mp_id": LF, "roles": ["LF"]},
            {"mp_id": NB, "roles": ["NB"]},
            {"mp_id": MSB, "roles": ["MSB"], "tenant": "other"},
        ],
        "partner": [
            *({"mp_id": each, "url": f"{url}/v1/interchanges", "token": "key"} for each in (LF, NB)),
            {"mp_id": MSB, "url": f"{url}/v1/interchanges", "token": "other-key"},
            {"mp_id": GAS_NB, "url": url.replace("//", "//user:secret@") + "/in?key=secret", "roles": ["NB"]},
        ],
    }


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("gateway"), tables) as client:
        yield client


def test_the_erp_starts_and_confirms_and_a_second_decision_is_a_conflict(client):
    started = client.post(START, json=BODY | {"malo": "51238696781"})
    assert (started.status_code, started.json()["status"]) == (200, "requested")
    (process,) = eventually(lambda: processes(client, location="51238696781", status="received")["items"])
    assert (process["workflow"], process["due"]) == ("lieferbeginn-nb", "2027-01-05T11:00:00+01:00")
    path = f"/v1/workflows/lieferbeginn-nb/{process['id']}"

    confirmed = client.post(f"{path}/confirm", json=msgspec.to_builtins(CONFIRM))
    rejected = client.post(f"{path}/reject", json={"code": "A02"})

    assert (confirmed.json()["status"], rejected.status_code) == ("accepted", 409)
    assert rejected.json()["detail"] == "reject is not allowed while the process is accepted"
    eventually(lambda: client.get(f"/v1/processes/{started.json()['id']}").json()["status"] == "accepted")


def test_processes_can_be_filtered_by_a_missing_acknowledgement(client):
    started = client.post(START, json=BODY).json()["id"]

    def found(value):
        return [each["id"] for each in processes(client, unacknowledged=value)["items"]]

    eventually(lambda: started in found("false"))
    assert found("true") == []


def test_a_call_without_an_outcome_yet_is_a_202_that_its_key_resolves(client, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(calls, "OUTCOME_SECONDS", 0)
        pending = client.post(START, json=BODY)
    key = {"Idempotency-Key": pending.json()["idempotency_key"]}

    repeated = client.post(START, json=BODY, headers=key)
    changed = client.post(START, json=BODY | {"grund": "E01"}, headers=key)

    assert (pending.status_code, repeated.status_code) == (202, 200)
    assert pending.json() == repeated.json() | {"id": None, "status": None}
    assert repeated.json()["status"] == "requested"
    assert (changed.status_code, changed.json()["code"]) == (409, "idempotency_conflict")


@pytest.mark.parametrize(
    ("change", "status", "code", "detail"),
    [
        ({"endee": "2027-03-01"}, 400, "body_invalid", "unknown field `endee`"),
        ({"kunde": {"name": "A", "vornmae": "B"}}, 400, "body_invalid", "`vornmae` - at `$.kunde`"),
        ({"beginn": "01.02.2027"}, 400, "body_invalid", "$.beginn"),
        ({"partner": None}, 400, "body_invalid", "$.partner"),
        ({"bilanzkreis_paket": 10**30}, 400, "body_invalid", "too large"),
        ({"partner": OTHER_LF}, 422, "partner_unknown", OTHER_LF),
        ({"party": NB}, 422, "party_unknown", "role LF"),
        ({"malo": "41373559240"}, 422, "message_unsendable", "check digit"),
        ({"kunde": {"name": "Zeile\neins"}}, 422, "message_unsendable", "U+000A"),
        ({"beginn": "2027-01-05"}, 422, "lead_time_missed", "2027-01-03"),
        ({"beginn": "0001-01-01"}, 400, "body_invalid", "year"),
        ({"beginn": "9999-12-31"}, 400, "body_invalid", "$.beginn"),
        ({"kunde": {"name": "x" * 2**22}}, 413, "too_large", "4194304"),
    ],
)
def test_a_bad_call_names_its_cause(client, change, status, code, detail):
    response = client.post(START, json=BODY | change)

    assert (response.status_code, response.json()["code"]) == (status, code)
    assert detail in response.json()["detail"]
    assert response.headers["Content-Type"] == "application/problem+json"


@pytest.mark.parametrize(
    ("path", "content", "status", "code"),
    [
        (START, b"{", 400, "body_invalid"),
        (START, b"[]", 400, "body_invalid"),
        (START, '{"partner": "ü"}'.encode("latin-1"), 400, "body_invalid"),
        ("/v1/nothing", b"{}", 404, "not_found"),
        ("/v1/workflows/nothing/start", b"{}", 404, "workflow_unknown"),
        ("/v1/workflows/nothing/ID/confirm", b"{}", 404, "workflow_unknown"),
        ("/v1/workflows/lieferbeginn-nb/start", b"{}", 404, "call_unknown"),
        ("/v1/workflows/lieferbeginn-nb/ID/nothing", b"{}", 404, "call_unknown"),
        ("/v1/workflows/lieferbeginn-lf/ID/start", b"{}", 404, "call_unknown"),
        ("/v1/workflows/avis-sender/start", f'{{"partner": "{NB}"}}', 400, "pid_needed"),
        ("/v1/workflows/lieferbeginn-nb/nonsense/confirm", b"{}", 404, "process_unknown"),
        (
            f"/v1/workflows/lieferbeginn-nb/{NB}.{LF}.partner.vorgang.NONE/confirm",
            b"{}",
            404,
            "process_unknown",
        ),
        ("/v1/interchanges", b"", 400, "interchange_unreadable"),
        ("/v1/interchanges", b"<html>", 400, "interchange_unreadable"),
        ("/v1/interchanges", interchange("R", anmeldung(), receiver=OTHER_LF), 422, "receiver_unknown"),
    ],
)
def test_a_bad_request_is_refused_with_a_code(client, path, content, status, code):
    response = client.post(path, content=content)

    assert (response.status_code, response.json()["code"]) == (status, code)


def test_an_interchange_beyond_the_limit_is_refused_even_without_a_stated_length(client, monkeypatch):
    monkeypatch.setattr(app, "MAX_INTERCHANGE_BYTES", 100)

    assert client.post("/v1/interchanges", content=iter([b"U" * 80, b"N" * 80])).status_code == 413


def test_an_append_that_outlasts_the_watermarks_allowance_is_not_acknowledged(client, monkeypatch):
    monkeypatch.setattr(submissions, "APPEND_TIMEOUT_SECONDS", 0)

    assert (
        client.post("/v1/interchanges", content=interchange("SLOW", anmeldung("SLOW"), OTHER_LF)).status_code
        == 503
    )


def test_pages_cover_every_process_once_and_events_keep_the_trace(client):
    trace, malo = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "51481308448"
    data = interchange("PAGES", "".join(anmeldung(f"P{n}", malo) for n in range(3)), OTHER_LF)
    client.post("/v1/interchanges", content=data, headers={"traceparent": trace})
    eventually(lambda: len(processes(client, location=malo)["items"]) == 3)

    first = processes(client, location=malo, limit=2)
    second = processes(client, location=malo, limit=2, after=first["next"])

    assert [each["reference"] for each in first["items"] + second["items"]] == ["P0", "P1", "P2"]
    assert (second["next"], client.get("/v1/processes?limit=0").json()["code"]) == (None, "parameter_invalid")
    assert client.get("/v1/processes", params={"malo": malo}).json()["field"] == "malo"
    events = [client.cluster.codec.decode(each.value) for each in read_topic(client.cluster.broker, "events")]
    assert [event.traceparent for event in events if event.location == malo][:3] == [trace] * 3


def test_the_description_has_each_calls_body_and_no_dangling_reference(client):
    description = client.get("/openapi.json")
    schemas, paths = description.json()["components"]["schemas"], description.json()["paths"]

    def body(path):
        schema = paths[f"/v1/workflows/{path}"]["post"]["requestBody"]["content"]["application/json"][
            "schema"
        ]
        return [each["$ref"].rpartition("/")[2] for each in schema.get("allOf", [schema])]

    assert "malo" in schemas["Anmeldung"]["required"]
    assert body("lieferbeginn-lf/start") == ["Anmeldung", "gateway.Start"]
    assert body("sperrung-nb/{process}/ask-msb") == ["Orders", "gateway.Addressed"]
    assert body("sperrung-nb/{process}/confirm") == ["Ordrsp"]
    calls = sum(len(each.calls) for each in Catalogue.installed().workflows.values())
    assert sum("." in each.get("post", {}).get("operationId", "") for each in paths.values()) == calls
    assert {part.partition('"')[0] for part in description.text.split("#/components/schemas/")[1:]} <= set(
        schemas
    )
    assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_call_for_another_workflow_is_refused_though_the_process_has_one_like_it(client):
    malo = malo_number(11)
    process = client.post(START, json=BODY | {"malo": malo}).json()["id"]

    response = client.post(f"/v1/workflows/kuendigung-lfn/{process}/cancel", json={})

    assert (response.status_code, response.json()["code"]) == (409, "workflow_mismatch")
    assert "belongs to lieferbeginn-lf" in response.json()["detail"]
    eventually(lambda: processes(client, location=malo, waiting="erp", workflow="lieferbeginn-nb")["items"])
    assert client.post(f"/v1/workflows/lieferbeginn-lf/{process}/cancel", json={}).status_code == 200


def test_a_location_shows_an_anmeldung_until_it_has_become_an_assignment(client):
    malo = malo_number(12)

    def at_the_nb(name):
        parties = client.get(f"/v1/locations/{malo}").json().get("parties", [])
        return [each for party in parties if party["party"] == NB for each in party[name]]

    assert client.get(f"/v1/locations/{malo}").json()["code"] == "location_unknown"
    client.post(START, json=BODY | {"malo": malo})
    (pending,) = eventually(lambda: at_the_nb("anmeldungen"))
    assert (pending["mp_id"], pending["beginn"]) == (LF, "2027-02-01")
    eventually(lambda: processes(client, location=malo, waiting="erp")["items"])

    client.post(
        f"/v1/workflows/lieferbeginn-nb/{pending['process']}/confirm", json=msgspec.to_builtins(CONFIRM)
    )

    eventually(lambda: at_the_nb("assignments") and at_the_nb("linked") and not at_the_nb("anmeldungen"))
    suppliers = [each for each in at_the_nb("assignments") if each["role"] == "LF"]
    assert [(each["mp_id"], each["beginn"], each["ende"]) for each in suppliers] == [(LF, "2027-02-01", None)]
    assert at_the_nb("linked") == [CONFIRM.messlokationen[0].melo]
    assert client.get(f"/v1/locations/{malo}", headers=OTHER_TENANT).status_code == 404


def test_a_call_too_large_for_a_record_is_spilled_and_received_after_its_conversion(client, monkeypatch):
    malo, clock, spill = malo_number(13), client.cluster.clock, client.cluster.blobs.spill
    body = {"partner": NB, **lastgang(malo, "2026-12-01 00:00", ["1.500"] * 2976)}
    converted = []

    def spill_early(record):
        converted.append(clock())
        return spill(record, 1000)

    with monkeypatch.context() as patch:
        patch.setattr(client.cluster.blobs, "spill", spill_early)
        response = client.post("/v1/workflows/lastgang-sender/start", json=body, headers=OTHER_TENANT)

    assert response.status_code == 200
    inbound = read_topic(client.cluster.broker, "inbound")
    assert [each.value for each in inbound if each.header("process") and each.header("blob")] == [b""]
    path = f"/v1/processes/{response.json()['id']}"
    timeline = eventually(lambda: client.get(path, headers=OTHER_TENANT).json().get("timeline"))
    assert datetime.fromisoformat(timeline[0]["at"]) >= converted[0]
    values = f"/v1/locations/{malo}/values?from=2026-12-31&to=2026-12-31T00:30+01:00"
    (register,) = eventually(lambda: client.get(values).json().get("registers"))
    assert (register["party"], register["sent"], register["obis"]) == (NB, False, "1-1:1.29.0")
    assert [(each["beginn"], each["wert"], each["status"]) for each in register["werte"]] == [
        ("2026-12-31T00:00:00+01:00", "1.5", "220"),
        ("2026-12-31T00:15:00+01:00", "1.5", "220"),
    ]
    assert [each["party"] for each in client.get(values, headers=OTHER_TENANT).json()["registers"]] == [MSB]


@pytest.mark.parametrize(
    "query",
    [
        "from=1.12.2026",
        "to=2026-12-01T00:00",
        "from=0001-01-01",
        "from=2026-12-02&to=2026-12-02",
        "obis=1",
        "to=",
    ],
)
def test_a_bad_window_is_refused(client, query):
    assert client.get(f"/v1/locations/{malo_number(13)}/values?{query}").json()["code"] == "parameter_invalid"


def test_the_directory_has_a_partin_for_its_receivers_tenant_alone_and_no_secret(client):
    fields = sample(PARTIN[37000], PARTIES[0, "strom", "LF"], PARTIES[1, "strom", "NB"], 1)
    fields |= {"partner": NB, "nummer": None, "datum": None}

    response = client.post("/v1/workflows/partin-lf-sender/start", json=fields)

    assert response.status_code == 200, response.text
    (record,) = eventually(lambda: client.get(f"/v1/partners/{LF}").json()["announced"])
    assert (record["party"], record["status"]) == (NB, "active")
    assert record["partin"]["unternehmen"]["name"] == fields["unternehmen"]["name"]
    assert client.get(f"/v1/partners/{LF}", headers=OTHER_TENANT).json()["announced"] == []
    first = client.get("/v1/partners?limit=3")
    second = client.get("/v1/partners", params={"after": first.json()["next"]})
    assert [each["mp_id"] for page in (first, second) for each in page.json()["items"]] == [
        GAS_NB,
        MSB,
        NB,
        LF,
    ]
    assert first.json()["items"][0]["directory"]["routes"][0]["url"] == str(client.base_url.join("/in"))
    assert [word for word in ("secret", "user", "key=") if word in first.text] == []
    assert client.get(f"/v1/partners/{OTHER_LF}").status_code == 404


@pytest.mark.parametrize("path", ["locations/1", "locations/1/values", "partners", "partners/1", "processes"])
def test_a_query_needs_a_key(client, path):
    assert client.get(f"/v1/{path}", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_a_revoked_secret_does_not_come_back(client):
    ApiKeys(client.cluster).put("first", "leaked", "default")
    ApiKeys(client.cluster).revoke("first")

    with pytest.raises(SetupError, match="key_revoked"):
        ApiKeys(client.cluster).put("first", "leaked", "default")
