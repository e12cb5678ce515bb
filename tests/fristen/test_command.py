import subprocess
import sys
from pathlib import Path

import pytest
import typer

import makoflow
from makoflow import cli
from tests.fristen.notation import DUE_AFTER_MONDAY, MONDAY, iso

ONE_OFF = "[fristen]\none_off_days = [2027-01-05]\n"


@pytest.fixture(scope="module")
def command():
    """Typer would rebuild every subcommand for each call."""
    return typer.main.get_command(cli.app)


@pytest.fixture
def frist(command, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "app", command)

    def run(pid, *options, received=MONDAY):
        monkeypatch.setattr(sys, "argv", ["makoflow", "frist", str(pid), "--received", received, *options])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_all_65_pids_print_their_due_instant_as_the_first_word(frist):
    answers = {pid: frist(pid) for pid in DUE_AFTER_MONDAY}
    assert len(answers) == 65
    assert {(code, err) for code, _, err in answers.values()} == {(0, "")}
    assert {pid: out.split()[0] for pid, (_, out, _) in answers.items()} == DUE_AFTER_MONDAY


def test_the_answer_names_rule_source_and_cases(frist):
    assert frist(55013)[1].splitlines() == [
        "2027-01-04T15:00:00+01:00 (the next 15:00 on a Werktag; GPKE Teil 2, 2.3.2.2)",
        "with --case beginn-not-in-future: 15:00 on Werktag 1 after receipt",
    ]


def test_an_unconfirmed_frist_says_so(frist):
    assert frist(17132)[1].endswith("; unconfirmed)\n")


def test_a_receipt_in_utc_counts_from_the_berlin_day(frist):
    assert frist(55004, received="2027-01-04T23:30Z")[1].split()[0] == "2027-01-07T06:00:00+01:00"


def test_a_case_replaces_the_plain_frist(frist):
    (line,) = frist(55555, "--case", "bestellung")[1].splitlines()
    assert line.split()[0] == iso("2027-01-19 EOD +01:00")


@pytest.mark.parametrize(
    ("options", "due"), [([], "2027-03-23 EOD +01:00"), (["--case", "payer-lf"], "2027-03-31 EOD +02:00")]
)
def test_an_invoice_counts_from_the_given_date(frist, options, due):
    assert frist(31009, "--date", "2027-03-31", *options)[1].split()[0] == iso(due)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([55022], "does not mean unlimited"),
        ([12345], "PID 12345"),
        ([55555, "--case", "other"], "its cases: bestellung"),
        ([31002], "Zahlungsziel"),
    ],
)
def test_an_unknown_frist_prints_no_instant_and_exits_with_1(frist, arguments, reason):
    code, out, err = frist(*arguments)
    assert (code, out) == (1, "")
    assert err.startswith("frist_unknown: ")
    assert reason in err


@pytest.mark.parametrize("received", ["2027-01-04T10:00", "2027-01-04", "tomorrow", "9999-12-31T10:00Z"])
def test_a_naive_or_unreadable_time_is_a_usage_error(frist, received):
    code, out, err = frist(55001, received=received)
    assert (code, out) == (2, "")
    assert "offset" in err


@pytest.mark.parametrize("date", ["31.03.2027", "2027-02-30", "0001-01-01"])
def test_an_unreadable_date_is_a_usage_error_with_an_example(frist, date):
    code, out, err = frist(31009, "--date", date)
    assert (code, out) == (2, "")
    assert "2027-01-29" in err


def test_a_one_off_day_in_the_default_config_file_moves_the_frist(frist):
    Path("makoflow.toml").write_text(ONE_OFF)
    assert frist(55001)[1].split()[0] == "2027-01-07T11:00:00+01:00"


def test_a_named_config_file_wins_and_needs_none_of_its_secrets(frist):
    Path("makoflow.toml").write_text("[fristen]\none_off_days = [2027-01-07]\n")
    Path("other.toml").write_text(ONE_OFF + '[[partner]]\ntoken = "env:MAKOFLOW_TEST_NOT_SET"\n')
    assert frist(55001, "--config", "other.toml")[1].split()[0] == "2027-01-07T11:00:00+01:00"


@pytest.mark.parametrize(
    "setting", ['one_off_days = ["5.1.2027"]', "one_off_days = [2027-01-05T00:00:00]", "one_off_day = []"]
)
def test_a_faulty_one_off_day_stops_the_command_rather_than_being_ignored(frist, setting):
    Path("makoflow.toml").write_text(f"[fristen]\n{setting}\n")
    code, out, err = frist(55001)
    assert (code, out) == (2, "")
    assert err.startswith("config_invalid: ")
    assert "one_off_day" in err


def test_a_named_config_file_that_is_missing_stops_the_command(frist):
    code, out, err = frist(55001, "--config", "missing.toml")
    assert (code, out) == (2, "")
    assert "cannot read missing.toml" in err


@pytest.mark.parametrize(
    ("pid", "code", "first"), [(55001, 0, ["2027-01-07T11:00:00+01:00"]), (55022, 1, [])]
)
def test_a_real_process_prints_the_instant_or_exits_with_1(tmp_path, pid, code, first):
    config = tmp_path / "makoflow.toml"
    config.write_text(ONE_OFF)
    done = subprocess.run(
        [sys.executable, "-m", "makoflow", "frist", str(pid), "--received", MONDAY, "--config", config],
        cwd=Path(makoflow.__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout.split()[:1]) == (code, first)
    assert done.stderr.partition(":")[0] == ("frist_unknown" if code else "")
