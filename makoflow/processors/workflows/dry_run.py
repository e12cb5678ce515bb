"""A call that is run against its process as it stands, and then undone."""

from collections.abc import Callable

from makoflow.formats.redispatch import is_xml
from makoflow.processors.deliveries import Outgoing, parties_of
from makoflow.processors.outbox.bundles import seal
from makoflow.processors.records import OUTBOX, OUTBOX_URGENT, Stream
from makoflow.streams.broker import Record
from makoflow.streams.task import Task


class _Undo(Exception):
    def __init__(self, status: str, staged: list[Record]) -> None:
        self.status = status
        self.staged = staged


def try_out(task: Task, step: Callable[[], Stream]) -> tuple[str, list[str]]:
    """The status that the step would give, and what it would send. Raises what the step raises."""
    before = len(task.outputs)

    def work() -> None:
        status = step().status
        raise _Undo(status, [each for each in task.outputs[before:] if each.topic in (OUTBOX, OUTBOX_URGENT)])

    error = task.attempt(work)
    assert error
    if not isinstance(error, _Undo):
        raise error
    return error.status, [_text(task, each) for each in error.staged]


def _text(task: Task, record: Record) -> str:
    message = task.cluster.codec.decode(record.value)
    if isinstance(message, Outgoing):
        message, _ = seal(*parties_of(record.key), b"", [message], task.now)
    return str(message.data, "utf-8" if is_xml(message.data) else "latin-1")
