"""A workflow in brief, and the words for a row's parts."""

from collections.abc import Iterable
from inspect import getdoc

from makoflow.catalogue import AnyWorkflow, Catalogue
from makoflow.domains.shapes.chart import Row, Step, Wait
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.sides import RowWorkflow
from makoflow.manual.entries import Summary
from makoflow.routes import Route

SHAPES = {
    "A": "request and answer",
    "A+": "request, answer and a report of the execution",
    "B": "notice",
    "C": "change and feedback",
    "D": "request, offer and order",
    "D+": "request, offer, order and a report of the execution",
    "E": "invoice",
    "F": "request and answer, with a third party in between",
    "G": "versions under one key, each with its own status",
    "H": "a list, answered by a refusal or by its differences",
    "K": "a document and its acknowledgement",
}


def summary(catalogue: Catalogue, workflow: AnyWorkflow) -> Summary:
    sends, receives, shape = [], [Route.of(each).message for each in workflow.receives], None
    if issubclass(workflow, RowWorkflow):
        sends = [step.message for step in workflow.row.steps if step.by == workflow.side]
        receives = [step.message for step in workflow.row.steps if step.by != workflow.side]
        shape = workflow.row.shape
    elif issubclass(workflow, Described):
        sends, shape = list(workflow.sends), workflow.shape
    return Summary(
        name=workflow.name,
        family=catalogue.family_of[workflow.name].name,
        pids=sorted({each.name for each in (*sends, *receives)}),
        sends=sorted({each.name for each in sends}),
        receives=sorted({each.name for each in receives}),
        roles=list(workflow.roles),
        sparten=list(workflow.sparten),
        shape=shape,
        calls=list(workflow.calls),
    )


def purpose(workflow: type[Described]) -> str:
    """The first paragraph of its docstring, or of its nearest base's."""
    return " ".join((getdoc(workflow) or "").partition("\n\n")[0].split())


def pids_of(steps: Iterable[Step]) -> list[str]:
    return list(dict.fromkeys(step.message.name for step in steps))


def role_of(row: Row, side: int) -> str:
    return row.between[side].replace(" ", "/")


def silence(wait: Wait) -> str:
    """What it means when the Frist lapses."""
    if wait.lapse == "escalate":
        return "nothing need come" if wait.optional else "the process is overdue and stays open"
    result = f"`{wait.sends}` is sent" if wait.sends else f"the process is {wait.to}"
    meaning = {"consent": "consent", "impose": "it is imposed", "fail": "failure"}
    return f"{meaning[wait.lapse]}, and {result}"
