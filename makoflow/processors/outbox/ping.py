"""AS4's test service: a message that the partner answers with a receipt, and delivers to nobody."""

from uuid import uuid4

from makoflow.as4 import names
from makoflow.as4.client import Client, Proof
from makoflow.as4.messages import UserMessage
from makoflow.as4.reach import Reach
from makoflow.as4.trust import Trust
from makoflow.processors.directory import Entry
from makoflow.processors.outbox.courier import ATTEMPT_SECONDS, destination


async def run_test_service(trust: Trust, party: str, partner: Entry, reach: Reach | None = None) -> Proof:
    """It has a payload, so that the encryption is tried too. Raises `Failure`."""
    message = UserMessage(
        id=f"{uuid4()}@{party}", at=trust.clock(), sender=party, receiver=partner.mp_id, purpose=names.TEST
    )
    async with Client(trust, reach) as client:
        return await client.send(message, b"test", destination(partner), ATTEMPT_SECONDS)
