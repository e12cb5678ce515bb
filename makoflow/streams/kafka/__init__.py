"""The `Broker` on a real cluster, through confluent-kafka."""

from makoflow.streams.kafka.broker import KafkaBroker

__all__ = ["KafkaBroker"]
