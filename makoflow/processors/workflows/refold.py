"""Folding snapshots again from `events` after a workflow's version has changed.

Kafka has no index by key, so one pass over the partition serves all its processes, before it takes input.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from makoflow.catalogue import Catalogue
from makoflow.errors import Fatal, SetupError, Unavailable
from makoflow.processors.records import EVENTS, STATE, Event, Stream, Versions
from makoflow.streams.broker import batches_to_end
from makoflow.streams.task import Task

_VERSIONS = b"v"
_UNDER_WAY = 0


def refold(task: Task, catalogue: Catalogue) -> Iterator[None]:
    broker, codec, state = task.cluster.broker, task.cluster.codec, task.tables[STATE]
    stored: dict[str, int] = codec.decode(data).versions if (data := state.get(_VERSIONS)) else {}
    current = stored | {name: workflow.version for name, workflow in catalogue.workflows.items()}
    if stale := {name for name, version in stored.items() if version != current[name]}:
        # A pass that is cut short leaves half-folded snapshots, so whoever comes next starts over.
        state.put(_VERSIONS, codec.encode(Versions(stored | dict.fromkeys(stale, _UNDER_WAY))))
        for batch in batches_to_end(broker, broker.start_offsets([(EVENTS, task.partition)])):
            for record in batch:
                value = task.cluster.blobs.resolve(record).value
                if (name := codec.decode_envelope(value, Event)[0].workflow) not in stale:
                    continue
                workflow = catalogue.workflows[name]
                try:
                    event: Event = codec.decode(value)
                    row = state.get(record.key)
                    stream = (
                        codec.decode_envelope(row, Stream)[0] if event.sequence == 1 else codec.decode(row)
                    )
                    folded = workflow.fold(
                        workflow.initial if event.sequence == 1 else stream.body, event.body
                    )
                    state.put(
                        record.key, codec.encode(replace(stream, version=workflow.version, body=folded))
                    )
                except Unavailable, Fatal:
                    raise
                except Exception as error:
                    text = f"version {workflow.version} of {name} cannot fold its stored events"
                    raise SetupError("refold_failed", f"{text} ({error!r}); mend it or roll back") from error
            yield
    if current != stored:
        state.put(_VERSIONS, codec.encode(Versions(current)))
