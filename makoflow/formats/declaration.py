"""A message, declared once for reading and writing."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from makoflow.errors import Refusal, SetupError
from makoflow.formats.findings import Finding
from makoflow.formats.layout import REQUEST, Group, Job, Layout
from makoflow.formats.reader import OPENERS, Message, Vorgang
from makoflow.formats.rules.model import TYPES, Guide
from makoflow.formats.syntax import ELEMENT, SEGMENT
from makoflow.formats.values import BadValue, Text
from makoflow.formats.writer import message_start, parties
from makoflow.fristen import Sparte

_NUMBER = Text(35)


class InvalidMessage(Refusal):
    def __init__(self, name: str, findings: list[Finding], code: str = "message_invalid") -> None:
        super().__init__(code, f"{name}: {causes(findings)}")
        self.findings = findings


def causes(findings: Sequence[Finding]) -> str:
    """The first few in words, each with its segment and the rule that it breaks."""
    return "; ".join(
        finding.text
        + ("" if finding.place in finding.text else f" ({finding.place})")
        + (f" [rule: {finding.rule[:300]}]" if finding.rule else "")
        for finding in findings[:10]
    )


class Stamp(Struct, frozen=True):
    """What the machinery adds to a message when it is staged."""

    sender: str
    receiver: str
    at: datetime
    number: str
    request: str | None = None


class Declaration[M: Struct]:
    """`head` stands before the NAD segments of sender and receiver, `body` after them.

    UNH, BGM, DTM+137, those NAD segments and a Vorgang's IDE are the machinery's and appear in
    neither. `rules` yields what neither the fields' forms nor the rule packs can see. `found_by` names the
    field by whose value the process has claimed this message, for one that quotes no `{$request}`.
    `application` is UNB's 0026, which MSCONS needs.
    """

    has_parts = False
    """Whether each of its `parts` goes to a process of its own."""

    def __init__(
        self,
        struct: type[M],
        *,
        pid: int | None,
        type: str,
        category: str,
        body: Sequence[str | Group],
        head: Sequence[str | Group] = (),
        sparte: Sparte = "strom",
        rules: Callable[[M], Iterable[Finding]] | None = None,
        found_by: str | None = None,
        application: str = "",
    ) -> None:
        if type not in TYPES:
            raise SetupError("layout_invalid", f"{type!r} is none of the types {', '.join(TYPES)}")
        if found_by and not hasattr(struct, found_by):
            raise SetupError("layout_invalid", f"found_by names {found_by}, which is no field")
        self.struct = struct
        self.pid = pid
        self.type = type
        self.category = category
        self.sparte = sparte
        self.found_by = found_by
        self.application = application
        self.name = str(pid) if pid else f"{type} {category}"
        self.format = f"{type} {sparte.title()}" if type == "UTILMD" else type
        self._rules = rules
        self._layout = Layout([*head, *body], struct)
        self._layout.check_complete()
        self._head, self._body = self._layout.nodes[: len(head)], self._layout.nodes[len(head) :]
        self.is_answer = REQUEST in self._layout.names

    @property
    def carrier(self) -> str:
        """The type in UNH."""
        return self.type

    def parts(self, message: M) -> Sequence[M]:
        return [message]

    def read(self, text: str) -> tuple[M, str | None]:
        """The typed message in a Vorgang's plain text, and the number of the request that it answers."""
        job = Job([])
        message = self._layout.read(text, 0, len(text), job)
        self._check(message, job)
        return message, job.given.get(REQUEST)

    def read_vorgang(self, message: Message, vorgang: Vorgang) -> tuple[M, str | None]:
        return self.read(vorgang.text)

    def write(self, message: M, number: str = "", request: str | None = None) -> tuple[str, str]:
        """Head and body as plain text. `number` is our own number for the Vorgang."""
        job = Job([], {REQUEST: request})
        head = "".join([node.write(message, job) for node in self._head])
        body = "".join([node.write(message, job) for node in self._body])
        if OPENERS.get(self.type) == "IDE":
            try:
                body = f"{SEGMENT}IDE{ELEMENT}24{ELEMENT}{_NUMBER.write(number)}{body}"
            except BadValue as error:
                job.findings.append(Finding(error.code, f"the Vorgang's number {error}", "IDE+24"))
        self._check(message, job)
        return head, body

    def compose(self, message: M, stamp: Stamp, guide: Guide) -> tuple[str, str]:
        """The plain text from UNH on, and UNB's application reference."""
        head, body = self.write(message, stamp.number, stamp.request)
        start = message_start(guide.identifier, self.category, stamp.number, stamp.at)
        return start + head + parties(stamp.sender, stamp.receiver) + body, self.application

    def field_at(self, place: str) -> str | None:
        """The field to fill for a finding's place."""
        return self._layout.field_at(place)

    def _check(self, message: Any, job: Job) -> None:
        if self._rules and not job.findings:
            job.findings.extend(self._rules(message))
        if job.findings:
            raise InvalidMessage(self.name, job.findings)
