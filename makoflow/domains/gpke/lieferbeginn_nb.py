"""Lieferbeginn at the grid operator: receive 55001, let the ERP decide, answer with 55002 or 55003."""

from datetime import date, datetime
from typing import ClassVar, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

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
from makoflow.domains.gpke.messages import (
    ANMELDUNG,
    Ablehnung,
    Anmeldung,
    Bestaetigung,
    Grund,
    Messlokation,
    Msb,
    Netzlokation,
    ProduktCode,
)
from makoflow.errors import Refusal
from makoflow.workflow import Context, Deadline, Decision, NotAllowed, Refused, Workflow, record


class Received(Struct, frozen=True, kw_only=True):
    """What the answer repeats of the Anmeldung. The customer stays in the event."""

    malo: str
    beginn: date
    ende: date | None
    grund: Grund
    ende_grund: Grund | None
    ruhende_malo: str | None
    paket: int
    due: datetime
    overdue: bool = False

    @property
    def status(self) -> str:
        return "overdue" if self.overdue else "received"


class Confirm(Struct, frozen=True, kw_only=True):
    messlokationen: list[Messlokation] = []
    pauschal: bool = False
    """True for a flat-rate MaLo, which has no Messlokation."""
    msb: Msb | None = None
    """The MaLo's MSB, if it is not that of the first Messlokation."""
    paket: int | None = None
    """The product package that is granted, if it is not the first Bilanzkreis's."""
    netzlokationen: list[Netzlokation] = []
    malo: str | None = None
    """The ID of the new MaLo, if the Anmeldung asked to form one above a dormant MaLo."""


class Reject(Struct, frozen=True, kw_only=True):
    # The codes that E_0622 and E_0623 have for a consuming or dormant MaLo.
    code: Literal["A02", "A04", "A05", "A06", "A07", "A08", "A09", "A37", "A46", "A47", "A50", "A99"]
    text: str | None = None
    pending_beginn: date | None = None
    next_processing: date | None = None
    lfa_code: str | None = None
    lfa: str | None = None
    produkte: list[ProduktCode] = []


class AnmeldungReceived(Struct, frozen=True):
    anmeldung: Anmeldung
    due: datetime


class Confirmed(Struct, frozen=True):
    bestaetigung: Bestaetigung
    late: bool = False


class Rejected(Struct, frozen=True):
    ablehnung: Ablehnung
    late: bool = False


State = New | Received | Closed
Command = Anmeldung | Confirm | Reject | Refused | Lapse
Event = AnmeldungReceived | Confirmed | Rejected | FristMissed | Failed

_LAPSED = Reject(code="A99", text="Die Anmeldung wurde nicht innerhalb der Frist bearbeitet.")


class LieferbeginnNB(Workflow[State, Command, Event]):
    """The grid operator's side of a supplier switch."""

    name = "lieferbeginn-nb"
    role = "NB"
    initial = New()
    receives = (ANMELDUNG,)
    calls: ClassVar = {"confirm": Confirm, "reject": Reject}
    deadlines = DEADLINES

    @staticmethod
    def handle(state: State, command: Command, context: Context) -> Decision[Event]:
        match state, command:
            case New(), Anmeldung() as anmeldung:
                due = answer_due(context)
                return await_answer(record(AnmeldungReceived(anmeldung, due)), due, context)
            case Received() as received, Confirm() as confirm:
                yes = _bestaetigung(received, confirm)
                return record(Confirmed(yes, late=context.at > received.due)).send(yes).cancel(*DEADLINES)
            case Received() as received, Reject() as reject:
                return _reject(received, reject, late=context.at > received.due)
            case Received() as received, Lapse(final):
                return _reject(received, _LAPSED, late=True) if final else record(FristMissed())
            case _, Refused(message, reason):
                return record(Failed(reason)) if message in ("55002", "55003") else record()
            case _:
                raise NotAllowed(command, state)

    @staticmethod
    def apply(state: State, event: Event) -> State:
        match state, event:
            case _, AnmeldungReceived(anmeldung, due):
                return Received(
                    malo=anmeldung.malo,
                    beginn=anmeldung.beginn,
                    # Without its reason the end is surplus, which a receiver must ignore.
                    ende=anmeldung.ende if anmeldung.ende_grund else None,
                    grund=anmeldung.grund,
                    ende_grund=anmeldung.ende_grund,
                    ruhende_malo=anmeldung.ruhende_malo if anmeldung.ergaenzung == "ZAP" else None,
                    paket=anmeldung.bilanzkreis_paket,
                    due=due,
                )
            case Received() as received, FristMissed():
                return replace(received, overdue=True)
            case Received(malo=malo), Confirmed():
                return Closed("accepted", malo)
            case Received(malo=malo), Rejected():
                return Closed("rejected", malo)
            case Closed(_, malo), Failed():
                return Closed("failed", malo)
            case _:
                return state

    @staticmethod
    def on_deadline(state: State, deadline: Deadline) -> Command | None:
        return Lapse(final=deadline == ANTWORT_FINAL) if isinstance(state, Received) else None

    @staticmethod
    def location(state: State) -> str | None:
        return None if isinstance(state, New) else state.malo


def _bestaetigung(received: Received, confirm: Confirm) -> Bestaetigung:
    if confirm.pauschal == bool(confirm.messlokationen):
        raise Refusal("messlokationen_needed", "a 55002 needs either messlokationen or pauschal set to true")
    if (received.malo == received.ruhende_malo) != bool(confirm.malo):
        raise Refusal("malo_needed", "malo is due exactly when the Anmeldung asks to form a new MaLo")
    return Bestaetigung(
        malo=confirm.malo or received.malo,
        beginn=received.beginn,
        ende=received.ende,
        grund=received.grund,
        ende_grund=received.ende_grund,
        ergaenzung="ZAP" if received.ruhende_malo else "ZW6" if confirm.pauschal else "ZW7",
        ruhende_malo=received.ruhende_malo,
        paket=confirm.paket or received.paket,
        msb=None
        if confirm.pauschal or received.ruhende_malo
        else confirm.msb or confirm.messlokationen[0].msb,
        messlokationen=confirm.messlokationen,
        netzlokationen=confirm.netzlokationen,
    )


def _reject(received: Received, reject: Reject, *, late: bool) -> Decision[Event]:
    no = Ablehnung(
        grund=received.grund, tree="E_0623" if reject.code in ("A50", "A99") else "E_0622", **asdict(reject)
    )
    return record(Rejected(no, late)).send(no).cancel(*DEADLINES)
