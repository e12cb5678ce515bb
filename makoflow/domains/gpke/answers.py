"""The NB's answers to a 55001: the ERP's two calls, and the messages that they make."""

from datetime import date
from typing import Any, ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from makoflow.domains.gpke.messages import (
    Ablehnung,
    Bestaetigung,
    Messlokation,
    Msb,
    Netzlokation,
    ProduktCode,
)
from makoflow.domains.shapes.play import Play
from makoflow.errors import Refusal

# The codes that E_0622 and E_0623 have for a consuming or dormant MaLo.
_REASONS = ("A02", "A04", "A05", "A06", "A07", "A08", "A09", "A37", "A46", "A47", "A50", "A99")


class Confirm(Struct, frozen=True, kw_only=True):
    messlokationen: list[Messlokation] = []
    pauschal: bool = False
    """True for a flat-rate MaLo, which has no Messlokation."""
    msb: Msb | None = None
    """The MaLo's MSB, if it is not that of the first Messlokation."""
    paket: int | None = None
    """The product package that is granted, if it is not the first Bilanzkreis's."""
    netzlokationen: list[Netzlokation] = []
    malo: str | None = None
    """The ID of the new MaLo, if the Anmeldung asked to form one above a dormant MaLo."""


class Reject(Struct, frozen=True, kw_only=True):
    codes: ClassVar[tuple[str, ...]] = _REASONS
    code: str
    text: str | None = None
    pending_beginn: date | None = None
    next_processing: date | None = None
    lfa_code: str | None = None
    lfa: str | None = None
    produkte: list[ProduktCode] = []


def bestaetigung(play: Play, confirm: Confirm) -> Bestaetigung:
    facts = play.facts
    ruhende_malo = facts.get("ruhende_malo") if facts["ergaenzung"] == "ZAP" else None
    if confirm.pauschal == bool(confirm.messlokationen):
        raise Refusal("messlokationen_needed", "a 55002 needs either messlokationen or pauschal set to true")
    if (facts["malo"] == ruhende_malo) != bool(confirm.malo):
        raise Refusal("malo_needed", "malo is due exactly when the Anmeldung asks to form a new MaLo")
    fields: dict[str, Any] = {
        "malo": confirm.malo or facts["malo"],
        "beginn": facts["beginn"],
        # Without its reason the end is surplus, which a receiver must ignore.
        "ende": facts.get("ende") if "ende_grund" in facts else None,
        "grund": facts["grund"],
        "ende_grund": facts.get("ende_grund"),
        "ergaenzung": "ZAP" if ruhende_malo else "ZW6" if confirm.pauschal else "ZW7",
        "ruhende_malo": ruhende_malo,
        "paket": confirm.paket or int(facts["bilanzkreis_paket"]),
        "msb": None if confirm.pauschal or ruhende_malo else confirm.msb or confirm.messlokationen[0].msb,
        "messlokationen": confirm.messlokationen,
        "netzlokationen": confirm.netzlokationen,
    }
    return msgspec.convert(fields, Bestaetigung)


def ablehnung(play: Play, reject: Reject) -> Ablehnung:
    if reject.code not in _REASONS:
        raise Refusal(
            "code_invalid", f"the code {reject.code[:10]} is not allowed here ({' '.join(_REASONS)})"
        )
    tree = "E_0623" if reject.code in ("A50", "A99") else "E_0622"
    return msgspec.convert({**asdict(reject), "grund": play.facts["grund"], "tree": tree}, Ablehnung)
