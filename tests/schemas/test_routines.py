"""The generated routines against fastavro, with seeded random values of every stored type."""

import random
from array import array
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from io import BytesIO
from typing import Annotated, Literal, get_origin
from zoneinfo import ZoneInfo

import fastavro
import msgspec
import numpy as np
import pytest
from msgspec import Struct, inspect
from msgspec.structs import replace

from makoflow.catalogue import Catalogue
from makoflow.errors import Refusal
from makoflow.processors.records import record_types
from makoflow.schemas import Codec, routines
from makoflow.schemas.derive import avro_schema, field_type, inspect_together, present, type_info
from tests.schemas.test_codec import new_registry

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Tree(Struct, frozen=True):
    name: str
    branches: dict[str, list[Tree | None]] = {}
    weights: tuple[float, ...] = ()


class Plain(Struct, frozen=True):
    text: str = ""
    code: Literal["a", "b"] = "a"
    number: int = 0
    flag: bool = False
    texts: list[str] = []
    day: date | None = None
    at: datetime | None = None
    amount: Decimal | None = None
    tree: Tree | None = None
    data: bytes = b""


class Limited(Struct, frozen=True):
    number: Annotated[int, msgspec.Meta(le=5)]


@pytest.fixture(scope="module")
def codec():
    return Codec(new_registry(), [(Plain, None), (Limited, None)])


def some(info, chance, body=None, depth=0):
    def number(bits):
        return chance.choice([1, -1]) * chance.getrandbits(chance.randint(0, bits))

    def inner(kind):
        return some(kind, chance, depth=depth + 1)

    size = chance.choice([0, 0, 1, 2]) if depth < 5 else 0
    match info:
        case inspect.Metadata():
            return some(info.type, chance, depth=depth)
        case inspect.StructType():
            fields = {each.name: inner(field_type(each, info.cls, body)) for each in info.fields}
            return (get_origin(info.cls) or info.cls)(**fields)
        case inspect.UnionType():
            return inner(present(info)) if size else None
        case inspect.LiteralType():
            return chance.choice(info.values)
        case inspect.ListType() | inspect.VarTupleType():
            items = [inner(info.item_type) for _ in range(size)]
            return items if isinstance(info, inspect.ListType) else tuple(items)
        case inspect.DictType():
            return {inner(info.key_type): inner(info.value_type) for _ in range(size)}
    return {
        inspect.StrType: lambda: chance.choice("aä€\0") * chance.choice([0, 1, 21, 63, 64, 128, 4096]),
        inspect.BytesType: lambda: chance.randbytes(chance.choice([0, 63, 64, 9000])),
        inspect.IntType: lambda: number(63),
        inspect.BoolType: lambda: bool(size),
        inspect.FloatType: chance.random,
        inspect.DecimalType: lambda: Decimal(number(70)).scaleb(-size),
        inspect.DateType: lambda: date.fromordinal(chance.randint(1, date.max.toordinal())),
        inspect.DateTimeType: lambda: EPOCH + timedelta(microseconds=number(55)),
    }[type(info)]()


def test_the_bytes_are_those_of_fastavro_and_read_back():
    chance, types = (
        random.Random(1),
        [*record_types(Catalogue.installed()), *[(Tree, None), (Plain, None)] * 50],
    )
    inspect_together(kind for each in types for kind in each)
    for struct, body in types:
        record, expected = some(type_info(struct), chance, body), BytesIO()
        schema = fastavro.parse_schema(avro_schema(struct, body))
        fields = msgspec.to_builtins(record, builtin_types=(bytes, date, datetime))
        fastavro.schemaless_writer(expected, schema, fields, disable_tuple_notation=True)

        data = routines.writer(struct, body)(record)

        assert data == expected.getvalue(), (struct, body)
        assert routines.reader(struct, body)(data, 0) == (record, len(data))
        if body:
            plain = fastavro.schemaless_reader(BytesIO(data), schema, None)["body"]
            assert routines.reader(struct, body, plain_body=True)(data, 0)[0] == replace(record, body=plain)


def test_both_half_past_twos_of_october_keep_their_instants(codec):
    first = datetime(2026, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))
    early, late = (codec.decode(codec.encode(Plain(at=first.replace(fold=n)))).at for n in (0, 1))
    assert late - early == timedelta(hours=1)


def test_an_array_in_blocks_with_their_sizes_is_read():
    data = b"\0\0" + b"\x01\x10" + bytes(8) + b"\x02" + bytes(8) + b"\0"
    assert routines.reader(Tree, None)(data, 0) == (Tree("", weights=(0.0, 0.0)), len(data))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("text", None),
        ("text", 1),
        ("code", "c"),
        ("number", 1.5),
        ("flag", "yes"),
        ("texts", "abc"),
        ("texts", None),
        ("day", EPOCH),
        ("at", EPOCH.date()),
        ("amount", "much"),
        ("tree", 1),
    ],
)
def test_a_value_of_the_wrong_type_is_refused_by_its_field(codec, field, value):
    with pytest.raises(msgspec.ValidationError, match=rf"\$\.{field}"):
        codec.encode(Plain(**{field: value}))


@pytest.mark.parametrize(
    "record",
    [
        Plain(number=2**63),
        Plain(at=EPOCH.replace(tzinfo=None)),
        Limited(6),
        Plain(at=datetime.fromisoformat("0001-01-01T00:00+01:00")),
    ],
)
def test_what_would_not_read_back_is_refused(codec, record):
    with pytest.raises((OverflowError, TypeError, msgspec.ValidationError)):
        codec.encode(record)


def test_numpys_integers_and_other_buffers_keep_their_values(codec):
    record = codec.decode(codec.encode(Plain(number=np.uint32(3_000_000_000), data=array("q", [1, 2]))))
    assert (record.number, record.data) == (3_000_000_000, array("q", [1, 2]).tobytes())


def test_a_record_that_is_cut_short_or_goes_on_is_unreadable(codec):
    data = codec.encode(
        Plain("text", texts=["x" * 70], at=EPOCH, amount=Decimal(1), tree=Tree("", {}, (1.0,)))
    )
    for damaged in (*(data[:end] for end in range(len(data))), data + b"\0"):
        with pytest.raises(Refusal) as refused:
            codec.decode(damaged)
        assert refused.value.code == "record_unreadable"
