"""MaBiS windows, the gas day and the GaBi Gas dates."""

from datetime import time, timedelta

import msgspec
import pytest

from makoflow.fristen import Bilanzierungsmonat, GabiFristen, UnknownFrist, gas_day, gas_day_bounds
from tests.fristen.notation import CALENDAR, at, day, iso

NOVEMBER = Bilanzierungsmonat(day("2026-11-15"), CALENDAR)


@pytest.mark.parametrize(
    ("first", "days"),
    [
        (
            "2026-11-01",
            "2026-12-14 2026-12-16 2026-12-28 2027-01-18 2027-01-22 2027-02-03 2027-06-30 2027-07-12",
        ),
        (
            "2026-12-01",
            "2027-01-18 2027-01-20 2027-01-28 2027-02-15 2027-02-19 2027-03-03 2027-07-31 2027-08-11",
        ),
        (
            "2027-02-01",
            "2027-03-15 2027-03-17 2027-03-25 2027-04-14 2027-04-20 2027-04-30 2027-09-30 2027-10-12",
        ),
    ],
)
def test_the_windows_of_a_bilanzierungsmonat_close_on_these_days(first, days):
    month = Bilanzierungsmonat(day(first), CALENDAR)
    closing = [
        month.erstaufschlag("BG-SZR").last,
        month.erstaufschlag("BK-SZR").last,
        month.preliminary("BKA").due,
        month.clearing("BK-SZR", "BKA").last,
        month.clearing("DZÜ", "BKA").last,
        month.final("BKA").due,
        month.clearing("BK-SZR", "KBKA").last,
        month.clearing("DZÜ", "KBKA").last,
    ]
    assert [each.isoformat() for each in closing] == days.split()


@pytest.mark.parametrize(
    ("names", "windows"),
    [
        ("BG-SZR", ["2026-12-01 2026-12-14", "2026-12-15 2027-01-18", "2027-01-19 2027-06-30"]),
        ("BK-SZR AAÜZ LF-AASZR", ["2026-12-01 2026-12-16", "2026-12-17 2027-01-18", "2027-01-19 2027-06-30"]),
        ("DZÜ", [None, "2027-01-19 2027-01-22", "2027-07-01 2027-07-12"]),
    ],
)
def test_each_series_has_its_erstaufschlag_and_two_clearings(names, windows):
    for name in names.split():
        found = [
            NOVEMBER.erstaufschlag(name),
            NOVEMBER.clearing(name, "BKA"),
            NOVEMBER.clearing(name, "KBKA"),
        ]
        assert [each and f"{each.first} {each.last}" for each in found] == windows


def test_a_window_includes_both_bounds():
    window = NOVEMBER.clearing("DZÜ", "BKA")
    assert [n for n in range(17, 25) if day(f"2027-01-{n}") in window] == [19, 20, 21, 22]


def test_each_biko_result_has_its_day_and_its_cut_off_for_data():
    results = [stage(run) for run in ("BKA", "KBKA") for stage in (NOVEMBER.preliminary, NOVEMBER.final)]
    assert [f"{each.due} as of {each.data_as_of}" for each in results] == [
        "2026-12-28 as of 2026-12-21",
        "2027-02-03 as of 2027-01-18",
        "2027-04-12 as of 2027-03-31",
        "2027-07-31 as of 2027-06-30",
    ]


@pytest.mark.parametrize("run", ["BKA", "KBKA"])
def test_another_series_has_an_unknown_window_rather_than_that_of_the_bk_szr(run):
    with pytest.raises(UnknownFrist, match="LF-SZR"):
        NOVEMBER.clearing("LF-SZR", run)


@pytest.mark.parametrize(
    ("name", "start", "end", "hours"),
    [
        ("2026-12-31", "2026-12-31T05:00Z", "2027-01-01T05:00Z", 24),
        ("2026-10-24", "2026-10-24T04:00Z", "2026-10-25T05:00Z", 25),
        ("2027-03-27", "2027-03-27T05:00Z", "2027-03-28T04:00Z", 23),
    ],
)
def test_a_gas_day_runs_from_six_to_six_whatever_the_clocks_do(name, start, end, hours):
    bounds = gas_day_bounds(day(name))
    assert bounds == (at(start), at(end))
    assert bounds[1] - bounds[0] == timedelta(hours=hours)
    assert gas_day(at(start)) == gas_day(at(end) - timedelta.resolution) == day(name)
    assert gas_day(at(end)) > day(name)


def test_the_daily_gabi_fristen_count_calendar_days_on_the_berlin_clock():
    gabi, sunday = GabiFristen(), day("2027-03-28")
    assert gabi.slp_allocation(sunday).isoformat() == "2027-03-27T12:00:00+01:00"
    assert gabi.nomint(sunday).isoformat() == "2027-03-27T13:00:00+01:00"
    assert gabi.nomres(sunday).isoformat() == "2027-03-27T15:00:00+01:00"
    assert gabi.rlm_allocation(sunday).isoformat() == "2027-03-29T12:00:00+02:00"


def test_the_monthly_gabi_fristen_count_werktage():
    gabi, december = GabiFristen(), day("2026-12-01")
    assert gabi.monthly_sums(december, CALENDAR).isoformat() == iso("2027-01-20 EOD +01:00")
    assert gabi.final_rlm_allocation(december, CALENDAR).isoformat() == iso("2027-01-22 EOD +01:00")
    assert gabi.zuordnungsliste(december, CALENDAR).isoformat() == iso("2026-12-22 EOD +01:00")


def test_settings_replace_the_unconfirmed_gabi_figures():
    gabi = msgspec.convert({"nomint_time": time(14), "monthly_sums_werktage": 10}, GabiFristen)
    assert gabi.nomint(day("2027-01-05")).isoformat() == "2027-01-04T14:00:00+01:00"
    assert gabi.monthly_sums(day("2026-12-01"), CALENDAR).date() == day("2027-01-18")
