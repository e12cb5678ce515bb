"""Imports, meter values and a month's sums."""

import json
from decimal import Decimal

from benchmarks.wide.inputs import KREIS, METERED, MONTH, QUARTER_HOURS
from benchmarks.wide.messages import answered
from tests.domains.balancing import ZP
from tests.samples import LF, NB


def _import(bench, kind, size, data, *options):
    file = bench.file("imported.csv", data)
    return bench.operate(f"`import {kind}`", size, "import", kind, file, "--party", NB, *options)


def metered(bench):
    """Adds MaLos with a month of values to the site's `metered` and `kwh`."""
    site, inputs = bench.site, bench.inputs
    rows = len(malos := inputs.malos(bench.pick(1, 5000)))
    imported = _import(bench, "locations", f"{rows:,} rows", inputs.locations(malos), "--partial")
    assert f"imported {2 * rows:,} locations" in imported
    assert "imported" in _import(bench, "balancing", f"{rows:,} rows", inputs.balancing(malos))
    site.unmetered += malos[METERED:]
    malos = malos[:METERED]
    data, wh = inputs.months(malos)
    with (
        bench.row("Meter values to APERAK", "REST", f"{len(malos)} months"),
        answered(site.inbox.received, rb"BGM\+312.*?RFF\+AGO:D(\w+)", malos),
    ):
        site.post(data).raise_for_status()
    site.metered += malos
    site.kwh += Decimal(wh) / 1000


def metered_series(shown):
    """It is named after its Zählpunkt once it has one."""
    (series,) = (each for each in shown if KREIS in each["name"] or each["name"] == ZP)
    return series


def run(bench):
    site = bench.site
    bench.once(metered)
    number, days = bench.pick((1, 1), (10, 365))
    assert "imported" in _import(bench, "profiles", f"{number} years", bench.inputs.profiles(number, days))
    size = f"{len(site.metered)} MaLos with values, {len(site.unmetered):,} without"

    def mabis(command, *arguments):
        return bench.operate(f"`mabis {command}`", size, "mabis", command, MONTH, *arguments, "--party", NB)

    shown = json.loads(mabis("show", "--json"))["series"]
    series = metered_series(shown)
    assert Decimal(series["kwh"]) == site.kwh
    assert len(mabis("export", series["name"]).splitlines()) == 1 + QUARTER_HOURS
    assert len(mabis("trace", series["name"]).splitlines()) == 1 + len(site.metered)
    assert series["name"] in bench.get("`mabis show`", size, f"/v1/mabis/{MONTH}", party=NB).text
    values = bench.get("A series", size, f"/v1/mabis/{MONTH}/values", party=NB, series=series["name"])
    assert sum(map(Decimal, values.json()["kwh"])) == site.kwh
    lacking = next((each for each in shown if each["kwh"] is None), series)["name"]
    assert len(mabis("gaps", lacking).splitlines()) == 1 + len(site.unmetered)
    gaps = bench.get("A page of gaps", size, f"/v1/mabis/{MONTH}/gaps", party=NB, series=lacking)
    assert {each["malo"] for each in gaps.json()["items"]} == set(sorted(site.unmetered)[:100])
    assert LF in bench.get("A location", size, f"/v1/locations/{site.metered[0]}").text
    span = bench.pick({"to": "2026-12-02"}, {})
    found = bench.get("A MaLo's values", "a month", f"/v1/locations/{site.metered[0]}/values", **span)
    assert len(found.json()["registers"][0]["werte"]) == bench.pick(96, QUARTER_HOURS)
