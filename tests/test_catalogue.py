import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st
from makoflow.domains.gpke.lieferbeginn_nb import LieferbeginnNB

from makoflow.catalogue import Catalogue
from makoflow.domains.gpke import GPKE
from makoflow.errors import SetupError
from makoflow.process_ids import ProcessId
from makoflow.workflow import Family, Workflow
from tests.processes import makoflow
from tests.sample_family import REPORT, Asking
from tests.samples import LF, NB


class Rival(LieferbeginnNB):
    name = "rival"


class Careless(Asking):
    name = "Not A Name"
    role = "nb"
    handle = Workflow.handle
    initial = None
    calls = {"start": Rival}  # noqa: RUF012


@pytest.mark.parametrize(
    ("family", "causes"),
    [
        (Family(name="own", workflows=[], messages=[REPORT]), ["PID 21033 has no workflow"]),
        (
            Family(name="own", workflows=[Rival]),
            ["PID 55001 has more than one workflow: LieferbeginnNB, Rival"],
        ),
        (
            Family(name="own", workflows=[Asking()], messages=REPORT),
            ["list of Workflow classes", "list of Declaration objects"],
        ),
        (GPKE, ["family gpke is declared twice", "PID 55001 is declared twice"]),
        (
            Family(name="own", workflows=[Careless]),
            [
                "role must be",
                "has no handle",
                "only lower-case",
                "initial state",
                "not one of its commands",
                "which no family lists",
            ],
        ),
    ],
)
def test_all_mistakes_of_a_catalogue_are_named_together(family, causes):
    with pytest.raises(SetupError) as error:
        Catalogue([GPKE, family])

    assert [cause for cause in causes if cause not in error.value.text] == []


def with_entry_point(directory, target):
    (info := directory / "own-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[makoflow.families]\nown = {target}\n")
    return makoflow("workflows", "--json", env=os.environ | {"PYTHONPATH": str(directory)})


def test_a_users_family_joins_through_its_entry_point(tmp_path):
    rows = json.loads(with_entry_point(tmp_path, "tests.sample_family:SAMPLE").stdout)

    assert [(row["name"], row["family"], row["pids"]) for row in rows] == [
        ("lieferbeginn-lf", "gpke", ["55002", "55003"]),
        ("lieferbeginn-nb", "gpke", ["55001"]),
        ("asking", "sample", ["21033"]),
        ("tally", "sample", []),
    ]


@pytest.mark.parametrize("target", ["missing:FAMILY", "tests.sample_family:Asking"])
def test_a_broken_entry_point_is_named(tmp_path, target):
    result = with_entry_point(tmp_path, target)

    assert (result.returncode, target in result.stderr, "Traceback" in result.stderr) == (2, True, False)


@given(st.text(st.characters(max_codepoint=255), min_size=1))
def test_any_reference_makes_a_process_id_that_is_safe_in_a_url_and_parses_back(reference):
    process = ProcessId(NB, LF, "partner", "vorgang", reference)

    assert ProcessId.parse(str(process)) == process
    assert str(process).translate(str.maketrans("", "", "._-~")).encode().isalnum()
