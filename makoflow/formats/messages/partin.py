"""PARTIN: what a market partner says of itself."""

from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.layout import Group
from makoflow.formats.messages.billing_address import ADDRESS, NAME, Postal
from makoflow.formats.messages.billing_forms import Langtext, NichtVerfuegbar, Zeitpunkt
from makoflow.formats.messages.completing import filled
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.messages.lifting import Lifting
from makoflow.formats.values import Qualifier
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht

_AS4 = "AK"
_PIDS_BY_ROLE = {
    "SU": (37000, 37008),
    "DDM": (37001, 37009, 37012),
    "DEB": (37002, 37010, 37013, 37014),
    "Z31": (37005,),
    "Z34": (37004,),
    "Z35": (37003,),
    "Z36": (37006,),
    "Z71": (37011,),
}
_ROLES: dict[int | None, str] = {pid: role for role, pids in _PIDS_BY_ROLE.items() for pid in pids}
_TOPICS = ("Z10", "Z11", "Z12", "Z13", "Z14", "Z16", "Z17", "Z18", "Z19", "Z20", "Z21", "Z33")


class PartinBank(Struct, frozen=True, kw_only=True):
    iban: str | None = None
    inhaber: str | None = None
    inhaber2: str | None = None
    bic: str | None = None
    name: str | None = None


class PartinZeit(Struct, frozen=True, kw_only=True):
    art: str
    """Z36 to Z40 Monday to Friday, Z41 the lunch break."""
    von_bis: str
    """HHMMHHMM."""


class PartinBilanzkreis(Struct, frozen=True, kw_only=True):
    bilanzkreis: str
    zweck: str | None = None
    """Z48 for consumers. For producers Z49 EEG, Z50 KWKG, Z51 others."""


class PartinUnternehmen(Postal, frozen=True, kw_only=True):
    rolle: Annotated[str, Qualifier(*_PIDS_BY_ROLE)] | None = None
    """NAD's qualifier, such as SU for an LF. Told from the PID if left out."""
    bank: PartinBank | None = None
    webseite: Langtext | None = None
    registergericht: str | None = None
    registernummer: str | None = None
    ust_id: str | None = None
    steuernummer: str | None = None
    fax: str | None = None
    erreichbarkeit: list[PartinZeit] = []
    bilanzkreise: list[PartinBilanzkreis] = []


class PartinAnsprechpartner(Postal, frozen=True, kw_only=True):
    art: Annotated[str, Qualifier(*_TOPICS)]
    """Z10 data exchange, Z11 contracts, Z12 Kündigung, Z13 switching, Z14 Stammdaten, Z16 feed-in,
    Z17 billing, Z18 Mehr-/Mindermengen, Z19 meter values, Z20 Sperrung, Z21 balancing, Z33 connections."""
    kontakt: Kontakt | None = None


class Partin(Nachricht, frozen=True, kw_only=True):
    inaktiv: NichtVerfuegbar | None = None
    """The sender's data are no longer available."""
    version: int | None = None
    gueltig_ab: Zeitpunkt | None = None
    vorversion: int | None = None
    kontakt: Kontakt | None = None
    """For this message. Only release 1.0f has one."""
    unternehmen: PartinUnternehmen | None = None
    ansprechpartner: list[PartinAnsprechpartner] = []

    @property
    def as4_endpunkt(self) -> str | None:
        """The first channel of the kind AK. The MIG has no such kind, so we read it and never write it."""
        kontakte = filter(None, [self.kontakt, *(each.kontakt for each in self.ansprechpartner)])
        return next((each.adresse for one in kontakte for each in one.kanaele if each.art == _AS4), None)

    @property
    def location(self) -> str | None:
        return None


def _completed(message: Partin) -> Partin:
    return replace(
        message,
        kontakt=_without_as4(message.kontakt),
        unternehmen=message.unternehmen and filled(message.unternehmen, rolle=_ROLES.get(message.pid)),
        ansprechpartner=[
            replace(each, kontakt=_without_as4(each.kontakt)) for each in message.ansprechpartner
        ],
    )


def _without_as4(kontakt: Kontakt | None) -> Kontakt | None:
    if kontakt is None or not (kanaele := [each for each in kontakt.kanaele if each.art != _AS4]):
        return None
    return replace(kontakt, kanaele=kanaele)


PARTIN = Lifting(
    Partin,
    format="PARTIN",
    before_write=_completed,
    layout=[
        "BGM+{kategorie}+{nummer}+++{inaktiv}",
        "DTM+137:{datum}:303",
        "RFF+Z13:{pid}",
        Group("RFF+AGK:::{version}", "DTM+157:{gueltig_ab}"),
        "RFF+ACW:::{vorversion}",
        Group(SENDER, KONTAKT),
        Group(RECEIVER),
        "UNS+D",
        Group(
            f"NAD+{{rolle}}+++{NAME}::Z02+{ADDRESS}",
            Group("FII+BK+{iban}:{inhaber}:{inhaber2}+{bic}::::::{name}", into="bank"),
            "FTX+Z13+++{webseite}",
            "FTX+Z15+++{registergericht}:{registernummer}",
            "RFF+VA:{ust_id}",
            "RFF+FC:{steuernummer}",
            "RFF+Z25:{fax}",
            Group("CCI+Z40", Group("DTM+{art}:{von_bis}:501", into="erreichbarkeit")),
            Group("CCI+Z19++{bilanzkreis}", "CAV+{zweck}", into="bilanzkreise"),
            into="unternehmen",
        ),
        Group(f"NAD+{{art}}+++{NAME}::Z02+{ADDRESS}", KONTAKT, into="ansprechpartner"),
    ],
)
