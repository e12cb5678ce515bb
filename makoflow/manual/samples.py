"""Made-up values for examples, by a field's name or else its type."""

from datetime import date, datetime, time
from functools import cache
from typing import Any

from msgspec import Struct, inspect

from makoflow.fristen import Calendar, Sparte, berlin_time
from makoflow.fristen.calendar import add_months

Json = dict[str, Any]

MALO, MELO = "41373559241", "DE00056266802AO6G56M11SN51G21M24S"
_MP_IDS = {"strom": "9900259000002", "gas": "9800505300009"}
_OWN_IDS = {"strom": "9900357000003", "gas": "9800044300007"}
KEYS = {"bilanzierungsgebiet": "11YN-BEISPIEL--1", "bilanzkreis": "11XBEISPIEL-BK-Q", "zeitreihentyp": "LGS"}
ANSCHRIFT = {"name": "Muster", "strasse": "Hauptstraße 1", "plz": "10115", "ort": "Berlin"}
REGELZONE = "10YDE-BEISPIEL-1"
_TEXTS = {
    **dict.fromkeys(("malo", "tranche", "meldepunkt"), MALO),
    **dict.fromkeys(("melo", "zaehlpunkt"), MELO),
    **KEYS,
    "regelzone": REGELZONE,
    "obis": "1-1:1.29.0",
    **ANSCHRIFT,
}
_NAMES_A_PARTY = ("partner", "marktpartner", "msb", "mp_id", "gmsb", "lieferant", "eigentuemer")
KONTAKT = {"name": "Service", "kanaele": [{"art": "EM", "adresse": "service@example.org"}]}


class Samples:
    def __init__(self, sparte: str, today: date) -> None:
        self.today, self.this_month = today, today.replace(day=1)
        self.last_month = add_months(self.this_month, -1)
        # The longest lead time is three months and three Werktage.
        self.beginn, self.ende = add_months(self.this_month, 5), add_months(self.this_month, 6)
        self.mp_id, self.own_id, self.is_gas = _MP_IDS[sparte], _OWN_IDS[sparte], sparte == "gas"
        self._texts = _TEXTS | dict.fromkeys(_NAMES_A_PARTY, self.mp_id)
        self._texts["monat"] = f"{self.last_month:%Y-%m}"

    def starts(self, day: date) -> list[datetime]:
        """When that day may begin, the likelier first."""
        return [berlin_time(day, time(hour)) for hour in ((6, 0) if self.is_gas else (0,))]

    def werktage_ahead(self, count: int) -> date:
        return Calendar().after(self.today, count)

    def of(self, name: str, kind: inspect.Type) -> Any:
        match kind:
            case inspect.Metadata(inner) | inspect.UnionType((inner, *_)):
                return self.of(name, inner)
            case inspect.StructType() if name == "kontakt":
                return KONTAKT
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


def sparte_of(mp_id: str) -> Sparte:
    """Of a made-up party."""
    return "gas" if mp_id in (_MP_IDS["gas"], _OWN_IDS["gas"]) else "strom"


def least(struct: type[Struct], samples: Samples) -> Json:
    """Its required fields."""
    body: Json = samples.of("", _type_of(struct))
    return body


_type_of = cache(inspect.type_info)


def filled(fields: Json) -> Json:
    """Without what is empty, at any depth."""

    def inner(value: Any) -> Any:
        if isinstance(value, dict):
            return filled(value)
        return [*map(inner, value)] if isinstance(value, list) else value

    return {name: inner(value) for name, value in fields.items() if value not in (None, [])}
