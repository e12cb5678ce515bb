"""What the checker is given and what it says, and how it reads a topic."""

import json
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache
from io import BytesIO

import fastavro

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_CHUNK_BYTES = 2**19


@dataclass
class Site:
    """What could be seen of one installation. All that its partners send it is valid."""

    read: Callable[[str], Iterable]
    """The committed records of a topic."""
    stored: list[bytes] = field(default_factory=list)
    """The interchanges that it has acknowledged."""
    calls: set[str] = field(default_factory=set)
    """Likewise the calls, as `tenant/idempotency key`."""
    sent: list[bytes] = field(default_factory=list)
    """Every interchange that a partner has seen of it, with all repeats."""
    listed: dict[str, tuple[str, int]] = field(default_factory=dict)
    """Each process's status and the length of its timeline, as its ERP is shown them."""
    faults: dict[str, str] = field(default_factory=dict)
    """What `makoflow verify` says. Only the workflows themselves can fold their events."""
    excuses: Container[str] | None = None
    """The only codes with which it may refuse a call. None for an ERP that tries things out."""


@dataclass(frozen=True)
class Finding:
    kind: str
    """`lost`, `doubled`, `late` or `wrong`."""
    text: str


def miscounted(found, expected, text):
    return Finding("lost" if found < expected else "doubled", text)


def micros(time):
    return (time - _EPOCH) // _MICROSECOND


def instant(microseconds):
    return _EPOCH + microseconds * _MICROSECOND


class Schema:
    """It leaves times as microseconds, which is quicker and smaller."""

    def __init__(self, text):
        schema = json.loads(text, object_hook=lambda each: each["type"] if "logicalType" in each else each)
        self.kind = schema["name"].rpartition(".")[2]
        *head, last = schema["fields"]
        body = last["type"]["fields"] if last["name"] == "body" else ()
        self.has_phase = any(each["name"] == "phase" for each in body)
        self._whole = fastavro.parse_schema(schema)
        self._head = fastavro.parse_schema(schema | {"fields": head})

    def read(self, value):
        return fastavro.schemaless_reader(BytesIO(value[5:]), self._whole)

    def split(self, value):
        """An envelope's fields, and the bytes of its body."""
        rest = BytesIO(value[5:])
        return fastavro.schemaless_reader(rest, self._head), rest.read()


_schema = cache(Schema)


class Topics:
    def __init__(self, read):
        self.read, self._chunks = read, None
        first = {}
        for record in read("schemas"):
            first.setdefault(record.value, int(record.key or len(first) + 1))
        self._texts = {number.to_bytes(4): text for text, number in first.items()}

    def schema(self, value):
        return _schema(self._texts[value[1:5]])

    def head(self, value):
        return self.schema(value).split(value)[0]

    def value(self, value, headers):
        if not (headers and (reference := headers.get("blob"))):
            return value
        if self._chunks is None:
            self._chunks = {each.key: each.value for each in self.read("blobs")}
        digest, size = reference.split(b":")[:2]
        return b"".join(self._chunks[b"%s:%d" % (digest, n)] for n in range(-(-int(size) // _CHUNK_BYTES)))

    def decoded(self, topic):
        """Each key with its fields, or with None for a tombstone."""
        for record in self.read(topic):
            value = self.value(record.value, record.headers)
            yield record.key.decode(), value and self.schema(value).read(value)
