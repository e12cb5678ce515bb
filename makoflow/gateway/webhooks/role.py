"""The role `webhooks`, which runs in each gateway's process. A group decides which gateway delivers what."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING

from sqlalchemy import Engine

from makoflow.errors import Unavailable
from makoflow.gateway.webhooks.book import Book
from makoflow.processors.installation import Installation
from makoflow.processors.subscriptions import WEBHOOKS, Subscription
from makoflow.streams.broker import Member
from makoflow.streams.complaints import Complaints
from makoflow.streams.pulse import Pulse
from makoflow.streams.task import Cluster

if TYPE_CHECKING:
    from makoflow.gateway.webhooks.delivery import Sender

_STEP_SECONDS, _REFRESH_SECONDS = 0.1, 1
_THREADS = 256
"""At most. Names are resolved in them, so a few would let dead name servers hold up every webhook."""

_Seat = tuple[str, int]
"""A subscription, and the assignment under which it is ours. Another gateway may have had it in between."""


class Deliverer:
    def __init__(self, installation: Installation, cluster: Cluster, engine: Engine, book: Book) -> None:
        self._tenants = {each.tenant for each in installation.parties.values()}
        self._config = installation.config
        self._cluster = cluster
        self._engine = engine
        self._book = book
        self._complaints = Complaints(WEBHOOKS)
        self._pulse = Pulse(WEBHOOKS)
        self._refresh_at = 0.0
        self._tasks: dict[_Seat, asyncio.Task[None]] = {}

    def run(self, stop: Event) -> None:
        """Until there is a subscription, it joins no group and loads no HTTP client."""
        while not self._wanted():
            if stop.wait(_REFRESH_SECONDS):
                return
        with closing(self._cluster.broker.join(WEBHOOKS, WEBHOOKS)) as member, self._pulse.watched():
            asyncio.run(self._supervise(member, stop))

    def _wanted(self) -> list[Subscription]:
        if monotonic() >= self._refresh_at:
            self._tolerate(self._book.refresh)
            self._refresh_at = monotonic() + _REFRESH_SECONDS
        return [each for each in self._book.subscriptions().values() if each.tenant in self._tenants]

    def _tolerate(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Unavailable as error:
            self._complaints.log("step_undone", error)

    def _ours(self, member: Member) -> dict[_Seat, Subscription]:
        wanted, cluster = self._wanted(), self._cluster
        self._tolerate(member.poll)
        return {
            (each.id, member.owned[number]): each
            for each in wanted
            if (number := cluster.broker.partition_of(each.id.encode(), cluster.partitions)) in member.owned
        }

    async def _supervise(self, member: Member, stop: Event) -> None:
        from makoflow.gateway.webhooks.delivery import sender

        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS, WEBHOOKS))
        async with sender(self._cluster, self._engine, self._book, self._config) as sending:
            try:
                while not stop.is_set():
                    self._pulse.beat()
                    await self._adjust(await asyncio.to_thread(self._ours, member), sending)
                    await asyncio.sleep(_STEP_SECONDS)
            finally:
                # Each saves its cursor before we leave the group, so a successor repeats nothing.
                await self._adjust({}, sending)

    async def _adjust(self, ours: dict[_Seat, Subscription], sending: Sender) -> None:
        if lost := [self._tasks.pop(seat) for seat in self._tasks.keys() - ours.keys()]:
            for task in lost:
                task.cancel()
            await asyncio.wait(lost)
        for seat in ours.keys() - self._tasks.keys():
            self._tasks[seat] = asyncio.create_task(sending.follow(ours[seat]))
