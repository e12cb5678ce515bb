"""Finding outcomes and bytes in Kafka, and what a request may take of the gateway meanwhile."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Event

import httpx
import msgspec
import pytest

from makoflow.gateway import bodies, calls, routes
from makoflow.gateway.submissions import Submissions
from makoflow.streams import lookup
from makoflow.streams.broker import Record, Topic
from tests.api import test_repairs
from tests.api.running import BODY, START, bearer, detail, new_malo
from tests.api.test_repairs import YES, answering, received
from tests.domains.invoices import invoice
from tests.samples import LF, NB, OTHER_LF, summary
from tests.waiting import eventually

client, inbox = test_repairs.client, test_repairs.inbox


def test_a_key_is_found_from_the_epoch_on_and_a_search_ends_at_its_time(new_broker):
    class Cluster:
        broker, partitions = new_broker(), 3

    broker, now = Cluster.broker, datetime.now(UTC)
    broker.create({"t": Topic(3, {})})
    broker.append(Record("t", b"key", b"old"), int(now.timestamp() * 1000) - 600_000).result()
    for append in [broker.append(Record("t", b"key", b"new")) for _ in range(1500)]:
        append.result()

    def found(*span):
        return [each.value for each in lookup.with_key(Cluster, "t", b"key", *span)]

    early = found(now - timedelta(minutes=11), now - timedelta(minutes=9))
    assert (early[0], len(early) < 1000) == (b"old", True)
    assert len(found(datetime.fromtimestamp(0, UTC))) == 1501


def test_the_202_of_a_call_in_conflict_leads_to_its_conflict(client, monkeypatch):
    key = {"Idempotency-Key": "used"}
    first = client.post(START, json=BODY | {"malo": new_malo()}, headers=key).json()
    monkeypatch.setattr(calls, "OUTCOME_SECONDS", 0)

    place = client.post(START, json=BODY | {"malo": new_malo()}, headers=key).headers["Location"]

    outcome = eventually(lambda: (found := client.get(place)).status_code != 202 and found.json())
    assert outcome["code"] == "idempotency_conflict"
    assert client.get("/v1/outcomes?key=used").json() == first


def test_a_dry_run_returns_the_key_with_which_the_real_call_gets_its_numbers(client):
    body = BODY | {"malo": new_malo()}

    tried = client.post(f"{START}?dry_run=true", json=body).json()

    real = client.post(START, json=body, headers={"Idempotency-Key": tried["idempotency_key"]})
    assert real.json()["id"] == tried["id"]


def test_a_resend_under_a_key_in_conflict_sends_nothing(client, inbox):
    key = {"Idempotency-Key": "taken"}
    client.post(START, json=BODY | {"malo": new_malo()}, headers=key).raise_for_status()
    process, _ = received(client, "ONCE")
    body = {"sequence": detail(client, process)["messages"][1]["sequence"]}

    assert client.post(f"/v1/processes/{process}/resend", json=body, headers=key).status_code == 409

    received(client, "AFTER")
    assert [summary(each) for each in inbox.received].count(("312", "ONCE")) == 1
    assert client.get(f"/v1/processes/{process}/messages/1").json()["author"] == "key:test"


def test_a_resend_leaves_the_letter_of_a_process_whose_id_only_begins_alike(client, inbox):
    short, long = (received(client, number)[0] for number in ("N1", "N10"))
    with answering(inbox, 400):
        for process in (short, long):
            client.post(f"/v1/workflows/lieferbeginn-nb/{process}/confirm", json=YES).raise_for_status()
            detail(client, process, "undeliverable")

    client.post(f"/v1/processes/{short}/resend", json={}).raise_for_status()

    eventually(lambda: not detail(client, short)["undelivered"])
    letters = client.get("/v1/dead-letters", params={"partner": OTHER_LF}).json()["items"]
    assert [each["process"] for each in letters] == [long]


def test_an_invoices_evidence_has_the_remadv_that_paid_it(client):
    body = msgspec.to_builtins(invoice()) | {"nummer": "R/1", "party": NB, "partner": LF}
    process = client.post("/v1/workflows/rechnung-sender/start", json=body).raise_for_status().json()["id"]
    theirs = detail(client, f"{LF}.{NB}.partner.vorgang.R~2F1")["id"]
    client.post(f"/v1/workflows/rechnung-receiver/{theirs}/confirm", json={}).raise_for_status()
    detail(client, process, "received")

    # It is refused until the read model has the REMADV's own process too.
    export = eventually(
        lambda: (answer := client.get(f"/v1/processes/{process}/evidence")).is_success and answer.content
    )

    assert b"REMADV" in zipfile.ZipFile(io.BytesIO(export)).read("related/001/messages/001-in.edi")


@pytest.mark.parametrize("slow", ["search", "upload"])
def test_slow_requests_wait_their_turn_and_hold_up_no_other(client, monkeypatch, slow):
    begun, release = [], Event()

    def hang(*_):
        begun.append(1)
        release.wait(30)
        return ()

    def convert(self, data, sender):
        hang()
        return original(self, b"", sender)

    original = Submissions.interchange
    monkeypatch.setattr(calls, "with_key", hang)
    if slow == "upload":
        monkeypatch.setattr(Submissions, "interchange", lambda *given: convert(*given[:2], None))
    request, status, most = {
        "search": ({"method": "GET", "url": "/v1/outcomes?key=k"}, 202, routes.THREADS),
        "upload": (
            {"method": "POST", "url": "/v1/interchanges", "content": bytes(bodies.LARGE_BYTES + 1)},
            400,
            bodies.LARGE_AT_ONCE,
        ),
    }[slow]
    with ThreadPoolExecutor(45) as pool:
        answers = [pool.submit(client.request, **request) for _ in range(45)]
        eventually(lambda: len(begun) >= most)
        try:
            listed = httpx.get(f"{client.base_url}/v1/processes", headers=bearer("key"))
            assert (listed.status_code, len(begun)) == (200, most)
        finally:
            release.set()
    assert {each.result().status_code for each in answers} == {status}
