"""A MaBiS month in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.api.test_mabis import gateway
from tests.billing.test_commands import PROFILE_ZP, A, B, World


@pytest.fixture
def month(tmp_path, monkeypatch):
    """The profile series is filed, and the metered one lacks B's second day and all after its third."""
    world = World(tmp_path, monkeypatch)
    world.measure(A, "2026-12-01 00:00", ["1.25"] * 2976)
    for day in (1, 3):
        world.measure(B, f"2026-12-0{day} 00:00", ["2"] * 96)
    world.lines("NB", "file", "2026-12", PROFILE_ZP)
    world.lines("NB", "show", "2026-12")
    with gateway(world, tmp_path) as client:
        yield client, f"mabis?month=2026-12&party={world.ids['NB']}"
    world.market.close()


def test_a_month_is_charted_with_its_gaps_and_versions(month, open_console):
    page = open_console(*month)

    expect(page.locator("h1")).to_have_text("MaBiS December 2026")
    expect(page.locator(".chart rect")).to_have_count(2)
    line = page.locator(".chart path").get_attribute("d")
    assert (line.count("M"), line.count("H")) == (2, 2 * 96)
    expect(page.get_by_role("region", name="Gaps").locator("tbody tr").first).to_contain_text(
        "Wed, 02/12/2026, 00:00Thu, 03/12/2026, 00:00"
    )
    page.get_by_role("link", name=PROFILE_ZP).click()
    expect(page.locator(".legend li")).to_have_text(["Version 1", "Current sum"])
    assert page.locator(".chart .filed").get_attribute("d").count("H") == 2976
