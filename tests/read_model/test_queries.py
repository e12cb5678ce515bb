"""The queries on both databases. Lists are compared with a plain filter over the events."""

from datetime import UTC, datetime, timedelta
from itertools import combinations
from random import Random

import pytest

from makoflow.errors import Refusal
from makoflow.process_ids import LOCATION, PARTNER
from makoflow.processors.restorations import Restoration
from makoflow.projections import listing, rows
from makoflow.projections.locations import find_location
from makoflow.projections.partners import PartnerQueries
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.timeline import LATEST, Feed
from makoflow.workflow import Waiting
from tests.read_model.rig import NOW, project, stored
from tests.samples import LF, MALO, MELO, NB, OTHER_LF

DAY = timedelta(1)
# Each filter, and what it says of a process's two events.
FILTERS = [
    ({"status": "open"}, lambda _, last: last.event.status == "open"),
    ({"status": "Open"}, lambda _, last: False),
    ({"workflow": "b"}, lambda _, last: last.event.workflow == "b"),
    ({"waiting": "erp"}, lambda _, last: last.event.waiting == Waiting("erp")),
    ({"partner": LF}, lambda _, last: last.process.partner == LF),
    ({"location": MALO}, lambda _, last: last.event.location == MALO),
    ({"overdue": True}, lambda _, last: last.event.overdue_since),
    ({"overdue": False}, lambda _, last: not last.event.overdue_since),
    ({"unacknowledged": True}, lambda _, last: last.event.unacknowledged),
    ({"undelivered": True}, lambda _, last: last.event.undelivered),
    ({"pid": "55001"}, lambda first, last: "55001" in (first.event.received, *last.event.sent)),
    ({"pid": "5500"}, lambda _, last: False),
    ({"reference": "a-7"}, lambda _, last: last.process.reference in ("a-7", "A-7")),
    ({"q": f" {MELO.lower()}"}, lambda first, _: first.event.body),
    ({"q": OTHER_LF}, lambda _, last: last.process.partner == OTHER_LF),
    ({"due_from": NOW + DAY}, lambda _, last: due(last) and due(last) >= NOW + DAY),
    ({"due_before": NOW + DAY}, lambda _, last: due(last) and due(last) < NOW + DAY),
]


def due(each):
    return each.event.overdue_since or each.event.due


def histories():
    """Their references sort otherwise in a German collation, and many times are equal."""
    pick = Random(1).choice
    for reference in (f"{start}{n}" for n in range(12) for start in ("a-", "A-", "B_", "b", "Ä")):
        same = {
            "partner": pick([LF, OTHER_LF]),
            "workflow": pick("ab"),
            "tenant": pick(["default"] * 5 + ["x"]),
        }
        melo = {"message": {"messlokationen": [{"melo": MELO}]}}
        yield (
            stored(reference, received=pick(["55001", "55004"]), body=pick([{}, melo]), **same),
            stored(
                reference,
                sequence=2,
                at=NOW + pick(range(5)) * timedelta(microseconds=1),
                status=pick(["open", "closed"]),
                location=pick([MALO, "other", None]),
                waiting=pick([Waiting("erp"), Waiting("partner"), None]),
                due=pick([None, NOW, NOW + DAY, NOW + 2 * DAY]),
                overdue_since=pick([None, None, NOW - DAY]),
                unacknowledged=pick([True, False]),
                undelivered=pick([True, False, False]),
                sent=pick([[], ["APERAK 312"], ["55001"], ["55002", "55003"]]),
                **same,
            ),
        )


def paged(queries, **filters):
    found, after = [], ""
    while after is not None:
        page = queries.find(**filters, after=after, limit=9)
        found, after = found + [each.id for each in page.items], page.next
    return found


@pytest.mark.parametrize("few", [0, 2000], ids=["walked", "sorted"])
def test_each_filter_and_pair_of_filters_pages_through_its_processes_in_each_order(engine, monkeypatch, few):
    monkeypatch.setattr(listing, "FEW", few)
    everything, queries = list(histories()), ProcessQueries(engine, "default")
    for events in zip(*everything, strict=True):
        project(engine, events)
    project(engine, [stored(MALO, kind=LOCATION, location=MALO, due=NOW)])
    pairs = [pair for pair in combinations(FILTERS, 2) if pair[0][0].keys() != pair[1][0].keys()]
    pid_and_status = FILTERS[10], FILTERS[0]

    for chosen in [(), *zip(FILTERS), pid_and_status, *Random(few).sample(pairs, 15)]:
        filters = {name: value for each, _ in chosen for name, value in each.items()}
        matches = [
            last
            for first, last in everything
            if last.event.tenant == "default" and all(holds(first, last) for _, holds in chosen)
        ]
        expected = {
            "id": sorted((str(each.process),) for each in matches),
            "due": sorted((due(each), str(each.process)) for each in matches if due(each)),
            "recent": sorted(((each.event.at, str(each.process)) for each in matches), reverse=True),
        }
        for order, keys in expected.items():
            assert paged(queries, **filters, order=order) == [key[-1] for key in keys], (filters, order)


@pytest.mark.parametrize("after", ["x", "9" * 19 + ".x"])
def test_a_cursor_of_another_list_is_refused(engine, after):
    with pytest.raises(Refusal, match="no cursor"):
        ProcessQueries(engine, "default").find(order="due", after=after)


def test_times_and_cursors_beyond_32_bits_keep_their_order(engine):
    years = (1960, 2027, 2900)
    project(engine, [stored(f"V{9999 - year}", due=datetime(year, 1, 1, tzinfo=UTC)) for year in years])
    queries = ProcessQueries(engine, "default")

    first = queries.find(order="due", limit=1)

    assert [each.due.year for each in first.items + queries.find(order="due", after=first.next).items] == [
        *years
    ]
    assert queries.find(order="due", after="9" * 18 + ".x").items == []
    assert Feed(engine, "default", 2).read(f"{'9' * 15}.0", 10)[0] == []


def test_a_cursor_from_beyond_a_restored_backup_skips_nothing(engine):
    project(engine, [stored(f"V{n}") for n in range(5)], partition=0)
    feed = Feed(engine, "default", 2, [Restoration(datetime(2027, 1, 4, tzinfo=UTC), {"default": [2, 0]})])

    found, cursor = feed.read("4.7", 2)

    assert [each.process[-2:] for each in found + feed.read(cursor, 9)[0]] == ["V2", "V3", "V4"]
    assert len(feed.read("1.0", 9)[0]) == 4


def test_thirteen_digits_that_are_no_partners_find_an_invoice(engine):
    project(engine, [stored("V1", body={"message": {"nummer": OTHER_LF}}), stored("V2")])

    assert [each.reference for each in ProcessQueries(engine, "default").find(q=OTHER_LF).items] == ["V1"]


@pytest.mark.parametrize(
    "text", ["a\0b", "50%_'\"\\;--", "Äß\x7f\x85ÿ", Random(1).randbytes(512).decode("latin-1")], ids=range(4)
)
def test_odd_text_is_stored_found_and_shown_as_it_came(engine, text):
    wide = text + "".join(map(chr, Random(1).sample(range(0x4E00, 0x9FFF), 3000))) + "\U0001f600"
    event = stored(text, location=text, cause=f"interchange {text}", body={"nummer": wide})
    project(engine, [event, stored("other")])
    queries = ProcessQueries(engine, "default")

    for filters in ({"q": wide}, {"reference": text}, {"location": text}):
        assert [(each.reference, each.location) for each in queries.find(**filters).items] == [(text, text)]
    assert queries.get(str(event.process))[1][0].data == {"nummer": wide}
    assert queries.get(text) is queries.get("\ud800") is None
    assert queries.find(status=text).items == queries.find(pid="%").items == []


def test_the_feed_has_each_event_of_its_tenant_once_and_each_processs_in_order(engine):
    feed, everything = Feed(engine, "default", 2), list(histories())
    for events in zip(*everything, strict=True):
        project(engine, events[:20], partition=0)
        project(engine, events[20:], partition=1)
    ours = [each for history in everything for each in history if each.event.tenant == "default"]
    found, cursor = [], ""

    while (page := feed.read(cursor, 5))[0]:
        found, cursor = found + page[0], page[1]

    by_process = sorted(found, key=lambda each: each.process)
    assert [(each.process, each.entry.sequence) for each in by_process] == sorted(
        (str(each.process), each.event.sequence) for each in ours
    )
    assert feed.read(LATEST, 5) == ([], cursor)
    assert feed.read(found[-2].cursor, 5)[0] == found[-1:]


def test_a_location_has_its_latest_facts_with_links_by_code_point(engine):
    def fact(sequence, type, **body):
        return stored(MALO, kind=LOCATION, workflow=LOCATION, sequence=sequence, type=type, body=body)

    asked = {"mp_id": LF, "beginn": "2027-02-01", "received": NOW, "due": None}
    project(
        engine,
        [
            fact(1, "Assignments", periods=[{"mp_id": OTHER_LF}]),
            fact(2, "Assignments", periods=[{"mp_id": LF}]),
            fact(3, "Link", locations=["a", "B", "\0"]),
            *(fact(n, "Announce", process=f"P{n}", **asked) for n in (4, 5)),
            fact(6, "Withdraw", process="P4"),
        ],
    )

    (location,) = find_location(engine, "default", MALO)
    assert (location.assignments, location.linked) == ([{"mp_id": LF}], ["B", "a", "\0"])
    assert [each["process"] for each in location.anmeldungen] == ["P5"]
    assert find_location(engine, "x", MALO) == []


def test_a_partner_has_its_latest_announcement(engine):
    def updated(sequence, name):
        body = {"endpoint": f"https://{name}", "valid_from": None, "partin": {"name": name}}
        return stored("P", kind=PARTNER, workflow=PARTNER, sequence=sequence, type="Updated", body=body)

    project(engine, [updated(1, "old"), updated(2, "new\0")])

    (latest,) = PartnerQueries(engine, "default").announced([LF])[LF]
    assert (latest["party"], latest["partin"], latest["endpoint"]) == (
        NB,
        {"name": "new\0"},
        "https://new\ufffd",
    )
    assert (PartnerQueries(engine, "default").mp_ids(), PartnerQueries(engine, "x").mp_ids()) == ({LF}, set())


def test_a_process_keeps_its_pids_through_batches_that_bring_none(engine):
    project(engine, [stored("V1", received="55001"), stored("V2", received="55004")])
    project(engine, [stored("V1", sequence=2)])
    project(engine, [stored("V1", sequence=3, sent=["55002"])])
    project(engine, [stored("V1", sequence=4, status="closed")])
    queries = ProcessQueries(engine, "default")

    found = {pid: queries.find(pid=pid, status="closed").items for pid in ("55001", "55002", "55004")}

    assert {pid: [each.reference for each in items] for pid, items in found.items()} == {
        "55001": ["V1"],
        "55002": ["V1"],
        "55004": [],
    }


def test_a_batch_that_is_too_large_for_one_statement_is_stored_whole(engine, monkeypatch):
    monkeypatch.setattr(rows, "_DOCUMENT_BYTES", 1)

    project(engine, [stored(f"V{n}") for n in range(5)])

    assert [each.process[-1] for each in Feed(engine, "default", 2).read("", 9)[0]] == [*"01234"]
