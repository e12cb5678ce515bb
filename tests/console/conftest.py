import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.running import installation
from tests.partner import Inbox
from tests.samples import LF, NB, OTHER_LF

# Without them, Chromium calls Google's hosts.
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_PATIENCE_MILLISECONDS = 40_000

expect.set_options(timeout=_PATIENCE_MILLISECONDS)


# Playwright runs an event loop in this thread for as long as it is open, which other tests cannot bear.
@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the console's tests need `chromium` on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture(scope="module")
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(scope="module")
def client(tmp_path_factory, inbox):
    tables = {
        "party": [{"mp_id": LF, "roles": ["LF"]}, {"mp_id": NB, "roles": ["NB"]}],
        "partner": [{"mp_id": OTHER_LF, "url": inbox.url}],
    }
    with installation(tmp_path_factory.mktemp("console"), lambda url: tables) as client:
        yield client


@pytest.fixture
def open_console(browser):
    """Makes a signed-in page. Any error in a browser, and any request to another origin, fails the test."""
    faults = []

    def note(message):
        # Chromium logs every status from 400, and so each refusal that a page then shows.
        if message.type == "error" and not (
            "/v1/" in message.location["url"] and "Failed to load resource" in message.text
        ):
            faults.append(message.text)

    with ExitStack() as stack:

        def make(client, place="", secret="key", locale="en-GB"):
            origin = str(client.base_url.join("/"))
            context = browser.new_context(base_url=origin, locale=locale, timezone_id="America/Denver")
            stack.callback(context.close)
            context.set_default_timeout(_PATIENCE_MILLISECONDS)
            context.on("console", note)
            context.on("weberror", lambda error: faults.append(error.error))
            context.on("request", lambda each: each.url.startswith(origin) or faults.append(each.url))
            context.on("response", lambda each: each.status < 500 or faults.append(each.url))
            page = context.new_page()
            page.goto(f"/#/{place}")
            expect(page.locator("[type=password]")).to_be_focused()
            if secret:
                page.keyboard.type(f"{secret}\n")
                expect(page.locator("main")).to_be_focused()
            return page

        yield make
    assert faults == []
