"""The subscriptions and their states, as Kafka has them."""

from collections.abc import Collection
from concurrent.futures import Future
from urllib.parse import urlsplit

from msgspec import Struct

from makoflow.config import check_url
from makoflow.processors.restorations import restorations
from makoflow.processors.subscriptions import WEBHOOKS, Subscription, SubscriptionState
from makoflow.streams.broker import Partition, Record
from makoflow.streams.lookup import Tail
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG

_PREFIX = b"webhook/"


def check_target(url: str, http_hosts: Collection[str]) -> None:
    """Raises `ValueError`. Its address is judged later, at each connection."""
    check_url(url)
    parts = urlsplit(url)
    # Parsers differ on where the host of such a URL begins.
    if "@" in parts.netloc or "\\" in url:
        raise ValueError("the URL may have neither credentials nor a backslash")
    names = {parts.hostname, parts.netloc.lower()}
    if parts.scheme != "https" and names.isdisjoint(each.lower() for each in http_hosts):
        raise ValueError("the URL must be https://, unless [api] webhook_http_hosts lists its host")


class Book:
    """Threads may share it."""

    def __init__(self, cluster: Cluster) -> None:
        self.restorations = restorations(cluster)
        self._cluster = cluster
        self._subscriptions: dict[str, Subscription] = {}
        self._states: dict[str, bytes] = {}
        self._config = Tail(cluster, CONFIG, 1, self._take_subscription)
        self._progress = Tail(cluster, WEBHOOKS, cluster.partitions, self._take_state)

    def _take_subscription(self, record: Record) -> None:
        if record.key.startswith(_PREFIX):
            name = record.key.removeprefix(_PREFIX).decode()
            if record.value:
                self._subscriptions[name] = self._cluster.codec.decode(record.value)
            else:
                self._subscriptions.pop(name, None)

    def _take_state(self, record: Record) -> None:
        if record.value:
            self._states[record.key.decode()] = record.value
        else:
            self._states.pop(record.key.decode(), None)

    def refresh(self) -> None:
        self._config.refresh()

    def subscriptions(self) -> dict[str, Subscription]:
        """By id, as of the last `refresh` or change."""
        return self._subscriptions.copy()

    def states(self, subscriptions: Collection[Subscription]) -> list[SubscriptionState]:
        self._progress.refresh()
        return [
            self._cluster.codec.decode(stored)
            if (stored := self._states.get(each.id))
            else SubscriptionState(cursor=each.start)
            for each in subscriptions
        ]

    def add(self, subscription: Subscription) -> None:
        self._append(CONFIG, _PREFIX + subscription.id.encode(), subscription).result()
        self.refresh()

    def remove(self, name: str) -> None:
        self._append(CONFIG, _PREFIX + name.encode(), None).result()
        self.refresh()
        self.save(name, None).result()

    def save(self, name: str, state: SubscriptionState | None) -> Future[Partition]:
        return self._append(WEBHOOKS, name.encode(), state)

    def _append(self, topic: str, key: bytes, value: Struct | None) -> Future[Partition]:
        cluster = self._cluster
        return cluster.broker.append(Record(topic, key, cluster.codec.encode(value) if value else None))
