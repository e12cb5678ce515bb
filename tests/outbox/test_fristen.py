"""Which Frist each sender gives its message."""

from contextlib import closing

import pytest

from makoflow.formats.messages import UTILMD_STROM
from makoflow.fristen import in_berlin
from makoflow.processors.records import OUTBOX, OUTBOX_URGENT
from makoflow.streams.broker import read_topic
from makoflow.testing import berlin
from tests.domains.balancing import Balancing
from tests.domains.test_lieferbeginn import confirm, register
from tests.domains.world import World
from tests.gabi_gas import wire as gas
from tests.gabi_gas.conftest import Gas
from tests.gabi_gas.test_allocation import allocate
from tests.gabi_gas.test_nomination import call, mengen, nominate
from tests.redispatch import samples as xml
from tests.samples import (
    ANMELDUNG,
    CONFIRM,
    LF,
    NB,
    anmeldung,
    interchange,
    switches,
)


def fristen(participant, name):
    cluster = participant.cluster
    return [
        each.due and f"{in_berlin(each.due):%Y-%m-%d %H:%M}"
        for topic in (OUTBOX, OUTBOX_URGENT)
        for record in read_topic(cluster.broker, topic)
        for each in cluster.codec.decode(cluster.blobs.resolve(record).value).members
        if each.name.startswith(name)
    ]


@pytest.mark.parametrize(
    ("now", "due"), [("2027-01-04 10:00", "2027-01-05 11:00"), ("2027-01-05 11:01", None)]
)
def test_an_answer_has_its_antwortfrist_unless_that_has_passed(new_market, now, due):
    market = new_market({NB: ["NB"]})
    market[NB].receive(interchange("R1", anmeldung()))
    market.advance(berlin(now))

    market[NB].call(switches(market[NB])[0].id, "confirm", CONFIRM)

    assert fristen(market[NB], "55002") == [due]
    assert fristen(market[NB], "APERAK") == ["2027-01-04 10:45"]


def test_a_request_has_its_lead_time(new_market):
    market = new_market({LF: ["LF"]})

    market[LF].start("lieferbeginn-lf", NB, ANMELDUNG)

    assert fristen(market[LF], "55001") == ["2027-01-28 23:59"]


def test_an_owed_message_has_its_due_time():
    with closing(World()) as world:
        for party in ("NB", "LFA"):
            world.assign(party, LFA=("LF", "2025-01-01"))
        register(world)
        confirm(world)
        world.call("LFA", "beendigung-zuordnung-lfa", "confirm", code="A36")

        assert [fristen(world.erp("NB"), each) for each in ("55036", "55010", "55002", "55037")] == [
            ["2027-01-05 07:00"],
            ["2027-01-05 07:00"],
            ["2027-01-05 11:00"],
            ["2027-01-05 12:00"],
        ]


def test_the_question_to_the_supplier_of_a_charge_point_is_due_on_the_third_werktag():
    with closing(World()) as world:
        world.assign("NB", LFA=("LF", "2025-01-01"))
        world.start("LPB", "emob-anmeldung-lpb", "NB", **world.generated(UTILMD_STROM[55238], "LPB", "NB"))

        world.call("NB", "emob-anmeldung-nb", "confirm", zaehlpunkt="DE0005626680200000000000000000009")

        assert fristen(world.erp("NB"), "55240") == ["2027-01-08 23:59"]


def test_a_series_and_its_check_are_due_at_the_end_of_the_window_in_which_they_are_sent():
    with closing(Balancing()) as world:
        world.activate()
        for count, day in enumerate(("2027-01-20", "2027-01-21", "2027-02-16")):
            world.at(f"{day} 10:00")
            version = world.file(wert=str(count))
            world.call("BKV", "summenzeitreihe-checker", "confirm", version=version)

        # The BIKO's forwarding has none.
        filed = sorted(filter(None, fristen(world.erp("NB"), "13003")))
        assert filed == ["2027-01-20 23:59", "2027-02-15 23:59", "2027-07-31 23:59"]
        assert fristen(world.erp("BKV"), "21005") == ["2027-02-15 23:59"] * 2 + ["2027-07-31 23:59"]


def test_a_nomination_and_its_answer_are_due_on_the_day_before_and_a_renomination_at_no_time():
    with closing(Gas(gas.TK, gas.NB)) as market:
        nominate(market)
        call(market, gas.NB, "confirm")
        call(market, gas.TK, "renominate", mengen=mengen(5))

        assert fristen(market[gas.TK], "70030") == ["2027-01-07 13:00", None]
        assert fristen(market[gas.NB], "70036") == ["2027-01-07 15:00"]


@pytest.mark.parametrize(
    ("pid", "due"), [(70001, "2027-01-07 12:00"), (70005, "2027-01-09 12:00"), (70004, None)]
)
def test_an_allocation_is_due_when_its_receiver_would_miss_it(pid, due):
    with closing(Gas(gas.NB)) as market:
        allocate(market, pid)

        assert fristen(market[gas.NB], str(pid)) == [due]


@pytest.mark.parametrize(
    ("sender", "receiver", "workflow", "body", "due"),
    [
        ("NB", "EIV", "aktivierung", xml.order(), "2027-01-04 10:05"),
        ("NB", "LF", "aktivierung", xml.order(), "2027-01-06 00:00"),
        ("EIV", "NB", "kostenblatt", {"period": xml.PERIOD}, "2027-02-15 23:59"),
        (
            "EIV",
            "DP",
            "stammdaten",
            {"type": "Z02", "gueltig_ab": "2027-01-25T00:00:00+01:00"},
            "2027-01-18 23:59",
        ),
        (
            "EIV",
            "DP",
            "stammdaten",
            {"type": "Z02", "gueltig_ab": "2027-01-22T00:00:00+01:00"},
            "2027-01-17 23:59",
        ),
    ],
)
def test_a_redispatch_document_is_due_when_it_would_come_too_late(
    new_market, sender, receiver, workflow, body, due
):
    parties = {getattr(xml, each): [each] for each in (sender, receiver)}
    market = new_market(parties, roles_known=True)
    own, other = parties

    market[own].start(f"redispatch-{workflow}-sender", other, body)

    assert fristen(market[own], "") == [due]
