"""What a document's dates must allow, for its sender as for its receiver."""

from makoflow.domains.redispatch.settings import Settings
from makoflow.formats.redispatch import Document
from makoflow.formats.redispatch.documents import BAD_PERIOD, ORDER, ROLES, invalid
from makoflow.formats.redispatch.forms import KOSTENBLATT
from makoflow.fristen import berlin_day
from makoflow.fristen.calendar import add_months
from makoflow.workflow import Context


def check_dates(document: Document, context: Context) -> None:
    settings: Settings = context.settings
    if document.type == ORDER and document.period and document.period.end <= context.at:
        raise invalid(BAD_PERIOD, f"the delivery day {berlin_day(document.period.start)} is over")
    if document.gueltig_ab:
        today, day = berlin_day(context.at), berlin_day(document.gueltig_ab)
        leads: dict[str, int] = dict(settings.stammdaten_werktage_by_type.items())
        werktage = leads.get(document.type, settings.stammdaten_werktage)
        earliest = context.calendar.after(today, werktage)
        # Part of the lead time has passed when a DP forwards.
        is_forwarded = document.sender_role == ROLES["DP"] and document.sender != context.party
        if day < earliest and not is_forwarded:
            raise invalid(BAD_PERIOD, f"Gueltig_ab needs {werktage} Werktage, so {earliest} at the earliest")
        if day > (latest := add_months(today, 12 * settings.stammdaten_years)):
            raise invalid(BAD_PERIOD, f"Gueltig_ab may be {latest} at the latest")


def is_late(document: Document, context: Context) -> bool:
    """A Kostenblatt after its day is still taken."""
    if document.type not in KOSTENBLATT.types or not document.period:
        return False
    last = add_months(berlin_day(document.period.start).replace(day=context.settings.kostenblatt_day), 1)
    return berlin_day(context.at) > last
