"""Plain text to bytes, and the envelope around it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache

from makoflow.formats.identifiers import is_mp_id, nad_agency, unb_qualifier
from makoflow.formats.syntax import (
    COMPONENT,
    ELEMENT,
    NOT_UNOC,
    SEGMENT,
    VALUE,
    EdifactError,
    Header,
    segment,
)
from makoflow.formats.values import INSTANT

_TO_SERVICE_CHARACTERS = bytes.maketrans((COMPONENT + ELEMENT + SEGMENT).encode(), b":+'")
_UNH = re.compile(f"{SEGMENT}UNH{ELEMENT}({VALUE}{{1,14}}){ELEMENT}")
_PLAIN_TEXT = bytes([*range(0x20, 0x7F), *range(0xA0, 0x100)]) + (COMPONENT + ELEMENT + SEGMENT).encode()


def write_interchange(header: Header, messages: Sequence[str]) -> bytes:
    """Each message is plain text from its UNH on; UNT is added here."""
    _check_header(header)
    data = _encode(enveloped(header, messages))
    for character in (b"?", b":", b"+", b"'"):
        data = data.replace(character, b"?" + character)
    return f"UNA:+{header.decimal_mark}? ".encode() + data.translate(_TO_SERVICE_CHARACTERS) + b"'"


def enveloped(header: Header, messages: Sequence[str]) -> str:
    """The interchange as plain text."""
    if not messages:
        raise EdifactError(32, "an interchange needs a message")
    parts = [unb(header)]
    for message in messages:
        if not (start := _UNH.match(message)):
            raise EdifactError(13, "a message must start with UNH and a reference of 1 to 14 characters")
        parts += message, f"{SEGMENT}UNT{ELEMENT}{message.count(SEGMENT) + 1}{ELEMENT}{start[1]}"
    parts.append(f"{SEGMENT}UNZ{ELEMENT}{len(messages)}{ELEMENT}{header.reference}")
    return "".join(parts)


def unb(header: Header) -> str:
    at = header.prepared.astimezone(UTC)
    day, minute = at.year % 100 * 10000 + at.month * 100 + at.day, at.hour * 100 + at.minute
    return (
        f"{SEGMENT}UNB{ELEMENT}UNOC{COMPONENT}3"
        f"{ELEMENT}{header.sender}{COMPONENT}{unb_qualifier(header.sender)}"
        f"{ELEMENT}{header.receiver}{COMPONENT}{unb_qualifier(header.receiver)}"
        f"{ELEMENT}{day:06}{COMPONENT}{minute:04}"
        f"{ELEMENT}{header.reference}{ELEMENT * 2}{header.application}{ELEMENT * 4}{'1' * header.test}"
    ).rstrip(ELEMENT)


def _check_header(header: Header) -> None:
    if not (is_mp_id(header.sender) and is_mp_id(header.receiver)):
        raise EdifactError(12, "UNB's sender and receiver must be MP-IDs of 13 digits")
    if not 0 < len(header.reference) <= 14 or NOT_UNOC.search(header.reference):
        raise EdifactError(12, "UNB needs a reference of 1 to 14 characters of ISO 8859-1")
    if len(header.application) > 14 or NOT_UNOC.search(header.application):
        raise EdifactError(12, "UNB's application reference has at most 14 characters of ISO 8859-1")
    if header.prepared.tzinfo is None or not 2000 <= header.prepared.year < 2100:
        raise EdifactError(12, "UNB's time needs a UTC offset and a year from 2000 to 2099")
    if header.decimal_mark not in (".", ","):
        raise EdifactError(20, "the decimal mark must be a point or a comma")


def _encode(text: str) -> bytes:
    try:
        data = text.encode("latin-1")
        if not (others := data.translate(None, _PLAIN_TEXT)):
            return data
        code = others[0]
    except UnicodeEncodeError as error:
        code = ord(text[error.start])
    raise EdifactError(21, f"a message has the character U+{code:04X}, which ISO 8859-1 (UNOC) lacks")


@lru_cache(maxsize=64)
def unh(identifier: tuple[str, ...]) -> str:
    """Of an interchange's only message. `identifier` is that of the guide in force."""
    return segment("UNH", "1", identifier)


def message_start(identifier: tuple[str, ...], category: str, document: str, at: datetime) -> str:
    """UNH, BGM and the message date."""
    sent = f"{SEGMENT}DTM{ELEMENT}137{COMPONENT}{INSTANT.write(at)}{COMPONENT}303"
    return unh(identifier) + segment("BGM", category, document) + sent


@lru_cache(maxsize=4096)
def parties(sender: str, receiver: str) -> str:
    return "".join(
        segment("NAD", qualifier, (mp_id, "", nad_agency(mp_id)))
        for qualifier, mp_id in (("MS", sender), ("MR", receiver))
    )
