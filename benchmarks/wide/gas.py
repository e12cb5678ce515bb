"""GaBi Gas between own parties: a gas day is nominated, confirmed and allocated."""

from datetime import timedelta

from benchmarks.wide.installation import AT_ONCE, at_once, own
from makoflow.clock import system_clock
from makoflow.fristen import berlin_day
from tests.gabi_gas.test_allocation import allocate
from tests.gabi_gas.test_nomination import nominate

_TK, _NB, _MGV = (own(each, "gas") for each in ("TK", "NB", "MGV"))


def run(bench):
    names = [bench.inputs.reference() for _ in range(bench.pick(1, 250))]
    today = berlin_day(system_clock())
    _nominations(bench, names, today + timedelta(2))
    _allocations(bench, names, today - timedelta(1))
    _mehrmengen(bench, names, today.replace(day=1) - timedelta(1))


def _nominations(bench, points, day):
    site, count = bench.site, len(points)
    with (
        bench.row("NOMINT, until the NB has it", "client", f"one for {count} points"),
        site.gaining(count, "nominierung-empfaenger", "nominated", _TK) as nominated,
    ):
        nominate(site, by=_TK, to=_NB, points=points, gastag=day)
    with (
        bench.row("NOMRES, until the TK has it", "client", f"{count}, {AT_ONCE} at a time"),
        site.gaining(count, "nominierung-absender", "confirmed", _NB),
    ):
        at_once(lambda each: site.erp.call(each.workflow, each.id, "confirm"), nominated)


def _mehrmengen(bench, konten, last):
    site, mengen = bench.site, [{"art": "mehrmenge", "einheit": "KWH", "werte": ["500"]}]
    period = {"pid": 70095, "gastag": last.replace(day=1), "letzter_gastag": last}
    bodies = [{**period, "positionen": [{"netzkonto": each, "mengen": mengen}]} for each in konten]
    with (
        bench.row("SSQNOT, until the MGV has it", "client", f"{len(konten)}, {AT_ONCE} at a time"),
        site.gaining(len(konten), "mehr-mindermengen-gas", "reported", _NB),
    ):
        at_once(lambda body: site[_NB].start("ssqnot-versand", _MGV, body), bodies)


def _allocations(bench, kreise, day):
    site, count = bench.site, len(kreise)
    parties = [{"bilanzkreis": each, "netzkonto": "NK1"} for each in kreise]
    for pid, status in (70005, "allocated"), (70006, "corrected"):
        with (
            bench.row(f"ALOCAT {pid}, until the MGV has it", "client", f"one for {count} Bilanzkreise"),
            site.gaining(count, "allokation", status, _NB),
        ):
            allocate(site, pid, pid, by=_NB, to=_MGV, parties=parties, gastag=day)
