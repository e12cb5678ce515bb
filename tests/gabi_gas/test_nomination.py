"""NOMINT and NOMRES between two installations, over wire bytes."""

from itertools import permutations

import pytest

from makoflow.errors import Refusal
from tests.gabi_gas.wire import MGV, NB, NB2, TK, edited, nominated, nomint, nomres

KEY, OTHER_KEY = "2027-01-08_P1_BK1_BK2", "2027-01-08_P2_BK1_BK2"
DUE = "2027-01-07 15:00"


def mengen(*werte, art="exit", einheit="KW1"):
    return [{"art": art, "einheit": einheit, "werte": list(map(str, werte))}]


def nominate(market, pid=70030, *, by=TK, to=NB, points=("P1",), quantities=None, gastag="2027-01-08"):
    pair = {"bilanzkreis": "BK1", "gegenbilanzkreis": "BK2", "mengen": quantities or mengen(1000)}
    body = {"pid": pid, "gastag": gastag, "positionen": [{"punkt": each, **pair} for each in points]}
    return market[by].start("nomint-versand", to, body)


def call(market, party, name, key=KEY, **body):
    market[party].call(market.keyed(party, key).id, name, body)


def states(market, key=KEY):
    return [market.state(party, key) for party in market.parties]


@pytest.mark.parametrize(
    ("pid", "answerer", "matching", "confirmation"),
    [
        (70030, NB, 70035, 70036),
        (70033, NB, 70035, 70036),
        (70031, MGV, 70037, 70038),
        (70032, NB, None, 70039),
    ],
)
def test_a_nomination_is_matched_and_confirmed(gas, pid, answerer, matching, confirmation):
    market = gas(TK, answerer)
    sent = nominate(market, pid, to=answerer)
    assert {"message": str(pid), "by": "CONTRL"} in [each.data for each in market[TK].timeline(sent)]
    assert market.keyed(TK, KEY).waiting.expects == [str(confirmation)]
    if matching:
        call(market, answerer, "match", mengen=mengen(1))
        assert [each["message"]["pid"] for each in market.events(TK, KEY, "matched")] == [matching]
    else:
        with pytest.raises(Refusal, match="a 70032 gets no matching"):
            call(market, answerer, "match")
    assert states(market) == [("nominated", DUE)] * 2

    call(market, answerer, "confirm")

    assert states(market) == [("confirmed", None)] * 2
    (answer,) = market.events(TK, KEY, "answered")
    assert (answer["message"]["pid"], answer["kwh"]) == (confirmation, {"exit": "24000"})
    assert market.keyed(TK, KEY).waiting is None


def test_a_nomination_between_grid_operators_awaits_no_answer(gas):
    market = gas(NB2, NB)
    nominate(market, 70034, by=NB2)
    market.at("2027-01-09 10:00")
    assert states(market) == [("nominated", None)] * 2
    with pytest.raises(Refusal, match="gets no confirmation"):
        call(market, NB, "confirm")


def test_each_position_has_its_own_outcome(gas):
    market = gas(TK, NB)
    nominate(market, points=("P1", "P2"))
    call(market, NB, "confirm", mengen=mengen(*[1000] * 23, "999.999999"))
    call(market, NB, "confirm", OTHER_KEY, mengen=mengen(24000, einheit="KWH"))
    assert states(market) == [("curtailed", None)] * 2
    assert states(market, OTHER_KEY) == [("confirmed", None)] * 2
    assert [each.reference for each in market[TK].processes(location="P2")] == [OTHER_KEY]


def test_the_short_gas_day_has_23_hours(gas):
    market, key = gas(TK, NB, now="2027-03-26 10:00"), "2027-03-27_P1_BK1_BK2"
    with pytest.raises(Refusal, match="24 values for 23 hours"):
        nominate(market, gastag="2027-03-27", quantities=mengen(*[1000] * 24))
    nominate(market, gastag="2027-03-27")
    assert market.got(NB, "DTM+Z01:202703270500202703280400:719")
    with pytest.raises(Refusal, match="exit 24000 kWh instead of 23000"):
        call(market, NB, "confirm", key, mengen=mengen(24000, einheit="KWH"))
    call(market, NB, "confirm", key, mengen=mengen(23000, einheit="KWH"))
    assert states(market, key) == [("confirmed", None)] * 2


def test_silence_escalates_and_a_late_answer_still_counts(gas):
    market = gas(TK, NB)
    nominate(market)
    market.at("2027-01-07 15:00")
    assert states(market) == [("nominated", DUE)] * 2
    market.at("2027-01-07 15:01")
    assert states(market) == [("overdue", None)] * 2
    call(market, NB, "confirm")
    assert states(market) == [("confirmed", None)] * 2


def test_the_fristen_are_settings(gas):
    market = gas(TK, NB, nomint_time="09:00:00", nomres_time="10:30:00", nomres_minutes=45)
    nominate(market)
    assert states(market) == [("nominated", "2027-01-07 10:45")] * 2
    assert [market.events(party, KEY, "nominated")[0]["late"] for party in (TK, NB)] == [True, True]


def test_a_renomination_opens_the_question_again(gas):
    market = gas(TK, NB)
    first = market[TK].process(nominate(market)).reference
    call(market, NB, "confirm")
    market.at("2027-01-08 09:00")

    call(market, TK, "renominate", mengen=mengen(500))

    assert market.got(NB, f"RFF+AGO:{first}'DTM+9:202701070900:203'")
    assert states(market) == [("nominated", "2027-01-08 11:00")] * 2
    assert [each["late"] for each in market.events(TK, KEY, "nominated")] == [False, False]
    market[NB].restart()
    call(market, NB, "confirm")
    assert states(market) == [("confirmed", None)] * 2
    assert market.events(TK, KEY, "answered")[-1]["kwh"] == {"exit": "12000"}


def test_the_last_renomination_counts_in_any_order_of_arrival(gas):
    market = gas(NB)
    for index, order in enumerate(permutations(range(3))):
        for step in order:
            head = f"RFF+AGO:N{index}{step - 1}'DTM+9:202701070900:203'" * bool(step)
            position = nominated(f"Z03:{step + 1}:KW1", point=f"P{index}")
            market[NB].receive(nomint(position, number=f"N{index}{step}", head=head))
        call(market, NB, "confirm", f"2027-01-08_P{index}_BK1_BK2")
    assert len(market.got(TK, "QTY+Z03:3:KW1")) == 6


def test_one_nomres_reaches_each_key_and_only_one_label_counts(gas):
    market = gas(TK, letters=["process_unknown"])
    nominate(market, points=("P1", "P2", "P3", "P4"))
    market[TK].receive(
        nomres(
            nominated(label="17G"),
            nominated("Z03:800:KW1", label="16G"),
            nominated("Z03:800:KW1", label="18G"),
            nominated(point="P2", label="17G"),
            nominated(point="P2", label="18G"),
            nominated("Z02:1000:KW1", point="P3", label="16G"),
            nominated("Z03:1001:KW1", point="P4", label="16G"),
            nominated(point="P9", label="16G"),
        )
    )
    market.wait()
    statuses = {each.location: each.status for each in market[TK].processes() if each.location}
    assert statuses == {"P1": "curtailed", "P2": "confirmed", "P3": "curtailed", "P4": "exceeded"}
    assert not market.got(NB, "APERAK")


def test_a_nomres_without_a_nomination_opens_no_process(gas):
    market = gas(TK, letters=["process_unknown"])
    market[TK].receive(nomres(nominated(label="16G")))
    market.wait()
    assert market[TK].processes() == []
    assert market.got(NB, "ERC+Z33")


def test_the_answer_of_another_kind_of_nomination_is_refused(gas):
    market = gas(TK, letters=["message_invalid"])
    nominate(market)
    market[TK].receive(nomres(nominated(label="16G"), code="Y2G", pid=70039))
    assert states(market) == [("nominated", DUE)]
    assert market.got(NB, "ERC+Z21")


def test_a_nomres_from_before_the_renomination_or_the_last_answer_decides_nothing(gas):
    market = gas(TK)
    nominate(market)
    market.at("2027-01-07 10:30")
    call(market, TK, "renominate", mengen=mengen(500))
    market[TK].receive(nomres(nominated(label="16G"), number="A1", at="202701070929"))
    assert states(market) == [("nominated", DUE)]
    market[TK].receive(nomres(nominated("Z03:500:KW1", label="16G"), number="A3", at="202701070940"))
    market[TK].receive(nomres(nominated("Z03:1:KW1", label="16G"), number="A2", at="202701070935"))
    assert states(market) == [("confirmed", None)]
    assert [each["message"]["nummer"] for each in market.events(TK, KEY, "outdated")] == ["A1", "A2"]


def test_a_refused_renomination_leaves_the_nomination_before_it(gas):
    market = gas(TK)
    nominate(market)
    market[TK].receive(nomres(nominated(label="16G")))
    call(market, TK, "renominate", mengen=mengen(500))
    first, second = market.got(NB, "BGM+01G")
    market.refuse(second, NB, TK)
    assert states(market) == [("confirmed", None)]
    market.refuse(first, NB, TK)
    assert {each.status for each in market[TK].processes()} == {"failed"}


def test_a_refused_confirmation_is_owed_again(gas):
    market = gas(NB)
    market[NB].receive(nomint())
    call(market, NB, "confirm")
    market.refuse(*market.got(TK, "BGM+08G"), TK, NB)
    assert states(market) == [("nominated", DUE)]


@pytest.mark.parametrize("renominated", [False, True])
def test_a_refusal_takes_back_only_the_confirmation_that_it_quotes(gas, renominated):
    market = gas(NB)
    market[NB].receive(nomint())
    call(market, NB, "confirm", mengen=mengen(1))
    market.at("2027-01-07 10:40")
    if renominated:
        head = "RFF+AGO:N1'DTM+9:202701070900:203'"
        market[NB].receive(nomint(nominated("Z03:5:KW1"), number="N2", at="202701070930", head=head))
    call(market, NB, "confirm")
    first, second = market.got(TK, "BGM+08G")

    market.refuse(first, TK, NB)
    assert states(market) == [("confirmed", None)]
    market.refuse(second, TK, NB)
    assert states(market) == [("nominated", DUE)]


def test_a_repeat_changes_nothing_and_a_reused_number_is_refused(gas):
    market = gas(NB, letters=["reference_reused"])
    for data in (nomint(), nomint(), nomint(nominated("Z03:5:KW1"))):
        market[NB].receive(data)
    assert len(market.events(NB, KEY, "nominated")) == 1
    assert len(market.got(TK, "ERC+Z21")) == 1


def test_bad_syntax_gets_a_contrl_and_a_bad_period_an_aperak(gas):
    market = gas(NB, letters=["interchange_unreadable", "message_invalid"])
    market[NB].receive(edited(nomint(), "ORDERS", "ORDRSP"))
    assert market.got(TK, "UCM+1+ORDRSP:D:07A:UN:DVGW17+4+12+UNH+3'")
    market.at("2027-01-07 10:01")
    market[NB].receive(nomint(nominated(), nominated()))
    assert [len(market.got(TK, each)) for each in (":502+7'", "ERC+Z41")] == [1, 1]
    assert market[NB].processes() == []


def test_a_pid_goes_only_between_its_roles(gas):
    market = gas(TK, NB, letters=["refusal_unmatched", "role_missing"])
    with pytest.raises(Refusal, match="`pid` must be one of 70030, 70032, 70033"):
        nominate(market, 70031)
    market[NB].receive(edited(edited(nomint(), "01G", "Y7G"), "70030", "70034"))
    assert market.got(TK, "ERC+Z37")
    market.wait()
