"""Folds each process anew and hands the snapshot to its worker, which takes it unless it is stale."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from itertools import batched, chain
from time import monotonic, sleep
from typing import NamedTuple

from msgspec import Struct, field

from makoflow.catalogue import Catalogue
from makoflow.errors import Refusal, Unavailable
from makoflow.processors.records import COMMANDS, Command, Move, Stream
from makoflow.processors.workflows.folding import Folded, Folding
from makoflow.processors.workflows.moving import obstacle
from makoflow.runtime.versions.rows import Rows
from makoflow.streams.broker import Partition, Record
from makoflow.streams.task import Cluster

_ROUNDS = 5
_MOVES_AT_ONCE = 500
"""No command of a partner waits behind more than these."""
_PATIENCE_SECONDS = 60


class Migration(Struct):
    moved: Counter[tuple[str, int, int]] = field(default_factory=Counter)
    """By workflow, old version and new version."""
    faults: dict[str, str] = {}


def migrate(
    catalogue: Catalogue,
    cluster: Cluster,
    workflows: Collection[str] = (),
    *,
    apply: bool,
    pause: Callable[[], object] = lambda: sleep(0.02),
) -> Migration:
    """Without `apply`, it says what would be moved. A further run does what an earlier one has left."""
    if unknown := sorted(set(workflows) - catalogue.workflows.keys()):
        raise Refusal("workflow_unknown", f"no workflow is named {unknown[0]}; see `makoflow workflows`")
    migration, selected = Migration(), set(workflows or catalogue.workflows)
    for partition in range(cluster.partitions):
        with closing(Rows(cluster, partition)) as rows:
            mover = _PartitionMove(catalogue, cluster, partition, rows, migration)
            mover.run(selected, _Orders(cluster, partition, pause) if apply else None)
    return migration


class _Order(NamedTuple):
    key: bytes
    workflow: str
    old_version: int
    move: Move


class _Orders:
    """Moves on their way to the partition's worker."""

    def __init__(self, cluster: Cluster, partition: int, pause: Callable[[], object]) -> None:
        self._cluster = cluster
        self._partition = COMMANDS, partition
        self._pause = pause
        self._appends: list[Future[Partition]] = []

    def send(self, batch: Sequence[_Order]) -> None:
        """Once the worker has taken the batch before it."""
        cluster = self._cluster
        self._settle()
        for each in batch:
            value = cluster.codec.encode(Command(at=cluster.clock(), cause="migration", body=each.move))
            record = Record(COMMANDS, each.key, value, self._partition[1])
            self._appends.append(cluster.broker.append(cluster.blobs.spill(record)))

    def _settle(self) -> None:
        if not self._appends:
            return
        while self._appends:
            self._appends.pop().result()
        broker, partition, last, since = self._cluster.broker, self._partition, -1, monotonic()
        end = broker.end_offsets([partition])[partition]
        while (done := broker.committed("workflows").get(partition, 0)) < end:
            if done != last:
                last, since = done, monotonic()
            elif monotonic() > since + _PATIENCE_SECONDS:
                raise Unavailable(
                    "workers_missing", "no `workflows` worker goes on; start one and repeat this"
                )
            self._pause()


class _PartitionMove(Struct):
    catalogue: Catalogue
    cluster: Cluster
    partition: int
    rows: Rows
    migration: Migration

    def run(self, selected: Collection[str], orders: _Orders | None) -> None:
        self.rows.refresh()
        current = self.catalogue.workflows
        stale = [
            key
            for key, row in self.rows
            if row.workflow in selected and row.version != current[row.workflow].version
        ]
        for key, fault in self.rows.unreadable.items():
            self._fault(key, fault)
        for _ in range(_ROUNDS):
            if stale:
                stale = self._round(stale, orders)
        for key in stale:
            self._fault(key, "it took new events each time; repeat the migration")

    def _round(self, stale: list[bytes], orders: _Orders | None) -> list[bytes]:
        """Returns those that went on while they were being folded."""
        sent: Sequence[_Order] = ()
        again: list[bytes] = []
        with closing(Folding(self.catalogue, self.cluster, self.partition)) as folding:
            for key in stale:
                row = self._row(key)
                if problem := obstacle(workflow := self.catalogue.workflows[row.workflow], row):
                    self._fault(key, problem)
                else:
                    folding.want(key, row, workflow)
            # While the worker takes a batch, the one before is tallied and the next is folded.
            for batch in chain(batched(self._folded(folding), _MOVES_AT_ONCE, strict=False), [()]):
                if orders:
                    orders.send(batch)
                again += self._tally(sent, is_applied=bool(orders))
                sent = batch
        return again

    def _folded(self, folding: Folding) -> Iterator[_Order]:
        for each in folding.run():
            if isinstance(each, Folded) and each.move:
                row = self._row(each.key)
                yield _Order(each.key, row.workflow, row.version, each.move)
            elif isinstance(each, Folded):
                self._fault(each.key, each.failure or "")

    def _tally(self, sent: Sequence[_Order], *, is_applied: bool) -> list[bytes]:
        if is_applied and sent:
            self.rows.refresh()
        again = []
        for key, name, old, move in sent:
            if not is_applied or (row := self._row(key)).version == move.version:
                self.migration.moved[name, old, move.version] += old != move.version
            elif row.sequence != move.sequence:
                again.append(key)
            else:
                text = f"its worker does not run version {move.version}, or that has failed on `Migrated`"
                self._fault(key, text)
        return again

    def _row(self, key: bytes) -> Stream:
        row = self.rows.get(key)
        assert row
        return row

    def _fault(self, key: bytes, text: str) -> None:
        self.migration.faults[key.decode(errors="backslashreplace")] = text
