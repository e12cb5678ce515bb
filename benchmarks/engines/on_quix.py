"""The step on Quix Streams. It runs in an environment of its own."""

from quixstreams import Application
from quixstreams.models import Serializer

from benchmarks.engines.step import Step, read_job


class Rows:
    """Quix has one store, and puts the message's key before each row. So deadlines are not sorted by time."""

    def __init__(self, state):
        self.get, self.put, self.cancel = state.get_bytes, state.set_bytes, state.delete

    def wake(self, due):
        self.put(due, b"\x01")


class Payload(Serializer):
    def __call__(self, value, ctx):
        return value[2]


def outputs(value, key, timestamp, headers, state):
    """Each with its topic and key. Branches of the dataframe would copy every value."""
    written, queue, outgoing = step.run(key, value, Rows(state))
    return [*((events, key, each) for each in written), (outbox, queue, outgoing)]


job = read_job()
step = Step(job)
app = Application(
    job["bootstrap"],
    consumer_group=job["group"],
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=job["commit_seconds"],
    commit_every=job["commit_records"],
    # It commits only between polls, and one waits for a second by default.
    consumer_poll_timeout=job["commit_seconds"] / 4,
    producer_extra_config={"compression.type": job["compression"], "linger.ms": job["linger_ms"]},
    state_dir=job["directory"],
    loglevel="WARNING",
)
commands = app.topic(job["commands"], key_deserializer="bytes", value_deserializer="bytes")
events, outbox = (app.topic(job[name], value_serializer=Payload()) for name in ("events", "outbox"))
frame = app.dataframe(commands).apply(outputs, stateful=True, metadata=True, expand=True)
frame.to_topic(lambda value, *_: value[0], key=lambda value: value[1])
app.run()
