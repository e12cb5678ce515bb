"""The kinds of Summenzeitreihe: who builds and checks each, within which windows, and by which trees."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from makoflow.fristen.mabis import Series

Art = Literal[
    "BK-SZR-A", "BK-SZR-B-RZ", "BK-SZR-B-BG", "BG-SZR-B", "LF-SZR-A", "LF-SZR-B-RZ", "LF-SZR-B-BG", "NZR",
    "DZÜ", "Abrechnungs-SZR", "AAÜZ-LF", "AAÜZ-NB", "LF-AASZR", "BG-SZR-C", "BK-SZR-C", "BK-SZR-eMob",
]  # fmt: skip
Ebene = Literal["RZ", "BG"]


class AtTheBiko(Struct, frozen=True):
    """The BIKO's decision trees for a kind that it settles."""

    activation: str
    deactivation: str
    series: str
    """For refusing a version."""
    on_arrival: str
    """This and the next two give a Datenstatus."""
    on_run: str
    on_check: str | None = None
    """None for a kind that is checked before it reaches the BIKO."""
    late_check: str | None = None


class Kind(Struct, frozen=True):
    code: str | None
    """Its CAV in 55062."""
    builder: str
    windows: Series | None = None
    check: str | None = None
    """The tree of its Prüfmitteilung."""
    biko: AtTheBiko | None = None
    pid: int = 13003
    daily: bool = False
    ebene: Ebene | None = None
    """For a kind that gets a Datenstatus of its own only while the BKV checks on this Aggregationsebene."""

    @property
    def is_forwarded(self) -> bool:
        """Whether series and checks go through the BIKO."""
        return bool(self.biko and self.biko.on_check)


def _trees(numbers: str) -> AtTheBiko:
    return AtTheBiko(*(f"E_{each:0>4}" for each in numbers.split()))


_BK_SZR_B = _trees("11 12 23 42 26 43 25")

KINDS: Mapping[Art, Kind] = {
    "BK-SZR-A": Kind("Z97", "NB", "BK-SZR", "E_0063", _trees("34 18 38 57 56 58 21")),
    "BK-SZR-B-RZ": Kind("Z98", "ÜNB", "BK-SZR", "E_0064", _BK_SZR_B, ebene="RZ"),
    "BK-SZR-B-BG": Kind("Z99", "ÜNB", "BK-SZR", "E_0064", _BK_SZR_B, ebene="BG"),
    "BG-SZR-B": Kind("Z95", "ÜNB", "BG-SZR", "E_0062", _trees("15 35 36 54 53 55 19")),
    "LF-SZR-A": Kind("ZA1", "NB", "BK-SZR", "E_0007"),
    "LF-SZR-B-RZ": Kind("ZA2", "ÜNB", "BK-SZR", "E_0041"),
    "LF-SZR-B-BG": Kind("ZA3", "ÜNB", "BK-SZR", "E_0041"),
    "NZR": Kind("ZA5", "NB", "BG-SZR", "E_0040", _trees("24 9 8 67 66")),
    "DZÜ": Kind("ZA4", "ÜNB", "DZÜ", "E_0065", _trees("27 28 29 60 59 61 30")),
    "Abrechnungs-SZR": Kind("ZA6", "BIKO"),
    "AAÜZ-LF": Kind(None, "NB", "AAÜZ", "E_0098", _trees("71 72 73 76 75 77 74"), 13020),
    "AAÜZ-NB": Kind(None, "NB", "AAÜZ", "E_0099", _trees("78 79 80 83 82 84 81"), 13020),
    "LF-AASZR": Kind(None, "NB", "LF-AASZR", "E_0093", pid=13023),
    "BG-SZR-C": Kind("Z96", "ÜNB", daily=True),
    "BK-SZR-C": Kind("ZA0", "ÜNB", daily=True),
    "BK-SZR-eMob": Kind("ZG7", "NB", daily=True),
}
