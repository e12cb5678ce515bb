"""What the Vorgänge of UTILMD and UTILTS have in common."""

from typing import Annotated

from msgspec import Struct

from makoflow.formats.layout import Group
from makoflow.formats.messages.kontakt import KONTAKT, Kontakt
from makoflow.formats.values import AnyStromDay, FtxText, Qualifier
from makoflow.formats.vocabulary import RECEIVER, SENDER, Nachricht


class Antwort(Struct, frozen=True, kw_only=True):
    code: str
    tree: str | None = None
    zeitraum: int | None = None


class Verwendungszeitraum(Struct, frozen=True, kw_only=True):
    """A time slice, which other parts of the Vorgang name by its ID."""

    art: Annotated[str, Qualifier("Z47", "Z48", "Z49", "Z53", "Z54", "Z55")] = "Z49"
    """Z49 valid data, Z48 expected data, Z47 data on record. Z53, Z55 and Z54 say that there is none."""
    id: int | None = None
    von: AnyStromDay | None = None
    bis: AnyStromDay | None = None


class Vorgangsnachricht(Nachricht, frozen=True, kw_only=True):
    anfrage: str | None = None
    """The number of the Vorgang that this one answers."""
    code: str | None = None
    tree: str | None = None
    """The decision tree or the list that `code` is from."""
    weitere_codes: list[Antwort] = []
    text: FtxText | None = None
    kontakt: Kontakt | None = None


START = ("BGM+{kategorie}+{$number}", "DTM+137:{datum}:303")
PARTIES = (Group(SENDER, KONTAKT), Group(RECEIVER))
IDE = "IDE+24+{nummer}"
WEITERE_CODES = Group("STS+E01++{code}:{tree}::{zeitraum}", into="weitere_codes")
CODES_BY_ZEITRAUM = (Group("STS+E01++{code}:{tree}::{code_zeitraum}"), WEITERE_CODES)
ZEITRAEUME = Group("RFF+{art}::{id}", "DTM+Z25:{von}:303", "DTM+Z26:{bis}:303", into="zeitraeume")
