"""docs/processes.md. Rows whose diagrams would differ only in roles and PIDs share one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from makoflow.catalogue import Catalogue
from makoflow.domains.shapes.chart import NEW, OWED, Row, Step
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.sides import RowWorkflow
from makoflow.manual.entries import Summary
from makoflow.manual.summary import SHAPES, pids_of, purpose, role_of, silence, summary

_INTRODUCTION = """\
# Processes

`make docs` generates this page from the code, with `makoflow workflows --markdown`.

A process has two workflows, one for each side. The initiator's comes first. `makoflow workflows NAME`
shows a workflow's calls with their answer codes and fields, and [the API](api.md) how to make them.

A diagram's boxes are the phases of the exchange, and each arrow is a message, named after its sender's call.
An arrow back to its own box leaves the phase alone. Processes that run alike share a diagram. A Frist in
backticks is a setting or a field of the message. Where no Frist is known, the process becomes overdue after
`reminder_werktage`, and silence decides nothing. A workflow that is written as code has a section to itself,
whose boxes are its statuses.
"""


def page(catalogue: Catalogue) -> str:
    table, sections = ["| Family | Processes | PIDs |", "|---|---|---|"], []
    for name, family in catalogue.families.items():
        rows = list(dict.fromkeys(each.row for each in family.workflows if issubclass(each, RowWorkflow)))
        coded = [each for each in family.workflows if issubclass(each, Described)]
        if not rows and not coded:
            continue
        pids = {pid for each in family.workflows for pid in summary(catalogue, each).pids if pid.isdigit()}
        table.append(f"| [{name}](#{name}) | {len(rows) + len(coded)} | {len(pids)} |")
        sections += ["", f"## {name}"]
        alike = defaultdict(list)
        for row in rows:
            alike[row.shape, *_diagram(row, in_general=True)].append(row)
        for group in alike.values():
            sections += _section(group)
        for each in coded:
            sections += _coded(each, summary(catalogue, each))
    return "\n".join([_INTRODUCTION, *table, *sections]) + "\n"


def _coded(workflow: type[Described], brief: Summary) -> Iterator[str]:
    """A workflow that is no row has a section to itself."""
    shape = f"Shape {brief.shape}: {SHAPES.get(brief.shape, 'its own')}." if brief.shape else None
    yield from ("", f"### {brief.name}", "", " ".join(filter(None, [shape, purpose(workflow)])))
    if workflow.moves:
        yield from ("", "```mermaid", "stateDiagram-v2", "  direction LR")
        yield from (f"  {_node(old)} --> {_node(new)}: {text}" for (old, new), text in workflow.moves.items())
        yield "```"
    cells = [f"`{brief.name}`", "/".join(brief.roles)]
    cells += [" ".join(each) or "none" for each in (brief.sends, brief.receives, brief.calls)]
    yield from ("", "| Workflow | Roles | Sends | Receives | Calls |", "|---|---|---|---|---|")
    yield f"| {' | '.join(cells)} |"


def _section(rows: Sequence[Row]) -> Iterator[str]:
    first, more = rows[0], len(rows) - 1
    yield from ("", f"### {first.name}" + f" and {more} more" * bool(more), "")
    yield f"Shape {first.shape}: {SHAPES.get(first.shape, 'its own')}."
    yield from ("", "```mermaid", "stateDiagram-v2", "  direction LR")
    yield from (f"  {line}" for line in _diagram(first, in_general=bool(more)))
    yield from ("```", "", "| Workflows | Roles | Messages | Frist | Silence |", "|---|---|---|---|---|")
    yield from (f"| {' | '.join(map('<br>'.join, _cells(row)))} |" for row in rows)


def _cells(row: Row) -> Iterator[list[str]]:
    yield [f"`{row.workflow(0)}`", f"`{row.workflow(1)}`"]
    sparten = " → ".join(dict.fromkeys(each.title() if each else "Strom or Gas" for each in row.sparten))
    yield [f"{role_of(row, 0)} → {role_of(row, 1)}", sparten]
    names = dict.fromkeys(step.name for step in row.steps)
    yield [f"{name} {' '.join(pids_of(step for step in row.steps if step.name == name))}" for name in names]
    phases = {phase: f"*{phase}:* " * (len(row.waits) > 1) for phase in row.waits}
    yield [phases[phase] + wait.frist.text for phase, wait in row.waits.items()] or ["none"]
    yield [phases[phase] + silence(wait) for phase, wait in row.waits.items()] or ["no answer is due"]


def _diagram(row: Row, *, in_general: bool) -> Iterator[str]:
    arrows: dict[tuple[str, str], dict[tuple[int, str], list[Step]]] = defaultdict(lambda: defaultdict(list))
    for step in row.steps:
        # The answer to a question beside the main line is drawn where the question may be asked.
        for phase in step.at or (row.step(step.quotes[1]).at if step.quotes else ()):
            if phase != OWED:
                arrows[phase, step.to or phase][step.by, step.name].append(step)
    labels = {
        ends: [
            f"{('initiator', 'answerer')[side]} {name}"
            if in_general
            else f"{role_of(row, side)} {name} {' '.join(pids_of(steps))}"
            for (side, name), steps in calls.items()
        ]
        for ends, calls in arrows.items()
    }
    for phase, wait in row.waits.items():
        if wait.to:
            labels.setdefault((phase, wait.to), []).append("silence")
    # Mermaid draws only one arrow from a box to itself, so each pair of boxes has one with all labels.
    for (before, after), texts in labels.items():
        yield f"{_node(before)} --> {_node(after)}: {'<br>'.join(texts)}"


def _node(phase: str) -> str:
    """Mermaid takes no hyphen in a state's name."""
    return "[*]" if phase == NEW else phase.replace("-", "_")
