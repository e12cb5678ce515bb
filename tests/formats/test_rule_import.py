"""BDEW's XML, and the `rules` commands."""

import json
import shutil
import subprocess
import sys
import tarfile
from datetime import date
from xml.etree.ElementTree import parse

import pytest

from makoflow.formats.inspection import salvage
from makoflow.formats.rules import packs, profiles
from makoflow.formats.rules.importing import read_sources
from makoflow.formats.rules.model import FORMATS
from makoflow.formats.syntax import segments
from tests.command import makoflow
from tests.formats import xml_rules as xml
from tests.formats.wire import envelope, message
from tests.shared import SHARED, needs_shared

APRIL = date(2027, 4, 1)
MIG, AHB = xml.utilts()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty rules directory, on a machine that must not fetch."""
    monkeypatch.setenv("MAKOFLOW_RULES_DIR", str(tmp_path / "rules"))
    monkeypatch.setattr(profiles, "fetch", lambda: pytest.fail("the network was used"))
    return tmp_path / "rules"


@pytest.fixture
def guide(tmp_path):
    return lambda texts: read_sources(xml.saved(tmp_path, *texts), APRIL)[0].guide


def places(line):
    return [(each.id, each.position, each.component, each.unused) for each in line.elements]


def test_groups_statuses_and_packages_are_read(guide):
    read = guide((AHB, MIG))

    assert [(line.tag, line.group, line.required, line.repeats) for line in read.root.walk()] == [
        ("UNH", "", True, 1), ("BGM", "", True, 1), ("IDE", "SG5", True, 99), ("RFF", "", True, 1),
        ("CCI", "SG9", False, 1), ("CAV", "", True, 1),
    ]  # fmt: skip
    assert read.cases["25999"].lines[5].status == ["Muss [1] ∧ [2]", "Kann"]
    assert read.packages == {"1P": "", "2P": "[1] ⊻ [2]"}
    assert read.conditions["1"] == "Wenn der Mond scheint"


def test_what_the_xml_skips_shifts_no_position(guide):
    *_, cci, cav = guide((MIG, AHB)).root.walk()

    assert places(cci) == [("7059", 1, 0, True), ("6313", 2, 0, True), ("7037", 3, 1, False)]
    assert places(cav) == [
        ("7111", 1, 1, False), ("1131", 1, 2, True), ("3055", 1, 3, True), ("7110", 1, 4, False),
        ("7110", 1, 5, False),
    ]  # fmt: skip


def test_the_ahb_finds_the_occurrence_that_it_means(guide):
    assert guide((MIG, AHB)).cases["25999"].lines[6].elements == {0: [("Z02", "X [1P0..1]")], 4: [("", "X")]}


def test_an_ahb_with_numbers_of_its_own_is_matched_by_names(guide):
    assert list(guide(xml.utilts(numbers=(2, 4, 5, 6, 7))).cases["25999"].lines) == [1, 2, 3, 4, 5, 6]


def test_the_old_operators_are_read(guide):
    read = guide(xml.utilts(status="Muss ([1] U [2]) O [1]X[2] Soll [1]"))

    assert read.cases["25999"].lines[5].status == ["Muss ([1] ∧ [2]) ∨ [1] ⊻ [2]", "Soll [1]"]


def test_the_wrapper_s_unb_is_kept_only_if_the_ahb_has_rules_for_it(guide):
    line = xml.segment(0, "UNB", "Umschlag", xml.element("0026", "TL", "VL"))
    usage = xml.row(0, "UNB", "Umschlag", xml.uses("0026", "TL"))

    ruled = guide(xml.utilts(mig_unb=line, unb=usage))

    assert places(ruled.envelope)[-1] == ("0026", 7, 0, False)
    assert ruled.cases["25999"].lines[0].elements == {6: [("TL", "X")]}
    assert guide(xml.utilts(mig_unb=line)).envelope is None


def test_several_formats_are_paired_and_acknowledgements_keyed_by_their_codes(tmp_path):
    editions = read_sources(xml.saved(tmp_path, AHB, *xml.aperak(), *xml.contrl(), MIG), APRIL)

    assert {each.guide.format: list(each.guide.cases) for each in editions} == {
        "APERAK": ["313", "312"], "CONTRL": ["7", "4", "UCM"], "UTILTS": ["25999"],
    }  # fmt: skip


BOMB = '<!DOCTYPE AHB [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;&a;&a;&a;&a;">]><AHB>&b;</AHB>'


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ([MIG], "0.xml: give the AHB for UTILTS"),
        ([AHB], "0.xml: give the MIG for UTILTS"),
        ([MIG, xml.utilts("9.8")[1]], "1.xml: it is for UTILTS 9.8, but"),
        ([MIG, AHB, MIG], "0.xml is for UTILTS too"),
        (["%PDF-1.7"], "0.xml is neither XML nor a .tar.gz"),
        ([""], "0.xml is neither XML nor a .tar.gz"),
        ([MIG[:-30], AHB], "0.xml is neither XML nor a .tar.gz"),
        (["<html/>"], "its root <html>"),
        ([MIG, BOMB], "1.xml: it has a DOCTYPE"),
        ([MIG.replace(' Counter="20"', ""), AHB], "lacks a part of BDEW's MIG or AHB XML (KeyError('Counter"),
        ([MIG.replace('"n5"', '"fünf"'), AHB], "has the format 'fünf'"),
        ([MIG, AHB.replace("S_CAV", "S_QTY")], "the MIG lacks QTY"),
        ([MIG, AHB.replace("D_7402", "D_7403")], "the MIG lacks DE7403"),
        (xml.utilts(status="Muss [1] ∧"), "(Anwendungsfall 25999, segment number 5)"),
        (xml.utilts(status="Vielleicht"), "does not start with Muss"),
        ([*xml.aperak(), *xml.utilts(status="Muss " + "(" * 5000)], "cannot read 'Muss ((("),
        (xml.utilts(status="Muss [²]"), "cannot read"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_xml_is_named_and_nothing_is_stored(folder, tmp_path, texts, cause):
    code, _, err = makoflow("rules", "import", *xml.saved(tmp_path, *texts), "--valid-from", APRIL)

    assert (code, folder.exists()) == (2, False)
    assert cause in err


def test_xml_needs_its_first_day_and_nothing_else_takes_one(folder, tmp_path):
    assert "add --valid-from" in makoflow("rules", "import", *xml.saved(tmp_path, MIG, AHB))[2]
    assert "--valid-from is for XML" in makoflow("rules", "import", "--valid-from", APRIL)[2]
    assert "cannot read" in makoflow("rules", "import", tmp_path / "none.xml")[2]


def test_xml_in_an_empty_directory_says_what_is_missing_and_what_to_do(folder, tmp_path):
    _, out, _ = makoflow("rules", "import", *xml.saved(tmp_path, MIG, AHB), "--valid-from", "2026-04-01")
    listed = json.loads(makoflow("rules", "list", "--json")[1])

    assert "Imported UTILTS 9.9 with AHB 7.0, from 2026-04-01." in out
    for text in (out, makoflow("rules", "list")[1]):
        assert "no rules for APERAK, COMDIS" in text
        assert "Run `makoflow rules import` to fetch the default source" in text
    assert listed["rules"] == [
        {
            "format": "UTILTS", "release": "9.9", "ahb": "7.0", "from": "2026-04-01", "until": None,
            "source": "xml", "pids": ["25999"],
        }
    ]  # fmt: skip
    assert {each["format"] for each in listed["gaps"]} == set(FORMATS) - {"UTILTS"}


def test_the_next_format_version_is_chosen_by_date_with_no_code(tmp_path, monkeypatch):
    packs.installed()
    shutil.copytree(packs.directory(), tmp_path / "rules")
    monkeypatch.setenv("MAKOFLOW_RULES_DIR", str(tmp_path / "rules"))
    body = "IDE+24+V1'RFF+Z13:25999'CCI+++Z01'CAV+Z02::::rund'"
    text = message(body, kind="UTILTS:D:18A:UN:9.9").replace("BGM+E01", "BGM+Z36")
    files = {"last": ("270331:2159", text), "first": ("270331:2200", text)}
    files["wrong"] = "270401:0900", text.replace("Z02", "Z03")
    for name, (prepared, each) in files.items():
        (tmp_path / name).write_bytes(envelope(each).replace(b"270104:0900", prepared.encode()))

    _, out, _ = makoflow("rules", "import", *xml.saved(tmp_path, MIG, AHB), "--valid-from", APRIL)
    command = [sys.executable, "-m", "makoflow", "inspect", "--json", *files]
    rows = subprocess.run(command, cwd=tmp_path, capture_output=True).stdout.splitlines()

    assert "No gaps" in out
    assert (tmp_path / "rules/FV2704.pack").exists()
    assert [[each["code"] for each in json.loads(row)["findings"]] for row in rows] == [["12"], [], ["Z39"]]
    table = [line.split() for line in makoflow("rules", "list")[1].splitlines()]
    assert ["UTILTS", "1.1e", "1.1", "2026-10-01", "2027-03-31", "default", "8"] in table


def test_the_coverage_adds_up_and_lists_what_is_undecided():
    report = json.loads(makoflow("rules", "coverage", "--json", "--undecided")[1])
    _, text, _ = makoflow("rules", "coverage", "--undecided")

    segment = report["kinds"]["segment"]
    assert segment["total"] == segment["by_message"] + segment["with_roles"] + segment["undecided"] > 800
    assert len(report["undecided"]) == sum(each["undecided"] for each in report["kinds"].values())
    assert len(text.splitlines()) == len(report["undecided"]) + 1 + len(report["kinds"])


def public_samples(folder):
    with tarfile.open(SHARED / "rulebooks/importer-samples.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".xml"):
                (folder / member.name.rpartition("/")[2]).write_bytes(archive.extractfile(member).read())
    return lambda *patterns: [path for each in patterns for path in folder.glob(each)]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return public_samples(tmp_path_factory.mktemp("samples"))


def layout(line):
    elements = [
        (*place, each.format, each.status, each.composite_status, list(each.codes))
        for place, each in zip(places(line), line.elements, strict=True)
    ]
    return line.number, line.tag, line.name, line.counter, line.required, line.repeats, line.group, elements


def usages(guide):
    return {pid: repr(sorted(case.lines.items())).replace(" ", "") for pid, case in guide.cases.items()}


@needs_shared
def test_bdew_s_xml_gives_the_same_rules_as_the_default_source(samples):
    [edition] = read_sources(samples("*MIG_1_1e*", "*AHB_1_0*"), APRIL)
    ours, default = edition.guide, packs.installed().in_force("UTILTS", date(2026, 4, 1)).guide()

    assert list(map(layout, ours.root.walk())) == list(map(layout, default.root.walk()))
    assert usages(ours) == usages(default)


@needs_shared
@pytest.mark.parametrize("patterns", [("*MIG_1_1e*", "*AHB_1_0*"), ("*1.1c*",), ("*1.1d*with*",)])
def test_each_example_of_a_public_mig_fits_our_positions(samples, patterns):
    paths = samples(*patterns)
    [edition] = read_sources(paths, APRIL)
    mig = parse(next(path for path in paths if "MIG" in path.name))
    examples = {int(each.get("Number")): each.get("Example") for each in mig.iter() if each.get("Example")}

    for line in edition.guide.root.walk():
        used = {(each.position, each.component or 1) for each in line.elements if not each.unused}
        [[_, *parts]] = segments(salvage(examples[line.number].encode("latin-1")))
        given = {(at, nth) for at, part in enumerate(parts, 1) for nth, value in enumerate(part, 1) if value}
        assert given <= used, line.name
    assert len(edition.guide.cases) >= 8


def test_decomposed_umlauts_give_the_same_rules(guide):
    decomposed = guide([each.replace("ä", "a\u0308") for each in (MIG, AHB)])

    assert repr(decomposed) == repr(guide((MIG, AHB)))
