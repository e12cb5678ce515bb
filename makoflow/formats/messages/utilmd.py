"""What UTILMD has in both Sparten, apart from its dates: a day begins at another hour in each."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Struct

from makoflow.formats.findings import Finding
from makoflow.formats.identifiers import nad_agency
from makoflow.formats.layout import Group
from makoflow.formats.messages.beteiligte import Beteiligter, BetroffeneLokation, Person
from makoflow.formats.messages.stammdaten import Datensatz, bilanzkreise, nameless_merkmale
from makoflow.formats.messages.vorgang import Vorgangsnachricht
from makoflow.formats.values import AnyGasDay, Parts, Qualifier, Text, WithCode


class Hinweis(Struct, frozen=True, kw_only=True):
    """An FTX with a purpose of its own, such as a link or an IP address."""

    art: str
    code: str | None = None
    texte: Annotated[tuple[str, ...], Parts(512)] | None = None


class Turnus(Struct, frozen=True, kw_only=True):
    """When a location is read and billed. A yearly date is MMDD, or a span of weeks as MMWWMMWW."""

    art: Annotated[str, Qualifier("Z18", "Z19", "Z50", "Z51", "Z52")]
    """Strom: Z50 valid, Z51 expected, Z52 on record. Gas: Z18 of the MaLo, Z19 of a MeLo."""
    bezug: str | None = None
    """The ID of the location, or of the Zeitraum."""
    ablesung: str | None = None
    abrechnung: str | None = None
    """Of the Netznutzung."""
    naechste_abrechnung: int | None = None
    """A year."""
    intervall_nb: int | None = None
    """Months between two bills."""
    intervall_lf: int | None = None
    abrechnungsjahr_beginn: AnyGasDay | None = None

    @property
    def ablesung_format(self) -> str | None:
        return _yearly_format(self.ablesung)

    @property
    def abrechnung_format(self) -> str | None:
        return _yearly_format(self.abrechnung)


def _yearly_format(value: str | None) -> str | None:
    return value and ("106" if len(value) == 4 else "104")


class Utilmd(Vorgangsnachricht, frozen=True, kw_only=True):
    grund: str | None = None
    ende_grund: str | None = None
    """Why an Anmeldung is limited in time."""
    lfa_code: str | None = None
    """The old supplier's answer, which the NB passes on."""
    bezug: str | None = None
    """The number of the Vorgang to cancel."""
    bestellung: str | None = None
    """The number of the order or enquiry that led to this Vorgang."""
    bestaetigt_an: Annotated[str, Qualifier("Z05", "Z06")] | None = None
    """To whom `bestaetigtes_ende` was confirmed: Z05 the customer, Z06 a supplier."""
    kuendigungsfrist: str | None = None
    """Two digits, a unit and what it runs up to, such as 03MQ."""
    kuendigungstag: Annotated[str, WithCode(Text(4), "106")] | None = None
    """MMDD, where `kuendigungstermin` comes every year."""
    vereinbarungen: list[str] = []
    """Z04 the customer has a contract with the MSB, Z06 has ended one."""
    hinweise: list[Hinweis] = []
    turnusse: list[Turnus] = []
    daten: list[Datensatz] = []
    personen: list[Person] = []
    marktpartner: str | None = None
    """The MP-ID of a third party that is involved."""
    marktpartner_lokationen: list[BetroffeneLokation] = []
    weitere_marktpartner: list[Beteiligter] = []

    @property
    def marktpartner_agency(self) -> str | None:
        return self.marktpartner and nad_agency(self.marktpartner)

    @property
    def bilanzkreis(self) -> str | None:
        """The first one that is named."""
        return next(bilanzkreise(self.daten), None)

    @property
    def msb(self) -> str | None:
        """The MP-ID of the first one that is named."""
        return next((wert.kennung for satz in self.daten for wert in satz.werte("Z91")), None)


def rules(message: Utilmd) -> Iterator[Finding]:
    return nameless_merkmale(message.daten)


DATES = (
    "DTM+76:{geplanter_beginn}:303",
    "DTM+92:{beginn}:303",
    "DTM+93:{ende}:303",
    "DTM+{bestaetigt_an}:{bestaetigtes_ende}:303",
    "DTM+157:{aenderung_zum}:303",
    "DTM+471:{ende_fruehestens}:303",
    "DTM+158:{bilanzierungsbeginn}:303",
    "DTM+159:{bilanzierungsende}:303",
    "DTM+Z01:{kuendigungsfrist}:Z01",
    "DTM+Z10:{kuendigungstermin}",
    "DTM+Z10:{kuendigungstag}",
    "DTM+Z07:{pending_beginn}:303",
    "DTM+Z08:{next_processing}:303",
)
TEXTS = (
    Group("FTX+ACB+++{text}"),
    Group("FTX+{art}++{code}+{texte}", into="hinweise"),
    "AGR+9:{vereinbarungen}",
)
REFERENCES = ("RFF+Z13:{pid}", "RFF+TN:{anfrage}", "RFF+ACW:{bezug}", "RFF+AAV:{bestellung}")
TURNUSSE = Group(
    "RFF+{art}:{bezug}",
    "DTM+752:{ablesung}:{ablesung_format}",
    "DTM+Z20:{intervall_lf}:802",
    "DTM+155:{abrechnungsjahr_beginn}:303",
    "DTM+Z21:{abrechnung}:{abrechnung_format}",
    "DTM+Z09:{naechste_abrechnung}:602",
    "DTM+Z22:{intervall_nb}:802",
    into="turnusse",
)
