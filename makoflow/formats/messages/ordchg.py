"""ORDCHG: cancelling an order."""

from makoflow.formats.layout import Group
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.values import Text35
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht, Vocabulary


class Ordchg(Nachricht, frozen=True, kw_only=True):
    bestellung: Text35 | None = None
    """The number of the order to cancel."""
    bestellposition: int | None = None
    kontakt: Kontakt | None = None

    @property
    def location(self) -> str | None:
        """Only the order names it."""
        return None


ORDCHG = Vocabulary(
    Ordchg,
    format="ORDCHG",
    layout=[
        "BGM+{kategorie}+{nummer}+1",
        "DTM+137:{datum}:303",
        "RFF+ON:{bestellung}",
        "RFF+TN:{bestellposition}",
        "RFF+Z13:{pid}",
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        "UNS+S",
    ],
)
