"""`GET /v1/workflows`, and the example of each call."""

import json

import msgspec
import pytest

from makoflow import clock
from makoflow.catalogue import Catalogue
from makoflow.manual.installed import CatalogueManual
from makoflow.testing import berlin
from tests.api.pasting import Pasting
from tests.api.running import installation
from tests.command import makoflow
from tests.domains.playbook import ROWS, new_market
from tests.samples import NB

NOW = berlin("2027-01-04 10:00")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    tables = {"party": [{"mp_id": NB, "roles": ["NB"]}]}
    with installation(tmp_path_factory.mktemp("catalogue"), lambda url: tables) as client:
        yield client


@pytest.fixture(scope="module")
def messages():
    catalogue = Catalogue.installed()
    manual = CatalogueManual(catalogue, lambda: NOW)
    return [
        (workflow, call, message)
        for name, workflow in catalogue.workflows.items()
        for call, messages in manual.workflow(name).messages.items()
        for message in messages
    ]


@pytest.fixture(scope="module")
def refusals():
    market = new_market()
    pasting = Pasting(market, CatalogueManual(Catalogue.installed(), lambda: NOW))
    pasting.starts()
    pasting.answers()
    market.close()
    return pasting.refusals


def test_the_api_and_the_command_say_the_same(api, monkeypatch):
    listed, one = (api.get(path).json() for path in ("/v1/workflows", "/v1/workflows/sperrung-lf"))
    # Only now, since it would shift the installation's clock as well.
    monkeypatch.setattr(clock, "system_clock", lambda: NOW)

    assert listed["items"] == json.loads(makoflow("workflows", "--json")[1])
    assert one == json.loads(makoflow("workflows", "--json", "sperrung-lf")[1])


def test_a_call_has_its_pid_codes_fields_and_example(api):
    (message,) = api.get("/v1/workflows/lieferbeginn-nb").json()["messages"]["reject"]

    assert (message["pid"], message["codes"]["E_0623"]) == ("55003", ["A50", "A99"])
    assert message["meanings"]["E_0623"] == {"A50": "no", "A99": "no"}
    assert message["fields"][0] == {"name": "code", "required": True, "codes": []}
    assert message["example"] == {"code": "A02"}


def test_an_unknown_workflow_gets_suggestions(api):
    problem = api.get("/v1/workflows/kuendigung").json()

    assert (problem["status"], problem["code"]) == (404, "workflow_unknown")
    assert "kuendigung-lfa" in problem["detail"]


def test_every_example_is_of_its_type(messages):
    for workflow, call, message in messages:
        struct, example = workflow.calls[call], message.example
        msgspec.convert(example, struct)

        assert example.keys() - {"partner"} <= {*struct.__struct_encode_fields__}, workflow.name


def test_nearly_every_starts_example_passes_a_dry_run(refusals):
    starts = {key: reason for key, reason in refusals.items() if key[1] == "start"}
    refused = {(name, pid) for (name, _, pid), reason in starts.items() if reason}

    # An XML document has no AHB to make it from, and a month has too many values. 31010 ends with 2026.
    assert {each for each in refused if not each[0].startswith("redispatch-")} == {
        ("summenzeitreihe-builder", None),
        ("rechnung-sender", "31010"),
    }
    assert len(starts) - len(refused) >= 304


def test_nearly_every_answers_example_passes_a_dry_run(refusals):
    answers = {key: reason for key, reason in refusals.items() if key[1] != "start"}
    refused = {key: reason for key, reason in answers.items() if reason}

    # The first needs a Zählpunkt that is active, and the second an LF's request in place of the example.
    assert {key for key, reason in refused.items() if "before the Frist has lapsed" not in reason} == {
        ("zp-deaktivierung-receiver", "confirm", "55064"),
        ("technikaenderung-angebot-receiver", "report-failure", "21025"),
    }
    assert answers["lieferbeginn-nb", "confirm", "55002"] is None
    assert len(answers) - len(refused) >= 640


def test_no_answers_example_names_a_place_or_a_day_that_its_request_has(messages):
    starts = {
        workflow.row: message.example
        for workflow, call, message in messages
        if call == "start" and message.pid
    }
    told = {"malo", "melo", "tranche", "meldepunkt", "zaehlpunkt", "beginn", "ende", "geplanter_beginn"}

    overriding = {
        (workflow.name, call, message.pid, name)
        for workflow, call, message in messages
        if call not in ("start", "send") and message.pid
        for name in told & message.example.keys() & starts[workflow.row].keys()
    }

    assert overriding == set()


@pytest.mark.parametrize("now", ["2026-07-31 23:30", "2027-11-30 23:30"])
def test_the_examples_dates_move_with_today_and_keep_their_lead_times(now):
    market = new_market(berlin(now))
    names = {row.workflow(0) for row in ROWS if row.lead}
    pasting = Pasting(market, CatalogueManual(Catalogue.installed(), lambda: market.now), names)
    pasting.starts()
    market.close()

    assert {key: reason for key, reason in pasting.refusals.items() if reason} == {}
    assert len(pasting.refusals) >= 20


def test_every_example_has_codes_that_are_allowed(messages):
    for workflow, _, message in messages:
        example = message.example
        for field in message.fields:
            if field.codes and field.name in example:
                assert example[field.name] in field.codes, workflow.name
        if "code" in example and any(message.codes.values()):
            assert any(example["code"] in codes for codes in message.codes.values()), workflow.name
