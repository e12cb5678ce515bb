"""`/v1/webhooks`."""

import secrets
from base64 import b64encode
from collections.abc import Collection
from datetime import datetime
from threading import Lock
from typing import Annotated

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from msgspec import Meta, Struct
from msgspec.structs import asdict
from sqlalchemy import Engine

from makoflow.errors import Refusal
from makoflow.fristen import in_berlin
from makoflow.gateway.access import Caller, caller
from makoflow.gateway.bodies import read_struct
from makoflow.gateway.feed import TenantFeed, event_types
from makoflow.gateway.replies import as_json
from makoflow.gateway.routes import Routes
from makoflow.gateway.webhooks.book import Book, check_target
from makoflow.processors.audit import note
from makoflow.processors.installation import Installation
from makoflow.processors.subscriptions import Subscription, SubscriptionState
from makoflow.projections.timeline import LATEST
from makoflow.streams.task import Cluster

MAX_WEBHOOKS = 10
"""Of each tenant."""


class NewWebhook(Struct, forbid_unknown_fields=True):
    url: Annotated[str, Meta(pattern="^https?://[!-~]+$", max_length=2000)]
    types: Annotated[list[str], Meta(max_length=200)] = []
    """Such as `makoflow.received`. None means all."""
    workflows: Annotated[list[str], Meta(max_length=200)] = []
    after: str = LATEST
    """A cursor of the feed, `latest`, or the empty string for the beginning."""


class Webhook(Struct, kw_only=True):
    id: str
    url: str
    types: list[str]
    workflows: list[str]
    created: datetime
    author: str
    cursor: str
    failures: int
    error: str | None
    retry_at: datetime | None
    delivered_at: datetime | None


class CreatedWebhook(Webhook, kw_only=True):
    secret: str
    """Shown only this once."""


class Webhooks(Struct):
    items: list[Webhook]


class WebhookRoutes:
    def __init__(self, installation: Installation, cluster: Cluster, engine: Engine, book: Book) -> None:
        self._installation = installation
        self._cluster = cluster
        self._engine = engine
        self._book = book
        self._counting = Lock()

    def install(self, routes: Routes) -> None:
        routes.add(
            "POST /v1/webhooks",
            "admin",
            self.create_webhook,
            takes=NewWebhook,
            returns=CreatedWebhook,
            status=201,
        )
        routes.add("GET /v1/webhooks", "admin", self.find_webhooks, returns=Webhooks)
        routes.add("DELETE /v1/webhooks/{webhook}", "admin", self.delete_webhook, status=204)

    async def create_webhook(self, request: Request) -> Response:
        """From now on each event after `after` that passes both filters is posted to `url`."""
        wanted = await read_struct(request, NewWebhook)
        made = await run_in_threadpool(self._create, caller(request), wanted)
        shown = _shown(made, SubscriptionState(cursor=made.start))
        return as_json(CreatedWebhook(**asdict(shown), secret=made.secret), 201)

    def _create(self, who: Caller, wanted: NewWebhook) -> Subscription:
        cluster = self._cluster
        try:
            check_target(wanted.url, self._installation.config.api.webhook_http_hosts)
        except ValueError as error:
            raise Refusal("body_invalid", f"{error} - at `$.url`") from None
        _check_filter("types", wanted.types, event_types(cluster.codec))
        _check_filter("workflows", wanted.workflows, self._installation.catalogue.workflows)
        try:
            feed = TenantFeed(self._engine, who.tenant, cluster.partitions, self._book.restorations)
            start = feed.read(wanted.after, 0).next
        except Refusal as refusal:
            raise Refusal("body_invalid", refusal.text) from None
        made = Subscription(
            id=f"wh_{secrets.token_hex(8)}",
            tenant=who.tenant,
            url=wanted.url,
            secret=f"whsec_{b64encode(secrets.token_bytes(32)).decode()}",
            types=wanted.types,
            workflows=wanted.workflows,
            start=start,
            created=cluster.clock(),
            author=who.name,
        )
        with self._counting:
            if len(self._of(who.tenant)) >= MAX_WEBHOOKS:
                raise Refusal("too_many_webhooks", f"a tenant may have {MAX_WEBHOOKS}; delete one first")
            note(cluster, who.name, who.tenant, "webhook.create", made.id)
            self._book.add(made)
        return made

    def find_webhooks(self, request: Request) -> Response:
        """Each with how far it has come, and why it fails."""
        own = self._of(caller(request).tenant)
        return as_json(Webhooks([*map(_shown, own, self._book.states(own), strict=True)]))

    def delete_webhook(self, request: Request, webhook: str) -> Response:
        """Its deliveries end within about a second."""
        who = caller(request)
        if all(each.id != webhook for each in self._of(who.tenant)):
            raise Refusal("webhook_unknown", "the tenant has no such webhook; GET /v1/webhooks lists them")
        note(self._cluster, who.name, who.tenant, "webhook.delete", webhook)
        self._book.remove(webhook)
        return Response(status_code=204)

    def _of(self, tenant: str) -> list[Subscription]:
        self._book.refresh()
        return [each for each in self._book.subscriptions().values() if each.tenant == tenant]


def _check_filter(field: str, given: list[str], known: Collection[str]) -> None:
    """A misspelt name would silently deliver nothing."""
    for index, name in enumerate(given):
        if name not in known:
            raise Refusal("body_invalid", f"{name[:80]!r} is none of the {field} - at `$.{field}[{index}]`")


def _shown(subscription: Subscription, state: SubscriptionState) -> Webhook:
    return Webhook(
        id=subscription.id,
        url=subscription.url,
        types=subscription.types,
        workflows=subscription.workflows,
        created=in_berlin(subscription.created),
        author=subscription.author,
        cursor=state.cursor,
        failures=state.failures,
        error=state.error,
        retry_at=state.retry_at and in_berlin(state.retry_at),
        delivered_at=state.delivered_at and in_berlin(state.delivered_at),
    )
