from datetime import date, datetime, time
from decimal import Decimal

import pytest

from makoflow.formats.values import INSTANT, BadValue, Codes, Day, Number, Text

STROM, GAS = Day(time.min), Day(time(6))


@pytest.mark.parametrize(
    ("form", "value", "text"),
    [
        (STROM, date(2027, 2, 1), "202701312300+00"),
        (STROM, date(2027, 3, 28), "202703272300+00"),
        (STROM, date(2027, 3, 29), "202703282200+00"),
        (STROM, date(2027, 10, 31), "202710302200+00"),
        (GAS, date(2027, 3, 28), "202703280400+00"),
        (GAS, date(2027, 10, 31), "202710310500+00"),
        (INSTANT, datetime.fromisoformat("2027-07-01T00:05+02:00"), "202706302205+00"),
        (Number(int), 0, "0"),
        (Number(Decimal), Decimal("-0.250"), "-0.250"),
        (Number(Decimal), Decimal("1E+3"), "1000"),
        (Codes(Z15=True, Z18=False), False, "Z18"),
        (Text(3), "äöü", "äöü"),
    ],
)
def test_a_value_and_its_text(form, value, text):
    assert (form.write(value), form.read(text)) == (text, value)


def test_a_decomposed_umlaut_is_composed_before_it_is_measured():
    assert Text(2).write("Mu\u0308") == "Mü"


@pytest.mark.parametrize(
    ("form", "text", "cause"),
    [
        (STROM, "202702010000+00", "is not 00:00 Berlin time"),
        (STROM, "299912312300+00", "year from 1901 to 2999"),
        (STROM, "20270201", "format 303"),
        (INSTANT, "202702010000+01", "format 303"),
        (INSTANT, "202702300000+00", "format 303"),
        (Number(int), "1.5", "whole number"),
        (Number(int, minimum=1), "0", "less than 1"),
        (Number(Decimal), "1.234,5", "not a number"),
        (Codes(Z15=True), "Z18", "one of Z15"),
        (Text(3), "abcd", "longer than 3"),
    ],
)
def test_a_bad_text_is_refused(form, text, cause):
    with pytest.raises(BadValue, match=cause):
        form.read(text)


@pytest.mark.parametrize(
    ("form", "value", "cause"),
    [
        (STROM, date.min, "year from 1901"),
        (INSTANT, datetime.fromisoformat("2027-01-04T09:00"), "UTC offset"),
        (Number(int), -1, "without a sign"),
        (Number(Decimal), Decimal("NaN"), "not a number"),
        (Number(Decimal), Decimal("1E+999999999999"), "35 digits"),
        (Text(9), "Łódź", r"U\+0141"),
        (Text(9), "a\x1cb", r"U\+001C"),
    ],
)
def test_a_bad_value_is_refused(form, value, cause):
    with pytest.raises(BadValue, match=cause):
        form.write(value)
