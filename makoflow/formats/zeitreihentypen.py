"""The Zeitreihentypen of BDEW's code list that a MaLo can have."""

from typing import NamedTuple


class Zeitreihentyp(NamedTuple):
    feeds_in: bool
    is_metered: bool


_EEG = ("BI", "GA", "GE", "SO", "WA", "WF", "WN")

ZEITREIHENTYPEN = {
    "LGS": Zeitreihentyp(False, True),
    "EGS": Zeitreihentyp(True, True),
    **dict.fromkeys(("SLS", "TLS"), Zeitreihentyp(False, False)),
    **dict.fromkeys(("SES", "TES"), Zeitreihentyp(True, False)),
    **{source + basis: Zeitreihentyp(True, basis == "L") for source in _EEG for basis in "LPT"},
}
