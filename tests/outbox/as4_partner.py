"""A market partner's AS4 endpoint on loopback, and the configuration that reaches it."""

import asyncio
from datetime import timedelta
from threading import Event, Thread

import msgspec

from makoflow.as4.pki import CRLS, TRUST, Pki
from makoflow.as4.server import Server
from makoflow.clock import system_clock
from makoflow.config import Config
from makoflow.runtime import host
from makoflow.runtime.as4 import open_trust
from tests.samples import LF


def new_pki(directory):
    return Pki(directory, system_clock() - timedelta(days=1))


def enrol(pki, mp_id, listener=None):
    """Returns the URL that its certificates name."""
    url = f"https://127.0.0.1:{listener.getsockname()[1] if listener else 1}/as4"
    pki.enrol(mp_id, url, system_clock() - timedelta(days=1))
    return url


def tables(pki, party, role, partner=None, **fields):
    directory = pki.directory
    found = {
        "party": [{"mp_id": party, "roles": [role], "as4": str(directory / party)}],
        "network": {"allow": ["127.0.0.1"]},
        "as4": {
            "trust": [str(directory / each) for each in TRUST],
            "crls": [str(directory / each) for each in CRLS],
        },
    }
    if partner:
        certificates = [str(directory / partner / "encryption.crt")]
        found["partner"] = [{"mp_id": partner, "certificates": certificates, **fields}]
    return found


class As4Inbox:
    """Keeps every proven message. `respond` runs before the receipt, and may block or raise a `Fault`."""

    def __init__(self, pki, respond=lambda received: None):
        self.received, self.respond = [], respond
        self._listener, self._stop = host.listen("127.0.0.1:0"), Event()
        self.url = enrol(pki, LF, self._listener)
        self._trust = open_trust(msgspec.convert(tables(pki, LF, "LF"), Config), system_clock, None)
        self._thread = Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    async def _serve(self):
        async with Server(self._trust, self._take, "1.2", 2**20).listening(self._listener):
            await asyncio.to_thread(self._stop.wait)

    async def _take(self, received):
        self.received.append(received)
        await asyncio.to_thread(self.respond, received)
        return received.receipt(system_clock())

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._listener.close()
