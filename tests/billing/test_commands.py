"""`makoflow mabis` at an NB and at a BKV, with the BIKO between them and real wire bytes."""

import json
from contextlib import nullcontext
from datetime import date, timedelta
from time import monotonic

import pytest

from makoflow.manual.samples import REGELZONE
from makoflow.runtime import calls, cluster
from tests.billing.history import KREISE, STEP, midnight
from tests.billing.test_files import BG
from tests.command import makoflow
from tests.domains.balancing import ZP
from tests.domains.cast import Cast
from tests.domains.samples import malo_number, melo_number
from tests.meter_values import lastgang

BK, PROFILE_ZP = "11XBEISPIEL-BK-Q", melo_number(8)
A, B, HOUSE = map(malo_number, range(3))
TIMES = [midnight(date(2026, 12, 1)) + n * STEP for n in range(2976)]


def table(name, cell):
    return f"beginn;{name}\n" + "".join(f"{at.isoformat()};{cell}\n" for at in TIMES)


class World(Cast):
    def __init__(self, directory, monkeypatch, points=((ZP, "LGS"), (PROFILE_ZP, "SLS"))):
        super().__init__("NB MSB BIKO BKV LF", now="2026-11-16 10:00")
        self.directory, self.monkeypatch = directory, monkeypatch
        monkeypatch.setattr(calls, "monotonic", lambda: self.market.settle() or monotonic())
        for zaehlpunkt, typ in points:
            keys = {
                "bilanzierungsgebiet": BG,
                "bilanzkreis": BK,
                "zeitreihentyp": typ,
                "obis": ["1-1:1.29.0"],
            }
            fields = {
                "zaehlpunkt": zaehlpunkt,
                "beginn": "2026-12-01",
                "art": "BK-SZR-A",
                "regelzone": REGELZONE,
            }
            self.start("NB", "zp-aktivierung-sender", "BIKO", **fields, **keys)
        for each in self.all("BIKO", "zp-aktivierung-receiver"):
            self.erp("BIKO").call(each.id, "confirm", {"pruefer": self.ids["BKV"]})
        self.at("2027-01-06 10:00")
        self.supply("")
        rows = f"{A};LGS;{BG};;\n{B};LGS;{BG};;\n{HOUSE};SLS;{BG};H0;3500\n"
        self.erp("NB").import_balancing(
            f"malo;zeitreihentyp;bilanzierungsgebiet;profil;prognose\n{rows}".encode(), self.ids["NB"]
        )
        self.erp("NB").import_profiles(table("H0", "28,5").encode(), self.ids["NB"])

    def supply(self, b_until):
        rows = "".join(f"{malo};{self.ids['LF']};{BK};{b_until * (malo == B)}\n" for malo in (A, B, HOUSE))
        self.erp("NB").import_locations(f"malo;lf;bilanzkreis;bis\n{rows}".encode(), self.ids["NB"])

    def measure(self, malo, beginn, werte):
        self.market.advance(timedelta(minutes=1))
        self.start("MSB", "lastgang-sender", "NB", **lastgang(malo, beginn, werte))

    def run(self, party, *arguments):
        erp = self.erp(party)
        self.monkeypatch.setattr(cluster, "load_installation", lambda *_, **__: erp.installation)
        self.monkeypatch.setattr(cluster, "connect", lambda *_, **__: nullcontext(erp.cluster))
        options = ["--party", self.ids[party]] if arguments[0] == "mabis" else []
        return makoflow(*arguments, *options, "--data-dir", self.directory)

    def lines(self, party, *arguments):
        code, out, err = self.run(party, "mabis", *arguments)
        assert code == 0, err
        return out.splitlines()


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = World(tmp_path, monkeypatch)
    world.measure(A, "2026-12-01 00:00", ["1.25"] * 2976)
    yield world
    world.market.close()


def test_a_series_that_lacks_values_is_neither_exported_nor_filed(world):
    world.measure(B, "2026-12-01 00:00", ["2"] * 2880)
    lack = f"{B} from 2026-12-31 00:00+01:00 to 2027-01-01 00:00+01:00: no true or substitute value"

    exported, filed = (world.run("NB", "mabis", name, "2026-12") for name in ("export", "file"))

    assert (exported[0], exported[1], lack in exported[2]) == (1, "", True)
    assert (filed[0], filed[1].split()[:2], lack in filed[2]) == (1, [f"{PROFILE_ZP}:", "filed"], True)
    assert world.lines("NB", "gaps", "2026-12", ZP)[1].startswith(
        f"{B};2026-12-31T00:00+01:00;2027-01-01T00:00"
    )
    assert world.lines("NB", "show", "2026-12")[1].endswith("2 MaLos  lacks values")


def test_a_filed_version_is_traced_and_compared_after_corrections_and_a_rebuild(world):
    world.measure(B, "2026-12-01 00:00", ["2"] * 2976)
    world.lines("NB", "file", "2026-12", ZP)
    assert world.lines("NB", "file", "2026-12", ZP) == [f"{ZP}: unchanged since its last version"]
    world.measure(A, "2026-12-24 18:15", ["7.125"])
    world.supply("30.12.2026")
    world.lines("NB", "file", "2026-12", ZP)
    assert world.run("NB", "projections", "rebuild", "mabis")[:2] == (0, "rebuilt mabis\n")

    def traced(version, at):
        rows = world.lines("NB", "trace", "2026-12", ZP, "--version", version, "--at", at)[1:]
        return [(each.split(";")[0], each.split(";")[3]) for each in rows]

    assert traced("1", "2026-12-24T18:15") == traced("1", "2026-12-31T12:00") == [(A, "1,250"), (B, "2,000")]
    assert traced("2", "2026-12-24T18:15") == [(A, "7,125"), (B, "2,000")]
    assert traced("2", "2026-12-31T12:00") == [(A, "1,250")]
    assert world.lines("NB", "compare", "2026-12", ZP, "1", "2")[1:5] == [
        f"malo;{A};3720,000;3725,875;5,875",
        f"malo;{B};5952,000;5760,000;-192,000",
        "quarter hour;2026-12-24T18:15+01:00;3,250;9,125;5,875",
        "quarter hour;2026-12-31T00:00+01:00;3,250;1,250;-2,000",
    ]
    shown = json.loads(world.lines("BKV", "show", "2026-12", "--json")[0])["series"][0]["versions"]
    assert [(each["kwh"], each["status"]) for each in shown] == [
        ("9672.000", "abrechnungsdaten"),
        ("9485.875", "abrechnungsdaten"),
    ]
    assert f"in no sum: {B}: 96 values of withdrawal" in world.lines("NB", "show", "2026-12")[-1]


def test_a_profile_malo_gives_its_share_of_the_profile_and_its_entry_fits_a_clearing_list(world):
    assert world.lines("NB", "export", "2026-12", PROFILE_ZP)[:2] == [
        "series;beginn;kwh",
        f"{PROFILE_ZP};2026-12-01T00:00+01:00;0,100",
    ]
    body = json.loads(world.lines("NB", "trace", "2026-12", PROFILE_ZP, "--json")[0])
    (entry,) = body["posten"]
    assert (entry["malo"], entry["jahresprognose"]) == (HOUSE, "3500")
    assert world.lines("NB", "trace", "2026-12", PROFILE_ZP)[1].split(";")[3] == "296,856000000000"
    head = {"monat": "2026-12", "zaehlpunkt": PROFILE_ZP, "version": "2027-01-05T08:00:00Z"}
    world.start("NB", "lf-clearingliste-sender", "LF", **head, **body, anfrage="ABO1")
    world.call("LF", "lf-clearingliste-receiver", "compare", **body)
    assert world.one("LF", "lf-clearingliste-receiver").status == "agreed"
    assert b"CAV+H0" in b"".join(world.market.inbox[world.ids["LF"]])


def test_a_bilanzkreis_is_priced_once_it_has_all_its_series_and_prices(world):
    world.measure(B, "2026-12-01 00:00", ["2"] * 2976)
    (path := world.directory / "fahrplan.csv").write_text(table("kauf", "3"))

    def balance():
        return world.run("BKV", "mabis", "balance", "2026-12", BK, "--fahrplan", path)

    world.lines("NB", "file", "2026-12", ZP)
    assert f"no series with Abrechnungsdaten for {PROFILE_ZP}" in balance()[2]
    world.lines("NB", "file", "2026-12")
    assert "prices 2976 quarter hours, from 2026-12-01 00:00" in balance()[2]
    prices = [
        {
            "preis": "81.5" if n else "-200",
            "basis": "1000",
            "beginn": at.isoformat(),
            "ende": (at + STEP).isoformat(),
        }
        for n, at in enumerate(TIMES)
    ]
    positionen = [{"artikel": "9990001000631", "preise": [each]} for each in prices]
    world.start(
        "BIKO",
        "ausgleichsenergiepreis-biko",
        "BKV",
        monat="2026-12-01",
        regelzone=REGELZONE,
        positionen=positionen,
    )

    code, out, err = balance()

    assert out.splitlines()[1:3] == [
        "2026-12-01T00:00+01:00;-0,350;-200;0,070000",
        "2026-12-01T00:15+01:00;-0,350;81,5;-0,0285250",
    ]
    assert (code, err.splitlines()[-1]) == (0, "-1,041.600 kWh, -84.79 EUR; above zero, the BIKO pays")

    def transfer(name, von, an, day, werte, **register):
        lastgang = {"beginn": TIMES[0].isoformat(), "werte": werte, "status": ["79"]}
        lastgang["einheit"] = register.pop("einheit", None)
        lokation = {"meldepunkt": BG, "art": "107", "zweck": "Z15", "zeitreihentyp": "SOL"}
        lokation |= {"bilanzkreis_von": von, "bilanzkreis_an": an, "version": f"2027-01-0{day}T08:00:00Z"}
        lokation["register"] = [{"obis": "1-1:2.29.0", "lastgang": lastgang} | register]
        world.start("BIKO", f"{name}-sender", "BKV", lokationen=[lokation])

    transfer("eeg-ueberfuehrung", BK, KREISE[0], 4, ["9"] * 2880)
    assert "lacks quarter hours; ask the BIKO" in balance()[2]
    transfer("eeg-ueberfuehrung", BK, KREISE[0], 5, ["1"] * 2976)
    transfer("eeg-ueberfuehrung", *KREISE, 5, ["7"] * 2976)
    transfer(
        "eeg-ausfallarbeit", KREISE[0], BK, 5, ["0.25"] * 2976, obis="AUA", obis_art="Z08", einheit="KWH"
    )
    assert balance()[1].splitlines()[1].split(";")[1] == "-1,100"


def test_a_profile_that_comes_by_message_in_another_scale_is_not_filed(world):
    def send(day, kwh):
        lastgang = {"beginn": TIMES[0].isoformat(), "werte": [kwh] * 2976, "status": ["187"]}
        lokation = {"meldepunkt": "H0", "art": "Z04", "zweck": "DED", "version": f"2027-01-{day}T08:00:00Z"}
        lokation["register"] = [{"obis": "1-1:1.29.0", "lastgang": lastgang}]
        world.at(f"2027-01-{day} 10:00")
        world.start("NB", "profil-sender", "LF", lokationen=[lokation])
        code, _, err = world.run("NB", "mabis", "file", "2026-12", PROFILE_ZP)
        return code, err

    absurd, in_kw, for_1000_kwh = send("07", "9000"), send("08", "114"), send("09", "0.029")

    assert [code for code, _ in (absurd, in_kw, for_1000_kwh)] == [1, 1, 1]
    assert "since the message 2027-01-07T08:00:00Z is left out" in absurd[1]
    assert "comes to 3,994,560 kWh a year" in in_kw[1]
    assert "comes to 1,016 kWh a year" in for_1000_kwh[1]
    assert "filed in" in world.lines("NB", "file", "2026-12", PROFILE_ZP, "--force")[0]
    assert send("10", "30")[0] == 0


def test_no_malo_is_filed_twice_or_forgotten(tmp_path, monkeypatch):
    world = World(tmp_path, monkeypatch, [(ZP, "SLS"), (PROFILE_ZP, "SLS")])

    code, out, err = world.run("NB", "mabis", "file", "2026-12")

    assert (code, out, err.count("stands for the same MaLos")) == (1, "", 2)
    assert f"LGS/{BG}/{BK}/NB: no active Zählpunkt takes these MaLos" in err


def test_an_export_of_todays_suppliers_leaves_a_past_month_alone(world):
    before = world.lines("NB", "export", "2026-12", PROFILE_ZP)
    for _ in range(2):
        data = f"malo;von;lf\n{HOUSE};01.01.2027;{world.ids['MSB']}\n"
        world.erp("NB").import_locations(data.encode(), world.ids["NB"])

    assert world.lines("NB", "export", "2026-12", PROFILE_ZP) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "12.2026"], "write it like 2026-12"),
        (["export", "2026-12", "X"], "has no series X"),
        (["export", "2026-12", ZP, "--version", "3"], "has 0 versions"),
        (["trace", "2026-12", ZP, "--at", "2027-01-01T00:00"], "must be the start of a quarter hour"),
        (["file", "2026-10"], "has no active Zählpunkt"),
    ],
)
def test_a_wrong_argument_is_named(world, arguments, cause):
    code, out, err = world.run("NB", "mabis", *arguments)

    assert (code > 0, out, cause in " ".join(err.replace("│", "").split())) == (True, "", True)
