"""The producer behind `append`, and the thread that serves its reports."""

from collections.abc import Mapping
from contextlib import suppress
from threading import Event, Thread
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer

from makoflow.streams.broker import APPEND_TIMEOUT_SECONDS
from makoflow.streams.kafka.clients import PRODUCER, connect


class Appender:
    def __init__(self, settings: Mapping[str, Any], first_topic: str) -> None:
        self.producer = Producer(
            {**settings, **PRODUCER, "message.timeout.ms": APPEND_TIMEOUT_SECONDS * 1000}
        )
        self.fatal: KafkaError | None = None
        """Why it will never write again. The reports of what it held only say that it was purged."""
        self._closed = Event()
        self._reports = Thread(
            target=self._serve_reports, args=[first_topic], name="kafka-appends", daemon=True
        )
        self._reports.start()

    def _serve_reports(self, first_topic: str) -> None:
        connect(self.producer, first_topic)
        try:
            while not self._closed.is_set():
                self.producer.poll(0.2)
        except KafkaException as error:
            self.fatal = error.args[0]
        with suppress(KafkaException):
            self.producer.flush(APPEND_TIMEOUT_SECONDS)

    def refusal(self, error: KafkaError) -> KafkaError:
        """Why `produce` has raised, which it can do before the thread has heard of the cause."""
        if error.code() == KafkaError._FATAL:
            self._reports.join(1)
        return self.fatal or error

    def close(self) -> None:
        self._closed.set()
        self._reports.join()
