"""Order, back-off, and what becomes of a message that the partner does not take."""

from contextlib import closing
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from makoflow.errors import Refusal
from makoflow.processors.deliveries import Sealed
from makoflow.processors.outbox import bundles
from makoflow.processors.outbox.queue import retry_seconds
from tests.outbox.rig import DOWN, REFUSED, UNCLEAR, Rig, Wire, control, numbers_in
from tests.samples import (
    ANMELDUNG,
    CONFIRM,
    LF,
    NB,
    OTHER_LF,
    anmeldung,
    anmeldungen,
    events,
    interchange,
    seen,
)

MINUTE = timedelta(minutes=1)
UNBUNDLED = [{"mp_id": LF, "url": "http://market.invalid", "bundle": False}]


def wait(rig, minutes):
    for _ in range(minutes):
        rig.market.advance(MINUTE)


def failing(failure, *numbers):
    return lambda data: failure if set(numbers_in(data)) & set(numbers) else None


def letters(rig):
    return [each.subject.rpartition(".")[2] for each in rig.own.dead_letters()]


def test_acknowledgements_go_first_and_each_lane_keeps_its_order(new_market):
    market = new_market({NB: ["NB"]}, config={"partner": UNBUNDLED})
    market.down.add(LF)
    for number in ("V1", "V2", "V3"):
        market[NB].receive(interchange(number, anmeldungen(number)))
        market[NB].call(market[NB].processes(status="received")[0].id, "confirm", CONFIRM)

    market.down.clear()
    market.advance(MINUTE)

    assert seen(market, LF) == [(kind, number) for kind in ("312", "55002") for number in ("V1", "V2", "V3")]


def test_a_failing_partner_is_not_tried_again_before_its_back_off_ends(rig):
    rig.wire.judge = lambda data: DOWN
    rig.send("N1")
    rig.wire.judge = lambda data: None

    rig.market.advance(timedelta(seconds=0.2))
    assert rig.got() == []
    rig.market.advance(timedelta(seconds=0.4))
    assert rig.got() == ["N1"]


@given(st.integers(1, 10**6))
def test_the_back_off_doubles_up_to_a_minute_and_is_spread(failures):
    ceiling = [0.5, 1, 2, 4, 8, 16, 32, 60][min(failures, 8) - 1]
    delays = {retry_seconds(failures) for _ in range(5)}

    assert ceiling / 2 <= min(delays) < max(delays) <= ceiling


def test_a_message_refused_for_good_frees_the_queue_and_can_be_sent_again_unchanged(new_market):
    market = new_market({NB: ["NB"]})
    wire = Wire(market)
    wire.judge = lambda data: REFUSED if b"TN:V1" in data else None
    for number in ("V1", "V2"):
        market[NB].receive(interchange(number, anmeldung(number)))
    (letter,) = market[NB].dead_letters()
    assert (letter.code, seen(market, LF)) == ("delivery_refused", [("312", "V2")])

    wire.judge = lambda data: None
    market[NB].order(letter, "rerun")

    assert market.inbox[LF][1:] == [wire.attempts[0].data]
    assert events(market[NB], letter.subject) == ["received", "consulted", "undeliverable", "delivered"]


def test_discarding_an_undeliverable_request_fails_its_process(new_market):
    market = new_market({LF: ["LF"]})
    Wire(market).judge = lambda data: REFUSED
    process = market[LF].start("lieferbeginn-lf", NB, ANMELDUNG)

    market[LF].order(market[LF].dead_letters()[0], "discard")

    assert events(market[LF], process) == ["sent", "undeliverable", "refused", "failed"]


@pytest.mark.parametrize(
    ("poison", "delivered"), [(["N1"], ["N2", "N3", "N4"]), (["N1", "N2"], ["N3", "N4"])], ids=["one", "two"]
)
def test_messages_that_keep_failing_the_partner_are_set_aside_once_a_later_one_passes(
    new_rig, poison, delivered
):
    rig = new_rig(partner=UNBUNDLED)
    rig.wire.judge = failing(UNCLEAR, *poison)

    rig.send("N1", "N2", "N3", "N4")
    wait(rig, 6)
    assert (rig.got(), letters(rig)) == ([], [])
    wait(rig, 14)

    assert (rig.got(), sorted(letters(rig)), rig.left_over()) == (delivered, poison, [])


def test_acknowledgements_that_pass_meanwhile_do_not_shield_a_message_that_keeps_failing(new_rig):
    rig = new_rig(partner=UNBUNDLED)
    rig.wire.judge = failing(UNCLEAR, "N1")
    rig.send("N1", "N2")

    for count in range(10):
        rig.send(f"A{count}")
        wait(rig, 1)

    assert ("N2" in rig.got(), letters(rig)) == (True, ["N1"])


@pytest.mark.parametrize("minutes", [9, 10])
def test_an_outage_with_unclear_answers_loses_nothing_and_keeps_the_order(new_rig, minutes):
    rig = new_rig(partner=UNBUNDLED)
    rig.wire.judge = lambda data: UNCLEAR
    rig.send("N1", "N2", "N3")
    wait(rig, minutes)

    rig.wire.judge = lambda data: None
    wait(rig, 1)

    assert (rig.got(), letters(rig)) == (["N1", "N2", "N3"], [])


def test_a_lone_message_with_unclear_answers_is_tried_once_per_back_off_and_never_given_up(rig):
    rig.wire.judge = lambda data: UNCLEAR
    rig.send("N1")

    wait(rig, 12)

    assert (len(rig.wire.attempts), letters(rig)) == (13, [])


def test_a_message_id_that_the_partner_calls_a_duplicate_gives_way_to_another_for_the_same_bytes(rig):
    rig.wire.judge = lambda data: DOWN
    rig.send("N1")
    for failure in (("EBMS:4001", "duplicate"), None):
        rig.wire.judge = lambda data, failure=failure: failure
        wait(rig, 1)

    first, second, third = (each.message_id(NB, LF) for each in rig.wire.attempts)
    assert first == second != third
    assert (len({each.data for each in rig.wire.attempts}), rig.heard()) == (1, {"N1": ["Delivered"]})


def test_a_message_that_cannot_be_sealed_is_reported_to_its_process_and_holds_up_nothing(rig, monkeypatch):
    seal = bundles.seal
    monkeypatch.setattr(bundles, "seal", lambda *given: seal(*given) if "N2" in given[3][0].text else 1 / 0)
    rig.stage("N1", pid="13017")

    rig.send("N2")

    assert rig.heard() == {"N1": ["Undeliverable"], "N2": ["Delivered"]}
    assert (letters(rig), rig.left_over()) == (["N1"], [])


def test_a_pause_holds_only_its_partner_outlasts_a_restart_and_is_shown(rig):
    control(rig.own, partner=LF).pause()
    rig.send("N1", "N2")
    rig.send("N3", to=OTHER_LF)
    rig.own.restart()

    (queue,) = control(rig.own).queues()
    assert (queue.partner, queue.state, queue.waiting, rig.got(OTHER_LF)) == (LF, "paused", 2, ["N3"])
    assert (control(rig.own, partner=OTHER_LF).pauses(), control(rig.own, NB).resume()) == ([], [("*", LF)])
    assert control(rig.own).resume() == []
    rig.market.settle()
    assert (rig.got(), control(rig.own).queues()) == (["N1 N2"], [])


def test_a_retry_ends_the_back_off_and_queues_what_was_refused(rig):
    rig.wire.judge = lambda data: REFUSED if "N1" in numbers_in(data) else DOWN
    rig.send("N1")
    rig.send("N2")
    rig.wire.judge = lambda data: None

    assert (control(rig.own, partner=OTHER_LF).retry(), control(rig.own, partner=LF).retry()) == (0, 1)
    rig.market.settle()

    assert (rig.got(), letters(rig)) == (["N2", "N1"], [])


def test_a_resend_by_reference_takes_the_last_version_and_needs_the_partner_if_several_have_it(rig):
    for partner, data in (LF, b"<v1/>"), (LF, b"<v2/>"), (OTHER_LF, b"<other/>"):
        rig.put(Sealed(members=[], reference="A.1", at=rig.market.now, data=data), partner)
    rig.market.settle()

    for reference, code in ("A.1", "parameter_invalid"), ("1", "not_found"):
        with pytest.raises(Refusal) as refused:
            control(rig.own).resend(reference)
        assert refused.value.code == code
    control(rig.own, partner=LF).resend("A.1")
    rig.market.settle()

    assert rig.market.inbox[LF] == [b"<v1/>", b"<v2/>", b"<v2/>"]


_PARTNERS = st.sampled_from([LF, OTHER_LF])
_MOVES = st.one_of(
    st.tuples(st.just("send"), _PARTNERS, st.text("AANNMX", min_size=1, max_size=5), st.integers(0, 9)),
    st.tuples(st.just("wire"), st.sampled_from([None, DOWN, UNCLEAR])),
    st.tuples(st.sampled_from(["pause", "resume"]), _PARTNERS),
    st.tuples(st.just("wait"), st.integers(1, 12)),
    st.tuples(st.just("restart")),
)


def play(rig, moves):
    """Returns each partner's numbers. The partners refuse what starts with X, and M is another PID than N."""
    staged, outage = {LF: [], OTHER_LF: []}, [None]
    rig.wire.judge = lambda data: outage[0] or (REFUSED if b"BGM+7+X" in data else None)
    for move in moves:
        match move:
            case "send", partner, kinds, minutes:
                for kind in kinds:
                    staged[partner].append(number := f"{kind}{sum(map(len, staged.values()))}")
                    due = rig.market.now + minutes * MINUTE if minutes else None
                    rig.stage(number, to=partner, pid=kind, due=due)
            case "wire", failure:
                outage[0] = failure
            case "wait", minutes:
                wait(rig, minutes)
            case ("restart",):
                rig.own.restart()
            case order, partner:
                getattr(control(rig.own, partner=partner), order)()
        rig.market.settle()
    outage[0] = None
    control(rig.own).resume()
    wait(rig, 2)
    return staged


@settings(max_examples=60)
@given(st.lists(_MOVES, min_size=8, max_size=25))
def test_whatever_happens_each_message_ends_once_in_order_and_unchanged_and_nothing_is_left(moves):
    with closing(Rig()) as rig:
        staged = play(rig, moves)
        heard, decode = rig.heard(), rig.own.cluster.codec.decode
        dead = [number for each in rig.own.dead_letters() for number in numbers_in(decode(each.value).data)]

        for partner, numbers in staged.items():
            got = " ".join(rig.got(partner)).split()
            for lane in ("A", "NMX"):
                expected = [each for each in numbers if each[0] in lane and each[0] != "X"]
                assert [each for each in got if each[0] in lane] == expected
            for number in numbers:
                *alerts, end = heard[number]
                assert end == ("Undeliverable" if number[0] == "X" else "Delivered")
                assert alerts == ["DeliveryAtRisk", "DeliveryOverdue"][: len(alerts)]
        assert sorted(dead) == sorted(each for each in heard if each[0] == "X")
        contents = {(number, each.data) for each in rig.wire.attempts for number in numbers_in(each.data)}
        assert (len(contents), rig.left_over()) == (len(heard), [])
