"""The workflow processor."""

from functools import partial

from makoflow.processors.installation import Installation
from makoflow.processors.records import COMMANDS, COMMANDS_URGENT, DEADLINES, STATE
from makoflow.processors.workflows.dispatch import Dispatcher
from makoflow.streams.task import Processor


def workflows(installation: Installation) -> Processor:
    return Processor(
        name="workflows",
        inputs=[COMMANDS, COMMANDS_URGENT],
        tables=[STATE, DEADLINES],
        handler=partial(Dispatcher, installation),
        observer=installation.directory.observe,
        trims_input=True,
    )
