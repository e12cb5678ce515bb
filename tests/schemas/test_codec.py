import json
from datetime import UTC, date, datetime
from decimal import Decimal
from io import BytesIO
from typing import Any, Literal

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct, defstruct

from makoflow.catalogue import Catalogue
from makoflow.errors import Refusal, SetupError
from makoflow.processors.records import record_types
from makoflow.schemas import Codec, Envelope, avro_schema, history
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


def version(*fields):
    return defstruct("Thing", fields, module=__name__)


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
    assert Codec(registry, []).decode_envelope(stored[1], Box) == (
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


def test_old_and_new_code_read_each_others_records():
    registry = new_registry()
    old, new = version(("kept", int), ("dropped", str, "")), version(("kept", int), ("added", list[str], []))
    old_codec, new_codec = Codec(registry, [(old, None)]), Codec(registry, [(new, None)])

    assert new_codec.decode(old_codec.encode(old(1, "x"))) == new(1, [])
    assert old_codec.decode(new_codec.encode(new(2, ["y"]))) == old(2, "")


def test_a_record_of_an_unknown_type_is_refused_and_its_envelope_still_reads():
    registry = new_registry()
    data, without = Codec(registry, [(Box, Inner)]).encode(Box("x", Inner("A", None))), Codec(registry, [])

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


def test_the_committed_history_has_todays_types():
    assert history.unrecorded(record_types(Catalogue.installed())) == [], "run `make schemas`"


def test_a_change_adds_one_line_to_the_history_and_keeps_the_old_one(tmp_path):
    path = tmp_path / "history.jsonl"
    assert len(history.record([(Box, version(("inner", Inner)))], path)) == 3

    (added,) = history.record([(Box, version(("inner", Inner), ("more", int, 0)))], path)

    assert json.loads(added)["fields"][1] == {"name": "more", "type": "long", "default": 0}
    assert len(path.read_text().splitlines()) == 4
