"""Plain text: the form in which EDIFACT is held between the reader and the writer.

The separators are control characters, which UNOC forbids in data, and release characters are
gone. So `str.find`, `str.split` and regular expressions work on it without knowing about escapes.
Each segment *starts* with SEGMENT, which makes a search for a tag a search for a literal.
"""

import re
from datetime import datetime

from msgspec import Struct

from makoflow.errors import Refusal

SEGMENT = "\x1c"
ELEMENT = "\x1d"
COMPONENT = "\x1f"
VALUE = f"[^{SEGMENT}{ELEMENT}{COMPONENT}]"

NOT_UNOC = re.compile(r"[^\x20-\x7e\xa0-\xff]")
_EMPTY_TAIL = re.compile(f"{COMPONENT}+(?={ELEMENT})")


class Header(Struct, frozen=True, kw_only=True):
    """UNB."""

    sender: str
    receiver: str
    reference: str
    prepared: datetime
    test: bool = False
    decimal_mark: str = "."


class EdifactError(Refusal):
    """The interchange breaks the syntax. `contrl` is the error code that a CONTRL would carry."""

    def __init__(self, contrl: int, text: str) -> None:
        super().__init__("interchange_unreadable", text)
        self.contrl = contrl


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
    return [[part.split(COMPONENT) for part in each.split(ELEMENT)] for each in text.split(SEGMENT)[1:]]
