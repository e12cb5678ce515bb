"""The assignments of a location, against a plain day-by-day model."""

from datetime import UTC, date, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.domains.locations.imported import imported
from makoflow.domains.locations.periods import periods_of
from makoflow.domains.locations.records import Change, Period, Stock

DAYS = [date(2027, 1, 1) + timedelta(each) for each in range(12)]


@st.composite
def assignments(draw):
    spans = st.tuples(st.sampled_from("ABC"), st.integers(0, 10), st.none() | st.integers(1, 11))
    return [
        Change(
            kind="assign",
            role="LF",
            mp_id=who,
            day=DAYS[first],
            until=DAYS[last] if last and last > first else None,
            source=str(index),
            at=datetime(2026, 1, 1, index, tzinfo=UTC),
        )
        for index, (who, first, last) in enumerate(draw(st.lists(spans, max_size=6)))
    ]


@settings(derandomize=True, max_examples=150)
@given(assignments(), st.randoms(use_true_random=False))
def test_no_day_has_two_suppliers_and_the_latest_change_holds_whatever_the_order_of_arrival(changes, random):
    periods = periods_of(changes)

    assert periods_of(random.sample(changes, len(changes))) == periods
    for day in DAYS:
        holders = [each.mp_id for each in periods if each.holds_on(day)]
        covering = [
            each.mp_id for each in changes if each.day <= day and (not each.until or day < each.until)
        ]
        assert holders in ([], covering[-1:])
        if changes and changes[-1].day <= day and (not changes[-1].until or day < changes[-1].until):
            assert holders == [changes[-1].mp_id]


def test_an_end_and_a_void_touch_only_their_own_supplier():
    def change(hour, kind, who, day):
        return Change(
            kind=kind,
            role="LF",
            mp_id=who,
            day=DAYS[day],
            source=str(hour),
            at=datetime(2026, 1, 1, hour, tzinfo=UTC),
        )

    changes = [
        change(1, "assign", "A", 0),
        change(2, "assign", "B", 8),
        change(3, "end", "B", 4),
        change(4, "void", "A", 8),
    ]
    spans = [(each.mp_id, each.beginn, each.ende) for each in periods_of(changes)]
    assert spans == [("A", DAYS[0], DAYS[8]), ("B", DAYS[8], None)]

    changes += [change(5, "end", "A", 4), change(6, "void", "B", 8)]
    assert [(each.mp_id, each.beginn, each.ende) for each in periods_of(changes)] == [("A", DAYS[0], DAYS[4])]


def test_an_old_export_with_a_new_bilanzkreis_undoes_no_switch():
    def at(day):
        return datetime(2027, 1, day, tzinfo=UTC)

    first = Period(role="LF", mp_id="A", beginn=date(2025, 1, 1), ende=date(2027, 2, 1), bilanzkreis="1")
    second = Period(role="LF", mp_id="A", beginn=date(2027, 2, 1), bilanzkreis="2")
    switch = Change(kind="assign", role="LF", mp_id="B", day=date(2027, 1, 15), source="switch", at=at(5))

    periods = periods_of([switch, *imported([], Stock([first, second]), at(7))])

    assert [(each.mp_id, each.ende) for each in periods] == [("A", date(2027, 1, 15)), ("B", None)]
