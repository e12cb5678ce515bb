"""What one sender does with large messages costs the others little."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from threading import Event

from makoflow.as4.server import Server
from makoflow.gateway import as4
from tests.as4.wire import PAYLOAD, Request, is_receipt
from tests.as4.world import message
from tests.samples import LF, OTHER_LF
from tests.waiting import eventually

MIB = 2**20


def post_as(station, mp_id, padding):
    world, payload = station.world, PAYLOAD.replace(LF.encode(), mp_id.encode()) + padding
    request = Request(world, message(mp_id), payload, signer=world.signer(mp_id))
    return is_receipt(*station.post(*request, tls=world.tls(world.holder(mp_id, "tls"))))


def test_a_sender_whose_bodies_stall_leaves_room_for_the_others(world, monkeypatch):
    monkeypatch.setattr(as4, "MAX_INTERCHANGE_BYTES", MIB)
    with world.station() as station, ExitStack() as stack:
        for _ in range(10):
            connection = stack.enter_context(closing(station.connect()))
            connection.request("POST", "/as4", bytes(MIB // 2), {"Content-Length": MIB})

        assert post_as(station, OTHER_LF, random.Random(6).randbytes(MIB * 3 // 4))


def test_senders_of_large_messages_take_turns(world, monkeypatch):
    released, arrived, order, identity = Event(), [], [], Server._identity

    async def take(self, received):
        order.append(received.message.sender)
        await asyncio.to_thread(released.wait, 20)
        return received.receipt(world.clock())

    monkeypatch.setattr(as4.As4Gateway, "_take", take)
    monkeypatch.setattr(Server, "_identity", lambda *given: arrived.append(1) or identity(*given))
    with world.station() as station, ThreadPoolExecutor(5) as pool:
        for count, sender in enumerate([LF] * 4 + [OTHER_LF], 1):
            pool.submit(post_as, station, sender, bytes(MIB))
            eventually(lambda count=count: len(arrived) == count)
        released.set()

    assert order == [LF, OTHER_LF, LF, LF, LF]
