"""What a MaBiS-Zählpunkt stands for, as the ERP gives it and as a UTILMD holds it."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from msgspec import Struct

from makoflow.domains.mabis.kinds import KINDS, Art
from makoflow.domains.shapes.merkmale import codes_at
from makoflow.errors import Refusal
from makoflow.formats.messages import UtilmdStrom
from makoflow.formats.messages.stammdaten import Datenprodukt, Datensatz, Merkmal, Merkmalswert

IMPLIED: dict[int, Art] = {
    55199: "LF-AASZR", 55203: "AAÜZ-LF", 55205: "AAÜZ-LF", 55209: "AAÜZ-NB", 55211: "AAÜZ-NB",
}  # fmt: skip
"""The kinds that have a PID of their own for their activation."""

_RESPONSIBLE = {"NB": "ZA8", "ÜNB": "ZA9", "BIKO": "ZB7"}
_BY_CODE = {kind.code: art for art, kind in KINDS.items() if kind.code}


class Aktivierung(Struct, frozen=True, kw_only=True):
    zaehlpunkt: str
    beginn: date
    art: Art | None = None
    """Needed in a 55062."""
    regelzone: str
    bilanzierungsgebiet: str | None = None
    nachbargebiet: str | None = None
    """The second Bilanzierungsgebiet of an NZR."""
    bilanzkreis: str | None = None
    """In an AAÜZ, the one that the energy goes to."""
    bilanzkreis_von: str | None = None
    zeitreihentyp: str
    spannungsebene: str | None = None
    """From E03 Höchstspannung to E06 Niederspannung."""
    umspannung: str | None = None
    obis: list[str] = []
    """One for each direction. Ausfallarbeit has the medium AUA, which may be left out."""


class Deaktivierung(Struct, frozen=True, kw_only=True):
    zaehlpunkt: str
    ende: date


def plain(klasse: str, *codes: str | None) -> Iterator[Merkmal]:
    return (Merkmal(klasse=klasse, code=code) for code in codes if code)


def valued(code: str, *values: str | None, klasse: str | None = None) -> Iterator[Merkmal]:
    if werte := [Merkmalswert(code=each) for each in values if each]:
        yield Merkmal(klasse=klasse, code=code, werte=werte)


def zeitreihentyp(typ: str | None) -> Iterator[Merkmal]:
    return valued("Z21", typ, klasse="15")


def codes_in(message: UtilmdStrom, name: str) -> list[str]:
    return [code for satz in message.daten for code in codes_at(satz, name)]


def activation(pid: int, given: Aktivierung) -> UtilmdStrom:
    art = given.art or IMPLIED.get(pid)
    if not art or art != IMPLIED.get(pid, KINDS[art].code and art):
        allowed = IMPLIED.get(pid) or f"one of {', '.join(_BY_CODE.values())}"
        raise Refusal("body_invalid", f"`art` must be {allowed}")
    kind = KINDS[art]
    is_transfer = kind.pid == 13020
    merkmale = [
        *valued("ZB4", kind.code),
        *plain("6", kind.code and _RESPONSIBLE[kind.builder]),
        *plain("Z18", given.regelzone),
        *plain("Z20", given.bilanzierungsgebiet, given.nachbargebiet),
        *plain("Z28" if is_transfer else "Z19", given.bilanzkreis),
        *plain("Z29", given.bilanzkreis_von),
        *zeitreihentyp(given.zeitreihentyp),
        *valued("ZB6", kind.code and ("Z93" if kind.daily else "Z94")),
        *valued("ZB5", given.spannungsebene, given.umspannung),
    ]
    products = [
        Datensatz(
            art="Z25" if is_transfer else "Z23",
            produkte=[Datenprodukt(code=each, typ="SRW" if kind.code else "Z08")],
        )
        for each in given.obis or ([] if kind.code else ["AUA"])
    ]
    daten = [Datensatz(art="Z24" if is_transfer else "Z22", merkmale=merkmale), *products]
    return UtilmdStrom(zaehlpunkt=given.zaehlpunkt, bilanzierungsbeginn=given.beginn, daten=daten)


def described(message: UtilmdStrom) -> Aktivierung:
    """Of an activation that has passed its AHB."""

    def code(name: str, index: int = 0) -> Any:
        return next(iter(codes_in(message, name)[index:]), None)

    assert message.zaehlpunkt
    assert message.bilanzierungsbeginn
    levels = sorted(codes_in(message, "ZB5"))
    return Aktivierung(
        zaehlpunkt=message.zaehlpunkt,
        beginn=message.bilanzierungsbeginn,
        art=IMPLIED.get(message.pid or 0) or _BY_CODE.get(code("ZB4")),
        regelzone=code("Z18") or "",
        bilanzierungsgebiet=code("Z20"),
        nachbargebiet=code("Z20", 1),
        bilanzkreis=code("Z19") or code("Z28"),
        bilanzkreis_von=code("Z29"),
        zeitreihentyp=code("15") or "",
        spannungsebene=next(iter(levels), None),
        umspannung=next(iter(levels[1:]), None),
        obis=[each.code for satz in message.daten for each in satz.produkte if each.code],
    )
