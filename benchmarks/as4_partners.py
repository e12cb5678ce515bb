"""Any number of AS4 partners behind one listener with mutual TLS, in a thread of this process."""

import asyncio
import socket
from collections import defaultdict
from contextlib import contextmanager
from threading import Event, Thread
from time import perf_counter

from makoflow.as4.credentials import Credentials, Sources
from makoflow.as4.pki import TRUST
from makoflow.as4.server import Server
from makoflow.as4.trust import Trust
from makoflow.clock import system_clock
from makoflow.formats.reader import MAX_INTERCHANGE_BYTES


class Partners:
    def __init__(self, url, hanging):
        self.url = url
        self.received = defaultdict(list)
        """By MP-ID, each payload that has had a receipt, with its time."""
        self.hung = 0
        """How many requests have been left without an answer."""
        self._hanging = set(hanging)

    async def _take(self, received):
        if received.message.receiver in self._hanging:
            self.hung += 1
            await asyncio.Event().wait()
        self.received[received.message.receiver].append((perf_counter(), received.payload))
        return received.receipt(system_clock())

    async def serve(self, trust, listener, stop):
        async with Server(trust, self._take, "1.2", MAX_INTERCHANGE_BYTES).listening(listener):
            await asyncio.to_thread(stop.wait)


@contextmanager
def partners(pki, mp_ids, hanging):
    """Those that are `hanging` read a request and never answer."""
    sources = Sources({each: pki / each for each in mp_ids}, [pki / each for each in TRUST])
    trust, stop = Trust(Credentials(sources), None, system_clock), Event()
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        everybody = Partners(f"https://127.0.0.1:{listener.getsockname()[1]}/as4", hanging)
        thread = Thread(target=asyncio.run, args=[everybody.serve(trust, listener, stop)])
        thread.start()
        try:
            yield everybody
        finally:
            stop.set()
            thread.join()


@contextmanager
def refusing_url():
    """Its port is held, so that nobody else can come to listen there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{held.getsockname()[1]}/as4"
