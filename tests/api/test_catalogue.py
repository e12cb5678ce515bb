"""`GET /v1/workflows`, and the example of each call."""

import json

import msgspec
import pytest

from makoflow import clock
from makoflow.catalogue import Catalogue
from makoflow.manual.installed import CatalogueManual
from makoflow.testing import berlin
from tests.api.running import installation
from tests.command import makoflow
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


def test_the_api_and_the_command_say_the_same(api, monkeypatch):
    monkeypatch.setattr(clock, "system_clock", lambda: NOW)

    assert api.get("/v1/workflows").json()["items"] == json.loads(makoflow("workflows", "--json")[1])
    assert api.get("/v1/workflows/sperrung-lf").json() == json.loads(
        makoflow("workflows", "--json", "sperrung-lf")[1]
    )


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


def test_every_example_is_of_its_type_and_holds_the_required_fields(messages):
    for workflow, call, message in messages:
        struct, example = workflow.calls[call], message.example
        msgspec.convert(example, struct)

        assert {each.name for each in message.fields if each.required} <= example.keys(), workflow.name
        assert example.keys() - {"partner"} <= {*struct.__struct_encode_fields__}, workflow.name


def test_every_example_has_codes_that_are_allowed(messages):
    for workflow, _, message in messages:
        example = message.example
        for field in message.fields:
            if field.codes and field.name in example:
                assert example[field.name] in field.codes, workflow.name
        if "code" in example and any(message.codes.values()):
            trees = [tree for tree, codes in message.codes.items() if example["code"] in codes]
            assert len(trees) == 1 or example["tree"] in trees, workflow.name
