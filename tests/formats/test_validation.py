"""Hand-written messages with one fault each: the code that it gets, and where."""

from datetime import date
from random import Random

import pytest

from makoflow.formats import Parties, inspect, read_interchange, reader
from makoflow.formats.rules import packs
from makoflow.formats.validation import routines
from makoflow.formats.validation.validator import Validator
from tests.formats import profiles
from tests.formats.generator import DAYS, cases, generate
from tests.samples import LF, MALO, MELO, NB, anmeldung, interchange

DAY = date(2027, 1, 4)
BODY = anmeldung()


def changed(old, new, body=BODY):
    assert old in body
    return body.replace(old, new, 1)


def found(body, **options):
    report = inspect(interchange("R1", body, **options), DAY)
    return [(each.code, each.place, each.segment, each.element, each.component) for each in report.findings]


def warned(body):
    report = inspect(interchange("R1", body), DAY)
    assert report.valid
    return [(each.code, each.place) for each in report.warnings]


PAKET = "SEQ+Z79+2'PIA+5+9991000002082:Z11'CCI+Z66'"
TWO_PAKETE = changed(
    "SEQ+ZH0+1'CCI+Z65+++Z01'", f"{PAKET}SEQ+ZH0+1'CCI+Z65+++Z01'CAV+Z75'SEQ+ZH0+2'CCI+Z65+++Z02'CAV+Z76'"
)
FAULTS = [
    # The MIG's, for the CONTRL.
    (changed("+E03+", "+Q9Q+"), ("12", "STS+7", 8, 3, 1)),
    (changed("DTM+92:", "DTM+Q9Q:"), ("12", "DTM", 7, 1, 1)),
    (changed("202701312300", "202702302300"), ("12", "DTM+92", 7, 1, 2)),
    (changed("PIA+5+9991000002082:Z11'", ""), ("13", "PIA+5", 11, None, None)),
    (changed("9991000002082:Z11", "9991000002082"), ("13", "PIA+5", 12, 2, 2)),
    (changed("SEQ+Z01'", "MOA+9:1'SEQ+Z01'"), ("15", "MOA", 17, None, None)),
    (changed("SEQ+Z01'", "STS+7++E03'SEQ+Z01'"), ("15", "STS", 17, None, None)),
    (changed("SEQ+Z01'", "SEQ+Z01++1'"), ("16", "SEQ+Z01", 17, None, None)),
    (changed("IDE+24+V1", "IDE+24:X+V1"), ("16", "IDE+24", 6, 1, None)),
    (changed("STS+7++E03+ZW4'", "STS+7++E03+ZW4'" * 2), ("35", "STS+7", 9, None, None)),
    (changed("CCI+++Z15'", "CCI+++Z15'" * 2), ("36", "CCI", 19, None, None)),
    (changed("SEQ+Z79+1", "SEQ+Z79+A"), ("37", "SEQ+Z79", 11, 2, 1)),
    (changed("Berlin", "B" * 36), ("39", "NAD+Z04", 22, 6, None)),
    # The AHB's, for the APERAK.
    (changed("DTM+92:202701312300?+00:303'", ""), ("Z29", "DTM+92", 6, None, None)),
    (changed("+ZW4'", "+ZW4+E01'"), ("Z29", "DTM+93", 7, None, None)),
    (changed("++ZG1'", "++ZF9'"), ("Z29", "CAV", 20, None, None)),
    (changed("++10115+DE", "+++DE"), ("Z29", "NAD+Z04", 22, 8, None)),
    (changed("RFF+Z13:55001'", ""), ("Z29", "RFF+Z13", 6, None, None)),
    (changed("55001", "55999"), ("Z31", "RFF+Z13", 10, None, None)),
    (changed(MALO, MALO[:-1] + "0"), ("Z35", "LOC+Z16", 9, 2, 1)),
    (changed("2300?+00", "2200?+00"), ("Z35", "DTM+92", 7, 1, 2)),
    (changed("202701312300?+00", "202702010000?+01"), ("Z35", "DTM+92", 7, 1, 2)),
    (changed("++ZG1'", "++ZF9'CAV+ZU5'CAV+ZU5'"), ("Z38", "CAV", 22, 1, 1)),
    (changed("+E03+", "+E02+"), ("Z39", "STS+7", 8, 3, 1)),
    (changed(f"LOC+Z16+{MALO}'", f"LOC+Z16+{MALO}'" * 2), ("Z40", "LOC+Z16", 10, None, None)),
    (changed("SEQ+ZH0+1", "SEQ+ZH0+2"), ("Z21", "SEQ+ZH0", 15, 2, 1)),
    (changed("SEQ+ZH0", f"{PAKET}SEQ+ZH0"), ("Z29", "SEQ+ZH0", 18, None, None)),
    (changed("CAV+Z76", "CAV+Z77", TWO_PAKETE), ("Z39", "CAV", 23, 1, 1)),
]


@pytest.mark.parametrize(("body", "finding"), FAULTS, ids=[f"{each[0]} {each[1]}" for _, each in FAULTS])
def test_a_fault_gets_its_code_at_its_place(body, finding):
    findings = found(body)
    assert finding in findings
    assert {each[0].isdigit() for each in findings} >= {finding[0].isdigit()}
    assert finding[0].isdigit() or not any(each[0].isdigit() for each in findings)


SOUND = {
    "the plain one": BODY,
    "a first name and a house number": changed("Muster:::::Z01+Hauptstraße 1", "Muster:Erika::::Z01+Weg::5"),
    "a second product with a CAV+ZH9": changed(
        "SEQ+ZH0", f"{PAKET.replace('+2', '+1')}CAV+ZH9:::9991000002115'SEQ+ZH0"
    ),
    "two packages with their priorities": TWO_PAKETE,
    "groups of one kind in another order": changed("SEQ+Z01'CCI+++Z15'", "").replace(
        "SEQ+Z79", "SEQ+Z01'CCI+++Z15'SEQ+Z79"
    ),
    "empty elements at a segment's end": changed("SEQ+Z01'", "SEQ+Z01++:'"),
    "an address abroad without a postcode": changed("++10115+DE", "+++IE"),
    "a start in summer time": changed("202701312300", "202706302200"),
}


@pytest.mark.parametrize("name", SOUND)
def test_what_the_ahb_allows_is_accepted(name):
    assert warned(SOUND[name]) == []


@pytest.mark.parametrize(
    ("body", "place"),
    [
        (changed("RFF+Z13", f"LOC+Z17+{MELO}'RFF+Z13"), "LOC+Z17"),
        (changed("STS+7", "DTM+93:202702282300?+00:303'STS+7"), "DTM+93"),
        # Its wrong check digit is ignored with it.
        (changed("RFF+Z13", "LOC+Z22+41373559240'RFF+Z13"), "LOC+Z22"),
        (changed("SEQ+Z01'", "SEQ+Z01+1'"), "SEQ+Z01"),
    ],
)
def test_what_the_pid_does_not_want_is_ignored_with_a_warning(body, place):
    assert warned(body) == [("surplus", place)]


def test_a_finding_names_the_rule_and_keeps_customer_data_out_of_its_text():
    [finding] = inspect(interchange("R1", changed(MALO, "41373559240")), DAY).findings
    assert finding.text.endswith("of LOC+Z16 is not a MaLo-ID with its check digit")
    assert (finding.value, finding.quote) == ("41373559240", "LOC+Z16+41373559240")
    assert (finding.message, finding.vorgang, finding.rule[:7]) == ("1", "V1", "X [950]")
    assert "4137" not in finding.text + finding.rule


def test_a_fault_belongs_to_its_own_vorgang_and_is_counted_from_unh():
    body = anmeldung("V1") + anmeldung("V2", "41373559240") + anmeldung("V3")
    [finding] = inspect(interchange("R1", body), DAY).findings
    assert (finding.vorgang, finding.segment) == ("V2", 26)


def test_a_fault_in_the_head_is_reported_once():
    assert found(anmeldung("V1") + anmeldung("V2"), bgm="E02") == [("Z39", "BGM+E01", 2, 1, 1)]


def test_nad_must_name_the_parties_of_unb():
    data = interchange("R1", BODY).replace(f"MS+{LF}".encode(), f"MS+{NB}".encode())
    assert [(each.code, each.segment) for each in inspect(data, DAY).findings] == [("Z37", 4)]


def test_a_wrong_check_digit_of_an_mp_id_is_only_a_warning():
    report = inspect(interchange("R1", BODY, sender="9900357000004"), DAY)
    assert (report.valid, [each.code for each in report.warnings]) == (True, ["check_digit"])


@pytest.mark.parametrize(
    ("release", "day", "valid"),
    [
        ("S2.1", date(2026, 9, 30), True),
        ("S2.1", date(2026, 10, 1), False),
        ("S2.1", DAY, False),
        ("S2.2", date(2026, 9, 30), False),
        ("S2.2", date(2026, 10, 1), True),
        ("S2.1", date(2026, 3, 31), False),
    ],
)
def test_a_release_holds_only_in_its_format_version(release, day, valid):
    report = inspect(interchange("R1", BODY, kind=f"UTILMD:D:11A:UN:{release}"), day)
    assert [(each.code, each.place, each.component) for each in report.findings] == [("12", "UNH", 5)] * (
        not valid
    )


@pytest.mark.parametrize(("sent", "valid"), [(b"202609302159", True), (b"202609302200", False)])
def test_without_a_day_the_messages_own_date_in_berlin_decides(sent, valid):
    data = interchange("R1", BODY, kind="UTILMD:D:11A:UN:S2.1").replace(b"202701040900", sent)
    assert inspect(data).valid == valid


def test_several_messages_after_una_are_read():
    data = profiles.interchange(
        *(profiles.profile(profiles.register(["1"]), reference=each) for each in "12")
    )
    assert inspect(data, DAY).valid


def test_a_package_is_counted_within_one_value_of_a_load_profile():
    substitutes = profiles.register(["67:1|STS+Z33++Z84'STS+Z32++Z92'STS+Z40++Z74'"] * 3)
    assert inspect(profiles.interchange(profiles.profile(substitutes)), DAY).findings == []
    twice = substitutes.replace("STS+Z33++Z84'", "STS+Z33++Z84'" * 2, 1)
    assert [each.code for each in inspect(profiles.interchange(profiles.profile(twice)), DAY).findings] == [
        "Z38"
    ]


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        (b"++TL'", b"'", ("13", "UNB")),
        (b"++TL'", b"++VL'", ("Z39", "UNB")),
        (b"R1", b"r1", ("Z35", "UNB")),
        (b"164:202611302315", b"164:202611302300", ("Z34", "DTM+164")),
        (b"137:20271104", b"137:20261130", ("Z41", "DTM+163")),
    ],
)
def test_a_load_profile_is_checked_with_its_unb_and_its_times(old, new, finding):
    data = profiles.interchange(profiles.profile(profiles.register(["1"]))).replace(old, new)
    assert finding in [(each.code, each.place[: len(finding[1])]) for each in inspect(data, DAY).findings]


def test_a_condition_on_a_role_is_unknown_until_the_role_is_known():
    data = profiles.interchange(profiles.profile(profiles.register(["Z18:1"])))
    for roles, codes in ((None, []), (["MSB"], []), (["MSB", "NB"], []), (["NB"], ["Z39"])):
        report = inspect(data, DAY, Parties({LF: roles}) if roles else None)
        assert [each.code for each in report.findings] == codes


def test_a_condition_on_the_sparte_warns_until_the_sparte_is_known():
    version, guide, key = next(each for each in cases() if each[0] == "FV2610" and each[2] == "31002")
    draft = generate(guide, key, DAYS[version])
    draft.root.kids = [kid for kid in draft.root.kids if kid.rule.place != "RFF+ACE"]
    presumed, known = (inspect(draft.data(), DAY, each) for each in (None, Parties(sparten={NB: "strom"})))
    assert (presumed.valid, [(each.code, each.place) for each in presumed.warnings]) == (
        True,
        [("sparte", "RFF+ACE")],
    )
    assert [(each.code, each.place) for each in known.findings] == [("Z29", "RFF+ACE")]


def test_an_overlong_segment_is_refused():
    [finding] = inspect(interchange("R1", changed("Muster", "M" * 8200)), DAY).findings
    assert (finding.code, finding.text) == ("16", "segment 22 (NAD) exceeds 8192 characters")


def test_a_message_with_too_many_segments_is_refused(monkeypatch):
    monkeypatch.setattr(reader, "MAX_COUNT", 22)
    assert found(BODY) == [("39", "UNT", 23, 1, None)]


def test_findings_stop_at_a_thousand():
    body = "".join(anmeldung(f"V{each}", "1") for each in range(1500))
    assert len(found(body)) == 1000


def test_a_routine_gives_the_verdicts_of_the_walk(monkeypatch):
    """Each character of a message is changed after the message's layout has got its routine."""
    monkeypatch.setattr(routines, "SIGHTINGS", 1)
    with_routines, walking = Validator(packs.installed()), Validator(packs.installed(), routines=False)
    random, accepted, differing = Random(3), 0, []
    accept = routines.Routines.accept

    def counting(*arguments):
        nonlocal accepted
        accepted += (result := accept(*arguments))
        return result

    monkeypatch.setattr(routines.Routines, "accept", counting)
    for version, guide, key in random.sample(list(cases()), 40):
        data = generate(guide, key, DAYS[version], True).data()
        digits = [
            at
            for at in range(data.index(b"'BGM" if b"'BGM" in data else b"'UCI"), data.index(b"'UNT"))
            if data[at] in b"0123456789"
        ]
        for at in [None, *random.sample(digits, min(len(digits), 120))]:
            mutant = (
                data
                if at is None
                else data[:at] + random.choice([b"0", b"2", b"9", b"X", b""]) + data[at + 1 :]
            )
            verdicts = [list(verdicts_of(each, mutant, guide)) for each in (with_routines, walking)]
            differing += [mutant] * (verdicts[0] != verdicts[1])
    assert differing == []
    assert accepted > 500


def test_a_shortened_register_gets_the_verdict_of_the_whole():
    shortening, walking = Validator(packs.installed()), Validator(packs.installed(), routines=False)
    guide, random, outcomes = packs.installed().in_force("MSCONS", DAY).guide(), Random(5), set()
    odd = [
        "0",
        "-0",
        "-1",
        "1.2345",
        "1,5",
        "x",
        "67:1",
        "Z18:2",
        "20:1",
        "1|STS+Z33++Z84'",
        "1|STS+Z32++Z92'",
    ]
    for _ in range(150):
        quantities = [str(random.randint(1, 20)) for _ in range(30)]
        for at in random.sample(range(30), 2):
            quantities[at] = random.choice(odd)
        data = profiles.interchange(profiles.profile(profiles.register(quantities)))
        [short], [whole] = (verdicts_of(each, data, guide) for each in (shortening, walking))
        assert (len(short.series), whole.series) == (1, None)
        assert (short.findings, short.warnings) == (whole.findings, whole.warnings)
        outcomes.add(bool(whole.findings))
    assert outcomes == {True, False}


def verdicts_of(validator, data, guide):
    try:
        read = read_interchange(data)
    except reader.EdifactError:
        return
    for message in read.messages():
        yield from (validator.check(read.header, message, each, guide) for each in message.vorgaenge())
