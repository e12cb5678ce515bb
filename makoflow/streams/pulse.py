"""What a loop shows of itself to other threads: that it moves, and how much it has done."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from threading import get_ident
from time import monotonic

from makoflow.streams.broker import Partition

RUNNING: list[Pulse] = []
"""Of all loops in this process."""


class Pulse:
    """Only its loop writes it. `needs` raises `Unavailable` while something other than Kafka is down."""

    def __init__(self, name: str, needs: Callable[[], None] = lambda: None) -> None:
        self.name = name
        self.needs = needs
        self.hangs: Callable[[], None] = lambda: None
        """The watchdog calls it."""
        self.thread = 0
        self.beat_at = monotonic()
        self.may_take_long = False
        self.dry_at: Mapping[Partition, int] = {}
        """Where it stood when it last found nothing to read. It is a new object each time."""
        self.partitions = 0
        self.to_restore = 0
        self.records = 0
        self.transactions = 0
        self.undone = 0

    def beat(self) -> None:
        self.beat_at = monotonic()

    @contextmanager
    def watched(self) -> Iterator[None]:
        self.thread = get_ident()
        self.beat()
        RUNNING.append(self)
        try:
            yield
        finally:
            RUNNING.remove(self)

    @contextmanager
    def taking_long(self) -> Iterator[None]:
        self.may_take_long = True
        try:
            yield
        finally:
            self.beat()
            self.may_take_long = False
