"""Each removes one mechanism, so that the checker can be seen to fail. The product has no switch for any."""

from unittest.mock import patch

from makoflow.clock import micros
from makoflow.processors.intake import Intake
from makoflow.processors.outbox.dispatch import Outbox
from makoflow.processors.workflows.repeats import Repeats
from makoflow.projections import checkpoints
from makoflow.streams.loop import Loop
from makoflow.streams.memory import MemoryWriter
from makoflow.streams.watermarks import Mark, Watermark

_COMMIT, _WRITE, _TICK, _MOVE = Loop._commit, MemoryWriter.commit, Outbox.tick, checkpoints.Checkpoints.move


def _unfenced(self, outputs, changes, offsets, member):
    """As if the group's generation were not sent along."""
    with patch.object(member.group, "members", [member]):
        return _WRITE(self, outputs, changes, offsets, member)


def _disk_first(self):
    tables = [table for each in self._running.values() for table in each.task.tables.values()]
    self._store.write([(each.prefix + key, value) for each in tables for key, value in each.staged.items()])
    return _COMMIT(self)


def _by_the_clock(self, mark):
    self.final = self.early = Mark(0, 0, micros(self._task.now))


def _unconditional(self, connection, partition, old, new, failure=None):
    row = checkpoints._OFFSETS
    stored = connection.scalar(
        row.select().with_only_columns(row.c.next).where(self._own, row.c.partition == partition)
    )
    return _MOVE(self, connection, partition, stored, new, failure)


def _send_at_once(self):
    _TICK(self)
    self.committed()


MUTATIONS = {
    "fencing": [(MemoryWriter, "commit", _unfenced)],
    "the commit order": [(Loop, "_commit", _disk_first)],
    "duplicate memory": [
        (Intake, "_first_content", lambda *_: None),
        (Repeats, "first_digest", lambda *_: None),
    ],
    "the watermark": [(Watermark, "observe", _by_the_clock)],
    "compare-and-set": [(checkpoints.Checkpoints, "move", _unconditional)],
    "sealing before sending": [(Outbox, "tick", _send_at_once)],
}
GUARDS_AGAINST = {
    "fencing": {"zombie": 0.05},
    "the commit order": {"abort": 0.1},
    "duplicate memory": {"duplicate": 0.5},
    "the watermark": {"last moment": 1, "slow append": 1, "stall": 0.03},
    "compare-and-set": {"zombie": 0.2},
    "sealing before sending": {"abort": 0.1},
}
"""With these faults alone, one of the first seeds shows the gap."""
