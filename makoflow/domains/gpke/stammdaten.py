"""Stammdaten and Abrechnungsdaten: each change, and the Bestellung that asks its owner for one."""

from collections.abc import Iterator

from makoflow.domains.gpke.abrechnungsdaten import TO_LF, TO_UENB, enters
from makoflow.domains.shapes.chart import Row
from makoflow.domains.shapes.notices import change, change_order
from makoflow.domains.shapes.trees import by_receiver, by_sender
from makoflow.formats.messages import IFTSTA, UTILMD_STROM

# Owner, receivers, and for each kind of data the PIDs of the change and of its Rückmeldung.
_STAMMDATEN = (
    ("NB", "LF", {
        "nelo": (55615, 55621), "malo": (55616, 55622), "tr": (55617, 55623), "sr": (55618, 55624),
        "tranche": (55619, 55625), "melo": (55620, 55626), "buendel": (55175, 55180),
        "blindarbeit": (55225, 55227),
    }),
    ("NB", "MSB", {
        "nelo": (55627, 55633), "malo": (55628, 55634), "tr": (55629, 55635), "sr": (55630, 55636),
        "melo": (55632, 55638), "buendel": (55173, 55177),
    }),
    ("NB", "ÜNB", {"malo": (55688, 55689)}),
    ("NB", "LF MSB ÜNB", {"paket": (55691, 55692)}),
    ("LF", "NB", {"malo": (55109, 55137), "blindarbeit": (55230, 55232), "tr": (55693, 55694)}),
    ("LF", "MSB", {"malo": (55110, 55136)}),
    ("MSB", "NB", {
        "nelo": (55639, 55644), "malo": (55640, 55645), "sr": (55641, 55646), "tranche": (55642, 55647),
        "melo": (55643, 55648), "msb-abrechnung": (55557, 55559),
    }),
    ("MSB", "LF", {
        "nelo": (55649, 55654), "malo": (55650, 55655), "sr": (55651, 55656), "tranche": (55652, 55657),
        "melo": (55653, 55658),
    }),
    ("MSB", "MSB", {
        "nelo": (55659, 55664), "malo": (55660, 55665), "sr": (55661, 55666), "tranche": (55662, 55667),
        "melo": (55663, 55669),
    }),
    ("MSB", "ÜNB", {"malo": (55684, 55685), "tranche": (55686, 55687)}),
    ("MSB", "NB LF MSB", {"individuell": (55553, 55555)}),
)  # fmt: skip

# The tree of the owner's 21047, after a Rückmeldung and after a Bestellung.
_STATUS = {
    "NB": {"LF": ("E_0626", "E_0573"), "MSB": ("E_0627", "E_0576"), "ÜNB": ("E_0628", "E_0577")},
    "LF": {"NB": ("E_0629", "E_0588"), "MSB": ("E_0630", "E_0589")},
    "MSB": {
        "NB": ("E_0632", "E_0586"), "LF": ("E_0633", "E_0585"), "MSB": ("E_0634", "E_0584"),
        "ÜNB": ("E_0635", "E_0587"),
    },
}  # fmt: skip
_FEEDBACK = {
    55555: by_sender(LF="E_0412", NB="E_0415", MSB="E_0583"),
    55692: by_sender(LF="E_0408", MSB="E_0409", ÜNB="E_0572"),
}

# The NB owns these: name, receiver, the two PIDs, and the two trees of 21047.
_ABRECHNUNGSDATEN = (
    ("abrechnungsdaten-netznutzung", "LF", 55218, 55220, "E_0620", "E_0595"),
    ("abrechnungsdaten-bk", "LF", 55126, 55156, "E_0619", "E_0595"),
    ("abrechnungsdaten-bk-erzeugend", "LF", 55672, 55673, "E_0619", "E_0595"),
    ("abrechnungsdaten-bk-uenb", "ÜNB", 55613, 55614, "E_0618", "E_0613"),
    ("abrechnungsdaten-bk-erzeugend-uenb", "ÜNB", 55674, 55675, "E_0618", "E_0613"),
    ("stammdaten-bk-treue", "ÜNB", 55670, 55671, "E_0616", ""),
)


def _rows(
    name: str, owner: str, others: str, pids: tuple[int, int], trees: dict[str, tuple[str, str]]
) -> Iterator[Row]:
    message, feedback, status = UTILMD_STROM[pids[0]], UTILMD_STROM[pids[1]], IFTSTA[21047]
    after_feedback, after_order = ({role: trees[role][each] for role in others.split()} for each in (0, 1))
    # These messages are also how an ÜNB first learns of a location.
    stock = None if "ÜNB" in others else "assigned"
    yield change(
        name,
        f"{owner} > {others}",
        message,
        feedback,
        status,
        trees=_FEEDBACK.get(pids[1]),
        status_trees=by_receiver(**after_feedback),
        stock=stock,
        effects=(enters,) if pids[0] in TO_LF + TO_UENB else (),
    )
    if all(after_order.values()):
        between = f"{others} > {owner}"
        yield change_order(
            f"{name}-bestellung", between, feedback, status, trees=by_receiver(**after_order), stock=stock
        )


def _name(kind: str, owner: str, others: str) -> str:
    return f"stammdaten-{kind}" + ("" if " " in others else f"-{owner}-an-{others}").lower().replace(
        "ü", "ue"
    )


ROWS = [
    *(
        row
        for owner, others, kinds in _STAMMDATEN
        for kind, pids in kinds.items()
        for row in _rows(_name(kind, owner, others), owner, others, pids, _STATUS[owner])
    ),
    *(
        row
        for name, other, pid, feedback, first, second in _ABRECHNUNGSDATEN
        for row in _rows(name, "NB", other, (pid, feedback), {other: (first, second)})
    ),
]
BY_PID = {row.steps[0].message.pid: row for row in ROWS if row.shape == "C"}
