"""What this user may do, such as `DescribeConfigs`. A name of which Kafka does not say is left out."""

import json
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

# This file also runs as a script, which is quick only without makoflow's imports.
if TYPE_CHECKING:
    from makoflow.streams.kafka.broker import KafkaBroker

_SECONDS = 10
_OPTIONS: dict[str, Any] = {"include_authorized_operations": True, "request_timeout": _SECONDS}
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


def on_topics(broker: KafkaBroker, names: list[str]) -> dict[str, set[str]]:
    return _granted(broker.admin.describe_topics(TopicCollection(names), **_OPTIONS))


def on_groups(broker: KafkaBroker, names: list[str]) -> dict[str, set[str]]:
    """In a process of its own, which the call can abort if a coordinator leaves (librdkafka #5397)."""
    settings = {key: value for key, value in broker.settings.items() if key != "logger"}
    try:
        answer = subprocess.run(
            [sys.executable, "-P", __file__],
            input=json.dumps([settings, names]).encode(),
            capture_output=True,
            timeout=2 * _SECONDS,
            check=True,
        )
    except subprocess.SubprocessError:
        return {}
    return {name: set(operations) for name, operations in json.loads(answer.stdout).items()}


def _granted(futures: Mapping[str, Future[Any]]) -> dict[str, set[str]]:
    granted: dict[str, set[str]] = {}
    for name, future in futures.items():
        try:
            if operations := future.result().authorized_operations:
                granted[name] = {each.name.title().replace("_", "") for each in operations}
        except KafkaException as error:
            if error.args[0].code() in _DENIED:
                granted[name] = set()
    return granted


def _answer_parent() -> None:
    settings, names = json.load(sys.stdin)
    admin = AdminClient(settings)
    json.dump(_granted(admin.describe_consumer_groups(names, **_OPTIONS)), sys.stdout, default=list)


if __name__ == "__main__":
    _answer_parent()
