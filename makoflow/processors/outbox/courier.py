"""Delivery over REST and AS4, outside the loop."""

import asyncio
import ssl
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AsyncExitStack, nullcontext
from threading import Thread
from time import monotonic

import httpx

from makoflow.as4 import names
from makoflow.as4.client import Client, Destination, Failure, Sessions, post
from makoflow.as4.faults import Code
from makoflow.as4.messages import UserMessage
from makoflow.as4.reach import Reach
from makoflow.as4.trust import Trust
from makoflow.clock import Clock
from makoflow.formats.redispatch import is_xml
from makoflow.processors.deliveries import Sealed
from makoflow.processors.directory import Entry
from makoflow.processors.outbox.trips import Receipt, Trip, Verdict

MAX_TRIPS, MAX_UNPROVEN_TRIPS, MAX_FAILING_TRIPS = 1024, 768, 256
"""At once. Partners whose last trip has failed share the smallest number, and the middle one with those
that have not been tried yet. So neither can take all places from the partners that answer."""
ATTEMPT_SECONDS = 30
_SLOWEST_BYTES_PER_SECOND = 250_000
_TRIP_SECONDS = 0.25
"""A trip ends after this long, so that an acknowledgement never waits behind many other messages."""

# What is not listed judges the endpoint, the credentials or the agreement. That would be the same for
# every message, and passes once somebody mends it.
_BY_STATUS: dict[int | None, Verdict] = dict.fromkeys((400, 409, 413, 415, 422), "final")
_BY_STATUS[500] = "unclear"
_BY_ERROR: dict[str | None, Verdict] = {
    Code.ValueNotRecognized: "unclear",
    Code.FeatureNotSupported: "unclear",
    Code.ValueInconsistent: "final",
    Code.Other: "unclear",
    Code.MimeInconsistency: "unclear",
    Code.InvalidHeader: "unclear",
    Code.ProcessingModeMismatch: "unclear",
    Code.ExternalPayloadError: "final",
    Code.DecompressionFailure: "final",
    "EBMS:4001": "duplicate",
}
_PHASE4_DUPLICATE = "was already handled"
"""Older releases say that under EBMS:0004."""
_SWITCHES = {"request": names.REQUEST_SWITCH, "confirm": names.CONFIRM_SWITCH}


class HttpCourier:
    """One event loop for all partners, so that a server that hangs holds no thread."""

    def __init__(self, clock: Clock, trust: Trust | None = None, reach: Reach | None = None) -> None:
        self._clock = clock
        self._trips = asyncio.Semaphore(MAX_TRIPS)
        self._failing_trips = asyncio.Semaphore(MAX_FAILING_TRIPS)
        self._unproven_trips = asyncio.Semaphore(MAX_UNPROVEN_TRIPS)
        self._answers: dict[tuple[str, str], bool] = {}
        self._stack = AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        # Looking up a name blocks a thread. With asyncio's few, some dead name servers would hold up all.
        self._loop.set_default_executor(ThreadPoolExecutor(MAX_TRIPS, "resolver"))
        self._loop.run_until_complete(self._open(httpx.create_ssl_context(), trust, reach or Reach()))
        self._thread = Thread(target=self._loop.run_forever, name="courier", daemon=True)
        self._thread.start()

    async def _open(self, tls: ssl.SSLContext, trust: Trust | None, reach: Reach) -> None:
        self._sessions = await self._stack.enter_async_context(Sessions(reach, ssl=tls))
        self._as4 = await self._stack.enter_async_context(Client(trust, reach)) if trust else None

    def deliver(self, party: str, partner: Entry, messages: Sequence[Sealed]) -> Future[Trip]:
        return asyncio.run_coroutine_threadsafe(self._admit(party, partner, messages), self._loop)

    async def _admit(self, party: str, partner: Entry, messages: Sequence[Sealed]) -> Trip:
        answers = self._answers.get(queue := (party, partner.mp_id))
        async with (
            self._failing_trips if answers is False else nullcontext(),
            nullcontext() if answers else self._unproven_trips,
            self._trips,
        ):
            trip = await self._trip(party, partner, messages)
        # Whoever refuses a message for good is there, and will take the next one.
        self._answers[queue] = not trip.failure or trip.verdict in ("final", "duplicate")
        return trip

    async def _trip(self, party: str, partner: Entry, messages: Sequence[Sealed]) -> Trip:
        receipts: list[Receipt] = []
        send, end = self._by_as4 if partner.transport == "as4" else self._by_rest, monotonic() + _TRIP_SECONDS
        for message in messages:
            try:
                seconds = ATTEMPT_SECONDS + len(message.data) / _SLOWEST_BYTES_PER_SECOND
                receipts.append(await send(party, partner, message, seconds))
            except Failure as failure:
                return Trip(receipts, failure.text, _verdict(failure, partner))
            except Exception as error:  # whatever one partner causes must not stop the others
                return Trip(receipts, type(error).__name__)
            if monotonic() > end:
                break
        return Trip(receipts)

    async def _by_rest(self, party: str, partner: Entry, message: Sealed, seconds: float) -> Receipt:
        headers = {"Content-Type": "application/xml" if is_xml(message.data) else "application/edifact"}
        if partner.token:
            headers["Authorization"] = f"Bearer {partner.token}"
        to = destination(partner)
        session = self._sessions.to(to.url, is_configured=to.is_configured)
        try:
            status, *_ = await post(session, to.url, message.data, seconds, headers=headers)
        except ValueError:
            # aiohttp refuses to build the request. The configuration is checked for this, `token_env` is not.
            raise Failure("identity", "the token has a line break, or the URL has a user too") from None
        if not 200 <= status < 300:
            raise Failure("answer", f"HTTP {status}", status)
        return Receipt(self._clock())

    async def _by_as4(self, party: str, partner: Entry, message: Sealed, seconds: float) -> Receipt:
        if not self._as4:
            raise Failure("identity", "the configuration has no [as4]")
        payload = None if message.switch else message.data
        proof = await self._as4.send(
            user_message(party, partner.mp_id, message), payload, destination(partner), seconds
        )
        # The partner's clock starts our Frist, but only within what is possible.
        at = min(max(proof.at, message.at), self._clock())
        return Receipt(at, proof.envelope, proof.compressed, proof.receipt)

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
        await self._stack.aclose()


def _verdict(failure: Failure, partner: Entry) -> Verdict:
    if partner.transport == "rest" or failure.status == 413:
        return _BY_STATUS.get(failure.status, "retry")
    if failure.ebms == Code.Other and _PHASE4_DUPLICATE in failure.text:
        return "duplicate"
    if failure.ebms:
        return _BY_ERROR.get(failure.ebms, "retry")
    # A proxy answers a missing client certificate with 400, too.
    return "unclear" if failure.status in _BY_STATUS else "retry"


def destination(partner: Entry) -> Destination:
    is_configured = partner.source == "configuration"
    return Destination(
        partner.url or "", partner.certificates, partner.key_reference, partner.tls, is_configured
    )


def user_message(party: str, partner: str, sealed: Sealed) -> UserMessage:
    purpose = names.REDISPATCH if is_xml(sealed.data) else names.MARKET
    return UserMessage(
        id=sealed.message_id(party, partner),
        at=sealed.at,
        sender=party,
        receiver=partner,
        purpose=_SWITCHES[sealed.switch] if sealed.switch else purpose,
        properties={
            "BDEWDocumentType": sealed.type,
            "BDEWDocumentNo": sealed.reference,
            "BDEWDocumentDate": f"{sealed.at:%F}",
            "BDEWApplicationReference": sealed.application,
        },
    )
