"""One small run passes, and each way of spoiling what was seen of it is found."""

import re
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest

from makoflow.catalogue import Catalogue
from makoflow.streams.broker import read_topic
from makoflow.testing import Market, berlin
from tests.chaos.family import OFFERS, Offer
from tests.checker import Site, check
from tests.checker.processes import disagreements
from tests.samples import CONFIRM, LF, MALO, NB, OTHER_LF, anmeldung, anmeldungen, interchange

TOPICS = ("schemas", "blobs", "inbound", "inbound-bulk", "events", "outcomes", "dead-letters")
FIRST = f"{NB}.{LF}.partner.vorgang.V1"
STORNO = "IDE+24+S1'STS+7++E05'RFF+Z13:55022'RFF+ACW:NONE'"


class Seen:
    def __init__(self, market, stored):
        erp = market[NB]
        self.now, self.codec = market.now, erp.cluster.codec
        self.topics = {topic: list(read_topic(erp.cluster.broker, topic)) for topic in TOPICS}
        names = {each.key.decode() for each in self.topics["events"]}
        self.site = Site(
            None,
            stored=list(stored),
            calls={each.key.decode() for each in self.topics["outcomes"]},
            sent=[data for inbox in market.inbox.values() for data in inbox],
            listed={name: (erp.process(name).status, len(erp.timeline(name))) for name in names},
        )

    def findings(self, *others, topics=None, days=0, **changes):
        site = replace(self.site, read=(self.topics | (topics or {})).get, **changes)
        found = check([site, *others], self.now + timedelta(days=days))
        return "\n".join(f"{each.kind}: {each.text}" for each in found)

    def changed(self, topic, change, only=None):
        """`change` gives the fields of a record that are to be different."""
        replaced, records = msgspec.structs.replace, []
        for record in only or self.topics[topic]:
            value = self.codec.decode(record.value)
            records.append(replaced(record, value=self.codec.encode(replaced(value, **change(value) or {}))))
        return {topic: records}


@pytest.fixture(scope="module")
def stages():
    """A sound run, then with a message out of turn, and then with a refusal of one that opens a process."""
    families = [Catalogue.installed().families["gpke"], OFFERS]
    options = {"now": berlin("2027-01-04 10:00"), "outsiders": [LF, OTHER_LF], "families": families}
    with closing(Market({NB: ["NB"]}, **options)) as market:
        erp, stored, stages = market[NB], [], []

        def receive(reference, body, **options):
            stored.append(interchange(reference, body, **options))
            erp.receive(stored[-1])
            market.advance(timedelta(seconds=30))
            stages.append(Seen(market, stored))

        offer = erp.start("offering", LF, Offer(1))
        market.advance(timedelta(seconds=30))
        erp.call(offer, "object", key="objection")
        receive("R1", anmeldungen("V1", "V2"))
        erp.call(FIRST, "confirm", CONFIRM)
        erp.submit("lieferbeginn-nb", "confirm", FIRST, msgspec.to_builtins(CONFIRM), "again")
        receive("R2", anmeldungen("V3"))
        receive("R3", STORNO)
        receive("R4", anmeldung("V4", MALO[:-1] + "0"))
        return stages[1:]


@pytest.fixture
def seen(stages):
    return stages[0]


def test_a_sound_run_passes_also_with_resends(seen):
    assert seen.findings() == seen.findings(sent=seen.site.sent * 2) == ""


def test_a_message_out_of_turn_may_be_refused_but_not_without_its_letter(stages):
    assert [stages[1].codec.decode(each.value).code for each in stages[1].topics["dead-letters"]] == [
        "process_unknown"
    ]
    assert stages[1].findings() == ""
    assert re.match("lost: .*'R3'.* was refused", stages[1].findings(topics={"dead-letters": []}))


def test_any_other_refusal_is_found(stages):
    assert re.fullmatch("wrong: .* message_invalid: .*\nlost: .*'R4'.* was refused.*", stages[2].findings())


def test_a_refused_call_is_found_unless_it_is_excused(seen):
    assert seen.findings(excuses={"not_allowed"}) == ""
    assert seen.findings(excuses=()).startswith("wrong: the valid call default/again was refused")


def test_each_missing_or_repeated_event_is_found(seen):
    events = seen.topics["events"]
    for n in range(len(events)):
        assert seen.findings(topics={"events": events[:n] + events[n + 1 :]})
        assert "doubled" in seen.findings(topics={"events": events[: n + 1] + events[n:]})


def test_each_interchange_that_is_not_sent_or_is_sent_under_two_references_is_found(seen):
    sent = seen.site.sent
    assert {b"APERAK", b"UTILMD"} == {re.search(rb"UNH\+1\+(\w+)", each)[1] for each in sent}
    for n, data in enumerate(sent):
        again = data.replace(re.search(rb"UNZ\+\d+\+(\w+)", data)[1], b"OTHER")
        assert seen.findings(sent=sent[:n] + sent[n + 1 :]).startswith("lost")
        assert seen.findings(sent=[*sent, again]).startswith("doubled")
        assert "two contents" in seen.findings(sent=[*sent, data + b"\n"])


def test_what_was_acknowledged_must_be_stored_and_have_an_outcome(seen):
    assert "is not stored" in seen.findings(topics={"inbound": []})
    assert seen.findings(calls={"default/other"}).startswith("lost: the call default/other")


def test_what_was_sent_to_another_site_must_have_been_acknowledged_by_it(seen):
    other = Site(defaultdict(list).__getitem__, sent=[interchange("R9", "", LF, OTHER_LF)])

    assert seen.findings(other).count("was given up") == len(seen.site.sent)


def test_a_punctual_answer_after_silence_is_found(seen):
    earlier = {"at": berlin("2027-01-04 10:00")}
    events = seen.changed("events", lambda each: each.cause == "call objection" and earlier)

    assert re.fullmatch("late: .* call objection was in time", seen.findings(topics=events))


def test_a_punctual_call_that_has_not_found_its_process_before_silence_counted_is_found(seen):
    earlier, refusal = {"at": berlin("2027-01-04 10:00")}, {"code": "process_unknown"}
    calls = [each for each in seen.topics["inbound"] if each.key == b"default/objection"]
    topics = {
        "events": [each for each in seen.topics["events"] if b"call objection" not in each.value],
        **seen.changed("outcomes", lambda each: each.status == "objected-late" and refusal),
    }
    assert "late:" not in seen.findings(topics=topics)

    topics |= seen.changed("inbound", lambda _: earlier, calls)

    assert "default/objection was in time" in seen.findings(topics=topics)


def test_two_sides_in_different_phases_are_found_unless_one_is_excused():
    ours, theirs = f"{LF}.{NB}.own.vorgang.V1", FIRST

    assert [each.kind for each in disagreements({ours: "accepted", theirs: "rejected"})] == ["wrong"]
    assert list(disagreements({ours: "accepted", theirs: None})) == []


def test_a_deadline_that_is_overtaken_or_does_not_fire_is_found(seen):
    later = {"cause": "call late", "at": seen.now}
    events = seen.changed("events", lambda each: each.cause == "deadline timer" and later)
    assert seen.findings(topics=events).startswith("late: call late has overtaken")
    assert "has not fired" in seen.findings(days=30)


def test_a_deadline_that_fires_twice_is_found_though_the_sequence_is_whole(seen):
    (fired,) = (each for each in seen.topics["events"] if b"deadline timer" in each.value)
    again = seen.changed("events", lambda each: {"sequence": each.sequence + 1}, [fired])["events"]
    events = seen.topics["events"][: seen.topics["events"].index(fired) + 1] + again

    assert "twice from deadline timer" in seen.findings(topics={"events": events})


def test_a_read_model_or_a_fold_that_differs_is_found(seen):
    for changes in ({FIRST: ("other", 1)}, {"stranger": ("open", 1)}):
        assert seen.findings(listed=seen.site.listed | changes).startswith("wrong")
    assert seen.findings(faults={FIRST: "another state"}) == f"wrong: {FIRST}: another state"


def test_it_imports_nothing_of_makoflow():
    sources = [each for each in Path(__file__).parent.glob("*.py") if each != Path(__file__)]
    imported = {
        name for each in sources for name in re.findall(r"(?m)^\s*(?:from|import) (\S+)", each.read_text())
    }

    assert "fastavro" in imported
    assert not [each for each in imported if re.match(r"makoflow|tests(?!\.checker)", each)]
