"""The feed skips, repeats and reorders nothing, and its events are CloudEvents."""

import json
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from random import Random
from threading import Event as Signal
from time import monotonic

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from sqlalchemy import event as hooks

from makoflow.processors.records import EVENTS, Event
from makoflow.projections import timeline
from makoflow.projections.database import open_database
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner, checkpoints_of
from makoflow.projections.timeline import Feed
from makoflow.reports import Closed
from makoflow.runtime.cluster import prepare
from makoflow.streams.broker import Record
from makoflow.streams.memory import MemoryBroker
from tests.api.running import bearer, detail, installation, switch
from tests.samples import LF, MSB, NB
from tests.waiting import eventually

PARTIES = [
    {"mp_id": LF, "roles": ["LF"]},
    {"mp_id": NB, "roles": ["NB"]},
    {"mp_id": MSB, "roles": ["MSB"], "tenant": "other"},
]


class Writer:
    """Writes events of two tenants, and lets the real projection take some of them."""

    def __init__(self, cluster, engine, chance):
        self.cluster, self.engine, self.chance, self.written = cluster, engine, chance, Counter()
        self.runner = Runner(ReadModel(), cluster, engine)

    def write(self):
        for _ in range(self.chance.randrange(8)):
            tenant, party = self.chance.choice([("default", NB), ("default", NB), ("other", MSB)])
            process = f"{party}.{LF}.partner.vorgang.V{self.chance.randrange(12)}"
            self.written[process] += 1
            event = Event(
                **dict.fromkeys(("traceparent", "location", "due", "received")),
                sequence=self.written[process],
                workflow="lieferbeginn-nb",
                version=1,
                format_version="",
                tenant=tenant,
                at=self.cluster.clock(),
                cause="test",
                status="closed",
                unacknowledged=False,
                sent=[],
                body=Closed(reason="x" * self.chance.randrange(300)),
            )
            self.cluster.broker.append(Record(EVENTS, process.encode(), self.cluster.codec.encode(event)))
        if self.chance.random() < 0.6:
            self.runner.step()

    def rebuild(self):
        checkpoints_of(ReadModel(), self.cluster, self.engine).rebuild()
        self.runner.review()

    def catch_up(self):
        while self.runner.step() or self.runner.lag():
            pass

    def close(self):
        self.runner.close()


@pytest.mark.parametrize("seed", range(8))
def test_no_event_is_skipped_repeated_or_reordered_by_pages_writes_or_rebuilds(
    client, tmp_path, monkeypatch, seed
):
    chance, cluster = Random(seed), prepare(client.installation, MemoryBroker())
    monkeypatch.setattr(timeline, "PAGE_BYTES", chance.choice([1000, 10**6]))
    reading, writing = (open_database(tmp_path / "feed.sqlite") for _ in range(2))
    feed, cursor, seen = Feed(reading, "default", cluster.partitions), "", defaultdict(list)

    def disturb(*_):
        """Before each statement of a read."""
        if (luck := chance.random()) < 0.01:
            writer.rebuild()
        elif luck < 0.4:
            writer.write()

    def take(cursor, limit, *, whole):
        page, following = feed.read(cursor, limit)
        # A consumer may stop after any event, and go on from that one's cursor.
        taken = page if whole or not page else page[: chance.randint(1, len(page))]
        for each in taken:
            seen[each.process].append(each.entry.sequence)
        assert len(page) <= limit
        return following if taken == page else taken[-1].cursor

    with closing(Writer(cluster, writing, chance)) as writer:
        hooks.listen(reading, "before_cursor_execute", disturb)
        for turn in range(40):
            cursor = take(cursor, chance.choice([1, 2, 3, 7, 1000]), whole=chance.random() < 0.5)
            if turn == 20:
                writer.rebuild()
        hooks.remove(reading, "before_cursor_execute", disturb)
        assert seen
        writer.catch_up()
        while cursor != (cursor := take(cursor, chance.randint(1, 50), whole=True)):
            pass
    for each in (reading, writing):
        each.dispose()

    ours = {process: count for process, count in writer.written.items() if process.startswith(NB)}
    assert seen == {process: [*range(1, count + 1)] for process, count in ours.items()}


@pytest.mark.parametrize("seed", range(4))
def test_a_page_is_short_only_at_the_end_however_the_events_are_spread(client, tmp_path, seed):
    cluster, engine = prepare(client.installation, MemoryBroker()), open_database(tmp_path / "feed.sqlite")
    with closing(Writer(cluster, engine, Random(seed))) as writer:
        for _ in range(15):
            writer.write()
        writer.catch_up()
    total = sum(count for process, count in writer.written.items() if process.startswith(NB))
    feed, limits = Feed(engine, "default", cluster.partitions), range(total + 3)

    sizes = [len(feed.read("", limit)[0]) for limit in limits]

    engine.dispose()
    assert sizes == [min(limit, total) for limit in limits]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    directory = tmp_path_factory.mktemp("feed")
    with installation(directory, lambda url: {"party": PARTIES}) as client:
        client.directory = directory
        settled_switch(client)
        yield client


def settled_switch(client):
    """Nothing more happens in either of its processes, which it returns."""
    _, *both = switch(client)
    detail(client, both[0], "acknowledged")
    detail(client, both[1], "delivered")
    eventually(lambda: not page(client, after="latest", wait=0.3)["items"])
    return both


def page(client, **parameters):
    return client.get("/v1/events", params=parameters).raise_for_status().json()


def ids(found):
    return sorted(each["id"] for each in found["items"])


def test_the_official_sdk_reads_every_event(client):
    items = page(client)["items"]

    for each in items:
        message = HTTPMessage({"content-type": "application/cloudevents+json"}, json.dumps(each).encode())
        read = from_http_event(message)
        assert (read.get_id(), read.get_source()) == (each["id"], "/makoflow/default")
        assert (read.get_subject(), read.get_data()) == (each["subject"], each["data"])
        assert read.get_time() == datetime.fromisoformat(each["time"])
        assert read.get_extension("cursor") == each["cursor"]
    assert {"makoflow.received", "makoflow.delivered"} <= {each["type"] for each in items}


def test_the_events_of_a_process_are_its_timeline(client):
    items = page(client)["items"]
    process = next(each["subject"] for each in items if each["workflow"] == "lieferbeginn-nb")

    assert [each["data"] for each in items if each["subject"] == process] == detail(client, process)[
        "timeline"
    ]


def test_latest_gives_only_what_happens_afterwards(client):
    before, now = page(client), page(client, after="latest")

    settled_switch(client)

    later = page(client, after=now["next"])
    assert (now["items"], now["next"]) == ([], before["next"])
    assert later["items"]
    assert sorted(ids(before) + ids(later)) == ids(page(client))


def test_a_wait_ends_with_the_first_event_or_else_with_an_empty_page(client, monkeypatch):
    end, began = page(client, after="latest")["next"], monotonic()
    assert page(client, after=end, wait=0.2) == {"items": [], "next": end}
    assert monotonic() - began >= 0.2
    looked, read = Signal(), Feed.read
    monkeypatch.setattr(Feed, "read", lambda *arguments: (read(*arguments), looked.set())[0])

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(page, client, after="latest", wait=5)
        assert looked.wait(30)
        settled_switch(client)

    assert waiting.result()["items"]
    assert {*ids(waiting.result())} <= {*ids(page(client, after=end))}


def test_a_cursor_is_good_after_the_read_model_is_rebuilt(client):
    whole, first = page(client), page(client, limit=3)
    rest, engine = page(client, after=first["next"]), open_database(client.directory / "read-model.sqlite")

    checkpoints_of(ReadModel(), client.cluster, engine).rebuild()
    engine.dispose()

    assert page(client, after=whole["next"]) == {"items": [], "next": whole["next"]}
    eventually(lambda: page(client, after="latest")["next"] == whole["next"])
    assert page(client, after=first["next"]) == rest


def test_another_tenant_has_none_of_these_events(client):
    theirs = client.get("/v1/events", headers=bearer("other-key")).json()
    assert (theirs["items"], theirs["next"].partition("_")[0]) == ([], "0.0.0.0")


def test_a_cursor_that_is_another_tenants_or_altered_is_refused(client):
    theirs = client.get("/v1/events", headers=bearer("other-key")).json()["next"]
    ours = page(client, after="latest")["next"]

    cursors = ours, theirs, f"1{ours}", ours.partition("_")[0]
    answers = [client.get("/v1/events", params={"after": each}) for each in cursors]

    assert [each.status_code for each in answers] == [200, 400, 400, 400]


@pytest.mark.parametrize(
    "cursor",
    ["x", "0", "0.0.0.0.0", "0.0.0.", "0.0.0.-1", "0.0.0.1e3", "0.0.0.٣", "0.0.0.0\n", "0.0.0." + "9" * 20],
)
def test_a_bad_cursor_is_named(client, cursor):
    response = client.get("/v1/events", params={"after": cursor})

    assert (response.status_code, response.json()["field"]) == (400, "after")


@pytest.mark.parametrize(("name", "value"), [("wait", 6), ("wait", "nan"), ("limit", 0), ("limit", 1001)])
def test_a_wait_or_page_beyond_its_limit_is_named(client, name, value):
    response = client.get("/v1/events", params={name: value})

    assert (response.status_code, response.json()["field"]) == (400, name)
