"""Requests and subscriptions: for lists, for profiles, and for the aggregation by Regelzone."""

import re
from collections.abc import Callable
from datetime import UTC
from functools import partial

from msgspec import Struct

from makoflow.domains.mabis.listen import Listed, Ordered
from makoflow.domains.shapes.chart import ANSWERER, FAILED, REJECTED, REQUESTED, Move, Row, Wait
from makoflow.domains.shapes.fristen import UNKNOWN
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.records import Moved, Note, Staged
from makoflow.domains.shapes.requests import REJECT, extended, opening, reply, row
from makoflow.domains.shapes.trees import by_fact
from makoflow.formats.messages import ORDERS, ORDRSP, Orders
from makoflow.process_ids import ProcessId
from makoflow.workflow import START

SUBSCRIBED, UNSUBSCRIBED, ENDED, ANSWERED = "subscribed", "unsubscribed", "ended", "answered"

_PHASES = {"Z03": REQUESTED, "Z01": SUBSCRIBED, "Z02": UNSUBSCRIBED}


class Cancelled(Struct, frozen=True):
    """Tells a subscription that it has ended or, with `holds` false, that its end was refused."""

    process: str
    holds: bool


class _Ordering(Play):
    commands = (Listed, Cancelled)

    def hear(self, command: Listed | Cancelled) -> None:
        phase = self.state.phase
        if isinstance(command, Cancelled):
            if phase == (SUBSCRIBED if command.holds else ENDED):
                self.move(Moved(ENDED if command.holds else SUBSCRIBED, command.process))
            return
        once = self.facts.get("abonnement") == "Z03"
        mismatch = self._mismatch(command) if once else None
        if phase == REQUESTED and not mismatch:
            self.move(Moved(ANSWERED, command.process))
        else:
            self.record(
                Note(f"{command.process} is {'not the list asked for' if mismatch else 'a list for it'}")
            )
        self.decision.tell(ProcessId.parse(command.process), None, Ordered(once=once, mismatch=mismatch))

    def _mismatch(self, listed: Listed) -> str | None:
        given = (
            ("A01", "monat", listed.monat and f"{listed.monat:%Y%m}"),
            ("A02", "zaehlpunkt", listed.zaehlpunkt),
            ("A03", "version", listed.version and f"{listed.version.astimezone(UTC):%Y%m%d%H%M%S}"),
        )
        return next(
            (code for code, name, value in given if value and self.facts.get(name, value) != value), None
        )


def _follows(subject: Callable[[Orders], str | None], play: Play, move: Move) -> None:
    """An order that ends a subscription quotes none, and finds it by its subject."""
    context, phase = play.context, play.state.phase
    if move.step and move.step.opens:
        order: Orders = move.message
        version = re.match("[0-9]{14}", order.positionen[0].version or "") if order.positionen else None
        facts = {
            "subject": subject(order),
            "monat": order.monat and f"{order.monat:%Y%m}",
            "zaehlpunkt": order.location,
            "version": version and version[0],
        }
        play.record(Staged(None, {name: value for name, value in facts.items() if value}))
    kind, key = f"abo_{play.row.steps[0].message.name}_{play.side}", play.facts.get("subject", "-")
    if move.step and phase == SUBSCRIBED:
        play.decision.claim(kind, key, seize=True)
    elif phase == UNSUBSCRIBED or (move.before == UNSUBSCRIBED and phase in (REJECTED, FAILED)):
        subscription = ProcessId(context.party, context.partner, "own", kind, key)
        play.decision.tell(subscription, None, Cancelled(context.process, phase == UNSUBSCRIBED))


def _zaehlpunkt(order: Orders) -> str | None:
    return order.location


def _bilanzkreis(order: Orders) -> str | None:
    return next((each.bilanzkreis for each in order.positionen), None)


def _profilgruppe(order: Orders) -> str | None:
    return next((each.art for position in order.positionen for each in position.eigenschaften), None)


def _order(
    name: str, between: str, pid: int, codes: str, subject: Callable[[Orders], str | None] = _zaehlpunkt
) -> Row:
    """`codes` are those of `abonnement`. The list that answers a single request is a process of its own."""
    steps = [
        opening(ORDERS[pid], _PHASES[code], when=lambda order, code=code: order.abonnement == code)
        for code in codes.split()
    ]
    return row(
        name,
        "H" if "Z03" in codes else "B",
        between,
        steps,
        {REQUESTED: Wait(ANSWERER, UNKNOWN)} if "Z03" in codes else {},
        sparten=("strom", "strom"),
        keeps=(SUBSCRIBED, UNSUBSCRIBED, ENDED, ANSWERED),
        effects=(partial(_follows, subject),),
        plays=(_Ordering, _Ordering),
    )


_ANY = "Z03 Z01 Z02"
_AGGREGATION = _order("aggregationsebene", "BKV > ÜNB", 17207, "Z01 Z02", _bilanzkreis)

ROWS = [
    _order("lf-clearingliste-anforderung", "LF > NB ÜNB", 17202, _ANY),
    _order("bg-clearingliste-anforderung", "NB > ÜNB", 17206, _ANY),
    _order("lf-aacl-anforderung", "LF > NB", 17210, _ANY),
    _order("bk-zuordnungsliste-anforderung", "BKV > NB ÜNB", 17203, _ANY, _bilanzkreis),
    _order("clearingliste-bas-anforderung", "BKV > BIKO", 17204, "Z03"),
    _order("clearingliste-dzr-anforderung", "NB > BIKO", 17205, "Z03"),
    _order("clearingliste-uenb-dzr-anforderung", "ÜNB > BIKO", 17208, "Z03"),
    _order("profil-anforderung", "LF > NB", 17201, "Z01 Z02", _profilgruppe),
    extended(
        _AGGREGATION,
        "B",
        reply(
            REJECT,
            ANSWERER,
            ORDRSP[19204],
            _AGGREGATION.step(START),
            at=(SUBSCRIBED, UNSUBSCRIBED),
            to=REJECTED,
            verdict="no",
            trees=by_fact("abonnement", Z01="E_0003", Z02="E_0022"),
        ),
    ),
]
