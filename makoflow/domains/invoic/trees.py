"""Which decision tree checks which invoice."""

from collections.abc import Collection

from makoflow.domains.shapes.chart import ANSWERER
from makoflow.domains.shapes.play import Play

FIRST, INSISTING, SECOND, STORNO = range(4)
STORNO_PID = 31004

# By PID, payer and IMD, where "" is any: the trees of the first check, the COMDIS, the second check and the
# Storno. Each has Strom's and Gas's. An entry that is None leaves the choice among the AHB's to the ERP.
_Four = tuple[str | None, str | None, str | None, str | None]
_NETZNUTZUNG: _Four = ("E_0406 G_0081", "S_0109 G_0089", "E_0407 G_0081", "E_0459 E_3038")
_TREES: dict[tuple[int, str, str], _Four] = {
    (31001, "", ""): _NETZNUTZUNG,
    (31002, "", ""): _NETZNUTZUNG,
    (31003, "NB", ""): ("E_0259 G_0083", None, None, "E_0261 G_0085 G_0086"),
    (31003, "MSB", ""): ("E_0259 G_0084", None, None, "E_0261 G_0085 G_0086"),
    **{(pid, "LF", ""): ("GS_002", None, None, "E_0804") for pid in (31005, 31006)},
    **{(pid, "MGV", ""): ("G_0080", None, None, "E_0806") for pid in (31007, 31008)},
    (31009, "LF", "MSB"): ("E_0210", None, None, "E_0243"),
    (31009, "NB", "MSB"): ("E_0566", "E_0567", "E_0568", "E_0569"),
    (31009, "ESA", ""): ("E_0264", "E_0265", "E_0266", "E_0267"),
    (31009, "NB", "KON"): ("E_0515", "E_0516", "E_0517", "E_0518"),
    (31009, "LF", "KON"): ("E_0519", "E_0520", "E_0521", "E_0522"),
    (31009, "NB", "TEC"): ("E_0273", "E_0274", "E_0277", "E_0275"),
    (31009, "LF", "TEC"): ("E_0270", "E_0271", "E_0276", "E_0272"),
    (31011, "", ""): ("E_0503 E_1007", "E_0504 E_1008", "E_0505 E_1009", "E_0506 E_1010"),
}
# A Storno has its original's IMD. Any other is one of the Netznutzung's.
_PIDS_BY_IMD: dict[str | None, tuple[int, ...]] = {
    "WIM": (31003,),
    "MMM": (31005, 31007),
    "NAP": (31010,),
    **dict.fromkeys(("MSB", "KON", "TEC"), (31009,)),
    **dict.fromkeys(("Z43", "Z44", "Z45"), (31011,)),
}


def payer_roles(play: Play) -> Collection[str]:
    """Empty at the biller if the partner's roles are not configured."""
    return play.context.roles if play.side == ANSWERER else play.context.partner_roles


def trees_of_invoice(play: Play, check: int) -> list[str]:
    """Empty where the sources name none."""
    pid, payers, kind = int(play.facts["pid"]), payer_roles(play), play.facts.get("rechnungstyp")
    pids = _PIDS_BY_IMD.get(kind, (31002,)) if pid == STORNO_PID else (pid,)
    check = STORNO if pid == STORNO_PID and check != INSISTING else check
    found = (
        trees[check] or ""
        for (each, payer, imd), trees in _TREES.items()
        if each in pids and (not payer or not payers or payer in payers) and imd in ("", kind)
    )
    return list(dict.fromkeys(tree for trees in found for tree in trees.split()))
