"""Dry runs, outcomes, lookups, the bytes of messages, and what a clerk can mend."""

import hashlib
import io
import zipfile
from contextlib import contextmanager
from datetime import timedelta

import msgspec
import pytest

from makoflow.formats import inspect
from makoflow.gateway import calls
from makoflow.testing import berlin
from tests.api.running import BODY, START, bearer, detail, installation, new_malo, processes, switch
from tests.partner import Inbox
from tests.samples import CONFIRM, LF, MSB, NB, OTHER_LF, anmeldung, interchange, summary
from tests.waiting import eventually

YES = msgspec.to_builtins(CONFIRM)


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def client(tmp_path_factory, inbox):
    parties = [
        {"mp_id": LF, "roles": ["LF"]},
        {"mp_id": NB, "roles": ["NB"]},
        {"mp_id": MSB, "roles": ["MSB"], "tenant": "other"},
    ]
    tables = {"party": parties, "partner": [{"mp_id": OTHER_LF, "url": inbox.url}]}
    with installation(tmp_path_factory.mktemp("repairs"), lambda url: tables) as client:
        yield client


def received(client, number):
    """The outside supplier's Anmeldung, and its bytes."""
    data = interchange(number, anmeldung(number, new_malo()), sender=OTHER_LF)
    client.post("/v1/interchanges", content=data).raise_for_status()
    return detail(client, f"{NB}.{OTHER_LF}.partner.vorgang.{number}", "delivered")["id"], data


@contextmanager
def answering(inbox, status):
    inbox.respond = lambda data: status
    try:
        yield
    finally:
        inbox.respond = lambda data: 204


def test_a_dry_run_returns_the_edifact_of_the_real_call_and_changes_nothing(client, inbox):
    process, _ = received(client, "DRY")
    path, key = f"/v1/workflows/lieferbeginn-nb/{process}/confirm", {"Idempotency-Key": "dry"}

    tried = client.post(path, params={"dry_run": True}, json=YES, headers=key).json()

    (text,) = tried["messages"]
    assert (tried["status"], inspect(text.encode("latin-1"), berlin("2027-01-04 10:00").date()).valid) == (
        "accepted",
        True,
    )
    assert detail(client, process)["status"] == "received"
    assert client.post(path, json=YES, headers=key).json()["status"] == "accepted"
    (sent,) = eventually(lambda: [each for each in inbox.received if summary(each) == ("55002", "DRY")])
    assert sent.decode("latin-1").partition("NAD")[2].partition("UNZ")[0] in text


def test_a_dry_run_of_a_start_opens_no_process_and_a_refused_one_names_its_field(client):
    malo = new_malo()

    tried = client.post(START, params={"dry_run": True}, json=BODY | {"malo": malo}).json()

    assert (tried["status"], malo in tried["messages"][0]) == ("requested", True)
    assert (
        client.post(f"/v1/processes/{tried['id']}/close", json={"reason": "x"}).json()["code"]
        == "process_unknown"
    )
    _, _, theirs = switch(client)
    refused = client.post(f"/v1/workflows/lieferbeginn-nb/{theirs}/reject?dry_run=true", json={"code": "X99"})
    assert (refused.status_code, refused.json()["field"]) == (422, "code")


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"malo": 1}, "malo"),
        ({"mal": "1"}, "mal"),
        ({"partner": OTHER_LF[:-1]}, "partner"),
        ({"party": NB}, "party"),
    ],
)
def test_a_problem_names_its_field(client, change, field):
    assert client.post(START, json=BODY | change).json()["field"] == field


def test_a_202_says_where_to_ask_and_only_its_tenant_gets_the_answer(client, monkeypatch):
    monkeypatch.setattr(calls, "OUTCOME_SECONDS", 0)
    pending = client.post(START, json=BODY | {"malo": new_malo()}, headers={"Idempotency-Key": "a/b&c"})
    place = pending.headers["Location"]

    outcome = eventually(lambda: (found := client.get(place)).status_code == 200 and found.json())

    assert pending.json() == {"id": None, "status": None, "idempotency_key": "a/b&c"}
    assert (outcome["status"], outcome["idempotency_key"]) == ("requested", "a/b&c")
    eventually(lambda: client.get(f"/v1/processes/{outcome['id']}").status_code == 200)
    assert client.get(place, headers=bearer("other-key")).status_code == 202


def test_one_search_finds_by_malo_melo_vorgang_interchange_and_partner(client):
    process, _ = received(client, "Find-1")
    client.post(f"/v1/workflows/lieferbeginn-nb/{process}/confirm", json=YES).raise_for_status()
    found = detail(client, process, "sent")
    melo = YES["messlokationen"][0]["melo"]

    def ids(**filters):
        return [each["id"] for each in processes(client, **filters)["items"]]

    for text in (found["location"], melo.lower(), " find-1 ", OTHER_LF):
        assert process in ids(q=text), text
    assert ids(reference="Find-1", pid="55002", partner=OTHER_LF) == [process]
    assert ids(reference="Find-1", pid="55003") == ids(q="%") == []


@pytest.mark.parametrize("order", ["id", "due", "recent"])
def test_pages_in_any_order_add_up_to_the_whole_list(client, order):
    for _ in range(2):
        detail(client, switch(client)[1], "frist_started", "acknowledged")
    filters = {
        "order": order,
        "workflow": "lieferbeginn-lf",
        "due_from": "2027-01-05",
        "due_before": "2027-01-06",
    }
    paged, after = [], ""

    while after is not None:
        page = processes(client, **filters, limit=1, after=after)
        paged, after = paged + page["items"], page["next"]

    assert (paged, len(paged) >= 2) == (processes(client, **filters)["items"], True)


def test_each_message_has_its_exact_bytes_and_the_export_has_them_all(client, inbox):
    process, data = received(client, "BYTES")
    path = f"/v1/processes/{process}"
    request, aperak = detail(client, process)["messages"]

    shown = client.get(f"{path}/messages/{request['sequence']}").json()
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{path}/evidence").content))

    assert [(each["direction"], each["name"]) for each in (request, aperak)] == [
        ("in", "55001"),
        ("out", "APERAK 312"),
    ]
    assert client.get(f"{path}/messages/{request['sequence']}/raw").content == data
    assert (shown["transport"], shown["text"].encode("latin-1"), len(shown["trees"])) == ("rest", data, 1)
    assert archive.read(f"messages/{aperak['sequence']:03}-out.edi") in inbox.received
    assert f"{hashlib.sha256(data).hexdigest()}  messages/001-in.edi" in archive.read("SHA256SUMS").decode()
    assert client.get(f"{path}/messages/{request['sequence']}/receipt").status_code == 404


def test_the_bytes_are_those_that_counted_and_not_a_refused_first_try(client):
    client.post("/v1/interchanges", content=interchange("TWICE", anmeldung("TWICE"), sender=OTHER_LF)[:250])
    eventually(lambda: client.get("/v1/dead-letters?code=interchange_unreadable").json()["items"])

    process, data = received(client, "TWICE")

    assert client.get(f"/v1/processes/{process}/messages/1/raw").content == data


def test_closing_records_its_author_frees_the_location_and_sends_nothing(client):
    malo, ours, theirs = switch(client)

    closed = client.post(f"/v1/processes/{theirs}/close", json={"reason": "settled by phone"})

    body = detail(client, theirs, "moved")
    (entry,) = [each for each in body["timeline"] if each["event"] == "closed"]
    assert (closed.json()["status"], body["due"], body["waiting"]) == ("closed_by_hand", None, None)
    assert (entry["author"], entry["data"], entry["sent"]) == ("key:test", {"reason": "settled by phone"}, [])
    assert client.post(f"/v1/processes/{theirs}/close", json={"reason": "again"}).status_code == 409
    assert client.post(f"/v1/processes/{ours}/close", json={"reason": " "}).json()["field"] == "reason"
    client.post("/v1/interchanges", content=interchange("NEXT", anmeldung("NEXT", malo), sender=OTHER_LF))
    following = detail(client, f"{NB}.{OTHER_LF}.partner.vorgang.NEXT", "consulted")
    assert (following["status"], following["waiting"]["on"]) == ("received", "erp")


def test_a_delivered_message_is_resent_with_the_same_bytes(client, inbox):
    process, _ = received(client, "AGAIN")
    request, aperak = detail(client, process)["messages"]
    path = f"/v1/processes/{process}/resend"

    for _ in range(2):
        key = {"Idempotency-Key": "again"}
        client.post(path, json={"sequence": aperak["sequence"]}, headers=key).raise_for_status()
        detail(client, process, "resent")

    received(client, "BEHIND")
    assert [summary(each) for each in inbox.received].count(("312", "AGAIN")) == 2
    assert len({each for each in inbox.received if summary(each) == ("312", "AGAIN")}) == 1
    assert detail(client, process, "resent")["timeline"][-1]["author"] == "key:test"
    assert [client.post(path, json=body).status_code for body in ({}, {"sequence": request["sequence"]})] == [
        409,
        409,
    ]


def test_a_refused_delivery_is_listed_and_a_resend_mends_it(client, inbox):
    process, _ = received(client, "STUCK")
    with answering(inbox, 400):
        client.post(f"/v1/workflows/lieferbeginn-nb/{process}/confirm", json=YES).raise_for_status()
        detail(client, process, "undeliverable")
    assert process in [each["id"] for each in processes(client, undelivered=True)["items"]]
    (letter,) = client.get("/v1/dead-letters", params={"process": process}).json()["items"]
    assert (letter["code"], letter["partner"]) == ("delivery_refused", OTHER_LF)

    client.post(f"/v1/processes/{process}/resend", json={}).raise_for_status()

    eventually(lambda: not detail(client, process, "resent", "letter_rerun")["undelivered"])
    assert client.get("/v1/dead-letters", params={"process": process}).json()["total"] == 0


def test_dead_letters_are_discarded_in_bulk_and_the_audit_names_who_did(client):
    for reference in ("L1", "L2"):
        client.post("/v1/interchanges", content=interchange(reference, anmeldung("L"), LF, NB)[:250])
    letters = eventually(
        lambda: (found := client.get(f"/v1/dead-letters?partner={LF}").json()["items"])[1:] and found
    )
    ids = [each["id"] for each in letters]
    assert client.get(f"/v1/dead-letters/{ids[0]}/raw").content.startswith(b"UN")
    assert (
        client.post("/v1/dead-letters/discard", json={"ids": ids}, headers=bearer("other-key")).status_code
        == 404
    )

    assert client.post("/v1/dead-letters/discard", json={"ids": ids}).json() == {"ordered": 2}

    eventually(lambda: client.get(f"/v1/dead-letters?partner={LF}").json()["total"] == 0)
    changes = client.get("/v1/audit?limit=2").json()["items"]
    assert {(each["author"], each["action"], each["subject"]) for each in changes} == {
        ("key:test", "dead-letter.discard", each) for each in ids
    }


def test_a_paused_partner_shows_in_the_queues_until_it_is_resumed(client):
    client.post(f"/v1/partners/{OTHER_LF}/pause").raise_for_status()
    eventually(lambda: client.installation.directory.is_paused(NB, OTHER_LF))
    client.post(
        "/v1/interchanges", content=interchange("HELD", anmeldung("HELD", new_malo()), sender=OTHER_LF)
    )

    eventually(lambda: [each["state"] for each in client.get("/v1/queues").json()["items"]] == ["paused"])
    assert client.get("/v1/queues", headers=bearer("other-key")).json() == {"items": []}
    client.post(f"/v1/partners/{OTHER_LF}/resume").raise_for_status()

    assert detail(client, f"{NB}.{OTHER_LF}.partner.vorgang.HELD", "delivered")["status"] == "received"


def test_an_overdue_process_keeps_its_missed_frist_and_its_rule_and_heads_the_list(client):
    _, ours, theirs = switch(client)
    detail(client, ours, "frist_started")

    client.cluster.clock.set(client.cluster.clock() + timedelta(days=2))

    body = detail(client, theirs, "frist_missed")
    assert (body["due"], body["overdue_since"]) == (None, "2027-01-05T11:00:00+01:00")
    assert (body["waiting"]["source"], "11:00" in body["waiting"]["rule"]) == (
        "GPKE Teil 2, Lieferbeginn",
        True,
    )
    assert theirs in [each["id"] for each in processes(client, overdue=True, order="due")["items"]]
    client.post(f"/v1/workflows/lieferbeginn-nb/{theirs}/confirm", json=YES).raise_for_status()
    assert detail(client, theirs, "sent")["overdue_since"] is None
