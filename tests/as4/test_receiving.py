"""The receipt is the clock: it comes only once Kafka has the bytes, and it states their time."""

import gzip
import random
import select
from concurrent.futures import Future
from contextlib import closing
from datetime import datetime

import pytest

from makoflow.as4 import mime, names, soap
from makoflow.as4.certificates import Certificate
from makoflow.as4.faults import Fault
from makoflow.as4.signals import Signal
from makoflow.as4.signature import Signature, digests_of
from makoflow.errors import Unavailable
from makoflow.gateway import submissions
from makoflow.processors.partners import catch_up
from makoflow.streams.broker import Record
from tests.as4.wire import PART, PAYLOAD, Request, error_of, is_receipt
from tests.as4.world import DAY, NOW, message
from tests.redispatch.samples import activation
from tests.samples import LF, NB, anmeldung, interchange, seen
from tests.waiting import eventually


def hold(station, topic):
    """Appends to that topic end as the returned future does."""
    pending, append = Future(), station.broker.append
    pending.asked = False

    def held(record, *more):
        pending.asked |= record.topic == topic
        return pending if record.topic == topic else append(record, *more)

    station.broker.append = held
    return pending


@pytest.mark.parametrize("topic", ["inbound", "evidence"])
def test_no_receipt_comes_while_an_append_is_pending(station, world, topic):
    pending, (content_type, body) = hold(station, topic), Request(world)
    with closing(station.connect()) as connection:
        connection.request("POST", "/as4", body, {"Content-Type": content_type})
        eventually(lambda: pending.asked)

        assert is_receipt(*station.post(*Request(world, message(purpose=names.TEST))))
        assert select.select([connection.sock], [], [], 0)[0] == []

        pending.set_result((topic, 0))
        response = connection.getresponse()
        assert is_receipt(response.status, response.read())


@pytest.mark.parametrize("topic", ["inbound", "evidence", "blobs"])
def test_a_failed_append_asks_for_a_resend(station, world, topic):
    hold(station, topic).set_exception(Unavailable("kafka_unavailable", "no leader"))

    status, body = station.post(*Request(world, payload=PAYLOAD + b"\n" * 600_000))

    assert (status, error_of(body)) == (503, "EBMS:0202")


def test_an_append_that_outlasts_the_watermarks_allowance_gets_no_receipt(station, world, monkeypatch):
    monkeypatch.setattr(submissions, "APPEND_TIMEOUT_SECONDS", -1)

    assert error_of(station.post(*Request(world))[1]) == "EBMS:0202"


def test_the_receipt_states_the_time_that_the_record_has(station, world):
    proof = world.send(station.url, sent := message(), PAYLOAD)

    (record,) = station.records("inbound")
    received = datetime.fromisoformat(record.header("received").decode())
    assert proof.at == received.replace(microsecond=received.microsecond // 1000 * 1000)
    assert (record.key, record.value) == (f"{NB}.{LF}.R1".encode(), PAYLOAD)
    assert (record.header("transport"), record.header("message-id")) == (b"as4", sent.id.encode())


def test_the_evidence_alone_proves_message_and_receipt_again(station, world):
    _, receipt = station.post(*Request(world))

    (evidence,) = [station.cluster.codec.decode(each.value) for each in station.records("evidence")]
    signatures = [Signature(soap.Envelope(each)) for each in (evidence.envelope, evidence.receipt)]
    for signature, mp_id in zip(signatures, (LF, NB), strict=True):
        signature.verify(certificate := Certificate(signature.chain[0]))
        assert certificate.mp_id == mp_id
    signatures[0].verify_payload(mime.Part(PART, evidence.content))
    with pytest.raises(Fault, match="altered"):
        signatures[0].verify_payload(mime.Part(PART, evidence.content + b"x"))
    digests = digests_of(signatures[0].references, None)
    at = Signal(names.SOAP_XML, evidence.receipt).receipt_time(evidence.message_id, digests)
    assert soap.stamp(at) == soap.stamp(evidence.at)
    assert (evidence.data, evidence.receipt, evidence.reference) == (PAYLOAD, receipt, "R1")


@pytest.mark.parametrize("payload", [PAYLOAD, None], ids=["with a payload", "without"])
def test_the_test_service_gets_a_receipt_and_reaches_nobody(station, world, payload):
    assert is_receipt(*station.post(*Request(world, message(purpose=names.TEST), payload)))
    assert station.stored() == []


def test_a_large_request_without_a_payload_is_not_taken_for_broken_gzip(station, world):
    content_type, body = Request(world, message(purpose=names.TEST), None)

    assert is_receipt(*station.post(content_type, body + b"\r\n" * 300_000))


@pytest.mark.parametrize(
    ("payload", "answers"),
    [(PAYLOAD, [("312", "V1")]), (PAYLOAD.replace(b"UNZ+1+", b"UNZ+2+"), [("CONTRL 4 29", "R1")])],
    ids=["accepted", "refused by CONTRL"],
)
def test_a_duplicate_gets_a_receipt_and_is_answered_once(station, world, new_market, payload, answers):
    sent, market = message(), new_market({NB: ["NB"]})
    proofs = [world.send(station.url, sent, payload) for _ in range(2)]

    for each in station.records("inbound"):
        market[NB].cluster.broker.append(Record(each.topic, each.key, each.value, headers=each.headers))
        market.settle()

    assert proofs[0].receipt != proofs[1].receipt
    assert seen(market, LF) == answers


def test_each_kind_of_payload_reaches_its_topic_unchanged(station, world):
    noise = random.Random(6).randbytes(700_000).hex().encode()
    mscons = interchange("R2", anmeldung(), kind="MSCONS:D:04B:UN:2.4c") + noise
    document = activation(sender=(LF, "A27"), receiver=(NB, "A18"))

    world.send(station.url, message(), mscons)
    world.send(station.url, message(purpose=names.REDISPATCH), document)

    assert [each.value for each in station.records("inbound-bulk", "inbound")] == [mscons, document]
    kept = [station.cluster.codec.decode(each.value) for each in station.records("evidence")]
    assert [gzip.decompress(each.content) for each in kept] == [mscons, document]


def test_a_chunked_request_is_taken(station, world):
    content_type, body = Request(world)

    assert is_receipt(*station.post(content_type, (body[at : at + 7] for at in range(0, len(body), 7))))


def test_a_sender_that_waits_for_100_continue_gets_it(station, world):
    content_type, body = Request(world)
    headers = {"Content-Type": content_type, "Content-Length": len(body), "Expect": "100-continue"}
    with closing(station.connect()) as connection:
        connection.request("POST", "/as4", headers=headers)
        assert connection.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"

        connection.send(body)
        response = connection.getresponse()
        assert is_receipt(response.status, response.read())


def test_only_post_is_served(station):
    with closing(station.connect()) as connection:
        connection.request("GET", "/as4")

        assert connection.getresponse().status == 405


def test_a_path_switch_is_confirmed_only_to_a_partner_that_we_can_encrypt_for(station, world):
    request = Request(world, message(purpose=names.REQUEST_SWITCH), None)
    assert error_of(station.post(*request)[1]) == "EBMS:0010"

    with world.station(partner={"certificates": [str(world.directory / LF / "encryption.crt")]}) as knowing:
        assert is_receipt(*knowing.post(*request))
        assert is_receipt(*knowing.post(names.SOAP_XML, request.envelope))

    first, repeat = [knowing.cluster.codec.decode(each.value) for each in knowing.records("outbox-urgent")]
    assert (first.switch, first) == ("confirm", repeat)
    assert knowing.records("inbound") == []


def test_a_late_repeat_of_a_path_switch_does_not_undo_a_later_one(world):
    earlier, later = (message(purpose=names.CONFIRM_SWITCH, at=NOW - days * DAY) for days in (3, 1))

    with world.station(partner={"certificates": [str(world.directory / LF / "encryption.crt")]}) as knowing:
        for each in (earlier, later, earlier):
            assert is_receipt(*knowing.post(*Request(world, each, None)))
            catch_up(knowing.installation, knowing.cluster)

    assert knowing.cluster.codec.decode(knowing.records("config")[-1].value).at == later.at
