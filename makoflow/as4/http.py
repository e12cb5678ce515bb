"""What our clients and our server share."""

import ssl
from asyncio import BaseTransport

from aiohttp import StreamReader


async def read_body(stream: StreamReader, limit: int) -> bytearray | None:
    """None as soon as it exceeds `limit`."""
    body = bytearray()
    while chunk := await stream.readany():
        body += chunk
        if len(body) > limit:
            return None
    return body


def peer_chain(transport: BaseTransport) -> tuple[bytes, ...] | None:
    """What the other end has shown in the handshake. None without TLS."""
    connection: ssl.SSLObject | None = transport.get_extra_info("ssl_object")
    return tuple(connection.get_unverified_chain()) if connection else None
