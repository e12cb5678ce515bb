"""The envelope: UNB, the messages and their Vorgänge. Nothing is split before a caller asks for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime

from msgspec import Struct

from makoflow.formats.decoding import after_una, check_strays, decode, plain
from makoflow.formats.syntax import COMPONENT, ELEMENT, SEGMENT, VALUE, EdifactError, Header, error_at
from makoflow.fristen.calendar import berlin_day

MAX_INTERCHANGE_BYTES = 128 * 2**20
MAX_COUNT = 999_999
"""Of segments in a message, and of messages: UNT and UNZ count in six digits."""
HEADER_BYTES = 1024
_MAX_HEAD_CHARACTERS = 8192

OPENERS = {"UTILMD": "IDE", "UTILTS": "IDE", "IFTSTA": "EQD|CNI", "INSRPT": "DOC"}
"""Types that hold many Vorgänge, and the tags that open one. Any other message is one Vorgang."""

_ANY = f"[^{SEGMENT}{ELEMENT}]*"
_PARTY = f"([0-9]{{13}}){COMPONENT}(?:14|500|502)"
_UNB_ELEMENTS = (
    (f"UNO[ABC]{COMPONENT}3", 2, "the character set {!r} is not supported; use UNOC:3"),
    *[(_PARTY, 12, "UNB's sender and receiver must be MP-IDs of 13 digits with 14, 500 or 502")] * 2,
    (f"(?:20|)([0-9]{{6}}){COMPONENT}([0-9]{{4}})", 12, "UNB's date and time must be YYMMDD:HHMM"),
    (r"([\x20-\x7e\xa0-\xff]{1,14})", 12, "UNB needs a reference of 1 to 14 characters"),
)
# An empty alternative is faster than `?`.
_UNB = re.compile(
    f"{SEGMENT}UNB{ELEMENT}{ELEMENT.join(pattern for pattern, _, _ in _UNB_ELEMENTS)}"
    f"(?:{ELEMENT}{_ANY}(?:{ELEMENT}({_ANY})(?:(?:{ELEMENT}{_ANY}){{3}}{ELEMENT}({_ANY})|)[^{SEGMENT}]*|)|)"
    f"(?![^{SEGMENT}])"
)
_UNH = re.compile(
    f"{SEGMENT}UNH{ELEMENT}({VALUE}+){ELEMENT}({VALUE}+){(COMPONENT + VALUE + '*+') * 3}"
    f"{COMPONENT}({VALUE}+)[^{SEGMENT}]*"
    f"(?:{SEGMENT}BGM{ELEMENT}({VALUE}*){_ANY}(?:{ELEMENT}({VALUE}*)|)|)"
)
_LENGTHS = {"UNH reference": 14, "UNH type": 6, "UNH release": 6, "BGM category": 3, "BGM number": 70}
_TRAILER = re.compile(f"{SEGMENT}UN([THZ])(?:{ELEMENT}({VALUE}*)|)(?:{ELEMENT}({VALUE}*)|)[^{SEGMENT}]*")
_OPENER = {kind: re.compile(f"{SEGMENT}(?:{tags})").search for kind, tags in OPENERS.items()}
_NUMBER = re.compile(f"{SEGMENT}(?:CNI|...{ELEMENT}{_ANY}){ELEMENT}({VALUE}{{1,35}})(?!{VALUE})")
_UNZ = f"{SEGMENT}UNZ{ELEMENT}"
_LIST = f"{SEGMENT}IDE{ELEMENT}Z01{ELEMENT}"
_PART = re.compile(f"{SEGMENT}UNH(?:{ELEMENT}[^{SEGMENT}{ELEMENT}]+){{3}}{ELEMENT}({VALUE}{{1,2}})")
_SENT = re.compile(f"{SEGMENT}DTM{ELEMENT}137{COMPONENT}(2[0-9]{{7}})([0-9]{{4}}[+-][0-9]{{2}})")
_PID = re.compile(f"{SEGMENT}RFF{ELEMENT}Z13{COMPONENT}([0-9]{{5}})(?!{VALUE})")


class Vorgang(Struct, frozen=True):
    number: str | None
    pid: int | None
    text: str
    ordinal: int = 1
    offset: int = 0
    """How many segments of earlier Vorgänge lie between the message's head and this one."""


class Message(Struct, frozen=True):
    reference: str
    type: str
    release: str
    category: str
    document: str
    text: str
    """From UNH up to, and without, UNT."""
    head: str
    """What precedes the Vorgänge, in a type that has many."""

    @property
    def day(self) -> date | None:
        """The Berlin date of DTM+137."""
        try:
            if sent := _SENT.search(self.head or self.text):
                return berlin_day(datetime.fromisoformat(f"{sent[1]}T{sent[2]}"))
        except ValueError:
            pass
        return None

    def list_part(self, vorgang: Vorgang) -> str | None:
        """UNH 0070, if the Vorgang is a list that comes in parts."""
        match = _PART.match(self.head) if vorgang.text.startswith(_LIST) else None
        return match[1] if match else None

    def vorgaenge(self) -> Iterator[Vorgang]:
        """A list (IDE+Z01) is one Vorgang with all its entries, which have no PID of their own."""
        text, start = self.text, len(self.head)
        if not start:
            yield Vorgang(None, _pid(text), text)
            return
        next_opener, ordinal, offset = _OPENER[self.type], 1, 0
        while start < len(text):
            if not (number := _NUMBER.match(text, start)):
                cause = f"an {text[start + 1 : start + 4]} of message {self.reference} needs a number"
                raise error_at(
                    text, start, 12, cause + " of 1 to 35 characters", 2 - (text[start + 1] == "C")
                )
            following = not text.startswith(_LIST, start) and next_opener(text, start + 1)
            end = following.start() if following else len(text)
            body = text[start:end]
            yield Vorgang(number[1], _pid(body), body, ordinal, offset)
            if following:
                ordinal, offset = ordinal + 1, offset + body.count(SEGMENT)
            start = end


class Interchange(Struct, frozen=True):
    header: Header
    text: str

    def messages(self) -> Iterator[Message]:
        references: set[str] = set()
        text, reference = self.text, self.header.reference
        start = text.find(SEGMENT, 1)
        while unh := _UNH.match(text, start):
            message, start = _read_message(text, unh)
            if message.reference in references:
                raise error_at(
                    text, unh.start(), 26, f"two messages have the reference {message.reference}", 1
                )
            references.add(message.reference)
            if len(references) > MAX_COUNT:
                raise EdifactError(16, f"the interchange exceeds {MAX_COUNT} messages")
            yield message
            # The usual end, told without a pattern.
            if len(text) - start < 32 and text[start:] == f"{_UNZ}{len(references)}{ELEMENT}{reference}":
                return
        if not 0 < start < len(text):
            raise error_at(SEGMENT + "UNZ", 0, 13, "UNZ is missing; the file is probably cut off")
        unz = _TRAILER.match(text, start)
        if unz and unz[1] == "H":
            raise error_at(text, start, 13, "{} lacks its reference, type or release", 2)
        if not unz or unz[1] != "Z":
            raise error_at(text, start, 15, "{} stands outside a message")
        _check_trailer(unz, len(references), "messages", reference)
        if not references:
            raise error_at(text, start, 32, "the interchange holds no message")
        if unz.end() < len(text):
            raise error_at(text, start, 15, "something follows UNZ; send each interchange by itself")


def read_interchange(data: bytes) -> Interchange:
    """Checks the envelope of all of `data`, so iterating over the result raises nothing."""
    interchange = open_interchange(data)
    for message in interchange.messages():
        for _ in message.vorgaenge():
            pass
    return interchange


def open_interchange(data: bytes) -> Interchange:
    """For one who iterates anyway: a fault of a message's envelope is raised only when it is reached."""
    if len(data) > MAX_INTERCHANGE_BYTES:
        error = EdifactError(39, f"the interchange exceeds {MAX_INTERCHANGE_BYTES // 2**20} MiB")
        with suppress(EdifactError):
            error.header = read_header(data)
        raise error
    rest, service = after_una(data)
    try:
        text = decode(rest, service)
    except EdifactError as error:
        # If UNB is wrong too, that is the likelier cause.
        error.header = read_header(data)
        raise
    return Interchange(_header(text, service), text)


def read_header(data: bytes) -> Header:
    """Reads UNB alone, from the first kilobyte."""
    start, service = after_una(data[:HEADER_BYTES])
    text = plain(start, service)
    return _header(text[: text.find(SEGMENT, 1) + 1] or text[:4], service)


def _header(text: str, service: bytes) -> Header:
    if not (unb := _UNB.match(text)):
        raise _unb_error(text)
    sender, receiver, day, minute, reference, application, test = unb.groups("")
    try:
        prepared = datetime.fromisoformat(f"20{day}T{minute}Z")
    except ValueError:
        raise _addressed(error_at(text, 0, *_UNB_ELEMENTS[3][1:], 4), text) from None
    if test and test != "1":
        raise _addressed(error_at(text, 0, 12, "UNB's test flag must be 1 or empty", 11), text)
    return Header(
        sender=sender,
        receiver=receiver,
        reference=reference,
        prepared=prepared,
        application=application,
        test=bool(test),
        decimal_mark=chr(service[2]),
    )


def _unb_error(text: str) -> EdifactError:
    if text in ("", SEGMENT):
        return EdifactError(13, "the data is empty, or its first kilobyte holds no UNB")
    if not text.startswith("UNB", 1):
        return EdifactError(13, "the data does not start with UNA or UNB; is it EDIFACT in ISO 8859-1?")
    unb = text[1:HEADER_BYTES].partition(SEGMENT)[0]
    check_strays(SEGMENT + unb)
    given = unb.split(ELEMENT)[1:]
    for position, (value, (pattern, contrl, cause)) in enumerate(zip(given, _UNB_ELEMENTS, strict=False), 1):
        if len(given) >= len(_UNB_ELEMENTS) and not re.fullmatch(pattern, value):
            cause = cause.format(value[:8].replace(COMPONENT, ":"))
            return _addressed(error_at(text, 0, contrl, cause, position), text)
    return EdifactError(13, "UNB is incomplete, or its separators are not those of UNA (by default :+')")


def _addressed(error: EdifactError, text: str) -> EdifactError:
    party = f"{ELEMENT}([0-9]{{13}})(?!{VALUE}){_ANY}"
    pattern = (
        f"{SEGMENT}UNB{ELEMENT}{_ANY}{party}{party}{ELEMENT}{_ANY}{ELEMENT}{_UNB_ELEMENTS[4][0]}(?!{VALUE})"
    )
    if unb := re.match(pattern, text):
        unknown = datetime(2000, 1, 1, tzinfo=UTC)
        error.header = Header(sender=unb[1], receiver=unb[2], reference=unb[3], prepared=unknown)
    return error


def _read_message(text: str, unh: re.Match[str]) -> tuple[Message, int]:
    start = unh.start()
    reference, kind, release, category, document = values = unh.groups("")
    if len(reference) > 14 or len(kind) > 6 or len(release) > 6 or len(category) > 3 or len(document) > 70:
        for group, (name, length) in enumerate(_LENGTHS.items(), 1):
            if len(values[group - 1]) > length:
                cause = f"the {name} of message {reference[:14]} exceeds {length} characters"
                raise error_at(text, unh.start(group), 39, cause)
    unt = _TRAILER.search(text, unh.end())
    if not unt or unt[1] != "T":
        cause = f"message {reference} has no UNT; the file is probably cut off"
        raise error_at(text[start : unh.end()] + SEGMENT + "UNT", len(unh[0]), 13, cause)
    end, after = unt.span()
    if (count := text.count(SEGMENT, start, after)) > MAX_COUNT:
        raise error_at(text, end, 39, f"message {reference} exceeds {MAX_COUNT} segments", 1)
    if unt[3] != reference or unt[2] != str(count):
        _check_trailer(unt, count, "segments", reference)
    head = ""
    if kind in _OPENER:
        if not (opener := _OPENER[kind](text, start, end)):
            raise error_at(text, end - 1, 13, f"message {reference} has no Vorgang ({OPENERS[kind]})", 0)
        if len(head := text[start : opener.start()]) > _MAX_HEAD_CHARACTERS:
            raise error_at(text, start, 39, f"message {reference} has over 8 KiB before its first Vorgang")
    return Message(reference, kind, release, category, document, text[start:end], head), after


def _check_trailer(trailer: re.Match[str], count: int, counted: str, reference: str) -> None:
    letter, stated, quoted = trailer.groups("")
    if stated.lstrip("0") != str(count).lstrip("0"):
        cause = f"UN{letter} of {reference} counts {stated[:10]!r} {counted}, but there are {count}"
        raise error_at(trailer.string, trailer.start(), 29, cause, 1)
    if quoted != reference:
        cause = f"UN{letter} quotes {quoted[:20]!r} instead of the reference {reference}"
        raise error_at(trailer.string, trailer.start(), 28, cause, 2)


def _pid(text: str) -> int | None:
    return int(match[1]) if (match := _PID.search(text)) else None


def pids_in(text: str) -> list[int]:
    return [int(pid) for pid in dict.fromkeys(_PID.findall(text))]
