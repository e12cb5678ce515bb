"""How a command finds its process: keys, fallbacks, the stock, and what comes back when it finds none."""

from datetime import timedelta
from typing import ClassVar

import pytest
from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats import Finding, InvalidMessage
from makoflow.process_ids import LOCATION, VORGANG, ProcessId
from makoflow.processors import routing
from makoflow.reports import Misdirected
from makoflow.routes import Check, Route
from makoflow.streams.task import Task
from makoflow.workflow import Family, NotAllowed, Workflow, record
from tests.sample_family import REPORT, SILENCE, Consent, Consented, Count, Heard, Report, Tally, report
from tests.samples import LF, MALO, NB, OTHER_LF, events, seen

PAST_WATERMARK, HOUR = timedelta(seconds=10), timedelta(hours=1)
STOCK = ProcessId.of_location(NB, MALO)
PLACES = "ABCDEF"
"""Enough of them that some hop crosses partitions."""


class Do(Struct, frozen=True):
    what: str = "nothing"
    target: str = ""


def saying(*texts, **route):
    return Route(message=REPORT, when=lambda message: message.text in texts, senders=("LF",), **route)


class Case(Workflow[Count, Do | Report | Consent, Heard | Consented]):
    """A report's text chooses its routes. "either" fits one with a key and one that opens."""

    name = "case"
    roles = ("NB",)
    initial = Count()
    receives = (
        saying("open", "either", check=lambda _, today: Check(location=MALO, since=today, assigned=False)),
        saying("either", "no", key=lambda message: message.place, kind="place"),
        saying("follow", key=lambda message: message.place, issuer="partner"),
        saying("answer", key=lambda message: message.place),
    )
    calls: ClassVar = {"start": Do, "do": Do}
    deadlines = (SILENCE,)
    apply = staticmethod(Tally.apply)

    @staticmethod
    def handle(state, command, context):
        match command:
            case Report(place, "open"):
                return record(Heard("open")).claim("place", place).wake(SILENCE, context.at + HOUR)
            case Report(_, "no"):
                return record(Heard("no")).cancel(SILENCE)
            case Report(_, text):
                return record(Heard(text))
            case Consent():
                return record(Consented())
            case Do("claim" | "seize" as how, place):
                return record(Heard(how)).claim("place", place, seize=how == "seize")
            case Do("release", place):
                return record(Heard("release")).release("place", place)
            case Do("number", number):
                return record(Heard("number")).claim(VORGANG, number, issuer="partner")
            case Do("toggle stock"):
                return record(Heard("toggle stock")).tell(STOCK, LOCATION, Consent())
            case Do("forbidden", ""):
                raise NotAllowed(command, state)
            case Do("faulty", ""):
                raise InvalidMessage("21033", [Finding("Z39", "no such code", "STS")])
            case Do(what, target) if target:
                return record(Heard("told")).tell(ProcessId.parse(target), None, Do(what))
        return record(Heard(command.what))

    @staticmethod
    def on_deadline(state, deadline):
        return Consent()


class Stock(Tally):
    """Knows its location after each odd command."""

    name = LOCATION

    @staticmethod
    def vouch(state, check, party, partner):
        return None if state.total % 2 else Finding("Z10", "unknown", "LOC")


CASES = Family(name="cases", workflows=[Case, Stock])


@pytest.fixture
def market(new_market):
    return new_market({NB: ["NB"]}, families=[CASES])


@pytest.fixture
def nb(market):
    return market[NB]


@pytest.fixture
def stocked(monkeypatch):
    monkeypatch.setattr(routing, "stocked_kinds", lambda task, party: ["malo"])


def start(nb, *do):
    return nb.start("case", LF, Do(*do))


def opened_by(reference):
    return str(ProcessId(NB, LF, "partner", VORGANG, f"D{reference}-1"))


def heard(nb, process):
    return [entry.data["text"] for entry in nb.timeline(process) if entry.event == "heard"]


def answers(market, receiver=LF):
    return [kind for kind, _ in seen(market, receiver)]


def codes(nb):
    return [letter.code for letter in nb.dead_letters()]


def resent(data, reference):
    """The same Vorgang in a new interchange."""
    return data.replace(b"+R1'", b"+%s'" % reference.encode())


def behind_a_backlog(market, *interchanges):
    market[NB].paused.add("workflows")
    for data in interchanges:
        market[NB].receive(data)
    market.advance(2 * HOUR)
    market[NB].paused.clear()
    market.settle()


def test_a_message_whose_key_leads_nowhere_opens_a_process_once_the_watermark_has_passed(market, nb):
    nb.receive(report("R1", "P", "either"))
    assert (nb.processes(), answers(market)) == ([], [])
    nb.restart()

    market.advance(PAST_WATERMARK)

    assert (heard(nb, opened_by("R1")), answers(market), codes(nb)) == (["either"], ["312"], [])


def test_a_message_that_overtook_its_key_does_not_fall_back(market, nb):
    nb.receive(report("R1", "P", "either"))

    holder = start(nb, "claim", "P")
    market.advance(PAST_WATERMARK)

    assert (heard(nb, holder), len(nb.processes()), answers(market)) == (["claim", "either"], 1, ["312"])


def test_the_repeat_of_a_message_that_fell_back_does_not_reach_the_keys_later_holder(market, nb):
    nb.receive(data := report("R1", "P", "either"))
    market.advance(PAST_WATERMARK)
    holder = start(nb, "claim", "P")

    nb.receive(resent(data, "R2"))

    assert (heard(nb, opened_by("R1")), heard(nb, holder)) == (["either"], ["claim"])
    assert (answers(market), codes(nb)) == (["312", "312"], [])


def test_the_repeat_of_a_forwarded_message_does_not_fall_back_after_the_release(market, nb):
    holder = start(nb, "claim", "P")
    nb.receive(data := report("R1", "P", "either"))
    nb.call(holder, "do", Do("release", "P"))

    nb.receive(resent(data, "R2"))
    market.advance(PAST_WATERMARK)

    assert (heard(nb, holder).count("either"), len(nb.processes()), answers(market)) == (1, 1, ["312"] * 2)


@pytest.mark.parametrize("checked", [False, True], ids=["directly", "by way of the location"])
@pytest.mark.parametrize("sliced", [False, True], ids=["at once", "in slices"])
def test_what_quotes_a_message_that_falls_back_is_not_refused_behind_a_backlog(
    request, market, nb, monkeypatch, checked, sliced
):
    if checked:
        request.getfixturevalue("stocked")
        start(nb, "toggle stock")
    if sliced:
        monkeypatch.setattr(Task, "out_of_time", lambda task: "state" in task.tables and bool(task.outputs))

    behind_a_backlog(
        market,
        *(report(place, place, "either") for place in PLACES),
        *(report(f"F{place}", f"D{place}-1", "follow") for place in PLACES),
    )

    assert ([heard(nb, opened_by(place)) for place in PLACES], codes(nb)) == ([["either", "follow"]] * 6, [])


@pytest.mark.usefixtures("stocked")
def test_silence_is_no_consent_while_an_objection_waits_for_a_process_that_the_stock_checks(market, nb):
    start(nb, "toggle stock")

    behind_a_backlog(market, *(report(text + each, each, text) for text in ("open", "no") for each in PLACES))

    logs = [events(nb, opened_by(f"open{place}")) for place in PLACES]
    assert ([(log.count("heard"), "consented" in log) for log in logs], codes(nb)) == ([(2, False)] * 6, [])


@pytest.mark.usefixtures("stocked")
@pytest.mark.parametrize("text", ["open", "either"], ids=["opening", "falling back"])
def test_the_stock_refuses_only_after_the_watermark_and_a_rerun_overrules_it(market, nb, text):
    nb.receive(report("R1", "P", text))
    assert answers(market) == []

    market.advance(PAST_WATERMARK)
    assert (answers(market), codes(nb), nb.processes()) == (["313 Z10"], ["not_in_stock"], [])
    nb.order(nb.dead_letters()[0], "rerun")

    assert (heard(nb, opened_by("R1")), answers(market)[1:], codes(nb)) == ([text], ["312"], [])


@pytest.mark.usefixtures("stocked")
def test_the_stock_has_no_say_in_a_message_that_its_key_takes(market, nb):
    holder = start(nb, "claim", "P")

    nb.receive(report("R1", "P", "either"))

    assert (heard(nb, holder), answers(market)) == (["claim", "either"], ["312"])


@pytest.mark.usefixtures("stocked")
def test_a_vorgang_that_overtook_its_location_passes_when_that_arrives(market, nb):
    nb.receive(report("R1", "P", "open"))
    nb.restart()

    start(nb, "toggle stock")
    assert answers(market) == ["312"]
    market.advance(PAST_WATERMARK)

    assert (heard(nb, opened_by("R1")), answers(market), codes(nb)) == (["open"], ["312"], [])


@pytest.mark.usefixtures("stocked")
def test_the_stock_does_not_refuse_the_repeat_of_what_it_has_let_in(market, nb):
    start(nb, "toggle stock")
    nb.receive(data := report("R1", "P", "open"))
    start(nb, "toggle stock")

    nb.receive(resent(data, "R2"))
    nb.receive(report("R3", "Q", "open"))
    market.advance(PAST_WATERMARK)

    assert (heard(nb, opened_by("R1")), sorted(answers(market))) == (["open"], ["312", "312", "313 Z10"])


def test_a_seized_key_leads_to_its_new_holder_whatever_the_old_one_releases(nb):
    old, new = start(nb, "claim", "P"), start(nb, "seize", "P")
    nb.call(old, "do", Do("release", "P"))

    nb.receive(report("R1", "P", "no"))

    assert (heard(nb, old), heard(nb, new)) == (["claim", "release"], ["seize", "no"])
    assert "key_taken" not in events(nb, old) + events(nb, new)


def test_a_claimed_number_of_the_partner_leads_to_its_holder_and_opens_nothing(market, nb):
    holder = start(nb, "number", "DR2-1")

    nb.receive(report("R1", "DR2-1", "follow"))
    nb.receive(report("R2", "P", "open"))

    assert (heard(nb, holder), len(nb.processes())) == (["number", "follow"], 1)
    assert (answers(market), codes(nb)) == (["312", "313 Z21"], ["reference_reused"])


def test_a_number_that_has_opened_a_process_cannot_be_claimed(nb):
    nb.receive(report("R1", "P", "open"))

    claimant = start(nb, "number", "DR1-1")
    nb.receive(report("R2", "DR1-1", "follow"))

    assert (nb.timeline(claimant)[-1].event, nb.timeline(claimant)[-1].data["holder"]) == (
        "key_taken",
        opened_by("R1"),
    )
    assert heard(nb, opened_by("R1")) == ["open", "follow"]


def test_what_is_told_to_nobody_comes_back_once_the_watermark_has_passed(market, nb):
    teller = start(nb, "hello", opened_by("R1"))
    assert events(nb, teller) == ["heard"]

    market.advance(PAST_WATERMARK)

    last = nb.timeline(teller)[-1]
    assert (last.event, last.data, codes(nb)) == ("unreachable", {"process": opened_by("R1")}, [])


@pytest.mark.parametrize(("what", "letters"), [("forbidden", []), ("faulty", ["message_invalid"])])
def test_what_a_process_refuses_to_be_told_comes_back_and_holds_nothing_up(nb, what, letters):
    """A partner chooses whom we tell, as by the invoice numbers in a REMADV."""
    target = start(nb)

    teller = start(nb, what, target)
    nb.call(target, "do", Do("still runs"))

    assert (events(nb, teller), codes(nb)) == (["heard", "unreachable"], letters)
    assert heard(nb, target) == ["nothing", "still runs"]


def test_a_command_that_is_not_the_targets_comes_back(nb):
    start(nb, "toggle stock")

    assert (events(nb, start(nb, "hello", str(STOCK))), codes(nb)) == (["heard", "unreachable"], [])


def test_a_strangers_answer_is_refused_shows_once_in_the_timeline_and_holds_nothing_up(market, nb):
    process = nb.process(start(nb))
    data = report("R1", process.reference, "answer")

    nb.receive(data.replace(LF.encode(), OTHER_LF.encode()))
    market.advance(PAST_WATERMARK)
    nb.order(nb.dead_letters()[0], "rerun")
    nb.receive(data)

    noted = [Misdirected(**entry.data) for entry in nb.timeline(process.id) if entry.event == "misdirected"]
    assert (noted, answers(market, OTHER_LF)) == ([Misdirected("21033", OTHER_LF)], ["313 Z33"])
    assert (heard(nb, process.id), answers(market)) == (["nothing", "answer"], ["312"])


@pytest.mark.parametrize("partner", [int(OTHER_LF), 0, 16**11 - 1])
def test_a_number_that_only_looks_like_ours_is_refused_and_opens_nothing(market, nb, partner):
    nb.receive(report("R1", f"{'0' * 20}M{partner:011X}", "answer"))
    market.advance(PAST_WATERMARK)

    assert (answers(market), codes(nb), nb.processes()) == (["313 Z33"], ["process_unknown"], [])


@pytest.mark.parametrize(("roles", "answer"), [(["MSB"], "313 Z37"), (["MSB", "LF"], "312"), ([], "312")])
def test_a_partner_with_configured_roles_needs_one_that_sends_the_pid(new_market, roles, answer):
    partner = {"mp_id": LF, "url": "http://market.invalid", "roles": roles}
    market = new_market({NB: ["NB"]}, families=[CASES], config={"partner": [partner]})

    market[NB].receive(report("R1", "P", "open"))

    assert answers(market) == [answer]


def test_a_form_that_no_route_takes_is_refused(market, nb):
    nb.receive(report("R1", "P", "other"))

    assert (answers(market), codes(nb)) == (["313 Z31"], ["role_missing"])


class Rest(Case):
    name = "rest"
    receives = (Route(message=REPORT),)


def test_a_route_with_a_condition_goes_before_one_without(new_market):
    nb = new_market({NB: ["NB"]}, families=[replace(CASES, workflows=[Rest, Case, Stock])])[NB]

    for reference, text in (("R1", "open"), ("R2", "other")):
        nb.receive(report(reference, "P", text))

    assert [nb.process(opened_by(each)).workflow for each in ("R1", "R2")] == ["case", "rest"]
