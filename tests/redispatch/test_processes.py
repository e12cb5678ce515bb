"""Activation, forwarding, Stammdaten and the other documents, between parties."""

from datetime import timedelta
from functools import reduce

import msgspec
import pytest

from makoflow.catalogue import Catalogue
from makoflow.domains.redispatch.exchange import DocumentSent, Draft, ResponseDue, StatusChanged
from makoflow.errors import Refusal, SetupError
from makoflow.formats.redispatch.forms import BY_TYPE
from makoflow.testing import berlin, given
from makoflow.workflow import Deadline, Family
from tests.command import makoflow
from tests.redispatch.conftest import FAMILY
from tests.redispatch.samples import (
    CALLED,
    DP,
    EIV,
    LF,
    NB,
    OTHER_RESOURCE,
    PERIOD,
    RESOURCE,
    acknowledgement,
    activation,
    codes,
    documents,
    order,
    response,
    stammdaten,
)

ORDERING = "redispatch-aktivierung-sender"
LESS = [each.replace("1.5", "0.5") for each in CALLED]


def only(participant, side="receiver"):
    (process,) = [each for each in participant.processes() if each.workflow.endswith(side)]
    return process


def events(participant, process, name):
    return [each.data for each in participant.timeline(process) if each.event == name]


@pytest.mark.parametrize(
    ("call", "body", "status", "total"),
    [
        ("confirm", {}, "accepted", 12),
        ("confirm-part", {"quantities": {"S1": LESS}, "text": "<Wartung>"}, "partial", 4),
        ("reject", {"code": "A57"}, "rejected", 0),
    ],
)
def test_an_order_is_acknowledged_and_answered(play, call, body, status, total):
    market = play(NB, EIV)

    process = market[NB].start(ORDERING, EIV, order())
    asked = only(market[EIV])
    assert (market[NB].process(process).status, asked.status) == ("acknowledged", "received")
    assert (asked.location, asked.due, asked.waiting.on) == (RESOURCE, berlin("2027-01-04 10:05"), "erp")
    market[EIV].call(asked.id, call, {"version": 1, **body})
    market.advance(timedelta(hours=1))

    for side in (only(market[NB], "sender"), only(market[EIV])):
        assert (side.status, side.due, side.waiting, side.unacknowledged) == (status, None, None, False)
    (answer,) = documents(market.inbox[NB])
    assert (answer.type, answer.order_id, sum(answer.series[0].quantities)) == ("A41", asked.reference, total)
    assert codes(market.inbox[NB]) == codes(market.inbox[EIV]) == ["A01"]
    assert market[NB].dead_letters() == market[EIV].dead_letters() == []


@pytest.mark.parametrize(
    ("kind", "ordered", "offered", "unmet", "status"),
    [
        ("A46", CALLED, [*CALLED[:46], "1", "1", *CALLED[48:]], [47, 48], "partial"),
        ("A46", CALLED, None, list(range(41, 49)), "rejected"),
        ("A85", ["0", "30", *["100"] * 94], None, [1, 2], "rejected"),
        ("A85", ["0", "30", *["100"] * 94], ["0", *["100"] * 95], [2], "partial"),
    ],
)
def test_each_quarter_hour_that_is_not_met_gets_a44(play, kind, ordered, offered, unmet, status):
    market, body = play(NB, EIV), order(ordered)
    body["series"][0] |= {"business_type": kind, "unit": "P1" if kind == "A85" else "MAW"}
    process = market[NB].start(ORDERING, EIV, body)

    call = ("confirm-part", {"quantities": {"S1": offered}}) if offered else ("reject", {})
    market[EIV].call(only(market[EIV]).id, call[0], {"version": 1, **call[1]})

    (series,) = documents(market.inbox[NB])[0].series
    assert [each.position for each in series.reasons if each.code == "A44"] == unmet
    assert series.quantities == list(map(int if kind == "A85" else float, offered or [ordered[-1]] * 96))
    assert (series.status, market[NB].process(process).status) == ("A06", status)


def test_a_response_with_a44_is_not_accepted_in_full_whatever_its_quantities(play):
    market = play(NB)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))

    market[NB].receive(
        response("A").replace(b'"1.500"/>', b'"1.500"/><Reason><ReasonCode v="A44"/></Reason>')
    )

    assert market[NB].process(process).status == "partial"


def test_two_parties_of_one_installation_exchange_them_in_house(new_market):
    market = new_market({NB: ["NB"], EIV: ["EIV"]}, together=[[NB, EIV]], families=[FAMILY])

    market[NB].start(ORDERING, EIV, order())
    market[EIV].call(only(market[EIV]).id, "confirm", {"version": 1})

    assert [each.status for each in market[NB].processes()] == ["accepted", "accepted"]


def test_a_higher_version_restarts_the_cycle_and_no_answer_lands_on_it_unseen(play):
    market = play(NB, EIV)
    process = market[NB].start(ORDERING, EIV, order())
    asked = only(market[EIV]).id
    market[EIV].call(asked, "confirm", {"version": 1})
    market.advance(timedelta(minutes=10))

    market[NB].call(process, "replace", order(LESS))

    assert (only(market[NB], "sender").status, only(market[EIV]).status) == ("acknowledged", "received")
    assert only(market[EIV]).due == berlin("2027-01-04 10:15")
    with pytest.raises(Refusal, match="version_replaced"):
        market[EIV].call(asked, "confirm", {"version": 1})
    market[EIV].call(asked, "reject", {"version": 2})
    assert [(each.version, each.order_version) for each in documents(market.inbox[NB])] == [(1, 1), (2, 2)]
    assert market[NB].process(process).status == "rejected"


def test_a_missing_response_escalates_on_both_sides_and_a_late_one_counts(play):
    market = play(NB, EIV, response_minutes=10)
    process = market[NB].start(ORDERING, EIV, order())

    market.advance(timedelta(minutes=10))
    assert market[NB].process(process).status == "acknowledged"
    market.advance(timedelta(seconds=1))
    assert (market[NB].process(process).status, only(market[EIV]).status) == ("overdue", "overdue")
    market[EIV].call(only(market[EIV]).id, "confirm", {"version": 1})

    (taken,) = events(market[NB], process, "response_received")
    assert (taken["verdict"], taken["late"]) == ("accepted", True)


def test_a_backlog_does_not_make_a_punctual_response_late(play):
    market = play(NB)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))
    market[NB].paused.add("intake")
    market[NB].receive(response("A"))
    market[NB].receive(acknowledgement("A"))
    market.advance(timedelta(hours=1))

    market[NB].paused.clear()
    market.settle()

    assert [each["late"] for each in events(market[NB], process, "response_received")] == [False]
    assert [each.status for each in market[NB].processes(unacknowledged=False)] == ["accepted"]


def test_a_response_must_fit_its_order_and_only_the_latest_counts(play):
    market = play(NB)
    process = market[NB].start(ORDERING, EIV, order(id="A", receiver_role="A27"))
    market[NB].call(process, "replace", order())

    for data in (
        response("A", 3, "R1"),
        response("A", 2, "R2", resource=OTHER_RESOURCE),
        response("A", 2, "R3", period="2027-01-05T23:00Z/2027-01-06T23:00Z"),
        response("A", 2, "R4", quantities=LESS),
        response("A", 2, "R5", created="2027-01-04T08:00:00Z"),
        response("A", 1, "R6", created="2027-01-04T09:00:00Z"),
    ):
        market[NB].receive(data)

    assert codes(market.inbox[EIV]) == ["A02 Z13", "A02 Z13", "A02 Z18", "A01", "A01", "A01"]
    assert market[NB].process(process).status == "partial"


def test_a_refused_response_is_owed_again(play):
    market = play(EIV)
    market[EIV].receive(activation())
    market[EIV].call(only(market[EIV]).id, "confirm", {"version": 1})
    (answer,) = documents(market.inbox[NB])

    market[EIV].receive(acknowledgement(answer.id, 1, ("A02", "Z16"), type="A41", sender=NB, receiver=EIV))

    assert (only(market[EIV]).status, only(market[EIV]).waiting.on) == ("refused", "erp")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (order(CALLED[1:], receiver_role="A27"), "95 quarter hours"),
        (order(["NaN"] * 96, receiver_role="A27"), "must be a number"),
        (order(["1e999999"] * 96, receiver_role="A27"), "must be a number"),
        ({"series": order()["series"], "receiver_role": "A27"}, "needs one ActivationTimeInterval"),
        (order(), "`receiver_role` must be A08 or A18"),
        (order(sender_role="A39"), "`sender_role` must be A18"),
        (
            order(content=[reduce(lambda a, _: {"name": "a", "children": [a]}, range(99), {"name": "a"})]),
            "deep",
        ),
        (order(type="A41"), "`type` must be A96"),
        (order(id="€"), r"\$.id"),
    ],
)
def test_a_call_that_cannot_be_sent_is_refused_with_its_cause(play, body, cause):
    market = play(NB)

    with pytest.raises(Refusal, match=cause):
        market[NB].start(ORDERING, EIV, body)

    assert (market.inbox[EIV], market[NB].processes(), market[NB].dead_letters()) == ([], [], [])


def test_a_dp_forwards_each_version_by_its_rules_and_passes_the_response_back(play):
    rule = {"types": ["A96"], "resources": [RESOURCE]}
    market = play(
        NB, DP, EIV, LF, forward=[{**rule, "to": EIV, "role": "A27"}, {**rule, "to": LF, "role": "Z01"}]
    )

    process = market[NB].start(ORDERING, DP, order(id="A"))
    market[NB].call(process, "replace", order(LESS))
    assert only(market[DP]).status == "forwarded"
    market[EIV].call(only(market[EIV]).id, "confirm", {"version": 2})
    market.advance(timedelta(hours=1))

    first, second = documents(market.inbox[EIV])
    original = second.series[0].original
    assert (second.sender, second.sender_role, second.version) == (DP, "A39", 2)
    assert first.id == second.id != documents(market.inbox[LF])[0].id
    assert (original.sender, original.id, original.version) == (NB, "A", 2)
    assert documents(market.inbox[NB])[0].series[0].original.sender == EIV
    statuses = [sorted(each.status for each in market[party].processes()) for party in (NB, DP, EIV, LF)]
    assert statuses == [["accepted"], ["accepted", "accepted", "acknowledged"], ["accepted"], ["received"]]
    assert [len(codes(market.inbox[party])) for party in (NB, DP, EIV, LF)] == [2, 5, 1, 0]


def test_a_rule_forwards_no_document_that_names_another_resource(play):
    market = play(DP, forward=[{"types": ["A96"], "resources": [RESOURCE], "to": EIV, "role": "A27"}])

    market[DP].receive(activation(receiver=(DP, "A39"), resource=OTHER_RESOURCE))

    assert (market.inbox[EIV], only(market[DP]).waiting.expects) == ([], ["forward"])


@pytest.mark.parametrize("by_rule", [True, False])
def test_a_higher_version_for_another_resource_is_held_for_the_erp(play, by_rule):
    rule = {"types": ["A96"], "resources": [RESOURCE], "to": EIV, "role": "A27"}
    market = play(DP, forward=[rule] * by_rule)

    def receive(version, resource):
        market[DP].receive(activation(version=version, receiver=(DP, "A39"), resource=resource))

    receive(1, RESOURCE)
    if not by_rule:
        market[DP].call(only(market[DP]).id, "forward", {"partner": EIV, "role": "A27"})
    receive(2, OTHER_RESOURCE)
    assert (only(market[DP]).status, only(market[DP]).waiting.expects) == ("received", ["forward"])
    receive(3, RESOURCE)
    receive(4, OTHER_RESOURCE)
    market[DP].call(only(market[DP]).id, "forward", {"partner": LF, "role": "Z01"})
    receive(5, OTHER_RESOURCE)

    assert [[each.version for each in documents(market.inbox[to])] for to in (EIV, LF)] == [[1, 3], [4, 5]]


def test_nothing_is_forwarded_in_a_role_that_the_partner_lacks(play):
    market = play(DP, LF, forward=[{"types": ["A96"], "to": LF, "role": "A27"}])
    market[DP].receive(activation(receiver=(DP, "A39")))
    held = only(market[DP])

    with pytest.raises(Refusal, match=f"role_missing.*{LF} is configured as LF, not as A27"):
        market[DP].call(held.id, "forward", {"partner": LF, "role": "A27"})

    assert (market.inbox[LF], len(events(market[DP], held.id, "document_held"))) == ([], 1)
    market[DP].call(held.id, "forward", {"partner": LF, "role": "Z01"})
    assert only(market[LF]).status == "received"


def test_stammdaten_without_a_rule_wait_one_werktag_for_the_erp_and_go_on_unchanged(play):
    market = play(DP, NB)
    market[DP].receive(stammdaten("2027-01-11T23:00:00Z"))
    held = only(market[DP])
    market.advance(berlin("2027-01-06 00:00"))
    assert only(market[DP]).status == "overdue"

    market[DP].call(held.id, "forward", {"partner": NB, "role": "A18"})

    assert (only(market[DP]).status, only(market[DP], "sender").status) == ("forwarded", "acknowledged")
    assert "<Klarname>Mühle &amp; Söhne</Klarname>".encode() in market.inbox[NB][0]
    assert (only(market[NB]).location, only(market[NB]).waiting) == (RESOURCE, None)
    for partner in (NB, EIV):
        with pytest.raises(Refusal, match="not_allowed"):
            market[DP].call(held.id, "forward", {"partner": partner, "role": "A18"})


def test_stammdaten_need_their_lead_time(play):
    """6 January is a holiday, so the fifth Werktag after the 4th is the 12th, and the tenth the 19th."""
    market = play(DP, stammdaten_werktage_by_type={"Z03": 10})
    cases = [
        ("Z02", "2027-01-11T22:59:59Z", "A02 Z18"),
        ("Z02", "2027-01-11T23:00:00Z", "A01"),
        ("Z03", "2027-01-17T23:00:00Z", "A02 Z18"),
        ("Z03", "2027-01-18T23:00:00Z", "A01"),
        ("Z02", "2029-01-03T23:00:00Z", "A01"),
        ("Z02", "2029-01-04T23:00:00Z", "A02 Z18"),
    ]

    for number, (code, day, _) in enumerate(cases):
        market[DP].receive(stammdaten(day, f"SD-{number}", type=code))

    assert codes(market.inbox[EIV]) == [each[2] for each in cases]
    body = {"type": "Z02", "receiver_role": "A18", "gueltig_ab": "2027-01-11T00:00:00+01:00"}
    with pytest.raises(Refusal, match="2027-01-12 at the earliest"):
        market[DP].start("redispatch-stammdaten-sender", NB, body)


def test_every_type_is_sent_replaced_and_forwarded(play):
    types = sorted(BY_TYPE.keys() - {"A41"})
    single = ("Z02", "Z03", "Z04", "Z14", "A60", "Z15")
    market = play(NB, DP, forward=[{"types": types, "party": DP, "to": LF, "role": "Z01"}])
    senders = {code: each.name for each in FAMILY.workflows for code in getattr(each, "codes", ())}

    for code in types:
        typed = {"period": PERIOD, "gueltig_ab": "2027-02-01T00:00:00+01:00"}
        body = {name: value for name, value in typed.items() if name in BY_TYPE[code].names}
        body |= order() if code in ("A96", "A42") else {"content": [{"name": "Rest", "text": code}]}
        process = market[NB].start(senders[code], DP, body | {"type": code, "id": "SAME"})
        if code in single:
            with pytest.raises(Refusal, match="has no versions; send a new document"):
                market[NB].call(process, "replace", body)
        else:
            market[NB].call(process, "replace", body)

    sent = [(code, version) for code in types for version in (1, 2) if version == 1 or code not in single]
    assert [(each.type, each.version) for each in documents(market.inbox[LF])] == sent
    assert [each.status for each in market[NB].processes()] == ["acknowledged"] * len(types)
    assert codes(market.inbox[NB]) == ["A01"] * len(sent)


@pytest.mark.parametrize(("day", "late"), [("2027-02-15 23:59", False), ("2027-02-16 00:00", True)])
def test_a_kostenblatt_is_late_after_the_15th_of_the_next_month(play, day, late):
    market = play(EIV, NB)
    market.advance(berlin(day))

    market[EIV].start("redispatch-kostenblatt-sender", NB, {"period": PERIOD})

    assert [each["late"] for each in events(market[NB], only(market[NB]).id, "document_received")] == [late]


def test_given_plays_a_workflow_that_sends_xml():
    (
        given(ORDERING)
        .when(msgspec.convert(order(sender_role="A18", receiver_role="A27"), Draft))
        .then(DocumentSent, ResponseDue(berlin("2027-01-04 10:05")), sends=["A96"])
        .when_clock_reaches(berlin("2027-01-04 10:06"))
        .then(StatusChanged("overdue"))
    )


def test_the_catalogue_lists_them_and_refuses_a_deadline_that_needs_the_watermark():
    twin = type("Twin", (FAMILY.workflows[1],), {"name": "twin", "deadlines": (Deadline("consent"),)})

    assert [each.name for each in FAMILY.workflows if each.name not in makoflow("workflows")[1]] == []
    with pytest.raises(SetupError, match=r"must be by_clock.*document type A96 is declared twice"):
        Catalogue([FAMILY, Family(name="other", workflows=[twin])])
