import pytest

from makoflow.errors import Refusal
from makoflow.fristen import (
    UnknownFrist,
    earliest_geraetewechsel,
    earliest_verpflichtungsanfrage,
    vorlauffrist,
)
from tests.fristen.notation import CALENDAR, day, iso


@pytest.mark.parametrize(
    ("pids", "case", "business_date", "latest"),
    [
        ([55001, 55004, 55007], None, "2025-10-07", "2025-10-05 EOD +02:00"),
        ([55001, 55004, 55007], None, "2027-01-04", "2026-12-29 EOD +01:00"),
        ([55001, 55004, 55007], None, "2027-03-30", "2027-03-24 EOD +01:00"),
        ([55077, 55004], "eeg", "2027-03-01", "2027-02-01 EOD +01:00"),
        ([55077], "ausfallverguetung", "2027-02-01", "2027-01-25 EOD +01:00"),
        ([55013], None, "2027-01-07", "2027-01-05T13:00:00+01:00"),
        ([44001], None, "2027-01-04", "2026-12-15 EOD +01:00"),
        ([44004], None, "2027-02-01", "2027-01-21 EOD +01:00"),
        ([44001, 44004], "move-slp", "2027-01-01", "2027-02-17 EOD +01:00"),
        ([44001, 44004], "move-rlm", "2027-02-01", "2027-01-31 EOD +01:00"),
        ([55042, 44042], None, "2027-02-01", "2027-01-11 EOD +01:00"),
        ([55042, 44042], "first-installation", "2027-02-01", "2027-01-21 EOD +01:00"),
        ([55051, 44051, 17011], None, "2027-02-01", "2026-12-30 EOD +01:00"),
        ([55168, 44168], None, "2027-02-01", "2027-01-25 EOD +01:00"),
        ([55168, 44168], "aufforderung", "2027-02-01", "2027-01-26 EOD +01:00"),
        ([17009], None, "2027-01-15", "2027-01-11 EOD +01:00"),
        ([21029], None, "2027-04-08", "2027-01-04 EOD +01:00"),
        ([21029, 27002], "to-lf", "2027-04-08", "2027-01-08 EOD +01:00"),
        ([21029], "to-nb", "2027-04-08", "2027-01-08 EOD +01:00"),
        ([27002], "to-nb", "2027-02-01", "2026-12-30 EOD +01:00"),
        ([17115], None, "2027-02-01", "2027-01-22 EOD +01:00"),
        ([17115], "fixed-date", "2027-02-01", "2027-01-14 EOD +01:00"),
        ([17116], None, "2027-02-01", "2027-01-27 EOD +01:00"),
        ([55238, 55242], None, "2027-01-01", "2026-12-01 EOD +01:00"),
        ([55235, 55236], None, "2027-02-01", "2027-01-25 EOD +01:00"),
    ],
)
def test_a_business_date_gives_the_last_instant_to_transmit(pids, case, business_date, latest):
    for pid in pids:
        assert vorlauffrist(pid, day(business_date), CALENDAR, case=case).isoformat() == iso(latest), pid


@pytest.mark.parametrize(("start", "latest"), [("2027-05-31", "2027-02-28"), ("2028-05-31", "2028-02-29")])
def test_months_counted_back_into_a_shorter_month_stop_at_its_end(start, latest):
    assert vorlauffrist(27002, day(start), CALENDAR, case="to-lf").date() == day(latest)


@pytest.mark.parametrize(
    ("pid", "case"), [(55077, "eeg"), (55077, "ausfallverguetung"), (55004, "eeg"), (55238, None)]
)
def test_a_date_in_mid_month_is_refused_where_only_the_first_will_do(pid, case):
    with pytest.raises(Refusal, match="not_first_of_month"):
        vorlauffrist(pid, day("2027-03-15"), CALENDAR, case=case)


@pytest.mark.parametrize(
    ("pid", "case", "listed"),
    [(55016, None, "none"), (55051, "stilllegung", "none"), (55077, None, "eeg, ausfallverguetung")],
)
def test_a_lead_time_that_is_not_established_is_unknown_and_lists_the_cases(pid, case, listed):
    with pytest.raises(UnknownFrist, match=f"{pid} .*its cases: {listed}"):
        vorlauffrist(pid, day("2027-03-01"), CALENDAR, case=case)


def test_the_verpflichtungsanfrage_goes_out_no_earlier_than_eight_werktage_ahead():
    assert earliest_verpflichtungsanfrage(day("2027-02-01"), CALENDAR) == day("2027-01-20")


def test_a_meter_is_changed_no_earlier_than_four_werktage_after_the_notice():
    assert earliest_geraetewechsel(day("2027-01-04"), CALENDAR) == day("2027-01-11")


def test_a_meter_change_on_a_saturday_needs_its_four_werktage_by_friday():
    assert vorlauffrist(17009, day("2027-01-16"), CALENDAR).date() == day("2027-01-11")


def test_a_notice_on_sunday_is_in_time_for_a_meter_change_on_thursday():
    assert vorlauffrist(17009, day("2027-01-14"), CALENDAR).date() == day("2027-01-10")
