"""The one table of Fristen per PID: when an answer is due, and what is owed without being asked."""

from collections.abc import Mapping
from datetime import date, datetime, time

from msgspec import Struct

from makoflow.fristen.calendar import Calendar
from makoflow.fristen.shapes import At, Before, End, EndOrAfterPeriod, Same, Shape, UnknownFrist, Werktage


class Rule(Struct, frozen=True):
    shape: Shape
    source: str
    cases: Mapping[str, Shape] = {}
    """Shapes that replace `shape` when the message is of that case."""
    confirmed: bool = True

    def shape_for(self, case: str | None) -> Shape:
        if case is None:
            return self.shape
        if case not in self.cases:
            known = ", ".join(self.cases) or "none"
            raise UnknownFrist(f"this Frist has no case {case!r} (its cases: {known})")
        return self.cases[case]


# The plain shape is always the tighter one. It is safe for our own answer, but too early for
# declaring a partner silent, so a workflow that does that must pass the case.
_BEGINN_NOT_IN_FUTURE = {"beginn-not-in-future": At(1, time(15))}
_BESTELLUNG = {"bestellung": End(10)}

_STROM_AENDERUNGEN = (
    55110, 55173, 55175, 55225, 55553, *range(55615, 55621), *range(55627, 55631), 55632,
    *range(55649, 55654), *range(55659, 55664), 55670, 55684, 55686, 55688, 55691,
)  # fmt: skip
# Only the PID of a Rückmeldung can be sent as a Bestellung (BGM+Z88).
_STROM_RUECKMELDUNGEN = (
    55136, 55137, 55177, 55180, 55227, 55232, 55559, *range(55621, 55627), *range(55633, 55637), 55638,
    *range(55644, 55649), *range(55654, 55659), *range(55664, 55668), 55669, 55671, 55685, 55687, 55689,
    55692, 55694,
)  # fmt: skip
_GAS_STAMMDATEN = (
    44109, 44112, 44113, 44116, 44117, 44120, 44123, 44137, 44139, 44140, 44143, 44147, 44148, 44150,
    44156, 44159, 44160, 44162, 44165, 44166, 44175, 44180,
)  # fmt: skip
_ZAHLUNGSZIEL = Before(0, "Zahlungsziel")
_FOUR_BEFORE_ZAHLUNGSZIEL = Before(4, "Zahlungsziel")

_ANSWERS: Mapping[tuple[int, ...], Rule] = {
    # GPKE
    (55001, 55077): Rule(At(1, time(11)), "GPKE Teil 2, Lieferbeginn"),
    (55004,): Rule(At(1, time(6)), "GPKE Teil 2, Lieferende von LF an NB"),
    (55007,): Rule(At(1, time(5)), "GPKE Teil 2, Lieferende von NB an LF"),
    (55010,): Rule(At(1, time(9)), "GPKE Teil 2, Lieferbeginn"),
    (55013,): Rule(Same(time(15)), "GPKE Teil 2, 2.3.2.2", _BEGINN_NOT_IN_FUTURE),
    (55607,): Rule(Same(time(15)), "GPKE Teil 2, 2.4.2.2 to 2.4.2.5", _BEGINN_NOT_IN_FUTURE),
    (55016,): Rule(End(1), "GPKE Teil 2, Kündigung"),
    (55600, 55601): Rule(At(61, time(0)), "GPKE Teil 2, 2.2.2, Neuanlage"),
    (17115,): Rule(End(1), "GPKE Teil 2, 3.5.1.2"),
    (17116,): Rule(End(3), "GPKE Teil 2, 3.5.1.2"),
    (17117,): Rule(End(1), "GPKE Teil 2, 3.5.2.2"),
    (39000,): Rule(End(1), "GPKE Teil 2, 3.5.3.2"),
    (55156, 55673): Rule(End(2), "GPKE Teil 2, 3.1.2.2 and 3.1.3.2"),
    (55220,): Rule(End(2), "GPKE Teil 2, 3.1.1.2 and 3.1.3.2"),
    (55126, 55218, 55613, 55614, 55672, 55674, 55675): Rule(End(2), "GPKE Teil 2, Abrechnungsdaten"),
    (55109, 55230, 55557, *range(55639, 55644), 55693): Rule(End(2), "GPKE Teil 4, 1.4"),
    (55555,): Rule(End(2), "GPKE Teil 4, 1.4", _BESTELLUNG),
    _STROM_AENDERUNGEN: Rule(End(2), "GPKE Teil 4, Stammdatenänderung"),
    _STROM_RUECKMELDUNGEN: Rule(End(2), "GPKE Teil 4, Stammdatenänderung", _BESTELLUNG),
    (35004,): Rule(End(2), "GPKE Teil 3, 3.1 and 3.2"),
    (17120,): Rule(End(1), "GPKE Teil 3, Prognosegrundlage"),
    # The source counts from the ÜZ, where all others count from the ÜT.
    (17132,): Rule(Werktage(1), "GPKE Teil 4, 3.2", confirmed=False),
    # GeLi Gas
    (44001,): Rule(End(4), "GeLi Gas 3.0, 3.2.3"),
    (44004,): Rule(End(3), "GeLi Gas 3.0, 3.2.2"),
    (44007,): Rule(End(3), "AWH GeLi Gas 2.0, 2.3.2"),
    (44010,): Rule(End(3), "AWH GeLi Gas 2.0, 2.5.2"),
    (44013,): Rule(End(2), "GeLi Gas 3.0, 3.3.2"),
    (44016,): Rule(End(3), "GeLi Gas 3.0, 3.1"),
    _GAS_STAMMDATEN: Rule(End(10), "GeLi Gas, Stammdaten"),
    (17103,): Rule(EndOrAfterPeriod(10), "GeLi Gas, Brennwert und Zustandszahl"),
    # WiM Strom
    (55039,): Rule(End(3), "WiM Strom Teil 1, 2.2.2"),
    (55042,): Rule(End(5), "WiM Strom Teil 1, 2.3.2"),
    (21009, 21010): Rule(End(1), "WiM Strom Teil 1, 2.3.2"),
    (55051,): Rule(End(7), "WiM Strom Teil 1, 2.4.2"),
    (55168, 17002): Rule(End(1), "WiM Strom Teil 1, 2.4.2"),
    (35001,): Rule(End(4), "WiM Strom Teil 1, 3.2.2"),
    (17001,): Rule(End(2), "WiM Strom Teil 1, 3.2.2"),
    (35005, 17011): Rule(End(10), "WiM Strom Teil 1, 3.3.1.2 and 3.3.2.2"),
    (21029,): Rule(End(3), "WiM Strom Teil 1, 3.5.2"),
    (15002,): Rule(End(8), "WiM Strom Teil 1, 3.6.3.4.2"),
    (17006,): Rule(End(8), "WiM Strom Teil 1, 3.6.3.5.2"),
    (35002,): Rule(End(5), "WiM Strom Teil 1, 3.6.3.6.2"),
    (17009,): Rule(Before(2, "Wechseltermin"), "WiM Strom Teil 1, Gerätewechsel"),
    (35003,): Rule(End(5), "WiM Strom Teil 2, 4.1.2"),
    (17007, 39002): Rule(End(2), "WiM Strom Teil 2, 4.1.2"),
    (17008,): Rule(End(2), "WiM Strom Teil 2, 4.3.2"),
    (23001,): Rule(End(1), "WiM, Störungsbehebung", dict.fromkeys(["kme-without-rlm", "mme", "gas"], End(3))),
    # WiM Gas
    (44039,): Rule(End(3), "AWH WiM Gas 2.0, 3.3.2"),
    (44042,): Rule(End(5), "AWH WiM Gas 2.0, 3.5.2"),
    (44051,): Rule(End(7), "AWH WiM Gas 2.0, 3.6.2"),
    (44168,): Rule(End(1), "AWH WiM Gas 2.0, 3.6.2"),
    # E-Mobilität
    (55238,): Rule(End(7), "AWH Zum Modell 2 V1.3, 2.1.2"),
    (55240,): Rule(End(3), "AWH Zum Modell 2 V1.3, 2.1.2"),
    (55242,): Rule(End(3), "AWH Zum Modell 2 V1.3, 2.2.2"),
    # MaBiS
    (55203, 55206, 55209, 55212): Rule(End(1), "MaBiS, 17.3"),
    (55062, 55063, 55235, 55236): Rule(End(1), "MaBiS, Zählpunkt"),
    # Invoices
    (*range(31001, 31009), 31010, 31011): Rule(_ZAHLUNGSZIEL, "DTM+265 of the INVOIC"),
    (31009,): Rule(
        _FOUR_BEFORE_ZAHLUNGSZIEL,
        "WiM Strom Teil 1 and 2, REMADV from an NB or ESA",
        {"payer-lf": _ZAHLUNGSZIEL},
    ),
    (29001,): Rule(_ZAHLUNGSZIEL, "DTM+265 of the INVOIC, second REMADV"),
}

ANSWER_FRISTEN: Mapping[int, Rule] = {pid: rule for pids, rule in _ANSWERS.items() for pid in pids}

# These follow a message that no PID of its own identifies.
LIEFERSCHEIN = Rule(End(2), "GPKE, edition of 2020", confirmed=False)
COMDIS = Rule(Before(2, "Zahlungsziel"), "WiM Strom Teil 1 and 2, COMDIS against a refused 31009")

_OWED: Mapping[tuple[tuple[int, ...], tuple[int, ...]], Rule] = {
    ((55036, 55010), (55001, 55077)): Rule(At(1, time(7)), "GPKE Teil 2, Lieferbeginn"),
    ((55037, 55038), (55001, 55077)): Rule(At(1, time(12)), "GPKE Teil 2, Lieferbeginn"),
    ((55611, 55038), (55007,)): Rule(At(1, time(7)), "GPKE Teil 2, Lieferende von NB an LF"),
    ((55037,), (55607,)): Rule(At(0, time(17)), "GPKE Teil 2, 2.4.2"),
    ((44036,), (44001,)): Rule(End(4), "GeLi Gas 3.0, Lieferbeginn"),
    ((44037, 44038), (44002,)): Rule(End(0), "GeLi Gas 3.0, Lieferbeginn"),
    ((55240,), (55238,)): Rule(End(3), "AWH Zum Modell 2 V1.3, 2.1.2"),
}
OWED_FRISTEN: Mapping[tuple[int, int], Rule] = {
    (pid, after): rule for (pids, afters), rule in _OWED.items() for pid in pids for after in afters
}


def antwort_rule(pid: int) -> Rule:
    if pid not in ANSWER_FRISTEN:
        raise UnknownFrist(f"no answer Frist is known for PID {pid}; that does not mean unlimited")
    return ANSWER_FRISTEN[pid]


def antwortfrist(
    pid: int, received: datetime, calendar: Calendar, *, case: str | None = None, day: date | None = None
) -> datetime:
    """The last instant at which the answer to `pid` may arrive. Raises `UnknownFrist`."""
    return antwort_rule(pid).shape_for(case).due(received, calendar, day)


def sendefrist(pid: int, *, after: int, at: datetime, calendar: Calendar) -> datetime:
    """When `pid` is owed, given that the message `after` was transmitted `at`."""
    if (pid, after) not in OWED_FRISTEN:
        raise UnknownFrist(f"no Frist is known for sending {pid} after {after}")
    return OWED_FRISTEN[pid, after].shape.due(at, calendar)


def earliest_zahlungsziel(received: datetime, calendar: Calendar) -> date:
    """An invoice must leave its payer ten Werktage."""
    return End(10).due(received, calendar).date()
