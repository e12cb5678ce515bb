"""IFTSTA as MaBiS uses it: a Prüfmitteilung or a Datenstatus for one version of a Summenzeitreihe."""

from typing import Annotated

from makoflow.formats.layout import Group
from makoflow.formats.messages.billing_forms import Monat, Sekunde, Versionsangabe
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.values import Qualifier
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht, Vocabulary


class Zeitreihenstatus(Nachricht, frozen=True, kw_only=True):
    zaehlpunkt: str
    monat: Monat
    version: Versionsangabe
    vergeben: Sekunde
    """When the status was given. It may not be after `datum`, which has no seconds."""
    pruefung: Annotated[str, Qualifier("Z01", "Z03")] | None = None
    """Z01 a check that goes straight to the builder, Z03 one that goes through the BIKO."""
    pruefstatus: str | None = None
    """Z07 accepted, Z08 not accepted."""
    code: str | None = None
    tree: str | None = None
    abweisung: str | None = None
    """The code with which the series is refused unchecked."""
    abweisung_tree: str | None = None
    datenstatus: str | None = None
    datenstatus_tree: str | None = None
    pruefung_abgewiesen: str | None = None
    """The code with which the BIKO refuses a Prüfmitteilung."""
    pruefung_abgewiesen_tree: str | None = None
    kontakt: Kontakt | None = None

    @property
    def location(self) -> str:
        return self.zaehlpunkt


ZEITREIHENSTATUS = Vocabulary(
    Zeitreihenstatus,
    format="IFTSTA",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        Group(RECEIVER),
        Group(SENDER, KONTAKT),
        "EQD+Z01+1",
        "RFF+Z13:{pid}",
        "RFF+AUU:{version}",
        "LOC+172+{zaehlpunkt}",
        "DTM+492:{monat}",
        "DTM+334:{vergeben}",
        "STS+{pruefung}+{pruefstatus}+{code}:{tree}",
        "STS+Z02++{abweisung}:{abweisung_tree}",
        "STS+Z04+{datenstatus}:{datenstatus_tree}",
        "STS+Z13++{pruefung_abgewiesen}:{pruefung_abgewiesen_tree}",
    ],
)
