import json
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO
from typing import Annotated, Any, Literal
from unittest.mock import patch

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Meta, Struct, defstruct, field

from makoflow.errors import Outdated, Refusal, SetupError
from makoflow.schemas import Codec, Envelope, avro_schema
from makoflow.streams.memory import MemoryBroker
from makoflow.streams.schema_ids import TopicRegistry
from makoflow.streams.topics import ensure_topics


class Inner(Struct, frozen=True):
    code: Literal["A", "B"]
    day: date | None


class Everything(Struct):
    text: str
    number: int
    flag: bool
    raw: bytes
    amount: Decimal
    at: datetime
    one: Inner | None
    many: list[Inner]
    fixed: tuple[str, ...]
    named: dict[str, int]


class Box(Envelope):
    label: str
    body: Any


class Held[M](Struct):
    message: M


class Other(Struct):
    code: str


def new_registry():
    broker = MemoryBroker()
    ensure_topics(broker, {}, 1, "topic")
    return TopicRegistry(broker)


def version(*fields, removed=()):
    return defstruct("Thing", fields, module=__name__, namespace={"avro_removed": removed})


CODEC = Codec(new_registry(), [(Everything, None), (Box, Everything)])
LONGS = st.integers(-(2**63), 2**63 - 1)


@given(
    st.builds(
        Everything,
        text=st.text(),
        number=LONGS,
        flag=st.booleans(),
        raw=st.binary(),
        amount=st.decimals(allow_nan=False, allow_infinity=False),
        at=st.datetimes(timezones=st.just(UTC)),
        one=st.none() | (inner := st.builds(Inner, st.sampled_from("AB"), st.none() | st.dates())),
        many=st.lists(inner),
        fixed=st.lists(st.text()).map(tuple),
        named=st.dictionaries(st.text(), LONGS),
    )
)
def test_every_supported_type_comes_back_exactly(value):
    assert CODEC.decode(CODEC.encode(value)) == value
    assert CODEC.decode(CODEC.encode(Box("label", value))) == Box("label", value)


def test_a_stock_avro_reader_needs_only_the_id():
    registry = new_registry()

    data = Codec(registry, [(Inner, None), (Box, Inner)]).encode(Box("x", Inner("B", date(1970, 1, 3))))

    schema = json.loads(registry.schema(2))
    assert (data, schema["name"]) == (b"\0\0\0\0\2" + b"\2x" + b"\2B" + b"\2\4", "tests.schemas.box.Inner")
    assert fastavro.schemaless_reader(BytesIO(data[5:]), schema)["body"] == {
        "code": "B",
        "day": date(1970, 1, 3),
    }


def test_a_generic_body_is_a_record_type_with_each_declared_argument():
    registry = new_registry()
    codec = Codec(registry, [(Box, Held[Inner]), (Box, Held[Other])])
    boxes = [Box("x", Held(Inner("A", None))), Box("x", Held(Other("A")))]

    stored = [codec.encode(box) for box in boxes]

    assert [codec.decode(data) for data in stored] == boxes
    assert codec.decode_envelope(stored[1], Box) == (
        Box("x", {"message": {"code": "A"}}),
        "Held",
    )
    assert avro_schema(Box, Held[Other])["name"] == "tests.schemas.Other.box.Held"
    with pytest.raises(TypeError, match="Held of Thing is not declared as a box"):
        codec.encode(Box("x", Held(version()())))


def test_a_body_that_is_generic_in_another_field_is_named_at_start():
    class Odd[M](Struct):
        value: M

    with pytest.raises(SetupError, match=r"Odd.* may be generic only in a field named message"):
        Codec(new_registry(), [(Box, Odd[Inner])])


def two_versions(old, new):
    registry = new_registry()
    return Codec(registry, [(old, None)]), Codec(registry, [(new, None)])


def test_new_code_reads_older_records():
    old = version(("kept", int), ("dropped", str, ""))
    new = version(("kept", int), ("added", list[str], []), removed=["dropped"])
    old_codec, new_codec = two_versions(old, new)

    assert new_codec.decode(old_codec.encode(old(1, "x"))) == new(1, [])


@pytest.mark.parametrize(
    ("kind", "default", "other"),
    [
        (list[str], [], ["y"]),
        (bytes, b"", b"y"),
        (int, 7, 0),
        (bool, False, True),
        (date | None, None, date(2027, 1, 1)),
        (Other, Other("A"), Other("B")),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_old_code_reads_a_later_record_only_if_it_loses_nothing(kind, default, other, nested):
    old = version(("kept", int))
    new = version(("kept", int), ("added", kind, field(default_factory=lambda: default)))
    around = {each: defstruct("Around", [("all", list[each | None])], module=__name__) for each in (old, new)}
    old_codec, new_codec = two_versions(*(around.values() if nested else around))

    def wrapped(thing):
        return around[type(thing)]([thing]) if nested else thing

    assert old_codec.decode(new_codec.encode(wrapped(new(2, default)))) == wrapped(old(2))
    with pytest.raises(
        Outdated, match=r"upgrade_needed: a later version has written a record tests\.schemas"
    ):
        old_codec.decode(new_codec.encode(wrapped(new(2, other))))


def test_a_field_is_not_lost_to_an_older_version_that_started_later():
    old, new = version(("kept", int)), version(("kept", int), ("added", int, 0))
    # Both start at once, so neither is refused.
    registry = new_registry()
    with patch.object(TopicRegistry, "_admit"):
        new_codec, old_codec = (Codec(registry, [(each, None)]) for each in (new, old))

    with pytest.raises(Outdated):
        old_codec.decode(new_codec.encode(new(1, 1)))


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [(Literal["A"], Literal["A", "B"]), (Literal["A"], str), (Annotated[str, Meta(pattern="A")], str)],
)
def test_a_value_that_only_a_later_version_admits_needs_the_upgrade(narrow, wide):
    old, new = version(("code", narrow)), version(("code", wide))
    old_codec, new_codec = two_versions(old, new)

    assert old_codec.decode(new_codec.encode(new("A"))) == old("A")
    with pytest.raises(Outdated):
        old_codec.decode(new_codec.encode(new("B")))


def test_a_type_that_only_a_later_version_has_needs_the_upgrade():
    registry = new_registry()
    old = Codec(registry, [(Box, Other)])
    data = Codec(registry, [(Box, Other), (Box, Inner)]).encode(Box("x", Inner("A", None)))

    with pytest.raises(Outdated, match=r"box\.Inner"):
        old.decode(data)
    with pytest.raises(Outdated):
        old.decode_envelope(data, Box)


def test_an_envelope_is_not_handed_out_if_its_body_says_more_than_we_know():
    old, new = version(("kept", int)), version(("kept", int), ("added", int, 0))
    registry = new_registry()
    old_codec, new_codec = (Codec(registry, [(Box, each)]) for each in (old, new))

    assert old_codec.decode_envelope(new_codec.encode(Box("x", new(1))), Box)[0].body["kept"] == 1
    with pytest.raises(Outdated):
        old_codec.decode_envelope(new_codec.encode(Box("x", new(1, 2))), Box)


def test_a_struct_that_would_refuse_its_removed_field_is_named_at_start():
    strict = defstruct(
        "Thing", [], module=__name__, namespace={"avro_removed": ["old"]}, forbid_unknown_fields=True
    )

    with pytest.raises(SetupError, match="would refuse the records that still have old"):
        avro_schema(strict)


def test_a_record_of_a_retired_type_is_refused_and_its_envelope_still_reads():
    registry = new_registry()
    data = Codec(registry, [(Box, Inner)]).encode(Box("x", Inner("A", None)))
    without = Codec(registry, [(Box, Other)])

    with pytest.raises(Refusal, match=r"schema_unknown.*box\.Inner"):
        without.decode(data)
    with pytest.raises(Refusal, match="no schema has the id 9"):
        without.decode(b"\0\0\0\0\x09")
    assert without.decode_envelope(data, Box) == (Box("x", {"code": "A", "day": None}), "Inner")


@pytest.mark.parametrize("kind", [int | str, set[str], Any, dict[int, str]])
def test_a_type_that_cannot_be_stored_is_named_at_start(kind):
    with pytest.raises(SetupError, match=r"Thing\.odd has a type that cannot be stored"):
        avro_schema(version(("odd", kind)))


def test_two_structs_of_one_name_are_refused_unless_one_is_pinned():
    pinned = defstruct("Thing", [], module=__name__, namespace={"avro_name": "elsewhere.Thing"})

    with pytest.raises(SetupError, match=r"two structs are named tests\.schemas\.Thing"):
        Codec(new_registry(), [(version(), None), (version(), None)])
    assert avro_schema(pinned)["name"] == "elsewhere.Thing"


def test_a_schema_does_not_depend_on_those_derived_before_it():
    class Twice(Envelope):
        body: Any

    kinds = [avro_schema(Twice, body)["fields"][0]["type"] for body in (None, Other, None)]

    assert (kinds[0], kinds[1]["name"], kinds[2]) == ("null", "tests.schemas.Other", "null")
