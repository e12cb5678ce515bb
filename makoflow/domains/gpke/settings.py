"""`[family.gpke]`. docs/settings.md explains each."""

from typing import Annotated, Literal

from msgspec import Meta

from makoflow.domains.shapes import settings
from makoflow.domains.shapes.settings import Werktage


class Settings(settings.Settings, frozen=True, kw_only=True):
    # No regulation makes silence a rejection, and that choice leaves a late 55002 nowhere to go.
    lieferbeginn_lapse: Literal["escalate", "reject"] = "escalate"
    beendigung_counts_from: Literal["anmeldung", "receipt"] = "anmeldung"
    lieferschein_werktage: Werktage = 2
    stammdatenanfrage_werktage: Werktage = 1
    gas_sperrung_as_strom: bool = True
    uenb: Annotated[str, Meta(pattern=r"\A[0-9]{13}\Z")] | None = None
    grundversorger: Annotated[str, Meta(pattern=r"\A[0-9]{13}\Z")] | None = None
