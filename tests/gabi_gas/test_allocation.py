"""ALOCAT and SSQNOT between two installations, over wire bytes."""

import csv
from random import Random

import pytest

from makoflow.catalogue import Catalogue
from makoflow.domains.gabi_gas import GABI_GAS
from makoflow.domains.gabi_gas.roles import BETWEEN
from makoflow.errors import Refusal, SetupError
from makoflow.manual.summary import summary
from tests.gabi_gas.wire import BKV, MGV, NB, NB2, allocated, alocat, ssqnot
from tests.shared import SHARED, needs_shared

KEY, NEXT_DAY = "2027-01-08_BK1_NK1_14G", "2027-01-09_BK1_NK1_14G"
ACCOUNT = "2026-11-01_2026-11-30_NK1_A1G"
OF_NB = {"bilanzkreis": "BK1", "netzkonto": "NK1"}
OF_MGV = {"bilanzkreis": "BK1", "vhp": "THE"}
COUPLING = {"vorgelagert": NB, "nachgelagert": NB2}
STATUSES = {"X4G": "preliminary", "X2G": "corrected", "X6G": "corrected", "X7G": "corrected"}


def allocate(market, pid, wert=100, *, by=NB, to=MGV, parties=(OF_NB,), gastag="2027-01-08", **head):
    mengen = [{"art": "exit", "einheit": "KW1", "werte": [str(wert)]}]
    positions = [{**each, "zeitreihentyp": "14G", "mengen": mengen} for each in parties]
    return market[by].start(
        "alocat-versand", to, {"pid": pid, "gastag": gastag, "positionen": positions, **head}
    )


def states(market, key=KEY):
    return [market.state(party, key) for party in market.parties]


@pytest.mark.parametrize(
    ("by", "to", "parties", "key", "pids"),
    [
        (NB, MGV, OF_NB, KEY, {70004: "X4G", 70001: "X1G", 70005: "X5G", 70006: "X6G", 70007: "X7G"}),
        (NB, BKV, OF_NB, KEY, {70022: "X1G"}),
        (
            MGV,
            BKV,
            OF_MGV,
            "2027-01-08_BK1_THE_14G",
            {70014: "X4G", 70013: "X1G", 70015: "X5G", 70016: "X6G", 70017: "X7G"},
        ),
        (MGV, NB, {"bilanzkreis": "BK1", "netzbetreiber": NB}, f"2027-01-08_BK1_{NB}_14G", {70021: "X3G"}),
        (NB, MGV, COUPLING, f"2027-01-08_{NB}_{NB2}", {70003: "XBG", 70002: "X2G"}),
        (NB, NB2, COUPLING, f"2027-01-08_{NB}_{NB2}", {70012: "XBG", 70011: "X2G"}),
        (MGV, NB, COUPLING, f"2027-01-08_{NB}_{NB2}", {70023: "X2G"}),
        (NB, MGV, OF_NB, "C1", {70008: "X1G", 70009: "X6G", 70010: "X7G"}),
        (MGV, BKV, OF_MGV, "C1", {70018: "X1G", 70019: "X6G", 70020: "X7G"}),
    ],
)
def test_each_pid_adds_its_stage_to_its_key_on_both_sides(gas, by, to, parties, key, pids):
    market = gas(by, to)
    head = {"clearingnummer": "C1", "letzter_gastag": "2027-01-09"} if key == "C1" else {}
    for pid, code in pids.items():
        allocate(market, pid, pid, by=by, to=to, parties=[parties], **head)
        assert b"RFF+Z13:%d'" % pid in market.got(to, f"BGM+{code}::332")[-1]
        assert [status for status, _ in states(market, key)] == [STATUSES.get(code, "allocated")] * 2
    sent, received = (market.events(party, key, "version_added") for party in (by, to))
    assert [each["message"] for each in sent] == [each["message"] for each in received]
    assert [each["kwh"] for each in received] == [{"exit": str(pid * (48 if head else 24))} for pid in pids]
    assert received[-1]["counts"] == received[-1]["message"]["nummer"]


def test_a_message_reaches_the_key_of_each_position_and_day(gas):
    market = gas(NB, MGV, now="2027-03-29 10:00", expect_next_day=False)
    parties = [{"bilanzkreis": f"B{index}", "netzkonto": "NK1"} for index in range(20)]
    allocate(market, 70005, parties=parties, gastag="2027-03-26", letzter_gastag="2027-03-28")
    for party in (NB, MGV):
        assert len(market[party].processes(status="allocated")) == 60
        kwh = [
            market.events(party, f"2027-03-{day}_B19_NK1_14G", "version_added")[0]["kwh"]
            for day in (26, 27, 28)
        ]
        assert kwh == [{"exit": "2400"}, {"exit": "2300"}, {"exit": "2400"}]


def test_the_latest_of_the_highest_stage_counts_in_any_order_of_arrival(gas):
    market, random = gas(MGV), Random(3)
    versions = [
        ("X4G", 70004, "0959"),
        ("X5G", 70005, "0958"),
        ("X6G", 70006, "0900"),
        ("X7G", 70007, "0901"),
    ]
    for game in range(8):
        for code, pid, minute in random.sample(versions, 4):
            position = allocated(bilanzkreis=f"B{game}")
            market[MGV].receive(
                alocat(position, code=code, pid=pid, number=f"{game} {code}", at=f"20270107{minute}")
            )
        key = f"2027-01-08_B{game}_NK1_14G"
        kept = market.events(MGV, key, "version_added")
        assert (len(kept), kept[-1]["counts"]) == (4, f"{game} X7G")
        assert market.state(MGV, key) == ("corrected", None)


def test_a_missing_allocation_raises_an_alert_and_nothing_else(gas):
    market = gas(NB, MGV, now="2027-01-09 11:00")
    allocate(market, 70005)
    market.at("2027-01-10 12:00")
    assert states(market, NEXT_DAY) == [("expected", "2027-01-10 12:00")] * 2
    delivered = sum(map(len, market.inbox.values()))

    market.at("2027-01-10 12:01")

    assert [each.reference for each in market[MGV].processes(status="overdue")] == [NEXT_DAY]
    assert market.keyed(MGV, NEXT_DAY).waiting.expects == ["70005"]
    assert sum(map(len, market.inbox.values())) == delivered
    assert states(market, NEXT_DAY) == [("overdue", None)] * 2
    allocate(market, 70005, gastag="2027-01-09")
    assert states(market, NEXT_DAY) == [("allocated", None)] * 2


def test_an_intraday_allocation_announces_the_final_one(gas):
    market = gas(NB, MGV, now="2027-01-08 15:00", rlm_allocation_time="13:00:00")
    allocate(market, 70004)
    assert states(market) == [("preliminary", "2027-01-09 13:00")] * 2
    market.at("2027-01-09 13:01")
    assert states(market) == [("overdue", None)] * 2


@pytest.mark.parametrize(
    ("party", "partner", "pid", "parties", "due"),
    [
        (MGV, NB, 70001, OF_NB, "2026-12-30 12:00"),
        (MGV, NB, 70005, OF_NB, "2027-01-01 12:00"),
        (MGV, NB, 70006, OF_NB, "2027-01-20 23:59"),
        (BKV, MGV, 70015, OF_MGV, "2027-01-22 23:59"),
    ],
)
def test_the_erp_can_expect_an_allocation_and_waive_it(gas, party, partner, pid, parties, due):
    market = gas(party, now="2026-12-28 10:00")
    body = {"pid": pid, "gastag": "2026-12-31", "zeitreihentyp": "14G", **parties}
    with pytest.raises(Refusal, match="needs net"):
        market[party].start("allokation-erwartung", partner, body | {"netzkonto": None, "vhp": None})
    market[party].start("allokation-erwartung", partner, body)
    (process,) = market[party].processes(location="BK1")
    assert states(market, process.reference) == [("expected", due)]
    market.at("2027-01-23 00:01")
    assert states(market, process.reference) == [("overdue", None)]
    market[party].call(process.id, "waive", {"text": "The Bilanzkreis has ended"})
    assert states(market, process.reference) == [("waived", None)]


@pytest.mark.parametrize(("came", "lacking"), [(70006, 70007), (70007, 70006)])
@pytest.mark.parametrize("expected_first", [True, False])
def test_one_corrected_allocation_does_not_stand_in_for_the_other(gas, came, lacking, expected_first):
    market = gas(NB, MGV)
    if not expected_first:
        allocate(market, came)
    for pid in (70005, 70006, 70007):
        body = {"pid": pid, "gastag": "2027-01-08", "zeitreihentyp": "14G", **OF_NB}
        market[MGV].start("allokation-erwartung", NB, body)
    if expected_first:
        allocate(market, came)

    market.at("2027-03-01 10:00")

    process = market.keyed(MGV, KEY)
    assert (process.status, process.waiting.expects) == ("overdue", [str(lacking)])
    allocate(market, lacking)
    assert market.state(MGV, KEY) == ("corrected", None)


def test_old_days_that_are_sent_afterwards_set_off_no_alert(gas):
    market = gas(NB, MGV, now="2027-01-20 10:00")
    allocate(market, 70005)
    assert [each.reference for each in market[MGV].processes(location="BK1")] == [KEY]


def test_a_refused_version_does_not_count(gas):
    market = gas(NB, now="2027-01-08 15:00")
    intraday = market[NB].process(allocate(market, 70004)).reference
    allocate(market, 70005)
    market.refuse(*market.got(MGV, "BGM+X5G"), MGV, NB)
    assert states(market) == [("preliminary", "2027-01-09 12:00")]
    assert market.events(NB, KEY, "version_refused")[0]["counts"] == intraday


def test_the_contrl_for_an_alocat_is_overdue_after_45_minutes(gas):
    market = gas(NB)
    process = allocate(market, 70005)
    market.at("2027-01-07 10:45")
    assert not market[NB].process(process).unacknowledged
    market.at("2027-01-07 10:46")
    assert market[NB].process(process).unacknowledged


def test_one_faulty_position_refuses_its_whole_message(gas):
    market = gas(MGV, letters=["message_invalid"])
    market[MGV].receive(alocat(allocated(), allocated("Z03:1:KWH", bilanzkreis="BK2")))
    assert market[MGV].processes() == []
    assert market.got(NB, "ERC+Z39")


def test_a_large_alocat_runs_as_a_job(gas):
    market = gas(MGV, expect_next_day=False)
    market[MGV].receive(data := alocat(*(allocated(bilanzkreis=f"B{index}") for index in range(600))))
    assert len(data) > 64 * 1024
    assert len(market[MGV].processes(status="allocated")) == 600


@pytest.mark.parametrize(("pid", "month", "typ"), [(70095, "2026-11", "A1G"), (70096, "2015-09", "A2G")])
def test_a_later_ssqnot_replaces_the_earlier(gas, pid, month, typ):
    market, key = gas(NB, MGV), f"{month}-01_{month}-30_NK1_{typ}"
    for number, art in (("S2", "mehrmenge"), ("S1", "mindermenge")):
        position = {"netzkonto": "NK1", "mengen": [{"art": art, "einheit": "KWH", "werte": ["500"]}]}
        period = {"gastag": f"{month}-01", "letzter_gastag": f"{month}-30"}
        market[NB].start(
            "ssqnot-versand", MGV, {"pid": pid, "nummer": number, **period, "positionen": [position]}
        )
    for party in (NB, MGV):
        reports = [(each["kwh"], each["counts"]) for each in market.events(party, key, "version_added")]
        assert reports == [({"mehrmenge": "500"}, "S2"), ({"mindermenge": "500"}, "S1")]
    assert states(market, key) == [("reported", None)] * 2


def test_an_ssqnot_that_was_overtaken_replaces_nothing(gas):
    market = gas(MGV)
    market[MGV].receive(ssqnot(number="S2", at="202701070900"))
    market[MGV].receive(ssqnot("ZY2:7:KWH", number="S1", at="202701060900"))
    assert [each["counts"] for each in market.events(MGV, ACCOUNT, "version_added")] == ["S2", "S2"]


@pytest.mark.parametrize(
    "setting", [{"nomint_tme": "13:00:00"}, {"nomint_time": "13:00:00Z"}, {"monthly_sums_werktage": -1}]
)
def test_a_bad_setting_is_refused_by_name(gas, setting):
    with pytest.raises(SetupError, match=next(iter(setting))):
        gas(NB, **setting)


@needs_shared
def test_each_pid_of_the_list_is_sent_and_received_by_its_roles():
    with (SHARED / "domain" / "pids.tsv").open(encoding="utf-8") as file:
        rows = [each for each in csv.DictReader(file, delimiter="\t") if each["family"] == "gabi-gas"]
    assert {int(each["pid"]): (each["sender"], each["receiver"]) for each in rows} == BETWEEN
    summaries = [summary(Catalogue([GABI_GAS]), each) for each in GABI_GAS.workflows]
    for way in ("sends", "receives"):
        assert sorted(pid for each in summaries for pid in getattr(each, way)) == [
            each["pid"] for each in rows
        ]
