"""Webhooks against receivers on loopback: their order, signatures, retries, and who delivers them."""

import json
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from threading import Event

import pytest
from cloudevents.core.bindings.http import from_http_event
from standardwebhooks import Webhook, WebhookVerificationError

from makoflow.errors import Unavailable
from makoflow.gateway.webhooks import delivery
from makoflow.gateway.webhooks.book import Book, check_target
from makoflow.processors.subscriptions import WEBHOOKS
from makoflow.runtime import host, roles
from makoflow.streams.broker import read_topic
from makoflow.streams.pulse import RUNNING
from tests.api.receiver import Receiver, self_signed
from tests.api.running import bearer, installation, switch
from tests.api.test_feed import PARTIES, page, settled_switch
from tests.loopback import serving
from tests.waiting import eventually
from tests.watching.scraping import scrape

HOOKS = "/v1/webhooks"
TABLES = {"party": PARTIES, "api": {"webhook_http_hosts": ["127.0.0.1"]}}


@pytest.fixture
def receiver():
    with ExitStack() as stack:

        def make(respond=lambda number: 204, certificate=None):
            made = Receiver(respond, certificate)
            stack.enter_context(serving(made.server))
            return made

        yield make


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    directory = tmp_path_factory.mktemp("webhooks")
    with pytest.MonkeyPatch.context() as patch, installation(directory, lambda url: TABLES) as client:
        patch.setenv("SSL_CERT_FILE", str(self_signed(directory / "trusted.pem")))
        client.directory = directory
        settled_switch(client)
        yield client


@pytest.fixture
def client(running, receiver, monkeypatch):
    """Its webhooks are gone before their receivers are."""
    monkeypatch.setattr(delivery, "retry_seconds", lambda failures: 0.02 * min(failures, 5))
    monkeypatch.setattr(delivery, "_SAVE_SECONDS", 0.05)
    monkeypatch.setattr(delivery, "_IDLE_SECONDS", 0.05)
    yield running
    for each in running.get(HOOKS).json()["items"]:
        running.delete(f"{HOOKS}/{each['id']}")


def subscribe(client, to, **fields):
    return client.post(HOOKS, json={"url": to.url, "after": ""} | fields).raise_for_status().json()


def state(client, hook, condition=lambda found: True):
    def listed():
        return [each for each in client.get(HOOKS).json()["items"] if each["id"] == hook["id"]]

    return eventually(lambda: [*filter(condition, listed())])[0]


def caught_up(client, hook):
    return state(client, hook, lambda found: found["cursor"] == page(client, after="latest")["next"])


def by_process(events):
    found = defaultdict(list)
    for each in events:
        found[each["subject"]].append(each["data"])
    return found


def test_each_event_arrives_once_in_order_signed_and_as_a_cloud_event(client, receiver):
    hook = subscribe(client, erp := receiver())

    settled_switch(client)

    assert caught_up(client, hook)["delivered_at"].startswith("2027-01-04T10:")
    assert by_process(erp.events) == by_process(page(client)["items"])
    for each in erp.requests:
        assert Webhook(hook["secret"]).verify(each.body, each.headers)["id"] == from_http_event(each).get_id()
        assert each.headers["content-type"] == "application/cloudevents+json"
    assert len({each.headers["webhook-id"] for each in erp.requests}) == len(erp.requests)
    with pytest.raises(WebhookVerificationError):
        Webhook(hook["secret"]).verify(each.body + b" ", each.headers)


def test_a_webhook_starts_at_the_latest_or_at_a_cursor_and_takes_what_passes_its_filters(client, receiver):
    new, resumed, filtered = receiver(), receiver(), receiver()
    third, end = page(client, limit=3)["next"], page(client, after="latest")["next"]
    hooks = [
        client.post(HOOKS, json={"url": new.url}).json(),
        subscribe(client, resumed, after=third),
        subscribe(client, filtered, types=["makoflow.delivered"], workflows=["lieferbeginn-nb"]),
    ]

    settled_switch(client)

    for each in hooks:
        caught_up(client, each)
    assert by_process(new.events) == by_process(page(client, after=end)["items"])
    assert by_process(resumed.events) == by_process(page(client, after=third)["items"])
    assert by_process(filtered.events) == by_process(
        each
        for each in page(client)["items"]
        if (each["type"], each["workflow"]) == ("makoflow.delivered", "lieferbeginn-nb")
    )
    assert filtered.events


def test_every_type_and_workflow_in_the_feed_can_be_a_filter(client, receiver):
    items = page(client)["items"]
    types, workflows = (sorted({each[name] for each in items}) for name in ("type", "workflow"))

    hook = subscribe(client, receiver(), types=types, workflows=workflows, after="latest")

    assert (hook["types"], hook["workflows"]) == (types, workflows)


def test_an_event_is_repeated_under_one_id_until_a_2xx_and_nothing_overtakes_it(client, receiver):
    erp = receiver(lambda number: {1: 400, 2: 410}.get(number, 500))
    hook = subscribe(client, erp)

    failing = state(client, hook, lambda found: found["failures"] >= 3)

    assert failing["cursor"] == hook["cursor"]
    assert (failing["error"], bool(failing["retry_at"])) == ("HTTP 500", True)
    assert len({(each.headers["webhook-id"], each.body) for each in erp.requests}) == 1
    eventually(lambda: scrape(client).get("webhooks_failing") == 1)
    (pulse,) = [each for each in RUNNING if each.name == WEBHOOKS]
    beat_at = pulse.beat_at
    eventually(lambda: pulse.beat_at > beat_at)
    erp.respond = lambda number: 200
    mended = caught_up(client, hook)
    assert (mended["failures"], mended["error"], mended["retry_at"]) == (0, None, None)
    assert by_process(erp.events[erp.ids.count(erp.ids[0]) - 1 :]) == by_process(page(client)["items"])


def test_a_redirect_is_a_failure_and_is_not_followed(client, receiver):
    elsewhere = receiver()
    answer = f"HTTP/1.1 307 X\r\nLocation: {elsewhere.url}\r\nContent-Length: 0\r\n\r\n".encode()
    hook = subscribe(client, receiver(lambda number: lambda handler: handler.wfile.write(answer)))

    assert state(client, hook, lambda found: found["failures"] > 1)["error"] == "HTTP 307"
    assert elsewhere.requests == []


def test_an_endless_answer_is_cut_off_and_its_status_counts(client, receiver):
    def endless(handler):
        handler.wfile.write(b"HTTP/1.1 200 X\r\n\r\n")
        while True:
            handler.wfile.write(bytes(2**16))

    hook = subscribe(client, erp := receiver(lambda number: endless if number == 1 else 204))

    caught_up(client, hook)

    assert by_process(erp.events) == by_process(page(client)["items"])


@contextmanager
def hanging():
    over = Event()
    try:
        yield lambda number: over.wait(60) and 500
    finally:
        over.set()


def test_webhooks_that_hang_or_hang_up_delay_no_other(client, receiver):
    with hanging() as hang:
        stuck, dead = receiver(hang), receiver(lambda number: lambda handler: handler.connection.shutdown(2))
        *_, ended = [subscribe(client, each) for each in [stuck] * 8 + [dead]]
        eventually(lambda: len(stuck.requests) == 8)

        caught_up(client, subscribe(client, erp := receiver()))

        assert (len(stuck.requests), by_process(erp.events)) == (8, by_process(page(client)["items"]))
        assert "without an answer" in state(client, ended, lambda found: found["failures"])["error"]


def test_an_attempt_that_gets_no_answer_ends(client, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "ATTEMPT_SECONDS", 0.05)
    with hanging() as hang:
        hook = subscribe(client, receiver(hang))

        assert "no answer within" in state(client, hook, lambda found: found["failures"] > 1)["error"]


def test_over_https_only_a_receiver_with_a_trusted_certificate_gets_events(client, receiver, tmp_path):
    erp = receiver(certificate=client.directory / "trusted.pem")
    stranger = receiver(certificate=self_signed(tmp_path / "stranger.pem"))

    caught_up(client, subscribe(client, erp))
    refused = state(client, subscribe(client, stranger), lambda found: found["failures"])

    assert by_process(erp.events) == by_process(page(client)["items"])
    assert ("certificate is not trusted" in refused["error"], stranger.requests) == (True, [])


def test_nothing_is_posted_while_the_cursor_cannot_be_saved_and_nothing_is_lost(
    client, receiver, monkeypatch
):
    def away(book, name, state):
        attempts[name].append(len(erp.requests))
        raise Unavailable("kafka_unavailable", "it is away")

    erp, attempts = receiver(), defaultdict(list)
    monkeypatch.setattr(delivery, "_OUTAGE_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_SAVE_SECONDS", 0)
    with monkeypatch.context() as outage:
        outage.setattr(Book, "save", away)
        hook = subscribe(client, erp)
        eventually(lambda: len(attempts[hook["id"]]) > 3)

    caught_up(client, hook)
    assert ({*attempts[hook["id"]]}, by_process(erp.events)) == ({1}, by_process(page(client)["items"]))


def test_a_deleted_webhook_ends_and_leaves_only_its_two_lines_in_the_audit(client, receiver):
    hook = subscribe(client, receiver(lambda number: 500))
    listed, path = state(client, hook, lambda found: found["failures"]), f"{HOOKS}/{hook['id']}"

    statuses = [client.delete(path).status_code for _ in range(2)]

    def tombstones():
        stored = read_topic(client.cluster.broker, WEBHOOKS)
        values = [each.value for each in stored if each.key == hook["id"].encode()]
        # The route writes one, and the delivery another as it ends.
        return values.count(None) == 2 and values[-1] is None

    assert eventually(tombstones)
    assert (statuses, client.get(HOOKS).json()["items"], "secret" in listed) == ([204, 404], [], False)
    assert [
        (each["action"], each["author"])
        for each in client.get("/v1/audit").json()["items"]
        if each["subject"] == hook["id"]
    ] == [("webhook.delete", "key:test"), ("webhook.create", "key:test")]


def test_only_an_admin_of_the_tenant_sees_a_webhook_and_it_gets_only_that_tenants_events(client, receiver):
    other, writer, theirs = bearer("other-key"), bearer("writer"), receiver()
    client.keys.put("writer", "writer", "default", scope="write")
    foreign = client.post(HOOKS, json={"url": theirs.url, "after": ""}, headers=other).json()
    caught_up(client, hook := subscribe(client, receiver()))

    assert [each["id"] for each in client.get(HOOKS, headers=other).json()["items"]] == [foreign["id"]]
    assert client.delete(f"{HOOKS}/{hook['id']}", headers=other).status_code == 404
    assert {client.request(each, HOOKS, headers=writer).status_code for each in ("GET", "POST")} == {403}
    assert client.delete(f"{HOOKS}/{foreign['id']}", headers=other).status_code == 204
    assert theirs.requests == []


def test_an_eleventh_webhook_is_refused(client, receiver):
    body = {"url": receiver().url}

    responses = [client.post(HOOKS, json=body) for _ in range(11)]

    assert [each.status_code for each in responses] == [201] * 10 + [422]
    assert responses[-1].json()["code"] == "too_many_webhooks"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"url": "http://localhost:PORT/"}, "url"),
        ({"url": "ftp://127.0.0.1:PORT/"}, "url"),
        ({"url": "http://user:secret@127.0.0.1:PORT/"}, "url"),
        ({"url": "http://127.0.0.1:PORT/\n"}, "url"),
        ({"url": "https://127.0.0.1:99999/"}, "url"),
        ({"url": "https:///hook"}, "url"),
        ({"types": ["makoflow.received", "received"]}, "types[1]"),
        ({"workflows": ["lieferbeginn"]}, "workflows[0]"),
        ({"after": "1.2"}, "after"),
        ({"secret": "mine"}, "secret"),
    ],
)
def test_a_bad_subscription_names_its_field(client, receiver, fields, field):
    erp = receiver()
    body = json.dumps({"url": erp.url} | fields).replace("PORT", str(erp.server.server_port))

    response = client.post(HOOKS, content=body)

    assert (response.status_code, response.json()["field"]) == (400, field)


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("http://erp.example/", []),
        ("http://erp.example:81/", ["erp.example:80"]),
        ("http://erp.example.other.example/", ["erp.example"]),
        ("http://erp.example@other.example/", ["erp.example"]),
        ("http://erp.example\\.other.example/", ["erp.example"]),
    ],
)
def test_plain_http_is_only_for_the_listed_hosts(url, hosts):
    check_target("http://ERP.example:80/hook", ["erp.example:80"])

    with pytest.raises(ValueError, match="the URL"):
        check_target(url, hosts)


def test_by_default_a_webhook_reaches_no_private_address(tmp_path, receiver):
    erp = receiver(certificate=self_signed(tmp_path / "erp.pem"))
    with installation(tmp_path, lambda url: {"party": PARTIES}) as client:
        switch(client)

        failed = state(client, subscribe(client, erp), lambda found: found["failures"])

    assert "its address is not public" in failed["error"]
    assert erp.requests == []


def test_two_gateways_share_the_webhooks_and_one_takes_over_from_the_other(client, receiver):
    receivers = [receiver() for _ in range(6)]
    hooks = [caught_up(client, subscribe(client, each)) for each in receivers]
    (group,) = [each for name, each in client.cluster.broker._groups.items() if name == WEBHOOKS]
    with (
        host.listen("127.0.0.1:0") as listener,
        roles.gateway(client.installation, client.cluster, client.directory, listener) as second,
        roles.running([second], Event()),
    ):
        eventually(lambda: [len(each.owned) for each in group.members] == [2, 2])
        settled_switch(client)
        for each in hooks:
            caught_up(client, each)
    settled_switch(client)

    for hook, each in zip(hooks, receivers, strict=True):
        caught_up(client, hook)
        assert by_process(each.events) == by_process(page(client)["items"])


def test_on_kafka_a_webhook_goes_on_where_it_was_after_every_disk_is_lost(kafka, tmp_path, receiver):
    erp = receiver(lambda number: 204 if number <= 2 else 503)
    tables = TABLES | {"kafka": {"partitions": 2}}
    with installation(tmp_path / "first", lambda url: tables, kafka) as client:
        hook = subscribe(client, erp)
        switch(client)
        state(client, hook, lambda found: found["failures"])
    before, erp.respond = len(erp.requests), lambda number: 204

    with installation(tmp_path / "second", lambda url: tables, kafka) as client:
        eventually(lambda: erp.ids[2] in erp.ids[before:])
        eventually(
            lambda: by_process(erp.events[:2] + erp.events[before:]) == by_process(page(client)["items"])
        )

    refused = erp.requests[2]
    again = erp.requests[erp.ids.index(erp.ids[2], before)]
    assert Webhook(hook["secret"]).verify(again.body, again.headers)["id"] == erp.ids[2]
    assert again.headers["webhook-id"] == refused.headers["webhook-id"]
