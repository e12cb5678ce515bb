"""What is stored of a message on its way out, and of a delivery in either direction."""

import gzip
from datetime import datetime
from typing import Literal

from msgspec import Struct

from makoflow.clock import micros

Transport = Literal["rest", "as4", "in-house"]
Switch = Literal["request", "confirm"]


class Member(Struct, frozen=True, kw_only=True):
    """One message, as its process knows it."""

    name: str
    number: str | None = None
    """Of a business message. An acknowledgement has none."""
    due: datetime | None = None
    """Its Frist: when the partner must have it."""
    process: str | None = None
    """Who hears of the delivery."""
    traceparent: str | None = None
    queued: datetime | None = None
    """Set by the outbox."""


class Outgoing(Struct, frozen=True, kw_only=True):
    """A validated message without its envelope."""

    members: list[Member]
    """Exactly one."""
    text: str
    """Plain text (`formats.syntax`) from UNH on. Its date and release are those of its staging."""
    application: str = ""


class Sealed(Struct, frozen=True, kw_only=True):
    """An interchange, an XML document or a path switch, as every attempt sends it."""

    members: list[Member]
    reference: str
    at: datetime
    data: bytes = b""
    type: str = ""
    """UNH 0065, or the root element."""
    application: str = ""
    switch: Switch | None = None

    def message_id(self, party: str, partner: str) -> str:
        return f"{micros(self.at)}.{self.reference.encode().hex()}.{partner}@{party}"


class Evidence(Struct, frozen=True, kw_only=True):
    """Everything that went out, and everything that came by AS4."""

    direction: Literal["in", "out"]
    transport: Transport
    party: str
    partner: str
    reference: str
    at: datetime
    """Of the receipt."""
    type: str = ""
    application: str = ""
    content: bytes
    """With AS4 the gzip bytes, since it is these that are signed."""
    message_id: str | None = None
    envelope: bytes = b""
    receipt: bytes = b""

    @property
    def data(self) -> bytes:
        if self.transport == "as4" and self.content:
            return gzip.decompress(self.content)
        return self.content


class QueueState(Struct, frozen=True, kw_only=True):
    """Of a queue that is held up, or has not been empty for a second."""

    party: str
    partner: str
    partition: int
    waiting: int
    """How many messages."""
    since: datetime
    """When the next in line was queued."""
    state: Literal["sending", "failing", "paused", "no-endpoint"]
    failures: int
    cause: str | None
    retry_at: datetime | None


def queue_key(party: str, partner: str) -> bytes:
    return f"{party}.{partner}".encode()


def parties_of(key: bytes) -> tuple[str, str]:
    party, partner = key.decode().split(".")
    return party, partner
