"""Our dates against makotest and bdew-datetimes. A difference that is not explained here fails."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import partial
from random import Random

import bdew_datetimes as bdew
import makotest
import pytest
from bdew_datetimes.enums import MonthType

from makoflow.fristen import (
    ANSWER_FRISTEN,
    BERLIN,
    Bilanzierungsmonat,
    Calendar,
    antwortfrist,
    aperak_window,
    berlin_day,
    contrl_window,
    gas_day_bounds,
)
from makoflow.fristen.calendar import DAY
from tests.fristen.notation import CALENDAR, DUE_AFTER_MONDAY, at, day

YEARS = range(2020, 2036)
DAYS = [date(2020, 1, 1) + n * DAY for n in range(5844)]
ONE_OFF = [day("2020-05-08"), day("2025-05-08"), day("2025-06-06")]


class WithoutOneOffs(Calendar):
    def is_werktag(self, day):
        return day in ONE_OFF or super().is_werktag(day)


WITHOUT_ONE_OFFS = WithoutOneOffs()


def _instants():
    """A quarter each: anywhere, and near a clock change, a year end or one-off day, a format changeover."""
    random = Random(55001)
    sundays = [each for each in DAYS if each.month in (3, 10) and each.day > 24 and each.weekday() == 6]
    year_ends = [date(year, 12, n) for year in YEARS for n in (24, 31)]
    changeovers = [date(year, month, 1) for year in YEARS for month in (4, 10)]
    for anchors, hours in (DAYS, 24), (sundays, 30), (year_ends + ONE_OFF * 4, 96), (changeovers, 36):
        for _ in range(500):
            midnight = datetime.combine(random.choice(anchors), time(), BERLIN).astimezone(UTC)
            # The rules have their edges on quarter hours, so hit those and the seconds beside them.
            seconds = random.choice([-1, 0, 1, random.randrange(900)])
            instant = midnight + timedelta(
                minutes=15 * random.randint(-4 * hours, 4 * hours), seconds=seconds
            )
            yield instant.astimezone(timezone(timedelta(hours=random.choice([0, 1, 2, -5]))))


INSTANTS = list(_instants())


def difference(ours, received, theirs):
    """Names why makotest says `theirs`, or fails. `ours` gives our instant for a receipt and a calendar."""
    due = ours(received, CALENDAR)
    if due == at(theirs):  # Parsing cuts their nanoseconds to our microseconds.
        return "equal"
    context = f"received {received.isoformat()}: ours {due.isoformat()}, makotest {theirs}"
    assert any(berlin_day(received) <= each < due.date() for each in ONE_OFF), context
    assert ours(received, WITHOUT_ONE_OFFS) == at(theirs), context
    return "one-off day"


def test_makotest_lacks_the_three_one_off_days_and_agrees_on_every_other_day():
    differing = [each for each in DAYS if CALENDAR.is_werktag(each) != makotest.is_werktag(str(each))]
    assert differing == ONE_OFF
    assert all(makotest.is_werktag(str(each)) for each in differing)


def test_makotest_knows_the_65_pids_and_none_of_our_further_ones():
    assert {each.trigger_pid for each in makotest.antwort_obligations()} == DUE_AFTER_MONDAY.keys()
    further = ANSWER_FRISTEN.keys() - DUE_AFTER_MONDAY.keys()
    assert {makotest.antwort_deadline(pid, "2027-01-04T10:00:00Z") for pid in further} == {None}


def test_makotest_ends_a_day_999_nanoseconds_later():
    received = "2027-01-04T10:00:00+01:00"
    assert makotest.antwort_deadline(55039, received) == "2027-01-08T23:59:59.999999999+01:00"
    assert antwortfrist(55039, at(received), CALENDAR).isoformat() == "2027-01-08T23:59:59.999999+01:00"


def test_answer_fristen_differ_from_makotest_only_across_a_one_off_day():
    found = Counter(
        difference(partial(antwortfrist, pid), received, makotest.antwort_deadline(pid, received.isoformat()))
        for received in INSTANTS
        for pid in DUE_AFTER_MONDAY.keys() - {17132}
    )
    assert found == {"equal": 125_114, "one-off day": 2_886}


def test_17132_ends_on_makotests_day_but_at_the_time_of_receipt():
    for received in INSTANTS:
        ours = antwortfrist(17132, received, WITHOUT_ONE_OFFS)
        assert ours <= (theirs := at(makotest.antwort_deadline(17132, received.isoformat())))
        assert ours.date() == theirs.date()


@pytest.mark.parametrize(
    ("sparte", "message_type", "anlass"),
    [
        ("strom", "MSCONS", "regelfall"),
        ("gas", "UTILMD", "regelfall"),
        ("strom", "UTILMD", "strom_utilmd_orders"),
        ("gas", "ALOCAT", "gas_alocat"),
    ],
)
def test_every_contrl_is_due_when_makotest_says(sparte, message_type, anlass):
    window = contrl_window(sparte, message_type)
    for received in INSTANTS:
        assert window.due(received, CALENDAR) == at(makotest.contrl_due_at(received.isoformat(), anlass))


def changeover_end(instant):
    local = instant.astimezone(BERLIN)
    for start, month in ("03-31 18", 4), ("09-30 18", 10):
        if start <= f"{local:%m-%d %H}" < f"{month:02}-02 00":
            return at(f"{local.year}-{month:02}-02T00:00+02:00")
    return None


@pytest.mark.parametrize(
    ("message", "peer", "expected"),
    [
        (("strom", "UTILMD"), makotest.aperak_strom_due_at, (1793, 207, 0)),
        # makotest has no call for these in Strom; the rule is that of a Gas Folgeprozess.
        (("strom", "MSCONS"), makotest.aperak_gas_folgeprozess_due_at, (1849, 136, 15)),
        (("gas", "UTILMD", 44004), makotest.aperak_gas_folgeprozess_due_at, (1849, 136, 15)),
        (("gas", "UTILMD", 44001), makotest.aperak_gas_initialprozess_due_at, (1859, 84, 57)),
    ],
    ids=["strom-utilmd", "strom-other", "gas-folgeprozess", "gas-initialprozess"],
)
def test_an_aperak_differs_from_makotest_only_in_a_changeover_or_across_a_one_off_day(
    message, peer, expected
):
    window, found = aperak_window(*message), Counter()
    for received in INSTANTS:
        theirs = peer(received.isoformat())
        if end := changeover_end(at(theirs)):
            assert window.shape.due(received, CALENDAR) == at(theirs), received
            assert window.due(received, CALENDAR) == end, received
            found["changeover"] += 1
        else:
            found[difference(window.due, received, theirs)] += 1
    assert (found["equal"], found["changeover"], found["one-off day"]) == expected


def test_every_gas_day_starts_when_makotest_says_it_is_six_in_berlin():
    for each in DAYS:
        assert gas_day_bounds(each)[0] == at(makotest.berlin_instant(str(each), "06:00"))


def test_bdew_datetimes_agrees_on_every_day():
    assert [each for each in DAYS if CALENDAR.is_werktag(each) != bdew.is_bdew_working_day(each)] == []


def test_add_frist_of_bdew_datetimes_always_goes_one_werktag_further():
    """It leaves all n Werktage free between the two dates; our Frist ends on the n-th."""
    assert bdew.add_frist(day("2027-01-04"), bdew.Period(3, "WT")) == day("2027-01-11")
    assert CALENDAR.after(day("2027-01-04"), 3) == day("2027-01-08")
    for n, received in enumerate(INSTANTS):
        start, count = berlin_day(received), n % 10 + 1
        assert bdew.add_frist(start, bdew.Period(count, "WT")) == CALENDAR.after(start, count + 1)
        assert bdew.add_frist(start, bdew.Period(-count, "WT")) == CALENDAR.before(start, count + 1)


def test_bdew_datetimes_agrees_on_the_mabis_werktage_of_every_month():
    for first in (each for each in DAYS if each.day == 1):
        month = Bilanzierungsmonat(first, CALENDAR)
        for n in 10, 12, 18, 30, 34, 42:
            assert month.werktag(n) == bdew.get_nth_working_day_of_month(n, MonthType.FRISTENMONAT, first)
