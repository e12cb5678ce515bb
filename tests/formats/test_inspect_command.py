import csv
import json
import subprocess
import sys
from decimal import Decimal

import pytest

from makoflow.formats import from_tree, read_interchange, reader
from tests.command import makoflow
from tests.formats.specimens import load_profile, mscons, utilmd
from tests.formats.wire import ANMELDUNG, LF, NB, envelope, message
from tests.shared import SHARED, needs_shared

WRONG_MALO = ANMELDUNG.replace("41373559241", "41373559242")


@pytest.fixture
def inspect(tmp_path):
    def run(data, *options):
        (path := tmp_path / "a.edi").write_bytes(data)
        code, out, err = makoflow("inspect", path, *options)
        assert err == ""
        return code, json.loads(out) if "--json" in options else out.replace(str(path), "a.edi").split("\n")[
            :-1
        ]

    return run


def after(lines, text):
    return lines[next(index for index, line in enumerate(lines) if text in line) + 1 :]


def test_a_valid_file_is_one_line_of_json(inspect, tmp_path):
    expected = {"valid": True, "findings": [], "warnings": [], "pids": ["55001"], "series": []}

    assert inspect(utilmd(), "--json") == (0, {"file": str(tmp_path / "a.edi"), **expected})


def test_a_finding_has_its_place_and_our_answer(inspect):
    code, row = inspect(utilmd(WRONG_MALO), "--json")

    [finding] = row["findings"]
    assert (code, row["valid"]) == (1, False)
    assert (finding["answer"], finding["segment"]) == (f"APERAK {finding['code']}", 9)


def test_the_day_chooses_the_rules(inspect):
    [finding] = inspect(utilmd(), "--json", "--on", "2026-09-30")[1]["findings"]

    assert (finding["answer"], "not in force on 2026-09-30" in finding["text"]) == ("CONTRL 12", True)


def test_nothing_answers_a_faulty_contrl(inspect):
    [finding] = inspect(envelope(message("", kind="CONTRL:D:3:UN:1.0")), "--json")[1]["findings"]

    assert (finding["code"], finding["answer"]) == ("12", None)


def test_a_file_that_cannot_be_read_stops_no_other(tmp_path):
    (good := tmp_path / "good.edi").write_bytes(utilmd())

    code, out, _ = makoflow("inspect", tmp_path / "none.edi", tmp_path, good, "--json")

    codes = [[each["code"] for each in json.loads(line)["findings"]] for line in out.splitlines()]
    assert (code, codes) == (1, [["file_unreadable"], ["file_unreadable"], []])


def test_a_file_past_the_limit_is_not_read_to_its_end(tmp_path):
    with (path := tmp_path / "huge.edi").open("wb") as file:
        file.write(utilmd())
        file.truncate(reader.MAX_INTERCHANGE_BYTES * 1000)

    code, out, _ = makoflow("inspect", path)

    assert (code, "(CONTRL 39)" in out, "exceeds 128 MiB" in out) == (1, True, True)


def test_the_help_lists_the_command_and_a_wrong_option_is_named():
    assert "Read and validate EDIFACT files" in makoflow("--help")[1]
    assert "--strict" in makoflow("inspect", "--help")[1]
    code, _, err = makoflow("inspect", "a.edi", "--on", "4.1.2027")
    assert (code, "--on YYYY-MM-DD" in err, "'4.1.2027'" in err) == (2, True, True)


def test_a_warning_fails_only_when_strict(inspect):
    data = utilmd().replace(LF.encode(), b"9900357000009")

    assert inspect(data, "--json")[0] == 0
    code, row = inspect(data, "--json", "--strict")
    assert (code, row["valid"], row["findings"], row["warnings"][0]["code"]) == (1, False, [], "check_digit")
    assert "? warning (check_digit)" in after(inspect(data)[1], "UNB+")[0]


def test_the_configuration_gives_the_sparte_without_any_secret(inspect, tmp_path):
    (config := tmp_path / "makoflow.toml").write_text(
        f'[[party]]\nmp_id = "{NB}"\nroles = ["NB"]\nsparte = "gas"\n[kafka]\nbootstrap = "env:NOT_SET"\n'
        f'[[partner]]\nmp_id = "{LF}"\nsparte = "gas"\nurl = "env:NOT_SET"\ntoken = "env:NOT_SET"\n'
    )
    data = mscons(load_profile("1"))

    assert inspect(data, "--json")[0] == 0
    findings = inspect(data, "--json", "--config", config)[1]["findings"]
    assert {each["value"] for each in findings} == {LF, NB}


def test_a_configuration_without_parties_is_named(tmp_path):
    (config := tmp_path / "makoflow.toml").write_text("")

    code, _, err = makoflow("inspect", "a.edi", "--config", config)

    assert (code, "no [[party]]" in err) == (2, True)


def test_the_trees_are_given_even_with_a_wrong_count(inspect):
    [sound] = read_interchange(utilmd()).messages()

    code, row = inspect(utilmd().replace(b"UNT+23", b"UNT+7"), "--json", "--tree")

    assert (code, [from_tree(each) for each in row["trees"]]) == (1, [sound.text])


def test_each_location_of_a_file_has_its_series(inspect):
    first = load_profile("1", location="51481308448")
    second = load_profile("2", "0.5", location="51481308456", reference="2")

    assert inspect(mscons(first, second), "--json")[1]["series"] == [
        {"location": "51481308448", "obis": "1-1:1.29.0", "count": 1, "sum": "1", "unit": ""},
        {"location": "51481308456", "obis": "1-1:1.29.0", "count": 2, "sum": "2.5", "unit": ""},
    ]


def test_a_decimal_comma_gives_the_exact_sum(inspect):
    code, row = inspect(b"UNA:+,? '" + mscons(load_profile("0,867", "0,1")), "--json")

    assert (code, row["series"][0]["sum"]) == (0, "0.967")


@pytest.mark.parametrize("number", ["0.000000001", "0.0000000", "1" + "0" * 32 + ".1"])
def test_a_sum_never_has_an_exponent(inspect, number):
    assert inspect(mscons(load_profile(number)), "--json")[1]["series"][0]["sum"] == number


def test_people_see_names_and_each_finding_under_its_segment(inspect):
    code, lines = inspect(utilmd(WRONG_MALO))

    error, value, rule, *_ = (line.strip() for line in after(lines, "LOC+Z16+41373559242"))
    assert (error[:17], value, rule[:5]) == ("! error (APERAK Z", "value: 41373559242", "rule:")
    assert any("NAD+Z09+++Jäger" in line and "SG12 Kunde" in line and "Z01 = " in line for line in lines)
    assert (code, lines[-1]) == (1, "a.edi: INVALID; 1 finding; PID 55001")


def test_a_series_is_summed_up_and_its_faulty_value_shown(inspect):
    _, lines = inspect(mscons(load_profile(*["1.5"] * 200, "x", *["1.5"] * 99)))

    assert len(lines) < 40
    assert "! error (CONTRL 37)" in after(lines, "QTY+220:x")[0]
    assert lines[-2].startswith("Series 41373559241 1-1:1.29.0: count 300, sum 448.5, from 2027-01-01T00:00Z")


def test_of_many_vorgaenge_the_first_and_the_faulty_are_shown(inspect):
    data = utilmd(
        *((WRONG_MALO if each == 40 else ANMELDUNG).replace("V1", f"V{each}") for each in range(50))
    )

    _, lines = inspect(data)

    assert [line.split(":")[0] for line in lines if line.startswith("Vorgang")] == [
        f"Vorgang V{each}" for each in (0, 1, 2, 40)
    ]
    assert [line.split()[4] for line in lines if "not shown" in line] == ["37", "9"]
    assert "! error" in after(lines, "41373559242 ")[0]
    assert sum(line.startswith("Vorgang") for line in inspect(data, "--all")[1]) == 50


def test_of_many_messages_the_first_and_the_faulty_are_shown(inspect):
    _, lines = inspect(
        mscons(*(load_profile("x" if each == 7 else "1", reference=each) for each in range(30)))
    )

    assert [line.split(":")[0][8:] for line in lines if line.startswith("Message")] == ["0", "1", "2", "7"]
    assert sum(line.startswith("Series") for line in lines) == 20


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (utilmd()[:-60], "cut off"),
        (utilmd().replace(b"UNT+23", b"UNT+7"), "counts '7' segments"),
        (utilmd().replace(b"S2.2", b"S9.9"), "S9.9 is not in force"),
        (utilmd()[utilmd().index(b"UNH") :], "does not start with UNA or UNB"),
    ],
    ids=["cut off", "wrong count", "unknown release", "no UNB"],
)
def test_a_broken_file_is_still_shown_with_names(inspect, data, cause):
    code, lines = inspect(data)

    assert code == 1
    assert sum(cause in line and "! error (CONTRL" in line for line in lines) == 1
    assert any("LOC+Z16+41373559241" in line and "SG5 Marktlokation" in line for line in lines)


def test_utf_8_is_named_and_its_text_not_shown_garbled(inspect):
    _, lines = inspect(utilmd().decode("latin-1").encode())

    assert any("the text is UTF-8" in line for line in lines)
    assert any("NAD+Z09+++Jäger" in line for line in lines)


@pytest.mark.parametrize("text", [b"\x1b[2J\x9b1m\x07", b"[bold]x[/bold]", b"a\rb\n! error"])
def test_a_partner_s_text_steers_no_terminal(inspect, text):
    _, lines = inspect(utilmd().replace(b"Z09+++J\xe4ger", b"Z09+++" + text))

    assert all(line.isprintable() for line in lines)
    assert any(ascii(text.decode("latin-1"))[1:-1] in line for line in lines)


def test_inspecting_loads_nothing_heavy_and_fits_any_terminal(tmp_path, monkeypatch):
    (path := tmp_path / "a.edi").write_bytes(utilmd())
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")

    command = [sys.executable, "-X", "importtime", "-m", "makoflow", "inspect", path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)

    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "J\\xe4ger" in result.stdout
    assert loaded & {"msgspec", "typer", "rich", "httpx", "fundamend", "unearth", "confluent_kafka"} == {
        "msgspec"
    }


@needs_shared
def test_every_public_file_is_inspected_and_every_load_profile_adds_up():
    corpus = SHARED / "corpus"
    files = sorted(path for path in corpus.rglob("*") if path.is_file())
    with (corpus / "index.tsv").open(encoding="utf-8") as index:
        profiles = [row for row in csv.DictReader(index, delimiter="\t") if row["value_count"]]

    _, out, _ = makoflow("inspect", "--json", *files)
    _, text, _ = makoflow("inspect", "--on", "2026-05-01", *files)

    rows = {row["file"]: row for row in map(json.loads, out.splitlines())}
    assert (
        list(rows) == [line[3:] for line in text.splitlines() if line[:3] == "== "] == list(map(str, files))
    )
    assert all(row["valid"] for file, row in rows.items() if "/own-" in file)
    assert len(profiles) == 8
    for profile in profiles:
        series = rows[str(corpus / profile["file"])]["series"]
        assert sum(each["count"] for each in series) == int(profile["value_count"])
        assert sum(Decimal(each["sum"]) for each in series) == Decimal(profile["value_sum"])
