from datetime import UTC, date, timedelta, timezone

from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.fristen import (
    ANSWER_FRISTEN,
    BERLIN,
    Bilanzierungsmonat,
    Calendar,
    antwortfrist,
    aperak_window,
    berlin_day,
    contrl_window,
    earliest_geraetewechsel,
    gas_day,
    gas_day_bounds,
    vorlauffrist,
)
from makoflow.fristen.calendar import DAY
from makoflow.fristen.lead_times import LEAD_TIMES
from tests.fristen.notation import CALENDAR, DUE_AFTER_MONDAY, at

quick = settings(max_examples=60)

days = st.dates(date(2020, 1, 1), date(2035, 12, 31))
instants = st.datetimes(at("2020-01-01T00:00"), at("2035-12-31T00:00"), timezones=st.just(UTC))
zones = st.just(BERLIN) | st.integers(-12, 14).map(lambda hours: timezone(timedelta(hours=hours)))
delays = st.timedeltas(timedelta(), timedelta(days=3))
offsets = st.lists(st.integers(-10, 10), max_size=6)

WINDOWS = [
    window(sparte, message_type)
    for window in (contrl_window, aperak_window)
    for sparte in ("strom", "gas")
    for message_type in ("UTILMD", "MSCONS", "ALOCAT")
]


def with_one_offs(near, offsets):
    return Calendar(near + offset * DAY for offset in offsets)


@quick
@given(days, st.integers(1, 70), offsets)
def test_counting_either_way_passes_exactly_that_many_werktage_and_ends_on_one(start, count, offsets):
    calendar = with_one_offs(start, offsets)
    for end, step in (calendar.after(start, count), DAY), (calendar.before(start, count), -DAY):
        passed = [start + n * step for n in range(1, (end - start) // step + 1)]
        assert sum(map(calendar.is_werktag, passed)) == count
        assert calendar.is_werktag(end)


@quick
@given(instants, zones)
def test_every_answer_is_due_on_a_werktag_after_receipt_whatever_zone_names_the_receipt(received, zone):
    for pid in DUE_AFTER_MONDAY:
        due = antwortfrist(pid, received, CALENDAR)
        assert due > received
        assert CALENDAR.is_werktag(due.date())
        assert due.utcoffset() == due.astimezone(BERLIN).utcoffset()
        assert antwortfrist(pid, received.astimezone(zone), CALENDAR).isoformat() == due.isoformat()


@quick
@given(instants, delays, offsets)
def test_neither_a_later_receipt_nor_a_one_off_day_brings_an_answer_forward(received, delay, offsets):
    calendar = with_one_offs(berlin_day(received), offsets)
    for pid in DUE_AFTER_MONDAY:
        due = antwortfrist(pid, received, CALENDAR)
        assert antwortfrist(pid, received + delay, CALENDAR) >= due
        assert antwortfrist(pid, received, calendar) >= due


@quick
@given(instants, days)
def test_no_case_is_tighter_than_the_plain_frist(received, day):
    for pid, rule in ANSWER_FRISTEN.items():
        for case in rule.cases:
            plain = antwortfrist(pid, received, CALENDAR, day=day)
            assert antwortfrist(pid, received, CALENDAR, case=case, day=day) >= plain


@quick
@given(instants, zones)
def test_an_acknowledgement_has_at_least_15_minutes_whatever_zone_names_the_receipt(received, zone):
    for window in WINDOWS:
        due = window.due(received, CALENDAR)
        assert due - received >= timedelta(minutes=15)
        assert window.due(received.astimezone(zone), CALENDAR) == due


@quick
@given(days, offsets)
def test_a_lead_time_ends_before_its_date_and_a_one_off_day_never_makes_it_later(day, offsets):
    first = day.replace(day=1)
    calendar = with_one_offs(first, offsets)
    for pid, cases in LEAD_TIMES.items():
        for case in cases.keys() - {"move-slp"}:
            latest = vorlauffrist(pid, first, CALENDAR, case=case)
            assert latest.date() < first
            assert vorlauffrist(pid, first, calendar, case=case) <= latest


@quick
@given(days)
def test_the_last_day_to_announce_a_meter_change_is_the_last_that_allows_its_date(day):
    latest = vorlauffrist(17009, day, CALENDAR).date()
    assert earliest_geraetewechsel(latest, CALENDAR) <= day < earliest_geraetewechsel(latest + DAY, CALENDAR)


@quick
@given(instants, zones)
def test_every_instant_lies_within_its_gas_day(instant, zone):
    start, end = gas_day_bounds(gas_day(instant.astimezone(zone)))
    assert start <= instant < end


@quick
@given(days, st.sampled_from(["BG-SZR", "BK-SZR", "AAÜZ", "LF-AASZR"]))
def test_the_mabis_windows_follow_each_other_without_a_werktag_between(day, series):
    month = Bilanzierungsmonat(day, CALENDAR)
    first, bka, kbka = month.erstaufschlag(series), *(month.clearing(series, run) for run in ("BKA", "KBKA"))
    assert CALENDAR.after(first.last, 1) == bka.first
    assert CALENDAR.after(bka.last, 1) == kbka.first
    assert (month.final("BKA").data_as_of, month.final("KBKA").data_as_of) == (bka.last, kbka.last)
