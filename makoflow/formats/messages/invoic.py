"""INVOIC: invoices and their Stornos. Amounts are in euros."""

from decimal import Decimal
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.billing_address import ADDRESS, NAME, Postal
from makoflow.formats.messages.billing_forms import Marker, Tag, Zeitpunkt
from makoflow.formats.messages.completing import artikelart, filled
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.values import Codes
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht


class RechnungPartei(Postal, frozen=True, kw_only=True):
    name5: str | None = None
    namensformat: str | None = "Z02"
    """Z01 a person, Z02 a company."""
    ust_id: str | None = None
    steuernummer: str | None = None


class RechnungLieferstelle(Postal, frozen=True, kw_only=True):
    """Where the service was rendered. The names describe a place that has no street."""

    name5: str | None = None


class RechnungAnpassung(Struct, frozen=True, kw_only=True):
    """A rebate or surcharge on one position."""

    art: str
    """Z01 Gemeinderabatt, Z02 Umspannung, Z03 and Z04 § 19 (3) and (2) StromNEV, Z05 § 14a EnWG."""
    prozent: Decimal | None = None
    grundlage: Decimal | None = None
    """What a Gemeinderabatt is a percentage of."""
    betrag: Decimal | None = None
    """A Gemeinderabatt's amount. It lowers what is due, not the position."""


class RechnungPosition(Struct, frozen=True, kw_only=True):
    position: int | None = None
    """Counted from 1 if left out."""
    artikel: str
    artikelart: str | None = None
    """Z01 Artikelnummer, Z09 Artikel-ID. Told from `artikel` if left out."""
    menge: Decimal | None = None
    einheit: str | None = None
    """KWH, KWT, KVR, K3, or H87 for pieces."""
    zeitmenge: Decimal | None = None
    zeiteinheit: str | None = None
    """DAY, MON or ANN."""
    korrekturfaktor: Decimal | None = None
    """-1 for a Mehrmenge."""
    beginn: Zeitpunkt | None = None
    ende: Zeitpunkt | None = None
    ausfuehrung: Zeitpunkt | None = None
    ausfuehrungstag: Tag | None = None
    netto: Decimal
    zu_abschlag: Decimal | None = None
    """What `netto` holds of surcharges and rebates."""
    preis: Decimal | None = None
    preis_je: str | None = None
    """DAY, MON or ANN, for a price by time."""
    steuersatz: Decimal
    """In percent."""
    steuerkategorie: str = "S"
    """S taxed, O not taxable, AE reverse charge."""
    abschlaege: list[RechnungAnpassung] = []
    zuschlaege: list[RechnungAnpassung] = []


class RechnungVorauszahlung(Struct, frozen=True, kw_only=True):
    betrag: Decimal
    """With tax."""
    rechnung: str | None = None
    """The number of the Abschlagsrechnung."""
    datum: Zeitpunkt | None = None


class RechnungSteuer(Struct, frozen=True, kw_only=True):
    """The sums of one tax rate."""

    steuersatz: Decimal
    steuerkategorie: str = "S"
    vorausbezahlt: Decimal | None = None
    vorausbezahlte_steuer: Decimal | None = None
    grundlage: Decimal
    betrag: Decimal


class Invoic(Nachricht, frozen=True, kw_only=True):
    """`nummer` is the invoice's number, and `datum` its date."""

    duplikat: Annotated[bool, Codes(**{"7": True, "9": False})] | None = None
    verarbeitet: Zeitpunkt | None = None
    """When the biller booked it. `datum` if left out."""
    beginn: Zeitpunkt | None = None
    ende: Zeitpunkt | None = None
    vorlaeufiger_beginn: Zeitpunkt | None = None
    """An Abschlag has this period instead."""
    vorlaeufiges_ende: Zeitpunkt | None = None
    ausfuehrung: Zeitpunkt | None = None
    """Of a one-off service."""
    ausfuehrungstag: Tag | None = None
    """The same for a Sperrung, which has no time of day."""
    bilanzierungsbeginn: Zeitpunkt | None = None
    netznutzungsende: Zeitpunkt | None = None
    rechnungstyp: str | None = None
    """Such as ABS Abschlag, JVR Turnus, MVR month, ABR final, MSB, MMM."""
    lieferrichtung: str | None = None
    """Z06 Erzeugung, Z07 Verbrauch."""
    reverse_charge: Annotated[bool, Marker("RCH")] | None = None
    sonderrechnung: list[str] = []
    """The reasons for the type SOR."""
    storniert: str | None = None
    """The number of the invoice that a Storno cancels, or that a Sonderrechnung amends."""
    storniert_datum: Zeitpunkt | None = None
    dokument: str | None = None
    """The number of the Lieferschein, order or offer behind the invoice."""
    preise_von: str | None = None
    """The MP-ID of the NB whose prices apply."""
    absender: RechnungPartei | None = None
    kontakt: Kontakt | None = None
    empfaenger: RechnungPartei | None = None
    lieferstelle: RechnungLieferstelle | None = None
    meldepunkt: str | None = None
    netzkonto: str | None = None
    zahlungsziel: Zeitpunkt | None = None
    positionen: list[RechnungPosition] = []
    rechnungsbetrag: Decimal | None = None
    """With tax."""
    vorauszahlungen: list[RechnungVorauszahlung] = []
    gemeinderabatt: Decimal | None = None
    faellig: Decimal | None = None
    steuern: list[RechnungSteuer] = []

    @property
    def location(self) -> str | None:
        return self.meldepunkt


def _completed(invoice: Invoic) -> Invoic:
    positionen = [
        filled(each, position=number, artikelart=artikelart(each.artikel))
        for number, each in enumerate(invoice.positionen, 1)
    ]
    return filled(replace(invoice, positionen=positionen), duplikat=False, verarbeitet=invoice.datum)


def _partei(nad: str, into: str) -> Group:
    return Group(
        f"{nad}++{NAME}:{{name5}}:{{namensformat}}+{ADDRESS}",
        "RFF+VA:{ust_id}",
        "RFF+FC:{steuernummer}",
        into=into,
    )


_TAX = "TAX+7+VAT+++:::{steuersatz}+{steuerkategorie}"
_ANPASSUNG = ("PCD+3:{prozent}", "MOA+25:{grundlage}", "MOA+Z01:{betrag}")

INVOIC = Lifting(
    Invoic,
    format="INVOIC",
    before_write=_completed,
    layout=[
        "BGM+{kategorie}+{nummer}+{duplikat}",
        "DTM+137:{datum}:303",
        "DTM+9:{verarbeitet}",
        "DTM+155:{beginn}",
        "DTM+156:{ende}",
        "DTM+Z42:{vorlaeufiger_beginn}",
        "DTM+Z43:{vorlaeufiges_ende}",
        "DTM+203:{ausfuehrung}",
        "DTM+203:{ausfuehrungstag}",
        "DTM+Z11:{bilanzierungsbeginn}",
        "DTM+Z12:{netznutzungsende}",
        "IMD++{rechnungstyp}+{lieferrichtung}",
        "FTX+REG++{reverse_charge}",
        "GEI+Z01+{sonderrechnung}",
        "RFF+Z13:{pid}",
        Group("RFF+OI:{storniert}", "DTM+171:{storniert_datum}"),
        "RFF+ACE:{dokument}",
        "RFF+Z56:{preise_von}",
        _partei(SENDER, "absender"),
        KONTAKT,
        _partei(RECEIVER, "empfaenger"),
        Group(f"NAD+DP++{NAME}:{{name5}}++{ADDRESS}", into="lieferstelle"),
        "LOC+172+{meldepunkt}",
        "NAD+ZSH+{netzkonto}",
        "CUX+2:EUR:4",
        Group("PYT+3", "DTM+265:{zahlungsziel}"),
        Group(
            "LIN+{position}++{artikel}:{artikelart}",
            "QTY+47:{menge}:{einheit}",
            "QTY+136:{zeitmenge}:{zeiteinheit}",
            "QTY+Z17:{korrekturfaktor}",
            "DTM+155:{beginn}",
            "DTM+156:{ende}",
            "DTM+203:{ausfuehrung}",
            "DTM+203:{ausfuehrungstag}",
            "MOA+203:{netto}",
            "MOA+131:{zu_abschlag}",
            "PRI+CAL:{preis}::::{preis_je}",
            _TAX,
            Group("ALC+A+:{art}", *_ANPASSUNG, into="abschlaege"),
            Group("ALC+C+:{art}", *_ANPASSUNG, into="zuschlaege"),
            into="positionen",
        ),
        Group(
            "UNS+S",
            "MOA+77:{rechnungsbetrag}",
            Group("MOA+113:{betrag}", "RFF+AFL:{rechnung}", "DTM+3:{datum}", into="vorauszahlungen"),
            "MOA+Z01:{gemeinderabatt}",
            "MOA+9:{faellig}",
            Group(
                _TAX,
                "MOA+113:{vorausbezahlt}",
                "MOA+115:{vorausbezahlte_steuer}",
                "MOA+125:{grundlage}",
                "MOA+161:{betrag}",
                into="steuern",
            ),
        ),
    ],
)
