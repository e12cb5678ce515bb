"""Meter values, the Lieferschein, and requests for data."""

from typing import Any

from msgspec.structs import replace

from makoflow.domains.shapes.chart import ACCEPTED, ANSWERER, INITIATOR, REQUESTED, Row, Wait
from makoflow.domains.shapes.fristen import werktage, werktage_from_receipt
from makoflow.domains.shapes.notices import VALUES, notice
from makoflow.domains.shapes.requests import opening, reply, request, row
from makoflow.domains.shapes.trees import by_receiver
from makoflow.formats.messages import COMDIS, IFTSTA, MSCONS, ORDERS, ORDRSP, UTILMD_STROM, Mscons

_LIEFERSCHEINE = {13016: "Z42", 13019: "Z41"}
_DISPUTED = "disputed"


def _is_lieferschein(message: Mscons) -> bool:
    return message.kategorie == _LIEFERSCHEINE.get(message.pid or 0)


def _is_plain(message: Mscons) -> bool:
    return not _is_lieferschein(message)


def _lieferschein() -> Row:
    sent = [
        opening(MSCONS[pid], when=_is_lieferschein, defaults={"kategorie": code})
        for pid, code in _LIEFERSCHEINE.items()
    ]

    def feedback(name: str, status: str, **more: Any) -> Any:
        return reply(
            name,
            ANSWERER,
            IFTSTA[21035],
            sent[0],
            defaults={"status": status},
            when=lambda given: given.status == status,
            **more,
        )

    steps = [
        *sent,
        feedback("confirm", "Z30", to=ACCEPTED, verdict="yes"),
        feedback("reject", "Z31", to=_DISPUTED, verdict="no"),
        reply(
            "insist",
            INITIATOR,
            COMDIS[29002],
            sent[0],
            at=(_DISPUTED,),
            to="insisted",
            builds=_naming_the_lieferschein,
        ),
    ]
    wait = Wait(ANSWERER, werktage("lieferschein_werktage"), "consent", ACCEPTED)
    return row(
        "lieferschein", "A", "NB > LF", steps, {REQUESTED: wait}, sparten=("strom", "strom"), stock="assigned"
    )


def _naming_the_lieferschein(play: Any, given: Any) -> Any:
    return replace(given, dokumentart=play.facts["kategorie"])


VORJAHR = notice("arbeit-und-leistung-vor-lieferbeginn", "NB > LF", MSCONS[13015], sparten=("strom", "strom"))
_STROM: Any = {"sparten": ("strom", "strom"), "stock": "assigned"}
_GAS: Any = {"sparten": ("gas", "gas")}

ROWS = [
    _lieferschein(),
    VORJAHR,
    notice("energiemenge-und-leistung", "NB MSB > LF NB", MSCONS[13016], when=_is_plain, **_STROM),
    notice("energiemenge", "NB MSB > LF NB", MSCONS[13019], when=_is_plain, **_STROM),
    notice("messwert-storno", "MSB NB LF > NB LF MSB ÜNB", MSCONS[13006]),
    notice("bilanzierte-menge", "ÜNB NB > NB LF", MSCONS[13014]),
    notice("grundlage-pog", "NB > MSB", MSCONS[13028], **_STROM),
    request("werteanfrage", "LF > MSB NB", ORDERS[17102], VALUES, ORDRSP[19102]),
    request("allokationsliste", "LF > NB", ORDERS[17110], MSCONS[13013], ORDRSP[19110], **_GAS),
    request(
        "stammdatenanfrage",
        "LF MSB > NB",
        ORDERS[17132],
        [UTILMD_STROM[pid] for pid in (55035, 55095, 55060)],
        ORDRSP[19101],
        frist=werktage_from_receipt("stammdatenanfrage_werktage"),
        trees=by_receiver(LF="E_0441", MSB="E_0443"),
    ),
    request(
        "stammdatenanfrage-gas-msb",
        "MSB > NB",
        ORDERS[17104],
        UTILMD_STROM[55194],
        ORDRSP[19104],
        sparten=("gas", "strom"),
    ),
]
