"""Bytes to plain text, and the syntax of the envelope.

The passes over the whole input are `bytes` methods and regular expressions. Python runs once per
message and Vorgang, never per segment, and nothing is split before a caller asks for it.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec import Struct

from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE, EdifactError, Header, segments

MAX_INTERCHANGE_BYTES = 128 * 2**20
HEADER_BYTES = 1024
_MAX_HEAD_CHARACTERS = 8192
_SLICE_BYTES = 2**20

_BLANK = b" \t\r\n"
_END_OF_FILE = b"\x1a"
_ALLOWED = bytes([*range(0x20, 0x7F), *range(0xA0, 0x100)]) + _BLANK
_STAND_INS = b"\x01\x02\x03\x04"
_SEPARATORS = (COMPONENT + ELEMENT + SEGMENT).encode()
_STRAYS = (
    ("\0", 22, "a release character before an ordinary character"),
    ("\n", 21, "a line break"),
    ("\r", 21, "a line break"),
    ("\t", 21, "a tab"),
)
_LAYOUT = re.compile(f"{SEGMENT}[ \t\r\n]+".encode())
_BAD_TAG = re.compile(f"{SEGMENT}(?![A-Z]{{3}}(?:[{ELEMENT}{SEGMENT}]|$))")
_UNH = re.compile(
    f"{SEGMENT}UNH{ELEMENT}({VALUE}+){ELEMENT}({VALUE}+)(?:{COMPONENT}{VALUE}*){{3}}"
    f"{COMPONENT}({VALUE}+)[^{SEGMENT}]*"
    f"(?:{SEGMENT}BGM{ELEMENT}({VALUE}*)[^{SEGMENT}{ELEMENT}]*(?:{ELEMENT}({VALUE}*))?)?"
)
_LENGTHS = {"UNH reference": 14, "UNH type": 6, "UNH release": 6, "BGM category": 3, "BGM number": 70}
_UTF_8 = re.compile(rb"[\xc2-\xc5][\xa0-\xbf]")
_TRAILER = re.compile(f"{SEGMENT}(UN[THZ])(?:{ELEMENT}({VALUE}*))?(?:{ELEMENT}({VALUE}*))?")
_IDE = re.compile(f"{SEGMENT}IDE{ELEMENT}{VALUE}+{ELEMENT}({VALUE}{{1,35}})(?!{VALUE})")
_PID = re.compile(f"{SEGMENT}RFF{ELEMENT}Z13{COMPONENT}([0-9]{{5}})(?!{VALUE})")

VORGANG_TYPES = ("UTILMD", "UTILTS")
"""Message types that hold many Vorgänge, each from its IDE. Any other message is one Vorgang."""


class Vorgang(Struct, frozen=True):
    number: str | None
    pid: int | None
    text: str


class Message(Struct, frozen=True):
    reference: str
    type: str
    release: str
    category: str
    document: str
    text: str
    """From UNH up to, and without, UNT."""

    @property
    def head(self) -> str:
        """What precedes the Vorgänge."""
        return self.text[: self.text.find(SEGMENT + "IDE")] if self.type in VORGANG_TYPES else ""

    def vorgaenge(self) -> Iterator[Vorgang]:
        if self.type not in VORGANG_TYPES:
            yield Vorgang(None, _pid(self.text), self.text)
            return
        start = self.text.find(SEGMENT + "IDE")
        if start < 0:
            raise EdifactError(13, f"message {self.reference} has no Vorgang (IDE)")
        if start > _MAX_HEAD_CHARACTERS:
            raise EdifactError(39, f"message {self.reference} has over 8 KiB before its first Vorgang")
        while start >= 0:
            end = self.text.find(SEGMENT + "IDE", start + 1)
            text = self.text[start:end] if end >= 0 else self.text[start:]
            if not (ide := _IDE.match(text)):
                raise EdifactError(
                    12, f"an IDE of message {self.reference} needs a number of 1 to 35 characters"
                )
            yield Vorgang(ide[1], _pid(text), text)
            start = end


class Interchange(Struct, frozen=True):
    header: Header
    text: str

    def messages(self) -> Iterator[Message]:
        text, count = self.text, 0
        start = text.find(SEGMENT, 1)
        while start >= 0 and text.startswith("UNH", start + 1):
            message, start = _read_message(text, start)
            count += 1
            yield message
        if start < 0:
            raise EdifactError(13, "UNZ is missing; the file is probably cut off")
        unz = _TRAILER.match(text, start)
        if not unz or unz[1] != "UNZ":
            raise EdifactError(15, f"{_place(text, start)} stands outside a message")
        _check_trailer(unz, count, "messages", self.header.reference)
        if not count:
            raise EdifactError(32, "the interchange holds no message")
        if text.find(SEGMENT, start + 1) >= 0:
            raise EdifactError(15, "something follows UNZ; send each interchange by itself")


def read_interchange(data: bytes) -> Interchange:
    """Checks the syntax of all of `data`, so iterating over the result raises nothing."""
    if len(data) > MAX_INTERCHANGE_BYTES:
        raise EdifactError(39, f"the interchange exceeds {MAX_INTERCHANGE_BYTES // 2**20} MiB")
    header = read_header(data)
    data, service = _after_una(data.rstrip(_BLANK + _END_OF_FILE))
    _check_characters(data, service)
    text = _plain(data, service)
    _check_strays(text)
    if not text.endswith(SEGMENT):
        raise EdifactError(13, "the last segment has no terminator; the file is probably cut off")
    text = text[:-1]
    if bad := _BAD_TAG.search(text):
        raise EdifactError(12, f"segment {text.count(SEGMENT, 0, bad.end())} does not start with a tag")
    interchange = Interchange(header, text)
    for message in interchange.messages():
        for _ in message.vorgaenge():
            pass
    return interchange


def read_header(data: bytes) -> Header:
    """Reads UNB alone, from the first kilobyte."""
    start, service = _after_una(data[:HEADER_BYTES])
    if not start:
        raise EdifactError(13, "the data is empty, or its first kilobyte holds no UNB")
    if not start.startswith(b"UNB"):
        raise EdifactError(13, "the data does not start with UNA or UNB; is it EDIFACT in ISO 8859-1?")
    text = _plain(start, service)
    text = text[: text.find(SEGMENT, 1) + 1]
    _check_strays(text)
    unb = segments(text)[0] if text else []
    if len(unb) < 6:
        raise EdifactError(13, "UNB is incomplete, or its separators are not those of UNA (by default :+')")
    if unb[1][0] not in ("UNOA", "UNOB", "UNOC"):
        raise EdifactError(2, f"the character set {unb[1][0][:8]!r} is not supported; use UNOC")
    sender, receiver, reference = unb[2][0], unb[3][0], unb[5][0]
    if not re.fullmatch("[0-9]{13}:[0-9]{13}", f"{sender}:{receiver}"):
        raise EdifactError(12, "UNB's sender and receiver must be MP-IDs of 13 digits")
    if not re.fullmatch(r"[\x20-\x7e\xa0-\xff]{1,14}", reference):
        raise EdifactError(12, "UNB needs a reference of 1 to 14 characters")
    return Header(
        sender=sender,
        receiver=receiver,
        reference=reference,
        prepared=_prepared(":".join(unb[4])),
        test=unb[11:12] == [["1"]],
        decimal_mark=chr(service[2]),
    )


def _prepared(text: str) -> datetime:
    try:
        if match := re.fullmatch("(?:20)?([0-9]{6}):([0-9]{4})", text):
            return datetime.fromisoformat(f"20{match[1]}T{match[2]}").replace(tzinfo=UTC)
    except ValueError:
        pass
    raise EdifactError(12, "UNB's date and time must be YYMMDD:HHMM")


def _after_una(data: bytes) -> tuple[bytes, bytes]:
    """The data from UNB on, and the six service characters in UNA's order."""
    data = data.removeprefix(BOM_UTF8).lstrip(_BLANK)
    if not data.startswith(b"UNA"):
        return data, b":+.? '"
    service = data[3:9]
    used = service[:4] + service[5:]
    if len(set(used)) != 5 or not re.fullmatch(rb"[!-/:-@[-`{-~]{2}[.,][ -/:-@[-`{-~][!-/:-@[-`{-~]", used):
        raise EdifactError(20, "UNA must name five different service characters")
    return data[9:].lstrip(_BLANK), service


def _check_characters(data: bytes, service: bytes) -> None:
    others = data.translate(None, _ALLOWED)
    # ISO 8859-1 decodes anything, so UTF-8 would pass as garbled names. One suspicious pair proves
    # nothing: it is also valid ISO 8859-1, which any real umlaut in the file then shows.
    if not data.isascii() and (others or _UTF_8.search(data)) and _is_utf_8(data):
        raise EdifactError(21, "the text is UTF-8, but UNOC means ISO 8859-1; save the file as ISO 8859-1")
    if others:
        before = _plain(data[: data.index(others[0])], service)
        place = _place(before, len(before))
        raise EdifactError(21, f"{place} has the byte 0x{others[0]:02X}, no character of ISO 8859-1 (UNOC)")


def _is_utf_8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _check_strays(text: str) -> None:
    for stray, contrl, name in _STRAYS:
        if (position := text.find(stray)) >= 0:
            raise EdifactError(contrl, f"{_place(text, position)} contains {name}")


def _plain(data: bytes, service: bytes) -> str:
    """A release character that releases nothing comes out as NUL."""
    separators, release = service[:2] + service[5:], service[3:4].strip()
    source, target = separators, _SEPARATORS
    if release and release in data:
        released = release + separators
        for character, stand_in in zip(released, _STAND_INS, strict=True):
            data = data.replace(release + bytes([character]), bytes([stand_in]))
        source, target = source + _STAND_INS + release, target + released + b"\0"
    data = data.translate(bytes.maketrans(source, target))
    # In slices, because `sub` holds an object per match, which is many times the size of a segment.
    parts, start, terminator = [SEGMENT], 0, SEGMENT.encode()
    while start < len(data):
        end = data.find(terminator, start + _SLICE_BYTES)
        end = len(data) if end < 0 else end
        parts.append(_LAYOUT.sub(terminator, data[start:end]).decode("latin-1"))
        start = end
    del data
    return "".join(parts)


def _read_message(text: str, start: int) -> tuple[Message, int]:
    if not (unh := _UNH.match(text, start)):
        raise EdifactError(13, f"{_place(text, start)} lacks its reference, type or release")
    reference, kind, release, category, document = values = unh.groups("")
    for value, (name, length) in zip(values, _LENGTHS.items(), strict=True):
        if len(value) > length:
            raise EdifactError(39, f"the {name} of message {reference[:14]} exceeds {length} characters")
    unt = _TRAILER.search(text, unh.end())
    if not unt or unt[1] != "UNT":
        raise EdifactError(13, f"message {reference} has no UNT; the file is probably cut off")
    _check_trailer(unt, text.count(SEGMENT, start, unt.end()), "segments", reference)
    message = Message(reference, kind, release, category, document, text[start : unt.start()])
    return message, text.find(SEGMENT, unt.end())


def _check_trailer(trailer: re.Match[str], count: int, counted: str, reference: str) -> None:
    tag, stated, quoted = trailer.groups("")
    if stated.lstrip("0") != str(count).lstrip("0"):
        raise EdifactError(
            29, f"{tag} of {reference} counts {stated[:10]!r} {counted}, but there are {count}"
        )
    if quoted != reference:
        raise EdifactError(28, f"{tag} quotes {quoted[:20]!r} instead of the reference {reference}")


def _pid(text: str) -> int | None:
    return int(match[1]) if (match := _PID.search(text)) else None


def _place(text: str, position: int) -> str:
    start = text.rfind(SEGMENT, 0, position + 1)
    tag = re.sub("[^A-Z]", "", text[start + 1 : start + 4])
    return f"segment {text.count(SEGMENT, 0, start + 1)}" + (f" ({tag})" if len(tag) == 3 else "")
