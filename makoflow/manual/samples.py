"""Made-up values for examples, by a field's name or else its type."""

from datetime import date, timedelta
from typing import Any

from msgspec import inspect

from makoflow.fristen import berlin_time

MALO, MELO = "41373559241", "DE00056266802AO6G56M11SN51G21M24S"
_MP_IDS = {"strom": "9900259000002", "gas": "9800505300009"}
_TEXTS = {
    **dict.fromkeys(("malo", "tranche", "meldepunkt"), MALO),
    **dict.fromkeys(("melo", "zaehlpunkt"), MELO),
    "bilanzkreis": "11XBEISPIEL-BK-Q",
    "bilanzierungsgebiet": "11YN-BEISPIEL--1",
    "regelzone": "10YDE-BEISPIEL-1",
    "zeitreihentyp": "LGS",
    "obis": "1-1:1.29.0",
    "name": "Muster",
    "strasse": "Hauptstraße 1",
    "plz": "10115",
    "ort": "Berlin",
}
_NAMES_A_PARTY = ("partner", "marktpartner", "msb", "mp_id", "gmsb", "lieferant", "eigentuemer")
_KONTAKT = {"name": "Service", "kanaele": [{"art": "EM", "adresse": "service@example.org"}]}


class Samples:
    def __init__(self, sparte: str, today: date) -> None:
        # The first of the month after next leaves room for every lead time.
        self.beginn = _next_month(_next_month(today))
        self.this_month = today.replace(day=1)
        self.last_month = (self.this_month - timedelta(days=1)).replace(day=1)
        self.ende = _next_month(self.beginn)
        self.mp_id, self.is_gas = _MP_IDS[sparte], sparte == "gas"
        self._texts = _TEXTS | dict.fromkeys(_NAMES_A_PARTY, self.mp_id)
        self._texts["monat"] = f"{self.last_month:%Y-%m}"

    def of(self, name: str, kind: inspect.Type) -> Any:
        match kind:
            case inspect.Metadata(inner) | inspect.UnionType((inner, *_)):
                return self.of(name, inner)
            case inspect.StructType() if name == "kontakt":
                return _KONTAKT
            case inspect.StructType(fields=fields):
                return {each.encode_name: self.of(each.name, each.type) for each in fields if each.required}
            case inspect.CollectionType(item):
                return [self.of(name, item)]
            case inspect.LiteralType(values):
                return values[0]
            case inspect.DateType():
                return self._day(name).isoformat()
            case inspect.DateTimeType():
                return berlin_time(self._day(name)).isoformat()
            case inspect.BoolType():
                return False
            case inspect.IntType() | inspect.FloatType():
                return 1
            case inspect.DictType(key, value):
                return {str(self.of(name, key)): self.of(name, value)}
            case _:
                return self._texts.get(name, "1")

    def _day(self, name: str) -> date:
        if name.endswith("monat"):
            return self.last_month
        return self.ende if name.endswith("ende") else self.beginn


def _next_month(day: date) -> date:
    return (day.replace(day=1) + timedelta(days=31)).replace(day=1)
