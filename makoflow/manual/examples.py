"""An example body for a call: its required fields, each with a value that goes by its name or its type."""

from collections import Counter
from datetime import date, timedelta
from functools import cache
from typing import Any

from msgspec import Struct, inspect

from makoflow.catalogue import AnyWorkflow
from makoflow.fristen import berlin_time
from makoflow.manual.entries import CallMessage
from makoflow.workflow import START

_MALO, _MELO = "41373559241", "DE00056266802AO6G56M11SN51G21M24S"
_MP_IDS = {"strom": "9900259000002", "gas": "9800505300009"}
_TEXTS = {
    **dict.fromkeys(("malo", "tranche", "meldepunkt"), _MALO),
    **dict.fromkeys(("melo", "zaehlpunkt"), _MELO),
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


def example(
    workflow: AnyWorkflow, call: str, message: CallMessage, today: date, *, needs_pid: bool
) -> dict[str, Any]:
    values, fields = _Values(workflow, today), _fields(workflow.calls[call])
    body: dict[str, Any] = {}
    if call == START or call in workflow.addressed:
        body["partner"] = values.of("partner", inspect.StrType())
    if needs_pid and message.pid and "pid" in fields:
        body["pid"] = int(message.pid)
    body |= {name: values.of(name, each.type) for name, each in fields.items() if each.required}
    for field in message.fields:
        if field.required:
            body[field.name] = (
                field.codes[0] if field.codes else values.of(field.name, fields[field.name].type)
            )
    if "code" in body:
        body |= {name: value for name, value in _answer(message).items() if name in fields}
    return body


def _answer(message: CallMessage) -> dict[str, str]:
    for tree, codes in message.codes.items():
        if codes:
            trees = Counter(code for each in message.codes.values() for code in each or codes)
            return {"code": codes[0]} | ({"tree": tree} if trees[codes[0]] > 1 else {})
    return {}


@cache
def _fields(struct: type[Struct]) -> dict[str, inspect.Field]:
    info = inspect.type_info(struct)
    assert isinstance(info, inspect.StructType)
    return {each.encode_name: each for each in info.fields}


class _Values:
    def __init__(self, workflow: AnyWorkflow, today: date) -> None:
        # The first of the month after next leaves room for every lead time.
        self._beginn = _next_month(_next_month(today))
        self._last_month = (today.replace(day=1) - timedelta(days=1)).replace(day=1)
        self._texts = _TEXTS | dict.fromkeys(_NAMES_A_PARTY, _MP_IDS[workflow.sparten[0]])
        self._texts["monat"] = f"{self._last_month:%Y-%m}"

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
            return self._last_month
        return _next_month(self._beginn) if name.endswith("ende") else self._beginn


def _next_month(day: date) -> date:
    return (day.replace(day=1) + timedelta(days=31)).replace(day=1)
