"""One party's messages to one partner: what is in the table, and how the last attempts went."""

from concurrent.futures import Future
from datetime import datetime, timedelta
from random import uniform
from typing import Literal

from msgspec import Struct, field

from makoflow.processors.deliveries import QueueState, Sealed, Transport
from makoflow.processors.directory import Entry
from makoflow.processors.outbox.rows import lane_of
from makoflow.processors.outbox.trips import Trip

_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 0.5, 60
_FAILURES_BEFORE_PROBE = 8
_FEWEST, _MOST = 8, 256
"""Interchanges in one trip."""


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
    held: Literal["paused", "no-endpoint"] | None = None
    failures: int = 0
    cause: str | None = None
    suspect: bool = False
    """Its first message keeps failing, for a reason that may be its own."""
    probing: bool = False
    """The trip takes the second message first. If only that one passes, the first is at fault."""
    allowance: int = _FEWEST
    not_before: datetime | None = None
    entry: Entry | None = None
    carried: list[tuple[bytes, Sealed]] = field(default_factory=list)
    trip: Future[Trip] | None = None

    @property
    def transport(self) -> Transport:
        return self.entry.transport if self.entry else "in-house"

    @property
    def capacity(self) -> int:
        return 1 + self.suspect if self.failures else self.allowance

    def passed(self, row: bytes) -> None:
        if not self.probing:
            self.cursors[lane_of(row)] = row + b"\0"

    def learn(self, trip: Trip, now: datetime) -> bool:
        """True if the message after the receipts is refused for good."""
        is_final = bool(trip.failure) and (
            trip.verdict == "final" or (self.probing and bool(trip.receipts) and trip.verdict == "unclear")
        )
        self.allowance = min(_MOST, max(_FEWEST, 2 * len(trip.receipts)))
        if trip.receipts or is_final:
            self.failures, self.suspect, self.cause = 0, False, None
        if trip.failure and not is_final:
            self.failures, self.cause = self.failures + 1, trip.failure
            self.suspect = trip.verdict == "unclear" and self.failures >= _FAILURES_BEFORE_PROBE
            self.not_before = now + timedelta(seconds=retry_seconds(self.failures))
        return is_final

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
