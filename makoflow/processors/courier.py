"""Delivery over REST, outside the loop: a POST of the raw interchange, for which 2xx is the receipt."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import datetime
from threading import Thread
from time import monotonic
from typing import Protocol

import httpx
from msgspec import Struct

from makoflow.clock import Clock
from makoflow.config import Partner
from makoflow.formats.redispatch import is_xml
from makoflow.processors.records import Sealed

_ATTEMPT_SECONDS = 30
_TRIP_SECONDS = 0.25
"""A trip ends after this long, so that an acknowledgement never waits behind many other messages."""
_MAX_RESPONSE_BYTES = 65536
_XML = {"Content-Type": "application/xml"}
# These judge the message. Any other status judges the endpoint or our credentials, and will pass.
_FINAL = (400, 409, 413, 415, 422)


class Trip(Struct):
    """The receipts of the first few messages, and why the next one was not delivered."""

    receipts: list[datetime] = []
    failure: str | None = None
    final: bool = False


InHouse = Callable[[str, Sequence[Sealed]], Trip]
"""Delivers to the own party with that MP-ID. It blocks, but only on the Kafka that the loop needs anyway."""


class Courier(Protocol):
    def deliver(self, partner: Partner, messages: Sequence[Sealed]) -> Future[Trip]:
        """Sends in order and stops at the first failure."""


class RestCourier:
    """One event loop for all partners, so that one that hangs holds no thread."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tls = httpx.create_ssl_context()
        self._clients: dict[str, httpx.AsyncClient] = {}
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._loop.run_forever, name="courier", daemon=True)
        self._thread.start()

    def deliver(self, partner: Partner, messages: Sequence[Sealed]) -> Future[Trip]:
        return asyncio.run_coroutine_threadsafe(self._trip(partner, messages), self._loop)

    async def _trip(self, partner: Partner, messages: Sequence[Sealed]) -> Trip:
        trip, end = Trip(), monotonic() + _TRIP_SECONDS
        for message in messages:
            try:
                async with asyncio.timeout(_ATTEMPT_SECONDS):
                    status = await self._post(partner, message)
            except Exception as error:  # whatever one partner causes must not stop the others
                return Trip(trip.receipts, type(error).__name__)
            if not httpx.codes.is_success(status):
                return Trip(trip.receipts, f"HTTP {status}", final=status in _FINAL)
            trip.receipts.append(self._clock())
            if monotonic() > end:
                break
        return trip

    async def _post(self, partner: Partner, message: Sealed) -> int:
        if partner.mp_id not in self._clients:
            headers = {"Content-Type": "application/edifact"}
            if partner.token:
                headers["Authorization"] = f"Bearer {partner.token}"
            self._clients[partner.mp_id] = httpx.AsyncClient(headers=headers, verify=self._tls, timeout=None)
        client, own_headers = self._clients[partner.mp_id], _XML if is_xml(message.data) else None
        async with client.stream("POST", partner.url, content=message.data, headers=own_headers) as response:
            # Read only to keep the connection.
            async for _ in response.aiter_raw():
                if response.num_bytes_downloaded > _MAX_RESPONSE_BYTES:
                    break
            return response.status_code

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        trips = asyncio.all_tasks() - {asyncio.current_task()}
        for trip in trips:
            trip.cancel()
        await asyncio.gather(*trips, return_exceptions=True)
        for client in self._clients.values():
            await client.aclose()
