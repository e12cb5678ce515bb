"""Schema ids without a registry: a schema's id is its rank among the distinct records of one partition.

Workers that register the same schema at once read the same order, so they need no lock.
"""

from collections.abc import Sequence

from makoflow.schemas.registry import unknown_id
from makoflow.streams.broker import Broker, Record, read_topic
from makoflow.streams.topics import SCHEMAS


class TopicRegistry:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._schemas: list[str] = []

    def register(self, schemas: Sequence[str]) -> list[int]:
        ids = self._refresh()
        if new := [schema for schema in schemas if schema not in ids]:
            for future in [self._broker.append(Record(SCHEMAS, b"", each.encode(), 0)) for each in new]:
                future.result()
            ids = self._refresh()
        return [ids[schema] for schema in schemas]

    def schema(self, schema_id: int) -> str:
        if schema_id > len(self._schemas):
            self._refresh()
        if not 0 < schema_id <= len(self._schemas):
            raise unknown_id(schema_id)
        return self._schemas[schema_id - 1]

    def _refresh(self) -> dict[str, int]:
        schemas = list(
            dict.fromkeys((each.value or b"").decode() for each in read_topic(self._broker, SCHEMAS))
        )
        self._schemas = schemas
        return {schema: rank for rank, schema in enumerate(schemas, 1)}
