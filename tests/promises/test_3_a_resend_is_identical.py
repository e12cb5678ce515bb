import re
from contextlib import ExitStack
from threading import Event

from makoflow.processors.records import EVIDENCE
from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import read_topic
from makoflow.streams.embedded.node import free_ports
from tests.outbox.as4_partner import As4Inbox, enrol, new_pki
from tests.partner import Inbox
from tests.processes import Site, as4_tables
from tests.samples import LF, NB, OTHER_LF, anmeldungen, delivered, interchange, summary
from tests.waiting import eventually


def test_the_bytes_are_committed_first_resent_unchanged_and_a_hanging_partner_delays_nobody(
    tmp_path, inbox, bootstrap, prefix
):
    released, answers = Event(), [503, 503]

    def respond(data):
        if answers:
            return answers.pop()
        released.wait(120)
        return 204

    with (
        Inbox(respond) as slow,
        Site(
            tmp_path, {LF: slow.url, OTHER_LF: inbox.url}, bootstrap=bootstrap, prefix=prefix, partitions=1
        ) as site,
    ):
        site.up()
        site.post(interchange("R1", anmeldungen("V1")))
        eventually(lambda: len(slow.received) == 3)
        with connect(load_installation(site.config), site.data) as cluster:
            assert any(
                slow.received[0] in (each.value or b"") for each in read_topic(cluster.broker, "outbox-state")
            )

        site.post(interchange("R2", anmeldungen("V2"), sender=OTHER_LF))
        eventually(lambda: inbox.received)
        assert len(slow.received) == 3
        site.config.write_text("an edit that is half done")
        site.child("outbox").kill()
        eventually(lambda: len(slow.received) == 4)
        released.set()

        eventually(lambda: [each["sequence"] for each in site.processes()] == [3, 3])
    assert (len(set(slow.received)), delivered(inbox)) == (1, [("312", "V2")])


def test_over_as4_a_kill_in_mid_send_repeats_the_id_the_digests_and_the_payload_and_counts_once(
    tmp_path, bootstrap, prefix
):
    pki, released = new_pki(tmp_path / "pki"), Event()
    enrol(pki, NB)
    with As4Inbox(pki, lambda received: released.wait(120)) as partner, ExitStack() as stack:
        stack.callback(released.set)
        tables = as4_tables(pki.directory, *free_ports(1), {NB: "NB"}, {LF: partner.url})
        site = stack.enter_context(
            Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix, partitions=1, parties=tables)
        )
        site.up()
        site.post(interchange("R1", anmeldungen("V1")))
        eventually(lambda: partner.received)

        site.child("outbox").kill()
        eventually(lambda: len(partner.received) == 2)
        released.set()

        eventually(lambda: [each["sequence"] for each in site.processes()] == [3])
        timeline = [each["event"] for each in site.timeline(site.processes()[0])]
        with connect(load_installation(site.config), site.data) as cluster:
            evidence = [cluster.codec.decode(each.value) for each in read_topic(cluster.broker, EVIDENCE)]

    first, second = (
        (each.message.id, re.findall(rb"DigestValue>([^<]+)</", each.envelope), each.payload)
        for each in partner.received
    )
    assert (first, len(first[1]), summary(first[2])) == (second, 3, ("312", "V1"))
    assert timeline == ["received", "consulted", "delivered"]
    assert [(each.message_id, each.data) for each in evidence] == [(first[0], first[2])]
