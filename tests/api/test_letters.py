from datetime import datetime

from makoflow.gateway.letters import Letters
from makoflow.streams.broker import Record
from tests.samples import NB


def test_letters_keep_their_order_in_the_hour_that_comes_twice(new_market):
    market = new_market({NB: ["NB"]})
    for key, at in (b"first", "2027-10-31T02:30+02:00"), (b"second", "2027-10-31T02:10+01:00"):
        market.advance(datetime.fromisoformat(at))
        market[NB].cluster.broker.append(Record("inbound", key, b"no interchange")).result()
        market.settle()

    letters = Letters(market[NB].installation, market[NB].cluster).of(None)

    assert [each.view.subject for each in letters] == ["first", "second"]
