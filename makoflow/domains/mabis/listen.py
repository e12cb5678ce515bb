"""Shape H: the kinds of list, and what their two sides share."""

from collections.abc import Mapping
from datetime import date, datetime

from msgspec import Struct
from msgspec.structs import replace

from makoflow.domains.shapes.versions import version_at
from makoflow.errors import Refusal
from makoflow.formats.messages import Liste

LIST = "liste"
"""The kind of stream in which the parts of a long list meet."""
PART = 5_000
"""The most entries in one call, and in one message of ours."""
MOST_PARTS = 99


class KindOfList(Struct, frozen=True):
    name: str
    senders: str
    receivers: str
    pid: int
    answer: int | None = None
    trees: Mapping[str, tuple[str, str]] = {}
    """By the sender's role: the answer's tree for a single request, and for a subscription."""
    has_parts: bool = False

    @property
    def sender(self) -> str:
        return f"{self.name}-sender"

    @property
    def receiver(self) -> str:
        return f"{self.name}-receiver"


KINDS_OF_LIST = {
    each.pid: each
    for each in (
        KindOfList(
            "lf-clearingliste",
            "NB ÜNB",
            "LF",
            55065,
            55066,
            {"NB": ("E_0047", "E_0049"), "ÜNB": ("E_0014", "E_0004")},
            has_parts=True,
        ),
        KindOfList(
            "bg-clearingliste", "ÜNB", "NB", 55195, 55196, {"ÜNB": ("E_0017", "E_0052")}, has_parts=True
        ),
        KindOfList("lf-aacl", "NB", "LF", 55201, 55202, {"NB": ("E_0097", "E_0096")}),
        KindOfList("dzue-liste", "ÜNB", "NB", 55223, 55224, {"ÜNB": ("E_0070", "E_0070")}, has_parts=True),
        KindOfList("bk-zuordnungsliste", "NB ÜNB", "BKV", 55067),
        KindOfList("clearingliste-dzr", "BIKO", "NB ÜNB", 55069),
        KindOfList("clearingliste-bas", "BIKO", "BKV", 55070),
        KindOfList("profildefinitionen", "NB", "LF MSB", 55073),
    )
}


class Parts(Struct, frozen=True):
    """Which parts of a list or an answer have been exchanged."""

    seen: tuple[int, ...] = ()
    last: int | None = None

    def after(self, message: Liste) -> Parts:
        teil = message.teil or 1
        is_last = not message.liste or message.teil_art == "F"
        return Parts(tuple(sorted({*self.seen, teil})), teil if is_last else self.last)

    @property
    def are_complete(self) -> bool:
        return bool(self.last) and self.seen == tuple(range(1, (self.last or 0) + 1))


def list_reference(part: Liste) -> str:
    """Of the stream in which it meets the others. A sender may use one UNH 0068 for several lists."""
    version = version_at(part.version) if part.version else None
    key = part.pid, part.zaehlpunkt, f"{part.monat:%Y-%m}" if part.monat else None, version, part.liste
    return "_".join(str(each) for each in key if each)


def as_part(message: Liste, liste: str, teil: int, *, more: bool) -> Liste:
    """One that is the whole list names no part."""
    if teil > MOST_PARTS or (more and teil == MOST_PARTS):
        raise Refusal("body_invalid", f"a list has at most {MOST_PARTS} parts")
    if teil == 1 and not more:
        return message
    return replace(message, liste=liste, teil=teil, teil_art="C" if teil == 1 else None if more else "F")


def check_size(count: int) -> None:
    if count > PART:
        raise Refusal(
            "body_invalid", f"a call takes {PART} entries; give the others in further calls, with `more`"
        )


class Listed(Struct, frozen=True, kw_only=True):
    """Tells the process of a request that its list has been exchanged."""

    process: str
    monat: date | None
    zaehlpunkt: str | None
    version: datetime | None

    @classmethod
    def of(cls, head: Liste, process: str) -> Listed:
        return cls(process=process, monat=head.monat, zaehlpunkt=head.zaehlpunkt, version=head.version)


class Ordered(Struct, frozen=True, kw_only=True):
    """That process's reply."""

    once: bool
    mismatch: str | None = None
    """The code with which a list is refused that is not the one asked for."""
