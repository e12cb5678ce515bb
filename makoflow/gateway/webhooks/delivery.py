"""Posting a subscription's events, one after the other."""

import asyncio
from collections.abc import AsyncIterator, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from time import monotonic

import httpx
import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Engine
from standardwebhooks import Webhook

from makoflow.as4.client import Failure, Sessions, post
from makoflow.clock import system_clock
from makoflow.config import Config
from makoflow.errors import Outdated, Unavailable
from makoflow.gateway.feed import TenantFeed
from makoflow.gateway.webhooks.book import Book, check_target
from makoflow.processors.outbox.queue import retry_seconds
from makoflow.processors.records import digest
from makoflow.processors.subscriptions import WEBHOOKS, Subscription, SubscriptionState
from makoflow.streams.complaints import Complaints
from makoflow.streams.task import Cluster
from makoflow.views import CloudEvent

ATTEMPT_SECONDS = 30
_SAVE_SECONDS = 1
"""After a crash, what was delivered in this long is delivered again."""
_PAGE, _IDLE_SECONDS, _OUTAGE_SECONDS = 100, 0.25, 1


class Sender(Struct):
    """What all subscriptions of one event loop share."""

    cluster: Cluster
    engine: Engine
    book: Book
    http_hosts: Collection[str]
    sessions: Sessions
    readers: ThreadPoolExecutor
    complaints: Complaints

    async def follow(self, subscription: Subscription) -> None:
        """Until it is cancelled."""
        delivery = None
        try:
            while True:
                try:
                    if not delivery:
                        (state,) = await asyncio.to_thread(self.book.states, [subscription])
                        delivery = _Delivery(self, subscription, state)
                    await delivery.step()
                except Exception as error:  # whatever one subscription meets must not end the others
                    # Only our own errors are known to hold no customer's data.
                    other = Unavailable("webhook_stalled", type(error).__name__)
                    self.complaints.log(
                        "step_undone", error if isinstance(error, Unavailable | Outdated) else other
                    )
                    await asyncio.sleep(_OUTAGE_SECONDS)
        finally:
            with suppress(Unavailable):
                if subscription.id not in self.book.subscriptions():
                    await asyncio.wrap_future(self.book.save(subscription.id, None))
                elif delivery:
                    await delivery.save()


@asynccontextmanager
async def sender(cluster: Cluster, engine: Engine, book: Book, config: Config) -> AsyncIterator[Sender]:
    http_hosts = config.api.webhook_http_hosts
    # Few threads read the feed, so that the API keeps its connections to the database.
    with ThreadPoolExecutor(2, WEBHOOKS) as readers:
        async with Sessions(config.network.reach(*http_hosts), ssl=httpx.create_ssl_context()) as sessions:
            yield Sender(cluster, engine, book, http_hosts, sessions, readers, Complaints(WEBHOOKS))


class _Delivery:
    def __init__(self, shared: Sender, subscription: Subscription, state: SubscriptionState) -> None:
        self._shared = shared
        self._subscription = subscription
        self._feed = TenantFeed(
            shared.engine, subscription.tenant, shared.cluster.partitions, shared.book.restorations
        )
        self._signer = Webhook(subscription.secret)
        self._state = self._saved = state
        self._save_at = monotonic() + _SAVE_SECONDS

    async def step(self) -> None:
        to, loop = self._subscription, asyncio.get_running_loop()
        await self._save_if_due()
        page = await loop.run_in_executor(self._shared.readers, self._feed.read, self._state.cursor, _PAGE)
        for event in page.items:
            if event.type in (to.types or [event.type]) and event.workflow in (
                to.workflows or [event.workflow]
            ):
                await self._deliver(event)
                self._state = SubscriptionState(
                    cursor=event.cursor, delivered_at=self._shared.cluster.clock()
                )
            else:
                self._state = replace(self._state, cursor=event.cursor)
            await self._save_if_due()
        if not page.items:
            await asyncio.sleep(_IDLE_SECONDS)

    async def _deliver(self, event: CloudEvent) -> None:
        body = msgspec.json.encode(event)
        # The event's own id may have dots, which the signature keeps for itself.
        message_id = f"msg_{digest(f'{self._subscription.id}/{event.id}'.encode()).hex()}"
        while error := await self._attempt(message_id, body):
            pause = retry_seconds(failures := self._state.failures + 1)
            retry_at = self._shared.cluster.clock() + timedelta(seconds=pause)
            self._state = replace(self._state, failures=failures, error=error, retry_at=retry_at)
            await self.save()
            await asyncio.sleep(pause)

    async def _attempt(self, message_id: str, body: bytes) -> str | None:
        """What has gone wrong."""
        # The receiver holds the time against its own clock, wherever ours has been moved.
        shared, url, now = self._shared, self._subscription.url, system_clock()
        headers = {
            "Content-Type": "application/cloudevents+json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(message_id, now, body),
        }
        try:
            # The list may have changed since the subscription was made.
            check_target(url, shared.http_hosts)
            status, _, _ = await post(shared.sessions.to(url), url, body, ATTEMPT_SECONDS, headers=headers)
        except (Failure, ValueError) as failure:
            return str(failure)
        return None if 200 <= status < 300 else f"HTTP {status}"

    async def _save_if_due(self) -> None:
        if monotonic() >= self._save_at:
            await self.save()

    async def save(self) -> None:
        """Nothing is posted until Kafka has it, so a gateway that is cut off from its group stops."""
        if (state := self._state) != self._saved:
            self._save_at = 0
            await asyncio.wrap_future(self._shared.book.save(self._subscription.id, state))
            self._saved, self._save_at = state, monotonic() + _SAVE_SECONDS
