"""`[family.redispatch]`. docs/redispatch.md explains each."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from makoflow.domains.shapes import settings
from makoflow.domains.shapes.settings import Werktage
from makoflow.formats.redispatch import Document
from makoflow.formats.redispatch.documents import RESPONSE
from makoflow.formats.redispatch.forms import BY_TYPE

MpId = Annotated[str, Meta(pattern=r"\A[0-9]{13}\Z")]
RoleCode = Literal["A18", "A27", "A39", "Z01", "A08", "A21"]
_LEADS = dict[Literal["Z02", "Z03", "Z04", "Z14"], Werktage]


class Rule(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What a DP or NB forwards by itself, and to whom."""

    types: Annotated[list[str], Meta(min_length=1)]
    to: MpId
    role: RoleCode
    party: MpId | None = None
    sender: MpId | None = None
    resources: list[str] | None = None

    def __post_init__(self) -> None:
        if unknown := [code for code in self.types if code not in BY_TYPE or code == RESPONSE]:
            raise ValueError(f"{unknown[0]} is no type of document that can be forwarded")

    def takes(self, document: Document) -> bool:
        """A document goes whole, so all of its resources must be the rule's."""
        return (
            document.type in self.types
            and self.to not in (document.sender, document.receiver)
            and self.party in (None, document.receiver)
            and self.sender in (None, document.sender)
            and (self.resources is None or set() < set(document.resources) <= set(self.resources))
        )


class Settings(settings.Settings, frozen=True, kw_only=True):
    response_minutes: Annotated[int, Meta(ge=1, le=1440)] = 5
    responding_roles: tuple[RoleCode, ...] = ("A18", "A27", "A39", "A21")
    response_status: Literal["A06", "A07"] = "A07"
    stammdaten_werktage: Werktage = 5
    stammdaten_werktage_by_type: _LEADS = {}
    stammdaten_years: Annotated[int, Meta(ge=1, le=99)] = 2
    forward_werktage: Werktage = 1
    kostenblatt_day: Annotated[int, Meta(ge=1, le=28)] = 15
    forward: list[Rule] = []
