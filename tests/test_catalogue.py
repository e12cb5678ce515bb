import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct

from makoflow.catalogue import Catalogue
from makoflow.errors import SetupError
from makoflow.formats import Declaration
from makoflow.process_ids import ProcessId
from makoflow.routes import Route
from makoflow.workflow import Family, Workflow
from tests.processes import makoflow
from tests.sample_family import (
    GAS_SAMPLE,
    READING_FAILED,
    REPORT,
    SAMPLE,
    Asking,
    Count,
    Reading,
    Reporting,
    Tally,
)
from tests.samples import LF, NB


def rival(**members):
    return Family(name="own", workflows=[type("Rival", (Reporting,), {"name": "rival", **members})])


class Careless(Asking):
    name = "Not A Name"
    roles = "NB"
    handle = Workflow.handle
    initial = None
    calls = {"start": Reading}  # noqa: RUF012
    receives = (Route(message=READING_FAILED, key=str, kind="a key", senders=("lf",)),)


class Hint(Struct, frozen=True):
    text: str


def hint(pid):
    return Declaration(Hint, pid=pid, type="IFTSTA", category="Z09", body=["FTX+ACB+++{text}"])


@pytest.mark.parametrize(
    ("family", "causes"),
    [
        (rival(), ["PID 21028 opens more than one workflow: Reporting, Rival"]),
        (
            rival(roles=("LF", "NB"), receives=[Route(message=READING_FAILED, receivers=("NB",))]),
            ["PID 21028 opens more than one workflow"],
        ),
        (
            Family(name="own", workflows=[Asking()], messages=REPORT),
            ["list of Workflow classes", "list of Declaration objects"],
        ),
        (rival(receives=Route(message=REPORT)), ["Rival's receives must be a list"]),
        (GAS_SAMPLE, ["family gas-sample is declared twice", "workflow reading is declared twice"]),
        (
            Family(name="own", workflows=[], messages=[hint(21028), hint(21999)]),
            ["PID 21028 is declared twice", "message tests.test_catalogue.Hint is declared twice"],
        ),
        (
            rival(receives=[Route(message=READING_FAILED, when=bool, check=lambda *_: None)]),
            ["Rival checks the stock, but no workflow is named location"],
        ),
        (
            Family(name="own", workflows=[Careless]),
            [
                "Careless's roles must be",
                "has no handle",
                "only lower-case",
                "initial state",
                "not one of its commands",
                "route for 21028 names a role",
                "route for 21028 has the kind 'a key'",
            ],
        ),
    ],
)
def test_all_mistakes_of_a_catalogue_are_named_together(family, causes):
    with pytest.raises(SetupError) as error:
        Catalogue([GAS_SAMPLE, family])

    assert [cause for cause in causes if cause not in error.value.text] == []


@pytest.mark.parametrize(
    "members",
    [
        {"roles": ("LF",)},
        {"roles": ("LF", "NB"), "receives": [Route(message=READING_FAILED, receivers=("LF",))]},
        {"receives": [Route(message=READING_FAILED, when=bool)]},
        {"receives": [Route(message=READING_FAILED, key=str)]},
    ],
    ids=["role", "receivers", "condition", "key"],
)
def test_workflows_share_a_pid_if_something_tells_them_apart(members):
    routes = Catalogue([GAS_SAMPLE, rival(**members)]).routes[21028]

    assert {workflow.name for _, workflow in routes} == {"reading", "rival"}


@pytest.mark.parametrize("listed", [[], [SAMPLE]], ids=["only needed", "also listed"])
def test_a_needed_family_is_installed_once(listed):
    first, second = (Family(name=name, workflows=[], needs=[SAMPLE]) for name in "ab")
    third = Family(name="c", workflows=[], needs=[first])

    assert set(Catalogue([first, second, *listed]).families) == {"a", "b", "sample"}
    assert set(Catalogue([third, *listed]).families) == {"a", "c", "sample"}


class Hinted(Workflow[Count, Hint, Hint]):
    name = "hinted"
    roles = ("NB",)
    initial = Count()
    receives = (hint(21999),)
    handle, apply = staticmethod(Tally.handle), staticmethod(Tally.apply)


OWN = Family(name="own", workflows=[Hinted, Tally])


def with_entry_point(directory, target):
    (info := directory / "own-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[makoflow.families]\nown = {target}\n")
    return makoflow("workflows", "--json", env=os.environ | {"PYTHONPATH": str(directory)})


def test_a_users_family_joins_through_its_entry_point(tmp_path):
    rows = json.loads(with_entry_point(tmp_path, "tests.test_catalogue:OWN").stdout)

    listed = {row["name"]: (row["family"], row["pids"]) for row in rows}
    assert (listed["hinted"], listed["tally"]) == (("own", ["21999"]), ("own", []))
    assert (listed["lieferbeginn-nb"][0], "55001" in listed["lieferbeginn-nb"][1]) == ("gpke", True)


@pytest.mark.parametrize("target", ["missing:FAMILY", "tests.sample_family:Asking"])
def test_a_broken_entry_point_is_named(tmp_path, target):
    result = with_entry_point(tmp_path, target)

    assert (result.returncode, target in result.stderr, "Traceback" in result.stderr) == (2, True, False)


@given(st.text(st.characters(max_codepoint=255), min_size=1))
def test_any_reference_makes_a_process_id_that_is_safe_in_a_url_and_parses_back(reference):
    process = ProcessId(NB, LF, "partner", "vorgang", reference)

    assert ProcessId.parse(str(process)) == process
    assert str(process).translate(str.maketrans("", "", "._-~")).encode().isalnum()
