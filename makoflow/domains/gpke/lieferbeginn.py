"""Lieferbeginn for a consuming and for a generating MaLo."""

from datetime import datetime
from typing import Any

import msgspec
from msgspec import Struct

from makoflow.domains.gpke import zuordnung
from makoflow.domains.gpke.answers import Confirm, Reject, ablehnung, bestaetigung
from makoflow.domains.gpke.messages import ABLEHNUNG, ANMELDUNG, BESTAETIGUNG, Bestaetigung
from makoflow.domains.locations.records import Standing
from makoflow.domains.shapes.chart import INITIATOR, REJECTED, Step, Wait
from makoflow.domains.shapes.effects import location_for
from makoflow.domains.shapes.fristen import lead
from makoflow.domains.shapes.lieferbeginn import AtTheNB, lieferbeginn
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Outcome
from makoflow.domains.shapes.requests import CONFIRM, REJECT, adjusted, request
from makoflow.domains.shapes.third_party import announces
from makoflow.formats import Finding, InvalidMessage
from makoflow.formats.messages import UTILMD_STROM as U
from makoflow.formats.messages import UtilmdStrom
from makoflow.formats.messages.beteiligte import BetroffeneLokation, Person
from makoflow.formats.messages.utilmd_strom import Lokationsangabe
from makoflow.fristen import antwortfrist, berlin_day, sendefrist
from makoflow.workflow import START

_SUPPLY_ALREADY_ENDED = ("A30", "A41")


def _rejecting(play: Play, wait: Wait | None, **how: Any) -> Wait | None:
    if wait and play.context.settings.lieferbeginn_lapse == "reject":
        return Wait(wait.of, wait.frist, "fail", **how)
    return wait


class _Supplier(Play):
    def wait(self) -> Wait | None:
        return _rejecting(self, super().wait(), to=REJECTED)

    def take(self, step: Step, message: Any) -> None:
        if isinstance(message, Bestaetigung) and self.state.location not in (
            message.malo,
            message.ruhende_malo,
        ):
            raise InvalidMessage("55002", [Finding("Z21", "malo is not the Anmeldung's", "LOC+Z16")])
        super().take(step, message)


class _Strom(AtTheNB):
    asks = zuordnung.BEENDIGUNG
    ended = zuordnung.BEENDET
    voided = zuordnung.AUFHEBUNG
    pending_codes = ("A06", "A45")
    kind = "ZW3"

    def letter(self, pid: int | None, **fields: Any) -> UtilmdStrom:
        return zuordnung.located(self, ergaenzung=None if pid == 55036 else self.kind, **fields)

    def question(self) -> UtilmdStrom:
        fields: dict[str, Any] = {
            "ende": self.day,
            "uet_anmeldung": berlin_day(self.received),
            "grund": self.facts["grund"],
            "marktpartner": self.context.partner,
        }
        if self.kind == "ZW3":
            return zuordnung.located(self, ergaenzung="ZW5" if "tranche" in self.facts else "ZW3", **fields)
        kunde = msgspec.convert({**msgspec.json.decode(self.state.held or "")["kunde"], "art": "Z09"}, Person)
        if self.facts["malo"] == self.facts.get("ruhende_malo"):
            dormant = [Lokationsangabe(art="Z22", id=self.facts["malo"])]
            return UtilmdStrom(ergaenzung="ZAP", weitere_lokationen=dormant, personen=[kunde], **fields)
        return zuordnung.located(self, ergaenzung="ZW4", personen=[kunde], **fields)

    def consulted(self, standing: Standing) -> None:
        """With an old supplier to ask, the ERP must have decided by 07:00."""
        if self.context.settings.lieferbeginn_lapse == "escalate":
            self.set_due(self._owed(55010) if self.third else self._answer_due())

    def asked(self, third: str) -> None:
        super().asked(third)
        self.set_due(self._answer_due())

    def is_left_to_the_erp(self) -> bool:
        """From the Anmeldung's 09:00 on, the NB need not wait, though the LFA's own Frist may still run."""
        if self.state.detail == self.awaiting and not self.facts.get("deferred"):
            return self.context.at > antwortfrist(55010, self.received, self.context.calendar)
        return super().is_left_to_the_erp()

    def _answer_due(self) -> datetime:
        return antwortfrist(55001, self.received, self.context.calendar)

    def _owed(self, pid: int) -> datetime:
        return sendefrist(pid, after=55001, at=self.received, calendar=self.context.calendar)

    def question_due(self) -> datetime:
        return self._owed(55010)

    def notice_due(self) -> datetime:
        return self._owed(55037)

    def objection(self, outcome: Outcome) -> Struct | None:
        if (code := outcome.facts.get("code")) in _SUPPLY_ALREADY_ENDED:
            return None
        if self.kind == "ZW4":
            return Reject(code="A50", lfa_code=code, lfa=self.third)
        kind, art = ("ZW5", "Z20") if "tranche" in self.facts else ("ZW3", "Z18")
        location = location_for(self) or ""
        return UtilmdStrom(
            code="A57",
            lfa_code=code,
            lfa_objekt=kind,
            lfa_lokation=location,
            marktpartner=self.third,
            marktpartner_lokationen=[BetroffeneLokation(art=art, id=location)],
        )


class _Consuming(_Strom):
    kind = "ZW4"

    def wait(self) -> Wait | None:
        return _rejecting(self, super().wait(), sends=REJECT)

    def silence(self, step: Step) -> Struct:
        return Reject(code="A99", text="Die Anmeldung wurde nicht innerhalb der Frist bearbeitet.")


def _lead(play: Play, message: Any, pid: int) -> datetime | None:
    """A plant under the EEG needs longer, but the message does not say whether it is one."""
    return lead("beginn")(play, message, 55001)


_OPTIONS: Any = {"lead": _lead, "effects": (*zuordnung.assigning(INITIATOR), announces), "stock": "known"}

_consuming = request(
    "lieferbeginn", "LF > NB", ANMELDUNG, BESTAETIGUNG, ABLEHNUNG, plays=(_Supplier, _Consuming), **_OPTIONS
)
_consuming = adjusted(_consuming, START, holds=("kunde",))
_consuming = adjusted(_consuming, CONFIRM, takes=Confirm, builds=bestaetigung)
_consuming = adjusted(_consuming, REJECT, takes=Reject, builds=ablehnung)
_generating = request(
    "lieferbeginn-erzeugend", "LF > NB", U[55077], U[55078], U[55080], plays=(None, _Strom), **_OPTIONS
)

ROWS = [lieferbeginn(_consuming, U[55036]), lieferbeginn(_generating, U[55036])]
