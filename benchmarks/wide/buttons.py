"""The console's actions, each from the first click on a loaded page until its outcome."""

import zipfile
from contextlib import contextmanager

from playwright.sync_api import expect

from benchmarks.wide.installation import PATIENCE_SECONDS
from benchmarks.wide.messages import anmeldungen, faults, process_of
from benchmarks.wide.repairs import delivered_rejection
from tests.console.test_clerk import click
from tests.samples import LF
from tests.waiting import eventually

SHOWS = (
    "([selector, text]) => [...document.querySelectorAll(selector)].some(e => e.textContent.includes(text))"
)
_LETTERS_ON_A_PAGE = 100


def press_all(bench, page):
    site, malos = bench.site, bench.inputs.malos(4)
    site.post(bench.inputs.anmeldungen(malos)).raise_for_status()
    eventually(lambda: all(any(site.erp.processes(location=each)) for each in malos))
    size = f"among over {len(bench.once(anmeldungen)):,}"
    _reject(bench, page, malos[0], size)
    _resend(bench, page, process_of(malos[0]), size)
    _close(bench, page, malos[1], size)
    _resend_refused(bench, page, process_of(malos[2]), size)
    _retry(bench, page, process_of(malos[3]))
    _pause(bench, page)
    _letters(bench, page)


def _visit(page, place, text):
    page.goto(f"/console/#/{place}")
    expect(page.locator(f"main > [data-key$='#/{place}']")).to_contain_text(text)


def _says(page, text):
    page.wait_for_function(SHOWS, arg=["[role=status]", text])


def _confirm(page, button, confirmation=None):
    click(page, button)
    click(page.get_by_role("dialog"), confirmation or button)


def _reject(bench, page, malo, size):
    _visit(page, f"process/{process_of(malo)}", malo)
    with bench.row("Rejecting, with its preview", "console", size):
        click(page, "Reject")
        page.get_by_role("combobox", name="Code").select_option("A02")
        click(page, "Preview")
        page.locator("dialog pre").wait_for()
        click(page, "Send")
        _says(page, "rejected")
    with bench.row("Its evidence", "console", size), page.expect_download() as export:
        click(page, "Export evidence")
    assert "messages/001-in.edi" in zipfile.ZipFile(export.value.path()).namelist()


def _resend(bench, page, process, size):
    message, data = delivered_rejection(bench.site.erp, process)
    _visit(page, f"message/{process}/{message.sequence}", message.reference)
    with bench.row("`process resend`", "console", size):
        _confirm(page, "Send once more")
        eventually(lambda: bench.site.inbox.received.count(data) == 2)


def _close(bench, page, malo, size):
    _visit(page, f"process/{process_of(malo)}", malo)
    with bench.row("Closing processes", "console", size):
        click(page, "Close")
        page.keyboard.type("Telefon")
        click(page, "Close the process")
        _says(page, "closed")


@contextmanager
def _failing_rejection(site, process, status):
    """The partner answers that 55003 with `status`."""
    usual, site.inbox.respond = site.inbox.respond, lambda data: status if b"Z13:55003" in data else 204
    site.erp.call("lieferbeginn-nb", process, "reject", {"code": "A02"})
    yield
    site.inbox.respond = usual


def _resend_refused(bench, page, process, size):
    erp = bench.site.erp
    with _failing_rejection(bench.site, process, 400):
        eventually(lambda: any(erp.dead_letters(process=process)))
    _visit(page, f"process/{process}", "Resend now")
    with bench.row("Resending a refused message", "console", size):
        click(page, "Resend now")
        delivered_rejection(erp, process)
    eventually(lambda: not any(erp.dead_letters(process=process)))


def _retry(bench, page, process):
    """After so many failures that the queue would rest for seconds."""
    erp = bench.site.erp
    with _failing_rejection(bench.site, process, 503):
        _visit(page, f"partner/{LF}", "Retry now")
        eventually(lambda: any(each.failures >= 5 for each in erp.queues(LF)))
    with bench.row("Retrying a failing queue", "console"):
        click(page, "Retry now")
        delivered_rejection(erp, process)


def _pause(bench, page):
    _visit(page, f"partner/{LF}", "REST")
    with bench.row("`outbox pause`, and resuming", "console"):
        _confirm(page, "Pause")
        click(page, "Resume")
        _says(page, "resumed")


def _letters(bench, page):
    """It leaves as many as it finds."""
    site, total = bench.site, bench.once(faults)
    count, size = min(total, _LETTERS_ON_A_PAGE), f"a page of {total:,}"

    def letters():
        return {(each.id, each.at) for each in site.erp.dead_letters(partner=LF)}

    before = letters()
    _visit(page, f"letters?partner={LF}", LF)
    with bench.row("A dead letter", "console", f"among {total:,}"):
        click(page, "Bytes")
        page.wait_for_function(SHOWS, arg=["dialog pre", "RFF+Z13:55001"])
    page.keyboard.press("Escape")
    with bench.row("Running dead letters again", "console", f"{size}, which fail again"):
        page.get_by_label("Select all").check()
        _confirm(page, "Run selected again", "Run again")
        eventually(lambda: len(letters() - before) == count)
    page.reload()
    _visit(page, f"letters?partner={LF}", LF)
    with bench.row("Discarding dead letters", "console", size):
        page.get_by_label("Select all").check()
        _confirm(page, "Discard selected", "Discard")
        eventually(lambda: len(letters()) == total - count)
    site.post(bench.inputs.anmeldungen(bench.inputs.malos(count), faulty=True)).raise_for_status()
    eventually(lambda: len(letters()) == total, PATIENCE_SECONDS)
