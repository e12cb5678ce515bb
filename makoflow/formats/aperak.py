"""APERAK: whether one Vorgang could be processed. It has no PID, and a positive one is no business yes."""

from datetime import datetime
from typing import Annotated

from msgspec import Struct

from makoflow.formats.declaration import Declaration
from makoflow.formats.layout import Group
from makoflow.formats.values import FtxText, Text, Text70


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
    place: FtxText | None = None
    new_nb: Text70 | None = None
    """With Z16, the grid operator that now has the object."""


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
        Group(
            "ERC+{code}",
            "FTX+ABO+++{value}",
            "RFF+ACW:{message}",
            *_VORGANG,
            "FTX+AAO+++{text}",
            "FTX+Z02+++{place}",
            "RFF+Z08:{new_nb}",
            into="errors",
        )
    ],
)
