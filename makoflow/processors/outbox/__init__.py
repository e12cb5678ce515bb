"""The outbox: seals in one transaction, sends after the commit, and reports in another.

The bytes are committed before the first attempt, so every later attempt repeats them exactly.
"""

from functools import partial

from makoflow.processors.installation import Installation
from makoflow.processors.outbox.dispatch import Outbox
from makoflow.processors.outbox.trips import Courier, InHouse
from makoflow.processors.records import OUTBOX, OUTBOX_STATE, OUTBOX_URGENT
from makoflow.streams.task import Processor


def outbox(installation: Installation, courier: Courier, in_house: InHouse) -> Processor:
    return Processor(
        name="outbox",
        inputs=[OUTBOX, OUTBOX_URGENT],
        tables=[OUTBOX_STATE],
        handler=partial(Outbox, installation, courier, in_house),
        observer=installation.directory.observe,
        trims_input=True,
    )
