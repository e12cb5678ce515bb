"""For every PID that can be bundled, three messages as we write them, in one interchange."""

import re
from datetime import UTC, datetime, time, timedelta
from functools import cache
from itertools import product

import pytest
from msgspec.structs import replace

from makoflow.catalogue import Catalogue
from makoflow.formats import InvalidMessage, inspect, read_interchange, segment
from makoflow.formats.messages import UTILMD_STROM
from makoflow.formats.rules import packs
from makoflow.formats.validation.validator import Validator
from makoflow.manual.draft import Draft
from makoflow.manual.mending import mended
from makoflow.process_ids import own_number
from makoflow.processors.deliveries import Member, Outgoing
from makoflow.processors.outbox import bundles
from makoflow.processors.sending import render
from tests.domains.samples import DAY
from tests.samples import GAS_LF, GAS_NB, LF, NB, makotest_errors

NOW = datetime.combine(DAY, time(9), UTC)
each_type = pytest.mark.parametrize("type", ["UTILMD", "INVOIC", "MSCONS"])


def read(declaration, data):
    return [
        declaration.read_vorgang(message, vorgang)
        for message in read_interchange(data).messages()
        for vorgang in message.vorgaenge()
    ]


def written(declaration):
    """The parties and three messages, in the first Sparte for which the PID can be written."""
    validator = Validator(rulebook := packs.installed())
    guide, fault = rulebook.in_force(declaration.format, DAY).guide(), None
    pairs = [(LF, NB), (GAS_LF, NB), (LF, GAS_NB), (GAS_LF, GAS_NB)]
    for parties, order in product(pairs[::-1] if "Gas" in declaration.format else pairs, (1, -1)):
        draft, problems = mended(Draft(guide, declaration.name, DAY, *parties), order)
        if problems:
            continue
        # The AHB takes any text as a list's version, and we only a time.
        data = re.sub(rb"RFF\+AUU:[^']+", b"RFF+AUU:20270104080000?+00", draft.data())
        ((fields, request),), three = read(declaration, data), []
        given = replace(fields, nummer=None) if hasattr(fields, "nummer") else fields
        try:
            for number in (own_number(parties[1], each) for each in range(3)):
                text, application = render(validator, *parties, declaration, given, NOW, number, request)
                member = Member(name=declaration.name, number=number)
                three.append(Outgoing(members=[member], text=text, application=application))
        except InvalidMessage as error:
            fault = error
        else:
            return parties, three
    raise AssertionError(f"no {declaration.name} can be written: {fault}")


@cache
def sealed(type):
    """By declaration, three single interchanges and their bundle. That is None if they stay apart."""
    found = {}
    routed = {pid: routes[0][0].message for pid, routes in Catalogue.installed().routes.items() if routes}
    # The Lieferbeginn's own declarations need more than the least that the AHB asks.
    routed |= {pid: UTILMD_STROM[pid] for pid in (55001, 55002, 55003)}
    for declaration in (routed[pid] for pid in sorted(routed) if routed[pid].type == type):
        parties, three = written(declaration)
        (kind,) = {bundles.kind(each, packs.installed()) for each in three}
        singles = [bundles.seal(*parties, b"row", [each], NOW)[0].data for each in three]
        found[declaration] = singles, kind and bundles.seal(*parties, b"row", three, NOW)[0].data
    return found


def bundled(type):
    return [(declaration, *each) for declaration, each in sealed(type).items() if each[1]]


def test_only_lists_and_what_a_package_limits_stay_apart():
    apart = [
        each.pid
        for type in ("UTILMD", "INVOIC", "MSCONS")
        for each, (_, bundle) in sealed(type).items()
        if not bundle
    ]

    assert apart == [
        55004,
        55038,
        55065,
        55066,
        55067,
        55069,
        55070,
        55073,
        55195,
        55196,
        55201,
        55202,
        55223,
        55224,
        13013,
    ]


@each_type
def test_a_bundle_is_valid_and_reads_back_as_its_three_messages(type):
    reports = {declaration.name: inspect(bundle, DAY) for declaration, _, bundle in bundled(type)}

    assert {
        pid: each.findings + each.warnings for pid, each in reports.items() if each.findings or each.warnings
    } == {}
    for declaration, singles, bundle in bundled(type):
        assert read(declaration, bundle) == [each for data in singles for each in read(declaration, data)]


@each_type
def test_makotest_finds_nothing_in_a_bundle_that_it_does_not_find_in_its_messages(type):
    more = {
        declaration.pid: new
        for declaration, singles, bundle in bundled(type)
        if (new := set(makotest_errors(bundle)).difference(*map(makotest_errors, singles)))
    }

    assert more == {}


@pytest.mark.parametrize(
    ("pid", "release", "line", "is_bundled"),
    [
        (44139, "G1.2", ("CCI", "", "", "ZB0"), False),
        (44142, "G1.2", ("CCI", "", "", "ZB1"), False),
        (44139, "G1.2", ("STS", "7", "", "ZF4"), True),
        (55004, "S2.2", ("STS", "7", "", "E01", "ZW4"), False),
        (55004, "S2.2", ("STS", "7", "", "E03", "ZW4"), True),
        (55001, "S2.2", ("STS", "7", "", "E01", "ZW4", "E01"), False),
        (55001, "S2.2", ("STS", "7", "", "E01", "ZW4"), True),
    ],
)
def test_a_vorgang_travels_alone_only_if_it_uses_a_limited_code(pid, release, line, is_bundled):
    member = Member(name=str(pid), number=own_number(NB, 1))
    text = segment("UNH", "1", ("UTILMD", "D", "11A", "UN", release))
    text += segment("IDE", "24", member.number) + segment(*line)

    assert bool(bundles.kind(Outgoing(members=[member], text=text), packs.installed())) == is_bundled


def test_what_is_sealed_anew_after_a_restore_has_a_reference_of_its_own():
    parties, three = written(UTILMD_STROM[55001])

    first = bundles.seal(*parties, b"row", three[:1], NOW)[0]
    again = bundles.seal(*parties, b"row", three, NOW + timedelta(hours=1))[0]

    assert first.reference != again.reference
