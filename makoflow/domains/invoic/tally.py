"""Collects the invoices' replies for a REMADV that has yet to be sent.

Each reply rewrites its tally's state. So a tally asks only a few others, and a long list makes a tree.
"""

from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.invoic.records import Reserve, Reserved, Withdrawn, invoice_of
from makoflow.process_ids import TALLY, ProcessId, own_number
from makoflow.reports import Unreachable
from makoflow.routes import Role
from makoflow.workflow import Context, Decision, Workflow, record

FAN_OUT = 32
MAX_FAULTS = 100


class Counting(Struct, frozen=True):
    """As an event, it says whom to tell once that many have replied."""

    reply_to: str = ""
    index: int = 0
    missing: int = 0
    replies: list[Reserved] = []

    @property
    def status(self) -> str:
        return "counting" if self.missing else "counted"


Command = Reserve | Reserved | Withdrawn | Unreachable
Event = Counting | Reserved | Withdrawn


def tally_of(context: Context, index: int = 0) -> ProcessId:
    return ProcessId(
        context.party, context.partner, "own", TALLY, own_number(context.partner, context.process, index)
    )


class Tally(Workflow[Counting, Command, Event]):
    name = "avis-tally"
    roles = get_args(Role)
    initial = Counting()

    @staticmethod
    def handle(state: Counting, command: Command, context: Context) -> Decision[Event]:
        match command:
            case Reserve():
                return _ask(command, context)
            case Withdrawn():
                decision = record(command)
                for each in state.replies:
                    if each.process:
                        decision.tell(ProcessId.parse(each.process), None, command)
                return decision
            case Unreachable(process):
                fault = f"{ProcessId.parse(process).reference}: the invoice is unknown"
                return _count(state, Reserved(index=0, process="", faults=[fault]), context)
        return _count(state, command, context)

    @staticmethod
    def apply(state: Counting, event: Event) -> Counting:
        if not isinstance(event, Reserved):
            return event if isinstance(event, Counting) else state
        replies = [*state.replies, event]
        if state.missing == 1:
            # All that is left to do is to pass on a withdrawal.
            replies = [Reserved(index=each.index, process=each.process) for each in replies]
        return replace(state, missing=state.missing - 1, replies=replies)


def _ask(asked: Reserve, context: Context) -> Decision[Event]:
    lines, size = asked.rechnungen, 1
    while size * FAN_OUT < len(lines):
        size *= FAN_OUT
    starts = range(0, len(lines), size)
    decision = record(Counting(asked.reply_to, asked.index, len(starts)))
    for start in starts:
        part = replace(asked, rechnungen=lines[start : start + size], reply_to=context.process, index=start)
        if size == 1:
            decision.tell(invoice_of(context, lines[start].nummer, is_payer=True), None, part)
        else:
            decision.tell(tally_of(context, start), Tally.name, part)
    return decision


def _count(state: Counting, reply: Reserved, context: Context) -> Decision[Event]:
    decision = record(reply)
    if state.missing == 1:
        replies = sorted([*state.replies, reply], key=lambda each: each.index)
        whole = Reserved(
            index=state.index,
            process=context.process,
            lines="".join(each.lines for each in replies),
            faults=[fault for each in replies for fault in each.faults][:MAX_FAULTS],
        )
        decision.tell(ProcessId.parse(state.reply_to), None, whole)
    return decision
