"""The vocabularies of MaBiS's lists and statuses."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from makoflow.formats import InvalidMessage
from makoflow.formats.messages import LISTE, ZEITREIHENSTATUS, Liste
from makoflow.formats.messages.listen import Posten
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator
from makoflow.processors.sending import render
from tests.formats.generator import DAYS, cases, generate
from tests.formats.round_trip import lost_and_gained
from tests.formats.test_vocabulary_utilmd import with_fitting_ids
from tests.samples import LF, MALO, MELO, NB

LISTS = (55065, 55066, 55067, 55069, 55070, 55073, 55195, 55196, 55201, 55202, 55223, 55224)
VERSION = "20261001060000+00"


def with_a_version(draft):
    """The AHB leaves RFF+AUU free, but it quotes a time."""
    twin = with_fitting_ids(draft)
    for line in twin.lines():
        if line.rule.place == "RFF+AUU":
            line.values[1] = VERSION
    return twin


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("pid", [*LISTS, *range(21000, 21006)])
def test_a_generated_message_is_written_again_from_its_fields_alone(pid, full):
    vocabulary = LISTE if pid in LISTS else ZEITREIHENSTATUS
    drafts = [generate(guide, key, DAYS[version], full) for version, guide, key in cases() if key == str(pid)]

    assert drafts
    for draft in drafts:
        assert lost_and_gained(vocabulary, with_a_version(draft)) == ([], [])


def test_a_fault_names_its_entry():
    good = Posten(malo=MALO, beginn=date(2026, 12, 1), energie=Decimal(1))
    posten = [good, Posten(malo=MALO, grund="ZP3"), Posten(malo=MALO, bilanzkreis="Łódź")]
    liste = Liste(monat=date(2026, 12, 1), zaehlpunkt=MELO, posten=posten)

    with pytest.raises(
        InvalidMessage, match=r"posten\[1\].grund has no place.*posten\[2\].bilanzkreis has the"
    ):
        render(Validator(packs.installed()), NB, LF, LISTE[55065], liste, datetime(2027, 1, 4, tzinfo=UTC))
