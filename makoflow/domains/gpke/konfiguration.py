"""Konfiguration (GPKE Teil 3), definitions, and the notices that belong to no other process."""

from typing import Any

from makoflow.domains.shapes.chart import ANSWERER, Row, Trees
from makoflow.domains.shapes.fristen import UNKNOWN
from makoflow.domains.shapes.notices import notice
from makoflow.domains.shapes.offers import ORDER, offer
from makoflow.domains.shapes.requests import Message, executed, reply, request
from makoflow.domains.shapes.trees import by_receiver, by_sender
from makoflow.formats.messages import IFTSTA, ORDERS, ORDRSP, PRICAT, QUOTES, REQOTE, UTILTS
from makoflow.workflow import START

_STROM: Any = {"sparten": ("strom", "strom")}
_ORDER_TREES = by_receiver(NB="E_0526", MSB="E_0527", LF="E_0533")
_RESULT_TREES = by_sender(
    NB="E_0526 E_0529", MSB=by_receiver(NB="E_0529", LF="E_0536", MSB="E_0528 E_0529 E_0535 E_0536")
)
_EXECUTED = "executed"
_DEFINITIONS = {
    25004: ("zaehlzeiten-uebersicht", "LF MSB"),
    25005: ("zaehlzeit", "LF MSB"),
    25006: ("schaltzeiten-uebersicht", "LF MSB NB"),
    25007: ("leistungskurven-uebersicht", "LF MSB NB"),
    25008: ("schaltzeit", "LF MSB NB"),
    25009: ("leistungskurve", "LF MSB NB"),
}


def _ask(name: str, between: str, ask: int, answer: int, trees: Trees | None = None) -> Row:
    return request(name, between, ORDERS[ask], ORDRSP[answer], ORDRSP[answer], trees=trees, **_STROM)


def _reported(row: Row, order: str = START, *, awaited: bool = True) -> Row:
    """The result comes in 21043, and the MSB's own ending in 21044."""

    def report(name: str, message: Message, to: str, statuses: str, at: tuple[str, ...] = ()) -> Any:
        return reply(
            name,
            ANSWERER,
            message,
            row.step(order),
            at=at,
            to=to,
            trees=_RESULT_TREES if message is IFTSTA[21043] else None,
            defaults={"status": statuses.split()[0]},
            when=lambda given: given.status in statuses.split(),
        )

    return executed(
        row,
        report("report-success", IFTSTA[21043], _EXECUTED, "Z43 Z44 Z14", (_EXECUTED,)),
        report("report-failure", IFTSTA[21043], "execution_failed", "Z32 Z13", (_EXECUTED,)),
        report("end", IFTSTA[21044], "ended", "105", (_EXECUTED,)),
        frist=UNKNOWN if awaited else None,
    )


EINRICHTUNG = notice("konfiguration-einrichtung", "NB > MSB", ORDERS[17134], **_STROM)

ROWS = [
    _reported(
        offer(
            "konfiguration-angebot",
            "NB LF > MSB",
            *(REQOTE[35004], QUOTES[15004], IFTSTA[21033], ORDERS[17131], ORDRSP[19132], ORDRSP[19132]),
            ask_trees=by_receiver(NB="E_0524", LF="E_0531"),
            order_trees=_ORDER_TREES,
            **_STROM,
        ),
        ORDER,
    ),
    _reported(_ask("konfiguration", "NB MSB LF > MSB", 17130, 19132, _ORDER_TREES)),
    _reported(_ask("prognosegrundlage", "LF > NB", 17120, 19121), awaited=False),
    _reported(_ask("konfiguration-nb", "NB > MSB", 17121, 19120), awaited=False),
    _reported(
        _ask("zaehlzeitaenderung", "LF > NB MSB", 17123, 19124, by_sender(NB="E_0523", MSB="E_0533")),
        awaited=False,
    ),
    _reported(_ask("konfiguration-msb", "MSB > MSB", 17118, 19127), awaited=False),
    _ask(
        "konfiguration-beendigung",
        "NB MSB LF > MSB",
        17129,
        19131,
        by_receiver(NB="E_0538", MSB="E_0539", LF="E_0540"),
    ),
    _ask(
        "konfiguration-reklamation",
        "NB LF MSB > MSB",
        17128,
        19130,
        by_receiver(NB="E_0552", LF="E_0553", MSB="E_0554"),
    ),
    _ask("abrechnungsdaten-aenderung", "LF > NB", 17133, 19133),
    # For an order that was placed before makoflow was in use.
    notice("konfiguration-ende", "MSB > NB LF", IFTSTA[21044], **_STROM),
    EINRICHTUNG,
    notice("konfiguration-einrichtung-msb", "MSB > MSB", ORDERS[17135], **_STROM),
    *(notice(name, f"NB LF > {to}", UTILTS[pid], **_STROM) for pid, (name, to) in _DEFINITIONS.items()),
    request(
        "definition-reklamation",
        "LF MSB NB > NB LF",
        ORDERS[17122],
        [UTILTS[pid] for pid in _DEFINITIONS],
        ORDRSP[19123],
        trees=by_sender(
            NB=by_receiver(LF="E_0544 E_0548", MSB="E_0545 E_0549"),
            LF=by_receiver(NB="E_0546 E_0550", MSB="E_0547 E_0551"),
        ),
        **_STROM,
    ),
    notice("preisblatt-nb", "NB > LF", PRICAT[27003]),
    notice("enfg-information", "LF > NB", IFTSTA[21045], stock="known", **_STROM),
]
