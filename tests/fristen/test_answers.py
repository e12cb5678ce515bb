import csv
import re
from datetime import time

import pytest

from makoflow.fristen import (
    ANSWER_FRISTEN,
    COMDIS,
    LIEFERSCHEIN,
    UnknownFrist,
    antwort_rule,
    antwortfrist,
    earliest_zahlungsziel,
    sendefrist,
)
from makoflow.fristen.shapes import At, End, Same, Werktage
from tests.fristen.notation import CALENDAR, DUE_AFTER_MONDAY, MONDAY, at, day, iso
from tests.shared import SHARED, needs_shared

VECTORS = {
    "at-plain": (55001, "2027-01-04T10:00:00+01:00", "2027-01-05T11:00:00+01:00"),
    "at-saturday": (55001, "2027-01-09T08:00:00+01:00", "2027-01-11T11:00:00+01:00"),
    "at-already-tomorrow-in-berlin": (55004, "2027-01-04T23:30:00+00:00", "2027-01-07T06:00:00+01:00"),
    "at-summer-time-ends": (55007, "2026-10-23T16:00:00+02:00", "2026-10-26T05:00:00+01:00"),
    "at-year-end": (55010, "2026-12-30T12:00:00+01:00", "2027-01-04T09:00:00+01:00"),
    "at-61-werktage": (55600, "2027-01-04T10:00:00+01:00", "2027-04-05T00:00:00+02:00"),
    "same-just-in-time": (55013, "2027-01-04T14:59:59+01:00", "2027-01-04T15:00:00+01:00"),
    "same-rolls-over-on-the-dot": (55013, "2027-01-04T15:00:00+01:00", "2027-01-05T15:00:00+01:00"),
    "same-saturday-summer-time-ends": (55607, "2026-10-24T09:00:00+02:00", "2026-10-26T15:00:00+01:00"),
    "same-holiday": (55607, "2026-12-31T09:00:00+01:00", "2027-01-04T15:00:00+01:00"),
    "end-skips-6-january": (55039, "2027-01-04T10:00:00+01:00", "2027-01-08 EOD +01:00"),
    "end-sunday": (44001, "2027-01-10T12:00:00+01:00", "2027-01-14 EOD +01:00"),
    "end-easter": (55042, "2027-03-24T09:00:00+01:00", "2027-04-02 EOD +02:00"),
    "end-year-end": (55238, "2026-12-22T09:00:00+01:00", "2027-01-07 EOD +01:00"),
    "end-buss-und-bettag": (55168, "2026-11-17T23:59:00+01:00", "2026-11-19 EOD +01:00"),
}


@pytest.mark.parametrize(("pid", "received", "due"), VECTORS.values(), ids=VECTORS)
def test_a_receipt_gives_the_due_instant_with_berlins_offset(pid, received, due):
    assert antwortfrist(pid, at(received), CALENDAR).isoformat() == iso(due)


@pytest.mark.parametrize(
    ("pid", "case", "due"),
    [
        (55013, "beginn-not-in-future", "2027-01-05T15:00:00+01:00"),
        (55607, "beginn-not-in-future", "2027-01-05T15:00:00+01:00"),
        (55555, "bestellung", "2027-01-19 EOD +01:00"),
        (55616, None, "2027-01-07 EOD +01:00"),
        (55622, None, "2027-01-07 EOD +01:00"),
        (55622, "bestellung", "2027-01-19 EOD +01:00"),
        (55126, None, "2027-01-07 EOD +01:00"),
        (44109, None, "2027-01-19 EOD +01:00"),
        (44180, None, "2027-01-19 EOD +01:00"),
        (17120, None, "2027-01-05 EOD +01:00"),
        (23001, None, "2027-01-05 EOD +01:00"),
        (23001, "kme-without-rlm", "2027-01-08 EOD +01:00"),
        (23001, "mme", "2027-01-08 EOD +01:00"),
        (23001, "gas", "2027-01-08 EOD +01:00"),
        (55062, None, "2027-01-05 EOD +01:00"),
        (55063, None, "2027-01-05 EOD +01:00"),
        (55235, None, "2027-01-05 EOD +01:00"),
        (55236, None, "2027-01-05 EOD +01:00"),
    ],
)
def test_special_cases_and_further_pids_have_their_frist(pid, case, due):
    assert antwortfrist(pid, at(MONDAY), CALENDAR, case=case).isoformat() == iso(due)


@pytest.mark.parametrize(
    ("period_end", "due"),
    [("2026-11-30", "2027-01-19 EOD +01:00"), ("2027-01-15", "2027-02-12 EOD +01:00")],
)
def test_a_brennwert_request_waits_for_the_month_after_its_period_if_that_is_later(period_end, due):
    assert antwortfrist(17103, at(MONDAY), CALENDAR, day=day(period_end)).isoformat() == iso(due)


def test_a_geraetewechsel_is_answered_two_werktage_before_its_date():
    due = antwortfrist(17009, at(MONDAY), CALENDAR, day=day("2027-01-18"))
    assert due.isoformat() == iso("2027-01-14 EOD +01:00")


def test_a_lieferschein_is_answered_within_two_werktage():
    assert LIEFERSCHEIN.shape.due(at(MONDAY), CALENDAR).isoformat() == iso("2027-01-07 EOD +01:00")


@pytest.mark.parametrize(
    ("received", "due"),
    [
        ("2027-01-05T16:20:05+01:00", "2027-01-07T16:20:05+01:00"),
        ("2027-01-04T23:30:00+00:00", "2027-01-07T00:30:00+01:00"),
        ("2026-10-23T16:00:00+02:00", "2026-10-26T16:00:00+01:00"),
        ("2027-01-09T08:00:00+01:00", "2027-01-11 EOD +01:00"),
    ],
)
def test_a_stammdaten_request_has_one_werktag_from_the_instant_of_receipt(received, due):
    assert antwortfrist(17132, at(received), CALENDAR).isoformat() == iso(due)


def test_doubtful_rules_are_marked_unconfirmed():
    assert [pid for pid, rule in ANSWER_FRISTEN.items() if not rule.confirmed] == [17132]
    assert not LIEFERSCHEIN.confirmed


@pytest.mark.parametrize("pid", [55022, 44022, 44020, 13003, 55195, 17133, 55002, 44111, 99999])
def test_a_pid_without_an_established_frist_is_unknown_not_unlimited(pid):
    with pytest.raises(UnknownFrist, match=f"frist_unknown: .*{pid}"):
        antwortfrist(pid, at(MONDAY), CALENDAR)


@pytest.mark.parametrize("pid", [55109, 55616])
def test_a_change_cannot_pass_for_a_bestellung(pid):
    with pytest.raises(UnknownFrist, match="no case 'bestellung'"):
        antwortfrist(pid, at(MONDAY), CALENDAR, case="bestellung")


@pytest.mark.parametrize(
    ("pid", "needed"), [(17009, "Wechseltermin"), (17103, "requested period"), (31002, "Zahlungsziel")]
)
def test_a_frist_without_its_business_date_is_unknown_and_names_the_date(pid, needed):
    with pytest.raises(UnknownFrist, match=needed):
        antwortfrist(pid, at(MONDAY), CALENDAR)


@pytest.mark.parametrize(
    ("pid", "after", "due"),
    [
        (55036, 55001, "2027-01-05T07:00:00+01:00"),
        (55010, 55001, "2027-01-05T07:00:00+01:00"),
        (55010, 55077, "2027-01-05T07:00:00+01:00"),
        (55037, 55001, "2027-01-05T12:00:00+01:00"),
        (55038, 55001, "2027-01-05T12:00:00+01:00"),
        (55611, 55007, "2027-01-05T07:00:00+01:00"),
        (55038, 55007, "2027-01-05T07:00:00+01:00"),
        (55037, 55607, "2027-01-04T17:00:00+01:00"),
        (44036, 44001, "2027-01-11 EOD +01:00"),
        (44037, 44002, "2027-01-04 EOD +01:00"),
        (44038, 44002, "2027-01-04 EOD +01:00"),
        (55240, 55238, "2027-01-08 EOD +01:00"),
    ],
)
def test_a_message_owed_unasked_is_due_after_its_trigger(pid, after, due):
    assert sendefrist(pid, after=after, at=at(MONDAY), calendar=CALENDAR).isoformat() == iso(due)


def test_a_message_after_another_trigger_has_an_unknown_frist():
    with pytest.raises(UnknownFrist, match="55611 after 55001"):
        sendefrist(55611, after=55001, at=at(MONDAY), calendar=CALENDAR)


@pytest.mark.parametrize(
    ("zahlungsziel", "remadv", "comdis"),
    [
        ("2027-01-08", "2026-12-30 EOD +01:00", "2027-01-05 EOD +01:00"),
        ("2027-01-17", "2027-01-12 EOD +01:00", "2027-01-14 EOD +01:00"),
        ("2027-03-31", "2027-03-23 EOD +01:00", "2027-03-25 EOD +01:00"),
    ],
)
def test_an_msb_invoice_is_answered_and_disputed_ahead_of_the_zahlungsziel(zahlungsziel, remadv, comdis):
    received = at("2026-12-01T10:00+01:00")
    assert antwortfrist(31009, received, CALENDAR, day=day(zahlungsziel)).isoformat() == iso(remadv)
    assert COMDIS.shape.due(received, CALENDAR, day(zahlungsziel)).isoformat() == iso(comdis)


def test_every_other_remadv_is_due_on_the_zahlungsziel_even_a_sunday():
    others = [(pid, None) for pid in (*range(31001, 31009), 31010, 31011, 29001)] + [(31009, "payer-lf")]
    for pid, case in others:
        due = antwortfrist(pid, at(MONDAY), CALENDAR, case=case, day=day("2027-01-24"))
        assert due.isoformat() == iso("2027-01-24 EOD +01:00"), pid


def test_an_invoice_leaves_its_payer_ten_werktage_from_the_berlin_day():
    assert earliest_zahlungsziel(at(MONDAY), CALENDAR) == day("2027-01-19")
    assert earliest_zahlungsziel(at("2027-01-04T23:30Z"), CALENDAR) == day("2027-01-20")


def _shape(text):
    name, *numbers = re.findall(r"\w+", text)
    match name, [int(number) for number in numbers]:
        case "AT", [werktage, hour, minute]:
            return At(werktage, time(hour, minute))
        case "SAME", [hour, minute]:
            return Same(time(hour, minute))
        case "END", [werktage]:
            return End(werktage)


def _words(source):
    source = re.sub(r"\[\w\]|\b(and|to)\b", "", source.replace("Teil ", "T"))
    return re.findall(r"[\w.]+", source)


@needs_shared
def test_the_65_published_rows_have_their_shape_and_source():
    lines = (SHARED / "domain/fristen.md").read_text("utf-8").splitlines()
    rows = [row for line in lines if len(row := line.strip("| ").split(" | ")) == 8 and row[0].isdigit()]
    published = {int(row[0]): (_shape(row[3]), _words(row[7])) for row in rows}
    ours = {pid: (antwort_rule(pid).shape, _words(antwort_rule(pid).source)) for pid in DUE_AFTER_MONDAY}
    assert len(published) == 65
    # The table's note says that the source counts this one from the instant of receipt.
    assert ours == published | {17132: (Werktage(1), published[17132][1])}


@needs_shared
def test_every_stammdaten_pid_that_expects_an_answer_has_its_frist_and_no_pid_is_invented():
    with (SHARED / "domain/pids.tsv").open(encoding="utf-8") as file:
        rows = {int(row["pid"]): row for row in csv.DictReader(file, delimiter="\t")}
    assert ANSWER_FRISTEN.keys() <= rows.keys()
    utilmd = {pid: row for pid, row in rows.items() if row["type"] == "UTILMD"}
    for pid, row in utilmd.items():
        match row["family"], row["process"].split("-")[0], row["kind"]:
            case "gpke", "stammdaten", "answer":
                expected = End(2), {"bestellung": End(10)}
            case "gpke", "stammdaten" | "abrechnungsdaten", _:
                expected = End(2), {}
            case "geli-gas", "stammdaten", "change" | "request":
                expected = End(10), {}
            case "geli-gas", "stammdaten", _:
                expected = None
            case _:
                continue
        rule = ANSWER_FRISTEN.get(pid)
        assert (rule and (rule.shape, rule.cases)) == expected, pid
