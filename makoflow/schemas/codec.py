"""Structs to Confluent's wire format (a zero byte, the schema's id, Avro) and back."""

import json
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from io import BytesIO
from typing import Any, Generic, get_args, get_origin

import msgspec
from fastavro import parse_schema, schemaless_reader, schemaless_writer
from msgspec import Struct

from makoflow.errors import Refusal, SetupError
from makoflow.schemas.derive import Envelope, avro_schema, inspect_together
from makoflow.schemas.registry import Registry

RecordType = tuple[type[Struct], type[Struct] | None]
"""A struct and, for an `Envelope`, the type of its body."""

_NATIVE = (bytes, date, datetime)
_GENERIC: Any = Generic


@cache
def _schema(record_type: RecordType) -> tuple[str, str, Any]:
    """Its name, its text, and as fastavro wants it."""
    schema = avro_schema(*record_type)
    return schema["name"], json.dumps(schema, separators=(",", ":")), parse_schema(schema)


class Codec:
    """Registers all of `types` at once, so that no step waits for the registry."""

    def __init__(self, registry: Registry, types: Iterable[RecordType]) -> None:
        self._registry = registry
        self._types: dict[str, RecordType] = {}
        types = list(types)
        inspect_together(kind for each in types for kind in each)
        schemas = {each: _schema(each) for each in types}
        for each, (name, _, _) in schemas.items():
            if self._types.setdefault(name, each) != each:
                raise SetupError("schema_invalid", f"two structs are named {name}; rename one")
        ids = registry.register([text for _, text, _ in schemas.values()])
        self._writers: dict[tuple[Any, ...], tuple[bytes, Any, Any]] = {}
        self._readers: dict[bytes, tuple[Any, RecordType | None]] = {}
        for (each, (_, _, parsed)), schema_id in zip(schemas.items(), ids, strict=True):
            prefix = b"\0" + schema_id.to_bytes(4)
            struct, body = each
            self._writers[struct, get_origin(body) or body, *get_args(body)] = prefix, parsed, body
            self._readers[prefix] = parsed, each

    def encode(self, record: Any) -> bytes:
        given: Any = record.body if isinstance(record, Envelope) else None  # type: ignore[attr-defined]
        key: tuple[Any, ...] = type(record), None if given is None else type(given)
        if isinstance(given, _GENERIC):
            key += (type(given.message),)
        try:
            prefix, schema, body = self._writers[key]
        except KeyError:
            name = " of ".join(each.__name__ for each in (key[1] or key[0], *key[2:]))
            raise TypeError(f"{name} is not declared as a {type(record).__name__.lower()}") from None
        buffer, fields = BytesIO(), msgspec.to_builtins(record, builtin_types=_NATIVE)
        if body:
            # Building a struct checks nothing, and what is stored must read back.
            msgspec.convert(fields["body"], body, builtin_types=_NATIVE)
        schemaless_writer(buffer, schema, fields, disable_tuple_notation=True)
        return prefix + buffer.getvalue()

    def decode(self, data: bytes | None) -> Any:
        """Reads with the writer's schema. Fields added since take their defaults; removed ones drop out."""
        fields, schema, record_type = self._read(data)
        if record_type is None:
            raise Refusal(
                "schema_unknown", f"{schema['name']} is unknown here; install or upgrade its family"
            )
        struct, body = record_type
        if body:
            fields["body"] = msgspec.convert(fields["body"], body, builtin_types=_NATIVE)
        return msgspec.convert(fields, struct, builtin_types=_NATIVE)

    def decode_envelope(self, data: bytes | None, envelope: type[Envelope]) -> tuple[Any, str]:
        """The envelope with its body as a dict, and the body's class name. That class need not exist."""
        fields, schema, _ = self._read(data)
        return msgspec.convert(fields, envelope, builtin_types=_NATIVE), schema["name"].rpartition(".")[2]

    @property
    def record_names(self) -> Iterable[str]:
        return self._types.keys()

    def record_name(self, data: bytes | None) -> str:
        """Without decoding the record."""
        name: str = self._writer_of(data)[0]["name"]
        return name

    def _read(self, data: bytes | None) -> tuple[Any, Any, RecordType | None]:
        schema, record_type = self._writer_of(data)
        buffer = BytesIO(data or b"")
        buffer.seek(5)
        return schemaless_reader(buffer, schema, None), schema, record_type

    def _writer_of(self, data: bytes | None) -> tuple[Any, RecordType | None]:
        if not data or data[0] or len(data) < 5:
            raise Refusal("record_unreadable", "the record is not in Confluent's wire format")
        prefix = data[:5]
        if prefix not in self._readers:
            written = json.loads(self._registry.schema(int.from_bytes(prefix)))
            self._readers[prefix] = parse_schema(written), self._types.get(written["name"])
        return self._readers[prefix]
