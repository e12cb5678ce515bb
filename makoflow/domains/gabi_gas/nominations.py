"""The nominations under one key, and what they have been answered. Both sides keep the same."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.shapes.chart import FAILED, NEW
from makoflow.domains.shapes.versions import MOST_KEPT
from makoflow.formats.dvgw.fields import Dvgw

NOMINATED, OVERDUE = "nominated", "overdue"
CONFIRMED, CURTAILED, EXCEEDED = "confirmed", "curtailed", "exceeded"

Energy = dict[str, Decimal]
"""kWh by direction."""


class Nominated(Struct, frozen=True, kw_only=True):
    message: Dvgw
    kwh: Energy
    due: datetime | None
    """Of the NOMRES, if the PID has one."""
    late: bool
    """The key's first nomination has missed its Frist."""
    counts: bool = True
    """False if it came after the one that replaces it."""


class Matched(Struct, frozen=True):
    message: Dvgw
    kwh: Energy


class Answered(Struct, frozen=True):
    message: Dvgw
    kwh: Energy
    status: str


class Outdated(Struct, frozen=True):
    """A NOMRES from before the nomination or the confirmation that counts."""

    message: Dvgw


class NomresMissed(Struct, frozen=True): ...


class NominationRefused(Struct, frozen=True):
    nummer: str


class AnswerRefused(Struct, frozen=True):
    nummer: str


Event = Nominated | Matched | Answered | Outdated | NomresMissed | NominationRefused | AnswerRefused


class Answer(Struct, frozen=True):
    status: str
    datum: datetime | None
    nummer: str | None


class Nomination(Struct, frozen=True):
    message: Dvgw
    due: datetime | None
    answers: tuple[Answer, ...] = ()
    """In their order, without those that the partner has refused."""
    missed: bool = False

    @property
    def answer(self) -> Answer | None:
        return self.answers[-1] if self.answers else None

    def without(self, nummer: str) -> Nomination:
        return replace(self, answers=tuple(each for each in self.answers if each.nummer != nummer))


class Nominations(Struct, frozen=True):
    items: tuple[Nomination, ...] = ()
    """In the order of their arrival, without those that the partner has refused."""
    punkt: str | None = None

    @property
    def current(self) -> Nomination | None:
        """What RFF+AGO names is replaced. Among the others the date decides, which has only minutes."""
        replaced = {each.message.original for each in self.items}
        return max(
            reversed(self.items),
            key=lambda each: (
                each.message.nummer not in replaced,
                each.message.datum,
                bool(each.message.original),
            ),
            default=None,
        )

    @property
    def status(self) -> str:
        if not (current := self.current):
            return FAILED if self.punkt else NEW
        return current.answer.status if current.answer else OVERDUE if current.missed else NOMINATED

    @property
    def due(self) -> datetime | None:
        current = self.current
        return current.due if current and not (current.answer or current.missed) else None

    def after(self, event: Event) -> Nominations:
        current = self.current
        match event:
            case Nominated(message=message):
                # The oldest arrival goes, unless it is the one that counts.
                surplus = [each for each in self.items if each is not current][: len(self.items) >= MOST_KEPT]
                kept = (each for each in self.items if each not in surplus)
                return Nominations((*kept, Nomination(message, event.due)), message.positionen[0].punkt)
            case NominationRefused(nummer):
                return replace(
                    self, items=tuple(each for each in self.items if each.message.nummer != nummer)
                )
            case Answered() if current:
                answers = *current.answers, Answer(event.status, event.message.datum, event.message.nummer)
                return self._with(current, replace(current, answers=answers[-MOST_KEPT:]))
            case AnswerRefused(nummer):
                return replace(self, items=tuple(each.without(nummer) for each in self.items))
            case NomresMissed() if current:
                return self._with(current, replace(current, missed=True))
        return self

    def _with(self, old: Nomination, new: Nomination) -> Nominations:
        return replace(self, items=tuple(new if each is old else each for each in self.items))


def verdict(nominated: Energy, confirmed: Energy) -> str:
    """Entry and exit are compared apart, so that a cut in one never hides behind the other."""
    differences = [confirmed.get(art, 0) - nominated.get(art, 0) for art in nominated | confirmed]
    return CURTAILED if min(differences) < 0 else EXCEEDED if max(differences) > 0 else CONFIRMED
