"""Shape G by itself, and the rows that use it: profiles, prices, Zuordnungsermächtigung and Ausfallarbeit."""

from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from makoflow.domains.shapes.versions import MOST_KEPT, Added, Versions, version_at
from makoflow.manual.samples import KEYS, KONTAKT, REGELZONE
from tests.domains.balancing import OBIS
from tests.domains.cast import STRANGER

NOW, AT = "2027-01-06 10:00", datetime(2027, 1, 6, 9, tzinfo=UTC)
RESOURCE = "D0000000002"


def taken(arrivals):
    state = Versions()
    for version, at in arrivals:
        if not state.fault(version, at):
            state = state.after(Added(version=version, status="valid", at=at))
    return state


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_order_of_processing_the_highest_version_counts_and_no_punctual_one_is_lost(seed):
    random = Random(seed)
    arrivals = [(f"{random.randrange(30):02}", AT + timedelta(minutes=minute)) for minute in range(20)]
    by_receipt = taken(arrivals)
    random.shuffle(arrivals)
    shuffled = taken(arrivals)

    ids = [each.id for each in shuffled.items]
    assert ids == sorted(set(ids))
    assert set(ids) >= {each.id for each in by_receipt.items}
    assert shuffled.latest.id == by_receipt.latest.id == max(arrivals)[0]


def test_the_state_stays_small_and_keeps_the_highest_version_of_each_status():
    state = Versions()
    for number in range(3 * MOST_KEPT):
        version = version_at(state.next_at(AT))
        state = state.after(Added(version=version, status="settled" if number == 1 else "open", at=AT))

    assert len(state.items) == MOST_KEPT
    assert (state.highest("settled").id, state.latest.id) == ("2027-01-06T09:00:01Z", "2027-01-06T09:04:59Z")


def register(world, party, workflow):
    timeline = world.erp(party).timeline(world.one(party, workflow).id)
    return [(each.event, each.data["version"][11:16], each.status) for each in timeline]


def send_profile(world, version, to="LF"):
    lastgang = {"beginn": "2027-02-01T00:00:00+01:00", "werte": ["0.025"] * 2688, "status": ["187"]}
    lokation = {"meldepunkt": "H0", "art": "Z04", "zweck": "DED", "version": f"2027-01-05T{version}:00Z"}
    fields = {"lokationen": [lokation | {"register": [{"obis": OBIS, "lastgang": lastgang}]}]}
    return world.start("NB", "profil-sender", to, **fields)


def test_a_profile_counts_by_its_version_and_may_be_complained_of(balancing):
    world = balancing(NOW)
    for version in ("08:00", "07:00", "08:00", "09:00"):
        last = send_profile(world, version).rpartition(".")[2]
        world.wait()
    (got,) = (each for each in world.all("LF", "profil-receiver") if each.reference == last)
    world.erp("LF").call(got.id, "complain", {"code": "A04"})

    for party in ("NB", "LF"):
        assert register(world, party, "profil-versionen") == [
            ("profile_recorded", "08:00", "valid"),
            ("set_aside", "07:00", "valid"),
            ("set_aside", "08:00", "valid"),
            ("profile_recorded", "09:00", "valid"),
            ("status_changed", "09:00", "disputed"),
        ]
        profile = world.entries(party, "profil-versionen", "profile_recorded")[0]
        assert (profile["profil"], profile["gueltig_ab"]) == ("H0", "2027-02-01")
        assert profile["register"][0]["reihe"]["scale"] == 3


def test_a_version_that_the_partner_refuses_may_be_sent_again(balancing):
    world = balancing(NOW)
    send_profile(world, "08:00", STRANGER)
    world.refuse("NB", "MSCONS")
    send_profile(world, "08:00", STRANGER)

    assert [status for _, _, status in register(world, "NB", "profil-versionen")] == [
        "valid",
        "failed",
        "valid",
    ]


def test_the_bkv_records_the_prices_of_a_month(balancing):
    world, start = balancing(NOW), datetime(2026, 11, 30, 23, tzinfo=UTC)
    times = [start + timedelta(minutes=15 * index) for index in range(3)]
    prices = [
        {"preis": price, "basis": "1000", "beginn": times[index], "ende": times[index + 1]}
        for index, price in enumerate(["81.5", "-12.25"])
    ]
    positionen = [{"artikel": "9990001000631", "preise": [each]} for each in prices]
    fields = {"monat": "2026-12-01", "regelzone": REGELZONE, "positionen": positionen}
    world.start("BIKO", "ausgleichsenergiepreis-biko", "BKV", **fields)

    (recorded,) = world.entries("BKV", "ausgleichsenergiepreis-versionen", "prices_recorded")
    assert (recorded["regelzone"], recorded["monat"]) == (REGELZONE, "2026-12")
    assert [each["preis"] for each in recorded["preise"]] == ["81.5", "-12.25"]


def test_a_zuordnungsermaechtigung_is_granted_and_withdrawn(balancing):
    world = balancing(NOW)
    for row, ab, status in (("beginn", "2027-02-01", "granted"), ("ende", "2027-06-01", "withdrawn")):
        world.start(
            "BKV", f"zuordnungsermaechtigung-{row}-bkv", "NB", ab=ab, lieferant=world.ids["LF"], **KEYS
        )

        assert [world.state(party, "zuordnungsermaechtigung")[0] for party in ("BKV", "NB")] == [status] * 2


def ausfallarbeit(version, wert):
    lastgang = {"beginn": "2026-12-10T12:00:00+01:00", "werte": [wert] * 4, "einheit": "KWH"}
    registers = [{"obis": "AUA", "obis_art": "Z08", "lastgang": lastgang}]
    return {
        "lokationen": [
            {"meldepunkt": RESOURCE, "version": f"2027-01-05T{version}:00Z", "register": registers}
        ]
    }


def test_the_btr_counters_and_the_nb_takes_its_figures(balancing):
    world = balancing(NOW)
    world.start("NB", "ausfallarbeit-nb", "BTR", **ausfallarbeit("08:00", "250"))
    world.call("BTR", "ausfallarbeit-btr", "counter", **ausfallarbeit("08:30", "260"))
    assert world.one("NB", "ausfallarbeit-nb").waiting.expects == ["confirm-counter", "reject-counter"]
    world.call("NB", "ausfallarbeit-nb", "confirm-counter")

    assert world.statuses("BTR", 21037) == ["Z29+Z30+A05:E_0901"]
    for party in ("NB", "BTR"):
        statuses = [status for _, _, status in register(world, party, "ausfallarbeit-versionen")]
        assert statuses == ["requested", "countered", "replaced"]
    assert world.got("NB", "ausfallarbeit-nb")["lokationen"][0]["register"][0]["reihe"]


def test_the_nb_refuses_the_btrs_figures_and_quotes_its_own(balancing):
    world = balancing(NOW)
    world.start("BTR", "ausfallarbeit-planwert-btr", "NB", **ausfallarbeit("08:00", "260"))
    world.start("NB", "ausfallarbeit-nb", "BTR", **ausfallarbeit("08:30", "250"))
    proposal = world.one("NB", "ausfallarbeit-nb").reference
    why = {"code": "A02", "text": "zu hoch", "ansprechpartner": KONTAKT}
    world.call("NB", "ausfallarbeit-planwert-nb", "reject", gegenvorschlag=proposal, **why)
    world.call("BTR", "ausfallarbeit-btr", "confirm-proposal")

    assert world.got("BTR", "ausfallarbeit-planwert-btr")["gegenvorschlag"] == proposal
    assert world.statuses("NB", 21038) == ["Z29+Z30+A05:E_0903"]
    assert [world.state("NB", each)[0] for each in ("ausfallarbeit-planwert-nb", "ausfallarbeit-nb")] == [
        "rejected", "accepted",
    ]  # fmt: skip
