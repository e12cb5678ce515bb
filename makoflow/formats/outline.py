"""The messages of a file however broken its envelope is, to show them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from msgspec import Struct

from makoflow.formats.inspection import salvage
from makoflow.formats.reader import Interchange, Message, Vorgang, open_interchange
from makoflow.formats.syntax import ELEMENT, SEGMENT, EdifactError, Header, elements

_PART = re.compile(f"{SEGMENT}UN[HTZ](?![^{SEGMENT}{ELEMENT}])")
_NOBODY = Header(sender="", receiver="", reference="", prepared=datetime(2000, 1, 1, tzinfo=UTC))


class Part(Struct, frozen=True):
    """A message without its UNT, or what lies between messages."""

    text: str
    header: Header
    reference: str | None = None
    """Of the message that it is or, starting with UNT, ends."""
    before: int = 0
    """How many segments of that message precede it."""
    message: Message | None = None
    """None unless it can be cut into Vorgänge."""

    def vorgaenge(self) -> Iterator[tuple[Message, Vorgang]]:
        if self.message:
            yield from ((self.message, each) for each in self.message.vorgaenge())


def parts(data: bytes) -> Iterator[Part]:
    whole = _whole(data)
    header = whole.header
    last = Part("", header)
    for text in _pieces(whole.text):
        if text.startswith(f"{SEGMENT}UNH{ELEMENT}"):
            reference = elements(text[5:200].partition(SEGMENT)[0])[0][0]
            last = Part(text, header, reference, message=_message(header, text, reference))
        elif text.startswith("UNT", 1) and not last.before:
            last = Part(text, header, last.reference, last.text.count(SEGMENT))
        else:
            last = Part(text, header)
        yield last


def _whole(data: bytes) -> Interchange:
    try:
        return open_interchange(data)
    except EdifactError as error:
        text = salvage(data)
        # UTF-8 is refused, but the names in it are shown as they were meant.
        with suppress(UnicodeDecodeError):
            text = text.encode("latin-1").decode()
        return Interchange(error.header or _NOBODY, text)


def _pieces(text: str) -> Iterator[str]:
    start = 0
    for match in _PART.finditer(text, 1):
        yield text[start : match.start()]
        start = match.start()
    if text:
        yield text[start:]


def _message(header: Header, text: str, reference: str) -> Message | None:
    """The reader takes a message only in a sound envelope, so it gets one."""
    trailer = f"{SEGMENT}UNT{ELEMENT}{text.count(SEGMENT) + 1}{ELEMENT}{reference}"
    try:
        message = next(Interchange(header, f"{SEGMENT}UNB{text}{trailer}").messages())
        for _ in message.vorgaenge():
            pass
    except EdifactError:
        return None
    return message
