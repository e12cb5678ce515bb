"""Which of a location's meter values count. An MSB writes the messages, and they reach an NB in any order."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import permutations

import pytest

from makoflow.domains.locations.records import Values
from makoflow.errors import Refusal
from makoflow.formats.messages.mscons import MessLokation, MessRegister, MessReihe, MessWert, Mscons
from makoflow.formats.messages.mscons_series import as_bytes
from makoflow.process_ids import ProcessId
from makoflow.projections import values
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from makoflow.testing import berlin
from tests.domains.bodies import tell
from tests.meter_values import lastgang
from tests.samples import MALO, MELO, MSB, NB


@pytest.fixture
def written(new_market):
    """Each message is dated a minute after the one before it."""
    market = new_market({MSB: ["MSB"]})

    def write(workflow, body):
        market.advance(timedelta(minutes=1))
        market[MSB].start(f"{workflow}-sender", NB, body)
        return market.inbox[NB][-1]

    return write


@pytest.fixture
def after(new_market, engine):
    def receive(*messages):
        market = new_market({NB: ["NB"]})
        market[NB].roles["second"] = Runner(ReadModel(), market[NB].cluster, engine)
        market.advance(timedelta(hours=1))
        for each in messages:
            if isinstance(each, bytes):
                market[NB].store(each)
            else:
                tell(market[NB], ProcessId.of_location(NB, MALO), each)
            market.settle()
        assert market[NB].dead_letters() == []
        return lambda *window, location=MALO: values.find_values(
            engine, "default", location, *(each and berlin(each) for each in window)
        )

    return receive


def shown(registers):
    return [
        [
            (f"{each.beginn:%H:%M}", str(each.wert), register.sources[each.source].nummer)
            for each in register.werte
        ]
        for register in registers
    ]


def test_a_correction_wins_where_it_has_values_and_a_cancelled_one_nowhere(written, after):
    first = written("lastgang", lastgang(MALO, "2027-01-03 00:00", [1, 2, 3]) | {"nummer": "FIRST"})
    second = written("lastgang", lastgang(MALO, "2027-01-03 00:15", [20]) | {"nummer": "SECOND"})
    third = written("lastgang", lastgang(MALO, "2027-01-03 00:15", [7, 7]) | {"nummer": "THIRD"})
    storno = written(
        "messwert-storno", {"kategorie": "7", "bezug": "THIRD", "lokationen": [{"meldepunkt": MALO}]}
    )

    for order in list(permutations([first, second, third, storno]))[::7]:
        assert shown(after(*order)()) == [
            [("00:00", "1", "FIRST"), ("00:15", "20", "SECOND"), ("00:30", "3", "FIRST")]
        ]


def told(number, register, **lokation):
    """What a process tells the location of a message that it has received."""
    lokationen = [MessLokation(meldepunkt=MALO, register=[register], **lokation)]
    message = Mscons(pid=13007, nummer=number, datum=berlin("2027-01-04 10:00"), lokationen=lokationen)
    return Values(message, "process", MSB, sent=False)


def on(day):
    return MessRegister(werte=[MessWert(wert=Decimal(1), ablesetag=day)])


def test_a_version_counts_before_the_messages_date_and_number(after):
    newer = told("A", on(date(2027, 1, 3)), version=berlin("2027-01-04 09:00"))
    older = told("B", on(date(2027, 1, 3)), version=berlin("2027-01-04 08:00"))

    assert shown(after(newer, older)()) == shown(after(older, newer)()) == [[("00:00", "1", "A")]]


def test_versions_a_second_apart_differ_and_a_tie_goes_by_code_point(after):
    day, version = on(date(2027, 1, 3)), berlin("2027-01-04 09:00")
    newer, older = told("A", day, version=version + timedelta(seconds=1)), told("B", day, version=version)

    assert shown(after(newer, older)()) == [[("00:00", "1", "A")]]
    assert shown(after(told("a", day), told("B", day))()) == [[("00:00", "1", "a")]]


def test_a_gas_day_lasts_until_six_on_the_next(after):
    day = datetime(2027, 1, 2, tzinfo=UTC)
    reihe = MessReihe(
        values=as_bytes([5]), scale=0, status=b"\0", timing="gas_day", start=day, step_seconds=86400
    )
    find = after(told("A", MessRegister(reihe=reihe)))

    assert shown(find("2027-01-03 05:59")) == [[("06:00", "5", "A")]]
    assert find("2027-01-03 06:00") == find(None, "2027-01-02 06:00") == []


def test_a_day_that_has_no_time_stops_nothing(after):
    find = after(told("A", on(date(1, 1, 1))), told("B", on(date(2027, 1, 3))))

    assert shown(find()) == [[("00:00", "1", "B")]]


def test_both_meters_keep_their_reading_at_an_exchange(written, after):
    def reading(device, wert):
        at = berlin("2027-01-03 00:00").isoformat()
        register = {"obis": "1-1:1.8.0", "werte": [{"wert": wert, "nutzungszeitpunkt": at}]}
        lokation = {"meldepunkt": MELO, "geraetenummer": device, "register": [register]}
        return written("zaehlerstand", {"nummer": device, "lokationen": [lokation]})

    find = after(reading("OLD", "9000"), reading("NEW", "0"))

    assert shown(find("2027-01-03 00:00", location=MELO)) == [
        [("00:00", "0", "NEW")],
        [("00:00", "9000", "OLD")],
    ]
    assert find(None, "2027-01-03 00:00", location=MELO) == []


def test_too_many_values_are_refused_and_a_narrower_window_has_them(written, after, monkeypatch):
    monkeypatch.setattr(values, "MAX_VALUES", 2)
    find = after(written("lastgang", lastgang(MALO, "2027-01-03 00:00", [1, 2, 3, 4]) | {"nummer": "A"}))

    with pytest.raises(Refusal, match="more than 2 values"):
        find()
    assert shown(find("2027-01-03 00:15", "2027-01-03 00:45")) == [[("00:15", "2", "A"), ("00:30", "3", "A")]]
