"""One party's messages to one partner: what is in the table, and how the last attempts went."""

from concurrent.futures import Future
from datetime import datetime, timedelta
from random import uniform
from typing import Literal

from msgspec import Struct, field

from makoflow.processors.deliveries import QueueState, Sealed, Transport
from makoflow.processors.directory import Entry
from makoflow.processors.outbox.rows import lane_of, weight
from makoflow.processors.outbox.trips import Trip

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 60
_DOUBTS_BEFORE_PROBE = 8
_PROBE_REACH = 8
"""Each probe takes a later message, up to this many behind, since the neighbour may have the same fault."""
_FEWEST, _MOST = 8, 512
"""Interchanges in one trip."""

Hold = Literal["paused", "no-endpoint"]


def retry_seconds(failures: int) -> float:
    """Jitter keeps all queues from returning to a recovering partner at once."""
    ceiling: float = min(_LAST_RETRY_SECONDS, _FIRST_RETRY_SECONDS * 2 ** min(failures - 1, 16))
    return ceiling * uniform(0.5, 1)


class Queue(Struct, eq=False):
    key: bytes
    party: str
    partner: str
    since: datetime
    published: datetime
    """When its state was last published, or else when it was opened."""
    is_listed: bool = False
    waiting: int = 0
    cursors: dict[bytes, bytes] = field(default_factory=dict)
    """Per lane in use, where its rows begin. Seeking from the lane's start would cross every tombstone."""
    held: Hold | None = None
    failures: int = 0
    cause: str | None = None
    doubted: bytes | None = None
    doubts: int = 0
    """How often that row has failed for a reason that may be its own, whatever has passed in between."""
    suspect: bool = False
    """It has just done so once more, and often enough, so the next trip is a probe."""
    probing: bool = False
    """The trip takes a later message first. If only that one passes, the doubted one is at fault."""
    allowance: int = _FEWEST
    not_before: datetime | None = None
    is_woken: bool = False
    """Its partner was changed during the trip, so a failure says nothing of the next attempt."""
    entry: Entry | None = None
    carried: list[tuple[bytes, Sealed]] = field(default_factory=list)
    trip: Future[Trip] | None = None

    @property
    def transport(self) -> Transport:
        return self.entry.transport if self.entry else "in-house"

    @property
    def capacity(self) -> int:
        if self.suspect:
            return 2 + (self.doubts - _DOUBTS_BEFORE_PROBE) % _PROBE_REACH
        return 1 if self.failures else self.allowance

    def arrange(self) -> None:
        """Makes a probe of what is carried, if one is due."""
        first, last = self.carried[0], self.carried[-1]
        self.probing = self.suspect and first[0] == self.doubted and first is not last
        if self.suspect:
            self.carried = [last, first] if self.probing else [first]

    def passed(self, row: bytes) -> None:
        if not self.probing:
            self.cursors[lane_of(row)] = row + b"\0"

    def learn(self, trip: Trip, now: datetime) -> bool:
        """True if the message after the receipts is refused for good."""
        is_final = bool(trip.failure) and (
            trip.verdict == "final" or (self.probing and bool(trip.receipts) and trip.verdict == "unclear")
        )
        self.allowance = min(_MOST, max(_FEWEST, 2 * len(trip.receipts)))
        was_suspect, self.suspect = self.suspect, False
        was_woken, self.is_woken = self.is_woken, False
        if trip.receipts or is_final:
            self.failures, self.cause = 0, None
        if trip.failure and not is_final:
            self.failures, self.cause = self.failures + 1, trip.failure
            if trip.verdict == "unclear" and not was_suspect:
                self._doubt(*self.carried[len(trip.receipts)])
            # A probe follows at once. After a rest, it would overtake whenever an outage has ended.
            if not (self.suspect or was_woken):
                self.not_before = now + timedelta(seconds=retry_seconds(self.failures))
        return is_final

    def is_last_chance(self, row: bytes) -> bool:
        """For a path switch, which travels alone and so cannot be judged by a probe."""
        return row == self.doubted and self.doubts + 1 >= _DOUBTS_BEFORE_PROBE

    def _doubt(self, row: bytes, sealed: Sealed) -> None:
        self.doubts, self.doubted = self.doubts + 1 if row == self.doubted else 1, row
        self.suspect = self.doubts >= _DOUBTS_BEFORE_PROBE and self.waiting > weight(sealed)

    def state(self, partition: int) -> QueueState:
        return QueueState(
            party=self.party,
            partner=self.partner,
            partition=partition,
            waiting=self.waiting,
            since=self.since,
            state=self.held or ("failing" if self.failures else "sending"),
            failures=self.failures,
            cause=self.cause,
            retry_at=None if self.held else self.not_before,
        )
