"""API keys. Only their hashes are stored, in the topic `config`."""

import secrets
from hashlib import sha256

from makoflow.errors import SetupError
from makoflow.processors.records import ApiKey, Scope
from makoflow.streams.broker import Record, read_topic
from makoflow.streams.task import Cluster
from makoflow.streams.topics import CONFIG

_PREFIX, _REVOKED = b"key/", b"revoked/"
FIRST = "first"


def new_secret() -> str:
    return f"mf_{secrets.token_urlsafe(32)}"


class ApiKeys:
    def __init__(self, cluster: Cluster) -> None:
        self.by_name: dict[str, ApiKey] = {}
        self._by_hash: dict[bytes, tuple[str, ApiKey]] = {}
        self._revoked: set[bytes] = set()
        self._cluster = cluster
        for record in read_topic(cluster.broker, CONFIG):
            self.observe(record)

    def observe(self, record: Record) -> None:
        if record.key.startswith(_REVOKED):
            self._revoked.add(self._cluster.codec.decode(record.value).sha256)
        elif record.key.startswith(_PREFIX):
            name = record.key.removeprefix(_PREFIX).decode()
            self.by_name.pop(name, None)
            if record.value:
                self.by_name[name] = self._cluster.codec.decode(record.value)
            self._by_hash = {key.sha256: (name, key) for name, key in self.by_name.items()}

    def find(self, secret: str) -> tuple[str, ApiKey] | None:
        """With its name."""
        return self._by_hash.get(sha256(secret.encode()).digest())

    def put(
        self, name: str, secret: str, tenant: str, partner: str | None = None, scope: Scope = "write"
    ) -> None:
        """Replaces any key of that name."""
        key = ApiKey(sha256(secret.encode()).digest(), tenant, partner, scope)
        if key.sha256 in self._revoked:
            raise SetupError(
                "key_revoked", "this key was revoked; set MAKOFLOW_API_KEY to a new one, or unset it"
            )
        if self.by_name.get(name) != key:
            self._write(_PREFIX + name.encode(), key)

    def revoke(self, name: str) -> None:
        """For good: a restart with the same secret in its environment does not bring it back."""
        key = self.by_name[name]
        self._write(_PREFIX + name.encode(), None)
        self._write(_REVOKED + key.sha256.hex().encode(), key)

    def _write(self, row: bytes, key: ApiKey | None) -> None:
        record = Record(CONFIG, row, self._cluster.codec.encode(key) if key else None)
        self._cluster.broker.append(record).result()
        self.observe(record)
