"""A small market around one MaLo, for scenarios that are written out by date."""

from contextlib import ExitStack, closing
from datetime import date, timedelta

from makoflow.domains.locations.records import Period, Stock
from makoflow.fristen import in_berlin
from makoflow.process_ids import ProcessId
from makoflow.testing import Market, berlin
from tests.domains import bodies
from tests.domains.samples import malo_number, melo_number, sample

MALO, MELO = malo_number(1), melo_number(1)
ROLES = {
    "NB": "NB",
    "LFN": "LF",
    "LFA": "LF",
    "LFZ": "LF",
    "EG": "LF",
    "MSB": "MSB",
    "UENB": "ÜNB",
    "LPB": "LPB",
}


class World:
    """Parties go by their names here. All but the NB share an installation, which keeps a test quick."""

    def __init__(self, sparte="strom", now="2027-01-04 10:00", **settings):
        prefix = "99" if sparte == "strom" else "98"
        self.ids = {name: f"{prefix}0{index:09}0" for index, name in enumerate(ROLES, 1)}
        self.names = {mp_id: name for name, mp_id in self.ids.items()}
        self.market = Market(
            {self.ids[name]: [role] for name, role in ROLES.items()},
            now=berlin(now),
            together=[[mp_id for name, mp_id in self.ids.items() if name != "NB"]],
            roles_known=True,
            config={"family": {name.replace("_", "-"): each for name, each in settings.items()}},
        )

    def erp(self, name):
        return self.market[self.ids[name]]

    def at(self, time):
        """Goes there, and past the watermark."""
        self.market.advance(berlin(time) - timedelta(seconds=1))
        self.market.advance(berlin(time))

    def assign(self, party, location=MALO, linked=(), **periods):
        """`assign("NB", LFA=("LF", "2025-01-01"))`"""
        stock = [
            Period(
                role=role,
                mp_id=self.ids[name],
                beginn=date.fromisoformat(days[0]),
                ende=(days[1:] and date.fromisoformat(days[1])) or None,
            )
            for name, (role, *days) in periods.items()
        ]
        bodies.tell(
            self.erp(party), ProcessId.of_location(self.ids[party], location), Stock(stock, list(linked))
        )
        self.market.settle()

    def periods(self, party, role="LF", location=MALO):
        timeline = self.erp(party).timeline(str(ProcessId.of_location(self.ids[party], location)))
        latest = [entry.data["periods"] for entry in timeline if entry.event == "assignments"][-1:]
        return [
            (self.names[each["mp_id"]], each["beginn"], each.get("ende"))
            for periods in latest
            for each in periods
            if each["role"] == role
        ]

    def generated(self, message, sender, receiver, **pins):
        """Valid fields for a message with much master data. Its dates are 1 June 2027."""
        fields = sample(message, self.ids[sender], self.ids[receiver], 1, **pins)
        return {name: value for name, value in fields.items() if name not in ("nummer", "datum")}

    def start(self, party, workflow, partner, **fields):
        return self.erp(party).start(workflow, self.ids[partner], fields, party=self.ids[party])

    def all(self, party, workflow=None, partner=None):
        return [
            each
            for each in self.erp(party).processes()
            if each.party == self.ids[party]
            and workflow in (None, each.workflow)
            and partner in (None, self.names.get(each.partner))
        ]

    def one(self, party, workflow, partner=None):
        (process,) = self.all(party, workflow, partner)
        return process

    def call(self, party, workflow, name, of=None, **fields):
        self.erp(party).call(self.one(party, workflow, of).id, name, fields)

    def state(self, party, workflow, partner=None):
        """The status, and the due time to the minute."""
        process = self.one(party, workflow, partner)
        return process.status, process.due and f"{in_berlin(process.due):%Y-%m-%d %H:%M}"

    def entries(self, party, workflow, event, partner=None):
        timeline = self.erp(party).timeline(self.one(party, workflow, partner).id)
        return [entry.data for entry in timeline if entry.event == event]

    def got(self, party, workflow, partner=None):
        """The last message that the process has taken."""
        return self.entries(party, workflow, "received", partner)[-1]["message"]

    def letters(self):
        return [each.code for name in ("NB", "LFN") for each in self.erp(name).dead_letters()]

    def close(self):
        self.market.close()

    def check(self, letters):
        assert self.letters() == letters, self.letters()


def worlds(kind):
    """For a fixture. A world must end with no dead letters but those that `letters` names."""
    with ExitStack() as stack:

        def new(*arguments, letters=(), **settings):
            world = stack.enter_context(closing(kind(*arguments, **settings)))
            stack.callback(world.check, list(letters))
            return world

        yield new
