"""A struct to its file, which is then read as a partner's would be."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from lxml import etree

from makoflow.formats.identifiers import nad_agency
from makoflow.formats.redispatch import forms
from makoflow.formats.redispatch.documents import (
    NOT_AS_REQUIRED,
    PERCENT,
    SYNTAX,
    Acknowledgement,
    ActivationSeries,
    Document,
    Element,
    Period,
    Reason,
    check_depth,
    invalid,
)
from makoflow.formats.redispatch.forms import Form, Style
from makoflow.formats.redispatch.parsing import Node
from makoflow.formats.redispatch.profile import BUILT_IN, Profile
from makoflow.formats.redispatch.reading import read_document

_OPTIONAL = ("process_type", "period", "gueltig_ab", "order_id", "order_version")
_SCHEMES = {"acquiring_area": "A01", "connecting_area": "A01", "resource": "NDE"}
_GS1_AGENCY = "9"


def form_of(document: Document | Acknowledgement) -> Form:
    if isinstance(document, Acknowledgement):
        return forms.ACKNOWLEDGEMENT
    if document.type not in forms.BY_TYPE:
        raise invalid(NOT_AS_REQUIRED, f"{document.type[:10]} is no type code of a Redispatch document")
    return forms.BY_TYPE[document.type]


def write_document(document: Document | Acknowledgement, profile: Profile = BUILT_IN) -> bytes:
    """UTF-8. Raises `InvalidMessage` for what a receiver with this profile would refuse."""
    form = form_of(document)
    elements, version = list(_elements(form, document)), profile.versions[form.root][0]
    layout = profile.xsd(form, version) or form
    ranks = {name: rank for rank, name in enumerate(layout.order)}
    elements.sort(key=lambda each: ranks.get(each.name, len(ranks)))
    namespace, attributes = layout.namespace, {**layout.attributes, forms.VERSION_ATTRIBUTE: version}
    prefix = f"{{{namespace}}}" if namespace else ""
    root = etree.Element(prefix + form.root, attributes, {None: namespace} if namespace else None)
    check_depth(elements)
    for each in elements:
        _append(root, prefix, each)
    data = etree.tostring(root, encoding="UTF-8", xml_declaration=True)
    read_document(data, profile)
    return data


def _append(parent: Node, prefix: str, element: Element) -> None:
    try:
        node = etree.SubElement(parent, prefix + element.name, element.attributes)
        node.text = element.text or None
    except ValueError:
        raise invalid(SYNTAX, f"{element.name[:50]!r} has a name or a character that XML forbids") from None
    for each in element.children:
        _append(node, prefix, each)


def _elements(form: Form, document: Document | Acknowledgement) -> Iterator[Element]:
    if isinstance(document, Acknowledgement):
        yield from (*_fields(form.names, document), *document.content, *map(_reason, document.reasons))
        return
    stray = [field for field in _OPTIONAL if field not in form.names and getattr(document, field)]
    if stray or (document.series and form is not forms.ACTIVATION):
        raise invalid(NOT_AS_REQUIRED, f"{form.root} has no `{stray[0] if stray else 'series'}`")
    if document.version != 1 and "version" not in form.names:
        raise invalid(NOT_AS_REQUIRED, f"{form.root} has no versions; send a new document")
    yield from _fields(form.names, document, form.style)
    if document.period:
        yield from (_series(each, document.period) for each in document.series)
    yield from document.content


def _fields(names: Mapping[str, str], struct: object, style: Style = "attribute") -> Iterator[Element]:
    for field, name in names.items():
        if (value := getattr(struct, field)) is None:
            continue
        text, scheme = _text(value), _SCHEMES.get(field)
        if field in forms.PARTY_FIELDS:
            scheme = "A10" if nad_agency(value) == _GS1_AGENCY else "NDE"
        coding = {"codingScheme": scheme} if scheme else {}
        if style == "attribute":
            yield Element(name, {"v": text, **coding})
        elif style == "stammdaten" and scheme:
            yield Element(name, {"Codierung": scheme, "Code": text})
        elif isinstance(value, Period):
            start, end = text.split("/")
            yield Element(name, children=[Element("start", text=start), Element("end", text=end)])
        else:
            yield Element(name, coding, text)


def _text(value: Any) -> str:
    match value:
        case datetime() if value.tzinfo is None:
            raise invalid(SYNTAX, f"{value.isoformat()} has no UTC offset")
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%S}Z"
        case Period():
            return "/".join(_text(each).replace(":00Z", "Z") for each in (value.start, value.end))
        case Decimal() if abs(value.adjusted()) < 20:
            return f"{value:f}"
    return str(value)


def _plain(name: str, value: object) -> Element:
    return Element(name, {"v": _text(value)})


def _reason(reason: Reason) -> Element:
    return Element("Reason", children=list(_fields(forms.REASON, reason)))


def _quantity(quantity: Decimal, unit: str) -> Decimal:
    """A percentage has exactly three decimals, and any other at most. No value is rounded."""
    if not quantity.is_finite() or quantity.adjusted() > 6 or (exact := round(quantity, 3)) != quantity:
        return quantity
    return exact if unit == PERCENT or int(quantity.as_tuple().exponent) < -3 else quantity


def _series(series: ActivationSeries, period: Period) -> Element:
    intervals = {
        position: Element(
            "Interval", children=[_plain("Pos", position), _plain("Qty", _quantity(quantity, series.unit))]
        )
        for position, quantity in enumerate(series.quantities, 1)
    }
    inner = [_plain("TimeInterval", period), _plain("Resolution", forms.RESOLUTION), *intervals.values()]
    original = _fields(forms.ORIGINAL, series.original) if series.original else ()
    children = [*_fields(forms.SERIES, series), *series.content, *original, Element("Period", children=inner)]
    for reason in series.reasons:
        if reason.position is None:
            children.append(_reason(reason))
        elif reason.position in intervals:
            intervals[reason.position].children.append(_reason(reason))
        else:
            raise invalid(NOT_AS_REQUIRED, f"the series {series.id} has no position {reason.position}")
    return Element("ActivationTimeSeries", children=children)
