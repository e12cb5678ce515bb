"""A company's name and address in NAD, as INVOIC and PARTIN have them."""

from msgspec import Struct


class Postal(Struct, frozen=True, kw_only=True):
    """A numbered field continues the one before it."""

    name: str | None = None
    name2: str | None = None
    name3: str | None = None
    name4: str | None = None
    strasse: str | None = None
    strasse_fortsetzung: str | None = None
    hausnummer: str | None = None
    ortsteil: str | None = None
    ort: str | None = None
    plz: str | None = None
    land: str | None = "DE"


NAME = "{name}:{name2}:{name3}:{name4}"
ADDRESS = "{strasse}:{strasse_fortsetzung}:{hausnummer}:{ortsteil}+{ort}++{plz}+{land}"
