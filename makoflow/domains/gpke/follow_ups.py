"""What the NB owes others once an assignment has begun or ended. Each is a process of its own."""

from datetime import date, datetime

from makoflow.domains.gpke import konfiguration, messwerte, stammdaten
from makoflow.domains.shapes.chart import Move
from makoflow.domains.shapes.effects import location_for, notify
from makoflow.domains.shapes.fristen import first_day
from makoflow.domains.shapes.play import Play
from makoflow.formats.messages import Mscons, Orders, UtilmdStrom
from makoflow.formats.messages.mscons_parts import MessLokation
from makoflow.fristen import berlin_day, berlin_time, end_of_day

_GENERATING = (55077, 55601, 55607)


def _by(play: Play, beginn: date) -> datetime:
    """The data are needed from the first day on. For a start in the past they are owed at once."""
    return max(berlin_time(beginn), end_of_day(play.context.calendar.after(berlin_day(play.context.at), 1)))


def after_assignment(play: Play, move: Move) -> None:
    """These need data that only the ERP has, so each waits for its `send` or `waive`."""
    context, malo = play.context, play.facts.get("malo")
    if not (beginn := first_day(play, "beginn")):
        return
    due, is_generating = _by(play, beginn), play.row.steps[0].message.pid in _GENERATING
    data = UtilmdStrom(malo=malo)
    for pid in (55672,) if is_generating else (55218, 55126):
        play.child(stammdaten.BY_PID[pid], context.partner, data, send=False, due=due)
    to_uenb = stammdaten.BY_PID[55674 if is_generating else 55613]
    notify(play, "ÜNB", to_uenb, data, day=beginn, send=False, due=due, default=context.settings.uenb)
    order = Orders(
        meldepunkt=malo, termin=berlin_time(beginn), lieferrichtung="Z06" if is_generating else "Z07"
    )
    msb = getattr(move.message, "msb", None)
    if getattr(move.message, "ergaenzung", None) not in ("ZW6", "ZAP"):
        named = getattr(msb, "mp_id", msb)
        notify(
            play,
            "MSB",
            konfiguration.EINRICHTUNG,
            order,
            day=beginn,
            send=False,
            due=due,
            location=malo,
            default=named,
        )
    if (
        "assigned" in play.facts
        and play.facts["assigned"]
        and not is_generating
        and (beginn.month, beginn.day) != (1, 1)
    ):
        # The year's values so far exist only if somebody else supplied, and only once that has ended.
        values = Mscons(
            lokationen=[MessLokation(meldepunkt=location_for(play))],
            bestellung=play.state.numbers.get("confirm"),
        )
        play.child(messwerte.VORJAHR, context.partner, values, send=False)
