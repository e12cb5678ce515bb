"""Which format version, and so which release of each message type, is in force on a day."""

from collections.abc import Mapping
from datetime import date

from msgspec import Struct

from makoflow.errors import Refusal


class FormatVersion(Struct, frozen=True):
    name: str
    valid_from: date
    releases: Mapping[str, str]
    """UNH 0057 by format. Two versions can share a release, so it never selects the version alone."""


DIRECTORIES = {
    "APERAK": "07B", "COMDIS": "17A", "CONTRL": "3", "IFTSTA": "18A", "INSRPT": "10A", "INVOIC": "06A",
    "MSCONS": "04B", "ORDCHG": "20B", "ORDERS": "09B", "ORDRSP": "10A", "PARTIN": "20B", "PRICAT": "20B",
    "QUOTES": "10A", "REMADV": "05A", "REQOTE": "10A", "UTILMD": "11A", "UTILTS": "18A",
}  # fmt: skip

_FV2604 = {
    "APERAK": "2.1i", "COMDIS": "1.0g", "CONTRL": "2.0b", "IFTSTA": "2.0g", "INSRPT": "1.1a",
    "INVOIC": "2.8e", "MSCONS": "2.4c", "ORDCHG": "1.1", "ORDERS": "1.4b", "ORDRSP": "1.4b",
    "PARTIN": "1.0f", "PRICAT": "2.0e", "QUOTES": "1.3b", "REMADV": "2.9e", "REQOTE": "1.3c",
    "UTILMD Gas": "G1.1", "UTILMD Strom": "S2.1", "UTILTS": "1.1e",
}  # fmt: skip
_FV2610 = _FV2604 | {
    "APERAK": "2.2", "IFTSTA": "2.1", "MSCONS": "2.5", "ORDCHG": "1.2", "ORDERS": "1.4c",
    "ORDRSP": "1.4c", "PARTIN": "1.1", "PRICAT": "2.1", "QUOTES": "1.3c",
    "UTILMD Gas": "G1.2", "UTILMD Strom": "S2.2",
}  # fmt: skip

FORMAT_VERSIONS = (
    FormatVersion("FV2604", date(2026, 4, 1), _FV2604),
    FormatVersion("FV2610", date(2026, 10, 1), _FV2610),
)


def format_version(day: date) -> FormatVersion:
    """`day` is a Berlin date: formats change at 00:00 Berlin."""
    for version in reversed(FORMAT_VERSIONS):
        if version.valid_from <= day:
            return version
    raise Refusal("format_version_unknown", f"{day} lies before {FORMAT_VERSIONS[0].name}, the oldest known")
