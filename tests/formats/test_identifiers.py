import pytest

from makoflow.formats import identifiers as ids

MELO = "DE00056266802AO6G56M11SN51G21M24S"
VALID = {
    ids.is_malo: ["41373559241", "51238696781"],
    ids.is_melo: [MELO],
    ids.is_mp_id: ["9900357000003", "9900357000004"],
    ids.mp_id_check_digit_holds: ["9900357000003", "9900259000002", "9800505300009", "4012345000023"],
    ids.is_eic: [
        "10YDE-VE-------2", "10YDE-EON------1", "10YDE-RWENET---I", "10YDE-ENBW-----N",
        "11XBEISPIEL-BK-Q", "11YBEISPIEL-BG-O",
    ],
    ids.is_resource: ["E1234567891", "C1234567893", "D1234567892", "E12AB67XY99"],
}  # fmt: skip
INVALID = {
    ids.is_malo: ["41373559240", "00000000000", "4137355924", "41373559241\n", "4137355924\u0661", ""],
    ids.is_melo: [MELO[:-1], MELO + "1", MELO.lower(), "12" + MELO[2:]],
    ids.is_mp_id: ["990035700000", "99003570000031", "990035700000X"],
    ids.mp_id_check_digit_holds: ["9900357000004", "4012345000024"],
    ids.is_eic: ["10YDE-VE-------3", "10yde-ve-------2", "10YDE-VE------2"],
    ids.is_resource: ["E1234567890", "G1234567899", "41373559241"],
}


def pairs(table):
    return [(check, text) for check, texts in table.items() for text in texts]


@pytest.mark.parametrize(("check", "text"), pairs(VALID))
def test_a_valid_id_passes(check, text):
    assert check(text)


@pytest.mark.parametrize(("check", "text"), pairs(INVALID))
def test_an_invalid_id_fails(check, text):
    assert not check(text)


def test_the_worked_examples():
    assert ids.check_digit("4137355924") == "1"
    assert ids.eic_check_character("10YDE-VE-------") == "2"


def test_an_eic_whose_check_character_would_be_a_hyphen_is_not_allowed():
    bases = (f"11XBEISPIEL-{number:03}" for number in range(1000))
    assert not ids.is_eic(next(base for base in bases if ids.eic_check_character(base) == "-") + "-")


@pytest.mark.parametrize(
    ("mp_id", "qualifier", "agency"),
    [("9900357000003", "500", "293"), ("9800505300009", "502", "332"), ("4012345000023", "14", "9")],
)
def test_the_prefix_names_the_issuer(mp_id, qualifier, agency):
    assert (ids.unb_qualifier(mp_id), ids.nad_agency(mp_id)) == (qualifier, agency)
