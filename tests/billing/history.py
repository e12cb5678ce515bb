"""A random month of values, corrections and switches, and its sums by plain `Decimal` arithmetic."""

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from random import Random
from zoneinfo import ZoneInfo

from makoflow.config import Party
from makoflow.domains.locations.records import Bilanzierung, Bilanzierungen, Change, Values
from makoflow.formats.messages.mscons import MessLastgang, MessLokation, MessRegister, Mscons, packed
from makoflow.process_ids import LOCATION, ProcessId
from makoflow.processors.records import COMMANDS, Command
from makoflow.projections.mabis.members import Group
from makoflow.projections.mabis.months import month_named, start_of
from makoflow.projections.mabis.settlement import Settlement
from makoflow.runtime import imports
from makoflow.streams.broker import Record
from tests.domains.samples import malo_number
from tests.samples import LF, MSB, NB, OTHER_LF

BERLIN, STEP = ZoneInfo("Europe/Berlin"), timedelta(minutes=15)
BG, KREISE = "11YN-BEISPIEL--1", ("11XBK-EINS-----1", "11XBK-ZWEI-----2")
OBIS = {"LGS": "1-1:1.29.0", "EGS": "1-1:2.29.0"}
LONG_AGO = datetime(2026, 1, 1, tzinfo=UTC)


def midnight(day):
    return datetime(day.year, day.month, day.day, tzinfo=BERLIN).astimezone(UTC)


def values(malo, number, datum, beginn, werte, obis="1-1:1.29.0", **more):
    register = MessRegister(obis=obis, lastgang=MessLastgang(beginn=beginn, werte=werte, **more))
    lokation = MessLokation(meldepunkt=malo, beginn=beginn, register=[register])
    return Values(
        packed(Mscons(pid=13025, nummer=number, datum=datum, lokationen=[lokation])), "", MSB, False
    )


def record(cluster, process, body, workflow=LOCATION):
    process = ProcessId.of_location(NB, process) if isinstance(process, str) else process
    command = Command(at=cluster.clock(), cause="test", opens=workflow, body=body)
    return Record(COMMANDS, process.key, cluster.codec.encode(command))


class History:
    """`commands` are in random order. Each carries its own date, which decides.

    `provisional` is the share of corrections that leave a gap, and so a series without a sum.
    """

    def __init__(self, seed, month, malos=8, provisional=0.0):
        self.random, self.month, self.provisional = Random(seed), month, provisional
        first = date.fromisoformat(f"{month}-01")
        self.days = [day for n in range(31) if (day := first + timedelta(n)).month == first.month]
        self.start, end = midnight(first), midnight(self.days[-1] + timedelta(1))
        self.quarters = [self.start + n * STEP for n in range((end - self.start) // STEP)]
        self.commands, self.suppliers, self.data, self.metered = [], {}, {}, defaultdict(dict)
        self.profile = {at: Decimal(self.random.randrange(60_000)) / 1000 for at in self.quarters}
        lines = "".join(f"{at.isoformat()};{value}\n" for at, value in self.profile.items())
        cargo = imports.profiles(f"beginn;H0\n{lines}".encode(), Party(mp_id=NB, roles=["NB"]), LONG_AGO)
        self.commands += [(*each, cargo.workflow) for each in cargo.commands.items()]
        for malo in map(malo_number, range(malos)):
            self.balance(malo)
            self.switch(malo)
            self.measure(malo)
        self.random.shuffle(self.commands)

    def balance(self, malo):
        rows, chance = [], self.random
        for day in [date(2020, 1, 1), *sorted(chance.sample(self.days, chance.randrange(3)))]:
            typ = chance.choice(["LGS", "LGS", "EGS", "SLS"])
            forecast = (
                {"profil": "H0", "prognose": Decimal(chance.randrange(10**8)) / 1000} if typ == "SLS" else {}
            )
            rows.append(
                Bilanzierung(
                    beginn=day, zeitreihentyp=typ, bilanzierungsgebiet=BG, aggregation="NB", **forecast
                )
            )
            self.data |= {(malo, each): rows[-1] for each in self.days if each >= day}
        self.commands.append((malo, Bilanzierungen(rows)))

    def switch(self, malo):
        chance = self.random
        for number in range(chance.randrange(1, 5)):
            day = chance.choice(self.days) if number or chance.random() < 0.2 else date(2025, 1, 1)
            until = day + timedelta(9) if number and chance.random() < 0.3 else None
            lf, kreis, at = chance.choice([LF, OTHER_LF]), chance.choice(KREISE), LONG_AGO + timedelta(number)
            change = Change(
                kind="assign",
                role="LF",
                mp_id=lf,
                day=day,
                until=until,
                bilanzkreis=kreis,
                source=str(at),
                at=at,
            )
            self.commands.append((malo, change))
            for each in self.days:
                if each >= day and (not until or each < until):
                    self.suppliers[malo, each] = kreis, day
                elif each >= day and self.suppliers.get((malo, each), ("", date.max))[1] < until:
                    # A fixed term leaves standing only what begins after it.
                    del self.suppliers[malo, each]

    def measure(self, malo):
        chance, size = self.random, len(self.quarters)
        for number in range(chance.randrange(3, 9)):
            is_whole = number < 2
            obis = list(OBIS.values())[number] if is_whole else chance.choice(list(OBIS.values()))
            first = -chance.randrange(3) if is_whole else chance.randrange(-50, size)
            count = size - first + chance.randrange(3) if is_whole else chance.randrange(1, 400)
            scale, most = chance.choice([1, 10, 1000]), chance.choice([10**3, 10**6, 10**9])
            werte = [Decimal(chance.randrange(most)) / scale for _ in range(count)]
            status = (
                "Z18" if not is_whole and chance.random() < self.provisional else chance.choice(["220", "67"])
            )
            name, datum = f"{malo}-{9 - number}", LONG_AGO + timedelta(number)
            beginn = self.start + first * STEP
            self.commands.append((malo, values(malo, name, datum, beginn, werte, obis, status=[status])))
            if not is_whole and chance.random() < 0.2:
                storno = Mscons(pid=13006, nummer=f"S{name}", datum=datum, bezug=name)
                self.commands.append((malo, Values(storno, "", MSB, False)))
            else:
                given = {beginn + n * STEP: None if status == "Z18" else wert for n, wert in enumerate(werte)}
                self.metered[malo, obis] |= given

    def expected(self):
        """By Zeitreihentyp and Bilanzkreis: the kWh, or else each MaLo and quarter hour that is lacking."""
        sums, gaps = defaultdict(lambda: dict.fromkeys(self.quarters, Decimal(0))), defaultdict(set)
        by_day = defaultdict(list)
        for at in self.quarters:
            by_day[at.astimezone(BERLIN).date()].append(at)
        for (malo, day), (kreis, _) in self.suppliers.items():
            data = self.data[malo, day]
            key = data.zeitreihentyp, kreis
            for at in by_day[day]:
                if data.profil:
                    sums[key][at] += self.profile[at] * data.prognose / 1_000_000
                elif (value := self.metered[malo, OBIS[data.zeitreihentyp]][at]) is None:
                    gaps[key].add((malo, at))
                else:
                    sums[key][at] += value
        rounded = {
            key: [each.quantize(Decimal("0.001"), ROUND_HALF_UP) for each in series.values()]
            for key, series in sums.items()
        }
        return rounded | gaps

    def found(self, engine):
        with engine.connect() as connection:
            settlement, found = Settlement(connection, NB, month_named(self.month)), {}
            for key in {(each.zeitreihentyp, each.bilanzkreis) for each in settlement.groups}:
                selection = Group(key[0], BG, key[1])
                found[key] = settlement.run(selection).kwh or {
                    (gap.location, start_of(quarter).astimezone(UTC))
                    for gap in settlement.gaps(selection)
                    for quarter in range(gap.first, gap.end)
                }
        return found
