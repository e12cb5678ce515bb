from threading import Event

from makoflow.streams.loop import Loop
from makoflow.streams.memory import MemoryBroker
from makoflow.streams.store import MemoryStore
from tests.streams.counting import Counting, make_cluster, processor


class Restless(Counting):
    def tick(self):
        self.task.send("out", b"", b"tick", self.task.partition)

    def patience(self):
        return 0


def test_a_worker_that_stops_commits_nothing_for_a_partition_that_it_has_just_lost(monkeypatch):
    monkeypatch.setattr("makoflow.streams.loop.DRAIN_SECONDS", 0.05)
    broker, stop = MemoryBroker(), Event()
    loop = Loop(processor(Restless), make_cluster(broker), MemoryStore(), "a")
    for _ in range(3):
        loop.step()
    broker.join("count", "in")
    loop.member.poll()
    before = broker.end_offsets([("out", 0), ("out", 1)])

    stop.set()
    loop.run(stop)

    grown = [
        number for (_, number), end in broker.end_offsets(list(before)).items() if end > before["out", number]
    ]
    assert (all(before.values()), grown) == (True, list(loop.member.owned)) == (True, [0])
