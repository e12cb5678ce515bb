import csv
import json
import re
import tarfile
from datetime import date

import makotest
import pytest

from makoflow.domains.answer_codes import TREES, Tree, trees_of
from makoflow.formats.rules import packs
from makoflow.formats.rules.model import FORMATS
from tests.shared import SHARED, needs_shared

FAMILIES = {"gpke", "geli-gas", "wim", "emob", "invoic", "mabis", "redispatch"}
NAMED = {id for pid in range(10_000, 60_000) for id in trees_of(pid)}

YES = re.compile(r"Cluster: (Zustimmung|erfolgreich|Änderung)|(?!Cluster).*(ohne Anmerkung|widerspruchsfrei)")
ONLY_SUCCESS = {"E_0487", "E_0900", "E_1020"}
"""Their one code names no cluster. The AHB allows it only with Z14, done, or Z30, agreed."""

REFUSALS_OF_INVOICES = "GS_002 G_0080 G_0081 G_0085 G_0086 S_0103 S_0104"
MISREAD = {
    # The reading of the lists drops numeric codes.
    **dict.fromkeys(["G_0074", "S_0068"], frozenset({"5"})),
    **dict.fromkeys(REFUSALS_OF_INVOICES.split(), frozenset({"28"})),
    **dict.fromkeys(["G_0083", "G_0084"], frozenset({"5", "9", "14", "28", "53"})),
    # It lacks Z59, which the AHB names, and has A codes, which the AHB does not.
    "S_0109": {"Z59", "A01", "A02", "A13", "A14", "A15", "A34"},
}
UNCLUSTERED = {"ZB4": "yes", "ZB5": "yes", "ZG2": "yes", "ZG4": "other"}
"""Any other code that a list gives without a cluster is a no."""


def clusters(id):
    tree = TREES[id]
    return {code: cluster for cluster in Tree.__struct_fields__ for code in getattr(tree, cluster)}


def cluster_of(id, note):
    if note.startswith("Datenstatus"):
        return "other"
    return "yes" if id in ONLY_SUCCESS or YES.match(note) else "no"


def unpack(archive, wanted):
    with tarfile.open(SHARED / "rulebooks" / f"{archive}-fv2604-fv2610.tar.xz") as packed:
        return {each.name: json.load(packed.extractfile(each)) for each in packed if each.name in wanted}


@pytest.fixture(scope="module")
def allowed():
    """By PID, the ids in the AHB's lines for an answer, but for a third party's (STS+Z35)."""
    found = {}
    for format in FORMATS:
        guide = packs.installed().in_force(format, date(2026, 10, 1)).guide()
        lines = [line for line in guide.root.walk() if line.tag in ("STS", "AJT", "FTX")]
        for pid, case in guide.cases.items():
            if pid.isdigit() and format != "CONTRL":
                each_line = [
                    [code for _, operands in sorted(usage.elements.items()) for code, _ in operands]
                    for line in lines
                    if (usage := case.lines.get(line.number))
                ]
                found[int(pid)] = tuple(
                    dict.fromkeys(
                        code for codes in each_line if codes[:1] != ["Z35"] for code in codes if "_" in code
                    )
                )
    return found


def test_each_pid_names_the_trees_of_the_installed_ahb(allowed):
    ours = {pid: trees_of(pid) for pid in range(10_000, 60_000) if trees_of(pid)}
    assert ours == {pid: allowed[pid] for pid in ours}
    assert trees_of(55003) == ("E_0622", "E_0623")


@needs_shared
def test_no_pid_of_the_families_is_left_out(allowed):
    with (SHARED / "domain" / "pids.tsv").open(encoding="utf-8") as file:
        pids = [int(row["pid"]) for row in csv.DictReader(file, delimiter="\t") if row["family"] in FAMILIES]
    assert {pid: trees_of(pid) for pid in pids} == {pid: allowed.get(pid, ()) for pid in pids}


@pytest.mark.parametrize("pid", [55001, 33001, 23003, 0])
def test_a_pid_without_a_tree_has_none(pid):
    assert trees_of(pid) == ()


def test_all_named_trees_but_three_are_known_and_no_others():
    assert NAMED - {"E_0060", "G_0079", "S_0108"} == TREES.keys()


def test_no_code_is_in_two_clusters():
    for id, tree in TREES.items():
        assert len(clusters(id)) == len(tree.yes) + len(tree.no) + len(tree.other) > 0, id


@needs_shared
def test_the_trees_have_the_codes_and_clusters_of_the_published_ones():
    files = {id: f"ebd/FV2610/{id}.json" for id in TREES if id.startswith("E_")}
    published = unpack("ebd", set(files.values()))
    assert "E_0528" in published[files["E_0535"]]["metadata"]["remark"]
    files["E_0535"] = files["E_0528"]
    for id, file in files.items():
        theirs = {
            (step["result_code"], cluster_of(id, " ".join(step["note"].split())))
            for row in published[file]["rows"]
            for step in row["sub_rows"]
            # A** stands for the codes that earlier steps have noted.
            if step["result_code"] not in (None, "A**")
        }
        assert set(clusters(id).items()) == theirs, id


@needs_shared
def test_the_lists_have_the_codes_and_clusters_of_the_published_ones():
    (reading,) = unpack("ahb", {"ahb/FV2610/answer-codes.json"}).values()
    lists = {id: each["codes"] for id, each in reading["ebds"].items() if not id.startswith("E_")}
    assert lists.keys() & NAMED == {id for id in TREES if not id.startswith("E_")}
    for id in lists.keys() & NAMED:
        theirs = {
            code: {"Zustimmung": "yes", "Ablehnung": "no", "": UNCLUSTERED.get(code, "no")}[entry["cluster"]]
            for code, entry in lists[id].items()
        }
        assert {code for code, _ in clusters(id).items() ^ theirs.items()} == MISREAD.get(id, set()), id


def test_makotest_knows_no_further_code_and_disagrees_on_one():
    theirs = [code for tree in makotest.entscheidungsbaeume() for code in makotest.antwort_codes(tree)]
    compared = [(id, code) for code in theirs if (id := code.wire_codeliste or code.tree) in TREES]
    assert len(compared) > 300
    differing = {
        (id, code.code)
        for id, code in compared
        if code.code not in clusters(id)
        or (code.ist_zustimmung is not None and code.ist_zustimmung != (code.code in TREES[id].yes))
    }
    # For makotest ZB5 is an Ablehnung, but the AHB allows it only in the Bestätigung 19015.
    assert differing == {("G_0060", "ZB5"), ("S_0066", "ZB5")}


@pytest.mark.parametrize(
    ("id", "yes", "some_no"),
    [
        ("E_0510", "A02", "A01 A99"),
        ("E_0511", "A01", "A99"),
        ("E_0102", "A06", "A01 A02 A03 A04 A05 A99"),
        ("E_0622", "", "A02 A04 A05 A06 A07 A21 A25 A27 A32 A34 A35 A44 A45"),
        ("E_0623", "A51 A55 A56 A58", "A50 A53 A54 A57 A99"),
        ("E_0624", "A31 A34 A36 A38 A40 A42", "A30 A32 A33 A35 A39 A41 A43"),
        ("E_0607", "A11 A27", "A02 A09 A10 A21 A22 A25 A26 A99"),
        ("E_0614", "A03 A09 A12 A17", "A01 A04 A05 A06 A08 A10 A13 A14 A15 A16 A18 A99"),
        ("E_0615", "A09", "A02 A03 A04 A05 A99"),
        ("E_0470", "A08 A09", "A01 A05 A06 A07 A10 A11"),
        ("E_0468", "A01 A03 A04", "A02 A05 A06"),
        ("E_0472", "A07", "A01 A08"),
        ("E_0499", "A01", "A02"),
        ("E_0408", "A01", "A02"),
        ("E_0233", "A03", "A01 A02 A04"),
        ("E_0256", "A11", "A01 A04 A05 A08"),
        ("E_0406", "", "A01 A02 A06 A07 A09 A10"),
        ("E_0459", "", "A01 A02 A03 A04 A05"),
        ("G_0011", "", "A03 A04 A16 A17 E13 E14 E17 Z08 Z09 Z14 Z35 ZC5 ZE2"),
        ("G_0012", "E15 Z01 Z43 Z44", ""),
        ("S_0054", "", "E11 Z12 Z29 Z34 ZC9"),
        ("S_0061", "Z13 Z14", ""),
        ("S_0065", "ZB4", "E17 Z07"),
        ("S_0068", "", "5 Z32"),
    ],
)
def test_codes_written_out_by_hand(id, yes, some_no):
    assert TREES[id].yes == set(yes.split())
    assert TREES[id].no >= set(some_no.split())
