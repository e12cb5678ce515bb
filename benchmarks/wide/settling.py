"""A Bilanzkreis's month: the NB files it, the BIKO forwards and prices it, and the BKV has its balance."""

from decimal import Decimal

from benchmarks.wide.inputs import KREIS, MONTH, QUARTER_HOURS
from benchmarks.wide.installation import own
from benchmarks.wide.stock import metered
from makoflow.manual.samples import REGELZONE
from tests.billing.history import STEP
from tests.billing.test_commands import TIMES, table
from tests.billing.test_files import BG
from tests.domains.balancing import ZP, description
from tests.samples import NB
from tests.waiting import eventually

_BIKO, _BKV = own("BIKO"), own("BKV")
_EUR_PER_MWH = 80


def run(bench):
    site = bench.site
    bench.once(metered)
    if not bench.is_large:
        _activate(site)
        _prices(bench)
    size = f"{len(site.metered)} MaLos"

    def mabis(command, party, *arguments):
        return bench.operate(
            f"`mabis {command}`", size, "mabis", command, MONTH, *arguments, "--party", party
        )

    assert "filed in" in mabis("file", NB, ZP)
    _check(site)
    if bench.is_large:
        rows = [each.split(";") for each in mabis("compare", NB, ZP, 1, 2).splitlines()]
        assert {each[1] for each in rows if each[0] == "malo"} == set(site.metered[1:])
    else:
        assert len(mabis("compare", NB, ZP, 1).splitlines()) == 1
    fahrplan = bench.file("fahrplan.csv", table("kauf", 3).encode())
    _, *rows = mabis("balance", _BKV, KREIS, "--fahrplan", fahrplan).splitlines()
    euros = sum(Decimal(each.split(";")[3].replace(",", ".")) for each in rows)
    assert euros == (3 * QUARTER_HOURS - site.kwh) * _EUR_PER_MWH / 1000


def _activate(site):
    fields = description("BK-SZR-A", bilanzierungsgebiet=BG, bilanzkreis=KREIS, zeitreihentyp="LGS")
    with site.gaining(1, "zp-aktivierung-receiver", None, NB) as asked:
        site[NB].start("zp-aktivierung-sender", _BIKO, fields)
    with site.gaining(1, "zp-aktivierung-sender", "accepted", _BIKO):
        site.erp.call(asked[0].workflow, asked[0].id, "confirm", {"pruefer": _BKV})


def _prices(bench):
    prices = ({"preis": _EUR_PER_MWH, "basis": 1000, "beginn": at, "ende": at + STEP} for at in TIMES)
    positionen = [{"artikel": "9990001000631", "preise": [each]} for each in prices]
    fields = {"monat": f"{MONTH}-01", "regelzone": REGELZONE, "positionen": positionen}
    with (
        bench.row("A month's prices, until the BKV has them", "client"),
        bench.site.gaining(1, "ausgleichsenergiepreis-bkv", None, _BIKO),
    ):
        bench.site[_BIKO].start("ausgleichsenergiepreis-biko", _BKV, fields)


def _check(site):
    """After the Erstaufschlag, a version counts only once the BKV has confirmed it."""

    def latest():
        (series,) = site.erp.get(dict, "mabis", MONTH, party=_BKV)["series"]
        return next((each for each in series["versions"] if Decimal(each["kwh"]) == site.kwh), None)

    version = eventually(latest)["version"]
    (checker,) = site.erp.processes(workflow="summenzeitreihe-checker")
    site.erp.call(checker.workflow, checker.id, "confirm", {"version": version})
    eventually(lambda: latest()["status"].startswith("abrechnungsdaten"))
