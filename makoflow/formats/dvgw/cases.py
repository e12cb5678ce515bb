"""The four formats and their PIDs."""

from msgspec import Struct


class Format(Struct, frozen=True):
    name: str
    carrier: str
    """The type in UNH, which BDEW's messages have too."""
    release: str
    """The one that we write. Any is read."""
    qualifiers: tuple[str, ...]
    units: tuple[str, ...]
    most_days: int


NOMINT = Format("NOMINT", "ORDERS", "DVGW17", ("Z02", "Z03"), ("KW1", "KWH"), 1)
NOMRES = Format("NOMRES", "ORDRSP", "DVGW17", ("Z02", "Z03"), ("KW1", "KWH"), 1)
ALOCAT = Format("ALOCAT", "ORDRSP", "5.11a", ("Z02", "Z03"), ("KW1", "KW2"), 31)
SSQNOT = Format("SSQNOT", "ORDRSP", "DVGW17", ("ZY0", "ZY2"), ("KWH",), 366)
FORMATS = {each.name: each for each in (NOMINT, NOMRES, ALOCAT, SSQNOT)}
DIRECTORY = "07A"

PARTIES = {
    "ZEU": "bilanzkreis", "ZES": "gegenbilanzkreis", "ZSH": "netzkonto", "ZSO": "netzbetreiber",
    "ZET": "vorgelagert", "ZSZ": "nachgelagert", "VHP": "vhp",
}  # fmt: skip
"""The fields of a position, by their qualifier in NAD."""
ARTEN = {"Z02": "entry", "Z03": "exit", "ZY0": "mehrmenge", "ZY2": "mindermenge"}
LABELS = ("16G", "12G", "13G", "14G", "15G", "17G", "18G")
"""Of a NOMRES's positions under one key, those with the first of these count."""


class Case(Struct, frozen=True):
    format: Format
    category: str
    """BGM's code."""
    name: str
    key: tuple[str, ...]
    """The fields of a position that lead to its process. A clearing case has none, but its number."""
    parties: tuple[str, ...] = ()
    """Those that each position needs."""
    zeitreihentyp: str | None = None
    """If only one is allowed."""

    @property
    def is_clearing(self) -> bool:
        return not self.key


_PAIR = ("punkt", "bilanzkreis", "gegenbilanzkreis"), ("ZEU",)
_OF_NB = ("bilanzkreis", "netzkonto", "zeitreihentyp"), ("ZEU", "ZSH")
_OF_MGV = ("bilanzkreis", "herkunft", "zeitreihentyp"), ("ZEU",)
_COUPLING = ("vorgelagert", "nachgelagert"), ("ZET", "ZSZ")
_ACCOUNT = ("netzkonto", "zeitreihentyp"), ("ZSH",)
_STAGES = {
    "X1G": "SLP-Allokation",
    "X2G": "Korrigierte Menge am Netzkopplungspunkt",
    "X3G": "SLP-Ersatzwerte",
    "X4G": "Untertägige Allokation",
    "X5G": "Endgültige Allokation (Bilanzierungsbrennwert)",
    "X6G": "Korrigierte Allokation (Bilanzierungsbrennwert)",
    "X7G": "Korrigierte Allokation (Abrechnungsbrennwert)",
    "XBG": "Tägliche Menge am Netzkopplungspunkt",
}


def _allocations(key: tuple[tuple[str, ...], tuple[str, ...]], **pids: tuple[int, ...]) -> dict[int, Case]:
    suffix = "" if key[0] else ", Clearing"
    return {
        pid: Case(ALOCAT, code, _STAGES[code] + suffix, *key) for code, each in pids.items() for pid in each
    }


CASES = {
    70030: Case(NOMINT, "01G", "Nominierung an einem physischen Punkt", *_PAIR),
    70031: Case(NOMINT, "55G", "Nominierung am VHP", *_PAIR),
    70032: Case(NOMINT, "Y1G", "Flexibilitätsübertragung", *_PAIR),
    70033: Case(NOMINT, "Y6G", "Gebündelte Nominierung", *_PAIR),
    70034: Case(NOMINT, "Y7G", "Nominierung zwischen Netzbetreibern", *_PAIR),
    70035: Case(NOMRES, "07G", "Matching", *_PAIR),
    70036: Case(NOMRES, "08G", "Bestätigung", *_PAIR),
    70037: Case(NOMRES, "19G", "Matching am VHP", *_PAIR),
    70038: Case(NOMRES, "20G", "Bestätigung am VHP", *_PAIR),
    70039: Case(NOMRES, "Y2G", "Bestätigung der Flexibilitätsübertragung", *_PAIR),
    **_allocations(_OF_NB, X1G=(70001, 70022), X4G=(70004,), X5G=(70005,), X6G=(70006,), X7G=(70007,)),
    **_allocations(
        _OF_MGV, X1G=(70013,), X4G=(70014,), X5G=(70015,), X6G=(70016,), X7G=(70017,), X3G=(70021,)
    ),
    **_allocations(_COUPLING, XBG=(70003, 70012), X2G=(70002, 70011, 70023)),
    **_allocations(((), ()), X1G=(70008, 70018), X6G=(70009, 70019), X7G=(70010, 70020)),
    70095: Case(SSQNOT, "BAG", "Mehr-/Mindermengen SLP", *_ACCOUNT, "A1G"),
    70096: Case(SSQNOT, "BAG", "Mehr-/Mindermengen RLM", *_ACCOUNT, "A2G"),
}
FORMAT_OF = {case.category: case.format for case in CASES.values()}
"""By BGM's code, which alone tells these messages from BDEW's."""
