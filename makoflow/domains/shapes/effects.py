"""What a process does to the stream of its location, and whom it has that stream tell."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from msgspec import Struct

from makoflow.domains.locations.records import Change, Link, Notify, Revoke
from makoflow.domains.shapes.chart import ACCEPTED, CANCELLED, FAILED, Move, Row, Side
from makoflow.domains.shapes.fristen import first_day
from makoflow.domains.shapes.play import Play
from makoflow.formats.identifiers import is_malo, is_melo
from makoflow.fristen import berlin_day
from makoflow.process_ids import LOCATION, ProcessId

Effect = Callable[[Play, Move], None]


def on(phase: str, side: Side | None, *effects: Effect) -> Effect:
    """When that side, or either, enters the phase."""

    def effect(play: Play, move: Move) -> None:
        if play.state.phase == phase != move.before and side in (None, play.side):
            for each in effects:
                each(play, move)

    return effect


def location_for(play: Play, role: str = "LF") -> str | None:
    """An MSB is assigned to a MeLo, and a supplier to a Tranche or a MaLo."""
    names = ("melo", "meldepunkt") if role == "MSB" else ("tranche", "malo")
    return next((play.facts[name] for name in names if name in play.facts), play.state.location)


def tell_location(play: Play, location: str | None, command: Struct) -> None:
    if location:
        play.decision.tell(ProcessId.of_location(play.context.party, location), LOCATION, command)


def _changing(role: str, holder: Side, phase: str, what: Callable[[Play], dict[str, Any] | None]) -> Effect:
    def effect(play: Play, move: Move) -> None:
        context, now = play.context, play.state.phase
        if now == phase and (move.before != phase or move.step) and (fields := what(play)):
            mp_id = context.party if play.side == holder else context.partner
            change = Change(role=role, mp_id=mp_id, source=context.process, at=context.at, **fields)
            tell_location(play, location_for(play, role), change)
        elif now in (FAILED, CANCELLED) and move.before == phase:
            tell_location(play, location_for(play, role), Revoke(context.process))

    return effect


def assigns(
    role: str, holder: Side, phase: str = ACCEPTED, day: str = "beginn", *, fills: bool = False
) -> Effect:
    """With `fills`, the other side gives the holder only the days that nobody has."""

    def fields(play: Play) -> dict[str, Any] | None:
        start, until = first_day(play, day), first_day(play, "ende") if "ende_grund" in play.facts else None
        kind = "fill" if fills and play.side != holder else "assign"
        return (
            {"kind": kind, "day": start, "until": until, "bilanzkreis": play.facts.get("bilanzkreis")}
            if start
            else None
        )

    return _changing(role, holder, phase, fields)


def ends(role: str, holder: Side, phase: str = ACCEPTED, days: tuple[str, ...] = ("ende",)) -> Effect:
    """A message that names a start instead of an end voids that future assignment."""

    def fields(play: Play) -> dict[str, Any] | None:
        end, start = first_day(play, *days), first_day(play, "beginn")
        return {"kind": "end" if end else "void", "day": end or start} if end or start else None

    return _changing(role, holder, phase, fields)


def links(play: Play, move: Move) -> None:
    """A confirmation names the MaLo's MeLos, which are known from then on."""
    message = move.message
    malo = play.facts.get("malo") or getattr(message, "location", None)
    named = [
        getattr(message, "melo", None),
        *getattr(message, "weitere_meldepunkte", ()),
        *(each.melo for each in getattr(message, "messlokationen", ())),
        *(each.id for each in getattr(message, "weitere_lokationen", ()) if each.art == "Z17"),
    ]
    melos = [each for each in dict.fromkeys(named) if each and is_melo(each)]
    if malo and is_malo(malo) and melos:
        tell_location(play, malo, Link(melos))
        for melo in melos:
            tell_location(play, melo, Link([malo]))


def notify(
    play: Play,
    role: str,
    row: Row,
    message: Struct,
    *,
    day: date | None = None,
    send: bool = True,
    due: datetime | None = None,
    location: str | None = None,
    **more: Any,
) -> None:
    """Opens `row` with whoever has that role at the location on that day, by default today."""
    context = play.context
    command = Notify(
        message=message,
        role=role,
        day=day or berlin_day(context.at),
        workflow=row.workflow(0),
        parent=context.process,
        skip=context.partner,
        send=send,
        due=due,
        **more,
    )
    tell_location(play, location or location_for(play, role), command)
