"""A file to its struct. Each fault is an `InvalidMessage` with the acknowledgement's detail code."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any

from makoflow.formats.redispatch import forms
from makoflow.formats.redispatch.documents import (
    ACCEPTED,
    BAD_PERIOD,
    DELTA,
    GERMANY,
    MAX_DEPTH,
    NOT_AS_REQUIRED,
    PERCENT,
    REFUSED,
    RESPONSE,
    SET_POINT,
    SYNTAX,
    Acknowledgement,
    ActivationSeries,
    Document,
    Element,
    Original,
    Period,
    Reason,
    invalid,
)
from makoflow.formats.redispatch.parsing import Node, name_of, parse
from makoflow.formats.redispatch.profile import BUILT_IN, Profile
from makoflow.fristen.calendar import DAY, berlin_day, berlin_time

_OPTIONAL = (
    "order_id", "order_version", "document_id", "document_version", "document_type", "document_time",
    "payload_name",
)  # fmt: skip
_QUANTITY = re.compile(r"[0-9]{1,6}|[0-9]{0,6}\.[0-9]{1,3}")
_MOST_SERIES, _MOST_REASONS_OF_AN_INTERVAL, _MAX_RESOURCE_CHARACTERS = 2, 2, 16
_REASONS_OF_A_SERIES, _REASONS_OF_AN_INTERVAL = ("A57", "A95", "A96"), ("A44", "A95", "Z05", "Z09", "Z10")
_CODES = {
    "business_type": (DELTA, SET_POINT),
    "acquiring_area": (GERMANY,),
    "connecting_area": (
        "10YDE-ENBW-----N", "10YDE-EON------1", "10YDE-RWENET---I", "10YDE-VE-------2", "10YFLENSBURG---3",
        "11YRBAHNSTROM--P",
    ),
    "unit": ("MAW", PERCENT),
    "direction": ("A01", "A02"),
    "status": ("A10", "A07", "A06"),
}  # fmt: skip


def read_document(data: bytes, profile: Profile | None = BUILT_IN) -> Document | Acknowledgement:
    """With `profile=None`, neither the format version nor an XSD is checked."""
    root = parse(data)
    if (form := forms.BY_ROOT.get(name_of(root))) is None:
        raise invalid(SYNTAX, f"{name_of(root)[:50]} is no Redispatch document")
    if profile:
        profile.check(form, root)
    parts = _Parts(_element(root, str(root.tag).removesuffix(form.root), MAX_DEPTH))
    fields = parts.fields(form.names, form.names.keys() - _OPTIONAL)
    if form is forms.ACKNOWLEDGEMENT:
        reasons = parts.reasons()
        if not any(each.code in (ACCEPTED, REFUSED) for each in reasons):
            raise invalid(NOT_AS_REQUIRED, f"no Reason is {ACCEPTED} or {REFUSED}")
        return Acknowledgement(**fields, reasons=reasons, content=parts.rest())
    _check_code(form.names["type"], fields["type"], form.types)
    if form.process_types:
        _check_code(form.names["process_type"], fields["process_type"], form.process_types)
    if (period := fields.get("period")) and period.end <= period.start:
        raise invalid(BAD_PERIOD, f"{form.names['period']} must end after its start")
    if form is forms.ACTIVATION:
        fields["series"] = _activation(fields, parts)
    return Document(**fields, content=parts.rest())


def _element(node: Node, namespace: str, depth: int) -> Element:
    name = str(node.tag).removeprefix(namespace)
    if name[0] == "{" or not depth:
        cause = "is of another namespace" if depth else f"lies more than {MAX_DEPTH} elements deep"
        raise invalid(SYNTAX, f"{name_of(node)[:50]} in line {node.sourceline} {cause}")
    children = [_element(each, namespace, depth - 1) for each in node]
    text = node.text or ""
    if (node.tail and not node.tail.isspace()) or (children and text.strip()):
        raise invalid(SYNTAX, f"there is text between elements at {name[:50]} in line {node.sourceline}")
    return Element(name, dict(node.items()), "" if children else text, children)


class _Parts:
    """An element's children, from which those with typed fields are taken."""

    def __init__(self, parent: Element) -> None:
        self._parent = parent
        self._by_name = defaultdict(list)
        for each in parent.children:
            self._by_name[each.name].append(each)

    def all(self, name: str) -> list[Element]:
        return self._by_name.pop(name, [])

    def one(self, name: str) -> Element:
        if len(found := self.all(name)) != 1:
            raise invalid(SYNTAX, f"{self._parent.name} needs one {name} and has {len(found)}")
        return found[0]

    def fields(self, names: Mapping[str, str], needed: Collection[str]) -> dict[str, Any]:
        return {
            field: _value(field, self.one(name), needed=field in needed)
            for field, name in names.items()
            if field in needed or name in self._by_name
        }

    def has_any(self, names: Mapping[str, str]) -> bool:
        return not self._by_name.keys().isdisjoint(names.values())

    def reasons(self, position: int | None = None) -> list[Reason]:
        return [
            Reason(**_Parts(each).fields(forms.REASON, ["code"]), position=position)
            for each in self.all("Reason")
        ]

    def rest(self) -> list[Element]:
        return [each for each in self._parent.children if each.name in self._by_name]

    def end(self) -> None:
        if self._by_name:
            raise invalid(SYNTAX, f"{self._parent.name} may not hold {next(iter(self._by_name))[:50]}")


def _value(field: str, element: Element, *, needed: bool = True) -> Any:
    # An interval may be two elements, its start and its end.
    text = "/".join(each.value for each in element.children) or element.value
    if not text and not needed:
        return None
    read, form = forms.VALUES.get(field, (str, "given"))
    try:
        if text:
            return read(text)
    except ValueError:
        pass
    raise invalid(SYNTAX, f"{element.name} must be {form}")


def _check_code(name: str, code: str, allowed: Sequence[str]) -> None:
    if code not in allowed:
        raise invalid(NOT_AS_REQUIRED, f"{name} must be one of {', '.join(allowed)}")


def _activation(fields: Mapping[str, Any], parts: _Parts) -> list[ActivationSeries]:
    day = berlin_day((period := fields["period"]).start)
    if period != Period(berlin_time(day), berlin_time(day + DAY)):
        raise invalid(BAD_PERIOD, "ActivationTimeInterval must be one day, from midnight in Berlin")
    series = [_series(_Parts(each), period) for each in parts.all("ActivationTimeSeries")]
    if not 0 < len(series) <= _MOST_SERIES:
        raise invalid(SYNTAX, f"there must be one or two ActivationTimeSeries, and there are {len(series)}")
    if len({each.resource for each in series}) > 1:
        raise invalid(NOT_AS_REQUIRED, "all series must be for one ResourceObject")
    if fields["type"] == RESPONSE and not (fields.get("order_id") and fields.get("order_version")):
        raise invalid(NOT_AS_REQUIRED, "a response needs OrderIdentification and OrderIdentificationVersion")
    if len({each.id for each in series}) < len(series):
        raise invalid(NOT_AS_REQUIRED, "two series have one AllocationIdentification")
    return series


def _series(parts: _Parts, period: Period) -> ActivationSeries:
    fields = parts.fields(forms.SERIES, forms.SERIES.keys() - {"provider"})
    for field, allowed in _CODES.items():
        _check_code(forms.SERIES[field], fields[field], allowed)
    if len(fields["resource"]) > _MAX_RESOURCE_CHARACTERS:
        raise invalid(SYNTAX, f"ResourceObject may have {_MAX_RESOURCE_CHARACTERS} characters")
    if parts.has_any(forms.ORIGINAL):
        fields["original"] = Original(**parts.fields(forms.ORIGINAL, ("sender", "id", "version")))
    inner, name = _Parts(parts.one("Period")), f"the series {fields['id']}"
    if _value("period", inner.one("TimeInterval")) != period:
        raise invalid(BAD_PERIOD, f"the TimeInterval of {name} is not the ActivationTimeInterval")
    _check_code("Resolution", inner.one("Resolution").value, [forms.RESOLUTION])
    quantities: dict[str, Decimal] = {}
    reasons, intervals = [], inner.all("Interval")
    positions = list(map(str, range(1, 1 + (period.end - period.start) // timedelta(minutes=15))))
    if len(intervals) != len(positions):
        raise invalid(BAD_PERIOD, f"{name} has {len(intervals)} quarter hours, and its day {len(positions)}")
    for interval in map(_Parts, intervals):
        position = interval.one("Pos").value.lstrip("0")
        if position in quantities or position not in positions:
            raise invalid(NOT_AS_REQUIRED, f"{name} must have each Pos from 1 to {len(positions)} once")
        place = f"Pos {position} of {name}"
        quantities[position] = _quantity(interval.one("Qty").value, fields["unit"], place)
        if len(given := interval.reasons(int(position))) > _MOST_REASONS_OF_AN_INTERVAL:
            raise invalid(SYNTAX, f"{place} has more than two Reason elements")
        reasons += given
        interval.end()
    inner.end()
    reasons += parts.reasons()
    for each in reasons:
        allowed = _REASONS_OF_AN_INTERVAL if each.position else _REASONS_OF_A_SERIES
        _check_code(f"the ReasonCode of {'an Interval' if each.position else name}", each.code, allowed)
    return ActivationSeries(
        **fields,
        quantities=[quantities[each] for each in positions],
        reasons=reasons,
        content=parts.rest(),
    )


def _quantity(text: str, unit: str, place: str) -> Decimal:
    if not _QUANTITY.fullmatch(text):
        raise invalid(SYNTAX, f"Qty at {place} must be a number from 0 to 999999.999 with up to 3 decimals")
    if unit == PERCENT and Decimal(text) > 100:
        raise invalid(NOT_AS_REQUIRED, f"Qty at {place} is above 100 percent")
    return Decimal(text)
