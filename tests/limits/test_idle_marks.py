"""Without input, intake marks twice a minute."""

from datetime import timedelta

import pytest

from makoflow.streams.watermarks import INTERVAL
from makoflow.testing import berlin
from tests.samples import ANMELDUNG, LF, NB, bestaetigung

DUE, SLOT = berlin("2027-01-05 11:00"), timedelta(microseconds=INTERVAL)


@pytest.fixture
def market(new_market):
    return new_market({LF: ["LF"]}, config={"family": {"gpke": {"lieferbeginn_lapse": "reject"}}})


def marks_within(market, slots):
    times = set()
    for _ in range(slots):
        market.advance(SLOT)
        times |= {handler.watermark.final.time for handler, _ in market[LF].roles["workflows"].handlers()}
    return len(times)


def test_any_input_brings_the_marks_back(market):
    assert marks_within(market, 9) == 9
    assert marks_within(market, 30) == 3

    market[LF].receive(bestaetigung("R1", "UNKNOWN"))

    assert (marks_within(market, 5), [each.code for each in market[LF].dead_letters()]) == (
        5,
        ["process_unknown"],
    )


def test_a_frist_at_the_full_minute_waits_no_longer_for_that(market):
    process = market[LF].start("lieferbeginn-lf", NB, ANMELDUNG)
    market.advance(DUE - 20 * SLOT)

    marks_within(market, 23)
    assert market[LF].process(process).status == "requested"
    marks_within(market, 1)
    assert market[LF].process(process).status == "rejected"
