"""Ausfallarbeit: the energy that a Redispatch measure cost a resource, and the data behind it."""

from collections.abc import Iterator
from typing import Any

from makoflow.domains.shapes import notice, reply, request
from makoflow.domains.shapes.chart import (
    ACCEPTED,
    ANSWERER,
    INITIATOR,
    REJECTED,
    REQUESTED,
    Row,
    Side,
    Step,
    Wait,
)
from makoflow.domains.shapes.fristen import UNKNOWN
from makoflow.domains.shapes.requests import CONFIRM, REJECT, opening, row
from makoflow.domains.shapes.series import TransferRecorded, time_series
from makoflow.domains.shapes.trees import only
from makoflow.domains.shapes.versions import Added, register
from makoflow.formats.identifiers import is_malo
from makoflow.formats.messages import IFTSTA, MSCONS, ORDERS, Mscons
from makoflow.workflow import Workflow

COUNTERED, REPLACED, DISPUTED = "countered", "replaced", "disputed"

VERSIONS = register(
    "ausfallarbeit-versionen", "NB BTR LF BIKO BKV", Added, TransferRecorded, sparten=["strom"]
)

_STROM = ("strom", "strom")
_SERIES = MSCONS[13022]
_YES, _NO = "Z30", "Z32"


def _view(name: str, by: Side, pid: int, of: Step, to: str, status: str, tree: str, *subjects: str) -> Step:
    """`subjects` are the codes of what the status may be about. The first is the default."""
    return reply(
        name,
        by,
        IFTSTA[pid],
        of,
        to=to,
        verdict="yes" if status == _YES else "no",
        trees=only(tree),
        defaults={"status_art": subjects[0], "status": status},
        when=lambda view: view.status_art in subjects and _agrees(view) == (status == _YES),
    )


def _agrees(view: Any) -> bool:
    return all(each.status == _YES for each in (view, *view.weitere))


def _views(
    by: Side, pid: int, of: Step, tree: str, *subjects: str, to: tuple[str, str], suffix: str = ""
) -> Iterator[Step]:
    for name, phase, status in zip((CONFIRM, REJECT), to, (_YES, _NO), strict=True):
        yield _view(name + suffix, by, pid, of, phase, status, tree, *subjects)


def _from_the_nb() -> Row:
    """In the Prognosemodell the BTR agrees or counters. In the Planwertmodell this is the NB's counter."""
    sent = opening(_SERIES)
    counter = reply("counter", ANSWERER, _SERIES, sent, to=COUNTERED)
    steps = [
        sent,
        _view(CONFIRM, ANSWERER, 21038, sent, ACCEPTED, _YES, "E_0900", "Z27"),
        counter,
        *_views(INITIATOR, 21037, counter, "E_0901", "Z29", to=(REPLACED, DISPUTED), suffix="-counter"),
        *_views(ANSWERER, 21038, sent, "E_0903", "Z29", "Z30", to=(ACCEPTED, REJECTED), suffix="-proposal"),
    ]
    waits = {REQUESTED: Wait(ANSWERER, UNKNOWN), COUNTERED: Wait(INITIATOR, UNKNOWN)}
    return row("ausfallarbeit", "G", "NB > BTR", steps, waits, sparten=_STROM)


def _of_a_resource(message: Mscons) -> bool:
    return not is_malo(message.location or "")


def _from_the_btr() -> Row:
    """In the Planwertmodell the NB checks the Ausfallarbeit (Z27) and the Fahrplananteil (Z28)."""
    sent = opening(_SERIES, when=_of_a_resource)
    steps = [sent, *_views(ANSWERER, 21037, sent, "E_0902", "Z27", "Z28", to=(ACCEPTED, REJECTED))]
    waits = {REQUESTED: Wait(ANSWERER, UNKNOWN)}
    return row("ausfallarbeit-planwert", "G", "BTR > NB", steps, waits, sparten=_STROM)


ROWS: list[Row] = [
    time_series(_from_the_nb(), VERSIONS, REQUESTED),
    time_series(_from_the_btr(), VERSIONS, REQUESTED),
    time_series(notice("ausfallarbeit-info", "NB > LF NB", _SERIES, sparten=_STROM), VERSIONS),
    request("ausfallarbeit-anforderung", "NB > NB", ORDERS[17209], _SERIES, None, sparten=_STROM),
    time_series(notice("wetterdaten", "BTR NB > NB", MSCONS[13021], sparten=_STROM), VERSIONS),
    time_series(
        notice("eeg-ausfallarbeit", "BIKO > BKV NB", MSCONS[13026], sparten=_STROM), VERSIONS, transfers=True
    ),
]
WORKFLOWS: list[type[Workflow[Any, Any, Any]]] = [VERSIONS]
