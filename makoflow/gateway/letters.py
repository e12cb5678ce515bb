"""The open dead letters, as each tenant may see them, and orders about them."""

from collections.abc import Sequence
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from makoflow.errors import Refusal
from makoflow.fristen import in_berlin
from makoflow.gateway.submissions import Submissions
from makoflow.process_ids import ProcessId
from makoflow.processors.audit import EVERY_TENANT, note
from makoflow.processors.installation import Installation
from makoflow.processors.records import CALL_PROCESS
from makoflow.reports import LetterDiscarded, LetterRerun
from makoflow.streams.broker import Record, batches_to_end
from makoflow.streams.dead_letters import DeadLetter, Order
from makoflow.streams.lookup import Tail
from makoflow.streams.task import Cluster
from makoflow.streams.topics import DEAD_LETTERS
from makoflow.views import Letter


class Open(Struct, frozen=True):
    view: Letter
    tenant: str | None
    """None if it names no party of ours. Only the command line sees those."""
    letter: DeadLetter
    """Without its value, which may be large."""
    offset: int


class Letters:
    def __init__(self, installation: Installation, cluster: Cluster) -> None:
        self._installation = installation
        self._cluster = cluster
        self._open: dict[str, Open] = {}
        self._tail = Tail(cluster, DEAD_LETTERS, 1, self._take)

    def _take(self, record: Record) -> None:
        if record.value is None:
            self._open.pop(record.key.decode(), None)
            return
        letter = self._decode(record)
        process = _process(letter)
        names = (process or letter.key.decode("latin-1")).split(".")
        party = self._installation.parties.get(names[0])
        view = Letter(
            id=letter.id,
            at=in_berlin(letter.at),
            code=letter.code,
            reason=letter.reason,
            topic=letter.topic,
            subject=letter.subject or letter.key.decode(errors="backslashreplace"),
            process=process,
            partner=names[1] if party and names[1:] else None,
        )
        self._open[letter.id] = Open(
            view, party.tenant if party else None, replace(letter, value=None), record.offset
        )

    def _decode(self, record: Record) -> DeadLetter:
        letter: DeadLetter = self._cluster.codec.decode(self._cluster.blobs.resolve(record).value)
        return letter

    def of(self, tenant: str | None) -> list[Open]:
        """The oldest first. None is every tenant."""
        self._tail.refresh()
        found = [each for each in list(self._open.values()) if tenant in (None, each.tenant)]
        return sorted(found, key=lambda each: (each.letter.at, each.view.id))

    def named(self, tenant: str | None, ids: Sequence[str]) -> list[Open]:
        known = {each.view.id: each for each in self.of(tenant)}
        if unknown := [each for each in ids if each not in known]:
            raise Refusal("dead_letter_unknown", f"no open dead letter has the id {unknown[0][:50]}")
        return [known[each] for each in dict.fromkeys(ids)]

    def value(self, letter: Open) -> bytes:
        for batch in batches_to_end(self._cluster.broker, {(DEAD_LETTERS, 0): letter.offset}):
            for record in batch:
                if record.key.decode() == letter.view.id and record.value is not None:
                    return self._cluster.blobs.resolve(self._decode(record).record()).value or b""
        raise Refusal("dead_letter_unknown", f"no open dead letter has the id {letter.view.id}")

    def order(self, order: Order, letters: Sequence[Open], author: str) -> None:
        """The workers carry it out. Each letter's process, if it exists, records who gave it."""
        cluster = self._cluster
        for tenant in {each.tenant for each in letters}:
            ids = [each.view.id for each in letters if each.tenant == tenant]
            note(cluster, author, tenant or EVERY_TENANT, f"dead-letter.{order}", *ids)
        appends = []
        for each in letters:
            appends.append(cluster.broker.append(each.letter.order(order)))
            if each.view.process and each.tenant:
                report = (LetterRerun if order == "rerun" else LetterDiscarded)(each.view.id, each.view.code)
                submissions = Submissions(self._installation, cluster, each.tenant)
                appends.append(
                    cluster.broker.append(
                        submissions.repair(each.view.process, report, uuid4().hex, author).record
                    )
                )
        for append in appends:
            append.result()


def _process(letter: DeadLetter) -> str | None:
    name = letter.subject or letter.headers.get(CALL_PROCESS, b"").decode("latin-1")
    try:
        return str(ProcessId.parse(name))
    except ValueError:
        return None
