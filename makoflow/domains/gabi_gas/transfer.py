"""A NOMINT, ALOCAT or SSQNOT is a process of its own, which hands each position to that of its key."""

from typing import Any, ClassVar

from msgspec import Struct

from makoflow.domains.gabi_gas.keys import Enter, Keyed, Withdraw
from makoflow.domains.gabi_gas.roles import BETWEEN, RECEIVER, SENDER, messages_of, roles_of, routes_of
from makoflow.domains.shapes.chart import FAILED, NEW
from makoflow.domains.shapes.described import Described
from makoflow.errors import Refusal
from makoflow.formats.dvgw.cases import Format
from makoflow.formats.dvgw.declarations import DVGW
from makoflow.formats.dvgw.fields import Dvgw
from makoflow.formats.dvgw.quantities import by_key
from makoflow.process_ids import ProcessId
from makoflow.reports import Refused
from makoflow.workflow import START, Context, Decision, NotAllowed, Workflow, record

SENT, RECEIVED = "sent", "received"


class HandedOn(Struct, frozen=True):
    """The quantities are stored once, in the events of these processes."""

    status: str
    processes: list[str]


class Failed(Struct, frozen=True):
    reason: str


class Transfer(Struct, frozen=True):
    status: str = NEW
    processes: list[str] = []
    """Only the sender keeps them."""


class _Transferring(Described, Workflow[Transfer, Dvgw | Refused, HandedOn | Failed]):
    format: ClassVar[Format]
    into: ClassVar[type[Keyed]]
    sparten = ("gas",)
    initial = Transfer()
    shape = "B"

    @classmethod
    def handle(cls, state: Transfer, command: Dvgw | Refused, context: Context) -> Decision[Any]:
        match command:
            case Dvgw() if state.status == NEW and cls.sends:
                message = cls._completed(command, context)
                return cls._hand_on(message, context, SENT).send(message, cls.into.frist(message, context))
            case Dvgw() if state.status == NEW:
                return cls._hand_on(command, context, RECEIVED)
            case Refused() if state.status == SENT:
                decision = record(Failed(command.reason))
                withdraw = Withdraw(ProcessId.parse(context.process).reference)
                decision.commands = tuple((ProcessId.parse(each), None, withdraw) for each in state.processes)
                return decision
            case Refused():
                return record()
        raise NotAllowed(START if cls.sends else str(command.pid), state)

    @classmethod
    def _completed(cls, message: Dvgw, context: Context) -> Dvgw:
        ours = [
            each.pid
            for each in cls.sends
            for sender, receiver in [BETWEEN[each.pid or 0]]
            if sender in context.roles and receiver in (context.partner_roles or [receiver])
        ]
        if message.pid is None or message.pid not in ours:
            choice = f"one of {', '.join(map(str, ours))}" if ours else f"a {cls.format.name}, but none fits"
            raise Refusal("pid_needed", f"between these roles, `pid` must be {choice}")
        return DVGW[message.pid].completed(message, context.number(0), context.at)

    @classmethod
    def _hand_on(cls, message: Dvgw, context: Context, status: str) -> Decision[Any]:
        commands = tuple(
            (cls.into.process(context, key, own=status == SENT), cls.into.name, Enter(part))
            for key, part in by_key(message).items()
        )
        return Decision([HandedOn(status, [str(each[0]) for each in commands])], commands=commands)

    @staticmethod
    def apply(state: Transfer, event: HandedOn | Failed) -> Transfer:
        if isinstance(event, Failed):
            return Transfer(FAILED)
        return Transfer(event.status, event.processes if event.status == SENT else [])

    @staticmethod
    def reference(body: Dvgw) -> str | None:
        return body.nummer


def sending(format: Format) -> str:
    return f"{format.name.lower()}-versand"


def transfers(format: Format, sent_into: type[Keyed], received_into: type[Keyed]) -> list[Any]:
    """The workflows of the sender and of the receiver."""
    sender = {
        "__doc__": f"Sends one {format.name}, and hands each position to the process of its key.",
        "name": sending(format),
        "roles": roles_of(format, SENDER),
        "into": sent_into,
        "calls": {START: Dvgw},
        "sends": messages_of(format),
        "moves": {(NEW, SENT): START, (SENT, FAILED): "negative CONTRL or APERAK"},
    }
    receiver = {
        "__doc__": f"Takes one {format.name}, and hands each position to the process of its key.",
        "name": f"{format.name.lower()}-empfang",
        "roles": roles_of(format, RECEIVER),
        "into": received_into,
        "receives": routes_of(format),
        "moves": {(NEW, RECEIVED): format.name},
    }
    return [
        type(str(each["name"]), (_Transferring,), {**each, "format": format}) for each in (sender, receiver)
    ]
