"""CONTRL: whether an interchange's syntax is sound. It has no BGM and no PID.

An error stands at one of four levels: the envelope (UCI), UNH or UNT (UCM), a segment (UCS) or an
element (UCD). Each level allows only some codes, and a higher one excludes those below it.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from makoflow.formats.decoding import after_una, plain
from makoflow.formats.dvgw.cases import FORMAT_OF
from makoflow.formats.findings import Finding
from makoflow.formats.identifiers import unb_qualifier
from makoflow.formats.reader import HEADER_BYTES, MAX_COUNT
from makoflow.formats.rules.model import TYPES
from makoflow.formats.syntax import ELEMENT, SEGMENT, VALUE, Header, segment, segments
from makoflow.formats.values import quotable

NAME = "CONTRL"
ACCEPTED, REFUSED = "7", "4"
MAX_SEGMENTS, MAX_ELEMENTS = 999, 99
"""Of UCS under one UCM, and of UCD under one UCS."""

_MEANINGS = {
    "2": "the syntax version or character set is not supported",
    "7": "the interchange is addressed to somebody else",
    "12": "a value is invalid",
    "13": "something required is missing",
    "15": "a segment is not allowed at its position",
    "16": "there are too many elements or components",
    "19": "the decimal mark is not the one announced",
    "20": "UNA names an unusable service character",
    "21": "a character is outside the character set",
    "22": "a service character is misused",
    "23": "the receiver does not know the sender",
    "25": "test interchanges are not accepted",
    "26": "the reference was already used",
    "28": "the closing reference differs from the opening one",
    "29": "the count is wrong",
    "32": "the interchange holds no message",
    "35": "a segment repeats too often",
    "36": "a segment group repeats too often",
    "37": "a value has the wrong kind of characters",
    "38": "a digit is missing before the decimal mark",
    "39": "a value is too long",
    "40": "a value is too short",
}


class _Level(Struct, frozen=True):
    allowed: Sequence[int]
    nearest: dict[int, int]
    otherwise: int = 12

    def code(self, finding: Finding) -> str:
        code = int(finding.code)
        return str(code if code in self.allowed else self.nearest.get(code, self.otherwise))


_UCI = _Level((2, 7, 12, 13, 16, 20, 21, 23, 25, 26, 28, 29, 32), {15: 16, 22: 21, 35: 16, 36: 16})
_UCM = _Level((12, 13, 16, 21, 22, 26, 28, 29, 39), {35: 16, 36: 16})
_UCS = _Level((13, 15, 16, 22, 35, 36), {21: 22, 39: 16}, otherwise=15)
_UCD = _Level((12, 13, 16, 19, 21, 22, 37, 38, 39, 40), {})

_FIRST_TYPE = re.compile(
    f"{SEGMENT}UNH{ELEMENT}[^{SEGMENT}{ELEMENT}]*{ELEMENT}({VALUE}*+)[^{SEGMENT}]*+"
    f"(?:{SEGMENT}BGM{ELEMENT}({VALUE}*+)|)"
)
_MAX_POSITION = 999
_MAX_REASONS = 20


class Contrl(Struct, frozen=True):
    interchange: str
    reason: str | None
    """None if the interchange was accepted."""
    is_duplicate: bool = False


def first_type(data: bytes) -> str:
    """The type of the first message, however faulty the rest. It decides whether a CONTRL is owed."""
    text = plain(*after_una(data[: 2 * HEADER_BYTES]))
    if f"{SEGMENT}UCI{ELEMENT}" in text:
        return NAME
    if not (match := _FIRST_TYPE.search(text)):
        return ""
    return FORMAT_OF[match[2]].name if match[2] in FORMAT_OF else match[1]


def write_contrl(header: Header, findings: Sequence[Finding]) -> str:
    """What follows UNH in the answer to `header`'s interchange. Without findings it is positive."""
    if not findings:
        return _uci(header, ACCEPTED)
    by_message: dict[tuple[str, ...], list[Finding]] = {}
    for finding in findings:
        if finding.message is None:
            tag = finding.place[:3] if finding.place[:3] in ("UNA", "UNB", "UNZ") else None
            # What is in no message and no service segment stands where UNH or UNZ should.
            return _uci(header, REFUSED, _UCI.code(finding), tag or "UNZ", _position(finding) if tag else ())
        if message := _quoted_message(finding):
            by_message.setdefault(message, []).append(finding)
    if not by_message:
        # UCM cannot name a message of an unknown type, and UCI must name a service segment.
        return _uci(header, REFUSED, _UCI.code(findings[0]), "UNB")
    return _uci(header, REFUSED) + "".join([_ucm(*each) for each in by_message.items()])


def _uci(header: Header, action: str, *error: str | tuple[str, ...]) -> str:
    parties = [(mp_id, unb_qualifier(mp_id)) for mp_id in (header.sender, header.receiver)]
    return segment("UCI", quotable(header.reference, 14), *parties, action, *error)


def _quoted_message(finding: Finding) -> tuple[str, ...] | None:
    """UNH's reference and S009 as far as UCM can carry them, since they may be what is wrong."""
    kind, _, directory, _, release, *_ = [*(finding.identifier or "").split(":"), "", "", "", ""]
    if kind not in TYPES or kind == NAME:
        return None
    reference = quotable(finding.message or "?", 14)
    return reference, kind, "D", quotable(directory or "?", 3), "UN", quotable(release or "?", 6)


def _ucm(message: tuple[str, ...], findings: Sequence[Finding]) -> str:
    start = ("UCM", message[0], message[1:], REFUSED)
    for finding in findings:
        if (tag := finding.place[:3]) in ("UNH", "UNT"):
            return segment(*start, _UCM.code(finding), tag, _position(finding))
    groups: dict[tuple[int, str], dict[str, None]] = {}
    for finding in findings:
        number, position = min(finding.segment or 1, MAX_COUNT), _position(finding)
        elements = groups.setdefault((number, "" if position else _UCS.code(finding)), {})
        if position and len(elements) < MAX_ELEMENTS:
            elements[segment("UCD", _UCD.code(finding), position)] = None
    return segment(*start) + "".join(
        segment("UCS", str(number), code) + "".join(groups[number, code])
        for number, code in sorted(groups)[:MAX_SEGMENTS]
    )


def _position(finding: Finding) -> tuple[str, ...]:
    """ISO 9735 counts the tag as position 1 in 0098, and the first component as 1 in 0104."""
    if not finding.element or finding.element >= _MAX_POSITION:
        return ()
    component = finding.component if finding.component and finding.component <= _MAX_POSITION else ""
    return str(finding.element + 1), str(component)


def read_contrl(text: str) -> Contrl | None:
    """None without a UCI that says yes or no."""
    rows = [[*row, *[[""]] * 7] for row in segments(text)]
    uci = next((row for row in rows if row[0] == ["UCI"]), None)
    if not uci or not uci[1][0] or uci[4][0] not in (ACCEPTED, REFUSED):
        return None
    # A UCM only ever refuses, whatever UCI says.
    if uci[4][0] == ACCEPTED and not any(row[0] == ["UCM"] and row[3][0] == REFUSED for row in rows):
        return Contrl(uci[1][0], None)
    reasons = list(_reasons(rows))
    if len(reasons) > _MAX_REASONS:
        reasons[_MAX_REASONS:] = [f"and {len(reasons) - _MAX_REASONS} more"]
    reason = "; ".join(reasons) or "CONTRL: the interchange was refused without a reason"
    return Contrl(uci[1][0], reason, is_duplicate=uci[5][0] == "26")


def _reasons(rows: Sequence[list[list[str]]]) -> Iterator[str]:
    place = ""
    for row in rows:
        match row:
            case [["UCI"], _, _, _, _, [code, *_], [place, *_], position, *_]:
                pass
            case [["UCM"], _, _, _, [code, *_], [place, *_], position, *_]:
                pass
            case [["UCS"], [number, *_], [code, *_], *_]:
                place, position = f"segment {number}", []
            case [["UCD"], [code, *_], position, *_]:
                pass
            case _:
                continue
        if code:
            where = ", ".join(filter(None, [place, *_in_words(position)]))
            meaning = _MEANINGS.get(code, "an error that we have no words for")
            yield f"CONTRL {code}: {meaning}" + (where and f" ({where})")


def _in_words(position: Sequence[str]) -> Iterator[str]:
    """Elements are counted from the first after the tag, as in our findings."""
    element, component, *_ = [*position, "", ""]
    if re.fullmatch("[0-9]{1,3}", element) and int(element) > 1:
        yield f"element {int(element) - 1}"
        yield component and f"component {component}"
