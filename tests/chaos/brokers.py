"""Three KRaft nodes, each a broker and a controller, with Kafka's own timeouts.

Like the embedded node and the Strimzi component, they look for expired transactions every second.
"""

import shutil
from contextlib import suppress

from confluent_kafka import KafkaException

from makoflow.streams.embedded import EmbeddedKafka
from tests.chaos.relay import Relay

_TRANSACTION_PARTITIONS = 6
_STOCK = (
    "log.flush.interval.messages",
    "broker.session.timeout.ms",
    "controlled.shutdown.enable",
    "group.coordinator.append.linger.ms",
    "metadata.max.idle.interval.ms",
)
_SHARED = {
    "inter.broker.listener.name": "PLAINTEXT",
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": _TRANSACTION_PARTITIONS,
    # So that a node that has come back leads again within a run.
    "leader.imbalance.check.interval.seconds": 20,
    "num.io.threads": 2,
}


class Node(EmbeddedKafka):
    def _fence_previous_run(self, java):
        """The others do that."""

    def _process(self, command, log="kafka.log"):
        """In a session of its own, like each role, since Linux shares the CPU by sessions."""
        return super()._process([shutil.which("setsid"), *command], log)

    def _await(self, condition, log=""):
        """It listens only once there is a quorum."""


class Brokers:
    """Each of `links` is a listener of its own, which clients reach only through relays."""

    def __init__(self, directory, links, ports):
        self.nodes = {number: Node(directory / f"kafka-{number}") for number in (1, 2, 3)}
        self.relays = {}
        controllers = {number: f"127.0.0.1:{next(ports)}" for number in self.nodes}
        for number, node in self.nodes.items():
            node.cluster_id, node.bootstrap = self.nodes[1].cluster_id, f"127.0.0.1:{next(ports)}"
            bound = {"PLAINTEXT": node.bootstrap, "CONTROLLER": controllers[number]}
            advertised = dict(bound)
            for link in links:
                relay = self.relays[link, number] = Relay(next(ports), next(ports))
                bound[link.upper()] = f"127.0.0.1:{relay.target}"
                advertised[link.upper()] = f"127.0.0.1:{relay.port}"
            node.properties = {key: value for key, value in node.properties.items() if key not in _STOCK}
            node.properties |= _SHARED | {
                "node.id": number,
                "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in controllers.items()),
                "listeners": ",".join(f"{name}://{at}" for name, at in bound.items()),
                "advertised.listeners": ",".join(f"{name}://{at}" for name, at in advertised.items()),
                "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in bound),
            }

    def bootstrap(self, link=None):
        if link:
            return ",".join(f"127.0.0.1:{self.relays[link, number].port}" for number in self.nodes)
        return ",".join(node.bootstrap for node in self.nodes.values())


def _partitions(broker, topic=None):
    with suppress(KafkaException):
        found = broker.admin.list_topics(topic, timeout=2).topics.values()
        return [partition for each in found for _, partition in sorted(each.partitions.items())]
    return []


def are_in_sync(broker):
    return {len(each.isrs) for each in _partitions(broker)} == {3}


def leader(broker, topic, number):
    partitions = _partitions(broker, topic)
    return partitions[number % len(partitions)].leader if partitions else None


def coordinator(broker, transactional_id):
    """Kafka goes by Java's hash of the id."""
    code = 0
    for character in transactional_id:
        code = (31 * code + ord(character)) % 2**32
    return leader(broker, "__transaction_state", min(code, 2**32 - code))
