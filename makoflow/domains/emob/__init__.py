"""NZR-EMob (Modell 2): a MaLo that feeds charge points moves to their operator's Bilanzierungsgebiet."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from makoflow.domains.locations.records import Change
from makoflow.domains.shapes import family, notice, request, settings
from makoflow.domains.shapes.chart import ACCEPTED, ANSWERER, INITIATOR, Move, Row
from makoflow.domains.shapes.effects import assigns, ends, on, tell_location
from makoflow.domains.shapes.fristen import first_day, lead
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Outcome
from makoflow.domains.shapes.requests import extended
from makoflow.domains.shapes.third_party import AsksFirst, announces, asking_details
from makoflow.domains.shapes.trees import only
from makoflow.formats.messages import UTILMD_STROM as U
from makoflow.formats.messages import UtilmdStrom
from makoflow.fristen import sendefrist


class Settings(settings.Settings, frozen=True, kw_only=True):
    confirm_after_silence: bool = False


def _leg(name: str, between: str, ask: int, answer: int, **more: Any) -> Row:
    return request(f"emob-{name}", between, U[ask], U[answer], U[answer], **more)


_BEENDIGUNG = _leg(
    "beendigung-zuordnung",
    "NB > LF",
    55240,
    55241,
    reports=True,
    stock="assigned",
    effects=(on(ACCEPTED, ANSWERER, ends("LF", ANSWERER)),),
)


class _AtTheNB(AsksFirst):
    asks = _BEENDIGUNG
    awaiting = "awaiting_lf"
    details = asking_details(awaiting)

    def question(self) -> UtilmdStrom:
        return UtilmdStrom(malo=self.state.location, ende=self.day, bilanzierungsende=self.day, grund="E03")

    def question_due(self) -> datetime:
        return sendefrist(55240, after=55238, at=self.received, calendar=self.context.calendar)

    def objection(self, outcome: Outcome) -> Struct:
        return UtilmdStrom(code="A01")

    def silence_is_consent(self) -> bool:
        return bool(self.context.settings.confirm_after_silence)


def _end_supply(play: Play, move: Move) -> None:
    """The supplier's assignment ends with our yes, even if it has not answered."""
    if (supplier := play.facts.get("assigned")) and (day := first_day(play, "beginn")):
        context = play.context
        ended = Change(kind="end", role="LF", mp_id=supplier, day=day, source=context.process, at=context.at)
        tell_location(play, play.state.location, ended)


_ANMELDUNG = _leg(
    "anmeldung",
    "LPB > NB",
    55238,
    55239,
    lead=lead("beginn"),
    stock="known",
    effects=(assigns("LPB", INITIATOR), on(ACCEPTED, ANSWERER, _end_supply), announces),
    plays=(None, _AtTheNB),
)

EMOB = family(
    "emob",
    [
        extended(_ANMELDUNG, "F"),
        _BEENDIGUNG,
        _leg(
            "abmeldung",
            "LPB > NB",
            55242,
            55243,
            lead=lead("ende"),
            stock="known",
            effects=(ends("LPB", INITIATOR),),
        ),
        _leg("zaehlpunkt-zuordnung", "NB LPB > NB", 55235, 55237, lead=lead("beginn"), trees=only("E_0102")),
        _leg("zaehlpunkt-beendigung", "NB LPB > NB", 55236, 55237, lead=lead("ende"), trees=only("E_0103")),
        # The ÜNB gets a copy of each, and does not answer.
        notice("emob-zaehlpunkt-zuordnung-info", "NB LPB > ÜNB", U[55235]),
        notice("emob-zaehlpunkt-beendigung-info", "NB LPB > ÜNB", U[55236]),
    ],
    settings=Settings,
)
