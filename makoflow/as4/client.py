"""Sending one user message, up to the proof that the partner has it."""

import asyncio
import os
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from datetime import datetime
from functools import partial
from io import BytesIO
from typing import Any, Literal

import aiohttp
from aiohttp.connector import Connection
from msgspec import Struct
from yarl import URL

from makoflow.as4.certificates import Certificate, newest
from makoflow.as4.credentials import Identity
from makoflow.as4.faults import Code, Fault, printable
from makoflow.as4.http import peer_chain, read_body
from makoflow.as4.messages import Packed, UserMessage, pack
from makoflow.as4.names import KeyReference, TlsVersion
from makoflow.as4.reach import Reach
from makoflow.as4.signals import Signal
from makoflow.as4.signature import Signature
from makoflow.as4.soap import MAX_ENVELOPE_BYTES
from makoflow.as4.trust import Trust
from makoflow.errors import MakoflowError, Refusal

Step = Literal["identity", "certificate", "connect", "tls", "answer", "receipt"]
STEPS: dict[Step, str] = {
    "identity": "our own certificates",
    "certificate": "the partner's encryption certificate",
    "connect": "the connection",
    "tls": "the TLS handshake",
    "answer": "the partner's answer",
    "receipt": "the signed receipt",
}
KEEP_SECONDS = 30
"""How long an idle connection is kept."""

_CONNECT_SECONDS = 10
_ENDED = "the connection ended without an answer"
_INLINE_BYTES = 64 * 1024
"""A larger payload is packed in a thread, and one at a time."""


class Failure(Exception):
    def __init__(self, step: Step, text: str, status: int | None = None, ebms: str | None = None) -> None:
        super().__init__(text)
        self.step = step
        self.text = text
        self.status = status
        self.ebms = ebms
        """The code of the partner's error."""


class Destination(Struct, frozen=True):
    url: str
    certificates: Sequence[Certificate]
    """The partner's, and those of their CAs."""
    key_reference: KeyReference = "x509-ski"
    tls: TlsVersion = "1.2"
    is_configured: bool = False
    """The URL stands in the configuration file."""


class Proof(Struct, frozen=True):
    at: datetime
    """As the receipt has it."""
    envelope: bytes
    compressed: bytes
    receipt: bytes


class _Connector(aiohttp.TCPConnector):
    """Checks the server before anything is sent to it."""

    def __init__(self, trust: Trust, **options: Any) -> None:
        super().__init__(**options)
        self._trust = trust

    async def connect(self, req: aiohttp.ClientRequest, traces: Any, timeout: Any) -> Connection:
        connection = await super().connect(req, traces, timeout)
        try:
            if connection.transport and (chain := peer_chain(connection.transport)) is not None:
                # One server may stand for several MP-IDs. It is the receipt that proves which has answered.
                server, host = await self._trust.check(chain), req.url.raw_host or ""
                if not server.names_host(host):
                    raise Refusal(
                        "certificate_invalid", f"the certificate {server.name} does not name {host}"
                    )
        except BaseException:
            connection.close()
            raise
        return connection


class Sessions(AbstractAsyncContextManager["Sessions"]):
    """One that connects anywhere and one that is confined, so that they share no kept connection."""

    def __init__(
        self,
        reach: Reach,
        connector: Callable[..., aiohttp.TCPConnector] = aiohttp.TCPConnector,
        **options: Any,
    ) -> None:
        # Without a limit, a server that hangs takes no connection from another.
        connector = partial(connector, limit=0, keepalive_timeout=KEEP_SECONDS, **options)
        self._reach = reach
        self._free = _new_session(connector())
        self._confined = _new_session(connector(socket_factory=reach.new_socket))

    def to(self, url: str, *, is_configured: bool = False) -> aiohttp.ClientSession:
        # By aiohttp's own parser, since parsers differ on what a URL's host is.
        parsed = URL(url)
        is_free = is_configured or self._reach.lists(parsed.raw_host or "", parsed.port)
        return self._free if is_free else self._confined

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self._free.close(), self._confined.close())


def _new_session(connector: aiohttp.BaseConnector) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
        auto_decompress=False,
        headers={"User-Agent": "makoflow"},
        skip_auto_headers=["Accept-Encoding"],
    )


async def post(
    session: aiohttp.ClientSession, url: str, data: bytes, seconds: float, **options: Any
) -> tuple[int, str, bytes]:
    """The status, the Content-Type and a body of an envelope's size. A redirect is not followed."""
    try:
        async with (
            asyncio.timeout(seconds),
            session.post(
                url,
                data=BytesIO(data) if len(data) > _INLINE_BYTES else data,
                allow_redirects=False,
                **options,
            ) as response,
        ):
            body = await read_body(response.content, 2 * MAX_ENVELOPE_BYTES)
            return response.status, response.headers.get("Content-Type", ""), bytes(body or b"")
    except MakoflowError as error:
        raise Failure("tls", error.text) from None
    except aiohttp.ClientConnectorCertificateError as error:
        cause = getattr(error.certificate_error, "verify_message", "")
        raise Failure("tls", f"the server's certificate is not trusted: {cause}") from None
    except aiohttp.ClientConnectorError as error:
        cause = error.os_error
        if isinstance(error, aiohttp.ClientSSLError) or isinstance(cause, ConnectionResetError):
            text = getattr(cause, "reason", None) or "the server has hung up"
            raise Failure("tls", f"the TLS handshake failed: {text}") from None
        # asyncio's own words for a refusal only repeat the address.
        reason = os.strerror(cause.errno) if cause.errno and cause.errno > 0 else cause.strerror
        raise Failure("connect", f"cannot connect: {reason or type(cause).__name__}") from None
    except aiohttp.ConnectionTimeoutError:
        raise Failure("connect", f"no connection within {_CONNECT_SECONDS} s") from None
    except TimeoutError:
        raise Failure("answer", f"no answer within {seconds:.0f} s") from None
    except (aiohttp.ClientError, OSError) as error:
        # Its text may quote the URL, and so a secret.
        raise Failure("answer", f"{_ENDED} ({type(error).__name__})") from None


class Client(AbstractAsyncContextManager["Client"]):
    """For one event loop."""

    def __init__(self, trust: Trust, reach: Reach | None = None) -> None:
        self._trust = trust
        self._sessions = Sessions(reach or Reach(), _Connector, trust=trust)
        self._packing = asyncio.Lock()

    async def send(
        self, message: UserMessage, payload: bytes | None, to: Destination, seconds: float
    ) -> Proof:
        """Raises `Failure`."""
        keyring, now = self._trust.credentials.keyring, self._trust.clock()
        try:
            identity = self._identity(message.sender)
            signer = identity.signer(now)
            tls = keyring.context(identity.files[identity.current("tls", now)], to.tls, server=False)
        except Refusal as error:
            raise Failure("identity", error.text) from None
        recipient = await self._recipient(message.receiver, to.certificates, now)
        packing = partial(pack, message, payload, signer, recipient, to.key_reference)
        if payload and len(payload) > _INLINE_BYTES:
            async with self._packing:
                packed = await asyncio.to_thread(packing)
        else:
            packed = packing()
        headers = {"Content-Type": packed.content_type}
        session = self._sessions.to(to.url, is_configured=to.is_configured)
        try:
            answer = await post(session, to.url, packed.body, seconds, headers=headers, ssl=tls)
        except Failure as failure:
            if to.tls == "1.3" and failure.text.startswith(_ENDED):
                # There the client's handshake is over before the server has judged its certificate.
                hint = "in TLS 1.3, that is also how a server refuses our certificate"
                raise Failure(failure.step, f"{failure.text}; {hint}") from None
            raise
        return await self._proof(message, packed, *answer)

    def _identity(self, mp_id: str) -> Identity:
        if (identity := self._trust.credentials.keyring.identities.get(mp_id)) is None:
            raise Refusal("identity_missing", f"the [[party]] {mp_id} has no `as4` directory")
        return identity

    async def _recipient(self, mp_id: str, certificates: Sequence[Certificate], now: datetime) -> Certificate:
        """The newest that can be trusted."""
        cause = f"there is no valid encryption certificate of {mp_id}; see `makoflow partner set`"
        issuers = [each.der for each in certificates if each.is_ca]
        for each in newest([each for each in certificates if each.serves("encryption")], now):
            try:
                each.require("encryption", mp_id)
                return await self._trust.check((each.der, *issuers))
            except MakoflowError as error:
                cause = error.text
        raise Failure("certificate", cause)

    async def _proof(
        self, message: UserMessage, packed: Packed, status: int, content_type: str, body: bytes
    ) -> Proof:
        try:
            signal = Signal(content_type, body)
        except Fault as fault:
            if 200 <= status < 300:
                cause = f"{Code.MissingReceipt}: HTTP {status} without a receipt"
                raise Failure("receipt", cause + f" ({printable(fault.text)})" * bool(body)) from None
            raise Failure("answer", f"HTTP {status}", status) from None
        if refusal := signal.error():
            # The log cuts off what follows either beginning, since it may quote our message.
            lead = "" if re.fullmatch(r"EBMS:\d{4}", refusal[0]) else "the partner says: "
            raise Failure("answer", lead + " ".join(refusal).strip(), status, refusal[0])
        try:
            at = signal.receipt_time(message.id, packed.digests)
            signature = Signature(signal.envelope)
            signer = await self._trust.check(signature.chain)
            signer.require("signing", message.receiver)
            signature.verify(signer)
        except MakoflowError as error:
            raise Failure("receipt", f"{Code.InvalidReceipt}: {printable(error.text)}") from None
        return Proof(at, packed.envelope, packed.compressed, signal.envelope.data)

    async def __aexit__(self, *_: object) -> None:
        await self._sessions.__aexit__()
