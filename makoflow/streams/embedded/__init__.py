"""Apache Kafka as a child process, for users who have neither Docker nor Java."""

from makoflow.streams.embedded.node import EmbeddedKafka

__all__ = ["EmbeddedKafka"]
