"""The processes that activate and deactivate a MaBiS-Zählpunkt. Each reports to the Zählpunkt's stream."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from makoflow.domains.answer_codes import TREES
from makoflow.domains.mabis.beschreibung import Aktivierung, Deaktivierung, activation, described
from makoflow.domains.mabis.kinds import KINDS, Kind
from makoflow.domains.mabis.zaehlpunkte import (
    Decided,
    Known,
    Requested,
    Standing,
    ZaehlpunktStream,
    stream_of,
)
from makoflow.domains.shapes import notice, request
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    FAILED,
    INITIATOR,
    REJECTED,
    REQUESTED,
    Move,
    Row,
)
from makoflow.domains.shapes.described import Described
from makoflow.domains.shapes.drafts import trees_for
from makoflow.domains.shapes.notices import SENT
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Act, Moved, Staged
from makoflow.domains.shapes.requests import CONFIRM, REJECT, adjusted
from makoflow.errors import Refusal
from makoflow.formats.identifiers import is_melo, is_mp_id
from makoflow.formats.messages import UTILMD_STROM as U
from makoflow.formats.messages import UtilmdStrom
from makoflow.workflow import START, Context, Decision, Workflow, record

_OF_EITHER = 55062, 55063
"""Whether these are answered depends on the series and on who gets them."""
_BY_A_NEIGHBOUR = {55062: "E_0020", 55063: "E_0010"}


class Zustimmung(Struct, frozen=True, kw_only=True):
    pruefer: str | None = None
    """The MP-ID to which the BIKO forwards the Zählpunkt and its series: the BKV, or the NB."""
    tree: str | None = None
    """Needed only to deactivate a Zählpunkt that is unknown here."""


def _kinds(play: Play) -> list[Kind]:
    """Those that the process's Zählpunkt may be of."""
    art = play.facts.get("art")
    return [kind for name, kind in KINDS.items() if name == art or (not art and kind.code)]


def _trees(pid: int, play: Play) -> Sequence[str]:
    roles, is_activation = play.context.roles, pid == _OF_EITHER[0]
    settled = [kind.biko for kind in _kinds(play) if kind.biko and "BIKO" in roles]
    trees = [each.activation if is_activation else each.deactivation for each in settled]
    return [*dict.fromkeys(trees), *[_BY_A_NEIGHBOUR[pid]] * ("NB" in roles)]


def _is_answered(play: Play) -> bool:
    """A partner whose roles are not configured may have any that fits the series."""
    ours, theirs = play.context.roles, play.context.partner_roles
    senders, receivers = (ours, theirs) if play.side == INITIATOR else (theirs, ours)

    def may_be(role: str, roles: Collection[str]) -> bool:
        return not roles or role in roles

    return any(
        may_be(kind.builder, senders)
        and (may_be("BIKO", receivers) or (not kind.is_forwarded and may_be("NB", receivers)))
        for kind in _kinds(play)
        if kind.biko
    )


class _Lifecycle(Play):
    commands = (Standing,)

    def act(self, act: Act[Any]) -> None:
        if act.name == CONFIRM and self.state.phase == REQUESTED:
            self._name_checker(act.message.pruefer)
        super().act(act)

    def _name_checker(self, pruefer: str | None) -> None:
        is_activation = self.row.step(START).takes is Aktivierung
        is_needed = is_activation and "BIKO" in self.context.roles and _kinds(self)[0].is_forwarded
        if is_needed and not is_mp_id(pruefer or ""):
            raise Refusal("body_invalid", "`pruefer` must be the MP-ID to which the series are forwarded")
        if pruefer and not is_needed:
            raise Refusal("body_invalid", "`pruefer` is only for an activation that the BIKO forwards")
        if pruefer:
            self.record(Staged(None, {"pruefer": pruefer}))

    def hear(self, standing: Standing) -> None:
        if self.state.phase != REQUESTED:
            return
        if standing.art and "art" not in self.facts:
            self.record(Staged(None, {"art": standing.art}))
        if self.row.step(START).message.pid in _OF_EITHER and not _is_answered(self):
            self.move(Moved(ACCEPTED, "no answer is due"))
        elif self.side == ANSWERER and (code := self._objection(standing)):
            self.attempt(REJECT, UtilmdStrom(code=code))

    def _objection(self, standing: Standing) -> str | None:
        """Every tree ends its refusals with: already active. Or with: already inactive, series exist."""
        trees = trees_for(self, self.row.step(REJECT))
        if len(trees) != 1 or standing.active is None:
            return None
        *_, before_last, last = sorted(TREES[trees[0]].no)
        if self.row.step(START).takes is Aktivierung:
            return last if standing.active else None
        return before_last if not standing.active else last if standing.has_series else None


def _reports(forward_as: str | None, play: Play, move: Move) -> None:
    context, phase, message = play.context, play.state.phase, move.message
    stream = stream_of(context, play.state.location or "")
    if move.step and move.step.opens:
        given = described(message) if message.bilanzierungsbeginn and message.zaehlpunkt else None
        asked = Requested(
            process=context.process,
            partner=context.partner,
            own=play.side == INITIATOR,
            day=message.bilanzierungsbeginn or message.bilanzierungsende,
            beschreibung=given,
            forward_as=forward_as if play.side == ANSWERER and "BIKO" in context.roles else None,
        )
        play.decision.tell(stream, ZaehlpunktStream.name, asked)
        if given and given.art and phase == REQUESTED:
            play.record(Staged(None, {"art": given.art}))
    if phase != move.before and phase in (ACCEPTED, SENT, REJECTED, FAILED):
        is_yes = phase in (ACCEPTED, SENT)
        decided = Decided(process=context.process, accepted=is_yes, pruefer=play.facts.get("pruefer"))
        play.decision.tell(stream, None, decided)


def _row(name: str, between: str, pid: int, answer: int | None = None, forward_as: str | None = None) -> Row:
    options: Any = {"effects": (partial(_reports, forward_as),), "plays": (_Lifecycle, _Lifecycle)}
    if answer:
        trees = partial(_trees, pid) if pid in _OF_EITHER else None
        row = request(name, between, U[pid], U[answer], U[answer], trees=trees, **options)
        row = adjusted(
            row, CONFIRM, takes=Zustimmung, builds=lambda play, given: UtilmdStrom(tree=given.tree)
        )
    else:
        row = notice(name, between, U[pid], **options)
    if "deaktivierung" in name:
        return adjusted(row, START, takes=Deaktivierung, builds=_deactivation)
    return adjusted(row, START, takes=Aktivierung, builds=lambda play, given: activation(pid, given))


def _deactivation(play: Play, given: Deaktivierung) -> UtilmdStrom:
    return UtilmdStrom(zaehlpunkt=given.zaehlpunkt, bilanzierungsende=given.ende)


def _of_an_aauez(name: str, pid: int) -> list[Row]:
    """The request, its answer and its forwarding have PIDs in a row."""
    forwarding = _row(f"{name}-info", "BIKO > BKV", pid + 2)
    return [_row(name, "NB > BIKO", pid, pid + 1, forwarding.workflow(INITIATOR)), forwarding]


_ANYBODY = "NB ÜNB BIKO > BIKO NB ÜNB BKV LF"

ROWS = [
    _row("zp-aktivierung", _ANYBODY, 55062, 55064, "zp-aktivierung-sender"),
    _row("zp-deaktivierung", _ANYBODY, 55063, 55064, "zp-deaktivierung-sender"),
    *_of_an_aauez("zp-aauez-lf-aktivierung", 55203),
    *_of_an_aauez("zp-aauez-lf-deaktivierung", 55206),
    *_of_an_aauez("zp-aauez-nb-aktivierung", 55209),
    *_of_an_aauez("zp-aauez-nb-deaktivierung", 55212),
    _row("zp-aaszr-aktivierung", "NB > LF", 55199),
    _row("zp-aaszr-deaktivierung", "NB > LF", 55200),
]


class Bestand(Aktivierung, frozen=True, kw_only=True):
    """A Zählpunkt that was activated with the partner before makoflow took over."""

    pruefer: str | None = None
    """At a BIKO, the MP-ID to which its series are forwarded."""


class Entered(Struct, frozen=True):
    zaehlpunkt: str | None = None

    @property
    def status(self) -> str:
        return "entered" if self.zaehlpunkt else "new"


class Entering(Described, Workflow[Entered, Bestand, Entered]):
    """Enters a Zählpunkt that is already active, and sends nothing."""

    name = "zp-bestand"
    roles = ZaehlpunktStream.roles
    sparten = ("strom",)
    initial = Entered()
    calls = {START: Bestand}

    @staticmethod
    def handle(state: Entered, command: Bestand, context: Context) -> Decision[Entered]:
        if not (command.art and is_melo(command.zaehlpunkt)):
            raise Refusal("body_invalid", "`art` and a `zaehlpunkt` of 33 characters are needed")
        kind = KINDS[command.art]
        own = kind.builder in context.roles
        is_forwarded = "BIKO" in context.roles and kind.is_forwarded
        if not (is_mp_id(command.pruefer or "") if is_forwarded else command.pruefer is None):
            raise Refusal(
                "body_invalid", "`pruefer` is an MP-ID where a BIKO forwards the series, and only there"
            )
        given = Aktivierung(**{name: getattr(command, name) for name in Aktivierung.__struct_fields__})
        asked = Requested(
            process=context.process,
            partner=context.partner,
            own=own,
            day=given.beginn,
            beschreibung=given,
            pruefer=command.pruefer,
        )
        known = Known(request=asked)
        return record(Entered(given.zaehlpunkt)).tell(
            stream_of(context, given.zaehlpunkt), ZaehlpunktStream.name, known
        )

    @staticmethod
    def apply(state: Entered, event: Entered) -> Entered:
        return event

    @staticmethod
    def location(state: Entered) -> str | None:
        return state.zaehlpunkt
