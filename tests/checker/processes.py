"""Each process's events: their sequence, their order in time, and where they leave it."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from sys import intern

from tests.checker.evidence import Finding, instant, micros
from tests.checker.wire import is_business

ESCALATIONS = ("antwort", "storno", "frist", "nomres", "allocation")
"""Any other deadline may consent, impose or fail."""
GRACE = timedelta(seconds=30)
"""Deadlines trail the clock by the watermark."""
_INPUTS = ("call", "interchange", "document")
_ONE_SIDED = ("Lapsed", "Moved", "Failed", "Refused", "Ignored")
"""After one of these, the two sides may differ."""


@dataclass(slots=True)
class Process:
    opened: int | None = None
    """The receipt of the message or call that opened it."""
    sequence: int = 0
    heard: int = 0
    """The sequence of the last event that no deadline has caused."""
    status: str = ""
    at: int = 0
    due: int | None = None
    silent_since: int | None = None
    silent_status: str | None = None
    """The status that silence has brought about."""


class Processes:
    """`phases` gets those whose partner is one of `parties`, with None where the sides may differ."""

    def __init__(self, parties, phases):
        self.by_name, self.received, self.sent, self.calls = {}, Counter(), Counter(), set()
        self._parties, self._phases = parties, phases
        # Hashes of 64 bits, of which a million collide in one of 30 million runs.
        self._known = set()

    def replay(self, topics):
        for record in topics.read("events"):
            schema = topics.schema(value := topics.value(record.value, record.headers))
            (event, body), name = schema.split(value), record.key.decode()
            party, partner, _ = name.split(".", 2)
            source, _, cause = event["cause"].partition(" ")
            if (process := self.by_name.get(name)) is None:
                process = self.by_name[name] = Process(event["at"] if source in _INPUTS else None)
            yield from self._faults(name, process, event, source, (schema.kind, body))
            if source == "call":
                self.calls.add(cause)
            elif source == "deadline" and cause not in ESCALATIONS:
                if event["at"] > (process.silent_since or 0):
                    process.silent_since, process.silent_status = event["at"], None
                if schema.has_phase and event["status"] != process.status:
                    process.silent_status = event["status"]
            if received := event["received"]:
                self.received[partner, party, cause, received.partition(" ")[0]] += 1
            for each in filter(is_business, event["sent"]):
                self.sent[party, partner, each] += 1
            process.sequence, process.status = event["sequence"], intern(event["status"])
            process.heard = process.heard if source == "deadline" else process.sequence
            process.at, process.due = event["at"], event["due"]
            if partner in self._parties:
                if schema.kind in _ONE_SIDED:
                    self._phases[name] = None
                elif schema.has_phase and self._phases.get(name, True):
                    self._phases[name] = schema.read(value)["body"]["phase"] or self._phases.get(name, "new")

    def _faults(self, name, process, event, source, content):
        cause, at, sequence = event["cause"], event["at"], event["sequence"]
        if sequence != process.sequence + 1:
            fault = "doubled" if sequence <= process.sequence else "lost"
            yield Finding(fault, f"{name} has the event {sequence} after {process.sequence}")
        if source in _INPUTS:
            if process.silent_since and at <= process.silent_since:
                yield Finding("late", f"{name} took silence for an answer, but {cause} was in time")
            if process.due and process.at <= process.due < at:
                yield Finding(
                    "late", f"{cause} has overtaken the deadline of {name} at {instant(process.due)}"
                )
        elif source != "deadline":
            return
        # Any other event may set a deadline anew, even for the same time.
        firing = source == "deadline" and (at, process.heard)
        if (mark := hash((name, cause, content, firing))) in self._known:
            yield Finding("doubled", f"{name} has {content[0]} twice from {cause}")
        self._known.add(mark)

    def at_rest(self, site, now):
        limit = micros(now - GRACE)
        for name, process in self.by_name.items():
            if process.due and process.due < limit:
                yield Finding("late", f"the deadline of {name} at {instant(process.due)} has not fired")
            if (shown := site.listed.get(name)) != (process.status, process.sequence):
                yield Finding("wrong", f"{name} is {process.status} at {process.sequence}, but shows {shown}")
        for name in site.listed:
            if name not in self.by_name:
                yield Finding("wrong", f"{name} is shown, and has no events")
        yield from (Finding("wrong", f"{name}: {text}") for name, text in site.faults.items())


def disagreements(phases):
    for name, ours in phases.items():
        party, partner, issuer, rest = name.split(".", 3)
        other = f"{partner}.{party}.partner.{rest}"
        # An IFTSTA's Vorgänge have no numbers, so its receiver counts them.
        theirs = phases.get(other) or phases.get(f"{other}-1")
        if issuer == "own" and ours and theirs and ours != theirs:
            yield Finding("wrong", f"{name} is {ours}, and its partner takes it for {theirs}")
