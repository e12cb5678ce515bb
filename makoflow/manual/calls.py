"""What the ERP may put into a call: its answer codes, and its fields by the AHB."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any, get_type_hints

import msgspec
from msgspec import Struct

from makoflow.catalogue import AnyWorkflow
from makoflow.domains.answer_codes import TREES, trees_of
from makoflow.domains.shapes.chart import Step
from makoflow.domains.shapes.drafts import codes_of, of_sparte, trees_for
from makoflow.domains.shapes.play import SEND
from makoflow.domains.shapes.records import Progress
from makoflow.domains.shapes.sides import RowWorkflow
from makoflow.errors import SetupError
from makoflow.formats import Finding
from makoflow.formats.completion import slots
from makoflow.formats.messages import Mscons
from makoflow.formats.rules import packs
from makoflow.formats.rules.model import Guide
from makoflow.formats.usage import Usage
from makoflow.formats.vocabulary import OnePid
from makoflow.fristen import Calendar, berlin_day
from makoflow.manual import examples
from makoflow.manual.entries import CallMessage, Field, Meaning
from makoflow.manual.rehearsal import Rehearsal
from makoflow.workflow import START, Context

_CODED = ("code", "tree")


class Calls:
    """By the rules that are in force `now`."""

    def __init__(self, settings: type[Struct] | None, now: datetime) -> None:
        self._settings = settings
        self._now = now

    def guide(self, format: str) -> Guide:
        if (entry := packs.installed().in_force(format, berlin_day(self._now))) is None:
            raise SetupError("rules_missing", f"there are no rules for {format}; run `makoflow rules import`")
        return entry.guide()

    def faults(self, party: str, partner: str, message: Struct) -> list[Finding]:
        """So a draft keeps all that the process knows, even what its code makes surplus."""
        return []

    def of(self, workflow: AnyWorkflow) -> dict[str, list[CallMessage]]:
        messages = self._of_steps(workflow) if issubclass(workflow, RowWorkflow) else {}
        return {name: messages.get(name) or [self._of_type(workflow, name)] for name in workflow.calls}

    def _of_type(self, workflow: AnyWorkflow, name: str) -> CallMessage:
        example = examples.of_type(workflow, name, self._context(workflow, workflow.sparten[0]))
        return CallMessage(pid=None, fields=_declared(workflow.calls[name]), example=example)

    def _of_steps(self, workflow: type[RowWorkflow]) -> dict[str, list[CallMessage]]:
        rehearsal = Rehearsal(workflow.row, self._context(workflow, workflow.sparten[0]))
        return {name: list(self._messages(workflow, name, rehearsal)) for name in workflow.calls}

    def _messages(
        self, workflow: type[RowWorkflow], name: str, rehearsal: Rehearsal
    ) -> Iterator[CallMessage]:
        wanted = workflow.side, START if name == SEND else name
        steps = {each.message.name: each for each in workflow.row.steps if (each.by, each.name) == wanted}
        for pid, step in steps.items():
            codes, example = self._codes(workflow, step), examples.of_step(rehearsal, step, name)
            if len(steps) > 1 and hasattr(step.body, "pid"):
                example = {"pid": step.message.pid} | example
            meanings = {tree: {code: _meaning(tree, code) for code in codes[tree]} for tree in codes}
            fields = self._fields(step, codes)
            yield CallMessage(pid=pid, codes=codes, meanings=meanings, fields=fields, example=example)

    def _context(self, workflow: AnyWorkflow, sparte: Any) -> Context:
        return Context(
            at=self._now,
            process="",
            party="",
            partner="",
            calendar=Calendar(),
            settings=self._settings and self._settings(),
            rules=self,
            sparte=sparte,
            roles=workflow.roles,
        )

    def _codes(self, workflow: type[RowWorkflow], step: Step) -> dict[str, list[str]]:
        if step.takes and step.verdict != "no":
            return {}
        trees = dict.fromkeys(
            tree for sparte in workflow.sparten for tree in self._trees(workflow, step, sparte)
        )
        # A body of its own may take fewer codes than the trees have.
        taken = getattr(step.takes, "codes", None)
        return {
            tree: sorted(code for code in codes_of(tree, step.verdict) if taken is None or code in taken)
            for tree in trees
            if codes_of(tree, step.verdict) or not codes_of(tree, None)
        }

    def _trees(self, workflow: type[RowWorkflow], step: Step, sparte: Any) -> Sequence[str]:
        """Those that a process may choose from before it knows anything."""
        play = workflow.play(workflow.row, workflow.side, Progress(), self._context(workflow, sparte))
        with suppress(KeyError):
            return trees_for(play, step)
        # The choice rests on a fact, such as which invoice it is.
        return of_sparte(play, trees_of(step.message.pid or 0))

    def _fields(self, step: Step, codes: Mapping[str, list[str]]) -> list[Field]:
        if step.takes or not isinstance(message := step.message, OnePid):
            return _declared(step.body)
        guide = self.guide(message.format)
        if message.name not in guide.cases:
            return []
        fields = dict(_by_the_ahb(message, guide))
        if codes:
            fields |= {
                name: Field(name, name == "code" and bool(step.verdict)) for name in _CODED if name in fields
            }
        fields["nummer"] = Field("nummer", False)
        given = {"pid", "datum", *step.defaults, *(step.quotes or ())[:1], *["nummer"] * (not step.opens)}
        return [fields[name] for name in message.struct.__struct_fields__ if name in fields.keys() - given]


_types_of: Callable[[type], dict[str, Any]] = cache(get_type_hints)


@cache
def _by_the_ahb(message: OnePid[Any], guide: Guide) -> Mapping[str, Field]:
    usage, types = Usage(message.vocabulary, guide, guide.cases[message.name]), _types_of(message.struct)
    nested = usage.nested | ({"lokationen": True} if message.struct is Mscons else {})
    fields = {name: Field(name, is_due) for name, is_due in nested.items()}
    for name, slot in slots(message.vocabulary, guide, message.name).items():
        if not usage.lacks(name):
            # A field of another type stands for its codes, and does not hold them.
            allowed = sorted(slot.codes) if types[name] == str | None else []
            fields[name] = Field(name, slot.always and name not in usage.shared, allowed)
    return fields


def _meaning(tree: str, code: str) -> Meaning:
    return "yes" if code in TREES[tree].yes else "no" if code in TREES[tree].no else "other"


def _declared(struct: type[Struct]) -> list[Field]:
    return [Field(each.encode_name, each.required) for each in msgspec.structs.fields(struct)]
