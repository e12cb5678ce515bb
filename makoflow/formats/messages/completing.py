"""Filling in what follows from a message's other fields, so that the ERP need not supply it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace


def filled[S: Struct](part: S, **defaults: Any) -> S:
    """`part` with these values for those of its fields that are None."""
    missing = {name: value for name, value in defaults.items() if getattr(part, name) is None}
    return replace(part, **missing) if missing else part


def artikelart(artikel: str) -> str:
    """An Artikelnummer (Z01) is all digits, and an Artikel-ID (Z09) has hyphens."""
    return "Z09" if "-" in artikel else "Z01"
