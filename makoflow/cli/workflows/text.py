"""The list of workflows, and one in full, for a terminal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from textwrap import fill

from makoflow.catalogue import AnyWorkflow
from makoflow.domains.shapes.chart import OWED, Step
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.play import SEND, WAIVE
from makoflow.domains.shapes.sides import RowWorkflow
from makoflow.manual.entries import CallMessage, Field, Summary, Workflow
from makoflow.manual.summary import SHAPES, pids_of, purpose, role_of, silence
from makoflow.workflow import START

_WIDTH = 110
_NOTES = {
    SEND: f"Sends what another process has left owed. Its fields are those of `{START}`.",
    WAIVE: "Drops what another process has left owed.",
}


def listing(summaries: Sequence[Summary]) -> Iterator[str]:
    for family, members in groupby(summaries, lambda each: each.family):
        yield f"{family}:"
        for each in members:
            shape = f"shape {each.shape}" if each.shape else None
            yield f"  {each.name}  ({', '.join(filter(None, [_who(each), shape]))})"
            parts = (("sends", each.sends), ("receives", each.receives), ("calls", each.calls))
            if text := "; ".join(f"{what} {' '.join(names)}" for what, names in parts if names):
                yield _wrapped(text, 6)
        yield ""
    yield f"{len(summaries)} workflows, {len({pid for each in summaries for pid in each.pids})} PIDs"


def _who(summary: Summary) -> str:
    return f"{'/'.join(summary.roles)}, {' and '.join(map(str.title, summary.sparten))}"


def in_full(workflow: AnyWorkflow, summary: Workflow) -> Iterator[str]:
    calls = summary.messages
    yield f"{summary.name}  ({summary.family}; {_who(summary)})"
    is_row = issubclass(workflow, RowWorkflow)
    if issubclass(workflow, RowWorkflow):
        yield from _row(workflow)
    else:
        if issubclass(workflow, Described):
            yield fill(purpose(workflow), _WIDTH)
        for verb, pids in (("Sends", summary.sends), ("Receives", summary.receives)):
            if pids:
                yield _wrapped(f"{verb} {' '.join(pids)}", 0)
    for name, messages in calls.items():
        path = name if name == START else f"ID/{name}"
        yield from ("", f"Call {name}: POST /v1/workflows/{summary.name}/{path}")
        if is_row and name in _NOTES and START in calls:
            yield f"  {_NOTES[name]}"
            continue
        if name == START or name in workflow.addressed:
            yield "  Also takes partner*" + ", party" * (name == START)
        for message in messages:
            needs_pid = bool(messages[1:]) and "pid" in workflow.calls[name].__struct_fields__
            yield from _message(message, needs_pid)
    if calls:
        yield ""
        yield "* is always in the message. What the process knows or can work out is filled in."
        yield "The AHB's conditions may require more. /openapi.json has each field's type."


def _row(workflow: type[RowWorkflow]) -> Iterator[str]:
    row, side = workflow.row, workflow.side
    yield f"Shape {row.shape}: {SHAPES.get(row.shape, 'its own')}"
    yield from (f"The other side: {row.workflow(0 if side else 1)}", "", "Steps:")
    alike = defaultdict(list)
    for step in row.steps:
        alike[step.by, step.name, _phases(step, row.labels[side])].append(step)
    width = max(len(step.name) for step in row.steps)
    for (by, name, phases), steps in alike.items():
        verb = "sends   " if by == side else "receives"
        yield _wrapped(f"{name:{width}}  {verb} {' '.join(pids_of(steps))}  {phases}", 2)
    if row.lead:
        yield "  The first message has a lead time, which is checked before it is sent."
    if row.waits:
        yield from ("", "Fristen:")
    for phase, wait in row.waits.items():
        whose = "our" if wait.of == side else "the partner's"
        yield f"  {row.labels[side].get(phase, phase)}: {whose} turn ({role_of(row, wait.of)})"
        yield _wrapped(f"Frist: {wait.frist.text}", 4)
        yield _wrapped(f"Silence ({wait.lapse}): {silence(wait)}", 4)


def _phases(step: Step, labels: Mapping[str, str]) -> str:
    before = ", ".join(labels.get(each, each) for each in step.at if each != OWED) or "any status"
    return f"{before} -> {labels.get(step.to, step.to)}" if step.to else f"{before}, which stays"


def _message(message: CallMessage, needs_pid: bool) -> Iterator[str]:
    if message.pid:
        yield f"  PID {message.pid}" + f', with "pid": {message.pid}' * needs_pid
    for tree, codes in message.codes.items():
        yield _wrapped(f"Codes of {tree}: {' '.join(codes) or 'not checked'}", 4)
    yield _wrapped(f"Fields: {', '.join(map(_field, message.fields)) or 'none'}", 4)


def _field(field: Field) -> str:
    return field.name + "*" * field.required + (f" ({' '.join(field.codes)})" if field.codes else "")


def _wrapped(text: str, indent: int) -> str:
    return fill(
        text,
        _WIDTH,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent + 2),
        break_on_hyphens=False,
    )
