import pytest

from makoflow.fristen import REDISPATCH_ACK, aperak_window, contrl_window
from tests.fristen.notation import CALENDAR, MONDAY, at, iso


@pytest.mark.parametrize(
    ("sparte", "message_type", "received", "due"),
    [
        ("strom", "MSCONS", "2027-01-08T21:00:00+01:00", "2027-01-09T03:00:00+01:00"),
        # That is 06:30+01:00: six elapsed hours, but seven on the wall clock.
        ("strom", "MSCONS", "2027-03-28T00:30:00+01:00", "2027-03-28T07:30:00+02:00"),
        ("strom", "MSCONS", "2026-09-30T19:00:00+02:00", "2026-10-02T00:00:00+02:00"),
        ("strom", "UTILMD", "2027-01-04T10:00:00+01:00", "2027-01-04T10:15:00+01:00"),
        ("strom", "ORDERS", "2027-01-04T10:00:00+01:00", "2027-01-04T10:15:00+01:00"),
        ("strom", "UTILMD", "2027-01-09T10:00:00+01:00", "2027-01-09T16:00:00+01:00"),
        ("strom", "UTILMD", "2027-01-08T23:00:00+00:00", "2027-01-09T06:00:00+01:00"),
        ("gas", "ALOCAT", "2026-12-31T23:30:00+01:00", "2027-01-01T00:15:00+01:00"),
        ("gas", "UTILMD", "2027-01-04T10:00:00+01:00", "2027-01-04T16:00:00+01:00"),
        ("gas", "APERAK", "2027-01-04T10:00:00+01:00", "2027-01-04T16:00:00+01:00"),
    ],
)
def test_a_contrl_is_due_after_elapsed_time(sparte, message_type, received, due):
    assert contrl_window(sparte, message_type).due(at(received), CALENDAR).isoformat() == due


@pytest.mark.parametrize(
    ("message", "received", "due"),
    [
        (("strom", "UTILMD"), "2027-01-04T10:00:00+01:00", "2027-01-04T10:45:00+01:00"),
        (("strom", "ORDERS"), "2027-01-04T10:00:00+01:00", "2027-01-04T10:45:00+01:00"),
        (("strom", "UTILMD"), "2027-03-27T10:00:00+01:00", "2027-03-28T12:00:00+02:00"),
        (("strom", "UTILMD"), "2027-01-10T10:00:00+01:00", "2027-01-10T10:45:00+01:00"),
        (("strom", "MSCONS"), "2026-12-30T16:00:00+01:00", "2027-01-04T12:00:00+01:00"),
        (("strom", "INVOIC"), "2026-10-24T16:00:00+02:00", "2026-10-26T12:00:00+01:00"),
        (("gas", "UTILMD", 44004), "2026-12-30T16:00:00+01:00", "2027-01-04T12:00:00+01:00"),
        (("gas", "ORDERS"), "2026-10-24T16:00:00+02:00", "2026-10-26T12:00:00+01:00"),
        (("gas", "UTILMD", 44001), "2027-01-04T10:00:00+01:00", "2027-01-08 EOD +01:00"),
        (("gas", "UTILMD", 44016), "2026-12-26T10:00:00+01:00", "2026-12-30 EOD +01:00"),
        (("gas", "UTILMD", 44039), "2027-01-04T10:00:00+01:00", "2027-01-08 EOD +01:00"),
        (("gas", "UTILMD", 44042), "2027-01-04T10:00:00+01:00", "2027-01-08 EOD +01:00"),
    ],
)
def test_an_aperak_is_due_by_sparte_type_and_process(message, received, due):
    assert aperak_window(*message).due(at(received), CALENDAR).isoformat() == iso(due)


@pytest.mark.parametrize(
    ("received", "due"),
    [
        ("2027-03-31T17:14:59+02:00", "2027-03-31T17:59:59+02:00"),
        ("2027-03-31T17:15:00+02:00", "2027-04-02T00:00:00+02:00"),
        ("2027-04-01T23:14:59+02:00", "2027-04-02T00:00:00+02:00"),
        ("2027-04-01T23:30:00+02:00", "2027-04-02T00:15:00+02:00"),
    ],
)
def test_an_aperak_that_falls_due_in_a_format_changeover_may_wait_until_its_end(received, due):
    assert aperak_window("strom", "UTILMD").due(at(received), CALENDAR).isoformat() == due


@pytest.mark.parametrize("message_type", ["UTILMD", "MSCONS", "ALOCAT"])
def test_strom_always_owes_the_aperak_and_gas_always_the_contrl(message_type):
    assert contrl_window("strom", message_type).on_error_only
    assert not aperak_window("strom", message_type).on_error_only
    assert not contrl_window("gas", message_type).on_error_only
    assert aperak_window("gas", message_type).on_error_only


@pytest.mark.parametrize("sparte", ["strom", "gas"])
def test_acknowledgements_cannot_answer_each_other_for_ever(sparte):
    assert contrl_window(sparte, "CONTRL") is None
    assert aperak_window(sparte, "CONTRL") is None
    assert aperak_window(sparte, "APERAK") is None


@pytest.mark.parametrize(
    ("received", "due"),
    [
        (MONDAY, "2027-01-04T10:03:00+01:00"),
        ("2027-01-09T23:58:30Z", "2027-01-10T00:01:30Z"),
        ("2027-03-28T01:58:00+01:00", "2027-03-28T03:01:00+02:00"),
        ("2026-10-01T12:00:00+02:00", "2026-10-01T12:03:00+02:00"),
    ],
)
def test_a_redispatch_ack_is_due_in_three_minutes_around_the_clock(received, due):
    assert REDISPATCH_ACK.due(at(received), CALENDAR) == at(due)
