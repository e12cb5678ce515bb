"""The parties of WiM around one MeLo."""

from datetime import datetime

import pytest

from makoflow.formats.messages import UTILMD_GAS, UTILMD_STROM
from makoflow.fristen import berlin_day
from makoflow.testing import berlin
from tests.domains.cast import Cast
from tests.domains.samples import PARTIES, sample
from tests.domains.world import MALO, MELO

SINCE, OWN_SINCE = "1900-01-01", "2020-01-01"
"""In an NB's import the first MSB has always been there. In an MSB's own, the row's date counts."""
both_sparten = pytest.mark.parametrize("world", ["strom", "gas"], indirect=True)


class Messstelle(Cast):
    """LF supplies the MaLo, and MSBA runs its MeLo. Workflows go by their names in Strom."""

    def __init__(self, sparte):
        roles = dict.fromkeys(("MSBA", "MSBN", "GMSB"), "MSB")
        super().__init__("NB LF MSBA MSBN GMSB ESA", sparte, roles=roles)
        stock = f"malo;melo;von;lf;msb\n{MALO};{MELO};{OWN_SINCE};{self.ids['LF']};{self.ids['MSBA']}\n"
        for party in ("NB", "MSBA"):
            self.erp(party).import_locations(stock.encode(), self.ids[party])

    def _named(self, workflow):
        row, _, side = (workflow or "").rpartition("-")
        has_twin = self.sparte == "gas" and row in ("beginn-msb", "ende-msb", "verpflichtung-gmsb")
        return f"{row}-gas-{side}" if has_twin else workflow

    def start(self, party, workflow, partner, **fields):
        return super().start(party, self._named(workflow), partner, **fields)

    def all(self, party, workflow=None, partner=None):
        return super().all(party, self._named(workflow), partner)

    def day(self, day):
        return berlin(f"{day} {'06:00' if self.sparte == 'gas' else '00:00'}")

    def master_data(self, pid, sender, receiver):
        """What only an ERP knows, between these roles. `pid` is Strom's."""
        message = UTILMD_GAS[pid - 11000] if self.sparte == "gas" else UTILMD_STROM[pid]
        fields = sample(message, PARTIES[0, self.sparte, sender], PARTIES[1, self.sparte, receiver], 1)
        known = ("pid", "nummer", "datum", "kategorie", "anfrage", "code", "tree", "geplanter_beginn")
        return {name: value for name, value in fields.items() if name not in known}

    def msbs(self, party):
        return self.periods(party, "MSB", MELO)

    def statuses(self, *sides):
        return [self.one(*each.split()).status for each in sides]


@pytest.fixture
def world(request):
    world = Messstelle(getattr(request, "param", "strom"))
    yield world
    letters = world.letters()
    world.close()
    assert letters == []


def day_in(message, field):
    return str(berlin_day(datetime.fromisoformat(message[field])))
