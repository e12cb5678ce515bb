"""XML past a backlog, and over HTTP and real Kafka."""

import shutil
from datetime import timedelta
from functools import partial

from makoflow.clock import system_clock
from makoflow.formats.redispatch import is_xml, read_document
from makoflow.fristen import berlin_day, berlin_time
from makoflow.streams import loop
from tests.courier import by_rest
from tests.formats import profiles
from tests.partner import Inbox
from tests.processes import Site
from tests.redispatch.samples import (
    DP,
    LF,
    NB,
    acknowledgement,
    activation,
    codes,
    documents,
    order,
    response,
)
from tests.waiting import eventually

ORDERING = "redispatch-aktivierung-sender"


def test_xml_passes_a_backlog_in_every_topic_and_in_the_partners_queue(new_market, monkeypatch):
    market = new_market({NB: ["NB"]})
    nb, values = market[NB], profiles.register(["1"])
    market.down.add(LF)
    for stage, role in enumerate(["none", "outbox", "workflows", "intake"]):
        nb.paused.add(role)
        for number in range(stage * 100, stage * 100 + 40):
            nb.store(profiles.interchange(profiles.profile(values, reference=number), reference=number))
        market.settle()
    market.down.clear()
    market.now += timedelta(minutes=2)
    monkeypatch.setattr(loop, "BATCH_RECORDS", 4)

    nb.store(activation(sender=(LF, "A18"), receiver=(NB, "A18")))
    nb.submit(ORDERING, "start", None, order(partner=LF, receiver_role="A27"))
    for role in ("intake", "workflows", "outbox", "outbox"):
        nb.roles[role].step()
        assert nb.roles[role].lag() > 20

    first, second, *rest = market.inbox[LF]
    assert (codes([first]), read_document(second).type) == (["A01"], "A96")
    assert rest
    assert not any(map(is_xml, rest))


def test_each_message_goes_out_with_its_own_content_type():
    with Inbox() as inbox:
        by_rest(inbox.url, activation(), b"UNB+")

    assert inbox.content_types == ["application/xml", "application/edifact"]


def test_on_kafka_an_order_is_resent_unchanged_and_a_repeat_is_known_after_kill_9(
    tmp_path, bootstrap, prefix
):
    start, end = (berlin_time(berlin_day(system_clock()) + timedelta(days)) for days in (1, 2))
    quantities, failures = ["1"] * ((end - start) // profiles.QUARTER), [503]
    period = {"start": start.isoformat(), "end": end.isoformat()}
    answer = partial(
        response, "A", sender=(LF, "A27"), period="/".join(period.values()), quantities=quantities
    )
    with (
        Inbox(lambda data: failures.pop() if failures else 204) as inbox,
        Site(tmp_path, {LF: inbox.url}, bootstrap=bootstrap, prefix=prefix, partitions=1) as site,
    ):
        site.up()
        key = site.cli("keys", "create", "partner", "--partner", LF).stdout.strip()

        def post(data):
            headers = {"Authorization": f"Bearer {key}"}
            return site.client.post("/v1/interchanges", content=data, headers=headers).status_code

        body = order(quantities, id="A", partner=LF, receiver_role="A27", period=period)
        site.client.post(f"/v1/workflows/{ORDERING}/start", json=body).raise_for_status()
        eventually(lambda: len(inbox.received) == 2)
        eventually(lambda: post(acknowledgement("A", sender=LF)) == 202)
        assert [post(each) for each in (answer(), answer(sender=(DP, "A39")), b"<a/>")] == [202, 403, 400]
        eventually(lambda: site.processes(status="accepted"))

        intake = site.child("intake")
        intake.suspend()
        shutil.rmtree(site.data / "intake" / "rocksdb")
        intake.kill()
        assert [post(each) for each in (answer(), answer(resource="C0000000000"))] == [202, 202]
        eventually(lambda: len(inbox.received) == 4)

    assert (inbox.received[0], len(documents(inbox.received))) == (inbox.received[1], 2)
    assert codes(inbox.received) == ["A01", "A02 Z14"]
