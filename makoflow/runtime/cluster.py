"""Reaching Kafka, and readying its topics and schemas."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from makoflow.catalogue import Catalogue
from makoflow.clock import Clock, system_clock
from makoflow.config import load_config
from makoflow.errors import SetupError
from makoflow.processors.installation import Installation
from makoflow.processors.records import TOPICS, record_types
from makoflow.schemas import Codec, HttpRegistry
from makoflow.streams.blobs import Blobs
from makoflow.streams.broker import Broker
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.schema_ids import TopicRegistry
from makoflow.streams.task import Cluster
from makoflow.streams.topics import ensure_topics

KAFKA_DIRECTORY = "kafka"


def load_installation(config: Path) -> Installation:
    return Installation(load_config(config), Catalogue.installed())


def prepare(installation: Installation, broker: Broker, clock: Clock = system_clock) -> Cluster:
    partitions = installation.config.kafka.partition_count()
    url = installation.config.schemas.registry_url
    ensure_topics(broker, TOPICS, partitions, "registry" if url else "topic")
    codec = Codec(HttpRegistry(url) if url else TopicRegistry(broker), record_types(installation.catalogue))
    return Cluster(broker, codec, Blobs(broker, partitions), partitions, clock)


@contextmanager
def connect(installation: Installation, data_dir: Path) -> Iterator[Cluster]:
    """To the configured cluster, or to the embedded Kafka that runs in `data_dir`."""
    kafka = installation.config.kafka
    address = data_dir / KAFKA_DIRECTORY / "bootstrap"
    if not kafka.bootstrap and not address.exists():
        raise SetupError(
            "kafka_missing", f"no `makoflow up` runs in {data_dir}, and [kafka] bootstrap is not set"
        )
    with closing(
        KafkaBroker(kafka.bootstrap or address.read_text(), kafka.prefix, kafka.client_properties())
    ) as broker:
        broker.size()
        yield prepare(installation, broker)
