"""A family as a user would write it. It uses what Lieferbeginn does not: consent, keys, tells, faults."""

from datetime import date, timedelta
from typing import ClassVar, Literal

from msgspec import Struct

from makoflow.formats import Declaration
from makoflow.formats.values import GasDay, MeloId
from makoflow.process_ids import ProcessId
from makoflow.reports import KeyTaken
from makoflow.workflow import Deadline, Family, NotAllowed, Workflow, record
from tests.samples import MALO, MELO, interchange

SILENCE = Deadline("silence")
FOREIGN = Deadline("foreign")

FAULTS = set()
"""The texts on which `handle` raises, as a bug would. "silence" stands for the deadline."""


class Report(Struct, frozen=True):
    place: str
    text: str
    tree: str = "E_0531"
    """The AHB has one for each receiver's role: this one for a supplier."""


class Ask(Struct, frozen=True):
    place: str
    seconds: int = 3600


class Misbehave(Struct, frozen=True):
    how: str


class Consent(Struct, frozen=True):
    pass


class Asked(Struct, frozen=True):
    place: str


class Heard(Struct, frozen=True):
    text: str


class Consented(Struct, frozen=True):
    pass


class Graded(Struct, frozen=True):
    grade: Literal["A", "B"]


class Talk(Struct, frozen=True):
    status: str = "new"
    place: str | None = None
    heard: tuple[str, ...] = ()


REPORT = Declaration(
    Report, pid=21033, type="IFTSTA", category="Z09", found_by="place",
    body=[
        "CNI+1", f"LOC+172+{MALO}", "STS+Z20+Z32+A99:{tree}", "RFF+Z13:21033", "RFF+AAV:{place}",
        "GID+1", "FTX+ACB+++{text}",
    ],
)  # fmt: skip


class Asking(
    Workflow[Talk, Ask | Report | Consent | Misbehave | KeyTaken, Asked | Heard | Consented | Graded]
):
    """Waits for a report about its place. A report of "no" objects; silence consents."""

    name = "asking"
    roles = ("NB",)
    initial = Talk()
    receives = (REPORT,)
    calls: ClassVar = {"start": Ask, "misbehave": Misbehave}
    deadlines = (SILENCE,)

    @staticmethod
    def handle(state, command, context):
        match command:
            case Ask(place, seconds):
                due = context.at + timedelta(seconds=seconds)
                return record(Asked(place)).claim("place", place).wake(SILENCE, due)
            case Report(text=text) if text in FAULTS:
                raise ZeroDivisionError(text)
            case Report(text="again") if state.heard:
                raise NotAllowed(command, state)
            case Report(text="no") if state.status == "open":
                return record(Heard("no")).cancel(SILENCE)
            case Report(text=text):
                return record(Heard(text))
            case Consent() if "silence" in FAULTS:
                raise ZeroDivisionError("silence")
            case Consent():
                tally = ProcessId(context.party, context.partner, "own", "count", "all")
                return record(Consented()).release("place", state.place).tell(tally, "tally", Consent())
            case KeyTaken():
                return record(Heard("no")).cancel(SILENCE)
            case Misbehave("effect without event"):
                return record().wake(SILENCE, context.at)
            case Misbehave("foreign deadline"):
                return record(Heard("")).wake(FOREIGN, context.at)
            case Misbehave("far deadline"):
                return record(Heard("")).wake(SILENCE, context.at.replace(year=9999))
            case Misbehave("huge key"):
                return record(Heard("")).claim("place", "x" * 2_000_000)
            case Misbehave("unreadable event"):
                return record(Graded("C"))
            case Misbehave("undeclared event"):
                return record(Consent())
            case Misbehave(how):
                return record(Heard("")).send(Report(state.place, how))

    @staticmethod
    def apply(state, event):
        match event:
            case Asked(place):
                return Talk("open", place)
            case Heard("no") if state.status == "open":
                return Talk("objected", state.place, (*state.heard, "no"))
            case Heard(text):
                return Talk(state.status, state.place, (*state.heard, text))
            case Consented():
                return Talk("consented", state.place, state.heard)
        return state

    @staticmethod
    def on_deadline(state, deadline):
        return Consent()

    @staticmethod
    def location(state):
        return state.place


class Count(Struct, frozen=True):
    total: int = 0

    @property
    def status(self):
        return f"counted-{self.total}"


class Tally(Workflow[Count, Consent, Consented]):
    name = "tally"
    roles = ("NB",)
    initial = Count()

    @staticmethod
    def handle(state, command, context):
        return record(Consented())

    @staticmethod
    def apply(state, event):
        return Count(state.total + 1)


SAMPLE = Family(name="sample", workflows=[Asking, Tally], messages=[REPORT])


class Reading(Struct, frozen=True):
    melo: MeloId
    day: GasDay


READING = Reading(MELO, date(2027, 1, 1))
READING_FAILED = Declaration(
    Reading, pid=21028, type="IFTSTA", category="Z09", sparte="gas",
    body=["CNI+1", "LOC+172+{melo}", "STS+Z12+Z13+Z74:G_0077", "RFF+Z13:21028", "DTM+7:{day}:303"],
)  # fmt: skip


class Reporting(Workflow[Count, Reading, Consented]):
    """Sends the message that the ERP starts it with, and notes one that it receives."""

    name = "reading"
    roles = ("NB",)
    initial = Count()
    receives = (READING_FAILED,)
    calls: ClassVar = {"start": Reading}
    apply = staticmethod(Tally.apply)

    @staticmethod
    def handle(state, command, context):
        is_ours = ProcessId.parse(context.process).issuer == "own"
        return record(Consented()).send(command) if is_ours else record(Consented())


GAS_SAMPLE = Family(name="gas-sample", workflows=[Reporting], messages=[READING_FAILED])


def status(place, text, number=1):
    return (
        f"CNI+{number}'LOC+172+{MALO}'STS+Z20+Z32+A99:E_0524'RFF+Z13:21033'RFF+AAV:{place}'"
        f"GID+1'FTX+ACB+++{text}'"
    )


def report(reference, place, text, more=""):
    return interchange(reference, status(place, text) + more, kind="IFTSTA:D:18A:UN:2.1", bgm="Z09")
