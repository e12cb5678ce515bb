"""What the outbox asks of whoever carries its messages."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from makoflow.processors.deliveries import Sealed
from makoflow.processors.directory import Entry

Verdict = Literal["retry", "unclear", "duplicate", "final"]
"""`unclear` may be the message's fault or the partner's. `duplicate` refuses only the AS4 MessageId."""


class Receipt(Struct, frozen=True):
    at: datetime
    envelope: bytes = b""
    compressed: bytes = b""
    signed: bytes = b""
    """These three are AS4's."""


class Trip(Struct):
    """The receipts of the first few messages, and why the next one was not delivered."""

    receipts: list[Receipt] = []
    failure: str | None = None
    verdict: Verdict = "retry"


InHouse = Callable[[str, Sequence[Sealed]], Trip]
"""Delivers to the own party with that MP-ID. It blocks, but only on the Kafka that the loop needs anyway."""


class Courier(Protocol):
    def deliver(self, party: str, partner: Entry, messages: Sequence[Sealed]) -> Future[Trip]:
        """Sends in order and stops at the first failure."""
