"""Each page in a browser that has nothing cached, until it shows its content."""

import shutil
import sys
from urllib.parse import quote

from playwright.sync_api import sync_playwright

from benchmarks.wide.buttons import SHOWS, press_all
from benchmarks.wide.inputs import MONTH
from benchmarks.wide.messages import anmeldungen, faults
from benchmarks.wide.stock import metered, metered_series
from tests.console.conftest import _QUIET
from tests.processes import KEY
from tests.samples import LF, NB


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
                    page.wait_for_function(SHOWS, arg=[selector, text])
        with browser.new_context(base_url=str(bench.site.client.base_url), locale="en-GB") as context:
            _open(page := context.new_page(), "")
            page.get_by_role("search").wait_for()
            press_all(bench, page)


def _open(page, place):
    page.goto(f"/console/#/{place}")
    page.locator("[type=password]").fill(KEY)
    page.keyboard.press("Enter")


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
