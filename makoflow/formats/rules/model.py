"""One format's MIG and AHB, in the form that every importer produces and the packs store."""

from collections.abc import Iterator
from datetime import date
from functools import cache

from msgspec import Struct

TYPES = (
    "APERAK", "COMDIS", "CONTRL", "IFTSTA", "INSRPT", "INVOIC", "MSCONS", "ORDCHG", "ORDERS", "ORDRSP",
    "PARTIN", "PRICAT", "QUOTES", "REMADV", "REQOTE", "UTILMD", "UTILTS",
)  # fmt: skip
FORMATS = tuple(sorted({*TYPES, "UTILMD Gas", "UTILMD Strom"} - {"UTILMD"}))
"""A format has one MIG and one AHB. UTILMD has a pair for each Sparte."""


class Element(Struct, frozen=True, array_like=True):
    """A simple data element, or one component of a composite."""

    id: str
    name: str
    position: int
    """Of the element in its segment, from 1."""
    component: int
    """From 1, or 0 for a simple element."""
    format: str
    """Such as `an..35` or `n6`."""
    status: str
    """BDEW's: M and R required, N not used, anything else optional."""
    composite_status: str
    """For a simple element, its own status."""
    codes: dict[str, str]
    """With their names. Without codes the value is free."""

    @property
    def required(self) -> bool:
        return self.status in "MR" and self.composite_status in "MR"

    @property
    def unused(self) -> bool:
        return "N" in (self.status, self.composite_status)


class Segment(Struct, array_like=True, eq=False):
    """A line of the MIG. One that opens a group stands for the group too, and holds its other lines."""

    number: int
    tag: str
    name: str
    counter: int
    """Lines with the same counter may come in any order."""
    required: bool
    repeats: int
    elements: list[Element]
    group: str = ""
    group_name: str = ""
    children: list[Segment] = []

    def needs(self, index: int) -> bool:
        """Whether the MIG requires that element, or a composite that has no other in use."""
        element = self.elements[index]
        used = [each for each in self.elements if each.position == element.position and not each.unused]
        return element.required or (element.composite_status in "MR" and used == [element])

    def walk(self) -> Iterator[Segment]:
        yield self
        for child in self.children:
            yield from child.walk()


class Usage(Struct, frozen=True, array_like=True):
    """What an Anwendungsfall says of one line of the MIG."""

    status: list[str]
    """Such as `["Muss [10]", "Kann"]`. For a line that opens a group, the group's."""
    elements: dict[int, list[tuple[str, str]]]
    """By index into `Segment.elements`: a code, or "" for the value as such, and an operand such as `X`."""


class UseCase(Struct, array_like=True, eq=False):
    """An Anwendungsfall."""

    name: str
    lines: dict[int, Usage]
    """By `Segment.number`."""


class Guide(Struct, array_like=True, eq=False):
    root: Segment
    """UNH, whose children are the message's lines without UNT."""
    envelope: Segment | None
    """UNB, where the AHB has rules for it."""
    cases: dict[str, UseCase]
    """By `case_key`."""
    conditions: dict[str, str]
    packages: dict[str, str]
    """Each package's precondition as an expression, by a name such as `4P`."""

    @property
    @cache  # noqa: B019 (guides live as long as their rulebook)
    def identifier(self) -> tuple[str, ...]:
        """UNH's S009, such as `("UTILMD", "D", "11A", "UN", "S2.2")`."""
        return tuple(next(iter(each.codes)) for each in self.root.elements if each.position == 2)

    @property
    def format(self) -> str:
        return format_of(self.identifier[0], self.identifier[4])


class Edition(Struct, frozen=True, kw_only=True):
    """A guide, and where and when it holds."""

    guide: Guide
    ahb: str
    source: str
    """`default` or `xml`."""
    valid_from: date
    valid_until: date | None = None


def format_of(message_type: str, release: str) -> str:
    if message_type != "UTILMD":
        return message_type
    return "UTILMD Gas" if release.startswith("G") else "UTILMD Strom"


def case_key(root: Segment, case: UseCase, pid: str) -> str:
    """The PID. APERAK has none and goes by BGM's code; CONTRL by UCI's action, or `UCM` if it has one."""
    codes = {
        (line.tag, line.elements[index].id): operands[0][0]
        for line in root.walk()
        if line.number in case.lines
        for index, operands in case.lines[line.number].elements.items()
    }
    if "APERAK" in root.elements[1].codes:
        return codes["BGM", "1001"]
    if "CONTRL" in root.elements[1].codes:
        return "UCM" if ("UCM", "0083") in codes else codes["UCI", "0083"]
    return pid
