from contextlib import suppress
from string import punctuation

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from makoflow.domains.gpke.messages import ANMELDUNG, Kunde
from makoflow.formats import (
    EdifactError,
    InvalidMessage,
    read_interchange,
    segment,
    segments,
    write_interchange,
)
from makoflow.formats.syntax import NOT_UNOC
from tests.formats.variants import REQUEST, VARIANTS
from tests.formats.wire import HEADER, receive, send, with_service_characters

PIECES = [*"?+:' %{}\\", "??", "?'", "'UNT+2+1'", "'IDE+24+X'", "%s", "UNA", "Ã¼", "\xa0"]
LATIN_1 = st.characters(codec="latin-1", exclude_categories=["Cc"])
HOSTILE = st.lists(st.sampled_from(PIECES) | LATIN_1, min_size=1, max_size=7).map("".join)
SAMPLES = [(declaration, send(declaration, value)) for declaration, value in VARIANTS.values()]


@st.composite
def service_characters(draw):
    mark = draw(st.sampled_from(".,"))
    others = st.sampled_from(punctuation.replace(mark, ""))
    component, element, release, terminator = draw(st.lists(others, min_size=4, max_size=4, unique=True))
    return f"{component}{element}{mark}{release} {terminator}"


@given(st.lists(st.lists(HOSTILE, min_size=1, max_size=3), min_size=1, max_size=3), service_characters())
def test_any_text_comes_back_under_any_service_characters(elements, service):
    # The umlaut tells a pair like Ã¼ from UTF-8.
    text = segment("UNH", "ü", ("ORDERS", "D", "09B", "UN", "1.4c")) + segment("FTX", *map(tuple, elements))
    data = write_interchange(HEADER, [text, text.replace("ü", "ö", 1)])
    for each in (data, with_service_characters(data[9:], service)):
        assert [segments(m.text)[1] for m in read_interchange(each).messages()] == [[["FTX"], *elements]] * 2


@given(HOSTILE, st.none() | HOSTILE, st.none() | HOSTILE, service_characters())
def test_a_customer_s_name_stays_text(name, vorname, titel, service):
    request = replace(REQUEST, kunde=Kunde(name=name, vorname=vorname, titel=titel))
    data = with_service_characters(send(ANMELDUNG, request)[9:], service)
    assert receive(ANMELDUNG, data)[0] == request


@given(st.text(max_size=5))
def test_any_unicode_is_written_readably_or_refused(name):
    try:
        data = send(ANMELDUNG, replace(REQUEST, kunde=Kunde(name=name)))
    except InvalidMessage:
        assert not name or NOT_UNOC.search(name)
    else:
        assert receive(ANMELDUNG, data)[0].anschrift == REQUEST.anschrift


INSERTS = st.binary(max_size=2) | st.sampled_from([b"'", b"+", b":", b"?", b"0", b"9", b"'SEQ+Z79'", b"\r\n"])
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 6), INSERTS), min_size=1, max_size=3)


def edited(data, edits):
    for position, length, insert in edits:
        start = position % (len(data) + 1)
        data = data[:start] + insert + data[start + length :]
    return data


@settings(max_examples=400)
@given(st.sampled_from(SAMPLES), EDITS)
def test_mutated_bytes_raise_only_our_errors(sample, edits):
    declaration, data = sample
    try:
        interchange = read_interchange(edited(data, edits))
    except EdifactError:
        return
    for message in interchange.messages():
        for vorgang in message.vorgaenge():
            with suppress(InvalidMessage):
                assert isinstance(declaration.read(vorgang.text)[0], declaration.struct)


@settings(max_examples=300)
@given(st.sampled_from(SAMPLES), st.sampled_from(SAMPLES), EDITS)
def test_a_mutated_or_foreign_vorgang_raises_only_invalid_message(sample, other, edits):
    text = read_interchange(sample[1]).text.encode("latin-1")
    to_plain = bytes.maketrans(b"'+:", b"\x1c\x1d\x1f")
    text = edited(text, [(at, length, insert.translate(to_plain)) for at, length, insert in edits])
    for declaration in (sample[0], other[0]):
        with suppress(InvalidMessage):
            assert isinstance(declaration.read(text.decode("latin-1"))[0], declaration.struct)
