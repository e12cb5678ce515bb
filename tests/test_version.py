import tomllib
from pathlib import Path

from tests.command import makoflow


def test_the_command_names_its_version():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]

    assert makoflow("--version") == (0, f"makoflow {project['version']}\n", "")
