"""What the two sides of a Lieferbeginn share: the Frist for the answer, and how the process ends."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from makoflow.fristen import antwortfrist
from makoflow.workflow import Context, Deadline, Decision

ANTWORT = Deadline("antwort", by_clock=True)
ANTWORT_FINAL = Deadline("antwort-final")
DEADLINES = (ANTWORT, ANTWORT_FINAL)


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    # No regulation makes silence a rejection, and that choice leaves a late 55002 nowhere to go.
    lieferbeginn_lapse: Literal["escalate", "reject"] = "escalate"


class New(Struct, frozen=True):
    pass


class Closed(Struct, frozen=True):
    """The stub that remains of a finished process."""

    status: Literal["accepted", "rejected", "failed"]
    malo: str


class Lapse(Struct, frozen=True):
    final: bool


class FristMissed(Struct, frozen=True):
    """The answer is still owed, so the process stays open."""


class Failed(Struct, frozen=True):
    reason: str


def answer_due(context: Context) -> datetime:
    return antwortfrist(55001, context.at, context.calendar)


def await_answer(decision: Decision[Any], due: datetime, context: Context) -> Decision[Any]:
    return decision.wake(ANTWORT_FINAL if context.settings.lieferbeginn_lapse == "reject" else ANTWORT, due)
