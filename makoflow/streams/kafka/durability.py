"""What makes an acknowledgement true: a second replica, or on the only broker an fsync."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from makoflow.streams.broker import Topic

REPLICAS = 3
TRANSACTION_LOG = "__transaction_state"
INTERNAL_TOPICS = ("__consumer_offsets", TRANSACTION_LOG)
"""A transaction's outcome and its offsets are only as safe as these."""

# Kafka's default. A producer's batch has up to 1,000,000 bytes.
_RECORD_BYTES, _LEAST_RECORD_BYTES = 1_048_588, 1_000_012


def settings(replicas: int) -> dict[str, str]:
    return {
        "min.insync.replicas": str(min(2, replicas)),
        "unclean.leader.election.enable": "false",
        "max.message.bytes": str(_RECORD_BYTES),
        **({"flush.messages": "1"} if replicas == 1 else {}),
    }


def hazards(topics: Mapping[str, Topic], brokers: int) -> Iterator[str]:
    """One sentence for each cause, however many topics it concerns."""
    concerned = defaultdict(list)
    for name, topic in sorted(topics.items()):
        for cause in _causes(name, topic, brokers):
            concerned[cause].append(name)
    return (f"{', '.join(names)}: {cause}" for cause, names in concerned.items())


def _causes(name: str, topic: Topic, brokers: int) -> Iterator[str]:
    def instead(key: str, wanted: object, harm: str) -> str:
        return f"{key}={topic.config[key]} {harm}, so set {key}={wanted} with kafka-configs.sh"

    # A hosted cluster may keep a setting to itself.
    number = {key: int(value) for key, value in topic.config.items() if value and value.isdecimal()}
    if topic.replicas > 1:
        if number.get("min.insync.replicas", 2) < 2:
            yield instead("min.insync.replicas", 2, "acknowledges what only one broker has")
        if topic.config.get("unclean.leader.election.enable") == "true":
            yield instead("unclean.leader.election.enable", "false", "can elect a leader that lacks records")
    elif brokers > 1:
        yield (
            f"a single replica among {brokers} brokers is lost with its broker, so add replicas with "
            "kafka-reassign-partitions.sh and set min.insync.replicas=2"
        )
    elif number.get("flush.messages", 1) > 1:
        yield instead("flush.messages", 1, "lets the only broker acknowledge what is not yet on its disk")
    if name not in INTERNAL_TOPICS and number.get("max.message.bytes", _RECORD_BYTES) < _LEAST_RECORD_BYTES:
        yield instead("max.message.bytes", _RECORD_BYTES, "refuses records that makoflow must write")
