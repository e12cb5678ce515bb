"""A partner's PARTIN in our directory."""

from datetime import datetime, timedelta
from itertools import permutations

import pytest

from makoflow.domains.partin.directory import directory_of
from makoflow.formats.messages import PARTIN
from makoflow.fristen import berlin_day
from makoflow.testing import berlin
from tests.domains.cast import STRANGER, Cast
from tests.domains.samples import PARTIES, sample

OLD, NEW = "https://old.example.org/as4", "https://new.example.org/as4"


@pytest.fixture
def new_cast():
    made = []
    yield lambda **settings: made.append(Cast("NB LF", **settings)) or made[-1]
    for each in made:
        letters = each.letters()
        each.close()
        assert letters == []


def partin(name, version=1, valid_from=None):
    fields = sample(PARTIN[37000], PARTIES[0, "strom", "LF"], PARTIES[1, "strom", "NB"], 1)
    del fields["nummer"], fields["datum"]
    fields |= {"unternehmen": fields["unternehmen"] | {"name": name}, "version": version}
    if valid_from:
        fields |= {"gueltig_ab": berlin(f"{valid_from} 00:00"), "vorversion": version - 1}
    return fields


def arrives(world, fields, endpoint=None):
    """We never write the channel AK, so it takes the place of one that the stranger's message has."""
    channel = f"COM+{endpoint}:AK'".replace("://", "?://").encode()

    def edit(data):
        head, _, tail = data.partition(b"UNT+")
        count, _, rest = tail.partition(b"+")
        head = head.replace(b"'COM+", b"'" + channel + b"COM+", 1)
        return b"%sUNT+%d+%s" % (head, int(count) + 1, rest) if endpoint else data

    world.inject("NB", PARTIN[37000], None, fields, edit=edit)


def directory(world, partner=STRANGER):
    return world.erp("NB").timeline(str(directory_of(world.ids["NB"], world.ids[partner])))


def entry(world, partner=STRANGER):
    """The company's name, the day from which that holds, and the endpoint."""
    latest = [each.data for each in directory(world, partner) if each.event == "updated"][-1]
    day = berlin_day(datetime.fromisoformat(latest["valid_from"]))
    return latest["partin"]["unternehmen"]["name"], str(day), latest["endpoint"]


def test_ours_reaches_the_partners_directory_and_counts_from_its_date(new_cast):
    world = new_cast()

    world.start("LF", "partin-lf-sender", "NB", **partin("Muster"))

    assert entry(world, "LF") == ("Muster", "2027-01-04", None)
    assert world.state("NB", "partin-lf-receiver") == ("received", None)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_the_later_valid_from_wins_in_any_order_and_the_latest_endpoint_stays(new_cast, order):
    world = new_cast()
    announced = [
        (partin("First"), OLD),
        (partin("Second", 2, "2027-02-01"), NEW),
        (partin("Third", 3, "2027-03-01"), None),
    ]

    for index in order:
        arrives(world, *announced[index])

    assert entry(world) == ("Third", "2027-03-01", NEW)
    overtaken = sum(index < max(order[: place + 1]) for place, index in enumerate(order))
    assert [each.event for each in directory(world)].count("outdated") == overtaken


@pytest.mark.parametrize("versions", [(2, 3), (3, 2)])
def test_of_two_with_one_valid_from_the_higher_version_wins(new_cast, versions):
    world = new_cast()

    for version in versions:
        arrives(world, partin(f"Version {version}", version, "2027-02-01"))

    assert entry(world)[0] == "Version 3"


def test_status_11_makes_the_partner_inactive_until_a_later_partin(new_cast):
    world = new_cast()
    arrives(world, partin("Muster"), OLD)

    arrives(world, {"inaktiv": True, "version": 2, "vorversion": 1, "gueltig_ab": berlin("2027-02-01 00:00")})
    world.market.advance(timedelta(days=1))
    arrives(world, partin("Stale"))
    arrives(world, partin("Back", 3, "2027-03-01"))

    assert [each.status for each in directory(world)] == ["active", "inactive", "inactive", "active"]
    assert entry(world) == ("Back", "2027-03-01", OLD)


def test_the_endpoint_can_be_left_unread(new_cast):
    world = new_cast(partin={"read_endpoint": False})

    arrives(world, partin("Muster"), NEW)

    assert entry(world) == ("Muster", "2027-01-04", None)


def test_we_send_no_endpoint(new_cast):
    world, fields = new_cast(), partin("Muster")
    fields["ansprechpartner"][0]["kontakt"]["kanaele"].append({"art": "AK", "adresse": NEW})

    world.start("LF", "partin-lf-sender", STRANGER, **fields)

    assert b":AK'" not in world.sent_out("PARTIN")[0]
