"""Each XML document as a pair of workflows."""

from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.redispatch import exchange, receiver, sender
from makoflow.domains.redispatch.exchange import (
    Command,
    Draft,
    Event,
    Exchange,
    Forward,
    ForwardTo,
    Lapse,
    Revision,
)
from makoflow.errors import Refusal
from makoflow.formats.redispatch import forms
from makoflow.formats.redispatch.documents import ORDER, RESPONSE, ROLES, check_depth
from makoflow.process_ids import document_kind
from makoflow.routes import DocumentRoute, Role
from makoflow.workflow import START, Context, Deadline, Decision, Waiting, Workflow

GRID: tuple[Role, ...] = ("NB", "ÜNB", "DP")
ANYBODY: tuple[Role, ...] = (*GRID, "EIV", "BTR", "LF", "BKV")


class _Side(Workflow[Exchange, Command, Event]):
    sparten = ("strom",)
    initial = Exchange()
    deadlines = (sender.FRIST,)

    @staticmethod
    def apply(state: Exchange, event: Event) -> Exchange:
        return exchange.apply(state, event)

    @staticmethod
    def on_deadline(state: Exchange, deadline: Deadline) -> Command:
        return Lapse()

    @staticmethod
    def location(state: Exchange) -> str | None:
        return state.resource


class _Sender(_Side):
    codes: ClassVar[tuple[str, ...]]
    receivers: ClassVar[tuple[Role, ...]]
    calls = {START: Draft, "replace": Revision}

    @classmethod
    def handle(cls, state: Exchange, command: Command, context: Context) -> Decision[Event]:
        if isinstance(command, Draft):
            command = replace(command, type=cls._code(command))
            roles = [role for role in context.roles if role in cls.roles and role in ROLES]
            context = replace(context, roles=roles)
        return sender.handle(state, command, context, cls.receivers)

    @staticmethod
    def waiting(state: Exchange) -> Waiting | None:
        return sender.waiting(state)

    @staticmethod
    def command(call: str, body: Draft | Revision, partner: str | None) -> Struct:
        # Already here, because a deeper tree could be stored but not read back.
        check_depth([*body.content, *(element for each in body.series for element in each.content)])
        return body

    @staticmethod
    def reference(body: Draft) -> str | None:
        return body.id

    @classmethod
    def process_kind(cls, body: Draft) -> str:
        return document_kind(cls._code(body))

    @classmethod
    def _code(cls, draft: Draft) -> str:
        if draft.type in cls.codes or (not draft.type and len(cls.codes) == 1):
            return draft.type or cls.codes[0]
        raise Refusal("body_invalid", f"`type` must be {' or '.join(cls.codes)}")


class _Receiver(_Side):
    forwards_as: ClassVar[str]
    addressed = (receiver.FORWARD,)

    @classmethod
    def handle(cls, state: Exchange, command: Command, context: Context) -> Decision[Event]:
        return receiver.handle(state, command, context, cls.forwards_as)

    @staticmethod
    def waiting(state: Exchange) -> Waiting | None:
        return receiver.waiting(state)

    @staticmethod
    def command(call: str, body: Any, partner: str | None) -> Struct:
        return ForwardTo(partner or "", body.role) if isinstance(body, Forward) else body


def _pair(
    name: str,
    codes: tuple[str, ...],
    senders: tuple[Role, ...] = ANYBODY,
    receivers: tuple[Role, ...] = ANYBODY,
) -> list[type[Workflow[Any, Any, Any]]]:
    is_order, name = ORDER in codes, f"redispatch-{name}"
    responses = DocumentRoute(types=(RESPONSE,), senders=receivers, answers=ORDER)
    sends = {
        "name": f"{name}-sender",
        "roles": senders,
        "codes": codes,
        "receivers": receivers,
        "documents": (responses,) if is_order else (),
    }
    receives = {
        "name": f"{name}-receiver",
        "roles": receivers,
        "forwards_as": sends["name"],
        "documents": (DocumentRoute(types=codes, senders=senders),),
        "calls": {**(receiver.ANSWERS if is_order else {}), receiver.FORWARD: Forward},
    }
    return [type(f"{name}-sender", (_Sender,), sends), type(f"{name}-receiver", (_Receiver,), receives)]


WORKFLOWS = [
    *_pair("aktivierung", (ORDER,), GRID),
    *_pair("aar", ("A42",)),
    *_pair("stammdaten", forms.STAMMDATEN.types),
    *_pair("planungsdaten", forms.SCHEDULE.types),
    *_pair("nichtbeanspruchbarkeit", forms.UNAVAILABILITY.types),
    *_pair("netzrestriktion", forms.CONSTRAINT.types, GRID, GRID),
    *_pair("kostenblatt", forms.KOSTENBLATT.types),
    *_pair("statusanfrage", forms.STATUS_REQUEST.types),
    *_pair("kaskade", forms.KASKADE.types),
]
