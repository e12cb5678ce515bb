"""Each page in a browser that has nothing cached, until it shows its content."""

import shutil
import sys
from urllib.parse import quote

from playwright.sync_api import sync_playwright

from benchmarks.wide.inputs import MONTH
from benchmarks.wide.messages import anmeldungen, faults, process_of
from benchmarks.wide.stock import metered, metered_series
from tests.console.conftest import _QUIET
from tests.console.test_clerk import click
from tests.processes import KEY
from tests.samples import LF, NB
from tests.waiting import eventually


def run(bench):
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        print("The console is skipped: it needs `chromium` on PATH.", file=sys.stderr)
        return
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_QUIET) as browser,
    ):
        for feature, size, place, selector, text in _pages(bench):
            with browser.new_context(base_url=str(bench.site.client.base_url), locale="en-GB") as context:
                page = context.new_page()
                with bench.row(feature, "console", size):
                    _open(page, place)
                    page.wait_for_function(_SHOWS, arg=[selector, text])
        with browser.new_context(base_url=str(bench.site.client.base_url), locale="en-GB") as context:
            _act(bench, context)


def _open(page, place):
    page.goto(f"/console/#/{place}")
    page.locator("[type=password]").fill(KEY)
    page.keyboard.press("Enter")


def _act(bench, context):
    """Each from the first click on a loaded page until it shows the outcome."""
    site, malos = bench.site, bench.inputs.malos(2)
    site.post(bench.inputs.anmeldungen(malos)).raise_for_status()
    eventually(lambda: all(any(site.erp.processes(location=each)) for each in malos))
    size = f"among over {len(bench.once(anmeldungen)):,}"
    _open(page := context.new_page(), f"process/{process_of(malos[0])}")
    page.locator(".timeline").wait_for()
    with bench.row("Rejecting, with its preview", "console", size):
        click(page, "Reject")
        page.get_by_role("combobox", name="Code").select_option("A02")
        click(page, "Preview")
        page.locator("dialog pre").wait_for()
        click(page, "Send")
        page.wait_for_function(_SHOWS, arg=["[role=status]", "rejected"])
    page.goto(f"/console/#/process/{process_of(malos[1])}")
    page.wait_for_function(_SHOWS, arg=["main", malos[1]])
    with bench.row("Closing processes", "console", size):
        click(page, "Close")
        page.keyboard.type("Telefon")
        click(page, "Close the process")
        page.wait_for_function(_SHOWS, arg=["[role=status]", "closed"])


_SHOWS = (
    "([selector, text]) => [...document.querySelectorAll(selector)].some(e => e.textContent.includes(text))"
)


def _pages(bench):
    waiting, letters, _ = map(bench.once, (anmeldungen, faults, metered))
    series = quote(
        metered_series(bench.site.erp.get(dict, "mabis", MONTH, party=NB)["series"])["name"], safe=""
    )
    process, malo = waiting[-1], waiting[-1].rpartition(".")[2]
    many, last = f"among over {len(waiting):,}", f"the last of {len(waiting):,} in its interchange"
    return [
        ("The overview", f"over {len(waiting):,} processes", "", "main h2", "KPIs"),
        ("Listing processes", f"a search {many}", f"processes?q={malo}", "main td", malo),
        ("A process", last, f"process/{process}", ".timeline", "55001"),
        ("Its message", last, f"message/{process}/1", ".tree", malo),
        ("A location", many, f"location/{malo}", "main td", LF),
        ("Listing dead letters", f"the first page of {letters:,}", "letters", "main td", LF),
        ("Partners", "", "partners", "main td", LF),
        ("A partner", f"with over {len(waiting):,} processes", f"partner/{LF}", "main td", "REST"),
        (
            "A series",
            f"{len(bench.site.metered)} MaLos",
            f"mabis?month={MONTH}&party={NB}&series={series}",
            ".chart path",
            "",
        ),
    ]
