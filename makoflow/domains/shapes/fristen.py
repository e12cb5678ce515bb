"""The Fristen of the table, as a row needs them."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from makoflow.domains.shapes.chart import Frist
from makoflow.formats import Declaration
from makoflow.fristen import ANSWER_FRISTEN, UnknownFrist, antwortfrist, berlin_day, end_of_day, vorlauffrist
from makoflow.fristen.shapes import Werktage

if TYPE_CHECKING:
    from makoflow.domains.shapes.play import Play

UNKNOWN = Frist("no Frist is known", lambda play: None)


def day_of(value: str | date | None) -> date | None:
    """The Berlin date of a fact or a field, be that a day or an instant."""
    if isinstance(value, str):
        value = datetime.fromisoformat(value) if "T" in value else date.fromisoformat(value)
    return berlin_day(value) if isinstance(value, datetime) else value


def first_day(play: Play, *facts: str) -> date | None:
    """That of the first of these facts that the process has."""
    return next((day_of(play.facts[name]) for name in facts if name in play.facts), None)


@cache
def answer_frist(
    message: Declaration[Any], case: str | Callable[[Play], str | None] | None = None, day: str = ""
) -> Frist:
    """`day` names the fact that holds the business date, for a Frist that counts from one."""
    if not (rule := ANSWER_FRISTEN.get(pid := message.pid or 0)) or (
        type(case) is str and case not in rule.cases
    ):
        return UNKNOWN

    def due(play: Play) -> datetime | None:
        context, given = play.context, day_of(play.facts.get(day))
        chosen = case(play) if callable(case) else case
        with suppress(UnknownFrist):
            return antwortfrist(pid, context.at, context.calendar, case=chosen, day=given)
        return None

    return Frist(str(rule.shape_for(case if isinstance(case, str) else None)), due, rule.source)


def werktage(count: int | str, after: str = "") -> Frist:
    """Until the end of that Werktag after receipt, or `after` a fact's date. A text names a setting."""

    def due(play: Play) -> datetime | None:
        start = first_day(play, *after.split()) if after else berlin_day(play.context.at)
        steps = getattr(play.context.settings, count) if isinstance(count, str) else count
        return end_of_day(play.context.calendar.after(start, steps)) if start else None

    amount = f"`{count}`" if isinstance(count, str) else count
    return Frist(f"end of Werktag {amount} after {f'`{after.split()[0]}`' if after else 'receipt'}", due)


def werktage_from_receipt(setting: str) -> Frist:
    def due(play: Play) -> datetime:
        context = play.context
        return Werktage(getattr(context.settings, setting)).due(context.at, context.calendar)

    return Frist(f"the time of receipt on Werktag `{setting}` after it", due)


def reminder(play: Play) -> datetime:
    context = play.context
    return end_of_day(context.calendar.after(berlin_day(context.at), context.settings.reminder_werktage))


def lead(
    field: str, case: Callable[[Play, Any], str | None] | None = None
) -> Callable[[Play, Any, int], datetime | None]:
    """Before the first date that these fields have. The case "none" is a message without a lead time."""

    def latest(play: Play, message: Any, pid: int) -> datetime | None:
        day, chosen = (
            day_of(next(filter(None, (getattr(message, name) for name in field.split())), None)),
            case and case(play, message),
        )
        if not day or chosen == "none":
            return None
        return vorlauffrist(pid, day, play.context.calendar, case=chosen)

    return latest
