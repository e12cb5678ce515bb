"""A clerk's day, in Chromium."""

import re
import zipfile
from datetime import timedelta
from urllib.parse import quote

import msgspec
from playwright.sync_api import expect

from makoflow.as4.pki import Pki
from makoflow.gateway import calls
from makoflow.projections.kpis.figures import KpiAnswers, Kpis, KpiState
from makoflow.testing import berlin
from tests.api.running import detail, new_malo, processes, switch
from tests.samples import CONFIRM, LF, MELO, MSB, NB, OTHER_LF, anmeldung, interchange, summary
from tests.waiting import eventually

HOSTILE = "<img src=x onerror=alert(1)>"


def received(client, number, **fields):
    """The process of the outside supplier's Anmeldung."""
    malo = new_malo()
    client.post(
        "/v1/interchanges", content=interchange(new_malo(), anmeldung(number, malo, **fields), OTHER_LF)
    )
    (process,) = eventually(lambda: processes(client, location=malo)["items"])
    return detail(client, quote(process["id"]), "delivered")


def unreadable(client, reference, sender=LF):
    client.post("/v1/interchanges", content=interchange(reference, f"{HOSTILE}'", sender)[:-20])
    eventually(lambda: reference in client.get("/v1/dead-letters").text)


def tab_to(page, name, role="button"):
    target = page.get_by_role(role, name=name).first
    expect(target).to_be_visible()
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"the Tab key does not reach {name}")


def press(page, name, role="button"):
    tab_to(page, name, role)
    page.keyboard.press("Enter")


def click(within, name):
    within.get_by_role("button", name=name).first.click()


def test_a_clerk_finds_a_stuck_switch_repairs_it_and_sees_it_finish_by_keyboard(client, inbox, open_console):
    process = received(client, "STUCK")
    inbox.respond = lambda data: 400
    client.post(f"/v1/workflows/lieferbeginn-nb/{process['id']}/confirm", json=msgspec.to_builtins(CONFIRM))
    detail(client, process["id"], "undeliverable")
    inbox.respond = lambda data: 204
    inbox.received.clear()
    page = open_console(client)
    expect(page.get_by_role("region", name="Undelivered")).to_contain_text(process["location"])

    page.keyboard.type(f"/{process['location']}\n")
    expect(page.get_by_role("link", name=f"Location {process['location']}")).to_be_visible()
    press(page, "Lieferbeginn NB", "link")
    expect(page.locator(".diagnosis")).to_contain_text(
        "but the partner has refused to take our 55002: HTTP 400"
    )
    press(page, "Resend now")

    expect(page.locator(".diagnosis p")).to_have_text("Waiting for nothing; the status is “accepted”.")
    expect(page.locator(".timeline")).to_contain_text("Delivered: 55002")
    expect(page.locator(".timeline li", has_text="Resent")).to_contain_text("by key:test")
    assert ("55002", "STUCK") in map(summary, inbox.received)
    with page.expect_download() as export:
        press(page, "Export evidence")
    assert "messages/001-in.edi" in zipfile.ZipFile(export.value.path()).namelist()


def test_an_answer_with_a_code_is_checked_previewed_and_sent(client, open_console):
    _, ours, theirs = switch(client)
    page = open_console(client, f"process/{theirs}", locale="de-DE")
    expect(page.locator(".diagnosis p")).to_have_text(
        "Wartet auf unsere Entscheidung (bestätigen oder ablehnen) bis Di., 05.01.2027, 11:00."
    )
    expect(page.get_by_role("region", name="Frist")).to_contain_text("11:00 Uhr am 1. Werktag nach Eingang")

    press(page, "Ablehnen")
    page.get_by_role("combobox", name="Code").select_option("A99")
    click(page, "Senden")
    expect(page.get_by_label("text")).to_have_attribute("aria-invalid", "true")
    page.keyboard.type("Kein Anschluss\n")
    expect(page.locator("dialog pre")).to_contain_text("STS+E01++A99:E_0623'")
    assert detail(client, theirs)["status"] == "received"
    click(page, "Senden")

    expect(page.get_by_role("status")).to_have_text("Erledigt. Neuer Status: abgelehnt.")
    assert detail(client, ours, "received")["status"] == "rejected"


def test_a_sample_is_sent_only_once_it_is_edited_and_a_202_is_followed_up(client, open_console, monkeypatch):
    _, _, theirs = switch(client)
    page = open_console(client, f"process/{theirs}")
    click(page, "Confirm")
    field = page.get_by_role("textbox", name="messlokationen").first

    click(page, "Send")
    expect(page.locator("dialog")).to_contain_text("messlokationen_needed")
    field.fill("[")
    click(page, "Send")
    expect(page.locator("dialog")).to_contain_text("This is not valid JSON")
    monkeypatch.setattr(calls, "OUTCOME_SECONDS", 0)
    field.fill(f'[{{"melo": "{MELO}", "msb": {{"mp_id": "{MSB}"}}, "gmsb": "{MSB}"}}]')
    with page.expect_response("**/v1/outcomes?*"):
        click(page, "Send")

    expect(page.get_by_role("status")).to_have_text("Done. New status: accepted.")


def test_a_call_whose_answer_was_lost_is_repeated_under_its_key(client, open_console):
    _, _, theirs = switch(client)
    page = open_console(client, f"process/{theirs}")
    page.route("**/close", lambda route: (route.fetch(), route.abort()), times=1)
    click(page, "Close")
    page.keyboard.type("settled by phone")

    click(page, "Close the process")
    expect(page.locator("dialog")).to_contain_text("The gateway does not answer.")
    click(page, "Close the process")

    expect(page.get_by_role("status")).to_have_text("The process is closed.")
    expect(page.locator(".diagnosis p")).to_have_text("Closed by key:test: “settled by phone”.")


def test_hostile_text_stays_text_on_every_page(client, open_console):
    process = received(client, HOSTILE, name=HOSTILE)
    unreadable(client, "<b>L</b>", OTHER_LF)
    own = quote(process["id"], safe="")
    page = open_console(client, f"process/{own}")
    places = ["", f"processes?q={quote(HOSTILE)}", f"message/{own}/1", f"location/{process['location']}"]

    for place in (*places, f"partner/{OTHER_LF}", f"process/{quote(HOSTILE)}", f"process/{own}"):
        page.goto(f"/console/#/{place}")
        expect(page.locator(f"main > [data-key$='#/{place}']")).to_contain_text("<img")
        expect(page.locator("main img")).to_have_count(0)
    click(page, "Close")
    page.keyboard.type(f"<script>{HOSTILE}")
    click(page, "Close the process")
    expect(page.locator(".diagnosis")).to_contain_text(f"<script>{HOSTILE}")
    page.goto(f"/console/#/letters?partner={OTHER_LF}")
    click(page, "Bytes")
    expect(page.locator("dialog pre")).to_contain_text("<b>L</b>")
    expect(page.locator(":is(main, dialog) :is(img, script, b)")).to_have_count(0)


def test_dead_letters_are_discarded_in_bulk_and_a_refresh_keeps_ticks_focus_and_input(client, open_console):
    for reference in ("BULK1", "BULK2"):
        unreadable(client, reference)
    page = open_console(client, f"letters?partner={LF}")
    page.get_by_label("Select all").check()
    page.get_by_label("Code").fill("half")

    unreadable(client, "LATER")
    expect(page.locator("tbody tr")).to_have_count(3)

    expect(page.get_by_label("Code")).to_be_focused()
    expect(page.get_by_label("Code")).to_have_value("half")
    click(page, "Discard selected")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    click(page.get_by_role("dialog", name="Discard 2 dead letters?"), "Discard")
    expect(page.locator("tbody tr")).to_have_text([re.compile("LATER")])
    click(page, "Run again")
    click(page.get_by_role("dialog"), "Run again")
    expect(page.get_by_role("status")).to_have_text("Ordered to run again: 1.")


def test_a_paused_partner_is_named_as_the_cause_and_resumed_from_the_process(client, open_console):
    process = received(client, "HELD")
    page = open_console(client, f"partner/{OTHER_LF}")
    click(page, "Pause")
    click(page.get_by_role("dialog"), "Pause")
    eventually(lambda: client.installation.directory.is_paused(NB, OTHER_LF))
    client.post(f"/v1/workflows/lieferbeginn-nb/{process['id']}/reject", json={"code": "A02"})

    page.goto(f"/console/#/process/{process['id']}")
    expect(page.locator(".diagnosis")).to_contain_text("but sending to the partner is paused.")
    click(page, "Resume")

    expect(page.locator(".timeline")).to_contain_text("Delivered: 55003")


def test_a_certificate_that_ends_soon_is_marked(client, open_console, tmp_path):
    since, until = berlin("2026-01-01 12:00"), berlin("2027-01-20 12:00")
    Pki(tmp_path, since).issue(MSB, "signing", "https://localhost/as4", (since, until)).save(tmp_path / "own")
    (pem,) = [each.read_text() for each in tmp_path.glob("own.*") if each.suffix != ".key"]
    client.patch(f"/v1/partners/{MSB}", json={"certificates": [pem]}).raise_for_status()

    page = open_console(client, "partners")

    expect(page.locator("tr", has_text=MSB).locator(".warn")).to_have_text("in 16 days")
    page.get_by_role("link", name=MSB).click()
    expect(page.get_by_role("region", name="Certificates")).to_contain_text("20/01/2027")


def test_a_reader_is_offered_no_change_and_is_signed_out_when_the_key_is_revoked(client, open_console):
    client.keys.put("reader", "reader-key", "default", scope="read")
    _, _, theirs = switch(client)
    unreadable(client, "READ", OTHER_LF)
    page = open_console(client, f"process/{theirs}", "reader-key")
    offered = page.locator("main button")

    expect(offered).to_have_text(["Export evidence"])
    page.goto("/console/#/letters")
    expect(offered.first).to_have_text("Filter")
    assert set(offered.all_inner_texts()) == {"Filter", "Bytes"}
    page.goto(f"/console/#/partner/{OTHER_LF}")
    expect(offered).to_have_count(0)
    client.keys.revoke("reader")

    expect(page.locator("main")).to_contain_text("Your access has expired or was revoked.")
    assert page.evaluate("sessionStorage.length") == 0


def test_a_wrong_key_is_refused_and_a_right_one_reaches_new_tabs_until_one_signs_out(client, open_console):
    page = open_console(client, secret=None)
    page.keyboard.type("wrong\n")
    expect(page.locator("main")).to_contain_text("This key or token is not valid.")
    page.keyboard.type("key\n")
    click(page, "Deutsch")
    expect(page.locator("h1")).to_have_text("Übersicht")

    other = page.context.new_page()
    other.goto("/console/#/partners")
    expect(other.locator("h1")).to_have_text("Partner")
    click(other, "Abmelden")

    expect(page.locator("h1")).to_have_text("Anmelden")
    assert (page.context.cookies(), page.evaluate("({...localStorage})")) == ([], {"language": "de"})


def test_a_message_is_shown_with_its_names_in_berlin_time_and_is_sent_once_more(client, inbox, open_console):
    process = received(client, "AGAIN")
    page = open_console(client, f"message/{process['id']}/1")
    expect(page.locator(".tree li li", has_text="Beginn zum")).to_contain_text("Mon, 01/02/2027, 00:00")
    expect(page.locator("pre")).to_contain_text("DTM+92:202701312300?+00:303'")
    page.get_by_role("link", name="Back to the process").click()
    page.get_by_role("link", name="Message APERAK 312").click()

    click(page, "Send once more")
    click(page.get_by_role("dialog"), "Send once more")

    assert eventually(lambda: [*map(summary, inbox.received)].count(("312", "AGAIN")) == 2)


def test_the_kpis_are_summed_over_partners_and_workflows(client, open_console):
    """The role `kpis` needs a real Kafka, so the figures are made up."""
    rest = {
        "p50_seconds": None,
        "p95_seconds": None,
        "histogram": [],
        "silent": 0,
        "pid": "55001",
        "by": "own",
    }
    answers = [
        KpiAnswers(partner=LF, count=3, mean_seconds=3600, missed=1, **rest),
        KpiAnswers(partner=OTHER_LF, count=1, mean_seconds=5 * 3600, missed=2, **rest),
    ]
    states = [KpiState(workflow=each, status="accepted", count=700) for each in ("one", "other")]
    figures = msgspec.json.encode(Kpis(client.cluster.clock(), 0, [], states, answers))
    page = open_console(client)
    expect(page.get_by_role("region", name="KPIs")).to_contain_text("No figures yet")

    page.route("**/v1/kpis", lambda route: route.fulfill(body=figures))

    expect(page.locator(".figures td:nth-child(2)")).to_have_text(["4", "2 hrs", "3"])
    expect(page.locator(".bars li")).to_have_text(["accepted1,400"])


def test_a_form_on_another_site_changes_nothing(client, browser):
    _, _, theirs = switch(client)
    target = client.base_url.join(f"/v1/processes/{theirs}/close")
    form = f"""<form method=post enctype=text/plain action="{target}">
        <input name='{{"reason": "' value='forged"}}'><button>go</button></form>"""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(str(client.base_url))
        page.locator("[type=password]").fill("key")
        page.keyboard.press("Enter")
        expect(page.get_by_role("search")).to_be_visible()
        page.goto(f"data:text/html,{quote(form)}")

        with page.expect_response(str(target)) as answer:
            click(page, "go")

        assert (answer.value.status, detail(client, theirs)["status"]) == (401, "received")


def test_the_overview_goes_by_the_gateways_clock_and_outlives_a_lost_connection(client, open_console):
    switch(client)
    page = open_console(client)

    client.cluster.clock.set(client.cluster.clock() + timedelta(days=4))

    expect(page.get_by_role("region", name="Overdue")).to_contain_text("2 days agoTue, 05/01/2027, 11:00")
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("What is shown is out of date.")
    expect(page.locator("h1")).to_have_text("Overview")
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_be_empty()
