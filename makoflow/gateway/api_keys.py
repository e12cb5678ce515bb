"""API keys. Only their hashes are stored, in the topic `config`."""

import secrets
from hashlib import sha256

from makoflow.processors.records import ApiKey
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG

_PREFIX = b"key/"
FIRST = "first"


def new_secret() -> str:
    return f"mf_{secrets.token_urlsafe(32)}"


class ApiKeys:
    def __init__(self, cluster: Cluster) -> None:
        self.by_name: dict[str, ApiKey] = {}
        self._by_hash: dict[bytes, ApiKey] = {}
        self._cluster = cluster
        for record in read_topic(cluster.broker, CONFIG):
            self.observe(record)

    def observe(self, record: Record) -> None:
        if record.key.startswith(_PREFIX):
            name = record.key.removeprefix(_PREFIX).decode()
            self.by_name.pop(name, None)
            if record.value:
                self.by_name[name] = self._cluster.codec.decode(record.value)
            self._by_hash = {key.sha256: key for key in self.by_name.values()}

    def find(self, secret: str) -> ApiKey | None:
        return self._by_hash.get(sha256(secret.encode()).digest())

    def put(self, name: str, secret: str, tenant: str, partner: str | None = None) -> None:
        """Replaces any key of that name."""
        key = ApiKey(sha256(secret.encode()).digest(), tenant, partner)
        if self.by_name.get(name) != key:
            self._write(name, self._cluster.codec.encode(key))

    def revoke(self, name: str) -> None:
        self._write(name, None)

    def _write(self, name: str, value: bytes | None) -> None:
        record = Record(CONFIG, _PREFIX + name.encode(), value)
        self._cluster.broker.append(record).result()
        self.observe(record)
