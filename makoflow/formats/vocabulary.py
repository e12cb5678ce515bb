"""One struct and one layout for all PIDs of a format. The AHB says which fields a PID needs."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache, cached_property

from msgspec import Struct
from msgspec.structs import replace

from makoflow.formats.declaration import Declaration, InvalidMessage, Stamp
from makoflow.formats.findings import Finding
from makoflow.formats.identifiers import nad_agency
from makoflow.formats.layout import Group, Job, Layout
from makoflow.formats.ordering import in_mig_order
from makoflow.formats.reader import Message, Vorgang
from makoflow.formats.rules.model import Guide, Segment
from makoflow.formats.writer import unh

SENDER = "NAD+MS+{$sender}::{$sender_agency}"
RECEIVER = "NAD+MR+{$receiver}::{$receiver_agency}"


class Nachricht(Struct, frozen=True, kw_only=True):
    """What every vocabulary's struct has. Whatever of it is None is filled in when the message is sent."""

    pid: int | None = None
    kategorie: str | None = None
    """BGM's code. It is needed only where the AHB allows the PID more than one."""
    nummer: str | None = None
    """What an answer quotes: the Vorgang's number where there is one, else BGM's."""
    datum: datetime | None = None
    """DTM+137."""


class Vocabulary[N: Nachricht]:
    """`layout` runs from BGM to the message's end, with one Vorgang. `vocabulary[pid]` declares a PID.

    Besides fields, it may name `{$number}`, our own number, and use `SENDER` and `RECEIVER`. `rules` yields
    what the rule packs cannot see.
    """

    def __init__(
        self,
        struct: type[N],
        *,
        format: str,
        layout: Sequence[str | Group],
        rules: Callable[[N], Iterable[Finding]] | None = None,
    ) -> None:
        self.struct = struct
        self.format = format
        self.rules = rules
        self.items = layout
        self._declared: dict[int, Declaration[N]] = {}

    @cached_property
    def layout(self) -> Layout:
        layout = Layout(self.items, self.struct)
        layout.check_complete()
        return layout

    def __getitem__(self, pid: int) -> Declaration[N]:
        return self._declared.get(pid) or self._declared.setdefault(pid, OnePid(self, pid))

    def field_at(self, place: str) -> str | None:
        """The field to fill for a finding's place, such as `beginn` for `DTM+92`."""
        return self.layout.field_at(place)

    def enveloped_as(self, message: N) -> int | None:
        """The PID whose application reference the message goes out with."""
        return message.pid

    def read(self, text: str, job: Job) -> N:
        message: N = self.layout.read(text, 0, len(text), job)
        return message

    def write(self, message: N, job: Job) -> str:
        return self.layout.write(message, job)


class OnePid[N: Nachricht](Declaration[N]):
    def __init__(self, vocabulary: Vocabulary[N], pid: int) -> None:
        self.struct = vocabulary.struct
        self.pid = pid
        self.name = str(pid)
        self.format = vocabulary.format
        self.type = vocabulary.format.partition(" ")[0]
        self.is_answer = False
        self._rules = vocabulary.rules
        self.vocabulary = vocabulary

    def read_vorgang(self, message: Message, vorgang: Vorgang) -> tuple[N, str | None]:
        read = self.vocabulary.read(message.head + vorgang.text, job := Job([]))
        self._check(read, job)
        return read, None

    def field_at(self, place: str) -> str | None:
        return self.vocabulary.field_at(place)

    def compose(self, message: N, stamp: Stamp, guide: Guide) -> tuple[str, str]:
        if self.name not in guide.cases:
            cause = f"{guide.format} {guide.identifier[4]} has no PID {self.name}"
            raise InvalidMessage(self.name, [Finding("Z31", cause, "RFF+Z13")])
        category = _fixed_codes(guide, self.name)[0]
        message = replace(
            message,
            pid=self.pid,
            kategorie=message.kategorie or category,
            nummer=stamp.number,
            datum=message.datum or stamp.at,
        )
        given: dict[str, str | None] = {
            "$number": stamp.number,
            "$sender": stamp.sender,
            "$sender_agency": nad_agency(stamp.sender),
            "$receiver": stamp.receiver,
            "$receiver_agency": nad_agency(stamp.receiver),
        }
        text = self.vocabulary.write(message, job := Job([], given))
        self._check(message, job)
        text = in_mig_order(text, guide) if self.type == "UTILMD" else text
        enveloped_as = str(self.vocabulary.enveloped_as(message))
        application = _fixed_codes(guide, enveloped_as if enveloped_as in guide.cases else self.name)[1]
        return unh(guide.identifier) + text, application


@cache
def _fixed_codes(guide: Guide, pid: str) -> tuple[str | None, str]:
    """BGM's code if the AHB allows only one, and UNB's application reference."""

    def codes(line: Segment | None, element: str) -> list[str]:
        if not line or not (usage := guide.cases[pid].lines.get(line.number)):
            return []
        listed = (each for index, each in usage.elements.items() if line.elements[index].id == element)
        return [code for operands in listed for code, _ in operands if code]

    categories = codes(next(each for each in guide.root.children if each.tag == "BGM"), "1001")
    return categories[0] if len(categories) == 1 else None, next(iter(codes(guide.envelope, "0026")), "")
