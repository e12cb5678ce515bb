"""Where the URLs of tenants and partners may lead. Only servers of these tests are ever connected to."""

import socket
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from makoflow.as4.reach import Reach
from makoflow.clock import system_clock
from makoflow.config import Config, Network
from makoflow.processors.directory import Contact, Directory
from makoflow.processors.outbox.courier import HttpCourier
from makoflow.runtime.as4 import open_trust
from tests.outbox.as4_partner import As4Inbox, enrol, tables
from tests.outbox.test_courier import entry, sealed
from tests.outbox.test_directory import partners
from tests.partner import Inbox
from tests.samples import LF, NB

REFUSED = "cannot connect: its address is not public, and the operator's [network] allow lacks it"
PUBLIC = "93.184.215.14 172.32.0.1 2a00:1450::1 ::ffff:93.184.215.14 64:ff9b::5db8:d70e"
OTHERS = (
    "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.168.0.1 198.18.0.1 224.0.0.1"
    " 255.255.255.255 :: ::1 fd00::1 fe80::1%eth0 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1"
    " 64:ff9b:1::1 2002:a00:1:: 2001::1 127.1 0177.0.0.1 2130706433 localhost"
)


def test_by_default_only_public_addresses_are_admitted():
    assert list(filter(Reach().admits, f"{PUBLIC} {OTHERS}".split())) == PUBLIC.split()


def test_an_allowed_network_or_host_opens_nothing_beside_it():
    reach = Reach(["10.1.0.0/16", "fd00::1", "ERP.internal:8000", "mako.internal", "[::1]:81", "10.2.0.1:82"])
    inside, outside = ["10.1.2.3", "::ffff:10.1.2.3", "fd00::1"], ["10.2.0.1", "fd00::2", "::1"]
    listed = [("erp.internal", 8000), ("mako.internal", 1), ("::1", 81), ("10.2.0.1", 82)]
    others = [("erp.internal", 443), ("a.mako.internal", 1), ("::1", 82)]

    assert list(filter(reach.admits, inside + outside)) == inside
    assert [each for each in listed + others if reach.lists(*each)] == listed


@pytest.mark.parametrize("text", ["", "https://erp", "*.internal", "10.1.2.3/16", "10.1", "erp:0", "[1]"])
def test_the_configuration_names_an_entry_that_would_allow_nothing(text):
    with pytest.raises(msgspec.ValidationError, match="is no HOST, HOST:PORT or network"):
        msgspec.convert({"allow": [text]}, Network)


@pytest.fixture
def inbox(monkeypatch):
    """Every name leads to it."""
    with Inbox() as inbox:
        resolve = socket.getaddrinfo
        monkeypatch.setattr(
            socket, "getaddrinfo", lambda _, *more, **named: resolve("127.0.0.1", *more, **named)
        )
        yield inbox


def trips(allowed, *routes):
    with closing(HttpCourier(system_clock, reach=Reach(allowed))) as courier:
        partners = [replace(entry(1, url), source=source) for url, source in routes]
        return [courier.deliver(NB, each, sealed(b"0")).result().failure for each in partners]


@pytest.mark.parametrize("host", ["127.0.0.1", "partner.test", "[::ffff:127.0.0.1]"])
def test_a_url_that_was_set_at_run_time_reaches_no_private_address(inbox, host):
    route = inbox.url.replace("127.0.0.1", host), "operator"

    assert trips(["10.0.0.0/8", "partner.test:1", "other.test"], route) == [REFUSED]
    assert inbox.received == []


@pytest.mark.parametrize("allowed", ["127.0.0.0/8", "127.0.0.1", "partner.test"])
def test_it_does_once_the_configuration_allows_that(inbox, allowed):
    assert trips([allowed], (inbox.url.replace("127.0.0.1", "partner.test"), "operator")) == [None]


def test_a_configured_url_is_reached_and_lends_nobody_its_connection(inbox):
    assert trips([], (inbox.url, "configuration"), (inbox.url, "operator")) == [None, REFUSED]
    assert len(inbox.received) == 1


def test_a_configured_url_stays_configured_when_it_is_repeated_at_run_time(rig):
    configured = rig.own.installation.directory.entry(NB, LF, rig.market.now).url

    partners(rig.own).change(LF, Contact(url=configured))

    assert rig.own.installation.directory.entry(NB, LF, rig.market.now).source == "configuration"


def test_the_url_in_a_certificate_reaches_no_private_address(pki):
    enrol(pki, NB)
    with As4Inbox(pki) as inbox:
        config = msgspec.convert(tables(pki, NB, "NB", LF, transport="as4"), Config)
        partner = Directory(config).entry(NB, LF, system_clock())
        with closing(HttpCourier(system_clock, open_trust(config, system_clock, None))) as courier:
            trip = courier.deliver(NB, partner, sealed(b"UNB+0")).result()

    assert (partner.source, trip.failure, trip.verdict) == ("certificate", REFUSED, "retry")
    assert inbox.received == []
