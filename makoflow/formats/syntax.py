"""Plain text: the form in which EDIFACT is held between the reader and the writer.

The separators are control characters, which UNOC forbids in data, and release characters are
gone. So `str.find`, `str.split` and regular expressions work on it without knowing about escapes.
Each segment *starts* with SEGMENT, which makes a search for a tag a search for a literal.
"""

import re
from datetime import datetime

from msgspec import Struct

from makoflow.errors import Refusal
from makoflow.formats.findings import Finding

SEGMENT = "\x1c"
ELEMENT = "\x1d"
COMPONENT = "\x1f"
VALUE = f"[^{SEGMENT}-{COMPONENT}]"

NOT_UNOC = re.compile(r"[^\x20-\x7e\xa0-\xff]")
_EMPTY_TAIL = re.compile(f"{COMPONENT}+(?={ELEMENT})")
_NOTATION = str.maketrans({ELEMENT: "+", COMPONENT: ":", **{each: "?" + each for each in "?+:'"}})


class Header(Struct, frozen=True, kw_only=True):
    """UNB."""

    sender: str
    receiver: str
    reference: str
    prepared: datetime
    application: str = ""
    """0026, which MSCONS needs: TL, VL or EM."""
    test: bool = False
    decimal_mark: str = "."


class EdifactError(Refusal):
    """The interchange breaks the syntax. `contrl` is the error code that a CONTRL would carry."""

    def __init__(self, contrl: int, text: str, where: Finding | None = None) -> None:
        super().__init__("interchange_unreadable", text)
        self.contrl = contrl
        self.finding = where or Finding(str(contrl), text, "UNB")
        self.header: Header | None = None
        """Set if UNB says enough to address a CONTRL, even if UNB is what is wrong."""


def segment(tag: str, *elements: str | tuple[str, ...]) -> str:
    """One segment as plain text. Empty trailing components and elements are left out."""
    parts = [(element,) if isinstance(element, str) else element for element in elements]
    if any(NOT_UNOC.search(value) for part in parts for value in part):
        raise EdifactError(21, f"a value for {tag} has a character outside ISO 8859-1")
    return trim(SEGMENT + ELEMENT.join([tag, *map(COMPONENT.join, parts)]))


def trim(text: str) -> str:
    return _EMPTY_TAIL.sub("", text).rstrip(ELEMENT + COMPONENT)


def segments(text: str) -> list[list[list[str]]]:
    """Plain text as segments of elements of components; the tag is element 0."""
    return [elements(each) for each in text.split(SEGMENT)[1:]]


def elements(one_segment: str) -> list[list[str]]:
    return [part.split(COMPONENT) for part in one_segment.split(ELEMENT)]


def notation(one_segment: str) -> str:
    """As people write it, with the default separators and no terminator."""
    return one_segment.translate(_NOTATION)


def error_at(text: str, position: int, contrl: int, cause: str, element: int | None = None) -> EdifactError:
    """An error in the segment that holds `position`. `{}` in `cause` stands for that segment."""
    start = max(text.rfind(SEGMENT, 0, position + 1), 0)
    tag = text[start + 1 : start + 4] if re.match("[A-Z]{3}", text[start + 1 : start + 4]) else ""
    cause = cause.replace("{}", f"segment {text.count(SEGMENT, 0, start + 1)}" + (tag and f" ({tag})"), 1)
    component = None
    if element is None and (element := text.count(ELEMENT, start, position) or None):
        component = text.count(COMPONENT, text.rfind(ELEMENT, start, position), position) + 1
    message = identifier = number = None
    unh = text.rfind(f"{SEGMENT}UNH{ELEMENT}", 0, start + 5)
    if unh >= 0 and tag != "UNZ" and text.find(f"{SEGMENT}UNT{ELEMENT}", unh, start) < 0:
        _, reference, kind, *_ = [*segments(text[unh : unh + 200])[0], [""]]
        message, identifier, number = reference[0], ":".join(kind), text.count(SEGMENT, unh, start + 1)
    where = Finding(
        str(contrl),
        cause,
        tag,
        message=message,
        identifier=identifier,
        segment=number,
        element=element or None,
        component=component,
    )
    return EdifactError(contrl, cause, where)
