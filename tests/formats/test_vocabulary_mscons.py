"""MSCONS: time series as packed integers, readings as objects, and the ERP's plain load profile."""

import struct
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.formats import read_interchange
from makoflow.formats.declaration import InvalidMessage
from makoflow.formats.layout import Job
from makoflow.formats.messages.mscons import MSCONS, Mscons, packed, values_of
from makoflow.formats.messages.mscons_series import read_reihe, rows, write_reihe
from makoflow.fristen import berlin_time
from makoflow.schemas.derive import avro_schema
from tests.formats import profiles
from tests.formats.billing_wire import GAS, changes, edited, posted, received, sent
from tests.formats.profiles import DECEMBER, QUARTER, dtm, register
from tests.formats.wire import plain
from tests.shared import SHARED, needs_shared

LATER = datetime(2027, 11, 4, 9, tzinfo=UTC)
MALO, MALO_2, MELO = "41373559241", "51238696781", "DE00014559929E00856996N5139699L01"
SUBSTITUTE = "67:2.000|STS+Z32++Z92'STS+Z40++Z74'"


@pytest.mark.parametrize("full", [False, True], ids=["least", "full"])
def test_every_pid_survives_reading_and_writing(full):
    assert changes(MSCONS, full) == {}


def wire(*registers):
    return profiles.interchange(profiles.profile("".join(registers)))


def body(data):
    return data[data.index(b"UNS+D") : data.index(b"UNT+")]


def lastgang(**fields):
    profile = {"beginn": "2026-12-01T00:00:00+01:00", "werte": ["1.5", 2, 0.125]} | fields
    return with_register(lastgang=profile)


def with_register(**fields):
    return posted(MSCONS, lokationen=[{"meldepunkt": MALO, "register": [{"obis": "1-1:1.29.0", **fields}]}])


def only(message):
    [lokation] = message.lokationen
    [found] = lokation.register
    return found


def test_a_load_profile_is_bytes_and_no_objects():
    read = received(MSCONS, wire(register(["1.500", SUBSTITUTE, "Z18:0.125"])))
    reihe = only(read).reihe
    assert (read.location, only(read).obis, only(read).werte) == (MALO, "1-1:1.29.0", [])
    assert (reihe.values, reihe.scale, reihe.status) == (struct.pack("<3q", 1500, 2000, 125), 3, b"\1\2\7")
    assert (reihe.start, reihe.step_seconds, reihe.times) == (DECEMBER, 900, b"")
    assert reihe.details == {"Z32:Z92": struct.pack("<I", 1), "Z40:Z74": struct.pack("<I", 1)}
    assert (reihe.count, reihe.total) == (3, Decimal("3.625"))
    assert msgspec.json.decode(msgspec.json.encode(read), type=Mscons) == read
    assert "MessReihe" in str(avro_schema(Mscons))


def test_several_registers_come_back_as_they_were():
    data = wire(
        register(["1.500", SUBSTITUTE, "0.000", "Z18:3.250"] * 24),
        register(["7", "8|STS+Z33++Z84'STS+Z33++Z85'"] * 48, obis="1-1?:2.29.0", line=2),
    )
    read = received(MSCONS, data)
    assert [each.reihe.total for each in read.lokationen[0].register] == [162, 720]
    assert body(sent(MSCONS, 13025, read, LATER)) == body(data)


def test_a_gap_is_kept():
    later = register(["3"], DECEMBER + timedelta(hours=2)).partition("SRW'")[2]
    read = received(MSCONS, data := wire(register(["1", "2"]), later))
    assert (only(read).reihe.start, len(only(read).reihe.times)) == (None, 48)
    assert [(start - DECEMBER) // QUARTER for start, *_ in values_of(only(read))] == [0, 1, 8]
    assert body(sent(MSCONS, 13025, read, LATER)) == body(data)


def test_a_value_beyond_64_bits_is_kept_as_an_object():
    read = received(MSCONS, data := wire(register(["1", "9" * 25])))
    assert (only(read).reihe, [each.wert for each in only(read).werte]) == (None, [1, 10**25 - 1])
    assert body(sent(MSCONS, 13025, read, LATER)) == body(data)


@pytest.mark.parametrize(
    "values",
    [
        "QTY+220:1:KWH'QTY+220:2:KWT'",
        f"QTY+220:1'{dtm(7, DECEMBER)}QTY+220:2'",
        f"QTY+220:1'{dtm(163, DECEMBER)}{dtm(164, DECEMBER + QUARTER)}{dtm(9, DECEMBER)}",
        "QTY+220:1'DTM+306:202612:610'",
    ],
    ids=["two units", "a time for some", "a third time", "a month"],
)
def test_what_packing_would_lose_is_not_packed(values):
    assert read_reihe(plain(f"LIN+1'{values}")) is None


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(-999, 999), st.integers(0, 99)),
        min_size=1,
    ),
    st.integers(0, 20),
)
def test_any_numbers_at_any_times_come_back_exactly(values, scale):
    expected = [
        (DECEMBER + slot * QUARTER, DECEMBER + (slot + 1) * QUARTER, Decimal(f"{number}E-{scale}"), "220")
        for number, slot in values
    ]
    text = plain(
        "".join(f"QTY+220:{value:f}'{dtm(163, start)}{dtm(164, end)}" for start, end, value, _ in expected)
    )
    reihe = read_reihe(plain("LIN+1'") + text)
    assert list(rows(reihe)) == expected
    assert write_reihe(reihe) == text


@pytest.mark.parametrize(("day", "count"), [(date(2027, 3, 28), 92), (date(2027, 10, 31), 100)])
def test_a_day_with_a_clock_change_ends_at_midnight(day, count):
    given = lastgang(beginn=berlin_time(day), werte=list(range(count)))
    read = received(MSCONS, sent(MSCONS, 13025, given, LATER))
    shown, midnight = list(values_of(only(read))), berlin_time(day + timedelta(days=1))
    assert only(read).reihe == only(packed(given)).reihe
    assert (read.lokationen[0].beginn, read.lokationen[0].ende) == (berlin_time(day), midnight)
    assert shown[-1][1:] == (midnight, count - 1, "220")
    assert {end - start for start, end, *_ in shown} == {QUARTER}


def test_a_plain_profile_becomes_the_stored_form():
    given = lastgang(status=["220", "67", "Z18"], details={"Z32:Z92": [1], "Z40:Z74": [1]})
    stored = only(packed(given))
    assert stored.lastgang is None
    assert stored.reihe == only(received(MSCONS, wire(register(["1.5", SUBSTITUTE, "Z18:0.125"])))).reihe
    assert list(values_of(stored)) == list(values_of(only(given)))
    assert next(values_of(stored)) == (DECEMBER, DECEMBER + QUARTER, Decimal("1.5"), "220")
    assert sent(MSCONS, 13025, packed(given)) == sent(MSCONS, 13025, given)


def test_one_status_holds_for_all_values():
    assert [each[3] for each in values_of(only(packed(lastgang(status=["Z18"]))))] == ["Z18"] * 3


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"werte": []}, "at least one value"),
        ({"werte": ["NaN"]}, "not a number"),
        ({"werte": ["1E+999999999"]}, "not a number"),
        ({"werte": ["1E+18", "0.1"]}, "not a number"),
        ({"status": ["220", "67"]}, "3 values, but 2 statuses"),
        ({"status": ["wahr"]}, "none of 220"),
        ({"beginn": "2026-12-01T00:00:00"}, "UTC offset"),
        ({"beginn": "2026-12-01T00:00:30Z"}, "whole minutes"),
        ({"minuten": 0}, "step above zero"),
        ({"minuten": 10**18}, "1001 to 2999"),
        ({"einheit": "kW+h"}, "no code"),
        ({"details": {"Z92": [0]}}, "two codes"),
        ({"details": {"Z32:Z92": [3]}}, "does not have"),
        ({"details": {"Z32:Z92": [-1]}}, "does not have"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_place(fields, cause):
    for refusing in (packed, lambda message: sent(MSCONS, 13025, message)):
        with pytest.raises(InvalidMessage, match=rf"lokationen\[0\].register\[0\] .*{cause}"):
            refusing(lastgang(**fields))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"values": b"123"}, "8 bytes"),
        ({"status": b"\x63"}, "status byte"),
        ({"scale": 10**9}, "decimals"),
        ({"timing": "weekly"}, "timing"),
        ({"times": b"1"}, "16 bytes"),
        ({"start": None}, "needs a start"),
    ],
)
def test_packed_fields_that_do_not_fit_together_are_refused(fields, cause):
    reihe = {"values": bytes(8), "scale": 0, "status": b"\1", "start": DECEMBER, "step_seconds": 900}
    with pytest.raises(InvalidMessage, match=cause):
        packed(with_register(reihe=reihe | fields))


def test_a_register_has_its_values_in_one_form():
    with pytest.raises(InvalidMessage, match="only one of"):
        packed(with_register(werte=[{"wert": 1}], lastgang={"beginn": DECEMBER, "werte": [1]}))


def test_meter_readings_are_objects_with_their_own_details():
    at = {"nutzungszeitpunkt": DECEMBER}
    estimated = {"wert": "17.5", "status": "67", "ersatzwertverfahren": "Z92", "ersatzwertgrund": "Z74", **at}
    registers = [
        {"obis": "1-1:1.8.1", "werte": [{"wert": 4711, "ablesetag": "2026-11-29", **at}]},
        {"obis": "1-1:1.8.2", "werte": [estimated]},
    ]
    given = posted(MSCONS, lokationen=[{"meldepunkt": MELO, "geraetenummer": "Z1", "register": registers}])
    [read] = received(MSCONS, data := sent(MSCONS, 13017, given)).lokationen
    assert b"++VL'" in data
    assert [each.werte for each in read.register] == [each.werte for each in given.lokationen[0].register]
    assert list(values_of(read.register[1])) == [(DECEMBER, DECEMBER, Decimal("17.5"), "67")]


def test_a_series_of_readings_is_packed_by_its_instants():
    werte = [{"wert": 100 + each, "nutzungszeitpunkt": DECEMBER + each * QUARTER} for each in range(96)]
    given = msgspec.structs.replace(with_register(werte=werte), bestellung="O1")
    read = received(MSCONS, data := sent(MSCONS, 13027, given))
    assert (read.bestellung, only(read).reihe.timing, only(read).reihe.step_seconds) == ("O1", "instant", 900)
    assert list(values_of(only(read))) == list(values_of(only(given)))
    assert sent(MSCONS, 13027, read) == data


def test_an_allokationsliste_keeps_each_locations_gas_days():
    def lokation(malo, base):
        werte = [
            {"wert": base + day, "status": "79", "leistungstag": date(2026, 10, day)} for day in range(1, 32)
        ]
        register = [{"obis": "7-9:9.98.0", "obis_art": "Z02", "werte": werte}]
        return {"meldepunkt": malo, "bilanzierungsmonat": "2026-10-01", "register": register}

    given = posted(
        MSCONS, bestellung="O1", version=DECEMBER, lokationen=[lokation(MALO, 0), lokation(MALO_2, 100)]
    )
    read = received(MSCONS, data := sent(MSCONS, 13013, given, parties=GAS))
    assert b"MSCONS:D:04B:UN:2.5++1:C'" in data
    assert [(each.meldepunkt, each.register[0].reihe.total) for each in read.lokationen] == [
        (MALO, 496),
        (MALO_2, 3596),
    ]
    start, end, value, _ = list(values_of(read.lokationen[1].register[0]))[23]
    assert (start, end.timestamp() - start.timestamp(), value) == (
        datetime(2026, 10, 24, 4, tzinfo=UTC),
        25 * 3600,
        124,
    )
    assert sent(MSCONS, 13013, read, parties=GAS) == data


def test_a_storno_names_the_message_that_it_cancels():
    given = posted(MSCONS, kategorie="7", bezug="M0", lokationen=[{"meldepunkt": MELO}])
    read = received(MSCONS, data := sent(MSCONS, 13006, given))
    assert (read.bezug, read.location, read.lokationen[0].register) == ("M0", MELO, [])
    assert b"BGM+7+N1+1'" in data


def test_a_decimal_comma_is_read():
    data = edited(edited(wire(register(["1.5", "2"])), "UNA:+.", "UNA:+,"), "220:1.5", "220:1,5")
    assert only(received(MSCONS, data)).reihe.total == Decimal("3.5")


@needs_shared
def test_the_month_of_the_corpus_survives():
    data = (SHARED / "corpus/MSCONS/own-fv2610-13025-month.edi").read_bytes()
    read = received(MSCONS, data)
    assert only(read).reihe.count == 2976
    assert received(MSCONS, sent(MSCONS, 13025, read, LATER)).lokationen == read.lokationen


def test_a_month_takes_milliseconds():
    [message] = read_interchange(wire(register([f"{each}.125" for each in range(2976)]))).messages()
    parties = dict.fromkeys(["$sender", "$sender_agency", "$receiver", "$receiver_agency"], "1")

    def seconds():
        start = time.process_time()
        text = MSCONS.write(MSCONS.read(message.text, Job([])), Job([], parties))
        elapsed = time.process_time() - start
        assert text.endswith(message.text[message.text.index("UNS") :])
        return elapsed

    # An object per value takes ten times as long.
    assert min(seconds() for _ in range(5)) < 0.04
