"""The typed fields of all four formats. The PID says which of them a message needs."""

from datetime import date, datetime
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from makoflow.formats.dvgw.cases import CASES, Case
from makoflow.formats.vocabulary import Nachricht

Art = Literal["entry", "exit", "mehrmenge", "mindermenge"]
Einheit = Literal["KW1", "KW2", "KWH"]


class GasMenge(Struct, frozen=True, kw_only=True):
    art: Art
    einheit: Einheit
    """KW1 is kWh per hour, KW2 kWh per gas day, and KWH the energy of the value's period."""
    werte: list[Decimal]
    """One for the whole period, or one for each of its hours."""
    beginn: datetime | None = None
    ende: datetime | None = None
    """Both are the message's if they are left out."""


class GasPosition(Struct, frozen=True, kw_only=True):
    punkt: str | None = None
    """Of a NOMINT or NOMRES."""
    punkt_art: str | None = None
    """Z19 if it is left out; else 172 or Z17."""
    label: str | None = None
    """Of a NOMRES: 16G matched, 17G own nomination, 18G the counterpart's, 12G to 15G a NB's."""
    zeitreihentyp: str | None = None
    """Of an ALOCAT, such as 09G or 14G. That of an SSQNOT follows from its PID."""
    bilanzkreis: str | None = None
    gegenbilanzkreis: str | None = None
    netzkonto: str | None = None
    netzbetreiber: str | None = None
    vorgelagert: str | None = None
    nachgelagert: str | None = None
    vhp: str | None = None
    mengen: list[GasMenge]

    @property
    def herkunft(self) -> str | None:
        return self.netzbetreiber or self.vhp


class Dvgw(Nachricht, frozen=True, kw_only=True):
    gastag: date
    letzter_gastag: date | None = None
    """Of an SSQNOT's period, or of an ALOCAT for several days."""
    clearingnummer: str | None = None
    original: str | None = None
    """The number of the NOMINT that this one renominates."""
    original_datum: datetime | None = None
    release: str | None = None
    """UNH's 0057."""
    positionen: list[GasPosition]

    @property
    def case(self) -> Case:
        return CASES[self.pid or 0]

    @property
    def days(self) -> int:
        return ((self.letzter_gastag or self.gastag) - self.gastag).days + 1
