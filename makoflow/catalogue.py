"""All families of an installation, checked as a whole before anything starts."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from typing import Any, get_args

from msgspec import Struct

from makoflow.errors import SetupError
from makoflow.formats import Declaration
from makoflow.workflow import Deadline, Family, Role, Workflow

AnyWorkflow = type[Workflow[Any, Any, Any]]

ENTRY_POINT_GROUP = "makoflow.families"


class Catalogue:
    def __init__(self, families: Sequence[Family]) -> None:
        if problems := list(_malformed(families)) or list(_problems(families)):
            raise SetupError("catalogue_invalid", "; ".join(problems))
        self.families = {family.name: family for family in families}
        self.workflows = {each.name: each for family in families for each in family.workflows}
        self.family_of = {each.name: family for family in families for each in family.workflows}
        self.declarations: dict[type[Struct], Declaration[Any]] = {
            message.struct: message for family in families for message in family.messages
        }
        self.routes: dict[int | None, tuple[Declaration[Any], AnyWorkflow]] = {
            message.pid: (message, each) for each in self.workflows.values() for message in each.receives
        }

    @classmethod
    def installed(cls) -> "Catalogue":
        """The families of every installed package, ours among them."""
        families = []
        for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
            try:
                family = entry.load()
            except Exception as error:
                raise SetupError("catalogue_invalid", f"cannot load {entry.value}: {error!r}") from error
            if not isinstance(family, Family):
                raise SetupError("catalogue_invalid", f"the entry point {entry.value} is not a Family")
            families.append(family)
        return cls(families)


def _malformed(families: Sequence[Family]) -> Iterator[str]:
    """What would keep the other checks from running, such as a tuple without its comma."""

    def check(owner: str, name: str, values: object, kind: type, *, classes: bool = False) -> Iterator[str]:
        if not isinstance(values, list | tuple) or not all(
            isinstance(each, type) and issubclass(each, kind) if classes else isinstance(each, kind)
            for each in values
        ):
            yield f"{owner}'s {name} must be a list of {kind.__name__} {'classes' if classes else 'objects'}"

    for family in families:
        yield from check(family.name, "messages", family.messages, Declaration)
        if problems := list(check(family.name, "workflows", family.workflows, Workflow, classes=True)):
            yield from problems
            continue
        for workflow in family.workflows:
            yield from check(workflow.__name__, "receives", workflow.receives, Declaration)
            yield from check(workflow.__name__, "deadlines", workflow.deadlines, Deadline)


def _problems(families: Sequence[Family]) -> Iterator[str]:
    workflows = [workflow for family in families for workflow in family.workflows]
    messages = [message for family in families for message in family.messages]
    for workflow in workflows:
        yield from _workflow_problems(workflow, messages)
    for kind, names in (
        ("family", [family.name for family in families]),
        ("workflow", [getattr(workflow, "name", workflow.__name__) for workflow in workflows]),
        ("PID", [message.name for message in messages]),
        ("message", [f"{message.struct.__module__}.{message.struct.__name__}" for message in messages]),
    ):
        yield from (f"{kind} {name} is declared twice" for name, n in Counter(names).items() if n > 1)
    for message in messages:
        receivers = [workflow.__name__ for workflow in workflows if message in workflow.receives]
        if not receivers:
            yield f"PID {message.name} has no workflow"
        elif len(receivers) > 1:
            yield f"PID {message.name} has more than one workflow: {', '.join(receivers)}"


def _workflow_problems(workflow: AnyWorkflow, messages: Sequence[Declaration[Any]]) -> Iterator[str]:
    who = workflow.__name__
    yield from (f"{who} has no {name}" for name in ("name", "role", "initial") if not hasattr(workflow, name))
    for name in (getattr(workflow, "name", "unnamed"), *workflow.calls):
        if not re.fullmatch("[a-z0-9-]+", name):
            yield f"{who}: {name!r} may hold only lower-case letters, digits and hyphens"
    if getattr(workflow, "role", "LF") not in get_args(Role):
        yield f"{who}'s role must be one of {', '.join(get_args(Role))}"
    needed = ("handle", "apply", *["on_deadline"] * bool(workflow.deadlines))
    yield from (
        f"{who} has no {name}" for name in needed if getattr(workflow, name) is getattr(Workflow, name)
    )
    if workflow.version < 1:
        yield f"{who}'s version must be 1 or more"
    states, commands, _ = workflow.types()
    if hasattr(workflow, "initial") and type(workflow.initial) not in states:
        yield f"{who}'s initial state is not one of its states"
    for struct in (*workflow.calls.values(), *(message.struct for message in workflow.receives)):
        if struct not in commands:
            yield f"{who} takes {struct.__name__}, which is not one of its commands"
    for message in workflow.receives:
        if message not in messages:
            yield f"{who} receives PID {message.name}, which no family lists"
    if len({deadline.label for deadline in workflow.deadlines}) < len(workflow.deadlines):
        yield f"{who} has two deadlines with one label"
