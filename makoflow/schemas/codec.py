"""Structs to Confluent's wire format (a zero byte, the schema's id, Avro) and back."""

import json
from collections.abc import Iterable
from datetime import date, datetime
from functools import cache
from io import BytesIO
from struct import error as struct_error
from typing import Any, Generic, get_args, get_origin

import msgspec
from fastavro import parse_schema, schemaless_reader, schemaless_writer
from msgspec import Struct

from makoflow.errors import Outdated, Refusal, SetupError
from makoflow.schemas import routines
from makoflow.schemas.derive import Envelope, avro_schema, inspect_together
from makoflow.schemas.evolution import narrowing
from makoflow.schemas.registry import Registry

RecordType = tuple[type[Struct], type[Struct] | None]
"""A struct and, for an `Envelope`, the type of its body."""

_NATIVE = (bytes, date, datetime)
_GENERIC: Any = Generic
_MISMATCH = (TypeError, ValueError, AttributeError, LookupError, ArithmeticError, struct_error)


@cache
def _schema(record_type: RecordType) -> tuple[str, str]:
    """Its name and its text."""
    schema = avro_schema(*record_type)
    return schema["name"], json.dumps(schema, separators=(",", ":"))


def schema_texts(types: Iterable[RecordType]) -> list[str]:
    """As they are registered."""
    types = list(types)
    inspect_together(kind for each in types for kind in each)
    return list(dict.fromkeys(_schema(each)[1] for each in types))


@cache
def _parsed(text: str) -> Any:
    """fastavro would write the default of a bytes field as it stands, which is as text."""
    parsed: Any = parse_schema(json.loads(text))
    for record in (parsed, *parsed["__named_schemas"].values()):
        for field in record["fields"]:
            if field["type"] == "bytes" and isinstance(field.get("default"), str):
                field["default"] = field["default"].encode("latin-1")
    return parsed


def _has_more(theirs: Any, ours: Any) -> bool:
    """Whether any record that both have has a field, or admits a value, only in `theirs`."""
    known, records = ours["__named_schemas"], theirs["__named_schemas"]
    for name in known.keys() & records.keys():
        kinds = {each["name"]: each["type"] for each in known[name]["fields"]}
        kinds |= dict.fromkeys(known[name].get("removed", ()))
        for field in records[name]["fields"]:
            if field["name"] not in kinds or narrowing(field["type"], kinds[field["name"]]):
                return True
    return False


def _fields(record: Struct) -> Any:
    return msgspec.to_builtins(record, builtin_types=_NATIVE)


def _avro(schema: Any, fields: Any) -> bytes:
    buffer = BytesIO()
    schemaless_writer(buffer, schema, fields, disable_tuple_notation=True)
    return buffer.getvalue()


class Codec:
    """Registers all of `types` at once, so that no step waits for the registry."""

    def __init__(self, registry: Registry, types: Iterable[RecordType]) -> None:
        self._registry = registry
        self._types: dict[str, RecordType] = {}
        types = list(types)
        inspect_together(kind for each in types for kind in each)
        schemas = {each: _schema(each) for each in types}
        for each, (name, _) in schemas.items():
            if self._types.setdefault(name, each) != each:
                raise SetupError("schema_invalid", f"two structs are named {name}; rename one")
        self._ids = ids = registry.register([text for _, text in schemas.values()])
        self._writers: dict[type, Any] = {}
        """By the struct, then by an envelope's body, and then by a generic body's message."""
        self._ours: dict[bytes, _Ours] = {}
        self._readers: dict[bytes, _Written] = {}
        for (each, (name, text)), schema_id in zip(schemas.items(), ids, strict=True):
            struct, body = each
            ours = _Ours(
                b"\0" + schema_id.to_bytes(4), struct, body, name.rpartition(".")[2], '"limits":' in text
            )
            *way, last = filter(None, (struct, get_origin(body) or body, *get_args(body)))
            place = self._writers
            for kind in way:
                place = place.setdefault(kind, {})
            self._ours[ours.prefix] = place[last] = ours
            self._readers[ours.prefix] = _Written(name, text, each)

    def encode(self, record: Any) -> bytes:
        found = self._writers.get(type(record))
        if type(found) is dict and type(found := found.get(type(record.body))) is dict:
            found = found.get(type(record.body.message))
        if found is None:
            raise _undeclared(record)
        ours: _Ours = found
        if ours.has_limits:
            ours.check(record)
        try:
            return ours.prefix + (ours.writer or ours.generate_writer())(record)
        except _MISMATCH:
            ours.check(record)
            raise

    def decode(self, data: bytes | None) -> Any:
        """Reads with the writer's schema. Fields added since take their defaults; removed ones drop out.

        A record of a later version is read only if nothing of it is lost. Otherwise it raises `Outdated`.
        """
        if data and (ours := self._ours.get(data[:5])):
            record = _read(ours.reader or ours.generate_reader(), data)
            if ours.has_limits:
                ours.check(record)
            return record
        written = self._written(data)
        if written.type is None:
            raise written.outdated() if written.is_later else written.unknown()
        return written.read(data, *written.type)

    def decode_envelope(self, data: bytes | None, envelope: type[Envelope]) -> tuple[Any, str]:
        """The envelope with its body as a dict, and the body's class name. That class may be gone."""
        if data and (ours := self._ours.get(data[:5])) and ours.body and ours.struct is envelope:
            return _read(routines.reader(envelope, ours.body, plain_body=True), data), ours.body_name
        written = self._written(data)
        if written.is_later:
            self.decode(data)  # whoever converts the dict would drop or refuse what is new
        return written.read(data, envelope, None), written.name.rpartition(".")[2]

    @property
    def record_names(self) -> Iterable[str]:
        return self._types.keys()

    def record_name(self, data: bytes | None) -> str:
        """Without decoding the record."""
        return self._written(data).name

    def is_retired(self, data: bytes | None) -> bool:
        """Its type is gone, and the operator has given its records up."""
        return self._written(data).is_retired

    def _written(self, data: bytes | None) -> _Written:
        if not data or data[0] or len(data) < 5:
            raise _unreadable("is not in Confluent's wire format")
        prefix = data[:5]
        if prefix not in self._readers:
            schema_id, rank = int.from_bytes(prefix), self._registry.rank
            schema = _parsed(text := self._registry.schema(schema_id))
            if ours := self._types.get(schema["name"]):
                is_later, is_retired = _has_more(schema, _parsed(_schema(ours)[1])), False
            else:
                is_retired = schema_id in self._registry.retired()
                is_later = not is_retired and all(rank(schema_id) > rank(each) for each in self._ids)
            self._readers[prefix] = _Written(schema["name"], text, ours, is_later, is_retired)
        return self._readers[prefix]


def _read(reader: routines.Reader, data: bytes) -> Any:
    try:
        record, end = reader(data, 5)
    except _MISMATCH as error:
        raise _unreadable("does not match its schema") from error
    if end != len(data):
        raise _unreadable("does not end where its schema does")
    return record


def _undeclared(record: Any) -> TypeError:
    given = record.body if isinstance(record, Envelope) else record  # type: ignore[attr-defined]
    name = type(given).__name__ + (
        f" of {type(given.message).__name__}" if isinstance(given, _GENERIC) else ""
    )
    return TypeError(f"{name} is not declared as a {type(record).__name__.lower()}")


def _unreadable(why: str) -> Refusal:
    return Refusal("record_unreadable", f"the record {why}")


class _Ours(Struct):
    """A record type under today's schema."""

    prefix: bytes
    struct: type[Struct]
    body: type[Struct] | None
    body_name: str
    has_limits: bool
    writer: routines.Writer | None = None
    reader: routines.Reader | None = None

    def generate_writer(self) -> routines.Writer:
        self.writer = routines.writer(self.struct, self.body)
        return self.writer

    def generate_reader(self) -> routines.Reader:
        self.reader = routines.reader(self.struct, self.body)
        return self.reader

    def check(self, record: Any) -> None:
        """Building a struct checks nothing. This names a field that has the wrong type or is past a limit."""
        value, kind = (record.body, self.body) if self.body else (record, self.struct)
        msgspec.convert(_fields(value), kind, builtin_types=_NATIVE)


class _Written(Struct, frozen=True):
    """A schema that records were written with."""

    name: str
    text: str
    type: RecordType | None
    is_later: bool = False
    """It has fields or codes that ours lacks or, if we have none of its name, came after all of ours."""
    is_retired: bool = False

    def read(self, data: Any, struct: Any, body: Any) -> Any:
        buffer, schema = BytesIO(data), _parsed(self.text)
        buffer.seek(5)
        fields: Any = schemaless_reader(buffer, schema, None)
        try:
            if body:
                fields["body"] = msgspec.convert(fields["body"], body, builtin_types=_NATIVE)
            record = msgspec.convert(fields, struct, builtin_types=_NATIVE)
            # What we have dropped comes back as its default, so the bytes differ if it was anything else.
            if self.is_later and _avro(schema, _fields(record)) != data[5:]:
                raise self.outdated()
        except ValueError, TypeError:
            if self.is_later:
                raise self.outdated() from None
            raise
        return record

    def outdated(self) -> Outdated:
        text = f"a later version has written a record {self.name} that this one cannot read in full"
        hint = (
            " (if that type was removed on purpose, run `makoflow schemas register --retired` with its name)"
        )
        return Outdated(text if self.type else text + hint)

    def unknown(self) -> Refusal:
        return Refusal("schema_unknown", f"{self.name} is unknown here; install its family")
