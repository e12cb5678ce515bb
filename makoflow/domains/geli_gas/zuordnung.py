"""The assignment processes. Their dates are gas days, which begin at 06:00."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from makoflow.domains.shapes.chart import ACCEPTED, ANSWERER, INITIATOR, Move, Row
from makoflow.domains.shapes.effects import assigns, ends, links, notify, on
from makoflow.domains.shapes.ersatzversorgung import Covers
from makoflow.domains.shapes.fristen import first_day, lead, werktage
from makoflow.domains.shapes.lieferbeginn import INFORM, AtTheNB, lieferbeginn
from makoflow.domains.shapes.notices import SENT, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import MAIN, Clock, FristStarted, Outcome, Staged
from makoflow.domains.shapes.requests import adjusted, request
from makoflow.domains.shapes.stornierung import cancellable
from makoflow.domains.shapes.third_party import LATER, announces
from makoflow.formats.messages import UTILMD_GAS as U
from makoflow.formats.messages import UtilmdGas
from makoflow.formats.messages.beteiligte import Person
from makoflow.fristen import berlin_time, sendefrist
from makoflow.workflow import START

_STILLLEGUNG = "Z33"
_SWITCH = ("E03", "ZT4", "ZT5")


def _unless_a_switch(play: Play, message: UtilmdGas) -> str | None:
    """A move may be retroactive only for a profile MaLo. The message does not say, so the NB decides that."""
    return None if message.grund in _SWITCH else "move-slp"


def _replace_frist(play: Play, move: Move) -> None:
    """With an Abmeldeanfrage the Frist starts again, at both sides."""
    if move.step and move.step.name == INFORM and play.context.settings.replaced_frist:
        play.record(FristStarted(MAIN, Clock(werktage("replaced_frist_werktage").due(play))))


def _after_the_end(play: Play, move: Move) -> None:
    context, location, day = play.context, play.state.location, first_day(play, "ende", "beginn")
    if day and play.facts.get("grund") == _STILLLEGUNG:
        voided = UtilmdGas(meldepunkt=location, grund="ZH1", marktpartner=context.party)
        notify(play, "LF", _VOIDED, voided, day=day, future=True)
    elif day:
        message, default = UtilmdGas(meldepunkt=location, beginn=day), context.settings.grundversorger
        notify(
            play,
            "E/G",
            _ERSATZVERSORGUNG,
            message,
            day=day,
            send=False,
            due=berlin_time(day),
            default=default,
            vacancy=True,
        )


def _after_the_term(play: Play, move: Move) -> None:
    if "ende_grund" in play.facts and "ende" in play.facts:
        _after_the_end(play, move)


def _request(name: str, between: str, pid: int, **more: Any) -> Row:
    return request(f"{name}-gas", between, U[pid], U[pid + 1], U[pid + 2], **more)


_ANFRAGE = cancellable(
    _request("abmeldeanfrage", "NB > LFA", 44010, lapse="consent", reports=True, stock="known")
)
_ENDS = ends("LF", ANSWERER, SENT)
_ENDED = notice(
    "zuordnung-beendet-gas",
    "NB > LFA",
    U[44037],
    effects=(_ENDS, on(SENT, INITIATOR, _after_the_end)),
    stock="known",
)
_VOIDED = notice("zuordnung-aufgehoben-gas", "NB > LFZ", U[44038], effects=(_ENDS,), stock="known")


class _Covers(Covers):
    ended = _ENDED
    voided = _VOIDED

    def letter(self, **fields: Any) -> UtilmdGas:
        return UtilmdGas(meldepunkt=self.state.location, **fields)


_ERSATZVERSORGUNG = cancellable(
    _request(
        "ersatzversorgung",
        "NB > E/G",
        44013,
        lapse="consent",
        effects=(assigns("LF", ANSWERER, fills=True), on(ACCEPTED, None, links)),
        plays=(_Covers, None),
        keeps=_Covers.keeps,
    )
)


class _Gas(AtTheNB):
    asks = _ANFRAGE
    ended = _ENDED
    voided = _VOIDED
    pending_codes = ("ZC5",)

    def letter(self, pid: int | None, **fields: Any) -> UtilmdGas:
        return UtilmdGas(meldepunkt=self.state.location, **fields)

    def question(self) -> UtilmdGas:
        people = msgspec.convert(msgspec.json.decode(self.state.held or "")["personen"], list[Person])
        names = [
            Person(art="Z09", name=each.name, vorname=each.vorname, titel=each.titel, firma=each.firma)
            for each in people
            if each.art == "Z09"
        ]
        # A new connection is a move to the old supplier.
        grund = self.facts["grund"].replace("E02", "E01")
        return self.letter(
            44010,
            ende=self.day,
            grund=grund,
            personen=names,
            marktpartner=self.context.partner,
        )

    def agreed(self) -> None:
        """A later day changes the balancing dates of our yes too, and those are the ERP's."""
        if self.third_ends and self.day and self.third_ends > self.day:
            self.record(Staged(LATER))
        else:
            super().agreed()

    def notice_due(self) -> datetime:
        return sendefrist(44037, after=44002, at=self.context.at, calendar=self.context.calendar)

    def objection(self, outcome: Outcome) -> Struct:
        return UtilmdGas(code="Z35", lfa_code=outcome.facts.get("code"), marktpartner=self.third)


_lieferbeginn = _request(
    "lieferbeginn",
    "LF > NB",
    44001,
    lead=lead("beginn", _unless_a_switch),
    effects=(
        assigns("LF", INITIATOR),
        on(ACCEPTED, None, links),
        on(ACCEPTED, ANSWERER, _after_the_term),
        announces,
        _replace_frist,
    ),
    plays=(None, _Gas),
)

ROWS = [
    lieferbeginn(adjusted(_lieferbeginn, START, holds=("personen",)), U[44036]),
    _ANFRAGE,
    _ENDED,
    _VOIDED,
    _ERSATZVERSORGUNG,
    cancellable(_request("kuendigung", "LFN > LFA", 44016)),
    cancellable(
        _request(
            "lieferende",
            "LF > NB",
            44004,
            lead=lead("ende", _unless_a_switch),
            stock="assigned",
            effects=(ends("LF", INITIATOR), on(ACCEPTED, ANSWERER, _after_the_end)),
        )
    ),
    cancellable(
        _request(
            "abmeldung",
            "NB > LF",
            44007,
            stock="assigned",
            effects=(ends("LF", ANSWERER), on(ACCEPTED, INITIATOR, _after_the_end)),
        )
    ),
]
