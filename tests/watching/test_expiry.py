from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from makoflow.as4.credentials import Keyring, Sources
from makoflow.as4.pki import CRLS, TRUST, Pki
from makoflow.formats.rules import packs
from makoflow.processors import expiry
from makoflow.testing import berlin
from tests.samples import NB

NOW = berlin("2027-01-04 10:00")


def test_a_certificate_with_a_successor_ends_when_that_does(tmp_path):
    pki = Pki(tmp_path, NOW)

    def days():
        trust, crls = ([tmp_path / each for each in names] for names in (TRUST, CRLS))
        found = expiry.of_keyring(Keyring(Sources({NB: tmp_path / NB}, trust, crls)))
        return sorted((each.kind, (each.until - NOW).days) for each in found)

    pki.enrol(NB, "https://localhost/as4", NOW)
    assert days() == [("crl", 730)] * 2 + [("own", 365)] * 3 + [("trust", 730)] * 2
    pki.enrol(NB, "https://localhost/as4", NOW + timedelta(days=100))
    assert days()[2:5] == [("own", 465)] * 3


@pytest.mark.parametrize(
    ("since", "until", "name", "end"),
    [
        (date(2026, 10, 1), None, "rule pack FV2610", "2027-04-01 00:00"),
        (date(2026, 4, 1), None, "rule pack FV2604", "2026-10-01 00:00"),
        (date(2026, 6, 6), None, "rule pack FV2606", "2026-10-01 00:00"),
        (date(2026, 10, 1), date(2027, 1, 31), "rules for ", "2027-02-01 00:00"),
    ],
)
def test_the_rules_end_at_a_gap_or_else_at_the_next_changeover(since, until, name, end):
    entries = {each.format: each for each in packs.installed().entries}.values()
    rulebook = packs.Rulebook(replace(each, valid_from=since, valid_until=until) for each in entries)

    found = expiry.of_rules(rulebook, NOW)

    assert (found.name.startswith(name), found.until) == (True, berlin(end))
