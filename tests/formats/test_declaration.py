from decimal import Decimal
from typing import Annotated, Literal

import pytest
from msgspec import Struct, defstruct

from makoflow.errors import SetupError
from makoflow.formats import Declaration, Finding, Group, InvalidMessage
from makoflow.formats.values import Text, Text35
from tests.formats.wire import notation, plain


class Position(Struct, frozen=True):
    number: int
    amount: Decimal
    note: Text35 | None = None


class Order(Struct, frozen=True):
    place: Text35
    positions: list[Position] = []
    urgency: Literal["Z53", "Z54"] | None = None
    note: Text35 | None = None


def declare(struct, *body, **options):
    return Declaration(struct, **{"pid": 99001, "type": "ORDERS", "category": "Z51"} | options, body=body)


def holding(kind, *default):
    return defstruct("Sample", [("x", kind, *default)])


ORDER = declare(
    Order,
    "FTX+ACB+++{note}",
    Group("IMD++Z01", "CAV+{urgency}"),
    "LOC+172+{place}",
    Group("LIN+{number}", "PIA+5+1:Z11", "QTY+145:{amount}:H87", "FTX+ACB+++{note}", into="positions"),
    head=["RFF+ON:{$request}"],
)
FIRST = "RFF+ON:V1'LOC+172+P'"


def read(declaration, edifact):
    return declaration.read(plain(edifact))[0]


def findings(call, *arguments):
    with pytest.raises(InvalidMessage) as refusal:
        call(*arguments)
    return [(each.code, each.text, each.place, each.value) for each in refusal.value.findings]


def test_one_declaration_writes_and_reads():
    order = Order("P", [Position(1, Decimal("2.5")), Position(2, Decimal(0), "b")], "Z53", "a")
    head, body = ORDER.write(order, request="V1")
    assert notation(head) == "RFF+ON:V1'"
    assert notation(body) == (
        "FTX+ACB+++a'IMD++Z01'CAV+Z53'LOC+172+P'"
        "LIN+1'PIA+5+1:Z11'QTY+145:2.5:H87'LIN+2'PIA+5+1:Z11'QTY+145:0:H87'FTX+ACB+++b'"
    )
    assert ORDER.read(head + body) == (order, "V1")
    assert ORDER.is_answer


def test_segments_and_groups_without_a_value_are_not_written():
    assert notation(ORDER.write(Order("P"), request="V1")[1]) == "LOC+172+P'"


def test_a_segment_in_a_group_is_not_taken_for_its_twin_outside():
    order = read(ORDER, FIRST + "LIN+1'PIA+5+1:Z11'QTY+145:1'FTX+ACB+++inner'")
    assert order == Order("P", [Position(1, Decimal(1), "inner")])


def test_a_group_ends_where_a_later_group_with_a_twin_starts():
    struct = defstruct("Sample", [("a", str | None), ("b", str | None), ("c", str | None)])
    body = ["RFF+ON", "DTM+1:{a}", Group("LOC+1", "DTM+2:{b}"), Group("RFF+X", "DTM+2:{c}")]
    assert read(declare(struct, *body), "RFF+ON'DTM+1:a'LOC+1'RFF+X'DTM+2:c'") == struct("a", None, "c")


def test_undeclared_segments_elements_and_components_are_passed_over():
    assert read(ORDER, "RFF+ONE:X'RFF+ON:V1:2'LOC+1720+X'LOC+172:a+P:b+c'UNS+S'") == Order("P")


def test_reading_reports_every_fault_with_its_path_place_and_value():
    assert findings(read, ORDER, "IMD++Z01'CAV+Z99'LIN+1'PIA+5+1:Z11'QTY+145:x'") == [
        ("Z29", "the request's number is missing", "RFF+ON", None),
        ("Z39", "urgency must be one of Z53, Z54", "CAV", "Z99"),
        ("Z29", "place is missing", "LOC+172", None),
        ("Z35", "positions.amount is not a number with up to 35 digits on either side of the decimal mark",
         "QTY+145", "x"),
    ]  # fmt: skip


def test_an_incomplete_member_of_a_list_does_not_vanish():
    [lack] = findings(read, ORDER, FIRST + "LIN+1'QTY+145:1'")
    assert lack[:2] == ("Z29", "one of positions lacks PIA+5+1:Z11")


def test_writing_reports_every_fault():
    faults = findings(ORDER.write, Order("", note="n" * 36))
    assert [text for _, text, _, _ in faults] == [
        "the request's number is missing",
        "note is longer than 35 characters",
        "place is missing",
    ]


@pytest.mark.parametrize("number", ["V" * 36, "V\x1cLOC", "V€"])
def test_the_number_of_a_vorgang_is_checked(number):
    struct = holding(str)
    [fault] = findings(declare(struct, "LOC+Z16+{x}", type="UTILMD").write, struct("a"), number)
    assert fault[2] == "IDE+24"


@pytest.mark.parametrize(
    "struct",
    [holding(str | None), holding(str | None, "ours"), holding(Annotated[str | None, Text(3)], None)],
)
def test_an_optional_field_that_a_partner_leaves_out_is_none(struct):
    assert read(declare(struct, "FTX+ACB+++{x}"), "UNS+S'").x is None


def test_a_default_does_not_stand_in_for_what_a_partner_must_send():
    assert findings(read, declare(holding(str, "ours"), "FTX+ACB+++{x}"), "UNS+S'")[0][0] == "Z29"


def test_a_segment_repeats_for_a_list():
    struct = holding(list[Annotated[str, Text(2)]])
    declaration = declare(struct, "RFF+Z19:{x}")
    assert notation(declaration.write(struct(["a", "b"]))[1]) == "RFF+Z19:a'RFF+Z19:b'"
    assert read(declaration, "RFF+Z19:a'RFF+Z18:c'RFF+Z19:b'").x == ["a", "b"]
    assert findings(read, declaration, "RFF+Z19:abc'")[0][0] == "Z35"
    assert findings(read, declaration, "UNS+S'")[0][0] == "Z29"
    assert findings(declaration.write, struct([]))[0][0] == "Z29"


def test_rules_hold_both_ways():
    struct = holding(str)

    def rules(message):
        return [Finding("Z39", "never", "FTX")] if message.x == "never" else []

    declaration = declare(struct, "FTX+{x}", rules=rules)
    assert read(declaration, "FTX+fine'") == struct("fine")
    assert findings(declaration.write, struct("never"))[0][1] == "never"
    assert findings(declaration.write, struct("never")) == findings(read, declaration, "FTX+never'")


PART = holding(str)


@pytest.mark.parametrize(
    ("struct", "body", "cause"),
    [
        (PART, ["LOC+{y}"], "names y, which is no field"),
        (PART, ["LOC+{x|y}"], "names y, which is no field"),
        (PART, ["UNS+S"], "no segment of Sample holds x"),
        (holding(PART), [Group("UNS+S", into="x")], "no segment of Sample holds x"),
        (holding(PART), [Group("LOC+{x}", into="x", echo=True)], "no segment of Sample holds x"),
        (PART, [Group("LOC+{x}", into="y")], "names y, which is no field"),
        (PART, [Group("LOC+{x}", into="x")], "must hold structs"),
        (PART, [Group()], "must start with a segment"),
        (PART, [Group(Group("LOC+{x}"))], "must start with a segment"),
        (holding(list[str]), ["LOC+{x}+{$request}"], "can hold no other field"),
        *[
            (holding(kind), ["LOC+{x}"], "names no wire form")
            for kind in (float, bool, int | str, int | str | None, Literal[1], PART)
        ],
        *[
            (PART, [template], "is not a tag and then codes")
            for template in ("", "loc+{x}", "LOC{x}", "LOC+{x", "LOC+{x}'", "LOC+A{x}", "LOC+{x}{x}")
        ],
    ],
)
def test_an_author_s_mistake_is_named_at_once(struct, body, cause):
    with pytest.raises(SetupError, match=cause):
        declare(struct, *body)


@pytest.mark.parametrize("option", [{"type": "UTILDM"}, {"found_by": "malo"}])
def test_a_wrong_option_is_named_at_once(option):
    with pytest.raises(SetupError, match=next(iter(option.values()))):
        declare(PART, "LOC+{x}", **option)
