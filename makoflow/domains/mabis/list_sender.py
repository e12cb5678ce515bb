"""The side that sends a list, in one call or in parts, and takes its answer."""

from datetime import datetime
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.mabis.listen import KindOfList, Listed, Ordered, Parts, as_part, check_size
from makoflow.domains.mabis.series import month_given
from makoflow.domains.shapes.chart import NEW, roles_of
from makoflow.domains.shapes.described import Described
from makoflow.errors import Refusal
from makoflow.formats.messages import LISTE, Liste
from makoflow.formats.messages.listen import Posten
from makoflow.process_ids import VORGANG, ProcessId
from makoflow.routes import Route
from makoflow.workflow import START, Context, Decision, NotAllowed, Waiting, Workflow, record

EXTEND = "extend"
SENDING, SENT = "sending", "sent"
AGREED, CORRECTED, REFUSED = "agreed", "corrected", "refused"


class FurtherEntries(Struct, frozen=True, kw_only=True):
    posten: list[Posten] = []
    more: bool = False
    """Another call will bring further entries."""


class NewList(FurtherEntries, frozen=True, kw_only=True):
    monat: str
    """Such as 2026-12."""
    anfrage: str | None = None
    """The `reference` of the request's or the subscription's process."""
    zaehlpunkt: str | None = None
    version: datetime | None = None
    """Of the Summenzeitreihe."""
    bilanzkreis: str | None = None
    """This and the next two are for a Bilanzkreiszuordnungsliste, which has a code if it is empty."""
    code: str | None = None
    tree: str | None = None


class ListSent(Struct, frozen=True):
    message: Liste


class AnswerReceived(Struct, frozen=True):
    message: Liste


class Outgoing(Struct, frozen=True):
    status: str = NEW
    head: Liste | None = None
    parts: Parts = Parts()
    answers: Parts = Parts()


_Command = NewList | FurtherEntries | Liste | Ordered


class ListSender(Described, Workflow[Outgoing, _Command, ListSent | AnswerReceived]):
    kind: ClassVar[KindOfList]
    sparten = ("strom",)
    initial = Outgoing()
    shape = "H"

    @classmethod
    def handle(cls, state: Outgoing, command: _Command, context: Context) -> Decision[Any]:
        match command, state.head:
            case Liste(pid=cls.kind.answer), Liste():
                return record(AnswerReceived(command))
            case NewList(), None:
                head = Liste(
                    pid=cls.kind.pid,
                    monat=month_given(command.monat),
                    anfrage=command.anfrage,
                    zaehlpunkt=command.zaehlpunkt,
                    version=command.version,
                    bilanzkreis=command.bilanzkreis,
                    code=command.code,
                    tree=command.tree,
                )
                return cls._send(state, head, command, context)
            case FurtherEntries(), Liste() as head if state.status == SENDING:
                return cls._send(state, head, command, context)
            case Ordered(), _:
                return record()
        raise NotAllowed(command, state)

    @classmethod
    def _send(cls, state: Outgoing, head: Liste, call: FurtherEntries, context: Context) -> Decision[Any]:
        if cls.kind.has_parts:
            check_size(len(call.posten))
        elif call.more:
            raise Refusal("body_invalid", f"the AHB allows no {cls.kind.pid} in parts")
        whole = replace(head, nummer=context.number(0), posten=call.posten)
        reference = ProcessId.parse(context.process).reference
        message = as_part(whole, reference, len(state.parts.seen) + 1, more=call.more)
        decision = record(ListSent(message)).send(message)
        if head.anfrage and not call.more:
            request = ProcessId(context.party, context.partner, "partner", VORGANG, head.anfrage)
            decision.tell(request, None, Listed.of(head, context.process))
        return decision

    @staticmethod
    def apply(state: Outgoing, event: ListSent | AnswerReceived) -> Outgoing:
        message = event.message
        if isinstance(event, ListSent):
            parts = state.parts.after(message)
            return Outgoing(SENT if parts.are_complete else SENDING, replace(message, posten=[]), parts)
        if not (answers := state.answers.after(message)).are_complete:
            return replace(state, answers=answers)
        status = REFUSED if message.code else CORRECTED if message.posten or message.liste else AGREED
        return replace(state, status=status, answers=Parts())

    @staticmethod
    def location(state: Outgoing) -> str | None:
        return state.head.zaehlpunkt if state.head else None

    @staticmethod
    def waiting(state: Outgoing) -> Waiting | None:
        return Waiting("erp", (EXTEND,)) if state.status == SENDING else None


def sender_of(kind: KindOfList) -> type[ListSender]:
    moves = {(NEW, SENT): f"start {kind.pid}"}
    if kind.has_parts:
        moves |= {(NEW, SENDING): "start with more", (SENDING, SENT): EXTEND}
    routes = []
    if kind.answer:
        moves |= {(SENT, status): str(kind.answer) for status in (CORRECTED, REFUSED)}
        senders = roles_of(kind.receivers)
        routes = [Route(message=LISTE[kind.answer], key=lambda answer: answer.bezug, senders=senders)]
    members = {
        "__doc__": "Sends the list. " + ("Silence decides nothing." if kind.answer else "It gets no answer."),
        "kind": kind,
        "name": kind.sender,
        "roles": roles_of(kind.senders),
        "calls": {START: NewList} | ({EXTEND: FurtherEntries} if kind.has_parts else {}),
        "sends": (LISTE[kind.pid],),
        "receives": routes,
        "moves": moves,
    }
    return type(kind.sender, (ListSender,), members)
