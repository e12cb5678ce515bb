"""The rule packs against the releases that BDEW has published, written out, and against makotest."""

import makotest
import pytest

from makoflow.errors import SetupError
from makoflow.formats.rules import packs
from makoflow.formats.rules.model import FORMATS
from makoflow.fristen import berlin_day
from tests.fristen.notation import at, day


def identifiers(on):
    return {name: packs.installed().in_force(name, day(on)).guide().identifier for name in FORMATS}


@pytest.mark.parametrize(
    ("instant", "name"),
    [
        ("2026-03-31T22:00:00Z", "FV2604"),
        ("2026-09-30T21:59:59Z", "FV2604"),
        ("2026-09-30T22:00:00Z", "FV2610"),
        ("2027-04-01T12:00:00Z", "FV2610"),
    ],
)
def test_the_format_changes_at_midnight_in_berlin_and_the_newest_stays(instant, name):
    assert packs.installed().version(berlin_day(at(instant))) == name


def test_a_day_before_the_oldest_format_version_is_refused():
    with pytest.raises(SetupError, match="rules_missing"):
        packs.installed().version(day("2026-03-31"))


def test_each_message_type_has_its_directory_and_its_release_before_and_after_october_2026():
    old, new = identifiers("2026-09-30"), identifiers("2026-10-01")
    assert {name: (new[name][2], old[name][4], new[name][4]) for name in old | new} == {
        "UTILMD Strom": ("11A", "S2.1", "S2.2"),
        "UTILMD Gas": ("11A", "G1.1", "G1.2"),
        "APERAK": ("07B", "2.1i", "2.2"),
        "CONTRL": ("3", "2.0b", "2.0b"),
        "COMDIS": ("17A", "1.0g", "1.0g"),
        "IFTSTA": ("18A", "2.0g", "2.1"),
        "INSRPT": ("10A", "1.1a", "1.1a"),
        "INVOIC": ("06A", "2.8e", "2.8e"),
        "MSCONS": ("04B", "2.4c", "2.5"),
        "ORDCHG": ("20B", "1.1", "1.2"),
        "ORDERS": ("09B", "1.4b", "1.4c"),
        "ORDRSP": ("10A", "1.4b", "1.4c"),
        "PARTIN": ("20B", "1.0f", "1.1"),
        "PRICAT": ("20B", "2.0e", "2.1"),
        "QUOTES": ("10A", "1.3b", "1.3c"),
        "REMADV": ("05A", "2.9e", "2.9e"),
        "REQOTE": ("10A", "1.3c", "1.3c"),
        "UTILTS": ("18A", "1.1e", "1.1e"),
    }


@pytest.mark.parametrize("on", ["2026-04-01", "2026-09-30", "2026-10-01", "2027-04-01"])
def test_every_release_is_the_one_makotest_names(on):
    ours = {name: identifier[4] for name, identifier in identifiers(on).items()}
    theirs = {name: makotest.release_for(name[:6], on, name[7:].lower() or None) for name in ours}
    assert theirs == ours
