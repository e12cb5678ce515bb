"""WiM: the metering operator's processes, in Strom and Gas."""

from makoflow.domains.shapes import family, settings
from makoflow.domains.wim import auftraege, wechsel, werte


class Settings(settings.Settings, frozen=True, kw_only=True):
    send_44170: bool = True


WIM = family("wim", [*wechsel.ROWS, *auftraege.ROWS, *werte.ROWS], settings=Settings)
