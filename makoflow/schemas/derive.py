"""Avro schemas from msgspec structs.

A record is named after its class and that class's package, so moving it between the modules of a
package changes nothing. After any other move, pin the old name in a class variable `avro_name`.
A field that is taken out must be named in `avro_removed`, or it would pass for that of a later version.
"""

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from math import isfinite
from typing import Any, get_args, get_origin

import msgspec
from msgspec import Struct, inspect

from makoflow.errors import SetupError

Schema = dict[str, Any]

_SCALARS: dict[type, Any] = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "long",
    inspect.FloatType: "double",
    inspect.StrType: "string",
    inspect.BytesType: "bytes",
    # Avro's decimal fixes a scale, and a change of scale passes its compatibility check.
    inspect.DecimalType: {"type": "string", "decimal": True},
    inspect.DateType: {"type": "int", "logicalType": "date"},
    inspect.DateTimeType: {"type": "long", "logicalType": "timestamp-micros"},
}

_LIMITS = ("ge", "gt", "le", "lt", "multiple_of", "min_length", "max_length", "pattern")
"""They hold for reading too, so the schema names them."""
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)

_INSPECTED: dict[Any, inspect.Type] = {}
_PLAIN: dict[int, Schema] = {}
"""The fields that hold no struct, and so are the same in every schema. `_INSPECTED` keeps them alive."""


class Envelope(Struct):
    """A struct whose field `body: Any` holds another. Each body type makes a record type of its own.

    A body may be generic in its field `message`, and then makes a record type with each argument.
    """


def record_name(struct: type[Struct], body: type[Struct] | None = None) -> str:
    if body:
        namespace, _, name = record_name(body).rpartition(".")
        return f"{namespace}.{struct.__name__.lower()}.{name}"
    if generic := get_origin(struct):
        namespace, _, name = record_name(generic).rpartition(".")
        return f"{namespace}.{get_args(struct)[0].__name__}.{name}"
    package = getattr(sys.modules[struct.__module__], "__package__", None) or struct.__module__
    return str(vars(struct).get("avro_name", f"{package}.{struct.__name__}"))


def inspect_together(kinds: Iterable[Any]) -> None:
    """Much quicker than one by one, since many of them hold the same messages."""
    if new := [each for each in dict.fromkeys(kinds) if each not in _INSPECTED]:
        for kind, info in zip(new, inspect.multi_type_info(new), strict=True):
            # Another thread may have been quicker, and its fields must stay.
            _INSPECTED.setdefault(kind, info)


def type_info(kind: Any) -> inspect.Type:
    inspect_together([kind])
    return _INSPECTED[kind]


def field_type(field: inspect.Field, owner: Any, body: type[Struct] | None) -> inspect.Type:
    is_body = field.name == "body" and issubclass(get_origin(owner) or owner, Envelope)
    return type_info(body) if is_body else field.type


def present(optional: inspect.UnionType) -> inspect.Type:
    (other,) = (each for each in optional.types if not isinstance(each, inspect.NoneType))
    return other


def avro_schema(struct: type[Struct], body: type[Struct] | None = None) -> Schema:
    generic = get_origin(body)
    if generic and (len(get_args(body)) > 1 or "message" not in generic.__struct_fields__):
        raise SetupError("schema_invalid", f"{body} may be generic only in a field named message")
    schema: Schema = _Deriver(body).record(type_info(struct), record_name(struct, body))
    return schema


class _Deriver:
    def __init__(self, body: type[Struct] | None) -> None:
        self._body = body
        self._defined: dict[str, type] = {}
        self._records_met = 0

    def record(self, info: Any, name: str) -> Any:
        self._records_met += 1
        if name in self._defined:
            if self._defined[name] is not info.cls:
                raise SetupError("schema_invalid", f"two structs are named {name}; rename one")
            return name
        self._defined[name] = info.cls
        if info.array_like or info.tag is not None:
            raise SetupError("schema_invalid", f"{name} must be neither tagged nor array-like")
        new = (each.encode_name for each in info.fields if id(each) not in _PLAIN)
        for part in (*name.split("."), *new):
            if not _NAME.fullmatch(part):
                text = f"{name} has the name {part!r}, but Avro allows only ASCII letters, digits and _"
                raise SetupError("schema_invalid", f"{text}; rename it")
        fields = [_PLAIN.get(id(each)) or self._field(each, info.cls) for each in info.fields]
        removed = sorted(getattr(get_origin(info.cls) or info.cls, "avro_removed", ()))
        if removed and info.forbid_unknown_fields:
            text = f"{name} would refuse the records that still have {removed[0]}"
            raise SetupError("schema_invalid", f"{text}; drop its forbid_unknown_fields")
        return {"type": "record", "name": name, "fields": fields} | ({"removed": removed} if removed else {})

    def _field(self, field: inspect.Field, owner: type) -> Schema:
        kind, met = field_type(field, owner, self._body), self._records_met
        schema = {"name": field.encode_name, "type": self._type(kind, f"{owner.__name__}.{field.name}")}
        if not field.required:
            default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
            # Without a default in the schema, the field must be there from the record's first version.
            with suppress(_Unspellable):
                schema["default"] = _spelled(kind, default)
        if met == self._records_met and kind is field.type:
            _PLAIN[id(field)] = schema
        return schema

    def _type(self, info: inspect.Type, where: str) -> Any:
        kind = self._unlimited(info, where)
        if limits := {name: value for name in _LIMITS if (value := getattr(info, name, None)) is not None}:
            return (kind if isinstance(kind, dict) else {"type": kind}) | {"limits": limits}
        return kind

    def _unlimited(self, info: inspect.Type, where: str) -> Any:
        match info:
            case inspect.Metadata():
                return self._type(info.type, where)
            case inspect.StructType():
                return self.record(info, record_name(info.cls))
            case inspect.LiteralType(values=values) if all(isinstance(value, str) for value in values):
                # Not an enum: a new code would break stock readers. Ours see it in the changed schema.
                return {"type": "string", "codes": sorted(values)}
            case inspect.ListType() | inspect.VarTupleType():
                return {"type": "array", "items": self._type(info.item_type, where)}
            case inspect.DictType(key_type=inspect.StrType()):
                return {"type": "map", "values": self._type(info.value_type, where)}
            case inspect.UnionType(types=types) if len(types) == 2 and info.includes_none:
                return ["null", self._type(present(info), where)]
            case _ if type(info) in _SCALARS:
                return _SCALARS[type(info)]
        raise SetupError("schema_invalid", f"{where} has a type that cannot be stored: {info}")


class _Unspellable(Exception):
    pass


def _spelled(info: inspect.Type, value: Any) -> Any:
    """A default as Avro's JSON. That of a union must be of its first branch, which is null."""
    match info:
        case inspect.Metadata():
            return _spelled(info.type, value)
        case _ if value is None and (
            isinstance(info, inspect.NoneType) or getattr(info, "includes_none", False)
        ):
            return None
        case inspect.UnionType() | inspect.DateType() | inspect.DateTimeType():
            raise _Unspellable
        case _ if value is None or (isinstance(value, float) and not isfinite(value)):
            raise _Unspellable
        case inspect.StructType():
            return {each.encode_name: _spelled(each.type, getattr(value, each.name)) for each in info.fields}
        case inspect.ListType() | inspect.VarTupleType():
            return [_spelled(info.item_type, each) for each in value]
        case inspect.DictType():
            return {key: _spelled(info.value_type, each) for key, each in value.items()}
        case inspect.BytesType():
            return value.decode("latin-1")
    return msgspec.to_builtins(value)
