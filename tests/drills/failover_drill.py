"""Kafka is asked, and a worker commits, while each of three brokers in turn is killed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from time import monotonic, sleep

import pytest

from makoflow.errors import Unavailable
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.embedded.node import free_ports
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.topics import KEPT, ensure_topics
from tests.chaos.brokers import Brokers, are_in_sync
from tests.waiting import eventually

PARTITIONS = [("in", number) for number in range(6)]


def answer(ask):
    with suppress(Unavailable):
        return ask()


@pytest.mark.timeout(600)
def test_every_answer_is_right_and_they_come_again_while_the_broker_is_still_down(tmp_path):
    cluster = Brokers(tmp_path, [], iter(free_ports(6)))
    with ExitStack() as stack:
        for node in cluster.nodes.values():
            node.start()
            stack.callback(lambda node=node: node.process.kill() or node.process.wait())
        broker = stack.enter_context(closing(KafkaBroker(cluster.bootstrap())))
        eventually(lambda: answer(broker.size) == 3, 120)
        ensure_topics(broker, {"in": KEPT, "log": KEPT}, len(PARTITIONS), "topic")
        for topic, number in PARTITIONS:
            broker.append(Record(topic, b"", b"", number)).result()
        eventually(lambda: answer(lambda: broker.committed("group") == {}))
        member, writer = stack.enter_context(closing(broker.join("workers", "in"))), broker.writer("w")

        def step():
            """Counts on from the group's offset."""
            member.poll()
            if not member.owned:
                return None
            done = member.committed(PARTITIONS).get(PARTITIONS[0], 0)
            changes = [[Record("log", b"k", b"%d" % done, number)] for _, number in PARTITIONS]
            return bool(writer.commit([], changes, dict.fromkeys(PARTITIONS, done + 1), member))

        eventually(lambda: answer(step), 60)
        asks = [
            step,
            lambda: broker.start_offsets(PARTITIONS) == dict.fromkeys(PARTITIONS, 0),
            lambda: broker.end_offsets(PARTITIONS) == dict.fromkeys(PARTITIONS, 1),
            lambda: broker.topics(["in"])["in"].partitions == len(PARTITIONS),
            lambda: broker.committed("group") == {},
        ]

        def keep_asking(ask):
            answers, end = [], monotonic() + 25
            while monotonic() < end or (not answers[-1] and monotonic() < end + 30):
                answers.append(answer(ask))
                sleep(0.05)
            return False in answers, answers[-1]

        for node in cluster.nodes.values():
            with ThreadPoolExecutor(len(asks)) as pool:
                results = pool.map(keep_asking, asks)
                sleep(1)
                node.process.kill()
            assert list(results) == [(False, True)] * len(asks)
            node.process.wait()
            node.start()
            eventually(lambda: sleep(0.5) or are_in_sync(broker), 120)

        done = eventually(lambda: answer(lambda: member.committed(PARTITIONS)))[PARTITIONS[0]]
        written = sorted((each.partition, int(each.value)) for each in read_topic(broker, "log"))
        assert written == [(number, each) for _, number in PARTITIONS for each in range(done)]
