"""Real events give the same answers on both databases, before and after a rebuild."""

from decimal import Decimal

from makoflow.domains.locations.records import Values
from makoflow.formats.messages.mscons import Mscons
from makoflow.projections.locations import find_location
from makoflow.projections.mabis.billing import Billing
from makoflow.projections.mabis.settlement import Settlement
from makoflow.projections.processes import ProcessQueries
from makoflow.projections.read_model import ReadModel
from makoflow.projections.runner import Runner
from makoflow.projections.timeline import Feed
from makoflow.projections.values import find_values
from makoflow.runtime.projections import catch_up
from tests.billing.history import History, record
from tests.billing.test_sums import DECEMBER, KNOWN, SERIES, correction, month_of
from tests.samples import CONFIRM, MALO, MSB, NB, anmeldung, anmeldungen, interchange


def rebuild(projection, nb, engine):
    lags = list(catch_up(projection, nb.cluster, engine, anew=True))
    assert lags[0] > 0


def answers(engine):
    queries = ProcessQueries(engine, "default")
    return (
        [queries.get(each.id) for each in queries.find(order="recent").items],
        [queries.find(pid=pid, order=order) for pid in ("55001", "55002") for order in ("id", "due")],
        Feed(engine, "default", 2).read("", 1000),
        find_location(engine, "default", MALO),
        find_values(engine, "default", MALO),
    )


def test_a_read_model_rebuilt_from_kafka_answers_as_before(new_market, kafka, engine):
    market = new_market({NB: ["NB"]}, broker=lambda: kafka)
    nb = market[NB]
    nb.roles["second"], in_memory = Runner(ReadModel(), nb.cluster, engine), nb.project(ReadModel())
    nb.cluster.broker.append(record(nb.cluster, MALO, correction())).result()
    nb.receive(interchange("R1", anmeldung() + anmeldungen("a", "B")))
    nb.call(nb.processes(location=MALO)[0].id, "confirm", CONFIRM)
    before = answers(engine)
    nb.roles.pop("second").close()

    rebuild(ReadModel(), nb, engine)

    assert all(before)
    assert answers(engine) == before == answers(in_memory)


def test_a_rebuild_needs_nothing_of_the_worker_that_has_the_partitions(new_market, engine):
    market = new_market({NB: ["NB"]})
    nb = market[NB]
    nb.roles["second"], in_memory = Runner(ReadModel(), nb.cluster, engine), nb.project(ReadModel())
    nb.receive(interchange("R1", anmeldung() + anmeldungen("a", "B")))
    before = answers(engine)

    rebuild(ReadModel(), nb, engine)

    assert answers(engine) == before
    nb.call(nb.processes(location=MALO)[0].id, "confirm", CONFIRM)
    assert answers(engine) == answers(in_memory) != before


def settled(engine, history):
    with engine.connect() as connection:
        settlement = Settlement(connection, NB, DECEMBER)
        digests = [settlement.inputs.digest(each) for each in settlement.groups]
        return history.found(engine), settlement.groups, digests, list(settlement.left_out())


def test_billing_has_the_sums_of_plain_arithmetic_and_the_same_digests_after_a_rebuild(new_market, engine):
    market, history = new_market({NB: ["NB"]}), History(8, "2026-12", provisional=0.1)
    nb, market[NB].paused = market[NB], {"projections"}
    nb.roles["second"], in_memory = Runner(Billing(), nb.cluster, engine), nb.project(Billing())
    for number, each in enumerate(history.commands):
        nb.cluster.broker.append(record(nb.cluster, *each))
        if number % 10 == 0:
            market.settle()
    market.settle()
    before = settled(engine, history)
    nb.roles.pop("second").close()

    rebuild(Billing(), nb, engine)

    assert before[0] == history.expected()
    assert settled(engine, history) == before == settled(in_memory, history)


def test_billing_holds_large_sums_and_odd_numbers(new_market, engine):
    market = new_market({NB: ["NB"]})
    nb = market[NB]
    nb.roles["second"] = Runner(Billing(), nb.cluster, engine)

    # Of two messages with one date, the number that is later by code point counts.
    storno = Values(Mscons(pid=13006, nummer="S", bezug="c\0"), "", MSB, False)
    for body in (*KNOWN, month_of("1000000000", "a\0"), month_of("1", "B\0"), month_of("2", "c\0"), storno):
        nb.cluster.broker.append(record(nb.cluster, MALO, body))
        market.settle()

    with engine.connect() as connection:
        settlement = Settlement(connection, NB, DECEMBER)
        assert settlement.run(SERIES).kwh == [Decimal(10**9)] * 2976
        assert [cause[:23] for _, cause in settlement.left_out()] == ["message B\ufffd: it is stale"]
