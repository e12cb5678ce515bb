"""The ERP's word that an allocation is due."""

from datetime import date
from typing import Any

from msgspec import Struct

from makoflow.domains.gabi_gas.allokation import FRISTEN, Allokation, Expected
from makoflow.domains.gabi_gas.roles import BETWEEN, RECEIVER
from makoflow.domains.gabi_gas.transfer import HandedOn, Transfer
from makoflow.domains.shapes.chart import NEW
from makoflow.domains.shapes.described import Described
from makoflow.errors import Refusal
from makoflow.formats.dvgw.fields import Dvgw, GasPosition
from makoflow.formats.dvgw.quantities import key_of
from makoflow.formats.values import BadValue, Text
from makoflow.workflow import START, Context, Decision, Workflow, record


class Expect(Struct, frozen=True, kw_only=True):
    pid: int
    gastag: date
    zeitreihentyp: str
    bilanzkreis: str
    netzkonto: str | None = None
    netzbetreiber: str | None = None
    vhp: str | None = None


class Erwartung(Described, Workflow[Transfer, Expect, HandedOn]):
    """Tells an allocation that the partner owes what nothing has announced, such as a key's first day."""

    name = "allokation-erwartung"
    roles = ("MGV", "BKV")
    sparten = ("gas",)
    initial = Transfer()
    calls = {START: Expect}
    moves = {(NEW, "noted"): START}

    @staticmethod
    def handle(state: Transfer, command: Expect, context: Context) -> Decision[HandedOn]:
        ours = sorted(pid for pid in FRISTEN if BETWEEN[pid][RECEIVER] in context.roles)
        if command.pid not in ours:
            text = f"`pid` must be one that we receive and that has a Frist: {', '.join(map(str, ours))}"
            raise Refusal("pid_needed", text)
        names = Expect.__struct_fields__[2:]
        position = GasPosition(mengen=[], **{name: _value(command, name) for name in names})
        message = Dvgw(pid=command.pid, gastag=command.gastag, positionen=[])
        if lacking := [name for name in message.case.key if not getattr(position, name)]:
            needed = ", ".join(lacking).replace("herkunft", "netzbetreiber or vhp")
            raise Refusal("body_invalid", f"the key of a {command.pid} needs {needed}")
        if not 2000 < command.gastag.year < 2999:
            raise Refusal("body_invalid", "gastag needs a year from 2001 to 2998")
        process = Allokation.process(context, key_of(message, position, command.gastag), own=False)
        expected = Expected(
            command.pid, FRISTEN[command.pid](context, command.gastag), False, command.bilanzkreis
        )
        return record(HandedOn("noted", [str(process)])).tell(process, Allokation.name, expected)

    @staticmethod
    def apply(state: Transfer, event: HandedOn) -> Transfer:
        return Transfer(event.status)


def _value(command: Expect, name: str) -> Any:
    try:
        return (value := getattr(command, name)) and Text(35).write(value)
    except BadValue as error:
        raise Refusal("body_invalid", f"{name} {error}") from None
