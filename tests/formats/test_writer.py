from datetime import datetime
from decimal import Decimal

import pytest
from msgspec.structs import replace

from makoflow.formats import EdifactError, read_interchange, segment, segments, write_interchange
from makoflow.formats.values import Number
from makoflow.formats.writer import message_start, parties
from tests.formats.wire import HEADER, NOW, UNB, envelope, message, notation

START = segment("UNH", "M7", ("ORDERS", "D", "09B", "UN", "1.4c")) + segment("BGM", "Z51", "B1")


def rewritten(data):
    interchange = read_interchange(data)
    return write_interchange(interchange.header, [each.text for each in interchange.messages()])


def test_unt_counts_itself_and_unh_and_then_quotes_the_reference():
    expected = f"UNA:+.? '{UNB}UNH+M7+ORDERS:D:09B:UN:1.4c'BGM+Z51+B1'UNT+3+M7'UNZ+1+R1'"
    assert write_interchange(HEADER, [START]) == expected.encode()


@pytest.mark.parametrize("count", [1, 3])
def test_unz_counts_messages_and_not_segments(count):
    data = envelope(*[message("IDE+24+V1'", str(number)) for number in range(count)])
    assert rewritten(data) == b"UNA:+.? '" + data
    assert rewritten(data).endswith(f"'UNZ+{count}+R1'".encode())


def test_a_decimal_comma_is_read_exactly_and_still_agrees_with_una_when_written():
    data = b"UNA:+,? '" + envelope(message("QTY+220:12,045'", kind="MSCONS:D:04B:UN:2.5"))
    interchange = read_interchange(data)
    assert interchange.header.decimal_mark == ","
    assert Number(Decimal).read(segments(interchange.text)[3][1][1]) == Decimal("12.045")
    assert rewritten(data) == data


def test_an_umlaut_is_one_byte_both_ways():
    data = envelope(message("IDE+24+V1'NAD+Z09+++Grün:::::Z01'"))
    assert segments(read_interchange(data).text)[4][4][0] == "Grün"
    assert b"+++Gr\xfcn:" in rewritten(data)


def test_service_characters_in_values_are_released():
    data = write_interchange(replace(HEADER, reference="R+1"), [START + segment("FTX", "1+1: wer's?")])
    assert data.endswith(b"'FTX+1?+1?: wer?'s??'UNT+4+M7'UNZ+1+R?+1'")


def test_empty_tails_are_left_out():
    assert notation(segment("NAD", "Z09", "", ("a", "", "b", ""), "c", ("", ""), "")) == "NAD+Z09++a::b+c'"


def test_unb_has_each_issuer_s_qualifier_the_time_in_utc_and_the_test_flag():
    prepared = datetime.fromisoformat("2027-07-01T00:05+02:00")
    header = replace(HEADER, sender="9800505300009", receiver="4012345000023", prepared=prepared, test=True)
    data = write_interchange(header, [START])
    assert b"UNB+UNOC:3+9800505300009:502+4012345000023:14+270630:2205+R1++++++1'" in data
    assert read_interchange(data).header == header


def test_the_start_of_a_message():
    text = message_start(("APERAK", "D", "07B", "UN", "2.2"), "312", "D1", NOW) + parties(
        "9800505300009", "4012345000023"
    )
    assert notation(text) == (
        "UNH+1+APERAK:D:07B:UN:2.2'BGM+312+D1'DTM+137:202701040900+00:303'"
        "NAD+MS+9800505300009::332'NAD+MR+4012345000023::9'"
    )


@pytest.mark.parametrize("value", ["5 €", "a\nb", "a\x1cUNT", "\x85"])
def test_a_value_outside_the_character_set_is_refused(value):
    with pytest.raises(EdifactError, match="outside ISO 8859-1"):
        segment("FTX", ("ACB", value))


@pytest.mark.parametrize(
    ("changes", "messages", "cause"),
    [
        ({"sender": "99"}, [START], "MP-IDs of 13 digits"),
        ({"reference": ""}, [START], "1 to 14 characters"),
        ({"reference": "R" * 15}, [START], "1 to 14 characters"),
        ({"reference": "R\x1c"}, [START], "1 to 14 characters"),
        ({"prepared": NOW.replace(tzinfo=None)}, [START], "UTC offset"),
        ({"prepared": NOW.replace(year=1999)}, [START], "2000 to 2099"),
        ({"decimal_mark": ";"}, [START], "point or a comma"),
        ({}, [], "needs a message"),
        ({}, ["UNH+1+UTILMD'"], "must start with UNH"),
        ({}, [START + "€"], r"U\+20AC"),
        ({}, [START + "\n"], r"U\+000A"),
    ],
)
def test_an_envelope_that_no_partner_could_read_is_not_written(changes, messages, cause):
    with pytest.raises(EdifactError, match=cause):
        write_interchange(replace(HEADER, **changes), messages)
