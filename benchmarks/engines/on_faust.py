"""The step on Faust, with its own driver and its `exactly_once`."""

import faust

from benchmarks.engines.step import Step, read_job

job = read_job()
step = Step(job)
app = faust.App(
    job["group"],
    broker=f"kafka://{job['bootstrap']}",
    processing_guarantee="exactly_once",
    store="rocksdb://",
    datadir=job["directory"],
    broker_commit_interval=job["commit_seconds"],
    broker_commit_every=job["commit_records"],
    producer_compression_type=job["compression"],
    producer_linger=job["linger_ms"] / 1000,
    producer_max_batch_size=job["batch_bytes"],
    key_serializer="raw",
    value_serializer="raw",
    topic_partitions=job["partitions"],
    topic_disable_leader=True,
    table_standby_replicas=0,
    web_enabled=False,
    cython_optimizations=True,
)
commands, events, outbox = (app.topic(job[name]) for name in ("commands", "events", "outbox"))
state, deadlines = (app.Table(name, key_type=bytes, value_type=bytes) for name in ("state", "deadlines"))


class Rows:
    def __init__(self, key):
        self._key = key

    def get(self, row):
        return state.get(self._key + row)

    def put(self, row, value):
        state[self._key + row] = value

    def wake(self, due):
        deadlines[due + self._key] = b"\x01"

    def cancel(self, due):
        del deadlines[due + self._key]


@app.agent(commands)
async def work(stream):
    async for event in stream.events():
        key = event.message.key
        written, queue, outgoing = step.run(key, event.message.value, Rows(key))
        for each in written:
            await events.send(key=key, value=each, partition=event.message.partition)
        await outbox.send(key=queue, value=outgoing)


worker = faust.Worker(app, loglevel="ERROR")
# To turn it, Faust would make a log record of every debug message.
worker.spinner = None
worker.execute_from_commandline()
