"""The step that every engine runs, as a makoflow workflow."""

from datetime import date, timedelta

from msgspec import Struct

from makoflow.workflow import Deadline, Family, Workflow, record

ANSWER, WINDOW = Deadline("answer"), timedelta(days=30)


class Order(Struct, frozen=True, kw_only=True):
    malo: str
    melo: str
    beginn: date
    ende: date | None
    grund: str
    bilanzkreis: str
    produkt: str
    name: str
    vorname: str | None
    strasse: str
    hausnummer: str
    plz: str
    ort: str
    prognose: int
    befristet: bool


class Lapse(Struct, frozen=True):
    pass


class Taken(Struct, frozen=True):
    order: Order


class Counted(Struct, frozen=True):
    prognose: int


class Supply(Struct, frozen=True):
    status: str = "new"
    order: Order | None = None
    prognose: int = 0
    """Of all its orders."""


class Supplying(Workflow[Supply, Order | Lapse, Taken | Counted]):
    name, roles, initial, deadlines = "supplying", ("NB",), Supply(), (ANSWER,)

    @staticmethod
    def handle(state, command, context):
        if type(command) is Lapse:
            return record(Counted(state.prognose))
        counted = Counted(state.prognose + command.prognose)
        return record(Taken(command), counted).wake(ANSWER, context.at + WINDOW)

    @staticmethod
    def apply(state, event):
        if type(event) is Taken:
            return Supply("taken", event.order, state.prognose)
        return Supply("counted", state.order, event.prognose)

    @staticmethod
    def on_deadline(state, deadline):
        return Lapse()

    @staticmethod
    def location(state):
        return state.order and state.order.malo


FAMILY = Family(name="engines", workflows=[Supplying])


class LaterSupplying(Supplying):
    version, earlier = 2, (Supplying,)


LATER = Family(name="engines", workflows=[LaterSupplying])
"""For the wide table's migration."""
