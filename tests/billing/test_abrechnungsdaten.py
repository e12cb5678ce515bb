"""What 55126, 55672, 55613 and 55674 do to the sums of their sender and their receiver."""

from datetime import date, timedelta
from decimal import Decimal

import pytest
from msgspec.structs import replace

from makoflow.domains.locations.balancing import in_force, suppliers
from makoflow.domains.locations.periods import periods_of
from makoflow.domains.locations.records import (
    Abrechnungsdaten,
    Bilanzierung,
    Change,
    Location,
    Period,
    Zeitscheibe,
)
from makoflow.formats.zeitreihentypen import ZEITREIHENTYPEN
from makoflow.manual.samples import REGELZONE
from makoflow.projections.mabis.billing import Billing
from makoflow.projections.mabis.members import Group
from makoflow.projections.mabis.months import month_named
from makoflow.projections.mabis.settlement import Settlement
from tests.billing.history import LONG_AGO
from tests.billing.test_commands import BK, table
from tests.billing.test_files import BG
from tests.domains.cast import STRANGER, Cast
from tests.domains.samples import malo_number

MALO, OTHER_BK = malo_number(1), "11XGEWERBE---BK9"
BEFORE, AFTER = Decimal("0.03"), Decimal("0.15")


def merkmal(klasse, code, *werte):
    werte = [each if isinstance(each, dict) else {"code": each} for each in werte]
    return {"klasse": klasse, "code": code, "werte": werte}


class World(Cast):
    """One MaLo with 1,000 kWh a year, which NB and LF have imported."""

    def __init__(self, supplier="LF"):
        super().__init__("NB LF ÜNB", now="2027-01-04 10:00")
        self.engine, self.supplier = self.erp("NB").project(Billing()), supplier
        for name in ("NB", "LF"):
            stock = f"malo;lf;nb;bilanzkreis\n{MALO};{self.ids[supplier]};{self.ids['NB']};{BK}\n"
            self.erp(name).import_locations(stock.encode(), self.ids[name])
            self.load(name, 1000)
        self.erp("NB").import_profiles(table("H0", "30").encode(), self.ids["NB"])

    def load(self, party, kwh):
        self.market.advance(timedelta(seconds=1))
        data = f"malo;zeitreihentyp;bilanzierungsgebiet;profil;prognose\n{MALO};SLS;{BG};H0;{kwh}\n"
        self.erp(party).import_balancing(data.encode(), self.ids[party])

    def tell(self, to, kwh=5000, typ="SLS", kreis=BK, until=None, tranche=None):
        """From 16 December on."""
        merkmale = [merkmal("Z19", kreis), merkmal("Z20", BG), merkmal("15", "Z21", typ)]
        if to == "ÜNB":
            merkmale += [merkmal(None, "ZB3", {"code": "Z89", "kennung": self.ids["LF"]})]
            merkmale += [merkmal(None, "E03", "E06")]
        else:
            merkmale += [merkmal(None, "ZB3", {"code": "Z90", "kennung": self.ids["ÜNB"]})]
            merkmale += [merkmal("Z18", REGELZONE), merkmal("6", "ZA8")]
        daten = [{"art": "Z01", "id": 1, "merkmale": merkmale}]
        feeds_in, is_metered = ZEITREIHENTYPEN[typ]
        if is_metered or (feeds_in and to == "ÜNB"):
            merkmale.append(merkmal(None, "ZC0"))
        else:
            merkmale.append(merkmal(None, "ZA6", "E02"))
            daten[0]["mengen"] = [{"art": "31", "wert": str(kwh), "einheit": "KWH"}]
            daten.append(
                {"art": "Z21", "id": 1, "merkmale": [merkmal("Z04" if feeds_in else "Z02", "E01", "H0")]}
            )
        if to == "ÜNB":
            msb = merkmal(None, "ZB3", {"code": "Z91", "kennung": self.ids["NB"]})
            daten.append({"art": "Z98", "merkmale": [msb]})
        if tranche:
            named = [merkmale.pop(3)] if to == "ÜNB" else []
            merkmale += [merkmal(None, "ZB3") for _ in named]
            daten.append({"art": "Z15", "id": 1, "merkmale": [*named, merkmale.pop(0)]})
        slices = [{"art": "Z49", "id": 1, "von": "2026-12-16", "bis": until}]
        slices += [{"art": "Z53", "id": 2, "von": until}] * bool(until)
        self.market.advance(timedelta(seconds=1))
        name = f"abrechnungsdaten-bk{'-erzeugend' * feeds_in}{'-uenb' * (to == 'ÜNB')}-sender"
        reasons = {"grund": "ZAO", "ergaenzung": "ZW3"} if feeds_in else {"grund": "ZAN"}
        reasons |= {"ergaenzung": "ZW5", "tranche": tranche} if tranche else {}
        self.start("NB", name, to, malo=MALO, daten=daten, zeitraeume=slices, **reasons)

    def month(self, party):
        self.market.settle()
        return Settlement(self.engine.connect(), self.ids[party], month_named("2026-12"))

    def days(self, typ="SLS", kreis=BK):
        """The NB's sum in the first quarter hour of 15, 16 and 31 December."""
        known = self.month("NB").run(Group(typ, BG, kreis)).known
        return [known[96 * (day - 1)] for day in (15, 16, 31)]

    def shares(self, party, typ="SLS"):
        """The quarter hours, the Bilanzkreis and the forecast's kWh."""
        return [
            (each.member.end - each.member.first, each.group.bilanzkreis, each.member.forecast // 1000)
            for each in self.month(party).inputs.shares(Group(typ))
        ]


@pytest.fixture
def world():
    yield (world := World())
    world.market.close()


def test_a_new_forecast_counts_from_its_day_on_both_sides_until_a_new_import(world):
    world.tell("LF")
    assert world.days() == [BEFORE, AFTER, AFTER]
    assert world.shares("LF") == [(1440, BK, 1000), (1536, BK, 5000)]

    world.load("NB", 1000)
    assert world.days() == [BEFORE, AFTER, AFTER]
    world.load("NB", 2000)
    assert world.days() == [2 * BEFORE] * 3


def test_a_new_zeitreihentyp_or_bilanzkreis_moves_the_malo(world):
    world.tell("LF", typ="LGS")
    assert (world.days(), world.days("LGS")) == ([BEFORE, 0, 0], [0, None, None])

    world.tell("LF", kreis=OTHER_BK, until="2026-12-20")
    assert (world.days(), world.days(kreis=OTHER_BK)) == ([BEFORE, 0, BEFORE], [0, AFTER, 0])


def test_a_forecast_that_cannot_be_used_is_a_gap_until_it_is_imported(world):
    world.tell("LF", kwh=10**20)
    assert world.days() == [BEFORE, None, None]
    (gap,) = world.month("NB").gaps(Group("SLS", BG, BK))
    assert gap.cause == "its profile or forecast is unknown; import it"

    world.load("NB", 1000)
    assert world.days() == [BEFORE] * 3


def test_an_uenb_learns_of_a_malo_and_of_its_end(world):
    world.tell("ÜNB")
    assert world.shares("ÜNB") == [(1536, BK, 5000)]
    assert world.month("ÜNB").groups == [Group("SLS", BG, BK, world.ids["LF"], "E06", "ÜNB")]

    world.tell("ÜNB", kreis=OTHER_BK, until="2026-12-20")
    assert world.shares("ÜNB") == [(384, OTHER_BK, 5000)]


def test_a_55672_moves_a_generating_malo_on_both_sides_and_a_55674_only_at_the_uenb(world):
    world.tell("LF", typ="SOP", kreis=OTHER_BK)
    world.tell("ÜNB", typ="SOL")

    assert (world.days(), world.days("SOP", OTHER_BK)) == ([BEFORE, 0, 0], [0, AFTER, AFTER])
    assert world.shares("LF", "SOP") == [(1536, OTHER_BK, 5000)]
    group = Group("SOL", BG, BK, world.ids["LF"], "E06", "ÜNB")
    assert world.month("ÜNB").groups == [group]
    known = world.month("ÜNB").run(group).known
    assert (known[1439], known[1440]) == (0, None)

    world.tell("ÜNB", typ="SOL", until="2026-12-20")
    assert world.month("ÜNB").run(group).known.count(None) == 384


def test_a_tranche_moves_and_not_its_malo(world):
    tranche, nb = malo_number(2), world.ids["NB"]
    stock = f"malo;lf;bilanzkreis\n{tranche};{world.ids['LF']};{BK}\n{MALO};{world.ids['LF']};{BK}\n"
    world.erp("NB").import_locations(stock.encode(), nb)
    world.erp("NB").import_balancing(
        f"malo;zeitreihentyp;bilanzierungsgebiet\n{tranche};SOL;{BG}\n".encode(), nb
    )

    for to in ("LF", "ÜNB"):
        world.tell(to, typ="SOL", kreis=OTHER_BK, tranche=tranche)

    assert (world.days("SOL"), world.days("SOL", OTHER_BK)) == ([None, 0, 0], [0, None, None])
    assert world.days() == [BEFORE] * 3
    (gap,) = world.month("ÜNB").gaps(Group("SOL", BG, OTHER_BK))
    assert (gap.location, gap.end - gap.first) == (tranche, 1536)


def test_what_the_partner_refuses_is_undone():
    world = World(STRANGER)
    world.tell(STRANGER)
    assert world.days() == [BEFORE, AFTER, AFTER]

    world.refuse("NB", "UTILMD")
    assert world.days() == [BEFORE] * 3
    world.market.close()


def report(number, month, kreis):
    beginn = date(2026, month, 1)
    row = Bilanzierung(
        beginn=beginn, zeitreihentyp="LGS", bilanzierungsgebiet=BG, aggregation="NB", bilanzkreis=kreis
    )
    slices = [Zeitscheibe(beginn=beginn, ende=None, daten=row, lf="A")]
    return Abrechnungsdaten(
        source=str(number), partner="A", at=LONG_AGO + timedelta(number), zeitscheiben=slices
    )


def test_at_an_uenb_the_old_nbs_end_leaves_the_new_nbs_supplier_alone():
    def told(number, nb, month, lf):
        said = report(number, month, BK)
        (each,) = said.zeitscheiben
        each = replace(each, lf=lf, daten=each.daten if lf else None)
        return replace(said, partner=nb, assigns=True, zeitscheiben=[each])

    def supplies(*reports):
        periods = periods_of(suppliers(reports))
        return [(each.mp_id, each.beginn.month, each.ende and each.ende.month) for each in periods]

    both = told(1, "old", 1, "A"), told(2, "new", 6, "B")
    assert supplies(*both, told(3, "old", 6, None)) == [("A", 1, 6), ("B", 6, None)]
    assert supplies(*both, told(3, "new", 9, None)) == [("A", 1, 6), ("B", 6, 9)]
    ends = told(3, "old", 6, None), told(4, "new", 9, None)
    assert supplies(*both, *ends) == [("A", 1, 6), ("B", 6, 9)]


@pytest.mark.parametrize("order", [1, -1])
def test_the_later_date_counts_and_a_bilanzkreis_holds_only_for_that_supply(order):
    periods = [
        Period(role="LF", mp_id="A", beginn=date(2020, 1, 1), ende=date(2026, 6, 1)),
        Period(role="LF", mp_id="B", beginn=date(2026, 6, 1), ende=date(2026, 9, 1)),
        Period(role="LF", mp_id="A", beginn=date(2026, 9, 1)),
    ]
    at = LONG_AGO + timedelta(200)
    again = Change(kind="assign", role="LF", mp_id="A", day=date(2026, 9, 1), source="again", at=at)
    reports = [report(1, 2, "FIRST"), report(2, 4, "SECOND"), report(3, 3, "THIRD")][::order]

    rows = in_force(Location(periods=periods, changes=[again], abrechnungsdaten=reports))

    assert [(each.beginn.month, each.bilanzkreis) for each in rows[1:]] == [
        (2, "FIRST"),
        (3, "THIRD"),
        (6, None),
    ]
