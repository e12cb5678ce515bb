"""REMADV: paying or refusing invoices. Amounts are in euros."""

import re
from contextlib import suppress
from decimal import Decimal

from msgspec import Struct

from makoflow.formats.layout import Group, Job
from makoflow.formats.messages.billing_forms import Langtext, Zeitpunkt
from makoflow.formats.messages.completing import filled
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht, Vocabulary


class AvisGrund(Struct, frozen=True, kw_only=True):
    code: str
    tree: str | None = None
    """The decision tree or code list that has the code, such as E_0406."""
    text: Langtext | None = None
    rechnung: str | None = None
    """The number of another invoice that the reason is about."""
    bestellung: str | None = None
    """The number of the order that a position's reason is about."""
    abschlagsrechnungen: list[str] = []
    fehlende_positionen: list[str] = []
    """Those of the offer that the invoice lacks."""


class AvisPosition(Struct, frozen=True, kw_only=True):
    position: str
    """Its number in the invoice. The MIG allows letters here."""
    gruende: list[AvisGrund] = []


class AvisRechnung(Struct, frozen=True, kw_only=True):
    """Of an invoice that makoflow has received, `nummer` and any reasons are enough."""

    art: str = "380"
    """The invoice's `kategorie`: 380, 389 self-billed, or their Stornos 457 and Z25."""
    nummer: str
    datum: Zeitpunkt | None = None
    faellig: Decimal | None = None
    gezahlt: Decimal | None = None
    """0 in a refusal. Otherwise `faellig`, with the opposite sign for 389 and Z25."""
    comdis: str | None = None
    """The number of the COMDIS that a second refusal answers."""
    gruende: list[AvisGrund] = []
    positionen: list[AvisPosition] = []


class Remadv(Nachricht, frozen=True, kw_only=True):
    kontakt: Kontakt | None = None
    rechnungen: list[AvisRechnung] = []
    summe: Decimal | None = None
    """Of all that is paid. Computed if left out."""

    @property
    def location(self) -> str | None:
        return None


def summe_of(avis: Remadv) -> Decimal:
    return sum((each.gezahlt or Decimal(0) for each in avis.rechnungen), Decimal(0))


_NUMBERS = f"({SEGMENT}FTX{ELEMENT}Z1[46]{ELEMENT}{VALUE}*{ELEMENT}[^{SEGMENT}{ELEMENT}]*{ELEMENT})"
_FIVE_IN_ONE = re.compile(f"{_NUMBERS}([^{SEGMENT}{ELEMENT}]*)")
_ONE_IN_EACH = re.compile(rf"{_NUMBERS}({VALUE}+(?:\1{VALUE}+){{1,4}})")


class _Avis(Vocabulary[Remadv]):
    """FTX+Z14 and FTX+Z16 hold five numbers each, where a layout's list has a segment per item."""

    def read(self, text: str, job: Job) -> Remadv:
        return super().read(
            _FIVE_IN_ONE.sub(lambda ftx: ftx[1] + ftx[2].replace(COMPONENT, ftx[1]), text), job
        )

    def write(self, message: Remadv, job: Job) -> str:
        with suppress(ArithmeticError):  # the layout names an amount that is no number
            message = filled(message, summe=summe_of(message))
        text = super().write(message, job)
        return _ONE_IN_EACH.sub(lambda ftx: ftx[1] + ftx[2].replace(ftx[1], COMPONENT), text)


_GRUENDE = Group(
    "AJT+{code}+{tree}",
    "RFF+AFL:{rechnung}",
    "RFF+ACW:{bestellung}",
    "FTX+ABO+++{text}",
    "FTX+Z14+++{abschlagsrechnungen}",
    "FTX+Z16+++{fehlende_positionen}",
    into="gruende",
)

REMADV = _Avis(
    Remadv,
    format="REMADV",
    layout=[
        "BGM+{kategorie}+{nummer}",
        "DTM+137:{datum}:303",
        "RFF+Z13:{pid}",
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        "CUX+2:EUR:11",
        Group(
            "DOC+{art}+{nummer}",
            "MOA+9:{faellig}",
            "MOA+12:{gezahlt}",
            "DTM+137:{datum}",
            "RFF+ACW:{comdis}",
            _GRUENDE,
            Group("DLI+1+{position}", _GRUENDE, into="positionen"),
            into="rechnungen",
        ),
        Group("UNS+S", "MOA+12:{summe}"),
    ],
)
