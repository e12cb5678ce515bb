"""What a document's dates must allow, for its sender as for its receiver."""

from datetime import datetime

from makoflow.domains.redispatch.settings import Settings
from makoflow.formats.redispatch import Document
from makoflow.formats.redispatch.documents import BAD_PERIOD, ORDER, ROLES, invalid
from makoflow.formats.redispatch.forms import KOSTENBLATT
from makoflow.fristen import berlin_day, end_of_day
from makoflow.fristen.calendar import DAY, add_months
from makoflow.workflow import Context


def check_dates(document: Document, context: Context) -> None:
    settings: Settings = context.settings
    if document.type == ORDER and document.period and document.period.end <= context.at:
        raise invalid(BAD_PERIOD, f"the delivery day {berlin_day(document.period.start)} is over")
    if document.gueltig_ab:
        today, day = berlin_day(context.at), berlin_day(document.gueltig_ab)
        werktage = _lead_werktage(document, settings)
        earliest = context.calendar.after(today, werktage)
        # Part of the lead time has passed when a DP forwards.
        is_forwarded = document.sender_role == ROLES["DP"] and document.sender != context.party
        if day < earliest and not is_forwarded:
            raise invalid(BAD_PERIOD, f"Gueltig_ab needs {werktage} Werktage, so {earliest} at the earliest")
        if day > (last := add_months(today, 12 * settings.stammdaten_years)):
            raise invalid(BAD_PERIOD, f"Gueltig_ab may be {last} at the latest")


def _lead_werktage(document: Document, settings: Settings) -> int:
    leads: dict[str, int] = dict(settings.stammdaten_werktage_by_type.items())
    return leads.get(document.type, settings.stammdaten_werktage)


def latest(document: Document, context: Context) -> datetime | None:
    """After this its receiver refuses it, or takes it as late."""
    if document.type == ORDER and document.period:
        return document.period.end
    if document.type in KOSTENBLATT.types and document.period:
        day = berlin_day(document.period.start).replace(day=context.settings.kostenblatt_day)
        return end_of_day(add_months(day, 1))
    if document.gueltig_ab and document.sender_role != ROLES["DP"]:
        day, werktage = berlin_day(document.gueltig_ab), _lead_werktage(document, context.settings)
        last = day
        while context.calendar.after(last, werktage) > day:
            last -= DAY
        return end_of_day(last)
    return None


def is_late(document: Document, context: Context) -> bool:
    """A Kostenblatt after its day is still taken."""
    last = latest(document, context) if document.type in KOSTENBLATT.types else None
    return bool(last and context.at > last)
