"""Which step of a row a message is, and whether that step may happen now."""

from typing import Any

from makoflow.domains.shapes.chart import Row, Side, Step, roles_of
from makoflow.domains.shapes.drafts import verdict_of
from makoflow.domains.shapes.records import Progress
from makoflow.formats import Finding, InvalidMessage
from makoflow.workflow import Context


def fitting(row: Row, side: Side, state: Progress, message: Any) -> list[Step]:
    """The partner's steps that the message could be, in whatever phase."""
    pid = getattr(message, "pid", None)
    steps = [
        step
        for step in row.steps
        if step.by != side
        and type(message) is step.message.struct
        and pid in (None, step.message.pid)
        and (not step.when or step.when(message))
        and (not step.quotes or getattr(message, step.quotes[0]) == state.numbers.get(step.quotes[1]))
    ]
    if len({step.verdict for step in steps}) < 2:
        return steps
    if not (verdict := verdict_of(message)):
        finding = Finding("Z39", f"{message.tree} has no such code", "STS", message.code)
        raise InvalidMessage(str(pid), [finding])
    return [step for step in steps if step.verdict == verdict]


def is_due(step: Step, state: Progress, early: tuple[str, ...] = ()) -> bool:
    if step.aside == "closes" and not _answers_the_aside(step, state):
        return False
    is_in_phase = state.phase in step.at + early or not step.at
    return is_in_phase and (not step.only_if or bool(step.only_if(state.facts)))


def is_expected(step: Step, state: Progress) -> bool:
    """An aside is taken in any phase: its request is owed an answer, and its answer is the last word."""
    if step.aside:
        return _answers_the_aside(step, state) if step.aside == "closes" else not state.aside
    return is_due(step, state, step.early)


def _answers_the_aside(step: Step, state: Progress) -> bool:
    return bool(step.quotes and state.aside == step.quotes[1])


def is_between(roles: tuple[str, str], context: Context) -> bool:
    """A partner whose roles are not configured may have any."""
    senders, receivers = map(roles_of, roles)
    return any(role in senders for role in context.roles) and (
        not context.partner_roles or any(role in receivers for role in context.partner_roles)
    )
