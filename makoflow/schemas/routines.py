"""Avro's binary encoding, by routines that are generated from a struct's fields on its first use.

fastavro looks at the schema for every field, and wants dicts. That cost more than all else in a step.
These routines know only today's schema of a struct; records of any other go through fastavro.
"""

import operator
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cache, lru_cache
from itertools import count
from struct import Struct as Packing
from threading import RLock
from typing import Any, get_origin

from msgspec import Struct, inspect

from makoflow.schemas.derive import field_type, present, type_info

Writer = Callable[[Any], bytes]
Reader = Callable[[bytes, int], tuple[Any, int]]
"""Takes the data and an offset, and returns the value and the next offset."""

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_TABULATED, _REMEMBERED = 2**13, 4096
_NARROW = 15
"""Python passes more keywords than this by a dict, from which empty fields may as well be left out."""


def _long(number: int) -> bytes:
    number = operator.index(number)  # numpy's integers would overflow in the shifts
    if 2**13 <= number < 2**20:
        return bytes((number << 1 & 127 | 128, number >> 6 & 127 | 128, number >> 13))
    if not -(2**63) <= number < 2**63:
        raise OverflowError("a number has more than 64 bits")
    number, parts = (number << 1) ^ (number >> 63), bytearray()
    while number > 127:
        parts.append(number & 127 | 128)
        number >>= 7
    parts.append(number)
    return bytes(parts)


def _read_long(data: bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in (0, 7, 14, 21, 28, 35, 42, 49, 56, 63):
        byte = data[at]
        number, at = number | (byte & 127) << shift, at + 1
        if byte < 128:
            return (number >> 1) ^ -(number & 1), at
    raise OverflowError("a number has more than 64 bits")


def _read_bytes(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = _read_long(data, at)
    if not 0 <= size <= len(data) - at:
        raise ValueError("a length lies outside the record")
    return data[at : at + size], at + size


def _read_block(data: bytes, at: int) -> tuple[int, int]:
    """How many items follow. Other writers may give that as a negative number, and then their size."""
    items, at = _read_long(data, at)
    if abs(items) > max(len(data), 2**20):
        raise ValueError("a count lies outside the record")
    return (items, at) if items >= 0 else (-items, _read_long(data, at)[1])


@lru_cache(_REMEMBERED)
def _instant(since_epoch: timedelta) -> bytes:
    """Not by the datetime, since the two half past twos of October's change are equal."""
    _EPOCH + since_epoch  # raises for what could not be read back
    return _long(since_epoch // _MICROSECOND)


@lru_cache(_REMEMBERED)
def _day(since_epoch: timedelta) -> bytes:
    return _long(since_epoch.days)


_INSTANTS: dict[bytes, datetime] = {}
"""By their encoding, which has eight bytes from 1978 to 3111. Most come again and again."""


def _read_instant(data: bytes, at: int) -> tuple[datetime, int]:
    micros, end = _read_long(data, at)
    instant = _EPOCH + _MICROSECOND * micros
    if len(_INSTANTS) > _REMEMBERED:
        _INSTANTS.clear()
    if end == at + 8:
        _INSTANTS[data[at:end]] = instant
    return instant, end


def _sequence(items: Any) -> Any:
    if not isinstance(items, (list, tuple)):
        raise TypeError(f"expected a list, got {type(items).__name__}")
    return items


_SCOPE: dict[str, Any] = {
    "join": b"".join,
    "long": _long,
    "LONG": tuple(map(_long, range(_TABULATED))),
    "FLAG": {False: b"\0", True: b"\1"},
    "DOUBLE": Packing("<d"),
    "EPOCH": _EPOCH,
    "DAY": _EPOCH.date(),
    "INSTANTS": _INSTANTS,
    "NONE": ([], ()),
    "date": date,
    "Decimal": Decimal,
    "day": _day,
    "instant": _instant,
    "sequence": _sequence,
    "read_long": _read_long,
    "read_bytes": _read_bytes,
    "read_block": _read_block,
    "read_instant": _read_instant,
}
_NAMES: dict[tuple[Any, ...], str] = {}
_NUMBERS, _LOCK = count(), RLock()


@cache
def writer(struct: type[Struct], body: type[Struct] | None) -> Writer:
    """It raises for a value of the wrong type, but does not look at `Meta`'s limits."""
    with _LOCK:
        routine: Writer = _SCOPE[_routine(_writing, type_info(struct), body)]
    return routine


@cache
def reader(struct: type[Struct], body: type[Struct] | None, *, plain_body: bool = False) -> Reader:
    """The offset that it returns lies past the end if the data were cut short.

    A plain body is as any Avro reader gives it: dicts, lists, and decimals as text.
    """
    with _LOCK:
        routine: Reader = _SCOPE[_routine(_reading, type_info(struct), body, plain_body)]
    return routine


def _routine(source: Callable[..., Iterator[str]], info: Any, *options: Any) -> str:
    key = source, info.cls, *options
    if key not in _NAMES:
        # Named first, since a struct may hold itself.
        name = _NAMES[key] = f"routine{next(_NUMBERS)}"
        exec(compile("\n".join(source(name, info, *options)), f"<avro {info.cls.__name__}>", "exec"), _SCOPE)
    return _NAMES[key]


def _constant(value: Any) -> str:
    _SCOPE[name := f"constant{next(_NUMBERS)}"] = value
    return name


def _writing(name: str, info: Any, body: Any = None) -> Iterator[str]:
    yield f"def {name}(record):"
    yield "  return join(("
    yield from (
        f"    {_written(field_type(each, info.cls, body), f'record.{each.name}')}," for each in info.fields
    )
    yield "  ))"


def _written(info: inspect.Type, value: str, depth: int = 0) -> str:
    """An expression for the bytes of the expression `value`."""
    v, item = f"v{depth}", f"item{depth}"
    match info:
        case inspect.Metadata():
            return _written(info.type, value, depth)
        case inspect.StructType():
            return f"{_routine(_writing, info)}({value})"
        case inspect.UnionType():
            return rf"(b'\0' if ({v} := {value}) is None else b'\2' + {_written(present(info), v, depth)})"
        case inspect.LiteralType():
            codes = {code: _long(len(text := str(code).encode())) + text for code in info.values}
            return f"{_constant(codes)}[{value}]"
        case inspect.ListType() | inspect.VarTupleType():
            items = f"[{_written(info.item_type, item, depth + 1)} for {item} in sequence({v})]"
            return (
                rf"(b'\0' if ({v} := {value}) in NONE else {_counted(f'len({v})')} + join({items}) + b'\0')"
            )
        case inspect.DictType():
            key = _written(info.key_type, f"key{depth}", depth + 1)
            entry = f"{key} + {_written(info.value_type, item, depth + 1)}"
            items = f"[{entry} for key{depth}, {item} in {v}.items()]"
            return (
                rf"(b'\0' if ({v} := {value}) == {{}} else {_counted(f'len({v})')} + join({items}) + b'\0')"
            )
        case inspect.StrType():
            return _with_length(f"{value}.encode()", v)
        case inspect.DecimalType():
            return _written(inspect.StrType(), f"Decimal.__str__({value})", depth)
        case inspect.BytesType():
            # The length of any other buffer may count items.
            return _with_length(f"b'' + {value}", v)
        case inspect.IntType():
            return f"(LONG[n] if 0 <= (n := {value}) < {_TABULATED} else long(n))"
    return {
        inspect.NoneType: "{{None: b''}}[{}]",
        inspect.BoolType: "FLAG[{}]",
        inspect.FloatType: "DOUBLE.pack({})",
        inspect.DateType: "day({} - DAY)",
        inspect.DateTimeType: "instant({} - EPOCH)",
    }[type(info)].format(value)


def _with_length(data: str, variable: str) -> str:
    return f"({_counted(f'len({variable} := {data})')} + {variable})"


def _counted(number: str) -> str:
    return f"(LONG[n] if (n := {number}) < {_TABULATED} else long(n))"


def _reading_dict(name: str, info: Any) -> Iterator[str]:
    yield f"def {name}(data, at):"
    for index, field in enumerate(info.fields):
        yield from _indented(_read(field.type, f"field{index}", plain=True))
    entries = (f"{each.encode_name!r}: field{index}" for index, each in enumerate(info.fields))
    yield f"  return {{{', '.join(entries)}}}, at"


def _reading(name: str, info: Any, body: Any = None, plain_body: bool = False) -> Iterator[str]:
    yield f"def {name}(data, at):"
    arguments = "**given"
    if len(info.fields) > _NARROW:
        yield "  given = {}"
    else:
        arguments = ", ".join(f"{each.name}=field{index}" for index, each in enumerate(info.fields))
    for index, field in enumerate(info.fields):
        kind, plain = field_type(field, info.cls, body), plain_body and field.name == "body"
        if len(info.fields) <= _NARROW:
            yield from _indented(_read(kind, f"field{index}", plain))
            continue
        lines = [*_read(kind, "value", plain), f"given[{field.name!r}] = value"]
        # Null and an empty array are both one zero byte.
        if _is_empty_by_default(kind, field):
            lines = ["if data[at]:", *_indented(lines), "else: at += 1"]
        yield from _indented(lines)
    yield f"  return {_constant(get_origin(info.cls) or info.cls)}({arguments}), at"


def _is_empty_by_default(kind: inspect.Type, field: inspect.Field) -> bool:
    match kind:
        case inspect.UnionType():
            return field.default is None
        case inspect.ListType():
            return field.default_factory is list
    return isinstance(kind, inspect.VarTupleType) and field.default == ()


def _read(info: inspect.Type, into: str, plain: bool, depth: int = 0) -> list[str]:
    """Statements that set the variable `into` and move `at`."""
    match info:
        case inspect.Metadata():
            return _read(info.type, into, plain, depth)
        case inspect.StructType():
            return [f"{into}, at = {_routine(_reading_dict if plain else _reading, info)}(data, at)"]
        case inspect.UnionType():
            return [
                "at += 1",
                "if data[at - 1]:",
                *_indented(_read(present(info), into, plain, depth)),
                f"else: {into} = None",
            ]
        case inspect.LiteralType():
            codes = {str(code).encode(): code for code in info.values}
            return _sized(into, f"{_constant(codes)}[{{}}]")
        case inspect.ListType() | inspect.VarTupleType():
            item = [*_read(info.item_type, f"item{depth}", plain, depth + 1), f"{into}.append(item{depth})"]
            lines = [f"{into} = []", *_blocks(item)]
            return (
                lines if plain or isinstance(info, inspect.ListType) else [*lines, f"{into} = tuple({into})"]
            )
        case inspect.DictType():
            key, value = (
                _sized(f"key{depth}", "{}.decode()"),
                _read(info.value_type, f"item{depth}", plain, depth + 1),
            )
            return [f"{into} = {{}}", *_blocks([*key, *value, f"{into}[key{depth}] = item{depth}"])]
        case inspect.StrType():
            return _sized(into, "{}.decode()")
        case inspect.DecimalType():
            return _sized(into, "{}.decode()" if plain else "Decimal({}.decode())")
        case inspect.BytesType():
            return _sized(into, "{}")
        case inspect.IntType():
            return [
                f"if (n := data[at]) & 129: {into}, at = read_long(data, at)",
                f"else: {into} = n >> 1; at += 1",
            ]
        case inspect.DateType():
            return ["n, at = read_long(data, at)", f"{into} = date.fromordinal(n + {_EPOCH.toordinal()})"]
        case inspect.DateTimeType():
            return [
                f"if {into} := INSTANTS.get(data[at : at + 8]): at += 8",
                f"else: {into}, at = read_instant(data, at)",
            ]
        case inspect.BoolType():
            return [f"{into} = data[at] != 0; at += 1"]
        case inspect.FloatType():
            return [f"{into}, = DOUBLE.unpack_from(data, at); at += 8"]
    return [f"{into} = None"]


def _sized(into: str, conversion: str) -> list[str]:
    """A length below 64 is one even byte."""
    short = conversion.format("data[at + 1 : (at := at + 1 + (n >> 1))]")
    return [
        f"if (n := data[at]) & 129: n, at = read_bytes(data, at); {into} = {conversion.format('n')}",
        f"else: {into} = {short}",
    ]


def _blocks(item: list[str]) -> list[str]:
    block = [
        "if (n := data[at]) & 129: n, at = read_block(data, at)",
        "else: n >>= 1; at += 1",
        "for _ in range(n):",
        *_indented(item),
    ]
    return ["while data[at]:", *_indented(block), "at += 1"]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {each}" for each in lines]
