"""One partition of one processor: what its handler may read, and what it has staged."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from time import monotonic

import structlog
from msgspec import Struct

from makoflow.clock import Clock
from makoflow.errors import Fatal, Outdated, Refusal, Unavailable
from makoflow.schemas import Codec
from makoflow.streams.blobs import Blobs
from makoflow.streams.broker import BY_KEY, Broker, Record
from makoflow.streams.dead_letters import ORDER_HEADER, DeadLetter
from makoflow.streams.store import Store
from makoflow.streams.table import ABSENT, Journal, Table
from makoflow.streams.topics import DEAD_LETTERS
from makoflow.streams.trail import Trail

log = structlog.get_logger()

_LETTER = b"!"


class Cluster(Struct, frozen=True):
    """What all roles of one installation share."""

    broker: Broker
    codec: Codec
    blobs: Blobs
    partitions: int
    clock: Clock


class Handler:
    """The logic for one task. It is thrown away on every abort, so it may cache freely."""

    def prepare(self) -> Iterator[None]:
        """Runs after the restore and before any input. What it has staged may commit at each yield."""
        yield from ()

    def process(self, record: Record) -> None:
        """If this raises, its writes are undone and the record becomes a dead letter."""
        raise NotImplementedError

    def give_up(self, record: Record, error: Refusal) -> None:
        """Instead of `process`, for a record that has killed its workers. Its blob is not read."""
        raise error

    def rerun(self, letter: DeadLetter, record: Record) -> None:
        self.process(record)

    def discarded(self, letter: DeadLetter) -> None:
        pass

    def tick(self) -> None:
        """Work that no record causes. It stops when `task.out_of_time()`."""

    def committed(self) -> None:
        """The tables now hold committed data only. This is the place for effects outside Kafka."""

    def patience(self) -> float:
        """How many seconds the loop may wait for input before the next `tick`."""
        return 1

    def close(self) -> None:
        pass


class Processor(Struct, frozen=True, kw_only=True):
    name: str
    inputs: Sequence[str]
    """Co-partitioned topics. The later ones never delay the first by more than a batch."""
    tables: Sequence[str]
    """Their changelog topics. Keys that start with "!" in the first are taken."""
    handler: Callable[[Task], Handler]
    observer: Callable[[Codec, Record], None] | None = None
    """Gets every record of `config`: those that exist before the first step, and new ones before each."""
    trims_input: bool = False


class Task:
    def __init__(
        self, processor: Processor, partition: int, cluster: Cluster, store: Store, trail: Trail
    ) -> None:
        self._trail = trail
        self.partition = partition
        self.cluster = cluster
        self.inputs = [(topic, partition) for topic in processor.inputs]
        self.positions: dict[str, int] = {}
        """Per input, the offset before which everything has been processed."""
        self.consumed = False
        self.outputs: list[Record] = []
        self.now: datetime = cluster.clock()
        self.stop_at = 0.0
        self.prefix = partition.to_bytes(2)
        self._journal: Journal = []
        self.tables = {
            name: Table(store, self.prefix + bytes([index]), self._journal)
            for index, name in enumerate(processor.tables)
        }
        self._letters = self.tables[processor.tables[0]]

    def send(
        self,
        topic: str,
        key: bytes,
        value: bytes | None,
        partition: int = BY_KEY,
        headers: dict[str, bytes] | None = None,
    ) -> None:
        self.outputs.append(Record(topic, key, value, partition, headers))

    def out_of_time(self) -> bool:
        return monotonic() > self.stop_at

    def attempt(self, work: Callable[..., object], *arguments: object) -> Exception | None:
        """Runs `work`. If it raises, undoes what it staged and returns the error."""
        journal, writes, outputs = self._journal, len(self._journal), len(self.outputs)
        try:
            work(*arguments)
        except Unavailable, Fatal, Outdated:
            raise  # not the record's fault
        except Exception as error:
            del self.outputs[outputs:]
            while len(journal) > writes:
                staged, key, previous = journal.pop()
                if previous is ABSENT:
                    del staged[key]
                else:
                    staged[key] = previous
            return error
        return None

    def guarded(self, name: bytes, work: Callable[..., object], *arguments: object) -> Exception | None:
        """Like `attempt`, but work that has killed its workers is not begun again. The innermost is blamed.

        That ends with an order for a dead letter whose key begins `name`.
        """
        outer = self._trail.mark()
        try:
            return self._trail.enter(name) or self.attempt(work, *arguments)
        finally:
            self._trail.leave(outer)

    def dead_letter(self, record: Record, error: Exception, subject: str | None = None) -> DeadLetter:
        letter = DeadLetter.of(self.cluster.blobs.spill(record), error, subject, self.now)
        data = self.cluster.codec.encode(letter)
        self._letters.put(_LETTER + letter.id.encode(), data)
        self.send(DEAD_LETTERS, letter.id.encode(), data)
        # The reason may quote a customer's data, so it stays out of the log.
        log.warning("dead_letter", id=letter.id, code=letter.code, topic=letter.topic)
        return letter

    def run(self, handler: Handler, record: Record) -> None:
        name = b"%d %d %s" % (self.partition, record.offset, record.key)
        try:
            if deadly := self._trail.enter(name):
                # An order leaves its letter as it was.
                error = None if record.header(ORDER_HEADER) else self.attempt(handler.give_up, record, deadly)
            elif record.headers:
                error = self.attempt(self._run_with_headers, handler, record)
            else:
                error = self.attempt(handler.process, record)
        finally:
            self._trail.leave()
        if error:
            self.dead_letter(record, error)
        self.positions[record.topic] = record.offset + 1
        self.consumed = True

    def _run_with_headers(self, handler: Handler, record: Record) -> None:
        resolve = self.cluster.blobs.resolve
        order, _, letter_id = (record.header(ORDER_HEADER) or b"").partition(b" ")
        if not order:
            handler.process(resolve(record))
        elif data := self._letters.get(_LETTER + letter_id):
            letter: DeadLetter = self.cluster.codec.decode(data)
            self._letters.put(_LETTER + letter_id, None)
            self.send(DEAD_LETTERS, letter_id, None)
            if letter.key:
                self._trail.forgive(letter.key)
            if order == b"discard":
                handler.discarded(letter)
            elif error := self.attempt(lambda: handler.rerun(letter, resolve(letter.record()))):
                self.dead_letter(letter.record(), error, letter.subject)

    @property
    def dirty(self) -> bool:
        return self.consumed or bool(self.outputs or self._journal)

    def clear(self) -> None:
        self.consumed = False
        self.outputs.clear()
        self._journal.clear()
        for table in self.tables.values():
            table.clear_overlay()
