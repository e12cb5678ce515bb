"""What a peer is told: where to work, makoflow's settings, its schemas and the text of its APERAK."""

from datetime import UTC, datetime, timedelta

from benchmarks.engines.family import WINDOW, Counted, Order, Supply, Taken
from makoflow.formats.aperak import ANERKENNUNG, Anerkennung
from makoflow.processors.deliveries import Outgoing
from makoflow.processors.records import COMMANDS, EVENTS, OUTBOX, Command, Event, Seen, Stream
from makoflow.processors.sending import render, version_at
from makoflow.schemas.codec import schema_texts
from makoflow.streams.kafka.clients import PRODUCER, group_id
from makoflow.streams.loop import BATCH_RECORDS, SLICE_SECONDS
from makoflow.streams.schema_ids import TopicRegistry
from tests.samples import LF, NB

GROUP = "workflows"
_TYPES = {
    "Command": (Command, Order),
    "Taken": (Event, Taken),
    "Counted": (Event, Counted),
    "Stream": (Stream, Supply),
    "Seen": (Seen, None),
    "Outgoing": (Outgoing, None),
}


def _aperak(installation, now):
    """With %s for its number, its date, the four things that it quotes, and the two parties."""
    prepared = datetime(2000, 1, 1, tzinfo=UTC)
    message = Anerkennung(interchange="SLOT", prepared=prepared, document="SLOT", vorgang="SLOT")
    text, _ = render(installation.validator(NB), NB, LF, ANERKENNUNG, message, now, "SLOT")
    for each in ("SLOT", NB, LF, f"{now:%Y%m%d%H%M}", f"{prepared:%Y%m%d%H%M}"):
        text = text.replace(each, "%s")
    return text


def describe(installation, cluster, directory):
    kafka, now = installation.config.kafka, cluster.clock()
    ids, texts = TopicRegistry(cluster.broker).read(), schema_texts(_TYPES.values())
    return {
        "bootstrap": kafka.bootstrap,
        "group": group_id(kafka.prefix, GROUP),
        "prefix": kafka.prefix,
        **{topic: kafka.prefix + topic for topic in (COMMANDS, EVENTS, OUTBOX)},
        "partitions": cluster.partitions,
        "directory": str(directory),
        "commit_seconds": SLICE_SECONDS,
        "commit_records": BATCH_RECORDS,
        "compression": PRODUCER["compression.type"],
        "linger_ms": 20,
        # The broker syncs every batch, so the 16 kB that are the default outside librdkafka would be a brake.
        "batch_bytes": 2**18,
        "schemas": {
            name: {"id": ids[text], "schema": text} for name, text in zip(_TYPES, texts, strict=True)
        },
        "aperak": _aperak(installation, now),
        "format_version": version_at(installation.rulebook, now),
        "window_micros": WINDOW // timedelta(microseconds=1),
    }
