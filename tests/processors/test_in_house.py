"""Parties of one installation talk to each other without a [[partner]] and without HTTP."""

from concurrent.futures import Future
from datetime import timedelta

from makoflow.errors import Unavailable
from makoflow.processors.outbox.control import path_switch
from makoflow.processors.records import INBOUND, RECEIVED, TRANSPORT
from makoflow.streams.broker import read_topic
from makoflow.streams.memory import MemoryBroker
from tests.processes import Site
from tests.samples import LF, MALO, NB, seen
from tests.waiting import eventually

PARTIES, BOTH = {LF: ["LF"], NB: ["NB"]}, [[LF, NB]]
ABMELDUNG = {"malo": MALO, "ende": "2027-03-01", "grund": "E01", "ergaenzung": "ZW4"}


def sent_with(market):
    process = market[LF].start("lieferende-lf", NB, ABMELDUNG)
    market.advance(timedelta(seconds=30))
    return process


def stored(market):
    return [each for each in read_topic(market[NB].cluster.broker, INBOUND) if each.header(TRANSPORT)]


def kinds(market, receiver):
    return [kind for kind, _ in seen(market, receiver)]


def test_a_message_to_an_own_party_is_stored_reported_and_acknowledged(new_market):
    market = new_market(PARTIES, together=BOTH)
    began = market.now

    process = sent_with(market)

    assert (kinds(market, NB), kinds(market, LF)) == (["55004"], ["312"])
    assert sorted(each.value for each in stored(market)) == sorted(market.inbox[NB] + market.inbox[LF])
    assert {(each.header(TRANSPORT), each.header(RECEIVED).decode()) for each in stored(market)} == {
        (b"in-house", began.isoformat())
    }
    assert {"delivered", "acknowledged"} <= {entry.event for entry in market[LF].timeline(process)}


def test_an_own_party_that_is_also_a_partner_goes_by_its_url(new_market):
    partners = [{"mp_id": NB, "url": "http://market.invalid"}]
    market = new_market(PARTIES, together=BOTH, config={"partner": partners})

    sent_with(market)

    transports = {each.key.decode()[:13]: each.header(TRANSPORT) for each in stored(market)}
    assert transports == {NB: b"rest", LF: b"in-house"}


class Doubtful(MemoryBroker):
    """Stores the first interchange, but reports a timeout."""

    doubted = False

    def append(self, record, timestamp_ms=0):
        future = super().append(record, timestamp_ms)
        if record.header(TRANSPORT) and not self.doubted:
            self.doubted, future = True, Future()
            future.set_exception(Unavailable("kafka_unavailable", "timed out"))
        return future


def test_a_message_that_is_stored_twice_counts_once(new_market):
    market = new_market(PARTIES, together=BOTH, broker=Doubtful)

    process = sent_with(market)

    first, again = (each.value for each in stored(market) if each.key.startswith(NB.encode()))
    assert first == again
    assert kinds(market, LF) == ["312"]
    assert [entry.event for entry in market[LF].timeline(process)].count("delivered") == 1
    assert market[NB].dead_letters() == []


def test_a_message_that_waits_outlasts_a_restart(new_market):
    market = new_market(PARTIES, together=BOTH)
    market.down.add(NB)
    sent_with(market)
    assert market.inbox[NB] == []

    market.down.clear()
    market[LF].restart()

    assert kinds(market, NB) == ["55004"]


def test_up_delivers_between_the_parties_of_two_tenants(tmp_path, bootstrap, prefix):
    parties = f'[[party]]\nmp_id = "{LF}"\nroles = ["LF"]\n'
    parties += f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\ntenant = "netz"\n'
    with Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix, parties=parties) as site:
        site.up()

        site.client.post(
            "/v1/workflows/lieferende-lf/start",
            json={**ABMELDUNG, "ende": "2999-01-01", "partner": NB},
            headers={"Idempotency-Key": "k"},
        ).raise_for_status()

        (process,) = eventually(lambda: site.processes(location=MALO))
        eventually(
            lambda: {"delivered", "acknowledged"} <= {each["event"] for each in site.timeline(process)}
        )


def test_what_the_receiver_cannot_take_becomes_a_dead_letter_and_holds_nothing_up(new_market):
    market = new_market(PARTIES, together=BOTH)
    cluster = market[LF].cluster
    cluster.broker.append(path_switch(cluster, LF, NB, "confirm", market.now)).result()

    sent_with(market)

    assert [each.code for each in market[LF].dead_letters()] == ["delivery_refused"]
    assert "55004" in kinds(market, NB)
