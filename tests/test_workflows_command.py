"""`makoflow workflows`, and the page that it generates."""

import csv
import json
import re
from pathlib import Path

import pytest

from makoflow import clock
from makoflow.catalogue import Catalogue
from makoflow.manual.calls import Calls
from makoflow.testing import berlin
from tests.command import makoflow
from tests.shared import SHARED, needs_shared

PAGE = Path(__file__).parents[1] / "docs/processes.md"
NOW = berlin("2027-01-04 10:00")


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    monkeypatch.setattr(clock, "system_clock", lambda: NOW)


def as_json(*arguments):
    return json.loads(makoflow("workflows", "--json", *arguments)[1])


def test_the_list_has_each_workflow_with_what_it_sends_and_receives():
    rows = {row["name"]: row for row in as_json()}

    assert rows["emob-abmeldung-nb"] == {
        "name": "emob-abmeldung-nb",
        "family": "emob",
        "pids": ["55242", "55243"],
        "sends": ["55243"],
        "receives": ["55242"],
        "roles": ["NB"],
        "sparten": ["strom"],
        "shape": "A",
        "calls": ["confirm", "reject"],
    }
    count = len({pid for row in rows.values() for pid in row["pids"]})
    assert makoflow("workflows")[1].endswith(f"{len(rows)} workflows, {count} PIDs\n")


@needs_shared
def test_every_pid_of_the_list_is_sent_and_received():
    rows = as_json()
    with (SHARED / "domain/pids.tsv").open(encoding="utf-8") as file:
        expected = {each["pid"] for each in csv.DictReader(file, delimiter="\t")}

    assert len(expected) == 502
    for way in ("sends", "receives"):
        assert expected - {pid for row in rows for pid in row[way]} == set()


def test_one_workflow_shows_its_steps_frist_silence_codes_and_fields():
    code, out, _ = makoflow("workflows", "kuendigung-lfa")

    assert code == 0
    assert re.search(r"confirm +sends +55017 +received -> accepted", out)
    assert "Frist: end of Werktag 1 after receipt\n    Silence (escalate): the process is overdue" in out
    assert "PID 55017\n    Codes of E_0614: A03 A09 A12 A17\n    Fields: kategorie* (E35), code*," in out


def test_a_workflow_that_is_code_shows_its_purpose_messages_and_calls():
    out = makoflow("workflows", "summenzeitreihe-builder")[1]

    assert "The builder files each version" in out
    assert "Sends 13003 13020 13023\nReceives 21000 21001 21002 21003 21004\n" in out
    assert "Fields: zaehlpunkt*, monat*, art*, obis*, werte*, digest*, gegenrichtung" in out


def test_a_call_shows_the_fields_of_its_pid_and_not_those_that_share_their_segment():
    (message,) = as_json("sperrung-lf")["messages"]["start"]
    fields = {each["name"]: each["required"] for each in message["fields"]}

    assert (fields["meldepunkt"], fields["kontakt"], fields["treffpunkt"]) == (True, True, False)
    assert fields.keys().isdisjoint({"gebiet", "abonnement", "pid"})


def test_a_body_of_its_own_shows_only_the_codes_that_it_takes():
    (message,) = as_json("lieferbeginn-nb")["messages"]["reject"]

    assert message["codes"]["E_0623"] == ["A50", "A99"]


def test_every_call_of_every_workflow_can_be_shown():
    catalogue = Catalogue.installed()

    for name, workflow in catalogue.workflows.items():
        calls = Calls(catalogue.family_of[name].settings, NOW).of(workflow)
        assert [call for call in workflow.calls if not calls[call]] == []


def test_an_unknown_name_gets_suggestions():
    code, _, error = makoflow("workflows", "kuendigung")

    assert (code, "kuendigung-lfa" in error) == (1, True)


def test_the_page_is_up_to_date():
    is_current = makoflow("workflows", "--markdown")[1] == PAGE.read_text("utf-8")

    assert is_current, "docs/processes.md is stale; run `make docs`"


def test_the_page_names_every_side_of_a_process_once():
    page = makoflow("workflows", "--markdown")[1]

    assert [row["name"] for row in as_json() if row["shape"] and page.count(f"`{row['name']}`") != 1] == []
