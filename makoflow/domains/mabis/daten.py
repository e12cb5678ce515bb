"""What comes in versions without a check: profiles, prices, transfers and Zuordnungsermächtigungen."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from itertools import product

from msgspec import Struct

from makoflow.domains.mabis.arrival import DAILY
from makoflow.domains.mabis.beschreibung import codes_in, plain, zeitreihentyp
from makoflow.domains.mabis.series import month_of
from makoflow.domains.shapes import notice, reply
from makoflow.domains.shapes.chart import ANSWERER, Row
from makoflow.domains.shapes.notices import DISPUTED
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.requests import adjusted, extended
from makoflow.domains.shapes.series import VALID, TransferRecorded, first_day_of, time_series
from makoflow.domains.shapes.versions import Added, Entry, register, version_at, versioned
from makoflow.formats.messages import MSCONS, ORDERS, PRICAT, UTILMD_STROM, Mscons, Pricat, UtilmdStrom
from makoflow.formats.messages.mscons import MessRegister
from makoflow.formats.messages.stammdaten import Datensatz
from makoflow.workflow import START

_STROM = ("strom", "strom")


class ProfileRecorded(Added, frozen=True, kw_only=True):
    pid: int
    """13010 a normalised profile, 13011 a Profilschar, 13012 past values of a reference measurement."""
    profil: str
    gueltig_ab: date | None
    register: list[MessRegister]


class Preis(Struct, frozen=True):
    beginn: datetime
    ende: datetime
    preis: Decimal
    """Euros per MWh."""


class PricesRecorded(Added, frozen=True, kw_only=True):
    regelzone: str
    monat: str
    preise: list[Preis]


class Ermaechtigung(Struct, frozen=True, kw_only=True):
    ab: date
    """The first day on which it holds or, when it is withdrawn, no longer holds."""
    bilanzierungsgebiet: str
    bilanzkreis: str
    zeitreihentyp: str
    lieferant: str
    """The MP-ID of the supplier who may use the Bilanzkreis."""


class ErmaechtigungRecorded(Added, frozen=True, kw_only=True):
    """Its status is `granted` or `withdrawn`."""

    ermaechtigung: Ermaechtigung


PROFILES = register("profil-versionen", "NB LF MSB", ProfileRecorded, sparten=["strom"])
PRICES = register("ausgleichsenergiepreis-versionen", "BIKO BKV", PricesRecorded, sparten=["strom"])
TRANSFERS = register("zeitreihen-versionen", "NB ÜNB BIKO BKV", Added, TransferRecorded, sparten=["strom"])
ERMAECHTIGUNGEN = register("zuordnungsermaechtigung", "BKV NB", ErmaechtigungRecorded, sparten=["strom"])
REGISTERS = [PROFILES, PRICES, TRANSFERS, ERMAECHTIGUNGEN]


def _profiles(message: Mscons) -> Iterator[Entry]:
    """A profile of less than a month has no version, so its message's date stands in."""
    for each in message.lokationen:
        if each.meldepunkt and (version := each.version or message.datum):
            entry = ProfileRecorded(
                version=version_at(version),
                status=VALID,
                location=each.meldepunkt,
                pid=message.pid or 0,
                profil=each.meldepunkt,
                gueltig_ab=first_day_of(each),
                register=each.register,
            )
            yield (entry.pid, entry.profil, entry.gueltig_ab), entry


def _profile(name: str, pid: int) -> Row:
    base = notice(name, "NB > LF MSB", MSCONS[pid], sparten=_STROM)
    complaint = reply(
        "complain",
        ANSWERER,
        ORDERS[17211],
        base.step(START),
        field="bezug",
        to=DISPUTED,
        verdict="no",
        between=("LF", "NB"),
    )
    return versioned(extended(base, "G", complaint), PROFILES, _profiles)


def _prices(sheet: Pricat) -> Iterator[Entry]:
    if sheet.regelzone and sheet.monat and sheet.datum:
        preise = [
            Preis(each.beginn, each.ende, each.preis)
            for position in sheet.positionen
            for each in position.preise
            if each.beginn and each.ende and each.preis is not None
        ]
        entry = PricesRecorded(
            version=version_at(sheet.datum),
            status=VALID,
            regelzone=sheet.regelzone,
            monat=month_of(sheet.monat),
            preise=preise,
        )
        yield (entry.regelzone, entry.monat), entry


def _as_message(pid: int, play: Play, given: Ermaechtigung) -> UtilmdStrom:
    merkmale = [
        *plain("Z20", given.bilanzierungsgebiet),
        *plain("Z19", given.bilanzkreis),
        *zeitreihentyp(given.zeitreihentyp),
    ]
    begins, ends = (given.ab, None) if pid == 55071 else (None, given.ab)
    daten = [Datensatz(art="Z22", merkmale=merkmale)]
    return UtilmdStrom(
        bilanzierungsbeginn=begins, bilanzierungsende=ends, daten=daten, marktpartner=given.lieferant
    )


def _ermaechtigungen(message: UtilmdStrom) -> Iterator[Entry]:
    day, is_granted = message.bilanzierungsbeginn or message.bilanzierungsende, message.pid == 55071
    assert day
    assert message.datum
    suppliers = [message.marktpartner or "", *(each.mp_id for each in message.weitere_marktpartner)]
    for key in product(*(codes_in(message, name) for name in ("Z20", "Z19", "15")), suppliers):
        gebiet, kreis, typ, lieferant = key
        given = Ermaechtigung(
            ab=day, bilanzierungsgebiet=gebiet, bilanzkreis=kreis, zeitreihentyp=typ, lieferant=lieferant
        )
        # A grant and its end may be written within one minute.
        version = f"{version_at(message.datum)} {day} {message.pid}"
        status = "granted" if is_granted else "withdrawn"
        yield key, ErmaechtigungRecorded(version=version, status=status, ermaechtigung=given)


def _ermaechtigung(name: str, pid: int) -> Row:
    base = notice(name, "BKV > NB", UTILMD_STROM[pid])
    base = adjusted(base, START, takes=Ermaechtigung, builds=partial(_as_message, pid))
    return versioned(base, ERMAECHTIGUNGEN, _ermaechtigungen)


def _daily(name: str, between: str, pid: int, category: str) -> Row:
    row = notice(name, between, MSCONS[pid], when=lambda message: message.kategorie in DAILY, sparten=_STROM)
    return time_series(adjusted(row, START, defaults={"kategorie": category}), TRANSFERS)


ROWS = [
    _profile("profil", 13010),
    _profile("profilschar", 13011),
    _profile("referenzmessung", 13012),
    versioned(notice("ausgleichsenergiepreis", "BIKO > BKV", PRICAT[27001], sparten=_STROM), PRICES, _prices),
    time_series(
        notice("eeg-ueberfuehrung", "BIKO > BKV NB", MSCONS[13005], sparten=_STROM), TRANSFERS, transfers=True
    ),
    _daily("tageszeitreihe", "ÜNB NB > BKV NB ÜNB", 13003, DAILY[0]),
    _daily("tages-aauez", "NB ÜNB > ÜNB BKV NB", 13020, DAILY[1]),
    _ermaechtigung("zuordnungsermaechtigung-beginn", 55071),
    _ermaechtigung("zuordnungsermaechtigung-ende", 55072),
]
