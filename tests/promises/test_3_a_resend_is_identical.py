from threading import Event

from makoflow.runtime.cluster import connect, load_installation
from makoflow.streams.broker import read_topic
from tests.partner import Inbox
from tests.processes import Site
from tests.samples import LF, OTHER_LF, anmeldungen, delivered, interchange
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
