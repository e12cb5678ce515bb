from array import array
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.formats import inspect
from makoflow.formats.series import NO_TIME, OTHER, STATUSES, UNREADABLE
from makoflow.formats.validation import validator
from makoflow.fristen import berlin_time
from tests.formats.profiles import DECEMBER, dtm, interchange, profile, register

DAY = date(2027, 1, 4)
SUBSTITUTE = "67:1.5|STS+Z32++Z92'STS+Z40++Z74'"


def series(*registers, **options):
    return inspect(interchange(profile("".join(registers), **options)), DAY).series


def codes(data):
    return [(each.code, each.place, each.segment) for each in inspect(data, DAY).findings]


def test_values_are_packed_integers_at_one_scale():
    [only] = series(register(["0.1", "2", "0.003", "1234567.25"]))
    assert (only.location, only.obis, only.scale) == ("41373559241", "1-1:1.29.0", 3)
    assert only.values == array("q", [100, 2000, 3, 1234567250])
    assert (only.count, only.total) == (4, Decimal("1234569.353"))
    assert list(only.starts) == [1796079600 + 900 * each for each in range(4)]
    assert only.ends[-1] == 1796083200


def test_each_value_has_its_status():
    [only] = series(register(["1", SUBSTITUTE, "Z18:2", "XX:3", SUBSTITUTE]))
    assert [STATUSES[each] for each in only.status] == ["220", "67", "Z18", STATUSES[OTHER], "67"]
    assert only.details == {"Z32:Z92": array("I", [1, 4]), "Z40:Z74": array("I", [1, 4])}


@pytest.mark.parametrize(("day", "count"), [(date(2027, 3, 28), 92), (date(2027, 10, 31), 100)])
def test_a_day_with_a_clock_change_has_its_own_number_of_values(day, count):
    start = berlin_time(day).astimezone(UTC)
    data = interchange(profile(register(["1.5"] * count, start)))
    [only] = inspect(data, DAY).series
    assert codes(data) == []
    assert only.ends[-1] == berlin_time(day + timedelta(days=1)).timestamp()
    assert (only.starts[1:], only.total) == (only.ends[:-1], count * Decimal("1.5"))


def test_local_times_tell_the_repeated_hour_apart():
    times = ["0245?+02", "0200?+01", "0215?+01"]
    values = [f"QTY+220:1'DTM+163:20261025{a}:303'DTM+164:20261025{b}:303'" for a, b in zip(times, times[1:])]  # noqa: B905, RUF007
    [only] = series("LIN+1'PIA+5+1-1?:1.29.0:SRW'", *values, release="2.2e")
    assert [datetime.fromtimestamp(each, UTC).time().isoformat() for each in only.starts] == [
        "00:45:00",
        "01:00:00",
    ]


def test_a_gap_is_kept_as_it_is():
    later = register(["3"], DECEMBER + timedelta(hours=2)).partition("SRW'")[2]
    [only] = series(register(["1", "2"]), later)
    assert [each - only.starts[0] for each in only.starts] == [0, 900, 7200]


def test_any_number_of_locations_and_registers():
    two = register(["1"] * 50) + register(["2"] * 50, obis="1-1?:2.29.0", line=2)
    report = inspect(interchange(profile(two), profile(register(["3"]), "51238696781", "2")), DAY)
    assert report.valid
    assert [(each.location, each.obis, each.total) for each in report.series] == [
        ("41373559241", "1-1:1.29.0", 50),
        ("41373559241", "1-1:2.29.0", 100),
        ("51238696781", "1-1:1.29.0", 3),
    ]


def test_values_in_different_units_are_never_added():
    found = series(register(["220:1:KWH", "220:2:KWT", "220:3:KWH"]))
    assert [(each.unit, each.total) for each in found] == [("KWH", 4), ("KWT", 2)]


def test_a_meter_reading_is_an_instant_and_a_bare_value_has_no_time():
    [only] = series(f"LIN+1'PIA+5+1-1?:1.8.0:SRW'QTY+220:7'{dtm(7, DECEMBER)}QTY+220:8'")
    assert (list(only.starts), only.ends) == ([1796079600, NO_TIME], only.starts)


def test_what_is_no_number_is_marked_and_found():
    data = interchange(profile(register(["1", "1e3", "2"])))
    [only] = inspect(data, DAY).series
    assert (list(only.values), only.status[1]) == ([1, 0, 2], UNREADABLE)
    assert codes(data) == [("37", "QTY", 17)]


def test_a_file_that_is_cut_off_gives_its_whole_values_and_no_half_one():
    data = interchange(profile(register(["11", "22", "3333"])))
    report = inspect(data[: data.index(b"3333") + 2], DAY)
    assert (report.valid, [each.total for each in report.series]) == (False, [33])


NUMBERS = st.from_regex(r"-?[0-9]{1,20}(\.[0-9]{1,12})?", fullmatch=True)


@given(st.lists(NUMBERS, min_size=1, max_size=20), st.booleans())
def test_every_number_comes_back_exactly(numbers, comma):
    data = interchange(profile(register([each.replace(".", ",") if comma else each for each in numbers])))
    [only] = inspect(data.replace(b"UNA:+.", b"UNA:+,") if comma else data, DAY).series
    assert [Decimal(f"{each}E-{only.scale}") for each in only.values] == list(map(Decimal, numbers))


@pytest.mark.parametrize(
    ("quantity", "code"),
    [("-0.5", "Z35"), ("1.2345", "Z35"), ("1,5", "19"), ("201:1", "Z39"), ("67:1", "Z29"), ("", "13")],
)
def test_one_fault_in_the_middle_of_a_month_is_found_at_its_segment(quantity, code):
    quantities = ["1.5"] * 2976
    quantities[1500] = quantity
    found = codes(interchange(profile(register(quantities))))
    assert {each[0] for each in found} == {code}
    assert found[0][2] == 14 + 3 * 1500 + (2 if code == "Z29" else 0)


def test_a_register_beyond_the_migs_limit_is_refused():
    assert codes(interchange(profile(register(["1"] * 9999)))) == []
    assert codes(interchange(profile(register(["1"] * 10000)))) == [("36", "QTY", 14 + 3 * 9999)]


QUANTITIES = st.sampled_from(
    ["1.5"] * 6 + ["0", "-1", "0.1234", "67:1", SUBSTITUTE, "Z18:2", "x", "220:1:KWH"]
)
EDITS = st.tuples(st.integers(0, 10**6), st.sampled_from(b"01279:"))


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 39), QUANTITIES), max_size=3), st.lists(EDITS, max_size=1))
def test_shortening_a_register_changes_no_verdict(changes, edits):
    quantities = ["2.25"] * 40
    for index, quantity in changes:
        quantities[index] = quantity
    data = bytearray(interchange(profile(register(quantities))))
    for place, byte in edits:
        data[400 + place % (len(data) - 430)] = byte
    shortened = inspect(bytes(data), DAY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validator, "_WORTH_SHORTENING", 10**9)
        whole = inspect(bytes(data), DAY)
    assert (shortened.findings, shortened.warnings) == (whole.findings, whole.warnings)
    assert shortened.series == whole.series
