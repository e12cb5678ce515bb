from datetime import timedelta

import pytest

from makoflow.domains.gabi_gas import GABI_GAS
from makoflow.testing import Market, berlin
from tests.gabi_gas.wire import BKV, MGV, NB, NB2, TK

ROLES = {TK: ["TK"], NB: ["NB"], MGV: ["MGV"], BKV: ["BKV"], NB2: ["NB"]}


class Gas(Market):
    """Each of `parties` has an installation of its own. All others only collect what they are sent."""

    def __init__(self, *parties, now="2027-01-07 10:00", **settings):
        self.parties = parties
        super().__init__(
            {each: ROLES[each] for each in parties},
            now=berlin(now),
            outsiders=[each for each in ROLES if each not in parties],
            roles_known=True,
            families=[GABI_GAS],
            config={"family": {"gabi-gas": settings}},
        )

    def at(self, time):
        self.advance(berlin(time))

    def wait(self):
        """Until what looks for a process has given up."""
        for _ in range(2):
            self.advance(timedelta(seconds=30))

    def keyed(self, party, reference):
        (process,) = (each for each in self[party].processes() if each.reference == reference)
        return process

    def state(self, party, reference):
        process = self.keyed(party, reference)
        return process.status, process.due and f"{process.due:%Y-%m-%d %H:%M}"

    def events(self, party, reference, name):
        timeline = self[party].timeline(self.keyed(party, reference).id)
        return [each.data for each in timeline if each.event == name]

    def got(self, party, text):
        return [each for each in self.inbox[party] if text.encode() in each]

    def refuse(self, data, by, to):
        """A negative CONTRL for that interchange."""
        reference = data.rpartition(b"+")[2].rstrip(b"'").decode()
        self[to].receive(
            f"UNB+UNOC:3+{by}:502+{to}:502+270107:0900+C{reference[:9]}'UNH+1+CONTRL:D:3:UN:2.0b'"
            f"UCI+{reference}+{to}:502+{by}:502+4+12+UNB'UNT+3+1'UNZ+1+C{reference[:9]}'".encode()
        )


@pytest.fixture
def gas():
    """A market must end with no dead letters but those that `letters` names."""
    markets = []

    def new(*parties, letters=(), **options):
        markets.append((Gas(*parties, **options), list(letters)))
        return markets[-1][0]

    yield new
    for market, letters in markets:
        found = [each for party in market.parties for each in market[party].dead_letters()]
        market.close()
        assert [each.code for each in found] == letters, [each.reason for each in found]
