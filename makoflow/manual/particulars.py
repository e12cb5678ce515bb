"""What an example needs that no AHB says: figures that add up, and the calls that have their own types."""

from collections.abc import Mapping
from datetime import date

from makoflow.domains.shapes.chart import Row, Step
from makoflow.manual.samples import ANSCHRIFT, KEYS, KONTAKT, MELO, Json, Samples

CODED = (21011, 21028, 21039, 21043)
"""They need a code although they neither consent nor refuse."""
GAS_ONLY = (13002, 13008, 13009, 31007, 31008, 31010, 33002)
"""Of rows that serve either Sparte."""
_SERIES = KEYS | {"art": "BK-SZR-A", "obis": ["1-1:1.29.0"]}
_CATEGORIES = {"energiemenge": "7", "energiemenge-und-leistung": "Z28"}
_ABONNEMENTS = {"requested": "Z03", "subscribed": "Z01", "unsubscribed": "Z02"}


def pins_for(row: Row, step: Step) -> dict[str, str]:
    """The codes that make a generated message this step's."""
    if step.message.pid in range(17201, 17211) and step.when and step.to:
        return {"abonnement": _ABONNEMENTS[step.to]}
    return {"kategorie": _CATEGORIES[row.name]} if step.opens and row.name in _CATEGORIES else {}


def own_body(row: Row, step: Step, samples: Samples) -> Json:
    """What a call that takes no vocabulary's struct needs besides its required fields."""
    msb, reason = samples.mp_id, {"code": "A99", "text": "Grund"}
    bodies: dict[int | None, Json] = {
        55001: {"haushaltskunde": True, "anschrift": ANSCHRIFT},
        55002: {"messlokationen": [{"melo": MELO, "msb": {"mp_id": msb}, "gmsb": msb}]},
        55003: {"code": "A02"},
        55062: _SERIES,
        55199: KEYS,
        **dict.fromkeys((55203, 55205, 55209, 55211), KEYS | {"bilanzkreis_von": "11XREDISPATCH--1"}),
        **dict.fromkeys(
            (55064, 55204, 55210), {} if "deaktivierung" in row.name else {"pruefer": samples.own_id}
        ),
        33002: {"gruende": [reason | {"code": "28", "tree": "G_0081"}]},
        33003: {"gruende": [reason]},
        33004: {"gruende": [reason | {"position": "1"}]},
    }
    return bodies.get(step.message.pid, {})


def start_of(workflow: str, samples: Samples) -> Json:
    """What the start of a workflow that is no row needs besides its required fields."""
    bilanzkreis, netzkonto = "THE0BFH000000001", "THE0NKH000000001"
    past = samples.last_month.isoformat()

    def position(art: str, einheit: str, **key: str) -> Json:
        return {"positionen": [key | {"mengen": [{"art": art, "einheit": einheit, "werte": ["1000"]}]}]}

    bodies: dict[str, Json] = {
        "zp-bestand": _SERIES,
        "allokation-erwartung": {
            "pid": 70001,
            "zeitreihentyp": "09G",
            "bilanzkreis": bilanzkreis,
            "netzkonto": netzkonto,
        },
        "alocat-versand": {"pid": 70001}
        | position("exit", "KW2", zeitreihentyp="09G", bilanzkreis=bilanzkreis, netzkonto=netzkonto),
        "nomint-versand": {"pid": 70030}
        | position("exit", "KW1", punkt="37Z000000000001A", bilanzkreis=bilanzkreis),
        "ssqnot-versand": {"pid": 70095, "gastag": past} | position("mehrmenge", "KWH", netzkonto=netzkonto),
    }
    return bodies.get(workflow, {})


def adapted(step: Step, fields: Json, facts: Mapping[str, str], samples: Samples) -> Json:
    pid = step.message.pid
    if step.message.type == "INVOIC":
        return added_up(fields)
    if pid in (55039, 55042):
        # A MaLo would do, but the answers must name the MeLo.
        return {"melo": MELO} | {name: value for name, value in fields.items() if name != "malo"}
    if pid in (55168, 44168):
        # It may be sent only 8 to 5 Werktage before.
        return fields | {"geplanter_beginn": samples.werktage_ahead(6).isoformat()}
    if pid in (21010, 21012) and (planned := facts.get("geplanter_beginn")):
        return fields | {"termin": samples.starts(date.fromisoformat(planned))[0].isoformat()}
    # These PIDs have several STS, and the AHB's least message has another than the step.
    if pid == 21038 and step.verdict == "no":
        return fields | {"text": "Grund", "ansprechpartner": KONTAKT}
    if pid == 21039 and fields.get("code") == "A02" and step.defaults.get("status_art") == "Z38":
        return fields | {"text": "Grund"}
    return fields


def added_up(invoice: Json) -> Json:
    """One unit at 100 euros, with 19% tax."""
    figures = {"menge": "1", "preis": "100", "netto": "100", "steuersatz": "19"}
    tax = {"steuersatz": "19", "grundlage": "100", "betrag": "19"}
    return invoice | {
        "positionen": [each | figures for each in invoice.get("positionen", [])[:1]],
        "steuern": [invoice["steuern"][0] | tax],
        "rechnungsbetrag": "119",
        "faellig": "119",
    }
