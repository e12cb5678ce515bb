"""Lieferbeginn at the new supplier: send 55001, await 55002 or 55003."""

from datetime import datetime
from typing import ClassVar

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.gpke.lieferbeginn import (
    ANTWORT_FINAL,
    DEADLINES,
    Closed,
    Failed,
    FristMissed,
    Lapse,
    New,
    answer_due,
    await_answer,
)
from makoflow.domains.gpke.messages import ABLEHNUNG, BESTAETIGUNG, Ablehnung, Anmeldung, Bestaetigung
from makoflow.errors import Refusal
from makoflow.formats import Finding, InvalidMessage
from makoflow.fristen import vorlauffrist
from makoflow.workflow import Context, Deadline, Decision, Delivered, NotAllowed, Refused, Workflow, record


class Requested(Struct, frozen=True):
    malo: str
    due: datetime | None = None
    """Unknown until the NB has given its receipt."""
    overdue: bool = False

    @property
    def status(self) -> str:
        return "overdue" if self.overdue else "requested"

    def is_late(self, received: datetime) -> bool:
        return self.due is not None and received > self.due


class AnmeldungSent(Struct, frozen=True):
    anmeldung: Anmeldung


class FristStarted(Struct, frozen=True):
    due: datetime


class BestaetigungReceived(Struct, frozen=True):
    bestaetigung: Bestaetigung
    late: bool = False


class AblehnungReceived(Struct, frozen=True):
    ablehnung: Ablehnung
    late: bool = False


class Lapsed(Struct, frozen=True):
    """Silence was taken as a rejection, as the settings ask."""


class AnswerIgnored(Struct, frozen=True):
    """It came after the process had ended."""

    code: str


State = New | Requested | Closed
Command = Anmeldung | Bestaetigung | Ablehnung | Delivered | Refused | Lapse
Event = (
    AnmeldungSent
    | FristStarted
    | BestaetigungReceived
    | AblehnungReceived
    | FristMissed
    | Lapsed
    | Failed
    | AnswerIgnored
)


class LieferbeginnLF(Workflow[State, Command, Event]):
    """The supplier's side of a supplier switch."""

    name = "lieferbeginn-lf"
    role = "LF"
    initial = New()
    receives = (BESTAETIGUNG, ABLEHNUNG)
    calls: ClassVar = {"start": Anmeldung}
    deadlines = DEADLINES

    @staticmethod
    def handle(state: State, command: Command, context: Context) -> Decision[Event]:
        match state, command:
            case New(), Anmeldung() as anmeldung:
                latest = vorlauffrist(55001, anmeldung.beginn, context.calendar)
                if context.at > latest:
                    raise Refusal(
                        "lead_time_missed",
                        f"a 55001 for {anmeldung.beginn} was due by {latest.date()}; choose a later beginn",
                    )
                return record(AnmeldungSent(anmeldung)).send(anmeldung)
            case Requested(due=None), Delivered("55001"):
                due = answer_due(context)
                return await_answer(record(FristStarted(due)), due, context)
            case Requested(malo) as requested, Bestaetigung() as yes:
                if malo not in (yes.malo, yes.ruhende_malo):
                    raise InvalidMessage("55002", [Finding("Z21", "malo is not the Anmeldung's", "LOC+Z16")])
                return record(BestaetigungReceived(yes, requested.is_late(context.at))).cancel(*DEADLINES)
            case Requested() as requested, Ablehnung() as no:
                return record(AblehnungReceived(no, requested.is_late(context.at))).cancel(*DEADLINES)
            case Requested(), Refused("55001", reason):
                return record(Failed(reason)).cancel(*DEADLINES)
            case Requested(), Lapse(final):
                return record(Lapsed() if final else FristMissed())
            case Closed(), Bestaetigung(code=code) | Ablehnung(code=code):
                return record(AnswerIgnored(code))
            case _, Delivered() | Refused():
                return record()
            case _:
                raise NotAllowed(command, state)

    @staticmethod
    def apply(state: State, event: Event) -> State:
        match state, event:
            case _, AnmeldungSent(anmeldung):
                return Requested(anmeldung.malo)
            case Requested() as requested, FristStarted(due):
                return replace(requested, due=due)
            case Requested() as requested, FristMissed():
                return replace(requested, overdue=True)
            case Requested(malo), BestaetigungReceived():
                return Closed("accepted", malo)
            case Requested(malo), AblehnungReceived() | Lapsed():
                return Closed("rejected", malo)
            case Requested(malo), Failed():
                return Closed("failed", malo)
            case _:
                return state

    @staticmethod
    def on_deadline(state: State, deadline: Deadline) -> Command | None:
        return Lapse(final=deadline == ANTWORT_FINAL) if isinstance(state, Requested) else None

    @staticmethod
    def location(state: State) -> str | None:
        return None if isinstance(state, New) else state.malo
