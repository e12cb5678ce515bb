import re
import subprocess
import sys

import pytest

from makoflow import demo
from makoflow.client import Client
from makoflow.demo import lively
from makoflow.demo.market import Plan
from makoflow.testing import berlin
from tests.processes import makoflow
from tests.waiting import eventually

# Each story's lines: what happened, and the status that it led to.
STORIES = [
    "55001 received, 55036 requested, 55010 received, 55011 accepted, 55002 accepted, 55037 received",
    "55001 received, 55003 rejected",
    "55042 received, 55043 provisional, 17009 received, 19015 accepted, 21010 reported, 21012 assigned",
    "31002 received, 33003 disputed, 29001 reopened, 33001 accepted",
    "55001 received, frist_missed overdue, frist_missed overdue, 55002 accepted",
]


def assert_all_stories(output):
    _, *tables = output.split("\n\n")
    told = [re.findall(r"  (\d{5}|frist_missed) .*?  +([a-z]+)", table) for table in tables]

    # Messages to different parties may overtake each other.
    assert [sorted(map(" ".join, lines)) for lines in told] == [sorted(each.split(", ")) for each in STORIES]
    assert "rejects (A02)" in tables[1]
    assert "confirms (A51, late)" in tables[4]
    assert len(output.splitlines()) <= 40


@pytest.mark.parametrize(
    "options", [[], ["--in-memory"], ["--in-memory", "--as4"]], ids=["embedded", "in-memory", "as4"]
)
def test_the_demo_tells_its_stories_and_leaves_nothing_behind(options, tmp_path):
    result = makoflow("demo", *options, cwd=tmp_path)

    assert result.returncode == 0, result.stderr
    assert_all_stories(result.stdout)
    assert ("over AS4" in result.stdout) == ("--as4" in options)
    assert list(tmp_path.iterdir()) == []


def test_the_demo_runs_at_midnight_on_an_easter_sunday_on_which_the_clocks_change(monkeypatch, capsys):
    monkeypatch.setattr(demo, "system_clock", lambda: berlin("2027-03-28 23:59"))

    demo.run_demo(in_memory=True)

    assert_all_stories(capsys.readouterr().out)


def test_a_served_market_starts_in_the_first_second_of_a_month(monkeypatch, capsys):
    def end(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(lively, "system_clock", lambda: berlin("2027-03-01 00:00"))
    monkeypatch.setattr(lively, "_live", end)

    with pytest.raises(KeyboardInterrupt):
        lively.keep_running(Plan(in_memory=True, address="127.0.0.1:0"))

    assert "The console is at" in capsys.readouterr().out


def test_a_served_market_has_trouble_to_look_at_and_keeps_moving(tmp_path):
    command = [sys.executable, "-m", "makoflow", "demo", "--serve", "--http-addr", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as served:
        try:
            _, address, key = (served.stdout.readline().split()[-1] for _ in range(3))
            with Client(address.removesuffix("/console/"), key) as client:
                assert len(list(client.processes(workflow="lieferbeginn-nb", overdue=True))) == 2
                assert eventually(lambda: list(client.processes(undelivered=True)))
                assert [each.code for each in client.dead_letters()] == ["interchange_unreadable"]
                eventually(
                    lambda: len(list(client.processes(workflow="lieferbeginn-nb", status="received"))) > 1
                )
                assert eventually(lambda: client.get(dict, "kpis")["processes"])
        finally:
            served.terminate()

    assert (served.returncode, list(tmp_path.iterdir())) == (0, [])
