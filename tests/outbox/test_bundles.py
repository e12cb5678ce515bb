"""What shares an interchange, and how an acknowledgement of a bundle finds its processes."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from makoflow.formats import inspect, read_header
from tests.domains.invoices import invoice
from tests.domains.samples import DAY, malo_number
from tests.domains.test_listen import HEAD, entry
from tests.meter_values import lastgang
from tests.outbox.rig import DOWN, REFUSED, Wire, control
from tests.samples import (
    ANMELDUNG,
    LF,
    MSB,
    NB,
    contrl,
    events,
    interchange,
    negative_aperak,
    positive_aperak,
)


def test_a_lone_message_leaves_in_the_step_in_which_it_arrives(rig):
    rig.stage("N1")

    rig.own.roles["outbox"].step()

    assert rig.got() == ["N1"]


def test_what_gathers_behind_a_sealed_message_is_bundled_in_order(rig):
    rig.wire.judge = lambda data: DOWN
    for number in ("N1", "N2", "N3", "N4"):
        rig.send(number)

    rig.wire.judge = lambda data: None
    rig.at("10:01")

    assert rig.got() == ["N1", "N2 N3 N4"]
    assert rig.heard() == {number: ["Delivered"] for number in ("N1", "N2", "N3", "N4")}


@pytest.mark.parametrize(
    ("count", "size", "expected"), [(250, 0, [100, 100, 50]), (7, 100_000, [3, 3, 1])], ids=["count", "bytes"]
)
def test_a_bundle_ends_at_a_hundred_messages_or_a_quarter_of_a_megabyte(rig, count, size, expected):
    numbers = [f"N{each}" for each in range(count)]
    control(rig.own).pause()
    rig.send(*numbers, size=size)

    control(rig.own).resume()
    rig.market.settle()

    assert [len(each.split()) for each in rig.got()] == expected
    assert " ".join(rig.got()).split() == numbers


def test_a_large_message_travels_alone(rig):
    rig.stage("N1", "N2")
    rig.stage("N3", size=300_000)

    rig.send("N4", "N5")

    assert rig.got() == ["N1 N2", "N3", "N4 N5"]


def test_acknowledgements_and_different_pids_are_not_bundled_and_none_overtakes_to_be(rig):
    rig.stage("N1", "N2", "A1", "A2")
    rig.stage("N3", pid="13017")

    rig.send("N4")

    assert rig.got() == ["A1", "A2", "N1 N2", "N3", "N4"]


def test_nothing_is_bundled_for_a_partner_that_wants_none(new_rig):
    rig = new_rig(partner=[{"mp_id": LF, "url": "http://market.invalid", "bundle": False}])

    rig.send("N1", "N2")

    assert rig.got() == ["N1", "N2"]


def test_the_parts_of_a_list_travel_alone(new_market):
    market = new_market({NB: ["NB"]})
    control(market[NB]).pause()
    process = market[NB].start(
        "lf-clearingliste-sender", LF, HEAD | {"anfrage": "B-1", "posten": [entry(1)], "more": True}
    )
    for number in (2, 3):
        market[NB].call(process, "extend", {"posten": [entry(number)], "more": number == 2})

    control(market[NB]).resume()
    market.settle()

    assert [re.findall(rb"'UNH\+[^+]+\+[^+]+\+\w+\+([^']+)", each) for each in market.inbox[LF]] == [
        [b"1:C"],
        [b"2"],
        [b"3:F"],
    ]


# The sender's role, the workflow and its body.
_STARTS = {
    "UTILMD": ("LF", "lieferbeginn-lf", lambda n: replace(ANMELDUNG, malo=malo_number(n))),
    "INVOIC": ("NB", "rechnung-sender", lambda n: invoice() | {"nummer": f"RE-{n}"}),
    "MSCONS": ("MSB", "lastgang-sender", lambda n: lastgang(malo_number(n), "2027-01-01 00:00", ["1"])),
}


class Three:
    """Three processes whose messages have left as one bundle, and a fourth whose message has followed."""

    def __init__(self, new_market, type, judge=None):
        role, workflow, body = _STARTS[type]
        self.party, self.partner = {"LF": (LF, NB), "NB": (NB, LF), "MSB": (MSB, LF)}[role]
        self.market = market = new_market({self.party: [role]})
        self.own, self.wire = market[self.party], Wire(market)
        self.wire.judge = lambda data: judge
        control(self.own).pause()
        self.processes = [self.own.start(workflow, self.partner, body(n)) for n in (1, 2, 3)]
        control(self.own).resume()
        market.settle()
        self.wire.judge = lambda data: None
        self.processes.append(self.own.start(workflow, self.partner, body(4)))
        self.bundle = self.wire.attempts[0]
        self.documents = re.findall(r"'BGM\+\w+\+([^+']+)", self.bundle.data.decode("latin-1"))

    def hears(self, write, *arguments, **options):
        self.own.receive(write("R1", *arguments, sender=self.partner, receiver=self.party, **options))

    def count(self, event):
        assert [each.code for each in self.own.dead_letters() if each.code != "delivery_refused"] == []
        return [events(self.own, each).count(event) for each in self.processes]


each_type = pytest.mark.parametrize("type", _STARTS)


@each_type
def test_a_negative_contrl_reaches_every_process_of_its_bundle_and_no_other(new_market, type):
    three = Three(new_market, type)
    assert inspect(three.bundle.data, DAY).findings == []

    three.hears(contrl, read_header(three.bundle.data).reference, verdict="4+12+UNB")

    assert three.count("refused") == [1, 1, 1, 0]
    assert [each.status for each in map(three.own.process, three.processes[:3])] == ["failed"] * 3


@pytest.mark.parametrize(
    ("type", "refused"), [("UTILMD", [1, 1, 1, 0]), ("INVOIC", [0, 0, 1, 0]), ("MSCONS", [0, 0, 1, 0])]
)
def test_an_aperak_for_a_whole_message_reaches_the_processes_in_that_message(new_market, type, refused):
    three = Three(new_market, type)
    head = "RFF+ACE:X'DTM+171:202701040900?+00:303'"
    body = f"ERC+Z31'RFF+ACW:{len(three.documents)}'RFF+AGO:{three.documents[-1]}'"

    three.hears(interchange, body, kind="APERAK:D:07B:UN:2.2", bgm="313", head=head)

    assert three.count("refused") == refused


@each_type
def test_an_aperak_for_one_vorgang_reaches_only_its_process(new_market, type):
    three = Three(new_market, type)
    document = three.documents[0 if type == "UTILMD" else 1]

    three.hears(negative_aperak, document, vorgang=three.bundle.members[1].number)

    assert three.count("refused") == [0, 1, 0, 0]


@each_type
def test_a_positive_aperak_acknowledges_only_its_vorgang(new_market, type):
    three = Three(new_market, type)

    three.hears(positive_aperak, three.bundle.members[2].number)

    assert three.count("acknowledged") == [0, 0, 1, 0]


@each_type
def test_a_refused_bundle_is_one_dead_letter_whose_rerun_delivers_the_same_bytes(new_market, type):
    three = Three(new_market, type, REFUSED)
    (letter,) = three.own.dead_letters()
    assert (three.count("undeliverable"), three.count("delivered")) == ([1, 1, 1, 0], [0, 0, 0, 1])
    assert re.fullmatch(r"\d+ has not taken a bundle of 3 times \d{5}: HTTP 400", letter.reason)

    three.market.advance(timedelta(minutes=1))
    three.own.order(letter, "rerun")

    assert (three.market.inbox[three.partner][1:], three.count("delivered")) == ([three.bundle.data], [1] * 4)
    three.hears(contrl, three.bundle.reference, verdict="4+12+UNB")
    assert three.count("refused") == [1, 1, 1, 0]


@each_type
def test_discarding_a_refused_bundle_fails_each_of_its_processes(new_market, type):
    three = Three(new_market, type, REFUSED)

    three.own.order(three.own.dead_letters()[0], "discard")

    assert [three.own.process(each).status == "failed" for each in three.processes] == [True] * 3 + [False]


def test_another_installation_takes_a_bundle_as_three_requests_and_acknowledges_each(new_market):
    market = new_market({LF: ["LF"], NB: ["NB"]})
    control(market[LF]).pause()
    processes = [market[LF].start("lieferbeginn-lf", NB, _STARTS["UTILMD"][2](n)) for n in (1, 2, 3)]

    control(market[LF]).resume()
    market.settle()

    assert (len(market.inbox[NB]), len(market[NB].processes(status="received"))) == (1, 3)
    assert [events(market[LF], each).count("acknowledged") for each in processes] == [1, 1, 1]
