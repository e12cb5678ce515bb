"""COMDIS: insisting on an invoice or a Lieferschein that the partner has refused."""

from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.completing import filled
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht

_ABOUT_AN_INVOICE = 29001


class AvisNachweis(Struct, frozen=True, kw_only=True):
    """An earlier message that proves the point, and its acknowledgement."""

    art: str
    """Z07 MSCONS, Z08 UTILMD, Z09 INVOIC, Z10 ORDERS, Z11 PRICAT, Z12 IFTSTA, Z13 ORDCHG."""
    referenz: str | None = None
    """Of its interchange."""
    nummer: str | None = None
    quittung_referenz: str | None = None
    """Of the interchange with the CONTRL or APERAK."""
    quittung_nummer: str | None = None
    """The APERAK's number."""


class AvisWiderspruch(Struct, frozen=True, kw_only=True):
    """One document that is insisted on. `Comdis` explains the fields."""

    dokumentart: str | None = None
    rechnung: str | None = None
    faellig: Decimal | None = None
    code: str | None = None
    tree: str | None = None
    nachweis: AvisNachweis | None = None
    text: str | None = None


class Comdis(Nachricht, frozen=True, kw_only=True):
    kontakt: Kontakt | None = None
    dokumentart: str | None = None
    """380 an invoice, which 29001 need not say. Z41 or Z42 a Lieferschein."""
    rechnung: str | None = None
    """The number of that document."""
    faellig: Decimal | None = None
    code: str | None = None
    tree: str | None = None
    """The decision tree or code list that has the code."""
    nachweis: AvisNachweis | None = None
    text: str | None = None
    """The reason in words, for a code that takes no `nachweis`."""
    weitere: list[AvisWiderspruch] = []

    @property
    def dokumente(self) -> list[AvisWiderspruch]:
        """The first document and the others alike."""
        first = {name: getattr(self, name) for name in AvisWiderspruch.__struct_fields__}
        return [AvisWiderspruch(**first), *self.weitere]

    @property
    def waehrung(self) -> str | None:
        return "EUR" if self.pid == _ABOUT_AN_INVOICE else None

    @property
    def location(self) -> str | None:
        return None


def _completed(message: Comdis) -> Comdis:
    if message.pid != _ABOUT_AN_INVOICE:
        return message
    weitere = [filled(each, dokumentart="380") for each in message.weitere]
    return filled(replace(message, weitere=weitere), dokumentart="380")


_DOKUMENT = (
    "DOC+{dokumentart}+{rechnung}",
    "MOA+9:{faellig}",
    "AJT+{code}+{tree}",
    Group("FTX+ACD++{art}+{referenz}:{nummer}:{quittung_referenz}:{quittung_nummer}", into="nachweis"),
    "FTX+ACB+++{text}",
)

COMDIS = Lifting(
    Comdis,
    format="COMDIS",
    before_write=_completed,
    layout=[
        "BGM+{kategorie}+{nummer}",
        "RFF+Z13:{pid}",
        "DTM+137:{datum}:303",
        "CUX+2:{waehrung}:4",
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        Group(*_DOKUMENT),
        Group(*_DOKUMENT, into="weitere"),
    ],
)
