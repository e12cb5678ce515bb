"""UTILMD Gas: switching and master data."""

from datetime import date
from typing import Annotated

from makoflow.formats.identifiers import is_malo, is_melo
from makoflow.formats.layout import Group
from makoflow.formats.messages.beteiligte import BETEILIGTE
from makoflow.formats.messages.stammdaten import DATEN
from makoflow.formats.messages.utilmd import DATES, REFERENCES, TEXTS, TURNUSSE, Utilmd, rules
from makoflow.formats.messages.vorgang import IDE, PARTIES, START, WEITERE_CODES
from makoflow.formats.values import GAS_DAY, AnyGasDay, Codes, Formatted, WithCode
from makoflow.formats.vocabulary import Vocabulary


class UtilmdGas(Utilmd, frozen=True, kw_only=True):
    meldepunkt: str | None = None
    """The ID of a MaLo or of a MeLo."""
    weitere_meldepunkte: list[str] = []
    identifikation: str | None = None
    """How the receiver is to find the MaLo: Z12 by its ID alone, Z13 by all that is given."""
    beginn: AnyGasDay | None = None
    ende: AnyGasDay | None = None
    geplanter_beginn: AnyGasDay | None = None
    ende_fruehestens: AnyGasDay | None = None
    """Asks for the first possible end from this day on."""
    aenderung_zum: AnyGasDay | None = None
    bilanzierungsbeginn: AnyGasDay | None = None
    bilanzierungsende: AnyGasDay | None = None
    pending_beginn: AnyGasDay | None = None
    """The start that another Anmeldung, still in progress, asks for."""
    next_processing: AnyGasDay | None = None
    bestaetigtes_ende: AnyGasDay | None = None
    kuendigungstermin: Annotated[date, WithCode(GAS_DAY, "303")] | None = None
    listenmonat: Annotated[date, Formatted(date, "%Y%m", "a month (CCYYMM)")] | None = None
    """The month of a Bestandsliste, as its first day."""
    weitere_lfa_codes: list[str] = []
    bilanzkreis_zugeordnet: Annotated[bool, Codes(Z13=False, Z14=True)] | None = None

    @property
    def melo(self) -> str | None:
        return next(filter(is_melo, [self.meldepunkt or "", *self.weitere_meldepunkte]), None)

    @property
    def location(self) -> str | None:
        named = filter(None, (self.meldepunkt, *self.weitere_meldepunkte))
        return next(filter(is_malo, named), self.meldepunkt)


UTILMD_GAS = Vocabulary(
    UtilmdGas,
    format="UTILMD Gas",
    rules=rules,
    layout=[
        *START,
        "DTM+157:{listenmonat}:610",
        *PARTIES,
        Group(
            IDE,
            "IMD++Z36+{identifikation}",
            *DATES,
            "STS+7++{grund}",
            "STS+Z17++{ende_grund}",
            Group("STS+E01++{code}:{tree}"),
            WEITERE_CODES,
            "STS+Z35++{lfa_code}:G_0009",
            "STS+Z35++{weitere_lfa_codes}:G_0009",
            "STS+Z18+{bilanzkreis_zugeordnet}",
            *TEXTS,
            "LOC+172+{meldepunkt}",
            "LOC+172+{weitere_meldepunkte}",
            *REFERENCES,
            TURNUSSE,
            DATEN,
            *BETEILIGTE,
        ),
    ],
)
