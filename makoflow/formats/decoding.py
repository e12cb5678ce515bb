"""Bytes to plain text. Every pass over the input is a `bytes` method or a regular expression."""

import re
from codecs import BOM_UTF8
from functools import lru_cache

from makoflow.formats.findings import Finding
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, EdifactError, error_at

MAX_SEGMENT_CHARACTERS = 8192
DEFAULT_SERVICE = b":+.? '"
_SLICE_BYTES = 2**20

_BLANK = b" \t\r\n"
_AT_THE_END = _BLANK + b"\x1a"
_STAND_INS = b"\x01\x02\x03\x04"
_SEPARATORS = (COMPONENT + ELEMENT + SEGMENT).encode()
_STRAYS = (
    ("\0", 22, "a release character before an ordinary character"),
    ("\n", 21, "a line break"),
    ("\r", 21, "a line break"),
    ("\t", 21, "a tab"),
)
_ASCII = bytes(range(0x20, 0x7F))
_ALSO_ALLOWED = bytes(range(0xA0, 0x100)) + _BLANK
_LAYOUT = re.compile(f"{SEGMENT}[ \t\r\n]+")
_BAD_TAG = re.compile(f"{SEGMENT}(?![A-Z][A-Z][A-Z][{SEGMENT}{ELEMENT}]|\\Z)")
_UTF_8 = re.compile(rb"[\xc2-\xc5][\xa0-\xbf]")


def after_una(data: bytes) -> tuple[bytes, bytes]:
    """The data from UNB on, and the six service characters in UNA's order."""
    data = data.removeprefix(BOM_UTF8).lstrip(_BLANK)
    if data[:3] != b"UNA":
        return data, DEFAULT_SERVICE
    if (service := data[3:9]) != DEFAULT_SERVICE:
        used = service[:4] + service[5:]
        if len(set(used)) != 5 or not re.fullmatch(
            rb"[!-/:-@[-`{-~]{2}[.,][ -/:-@[-`{-~][!-/:-@[-`{-~]", used
        ):
            text = "UNA must name five different service characters"
            raise EdifactError(20, text, Finding("20", text, "UNA"))
    return data[9:].lstrip(_BLANK), service


def decode(data: bytes, service: bytes) -> str:
    """Plain text whose characters, tags and segment lengths are sound."""
    data = data.rstrip(_AT_THE_END)
    if others := data.translate(None, _ASCII):
        _check_characters(data, others, service)
    text = _separated(data, service)
    del data
    # Layout after a terminator looks like a bad tag, so a file without any needs only this one search.
    if bad := _BAD_TAG.search(text):
        text = _without_layout(text)
        bad = _BAD_TAG.search(text)
    if others or "\0" in text:
        check_strays(text)
    if text[-1] != SEGMENT:
        raise error_at(
            text, len(text), 13, "the last segment has no terminator; the file is probably cut off"
        )
    if bad:
        raise error_at(text, bad.start(), 12, "{} does not start with a tag")
    if len(text) > MAX_SEGMENT_CHARACTERS:
        _check_lengths(text)
    return text[:-1]


def plain(data: bytes, service: bytes) -> str:
    """Unchecked. A release character that releases nothing comes out as NUL."""
    return _without_layout(_separated(data, service))


def check_strays(text: str) -> None:
    for stray, contrl, name in _STRAYS:
        if (position := text.find(stray)) >= 0:
            raise error_at(text, position, contrl, "{} contains " + name)


def _separated(data: bytes, service: bytes) -> str:
    release, released, table = _translation(service)
    if release and release in data:
        # Most files release nothing but the plus of a time zone.
        if release in (quick := data.replace(*released[2])):
            del quick
            for sequence, stand_in in released:
                data = data.replace(sequence, stand_in)
        else:
            data = quick
    return SEGMENT + data.translate(table).decode("latin-1")


@lru_cache(maxsize=16)
def _translation(service: bytes) -> tuple[bytes, list[tuple[bytes, bytes]], bytes]:
    separators, release = service[:2] + service[5:], service[3:4].strip()
    if not release:
        return release, [], bytes.maketrans(separators, _SEPARATORS)
    special = release + separators
    released = [(release + special[each : each + 1], _STAND_INS[each : each + 1]) for each in range(4)]
    return (
        release,
        released,
        bytes.maketrans(separators + _STAND_INS + release, _SEPARATORS + special + b"\0"),
    )


def _without_layout(text: str) -> str:
    # In slices, because `sub` holds an object per match, which is many times the size of a segment.
    parts, start = [], 0
    while start < len(text):
        end = text.find(SEGMENT, start + _SLICE_BYTES)
        end = len(text) if end < 0 else end
        part = text[start:end].replace(SEGMENT + "\r\n", SEGMENT).replace(SEGMENT + "\n", SEGMENT)
        parts.append(_LAYOUT.sub(SEGMENT, part))
        start = end
    return "".join(parts)


def _check_characters(data: bytes, unusual: bytes, service: bytes) -> None:
    others = unusual.translate(None, _ALSO_ALLOWED)
    # ISO 8859-1 decodes anything, so UTF-8 would pass as garbled names. One suspicious pair proves
    # nothing: it is also valid ISO 8859-1, which any real umlaut in the file then shows.
    if (others or _UTF_8.search(unusual)) and not unusual.isascii() and _is_utf_8(data):
        first = next(re.finditer(rb"[\x80-\xff]", data)).start()
        cause = "the text is UTF-8, but UNOC means ISO 8859-1; save the file as ISO 8859-1"
    elif others:
        first = data.index(others[0])
        cause = f"{{}} has the byte 0x{others[0]:02X}, no character of ISO 8859-1 (UNOC)"
    else:
        return
    before = plain(data[:first], service)
    raise error_at(before, len(before), 21, cause)


def _is_utf_8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _check_lengths(text: str) -> None:
    start = 0
    while start < len(text) - 1:
        if (end := text.rfind(SEGMENT, start + 1, start + MAX_SEGMENT_CHARACTERS + 2)) < 0:
            raise error_at(text, start, 16, f"{{}} exceeds {MAX_SEGMENT_CHARACTERS} characters")
        start = end
