import csv
from codecs import BOM_UTF8
from decimal import Decimal

import pytest

from makoflow.formats import (
    EdifactError,
    decoding,
    read_header,
    read_interchange,
    reader,
    segments,
    write_interchange,
)
from tests.formats.wire import ANMELDUNG, HEADER, UNB, envelope, message, plain, with_service_characters
from tests.shared import SHARED, needs_shared

CLEAN = envelope(message(ANMELDUNG))
MSCONS = "MSCONS:D:04B:UN:2.5"


def values(text, tag):
    return [each[1:] for each in segments(text) if each[0] == [tag]]


def test_the_envelope_and_the_message_are_read():
    interchange = read_interchange(CLEAN)
    [only] = interchange.messages()
    assert interchange.header == HEADER
    assert (only.reference, only.type, only.release) == ("1", "UTILMD", "S2.2")
    assert (only.category, only.document) == ("E01", "D1")
    assert [each[0][0] for each in segments(only.head)] == ["UNH", "BGM"]


SAVED = {
    "UNA": b"UNA:+.? '" + CLEAN,
    "LF": CLEAN.replace(b"'", b"'\n"),
    "CRLF": (b"UNA:+.? '" + CLEAN).replace(b"'", b"'\r\n"),
    "CR": CLEAN.replace(b"'", b"'\r"),
    "indented": CLEAN.replace(b"'", b"' \r\n\r\n\t  "),
    "BOM": BOM_UTF8 + CLEAN,
    "blank lines and Ctrl-Z": b"\r\n\r\n" + CLEAN + b"\r\n\x1a",
    "other separators": with_service_characters(CLEAN, "|*.\\ ~"),
    "swapped separators": with_service_characters(CLEAN, "+:.' ?"),
    "a repetition separator": b"UNA:+.?*'" + CLEAN,
    "no release character": b"UNA:;.  '" + CLEAN.replace(b"+", b";").replace(b"?;", b"+"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(way):
    assert read_interchange(SAVED[way]) == read_interchange(CLEAN)


def test_line_breaks_are_dropped_across_slices(monkeypatch):
    expected = read_interchange(CLEAN)
    for size in range(1, 40):
        monkeypatch.setattr(decoding, "_SLICE_BYTES", size)
        assert read_interchange(SAVED["indented"]) == expected


@pytest.mark.parametrize(
    ("written", "value"),
    [("a?+b?:c?'d", "a+b:c'd"), ("a??", "a?"), ("???'", "?'"), ("????", "??"), (" a?' b ", " a' b ")],
)
def test_a_released_character_is_text(written, value):
    assert values(plain(f"FTX+ACB+++{written}'UNS+S'"), "FTX") == [[["ACB"], [""], [""], [value]]]


def test_text_that_looks_like_segments_starts_none():
    body = "IDE+24+V1'FTX+ACB+++?'UNT?+2?+1?'IDE?+24?+V2?'RFF?+Z13?:55001'"
    [only] = read_interchange(envelope(message(body))).messages()
    assert [(each.number, each.pid) for each in only.vorgaenge()] == [("V1", None)]


def test_many_messages_hold_many_vorgaenge():
    first = message("IDE+24+A'RFF+Z13:55001'IDE+24+B?+1'RFF+Z13:55004'IDE+24+C'", "M1")
    data = b"UNA:+.? '" + envelope(first, message("RFF+Z13:13025'", "M2", MSCONS))
    found = [(m.reference, v.number, v.pid) for m in read_interchange(data).messages() for v in m.vorgaenge()]
    assert found == [("M1", "A", 55001), ("M1", "B+1", 55004), ("M1", "C", None), ("M2", None, 13025)]


def test_each_location_of_a_load_profile_keeps_its_series():
    data = envelope(
        message("LOC+172+41373559241'QTY+220:7'", "1", MSCONS),
        message("LOC+172+51238696781'QTY+220:8'", "2", MSCONS),
    )
    messages = read_interchange(data).messages()
    series = {values(each.text, "LOC")[0][1][0]: values(each.text, "QTY") for each in messages}
    assert series == {"41373559241": [[["220", "7"]]], "51238696781": [[["220", "8"]]]}


def test_a_message_needs_no_bgm_and_a_bgm_no_number():
    contrl = "UNH+1+CONTRL:D:3:UN:2.0b'UCI+R0'UNT+3+1'"
    orders = "UNH+2+ORDERS:D:09B:UN:1.4c'BGM+Z51'UNT+003+2'"
    messages = read_interchange(envelope(contrl, orders)).messages()
    assert [(each.category, each.document) for each in messages] == [("", ""), ("Z51", "")]


def test_the_header_alone_gives_the_test_flag_and_the_decimal_mark():
    header = read_header(b"UNA:+,? '" + UNB.replace("R1", "R1++TL++++1").encode() + b"cut off")
    assert (header.reference, header.test, header.decimal_mark) == ("R1", True, ",")


@pytest.mark.parametrize("name", ["Ä§", "»SÃO JOSÃ«", "MÃ¼ller"])
def test_latin_1_with_a_pair_that_resembles_utf_8_is_read(name):
    data = CLEAN.replace("Jäger".encode("latin-1"), name.encode("latin-1"), 1)
    assert values(read_interchange(data).text, "NAD")[0][3][0] == name


@pytest.mark.parametrize("name", ["Müller", "Groß", "Y\u0131lmaz", "Miloš", "5 €", "Иванов", "李"])
@pytest.mark.parametrize("start", [b"", BOM_UTF8])
def test_utf_8_is_named_and_never_garbled(name, start):
    text = envelope(message("IDE+24+V1'NAD+Z09+++NAME'")).decode().replace("NAME", name)
    with pytest.raises(EdifactError, match="is UTF-8"):
        read_interchange(start + text.encode())


def changed(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1)


BROKEN = [
    (b"", 13, "is empty"),
    (b"<xml/>", 13, "does not start with UNA or UNB"),
    (CLEAN.decode("latin-1").encode("utf-16"), 13, "ISO 8859-1"),
    (b"UNA:+", 20, "five different service characters"),
    (b"UNA::.? '" + CLEAN, 20, "five different service characters"),
    (b"UNA|*.? ~" + CLEAN.replace(b"?", b""), 13, "separators are not those of UNA"),
    (changed(b"UNOC", b"UNOW"), 2, "'UNOW:3' is not supported"),
    (changed(b"9900357000003", b"99"), 12, "MP-IDs of 13 digits"),
    (changed(b"270104:", b"271304:"), 12, "date and time"),
    (changed(b"+R1", b"+" + b"R" * 15), 12, "reference of 1 to 14"),
    (changed(b"270104:", b"2701\r\n04:"), 21, r"segment 1 \(UNB\) contains a line break"),
    (changed(b"Post", b"Po\nst"), 21, r"segment 20 \(NAD\) contains a line break"),
    (changed(b"Post", b"Po\tst"), 21, "contains a tab"),
    (changed(b"Post", b"Po?st"), 22, "release character before an ordinary"),
    (changed(b"Post", b"\x80"), 21, r"segment 20 \(NAD\) has the byte 0x80"),
    (changed(b"Post", b"\x1c"), 21, "byte 0x1C"),
    (changed(b"Post", b"O'Neill"), 12, "segment 21 does not start with a tag"),
    (changed(b"SEQ+Z01'", b"SEQ+Z01''"), 12, "does not start with a tag"),
    (CLEAN[:-1], 13, "no terminator"),
    (CLEAN[: CLEAN.index(b"UNT")], 13, "has no UNT"),
    (CLEAN[: CLEAN.index(b"UNZ")], 13, "UNZ is missing"),
    (changed(b"UNT+20", b"UNT+19"), 29, "counts '19' segments, but there are 20"),
    (changed(b"UNT+20+1", b"UNT+20+2"), 28, "UNT quotes '2'"),
    (changed(b"UNZ+1", b"UNZ+20"), 29, "counts '20' messages, but there are 1"),
    (changed(b"UNZ+1+R1", b"UNZ+1+R2"), 28, "UNZ quotes 'R2'"),
    (changed(b"UNH", b"UNG+UTILMD'UNH"), 15, r"\(UNG\) stands outside a message"),
    (CLEAN + CLEAN, 15, "something follows UNZ"),
    (envelope(), 32, "holds no message"),
    (changed(b":UN:S2.2", b":UN"), 13, "lacks its reference, type or release"),
    (changed(b"UNH+1", b"UNH+" + b"1" * 15), 39, "UNH reference .* exceeds 14"),
    (changed(b"UTILMD", b"UTILMDX"), 39, "UNH type .* exceeds 6"),
    (changed(b"S2.2", b"S2.2.2.2"), 39, "UNH release .* exceeds 6"),
    (changed(b"BGM+E01", b"BGM+E011"), 39, "BGM category .* exceeds 3"),
    (changed(b"+D1", b"+" + b"D" * 71), 39, "BGM number .* exceeds 70"),
    (envelope(message("")), 13, "has no Vorgang"),
    (changed(b"IDE+24+V1", b"IDE+24"), 12, "number of 1 to 35"),
    (changed(b"+V1", b"+" + b"V" * 36), 12, "number of 1 to 35"),
    (envelope(message("COM+1'" * 2000 + "IDE+24+V1'")), 39, "over 8 KiB"),
]


@pytest.mark.parametrize(("data", "contrl", "cause"), BROKEN, ids=[cause for _, _, cause in BROKEN])
def test_broken_syntax_is_refused_with_its_cause(data, contrl, cause):
    with pytest.raises(EdifactError, match=cause) as refusal:
        read_interchange(data)
    assert (refusal.value.code, refusal.value.contrl) == ("interchange_unreadable", contrl)


def test_an_interchange_over_the_limit_is_refused_unread():
    with pytest.raises(EdifactError, match="exceeds 128 MiB"):
        read_interchange(bytes(reader.MAX_INTERCHANGE_BYTES + 1))


def corpus():
    with (SHARED / "corpus/index.tsv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [(row, (SHARED / "corpus" / row["file"]).read_bytes()) for row in rows]


@needs_shared
def test_every_public_file_is_refused_or_survives_a_round_trip():
    read = set()
    for path in filter(lambda path: path.is_file(), (SHARED / "corpus").rglob("*")):
        try:
            interchange = read_interchange(path.read_bytes())
        except EdifactError:
            assert not path.name.startswith(("own-", "edigen-"))
            continue
        messages = list(interchange.messages())
        again = read_interchange(write_interchange(interchange.header, [each.text for each in messages]))
        assert (again.header, list(again.messages())) == (interchange.header, messages)
        read.add(path)
    assert len(read) > 500


@needs_shared
@pytest.mark.parametrize("name", ["own-fv2610-13025-month", "msconsconverter-two-locations-march-dst"])
def test_a_public_load_profile_adds_up(name):
    row, data = next((row, data) for row, data in corpus() if name in row["file"])
    quantities = [Decimal(qty[0][1].replace(",", ".")) for qty in values(read_interchange(data).text, "QTY")]
    assert (len(quantities), sum(quantities)) == (int(row["value_count"]), Decimal(row["value_sum"]))
