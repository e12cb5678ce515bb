"""The real courier, against partners on loopback."""

import socket
from contextlib import ExitStack, closing
from threading import Event, current_thread

import msgspec
import pytest

from makoflow.as4.client import Failure
from makoflow.as4.faults import Code, Fault
from makoflow.clock import system_clock
from makoflow.config import Config, Partner, Party
from makoflow.processors.deliveries import Sealed
from makoflow.processors.directory import Directory
from makoflow.processors.outbox import courier
from makoflow.processors.outbox.courier import HttpCourier
from makoflow.processors.outbox.trips import Trip
from makoflow.runtime.as4 import open_trust
from tests.courier import by_rest
from tests.outbox.as4_partner import As4Inbox, enrol, tables
from tests.partner import Inbox
from tests.samples import LF, NB
from tests.waiting import eventually


def sealed(*payloads):
    return [
        Sealed(members=[], reference=f"R{n}", at=system_clock(), data=each) for n, each in enumerate(payloads)
    ]


def entry(number, url):
    mp_id = f"99{number:011}"
    config = Config(party=[Party(mp_id=NB, roles=["NB"])], partner=[Partner(mp_id=mp_id, url=url)])
    return Directory(config).entry(NB, mp_id, system_clock())


@pytest.mark.parametrize(
    ("verdict", "statuses"),
    [
        ("final", [400, 409, 413, 415, 422]),
        ("retry", [302, 401, 403, 404, 429, 502, 503]),
        ("unclear", [500]),
    ],
)
def test_over_rest_only_a_2xx_is_a_receipt_and_a_failure_ends_the_trip(verdict, statuses):
    with Inbox(int) as inbox, closing(HttpCourier(system_clock)) as sender:
        trips = [
            sender.deliver(NB, entry(1, inbox.url), sealed(b"%d" % each, b"200")).result()
            for each in statuses
        ]

    assert trips == [Trip([], f"HTTP {status}", verdict) for status in statuses]
    assert list(map(int, inbox.received)) == statuses


def test_the_token_is_sent_as_a_bearer():
    with Inbox() as inbox:
        trip = by_rest(inbox.url, b"0", token="secret")

    assert (len(trip.receipts), inbox.authorization) == (1, "Bearer secret")


def test_a_token_that_no_header_can_carry_is_named_and_not_quoted():
    with Inbox() as inbox, closing(HttpCourier(system_clock)) as sender:
        partner = msgspec.structs.replace(entry(1, inbox.url), token="secret\n")
        trip = sender.deliver(NB, partner, sealed(b"0")).result()

    assert trip == Trip([], "the token has a line break, or the URL has a user too", "retry")


def test_a_refused_connection_is_worth_another_try():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        trip = by_rest(f"http://127.0.0.1:{not_listening.getsockname()[1]}/", b"0")

    assert trip == Trip([], "cannot connect: Connection refused", "retry")


def test_a_partner_that_never_answers_is_given_up_and_tried_again(monkeypatch):
    monkeypatch.setattr(courier, "ATTEMPT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        trip = by_rest(f"http://127.0.0.1:{silent.getsockname()[1]}/", b"0")

    assert trip == Trip([], "no answer within 0 s", "retry")


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(status):
    with (
        Inbox() as elsewhere,
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(HttpCourier(system_clock)) as sender,
    ):
        trip = sender.deliver(NB, entry(1, f"http://127.0.0.1:{server.getsockname()[1]}/"), sealed(b"0"))
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(
                f"HTTP/1.1 {status} X\r\nLocation: {elsewhere.url}\r\nContent-Length: 0\r\n\r\n".encode()
            )

            assert (trip.result(), elsewhere.received) == (Trip([], f"HTTP {status}", "retry"), [])


def test_one_connection_serves_all_trips_to_a_partner():
    threads = []
    # The inbox has a thread for each connection.
    with (
        Inbox(lambda data: threads.append(current_thread()) or 204) as inbox,
        closing(HttpCourier(system_clock)) as sender,
    ):
        for _ in range(3):
            sender.deliver(NB, entry(1, inbox.url), sealed(b"0")).result()

    assert (len(threads), len(set(threads))) == (3, 1)


@pytest.fixture
def crowd(monkeypatch):
    """A courier with four places, and an inbox whose status is the body's, and that hangs on a 204."""
    for name, count in ("MAX_TRIPS", 4), ("MAX_UNPROVEN_TRIPS", 3), ("MAX_FAILING_TRIPS", 2):
        monkeypatch.setattr(courier, name, count)
    released = Event()

    def respond(data):
        if data == b"204":
            released.wait(60)
        return int(data)

    with Inbox(respond) as inbox, closing(HttpCourier(system_clock)) as sender:
        yield inbox, released, lambda number, data: sender.deliver(NB, entry(number, inbox.url), sealed(data))
        released.set()


@pytest.mark.parametrize("before", [None, b"200", b"400"], ids=["new", "healthy", "has refused one"])
def test_failing_partners_that_hang_leave_places_for_the_others(crowd, before):
    inbox, released, send = crowd
    for number in range(6):
        send(number, b"503").result()
    if before:
        send(99, before).result()
    hanging = [send(number, b"204") for number in range(6)]
    eventually(lambda: inbox.received.count(b"204") >= 2)

    assert send(99, b"200").result(20).failure is None
    assert inbox.received.count(b"204") == 2
    released.set()
    assert [each.result().failure for each in hanging] == [None] * 6


def test_untried_partners_that_hang_leave_a_place_for_one_that_has_answered(crowd):
    inbox, _, send = crowd
    send(99, b"200").result()
    for number in range(6):
        send(number, b"204")
    eventually(lambda: inbox.received.count(b"204") >= 3)

    assert send(99, b"200").result(20).failure is None
    assert inbox.received.count(b"204") == 3


@pytest.fixture
def as4(pki):
    """The partner's inbox, and a function that makes one trip there."""
    enrol(pki, NB)
    with ExitStack() as stack:
        inbox = stack.enter_context(As4Inbox(pki))

        def trip(messages, **fields):
            config = msgspec.convert(tables(pki, NB, "NB", LF, transport="as4", **fields), Config)
            trust = open_trust(config, system_clock, None)
            with closing(HttpCourier(system_clock, trust, config.network.reach())) as sender:
                return sender.deliver(NB, Directory(config).entry(NB, LF, system_clock()), messages).result()

        yield inbox, trip


def test_over_as4_a_signed_receipt_is_the_delivery(as4):
    inbox, trip = as4
    messages = sealed(b"UNB+0")

    ((receipt,), (received,)) = trip(messages).receipts, inbox.received

    assert (received.payload, received.message.id) == (b"UNB+0", messages[0].message_id(NB, LF))
    assert (receipt.envelope, receipt.compressed) == (received.envelope, received.compressed)
    assert b"NonRepudiationInformation" in receipt.signed


def test_each_ebms_error_has_its_verdict(as4):
    inbox, trip = as4
    faults = [
        (Fault(Code.ValueInconsistent, "no"), "final"),
        (Fault(Code.ExternalPayloadError, "no"), "final"),
        (Fault(Code.DecompressionFailure, "no"), "final"),
        (Fault(Code.Other, "too large", 413), "final"),
        (Fault(Code.Other, "failed", 500), "unclear"),
        (Fault(Code.ProcessingModeMismatch, "no"), "unclear"),
        (Fault(Code.FailedAuthentication, "no"), "retry"),
        (Fault(Code.FailedDecryption, "no"), "retry"),
        (Fault(Code.DeliveryFailure, "later"), "retry"),
        (Fault(Code.Other, "A message with the ID 'x' was already handled"), "duplicate"),
    ]

    def respond(received):
        raise faults[int(received.payload)][0]

    inbox.respond = respond
    trips = [trip(sealed(b"%d" % index)) for index in range(len(faults))]

    assert [(each.failure[:9], each.verdict) for each in trips] == [
        (f.ebms, verdict) for f, verdict in faults
    ]


def test_the_standard_code_for_a_duplicate_is_no_receipt_either():
    failure = Failure("answer", "EBMS:4001 Duplicate", 400, "EBMS:4001")

    assert courier._verdict(failure, msgspec.structs.replace(entry(1, None), transport="as4")) == "duplicate"


@pytest.mark.parametrize(
    ("status", "failure", "verdict"),
    [
        (200, "EBMS:0301: HTTP 200 without a receipt", "retry"),
        (400, "HTTP 400", "unclear"),
        (413, "HTTP 413", "final"),
        (503, "HTTP 503", "retry"),
    ],
)
def test_over_as4_a_bare_status_is_never_a_receipt(as4, status, failure, verdict):
    with Inbox(lambda data: status) as proxy:
        assert as4[1](sealed(b"0"), url=proxy.url) == Trip([], failure, verdict)


def test_partners_whose_name_servers_hang_delay_no_other(monkeypatch):
    released, asked, resolve = Event(), [], socket.getaddrinfo

    def name_server(host, *more, **options):
        if host == "well.invalid":
            return resolve("127.0.0.1", *more, **options)
        asked.append(host)
        released.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", name_server)
    with Inbox() as inbox, closing(HttpCourier(system_clock)) as sender, ExitStack() as stack:
        stack.callback(released.set)
        for number in range(40):
            sender.deliver(NB, entry(number, f"http://down{number}.invalid/"), sealed(b"0"))
        eventually(lambda: asked)
        well = entry(99, inbox.url.replace("127.0.0.1", "well.invalid"))

        assert sender.deliver(NB, well, sealed(b"0")).result(10).failure is None
