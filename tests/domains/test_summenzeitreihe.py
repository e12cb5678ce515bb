"""A month's versions at builder, BIKO and checker. For December 2026, Werktag 1 is 4 January, 10 is the
18th, 12 the 20th, 30 is 15 February, 34 the 19th and 42 is 3 March."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from makoflow.domains.mabis.filing import quarter_hours
from makoflow.errors import Refusal
from makoflow.formats import inspect
from makoflow.formats.messages import MSCONS, ZEITREIHENSTATUS
from tests.domains.balancing import OBIS, ZP, description
from tests.domains.cast import STRANGER

BUILDER, CHECKER, BIKO = (f"summenzeitreihe-{role}" for role in ("builder", "checker", "biko"))


def everywhere(world, builder="NB", checker="BKV"):
    """The versions, once all three sides agree on them."""
    versions = world.versions(builder, "builder")
    assert world.versions("BIKO", "biko") == versions == world.versions(checker, "checker")
    return versions


def series(version, count=2976, beginn="2026-11-30T23:00:00Z"):
    lastgang = {"beginn": beginn, "werte": ["1"] * count, "status": ["79"]}
    lokation = {"meldepunkt": ZP, "bilanzierungsmonat": "2026-12-01", "version": version}
    register = [{"obis": OBIS, "lastgang": lastgang}]
    return {"kategorie": "BK", "lokationen": [lokation | {"register": register}]}


def test_an_erstaufschlag_is_settled_though_disputed_and_a_correction_only_if_confirmed(balancing):
    world = balancing()
    world.activate()
    world.at("2027-01-20 23:59")
    first = world.file()
    assert everywhere(world) == ["abrechnungsdaten"]
    assert world.one("BKV", CHECKER).waiting.expects == ["confirm", "dispute"]

    world.call("BKV", CHECKER, "dispute", version=first)
    world.at("2027-01-21 00:00")
    second = world.file(wert="2")
    assert everywhere(world) == ["abrechnungsdaten disputed", "pruefdaten"]

    world.at("2027-03-03 23:59")
    assert everywhere(world) == ["abrechnungsdaten disputed", "pruefdaten"]
    world.at("2027-03-04 00:01")
    assert everywhere(world) == ["abgerechnet disputed", "pruefdaten"]

    world.call("BKV", CHECKER, "confirm", version=second)
    assert everywhere(world) == ["abgerechnet disputed", "abrechnungsdaten_kbka confirmed"]
    world.at("2027-09-01 00:01")
    assert everywhere(world) == ["abgerechnet disputed", "abgerechnet_kbka confirmed"]
    assert world.statuses("NB", 21003) == [
        "Z04+A01:E_0057",
        "Z03+Z08+A02:E_0063 Z04+A01:E_0058",
        "Z04+A02:E_0057",
        "Z04+A03:E_0056",
        "Z03+Z07+A03:E_0063 Z04+A04:E_0058",
        "Z04+A06:E_0056",
    ]
    assert world.one("BKV", CHECKER).waiting is None


def test_the_kbka_keeps_to_the_version_that_the_bka_has_settled(balancing):
    world = balancing()
    world.activate()
    world.at("2027-01-06 10:00")
    world.file()
    world.at("2027-02-15 23:00")
    world.call("BKV", CHECKER, "confirm", version=world.file(wert="2"))
    with pytest.raises(Refusal, match=r"window_open.*2027-02-15"):
        world.call("BIKO", BIKO, "settle", run="BKA")

    world.at("2027-02-16 08:00")
    world.call("BIKO", BIKO, "settle", run="BKA")
    assert everywhere(world) == ["abrechnungsdaten", "abgerechnet confirmed"]
    world.at("2027-09-01 00:01")
    assert everywhere(world) == ["abrechnungsdaten", "abgerechnet_kbka confirmed"]


def test_each_filing_has_a_higher_version_and_the_checker_gets_its_values(balancing):
    world = balancing()
    world.activate()
    world.at("2027-01-06 10:00")

    assert [world.file(), world.file(wert="0.001")] == ["2027-01-06T09:00:00Z", "2027-01-06T09:00:01Z"]
    filed = world.entries("NB", BUILDER, "series_filed")[-1]
    assert (filed["zaehlpunkt"], filed["monat"], filed["obis"]) == (ZP, "2026-12", OBIS)
    assert filed["digest"] == "inputs of 0.001"
    assert world.entries("BKV", CHECKER, "series_received")[-1]["reihe"] == filed["reihe"]
    (sums,) = inspect(world.wire("BKV", 13003)[-1].encode("latin-1"), date(2027, 1, 6)).series
    assert (sums.count, sums.total) == (2976, Decimal("2.976"))
    assert "RFF+AUU:20270106090001?+00'" in world.wire("NB", 21003)[-1]


@pytest.mark.parametrize(("monat", "count"), [("2026-10", 2980), ("2027-03", 2972), ("2028-02", 2784)])
def test_a_month_has_the_quarter_hours_of_berlin(monat, count):
    assert quarter_hours(monat) == count


def test_a_bad_filing_is_refused_with_its_cause(balancing):
    world = balancing("2027-01-06 10:00")
    for changes, cause in (
        ({"werte": ["1"] * 2975}, "2976 quarter hours, but 1-1:1.29.0 has 2975"),
        ({"monat": "2027-01"}, "2027-01 is not over"),
        ({"monat": "2026-04"}, "closed on 2026-11-30"),
        ({"wert": "-1"}, "message_unsendable"),
        ({"wert": "0.0001"}, "message_unsendable"),
        ({"wert": "NaN"}, "not a number"),
        ({"zaehlpunkt": "DE1"}, "message_unsendable"),
        ({"art": "BG-SZR-B"}, "built by the ÜNB"),
    ):
        with pytest.raises(Refusal, match=cause):
            world.file(**changes)
    with pytest.raises(Refusal, match="such as 2026-12"):
        world.start(
            "NB", BUILDER, "BIKO", zaehlpunkt=ZP, monat="12/26", art="NZR", obis="", werte=[], digest=""
        )
    assert world.all("NB") == []


def test_the_biko_refuses_what_is_inactive_early_or_late(balancing):
    world = balancing("2027-01-02 10:00")
    world.file()
    world.start("BIKO", "zp-bestand", "NB", **description("BK-SZR-A"), pruefer=world.ids["BKV"])
    world.file()
    world.at("2027-07-31 23:59")
    world.market.down.add(world.ids["BIKO"])
    world.file()
    world.at("2027-08-01 00:10")
    world.market.down.clear()
    world.at("2027-08-01 01:00")

    assert world.statuses("NB", 21002) == ["Z02++A02:E_0038", "Z02++A03:E_0038", "Z02++A01:E_0038"]
    assert world.versions("NB", "builder") == ["refused"] * 3
    assert (world.state("BIKO", BIKO)[0], world.all("BKV")) == ("refused", [])


def test_a_series_must_come_two_werktage_after_its_activation(balancing):
    world = balancing("2027-01-05 10:00")
    world.activate()
    world.at("2027-01-07 23:00")
    world.file()
    world.at("2027-01-08 00:00")
    world.file()

    assert world.versions("NB", "builder") == ["refused", "abrechnungsdaten"]


@pytest.mark.parametrize(
    ("party", "art", "pid", "answers"),
    [
        ("BIKO", "BK-SZR-A", 21002, ["Z02++A04:E_0038", "Z02++A05:E_0038"]),
        ("BIKO", "NZR", 21002, ["Z02++A03:E_0008", "Z02++A04:E_0008"]),
        ("LF", "LF-SZR-A", 21000, ["Z02++A03:E_0007", "Z02++A04:E_0007"]),
        ("BKV", "BK-SZR-A", 21005, ["Z02++A01:E_0063"]),
    ],
)
def test_a_repeated_or_lower_version_is_refused(balancing, party, art, pid, answers):
    world = balancing("2027-01-06 10:00")
    pruefer = {"pruefer": world.ids["BKV"]} if (party, art) == ("BIKO", "BK-SZR-A") else {}
    world.start(party, "zp-bestand", STRANGER, **description(art), **pruefer)
    for number, hour in enumerate((8, 8, 7)):
        world.inject(party, MSCONS[13003], f"M{number}", series(f"2027-01-06T0{hour}:00:00Z"))
        world.wait()

    assert world.statuses(STRANGER, pid) == answers


def test_a_series_that_lacks_a_quarter_hour_gets_an_aperak(balancing):
    world = balancing("2027-01-06 10:00", letters=["message_invalid"] * 2)
    world.inject("BKV", MSCONS[13003], "M1", series("2027-01-06T08:00:00Z", 2975))
    world.inject("BKV", MSCONS[13003], "M2", series("2027-01-06T08:00:00Z", beginn="2026-12-01T00:00:00Z"))

    assert [b"the 2976 quarter hours of 2026-12" in each for each in world.sent_out("APERAK")] == [True, True]
    assert world.all("BKV") == []


def test_a_datenstatus_may_overtake_its_series_and_an_older_status(balancing):
    world, version = balancing("2027-01-06 10:00"), "2027-01-06T08:00:00Z"
    about = {"zaehlpunkt": ZP, "monat": "2026-12-01", "version": version, "vergeben": version}
    for number, (code, tree) in enumerate((("A01", "E_0058"), ("A02", "E_0057"))):
        status = {"datenstatus": code, "datenstatus_tree": tree}
        world.inject("BKV", ZEITREIHENSTATUS[21004], f"S{number}", about | status)
        world.wait()
    world.inject("BKV", MSCONS[13003], "M1", series(version))

    assert world.state("BKV", CHECKER)[0] == "abrechnungsdaten"
    with pytest.raises(Refusal, match="`art` is needed"):
        world.call("BKV", CHECKER, "confirm", version=version)
    with pytest.raises(Refusal, match=f"version_unknown.*{version}"):
        world.call("BKV", CHECKER, "confirm", version=datetime(2027, 1, 1, tzinfo=UTC), art="BK-SZR-A")
    world.call("BKV", CHECKER, "confirm", version=version, art="BK-SZR-A")
    assert world.statuses(STRANGER, 21005) == ["Z03+Z07+A03:E_0063"]


def test_a_pruefmitteilung_that_arrives_after_the_last_window_changes_nothing(balancing):
    world = balancing()
    world.activate()
    world.at("2027-07-31 23:00")
    version = world.file()
    world.market.down.add(world.ids["BIKO"])
    world.call("BKV", CHECKER, "confirm", version=version)
    world.at("2027-08-01 00:10")
    world.market.down.clear()
    world.at("2027-08-01 01:00")

    assert world.statuses("BKV", 21004)[-1] == "Z04+A02:E_0058 Z13++A01:E_0021"
    assert everywhere(world) == ["pruefdaten"]
    with pytest.raises(Refusal, match="window_closed"):
        world.call("BKV", CHECKER, "confirm", version=version)


def test_a_negative_aperak_fails_only_the_version_that_it_quotes(balancing):
    world = balancing("2027-01-06 10:00")
    for _ in range(3):
        world.file(at=STRANGER)

    world.refuse("NB", "MSCONS", 1)
    assert world.versions("NB", "builder") == ["sent", "failed", "sent"]
    world.refuse("NB", "MSCONS", 0)
    assert world.versions("NB", "builder") == ["failed", "failed", "sent"]


def test_a_failed_version_is_followed_by_a_higher_one(balancing):
    world = balancing("2027-01-06 10:00")
    world.file(at=STRANGER)
    world.refuse("NB", "MSCONS")

    assert world.state("NB", BUILDER)[0] == "failed"
    assert world.file(at=STRANGER) == "2027-01-06T09:00:01Z"


@pytest.mark.parametrize(
    ("art", "builder", "checker", "filed", "statuses"),
    [
        (
            "BG-SZR-B",
            "UENB",
            "NB",
            "2027-01-19",
            "Z04+A02:E_0054 Z03+Z07+A03:E_0062 Z04+A01:E_0055 Z04+A03:E_0053",
        ),
        (
            "BK-SZR-B-RZ",
            "UENB",
            "BKV",
            "2027-01-19",
            "Z04+A01:E_0042 Z03+Z07+A03:E_0064 Z04+A01:E_0043 Z04+A03:E_0026",
        ),
        (
            "DZÜ",
            "UENB",
            "NB",
            "2027-02-16",
            "Z04+A02:E_0060 Z03+Z07+A04:E_0065 Z04+A01:E_0061 Z04+A03:E_0059",
        ),
        (
            "AAÜZ-LF",
            "NB",
            "BKV",
            "2027-01-20",
            "Z04+A01:E_0076 Z03+Z07+A03:E_0098 Z04+A01:E_0077 Z04+A03:E_0075",
        ),
        (
            "AAÜZ-NB",
            "NB",
            "BKV",
            "2027-01-21",
            "Z04+A02:E_0083 Z03+Z07+A03:E_0099 Z04+A01:E_0084 Z04+A03:E_0082",
        ),
    ],
)
def test_each_kind_that_the_biko_forwards_has_its_windows_and_trees(
    balancing, art, builder, checker, filed, statuses
):
    world = balancing()
    world.activate(art, builder, pruefer=checker)
    world.at(f"{filed} 12:00")
    world.call(checker, CHECKER, "confirm", version=world.file(art, builder))
    world.at("2027-03-04 00:01")

    assert " ".join(world.statuses(builder, 21003)) == statuses
    assert everywhere(world, builder, checker) == ["abgerechnet confirmed"]


def kategorie_b(balancing, art):
    world = balancing()
    world.activate(art, "UENB")
    world.at("2027-01-19 12:00")
    return world, world.file(art, "UENB")


def test_a_bilanzierungsgebiet_that_follows_its_regelzone_has_only_the_status_that_the_erp_sets(balancing):
    world, version = kategorie_b(balancing, "BK-SZR-B-BG")
    assert (world.versions("BKV", "checker"), world.statuses("UENB", 21003)) == (["received"], [])
    assert world.one("BIKO", BIKO).waiting.expects == ["set-status", "set-ebene"]

    for status in ("pruefdaten", "abrechnungsdaten"):
        world.call("BIKO", BIKO, "set-status", version=version, status=status)
    for status, cause in (("pruefdaten", "can only rise"), ("abgerechnet", "window_open")):
        with pytest.raises(Refusal, match=cause):
            world.call("BIKO", BIKO, "set-status", version=version, status=status)
    world.call("BKV", CHECKER, "dispute", version=version)
    world.call("BIKO", BIKO, "set-ebene", ebene="RZ")
    assert world.statuses("BKV", 21004)[-1] == "Z04+A01:E_0043 Z13++A02:E_0025"

    world.at("2027-03-04 00:01")
    assert everywhere(world, "UENB") == ["abrechnungsdaten"]
    world.call("BIKO", BIKO, "set-status", version=version, status="abgerechnet")
    assert world.statuses("UENB", 21003) == ["Z04+A02:E_0042", "Z04+A01:E_0043", "Z04+A03:E_0026"]
    assert world.one("BIKO", BIKO).waiting is None


def test_once_the_bkv_checks_by_bilanzierungsgebiet_what_has_waited_counts_by_its_receipt(balancing):
    world, _ = kategorie_b(balancing, "BK-SZR-B-BG")
    world.at("2027-02-15 12:00")
    world.call("BKV", CHECKER, "confirm", version=world.file("BK-SZR-B-BG", "UENB"))
    world.at("2027-02-16 12:00")
    assert world.statuses("UENB", 21003) == []

    world.call("BIKO", BIKO, "set-ebene", ebene="BG")
    assert everywhere(world, "UENB") == ["abrechnungsdaten", "abrechnungsdaten confirmed"]
    world.at("2027-03-04 00:01")
    assert everywhere(world, "UENB") == ["abrechnungsdaten", "abgerechnet confirmed"]


def test_once_the_bkv_checks_by_bilanzierungsgebiet_the_regelzone_gets_no_further_status(balancing):
    world, version = kategorie_b(balancing, "BK-SZR-B-RZ")
    world.call("BIKO", BIKO, "set-ebene", ebene="BG")
    world.file("BK-SZR-B-RZ", "UENB")
    world.call("BKV", CHECKER, "confirm", version=version)
    world.at("2027-03-04 00:01")

    assert world.statuses("BKV", 21004) == ["Z04+A01:E_0042", "Z04+A01:E_0043 Z13++A03:E_0025"]
    assert world.versions("BIKO", "biko") == ["abrechnungsdaten", "received"]
    for call, body in (
        ("settle", {"run": "BKA"}),
        ("set-status", {"version": version, "status": "abgerechnet"}),
    ):
        with pytest.raises(Refusal, match="not_allowed"):
            world.call("BIKO", BIKO, call, **body)


@pytest.mark.parametrize(
    ("art", "builder", "checker", "pid", "tree"),
    [
        ("LF-SZR-A", "NB", "LF", 21000, "E_0007"),
        ("LF-SZR-B-BG", "UENB", "LF", 21000, "E_0041"),
        ("LF-AASZR", "NB", "LF", 21000, "E_0093"),
        ("NZR", "NB", "NB2", 21001, "E_0040"),
    ],
)
def test_a_series_that_goes_straight_to_its_checker(balancing, art, builder, checker, pid, tree):
    world = balancing()
    world.activate(art, builder, checker)
    world.at("2027-01-06 10:00")
    for call in ("dispute", "confirm"):
        world.call(checker, CHECKER, call, version=world.file(art, builder, checker))
    world.file(art, builder, checker)
    world.at("2027-08-01 00:01")

    assert world.statuses(builder, pid) == [f"Z01+Z08+A05:{tree}", f"Z01+Z07+A06:{tree}"]
    assert world.versions(builder, "builder") == ["sent disputed", "sent confirmed", "sent"]
    assert (world.state(checker, CHECKER), world.one(checker, CHECKER).waiting) == (("received", None), None)


def test_an_nzr_has_both_directions_and_gets_its_datenstatus_unchecked(balancing):
    world = balancing()
    world.activate("NZR")
    world.at("2027-02-16 10:00")
    world.file("NZR", gegenrichtung={"obis": "1-1:2.29.0", "werte": ["0"] * 2976})
    world.at("2027-09-01 00:01")

    assert world.statuses("NB", 21004) == ["Z04+A04:E_0067", "Z04+A06:E_0066"]
    assert world.versions("NB", "builder") == ["abgerechnet_kbka"]
    assert world.entries("BIKO", BIKO, "series_received")[0]["weitere"][0]["obis"] == "1-1:2.29.0"


def test_the_bikos_own_series_is_recorded_and_not_checked(balancing):
    world = balancing()
    world.activate("Abrechnungs-SZR", "BIKO", "BKV")
    world.at("2027-03-03 10:00")
    version = world.file("Abrechnungs-SZR", "BIKO", "BKV")

    assert (world.versions("BKV", "checker"), world.one("BKV", CHECKER).waiting) == (["received"], None)
    with pytest.raises(Refusal, match="not_allowed"):
        world.call("BKV", CHECKER, "confirm", version=version)


@pytest.mark.parametrize(
    ("art", "pid", "tree", "duplicate", "other"),
    [
        ("LF-SZR-A", 21000, "E_0041", "A03", "A04"),
        ("NZR", 21001, "E_0040", "A03", "A04"),
        ("NZR", 21002, "E_0008", "A03", "A04"),
        ("BK-SZR-A", 21002, "E_0038", "A04", "A03"),
    ],
)
def test_a_refusal_as_a_duplicate_leaves_the_version_standing(balancing, art, pid, tree, duplicate, other):
    world = balancing("2027-01-06 10:00")
    version = world.file(art, at=STRANGER)
    about = {"zaehlpunkt": ZP, "monat": "2026-12-01", "version": version, "vergeben": version}

    for code, status in ((duplicate, "sent"), (other, "refused")):
        world.inject("NB", ZEITREIHENSTATUS[pid], code, about | {"abweisung": code, "abweisung_tree": tree})
        assert world.versions("NB", "builder") == [status]
