"""APERAK: whether one Vorgang could be processed. It has no PID, and a positive one is no business yes."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from makoflow.formats.declaration import Declaration
from makoflow.formats.findings import Finding
from makoflow.formats.identifiers import is_mp_id
from makoflow.formats.layout import Group
from makoflow.formats.values import FtxText, Text, Text70, quotable

MAX_ERRORS = 99

_MEANINGS = {
    "Z10": "the ID is unknown",
    "Z14": "the object was not found",
    "Z15": "more than one object fits",
    "Z16": "the object has left this grid",
    "Z17": "the sender is not assigned to the object at that time",
    "Z18": "the receiver is not assigned to the object at that time",
    "Z19": "the device number is unknown at that time",
    "Z20": "the OBIS code is unknown at that time",
    "Z21": "a reference within the Vorgang is wrong",
    "Z24": "the combination of keys is unknown",
    "Z25": "the sender is not assigned to that combination of keys",
    "Z26": "the receiver is not assigned to that combination of keys",
    "Z27": "the reading has more digits than the register",
    "Z29": "required data is missing",
    "Z30": "the time series has gaps",
    "Z31": "the receiver does not process this kind of Vorgang",
    "Z33": "the Vorgang that it refers to is unknown",
    "Z34": "an interval is empty or ends before it begins",
    "Z35": "a value has the wrong format",
    "Z37": "the sender may not send this kind of Vorgang",
    "Z38": "too many codes are given",
    "Z39": "a code is not allowed here",
    "Z40": "a segment or group repeats too often",
    "Z41": "a time is implausible",
    "Z42": "the configuration ID is unknown at that time",
    "Z43": "this kind of Vorgang is not allowed for such an object",
    "Z44": "the object is not of the kind that the Vorgang states",
}
# APERAK AHB: only these name the place of the error, and Z21 only within a Vorgang.
_WITH_PLACE = ("Z29", "Z35", "Z38", "Z39", "Z40", "Z41")


class Anerkennung(Struct, frozen=True, kw_only=True):
    interchange: Text70
    prepared: datetime
    document: Text70
    vorgang: Text70 | None = None


class Fehler(Struct, frozen=True, kw_only=True):
    code: Annotated[str, Text(8)]
    value: FtxText | None = None
    message: Text70 | None = None
    document: Text70
    vorgang: Text70 | None = None
    text: FtxText | None = None
    place: str | None = None
    """The segment's name."""
    quote: str | None = None
    """The faulty segment."""
    new_nb: Text70 | None = None
    """With Z16, the grid operator that now has the object."""

    @property
    def reason(self) -> str:
        meaning = _MEANINGS.get(self.code, "an error that we have no words for")
        given = {"at": self.place, "segment": self.quote, "value": self.value, "new NB": self.new_nb}
        details = [*filter(None, [self.text]), *(f"{name} {each}" for name, each in given.items() if each)]
        return f"APERAK {self.code}: {meaning}" + (f" ({', '.join(details)})" if details else "")


class Fehlermeldung(Struct, frozen=True, kw_only=True):
    interchange: Text70
    prepared: datetime
    errors: list[Fehler]


_INTERCHANGE = ["RFF+ACE:{interchange}", "DTM+171:{prepared}:303"]
_VORGANG = ["RFF+AGO:{document}", "RFF+TN:{vorgang}"]

ANERKENNUNG = Declaration(
    Anerkennung, pid=None, type="APERAK", category="312", head=[*_INTERCHANGE, *_VORGANG], body=[]
)
FEHLERMELDUNG = Declaration(
    Fehlermeldung,
    pid=None,
    type="APERAK",
    category="313",
    head=_INTERCHANGE,
    body=[
        # The FTX segments belong to the last RFF before them: TN if there is one, else AGO.
        Group(
            "ERC+{code}",
            "FTX+ABO+++{value}",
            "RFF+ACW:{message}",
            *_VORGANG,
            "FTX+AAO+++{text}",
            "FTX+Z02+++{place}:{quote}",
            "RFF+Z08:{new_nb}",
            into="errors",
        )
    ],
)


def first_stage(findings: Sequence[Finding]) -> Sequence[Finding]:
    """Whether we take the Vorgang at all comes first, then whether its sender may send it, then the rest."""
    for code in ("Z31", "Z37"):
        if stage := [finding for finding in findings if finding.code == code]:
            return stage
    return findings


def fehler(finding: Finding, message: str, document: str, vorgang: str | None) -> Fehler:
    """One that the AHB allows, whatever the finding holds. With Z16 its `value` is the new NB."""
    new_nb = finding.value if finding.code == "Z16" and is_mp_id(finding.value or "") else None
    code = finding.code if finding.code in _MEANINGS and (finding.code != "Z16" or new_nb) else "Z31"
    placed = code in _WITH_PLACE or (code == "Z21" and vorgang)
    return Fehler(
        code=code,
        value=quotable(finding.value) if finding.value and not new_nb else None,
        message=message,
        document=document,
        vorgang=vorgang,
        text=quotable(finding.text) or None,
        place=quotable(finding.name or finding.place or "?") if placed else None,
        quote=quotable(finding.quote) if placed and finding.quote else None,
        new_nb=new_nb,
    )
