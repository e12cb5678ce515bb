"""A small processor that uses all of the loop. As a script, it is a worker that tests stop and kill."""

import os
import signal
import sys
from pathlib import Path
from threading import Event

from makoflow.clock import micros, system_clock
from makoflow.schemas import Codec
from makoflow.streams.blobs import Blobs
from makoflow.streams.dead_letters import DeadLetter
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.loop import Loop
from makoflow.streams.schema_ids import TopicRegistry
from makoflow.streams.store import RocksStore
from makoflow.streams.task import Cluster, Handler, Processor
from makoflow.streams.timers import Timers
from makoflow.streams.topics import COMPACTED, KEPT, ensure_topics

POISON = set()


class Counting(Handler):
    """Appends each value to its key's row and sends the row's length. `ring at N` sets a timer."""

    def __init__(self, task):
        self.task = task
        self.rows = task.tables["rows"]
        self.timers = Timers(task.tables["timers"], b"t")

    def process(self, record):
        if record.value.startswith(b"ring at "):
            self.timers.set(int(record.value[8:]), record.key)
            self.task.send("out", record.key, b"set")
            return
        row = (self.rows.get(record.key) or b"") + record.value
        self.rows.put(record.key, row)
        self.task.send("out", record.key, b"%d" % len(row))
        if record.value in POISON:
            raise ValueError("poison")

    def tick(self):
        for name in self.timers.pop_before(micros(self.task.now)):
            self.task.send("out", name, b"rang")
            self.rang()

    def rang(self):
        pass


class Freezing(Counting):
    """Stops its process with a timer's work staged and not yet committed."""

    frozen = False

    def rang(self):
        if not Freezing.frozen:
            Freezing.frozen = True
            os.kill(os.getpid(), signal.SIGSTOP)


def processor(handler=Counting):
    return Processor(
        name="count", inputs=["in", "bulk"], tables=["rows", "timers"], handler=handler, trims_input=True
    )


def make_cluster(broker, clock=system_clock):
    ensure_topics(
        broker, {"in": KEPT, "bulk": KEPT, "out": KEPT, "rows": COMPACTED, "timers": COMPACTED}, 2, "topic"
    )
    return Cluster(broker, Codec(TopicRegistry(broker), [(DeadLetter, None)]), Blobs(broker, 2), 2, clock)


if __name__ == "__main__":
    address, prefix, directory = sys.argv[1:]
    cluster = make_cluster(KafkaBroker(address, prefix))
    Loop(processor(Freezing), cluster, RocksStore(Path(directory)), "freezing").run(Event())
