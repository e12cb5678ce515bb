"""The documentation's examples run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from makoflow.runtime.cluster import load_installation
from tests.processes import KEY, Site
from tests.waiting import eventually

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), "utf-8")

    result = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)

    assert result.returncode == 0, result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_to_a_file_and_its_heading():
    links = {
        (page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8"))
    }

    assert len(links) > 10
    assert [file for file, _ in links if not file.exists()] == []
    assert [(file, anchor) for file, anchor in links if anchor and anchor not in anchors(file)] == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES

    assert [page.name for page in pages if f"](docs/{page.name}) |" not in readme.read_text("utf-8")] == []


def test_the_configuration_reference_loads(tmp_path, monkeypatch):
    for name in ("PARTNER_TOKEN", "KAFKA_PASSWORD"):
        monkeypatch.setenv(name, "secret")
    (path := tmp_path / "makoflow.toml").write_text(blocks(ROOT / "docs/operating.md", "toml")[0])

    assert load_installation(path).config.kafka.client_properties()["sasl.password"] == "secret"


def test_the_quickstart_ends_with_both_sides_accepted(tmp_path):
    page = ROOT / "docs/quickstart.md"
    _, start, confirm, show = blocks(page, "sh")
    with Site(tmp_path, {}) as site:

        def shell(script):
            script = f"set -e\n{start.splitlines()[0]}\n{script}".replace(":8080", f":{site.port}")
            environment = os.environ | {"MAKOFLOW_API_KEY": KEY}
            return subprocess.check_output(["bash", "-c", script], env=environment, text=True)

        site.config.write_text(blocks(page, "toml")[0].replace(":8080", f":{site.port}"))
        site.up()
        shell(start + confirm)

        eventually(lambda: len(site.processes(status="accepted")) == 2)
        (process,) = site.processes(workflow="lieferbeginn-nb")
        assert '"step":"confirm"' in shell(f"id={process['id']}\n{show}")
