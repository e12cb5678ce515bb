import os
import signal
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from time import sleep

import pytest
from msgspec.structs import replace

from makoflow.domains.locations.records import Bilanzierung, Bilanzierungen, Period, Stock, Values
from makoflow.formats.messages.mscons import MessLokation, MessRegister, MessWert, Mscons
from makoflow.projections.checkpoints import standings
from makoflow.projections.database import open_database
from makoflow.projections.mabis.billing import Billing
from makoflow.projections.mabis.members import Group
from makoflow.projections.mabis.months import month_named
from makoflow.projections.mabis.settlement import Settlement
from makoflow.runtime.cluster import connect, load_installation
from tests.billing.history import BG, KREISE, LONG_AGO, STEP, History, midnight, record, values
from tests.processes import Site
from tests.samples import LF, MALO, MSB, NB
from tests.waiting import eventually

DECEMBER, FIRST = month_named("2026-12"), midnight(date(2026, 12, 1))
METERED = Bilanzierung(beginn=date(2020, 1, 1), zeitreihentyp="LGS", bilanzierungsgebiet=BG, aggregation="NB")
SUPPLIED = Stock([Period(role="LF", mp_id=LF, beginn=date(2020, 1, 1), bilanzkreis=KREISE[0])])
KNOWN = SUPPLIED, Bilanzierungen([METERED])
SERIES = Group("LGS", BG, KREISE[0])


@pytest.mark.parametrize(("name", "size"), [("2026-10", 2980), ("2027-03", 2972), ("2028-02", 2784)])
def test_a_month_has_the_quarter_hours_of_berlin(name, size):
    assert month_named(name).size == size


@pytest.mark.parametrize(("seed", "month"), list(enumerate(["2026-10", "2027-03", "2026-12"] * 3)))
def test_the_sums_are_those_of_plain_arithmetic_in_any_order_and_batching(new_market, seed, month):
    market, chance = new_market({NB: ["NB"]}), Random(seed)
    history = History(seed, month, provisional=0.1 if seed >= 6 else 0)
    engine = market[NB].project(Billing())
    market[NB].paused = {"projections"}
    for each in history.commands:
        market[NB].cluster.broker.append(record(market[NB].cluster, *each))
        if chance.random() < (1 if seed < 2 else 0.1):
            market.settle()
    market.settle()

    assert history.found(engine) == history.expected()
    assert history.found(market[NB].project(Billing())) == history.expected()


def test_so_they_are_after_kill_9_a_rebalance_and_a_rebuild_on_kafka(tmp_path, bootstrap, prefix):
    history = History(100, "2026-10", malos=40)
    expected, slices = history.expected(), [history.commands[n::6] for n in range(6)]
    with (
        Site(tmp_path, {}, bootstrap=bootstrap, prefix=prefix, partitions=4) as site,
        connect(load_installation(site.config), site.data) as cluster,
    ):
        site.start("run", "workflows")
        workers = [site.start("run", "mabis", data=site.data)]
        eventually(lambda: (site.data / "mabis.sqlite").exists())
        engine = open_database(site.data / "mabis.sqlite")

        def offsets():
            return sum(sum(each.offsets.values()) for each in standings(engine).values())

        for number, commands in enumerate(slices):
            before = offsets()
            for each in commands:
                cluster.broker.append(record(cluster, *each)).result()
            if number % 2:
                eventually(lambda before=before: offsets() > before)
                os.kill(workers.pop(0).pid, signal.SIGKILL)
            else:
                workers.append(site.start("projections", "run", "mabis"))
                sleep(1)
        eventually(lambda: history.found(engine) == expected, 90)

        assert site.cli("projections", "rebuild", "mabis").stdout == "rebuilt mabis\n"
        assert history.found(engine) == expected


@pytest.fixture
def after(new_market):
    def tell(*bodies, known=KNOWN):
        market = new_market({NB: ["NB"]})
        engine = market[NB].project(Billing())
        for body in (*known, *bodies):
            market[NB].cluster.broker.append(record(market[NB].cluster, MALO, body))
            market.settle()
        return Settlement(engine.connect(), NB, DECEMBER)

    return tell


def month_of(wert, number="M1", day=0, **more):
    return values(MALO, number, LONG_AGO + timedelta(day), FIRST, [Decimal(wert)] * 2976, **more)


def single(*spans, wert="9"):
    werte = [MessWert(wert=Decimal(wert), beginn=FIRST + a * STEP, ende=FIRST + b * STEP) for a, b in spans]
    lokation = MessLokation(
        meldepunkt=MALO, beginn=FIRST, register=[MessRegister(obis="1-1:1.29.0", werte=werte)]
    )
    return Values(Mscons(pid=13025, nummer="M2", datum=FIRST, lokationen=[lokation]), "", MSB, False)


def correction(beginn=FIRST, wert="9", **more):
    return values(MALO, "M2", FIRST, beginn, [Decimal(wert)] * 4, **more)


def twice(obis):
    first, second = (correction(obis=each).message.lokationen[0] for each in ("1-1:1.29.0", obis))
    lokation = replace(first, register=first.register + second.register)
    return Values(replace(correction().message, lokationen=[lokation]), "", MSB, False)


@pytest.mark.parametrize(
    ("message", "cause", "quarters"),
    [
        (correction(FIRST + timedelta(minutes=5)), "does not begin at a quarter hour", 5),
        (correction(minuten=60), "has 60 minutes and not 15", 16),
        (correction(einheit="KWT"), "its unit is KWT and not kWh", 4),
        (correction(wert="-1"), "negative or above", 4),
        (correction(wert="1000000001"), "negative or above", 4),
        (correction(wert="0.0001"), "more than three decimals", 4),
        (correction(obis="1-1:1.9.0"), "it is no load curve", 4),
        (twice("1-1:1.29.0"), "two registers of one direction overlap", 4),
        (twice("1-2:1.29.0"), "two registers of one direction overlap", 4),
        (single((0, 1), (0, 1)), "its intervals overlap", 1),
        (single((0, 2), (1, 2)), "has 30 minutes and not 15", 2),
        (single((-(10**5), 10**7)), "minutes and not 15", 2976),
    ],
)
def test_a_correction_that_cannot_count_leaves_a_gap_and_not_the_old_values(after, message, cause, quarters):
    settlement = after(month_of("1.5"), message)

    assert settlement.run(SERIES).known == [None] * quarters + [Decimal("1.5")] * (2976 - quarters)
    ((location, text),) = settlement.left_out()
    assert (location, cause in text) == (MALO, True)
    (gap,) = settlement.gaps(SERIES)
    assert gap.cause.endswith(f"since the message M2 is left out; ask {MSB} to replace it")


def as_pid(pid, given):
    return replace(given, message=replace(given.message, pid=pid))


STORNO = Values(Mscons(pid=13006, nummer="S1", datum=FIRST, bezug="M2"), "", MSB, False)


@pytest.mark.parametrize(
    ("messages", "kwh"),
    [
        ([correction(wert="-1"), STORNO], "1.5"),
        ([month_of("2", "M3", day=350), correction(wert="-1")], "2"),
        ([correction(wert="-1"), month_of("2", "M3", day=350)], "2"),
        ([correction(wert="-1", obis="1-1:2.29.0")], "1.5"),
        ([twice("1-1:1.9.0")], "9"),
        ([as_pid(13019, correction(minuten=60))], "1.5"),
        ([as_pid(13027, correction())], "1.5"),
    ],
)
def test_a_storno_or_a_later_message_closes_that_gap_and_other_values_leave_none(after, messages, kwh):
    assert after(month_of("1.5"), *messages).run(SERIES).kwh[0] == Decimal(kwh)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (month_of("9", "M2", day=-1), "it is stale"),
        (correction(obis="1-1:2.29.0"), "4 values of feed-in while it is not assigned"),
    ],
)
def test_what_is_stale_or_not_the_malos_is_listed_and_enters_no_sum(after, message, cause):
    settlement = after(month_of("1.5"), message)

    assert settlement.run(SERIES).kwh == [Decimal("1.5")] * 2976
    ((location, text),) = settlement.left_out()
    assert (location, cause in text) == (MALO, True)


def test_within_one_minute_the_later_receipt_counts_and_not_the_higher_number(new_market):
    market = new_market({NB: ["NB"]})
    nb = market[NB]
    engine = nb.project(Billing())
    for body in (*KNOWN, month_of("1", "M9"), month_of("2", "M10")):
        nb.cluster.broker.append(record(nb.cluster, MALO, body))
        market.advance(timedelta(seconds=1))

    assert Settlement(engine.connect(), NB, DECEMBER).run(SERIES).kwh == [2] * 2976


def test_a_correction_with_holes_changes_only_its_own_quarter_hours(after):
    settlement = after(month_of("1"), single((3, 4), (0, 1)))

    assert settlement.run(SERIES).kwh[:5] == [9, 1, 1, 9, 1]


def test_values_of_an_unassigned_malo_are_listed_until_it_is_assigned(after):
    known = [Bilanzierungen([METERED]), month_of("1")]
    late = Stock([replace(SUPPLIED.periods[0], beginn=date(2026, 12, 31))])

    assert next(after(late, known=known).left_out())[1].startswith("2880 values of withdrawal")
    assert list(after(late, SUPPLIED, known=known).left_out()) == []


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ([SUPPLIED], "its zeitreihentyp is unknown; import it"),
        (
            [Stock([replace(SUPPLIED.periods[0], bilanzkreis=None)]), Bilanzierungen([METERED])],
            "its bilanzkreis is unknown; import it",
        ),
        (
            [SUPPLIED, Bilanzierungen([METERED]), month_of("1", "M9", 5, status=["Z18"])],
            "no true or substitute value",
        ),
    ],
)
def test_a_malo_that_may_belong_to_a_series_or_has_no_value_is_never_zero(after, known, cause):
    settlement = after(month_of("1"), known=known)

    assert settlement.run(SERIES).kwh is None
    assert list(settlement.gaps(SERIES)) == [(MALO, DECEMBER.first, DECEMBER.end, cause)]


def test_a_profile_that_is_lacking_is_named(after):
    row = replace(METERED, zeitreihentyp="SLS", profil="G0", prognose=Decimal(1))
    settlement, series = after(Bilanzierungen([row])), SERIES._replace(zeitreihentyp="SLS")

    assert settlement.run(series).kwh is None
    assert [each.cause for each in settlement.gaps(series)] == [f"no value of the profile G0 of {NB}"]


def test_a_profile_malo_is_listed_for_the_days_without_a_supplier(after):
    row = replace(METERED, zeitreihentyp="SLS", profil="G0", prognose=Decimal(1))
    settlement = after(Bilanzierungen([row]), Stock([replace(SUPPLIED.periods[0], ende=date(2026, 12, 15))]))

    assert list(settlement.left_out()) == [
        (MALO, "its profile from 2026-12-15 to 2026-12-31, while it has no supplier")
    ]
    assert [each.zeitreihentyp for each in settlement.groups] == ["SLS"]


def test_a_settlement_keeps_to_its_cut_while_the_projection_goes_on(new_market):
    market = new_market({NB: ["NB"]})
    nb = market[NB]
    connection, made = nb.project(Billing()).connect(), []
    for bodies in (
        [SUPPLIED, Bilanzierungen([METERED]), month_of("1")],
        [month_of("2", "M2", 1)],
        [Stock([])],
    ):
        for body in bodies:
            nb.cluster.broker.append(record(nb.cluster, MALO, body))
        market.settle()
        made.append(Settlement(connection, NB, DECEMBER))

    assert [[each.kwh for each in one.inputs.shares(SERIES)] for one in made] == [[2976], [5952], []]
    assert len({one.inputs.digest(SERIES).partition("@")[0] for one in made}) == 3
