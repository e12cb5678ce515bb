"""An MSB's values, requests and complaints about them, their formula, and its price sheet."""

from typing import Any

from makoflow.domains.shapes.fristen import lead
from makoflow.domains.shapes.notices import STROM_VALUES, VALUES, notice
from makoflow.domains.shapes.play import Play
from makoflow.domains.shapes.requests import request
from makoflow.domains.shapes.trees import by_receiver
from makoflow.formats.messages import MSCONS, ORDERS, ORDRSP, PRICAT, UTILTS

_STROM: Any = {"sparten": ("strom", "strom")}


def _price_lead(play: Play, message: Any) -> str:
    """Only a changed sheet has a lead time, and only a known supplier the longer one."""
    return "none" if not message.vorversion else "to-lf" if "LF" in play.context.partner_roles else "to-nb"


ROWS = [
    notice("zaehlerstand", "MSB LF NB > LF MSB NB", MSCONS[13017], stock="assigned", **_STROM),
    notice("lastgang-messlokation", "NB MSB > NB ÜNB LF MSB", MSCONS[13018], stock="assigned", **_STROM),
    notice("lastgang", "MSB > LF NB ÜNB", MSCONS[13025], stock="assigned", **_STROM),
    notice("werte-typ-2", "MSB > NB LF ESA", MSCONS[13027], **_STROM),
    request(
        "werteanforderung",
        "NB MSB LF > MSB",
        *(ORDERS[17004], VALUES, ORDRSP[19007]),
        trees=by_receiver(NB="S_0073 G_0075", MSB="S_0074 G_0075", LF="S_0075 G_0075"),
    ),
    request(
        "wertereklamation",
        "LF NB MSB ÜNB > NB MSB",
        *(ORDERS[17113], STROM_VALUES, ORDRSP[19114]),
        trees=by_receiver(NB="S_0076", MSB="S_0077", LF="S_0078", ÜNB="S_0079"),
        **_STROM,
    ),
    request("berechnungsformel", "NB > MSB", UTILTS[25001], UTILTS[25010], UTILTS[25010], **_STROM),
    notice("berechnungsformel-info", "NB > LF NB", UTILTS[25001], **_STROM),
    notice("preisblatt-msb", "MSB > NB LF", PRICAT[27002], lead=lead("gueltig_ab", _price_lead), **_STROM),
]
