"""What an MSCONS holds: locations, their registers, and values in three forms."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Annotated

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.messages.billing_forms import Monat, Sekunde, Tag, Zeitpunkt
from makoflow.formats.messages.mscons_series import MessReihe, Row, as_bytes, check, rows
from makoflow.formats.series import OTHER, STATUSES
from makoflow.formats.values import BadValue, Qualifier
from makoflow.fristen import berlin_time

_BYTES = {qualifier: byte for byte, qualifier in enumerate(STATUSES) if byte != OTHER}
_MOST_DIGITS = 18


class MessWert(Struct, frozen=True, kw_only=True):
    """A meter reading, an amount of energy or a peak."""

    wert: Decimal
    status: str = "220"
    """220 true, 67 substitute, Z18 provisional, 201 proposed, 20 unusable, 187 forecast, 79 a sum."""
    einheit: str | None = None
    beginn: Zeitpunkt | None = None
    ende: Zeitpunkt | None = None
    ablesezeit: Zeitpunkt | None = None
    ablesetag: Tag | None = None
    """Instead of `ablesezeit`, if the time of day is unknown."""
    nutzungszeitpunkt: Zeitpunkt | None = None
    """The instant for which a reading is to be used."""
    aenderungszeitpunkt: Zeitpunkt | None = None
    """When the device was exchanged or changed."""
    leistungstag: Tag | None = None
    leistungsmonat: Monat | None = None
    """When a peak occurred."""
    plausibilisierung: list[str] = []
    ersatzwertverfahren: str | None = None
    korrekturgrund: str | None = None
    ersatzwertgrund: str | None = None
    gasqualitaet: str | None = None
    grundlagen: list[str] = []
    """Which readings an amount rests on: Z36 to Z39."""


class MessLastgang(Struct, frozen=True, kw_only=True):
    """A load profile as an ERP supplies it. Steps are elapsed time, so a change of clock needs no care."""

    beginn: datetime
    minuten: int = 15
    werte: list[Decimal]
    status: list[str] = []
    """As in `MessWert`: one for each value, or one for all. All are 220 if it is left out."""
    einheit: str | None = None
    details: dict[str, list[int]] = {}
    """For each STS, such as `Z32:Z92` for interpolated, the indices from 0 of the values that have it."""


class MessRegister(Struct, frozen=True, kw_only=True):
    """It has one of `werte`, `reihe` and `lastgang`."""

    position: int | None = None
    """Counted from 1 if left out."""
    obis: str | None = None
    obis_art: str | None = "SRW"
    """SRW an OBIS code, Z02 one of BDEW's in that style, Z08 a medium."""
    werte: list[MessWert] = []
    reihe: MessReihe | None = None
    lastgang: MessLastgang | None = None
    """Never read, and not for storing: `packed` turns it into `reihe`."""


class MessLokation(Struct, frozen=True, kw_only=True):
    meldepunkt: str | None = None
    art: Annotated[str, Qualifier("172", "107", "Z04", "Z06")] | None = "172"
    """What `meldepunkt` names: 172 a location, 107 a Bilanzierungsgebiet, Z04 a Profil, Z06 a Profilschar."""
    zweck: str = "DP"
    """DP a delivery, DED a profile, Z15 an Überführungszeitreihe."""
    bilanzkreis_an: str | None = None
    bilanzkreis_von: str | None = None
    beginn: Zeitpunkt | None = None
    """Of the time series. Where the PID needs the period and it is left out, it is that of the values."""
    ende: Zeitpunkt | None = None
    bilanzierungsmonat: Monat | None = None
    version: Sekunde | None = None
    gueltig_ab: Monat | None = None
    geraetenummer: str | None = None
    konfiguration: str | None = None
    zeitreihentyp: str | None = None
    register: list[MessRegister] = []


def values_of(register: MessRegister) -> Iterator[Row]:
    """(start, end, value, status) for each value, for display. A time that the message lacks is None."""
    for each in register.werte:
        at = each.nutzungszeitpunkt or each.aenderungszeitpunkt or each.ablesezeit
        if at is None and (day := each.ablesetag or each.leistungstag or each.leistungsmonat):
            at = berlin_time(day)
        yield each.beginn or at, each.ende or at, each.wert, each.status
    if reihe := _reihe(register.lastgang) if register.lastgang else register.reihe:
        yield from rows(reihe)


def packed_register(register: MessRegister) -> MessRegister:
    """Raises `BadValue`."""
    if bool(register.werte) + bool(register.reihe) + bool(register.lastgang) > 1:
        raise BadValue("may have only one of werte, reihe and lastgang")
    if register.lastgang:
        register = replace(register, reihe=_reihe(register.lastgang), lastgang=None)
    if register.reihe:
        check(register.reihe)
    return register


def _reihe(lastgang: MessLastgang) -> MessReihe:
    count, status = len(lastgang.werte), lastgang.status or ["220"]
    if len(status) not in (1, count):
        raise BadValue(f"has {count} values, but {len(status)} statuses")
    if not _BYTES.keys() >= set(status):
        raise BadValue(f"has a status that is none of {', '.join(_BYTES)}", "Z39")
    try:
        details = {name: as_bytes(indices, "I") for name, indices in lastgang.details.items()}
    except OverflowError:
        raise BadValue("gives a detail to a value that it does not have") from None
    values, scale = _scaled(lastgang.werte)
    return MessReihe(
        values=values,
        scale=scale,
        status=bytes(map(_BYTES.__getitem__, status)) * (count if len(status) == 1 else 1),
        unit=lastgang.einheit,
        start=lastgang.beginn,
        step_seconds=lastgang.minuten * 60,
        details=details,
    )


def _scaled(werte: list[Decimal]) -> tuple[bytes, int]:
    """The values at the fewest decimals that hold them all exactly."""
    try:
        # Before any fraction is built, which would spell out every zero of 1E+999999999.
        if all(abs(each.adjusted()) <= _MOST_DIGITS for each in werte):
            ratios = [each.as_integer_ratio() for each in werte]
            denominators = {denominator for _, denominator in ratios}
            for scale in range(_MOST_DIGITS + 1):
                unit = 10**scale
                if not any(unit % each for each in denominators):
                    return as_bytes([top * unit // bottom for top, bottom in ratios]), scale
    except ValueError, OverflowError:
        pass
    raise BadValue(f"has a value that is not a number of up to {_MOST_DIGITS} digits")
