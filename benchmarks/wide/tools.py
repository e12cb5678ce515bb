"""The commands that need no installation."""

import json
import os
import subprocess
import sys

from benchmarks.as4_load import mp_ids
from tests.formats import xml_rules
from tests.formats.test_rule_import import public_samples
from tests.samples import NB
from tests.shared import SHARED


def run(bench):
    if not bench.is_large:
        _of_one_size(bench)
    _catalogue(bench)
    _inspect(bench)
    _check_imports(bench)
    _import_rules(bench)
    holders = [f"{each}=https://localhost/as4" for each in mp_ids(bench.pick(1, 100))]
    made = bench.cli("A test PKI", f"{len(holders)} parties", "pki", f"pki-{len(holders)}", *holders)
    assert made.count("# In the [[party]]") == len(holders)


def _of_one_size(bench):
    assert "dead-letters" in bench.cli("`--help`", "", "--help")
    assert bench.cli("`--version`", "", "--version").startswith("makoflow ")
    due = bench.cli("Fristen", "", "frist", 55001, "--received", "2027-01-05T10:00+01:00")
    assert due.startswith("2027-01-07T11:00:00+01:00")
    assert "UTILMD" in bench.cli("`rules list`", "", "rules", "list")
    assert "Undecided" in bench.cli("`rules coverage`", "", "rules", "coverage")
    assert "compatible" in bench.cli("`schemas check`", "", "schemas", "check")
    assert "5. A lapsed Frist" in bench.cli("`demo --in-memory`", "", "demo", "--in-memory")
    assert "5. A lapsed Frist" in bench.cli("`demo`", "", "demo")
    assert "5. A lapsed Frist" in bench.cli("`demo --as4`", "", "demo", "--as4")
    _serve(bench)


def _catalogue(bench):
    shown = bench.cli(
        "The catalogue", "all, with diagrams", "workflows", bench.pick("kuendigung-lfn", "--markdown")
    )
    assert "55016" in shown


def _inspect(bench):
    def inspect(feature, count, *options, faulty=False):
        data = bench.inputs.anmeldungen(malos := bench.inputs.malos(count), faulty=faulty)
        file = bench.file("inspected.edi", data)
        return malos, bench.cli(feature, f"{count:,} Vorgänge", "inspect", file, *options, status=int(faulty))

    malos, shown = inspect("Showing a message", bench.pick(1, 2000), "--all")
    assert malos[-1] in shown
    malos, shown = inspect("JSON trees", bench.pick(1, 2000), "--tree")
    assert malos[-1] in shown
    assert json.loads(shown)["valid"]
    malos, shown = inspect("Explaining faults", bench.pick(1, 2000), "--json", faulty=True)
    assert json.loads(shown)["findings"]
    malos = bench.inputs.malos(bench.pick(1, 1000))
    files = [bench.file(f"{each}.edi", bench.inputs.anmeldungen([each])) for each in malos]
    shown = bench.cli("Validating files", f"{len(files):,} files", "inspect", "--json", *files)
    assert [json.loads(each)["pids"] for each in shown.splitlines()] == [["55001"]] * len(files)


def _check_imports(bench):
    config = bench.file("check.toml", f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\n'.encode())

    def check(kind, size, data):
        arguments = "import", kind, bench.file("checked.csv", data), "--check", "--config", config
        return bench.cli(f"`import {kind} --check`", size, *arguments)

    rows = len(malos := bench.inputs.malos(bench.pick(1, 50_000)))
    assert f"{2 * rows:,} locations" in check("locations", f"{rows:,} rows", bench.inputs.locations(malos))
    assert f"of {rows:,} MaLos" in check("balancing", f"{rows:,} rows", bench.inputs.balancing(malos))
    number, days = bench.pick((1, 1), (20, 365))
    assert f"{number} profiles" in check("profiles", f"{number} years", bench.inputs.profiles(number, days))


def _serve(bench):
    command = [sys.executable, "-P", "-m", "makoflow", "demo", "--serve", "--http-addr", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as served:
        try:
            with bench.row("`demo --serve` names its console", "CLI"):
                assert any("/console/" in line for line in served.stdout)
        finally:
            served.terminate()


def _import_rules(bench):
    """Into an empty directory, and from files, since the default source is not on loopback."""
    if not bench.is_large:
        files = xml_rules.saved(bench.directory, *xml_rules.utilts())
    elif SHARED.is_dir():
        files = public_samples(bench.directory)("*MIG_1_1e*", "*AHB_1_0*")
    else:
        print("The large `rules import` is skipped: it needs BDEW's files in ../shared.", file=sys.stderr)
        return
    environment = os.environ | {"MAKOFLOW_RULES_DIR": str(bench.directory / bench.inputs.reference())}
    arguments = "rules", "import", *files, "--valid-from", "2027-04-01"
    assert "Imported UTILTS" in bench.cli("`rules import`", "BDEW's UTILTS", *arguments, env=environment)
