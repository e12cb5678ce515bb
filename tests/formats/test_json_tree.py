import json
import re
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from makoflow.formats import (
    InvalidTree,
    from_tree,
    inspect,
    read_interchange,
    segment,
    to_tree,
    write_interchange,
)
from makoflow.formats.outline import parts
from makoflow.formats.rules import directory, packs
from makoflow.formats.syntax import NOT_UNOC, SEGMENT, trim
from tests.formats.specimens import utilmd
from tests.formats.wire import ANMELDUNG, HEADER, notation, plain
from tests.shared import SHARED, needs_shared


def trees(data):
    interchange = read_interchange(data)
    return [
        to_tree(interchange.header, message, vorgang)
        for message in interchange.messages()
        for vorgang in message.vorgaenge()
    ]


def leaves(group):
    for each in group["segments"]:
        yield from [each] if "tag" in each else leaves(each)


def shape(group):
    return [each.get("tag") or {each["group"]: shape(each)} for each in group["segments"]]


def trimmed(text):
    return SEGMENT.join(map(trim, text.split(SEGMENT)))


def one(tag, **values):
    return {"segments": [{"tag": tag, "values": values}]}


def test_a_vorgang_is_nested_as_the_mig_s_groups():
    [tree] = trees(utilmd())

    *head, vorgang = shape(tree)
    assert head == ["UNH", "BGM", "DTM", {"SG2": ["NAD"]}, {"SG2": ["NAD"]}]
    assert vorgang["SG4"][:6] == [
        *("IDE", "DTM", "STS", {"SG5": ["LOC"]}, {"SG6": ["RFF"]}),
        {"SG8": ["SEQ", "PIA", {"SG10": ["CCI", "CAV"]}]},
    ]


def test_a_key_is_a_name_and_the_data_element_with_its_occurrence():
    [tree] = trees(utilmd(ANMELDUNG.replace("Z09+++Jäger::", "Z09+++Jäger:Eva:")))

    customer = [each for each in leaves(tree) if each["tag"] == "NAD"][2]
    ends = [re.fullmatch("[a-z][a-z_]+_([0-9_]+)", key)[1] for key in customer["values"]]
    assert dict(zip(ends, customer["values"].values(), strict=True)) == {
        "3035": "Z09", "3036": "Jäger", "3036_2": "Eva", "3045": "Z01",
    }  # fmt: skip
    assert "Kunde" in customer["name"]


def test_each_vorgang_has_its_message_s_head():
    first, second = trees(utilmd(ANMELDUNG, ANMELDUNG.replace("V1", "V2")))

    assert from_tree(second) == from_tree(first).replace("V1", "V2")


def test_a_changed_tree_is_written_as_a_valid_message():
    [tree] = json.loads(json.dumps(trees(utilmd())))
    values = next(each for each in leaves(tree) if "Jäger" in each["values"].values())["values"]
    values["vorname_3036_2"] = "D'Arc + Söhne: wer?"

    data = write_interchange(HEADER, [from_tree(tree)])

    assert inspect(data).findings == []
    assert "Jäger:D?'Arc ?+ Söhne?: wer??::".encode("latin-1") in data


def test_the_way_back_reads_no_name_and_no_order_of_keys():
    values = {"egal_9013_2": "ZW4", "9013_1": "E03", "was_2024_9015": "7", "leer_4405": None, "x_1131": ""}

    assert notation(from_tree(one("STS", **values))) == "STS+7++E03+ZW4'"


def test_every_element_of_every_mig_has_its_place_in_the_directory():
    lines = [line for entry in packs.installed().entries for line in entry.guide().root.walk()]

    assert len(lines) > 2000
    assert [
        (line.tag, each.id)
        for line in lines
        for each in line.elements
        if directory.identifiers(line.tag)[each.position, each.component or 1][:4] != each.id
    ] == []


@pytest.mark.parametrize(
    "body",
    [
        ANMELDUNG.replace("55001", "55999"),
        ANMELDUNG.replace("RFF+Z13:55001'", ""),
        ANMELDUNG.replace("SEQ+Z01'", "SEQ+Z01'XYZ+a::b++c'UNB+x'ABC'"),
        ANMELDUNG.replace("41373559241", "41373559241:a:b:c:d:e+f:g+h"),
        ANMELDUNG + "DTM+0'" * 300 + "NAD+Z09+++Letzter:::::Z01'",
    ],
    ids=["unknown PID", "no PID", "unknown segments", "beyond the layout", "hundreds of faults"],
)
def test_a_faulty_vorgang_loses_nothing_and_keeps_its_names(body):
    [message] = read_interchange(data := utilmd(body)).messages()
    [tree] = trees(data)

    assert from_tree(tree) == message.text
    assert "Kunde" in list(leaves(tree))[-1]["name"]


@pytest.mark.parametrize(
    ("kind", "named"), [(b"UTILMD:D:11A:UN:5.2e", True), (b"DESADV:D:11A:UN:S2.2", False)]
)
def test_a_message_without_rules_loses_nothing(kind, named):
    [message] = read_interchange(data := utilmd().replace(b"UTILMD:D:11A:UN:S2.2", kind)).messages()
    [tree] = trees(data)

    assert from_tree(tree) == message.text
    assert all(each["name"] for each in leaves(tree)) == named


TEXT = st.text(st.characters(codec="latin-1").filter(lambda each: not NOT_UNOC.match(each)), max_size=4)
VALUES = st.sampled_from(["", "Z01", "Z09", "Z16", "92", "303", "+:'?"]) | TEXT
SEGMENTS = st.builds(
    lambda tag, elements: segment(tag, *map(tuple, elements)),
    st.sampled_from(["NAD", "SEQ", "CCI", "CAV", "STS", "DTM", "LOC", "PIA", "QTY", "ZZZ"]),
    st.lists(st.lists(VALUES, min_size=1, max_size=7), max_size=6),
) | st.sampled_from([SEGMENT + each for each in plain(ANMELDUNG).split(SEGMENT)[2:]])


@given(st.lists(SEGMENTS, max_size=12), st.integers(6, 22))
def test_any_segments_come_back_the_same(inserted, position):
    [message] = read_interchange(utilmd()).messages()
    known = [SEGMENT + each for each in message.text.split(SEGMENT)[1:]]
    text = "".join([*known[:position], *inserted, *known[position:]])

    [tree] = json.loads(json.dumps(trees(write_interchange(HEADER, [text]))))

    assert from_tree(tree) == text


@needs_shared
def test_every_public_vorgang_comes_back_the_same():
    kinds, count = set(), 0
    for path in (SHARED / "corpus").glob("*/*.edi"):
        for part in parts(path.read_bytes()):
            for message, vorgang in part.vorgaenge():
                tree = to_tree(part.header, message, vorgang, date(2026, 5, 1))
                assert from_tree(tree) == trimmed(message.head + vorgang.text), path
                kinds.add(message.type)
                count += 1
    assert len(kinds) == 17
    assert count > 540


def nested(depth):
    return {"segments": [nested(depth - 1)]} if depth else one("UNS")


@pytest.mark.parametrize(
    ("tree", "path", "cause"),
    [
        ([], "$", 'an object with "segments"'),
        ({"segments": []}, "$.segments", "not empty"),
        ({"segments": "LOC"}, "$.segments", "a list"),
        ({"segments": [one("UNS"), {"values": {}}]}, "$.segments[1]", '"tag"'),
        (one("UNS") | {"pid": 55001}, "$.pid", "unknown"),
        ({"segments": [{"tag": "LOC", "value": {}}]}, "$.segments[0].value", "unknown"),
        ({"segments": [{"tag": "LOC", "values": ["Z16"]}]}, "$.segments[0].values", "an object"),
        (one("loc"), "$.segments[0].tag", "three capital letters"),
        (one("LOC\n"), "$.segments[0].tag", "three capital letters"),
        (one("UNT"), "$.segments[0].tag", "without its trailer"),
        ({"segments": [one("UNH"), one("UNH")]}, "$.segments[1].segments[0].tag", "one message"),
        (one("LOC", ort="1"), "$.segments[0].values.ort", "a data element of LOC (3227, 3225"),
        (one("LOC", ort_3225_2="1"), "$.segments[0].values.ort_3225_2", "a data element of LOC"),
        (one("LOC", **{"a\x1b": "1"}), "$.segments[0].values.a\\x1b", "a data element of LOC"),
        (one("LOC", a_3225="1", **{"b_2.1": "2"}), "$.segments[0].values.b_2.1", "the same data element"),
        (one("QTY", menge_6060=1.10), "$.segments[0].values.menge_6060", "must be a string"),
        (one("NAD", name_3036="Łukasz"), "$.segments[0].values.name_3036", "U+0141"),
        (one("NAD", name_3036="a\x1cUNZ"), "$.segments[0].values.name_3036", "U+001C"),
        (one("NAD", name_3036="a\nb"), "$.segments[0].values.name_3036", "U+000A"),
        (one("FTX", **{"element_9999.9999": "x"}), "$.segments[0].values", "more than 8192"),
        (nested(40), "$" + ".segments[0]" * 17, "more than 16 groups"),
    ],
)
def test_a_bad_tree_is_refused_with_its_path(tree, path, cause):
    with pytest.raises(InvalidTree) as refused:
        from_tree(tree)

    assert refused.value.path == path
    assert cause in refused.value.text
