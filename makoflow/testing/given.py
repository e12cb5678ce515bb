"""Given, when, then for one workflow, on a clock that the test moves."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import zip_longest
from typing import Any, Self

from msgspec import Struct

from makoflow.catalogue import AnyWorkflow, Catalogue
from makoflow.errors import Refusal
from makoflow.formats.redispatch import Document, write_document
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator
from makoflow.fristen import BERLIN, Calendar, in_berlin
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.processors.sending import RulesAt, render
from makoflow.reports import Report
from makoflow.workflow import Context, Deadline, Family, status_of

_PROCESS = ProcessId("9900259000002", "9900357000003", "partner", VORGANG, "V1")
_GAS_PARTIES = ("9800505300009", "9800044300007")


def berlin(text: str) -> datetime:
    """`berlin("2027-01-05 10:00")`"""
    instant = datetime.fromisoformat(text)
    return in_berlin(instant if instant.tzinfo else instant.replace(tzinfo=BERLIN))


def given(
    workflow: AnyWorkflow | str,
    *events: Struct,
    settings: Struct | None = None,
    calendar: Calendar | None = None,
    family: Family | None = None,
) -> Scenario:
    """A process that has these events behind it. `family` is needed only if the workflow is not installed."""
    catalogue = Catalogue([family]) if family else Catalogue.installed()
    workflow = catalogue.workflows[workflow] if isinstance(workflow, str) else workflow
    family = catalogue.family_of.get(workflow.name)
    if settings is None and family and family.settings:
        settings = family.settings()
    return Scenario(workflow, events, settings, calendar or Calendar(), catalogue)


class Scenario:
    """Each `then` checks everything that happened since the previous one."""

    def __init__(
        self,
        workflow: AnyWorkflow,
        events: Sequence[Struct],
        settings: Struct | None,
        calendar: Calendar,
        catalogue: Catalogue,
    ) -> None:
        self.state = workflow.initial
        self.deadlines: dict[Deadline, datetime] = {}
        self._workflow = workflow
        self._settings = settings
        self._calendar = calendar
        self._catalogue = catalogue
        self._parties = _PROCESS[:2] if "strom" in workflow.sparten else _GAS_PARTIES
        self._sequence = len(events)
        self._now: datetime | None = None
        self._events: list[Struct] = []
        self._sent: list[Struct] = []
        self._refusal: Refusal | None = None
        for event in events:
            self.state = workflow.fold(self.state, event)

    def when(self, command: Struct, *, at: datetime | None = None) -> Self:
        """With `at`, the clock moves there first. Until then it shows Monday, 4 January 2027, 10:00."""
        self.when_clock_reaches(at := at or self._now or berlin("2027-01-04 10:00"))
        try:
            self._run(command, at)
        except Refusal as refusal:
            self._refusal = refusal
        return self

    def when_clock_reaches(self, time: datetime) -> Self:
        self._raise_refusal()
        if self._now and time < self._now:
            raise ValueError(f"the clock cannot go back from {self._now} to {time}")
        self._now = in_berlin(time)
        while passed := [(due, deadline) for deadline, due in self.deadlines.items() if due < time]:
            due, deadline = min(passed, key=lambda pair: (pair[0], pair[1].label))
            del self.deadlines[deadline]
            if (command := self._workflow.on_deadline(self.state, deadline)) is not None:
                self._run(command, due)
        return self

    def _run(self, command: Any, at: datetime) -> None:
        context = Context(
            at=at,
            process=str(_PROCESS),
            party=self._parties[0],
            partner=self._parties[1],
            calendar=self._calendar,
            settings=self._settings,
            rules=RulesAt(_validator(), self._catalogue, at),
            sparte=self._workflow.sparten[0],
            roles=self._workflow.roles,
            sequence=self._sequence,
        )
        decision = self._workflow.decide(self.state, command, context)
        for message in decision.messages:
            if isinstance(message, Document):
                write_document(message)
            else:
                declaration = self._catalogue.declaration(message)
                render(_validator(), *self._parties, declaration, message, at, "N1", _PROCESS.reference)
        self._sequence += len(decision.events)
        for event in decision.events:
            self.state = self._workflow.fold(self.state, event)
        for deadline, due in decision.deadlines:
            self.deadlines.pop(deadline, None)
            if due:
                self.deadlines[deadline] = due
        self._events += [event for event in decision.events if not isinstance(event, Report)]
        self._sent += decision.messages

    def then(
        self, *events: Struct | type, sends: Sequence[Struct | int | str] = (), status: str | None = None
    ) -> Self:
        """An event may be given by its class alone, a message by its PID, and XML by its type code."""
        self._raise_refusal()
        happened = zip_longest(self._events, events[: len(self._events)])
        _expect(
            "events",
            [type(each) if isinstance(like, type) else each for each, like in happened],
            list(events),
        )
        sent = zip_longest(self._sent, sends[: len(self._sent)])
        pids = [self._code(each) if isinstance(like, int | str) else each for each, like in sent]
        _expect("messages", pids, list(sends))
        if status:
            _expect("status", status_of(self.state), status)
        self._events, self._sent = [], []
        return self

    def _code(self, message: Struct) -> int | str | None:
        return message.type if isinstance(message, Document) else self._catalogue.declaration(message).pid

    def then_nothing(self) -> Self:
        return self.then()

    def then_refused(self, code: str) -> Self:
        refusal, self._refusal = self._refusal, None
        _expect("refusal", refusal and refusal.code, code)
        return self.then_nothing()

    def _raise_refusal(self) -> None:
        if self._refusal:
            raise AssertionError(f"the command was refused: {self._refusal}") from self._refusal


@cache
def _validator() -> Validator:
    return Validator(packs.installed())


def _expect(what: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"{what}:\n  expected {expected!r}\n  but got  {actual!r}")
