"""What Kafka keeps of a webhook."""

from datetime import datetime

from msgspec import Struct

WEBHOOKS = "webhooks"


class Subscription(Struct, frozen=True, kw_only=True):
    """In `config`. It never changes."""

    id: str
    tenant: str
    url: str
    secret: str
    """As it is, because signing takes it."""
    types: list[str]
    workflows: list[str]
    start: str
    created: datetime
    author: str


class SubscriptionState(Struct, frozen=True, kw_only=True):
    """In `webhooks`, under the id of its subscription."""

    cursor: str
    """Every event up to here is delivered or filtered out."""
    failures: int = 0
    """In a row."""
    error: str | None = None
    retry_at: datetime | None = None
    delivered_at: datetime | None = None
