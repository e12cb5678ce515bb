from datetime import datetime, timedelta

import pytest

from makoflow.fristen import BERLIN, Calendar, antwortfrist, berlin_day, in_berlin
from tests.fristen.notation import CALENDAR, at, day


@pytest.mark.parametrize(
    ("year", "holidays"),
    [
        (2026, "01-01 01-06 04-03 04-06 05-01 05-14 05-25 06-04 11-18 12-24 12-25 12-31"),
        (2027, "01-01 01-06 03-08 03-26 03-29 05-06 05-17 05-27 09-20 11-01 11-17 12-24 12-31"),
        (
            2028,
            "01-06 03-08 04-14 04-17 05-01 05-25 06-05 06-15 08-15 09-20 10-03 10-31 11-01 11-22 12-25 12-26",
        ),
    ],
)
def test_exactly_these_weekdays_are_no_werktage(year, holidays):
    days = [day(f"{year}-01-01") + timedelta(n) for n in range(365 + (year == 2028))]
    free = [each for each in days if not CALENDAR.is_werktag(each)]
    assert [f"{each:%m-%d}" for each in free if each.weekday() < 5] == holidays.split()
    assert all(each in free for each in days if each.weekday() >= 5)


@pytest.mark.parametrize("one_off", ["2020-05-08", "2025-05-08", "2025-06-06"])
def test_a_past_one_off_day_is_no_werktag(one_off):
    assert not CALENDAR.is_werktag(day(one_off))


@pytest.mark.parametrize("werktag", ["2026-05-08", "2028-06-06", "2028-08-08", "2022-11-23"])
def test_an_anniversary_the_augsburg_holiday_and_23_november_are_werktage(werktag):
    assert CALENDAR.is_werktag(day(werktag))


def test_buss_und_bettag_falls_as_early_as_16_november():
    assert not CALENDAR.is_werktag(day("2022-11-16"))


def test_the_berlin_holiday_of_8_may_2025_moves_the_frist_everywhere():
    due = antwortfrist(55001, at("2025-05-07T10:00+02:00"), CALENDAR)
    assert due.isoformat() == "2025-05-09T11:00:00+02:00"


def test_a_configured_day_adds_to_the_built_in_ones_in_that_calendar_only():
    calendar = Calendar([day("2027-01-05")])
    assert calendar.after(day("2027-01-04"), 1) == day("2027-01-07")
    assert calendar.before(day("2027-01-07"), 1) == day("2027-01-04")
    assert not calendar.is_werktag(day("2025-05-08"))
    assert Calendar().is_werktag(day("2027-01-05"))


def test_an_instant_in_place_of_a_day_is_refused_rather_than_missing_the_holiday():
    with pytest.raises(TypeError, match="berlin_day"):
        CALENDAR.after(at("2027-01-05T10:00+01:00"), 1)


def test_a_negative_count_is_refused():
    with pytest.raises(ValueError, match="-1 Werktage"):
        CALENDAR.after(day("2027-01-04"), -1)


@pytest.mark.parametrize("convert", [in_berlin, berlin_day])
def test_a_time_without_offset_is_refused(convert):
    with pytest.raises(ValueError, match="no UTC offset"):
        convert(at("2027-01-04T10:00"))


def test_the_two_half_past_twos_of_october_stay_an_hour_apart():
    first, second = (in_berlin(datetime(2026, 10, 25, 2, 30, tzinfo=BERLIN, fold=fold)) for fold in (0, 1))
    assert first.isoformat() == "2026-10-25T02:30:00+02:00"
    assert second - first == timedelta(hours=1)
