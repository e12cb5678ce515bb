"""Reaching Kafka, and readying its topics and schemas."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import structlog

from makoflow.catalogue import Catalogue
from makoflow.clock import Clock, system_clock
from makoflow.config import load_config
from makoflow.errors import SetupError
from makoflow.formats.rules import packs
from makoflow.fristen import berlin_day
from makoflow.processors.installation import Installation
from makoflow.processors.records import TOPICS, record_types
from makoflow.runtime.host import is_locked
from makoflow.schemas import Codec, HttpRegistry
from makoflow.streams.blobs import Blobs
from makoflow.streams.broker import Broker
from makoflow.streams.embedded.password import login
from makoflow.streams.kafka import KafkaBroker
from makoflow.streams.schema_ids import TopicRegistry
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG, ensure_topics

KAFKA_DIRECTORY = "kafka"


def load_installation(config: Path, *, partners: bool = True) -> Installation:
    return Installation(load_config(config, partners=partners), Catalogue.installed())


def require_rules(clock: Clock = system_clock) -> None:
    """Before any worker starts, so that they are fetched once and a gap stops the start."""
    if not packs.load(packs.directory()).entries:
        if sys.stderr.isatty():
            print(f"Fetching the MIG and AHB rules, once, into {packs.directory()} ...", file=sys.stderr)
        else:
            structlog.get_logger().info("fetching_rules", directory=str(packs.directory()))
    packs.installed().check_coverage(berlin_day(clock()))


def prepare(installation: Installation, broker: Broker, clock: Clock = system_clock) -> Cluster:
    config = installation.config
    if (url := config.schemas.registry_url) and not broker.topics([CONFIG]):
        # The topics would commit the installation to a registry that never answered.
        HttpRegistry(url).check()
    ensure_topics(broker, TOPICS, config.kafka.partition_count(), "registry" if url else "topic")
    return assemble(installation, broker, clock)


def assemble(installation: Installation, broker: Broker, clock: Clock = system_clock) -> Cluster:
    """On topics that exist. It registers the schemas that are new."""
    url, partitions = installation.config.schemas.registry_url, installation.config.kafka.partition_count()
    registry = TopicRegistry(broker, HttpRegistry(url) if url else None)
    codec = Codec(registry, record_types(installation.catalogue))
    return Cluster(broker, codec, Blobs(broker, partitions), partitions, clock)


@contextmanager
def reach(installation: Installation, data_dir: Path) -> Iterator[KafkaBroker]:
    """The configured cluster, or the embedded Kafka that runs in `data_dir`. It changes nothing there."""
    bootstrap, client = bootstrap_address(installation, data_dir), client_properties(installation, data_dir)
    kafka = installation.config.kafka
    with closing(KafkaBroker(bootstrap, kafka.prefix, client, is_calm=not kafka.bootstrap)) as broker:
        broker.size()
        yield broker


@contextmanager
def connect(installation: Installation, data_dir: Path, *, create: bool = True) -> Iterator[Cluster]:
    with reach(installation, data_dir) as broker:
        if not create and not broker.topics([CONFIG]):
            text = f"{bootstrap_address(installation, data_dir)} has none under the prefix {broker.prefix!r}"
            raise SetupError("installation_missing", text)
        yield prepare(installation, broker)


def bootstrap_address(installation: Installation, data_dir: Path) -> str:
    return installation.config.kafka.bootstrap or _embedded_address(data_dir)


def client_properties(installation: Installation, data_dir: Path) -> dict[str, Any]:
    kafka = installation.config.kafka
    return kafka.client_properties() if kafka.bootstrap else login(data_dir / KAFKA_DIRECTORY)


def _embedded_address(data_dir: Path) -> str:
    address = data_dir / KAFKA_DIRECTORY / "bootstrap"
    if not address.exists() or not is_locked(data_dir):
        raise SetupError(
            "kafka_missing", f"no `makoflow up` runs in {data_dir}, and [kafka] bootstrap is not set"
        )
    return address.read_text()
