import os
from contextlib import closing
from uuid import uuid4

import pytest
from hypothesis import settings

from makoflow.streams.embedded import EmbeddedKafka
from makoflow.streams.kafka import KafkaBroker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def docker_runs():
    import docker

    try:
        with closing(docker.from_env(timeout=3)) as client:
            return client.ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    """The address of a real Kafka: a given one, else a container, else the embedded broker."""
    if address := os.environ.get("MAKOFLOW_TEST_BOOTSTRAP"):
        yield address
    elif docker_runs():
        from testcontainers.kafka import KafkaContainer

        with KafkaContainer().with_kraft() as container:
            yield container.get_bootstrap_server()
    else:
        with EmbeddedKafka(tmp_path_factory.mktemp("kafka")) as kafka:
            yield kafka.bootstrap


@pytest.fixture
def prefix():
    """Keeps one test's topics and groups apart from all others."""
    return f"t{uuid4().hex[:8]}."


@pytest.fixture
def kafka(bootstrap, prefix):
    with closing(KafkaBroker(bootstrap, prefix)) as broker:
        yield broker
