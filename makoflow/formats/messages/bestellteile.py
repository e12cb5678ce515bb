"""What requests, offers, orders and their answers have in common."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from makoflow.formats.identifiers import is_malo, nad_agency
from makoflow.formats.layout import Group
from makoflow.formats.messages.kontakt import KONTAKT
from makoflow.formats.syntax import COMPONENT
from makoflow.formats.values import INSTANT, Codes, Formatted, FreeText, Parts, Qualifier, Text, WithCode
from makoflow.formats.vocabulary import Nachricht

_ONCE = {"Z64", "Z65", "Z66", "Z67", "Z68"}
"""LIN's codes for the kinds of configuration. Each is a group of its own, whose number is 1."""


class _Unbroken(FreeText):
    """A link or a certificate's name, in which a space between the components would be wrong."""

    _part = Text(512)

    def read(self, text: str) -> str:
        return text.replace(COMPONENT, "")

    def write(self, value: str) -> str:
        return COMPONENT.join([self._part.write(value[at : at + 512]) for at in range(0, len(value), 512)])


Zeichenkette = Annotated[str, _Unbroken(512)]
Textteile = Annotated[tuple[str, ...], Parts(512)]
Abonnement = Annotated[str, Qualifier("Z01", "Z02", "Z03")]
Kalendermonat = Annotated[date, Formatted(date, "%Y%m", "a month in format 610 (CCYYMM)")]
# For a DTM that may have either format.
Format102 = Annotated[date, WithCode(Formatted(date, "%Y%m%d", "a day in format 102 (CCYYMMDD)"), "102")]
Format303 = Annotated[datetime, WithCode(INSTANT, "303")]


class Auspraegung(Struct, frozen=True, kw_only=True):
    """CAV."""

    code: str | None = None
    wert: str | None = None


class Eigenschaft(Struct, frozen=True, kw_only=True):
    """CCI, such as a Zählzeitdefinition (`art` Z39 and its `code`) or a meter (`code` E13 and `werte`)."""

    art: str | None = None
    code: str | None = None
    oberer_schwellwert: Decimal | None = None
    unterer_schwellwert: Decimal | None = None
    werte: list[Auspraegung] = []


class Wertempfaenger(Struct, frozen=True, kw_only=True):
    """Where a Smart-Meter-Gateway is to send values, and whose certificate it is to expect there."""

    uri_ipv4: str | None = None
    uri_ipv6: str | None = None
    aussteller: Zeichenkette | None = None
    nutzer: Zeichenkette | None = None


class Vollmachtslink(Struct, frozen=True, kw_only=True):
    """Where the customer's Vollmacht or Abtretungserklärung is."""

    passwort: str | None = None
    link: Zeichenkette | None = None


class Kundenname(Struct, frozen=True, kw_only=True):
    name: str | None = None
    vorname: str | None = None
    """For a company, the rest of its name."""
    zusatz: str | None = None
    zusatz_2: str | None = None
    titel: str | None = None
    firma: Annotated[bool, Codes(Z01=False, Z02=True)] | None = None
    """False if left out beside a name."""

    def __post_init__(self) -> None:
        if self.name and self.firma is None:
            force_setattr(self, "firma", False)


class Postanschrift(Struct, frozen=True, kw_only=True):
    strasse: str | None = None
    strasse_fortsetzung: str | None = None
    hausnummer: str | None = None
    ortsteil: str | None = None
    ort: str | None = None
    plz: str | None = None
    land: str | None = "DE"


EIGENSCHAFTEN = Group(
    "CCI+{art}++{code}:::{oberer_schwellwert}:{unterer_schwellwert}",
    Group("CAV+{code}:::{wert}", into="werte"),
    into="eigenschaften",
)
WERTEMPFAENGER = ("FTX+Z17+++{uri_ipv4}:{uri_ipv6}", "FTX+Z24+++{aussteller}", "FTX+Z23+++{nutzer}")
VOLLMACHT = Group("FTX+Z13++{passwort}+{link}", into="vollmacht")
ANSCHRIFT = "{strasse}:{strasse_fortsetzung}:{hausnummer}:{ortsteil}+{ort}++{plz}+{land}"
NAME = "{name}:{vorname}:{zusatz}:{zusatz_2}:{titel}:{firma}"


def contact_at(nad: str, into: str) -> Group:
    """A NAD that is there only for its contact person."""
    return Group(nad, *KONTAKT.items, into=into)


def agency(field: str) -> property:
    """NAD's code for the issuer of the MP-ID in that field."""
    return property(lambda struct: (mp_id := getattr(struct, field)) and nad_agency(mp_id))


def malo_first(meldepunkt: str | None, marktlokationen: Sequence[str | None]) -> str | None:
    if meldepunkt and is_malo(meldepunkt):
        return meldepunkt
    return next(filter(None, marktlokationen), meldepunkt)


def numbered[N: Nachricht](message: N) -> N:
    """With a `nummer` for each of its `positionen` that has none."""
    positionen: list[Any] = []
    for index, each in enumerate(getattr(message, "positionen"), 1):  # noqa: B009 (N does not declare it)
        number = 1 if getattr(each, "art", None) in _ONCE else index
        positionen.append(replace(each, nummer=number) if each.nummer is None else each)
    return replace(message, positionen=positionen)
